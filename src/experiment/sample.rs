//! One metric over many seeds, and the paired difference of two such samples.

use serde::{Deserialize, Serialize};

use super::interval::{Estimate, Interval, mean};
use crate::world::Reading;

/// What a 95% interval leaves on each side.
pub(crate) const TAIL: f64 = 0.025;

/// One metric's readings, in the order of their seeds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    values: Vec<f64>,
    censored: Vec<bool>,
}

/// The usual statistics of a [`Sample`]. A figure that the runs do not determine is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The mean, unless a run is censored.
    pub mean: Option<f64>,
    /// The mean's 95% interval.
    pub ci95: Option<Interval>,
    /// The median.
    pub p50: Option<f64>,
    /// The 95th percentile.
    pub p95: Option<f64>,
    /// The least value.
    pub min: Option<f64>,
    /// The greatest value.
    pub max: Option<f64>,
    /// How many runs ended before their value was known.
    pub censored: usize,
    /// The mean with each censored run counted at its horizon: a lower bound on the true mean.
    pub capped_mean: Option<f64>,
}

impl Sample {
    /// Adds the next seed's reading.
    pub fn push(&mut self, reading: Reading) {
        self.values.push(reading.value);
        self.censored.push(reading.censored);
    }

    /// How many readings the sample holds.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether the sample has no readings.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The reading at a position, counted from the first seed.
    pub fn reading(&self, index: usize) -> Reading {
        Reading { value: self.values[index], censored: self.censored[index] }
    }

    /// Every reading.
    pub fn readings(&self) -> impl Iterator<Item = Reading> + '_ {
        (0..self.len()).map(|index| self.reading(index))
    }

    /// The readings of the first seeds.
    pub(crate) fn first(&self, count: usize) -> Self {
        self.readings().take(count).collect()
    }

    /// Every value, with censored runs at their horizon.
    pub fn capped(&self) -> &[f64] {
        &self.values
    }

    /// How many runs ended before their value was known.
    pub fn censored(&self) -> usize {
        self.censored.iter().filter(|&&censored| censored).count()
    }

    /// How many runs have a value above zero.
    pub(crate) fn non_zero(&self) -> usize {
        self.values.iter().filter(|&&value| value > 0.0).count()
    }

    /// The mean, with censored runs at their horizon.
    pub fn capped_mean(&self) -> f64 {
        mean(&self.values)
    }

    /// The mean, unless a run is censored.
    pub fn mean(&self) -> Option<f64> {
        (!self.is_empty() && self.censored() == 0).then(|| self.capped_mean())
    }

    /// The 95% interval of [`Self::capped_mean`]; `None` for a single run.
    pub fn capped_ci95(&self) -> Option<Interval> {
        let interval = Estimate::of(&self.values)?.skew_corrected(TAIL);
        Some(Interval { low: interval.low.max(0.0), ..interval })
    }

    /// The fewest runs that support a quantile: enough to expect one beyond it. The median and the
    /// two extremes need one.
    pub fn runs_needed(quantile: f64) -> usize {
        let tail = quantile.min(1.0 - quantile);
        if tail == 0.0 || tail == 0.5 { 1 } else { (1.0 / tail - 1e-6).ceil() as usize }
    }

    /// A quantile from 0 to 1, interpolated between ranks. `None` if there are too few runs for it,
    /// or if it depends on how censored runs would have ended.
    pub fn quantile(&self, quantile: f64) -> Option<f64> {
        if self.len() < Self::runs_needed(quantile) {
            return None;
        }
        let least = quantile_of(self.values.clone(), quantile);
        let unbounded = self.readings().map(|r| if r.censored { f64::INFINITY } else { r.value });
        (least == quantile_of(unbounded.collect(), quantile)).then_some(least)
    }

    /// The runs that enclose the central 95%, or the best and the worst of fewer than 40.
    pub fn central_range(&self) -> [Reading; 2] {
        let (ranking, beyond) = (self.ranking(), (self.len() as f64 * TAIL) as usize);
        [beyond, self.len() - 1 - beyond].map(|rank| self.reading(ranking[rank]))
    }

    /// Whether a value lies within [`Self::central_range`], which a censored run leaves open above.
    pub fn could_give(&self, value: f64) -> bool {
        let [low, high] = self.central_range();
        low.value <= value && (high.censored || value <= high.value)
    }

    /// The usual statistics.
    pub(crate) fn summary(&self) -> Summary {
        Summary {
            mean: self.mean(),
            ci95: self.mean().and_then(|_| self.capped_ci95()),
            p50: self.quantile(0.5),
            p95: self.quantile(0.95),
            min: self.quantile(0.0),
            max: self.quantile(1.0),
            censored: self.censored(),
            capped_mean: (!self.is_empty()).then(|| self.capped_mean()),
        }
    }

    /// Positions from the best run to the worst. Censored runs come last, and of equal runs the
    /// earliest seed counts as the worst.
    pub(crate) fn ranking(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.len()).rev().collect();
        order.sort_by(|&a, &b| {
            self.censored[a].cmp(&self.censored[b]).then(self.values[a].total_cmp(&self.values[b]))
        });
        order
    }

    /// The position of the worst run.
    pub(crate) fn worst(&self) -> usize {
        self.ranking()[self.len() - 1]
    }
}

impl FromIterator<Reading> for Sample {
    fn from_iter<I: IntoIterator<Item = Reading>>(readings: I) -> Self {
        let (values, censored) = readings.into_iter().map(|r| (r.value, r.censored)).unzip();
        Self { values, censored }
    }
}

fn quantile_of(mut values: Vec<f64>, quantile: f64) -> f64 {
    let rank = quantile * (values.len() - 1) as f64;
    let (_, &mut below, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    match above.iter().copied().min_by(f64::total_cmp) {
        Some(next) if rank.fract() > 0.0 && next > below => below + (next - below) * rank.fract(),
        _ => below,
    }
}

/// How one sample differs from another on the same seeds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// The mean of the sample compared against.
    pub before: f64,
    /// The mean of the other.
    pub after: f64,
    /// The mean of `after` less `before`, seed by seed.
    pub mean: f64,
    /// The 95% interval of `mean`; `None` for a single seed.
    pub ci95: Option<Interval>,
    /// Whether any run is censored, and so counted at its horizon.
    pub capped: bool,
}

impl Difference {
    /// Compares two samples of the same seeds.
    pub fn paired(before: &Sample, after: &Sample) -> Self {
        let steps = steps(before, after);
        Self {
            before: before.capped_mean(),
            after: after.capped_mean(),
            mean: mean(&steps),
            ci95: Estimate::of(&steps).map(|estimate| estimate.student(TAIL)),
            capped: before.censored() + after.censored() > 0,
        }
    }

    /// The difference as a share of `before`, unless that is zero.
    pub fn relative(&self) -> Option<f64> {
        (self.before != 0.0).then(|| self.mean / self.before)
    }

    /// Whether the interval excludes zero.
    pub fn is_clear(&self) -> bool {
        self.ci95.is_some_and(|interval| !interval.contains(0.0))
    }

    /// Which way the difference goes, if it is clear.
    pub fn finding(&self) -> Finding {
        match self.is_clear() {
            true if self.mean < 0.0 => Finding::Cuts,
            true => Finding::Raises,
            false => Finding::NoClearDifference,
        }
    }
}

/// What a [`Difference`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// Its interval lies below zero.
    Cuts,
    /// Its interval lies above zero.
    Raises,
    /// Its interval holds zero, or it has none.
    NoClearDifference,
}

/// `after` less `before`, for each seed.
pub(crate) fn steps(before: &Sample, after: &Sample) -> Vec<f64> {
    assert_eq!(before.len(), after.len(), "paired samples hold the same seeds");
    after.values.iter().zip(&before.values).map(|(after, before)| after - before).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::experiment::fixture::reading;

    fn sample(values: impl IntoIterator<Item = i32>) -> Sample {
        values.into_iter().map(|value| reading(value.into())).collect()
    }

    #[test]
    fn quantiles_interpolate_between_ranks() {
        assert_eq!(sample([40, 10, 30, 20]).quantile(0.5), Some(25.0));
        assert_eq!(sample(0..=100).quantile(0.95), Some(95.0));
    }

    #[test]
    fn a_quantile_needs_enough_runs_to_expect_one_beyond_it() {
        assert_eq!([0.5, 0.9, 0.95, 0.05, 0.99].map(Sample::runs_needed), [1, 10, 20, 20, 100]);
        assert_eq!(sample(1..=19).quantile(0.95), None);
        assert!(sample(1..=20).quantile(0.95).is_some());
    }

    #[test]
    fn censored_runs_hide_the_mean_and_the_quantiles_among_them() {
        let summary = sample([10, 20, 30, -100, -100]).summary();
        assert_eq!((summary.mean, summary.ci95, summary.max), (None, None, None));
        assert_eq!(
            (summary.p50, summary.censored, summary.capped_mean),
            (Some(30.0), 2, Some(52.0))
        );
        assert_eq!(sample([10, 20, -100, -100]).quantile(0.5), None);
    }

    #[test]
    fn pairing_removes_what_the_seeds_share() {
        let before = sample([100, 900, 5000, 20]);
        let difference = Difference::paired(&before, &sample([90, 890, 4990, 10]));
        assert_eq!(difference.ci95, Some(Interval { low: -10.0, high: -10.0 }));
    }

    #[test]
    fn the_central_range_leaves_a_fortieth_on_each_side() {
        assert_eq!(sample(1..=200).central_range().map(|end| end.value), [6.0, 195.0]);
        assert_eq!(sample(1..=39).central_range().map(|end| end.value), [1.0, 39.0]);
    }

    proptest! {
        #![proptest_config(crate::sim::seeded_cases(256))]

        #[test]
        fn a_known_quantile_holds_however_censored_runs_end(
            runs in prop::collection::vec((-300..1000, 0..2000), 1..40),
            quantile in 0.0..=1.0,
        ) {
            let ended = runs.iter().map(|&(value, more)| if value < 0 { more - value } else { value });
            if let Some(known) = sample(runs.iter().map(|run| run.0)).quantile(quantile) {
                prop_assert_eq!(sample(ended).quantile(quantile), Some(known));
            }
        }

        #[test]
        fn an_interval_holds_its_mean(values in prop::collection::vec(0..i32::MAX, 2..30)) {
            let summary = sample(values).summary();
            prop_assert!(summary.ci95.unwrap().contains(summary.mean.unwrap()));
        }
    }
}

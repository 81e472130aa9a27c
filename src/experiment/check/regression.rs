//! Whether a metric has become worse than in the baseline, seed by seed.

use statrs::distribution::{Binomial, DiscreteCDF};

use crate::experiment::interval::Estimate;
use crate::experiment::sample::steps;
use crate::experiment::{Difference, Interval, Sample};
use crate::world::Metric;

/// How often, at most, a check may fail on a change that makes nothing worse.
const FALSE_ALARMS: f64 = 0.05;
/// The normal quantile of 90%: how often a detectable rise is caught.
const POWER_QUANTILE: f64 = 1.2816;

/// Which way a gated figure moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    /// Clearly down, by more than the minimum effect.
    Better,
    /// Within chance, or within the minimum effect.
    Same,
    /// Clearly up, by more than the minimum effect.
    Worse,
}

/// How much evidence a comparison needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    /// The least change that counts, as a share of the baseline's mean.
    pub min_effect: f64,
    /// The weight of all the comparisons that share the 5% allowed for false alarms.
    pub total_weight: usize,
}

/// A metric's mean against the baseline's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    /// The two means and their difference.
    pub difference: Difference,
    /// The difference's interval.
    pub interval: Interval,
    /// That interval's confidence, from 0 to 1.
    pub confidence: f64,
    /// The smallest rise that would be caught nine times in ten, in the metric's unit.
    pub detectable: f64,
    /// The decision.
    pub trend: Trend,
}

impl Threshold {
    /// The weight of the comparison of censored runs.
    pub const CENSORING_WEIGHT: usize = 1;
    /// The weight of all of one arm's ordinary days together.
    pub const DAYS_WEIGHT: usize = 1;

    /// The weight of a comparison of means. Downtime is what the gate is chiefly for, so it weighs
    /// as much as the other three default comparisons together.
    pub fn weight(metric: Metric) -> usize {
        if matches!(metric, Metric::Downtime | Metric::WeightedDowntime) { 3 } else { 1 }
    }

    /// Only a rise fails, so each comparison spends its share of false alarms on one side.
    fn tail(self, weight: usize) -> f64 {
        FALSE_ALARMS * (weight as f64 / self.total_weight as f64).min(0.5)
    }

    /// Compares a metric's samples on the same seeds, of which there must be two or more.
    pub fn shift(self, metric: Metric, before: &Sample, after: &Sample) -> Shift {
        let min_effect = self.min_effect * before.capped_mean();
        Self::shift_beyond(min_effect, self.tail(Self::weight(metric)), before, after)
    }

    /// The same for one of the `parts` comparisons of an arm's ordinary days, which may rise by `allowed`.
    pub(super) fn shift_on_day(
        self,
        parts: usize,
        allowed: f64,
        before: &Sample,
        after: &Sample,
    ) -> Shift {
        Self::shift_beyond(allowed, self.tail(Self::DAYS_WEIGHT) / parts as f64, before, after)
    }

    fn shift_beyond(min_effect: f64, tail: f64, before: &Sample, after: &Sample) -> Shift {
        let estimate = |values: &[f64]| Estimate::of(values).expect("a gate has two seeds or more");
        let difference = Difference::paired(before, after);
        let paired = estimate(&steps(before, after));
        // No metric falls below zero.
        let interval = paired.student(tail);
        let interval = Interval { low: interval.low.max(-difference.before), ..interval };
        let trend = match difference.mean {
            rise if rise > min_effect && interval.low > 0.0 => Trend::Worse,
            fall if fall < -min_effect && interval.high < 0.0 => Trend::Better,
            _ => Trend::Same,
        };
        // Runs that stayed the same say nothing of the noise that a real change would bring, which
        // at worst is that of two independent samples.
        let noise = if before == after {
            estimate(before.capped()).standard_error * std::f64::consts::SQRT_2
        } else {
            paired.standard_error
        };
        let needed = min_effect.max(paired.critical_value(tail) * noise);
        let detectable = needed + POWER_QUANTILE * noise;
        Shift { difference, interval, confidence: 1.0 - 2.0 * tail, detectable, trend }
    }

    /// Whether more runs are censored, by an exact sign test on the seeds that changed. Each side
    /// holds the same metrics, and a seed is worse if it is censored in more of them.
    pub fn censoring(self, before: &[Sample], after: &[Sample]) -> Trend {
        let steps = censoring_steps(before, after);
        let [worse, better] =
            [1, -1].map(|sign| steps.iter().filter(|step| step.signum() == sign).count() as u64);
        let coin = Binomial::new(0.5, worse + better).expect("a half is a probability");
        match coin.cdf(worse.min(better)) < self.tail(Self::CENSORING_WEIGHT) {
            true if worse > better => Trend::Worse,
            true => Trend::Better,
            false => Trend::Same,
        }
    }
}

/// For each seed, in how many more metrics it is censored now.
pub(super) fn censoring_steps(before: &[Sample], after: &[Sample]) -> Vec<i32> {
    let censored = |side: &[Sample], index| -> i32 {
        side.iter().map(|sample| i32::from(sample.reading(index).censored)).sum()
    };
    let seeds = before.first().map_or(0, Sample::len);
    (0..seeds).map(|index| censored(after, index) - censored(before, index)).collect()
}

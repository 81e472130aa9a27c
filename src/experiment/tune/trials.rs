//! The runs of settings on one block of seeds, kept so that none is made twice.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};

use super::{Case, Tuning};
use crate::experiment::interval::{Estimate, mean};
use crate::experiment::{RunError, Sample, Seeds, parallel};
use crate::scenario::Blacklist;
use crate::world::Reading;

/// How many runs are made in one parallel batch.
const BATCH: usize = 1 << 14;

/// Gives the goal's metrics for one run.
pub(super) type Model<'a> =
    dyn Fn(&Case, &Blacklist, u64) -> Result<Vec<Reading>, RunError> + Sync + 'a;

pub(super) struct Trials<'a> {
    pub tuning: &'a Tuning,
    pub cases: &'a [Case],
    pub seeds: Seeds,
    pub model: &'a Model<'a>,
    /// For each point: by seed, then case, then metric.
    readings: BTreeMap<usize, Vec<Reading>>,
}

impl<'a> Trials<'a> {
    pub fn new(tuning: &'a Tuning, cases: &'a [Case], model: &'a Model<'a>, seeds: Seeds) -> Self {
        Self { tuning, cases, seeds, model, readings: BTreeMap::new() }
    }

    pub fn all_seeds(&self) -> usize {
        self.seeds.count as usize
    }

    fn row(&self) -> usize {
        self.cases.len() * self.tuning.goal.metrics.len()
    }

    /// How many seeds a point has been run on.
    pub fn seeds_of(&self, point: usize) -> usize {
        self.readings.get(&point).map_or(0, |readings| readings.len() / self.row())
    }

    /// The points that have been run on at least this many seeds.
    pub fn points_with(&self, seeds: usize) -> impl Iterator<Item = usize> {
        self.readings.keys().copied().filter(move |&point| self.seeds_of(point) >= seeds)
    }

    /// The seeds run so far, summed over points.
    pub fn spent(&self) -> usize {
        self.readings.values().map(Vec::len).sum::<usize>() / self.row()
    }

    /// Runs these points, and the current settings, up to this many seeds.
    pub fn extend(&mut self, points: &[usize], seeds: usize) -> Result<(), RunError> {
        let (space, cases) = (&self.tuning.space, self.cases);
        let points = points.iter().copied().chain([space.current]).unique();
        let wanted = points.map(|point| (point, self.seeds_of(point)..seeds)).collect_vec();
        let runs = wanted.into_iter().flat_map(|(point, seeds)| iproduct!([point], seeds, cases));
        for batch in &runs.chunks(BATCH) {
            let (batch, model, block) = (batch.collect_vec(), self.model, self.seeds);

            let results = parallel::try_map(&batch, |&(point, seed, case)| {
                model(case, space.blacklist(point), block.nth(seed))
            })?;
            for ((point, ..), readings) in batch.into_iter().zip(results) {
                self.readings.entry(point).or_default().extend(readings);
            }
        }
        Ok(())
    }

    /// A metric in one case, unweighted, on every seed run.
    pub fn in_case(&self, point: usize, case: usize, metric: usize) -> Sample {
        let offset = case * self.tuning.goal.metrics.len() + metric;
        self.readings[&point].chunks(self.row()).map(|row| row[offset]).collect()
    }

    /// A metric's weighted total over the cases, on each of the first `seeds`.
    pub fn totals(&self, point: usize, metric: usize, seeds: usize) -> Sample {
        let total = |row: &[Reading]| {
            let each = row.chunks(self.tuning.goal.metrics.len()).zip(self.cases);
            each.fold(Reading::default(), |sum, (readings, case)| Reading {
                value: sum.value + case.weight * readings[metric].value,
                censored: sum.censored || readings[metric].censored,
            })
        };
        self.readings[&point].chunks(self.row()).take(seeds).map(total).collect()
    }

    pub fn mean(&self, point: usize, metric: usize, seeds: usize) -> f64 {
        self.totals(point, metric, seeds).capped_mean()
    }

    /// A metric's mean on all seeds, estimated from how the point compares with `anchor` on those
    /// that it has. That takes out most of the luck of a few seeds.
    pub fn projected(&self, point: usize, metric: usize, anchor: usize) -> f64 {
        let seeds = self.seeds_of(point);
        let [some, all] = [seeds, self.all_seeds()].map(|seeds| self.mean(anchor, metric, seeds));
        self.mean(point, metric, seeds) * if some > 0.0 { all / some } else { 1.0 }
    }

    /// How far a point is over the limit that it breaks most, as a share of that limit, once
    /// `margin` standard errors are added. Zero if it keeps them all.
    pub fn excess(&self, point: usize, seeds: usize, margin: f64) -> f64 {
        let excess = |(metric, bound): (usize, super::Bound)| {
            let own = self.totals(point, metric, seeds);
            let current = self.totals(self.tuning.space.current, metric, seeds);
            let allowed = current.capped().iter().map(|&it| bound.given(it)).collect_vec();
            let over =
                own.capped().iter().zip(&allowed).map(|(own, most)| own - most).collect_vec();
            let error = Estimate::of(&over).map_or(0.0, |estimate| estimate.standard_error);
            (mean(&over) + margin * error) / mean(&allowed).max(1e-6)
        };
        // Rounding must not break a limit that is met exactly.
        self.tuning.goal.limits().map(excess).filter(|&excess| excess > 1e-9).fold(0.0, f64::max)
    }
}

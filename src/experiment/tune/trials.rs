//! The runs of settings on one block of seeds, kept so that none is made twice.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};

use super::days::{DayTrials, Rigour};
use super::{Case, Goal, Origin, Settings, Tuning};
use crate::experiment::interval::{Estimate, mean};
use crate::experiment::{Difference, RunError, Sample, Seeds, parallel};
use crate::world::{Outcome, Reading};

/// How many runs are made in one parallel batch.
const BATCH: usize = 1 << 14;

/// Gives the goal's metrics for one run.
pub(super) type Model<'a> =
    dyn Fn(&Case, &Settings, u64) -> Result<Vec<Reading>, RunError> + Sync + 'a;
/// Makes one run.
pub(super) type Runner<'a> = dyn Fn(&Case, &Settings, u64) -> Result<Outcome, RunError> + Sync + 'a;

pub(super) struct Trials<'a> {
    pub tuning: &'a Tuning,
    pub cases: &'a [Case],
    pub seeds: Seeds,
    pub days: DayTrials<'a>,
    model: &'a Model<'a>,
    runner: &'a Runner<'a>,
    /// The points after those of the space.
    added: Vec<Settings>,
    /// For each point: by seed, then case, then metric.
    readings: BTreeMap<usize, Vec<Reading>>,
}

impl<'a> Trials<'a> {
    pub fn new(
        tuning: &'a Tuning,
        model: &'a Model<'a>,
        runner: &'a Runner<'a>,
        seeds: Seeds,
    ) -> Self {
        let (cases, current) =
            (&tuning.suite.cases[..], tuning.space.blacklist(tuning.space.current));
        let days = DayTrials::new(&tuning.suite, current.clone().into(), runner, seeds);
        Self {
            tuning,
            cases,
            seeds,
            days,
            model,
            runner,
            added: Vec::new(),
            readings: BTreeMap::new(),
        }
    }

    /// The same search on other seeds.
    pub fn on(&self, seeds: Seeds) -> Self {
        Self::new(self.tuning, self.model, self.runner, seeds)
    }

    /// The same search on other cases and seeds.
    pub fn over<'b>(&self, cases: &'b [Case], seeds: Seeds) -> Trials<'b>
    where
        'a: 'b,
    {
        Trials { cases, ..Trials::new(self.tuning, self.model, self.runner, seeds) }
    }

    pub fn settings(&self, point: usize) -> Settings {
        match point.checked_sub(self.tuning.space.len()) {
            Some(added) => self.added[added].clone(),
            None => self.tuning.space.blacklist(point).clone().into(),
        }
    }

    /// The point that has these settings, which is made if there is none.
    pub fn add(&mut self, settings: Settings) -> usize {
        let space = &self.tuning.space;
        let mut points = space.points().chain(space.len()..space.len() + self.added.len());
        points.find(|&point| self.settings(point) == settings).unwrap_or_else(|| {
            self.added.push(settings);
            self.tuning.space.len() + self.added.len() - 1
        })
    }

    /// Whether a point that has run on every seed keeps the limits on totals, and those on days.
    pub fn keeps_limits(&mut self, point: usize, rigour: Rigour) -> Result<bool, RunError> {
        Ok(self.excess(point, self.all_seeds(), 0.0) == 0.0 && self.holds(point, rigour)?)
    }

    pub fn holds(&mut self, point: usize, rigour: Rigour) -> Result<bool, RunError> {
        self.days.hold(&self.settings(point), rigour)
    }

    /// The change in a metric's weighted total from one point to another, on every seed.
    pub fn compare(&self, before: usize, after: usize, metric: usize) -> Difference {
        let [before, after] = [before, after].map(|it| self.totals(it, metric, self.all_seeds()));
        Difference::paired(&before, &after)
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
        let settings: BTreeMap<_, _> =
            wanted.iter().map(|&(point, _)| (point, self.settings(point))).collect();
        let runs = wanted.into_iter().flat_map(|(point, seeds)| iproduct!([point], seeds, cases));
        for batch in &runs.chunks(BATCH) {
            let (batch, model, block) = (batch.collect_vec(), self.model, self.seeds);

            let results = parallel::try_map(&batch, |&(point, seed, case)| {
                model(case, &settings[&point], block.nth(seed))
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
        self.sum(point, metric, seeds, self.cases)
    }

    /// The same for the objective, over the given scenarios alone. They come first.
    pub fn given(&self, point: usize, seeds: usize) -> Sample {
        let given = self.cases.partition_point(|case| case.origin == Origin::Given);
        self.sum(point, Goal::OBJECTIVE, seeds, &self.cases[..given])
    }

    fn sum(&self, point: usize, metric: usize, seeds: usize, cases: &[Case]) -> Sample {
        let total = |row: &[Reading]| {
            let each = row.chunks(self.tuning.goal.metrics.len()).zip(cases);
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

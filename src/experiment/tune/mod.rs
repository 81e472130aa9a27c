//! The search for the best blacklist settings over a suite of scenarios.

mod answer;
mod assumptions;
mod background;
mod case;
mod goal;
mod search;
mod space;
mod suite;
#[cfg(test)]
mod tests;
mod trials;

pub use answer::{Answer, Verdict};
pub(crate) use answer::{Comparison, Measured};
pub use assumptions::{Assumptions, Stretch};
pub(crate) use case::{Case, Origin};
pub use goal::Limit;
pub(crate) use goal::{Bound, Goal};
pub use suite::Entry;
pub(crate) use suite::Suite;

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::{Axis, RunError, Seeds};
use crate::scenario::{Blacklist, ScenarioError, StrategyName};
use crate::world::Metric;
use space::Space;
use trials::{Model, Trials};

/// What to search for, and how.
#[derive(Clone, Debug)]
pub struct Options {
    /// The metric whose weighted total is to be least.
    pub objective: Metric,
    /// Limits that replace, lift or add to the default ones.
    pub limits: Vec<Limit>,
    /// The strategy whose settings are searched; by default the current one.
    pub strategy: Option<StrategyName>,
    /// Values to search in place of, or beside, the strategy's own grid.
    pub axes: Vec<Axis>,
    /// The arm that holds the current settings.
    pub arm: Option<String>,
    /// The seeds of the search. Those after them judge its result.
    pub seeds: Seeds,
    /// About how many runs the search may take.
    pub budget: Option<u64>,
    /// What is weighed beyond the scenarios as they are written.
    pub assumptions: Assumptions,
}

impl Options {
    /// Least downtime, within the default limits and under the default assumptions.
    pub fn new(seeds: Seeds) -> Self {
        Self {
            objective: Metric::Downtime,
            limits: Vec::new(),
            strategy: None,
            axes: Vec::new(),
            arm: None,
            seeds,
            budget: None,
            assumptions: Assumptions::default(),
        }
    }
}

/// A search cannot be made as it was asked for.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TuneError {
    /// A value to search is not valid, or an arm is missing.
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    /// Anything else, with what to do.
    #[error("{0}")]
    Refused(String),
}

/// A search that has been checked, and is ready to run.
#[derive(Clone)]
pub struct Tuning {
    suite: Suite,
    space: Space,
    goal: Goal,
    seeds: Seeds,
    /// In trials: runs of one setting on one seed of every case.
    budget: usize,
}

impl Tuning {
    /// The current settings are those of the first entry.
    pub fn new(entries: &[Entry], options: &Options) -> Result<Self, TuneError> {
        let seeds = options.seeds.count as usize;
        if seeds < 2 {
            let message = "one seed cannot show that a setting is better; use --seeds 20 or more";
            return Err(TuneError::Refused(message.to_owned()));
        }
        let mut suite = Suite::new(entries, options.arm.as_deref(), &options.assumptions)?;
        let space = Space::new(&suite.cases[0].setup, options.strategy, &options.axes)?;
        suite.outlast(space.longest_time());
        let goal = Goal::new(options.objective, &options.limits, &suite, space.reference.clone())?;
        let budget = match options.budget {
            Some(runs) => runs as usize / suite.cases.len(),
            None => search::usual_budget(space.points().count(), seeds),
        };
        Ok(Self { suite, space, goal, seeds: options.seeds, budget })
    }

    /// About how many runs it takes.
    pub fn expected_runs(&self) -> u64 {
        let seeds = self.seeds.count as usize;
        let search = self.budget.min(self.space.points().count() * seeds);
        let others = answer::USUAL_COST + usize::from(self.goal.reference.is_some());
        ((search + others * seeds) * self.suite.cases.len()) as u64
    }

    /// Searches on rayon's current thread pool, and calls `progress` after each run. The answer
    /// does not depend on the pool's size.
    pub fn run(&self, progress: &(dyn Fn() + Sync)) -> Result<Answer, RunError> {
        self.run_on(&|case: &Case, blacklist: &Blacklist, seed| {
            let outcome = case.run(blacklist, seed).inspect(|_| progress())?;
            let reading = |&metric| outcome.get(metric).expect("the goal's metrics exist");
            Ok(self.goal.metrics.iter().map(reading).collect())
        })
    }

    fn run_on(&self, model: &Model<'_>) -> Result<Answer, RunError> {
        let runs = AtomicU64::new(0);
        let counted = |case: &Case, blacklist: &Blacklist, seed| {
            runs.fetch_add(1, Ordering::Relaxed);
            model(case, blacklist, seed)
        };
        let measured = self.with_reference_measured(&counted)?;
        let tuning = measured.as_ref().unwrap_or(self);
        let mut trials = Trials::new(tuning, &self.suite.cases, &counted, self.seeds);
        let finalists = search::search(&mut trials, self.budget)?;
        let search_runs = runs.load(Ordering::Relaxed);
        let answer = answer::judge(&trials, &finalists)?;
        Ok(Answer { search_runs, runs: runs.load(Ordering::Relaxed), ..answer })
    }

    /// The same search with the limit on waste as a figure, if a yardstick sets that limit.
    fn with_reference_measured(&self, model: &Model<'_>) -> Result<Option<Self>, RunError> {
        let waste = self.goal.metrics.iter().position(|&it| it == Metric::WastedCapacity);
        let Some((reference, waste)) = self.goal.reference.as_ref().zip(waste) else {
            return Ok(None);
        };
        let total = |index| -> Result<f64, RunError> {
            let seed = self.seeds.nth(index);
            let weighted =
                |case: &Case| Ok(case.weight * model(case, reference, seed)?[waste].value);
            self.suite.cases.iter().map(weighted).sum()
        };
        let totals: Vec<_> = (0..self.seeds.count as usize).into_par_iter().map(total).collect();
        let mean = totals.into_iter().sum::<Result<f64, _>>()? / f64::from(self.seeds.count);
        let mut tuning = self.clone();
        tuning.goal.limit(Metric::WastedCapacity, Some(Bound::Fixed(Goal::USUAL_WASTE * mean)));
        Ok(Some(tuning))
    }
}

/// A number from 0 to 1 for each index, such that any consecutive ones are evenly spread.
fn spread(index: u64) -> f64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    index.wrapping_mul(GOLDEN_RATIO) as f64 / u64::MAX as f64
}

//! The search for the best settings over a suite of scenarios.
//!
//! ```
//! use flapsim::experiment::Replay;
//! use flapsim::experiment::tune::{Assumptions, Entry, Options, Tuning, Verdict};
//! use flapsim::{Scenario, Seeds};
//!
//! let scenario = Scenario::from_text(
//!     "bad-rack",
//!     "duration: 1h
//! cluster: { racks: 3, nodes_per_rack: 2 }
//! jobs: [{ name: wordcount, workers: 8 }]
//! faults: [{ at: 1m, for: 30m, racks: [rack-1], flap: { up: 30s, down: 15s } }]
//! blacklist: { tolerance_count: 25 }",
//! )?;
//! let replay = Replay::new("bad-rack.yaml".as_ref(), &[""; 0]);
//! let options = Options {
//!     limits: vec!["wasted_capacity=none".parse()?],
//!     budget: Some(60),
//!     assumptions: Assumptions::none(),
//!     ..Options::new(Seeds { first: 1, count: 16 })
//! };
//! let answer = Tuning::new(&[Entry { scenario, weight: 1.0, replay }], &options)?.run(&|| ())?;
//!
//! assert_eq!(answer.verdict, Verdict::Change);
//! assert!(answer.recommended().unwrap().tolerance_count < 25);
//! let gain = answer.gain();
//! println!("downtime: {:.0} s, then {:.0} s ({:?})", gain.before, gain.after, gain.ci95);
//! for scenario in answer.scenarios() {
//!     println!("{}: {:?}", scenario.name, scenario.change(answer.objective()));
//! }
//! for step in &answer.steps {
//!     println!("{:?}: {:.0} s", step.name, step.gain.after);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod answer;
mod assumptions;
mod case;
mod days;
mod goal;
mod ladder;
mod reach;
mod search;
mod settings;
mod space;
mod suite;
#[cfg(test)]
mod tests;
mod trials;

pub use super::ordinary::DayLimits;
pub(crate) use answer::Measured;
pub use answer::{Answer, ScenarioResult, Verdict};
pub use assumptions::{Assumptions, Stretch};
pub(crate) use case::{Case, Origin};
pub use days::DayResult;
pub use goal::Limit;
pub(crate) use goal::{Bound, Goal};
pub use ladder::{Step, StepName};
pub(crate) use reach::Reach;
pub(crate) use settings::Settings;
pub(crate) use space::AXES_LABEL;
pub use suite::Entry;
pub(crate) use suite::Suite;

use std::sync::atomic::{AtomicU64, Ordering};

use itertools::Itertools;

use super::check::weighted;
use super::{Axis, RunError, Seeds, parallel};
use crate::scenario::{ScenarioError, StrategyName, format};
use crate::world::Metric;
use space::Space;
use trials::{Model, Runner, Trials};

/// What to search for, and how.
#[derive(Clone, Debug)]
pub struct Options {
    /// The metric whose weighted total is to be least. In downtime, here and in limits, each job
    /// counts by its `weight`.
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
    /// The last step of advice to search.
    pub up_to: StepName,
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
            up_to: StepName::HealthCheck,
        }
    }
}

/// A search cannot be made as it was asked for.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TuneError {
    /// A value to search is not valid, or an arm is missing.
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    /// [`Options::seeds`] holds one seed.
    #[error("one seed cannot show that a setting is better; use 20 or more")]
    TooFewSeeds,
    /// The assumed crashes come too often, or the assumed restarts are too short.
    #[error("`crash_every` and `restart_down` must be 1s or more; a weight of 0 turns either off")]
    UnderOneSecond,
    /// The strategy to search is `none`.
    #[error("there is nothing to search in strategy `none`; an experiment compares with it")]
    NoBlacklist,
    /// Only the current settings are valid among those on the grid.
    #[error(
        "there is nothing to search: no other setting on the grid can ban and resume; \
         choose another strategy, or give the axes more values"
    )]
    NothingToSearch,
    /// An axis has this key, which is outside the `blacklist` block.
    #[error(
        "`{0}` is not a blacklist setting; write a key such as blacklist.resume_time, or use a sweep"
    )]
    NotBlacklistKey(String),
    /// An axis has a key that the strategy never reads.
    #[error(
        "`{key}` has no effect under strategy `{}`; choose its strategy, or leave it out",
        format::plain(&serde_json::json!(strategy))
    )]
    UnusedKey {
        /// The axis's key.
        key: String,
        /// The strategy that is searched.
        strategy: StrategyName,
    },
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
    up_to: StepName,
    /// The search's budget in trials. A trial runs one setting on one seed of every case.
    budget: usize,
}

impl Tuning {
    /// Checks the options. The current settings are those of the first entry.
    pub fn new(entries: &[Entry], options: &Options) -> Result<Self, TuneError> {
        let seeds = options.seeds.count as usize;
        if seeds < 2 {
            return Err(TuneError::TooFewSeeds);
        }
        let mut suite = Suite::new(entries, options.arm.as_deref(), &options.assumptions)?;
        let space = Space::new(&suite.cases[0].setup, options.strategy, &options.axes)?;
        suite.outlast(space.longest_time());
        let goal = Goal::new(options.objective, &options.limits, &suite, space.reference.clone())?;
        let budget = match options.budget {
            Some(runs) => runs as usize / suite.cases.len(),
            None => search::usual_budget(space.points().count(), seeds),
        };
        Ok(Self { suite, space, goal, seeds: options.seeds, up_to: options.up_to, budget })
    }

    /// About how many runs the search takes.
    pub fn expected_runs(&self) -> u64 {
        let seeds = self.seeds.count as usize;
        let search = self.budget.min(self.space.points().count() * seeds);
        let others = answer::USUAL_COST + usize::from(self.goal.reference.is_some());
        // Each later step takes about half as many runs as the first, and the days as many again.
        let first = (search + others * seeds) * self.suite.cases.len();
        let parts = (2 + self.up_to as usize) * (1 + usize::from(!self.suite.days.is_empty()));
        (first * parts / 2) as u64
    }

    /// Searches on rayon's current thread pool, and calls `progress` after each run. The answer
    /// does not depend on the pool's size.
    pub fn run(&self, progress: &(dyn Fn() + Sync)) -> Result<Answer, RunError> {
        let runs = AtomicU64::new(0);
        let runner = |case: &Case, settings: &Settings, seed| {
            runs.fetch_add(1, Ordering::Relaxed);
            case.run(settings, seed).inspect(|_| progress())
        };
        let model = |case: &Case, settings: &Settings, seed| {
            let outcome = runner(case, settings, seed)?;
            let reading =
                |&metric| outcome.get(weighted(metric)).expect("the goal's metrics exist");
            Ok(self.goal.metrics.iter().map(reading).collect())
        };
        self.run_on(&model, &runner, &runs)
    }

    /// `runs` is the count that the model and the runner keep.
    fn run_on(
        &self,
        model: &Model<'_>,
        runner: &Runner<'_>,
        runs: &AtomicU64,
    ) -> Result<Answer, RunError> {
        let measured = self.with_reference_measured(model)?;
        let tuning = measured.as_ref().unwrap_or(self);
        let mut trials = Trials::new(tuning, model, runner, self.seeds);
        let finalists = search::search(&mut trials, self.budget)?;
        let search_runs = runs.load(Ordering::Relaxed);
        let mut answer = answer::judge(&mut trials, &finalists)?;
        answer.steps = ladder::climb(&mut trials, answer.steps.remove(0), self.up_to)?;
        if self.up_to > StepName::Blacklist {
            let (cases, current) = (&self.suite.cases, answer.current.clone().into());
            answer.reach =
                Reach::measure(cases, current, &answer.steps, runner, answer.fresh_seeds)?;
        }
        Ok(Answer { search_runs, runs: runs.load(Ordering::Relaxed), ..answer })
    }

    /// The same search with the limit on waste as a figure, if reference settings decide that
    /// limit.
    fn with_reference_measured(&self, model: &Model<'_>) -> Result<Option<Self>, RunError> {
        let waste = self.goal.metrics.iter().position(|&it| it == Metric::WastedCapacity);
        let Some((reference, waste)) = self.goal.reference.as_ref().zip(waste) else {
            return Ok(None);
        };
        let total = |&seed: &u64| -> Result<f64, RunError> {
            let weighted = |case: &Case| {
                Ok(case.weight * model(case, &reference.clone().into(), seed)?[waste].value)
            };
            self.suite.cases.iter().map(weighted).sum()
        };
        let totals = parallel::try_map(&self.seeds.all().collect_vec(), total)?;
        let mean = totals.iter().sum::<f64>() / f64::from(self.seeds.count);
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

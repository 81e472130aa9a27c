//! Checks for CI: a scenario's `expect` lines, and its results against a baseline.
//!
//! [`Check::new`] finds everything that can be wrong with a check, before any run.
//! It then runs the settings of a baseline from an older model again, to compare with.
//!
//! ```
//! use flapsim::experiment::check::{Baseline, Check};
//! use flapsim::{Experiment, Scenario};
//!
//! let scenario = Scenario::from_text(
//!     "bad-rack",
//!     "duration: 1h
//! seeds: 10
//! cluster: { racks: 3, nodes_per_rack: 3 }
//! jobs: [{ name: wordcount, workers: 12 }]
//! faults: [{ at: 5m, for: 40m, racks: [rack-1], loss: 50% }]
//! expect: [blacklist.downtime.mean < none.downtime.mean]",
//! )?;
//! let experiment = Experiment::new(&scenario);
//! let mut baseline = Baseline::default();
//! baseline.store(&experiment.run()?);
//!
//! let check = Check::new(&experiment, Some(&baseline))?;
//! let checked = check.judge_alone(&experiment.run()?);
//! assert_eq!(checked.failures(), 0);
//! println!("{}", flapsim::report::check_text(&[checked]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod baseline;
mod bound;
mod days;
mod error;
mod expect;
mod gate;
mod rebuild;
mod regression;
#[cfg(test)]
mod round_trip;
mod settings;
#[cfg(test)]
mod tests;
mod unstarted;
mod weights;

use std::collections::BTreeMap;

use itertools::Itertools;

pub use baseline::{Baseline, BaselineError};
pub use error::CheckError;
// Public only so that `benches/gate.rs` can resample the gate's decisions.
#[doc(hidden)]
pub use regression::{Shift, Threshold, Trend};
pub(crate) use {
    bound::Bound, bound::Miss, gate::Comparison, gate::Measure, rebuild::Rerun,
    settings::ChangedSetting, weights::JobSum, weights::weighted,
};

use super::names::{diagnostic, parse_metric, require_jobs};
use super::{Experiment, Results, RunError, unknown_observed};
use crate::scenario::{Arm, Diagnostic, ScenarioError};
use expect::Expectation;
use gate::Gated;

/// What one experiment's results must meet.
#[derive(Clone, Debug)]
pub struct Check {
    expectations: Vec<Expectation>,
    gated: Option<Gated>,
}

/// How one scenario fared. The `check_*` functions of [`report`](crate::report) give the details.
#[derive(Clone, Debug)]
pub struct Checked {
    /// The scenario's name.
    pub scenario: String,
    /// The keys that it approximates.
    pub(crate) approximate: Vec<String>,
    /// The ordinary days that it replaces, removes or adds.
    pub(crate) own_days: Vec<String>,
    /// The `expect` lines, in order.
    pub(crate) bounds: Vec<Bound>,
    /// The comparisons with the baseline.
    pub(crate) comparisons: Vec<Comparison>,
    /// The evidence that each comparison needed.
    pub(crate) threshold: Threshold,
    /// The settings that differ from the baseline's.
    pub(crate) changed: Vec<ChangedSetting>,
    /// Set if the comparisons are with the baseline's settings, run again.
    pub(crate) rerun: Option<Rerun>,
    /// The jobs of each arm.
    pub(crate) jobs: BTreeMap<String, JobSum>,
}

impl Check {
    /// Reads the scenario's `expect` lines and `gate` block, and finds its runs in the baseline.
    /// If those are of an older model, it runs their stored settings again on this one. If the
    /// scenario has a storm.yaml and its settings have changed, it runs the ordinary days under both.
    pub fn new(experiment: &Experiment, baseline: Option<&Baseline>) -> Result<Self, CheckError> {
        let mut check = Self::plan(experiment, baseline)?;
        check.run_baseline(experiment, &|| ())?;
        Ok(check)
    }

    /// The part of [`Self::new`] that runs nothing. [`Self::run_baseline`] must follow.
    pub(crate) fn plan(
        experiment: &Experiment,
        baseline: Option<&Baseline>,
    ) -> Result<Self, CheckError> {
        let (expectations, diagnostics) = read(experiment);
        ScenarioError::check(diagnostics)?;
        ScenarioError::check(unstarted::diagnostics(experiment))?;
        let gated = baseline.map(|baseline| Gated::new(experiment, baseline)).transpose()?;
        Ok(Self { expectations, gated })
    }

    /// How many runs [`Self::run_baseline`] takes.
    pub(crate) fn baseline_runs(&self) -> u64 {
        self.gated.as_ref().map_or(0, Gated::runs)
    }

    /// Runs the settings of a baseline from an older model, and the ordinary days, and calls `progress` after each run.
    pub(crate) fn run_baseline(
        &mut self,
        experiment: &Experiment,
        progress: &(dyn Fn() + Sync),
    ) -> Result<(), RunError> {
        self.gated.as_mut().map_or(Ok(()), |gated| gated.run_again(experiment, progress))
    }

    /// The weight of this check's comparisons with the baseline; zero if it makes none.
    pub fn weight(&self) -> usize {
        self.gated.as_ref().map_or(0, Gated::weight)
    }

    /// Whether the check would pass whatever the results.
    pub fn is_empty(&self) -> bool {
        self.expectations.is_empty() && self.weight() == 0
    }

    /// Judges the results of the experiment that this check was made for, when no other scenario
    /// is checked with it.
    pub fn judge_alone(&self, results: &Results) -> Checked {
        self.judge(results, self.weight())
    }

    /// Judges one of several scenarios that pass or fail together, and so share the 5% allowed for
    /// false alarms. `total_weight` is the sum of [`Self::weight`] over all their checks.
    pub fn judge(&self, results: &Results, total_weight: usize) -> Checked {
        let total_weight = total_weight.max(self.weight());
        let threshold = Threshold { min_effect: results.scenario.gate.min_effect.0, total_weight };
        let gated = self.gated.as_ref();
        let jobs = results.arms.iter().map(|arm| (arm.name.clone(), JobSum::of(&arm.setup.jobs)));
        Checked {
            scenario: results.scenario.name.clone(),
            approximate: results.scenario.approximate.clone(),
            own_days: results.scenario.ordinary_days.iter().map(|day| day.name.clone()).collect(),
            bounds: self.expectations.iter().map(|line| line.judge(results)).collect(),
            comparisons: gated.map(|gated| gated.compare(results, threshold)).unwrap_or_default(),
            threshold,
            changed: gated.map(|gated| gated.changed.clone()).unwrap_or_default(),
            rerun: gated.and_then(|gated| gated.rerun),
            jobs: jobs.collect(),
        }
    }
}

impl Checked {
    /// How many lines and comparisons there were.
    pub fn total(&self) -> usize {
        self.bounds.len() + self.comparisons.len()
    }

    /// How many lines and comparisons failed.
    pub fn failures(&self) -> usize {
        self.bounds.iter().filter(|bound| bound.miss.is_some()).count()
            + self.comparisons.iter().filter(|found| found.trend == Trend::Worse).count()
    }
}

/// Everything that is wrong with a scenario's `expect`, `gate` and `observed`.
pub(crate) fn diagnostics(experiment: &Experiment) -> Vec<Diagnostic> {
    read(experiment).1
}

fn read(experiment: &Experiment) -> (Vec<Expectation>, Vec<Diagnostic>) {
    let scenario = experiment.scenario;
    let lines = scenario.expect.iter().enumerate().map(|(index, line)| {
        Expectation::parse(line, &experiment.arms, experiment.seeds.count).map_err(|why| {
            diagnostic(scenario, format!("expect.{index}"), format!("in `{line}`: {why}"))
        })
    });
    let (expectations, mut diagnostics): (Vec<_>, Vec<_>) = lines.partition_result();
    diagnostics.extend(gate_diagnostics(experiment));
    diagnostics.extend(unknown_observed(scenario));
    (expectations, diagnostics)
}

fn gate_diagnostics(experiment: &Experiment) -> Vec<Diagnostic> {
    let (gate, arms) = (&experiment.scenario.gate, &experiment.scenario.arms);
    let is_gated = |arm: &&Arm| gate.arms.as_ref().is_none_or(|names| names.contains(&arm.name));
    let metrics = gate.metrics.iter().flatten().enumerate().filter_map(|(index, name)| {
        let usable = parse_metric(name).and_then(|metric| {
            arms.iter().filter(is_gated).try_for_each(|arm| require_jobs(metric, arm))
        });
        Some(diagnostic(experiment.scenario, format!("gate.metrics.{index}"), usable.err()?))
    });
    let missing = gate.arms.iter().flatten().enumerate().filter_map(|(index, name)| {
        let message = experiment.scenario.arm(name).err()?.diagnostics()[0].message.clone();
        Some(diagnostic(experiment.scenario, format!("gate.arms.{index}"), message))
    });
    metrics.chain(missing).collect()
}

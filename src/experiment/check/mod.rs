//! Checks for CI: a scenario's `expect` lines, and its results against a baseline.
//!
//! Whatever can be wrong with a check is found when it is set up, before any run.

mod baseline;
mod bound;
mod expect;
mod gate;
mod regression;
mod settings;
#[cfg(test)]
mod tests;

use itertools::Itertools;

pub use baseline::{Baseline, BaselineError};
pub use bound::{Bound, Miss};
pub use expect::Figure;
pub use gate::{Comparison, Measure};
pub use regression::{Shift, Threshold, Trend};
pub use settings::ChangedSetting;

use super::names::{parse_metric, require_jobs};
use super::{Experiment, Refusal, Results, unknown_observed};
use crate::scenario::{Arm, Scenario};
use expect::Expectation;
use gate::Gated;

/// What one experiment's results must meet.
#[derive(Clone, Debug)]
pub struct Check {
    expectations: Vec<Expectation>,
    gated: Option<Gated>,
}

/// How one scenario fared.
#[derive(Clone, Debug)]
pub struct Checked {
    /// The scenario's name.
    pub scenario: String,
    /// Its `expect` lines, in order.
    pub bounds: Vec<Bound>,
    /// Its comparisons with the baseline.
    pub comparisons: Vec<Comparison>,
    /// The evidence that each of those needed.
    pub threshold: Threshold,
    /// The settings that differ from the baseline's.
    pub changed: Vec<ChangedSetting>,
}

impl Check {
    /// Reads the scenario's `expect` lines and `gate` block, and finds its runs in the baseline.
    pub fn new(experiment: &Experiment, baseline: Option<&Baseline>) -> Result<Self, Vec<Refusal>> {
        let lines = experiment.scenario.expect.iter().enumerate().map(|(index, line)| {
            Expectation::parse(line, &experiment.arms, experiment.seeds.count).map_err(|why| {
                Refusal { key: format!("expect.{index}"), message: format!("in `{line}`: {why}") }
            })
        });
        let (expectations, mut errors): (Vec<_>, Vec<_>) = lines.partition_result();
        errors.extend(gate_errors(experiment));
        errors.extend(unknown_observed(experiment.scenario));
        if !errors.is_empty() {
            return Err(errors);
        }
        let gated = baseline.map(|baseline| Gated::new(experiment, baseline)).transpose();
        let gated = gated.map_err(|message| vec![Refusal { key: String::new(), message }])?;
        Ok(Self { expectations, gated })
    }

    /// The weight of its comparisons with the baseline; zero if it makes none.
    pub fn weight(&self) -> usize {
        self.gated.as_ref().map_or(0, Gated::weight)
    }

    /// Whether it would pass whatever the results.
    pub fn is_empty(&self) -> bool {
        self.expectations.is_empty() && self.weight() == 0
    }

    /// Judges the results of the experiment that it was made for. `total_weight` is that of
    /// every check that passes or fails together with this one, itself included.
    pub fn judge(&self, results: &Results, total_weight: usize) -> Checked {
        let threshold = Threshold { min_effect: results.scenario.gate.min_effect.0, total_weight };
        let gated = self.gated.as_ref();
        Checked {
            scenario: results.scenario.name.clone(),
            bounds: self.expectations.iter().map(|line| line.judge(results)).collect(),
            comparisons: gated.map(|gated| gated.compare(results, threshold)).unwrap_or_default(),
            threshold,
            changed: gated.map(|gated| gated.changed.clone()).unwrap_or_default(),
        }
    }
}

impl Checked {
    /// How many lines and comparisons there were.
    pub fn total(&self) -> usize {
        self.bounds.len() + self.comparisons.len()
    }

    /// How many of them failed.
    pub fn failures(&self) -> usize {
        self.bounds.iter().filter(|bound| bound.miss.is_some()).count()
            + self.comparisons.iter().filter(|found| found.trend == Trend::Worse).count()
    }
}

/// Everything that is wrong with a scenario's `expect`, `gate` and `observed`.
pub fn refusals(scenario: &Scenario) -> Vec<Refusal> {
    Check::new(&Experiment::new(scenario), None).err().unwrap_or_default()
}

fn gate_errors(experiment: &Experiment) -> Vec<Refusal> {
    let (gate, arms) = (&experiment.scenario.gate, &experiment.scenario.arms);
    let is_gated = |arm: &&Arm| gate.arms.as_ref().is_none_or(|names| names.contains(&arm.name));
    let metrics = gate.metrics.iter().flatten().enumerate().filter_map(|(index, name)| {
        let usable = parse_metric(name).and_then(|metric| {
            arms.iter().filter(is_gated).try_for_each(|arm| require_jobs(metric, arm))
        });
        Some(Refusal { key: format!("gate.metrics.{index}"), message: usable.err()? })
    });
    let missing = gate.arms.iter().flatten().enumerate().filter_map(|(index, name)| {
        let message = experiment.scenario.arm(name).err()?.diagnostics()[0].message.clone();
        Some(Refusal { key: format!("gate.arms.{index}"), message })
    });
    metrics.chain(missing).collect()
}

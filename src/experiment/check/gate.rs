//! What is compared with the baseline, and whether the baseline is fit for that.

use itertools::Itertools;

use super::CheckError;
use super::baseline::{Baseline, StoredArm, StoredScenario};
use super::regression::{Shift, Threshold, Trend, censoring_steps};
use super::settings::{self, ChangedSetting};
use crate::experiment::names::{parse_metric, require_jobs};
use crate::experiment::{Experiment, Results, Sample, Seeds};
use crate::scenario::{Arm, Gate, StrategyName};
use crate::world::{MODEL_VERSION, Metric};

const DEFAULT_METRICS: [Metric; 3] = [Metric::Downtime, Metric::WastedCapacity, Metric::Exposure];
/// A run that is censored in one of these did not recover.
const RECOVERY: [Metric; 2] = [Metric::Convergence, Metric::Settling];
/// How many changed keys an error names.
const NAMED_KEYS: usize = 5;

/// One arm against the baseline, in one respect.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// The arm's name.
    pub arm: String,
    /// What was compared.
    pub measure: Measure,
    /// The decision.
    pub trend: Trend,
    /// If the arm got worse, the command that replays its worst run.
    pub replay: Option<String>,
}

/// What a [`Comparison`] found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    /// A metric's mean.
    Mean(Metric, Shift),
    /// Censored runs, counted in the baseline and now.
    Censored {
        /// Runs that did not converge.
        unconverged: (usize, usize),
        /// Runs that did not settle.
        unsettled: (usize, usize),
    },
}

/// The baseline's side of every comparison of one scenario.
#[derive(Clone, Debug)]
pub(super) struct Gated {
    pub seeds: Seeds,
    pub changed: Vec<ChangedSetting>,
    arms: Vec<GatedArm>,
}

#[derive(Clone, Debug)]
struct GatedArm {
    name: String,
    means: Vec<(Metric, Sample)>,
    /// The samples of [`RECOVERY`]; none without jobs.
    recovery: Vec<Sample>,
}

impl Gated {
    pub fn new(experiment: &Experiment, baseline: &Baseline) -> Result<Self, CheckError> {
        let gate = &experiment.scenario.gate;
        let stored =
            baseline.scenario(&experiment.scenario.name).ok_or(CheckError::MissingScenario)?;
        require_same_runs(experiment, stored)?;
        let mut gated = Self { seeds: stored.seeds, changed: Vec::new(), arms: Vec::new() };
        for arm in &experiment.arms {
            let old = stored
                .arms
                .get(&arm.name)
                .ok_or_else(|| CheckError::MissingArm(arm.name.clone()))?;
            let now = settings::of(&arm.setup, gate);
            gated.changed.extend(settings::changes(&arm.name, &old.settings, &now));
            // Turning the blacklist off must not turn its gate off too.
            let has_blacklist = arm.setup.blacklist.strategy != StrategyName::None;
            let by_default = has_blacklist || old.has_blacklist;
            if gate.arms.as_ref().map_or(by_default, |arms| arms.contains(&arm.name)) {
                gated.arms.push(GatedArm::new(arm, old, gate, stored.seeds)?);
            }
        }
        let of_the_test = gated.changed.iter().filter(|setting| setting.changes_the_test());
        let keys = of_the_test.map(|setting| format!("`{}`", setting.key)).sorted().dedup();
        let keys = keys.take(NAMED_KEYS).join(", ");
        if keys.is_empty() { Ok(gated) } else { Err(CheckError::TestChanged(keys)) }
    }

    pub fn weight(&self) -> usize {
        let means = self.arms.iter().flat_map(|arm| &arm.means);
        let with_jobs = self.arms.iter().filter(|arm| !arm.recovery.is_empty());
        means.map(|(metric, _)| Threshold::weight(*metric)).sum::<usize>()
            + with_jobs.count() * Threshold::CENSORING_WEIGHT
    }

    pub fn compare(&self, results: &Results, threshold: Threshold) -> Vec<Comparison> {
        self.arms.iter().flat_map(|arm| arm.compare(results, self.seeds, threshold)).collect()
    }
}

fn require_same_runs(experiment: &Experiment, stored: &StoredScenario) -> Result<(), CheckError> {
    let run = experiment.seeds;
    let is_gone = |name: &&String| !experiment.scenario.arms.iter().any(|arm| arm.name == **name);
    if stored.model_version != MODEL_VERSION {
        Err(CheckError::ModelVersion(stored.model_version))
    } else if stored.seeds.count < 2 {
        Err(CheckError::TooFewSeeds)
    } else if stored.seeds.first < run.first || stored.seeds.last() > run.last() {
        Err(CheckError::OtherSeeds { stored: stored.seeds, run })
    } else if let Some(name) = stored.arms.keys().find(is_gone) {
        Err(CheckError::RemovedArm(name.clone()))
    } else {
        Ok(())
    }
}

impl GatedArm {
    fn new(arm: &Arm, old: &StoredArm, gate: &Gate, seeds: Seeds) -> Result<Self, CheckError> {
        let has_jobs = !arm.setup.jobs.is_empty() || old.sample(Metric::Downtime, seeds).is_some();
        let exists = |metric: &Metric| has_jobs || !metric.needs_jobs();
        let metrics: Vec<_> = match &gate.metrics {
            Some(names) => names
                .iter()
                .map(|name| parse_metric(name).map_err(CheckError::Unmeasurable))
                .try_collect()?,
            None => DEFAULT_METRICS.into_iter().filter(exists).collect(),
        };
        let stored = |metric: Metric| {
            require_jobs(metric, arm).map_err(CheckError::Unmeasurable)?;
            old.sample(metric, seeds)
                .ok_or_else(|| CheckError::MissingValue { arm: arm.name.clone(), metric })
        };
        Ok(Self {
            name: arm.name.clone(),
            means: metrics
                .into_iter()
                .map(|m| stored(m).map(|sample| (m, sample)))
                .try_collect()?,
            recovery: RECOVERY.into_iter().filter(exists).map(stored).try_collect()?,
        })
    }

    fn compare(&self, results: &Results, seeds: Seeds, threshold: Threshold) -> Vec<Comparison> {
        let arm = results.arm(&self.name).expect("the check was made for these arms");
        let now = |metric| -> Sample {
            let readings = arm.sample(metric).expect("the arm was checked for jobs").readings();
            readings
                .skip((seeds.first - results.seeds.first) as usize)
                .take(seeds.count as usize)
                .collect()
        };
        let comparison = |measure, trend, worst: usize| Comparison {
            arm: self.name.clone(),
            measure,
            trend,
            replay: (trend == Trend::Worse)
                .then(|| results.replay.command(&self.name, seeds.nth(worst))),
        };
        let mut comparisons = Vec::new();
        for (metric, before) in &self.means {
            let after = now(*metric);
            let shift = threshold.shift(*metric, before, &after);
            comparisons.push(comparison(Measure::Mean(*metric, shift), shift.trend, after.worst()));
        }
        if !self.recovery.is_empty() {
            let (before, after) = (&self.recovery, RECOVERY.map(now));
            let [unconverged, unsettled] =
                [0, 1].map(|m| (before[m].censored(), after[m].censored()));
            comparisons.push(comparison(
                Measure::Censored { unconverged, unsettled },
                threshold.censoring(before, &after),
                censoring_steps(before, &after).iter().position_max().unwrap_or(0),
            ));
        }
        comparisons
    }
}

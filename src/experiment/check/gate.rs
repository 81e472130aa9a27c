//! What is compared with the baseline, and whether the baseline is fit for that.

use std::collections::BTreeMap;
use std::mem;

use itertools::Itertools;

use super::CheckError;
use super::baseline::{Baseline, StoredScenario};
use super::days::GatedDays;
use super::rebuild::{Rerun, rebuild};
use super::regression::{Shift, Threshold, Trend, censoring_steps};
use super::settings::{self, ChangedSetting};
use super::weighted;
use crate::experiment::names::{parse_metric, require_jobs};
use crate::experiment::{Experiment, Results, RunError, Sample, Seeds};
use crate::scenario::{Arm, Gate, Scenario, Setup, StrategyName};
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
    /// The ordinary day, if the comparison is not of the scenario's own faults.
    pub day: Option<String>,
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
    pub rerun: Option<Rerun>,
    arms: Vec<GatedArm>,
    /// The stored arms that have yet to be run again, in the order of `arms`.
    unrun: Vec<Arm>,
    days: Vec<GatedDays>,
}

#[derive(Clone, Debug)]
struct GatedArm {
    name: String,
    means: Vec<Metric>,
    has_jobs: bool,
    /// The baseline's sample of each metric that is compared.
    before: BTreeMap<Metric, Sample>,
}

impl Gated {
    /// [`Self::run_again`] must follow.
    pub fn new(experiment: &Experiment, baseline: &Baseline) -> Result<Self, CheckError> {
        let scenario = experiment.scenario;
        let stored = baseline.scenario(&scenario.name).ok_or(CheckError::MissingScenario)?;
        require_same_runs(experiment, stored)?;
        let StoredScenario { model_version, seeds, .. } = *stored;
        let mut rerun = (model_version < MODEL_VERSION).then(|| Rerun::new(model_version));
        let (mut changed, mut arms, mut unrun) = (Vec::new(), Vec::new(), Vec::new());
        let mut days = Vec::new();
        for (arm, results) in experiment.arms.iter().zip(experiment.no_results().arms) {
            let name = &arm.name;
            let old = stored.arms.get(name).ok_or_else(|| CheckError::MissingArm(name.clone()))?;
            let complete = |old: &mut Setup| {
                if let Some(rerun) = &mut rerun {
                    rerun.complete(old, &arm.setup, scenario.storm_yaml.is_some());
                }
            };
            let (old_setup, before) = match rebuild(name, old, complete) {
                Ok((setup, settings)) => (Some(setup), settings),
                Err(error) if rerun.is_some() => return Err(error),
                // A program can store settings that no file may have, and its results still hold.
                Err(_) => (None, old.settings.clone()),
            };
            let now = settings::of(&arm.setup, &scenario.gate);
            let changes = settings::changes(name, &before, &now);
            let has_changed = changes.iter().any(|change| !change.key.starts_with("gate."));
            changed.extend(changes);

            // Turning the blacklist off must not turn its gate off too.
            let has_blacklist = arm.setup.blacklist.strategy != StrategyName::None;
            let by_default = has_blacklist || old.has_blacklist;
            if !scenario.gate.arms.as_ref().map_or(by_default, |arms| arms.contains(name)) {
                continue;
            }
            let had_jobs = before.contains_key("jobs.0.name");
            let mut gated = GatedArm::new(arm, had_jobs, &scenario.gate)?;
            if has_changed && scenario.storm_yaml.is_some() && results.strategy().is_some() {
                days.extend(old_setup.iter().map(|old| GatedDays::new(scenario, arm, old, seeds)));
            }
            match old_setup.filter(|_| rerun.is_some()) {
                Some(_) if results.strategy().is_none() => {
                    return Err(CheckError::CustomStrategy(name.clone()));
                }
                Some(setup) => unrun.push(Arm { name: name.clone(), setup }),
                None => gated.read(|metric| old.sample(metric, seeds)).map_err(missing(arm))?,
            }
            arms.push(gated);
        }
        let of_the_test = changed.iter().filter(|setting| setting.changes_the_test());
        let keys = of_the_test.map(|setting| format!("`{}`", setting.key)).sorted().dedup();
        let keys = keys.take(NAMED_KEYS).join(", ");
        if !keys.is_empty() {
            return Err(CheckError::TestChanged(keys));
        }
        Ok(Self { seeds, changed, rerun: rerun.filter(|_| !arms.is_empty()), arms, unrun, days })
    }

    /// How many runs [`Self::run_again`] takes.
    pub fn runs(&self) -> u64 {
        self.unrun.len() as u64 * u64::from(self.seeds.count)
            + self.days.iter().map(GatedDays::runs).sum::<u64>()
    }

    /// Runs an older baseline's settings on this model, to stand in for its stored results; and
    /// runs the ordinary days.
    pub fn run_again(
        &mut self,
        experiment: &Experiment,
        progress: &(dyn Fn() + Sync),
    ) -> Result<(), RunError> {
        for days in &mut self.days {
            days.run(experiment.scenario, &experiment.no_results().replay, progress)?;
        }
        if self.unrun.is_empty() {
            return Ok(());
        }
        let stored = Scenario { arms: mem::take(&mut self.unrun), ..experiment.scenario.clone() };
        let again = Experiment::new(&stored).seeds(self.seeds).metrics_only();
        let again = again.replay(experiment.no_results().replay).run_with_progress(progress);
        let results = again.map_err(|error| RunError {
            what: format!("{}, with the baseline's settings", error.what),
            ..error
        })?;
        for (gated, arm) in self.arms.iter_mut().zip(&results.arms) {
            gated.read(|metric| arm.sample(metric).cloned()).expect("the arm was checked for jobs");
        }
        Ok(())
    }

    pub fn weight(&self) -> usize {
        let means = self.arms.iter().flat_map(|arm| &arm.means);
        let with_jobs = self.arms.iter().filter(|arm| arm.has_jobs);
        means.map(|&metric| Threshold::weight(metric)).sum::<usize>()
            + with_jobs.count() * Threshold::CENSORING_WEIGHT
            + self.days.len() * Threshold::DAYS_WEIGHT
    }

    pub fn compare(&self, results: &Results, threshold: Threshold) -> Vec<Comparison> {
        let own = self.arms.iter().flat_map(|arm| arm.compare(results, self.seeds, threshold));
        own.chain(self.days.iter().flat_map(|days| days.compare(&results.replay, threshold)))
            .collect()
    }
}

fn require_same_runs(experiment: &Experiment, stored: &StoredScenario) -> Result<(), CheckError> {
    let run = experiment.seeds;
    let is_gone = |name: &&String| !experiment.scenario.arms.iter().any(|arm| arm.name == **name);
    if stored.model_version > MODEL_VERSION {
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

fn missing(arm: &Arm) -> impl Fn(Metric) -> CheckError {
    |metric| CheckError::MissingValue { arm: arm.name.clone(), metric }
}

impl GatedArm {
    fn new(arm: &Arm, had_jobs: bool, gate: &Gate) -> Result<Self, CheckError> {
        let has_jobs = had_jobs || !arm.setup.jobs.is_empty();
        let means = match &gate.metrics {
            Some(names) => names
                .iter()
                .map(|name| parse_metric(name).map_err(CheckError::Unmeasurable))
                .try_collect()?,
            None => DEFAULT_METRICS.into_iter().filter(|it| has_jobs || !it.needs_jobs()).collect(),
        };
        let gated = Self { name: arm.name.clone(), means, has_jobs, before: BTreeMap::new() };
        if let Some(metric) = gated.metrics().find(|metric| metric.needs_jobs()) {
            require_jobs(metric, arm).map_err(CheckError::Unmeasurable)?;
            if !had_jobs {
                return Err(missing(arm)(metric));
            }
        }
        Ok(gated)
    }

    fn metrics(&self) -> impl Iterator<Item = Metric> {
        self.means.iter().copied().chain(RECOVERY.into_iter().filter(|_| self.has_jobs))
    }

    /// Takes the baseline's samples. An error is a metric that it lacks.
    fn read(&mut self, sample: impl Fn(Metric) -> Option<Sample>) -> Result<(), Metric> {
        let entry = |metric| sample(weighted(metric)).map(|sample| (metric, sample)).ok_or(metric);
        self.before = self.metrics().map(entry).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn compare(&self, results: &Results, seeds: Seeds, threshold: Threshold) -> Vec<Comparison> {
        let arm = results.arm(&self.name).expect("the check was made for these arms");
        let now = |metric| -> Sample {
            let readings =
                arm.sample(weighted(metric)).expect("the arm was checked for jobs").readings();
            readings
                .skip((seeds.first - results.seeds.first) as usize)
                .take(seeds.count as usize)
                .collect()
        };
        let comparison = |measure, trend, worst: usize| Comparison {
            arm: self.name.clone(),
            day: None,
            measure,
            trend,
            replay: (trend == Trend::Worse)
                .then(|| results.replay.command(&self.name, seeds.nth(worst))),
        };
        let mut comparisons = Vec::new();
        for metric in &self.means {
            let after = now(*metric);
            let shift = threshold.shift(*metric, &self.before[metric], &after);
            comparisons.push(comparison(Measure::Mean(*metric, shift), shift.trend, after.worst()));
        }
        if self.has_jobs {
            let (before, after) = (&RECOVERY.map(|it| self.before[&it].clone()), RECOVERY.map(now));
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

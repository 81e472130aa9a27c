//! Runs every arm on every seed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::jobs::RunReadings;
use super::log::Log;
use super::results::CustomStrategy;
use super::{ArmResults, Replay, Results, RunError, Seeds, guard, observed, parallel, sensitivity};
use crate::scenario::{Arm, ByteRate, Scenario, ScenarioError, Setup};
use crate::scheduler::Strategy;
use crate::sim::Observation;
use crate::world::{FaultOutcome, JobOutcome, NodeOutcome, Outcome};

/// Roughly how much memory the outcomes of one batch may take before they are summed up.
const BATCH_BYTES: usize = 32 << 20;
/// The most runs in a batch for each thread. Large batches keep threads from waiting for each
/// other.
const BATCH_RUNS: usize = 512;
/// The memory that the logs of all runs share.
const LOG_BYTES: usize = 64 << 20;
/// With more seeds, repeating one seed's runs is cheap enough that logs are not worth their memory.
const MOST_LOGGED_SEEDS: u32 = 10;

/// What a run measured, what it measured of each job, and its observations if they were kept.
type Run = (Outcome, RunReadings, Option<Box<[Observation]>>);

/// Some arms of a scenario, to be run on the same seeds.
#[derive(Clone)]
pub struct Experiment<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) arms: Vec<&'a Arm>,
    pub(super) seeds: Seeds,
    replay: Replay,
    custom: BTreeMap<String, CustomStrategy>,
    shortcuts: bool,
    /// Whether each fault's, node's and job's results are kept, beside the metrics.
    details: bool,
    logs: bool,
    varies_traffic: bool,
}

impl<'a> Experiment<'a> {
    /// Every arm, on the scenario's own seeds.
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            arms: scenario.arms.iter().collect(),
            seeds: Seeds { first: 1, count: scenario.seeds },
            replay: Replay::new(Path::new(&format!("{}.yaml", scenario.name)), &[""; 0]),
            custom: BTreeMap::new(),
            shortcuts: true,
            details: true,
            logs: false,
            varies_traffic: false,
        }
    }

    /// Runs these seeds instead.
    pub fn seeds(self, seeds: Seeds) -> Self {
        assert!(seeds.count > 0, "an experiment needs a seed");
        Self { seeds, ..self }
    }

    /// Runs only the arms named, in the scenario's order. No names leaves them all.
    pub fn arms(mut self, names: &[impl AsRef<str>]) -> Result<Self, ScenarioError> {
        let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
        names.iter().try_for_each(|name| self.scenario.arm(name).map(drop))?;
        self.arms.retain(|arm| names.is_empty() || names.contains(&arm.name.as_str()));
        Ok(self)
    }

    /// Runs an arm with a strategy of your own, in place of the one that it names. The command
    /// line cannot replay such a run, but [`ArmResults::simulation`] can.
    pub fn strategy(
        mut self,
        arm: &str,
        factory: impl Fn(&Setup) -> Box<dyn Strategy> + Send + Sync + 'static,
    ) -> Result<Self, ScenarioError> {
        self.custom.insert(self.scenario.arm(arm)?.name.clone(), CustomStrategy(Arc::new(factory)));
        Ok(self)
    }

    /// Says where the scenario came from, for the commands that replay its runs.
    pub fn replay(self, replay: Replay) -> Self {
        Self { replay, ..self }
    }

    /// Turns the simulator's shortcuts off. The results are the same, only slower.
    pub fn step_by_step(self) -> Self {
        Self { shortcuts: false, ..self }
    }

    /// Keeps the observations of up to 10 seeds, in at most 64 MB, so that
    /// [`charts`](crate::report::charts) need not run the typical seed again.
    pub fn keep_observations(self) -> Self {
        Self { logs: true, ..self }
    }

    /// Also runs some of the seeds at other levels of `traffic`, as `flapsim run` does.
    ///
    /// Where traffic is a guess and a fault can slow it, the arms run at a tenth of it and at ten
    /// times it, which gives [`ArmResults::sensitivity`]. Where the scenario has an observed
    /// convergence, they run without traffic, since a log does not show that a job is slow.
    pub fn vary_traffic(self) -> Self {
        Self { varies_traffic: true, ..self }
    }

    /// Drops the results of single faults, nodes and jobs, which take memory for every seed.
    pub(super) fn metrics_only(self) -> Self {
        Self { details: false, ..self }
    }

    /// How many runs the experiment takes. With [`Self::vary_traffic`], an unclear answer adds more.
    pub fn runs(&self) -> u64 {
        let further = sensitivity::least_runs(&self.arms, self.seeds)
            + observed::runs(self.scenario, &self.arms, self.seeds);
        self.own_runs() + if self.varies_traffic { further } else { 0 }
    }

    fn own_runs(&self) -> u64 {
        u64::from(self.seeds.count) * self.arms.len() as u64
    }

    /// Runs on rayon's current thread pool. The results do not depend on the number of threads.
    pub fn run(&self) -> Result<Results, RunError> {
        self.run_with_progress(&|| ())
    }

    /// Runs, and calls `progress` after each run.
    pub fn run_with_progress(&self, progress: &(dyn Fn() + Sync)) -> Result<Results, RunError> {
        let mut results = self.no_results();
        let runs = self.seeds.all().cartesian_product(0..self.arms.len());
        for batch in &runs.chunks(self.batch_size()) {
            let batch: Vec<_> = batch.collect();
            let runs = parallel::try_map(&batch, |&(seed, arm)| {
                self.run_one(&results.arms[arm], seed).inspect(|_| progress())
            })?;
            for ((seed, arm), (outcome, jobs, log)) in batch.into_iter().zip(runs) {
                results.arms[arm].record(&outcome);
                results.arms[arm].jobs.add(seed, jobs);
                results.arms[arm].logs.extend(log.map(|log| (seed, log)));
            }
        }
        if self.varies_traffic {
            let rerun = |arms: &[Arm], seeds| self.rerun(arms, seeds, progress);
            sensitivity::measure(&mut results, &rerun)?;
            observed::measure(&mut results, &rerun)?;
        }
        Ok(results)
    }

    /// Runs arms that differ from the experiment's own in their traffic.
    fn rerun(
        &self,
        arms: &[Arm],
        seeds: Seeds,
        progress: &(dyn Fn() + Sync),
    ) -> Result<Results, RunError> {
        let plain = Self { seeds, logs: false, varies_traffic: false, ..self.clone() };
        let changed = Experiment { arms: arms.iter().collect(), ..plain.metrics_only() };
        changed.run_with_progress(progress).map_err(|error| {
            let jobs = arms.iter().flat_map(|arm| &arm.setup.jobs);
            let job = jobs.min_by_key(|job| !sensitivity::guesses_traffic(job));
            let traffic = ByteRate(job.map_or(0.0, |job| job.load.traffic));
            let what = format!("{}\nthe replay needs the jobs' `traffic` at {traffic}", error.what);
            RunError { what, ..error }
        })
    }

    pub(crate) fn no_results(&self) -> Results {
        let arm =
            |arm: &&Arm| ArmResults::new(arm, self.seeds, self.custom.get(&arm.name).cloned());
        Results {
            scenario: self.scenario.clone(),
            seeds: self.seeds,
            arms: self.arms.iter().map(arm).collect(),
            replay: self.replay.with_custom_arms(self.custom.keys()),
        }
    }

    fn batch_size(&self) -> usize {
        let bytes = |arm: &&Arm| {
            size_of::<Outcome>()
                + arm.setup.cluster.nodes().len() * size_of::<NodeOutcome>()
                + arm.setup.faults.len() * size_of::<FaultOutcome>()
                + arm.setup.jobs.len() * size_of::<JobOutcome>()
        };
        let largest = self.arms.iter().map(bytes).max().unwrap_or(1);
        let threads = rayon::current_num_threads();
        (BATCH_BYTES / largest).clamp(4 * threads, BATCH_RUNS * threads)
    }

    fn run_one(&self, arm: &ArmResults, seed: u64) -> Result<Run, RunError> {
        let is_logged = self.logs && self.seeds.count <= MOST_LOGGED_SEEDS;
        let mut log = is_logged.then(|| Log::new(LOG_BYTES / self.own_runs() as usize));
        let mut simulation = arm.simulation(seed);
        if !self.shortcuts {
            simulation = simulation.step_by_step();
        }
        if let Some(log) = &mut log {
            simulation = simulation.observer(log);
        }
        let mut outcome = guard(|| simulation.run()).map_err(|what| {
            // Some invariants are checked only step by step, so the replay needs the same mode.
            let replay =
                self.replay.with_custom_arms(self.custom.keys()).with_step_by_step(!self.shortcuts);
            RunError { what, replay: replay.command(&arm.name, seed) }
        })?;
        let jobs = if self.details { RunReadings::of(&outcome) } else { RunReadings::default() };
        outcome.jobs = Vec::new();
        if !self.details {
            outcome.faults = Vec::new();
            outcome.nodes = Vec::new();
        }
        Ok((outcome, jobs, log.and_then(Log::finish)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::fixture::scenario;
    use crate::sim::NodeId;

    #[test]
    fn a_breach_is_replayed_in_the_mode_that_found_it() {
        let mut scenario = scenario(&["seeds=3"]);
        // The cluster has no such node, so every run of this arm panics.
        scenario.arms[1].setup.jobs[0].placement = vec![NodeId(99); 4];
        let experiment = Experiment::new(&scenario);
        let command = "flapsim trace test.yaml --seed 1 --arm blacklist";
        assert_eq!(experiment.run().unwrap_err().replay, command);
        let error = experiment.step_by_step().run().unwrap_err();
        assert_eq!(error.replay, format!("{command} --step-by-step"));
    }
}

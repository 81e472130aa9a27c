//! What an experiment found.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::jobs::JobReadings;
use super::{Difference, JobResults, Replay, RunError, Sample, Seeds, Sensitivity, guard};
use crate::scenario::{Arm, Job, Protocol, Scenario, Setup, StrategyName};
use crate::scheduler::Strategy;
use crate::sim::{JobId, NodeId, Observation, Observer};
use crate::world::{Metric, NodeOutcome, Outcome, Simulation};

/// The runs of every arm of an experiment.
#[derive(Clone, Debug)]
pub struct Results {
    /// The scenario that was run.
    pub scenario: Scenario,
    /// The seeds of each arm.
    pub seeds: Seeds,
    /// The arms that were run, in the scenario's order; at least one.
    pub arms: Vec<ArmResults>,
    /// Makes the command that replays a run.
    pub replay: Replay,
}

impl Results {
    /// An arm by its name.
    pub fn arm(&self, name: &str) -> Option<&ArmResults> {
        self.arms.iter().find(|arm| arm.name == name)
    }

    /// The arm that the others are compared with: the first without a blacklist, or else the first.
    pub fn reference(&self) -> &ArmResults {
        self.arms.iter().find(|arm| !arm.has_blacklist()).unwrap_or(&self.arms[0])
    }

    /// Every arm but the reference.
    pub fn rivals(&self) -> impl Iterator<Item = &ArmResults> {
        let reference = &self.reference().name;
        self.arms.iter().filter(move |arm| arm.name != *reference)
    }

    /// Whether an arm's faults disrupted a job in any run. Other arms with the same faults count,
    /// since an arm that shields its jobs from them has passed a real test.
    pub fn fault_bit(&self, arm: &ArmResults) -> bool {
        let alike = self.arms.iter().filter(|other| other.setup.faults == arm.setup.faults);
        let mut samples = alike.filter_map(|other| other.sample(Metric::Convergence));
        samples.any(|sample| sample.non_zero() + sample.censored() > 0)
    }

    /// The scenario's figures from a real incident.
    pub fn observed(&self) -> impl Iterator<Item = (Metric, f64)> {
        self.scenario.observed.iter().filter_map(|(name, value)| Some((name.parse().ok()?, *value)))
    }

    /// The one seed on which all arms together come nearest to their median run.
    pub fn typical_seed(&self) -> u64 {
        self.seeds.nth(most_typical(self.arms.iter().map(ArmResults::headline_sample)))
    }

    /// Sends one run's observations to `observer`: from the log if it was kept, or else by running
    /// again.
    pub(crate) fn watch(
        &self,
        arm: &ArmResults,
        seed: u64,
        observer: &mut dyn Observer,
    ) -> Result<(), RunError> {
        if let Some(log) = arm.logs.get(&seed) {
            log.iter().for_each(|observation| observer.observe(observation));
            return Ok(());
        }
        guard(|| arm.simulation(seed).observer(observer).run().map(drop))
            .map_err(|what| RunError { what, replay: self.replay.command(&arm.name, seed) })
    }
}

/// One experiment, repeated for several values of one setting.
#[derive(Clone, Debug)]
pub struct Varied {
    /// The setting's key, such as `faults.0.loss`.
    pub key: String,
    /// Each value as it was typed, with its results.
    pub points: Vec<(String, Results)>,
}

type SharedFactory = dyn Fn(&Setup) -> Box<dyn Strategy> + Send + Sync;

#[derive(Clone)]
pub(crate) struct CustomStrategy(pub Arc<SharedFactory>);

impl fmt::Debug for CustomStrategy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("CustomStrategy")
    }
}

/// The runs of one arm. It keeps each run's metrics and each job's, and only totals for nodes.
#[derive(Clone, Debug)]
pub struct ArmResults {
    /// The arm's name.
    pub name: String,
    /// The arm's settings.
    pub setup: Setup,
    custom: Option<CustomStrategy>,
    seeds: Seeds,
    samples: Vec<Sample>,
    faults: BTreeMap<usize, FaultResults>,
    nodes: BTreeMap<NodeId, NodeResults>,
    pub(super) jobs: JobReadings,
    pub(super) sensitivity: Vec<Sensitivity>,
    /// The arm's first seeds at `traffic: 0`, if an observed figure called for them.
    pub(super) without_traffic: Option<Box<Self>>,
    /// By seed, the observations of the runs for which they were kept.
    pub(super) logs: BTreeMap<u64, Box<[Observation]>>,
}

impl ArmResults {
    pub(crate) fn new(arm: &Arm, seeds: Seeds, custom: Option<CustomStrategy>) -> Self {
        Self {
            name: arm.name.clone(),
            setup: arm.setup.clone(),
            custom,
            seeds,
            samples: vec![Sample::default(); Metric::ALL.len()],
            faults: BTreeMap::new(),
            nodes: BTreeMap::new(),
            jobs: JobReadings::default(),
            sensitivity: Vec::new(),
            without_traffic: None,
            logs: BTreeMap::new(),
        }
    }

    /// Adds the next seed's run.
    pub(crate) fn record(&mut self, outcome: &Outcome) {
        for &metric in Metric::ALL {
            if let Some(reading) = outcome.get(metric) {
                self.samples[metric as usize].push(reading);
            }
        }
        let horizon = self.setup.duration.seconds();
        for (index, fault) in outcome.faults.iter().enumerate() {
            let Some(fault) = fault else { continue };
            let total = self.faults.entry(index).or_default();
            let end = fault.end.map_or(horizon, |end| end.seconds());
            total.runs += 1;
            total.start += (fault.start.seconds() - total.start) / f64::from(total.runs);
            total.end += (end - total.end) / f64::from(total.runs);
            if let Some(reading) = fault.convergence {
                total.convergence.push(reading);
            }
        }
        for node in &outcome.nodes {
            self.nodes.entry(node.node).or_default().add(node);
        }
    }

    /// One of the arm's runs, to be run again with an observer.
    pub fn simulation(&self, seed: u64) -> Simulation<'_> {
        let simulation = Simulation::new(&self.setup, seed);
        match &self.custom {
            Some(CustomStrategy(factory)) => simulation.strategy(factory.as_ref()),
            None => simulation,
        }
    }

    /// The arm's settings, with each job's traffic multiplied by its `factor`.
    pub(super) fn with_traffic(&self, factor: impl Fn(&Job) -> f64) -> Arm {
        let mut setup = self.setup.clone();
        setup.jobs.iter_mut().for_each(|job| job.load.traffic *= factor(job));
        Arm { name: self.name.clone(), setup }
    }

    /// How many runs the arm has.
    pub fn runs(&self) -> usize {
        self.seeds.count as usize
    }

    /// The arm's built-in strategy; `None` if it was replaced with [`Experiment::strategy`].
    ///
    /// [`Experiment::strategy`]: super::Experiment::strategy
    pub fn strategy(&self) -> Option<StrategyName> {
        self.custom.is_none().then_some(self.setup.blacklist.strategy)
    }

    /// Whether the arm's strategy can ban.
    pub fn has_blacklist(&self) -> bool {
        self.strategy() != Some(StrategyName::None)
    }

    /// The protocols of the arm's jobs.
    pub fn protocols(&self) -> Vec<Protocol> {
        let is_used =
            |protocol: &Protocol| self.setup.jobs.iter().any(|job| job.protocol == *protocol);
        [Protocol::Twister2, Protocol::Storm].into_iter().filter(is_used).collect()
    }

    /// A metric's readings by seed; `None` for a job metric without jobs.
    pub fn sample(&self, metric: Metric) -> Option<&Sample> {
        Some(&self.samples[metric as usize]).filter(|sample| !sample.is_empty())
    }

    /// How this arm differs from `reference` in a metric, seed by seed.
    pub fn compared_with(&self, reference: &Self, metric: Metric) -> Option<Difference> {
        Some(Difference::paired(reference.sample(metric)?, self.sample(metric)?))
    }

    /// How many runs converged; `None` without jobs.
    pub fn converged(&self) -> Option<usize> {
        self.sample(Metric::Convergence).map(|sample| sample.len() - sample.censored())
    }

    /// How many runs settled; `None` without jobs.
    pub fn settled(&self) -> Option<usize> {
        self.sample(Metric::Settling).map(|sample| sample.len() - sample.censored())
    }

    /// How many runs had a disruption after they converged; `None` without jobs.
    pub fn relapsed(&self) -> Option<usize> {
        self.sample(Metric::Relapses).map(Sample::non_zero)
    }

    /// The metric that ranks its runs: downtime or, without jobs, supervisors' absence.
    pub fn headline(&self) -> Metric {
        if self.setup.jobs.is_empty() { Metric::SupervisorAbsence } else { Metric::Downtime }
    }

    pub(super) fn headline_sample(&self) -> &Sample {
        &self.samples[self.headline() as usize]
    }

    /// The seed of its median run, by the headline metric.
    pub fn typical_seed(&self) -> u64 {
        self.seeds.nth(most_typical([self.headline_sample()]))
    }

    /// The seed of its worst run, by the headline metric.
    pub fn worst_seed(&self) -> u64 {
        self.seeds.nth(self.headline_sample().worst())
    }

    /// Each fault that started in some run and is not background, with its position in `faults`.
    pub fn faults(&self) -> impl Iterator<Item = (usize, &FaultResults)> {
        self.faults.iter().map(|(&index, fault)| (index, fault))
    }

    /// Each job's own results, in the scenario's order.
    pub fn jobs(&self) -> impl Iterator<Item = JobResults<'_>> {
        let (seeds, readings) = (self.seeds, &self.jobs);
        let jobs = (0..).map(JobId).zip(&self.setup.jobs);
        jobs.map(move |(id, job)| JobResults { job, id, seeds, readings })
    }

    /// One job's own results, by its name.
    pub fn job(&self, name: &str) -> Option<JobResults<'_>> {
        self.jobs().find(|it| it.job.name == name)
    }

    /// The arm at a tenth of the guessed traffic and at ten times it. It is empty unless
    /// [`Experiment::vary_traffic`] ran those.
    ///
    /// [`Experiment::vary_traffic`]: super::Experiment::vary_traffic
    pub fn sensitivity(&self) -> &[Sensitivity] {
        &self.sensitivity
    }

    /// Each node that anything happened to in some run, in the cluster's order.
    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, NodeResults)> {
        self.nodes.iter().map(|(&node, total)| (node, total.per_run(self.runs() as f64)))
    }
}

/// The position whose ranks lie nearest to the middle of every sample.
fn most_typical<'a>(samples: impl IntoIterator<Item = &'a Sample>) -> usize {
    let mut distances = Vec::new();
    for sample in samples {
        distances.resize(sample.len(), 0);
        for (rank, index) in sample.ranking().into_iter().enumerate() {
            distances[index] += ((2 * rank + 1).abs_diff(sample.len()) as u64).pow(2);
        }
    }
    (0..distances.len()).min_by_key(|&index| distances[index]).unwrap_or(0)
}

/// How one fault went, over the runs in which it started.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FaultResults {
    /// How many runs the fault started in.
    pub runs: u32,
    /// The mean start, in seconds.
    pub start: f64,
    /// The mean end, in seconds. A fault that outlasts the run ends with the run.
    pub end: f64,
    /// Convergence counted from the fault's start; empty without jobs.
    pub convergence: Sample,
}

/// What happened to one node, as means over all runs. Times are in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct NodeResults {
    /// Time under a fault.
    pub faulty: f64,
    /// Supervisor znodes lost.
    pub expiries: f64,
    /// Time without a znode, summed over its supervisors.
    pub absence: f64,
    /// Workers assigned to the node after time 0.
    pub assignments: f64,
    /// Workers on the node that were declared failed.
    pub worker_failures: f64,
    /// Bans begun.
    pub bans: f64,
    /// Bans begun while the node was healthy.
    pub healthy_bans: f64,
    /// Time with any ban on the node.
    pub banned: f64,
    /// The share of runs in which the node was banned, from 0 to 1.
    pub banned_share: f64,
}

impl NodeResults {
    /// The fields' names, in the order in which they are serialised.
    pub(crate) const FIELDS: [&str; 9] = [
        "faulty",
        "expiries",
        "absence",
        "assignments",
        "worker_failures",
        "bans",
        "healthy_bans",
        "banned",
        "banned_share",
    ];

    fn add(&mut self, run: &NodeOutcome) {
        self.faulty += run.faulty.seconds();
        self.expiries += f64::from(run.expiries);
        self.absence += run.absence.seconds();
        self.assignments += f64::from(run.assignments);
        self.worker_failures += f64::from(run.worker_failures);
        self.bans += f64::from(run.bans);
        self.healthy_bans += f64::from(run.healthy_bans);
        self.banned += run.banned.seconds();
        self.banned_share += f64::from(run.bans > 0);
    }

    fn per_run(&self, runs: f64) -> Self {
        Self {
            faulty: self.faulty / runs,
            expiries: self.expiries / runs,
            absence: self.absence / runs,
            assignments: self.assignments / runs,
            worker_failures: self.worker_failures / runs,
            bans: self.bans / runs,
            healthy_bans: self.healthy_bans / runs,
            banned: self.banned / runs,
            banned_share: self.banned_share / runs,
        }
    }
}

//! What one run measured.

use strum::EnumCount;

use super::Metric;
use crate::sim::{NodeId, Span, Time};

/// One run's value of one metric.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    /// The value or, if censored, the time that had passed by the end of the run.
    pub value: f64,
    /// Whether the run ended before the value was known.
    pub censored: bool,
}

impl Reading {
    pub(crate) fn exact(value: f64) -> Self {
        Self { value, censored: false }
    }

    /// The greater of the two, which is not known if either is not.
    pub(crate) fn or_worse(self, other: Self) -> Self {
        Self { value: self.value.max(other.value), censored: self.censored || other.censored }
    }
}

/// What one run measured.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// The run's seed.
    pub seed: u64,
    /// When the first fault that is not background started.
    pub first_fault: Option<Time>,
    /// One entry for each of the scenario's faults; `None` if it is background or never started.
    pub faults: Vec<Option<FaultOutcome>>,
    /// The nodes that anything happened to, by id.
    pub nodes: Vec<NodeOutcome>,
    /// One entry for each job, by id.
    pub jobs: Vec<JobOutcome>,
    pub(crate) readings: [Option<Reading>; Metric::COUNT],
}

impl Outcome {
    /// A metric's value; `None` for a job metric without jobs.
    pub fn get(&self, metric: Metric) -> Option<Reading> {
        self.readings[metric as usize]
    }
}

/// What one run measured of one job.
#[derive(Clone, Debug, PartialEq)]
pub struct JobOutcome {
    pub(crate) readings: [Reading; Metric::COUNT],
}

impl JobOutcome {
    /// A metric's value for this job alone; `None` if it is not measured on jobs.
    pub fn get(&self, metric: Metric) -> Option<Reading> {
        metric.needs_jobs().then(|| self.readings[metric as usize])
    }
}

/// How one fault went in one run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FaultOutcome {
    /// When it first took hold.
    pub start: Time,
    /// When it last let go; `None` if it held on to the end.
    pub end: Option<Time>,
    /// From its start until the jobs that it disrupted had converged; `None` without jobs.
    pub convergence: Option<Reading>,
}

/// What happened to one node in one run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct NodeOutcome {
    /// Which node.
    pub node: NodeId,
    /// Time under a fault that is not background.
    pub faulty: Span,
    /// Supervisor znodes lost.
    pub expiries: u32,
    /// Time without a znode, summed over its supervisors.
    pub absence: Span,
    /// Workers assigned to it after time 0.
    pub assignments: u32,
    /// Workers on it that were declared failed.
    pub worker_failures: u32,
    /// Bans begun.
    pub bans: u32,
    /// Bans begun while it was healthy.
    pub healthy_bans: u32,
    /// Time with any ban on it.
    pub banned: Span,
}

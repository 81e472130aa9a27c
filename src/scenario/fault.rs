//! Faults, with their names resolved.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Range, Setup};
use crate::sim::{JobId, NodeId, Span};

/// One entry of `faults` or of `actions`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// When the fault starts. The time is drawn once for all targets.
    pub at: Range<Span>,
    /// How long the fault lasts, drawn for each target. `None` is to the end of the run, except
    /// that a crash of workers or job masters is then over at once.
    pub length: Option<Range<Span>>,
    /// The delay from one target's start to the next one's.
    pub stagger: Option<Range<Span>>,
    /// The time from one start to the next, if it repeats.
    pub every: Option<Range<Span>>,
    /// No repeat starts at or after this.
    pub until: Option<Span>,
    /// Whether this is a background fault, which makes no node unhealthy and starts no convergence
    /// clock.
    pub background: bool,
    /// What the fault hits.
    pub target: Target,
    /// What the fault does.
    pub effect: Effect,
    /// Whether crashed supervisors return under new ids.
    pub new_id: bool,
}

impl Fault {
    /// Whether this is an operator's action. Like a background fault, it makes no node unhealthy.
    pub fn is_action(&self) -> bool {
        matches!(self.effect, Effect::Drain | Effect::Rebalance)
    }

    /// The latest time at which it can end; `None` if it never does.
    pub(crate) fn last_end(&self, setup: &Setup) -> Option<Span> {
        let is_instant = matches!(self.effect, Effect::Crash(Crash::Worker | Crash::JobMaster));
        let length = self.length.map(|length| length.high).or(is_instant.then_some(Span::ZERO))?;
        let last_start = if self.every.is_some() { self.until? } else { self.at.high };
        let targets = match &self.target {
            Target::Nodes(nodes) => nodes.len(),
            Target::Share(share) => (share * setup.cluster.nodes().len() as f64).round() as usize,
            Target::Jobs(jobs) => jobs.len(),
            Target::Master(_) => 1,
        };
        let stagger = self.stagger.map_or(Span::ZERO, |stagger| stagger.high);
        Some(last_start + stagger * targets.saturating_sub(1) as i64 + length)
    }
}

/// Routine trouble that advice and the gate must not make worse.
#[derive(Clone, Debug, PartialEq)]
pub struct OrdinaryDay {
    /// Its key under `ordinary_days`.
    pub name: String,
    /// What goes wrong, in place of the scenario's faults. All are background faults.
    pub faults: Vec<Fault>,
    /// How long workers take to start that day, if not as long as usual.
    pub worker_start: Option<Range<Span>>,
}

impl OrdinaryDay {
    pub(crate) const BUILT_IN: [&str; 10] = [
        "bad_deploy",
        "pauses",
        "gc_pauses",
        "slow_starts",
        "rolling_restart",
        "stray_crashes",
        "nimbus_restart",
        "zookeeper_outage",
        "lossy_master",
        "light_loss",
    ];
}

/// What a fault hits.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// These nodes, in this order; racks are spelt out.
    Nodes(Vec<NodeId>),
    /// This share of the nodes, from 0 to 1, drawn by seed. The count is rounded to the nearest,
    /// and is at least one if the share is not zero.
    Share(f64),
    /// The workers of these jobs, wherever they run, or their job masters.
    Jobs(Vec<JobId>),
    /// Services on the master host.
    Master(Master),
}

/// Services on the master host.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Master {
    /// Nimbus alone.
    Nimbus,
    /// ZooKeeper alone.
    #[serde(rename = "zookeeper")]
    ZooKeeper,
    /// Both, and every job master.
    All,
}

/// What a fault does. Shares run from 0 to 1, and their ranges are drawn for each target.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Drops packets.
    Loss {
        /// The share dropped of what the target sends.
        outbound: Range<f64>,
        /// The share dropped of what it is sent; `None` takes the value drawn for `outbound`.
        inbound: Option<Range<f64>>,
        /// Cuts time into intervals of this length, each of which drops everything or nothing.
        burst: Option<Range<Span>>,
    },
    /// Delays every packet by this much, each way.
    Latency(Range<Span>),
    /// Kills processes, and keeps them down while it lasts.
    Crash(Crash),
    /// Freezes processes. Their kernel still acknowledges packets.
    Pause,
    /// Stops the workers' work, while their heartbeats go on.
    Stall,
    /// Makes this share of worker launches fail.
    LaunchFailure(Range<f64>),
    /// Makes this share of Nimbus's assignment pushes fail.
    SendFailure(Range<f64>),
    /// Takes this many of each supervisor's ports away, the highest first.
    LoseSlots(u32),
    /// Drops the worker heartbeats of `protocol: storm` jobs, and nothing else.
    LoseHeartbeats,
    /// Cuts the link and restores it by turns, starting down.
    Flap {
        /// How long the link stays up each time.
        up: Range<Span>,
        /// How long the link stays down each time.
        down: Range<Span>,
        /// Whether each target draws its own times.
        independent: bool,
    },
    /// An operator stops the supervisors, and kills their workers.
    Drain,
    /// An operator deactivates Storm jobs. When that ends, Nimbus places them afresh.
    Rebalance,
}

/// What a crash kills.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Crash {
    /// A host with everything on it: nodes, or `master: all`.
    Node,
    /// The supervisors of nodes. Their workers live on.
    Supervisor,
    /// Every worker on the nodes, or of the jobs.
    Worker,
    /// The job masters of the jobs, or all of them with `master: all`.
    JobMaster,
    /// Nimbus, which loses its blacklist.
    Nimbus,
    /// ZooKeeper, which keeps its znodes and sessions.
    #[serde(rename = "zookeeper")]
    ZooKeeper,
}

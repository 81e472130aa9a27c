//! What faults do to one target, and how they combine.

use crate::net::Link;
use crate::scenario::{Crash, Master};
use crate::sim::{JobId, NodeId, Probability};
use crate::zookeeper::ServerState;

/// One thing that a fault can be active on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FaultTarget {
    Master(Master),
    Node(NodeId),
    Job(JobId),
}

impl FaultTarget {
    pub fn node(self) -> Option<NodeId> {
        if let Self::Node(node) = self { Some(node) } else { None }
    }
}

/// A set of kinds of crash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Crashes(u8);

impl Crashes {
    pub fn only(crash: Crash) -> Self {
        Self(1 << crash as u8)
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether that kind of process is killed, alone or with its host.
    pub fn kills(self, process: Crash) -> bool {
        self.0 & (Self::only(process).0 | Self::only(Crash::Node).0) != 0
    }
}

/// The state of a target. The default is healthy.
#[derive(Clone, Debug, Default)]
pub(crate) struct Condition {
    /// The link as seen from the target, which is the client.
    pub link: Link,
    pub crashes: Crashes,
    /// An operator has stopped the processes that `crashes` lists.
    pub drained: bool,
    pub paused: bool,
    pub launch_failure: Probability,
    pub send_failure: Probability,
    pub lost_slots: u32,
    pub loses_heartbeats: bool,
    /// Whether any of the target's faults is not a background one.
    pub faulty: bool,
}

impl Condition {
    /// Probabilities are independent, amounts add up, and the rest holds while either side holds it.
    pub fn and(&self, other: &Self) -> Self {
        Self {
            link: self.link.then(&other.link),
            crashes: self.crashes.union(other.crashes),
            drained: self.drained || other.drained,
            paused: self.paused || other.paused,
            launch_failure: self.launch_failure.or(other.launch_failure),
            send_failure: self.send_failure.or(other.send_failure),
            lost_slots: self.lost_slots.saturating_add(other.lost_slots),
            loses_heartbeats: self.loses_heartbeats || other.loses_heartbeats,
            faulty: self.faulty || other.faulty,
        }
    }

    pub fn crashed(crash: Crash) -> Self {
        let link = if crash == Crash::Node { Link::cut() } else { Link::default() };
        Self { link, crashes: Crashes::only(crash), ..Self::default() }
    }
}

/// What faults do to one process that talks to ZooKeeper.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FaultState {
    /// The whole path to ZooKeeper.
    pub link: Link,
    pub server: ServerState,
    pub paused: bool,
    /// Whether the process's own side of the path lets nothing through.
    pub cut_off: bool,
}

impl FaultState {
    /// Whether the process behaves as it would with no fault.
    pub fn is_harmless(&self) -> bool {
        self.link.is_clean() && self.server == ServerState::Running && !self.paused
    }
}

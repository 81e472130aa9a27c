//! What one instant of the fault timeline changed.

use std::collections::BTreeMap;

use super::{Crashes, FaultTarget};
use crate::scenario::Master;
use crate::sim::{JobId, NodeId};

/// What happened to a target that its condition does not show.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Change {
    /// The crashes that began. One that is over within the instant still kills.
    pub crashes: Crashes,
    /// The node's supervisors will return under new ids.
    pub loses_id: bool,
    /// The wait before the job's rebalance is over.
    pub is_rebalanced: bool,
}

#[derive(Debug, Default)]
pub(crate) struct FaultChanges(BTreeMap<FaultTarget, Change>);

impl FaultChanges {
    pub(super) fn add(&mut self, target: FaultTarget, change: Change) {
        let all = self.0.entry(target).or_default();
        all.crashes = all.crashes.union(change.crashes);
        all.loses_id |= change.loses_id;
        all.is_rebalanced |= change.is_rebalanced;
    }

    pub(super) fn targets(&self) -> impl Iterator<Item = FaultTarget> {
        self.0.keys().copied()
    }

    fn of(&self, target: FaultTarget) -> Change {
        self.0.get(&target).copied().unwrap_or_default()
    }

    pub fn crashes(&self, target: FaultTarget) -> Crashes {
        self.of(target).crashes
    }

    /// The crashes that began on `target` or on the master's host, which `target` runs on.
    pub fn crashes_with_master_host(&self, target: FaultTarget) -> Crashes {
        self.crashes(target).union(self.crashes(FaultTarget::Master(Master::All)))
    }

    pub fn loses_id(&self, node: NodeId) -> bool {
        self.of(FaultTarget::Node(node)).loses_id
    }

    pub fn has_master(&self) -> bool {
        matches!(self.targets().next(), Some(FaultTarget::Master(_)))
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.targets().filter_map(FaultTarget::node)
    }

    pub fn jobs(&self) -> impl Iterator<Item = JobId> {
        self.targets().filter_map(|target| match target {
            FaultTarget::Job(job) => Some(job),
            _ => None,
        })
    }

    pub fn rebalanced(&self) -> impl Iterator<Item = JobId> {
        self.jobs().filter(|&job| self.of(FaultTarget::Job(job)).is_rebalanced)
    }
}

//! A shortcut: Nimbus looks only at the supervisors whose Storm workers could time out.
//!
//! A supervisor leaves the list once it reports exactly its assigned workers over a clean link. It
//! is put back when its assignments, its workers or its link change.

use std::collections::BTreeSet;

use crate::sim::SupervisorId;

#[derive(Debug, Default)]
pub(super) struct WatchList {
    watched: BTreeSet<SupervisorId>,
    steady: Vec<SupervisorId>,
}

impl WatchList {
    pub fn is_empty(&self) -> bool {
        self.watched.is_empty()
    }

    pub fn supervisors(&self) -> impl Iterator<Item = SupervisorId> {
        self.watched.iter().copied()
    }

    pub fn watch(&mut self, supervisor: SupervisorId) {
        self.watched.insert(supervisor);
    }

    /// The coming round is the last that looks at this supervisor.
    pub fn mark_steady(&mut self, supervisor: SupervisorId) {
        self.steady.push(supervisor);
    }

    /// Returns the supervisors that this round looks at.
    pub fn begin_round(&mut self) -> Vec<SupervisorId> {
        let all = self.supervisors().collect();
        for supervisor in self.steady.drain(..) {
            self.watched.remove(&supervisor);
        }
        all
    }
}

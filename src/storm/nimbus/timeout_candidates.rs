//! A shortcut: Nimbus looks only at the supervisors whose Storm workers could time out.
//!
//! A supervisor leaves the list once it reports exactly its assigned workers over a clean link. It
//! is put back when its assignments, its workers or its link change.

use std::collections::BTreeSet;

use crate::sim::SupervisorId;

#[derive(Debug, Default)]
pub(super) struct TimeoutCandidates {
    candidates: BTreeSet<SupervisorId>,
    steady: Vec<SupervisorId>,
}

impl TimeoutCandidates {
    pub fn is_empty(&self) -> bool {
        self.candidates.is_empty()
    }

    pub fn supervisors(&self) -> impl Iterator<Item = SupervisorId> {
        self.candidates.iter().copied()
    }

    pub fn insert(&mut self, supervisor: SupervisorId) {
        self.candidates.insert(supervisor);
    }

    /// The coming round is the last that looks at this supervisor.
    pub fn mark_steady(&mut self, supervisor: SupervisorId) {
        self.steady.push(supervisor);
    }

    /// Returns the supervisors that this round looks at.
    pub fn begin_round(&mut self) -> Vec<SupervisorId> {
        let all = self.supervisors().collect();
        for supervisor in self.steady.drain(..) {
            self.candidates.remove(&supervisor);
        }
        all
    }
}

//! The assignments that Nimbus has made, by worker and by supervisor.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::sim::{JobId, Slot, SupervisorId, Time, WorkerRef};
use crate::storm::SupervisorAssignments;

#[derive(Clone, Copy, Debug)]
pub(super) struct Assignment {
    pub worker: WorkerRef,
    pub slot: Slot,
    pub made_at: Time,
    /// Until then the worker is not dead for being silent. It is `Time::NEVER` once a Twister2
    /// worker has joined its job.
    pub grace_until: Time,
    pub has_failed: bool,
    /// Its supervisor has since returned under a new id.
    pub is_orphan: bool,
}

#[derive(Debug)]
pub(super) struct Assignments {
    /// By job and worker id.
    by_worker: Vec<Vec<Option<Assignment>>>,
    /// A supervisor has an entry from its first assignment on.
    by_supervisor: Vec<Option<Rc<SupervisorAssignments>>>,
    changed: BTreeSet<SupervisorId>,
}

impl Assignments {
    pub fn new(jobs: usize, supervisors: usize) -> Self {
        Self {
            by_worker: vec![Vec::new(); jobs],
            by_supervisor: vec![None; supervisors],
            changed: BTreeSet::new(),
        }
    }

    /// The assignment, unless it has been withdrawn or replaced.
    pub fn get(&self, worker: WorkerRef) -> Option<&Assignment> {
        let current = self.by_worker[worker.job.index()].get(worker.id as usize)?;
        current.as_ref().filter(|assignment| assignment.worker == worker)
    }

    pub fn get_mut(&mut self, worker: WorkerRef) -> Option<&mut Assignment> {
        let current = self.by_worker[worker.job.index()].get_mut(worker.id as usize)?;
        current.as_mut().filter(|assignment| assignment.worker == worker)
    }

    /// The workers that a supervisor is told to run.
    pub fn on(&self, supervisor: SupervisorId) -> impl Iterator<Item = WorkerRef> {
        self.by_supervisor[supervisor.index()].iter().flat_map(|it| &it.slots).map(|&(_, it)| it)
    }

    /// Every supervisor that has ever had an assignment.
    pub fn supervisors(&self) -> impl Iterator<Item = SupervisorId> {
        (0..)
            .map(SupervisorId)
            .zip(&self.by_supervisor)
            .filter_map(|(id, it)| it.as_ref().and(Some(id)))
    }

    /// Withdraws the assignments of the ids from `workers` up. Their supervisors are told by
    /// [`Self::remove`], in the next round.
    pub fn resize(&mut self, job: JobId, workers: u32) {
        self.by_worker[job.index()].resize(workers as usize, None);
    }

    pub fn insert(&mut self, assignment: Assignment) {
        let Assignment { worker, slot, .. } = assignment;
        self.by_worker[worker.job.index()][worker.id as usize] = Some(assignment);
        self.set_slot(slot, Some(worker));
    }

    pub fn remove(&mut self, worker: WorkerRef, slot: Slot) {
        if let Some(current) = self.by_worker[worker.job.index()].get_mut(worker.id as usize) {
            *current = None;
        }
        self.set_slot(slot, None);
    }

    /// The supervisors whose assignments have changed since the last call, by id.
    pub fn take_changed(
        &mut self,
    ) -> impl Iterator<Item = (SupervisorId, Rc<SupervisorAssignments>)> {
        let changed = std::mem::take(&mut self.changed).into_iter();
        changed.filter_map(|id| Some((id, self.by_supervisor[id.index()].clone()?)))
    }

    fn set_slot(&mut self, slot: Slot, worker: Option<WorkerRef>) {
        let all = Rc::make_mut(self.by_supervisor[slot.supervisor.index()].get_or_insert_default());
        all.version += 1;
        all.slots.retain(|(port, _)| *port != slot.port);
        all.slots.extend(worker.map(|worker| (slot.port, worker)));
        self.changed.insert(slot.supervisor);
    }
}

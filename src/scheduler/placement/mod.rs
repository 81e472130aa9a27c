//! The rules that decide which slot a worker gets.

mod even;
mod resource_aware;

pub(super) use even::EvenScheduler;
pub(super) use resource_aware::{Precedence, ResourceAwareScheduler};

use super::assignments::{Assignments, Topology, Worker};
use super::slots::{Slots, State};
use crate::scenario::{Job, Scheduler, Setup};
use crate::sim::{JobId, NodeId, Slot, SupervisorId, UnassignCause};

/// Gives slots to workers once the strategy has decided the bans, as Storm's `IScheduler` does.
///
/// It may use only the ports that [`State::free`](super::slots::State::free) lists. The round
/// checks that, and turns the changes into events.
pub(super) trait Placement {
    /// Says whether a job's executors may share a slot, and what each of its workers claims.
    fn topology(&self, job: &Job) -> Topology;

    /// Whether a supervisor's CPU and memory allow one more worker of `topology`.
    fn has_resources(&self, supervisor: &State, topology: &Topology) -> bool;

    /// Hears, before each round's placement, which supervisors were just released for shortage.
    fn set_greylist(&mut self, _greylist: Vec<SupervisorId>) {}

    /// Finds slots for the executors that have none. It may take slots away to do so.
    fn schedule(&mut self, slots: &mut Slots, assignments: &mut Assignments);

    /// Finds a free slot for one worker of `job`, on a supervisor whose level is at most
    /// `worst_level`.
    fn find_slot(
        &mut self,
        slots: &mut Slots,
        assignments: &Assignments,
        job: JobId,
        worst_level: u8,
    ) -> Option<Slot>;

    /// Checks whatever it caches.
    fn check(&self, slots: &Slots, assignments: &Assignments) -> Result<(), String>;
}

/// The placement that `setup` asks for. `tie_order` has a key for each supervisor, and stands for
/// Storm's order of supervisor ids.
pub(super) fn built_in(setup: &Setup, tie_order: Vec<u64>) -> Box<dyn Placement> {
    match setup.scheduler {
        Scheduler::Even => Box::new(EvenScheduler::new(tie_order)),
        Scheduler::ResourceAware => {
            Box::new(ResourceAwareScheduler::new(setup.jobs.iter().map(Precedence::of), tie_order))
        }
    }
}

/// Starts a new job's first workers on the given nodes, where they have room.
pub(super) fn pin(
    placement: &dyn Placement,
    slots: &mut Slots,
    assignments: &mut Assignments,
    job: JobId,
    nodes: &[NodeId],
) {
    for (id, &node) in (0..).zip(nodes) {
        let slot = (slots.cluster().supervisors_on(node))
            .filter(|&it| placement.has_resources(&slots.get(it), assignments.job(job)))
            .find_map(|supervisor| slots.first_free(supervisor));
        if let Some(slot) = slot.filter(|_| assignments.job(job).unplaced.contains(&id)) {
            assignments.occupy(slots, slot, Worker { job, executors: [id].into() });
        }
    }
}

/// Moves the worker in each slot, if there is room at the level given with it or a lower one.
pub(super) fn evict(
    placement: &mut dyn Placement,
    slots: &mut Slots,
    assignments: &mut Assignments,
    moves: &[(Slot, u8)],
) {
    for &(from, worst_level) in moves {
        let Some(worker) = assignments.worker_in(from).cloned() else { continue };
        if let Some(to) = placement.find_slot(slots, assignments, worker.job, worst_level) {
            assignments.vacate(slots, from, UnassignCause::Evicted);
            assignments.occupy(slots, to, worker);
        }
    }
}

//! The rules that decide which slot a worker gets.

mod even;

pub(super) use even::EvenScheduler;
use smallvec::smallvec;

use super::assignments::{Assignments, Topology, Worker};
use super::slots::Slots;
use crate::scenario::{Job, Setup};
use crate::sim::{JobId, NodeId, Slot, UnassignCause};

/// Gives slots to workers once the strategy has decided the bans, as Storm's `IScheduler` does.
///
/// It may use only the ports that [`State::free`](super::slots::State::free) lists. The round
/// checks that, and turns the changes into events.
pub(super) trait Placement {
    /// Says whether a job's executors may share a slot, and what each of its workers claims.
    fn topology(&self, job: &Job) -> Topology;

    /// Finds slots for the executors that have none. It may take slots away to do so.
    fn schedule(&mut self, slots: &mut Slots, assignments: &mut Assignments);

    /// Finds a free slot for one worker of `topology`, on a supervisor whose level is at most
    /// `worst_level`.
    fn find_slot(
        &mut self,
        slots: &mut Slots,
        topology: &Topology,
        worst_level: u8,
    ) -> Option<Slot>;

    /// Checks whatever it caches against `slots`.
    fn check(&self, _slots: &Slots) -> Result<(), String> {
        Ok(())
    }
}

/// The placement that `setup` asks for. `tie_order` has a key for each supervisor, and stands for
/// Storm's order of supervisor ids.
pub(super) fn built_in(setup: &Setup, tie_order: Vec<u64>) -> Box<dyn Placement> {
    Box::new(EvenScheduler::for_setup(setup, tie_order))
}

/// Starts a new job's first workers on the given nodes, where they have room.
pub(super) fn pin(slots: &mut Slots, assignments: &mut Assignments, job: JobId, nodes: &[NodeId]) {
    let demand = assignments.job(job).demand;
    for (id, &node) in (0..).zip(nodes) {
        let slot = slots.cluster().supervisors_on(node).find_map(|supervisor| {
            let state = slots.get(supervisor);
            let port = state.free().iter().next().filter(|_| state.fits(demand) > 0)?;
            Some(Slot { supervisor, port })
        });
        if let Some(slot) = slot.filter(|_| assignments.job(job).unplaced.contains(&id)) {
            assignments.occupy(slots, slot, Worker { job, executors: smallvec![id] });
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
        if let Some(to) = placement.find_slot(slots, assignments.job(worker.job), worst_level) {
            assignments.vacate(slots, from, UnassignCause::Evicted);
            assignments.occupy(slots, to, worker);
        }
    }
}

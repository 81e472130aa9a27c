//! One topology's turn: try, evict, and try again.

use super::cutoff::workers_standing;
use super::search::Search;
use crate::scenario::Resources;
use crate::scheduler::assignments::{Assignments, Topology};
use crate::scheduler::slots::Slots;
use crate::sim::{JobId, SupervisorId};

/// Storm's `resource.aware.scheduler.max.topology.scheduling.attempts`.
const TRIES: u32 = 5;

/// The outcome of a turn that Storm counts as a success.
pub(super) struct Plan {
    pub victims: Vec<JobId>,
    /// The supervisor of each new worker.
    pub supervisors: Vec<SupervisorId>,
}

/// Finds room for all that `topology` lacks, or gives up. `evictable` yields the later topologies
/// that have workers, last first.
pub(super) fn plan(
    mut search: Search<'_>,
    slots: &Slots,
    assignments: &Assignments,
    topology: &Topology,
    evictable: impl Iterator<Item = JobId>,
) -> Option<Plan> {
    let lacking = topology.unplaced.len() as u32;
    let request = |standing: u32| topology.demand * (lacking - standing);
    let mut evictable = evictable.peekable();
    let (mut pool, mut standing, mut victims) = (search.spare(), 0, Vec::new());
    for attempt in 1..=TRIES {
        let room = pool.covers(request(standing)).then(|| search.room(lacking));
        // Storm takes a failed search for a single worker for a success, and its evictions stand.
        if let Some(room) = room.filter(|&room| room == lacking || lacking == 1) {
            return Some(Plan { victims, supervisors: search.place(room, u8::MAX) });
        }
        if attempt == TRIES || evictable.peek().is_none() {
            break;
        }
        standing = room.map_or(0, |room| workers_standing(&mut search, room));
        let mut won = Resources::default();
        for victim in evictable.by_ref() {
            won = won + evict(&mut search, slots, assignments, victim);
            victims.push(victim);
            if won.covers(request(standing)) {
                break;
            }
        }
        pool = pool + won;
    }
    None
}

/// Returns what Storm takes the eviction to win, which includes workers on unusable supervisors.
fn evict(
    search: &mut Search<'_>,
    slots: &Slots,
    assignments: &Assignments,
    victim: JobId,
) -> Resources {
    let topology = assignments.job(victim);
    for slot in assignments.slots_of(victim) {
        let state = slots.get(slot.supervisor);
        if state.is_usable() {
            let ports = state.usable().contains(slot.port).into();
            search.free(slot.supervisor, ports, topology.demand);
        }
    }
    topology.demand * topology.workers
}

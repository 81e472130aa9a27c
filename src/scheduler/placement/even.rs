//! Storm's `DefaultScheduler`, which spreads each topology evenly over the supervisors. It counts
//! slots alone.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::Placement;
use crate::scenario::{Job, Protocol};
use crate::scheduler::assignments::{Assignments, Topology, Worker};
use crate::scheduler::slots::{Slots, State};
use crate::sim::{JobId, Slot, SupervisorId, UnassignCause};

/// A supervisor's place in the queue for new workers. The greatest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    level: Reverse<u8>,
    free: u8,
    tie: Reverse<u64>,
    supervisor: Reverse<SupervisorId>,
}

pub(in crate::scheduler) struct EvenScheduler {
    tie_order: Vec<u64>,
    /// A heap is built in linear time, which a tree is not. Outdated ranks are dropped when met.
    queue: Option<BinaryHeap<Rank>>,
}

impl EvenScheduler {
    pub fn new(tie_order: Vec<u64>) -> Self {
        Self { tie_order, queue: None }
    }

    /// Trims each needy job in turn, and fills all of them after each. Returns the slots trimmed.
    ///
    /// Where more workers fit a quota than it allows, Storm's choice is Java's hash order. Ours
    /// keeps the lowest executors, once those that `goes_first` names have gone.
    pub fn trim_and_fill(
        &mut self,
        slots: &mut Slots,
        assignments: &mut Assignments,
        goes_first: impl Fn(JobId, Slot) -> bool,
    ) -> Vec<(JobId, Slot)> {
        let needy: Vec<_> = assignments.needy().iter().copied().collect();
        let mut trimmed = Vec::new();
        for (turn, job) in needy.into_iter().enumerate() {
            let bad_slots = bad_slots(slots, assignments, job, |slot| goes_first(job, slot));
            for &slot in &bad_slots {
                assignments.vacate(slots, slot, UnassignCause::Repacked);
                trimmed.push((job, slot));
            }
            // A second fill finds nothing to do unless something was torn down.
            if turn == 0 || !bad_slots.is_empty() {
                self.fill_all(slots, assignments);
            }
        }
        trimmed
    }

    fn fill_all(&mut self, slots: &mut Slots, assignments: &mut Assignments) {
        let mut from = JobId(0);
        while slots.free() > 0
            && let Some(job) = assignments.next_with_unplaced(from)
        {
            self.fill(slots, assignments, job);
            from = JobId(job.0 + 1);
        }
    }

    /// This is `EvenScheduler.scheduleTopology`.
    fn fill(&mut self, slots: &mut Slots, assignments: &mut Assignments, job: JobId) {
        let topology = assignments.job(job);
        let count = topology.unplaced.len();
        let taken = self.pick(slots, count, u8::MAX);
        let dealt = if topology.packs { count } else { taken.len() };
        let executors: Vec<_> = topology.unplaced.iter().copied().take(dealt).collect();
        for (position, &slot) in taken.iter().enumerate() {
            let executors = executors[position..].iter().copied().step_by(taken.len()).collect();
            assignments.occupy(slots, slot, Worker { job, executors });
        }
    }

    fn rank(&self, slots: &Slots, supervisor: SupervisorId) -> Option<Rank> {
        let state = slots.get(supervisor);
        (!state.free().is_empty()).then(|| Rank {
            level: Reverse(state.level),
            free: state.free().len() as u8,
            tie: Reverse(self.tie_order[supervisor.index()]),
            supervisor: Reverse(supervisor),
        })
    }

    fn all_ranks(&self, slots: &Slots) -> impl Iterator<Item = Rank> {
        (0..self.tie_order.len() as u32).filter_map(|id| self.rank(slots, SupervisorId(id)))
    }

    /// Takes the queue, with every supervisor's current rank in it.
    fn take_queue(&mut self, slots: &mut Slots) -> BinaryHeap<Rank> {
        let updated = slots.take_updated();
        let most_ranks = 4 * self.tie_order.len() + 256;
        let Some(mut queue) = self.queue.take().filter(|queue| queue.len() <= most_ranks) else {
            return self.all_ranks(slots).collect();
        };
        queue.extend(updated.into_iter().filter_map(|supervisor| self.rank(slots, supervisor)));
        queue
    }

    /// Up to `count` free slots in the order of Storm's `EvenScheduler.sortSlots`: the lowest port
    /// of each supervisor, emptiest supervisor first, then the next port of each. One level
    /// is used up before the next, up to `worst`.
    fn pick(&mut self, slots: &mut Slots, count: usize, worst: u8) -> Vec<Slot> {
        let mut queue = self.take_queue(slots);
        let mut picked = Vec::new();
        let mut met = Vec::new();
        while picked.len() < count
            && let Some(level) = queue.peek().map(|rank| rank.level).filter(|it| it.0 <= worst)
        {
            let wanted = count - picked.len();
            let (mut offers, mut supervisors) = (Vec::new(), 0);
            while supervisors < wanted
                && let Some(&rank) = queue.peek().filter(|rank| rank.level == level)
            {
                queue.pop();
                let supervisor = rank.supervisor.0;
                if met.last() == Some(&rank) || self.rank(slots, supervisor) != Some(rank) {
                    continue;
                }
                met.push(rank);
                supervisors += 1;
                let ports = slots.get(supervisor).free().iter().take(wanted);
                offers.extend(ports.map(|port| Slot { supervisor, port }).enumerate());
            }
            offers.sort_by_key(|&(pass, _)| pass);
            picked.extend(offers.into_iter().take(wanted).map(|(_, slot)| slot));
        }
        queue.extend(met);
        self.queue = Some(queue);
        picked
    }
}

impl Placement for EvenScheduler {
    fn topology(&self, job: &Job) -> Topology {
        Topology::new(job.protocol == Protocol::Storm, job.demand)
    }

    fn has_resources(&self, _: &State, _: &Topology) -> bool {
        true
    }

    fn schedule(&mut self, slots: &mut Slots, assignments: &mut Assignments) {
        self.trim_and_fill(slots, assignments, |_, _| false);
    }

    fn find_slot(
        &mut self,
        slots: &mut Slots,
        _: &Assignments,
        _: JobId,
        worst: u8,
    ) -> Option<Slot> {
        self.pick(slots, 1, worst).pop()
    }

    fn check(&self, slots: &Slots, _: &Assignments) -> Result<(), String> {
        let Some(queue) = &self.queue else { return Ok(()) };
        let queued: BTreeSet<_> = queue.iter().collect();
        let is_lost = |rank: &Rank| !queued.contains(rank) && !slots.is_updated(rank.supervisor.0);
        match self.all_ranks(slots).find(is_lost) {
            Some(rank) => Err(format!("placement has lost sight of {:?}", rank.supervisor.0)),
            None => Ok(()),
        }
    }
}

/// The workers that stand in the way of an even spread, as in `DefaultScheduler.badSlots`.
fn bad_slots(
    slots: &Slots,
    assignments: &Assignments,
    job: JobId,
    goes_first: impl Fn(Slot) -> bool,
) -> Vec<Slot> {
    let topology = assignments.job(job);
    let all_placed = topology.unplaced.is_empty();
    let stuck = topology.workers == topology.wanted || slots.free() == 0;
    if !topology.packs || topology.workers == 0 || (all_placed && stuck) {
        return Vec::new();
    }
    let mut held: Vec<_> = assignments.slots_of(job).collect();
    let is_usable = |slot: &&Slot| slots.get(slot.supervisor).usable().contains(slot.port);
    let within_reach = held.iter().filter(is_usable).count() as u64 + slots.free();
    let spread = within_reach.min(topology.wanted.into()) as u32;
    let unpacked = topology.workers + topology.unplaced.len() as u32 == topology.wanted;
    if spread == 0
        || (all_placed && spread <= topology.workers)
        || (unpacked && spread == topology.wanted)
    {
        return Vec::new();
    }
    let (small, larger) = (topology.wanted / spread, topology.wanted % spread);
    let mut quotas = [(small, spread - larger), (small + 1, larger)];
    held.sort_by_key(|&slot| goes_first(slot));
    held.retain(|&slot| {
        let size = assignments.worker_in(slot).map_or(0, |worker| worker.executors.len());
        let quota = quotas.iter_mut().find(|(fits, left)| *fits as usize == size && *left > 0);
        quota.map(|(_, left)| *left -= 1).is_none()
    });
    held
}

//! Storm's `DefaultScheduler`, and the moves that it does not make by itself.

use smallvec::smallvec;

use super::assignments::{Assignments, Worker};
use super::slots::Slots;
use crate::sim::{JobId, NodeId, Slot, UnassignCause};

/// One round's placement.
pub(super) struct Placer<'a> {
    pub slots: &'a mut Slots,
    pub assignments: &'a mut Assignments,
}

impl Placer<'_> {
    /// Starts a new job's first workers on the given nodes, where they have room.
    pub fn pin(&mut self, job: JobId, nodes: &[NodeId]) {
        let demand = self.assignments.job(job).demand;
        for (id, &node) in (0..).zip(nodes) {
            let slot = self.slots.cluster().supervisors_on(node).find_map(|supervisor| {
                let state = self.slots.get(supervisor);
                let port = state.free().iter().next().filter(|_| state.fits(demand) > 0)?;
                Some(Slot { supervisor, port })
            });
            if let Some(slot) = slot.filter(|_| self.assignments.job(job).unplaced.contains(&id)) {
                self.assignments.occupy(self.slots, slot, Worker { job, executors: smallvec![id] });
            }
        }
    }

    /// Trims each needy job in turn, and fills all of them after each. Returns the slots trimmed.
    ///
    /// Where more workers fit a quota than it allows, Storm's choice is Java's hash order. Ours
    /// keeps the lowest executors, once those that `goes_first` names have gone.
    pub fn place(&mut self, goes_first: impl Fn(JobId, Slot) -> bool) -> Vec<(JobId, Slot)> {
        let needy: Vec<_> = self.assignments.needy().iter().copied().collect();
        let mut trimmed = Vec::new();
        for (turn, job) in needy.into_iter().enumerate() {
            let misfits = self.misfits(job, |slot| goes_first(job, slot));
            for &slot in &misfits {
                self.assignments.vacate(self.slots, slot, UnassignCause::Repacked);
                trimmed.push((job, slot));
            }
            // A second fill finds nothing to do unless something was torn down.
            if turn == 0 || !misfits.is_empty() {
                self.fill_all();
            }
        }
        trimmed
    }

    /// The workers that stand in the way of an even spread: `DefaultScheduler.badSlots`.
    fn misfits(&self, job: JobId, goes_first: impl Fn(Slot) -> bool) -> Vec<Slot> {
        let topology = self.assignments.job(job);
        let all_placed = topology.unplaced.is_empty();
        let stuck = topology.workers == topology.wanted || self.slots.free() == 0;
        if !topology.packs || topology.workers == 0 || (all_placed && stuck) {
            return Vec::new();
        }
        let mut held: Vec<_> = self.assignments.slots_of(job).collect();
        let is_usable = |slot: &&Slot| self.slots.get(slot.supervisor).usable().contains(slot.port);
        let within_reach = held.iter().filter(is_usable).count() as u64 + self.slots.free();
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
            let size = self.assignments.worker_in(slot).map_or(0, |worker| worker.executors.len());
            let quota = quotas.iter_mut().find(|(fits, left)| *fits as usize == size && *left > 0);
            quota.map(|(_, left)| *left -= 1).is_none()
        });
        held
    }

    fn fill_all(&mut self) {
        let mut from = JobId(0);
        while self.slots.free() > 0
            && let Some(job) = self.assignments.next_with_unplaced(from)
        {
            self.fill(job);
            from = JobId(job.0 + 1);
        }
    }

    /// `EvenScheduler.scheduleTopology`.
    fn fill(&mut self, job: JobId) {
        let topology = self.assignments.job(job);
        let count = topology.unplaced.len();
        let taken = self.slots.pick(count, topology.demand, u8::MAX);
        let dealt = if topology.packs { count } else { taken.len() };
        let executors: Vec<_> = topology.unplaced.iter().copied().take(dealt).collect();
        for (position, &slot) in taken.iter().enumerate() {
            let executors = executors[position..].iter().copied().step_by(taken.len()).collect();
            self.assignments.occupy(self.slots, slot, Worker { job, executors });
        }
    }

    /// Moves the workers in these slots, each if there is room at its level or a lower one.
    pub fn evict(&mut self, moves: impl IntoIterator<Item = (Slot, u8)>) {
        for (slot, worst) in moves {
            let Some(worker) = self.assignments.worker_in(slot).cloned() else { continue };
            let demand = self.assignments.job(worker.job).demand;
            if let Some(&refuge) = self.slots.pick(1, demand, worst).first() {
                self.assignments.vacate(self.slots, slot, UnassignCause::Evicted);
                self.assignments.occupy(self.slots, refuge, worker);
            }
        }
    }
}

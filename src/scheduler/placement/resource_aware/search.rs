//! One topology's search for slots, on a copy of the cluster.

use itertools::Itertools;

use super::ranking::{Offer, Ranking, Vertex};
use crate::scenario::Resources;
use crate::sim::{JobId, SupervisorId};

/// One change to the copy.
struct Step {
    supervisor: SupervisorId,
    before: Offer,
    is_placement: bool,
}

/// Stands for Storm's copy of the cluster: it changes the ranking, and undoes that when dropped.
pub(super) struct Search<'a> {
    ranking: &'a mut Ranking,
    greylist: &'a [SupervisorId],
    job: JobId,
    demand: Resources,
    steps: Vec<Step>,
}

impl<'a> Search<'a> {
    pub fn new(
        ranking: &'a mut Ranking,
        greylist: &'a [SupervisorId],
        job: JobId,
        demand: Resources,
    ) -> Self {
        Self { ranking, greylist, job, demand, steps: Vec::new() }
    }

    pub fn spare(&self) -> Resources {
        self.ranking.spare()
    }

    /// How many workers fit, counted no further than `enough`. The workers are all alike, so the
    /// order in which they are placed does not change that.
    pub fn room(&self, enough: u32) -> u32 {
        self.ranking.room(self.demand, enough)
    }

    /// A supervisor's free slots, and how many workers fit on it.
    pub fn room_on(&self, supervisor: SupervisorId) -> (u32, u32) {
        let offer = self.ranking.offer(supervisor);
        (offer.slots, offer.fits(self.demand))
    }

    /// Sorts supervisors into the order in which the next worker would try them.
    pub fn sort(&self, supervisors: &mut [SupervisorId]) {
        supervisors.sort_by_cached_key(|&id| {
            let greylisted = self.greylist.iter().position(|&other| other == id);
            (self.ranking.offer(id).level, greylisted, self.ranking.ranks_of(self.job, id))
        });
    }

    /// Gives a usable supervisor back what an evicted worker had.
    pub fn free(&mut self, supervisor: SupervisorId, slots: u32, resources: Resources) {
        let before = self.ranking.offer(supervisor);
        let after =
            Offer { slots: before.slots + slots, spare: before.spare + resources, ..before };
        self.ranking.set_offer(supervisor, after);
        self.steps.push(Step { supervisor, before, is_placement: false });
    }

    pub fn place_on(&mut self, supervisor: SupervisorId) {
        let before = self.ranking.offer(supervisor);
        let after = Offer { slots: before.slots - 1, spare: before.spare - self.demand, ..before };
        self.ranking.set_offer(supervisor, after);
        self.ranking.count_workers(self.job, supervisor, 1);
        self.steps.push(Step { supervisor, before, is_placement: true });
    }

    /// Takes back the last `count` changes.
    pub fn undo(&mut self, count: usize) {
        for step in self.steps.drain(self.steps.len() - count..).rev() {
            self.ranking.set_offer(step.supervisor, step.before);
            if step.is_placement {
                self.ranking.count_workers(self.job, step.supervisor, -1);
            }
        }
    }

    /// Places up to `count` workers, each on the first ranked supervisor where it fits, at levels up
    /// to `worst`. Returns their supervisors.
    pub fn place(&mut self, count: u32, worst: u8) -> Vec<SupervisorId> {
        let start = self.steps.len();
        let end = start + count as usize;
        let mut from = Some(0);
        while self.steps.len() < end
            && let Some(level) = from.and_then(|it| self.ranking.level_with_room(self.demand, it))
            && level <= worst
        {
            self.fill(self.ranking.root(), level, end);
            for &supervisor in self.greylist {
                self.fill_supervisor(supervisor, level, end);
            }
            from = level.checked_add(1);
        }
        self.steps[start..].iter().map(|step| step.supervisor).collect()
    }

    fn fill_supervisor(&mut self, supervisor: SupervisorId, level: u8, end: usize) {
        let offer = self.ranking.offer(supervisor);
        if offer.level <= level {
            for _ in 0..(offer.fits(self.demand) as usize).min(end - self.steps.len()) {
                self.place_on(supervisor);
            }
        }
    }

    /// Places workers under `vertex` until it is full or there are `end` steps.
    ///
    /// Storm ranks anew for every worker. But the child that gets a worker then has more than any
    /// sibling with room, so it stays first until it is full, and only then is another one chosen.
    fn fill(&mut self, vertex: Vertex, level: u8, end: usize) {
        if let Some(supervisor) = self.ranking.as_supervisor(vertex) {
            return self.fill_supervisor(supervisor, level, end);
        }
        // Of children with equal sums and no workers, only the first by name can be next. A holder
        // may be met among those too, but by then it is full.
        let others = self.ranking.distinct_children(vertex).map(|child| (child, 0));
        let mut candidates = (self.ranking.holders(vertex, self.job).chain(others))
            .filter(|(child, _)| child.may_take(self.demand, level))
            .collect_vec();
        while self.steps.len() < end
            && let Some(best) = (candidates.iter())
                .map(|(child, workers)| self.ranking.rank(child, *workers))
                .position_min()
        {
            let (child, workers) = candidates.swap_remove(best);
            self.fill(child.vertex, level, end);
            if workers == 0 {
                candidates.extend(self.ranking.next_like(child).map(|next| (next, 0)));
            }
        }
    }
}

impl Drop for Search<'_> {
    fn drop(&mut self) {
        self.undo(self.steps.len());
    }
}

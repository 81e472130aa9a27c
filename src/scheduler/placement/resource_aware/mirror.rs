//! Keeps the ranking in step with the slots and the assignments.

use std::collections::BTreeSet;

use super::ranking::{Offer, Ranking};
use crate::scheduler::assignments::Assignments;
use crate::scheduler::slots::Slots;
use crate::sim::{JobId, SupervisorId};

/// All that placement can see of one supervisor.
#[derive(Debug, PartialEq)]
struct View {
    /// `None` if it is not usable.
    offer: Option<Offer>,
    /// Each worker's job, and whether its port could be used again.
    workers: Vec<(JobId, bool)>,
}

impl View {
    fn of(slots: &Slots, assignments: &Assignments, id: SupervisorId, is_greylisted: bool) -> Self {
        let state = slots.get(id);
        let offer = state.is_usable().then(|| Offer {
            level: state.level,
            slots: state.free().len(),
            spare: state.spare(),
            is_greylisted,
        });
        let workers = assignments.workers_on(id);
        let workers = workers.map(|(slot, job)| (job, state.usable().contains(slot.port)));
        Self { offer, workers: workers.collect() }
    }

    /// Adds its workers to the ranking's counts, or with a `sign` of -1 takes them out.
    fn count(&self, ranking: &mut Ranking, id: SupervisorId, sign: i64) {
        for &(job, _) in self.workers.iter().filter(|_| self.offer.is_some()) {
            ranking.count_workers(job, id, sign);
        }
    }
}

pub(super) struct Mirror {
    pub ranking: Ranking,
    views: Vec<View>,
    greylist: Vec<SupervisorId>,
    greylisted: BTreeSet<SupervisorId>,
}

impl Mirror {
    /// Starts with an empty greylist.
    pub fn new(slots: &mut Slots, assignments: &Assignments, tie_order: &[u64]) -> Self {
        slots.take_updated();
        let ids = (0..tie_order.len() as u32).map(SupervisorId);
        let views: Vec<_> = ids.map(|id| View::of(slots, assignments, id, false)).collect();
        Self {
            ranking: rank(slots, tie_order, &views),
            views,
            greylist: Vec::new(),
            greylisted: BTreeSet::new(),
        }
    }

    /// Looks at the supervisors that were updated, and says whether anything is different.
    pub fn refresh(
        &mut self,
        slots: &mut Slots,
        assignments: &Assignments,
        greylist: &[SupervisorId],
    ) -> bool {
        let mut updated = slots.take_updated();
        let mut is_different = self.greylist != greylist;
        if is_different {
            updated.extend(self.greylist.iter().chain(greylist));
            greylist.clone_into(&mut self.greylist);
            self.greylisted = greylist.iter().copied().collect();
        }
        for id in updated {
            let new = View::of(slots, assignments, id, self.greylisted.contains(&id));
            let old = &mut self.views[id.index()];
            if *old != new {
                old.count(&mut self.ranking, id, -1);
                new.count(&mut self.ranking, id, 1);
                self.ranking.set_offer(id, new.offer.unwrap_or_default());
                *old = new;
                is_different = true;
            }
        }
        is_different
    }

    pub fn check(
        &self,
        slots: &Slots,
        assignments: &Assignments,
        tie_order: &[u64],
    ) -> Result<(), String> {
        for (id, view) in (0..).map(SupervisorId).zip(&self.views) {
            let is_greylisted = self.greylisted.contains(&id);
            if !slots.is_updated(id) && *view != View::of(slots, assignments, id, is_greylisted) {
                return Err(format!("placement has lost sight of {id:?}"));
            }
        }
        if self.ranking != rank(slots, tie_order, &self.views) {
            return Err("the sums over hosts and racks are wrong".into());
        }
        Ok(())
    }
}

fn rank(slots: &Slots, tie_order: &[u64], views: &[View]) -> Ranking {
    let offers = views.iter().map(|view| view.offer.unwrap_or_default()).collect();
    let mut ranking = Ranking::new(slots.cluster(), tie_order, offers);
    for (id, view) in (0..).map(SupervisorId).zip(views) {
        view.count(&mut ranking, id, 1);
    }
    ranking
}

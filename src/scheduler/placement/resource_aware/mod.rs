//! Storm's `ResourceAwareScheduler` with `DefaultResourceAwareStrategy`, which packs each topology
//! onto few racks and hosts, and evicts later topologies to make room for earlier ones.

mod cutoff;
mod eviction;
mod mirror;
mod ranking;
mod search;

use std::collections::BTreeSet;

use itertools::Itertools;

use self::eviction::Plan;
use self::mirror::Mirror;
use self::search::Search;
use super::Placement;
use crate::scenario::Job;
use crate::scheduler::assignments::{Assignments, Topology, Worker};
use crate::scheduler::slots::{Slots, State};
use crate::sim::{JobId, Slot, SupervisorId, Time, UnassignCause};

/// What decides a topology's turn. The least goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::scheduler) struct Precedence<'a> {
    pub priority: u32,
    /// `None` is before the start.
    pub launched: Option<Time>,
    pub name: &'a str,
}

impl<'a> Precedence<'a> {
    pub fn of(job: &'a Job) -> Self {
        Self { priority: job.priority, launched: job.submit_at, name: &job.name }
    }
}

pub(in crate::scheduler) struct ResourceAwareScheduler {
    order: Vec<JobId>,
    /// Each job's position in `order`.
    turns: Vec<usize>,
    tie_order: Vec<u64>,
    greylist: Vec<SupervisorId>,
    /// Built when first needed, since that looks at every supervisor.
    mirror: Option<Mirror>,
    /// What each job lacked in the last round, if the cluster has been the same since it began.
    lacked: Option<Vec<(JobId, usize)>>,
}

impl ResourceAwareScheduler {
    /// `jobs` is by id.
    pub fn new<'a>(jobs: impl Iterator<Item = Precedence<'a>>, tie_order: Vec<u64>) -> Self {
        let order = jobs.zip((0..).map(JobId)).sorted().map(|(_, job)| job).collect_vec();
        let turns = (0..order.len()).sorted_by_key(|&turn| order[turn]).collect();
        Self { order, turns, tie_order, greylist: Vec::new(), mirror: None, lacked: None }
    }

    /// Every job, in the order of their turns.
    pub fn order(&self) -> &[JobId] {
        &self.order
    }

    /// Gives each job that lacks workers its turn. Returns the jobs that were evicted.
    pub fn take_turns(&mut self, slots: &mut Slots, assignments: &mut Assignments) -> Vec<JobId> {
        let needy = assignments.needy().iter();
        let lacking = needy.map(|&job| (job, assignments.job(job).unplaced.len())).collect_vec();
        let mut evicted = Vec::new();
        if lacking.is_empty() {
            return evicted;
        }
        self.refresh(slots, assignments);
        if self.lacked.as_ref() == Some(&lacking) {
            return evicted;
        }
        let mut due: BTreeSet<_> = lacking.iter().map(|(job, _)| self.turns[job.index()]).collect();
        self.lacked = Some(lacking);
        // No job gains workers before its turn, so the end of the order, once empty, stays so.
        let mut end = self.order.len();
        while let Some(turn) = due.pop_first() {
            let Some(plan) = self.plan(slots, assignments, turn, &mut end) else { continue };
            due.extend(plan.victims.iter().map(|victim| self.turns[victim.index()]));
            evicted.extend(&plan.victims);
            carry_out(plan, self.order[turn], slots, assignments);
            self.refresh(slots, assignments);
        }
        evicted
    }

    /// No job from `end` on in the order has workers.
    fn plan(
        &mut self,
        slots: &Slots,
        assignments: &Assignments,
        turn: usize,
        end: &mut usize,
    ) -> Option<Plan> {
        let job = self.order[turn];
        let topology = assignments.job(job);
        let ranking = &mut self.mirror.as_mut()?.ranking;
        let search = Search::new(ranking, &self.greylist, job, topology.demand);
        let is_running = |job: &JobId| assignments.job(*job).workers > 0;
        while *end > turn + 1 && !is_running(&self.order[*end - 1]) {
            *end -= 1;
        }
        let later = self.order[..*end].iter().skip(turn + 1);
        eviction::plan(
            search,
            slots,
            assignments,
            topology,
            later.rev().copied().filter(is_running),
        )
    }

    fn refresh(&mut self, slots: &mut Slots, assignments: &Assignments) {
        let mirror =
            self.mirror.get_or_insert_with(|| Mirror::new(slots, assignments, &self.tie_order));
        if mirror.refresh(slots, assignments, &self.greylist) {
            self.lacked = None;
        }
    }
}

fn carry_out(plan: Plan, job: JobId, slots: &mut Slots, assignments: &mut Assignments) {
    let held = plan.victims.iter().flat_map(|&victim| assignments.slots_of(victim)).collect_vec();
    for slot in held {
        assignments.vacate(slots, slot, UnassignCause::Preempted);
    }
    let ids = assignments.job(job).unplaced.iter().copied().collect_vec();
    for (id, supervisor) in ids.into_iter().zip(plan.supervisors) {
        let slot = slots.first_free(supervisor).expect("the search counted a free slot");
        assignments.occupy(slots, slot, Worker { job, executors: [id].into() });
    }
}

impl Placement for ResourceAwareScheduler {
    fn topology(&self, job: &Job) -> Topology {
        Topology::new(false, job.demand)
    }

    fn has_resources(&self, supervisor: &State, topology: &Topology) -> bool {
        supervisor.spare().covers(topology.demand)
    }

    fn set_greylist(&mut self, greylist: Vec<SupervisorId>) {
        self.greylist = greylist;
    }

    fn schedule(&mut self, slots: &mut Slots, assignments: &mut Assignments) {
        self.take_turns(slots, assignments);
    }

    fn find_slot(
        &mut self,
        slots: &mut Slots,
        assignments: &Assignments,
        job: JobId,
        worst: u8,
    ) -> Option<Slot> {
        self.refresh(slots, assignments);
        let ranking = &mut self.mirror.as_mut()?.ranking;
        let mut search = Search::new(ranking, &self.greylist, job, assignments.job(job).demand);
        slots.first_free(search.place(1, worst).pop()?)
    }

    fn check(&self, slots: &Slots, assignments: &Assignments) -> Result<(), String> {
        let Some(mirror) = &self.mirror else { return Ok(()) };
        let is_overfull = |state: State| !state.capacity.covers(state.claimed);
        let mut ids = (0..self.tie_order.len() as u32).map(SupervisorId);
        if let Some(id) = ids.find(|&id| is_overfull(slots.get(id))) {
            return Err(format!("the workers on {id:?} claim more than it has"));
        }
        mirror.check(slots, assignments, &self.tie_order)
    }
}

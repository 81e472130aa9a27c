//! Storm's `BlacklistScheduler`: a strategy decides the bans, and then a placement fills the slots.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use super::assignments::{Assignments, Shortage};
use super::placement::{self, Placement};
use super::round::{Decisions, RoundInput};
use super::slots::{Slots, set_member};
use super::{BanChange, Death, Ports, Report, Reporter, Round, Strategy, Subject};
use crate::scenario::Setup;
use crate::sim::{Event, JobId, NodeId, Slot, SupervisorId, Time, UnassignCause};

/// Takes facts at any time, and turns them into events in its next round.
pub(crate) struct BlacklistScheduler<'a> {
    setup: &'a Setup,
    strategy: Box<dyn Strategy>,
    placement: Box<dyn Placement>,
    slots: Slots,
    assignments: Assignments,
    origin: Time,
    submitted: BTreeSet<JobId>,
    /// Each dead worker, and whether its port is hidden for the round.
    dead: BTreeMap<(JobId, u32), bool>,
    rebalancing: BTreeSet<JobId>,
    new_ids: BTreeSet<SupervisorId>,
    send_failures: BTreeMap<SupervisorId, u32>,
    faulty: BTreeSet<NodeId>,
    /// The nodes whose health the strategy, if it is an oracle, has yet to hear of.
    untold: BTreeSet<NodeId>,
    /// Whether the strategy is new, so that its first round has nothing to be compared with.
    restarted: bool,
    round_due: bool,
}

impl<'a> BlacklistScheduler<'a> {
    /// `tie_order` has a key for each supervisor, and stands for Storm's order of supervisor ids.
    /// It may be empty if there are no jobs.
    pub fn new(setup: &'a Setup, strategy: Box<dyn Strategy>, tie_order: Vec<u64>) -> Self {
        let placement = placement::built_in(setup, tie_order);
        let topologies = setup.jobs.iter().map(|job| placement.topology(job)).collect();
        Self {
            setup,
            strategy,
            placement,
            slots: Slots::new(setup.cluster.clone()),
            assignments: Assignments::new(topologies, Shortage::of(setup.blacklist.strategy)),
            origin: Time::ZERO,
            submitted: BTreeSet::new(),
            dead: BTreeMap::new(),
            rebalancing: BTreeSet::new(),
            new_ids: BTreeSet::new(),
            send_failures: BTreeMap::new(),
            faulty: BTreeSet::new(),
            untold: BTreeSet::new(),
            restarted: false,
            round_due: false,
        }
    }

    /// Says when round 0 is. It serves only to put times in reports.
    pub fn set_origin(&mut self, origin: Time) {
        self.origin = origin;
    }

    pub fn set_present(&mut self, supervisor: SupervisorId, present: bool) {
        self.slots.update(supervisor, |state| state.present = present);
    }

    /// The supervisor offers its lowest `offered` ports. Workers on others stay until found dead.
    pub fn set_ports(&mut self, supervisor: SupervisorId, offered: u32) {
        self.slots.update(supervisor, |state| state.offered = Ports::lowest(offered));
    }

    pub fn submit(&mut self, job: JobId) {
        self.submitted.insert(job);
        self.resize(job, self.setup.jobs[job.index()].workers);
    }

    pub fn resize(&mut self, job: JobId, workers: u32) {
        self.assignments.resize(&mut self.slots, job, workers);
        self.round_due = true;
    }

    /// The workers that a job has, and one for each executor without a slot.
    pub fn spread(&self, job: JobId) -> u32 {
        let topology = self.assignments.job(job);
        topology.workers + topology.unplaced.len() as u32
    }

    /// Frees this id's slot, and never assigns it again.
    pub fn retire(&mut self, job: JobId, id: u32) {
        self.assignments.retire(&mut self.slots, job, id);
        self.round_due = true;
    }

    pub fn remove(&mut self, job: JobId) {
        self.resize(job, 0);
    }

    /// The next round takes this worker's slot away, and hides its port.
    pub fn report_dead(&mut self, job: JobId, id: u32) {
        self.dead.insert((job, id), true);
        self.round_due = true;
    }

    /// The same for a worker of a supervisor's old id, whose port is not held against the new id.
    pub fn report_orphan(&mut self, job: JobId, id: u32) {
        self.dead.insert((job, id), false);
        self.round_due = true;
    }

    pub fn report_new_id(&mut self, supervisor: SupervisorId) {
        self.new_ids.insert(supervisor);
        self.send_failures.remove(&supervisor);
        self.round_due = true;
    }

    /// The next round places all of the job's workers afresh.
    pub fn rebalance(&mut self, job: JobId) {
        self.rebalancing.insert(job);
        self.round_due = true;
    }

    pub fn report_send_failure(&mut self, supervisor: SupervisorId) {
        *self.send_failures.entry(supervisor).or_default() += 1;
        self.round_due = true;
    }

    /// The truth about a node, which only an oracle hears.
    pub fn set_faulty(&mut self, node: NodeId, faulty: bool) {
        if self.strategy.is_oracle() {
            set_member(&mut self.faulty, node, faulty);
            self.untold.insert(node);
            self.round_due = true;
        }
    }

    /// Loses the blacklist and all that it remembered. Assignments are in ZooKeeper, and stay.
    pub fn restart(&mut self, strategy: Box<dyn Strategy>, events: &mut Vec<Event>) {
        let bans = self.slots.forget_decisions();
        events.extend(bans.into_iter().map(|subject| BanChange::Resumed.event(subject)));
        self.strategy = strategy;
        self.send_failures.clear();
        self.untold = self.faulty.clone();
        self.restarted = true;
        self.round_due = true;
    }

    /// The earliest round that could change anything. A past number means the next round.
    pub fn next_round(&self) -> Option<u64> {
        if self.round_due || self.slots.has_changes() {
            Some(0)
        } else {
            self.strategy.next_round()
        }
    }

    /// Runs a round. Its events come in this order: workers unassigned, strikes, the strategy's
    /// bans and their ends, workers assigned. An error is a broken invariant.
    pub fn round(
        &mut self,
        number: u64,
        reporter: Option<&mut dyn Reporter>,
        events: &mut Vec<Event>,
    ) -> Result<(), String> {
        let input = self.gather_input();
        let mut round = Round {
            number,
            input: &input,
            need: self.assignments.need(),
            slots: &mut self.slots,
            assignments: &self.assignments,
            decisions: Decisions::default(),
        };
        self.strategy.round(&mut round);
        let Decisions { strikes, bans, evictions, evict_banned } = round.decisions;
        let greylist = greylist(&bans);
        let had_greylist = !greylist.is_empty();
        self.placement.set_greylist(greylist);
        self.place(&evictions, evict_banned || self.setup.blacklist.evict);

        let start = events.len();
        self.assignments.commit_unassigned(events);
        let unassigned = events.len() > start;
        events.extend(strikes);
        events.extend(bans.iter().map(|(subject, change)| change.event(*subject)));
        let start = events.len();
        self.assignments.commit_assigned(&self.slots, events)?;
        // Storm's placement can take several rounds to come to rest. A job that waits may also fare
        // differently once the greylist is gone.
        self.round_due = unassigned || events.len() > start || had_greylist;

        for death in &input.deaths {
            self.slots.update(death.slot.supervisor, |state| state.hidden = Ports::NONE);
        }
        if let Some(reporter) = reporter {
            let at = self.origin + self.setup.timing.monitor_every * number as i64;
            let cluster = &self.setup.cluster;
            for (subject, change) in bans {
                let host = &cluster.node(cluster.host_of(subject.supervisor)).name;
                reporter.report(&Report { at, host, subject, change });
            }
        }
        Ok(())
    }

    fn gather_input(&mut self) -> RoundInput {
        let mut deaths = Vec::new();
        for ((job, id), hides) in take(&mut self.dead) {
            let Some(slot) = self.assignments.job(job).slot_of(id) else { continue };
            self.assignments.vacate(&mut self.slots, slot, UnassignCause::Dead);
            self.slots.update(slot.supervisor, |state| state.hidden.set(slot.port, hides));
            let node = self.setup.cluster.host_of(slot.supervisor);
            deaths.push(Death { job, id, slot, node, rack: self.setup.cluster.node(node).rack });
        }
        for job in take(&mut self.rebalancing) {
            for slot in Vec::from_iter(self.assignments.slots_of(job)) {
                self.assignments.vacate(&mut self.slots, slot, UnassignCause::Repacked);
            }
        }
        let mut changes = self.slots.take_changes();
        if take(&mut self.restarted) {
            changes.clear();
        }
        let untold = take(&mut self.untold).into_iter();
        RoundInput {
            changes,
            deaths,
            new_ids: take(&mut self.new_ids).into_iter().collect(),
            send_failures: take(&mut self.send_failures).into_iter().collect(),
            faults: untold.map(|node| (node, self.faulty.contains(&node))).collect(),
        }
    }

    fn place(&mut self, evictions: &[(Slot, u8)], evict_banned: bool) {
        let Self { placement, slots, assignments, .. } = self;
        for job in take(&mut self.submitted) {
            placement::pin(
                placement.as_ref(),
                slots,
                assignments,
                job,
                &self.setup.jobs[job.index()].placement,
            );
        }
        placement.schedule(slots, assignments);
        placement::evict(placement.as_mut(), slots, assignments, evictions);
        if evict_banned && slots.free() > 0 {
            let banned: Vec<_> = slots.used_under_ban().map(|slot| (slot, 0)).collect();
            placement::evict(placement.as_mut(), slots, assignments, &banned);
        }
    }

    /// Checks every invariant, at a cost that grows with the cluster.
    pub fn check(&self) -> Result<(), String> {
        self.slots.check()?;
        self.placement.check(&self.slots, &self.assignments)?;
        self.assignments.check(&self.slots)
    }
}

/// The supervisors that a round released. Their order stands for Java's hash order.
fn greylist(bans: &[(Subject, BanChange)]) -> Vec<SupervisorId> {
    let released =
        bans.iter().filter(|(it, change)| *change == BanChange::Released && it.port.is_none());
    released.map(|(subject, _)| subject.supervisor).collect()
}

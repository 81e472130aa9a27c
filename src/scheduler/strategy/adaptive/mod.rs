//! flapsim's own strategy.
//!
//! A worker on a lossy node stalls its job, often for minutes before Nimbus takes it for dead. So
//! this strategy moves workers off a node as soon as it is likely to be lossy. A restart costs a job
//! about the same however many of its workers move, so a job that restarts leaves the lesser
//! suspects too. Suspects are placed last, which unlike a ban leaves their slots on offer.

mod signs;
mod suspects;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;

use super::timers::Timers;
use super::{Strategy, rounds_covering};
use crate::scenario::{Protocol, Setup};
use crate::scheduler::Round;
use crate::sim::{JobId, NodeId, StrikeCause};
use signs::Sign;
use suspects::{REPEATED, Suspects};

/// Places on suspects last, and takes jobs off them that are stalled or restart anyway.
pub(super) struct Adaptive {
    suspects: Suspects,
    ban_length: u64,
    ban_ends: Timers<NodeId>,
    move_workers: bool,
    /// With more nodes than this in trouble, the master is the likelier cause.
    most_troubled: usize,
    /// For each job, whether its supervisors relay its heartbeats.
    relayed: Vec<bool>,
    /// For each job, whether a needless move could use up its restarts.
    has_restart_limit: Vec<bool>,
}

impl Adaptive {
    pub fn new(setup: &Setup) -> Self {
        let (settings, period) = (setup.blacklist.adaptive, setup.timing.monitor_every);
        Self {
            suspects: Suspects::new(&settings, period),
            ban_length: rounds_covering(settings.ban_time, period),
            ban_ends: Timers::default(),
            move_workers: settings.move_workers,
            most_troubled: settings.max_troubled.of(setup.cluster.nodes().len()),
            relayed: setup.jobs.iter().map(|job| job.protocol == Protocol::Storm).collect(),
            has_restart_limit: setup.jobs.iter().map(|job| job.max_restarts.is_some()).collect(),
        }
    }

    fn ban_if_repeated(&mut self, round: &mut Round<'_>, node: NodeId) {
        let incidents = self.suspects.incidents(node);
        if incidents >= REPEATED && self.ban_length > 0 {
            for supervisor in round.cluster().supervisors_on(node) {
                round.ban(supervisor, incidents);
            }
            self.ban_ends.set(node, round.number() + self.ban_length);
        }
    }

    /// The jobs that lost a worker, and those that are likely to be stalled.
    fn jobs_to_move(&self, round: &Round<'_>, signs: &[Sign]) -> BTreeSet<JobId> {
        let cluster = round.cluster();
        let lossy: BTreeSet<_> = (signs.iter())
            .flat_map(|sign| self.suspects.likely_lossy(cluster, sign, round.number()))
            .collect();
        let stalled = (lossy.into_iter().flat_map(|node| cluster.supervisors_on(node)))
            .flat_map(|supervisor| round.workers_on(supervisor).map(|(_, job)| job))
            .filter(|job| !self.has_restart_limit[job.index()]);
        round.deaths().iter().map(|death| death.job).chain(stalled).collect()
    }

    /// Takes those jobs off the suspects, the worst first in case room runs out.
    fn move_jobs(&self, round: &mut Round<'_>, signs: &[Sign]) {
        let mut moves = Vec::new();
        for job in self.jobs_to_move(round, signs) {
            let needs_proof = self.has_restart_limit[job.index()];
            for slot in round.slots_of(job) {
                let suspicion = self
                    .suspects
                    .suspicion(round.cluster(), round.cluster().host_of(slot.supervisor));
                if let Some(refuge) = suspicion.refuge(needs_proof) {
                    moves.push((suspicion.level(), slot, refuge));
                }
            }
        }
        moves.sort_by_key(|(level, ..)| Reverse(*level));
        for (_, slot, refuge) in moves {
            round.evict(slot, refuge);
        }
    }
}

impl Strategy for Adaptive {
    fn round(&mut self, round: &mut Round<'_>) {
        let now = round.number();
        while let Some(node) = self.ban_ends.pop_due(now) {
            for supervisor in round.cluster().supervisors_on(node) {
                round.resume(supervisor);
            }
        }

        self.suspects.age(round.cluster(), now);
        let signs = signs::read(round, &self.relayed);
        for sign in &signs {
            self.suspects.note(sign, now);
            let incidents = self.suspects.incidents(sign.node);
            round.strike(sign.supervisor, sign.cause, incidents.into(), REPEATED.into());
        }
        let racks = signs.iter().filter(|sign| sign.could_be_network).map(|sign| sign.rack);
        for rack in racks.sorted().dedup() {
            if self.suspects.weigh_rack(round.cluster(), rack, now) {
                for node in round.cluster().nodes_in(rack).to_vec() {
                    let incidents = self.suspects.incidents(node);
                    for supervisor in
                        round.cluster().supervisors_on(node).filter(|_| incidents == 0)
                    {
                        round.strike(supervisor, StrikeCause::Rack, 0.0, REPEATED.into());
                    }
                }
            }
        }
        for node in self.suspects.take_changed(round.cluster()) {
            let level = self.suspects.suspicion(round.cluster(), node).level();
            for supervisor in round.cluster().supervisors_on(node) {
                round.place_last(supervisor, level);
            }
        }

        if self.suspects.troubled() <= self.most_troubled {
            for sign in &signs {
                self.ban_if_repeated(round, sign.node);
            }
            if self.move_workers {
                self.move_jobs(round, &signs);
            }
        }
        round.release_on_shortage();
    }

    fn next_round(&self) -> Option<u64> {
        self.suspects.next_round().into_iter().chain(self.ban_ends.next()).min()
    }
}

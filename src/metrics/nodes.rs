//! What happens to each node: faults, absences and bans.

use std::collections::{BTreeMap, BTreeSet};

use super::gauge::Gauge;
use super::totals::Totals;
use super::{Metric, NodeOutcome};
use crate::scenario::{Effect, Setup};
use crate::sim::{Event, NodeId, Span, SupervisorId, Time};

#[derive(Debug, Default)]
struct NodeTotals {
    outcome: NodeOutcome,
    /// The faults on the node, not counting background ones.
    faults: u32,
    /// A node that has left, or is drained, is neither absent nor wasted.
    times_outside: u32,
    absent_supervisors: u32,
    banned_supervisors: u32,
    banned_ports: u32,
    faulty: Gauge,
    absence: Gauge,
    banned: Gauge,
    waste: Gauge,
}

pub(super) struct NodeMeter<'a> {
    setup: &'a Setup,
    /// A node has an entry only once something has happened to it.
    nodes: Vec<Option<Box<NodeTotals>>>,
    absent: BTreeSet<SupervisorId>,
    /// How many bans each banned supervisor is under, and when that last changed.
    bans: BTreeMap<SupervisorId, u32>,
    bans_changed_at: Time,
    peak_banned: usize,
}

impl<'a> NodeMeter<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        let nodes = setup.cluster.nodes().len();
        Self {
            setup,
            nodes: std::iter::repeat_with(|| None).take(nodes).collect(),
            absent: BTreeSet::new(),
            bans: BTreeMap::new(),
            bans_changed_at: Time::ZERO,
            peak_banned: 0,
        }
    }

    pub fn observe(&mut self, now: Time, event: &Event) {
        let host = |supervisor| self.setup.cluster.host_of(supervisor);
        let counts = |fault: u32| !self.setup.faults[fault as usize].background;
        let drains = |fault: u32| self.setup.faults[fault as usize].effect == Effect::Drain;
        match *event {
            Event::FaultStarted { fault, node: Some(node), .. } if counts(fault) => {
                self.change(now, node, |it| it.faults += 1)
            }
            Event::FaultEnded { fault, node: Some(node) } if counts(fault) => {
                self.change(now, node, |it| it.faults -= 1)
            }
            Event::FaultStarted { fault, node: Some(node), .. } if drains(fault) => {
                self.change(now, node, |it| it.times_outside += 1)
            }
            Event::FaultEnded { fault, node: Some(node) } if drains(fault) => {
                self.change(now, node, |it| it.times_outside -= 1)
            }
            Event::NodeRemoved { node } => self.change(now, node, |it| it.times_outside += 1),
            Event::SupervisorAbsent { supervisor } => {
                self.absent.insert(supervisor);
                self.change(now, host(supervisor), |entry| {
                    entry.absent_supervisors += 1;
                    entry.outcome.expiries += u32::from(entry.times_outside == 0);
                });
            }
            // A node that joins late becomes present without having been absent.
            Event::SupervisorPresent { supervisor } if self.absent.remove(&supervisor) => {
                self.change(now, host(supervisor), |entry| entry.absent_supervisors -= 1);
            }
            Event::WorkerAssigned { slot, .. } if now > Time::ZERO => {
                self.change(now, host(slot.supervisor), |it| it.outcome.assignments += 1)
            }
            Event::WorkerFailed { slot, .. } => {
                self.change(now, host(slot.supervisor), |it| it.outcome.worker_failures += 1)
            }
            Event::Banned { supervisor, port } => self.count_ban(now, supervisor, port, 1),
            Event::Resumed { supervisor, port } | Event::Released { supervisor, port } => {
                self.count_ban(now, supervisor, port, -1)
            }
            _ => {}
        }
    }

    pub fn finish(self, horizon: Time, totals: &mut Totals) -> Vec<NodeOutcome> {
        totals.add(Metric::PeakBanned, self.peak_banned.max(self.bans.len()) as f64);
        let close = |(node, entry): (NodeId, Option<Box<NodeTotals>>)| {
            let entry = entry?;
            let [faulty, absence, banned] = [entry.faulty, entry.absence, entry.banned]
                .map(|it| Span::from_seconds(it.seconds(horizon)));
            totals.add(Metric::SupervisorExpiries, entry.outcome.expiries.into());
            totals.add(Metric::SupervisorAbsence, absence.seconds());
            totals.add(Metric::Bans, entry.outcome.bans.into());
            totals.add(Metric::HealthyBans, entry.outcome.healthy_bans.into());
            totals.add(Metric::WastedCapacity, entry.waste.seconds(horizon));
            Some(NodeOutcome { node, faulty, absence, banned, ..entry.outcome })
        };
        (0..).map(NodeId).zip(self.nodes).filter_map(close).collect()
    }

    fn count_ban(&mut self, now: Time, supervisor: SupervisorId, port: Option<u8>, change: i32) {
        // A ban that is lifted in the round that made it adds nothing to the peak.
        if std::mem::replace(&mut self.bans_changed_at, now) < now {
            self.peak_banned = self.peak_banned.max(self.bans.len());
        }
        let bans = self.bans.entry(supervisor).or_default();
        *bans = bans.strict_add_signed(change);
        if *bans == 0 {
            self.bans.remove(&supervisor);
        }
        self.change(now, self.setup.cluster.host_of(supervisor), |entry| {
            let banned = if port.is_some() {
                &mut entry.banned_ports
            } else {
                &mut entry.banned_supervisors
            };
            *banned = banned.strict_add_signed(change);
            entry.outcome.bans += u32::from(change > 0);
            entry.outcome.healthy_bans +=
                u32::from(change > 0 && entry.faults == 0 && entry.times_outside == 0);
        });
    }

    fn change(&mut self, now: Time, node: NodeId, change: impl FnOnce(&mut NodeTotals)) {
        let entry = self.nodes[node.index()].get_or_insert_default();
        change(entry);
        let (is_faulty, is_member) = (entry.faults > 0, entry.times_outside == 0);
        // A ban on one supervisor closes its whole host.
        let host = self.setup.cluster.node(node);
        let closed = if entry.banned_supervisors > 0 {
            host.slots * host.supervisors
        } else {
            entry.banned_ports
        };
        let while_that = |holds: bool, level: u32| if holds { level.into() } else { 0 };
        entry.faulty.set(now, is_faulty.into());
        entry.banned.set(now, (entry.banned_supervisors + entry.banned_ports > 0).into());
        entry.absence.set(now, while_that(is_member, entry.absent_supervisors));
        entry.waste.set(now, while_that(is_member && !is_faulty, closed));
    }
}

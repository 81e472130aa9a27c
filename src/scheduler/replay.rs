//! Lets recordings of Storm drive the blacklist and placement, each by itself. Not a stable API.

use std::sync::Arc;

use itertools::Itertools;

use super::assignments::{Assignments, Topology, Worker};
use super::placement::{EvenScheduler, Placement};
use super::round::{Decisions, RoundInput};
use super::slots::{Amount, Slots};
use super::strategy::Storm;
use super::{BanChange, Ports, Round, Strategy};
use crate::scenario::{Blacklist, Cluster, Node, Resources};
use crate::sim::{JobId, RackId, Slot, Span, SupervisorId, Time};

/// Supervisors by their position in a recording, which need not keep a host's together.
struct Supervisors {
    slots: Slots,
    ids: Vec<SupervisorId>,
    tie_order: Vec<u64>,
}

impl Supervisors {
    /// Every supervisor starts absent. `names` decide ties in placement.
    fn new(hosts: &[&str], names: &[&str]) -> Self {
        let nodes = hosts.iter().sorted().dedup_with_count().map(|(count, name)| Node {
            name: (*name).into(),
            rack: RackId(0),
            supervisors: count as u32,
            slots: 0,
            capacity: Resources::default(),
            joins_at: Some(Time::ZERO),
            leaves_at: None,
        });
        let cluster = Arc::new(Cluster::new(nodes.collect(), vec![String::new()]));
        let mut ids = vec![SupervisorId(0); hosts.len()];
        for (id, position) in (0..).zip((0..hosts.len()).sorted_by_key(|&at| hosts[at])) {
            ids[position] = SupervisorId(id);
        }
        let mut tie_order = vec![0; names.len()];
        for (key, position) in (0..).zip((0..names.len()).sorted_by_key(|&at| names[at])) {
            tie_order[ids[position].index()] = key;
        }
        Self { slots: Slots::new(cluster), ids, tie_order }
    }

    fn position(&self, supervisor: SupervisorId) -> usize {
        self.ids.iter().position(|id| *id == supervisor).expect("every id has a position")
    }
}

/// One supervisor as a round finds it. Ports are bit masks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offer {
    pub ports: Option<u128>,
    pub used: u128,
    pub spare: Resources,
    pub failed_sends: u32,
}

/// One supervisor as a round leaves it.
#[derive(Clone, Copy, Debug, Default)]
pub struct BanStatus {
    pub banned: bool,
    pub ban_end: Option<u64>,
    pub host_banned: bool,
    pub released: bool,
    pub reported_strikes: Option<u32>,
    pub known: Option<u128>,
}

/// Storm's strategy on a cluster whose use is dictated.
pub struct BlacklistReplay {
    supervisors: Supervisors,
    strategy: Storm,
}

impl BlacklistReplay {
    pub fn new(settings: &Blacklist, period: Span, hosts: &[&str]) -> Self {
        Self { supervisors: Supervisors::new(hosts, &[]), strategy: Storm::new(settings, period) }
    }

    pub fn round(
        &mut self,
        number: u64,
        offers: &[Offer],
        slots_needed: u64,
        needed: Resources,
    ) -> Vec<BanStatus> {
        let Supervisors { slots, ids, .. } = &mut self.supervisors;
        let mut input = RoundInput::default();
        for (&id, offer) in ids.iter().zip(offers) {
            slots.update(id, |state| {
                state.present = offer.ports.is_some();
                state.offered = Ports(offer.ports.unwrap_or(0));
                state.used = Ports(offer.used);
                state.spare = offer.spare;
            });
            input
                .send_failures
                .extend((offer.failed_sends > 0).then_some((id, offer.failed_sends)));
        }
        input.changes = slots.take_changes();
        let mut round = Round {
            number,
            input: &input,
            need: Amount {
                slots: slots_needed,
                cpu: needed.cpu.into(),
                memory: needed.memory.into(),
            },
            slots,
            assignments: &Assignments::default(),
            decisions: Decisions::default(),
        };
        self.strategy.round(&mut round);
        let changes = round.decisions.bans;

        let status = |&id: &SupervisorId| {
            let state = slots.get(id);
            let mut own = changes.iter().filter(|(subject, _)| subject.supervisor == id);
            BanStatus {
                banned: state.banned,
                ban_end: self.strategy.ban_end(id.into()),
                host_banned: state.host_banned,
                released: own.clone().any(|(_, change)| *change == BanChange::Released),
                reported_strikes: own.find_map(|(_, change)| match change {
                    BanChange::Banned { strikes } => Some(*strikes),
                    _ => None,
                }),
                known: self.strategy.known(id, state.visible()).map(|ports| ports.0),
            }
        };
        ids.iter().map(status).collect()
    }
}

/// A supervisor for [`place`].
pub struct SupervisorDetails<'a> {
    pub id: &'a str,
    pub host: &'a str,
    /// `None` if it is absent.
    pub ports: Option<u128>,
    pub banned: bool,
}

/// A supervisor's position, and a port's.
pub type WorkerSlot = (usize, u8);

/// One topology's assignment.
#[derive(Debug, PartialEq, Eq)]
pub struct SchedulerAssignment {
    /// Each executor's slot.
    pub executors: Vec<Option<WorkerSlot>>,
    /// The workers torn down, in order. Going in: those to choose where hash order would.
    pub freed: Vec<WorkerSlot>,
}

/// One call of Storm's `DefaultScheduler`.
pub fn place(
    details: &[SupervisorDetails<'_>],
    before: &[SchedulerAssignment],
) -> Result<Vec<SchedulerAssignment>, String> {
    let (hosts, names): (Vec<_>, Vec<_>) =
        details.iter().map(|supervisor| (supervisor.host, supervisor.id)).unzip();
    let mut supervisors = Supervisors::new(&hosts, &names);
    let Supervisors { slots, ids, tie_order } = &mut supervisors;
    for (&id, supervisor) in ids.iter().zip(details) {
        slots.update(id, |state| {
            state.present = supervisor.ports.is_some();
            state.offered = Ports(supervisor.ports.unwrap_or(0));
            state.banned = supervisor.banned;
        });
    }
    let slot = |&(position, port): &WorkerSlot| Slot { supervisor: ids[position], port };
    let topologies = before.iter().map(|_| Topology::new(true, Resources::default()));
    let mut assignments = Assignments::new(topologies.collect());
    for (job, assignment) in (0..).map(JobId).zip(before) {
        assignments.resize(slots, job, assignment.executors.len() as u32);
        for recorded_slot in assignment.executors.iter().flatten().sorted().dedup() {
            let sharing =
                assignment.executors.iter().positions(|other| *other == Some(*recorded_slot));
            let executors = sharing.map(|id| id as u32).collect();
            assignments.occupy(slots, slot(recorded_slot), Worker { job, executors });
        }
    }

    let goes_first = |job: JobId, held| before[job.index()].freed.iter().map(slot).contains(&held);
    let mut scheduler = EvenScheduler::new(tie_order.clone());
    let trimmed = scheduler.trim_and_fill(slots, &mut assignments, goes_first);
    scheduler.check(slots)?;
    slots.check()?;
    assignments.check(slots)?;

    let recorded_slot = |slot: Slot| (supervisors.position(slot.supervisor), slot.port);
    let after = (0..).map(JobId).zip(before).map(|(job, assignment)| {
        let ids = 0..assignment.executors.len() as u32;
        let freed = trimmed.iter().filter(|(owner, _)| *owner == job);
        SchedulerAssignment {
            executors: ids.map(|id| assignments.job(job).slot_of(id).map(recorded_slot)).collect(),
            freed: freed.map(|(_, slot)| recorded_slot(*slot)).sorted().collect(),
        }
    });
    Ok(after.collect())
}

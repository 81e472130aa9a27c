//! Lets recordings of Storm drive the blacklist and placement, each by itself. Not a stable API.

use std::sync::Arc;

use itertools::Itertools;

use super::assignments::{Assignments, Shortage, Topology, Worker};
use super::placement::{EvenScheduler, Placement, Precedence, ResourceAwareScheduler};
use super::round::{Decisions, RoundInput};
use super::slots::{Amount, Slots};
use super::strategy::Storm;
use super::{BanChange, Ports, Round, Strategy};
use crate::scenario::{Blacklist, Cluster, Node, Resources};
use crate::sim::{JobId, RackId, Slot, Span, SupervisorId, Time, UnassignCause};

/// Supervisors by their position in a recording, which need not keep a host's together.
struct Supervisors {
    slots: Slots,
    ids: Vec<SupervisorId>,
    tie_order: Vec<u64>,
}

impl Supervisors {
    /// Every supervisor starts absent. `names` decide ties in placement. Without `racks`, all
    /// hosts share one.
    fn new(hosts: &[&str], names: &[&str], racks: &[&str]) -> Self {
        let rack_of = |position: usize| racks.get(position).copied().unwrap_or_default();
        let rack_names = (0..hosts.len()).map(rack_of).unique().collect_vec();
        let sites = hosts.iter().enumerate().map(|(at, host)| (host, rack_of(at))).sorted();
        let nodes = sites.dedup_with_count().map(|(count, (name, rack))| Node {
            name: (*name).into(),
            rack: RackId(rack_names.iter().take_while(|other| **other != rack).count() as u32),
            supervisors: count as u32,
            slots: 0,
            capacity: Resources::default(),
            joins_at: Some(Time::ZERO),
            leaves_at: None,
        });
        let racks = rack_names.iter().map(|&name| name.into()).collect();
        let cluster = Arc::new(Cluster::new(nodes.collect(), racks));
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
        Self {
            supervisors: Supervisors::new(hosts, &[], &[]),
            strategy: Storm::new(settings, period),
        }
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
                state.capacity = offer.spare;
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
    let mut supervisors = Supervisors::new(&hosts, &names, &[]);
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
    let mut assignments = Assignments::new(topologies.collect(), Shortage::default());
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
    scheduler.check(slots, &assignments)?;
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

/// A supervisor for [`ResourceAwareReplay`].
pub struct RankedSupervisor<'a> {
    pub id: &'a str,
    pub host: &'a str,
    pub rack: &'a str,
    pub slots: u32,
    pub capacity: Resources,
}

/// A topology for [`ResourceAwareReplay`].
pub struct TopologyDetails<'a> {
    pub id: &'a str,
    pub demand: Resources,
    pub priority: u32,
    pub launched: Time,
}

/// Storm's `ResourceAwareScheduler` on a cluster whose bans are dictated. Supervisors and
/// topologies go by position.
pub struct ResourceAwareReplay {
    supervisors: Supervisors,
    assignments: Assignments,
    scheduler: ResourceAwareScheduler,
}

impl ResourceAwareReplay {
    pub fn new(details: &[RankedSupervisor<'_>], topologies: &[TopologyDetails<'_>]) -> Self {
        let (hosts, names, racks): (Vec<_>, Vec<_>, Vec<_>) =
            details.iter().map(|it| (it.host, it.id, it.rack)).multiunzip();
        let mut supervisors = Supervisors::new(&hosts, &names, &racks);
        for (&id, supervisor) in supervisors.ids.iter().zip(details) {
            supervisors.slots.update(id, |state| {
                state.offered = Ports::lowest(supervisor.slots);
                state.capacity = supervisor.capacity;
            });
        }
        let order = topologies.iter().map(|it| Precedence {
            priority: it.priority,
            launched: Some(it.launched),
            name: it.id,
        });
        let scheduler = ResourceAwareScheduler::new(order, supervisors.tie_order.clone());
        let topologies = topologies.iter().map(|it| Topology::new(false, it.demand)).collect();
        Self {
            supervisors,
            assignments: Assignments::new(topologies, Shortage::default()),
            scheduler,
        }
    }

    pub fn set_supervisor(&mut self, position: usize, present: bool, banned: bool) {
        let Supervisors { slots, ids, .. } = &mut self.supervisors;
        slots.update(ids[position], |state| (state.present, state.banned) = (present, banned));
    }

    pub fn resize(&mut self, topology: usize, workers: u32) {
        self.assignments.resize(&mut self.supervisors.slots, JobId(topology as u32), workers);
    }

    /// One worker of a topology on a supervisor is dead, and the next round lacks its port.
    pub fn report_dead(&mut self, topology: usize, position: usize) -> Result<(), String> {
        let Supervisors { slots, ids, .. } = &mut self.supervisors;
        let slot = (self.assignments.slots_of(JobId(topology as u32)))
            .find(|slot| slot.supervisor == ids[position])
            .ok_or("there is no such worker")?;
        self.assignments.vacate(slots, slot, UnassignCause::Dead);
        slots.update(slot.supervisor, |state| state.hidden.set(slot.port, true));
        Ok(())
    }

    /// Returns the topologies that were evicted.
    pub fn round(&mut self, greylist: &[usize]) -> Result<Vec<usize>, String> {
        let Self { supervisors: Supervisors { slots, ids, .. }, assignments, scheduler } = self;
        scheduler.set_greylist(greylist.iter().map(|&position| ids[position]).collect());
        let evicted = scheduler.take_turns(slots, assignments);
        assignments.commit_unassigned(&mut Vec::new());
        assignments.commit_assigned(slots, &mut Vec::new())?;
        scheduler.check(slots, assignments)?;
        slots.check()?;
        assignments.check(slots)?;
        for &id in ids.iter() {
            slots.update(id, |state| state.hidden = Ports::NONE);
        }
        Ok(evicted.into_iter().map(JobId::index).collect())
    }

    /// The topologies that want workers, in the order of their turns.
    pub fn order(&self) -> Vec<usize> {
        let active =
            self.scheduler.order().iter().filter(|&&job| self.assignments.job(job).wanted > 0);
        active.map(|job| job.index()).collect()
    }

    /// The topologies that lack workers.
    pub fn waiting(&self) -> Vec<usize> {
        self.assignments.needy().iter().map(|job| job.index()).collect()
    }

    /// The supervisor of each of a topology's workers.
    pub fn workers(&self, topology: usize) -> impl Iterator<Item = usize> {
        let slots = self.assignments.slots_of(JobId(topology as u32));
        slots.map(|slot| self.supervisors.position(slot.supervisor))
    }
}

//! One supervisor's state, and how Nimbus and the rest of the world reach it.

use std::collections::BTreeSet;

use super::Workers;
use super::delivery::{Delivery, POLL_EVERY};
use super::download::Download;
use super::launch::Tenant;
use super::processes::Process;
use super::relay::{REPORT_PAUSE, Relay};
use crate::faults::Site;
use crate::net::{Link, Wire};
use crate::sim::{
    Event, JobId, NodeId, Purpose, Slot, Span, StreamKey, SupervisorId, Time, WorkerRef, prefetch,
    prefetch_boxed,
};
use crate::world::engine::{Alarm, Due, World};

#[derive(Debug)]
pub(in crate::world) struct Agent {
    pub(super) id: SupervisorId,
    pub(super) node: NodeId,
    alarm: Alarm,
    /// Puts its periodic work out of step with other supervisors'.
    pub(super) phase: Span,
    /// Its process is past start-up and not paused; and, besides, Nimbus is running.
    pub(super) is_serving: bool,
    is_talking: bool,
    pub(super) link: Link,
    pub(super) delivery: Delivery,
    /// Only in a scenario with Storm jobs.
    pub(super) relay: Option<Box<Relay>>,
    pub(super) tenants: Vec<Tenant>,
    pub(super) processes: Vec<Process>,
    pub(super) downloads: Vec<Download>,
    pub(super) downloaded: BTreeSet<JobId>,
}

impl Agent {
    pub(super) fn slot(&self, port: u8) -> Slot {
        Slot { supervisor: self.id, port }
    }

    fn prefetch(&self) {
        prefetch(self);
        prefetch(&self.tenants[..]);
        prefetch(&self.processes[..]);
        prefetch_boxed(&self.relay);
        self.delivery.prefetch();
    }

    fn restart_calls(&mut self, start: Time) {
        self.delivery.restart(start + self.phase);
        if let Some(relay) = &mut self.relay {
            relay.repeater.restart(start + self.phase / (POLL_EVERY / REPORT_PAUSE));
        }
    }
}

impl World<'_> {
    /// Lets `act` change a supervisor, then follows up on whatever is due. It is taken out of the
    /// world meanwhile, so that both can be borrowed.
    pub(super) fn with_agent(&mut self, id: SupervisorId, act: impl FnOnce(&mut Self, &mut Agent)) {
        let Some(mut agent) = self.agents[id.index()].take() else { return };
        agent.prefetch();
        act(self, &mut agent);
        self.follow_standing(&mut agent);
        for _ in 0..agent.delivery.advance(self.now) {
            self.fail_send(id);
        }
        self.read_plan(&mut agent);
        self.tend_slots(&mut agent);
        self.tend_storm_workers(&mut agent);
        self.note_strays(&agent);
        let wake_at =
            agent.delivery.wake_at().min(self.slots_wake_at(&agent)).min(agent.processes_wake_at());
        agent.alarm.set(&mut self.queue, wake_at.max(self.now), Due::Agent(id));
        self.agents[id.index()] = Some(agent);
    }

    pub(in crate::world) fn update_agent(&mut self, id: SupervisorId) {
        self.with_agent(id, |_, _| {});
    }

    pub(in crate::world) fn wake_agent(&mut self, id: SupervisorId) {
        if self.agents[id.index()].as_mut().is_some_and(|agent| agent.alarm.rings(self.now)) {
            self.update_agent(id);
        }
    }

    /// The supervisor's ZooKeeper client has connected, which a plan may be waiting for.
    pub(in crate::world) fn take_up_plan(&mut self, id: SupervisorId) {
        if self.agents[id.index()].as_mut().is_some_and(|agent| agent.delivery.unread().is_some()) {
            self.update_agent(id);
        }
    }

    /// Nimbus gives a slot to a worker, or takes it away. [`World::push_plan`] must follow.
    pub(in crate::world) fn revise_plan(&mut self, slot: Slot, worker: Option<WorkerRef>) {
        let id = slot.supervisor;
        let mut agent = self.agents[id.index()].take().unwrap_or_else(|| self.new_agent(id));
        let slots = agent.delivery.revise(self.now);
        slots.retain(|(port, _)| *port != slot.port);
        slots.extend(worker.map(|worker| (slot.port, worker)));
        self.agents[id.index()] = Some(agent);
    }

    /// Nimbus knows no address for an absent supervisor, and a dead one refuses the connection.
    pub(in crate::world) fn push_plan(&mut self, id: SupervisorId) {
        let standing = self.standing(id);
        self.with_agent(id, |world, agent| {
            if !(standing.is_present && standing.is_ready) {
                return;
            }
            let key = |purpose| {
                StreamKey::new(world.stage.seed, purpose, id.0.into())
                    .incarnation(agent.delivery.wanted().version)
            };
            let failure = world
                .faults
                .of(Site::Node(agent.node))
                .send_failure
                .or(world.faults.nimbus().send_failure);
            if !agent.is_serving || key(Purpose::SendFailure).stream().hits(failure) {
                world.fail_send(id);
            } else {
                agent.delivery.push(world.now, key(Purpose::AssignmentPush));
            }
        });
    }

    /// Plays a supervisor's heartbeat reports up to now. Returns its Storm assignments, when it last
    /// reported, and whether Nimbus is sure to go on hearing of just those workers until it changes.
    pub(in crate::world) fn hear_reports(
        &mut self,
        id: SupervisorId,
    ) -> (Workers, Option<Time>, bool) {
        let Some(mut agent) = self.agents[id.index()].take() else {
            return (Workers::new(), None, true);
        };
        self.advance_relay(&mut agent);
        let is_storm = |worker: &WorkerRef| self.is_storm(*worker);
        let assigned: Workers = agent
            .delivery
            .wanted()
            .slots
            .iter()
            .map(|&(_, worker)| worker)
            .filter(is_storm)
            .collect();
        let (reported_at, is_sure) = agent.relay.as_ref().map_or((None, true), |relay| {
            let is_fresh = |worker| {
                relay.beating.contains(worker)
                    && self.heard_at(*worker) >= Some(self.now - REPORT_PAUSE)
            };
            let flows = self.stage.shortcuts
                && agent.is_talking
                && agent.link.is_clean()
                && !relay.repeater.is_in_call();
            let is_exact = relay.beating.len() == assigned.len() && assigned.iter().all(is_fresh);
            (relay.reported_at, is_exact && (flows || assigned.is_empty() && !relay.is_carrying()))
        });
        self.agents[id.index()] = Some(agent);
        (assigned, reported_at, is_sure)
    }

    /// These supervisors' reports will be heard in turn. The nearer one is, the more pointers deep
    /// it is fetched, so that none of them is waited for.
    pub(in crate::world) fn prefetch_reports(&self, following: &[SupervisorId]) {
        let agent = |place: usize| self.agents[following.get(place)?.index()].as_deref();
        if let Some(agent) = agent(2) {
            prefetch(agent);
        }
        if let Some(agent) = agent(1) {
            prefetch_boxed(&agent.relay);
            prefetch(agent.delivery.wanted());
        }
        if let Some(relay) = agent(0).and_then(|agent| agent.relay.as_ref()) {
            relay.repeater.prefetch();
            for worker in &relay.beating {
                prefetch(&self.jobs[worker.job.index()].seats[worker.id as usize]);
            }
        }
    }

    pub(super) fn advance_relay(&mut self, agent: &mut Agent) {
        if let Some(relay) = &mut agent.relay {
            relay.advance(self.now, |worker, at| self.jobs[worker.job.index()].hear(worker.id, at));
        }
    }

    pub(super) fn set_link_to_nimbus(&mut self, agent: &mut Agent) {
        let link = self.faults.link_to_nimbus(agent.node);
        if link != agent.link {
            self.advance_relay(agent);
            agent.delivery.set_link(self.now, &link);
            agent.relay.iter_mut().for_each(|relay| relay.repeater.wire.link = link.clone());
            agent.downloads.iter_mut().for_each(|download| download.set_link(link.clone()));
            agent.link = link;
            self.watch(agent);
        }
    }

    /// Has Nimbus look at a supervisor's Storm workers again.
    pub(super) fn watch(&mut self, agent: &Agent) {
        if agent.relay.is_some() {
            self.rounds.watch(agent.id);
        }
    }

    fn is_serving(&self, id: SupervisorId, node: NodeId) -> bool {
        self.standing(id).is_ready && !self.faults.of(Site::Node(node)).paused
    }

    fn follow_standing(&mut self, agent: &mut Agent) {
        let was_serving =
            std::mem::replace(&mut agent.is_serving, self.is_serving(agent.id, agent.node));
        if was_serving && !agent.is_serving {
            agent.downloads.clear();
        }
        let is_talking = agent.is_serving && self.faults.nimbus_runs();
        if std::mem::replace(&mut agent.is_talking, is_talking) != is_talking {
            self.advance_relay(agent);
            agent.restart_calls(if is_talking { self.now } else { Time::NEVER });
            self.watch(agent);
        }
    }

    fn fail_send(&mut self, supervisor: SupervisorId) {
        self.nimbus.report_send_failure(supervisor);
        self.observe(Event::AssignmentSendFailed { supervisor });
    }

    /// Its calls to Nimbus have been going on since its link or its process last changed.
    fn new_agent(&self, id: SupervisorId) -> Box<Agent> {
        let (stage, node) = (&self.stage, self.stage.setup.cluster.host_of(id));
        let link = self.faults.link_to_nimbus(node);
        let key = |purpose| StreamKey::new(stage.seed, purpose, id.0.into());
        let wire = |purpose| Wire::over(link.clone(), key(purpose));
        let is_serving = self.is_serving(id, node);
        let mut agent = Box::new(Agent {
            id,
            node,
            alarm: Alarm::default(),
            phase: key(Purpose::SupervisorPhases).incarnation(1).stream().within(POLL_EVERY),
            is_serving,
            is_talking: is_serving,
            delivery: Delivery::new(wire(Purpose::AssignmentPoll), stage.shortcuts),
            relay: stage
                .has_storm_jobs
                .then(|| Box::new(Relay::new(wire(Purpose::HeartbeatRelay), stage.shortcuts))),
            link,
            tenants: Vec::new(),
            processes: Vec::new(),
            downloads: Vec::new(),
            downloaded: BTreeSet::new(),
        });
        if is_serving {
            let since = self.faults.link_to_nimbus_since(node).max(self.standing(id).since);
            agent.restart_calls(since.unwrap_or(stage.first_round - POLL_EVERY));
        }
        agent
    }
}

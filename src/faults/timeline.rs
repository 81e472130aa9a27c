//! When each fault starts and ends on each target, and when nodes join and leave.

use std::collections::BTreeMap;

use super::changes::{Change, FaultChanges};
use super::data_links::{DataLinks, Impairment};
use super::draws::{self, Drawn, Flapping};
use super::{Condition, FaultState, FaultTarget};
use crate::net::Link;
use crate::scenario::{Crash, Effect, Master, Setup};
use crate::sim::{Event, JobId, NodeId, Purpose, Queue, Span, StreamKey, Time};
use crate::zookeeper::ServerState;

/// The steps of one instant are taken in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    End { target: FaultTarget, number: u32 },
    Toggle { target: FaultTarget, number: u32 },
    Join(NodeId),
    Occur { fault: u32, occurrence: u32 },
    Begin { fault: u32, occurrence: u32, target: FaultTarget },
    Leave(NodeId),
}

/// One occurrence of a fault on one target.
#[derive(Debug)]
struct ActiveFault {
    fault: u32,
    condition: Condition,
    flapping: Option<Flapping>,
    /// When the fault began or, if it flaps, last cut the link.
    began: Time,
}

#[derive(Debug, Default)]
struct TargetState {
    /// Each is numbered by how many faults began on this target before it.
    active: BTreeMap<u32, ActiveFault>,
    begun: u32,
    is_outside_cluster: bool,
    condition: Condition,
    /// A new fault is added to `condition`. After any other change, that must be made anew.
    is_outdated: bool,
    changed_at: Option<Time>,
    last_faulty: Option<Time>,
}

impl TargetState {
    fn combined(&self) -> Condition {
        let base = if self.is_outside_cluster {
            Condition::crashed(Crash::Node)
        } else {
            Condition::default()
        };
        self.active.values().fold(base, |all, fault| all.and(&fault.condition))
    }
}

pub(crate) struct Faults<'a> {
    setup: &'a Setup,
    seed: u64,
    names: Vec<u64>,
    steps: Queue<Step>,
    /// The master's three targets, the jobs, then the nodes. One that no fault has reached has no state.
    targets: Vec<Option<Box<TargetState>>>,
    healthy: TargetState,
    /// The services' conditions, with nodes as the client.
    nimbus: Condition,
    zookeeper: Condition,
    pub data_links: DataLinks,
}

const MASTER_TARGETS: usize = 3;

impl<'a> Faults<'a> {
    pub fn new(setup: &'a Setup, seed: u64) -> Self {
        let nodes = setup.cluster.nodes();
        let mut faults = Self {
            setup,
            seed,
            names: draws::names(&setup.faults),
            steps: Queue::default(),
            targets: std::iter::repeat_with(|| None)
                .take(MASTER_TARGETS + setup.jobs.len() + nodes.len())
                .collect(),
            healthy: TargetState::default(),
            nimbus: Condition::default(),
            zookeeper: Condition::default(),
            data_links: DataLinks::default(),
        };
        for (index, fault) in (0..).zip(&setup.faults) {
            let at = fault.at.draw(&mut faults.key(Purpose::FaultStart, index, 0).stream());
            faults.steps.push(Time::at(at), Step::Occur { fault: index, occurrence: 0 });
        }
        for (id, node) in (0..).map(NodeId).zip(nodes) {
            if let Some(at) = node.joins_at {
                let state = faults.state_mut(FaultTarget::Node(id));
                state.is_outside_cluster = true;
                state.condition = Condition::crashed(Crash::Node);
                faults.steps.push(at, Step::Join(id));
            }
            faults.steps.push(node.leaves_at.unwrap_or(Time::NEVER), Step::Leave(id));
        }
        faults
    }

    /// No target changes before this.
    pub fn next_at(&self) -> Time {
        self.steps.next_at()
    }

    /// Takes every step that is due at `now`.
    pub fn advance(&mut self, now: Time, events: &mut Vec<Event>) -> FaultChanges {
        let mut changed = FaultChanges::default();
        while let Some((_, step)) = self.steps.pop_due(now) {
            if let Some((target, change)) = self.take(now, step, events) {
                changed.add(target, change);
            }
        }
        for target in changed.targets() {
            let state = self.state_mut(target);
            if std::mem::take(&mut state.is_outdated) {
                state.condition = state.combined();
            }
            state.changed_at = Some(now);
        }
        if changed.has_master() {
            [self.nimbus, self.zookeeper] = [Master::Nimbus, Master::ZooKeeper].map(|service| {
                let both = self
                    .of(FaultTarget::Master(service))
                    .and(self.of(FaultTarget::Master(Master::All)));
                Condition { link: both.link.reversed(), ..both }
            });
        }
        changed
    }

    fn of(&self, target: FaultTarget) -> &Condition {
        &self.state(target).condition
    }

    pub fn node(&self, node: NodeId) -> &Condition {
        self.of(FaultTarget::Node(node))
    }

    pub fn job(&self, job: JobId) -> &Condition {
        self.of(FaultTarget::Job(job))
    }

    /// How many ports each supervisor of a node still offers.
    pub fn offered_ports(&self, node: NodeId) -> u32 {
        self.setup.cluster.node(node).slots.saturating_sub(self.node(node).lost_slots)
    }

    pub fn nimbus(&self) -> &Condition {
        &self.nimbus
    }

    /// Whether Nimbus holds rounds and answers calls. Both begin with a read of ZooKeeper.
    pub fn nimbus_serves(&self) -> bool {
        !self.nimbus.paused
            && !self.nimbus.crashes.kills(Crash::Nimbus)
            && self.zookeeper() == ServerState::Running
    }

    pub fn zookeeper(&self) -> ServerState {
        match &self.zookeeper {
            service if service.crashes.kills(Crash::ZooKeeper) => ServerState::Crashed,
            service if service.paused => ServerState::Paused,
            _ => ServerState::Running,
        }
    }

    pub fn link_to_nimbus(&self, node: NodeId) -> Link {
        if self.nimbus_serves() {
            self.felt(self.node(node).link.then(&self.nimbus.link))
        } else {
            Link::cut()
        }
    }

    /// A nearly clean link holds a call up for 3 s about once in a hundred million at most. Where no timeout is
    /// shorter, sessions and calls take it for clean, which spares simulating their packets.
    fn felt(&self, link: Link) -> Link {
        let timing = &self.setup.timing;
        let sessions = timing.supervisor_session.min(timing.worker_session) / 3;
        let shortest = sessions.min(timing.task_timeout - timing.worker_heartbeat);
        if link.is_nearly_clean() && shortest >= Span::from_secs(3) {
            Link::default()
        } else {
            link
        }
    }

    /// When that link last changed.
    pub fn link_to_nimbus_since(&self, node: NodeId) -> Option<Time> {
        let targets = [
            FaultTarget::Node(node),
            FaultTarget::Master(Master::Nimbus),
            FaultTarget::Master(Master::ZooKeeper),
            FaultTarget::Master(Master::All),
        ];
        targets.into_iter().filter_map(|target| self.state(target).changed_at).max()
    }

    /// What a supervisor on `node` meets or, given a `job`, what a worker of it meets there.
    pub fn for_process(&self, node: NodeId, job: Option<JobId>) -> FaultState {
        let node = self.node(node);
        let job = job.map_or(&self.healthy.condition, |job| self.job(job));
        let own = node.link.then(&job.link);
        let link = self.felt(own.then(&self.zookeeper.link));
        FaultState {
            link,
            server: self.zookeeper(),
            paused: node.paused || job.paused,
            cut_off: own.is_cut(),
        }
    }

    /// A job master shares ZooKeeper's host, so only its job's faults lie on its path.
    pub fn for_job_master(&self, job: JobId) -> FaultState {
        FaultState {
            link: self.felt(self.job(job).link.clone()),
            server: self.zookeeper(),
            paused: self.of(FaultTarget::Master(Master::All)).paused,
            cut_off: false,
        }
    }

    pub fn keeps_job_master_down(&self, job: JobId) -> bool {
        let host = self.of(FaultTarget::Master(Master::All));
        self.job(job).crashes.union(host.crashes).kills(Crash::JobMaster)
    }

    /// Whether no fault has been on a node at any time from `since` on.
    pub fn is_healthy_since(&self, node: NodeId, since: Time) -> bool {
        let state = self.state(FaultTarget::Node(node));
        !state.condition.faulty && state.last_faulty.is_none_or(|last| last < since)
    }

    fn index(&self, target: FaultTarget) -> usize {
        match target {
            FaultTarget::Master(master) => master as usize,
            FaultTarget::Job(job) => MASTER_TARGETS + job.index(),
            FaultTarget::Node(node) => MASTER_TARGETS + self.setup.jobs.len() + node.index(),
        }
    }

    fn state(&self, target: FaultTarget) -> &TargetState {
        self.targets[self.index(target)].as_deref().unwrap_or(&self.healthy)
    }

    fn state_mut(&mut self, target: FaultTarget) -> &mut TargetState {
        let index = self.index(target);
        self.targets[index].get_or_insert_default()
    }

    fn key(&self, purpose: Purpose, fault: u32, occurrence: u32) -> StreamKey {
        StreamKey::new(self.seed, purpose, self.names[fault as usize])
            .incarnation(occurrence.into())
    }

    fn take(
        &mut self,
        now: Time,
        step: Step,
        events: &mut Vec<Event>,
    ) -> Option<(FaultTarget, Change)> {
        let mut change = Change::default();
        let target = match step {
            Step::Occur { fault, occurrence } => {
                self.occur(now, fault, occurrence);
                return None;
            }
            // `storm rebalance` fails if no Nimbus answers.
            Step::Begin { fault, .. }
                if self.setup.faults[fault as usize].effect == Effect::Rebalance
                    && !self.nimbus_serves() =>
            {
                return None;
            }
            Step::Begin { fault, occurrence, target } => {
                return Some((target, self.begin(now, fault, occurrence, target, events)));
            }
            Step::End { target, number } => {
                let state = self.state_mut(target);
                let ActiveFault { fault, condition, flapping, began } =
                    state.active.remove(&number)?;
                let is_flap_up = flapping.is_some() && !condition.link.is_cut();
                state.last_faulty = state.last_faulty.max(condition.faulty.then_some(now));
                if !is_flap_up {
                    self.data_links.end(now, target, number, began);
                }
                change.is_rebalanced =
                    self.setup.faults[fault as usize].effect == Effect::Rebalance;
                events.push(Event::FaultEnded { fault, node: target.node() });
                target
            }
            Step::Toggle { target, number } => {
                let ActiveFault { fault, condition, flapping, began } =
                    self.state_mut(target).active.get_mut(&number)?;
                let (fault, node, is_down) = (*fault, target.node(), !condition.link.is_cut());
                condition.link = if is_down { Link::cut() } else { Link::default() };
                events.push(if is_down {
                    Event::LinkDown { fault, node }
                } else {
                    Event::LinkUp { fault, node }
                });
                let interval = flapping.as_mut()?.next_interval(is_down);
                if is_down {
                    *began = now;
                    self.data_links.begin(now, target, number, Impairment::cut());
                } else {
                    let began = *began;
                    self.data_links.end(now, target, number, began);
                }
                self.steps.push(now + interval, step);
                target
            }
            Step::Join(node) | Step::Leave(node) => {
                let leaves = step == Step::Leave(node);
                self.state_mut(FaultTarget::Node(node)).is_outside_cluster = leaves;
                events.push(if leaves {
                    Event::NodeRemoved { node }
                } else {
                    Event::NodeAdded { node }
                });
                FaultTarget::Node(node)
            }
        };
        self.state_mut(target).is_outdated = true;
        Some((target, change))
    }

    fn occur(&mut self, now: Time, index: u32, occurrence: u32) {
        let fault = &self.setup.faults[index as usize];
        let mut timing = self.key(Purpose::FaultTiming, index, occurrence).stream();
        let again = fault.every.map(|every| now + every.draw(&mut timing));
        if let Some(again) =
            again.filter(|again| fault.until.is_none_or(|until| again.elapsed() < until))
        {
            self.steps.push(again, Step::Occur { fault: index, occurrence: occurrence + 1 });
        }
        let targets = self.key(Purpose::FaultTargets, index, occurrence).stream();
        let mut at = now;
        for target in draws::targets(&fault.target, self.setup.cluster.nodes().len(), targets) {
            self.steps.push(at, Step::Begin { fault: index, occurrence, target });
            at += fault.stagger.map_or(Span::ZERO, |stagger| stagger.draw(&mut timing));
        }
    }

    fn begin(
        &mut self,
        now: Time,
        index: u32,
        occurrence: u32,
        target: FaultTarget,
        events: &mut Vec<Event>,
    ) -> Change {
        let fault = &self.setup.faults[index as usize];
        let number = self.state(target).begun;
        let key = self
            .key(Purpose::FaultStrength, index, occurrence)
            .incarnation(StreamKey::pair(occurrence, draws::target_number(target)));
        let mut random = key.stream();
        let Drawn { mut condition, impairment, loss } =
            draws::effect(&fault.effect, now, key, &mut random);
        if let Some(impairment) = impairment {
            self.data_links.begin(now, target, number, impairment);
        }
        events.push(Event::FaultStarted { fault: index, node: target.node(), loss });

        let open_ended = match (&fault.effect, target) {
            (Effect::Crash(Crash::Worker | Crash::JobMaster), _) => Span::ZERO,
            (Effect::Rebalance, FaultTarget::Job(job)) => {
                self.setup.jobs[job.index()].load.message_timeout
            }
            _ => Span::FOREVER,
        };
        let length = fault.length.map_or(open_ended, |length| length.draw(&mut random));
        self.steps.push(now + length, Step::End { target, number });

        let mut flapping = None;
        if let Effect::Flap { up, down, independent } = fault.effect {
            let random = if independent {
                random
            } else {
                self.key(Purpose::Flapping, index, occurrence).stream()
            };
            let intervals =
                flapping.insert(Flapping { up, down, random, needs_phase: independent });
            self.steps.push(now + intervals.next_interval(true), Step::Toggle { target, number });
            events.push(Event::LinkDown { fault: index, node: target.node() });
        }
        let change =
            Change { crashes: condition.crashes, loses_id: fault.new_id, ..Change::default() };
        condition.faulty = !fault.background;
        let state = self.state_mut(target);
        state.begun += 1;
        state.condition = state.condition.and(&condition);
        state.active.insert(number, ActiveFault { fault: index, condition, flapping, began: now });
        change
    }
}

//! A supervisor's slots: from an assignment to a running process, and again if a Storm worker dies.

use super::container::{Container, Monitor};
use super::localizer::Localizer;
use super::{Output, ProcessInput};
use crate::faults::{FaultChanges, FaultTarget};
use crate::net::{Link, Wire};
use crate::scenario::Crash;
use crate::sim::{
    Event, ExitCause, NodeId, Purpose, Slot, Span, StreamKey, SupervisorId, Time, WorkerRef,
};
use crate::storm::{Env, SupervisorAssignments, Workers};

/// `supervisor.worker.start.timeout.secs`. Until then a supervisor does not look whether a worker
/// that has never sent a heartbeat is still there.
const START_TIMEOUT: Span = Span::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SlotState {
    Localizing,
    /// The process will be running at that time.
    Launching(Time),
    Running,
    /// The worker is launched at that time. A Twister2 worker is never launched twice.
    Empty(Time),
}

/// An assignment that the supervisor has taken up.
#[derive(Debug)]
struct LocalAssignment {
    port: u8,
    worker: WorkerRef,
    state: SlotState,
    launches: u32,
    launched_at: Time,
    /// Whether the node was healthy when the last process of this assignment ended.
    ended_healthy: Option<bool>,
}

impl LocalAssignment {
    fn launch_key(&self, env: Env<'_>, purpose: Purpose) -> StreamKey {
        let launch = StreamKey::pair(self.worker.count, self.launches);
        env.run.worker_key(purpose, self.worker).incarnation(launch)
    }

    /// The process is gone, or never came up. `was_up` is whether it had sent a heartbeat.
    fn vacate(&mut self, env: Env<'_>, monitor: Monitor, was_up: bool) {
        let next_check = monitor.check_after(env.now);
        self.state = SlotState::Empty(match env.run.is_storm(self.worker) {
            true if was_up => next_check,
            true => next_check.max(self.launched_at + START_TIMEOUT),
            false => Time::NEVER,
        });
    }
}

#[derive(Debug)]
pub(super) struct Slots {
    supervisor: SupervisorId,
    node: NodeId,
    monitor: Monitor,
    assignments: Vec<LocalAssignment>,
    /// These are in the order of their starts. A Twister2 worker can outlive its assignment.
    containers: Vec<Container>,
    localizer: Localizer,
}

impl Slots {
    pub fn new(supervisor: SupervisorId, node: NodeId, phase: Span) -> Self {
        Self {
            supervisor,
            node,
            monitor: Monitor { phase },
            assignments: Vec::new(),
            containers: Vec::new(),
            localizer: Localizer::default(),
        }
    }

    pub fn wake_at(&self, env: Env<'_>, is_serving: bool) -> Time {
        let is_paused = env.faults.node(self.node).paused;
        let launches = self.assignments.iter().filter_map(|assignment| match assignment.state {
            SlotState::Launching(at) if !is_paused => Some(at),
            SlotState::Empty(at) if is_serving => Some(at),
            _ => None,
        });
        let containers = self.containers.iter().map(|container| container.wake_at(is_serving));
        launches.chain(containers).fold(self.localizer.wake_at(), Time::min)
    }

    /// The Storm workers whose heartbeats the supervisor can pass on to Nimbus.
    pub fn beating(&self, env: Env<'_>) -> Workers {
        let faults = env.faults;
        if faults.node(self.node).loses_heartbeats || faults.nimbus().loses_heartbeats {
            return Workers::new();
        }
        let beating = self.containers.iter().filter(|it| it.is_beating()).map(|it| it.worker);
        beating.filter(|worker| !faults.job(worker.job).loses_heartbeats).collect()
    }

    pub fn set_download_link(&mut self, link: &Link) {
        self.localizer.set_link(link);
    }

    /// Kills the workers that are no longer assigned here, and takes up the new ones.
    pub fn assign(&mut self, env: Env<'_>, new: &SupervisorAssignments, out: &mut Vec<Output>) {
        let is_withdrawn = |old: &mut LocalAssignment| !new.slots.contains(&(old.port, old.worker));
        let withdrawn: Workers =
            self.assignments.extract_if(.., is_withdrawn).map(|old| old.worker).collect();
        for worker in withdrawn {
            self.stop(env, ExitCause::Killed, |container| container.worker == worker, out);
        }
        for &(port, worker) in &new.slots {
            if self.assignments.iter().all(|assignment| assignment.port != port) {
                let needs_files = env.run.is_storm(worker) && !self.localizer.has(worker.job);
                self.assignments.push(LocalAssignment {
                    port,
                    worker,
                    state: if needs_files {
                        SlotState::Localizing
                    } else {
                        SlotState::Empty(env.now)
                    },
                    launches: 0,
                    launched_at: env.now,
                    ended_healthy: None,
                });
            }
        }
    }

    /// Does all that is due now. Workers run on while the supervisor is not serving.
    pub fn advance(&mut self, env: Env<'_>, is_serving: bool, wire: &Wire, out: &mut Vec<Output>) {
        if is_serving {
            self.localize(env, wire);
        } else {
            self.localizer.abort();
        }
        for index in 0..self.assignments.len() {
            let assignment = &mut self.assignments[index];
            if is_serving && matches!(assignment.state, SlotState::Empty(at) if at <= env.now) {
                assignment.launches += 1;
                assignment.launched_at = env.now;
                let mut random = assignment.launch_key(env, Purpose::WorkerStart).stream();
                let start = env.run.setup.timing.worker_start.draw(&mut random);
                assignment.state = SlotState::Launching(env.now + start);
            }
            if matches!(assignment.state, SlotState::Launching(at) if at <= env.now)
                && !env.faults.node(self.node).paused
            {
                self.finish_launch(env, index, out);
            }
        }
        let mut exits = Vec::new();
        for container in &mut self.containers {
            exits.extend(container.advance(env.now, is_serving).map(|why| (container.worker, why)));
        }
        for (worker, cause) in exits {
            self.stop(env, cause, |container| container.worker == worker, out);
        }
        self.containers.iter_mut().for_each(|container| container.report(out));
    }

    pub fn on_faults(&mut self, env: Env<'_>, changes: &FaultChanges, out: &mut Vec<Output>) {
        self.containers
            .iter_mut()
            .for_each(|container| container.on_faults(env, self.monitor, out));
        let offered = env.faults.offered_ports(self.node);
        let on_node =
            changes.crashes(FaultTarget::Node(self.node)).union(env.faults.node(self.node).crashes);
        let crashes = |container: &Container| {
            let on_job = changes.crashes(FaultTarget::Job(container.worker.job));
            on_node.union(on_job).kills(Crash::Worker) || u32::from(container.slot.port) >= offered
        };
        self.stop(env, ExitCause::Crashed, crashes, out);
        if on_node.kills(Crash::Node) {
            for assignment in &mut self.assignments {
                if matches!(assignment.state, SlotState::Launching(_)) {
                    assignment.vacate(env, self.monitor, true);
                }
            }
        }
    }

    pub fn on_twister2_exit(&mut self, env: Env<'_>, worker: WorkerRef) {
        self.containers.retain(|container| container.worker != worker);
        if let Some(assignment) = self.assignments.iter_mut().find(|it| it.worker == worker) {
            assignment.vacate(env, self.monitor, true);
        }
    }

    fn localize(&mut self, env: Env<'_>, wire: &Wire) {
        for waiting in self.assignments.iter().filter(|it| it.state == SlotState::Localizing) {
            self.localizer.request(env, self.supervisor, waiting.worker.job, wire);
        }
        self.localizer.advance(env.now);
        for assignment in &mut self.assignments {
            if assignment.state == SlotState::Localizing
                && self.localizer.has(assignment.worker.job)
            {
                assignment.state = SlotState::Empty(env.now);
            }
        }
    }

    fn finish_launch(&mut self, env: Env<'_>, index: usize, out: &mut Vec<Output>) {
        let assignment = &mut self.assignments[index];
        let worker = assignment.worker;
        let slot = Slot { supervisor: self.supervisor, port: assignment.port };
        let (node, job) = (env.faults.node(self.node), env.faults.job(worker.job));
        let [launch, session] =
            [Purpose::Launch, Purpose::WorkerSession].map(|it| assignment.launch_key(env, it));
        if u32::from(slot.port) >= env.faults.offered_ports(self.node)
            || node.crashes.union(job.crashes).kills(Crash::Worker)
            || launch.stream().hits(node.launch_failure.or(job.launch_failure))
        {
            assignment.vacate(env, self.monitor, false);
            return out.push(Output::Observed(Event::LaunchFailed { worker, slot }));
        }
        assignment.state = SlotState::Running;
        out.push(Output::WorkerStarted {
            worker,
            slot,
            relaunch_healthy: assignment.ended_healthy,
        });
        self.containers.push(if env.run.is_storm(worker) {
            let overdue_at = (assignment.launched_at + START_TIMEOUT).max(env.now);
            let deadline = self.monitor.check_after(overdue_at);
            Container::start_storm(env, worker, slot, session, deadline)
        } else {
            Container::start_twister2(worker, slot, out)
        });
    }

    /// Ends the chosen processes. A Twister2 worker stays listed until its job reports its exit.
    fn stop(
        &mut self,
        env: Env<'_>,
        cause: ExitCause,
        is_chosen: impl Fn(&Container) -> bool,
        out: &mut Vec<Output>,
    ) {
        let input =
            if cause == ExitCause::Crashed { ProcessInput::Crash } else { ProcessInput::Terminate };
        let twister2 = self.containers.iter().filter(|it| !it.is_storm() && is_chosen(it));
        out.extend(twister2.map(|container| Output::Twister2(container.worker, input)));
        for container in self.containers.extract_if(.., |it| it.is_storm() && is_chosen(it)) {
            let Container { worker, slot, .. } = container;
            if let Some(assignment) = self.assignments.iter_mut().find(|it| it.worker == worker) {
                assignment.vacate(env, self.monitor, container.is_up());
                assignment.ended_healthy = Some(env.faults.is_healthy_since(self.node, env.now));
            }
            out.push(Output::WorkerRuns(worker, false));
            out.push(Output::Observed(Event::WorkerExited { worker, slot, cause }));
        }
    }
}

//! A supervisor's slots: from an assignment to a running process, and again if a Storm worker dies.

use super::assignment::{LocalAssignment, SlotState};
use super::container::{Container, Monitor};
use super::localizer::Localizer;
use super::{Output, ProcessInput};
use crate::faults::{FaultChanges, FaultTarget};
use crate::net::{Link, Wire};
use crate::scenario::Crash;
use crate::sim::{Event, ExitCause, NodeId, Purpose, Slot, Span, SupervisorId, Time, WorkerRef};
use crate::storm::{Env, SupervisorAssignments, Workers};

#[derive(Debug)]
pub(super) struct Slots {
    supervisor: SupervisorId,
    node: NodeId,
    monitor: Monitor,
    assignments: Vec<LocalAssignment>,
    /// These are in the order of their starts. A Twister2 worker can outlive its assignment.
    containers: Vec<Container>,
    localizer: Localizer,
    newest_version: u64,
    /// The workers that Nimbus assigned to the supervisor's last id.
    of_old_id: Workers,
}

impl Slots {
    pub fn new(supervisor: SupervisorId, node: NodeId, monitor: Monitor) -> Self {
        Self {
            supervisor,
            node,
            monitor,
            assignments: Vec::new(),
            containers: Vec::new(),
            localizer: Localizer::default(),
            newest_version: 0,
            of_old_id: Workers::new(),
        }
    }

    pub fn wake_at(&self, env: Env<'_>, is_serving: bool) -> Time {
        let is_paused = env.faults.node(self.node).paused;
        let launches = self.assignments.iter().filter_map(|assignment| match assignment.state {
            SlotState::Launching(at) if !is_paused => Some(at),
            SlotState::Empty(at) if is_serving => Some(at),
            _ => None,
        });
        let containers =
            self.containers.iter().map(|container| container.wake_at(env.now, is_serving));
        let overdue = self
            .assignments
            .iter()
            .filter(|_| is_serving)
            .filter_map(|it| it.overdue_at(env, self.monitor));
        launches.chain(overdue).chain(containers).fold(self.localizer.wake_at(), Time::min)
    }

    /// The Storm workers whose heartbeats the supervisor can pass on to Nimbus.
    pub fn reported(&self, env: Env<'_>) -> Workers {
        let with_heartbeat = self.assignments.iter().filter(|it| it.has_heartbeat);
        self.heard(env, with_heartbeat.map(|it| it.worker))
    }

    /// The Storm workers that could send heartbeats to Nimbus themselves.
    pub fn beating(&self, env: Env<'_>) -> Workers {
        self.heard(env, self.containers.iter().filter(|it| it.is_beating()).map(|it| it.worker))
    }

    fn heard(&self, env: Env<'_>, workers: impl Iterator<Item = WorkerRef>) -> Workers {
        let faults = env.faults;
        let are_lost = faults.node(self.node).loses_heartbeats || faults.nimbus().loses_heartbeats;
        workers.filter(|worker| !are_lost && !faults.job(worker.job).loses_heartbeats).collect()
    }

    pub fn set_download_link(&mut self, now: Time, link: &Link) {
        self.localizer.set_link(now, link);
    }

    /// Kills the workers that are no longer assigned here, and takes up the new ones.
    pub fn assign(&mut self, env: Env<'_>, new: &SupervisorAssignments, out: &mut Vec<Output>) {
        // A Twister2 worker is started only once, so stale assignments must not touch it.
        let is_stale = new.version < self.newest_version;
        self.newest_version = self.newest_version.max(new.version);
        let follows = |worker| !is_stale || env.run.is_storm(worker);
        let is_withdrawn = |old: &mut LocalAssignment| {
            follows(old.worker) && !new.slots.contains(&(old.port, old.worker))
        };
        let mut being_killed = Vec::new();
        for old in Vec::from_iter(self.assignments.extract_if(.., is_withdrawn)) {
            if old.state == SlotState::Localizing {
                self.localizer.withdraw(old.worker.job);
            }
            let has_process = matches!(old.state, SlotState::Launching(_) | SlotState::Running);
            being_killed.extend((has_process && env.run.is_storm(old.worker)).then_some(old.port));
            self.stop(env, ExitCause::Killed, |container| container.worker == old.worker, out);
        }
        for &(port, worker) in &new.slots {
            let is_free = self.assignments.iter().all(|assignment| assignment.port != port);
            if is_free && follows(worker) && !self.of_old_id.contains(&worker) {
                let kills = i64::from(being_killed.contains(&port));
                let free_at = env.now + env.run.setup.timing.worker_shutdown * kills;
                self.assignments.push(LocalAssignment::new(env.now, port, worker, free_at));
            }
        }
    }

    /// Each Storm worker that `known` does not list exits once it has read that, which takes `delay`.
    pub fn note_moves(&mut self, env: Env<'_>, known: &SupervisorAssignments, delay: Span) {
        for container in &mut self.containers {
            if !known.slots.contains(&(container.slot.port, container.worker)) {
                container.note_move(env, delay);
            }
        }
    }

    /// Does all that is due now. Workers run on while the supervisor is not serving. An error ends
    /// the supervisor.
    pub fn advance(
        &mut self,
        env: Env<'_>,
        is_serving: bool,
        wire: &Wire,
        out: &mut Vec<Output>,
    ) -> Result<(), ExitCause> {
        let outcome = if is_serving {
            self.localize(env, wire)
        } else {
            self.localizer.abort();
            Ok(())
        };
        for index in 0..self.assignments.len() {
            let assignment = &mut self.assignments[index];
            if is_serving
                && assignment.overdue_at(env, self.monitor).is_some_and(|at| at <= env.now)
            {
                assignment.state = SlotState::Empty(env.now + env.run.setup.timing.worker_shutdown);
                let slot = Slot { supervisor: self.supervisor, port: assignment.port };
                out.push(Output::Observed(Event::LaunchFailed { worker: assignment.worker, slot }));
            }
            if is_serving && matches!(assignment.state, SlotState::Empty(at) if at <= env.now) {
                assignment.launch(env);
            }
            if matches!(assignment.state, SlotState::Launching(at) if at <= env.now)
                && !env.faults.node(self.node).paused
            {
                self.finish_launch(env, index, wire, out);
            }
        }
        let mut exits = Vec::new();
        for container in &mut self.containers {
            let exit = container.advance(env, self.monitor, is_serving);
            exits.extend(exit.map(|cause| (container.worker, cause)));
            let assignment = self.assignments.iter_mut().find(|it| it.worker == container.worker);
            assignment.into_iter().for_each(|it| it.has_heartbeat = container.is_up());
        }
        for (worker, cause) in exits {
            self.stop(env, cause, |container| container.worker == worker, out);
        }
        self.containers.iter_mut().for_each(|container| container.report(env.now, out));
        outcome
    }

    /// The supervisor's process has ended, so the next one will clean up its files.
    pub fn on_supervisor_exit(&mut self) {
        self.localizer.clean_up(|job| self.assignments.iter().any(|it| it.worker.job == job));
    }

    pub fn has_workers(&self) -> bool {
        !self.containers.is_empty()
    }

    /// Ends every worker, those that are starting too.
    pub fn kill_all(&mut self, env: Env<'_>, cause: ExitCause, out: &mut Vec<Output>) {
        self.stop(env, cause, |_| true, out);
        for assignment in &mut self.assignments {
            if matches!(assignment.state, SlotState::Launching(_)) {
                assignment.vacate(env, self.monitor, true);
            }
        }
    }

    /// A supervisor with a new id has no local state, and `published` is not addressed to it.
    pub fn on_new_id(
        &mut self,
        env: Env<'_>,
        published: &SupervisorAssignments,
        out: &mut Vec<Output>,
    ) {
        self.kill_all(env, ExitCause::Killed, out);
        self.assignments.clear();
        self.localizer = Localizer::default();
        self.newest_version = published.version;
        self.of_old_id = published.slots.iter().map(|&(_, worker)| worker).collect();
    }

    pub fn on_faults(&mut self, env: Env<'_>, changes: &FaultChanges, out: &mut Vec<Output>) {
        self.containers
            .iter_mut()
            .for_each(|container| container.on_faults(env, self.monitor, out));
        if env.faults.node(self.node).drained {
            return self.kill_all(env, ExitCause::Killed, out);
        }
        let offered = env.faults.offered_ports(self.node);
        let on_node =
            changes.crashes(FaultTarget::Node(self.node)).union(env.faults.node(self.node).crashes);
        let crashes = |container: &Container| {
            let on_job = changes.crashes(FaultTarget::Job(container.worker.job));
            on_node.union(on_job).kills(Crash::Worker) || u32::from(container.slot.port) >= offered
        };
        if on_node.kills(Crash::Node) {
            self.kill_all(env, ExitCause::Crashed, out);
        } else {
            self.stop(env, ExitCause::Crashed, crashes, out);
        }
    }

    pub fn on_twister2_exit(&mut self, env: Env<'_>, worker: WorkerRef) {
        self.containers.retain(|container| container.worker != worker);
        if let Some(assignment) = self.assignments.iter_mut().find(|it| it.worker == worker) {
            assignment.vacate(env, self.monitor, true);
        }
    }

    fn localize(&mut self, env: Env<'_>, wire: &Wire) -> Result<(), ExitCause> {
        let lacks_files = |localizer: &Localizer, worker: WorkerRef| {
            env.run.is_storm(worker) && !localizer.has(worker.job)
        };
        for waiting in self.assignments.iter().filter(|it| it.state == SlotState::Localizing) {
            if lacks_files(&self.localizer, waiting.worker) {
                self.localizer.request(env, self.supervisor, waiting.worker.job, wire);
            }
        }
        let outcome = self.localizer.advance(env);
        for assignment in &mut self.assignments {
            if assignment.state == SlotState::Localizing
                && !lacks_files(&self.localizer, assignment.worker)
            {
                assignment.state = SlotState::Empty(env.now.max(assignment.port_free_at));
            }
        }
        outcome
    }

    fn finish_launch(&mut self, env: Env<'_>, index: usize, wire: &Wire, out: &mut Vec<Output>) {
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
            let deadline = self.monitor.check_after(assignment.start_deadline(env).max(env.now));
            let times = [deadline, assignment.reachable_at(env)];
            Container::start_storm(env, worker, slot, wire.fork(session), self.monitor, times)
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
                let pause = env.run.setup.timing.worker_shutdown;
                match cause {
                    // A signal is followed by a pause. A hung process needs a second, which forces it.
                    ExitCause::Killed => {
                        let signals = 1 + i64::from(container.is_hung());
                        assignment.state = SlotState::Empty(env.now + pause * signals);
                    }
                    // Any new process would see the same, and exit before its first heartbeat.
                    ExitCause::Replaced => {
                        assignment.state = SlotState::Empty(Time::NEVER);
                        assignment.has_heartbeat = false;
                    }
                    _ => assignment.vacate(env, self.monitor, container.is_up()),
                }
                assignment.ended_healthy = Some(env.faults.is_healthy_since(self.node, env.now));
            }
            out.push(Output::WorkerRuns(worker, false));
            out.push(Output::Observed(Event::WorkerExited { worker, slot, cause }));
        }
    }
}

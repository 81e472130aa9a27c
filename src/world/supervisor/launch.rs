//! A supervisor's slots: from an assignment to a running process, and again if a Storm worker dies.

use super::agent::Agent;
use super::download::Download;
use crate::faults::Site;
use crate::scenario::{Crash, Protocol};
use crate::sim::{Event, ExitCause, Purpose, Span, StreamKey, Time, WorkerRef};
use crate::world::engine::World;

/// `supervisor.monitor.frequency.secs`.
const CHECK_EVERY: Span = Span::from_secs(3);
/// `supervisor.worker.start.timeout.secs`. Until then a supervisor does not look whether a worker
/// that has never sent a heartbeat is still there.
pub(super) const START_TIMEOUT: Span = Span::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SlotState {
    Downloading,
    /// The process will be running at that time.
    Launching(Time),
    Running,
    /// It is launched again at that time, which is never for a Twister2 worker.
    Empty(Time),
}

/// An assignment that the supervisor has taken up.
#[derive(Debug)]
pub(super) struct Tenant {
    pub port: u8,
    pub worker: WorkerRef,
    pub state: SlotState,
    pub launches: u32,
    pub launched_at: Time,
    /// Whether the node was healthy when the last process of this assignment ended.
    pub ended_healthy: Option<bool>,
}

impl Agent {
    /// The supervisor's first look at its slots after `time`.
    pub(super) fn check_after(&self, time: Time) -> Time {
        time.next_on_grid(Time::at(self.phase), CHECK_EVERY)
    }
}

impl World<'_> {
    pub(in crate::world) fn is_storm(&self, worker: WorkerRef) -> bool {
        self.stage.setup.jobs[worker.job.index()].protocol == Protocol::Storm
    }

    /// Before its slots see a plan, a supervisor reads from ZooKeeper about each job in it.
    pub(super) fn read_plan(&mut self, agent: &mut Agent) {
        let (is_serving, is_connected) = (agent.is_serving, self.standing(agent.id).is_connected);
        let Some(plan) = agent
            .delivery
            .unread()
            .take_if(|plan| is_serving && (is_connected || plan.slots.is_empty()))
        else {
            return;
        };
        let is_wanted = |tenant: &mut Tenant| plan.slots.contains(&(tenant.port, tenant.worker));
        for Tenant { worker, .. } in
            agent.tenants.extract_if(.., |tenant| !is_wanted(tenant)).collect::<Vec<_>>()
        {
            self.end_processes(agent, ExitCause::Killed, |process| process.worker == worker);
        }
        for &(port, worker) in &plan.slots {
            if agent.tenants.iter().all(|tenant| tenant.port != port) {
                let needs_files = self.is_storm(worker) && !agent.downloaded.contains(&worker.job);
                let state =
                    if needs_files { SlotState::Downloading } else { SlotState::Empty(self.now) };
                agent.tenants.push(Tenant {
                    port,
                    worker,
                    state,
                    launches: 0,
                    launched_at: self.now,
                    ended_healthy: None,
                });
            }
        }
    }

    pub(super) fn tend_slots(&mut self, agent: &mut Agent) {
        let now = self.now;
        if agent.is_serving && agent.relay.is_some() {
            self.tend_downloads(agent);
        }
        for index in 0..agent.tenants.len() {
            let tenant = &mut agent.tenants[index];
            if matches!(tenant.state, SlotState::Empty(at) if at <= now) && agent.is_serving {
                (tenant.launches, tenant.launched_at) = (tenant.launches + 1, now);
                let ends_at = now + self.stage.setup.timing.worker_start;
                tenant.state = SlotState::Launching(ends_at);
                if !self.is_storm(tenant.worker) {
                    self.jobs[tenant.worker.job.index()].pending.inputs.push(ends_at, ());
                }
            }
            if matches!(tenant.state, SlotState::Launching(at) if at <= now)
                && !self.faults.of(Site::Node(agent.node)).paused
            {
                self.finish_launch(agent, index);
            }
        }
    }

    pub(super) fn slots_wake_at(&self, agent: &Agent) -> Time {
        let is_paused = self.faults.of(Site::Node(agent.node)).paused;
        let slots = agent.tenants.iter().filter_map(|tenant| match tenant.state {
            SlotState::Launching(at) if !is_paused => Some(at),
            SlotState::Empty(at) if agent.is_serving => Some(at),
            _ => None,
        });
        slots.chain(agent.downloads.iter().map(Download::wake_at)).min().unwrap_or(Time::NEVER)
    }

    /// A slot's process is gone, or never came up. `was_up` is whether it had sent a heartbeat.
    pub(super) fn vacate(&self, agent: &mut Agent, worker: WorkerRef, was_up: bool) {
        let next_check = agent.check_after(self.now);
        if let Some(tenant) = agent.tenants.iter_mut().find(|tenant| tenant.worker == worker) {
            let again = if was_up {
                next_check
            } else {
                next_check.max(tenant.launched_at + START_TIMEOUT)
            };
            tenant.state =
                SlotState::Empty(if self.is_storm(worker) { again } else { Time::NEVER });
        }
    }

    fn tend_downloads(&mut self, agent: &mut Agent) {
        let is_waiting = |tenant: &&Tenant| tenant.state == SlotState::Downloading;
        for tenant in agent.tenants.iter().filter(is_waiting) {
            let job = tenant.worker.job;
            if agent.link.is_clean() && agent.downloads.is_empty() {
                agent.downloaded.insert(job);
            } else if agent.downloads.iter().all(|download| download.job != job) {
                let entity = StreamKey::pair(agent.id.0, job.0);
                let key = StreamKey::new(self.stage.seed, Purpose::Download, entity)
                    .incarnation(self.now.elapsed().micros() as u64);
                agent.downloads.push(Download::new(
                    job,
                    self.now,
                    agent.delivery.link().clone(),
                    key,
                ));
            }
        }
        let until = self.disposable_until();
        let done = agent.downloads.extract_if(.., |download| download.advance(self.now, until));
        agent.downloaded.extend(done.map(|done| done.job));
        for tenant in &mut agent.tenants {
            if tenant.state == SlotState::Downloading
                && agent.downloaded.contains(&tenant.worker.job)
            {
                tenant.state = SlotState::Empty(self.now);
            }
        }
    }

    fn finish_launch(&mut self, agent: &mut Agent, index: usize) {
        let Tenant { port, worker, launches, ended_healthy, .. } = agent.tenants[index];
        let (node, job) =
            (self.faults.of(Site::Node(agent.node)), self.faults.of(Site::Job(worker.job)));
        let key = |purpose| {
            self.stage
                .worker_key(purpose, worker)
                .incarnation(StreamKey::pair(worker.count, launches))
        };
        let slot = agent.slot(port);
        if u32::from(port) >= self.offered_ports(agent.node)
            || node.crashes.union(job.crashes).kills(Crash::Worker)
            || key(Purpose::Launch).stream().hits(node.launch_failure.or(job.launch_failure))
        {
            self.vacate(agent, worker, false);
            return self.observe(Event::LaunchFailed { worker, slot });
        }
        let session = key(Purpose::WorkerSession);
        let replaces_healthy =
            ended_healthy.or(self.jobs[worker.job.index()].replaces_healthy(worker));
        self.observe(Event::WorkerStarted {
            worker,
            slot,
            restart: replaces_healthy.is_some(),
            healthy: replaces_healthy == Some(true),
        });
        agent.tenants[index].state = SlotState::Running;
        let overdue_at = agent.tenants[index].launched_at + START_TIMEOUT;
        self.start_process(agent, port, worker, session, overdue_at);
    }
}

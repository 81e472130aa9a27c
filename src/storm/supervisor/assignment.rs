//! An assignment that a supervisor has taken up, and the state of its slot.

use super::container::Monitor;
use crate::sim::{Purpose, Span, StreamKey, Time, WorkerRef};
use crate::storm::Env;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SlotState {
    Localizing,
    /// The process will be running at that time.
    Launching(Time),
    Running,
    /// The worker is launched at that time. A Twister2 worker is never launched twice.
    Empty(Time),
}

#[derive(Debug)]
pub(super) struct LocalAssignment {
    pub port: u8,
    pub worker: WorkerRef,
    pub state: SlotState,
    /// The supervisor reports a Storm worker's last heartbeat, however old, until the next launch.
    pub has_heartbeat: bool,
    /// Whether the node was healthy when the last process of this assignment ended.
    pub ended_healthy: Option<bool>,
    /// The port's last worker is being killed until then.
    pub port_free_at: Time,
    taken_at: Time,
    launches: u32,
    launched_at: Time,
}

impl LocalAssignment {
    pub fn new(now: Time, port: u8, worker: WorkerRef, port_free_at: Time) -> Self {
        Self {
            port,
            worker,
            state: SlotState::Localizing,
            has_heartbeat: false,
            ended_healthy: None,
            port_free_at,
            taken_at: now,
            launches: 0,
            launched_at: now,
        }
    }

    pub fn launch(&mut self, env: Env<'_>) {
        self.launches += 1;
        self.launched_at = env.now;
        self.has_heartbeat = false;
        let mut random = self.launch_key(env, Purpose::WorkerStart).stream();
        self.state =
            SlotState::Launching(env.now + env.run.setup.timing.worker_start.draw(&mut random));
    }

    pub fn launch_key(&self, env: Env<'_>, purpose: Purpose) -> StreamKey {
        let launch = StreamKey::pair(self.worker.count, self.launches);
        env.run.worker_key(purpose, self.worker).incarnation(launch)
    }

    /// Until then a supervisor does not look whether a worker without a heartbeat is still there.
    pub fn start_deadline(&self, env: Env<'_>) -> Time {
        let timing = &env.run.setup.timing;
        let timeout = timing.worker_start_timeout.max(timing.supervisor_worker_timeout);
        self.launched_at + timing.for_job(timeout, env.run.job_of(self.worker))
    }

    /// When the supervisor kills a Storm worker that is still starting, if it will be too slow.
    pub fn overdue_at(&self, env: Env<'_>, monitor: Monitor) -> Option<Time> {
        let SlotState::Launching(running_at) = self.state else { return None };
        let check = monitor.check_after(self.start_deadline(env));
        (env.run.is_storm(self.worker) && check < running_at).then_some(check)
    }

    /// When the last of the job's other workers has read a moved worker's address, on average.
    pub fn reachable_at(&self, env: Env<'_>) -> Time {
        let workers = i64::from(env.run.job_of(self.worker).workers);
        let wait = env.run.setup.timing.worker_refresh * (workers - 1) / workers;
        self.taken_at + if self.worker.count > 0 { wait } else { Span::ZERO }
    }

    /// The process is gone, or never came up. `was_up` is whether it had sent a heartbeat.
    pub fn vacate(&mut self, env: Env<'_>, monitor: Monitor, was_up: bool) {
        let next_check = monitor.check_after(env.now);
        self.state = SlotState::Empty(match env.run.is_storm(self.worker) {
            true if was_up => next_check,
            true => next_check.max(self.start_deadline(env)),
            false => Time::NEVER,
        });
    }
}

//! A worker's process as its supervisor sees it, which Storm calls a container.

use super::{Output, ProcessInput};
use crate::faults::FaultState;
use crate::sim::{ExitCause, Slot, Span, StreamKey, Time, WorkerRef};
use crate::storm::Env;
use crate::storm::worker::Worker;

/// `supervisor.monitor.frequency.secs`.
const CHECK_EVERY: Span = Span::from_secs(3);

/// The times at which a supervisor looks at its slots.
#[derive(Clone, Copy, Debug)]
pub(super) struct Monitor {
    pub phase: Span,
}

impl Monitor {
    pub fn check_after(self, time: Time) -> Time {
        time.next_on_grid(Time::at(self.phase), CHECK_EVERY)
    }
}

#[derive(Debug)]
struct StormProcess {
    worker: Worker,
    /// When the supervisor gives up waiting for a heartbeat, and kills the process.
    deadline: Time,
    /// What the last [`Output::WorkerRuns`] announced.
    was_running: bool,
}

#[derive(Debug)]
pub(super) struct Container {
    pub worker: WorkerRef,
    pub slot: Slot,
    /// A Twister2 worker has none, since its process lives in its job's runtime.
    storm: Option<Box<StormProcess>>,
}

impl Container {
    pub fn start_twister2(worker: WorkerRef, slot: Slot, out: &mut Vec<Output>) -> Self {
        out.push(Output::Twister2(worker, ProcessInput::Start(slot)));
        Self { worker, slot, storm: None }
    }

    /// The worker must be up by `deadline`.
    pub fn start_storm(
        env: Env<'_>,
        worker: WorkerRef,
        slot: Slot,
        session: StreamKey,
        deadline: Time,
    ) -> Self {
        let process = Worker::start(env, session, faults_on(env, worker, slot));
        let deadline = if process.is_up() { Time::NEVER } else { deadline };
        let storm = StormProcess { worker: process, deadline, was_running: false };
        Self { worker, slot, storm: Some(Box::new(storm)) }
    }

    pub fn is_storm(&self) -> bool {
        self.storm.is_some()
    }

    /// Whether a Storm worker has come up, and so has written a heartbeat.
    pub fn is_up(&self) -> bool {
        self.storm.as_ref().is_some_and(|storm| storm.worker.is_up())
    }

    pub fn is_beating(&self) -> bool {
        self.storm.as_ref().is_some_and(|storm| storm.worker.is_beating())
    }

    /// Only a supervisor that is serving enforces the deadline.
    pub fn wake_at(&self, is_serving: bool) -> Time {
        match &self.storm {
            Some(storm) if is_serving => storm.worker.wake_at().min(storm.deadline),
            Some(storm) => storm.worker.wake_at(),
            None => Time::NEVER,
        }
    }

    pub fn on_faults(&mut self, env: Env<'_>, monitor: Monitor, out: &mut Vec<Output>) {
        let Some(storm) = &mut self.storm else {
            return out.push(Output::Twister2(self.worker, ProcessInput::FaultsChanged));
        };
        let was_paused = storm.worker.is_paused();
        storm.worker.on_faults(env, faults_on(env, self.worker, self.slot));
        if storm.worker.is_up() && storm.worker.is_paused() != was_paused {
            let timeout = env.run.setup.timing.supervisor_worker_timeout;
            storm.deadline =
                if was_paused { Time::NEVER } else { monitor.check_after(env.now + timeout) };
        }
    }

    /// Runs a Storm worker up to `now`, and says why it must end, if it must.
    pub fn advance(&mut self, now: Time, is_serving: bool) -> Option<ExitCause> {
        let storm = self.storm.as_mut()?;
        let was_up = storm.worker.is_up();
        let exit = storm.worker.on_timer(now);
        if storm.worker.is_up() && !was_up {
            storm.deadline = Time::NEVER;
        }
        exit.or((is_serving && storm.deadline <= now).then_some(ExitCause::Killed))
    }

    /// Says so if a Storm worker has begun or stopped working.
    pub fn report(&mut self, out: &mut Vec<Output>) {
        if let Some(storm) = &mut self.storm
            && storm.was_running != storm.worker.is_running()
        {
            storm.was_running = !storm.was_running;
            out.push(Output::WorkerRuns(self.worker, storm.was_running));
        }
    }
}

fn faults_on(env: Env<'_>, worker: WorkerRef, slot: Slot) -> FaultState {
    env.faults.for_process(env.run.setup.cluster.host_of(slot.supervisor), Some(worker.job))
}

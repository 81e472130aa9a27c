//! A worker's process as its supervisor sees it, which Storm calls a container.

use super::{Output, ProcessInput};
use crate::faults::FaultState;
use crate::net::Wire;
use crate::sim::{ExitCause, Slot, Span, Time, WorkerRef};
use crate::storm::Env;
use crate::storm::worker::Worker;

/// The times at which a supervisor looks at its slots.
#[derive(Clone, Copy, Debug)]
pub(super) struct Monitor {
    pub phase: Span,
    pub period: Span,
}

impl Monitor {
    pub fn check_after(self, time: Time) -> Time {
        time.next_on_grid(Time::at(self.phase), self.period)
    }
}

#[derive(Debug)]
struct StormProcess {
    worker: Worker,
    /// When the supervisor gives up waiting for a heartbeat, and kills the process.
    deadline: Time,
    /// Until then the job's other workers have not all read its address.
    reachable_at: Time,
    /// When it next looks at its assignment, once that would show that it has been moved.
    sees_move_at: Time,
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

    /// The worker must be up by `deadline`, and is of no use to its job before `reachable_at`.
    pub fn start_storm(
        env: Env<'_>,
        worker: WorkerRef,
        slot: Slot,
        session: Wire,
        monitor: Monitor,
        [deadline, reachable_at]: [Time; 2],
    ) -> Self {
        let process = Worker::start(env, session, faults_on(env, worker, slot));
        let deadline =
            if process.is_up() { beat_deadline(env, worker, monitor, false) } else { deadline };
        let storm = StormProcess {
            worker: process,
            deadline,
            reachable_at,
            sees_move_at: Time::NEVER,
            was_running: false,
        };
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

    pub fn is_hung(&self) -> bool {
        self.storm.as_ref().is_some_and(|storm| storm.worker.is_paused())
    }

    /// A Storm worker's next look at its assignment, which takes `delay`, shows that it has been moved.
    pub fn note_move(&mut self, env: Env<'_>, delay: Span) {
        if let Some(storm) = self.storm.as_mut().filter(|it| it.sees_move_at == Time::NEVER) {
            let refresh = env.run.setup.timing.worker_refresh;
            storm.sees_move_at = env.now.next_on_grid(storm.worker.started_at(), refresh) + delay;
        }
    }

    /// Only a supervisor that is serving enforces the deadline.
    pub fn wake_at(&self, now: Time, is_serving: bool) -> Time {
        let Some(storm) = &self.storm else { return Time::NEVER };
        let timers = [
            is_serving.then_some(storm.deadline),
            (storm.reachable_at > now).then_some(storm.reachable_at),
            storm.worker.is_running().then_some(storm.sees_move_at),
        ];
        timers.into_iter().flatten().fold(storm.worker.wake_at(), Time::min)
    }

    pub fn on_faults(&mut self, env: Env<'_>, monitor: Monitor, out: &mut Vec<Output>) {
        let Some(storm) = &mut self.storm else {
            return out.push(Output::Twister2(self.worker, ProcessInput::FaultsChanged));
        };
        let was_paused = storm.worker.is_paused();
        storm.worker.on_faults(env, faults_on(env, self.worker, self.slot));
        if storm.worker.is_up() && storm.worker.is_paused() != was_paused {
            storm.deadline = beat_deadline(env, self.worker, monitor, !was_paused);
        }
    }

    /// Runs a Storm worker up to now, and says why it must end, if it must.
    pub fn advance(
        &mut self,
        env: Env<'_>,
        monitor: Monitor,
        is_serving: bool,
    ) -> Option<ExitCause> {
        let (now, storm) = (env.now, self.storm.as_mut()?);
        let was_up = storm.worker.is_up();
        let exit = storm.worker.on_timer(now);
        if storm.worker.is_up() && !was_up {
            storm.deadline = beat_deadline(env, self.worker, monitor, false);
        }
        let sees_move = storm.worker.is_running() && storm.sees_move_at <= now;
        exit.or(sees_move.then_some(ExitCause::Replaced))
            .or((is_serving && storm.deadline <= now).then_some(ExitCause::Killed))
    }

    /// Says so if a Storm worker has begun or stopped working.
    pub fn report(&mut self, now: Time, out: &mut Vec<Output>) {
        if let Some(storm) = &mut self.storm
            && storm.was_running != (storm.worker.is_running() && storm.reachable_at <= now)
        {
            storm.was_running = !storm.was_running;
            out.push(Output::WorkerRuns(self.worker, storm.was_running));
        }
    }
}

/// When the supervisor kills a worker that is up, and whose last heartbeat is of now.
fn beat_deadline(env: Env<'_>, worker: WorkerRef, monitor: Monitor, is_hung: bool) -> Time {
    let timing = &env.run.setup.timing;
    let timeout = timing.for_job(timing.supervisor_worker_timeout, env.run.job_of(worker));
    if is_hung || timeout < timing.worker_heartbeat {
        monitor.check_after(env.now + timeout)
    } else {
        Time::NEVER
    }
}

fn faults_on(env: Env<'_>, worker: WorkerRef, slot: Slot) -> FaultState {
    env.faults.for_process(env.run.setup.cluster.host_of(slot.supervisor), Some(worker.job))
}

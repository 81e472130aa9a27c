//! One Twister2 job at work: its processes, each on its own connection to the job's znodes.
//!
//! An input takes effect at once. What follows from it is output when the job next wakes, which is
//! last in the same instant. So the job master sees all the changes of an instant in one view.

mod checkpoints;
mod invariants;
mod launcher;
mod membership;
mod parking;
mod process;
mod processes;
mod shared;
mod timers;

use std::collections::BTreeMap;

use self::parking::Parked;
use self::process::Process;
use self::processes::Processes;
use self::shared::Shared;
use super::protocol::{Command, JobState, Store};
use crate::context::RunContext;
use crate::faults::{FaultChanges, FaultState, FaultTarget, Faults};
use crate::scenario::Crash;
use crate::sim::{Event, ExitCause, JobId, Slot, Time, WorkerRef};
use crate::zookeeper::SessionId;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Output {
    Observed(Event),
    Exited {
        worker: WorkerRef,
        slot: Slot,
        cause: ExitCause,
    },
    /// The worker has written its persistent znode.
    Joined(WorkerRef),
    /// The worker's persistent znode says FAILED.
    MarkedFailed(WorkerRef),
    /// The worker with this id has completed, or has failed for good.
    Finished(u32),
    Resized(u32),
    Ended(JobState),
}

pub(crate) struct Runtime<'a> {
    processes: Processes,
    shared: Shared<'a>,
    /// The process of each assignment, until its exit has been output.
    workers: BTreeMap<WorkerRef, SessionId>,
    parked: Option<Parked>,
    /// When an input came that the job has yet to follow up.
    input_at: Time,
}

impl<'a> Runtime<'a> {
    /// A job whose master starts at `now`.
    pub fn new(run: RunContext<'a>, id: JobId, now: Time) -> Self {
        let shared = Shared::new(run, id, now);
        Self {
            processes: Processes::new(shared.job.workers),
            shared,
            workers: BTreeMap::new(),
            parked: None,
            input_at: Time::NEVER,
        }
    }

    /// Whether every worker is executing the job's code, or has completed.
    pub fn all_run(&self) -> bool {
        self.shared.membership.all_run()
    }

    pub fn store(&self) -> &Store {
        &self.shared.server.store
    }

    pub fn wake_at(&self) -> Time {
        match self.parked {
            Some(parked) => parked.until(),
            None => self.processes.next_at().min(self.shared.launcher.wake_at()).min(self.input_at),
        }
    }

    /// Fires the timers that are due, and then delivers notifications, until the instant has played
    /// out. An error is a broken invariant.
    pub fn on_timer(&mut self, now: Time, out: &mut Vec<Output>) -> Result<(), String> {
        self.unpark(now);
        self.input_at = Time::NEVER;
        self.shared.invariants.begin_instant();
        loop {
            let Self { processes, shared, .. } = self;
            if shared.launcher.wake_at() <= now {
                let id = processes.next_id();
                processes.add(now, Process::start_master(now, id, shared), shared);
            }
            processes.fire_timers(now, shared);
            while let Some((id, watch)) = shared.notifications.pop_front() {
                processes.visit(now, id, shared, |it, shared| it.notify(now, watch, shared));
            }
            while let Some((id, command)) = shared.launcher.next_command() {
                processes.visit(now, id, shared, |it, shared| it.command(now, command, shared));
            }
            shared.invariants.verdict()?;
            if shared.notifications.is_empty() {
                self.parked = Parked::try_park(now, processes, shared);
                if self.parked.is_some() || self.wake_at() > now {
                    break;
                }
            }
        }
        let Shared { run, invariants, server, launcher, membership, outputs, .. } =
            &mut self.shared;
        if !run.shortcuts {
            invariants.check_znodes(&server.store, &self.processes, launcher, membership)?;
        }
        for output in outputs.iter() {
            if let Output::Exited { worker, .. } = output {
                self.workers.remove(worker);
            }
        }
        out.append(outputs);
        Ok(())
    }

    pub fn start_worker(&mut self, now: Time, worker: WorkerRef, slot: Slot, faults: &FaultState) {
        self.begin_input(now);
        let id = self.processes.next_id();
        let process = Process::start_worker(now, id, worker, slot, faults, &mut self.shared);
        self.processes.add(now, process, &mut self.shared);
        self.workers.insert(worker, id);
    }

    /// Sends a termination signal, with a forced kill behind it.
    pub fn terminate_worker(&mut self, now: Time, worker: WorkerRef) {
        self.input(now, self.workers[&worker], |process, shared| process.terminate(now, shared));
    }

    pub fn crash_worker(&mut self, now: Time, worker: WorkerRef) {
        self.crash(now, self.workers[&worker]);
    }

    pub fn on_worker_faults(&mut self, now: Time, worker: WorkerRef, faults: &FaultState) {
        self.set_faults(now, self.workers[&worker], faults);
    }

    /// The faults on the job or on the master's host have changed.
    pub fn on_faults(&mut self, now: Time, faults: &Faults<'_>, changes: &FaultChanges) {
        let job = self.shared.id;
        let (state, is_kept_down) = (faults.for_job_master(job), faults.keeps_job_master_down(job));
        if let Some(id) = self.shared.launcher.process() {
            self.set_faults(now, id, &state);
            let began = changes.crashes_with_master_host(FaultTarget::Job(job));
            if is_kept_down || began.kills(Crash::JobMaster) {
                self.crash(now, id);
            }
        }
        if state.server != self.shared.launcher.faults().server {
            // No supervisor knows of the sessions that have outlived their processes.
            let exited = self.processes.iter().filter(|process| process.has_exited());
            for (id, old) in exited.map(|it| (it.id(), it.faults().clone())).collect::<Vec<_>>() {
                self.set_faults(now, id, &FaultState { server: state.server, ..old });
            }
        }
        self.shared.launcher.set_faults(now, state, is_kept_down);
    }

    /// From now on the workers get through their work at this share of their full speed.
    pub fn set_pace(&mut self, now: Time, pace: f64) {
        if pace != self.shared.pace {
            self.begin_input(now);
            self.shared.pace = pace;
            for &id in self.workers.values() {
                self.processes.visit(now, id, &mut self.shared, |it, _| it.set_pace(now, pace));
            }
        }
    }

    pub fn command(&mut self, now: Time, command: Command) {
        self.begin_input(now);
        self.shared.launcher.queue(command);
    }

    /// The work lost since the last checkpoint. Call this when the job will not execute again.
    pub fn take_lost_work(&mut self) -> Option<Event> {
        self.shared.checkpoints.take_lost_work(self.shared.id)
    }

    fn crash(&mut self, now: Time, id: SessionId) {
        self.input(now, id, |process, shared| process.exit(now, ExitCause::Crashed, shared));
    }

    fn set_faults(&mut self, now: Time, id: SessionId, faults: &FaultState) {
        let Some(process) = self.processes.get_mut(id) else { return };
        if process.faults() != faults && !(self.parked.is_some() && faults.is_harmless()) {
            self.input(now, id, |process, shared| process.set_faults(now, faults, shared));
        } else {
            process.note_harmless_faults(faults);
        }
    }

    fn input(&mut self, now: Time, id: SessionId, act: impl FnOnce(&mut Process, &mut Shared<'a>)) {
        self.begin_input(now);
        self.processes.visit(now, id, &mut self.shared, act);
    }

    fn begin_input(&mut self, now: Time) {
        self.unpark(now);
        self.input_at = now;
    }

    fn unpark(&mut self, now: Time) {
        if let Some(parked) = self.parked.take() {
            parked.unpark(now, &mut self.processes, &mut self.shared);
        }
    }
}

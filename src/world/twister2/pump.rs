//! Carries messages between a job's processes and its znodes, until an instant has played out.

use super::dozing::DOZERS;
use super::host::{JobHost, Notice};
use super::process::{Process, ProcessId, Role};
use crate::sim::{Event, ExitCause, Time, WorkerRef};
use crate::twister2::protocol::{Action, Reply, WorkerInfo};
use crate::zookeeper::Signal;

/// Far more calls than a process makes in one instant, unless the protocol is going in circles.
const CALLS_PER_PROCESS: u64 = 1_000;

impl JobHost<'_> {
    /// Fires the timers that are due, by process, and then delivers notifications in turn. So the
    /// job master sees all the arrivals of an instant in one view.
    pub(super) fn run(&mut self, now: Time) -> Result<(), String> {
        self.unpark(now);
        (self.input_at, self.calls_this_instant) = (Time::NEVER, 0);
        loop {
            if self.seat.restart_at <= now && !self.seat.is_held_down {
                self.start_master(now);
            }
            self.fire_due_timers(now);
            self.deliver_notifications(now);
            self.hand_over_command(now);
            self.audit.verdict()?;
            if self.notifications.is_empty() && (self.try_to_park(now) || self.wake_at() > now) {
                break;
            }
        }
        if !self.stage.shortcuts {
            self.audit_everything()?;
        }
        Ok(())
    }

    /// Brings a process's connection up to `now`, lets `act` touch it, and follows up.
    #[inline]
    pub(super) fn visit(
        &mut self,
        now: Time,
        id: ProcessId,
        act: impl FnOnce(&mut Self, &mut Process),
    ) {
        let Some(mut process) = self.processes[id.index()].take() else { return };
        process.client.prefetch();
        self.rouse(id, &mut process);
        while process.client.advance(now, &mut self.server.for_process(now, id)).is_some() {
            self.pump(now, id, &mut process);
        }
        act(self, &mut process);
        self.pump(now, id, &mut process);
        self.put_back(now, id, process);
    }

    #[inline]
    pub(super) fn put_back(&mut self, now: Time, id: ProcessId, mut process: Box<Process>) {
        self.recount(id, &mut process);
        if matches!(process.role, Role::Gone) && process.client.is_gone() {
            self.population -= 1;
            return self.timers.set(id, Time::NEVER);
        }
        self.timers.set(id, process.wake_at().max(now));
        self.processes[id.index()] = Some(process);
    }

    fn fire_due_timers(&mut self, now: Time) {
        let mut due = std::mem::take(&mut self.due);
        self.timers.list_due(now, &mut due);
        self.prefetch_due(&due);
        for (place, &id) in due.iter().enumerate() {
            self.prefetch_following(due[place + 1..].iter().copied());
            self.visit(now, id, |host, process| host.fire_timers(now, id, process));
        }
        due.clear();
        self.due = due;
    }

    fn deliver_notifications(&mut self, now: Time) {
        while let Some((id, watch)) = self.notifications.pop_front() {
            if id == DOZERS {
                self.notify_dozers(now);
                continue;
            }
            self.prefetch_following(self.notifications.iter().map(|&(id, _)| id));
            self.visit(now, id, |host, process| {
                let ends = &mut host.server.for_process(now, id);
                process.client.notify(now, Reply::Notified(watch), ends);
            });
            self.try_to_doze(now, id);
        }
    }

    fn fire_timers(&mut self, now: Time, id: ProcessId, process: &mut Process) {
        if process.forced_out_at <= now {
            return self.end_process(now, id, process, ExitCause::Killed);
        }
        if process.report.is_some() {
            self.carry_report(now, process);
        }
        if process.own_timer() <= now {
            let context = self.context(now);
            match &mut process.role {
                Role::Worker(runner) => runner.on_timer(context, &mut self.actions),
                Role::Master(master) => master.on_timer(now, &mut self.actions),
                Role::Gone => {}
            }
        }
    }

    /// Carries out a process's actions and hands it its signals, until it has neither.
    #[inline]
    pub(super) fn pump(&mut self, now: Time, id: ProcessId, process: &mut Process) {
        loop {
            if !self.actions.is_empty() {
                let mut actions = std::mem::take(&mut self.actions);
                actions.drain(..).for_each(|action| self.perform(now, id, process, action));
                actions.append(&mut self.actions);
                self.actions = actions;
            }
            self.follow_store(now);
            let context = self.context(now);
            match (self.server.signals.pop_front(), &mut process.role) {
                (Some(Signal::Received(reply)), Role::Worker(runner)) => {
                    runner.on_reply(context, reply, &mut self.actions)
                }
                (Some(Signal::Received(reply)), Role::Master(master)) => {
                    master.on_reply(now, reply, &mut self.actions)
                }
                (Some(Signal::SessionLost), _) => {
                    self.end_process(now, id, process, ExitCause::SessionLost)
                }
                (Some(Signal::CallFailed), _) => {
                    self.end_process(now, id, process, ExitCause::RetriesExhausted)
                }
                (None, _) if self.actions.is_empty() => return,
                _ => {}
            }
        }
    }

    #[inline]
    fn perform(&mut self, now: Time, id: ProcessId, process: &mut Process, action: Action) {
        let ends = &mut self.server.for_process(now, id);
        match action {
            Action::Interrupted { began, work } => {
                if let Some((_, broke_off)) =
                    self.execution.as_mut().filter(|(latest, _)| *latest == began)
                {
                    *broke_off = Some(broke_off.map_or(work, |earlier| earlier.min(work)));
                }
            }
            _ if matches!(process.role, Role::Gone) => {}
            Action::Call(request) => {
                self.calls_this_instant += 1;
                if self.calls_this_instant > CALLS_PER_PROCESS * u64::from(self.population + 100) {
                    return self.audit.breach("the job makes no progress in simulated time".into());
                }
                process.client.call(now, request, ends);
            }
            Action::Exit(exit) => {
                process.client.close(now, ends);
                self.end_process(now, id, process, exit.cause);
            }
            Action::ReportCheckpoint(version) => self.send_report(now, process, version),
            Action::StoreCheckpoint(version) => self.checkpoint = self.checkpoint.max(version),
            Action::CommandRefused => self.finish_command(),
            action => self.audit.worker_acted(process.runner(), &action),
        }
    }

    /// The process ends without a word to ZooKeeper.
    pub(super) fn end_process(
        &mut self,
        now: Time,
        id: ProcessId,
        process: &mut Process,
        cause: ExitCause,
    ) {
        process.resume(now);
        match std::mem::replace(&mut process.role, Role::Gone) {
            Role::Worker(mut runner) => {
                if cause != ExitCause::Completed {
                    runner.interrupt(now, &mut self.actions);
                }
                let info = runner.controller().worker_info();
                self.notices.push(Notice::Exited {
                    process: id,
                    worker: self.worker_ref(info),
                    slot: info.slot,
                    cause,
                });
            }
            Role::Master(_) => {
                self.notices.push(Notice::Observed(Event::JobMasterExited { job: self.id, cause }));
                (self.seat.process, self.seat.has_command) = (None, false);
                if !self.server.store.has_ended() {
                    self.seat.restart_at = now + self.stage.setup.timing.job_master_restart;
                }
            }
            Role::Gone => return,
        }
        (process.forced_out_at, process.report) = (Time::NEVER, None);
        process.client.stop(now);
        self.server.signals.clear();
    }

    pub(super) fn worker_ref(&self, info: WorkerInfo) -> WorkerRef {
        WorkerRef { job: self.id, id: info.id, count: info.count }
    }

    fn hand_over_command(&mut self, now: Time) {
        while let (Some(id), Some(&command), false) =
            (self.seat.process, self.seat.commands.front(), self.seat.has_command)
        {
            if self.seat.around.paused {
                return;
            }
            self.seat.has_command = true;
            self.visit(now, id, |host, process| {
                if let Role::Master(master) = &mut process.role {
                    master.command(now, command, &mut host.actions);
                }
            });
        }
    }

    pub(super) fn finish_command(&mut self) {
        self.seat.commands.pop_front();
        self.seat.has_command = false;
    }
}

//! Carries messages between a job's processes and its znodes, until an instant has played out.

use super::host::{JobHost, Notice};
use super::process::{Process, ProcessId, Report, Role};
use crate::job::{Action, Change, Entry, JobEvent, Record, Reply, Status, WorkerInfo, WorkerState};
use crate::net::{Call, CallPlan, Progress, Wire};
use crate::sim::{BarrierKind, BarrierResult, Event, ExitCause, Purpose, Span, Time, WorkerRef};
use crate::zookeeper::Signal;

const CHECKPOINT_REPORT: CallPlan = CallPlan { round_trips: 1, timeout: Span::from_secs(100) };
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
            self.queue_timers(now);
            while let Some((at, id)) = self.timers.pop_due(now) {
                if let Some(process) =
                    self.processes[id.index()].as_mut().filter(|it| it.queued_for == at)
                {
                    process.queued_for = Time::NEVER;
                    self.visit(now, id, |host, process| host.fire_timers(now, id, process));
                }
            }
            while let Some((id, watch)) = self.notifications.pop_front() {
                self.visit(now, id, |host, process| {
                    let ends = &mut host.server.for_process(now, id);
                    process.client.notify(now, Reply::Notified(watch), ends);
                });
            }
            self.hand_over_command(now);
            self.audit.verdict()?;
            if !self.notifications.is_empty() {
                continue;
            }
            if self.try_to_park(now) {
                break;
            }
            self.queue_timers(now);
            if self.wake_at() > now {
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
        while process.client.advance(now, &mut self.server.for_process(now, id)).is_some() {
            self.pump(now, id, &mut process);
        }
        act(self, &mut process);
        self.pump(now, id, &mut process);
        self.put_back(id, process);
    }

    #[inline]
    pub(super) fn put_back(&mut self, id: ProcessId, mut process: Box<Process>) {
        self.recount(id, &mut process);
        if matches!(process.role, Role::Gone) && process.client.is_gone() {
            self.population -= 1;
            return;
        }
        if !std::mem::replace(&mut process.needs_queueing, true) {
            self.to_queue.push(id);
        }
        self.processes[id.index()] = Some(process);
    }

    /// An entry that comes too early does no harm, so only an earlier time needs a new one.
    fn queue_timers(&mut self, now: Time) {
        for id in self.to_queue.drain(..) {
            let Some(process) = &mut self.processes[id.index()] else { continue };
            process.needs_queueing = false;
            let wake_at = process.wake_at().max(now);
            if wake_at < process.queued_for {
                process.queued_for = wake_at;
                self.timers.push(wake_at, id);
            }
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

    fn worker_ref(&self, info: WorkerInfo) -> WorkerRef {
        WorkerRef { job: self.id, id: info.id, count: info.count }
    }

    /// Holding the marker shows that the session lives, and that the process has not been replaced.
    #[inline]
    fn recount(&mut self, id: ProcessId, process: &mut Process) {
        let counts = process.runner().is_some_and(|runner| {
            let worker = runner.controller().worker_info().id;
            runner.status() == Status::Executing
                && process.is_unhindered
                && self.holders.get(worker as usize) == Some(&Some(id))
                && self.server.store.marker(worker) == Some(id.session())
        });
        self.executing = self.executing + u32::from(counts) - u32::from(process.is_counted);
        process.is_counted = counts;
    }

    fn unseat(&mut self, holder: Option<ProcessId>) {
        if let Some(process) = holder.and_then(|id| self.processes[id.index()].as_mut()) {
            self.executing -= u32::from(std::mem::take(&mut process.is_counted));
        }
    }

    #[inline]
    fn follow_store(&mut self, now: Time) {
        if !self.server.store.has_news() {
            return;
        }
        self.notifications.extend(
            self.server
                .store
                .take_notifications()
                .map(|(session, watch)| (ProcessId::of(session), watch)),
        );
        while let Some(change) = self.server.store.take_change() {
            self.audit.store_changed(now, &self.server.store, &change);
            match change {
                Change::Record { after, .. } => self.follow_record(after),
                Change::Published(entry) => self.follow_event(now, &entry),
                Change::Ended(state) => {
                    self.seat.restart_at = Time::NEVER;
                    self.notices.push(Notice::Ended(state));
                }
            }
        }
    }

    fn follow_record(&mut self, Record { state, info }: Record) {
        let (worker, index) = (self.worker_ref(info), info.id as usize);
        self.holders.resize(self.holders.len().max(index + 1), None);
        let holder = self.server.store.marker(info.id).map(ProcessId::of);
        let before = std::mem::replace(&mut self.holders[index], holder);
        self.unseat(before);
        self.completed += u32::from(state == WorkerState::Completed);
        self.notices.extend(match state {
            WorkerState::Started | WorkerState::Restarted => Some(Notice::Joined(worker)),
            WorkerState::Failed => Some(Notice::MarkedFailed(worker)),
            WorkerState::Completed | WorkerState::FullyFailed => Some(Notice::Finished(info.id)),
            WorkerState::Killed => None,
        });
    }

    fn follow_event(&mut self, now: Time, entry: &Entry) {
        match entry.event {
            JobEvent::JobScaled { size, .. } => {
                self.size = size;
                for holder in self.holders.split_off(self.holders.len().min(size as usize)) {
                    self.unseat(holder);
                }
                self.finish_command();
                self.notices.push(Notice::Resized(size));
            }
            JobEvent::BarrierDone { barrier, result, ref tickets, .. } => {
                let arrivals = tickets
                    .iter()
                    .filter_map(|ticket| self.server.store.arrival(barrier, ticket.id));
                let waited =
                    arrivals.map(|(_, since)| now.max(Time::ZERO) - since.max(Time::ZERO)).sum();
                if (barrier, result, waited)
                    != (BarrierKind::Default, BarrierResult::Success, Span::ZERO)
                {
                    let (job, workers) = (self.id, tickets.len() as u32);
                    self.notices.push(Notice::Observed(Event::BarrierDone {
                        job,
                        barrier,
                        result,
                        workers,
                        waited,
                    }));
                }
                if result == BarrierResult::Success {
                    self.last_success = now;
                }
                if entry.event.init_success().is_some() {
                    self.settle_lost_work();
                    self.execution = Some((entry.index, None));
                }
            }
            _ => {}
        }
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

    fn finish_command(&mut self) {
        self.seat.commands.pop_front();
        self.seat.has_command = false;
    }

    /// A report replaces one that is still on its way.
    fn send_report(&mut self, now: Time, process: &mut Process, version: Span) {
        let Some(info) = process.runner().map(|runner| runner.controller().worker_info()) else {
            return;
        };
        if process.around.link.is_clean() {
            process.report = None;
            return self.deliver_report(info, version);
        }
        let key = self.stage.worker_key(Purpose::Checkpoint, self.worker_ref(info));
        let wire =
            Wire::over(process.around.link.clone(), key.incarnation(now.elapsed().micros() as u64));
        process.report =
            Some(Box::new(Report { call: Call::new(CHECKPOINT_REPORT, now), wire, version }));
    }

    fn carry_report(&mut self, now: Time, process: &mut Process) {
        let info = process.runner().map(|runner| runner.controller().worker_info());
        let (Some(report), Some(info)) = (&mut process.report, info) else { return };
        let mut delivered = false;
        report.call.advance(now, &mut report.wire, &mut |_, progress| {
            delivered |= progress == Progress::Delivered
        });
        if delivered {
            self.deliver_report(info, report.version);
        }
        if delivered || report.call.is_over() {
            process.report = None;
        }
    }

    fn deliver_report(&mut self, worker: WorkerInfo, version: Span) {
        let master = self.seat.process.and_then(|id| self.processes[id.index()].as_deref_mut());
        if let Some(Process { role: Role::Master(master), paused_since: None, .. }) = master {
            master.on_checkpoint(worker, version, &mut self.actions);
        }
    }
}

//! A worker's side of the protocol: joining, following the log, barriers and leaving.
//!
//! It is the counterpart of Twister2's `ZKWorkerController`.

use std::rc::Rc;

use super::{
    Action, Answer, Arrival, CheckpointClient, Exit, JobEvent, ListenerCall, Listeners, LogEntry,
    Query, Reply, Request, Ticket, Watch, WorkerInfo, WorkerState,
};
use crate::sim::{BarrierKind, BarrierResult, ExitCause, Span, Time};

const JOB_POLL: Span = Span::from_millis(300);
/// How long a worker waits for the job znode, and `get_all_workers` for the other workers.
const JOIN_TIMEOUT: Span = Span::from_secs(100);

/// A job's limits; `None` is unlimited.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_restarts: Option<u32>,
    pub max_reexecutes: Option<u32>,
    pub barrier_timeout: Span,
    pub init_barrier_timeout: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitResult {
    Answered(BarrierResult),
    /// No answer came in twice the barrier's timeout.
    LocalTimeout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Reading {
        gives_up: Time,
    },
    Joining,
    /// Joined, and setting its watches.
    Watching,
    Running,
    /// The state is on its way to the server, behind this many other writes.
    Leaving {
        exit: Exit,
        writes_ahead: u8,
    },
    Over,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum WaitPhase {
    Arriving,
    Waiting,
    Departing,
}

#[derive(Clone, Copy, Debug)]
struct Wait {
    barrier: BarrierKind,
    arrival: Arrival,
    phase: WaitPhase,
    result: Option<WaitResult>,
}

#[derive(Debug)]
pub struct Controller {
    info: WorkerInfo,
    phase: Phase,
    /// The next poll for the job znode, or the end of a wait.
    timer: Time,
    all_workers_deadline: Time,
    wait: Option<Wait>,
    waits_begun: u32,
    size: u32,
    /// The last event applied, which carries the roster.
    latest: Option<Rc<LogEntry>>,
    applied: u32,
    is_fetching: bool,
    fetch_again: bool,
    watches_master: bool,
    master_seen: Option<u32>,
    limits: Limits,
    checkpoint_client: Option<CheckpointClient>,
    listeners: Listeners,
}

impl Controller {
    /// Begins to read the job, and then joins it. [`Action::Ready`] says when that is done.
    pub fn initialize(now: Time, info: WorkerInfo, limits: Limits, out: &mut Vec<Action>) -> Self {
        out.push(Action::Call(Request::ReadJob));
        Self {
            info,
            phase: Phase::Reading { gives_up: now + JOIN_TIMEOUT },
            timer: Time::NEVER,
            all_workers_deadline: Time::NEVER,
            wait: None,
            waits_begun: 0,
            size: 0,
            latest: None,
            applied: 0,
            is_fetching: false,
            fetch_again: false,
            watches_master: false,
            master_seen: None,
            limits,
            checkpoint_client: None,
            listeners: Listeners::default(),
        }
    }

    pub fn worker_info(&self) -> WorkerInfo {
        self.info
    }

    pub fn restart_count(&self) -> u32 {
        self.info.count
    }

    pub fn is_restarted(&self) -> bool {
        self.info.count > 0
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The job's size, as far as this worker has followed the log.
    pub fn number_of_workers(&self) -> u32 {
        self.size
    }

    pub fn events_applied(&self) -> u32 {
        self.applied
    }

    pub fn all_joined(&self) -> bool {
        self.latest.as_ref().is_some_and(|entry| entry.all_joined)
    }

    /// The workers that it has heard of, by id.
    pub fn clone_workers(&self) -> Vec<WorkerInfo> {
        self.latest.iter().flat_map(|entry| entry.workers.values().copied()).collect()
    }

    /// The barrier that it is blocked at.
    pub fn waiting_at(&self) -> Option<BarrierKind> {
        self.wait.map(|wait| wait.barrier)
    }

    /// Whether it has joined, and has not begun to leave.
    #[inline]
    pub fn is_running(&self) -> bool {
        self.phase == Phase::Running
    }

    pub fn listeners(&mut self) -> &mut Listeners {
        &mut self.listeners
    }

    pub fn checkpoint_client(&self) -> Option<CheckpointClient> {
        self.checkpoint_client
    }

    pub fn set_checkpoint_client(&mut self, client: CheckpointClient) {
        self.checkpoint_client = Some(client);
    }

    /// Asks about the other workers. The answer comes as [`Action::Answered`].
    pub fn query(&self, query: Query, out: &mut Vec<Action>) {
        out.push(match (query, &self.latest) {
            (Query::WorkerInfo(id), Some(entry)) if entry.all_joined => {
                Action::Answered(Box::new(Answer::Info(entry.workers.get(&id).copied())))
            }
            _ => Action::Call(Request::Query(query)),
        });
    }

    /// Answers with every worker once all have joined, or with a timeout.
    pub fn get_all_workers(&mut self, now: Time, out: &mut Vec<Action>) {
        self.all_workers_deadline = now + JOIN_TIMEOUT;
        self.answer_all_workers(out);
    }

    pub fn wait_on_barrier(&mut self, out: &mut Vec<Action>) {
        self.wait_on(BarrierKind::Default, self.limits.barrier_timeout, false, out);
    }

    pub fn wait_on_init_barrier(&mut self, out: &mut Vec<Action>) {
        self.wait_on(BarrierKind::Init, self.limits.init_barrier_timeout, false, out);
    }

    /// Begins a wait, which ends with [`Action::WaitEnded`].
    #[inline]
    pub fn wait_on(
        &mut self,
        barrier: BarrierKind,
        timeout: Span,
        is_final: bool,
        out: &mut Vec<Action>,
    ) {
        self.waits_begun += 1;
        let ticket = Ticket { id: self.info.id, count: self.info.count, wait: self.waits_begun };
        let arrival = Arrival { ticket, timeout, is_final };
        self.wait = Some(Wait { barrier, arrival, phase: WaitPhase::Arriving, result: None });
        out.push(Action::Call(Request::Arrive(barrier, arrival)));
    }

    /// Writes a last state and exits. A process that has not asked to join just exits.
    pub fn update_worker_status(
        &mut self,
        state: WorkerState,
        cause: ExitCause,
        out: &mut Vec<Action>,
    ) {
        let is_writing = match self.phase {
            Phase::Reading { .. } => return self.close(cause, out),
            Phase::Leaving { .. } | Phase::Over => return,
            Phase::Joining => true,
            Phase::Watching | Phase::Running => {
                self.wait.is_some_and(|wait| wait.phase != WaitPhase::Waiting)
            }
        };
        self.stop_as(Phase::Leaving {
            exit: Exit { cause, wrote: Some(state) },
            writes_ahead: is_writing.into(),
        });
        out.push(Action::Call(Request::Leave(self.info, state)));
    }

    /// Leaves on an error, for good if no restart is left.
    pub fn fail(&mut self, cause: ExitCause, out: &mut Vec<Action>) {
        let is_last = self.limits.max_restarts.is_some_and(|limit| self.info.count + 1 >= limit);
        self.update_worker_status(
            if is_last { WorkerState::FullyFailed } else { WorkerState::Failed },
            cause,
            out,
        );
    }

    /// Closes the session and exits, writing nothing.
    pub fn close(&mut self, cause: ExitCause, out: &mut Vec<Action>) {
        self.stop_as(Phase::Over);
        out.push(Action::Exit(Exit { cause, wrote: None }));
    }

    fn stop_as(&mut self, phase: Phase) {
        self.phase = phase;
        self.wait = None;
        self.timer = Time::NEVER;
        self.all_workers_deadline = Time::NEVER;
    }

    #[inline]
    pub fn next_timer(&self) -> Time {
        self.timer.min(self.all_workers_deadline)
    }

    pub fn on_timer(&mut self, now: Time, out: &mut Vec<Action>) {
        if self.all_workers_deadline <= now {
            self.all_workers_deadline = Time::NEVER;
            out.push(Action::Answered(Box::new(Answer::TimedOut)));
        }
        if self.timer <= now {
            self.timer = Time::NEVER;
            match self.phase {
                Phase::Reading { .. } => out.push(Action::Call(Request::ReadJob)),
                _ => self.end_wait(WaitResult::LocalTimeout, out),
            }
        }
    }

    #[inline]
    pub fn on_reply(&mut self, now: Time, reply: Reply, out: &mut Vec<Action>) {
        match (self.phase, reply) {
            (Phase::Over, _) => {}
            (Phase::Leaving { exit, writes_ahead }, Reply::Written | Reply::Refused) => {
                match writes_ahead.checked_sub(1) {
                    Some(writes_ahead) => self.phase = Phase::Leaving { exit, writes_ahead },
                    None => {
                        self.phase = Phase::Over;
                        out.push(Action::Exit(exit));
                    }
                }
            }
            (Phase::Leaving { .. }, _) => {}
            (_, Reply::Notified(watch)) => {
                self.watches_master &= watch != Watch::Master;
                self.fetch(out);
            }
            (_, Reply::Listed { events, master }) => self.on_listed(events, master, out),
            (_, Reply::Events(entries)) => {
                for entry in entries.iter() {
                    if !self.handle(entry, out) {
                        return;
                    }
                }
                self.finish_fetch(out);
            }
            (Phase::Joining, Reply::Written) => {
                self.phase = Phase::Watching;
                self.fetch(out);
            }
            (_, Reply::Written) => self.on_wait_written(now, out),
            (Phase::Reading { gives_up }, Reply::NoJob) if now < gives_up => {
                self.timer = now + JOB_POLL
            }
            (_, Reply::NoJob) => self.close(ExitCause::JobMissing, out),
            (_, Reply::Job { size, events }) => {
                self.size = size;
                self.applied = events;
                out.push(Action::Call(Request::ReadPast { count: events }));
            }
            (_, Reply::Past(latest)) => {
                self.latest = latest;
                self.phase = Phase::Joining;
                self.announce_all_joined(out);
                out.push(Action::Call(Request::Join(self.info)));
            }
            (_, Reply::Answer(answer)) => out.push(Action::Answered(answer)),
            (_, Reply::Refused | Reply::Stale | Reply::View { .. }) => {
                self.close(ExitCause::Replaced, out)
            }
        }
    }

    #[inline]
    fn fetch(&mut self, out: &mut Vec<Action>) {
        self.fetch_again = std::mem::replace(&mut self.is_fetching, true);
        if !self.fetch_again {
            let watch_master = !std::mem::replace(&mut self.watches_master, true);
            out.push(Action::Call(Request::ListEvents { watch_master }));
        }
    }

    #[inline]
    fn finish_fetch(&mut self, out: &mut Vec<Action>) {
        self.is_fetching = false;
        if self.fetch_again {
            self.fetch(out);
        }
    }

    #[inline]
    fn on_listed(&mut self, events: u32, master: Option<u32>, out: &mut Vec<Action>) {
        if std::mem::replace(&mut self.master_seen, master).is_some_and(|seen| Some(seen) != master)
        {
            self.listeners.call(ListenerCall::MasterFailed, out);
        }
        if events > self.applied {
            out.push(Action::Call(Request::ReadEvents { from: self.applied, to: events }));
        } else {
            self.finish_fetch(out);
        }
        if self.phase == Phase::Watching {
            self.begin(out);
        }
    }

    fn begin(&mut self, out: &mut Vec<Action>) {
        if self.latest.as_ref().is_some_and(|entry| entry.committed) {
            self.update_worker_status(WorkerState::Completed, ExitCause::Completed, out);
        } else if self.limits.max_restarts.is_some_and(|limit| self.info.count >= limit) {
            self.update_worker_status(WorkerState::FullyFailed, ExitCause::LimitReached, out);
        } else {
            self.phase = Phase::Running;
            out.push(Action::Ready);
        }
    }

    /// Applies one event, and returns whether the process goes on.
    #[inline]
    fn handle(&mut self, entry: &Rc<LogEntry>, out: &mut Vec<Action>) -> bool {
        self.latest = Some(Rc::clone(entry));
        self.applied = entry.index + 1;
        let own = self.info;
        let call = match entry.event {
            JobEvent::BarrierDone { result, is_final, .. } => {
                self.on_barrier_done(entry, result, is_final, out);
                return true;
            }
            JobEvent::AllJoined(_) => {
                self.announce_all_joined(out);
                return true;
            }
            JobEvent::WorkerFailed { id, count } if id == own.id => {
                return self.survives(count < own.count, out);
            }
            JobEvent::WorkerRestarted(info) if info.id == own.id => {
                return self.survives(info.count <= own.count, out);
            }
            JobEvent::WorkerFailed { id, .. } => ListenerCall::Failed(id),
            JobEvent::WorkerRestarted(info) => ListenerCall::Restarted(info),
            JobEvent::JobMasterRestarted { master, .. } => ListenerCall::MasterRestarted(master),
            JobEvent::JobScaled { change, size } => {
                self.size = size;
                let call =
                    if change > 0 { ListenerCall::ScaledUp } else { ListenerCall::ScaledDown };
                call(change.unsigned_abs())
            }
        };
        self.listeners.call(call, out);
        out.push(Action::Fault);
        true
    }

    fn survives(&mut self, is_current: bool, out: &mut Vec<Action>) -> bool {
        if !is_current {
            self.close(ExitCause::Replaced, out);
        }
        is_current
    }

    fn announce_all_joined(&mut self, out: &mut Vec<Action>) {
        if let Some(entry) = self.latest.as_ref().filter(|entry| entry.all_joined) {
            self.listeners.call(ListenerCall::AllJoined(entry.workers.clone()), out);
            self.answer_all_workers(out);
        }
    }

    fn answer_all_workers(&mut self, out: &mut Vec<Action>) {
        if self.all_workers_deadline != Time::NEVER && self.all_joined() {
            self.all_workers_deadline = Time::NEVER;
            out.push(Action::Answered(Box::new(Answer::Workers(self.clone_workers()))));
        }
    }

    #[inline]
    fn on_barrier_done(
        &mut self,
        entry: &Rc<LogEntry>,
        result: BarrierResult,
        is_final: bool,
        out: &mut Vec<Action>,
    ) {
        if self
            .wait
            .is_some_and(|wait| wait.result.is_none() && entry.event.lists(wait.arrival.ticket))
        {
            if entry.event.init_success().is_some() {
                out.push(Action::InitPassed(Rc::clone(entry)));
            }
            self.end_wait(WaitResult::Answered(result), out);
        } else if is_final {
            out.push(Action::Committed);
        }
    }

    /// An answer that beats the reply to the arrival is kept until that reply comes.
    #[inline]
    fn end_wait(&mut self, result: WaitResult, out: &mut Vec<Action>) {
        let Some(wait) = &mut self.wait else { return };
        wait.result = Some(result);
        if wait.phase == WaitPhase::Waiting {
            wait.phase = WaitPhase::Departing;
            self.timer = Time::NEVER;
            out.push(Action::Call(Request::Depart(wait.barrier, wait.arrival.ticket)));
        }
    }

    #[inline]
    fn on_wait_written(&mut self, now: Time, out: &mut Vec<Action>) {
        let Some(wait) = &mut self.wait else { return };
        match (std::mem::replace(&mut wait.phase, WaitPhase::Waiting), wait.result) {
            (WaitPhase::Departing, Some(result)) => {
                out.push(Action::WaitEnded(wait.barrier, result));
                self.wait = None;
            }
            (_, Some(result)) => self.end_wait(result, out),
            (_, None) => self.timer = now + wait.arrival.timeout * 2,
        }
    }
}

//! The protocol's invariants, kept by books of their own and not from the job master's memory.
//!
//! Those about single writes cost no more than the write, and are always on. Those about the whole
//! tree are checked after each instant of a step-by-step run.

use super::host::JobHost;
use super::process::ProcessId;
use crate::scenario::Job;
use crate::sim::{BarrierKind, BarrierResult, Span, Time};
use crate::twister2::protocol::{
    Action, Change, Entry, JobEvent, JobState, ListenerCall, Record, Runner, Store, Ticket,
    WorkerState,
};

const BARRIERS: [BarrierKind; 2] = [BarrierKind::Init, BarrierKind::Default];

/// What the log has said of one id.
#[derive(Clone, Copy, Debug, Default)]
struct Said {
    restarted: Option<u32>,
    failed: Option<u32>,
    answered: Option<Ticket>,
}

#[derive(Debug)]
pub(super) struct Audit {
    workers: Vec<Said>,
    events: u32,
    has_executed: bool,
    faulty: bool,
    /// The earliest that each barrier's clock can have started.
    clocks_from: [Option<Time>; 2],
    timeouts: [Span; 2],
    breach: Option<String>,
}

impl Audit {
    pub fn new(job: &Job) -> Self {
        Self {
            workers: vec![Said::default(); job.workers as usize],
            events: 0,
            has_executed: false,
            faulty: false,
            clocks_from: [None; 2],
            timeouts: [job.init_barrier_timeout, job.barrier_timeout],
            breach: None,
        }
    }

    pub fn verdict(&mut self) -> Result<(), String> {
        self.breach.take().map_or(Ok(()), Err)
    }

    #[cold]
    pub fn breach(&mut self, what: String) {
        self.breach.get_or_insert(what);
    }

    #[inline]
    fn require(&mut self, holds: bool, rule: &str) {
        if !holds {
            self.breach(rule.into());
        }
    }

    #[inline]
    pub fn worker_acted(&mut self, runner: Option<&Runner>, action: &Action) {
        let Some(runner) = runner else { return };
        let (own, limits) = (runner.controller().worker_info(), runner.controller().limits());
        match action {
            Action::Listener(_, ListenerCall::Failed(id)) => {
                self.require(*id != own.id, "no failure listener hears of its own id")
            }
            Action::InitPassed(entry) => {
                let listed =
                    entry.event.init_success().and_then(|tickets| tickets.get(own.id as usize));
                self.require(
                    listed.is_some_and(|it| it.count == own.count),
                    "a worker executes only on an init SUCCESS that lists it",
                );
                self.require(
                    limits.max_restarts.is_none_or(|limit| own.count < limit),
                    "no execution at the restart limit",
                );
                self.require(
                    limits.max_reexecutes.is_none_or(|limit| runner.executions() <= limit),
                    "no execution past the limit",
                );
            }
            _ => {}
        }
    }

    pub fn store_changed(&mut self, now: Time, store: &Store, change: &Change) {
        match change {
            Change::Record { before, after } => self.record_written(*before, *after),
            Change::Published(entry) => self.published(now, store, entry),
            Change::Ended(state) => {
                let count = |state| {
                    store
                        .ids()
                        .filter(|&id| store.record(id).is_some_and(|it| it.state == state))
                        .count()
                };
                let is_earned = match state {
                    JobState::Completed => count(WorkerState::Completed) == self.workers.len(),
                    JobState::Failed => count(WorkerState::FullyFailed) > 0,
                    state => *state == JobState::Killed,
                };
                self.require(is_earned, "a job ends as its records say");
            }
        }
    }

    fn record_written(&mut self, before: Option<Record>, Record { state, info }: Record) {
        self.require(
            before.is_none_or(|it| it.info.count <= info.count),
            "a record's count never falls",
        );
        self.require(before.is_none_or(|it| !it.state.is_final()), "a final state never changes");
        self.require(
            !state.is_running() || (state == WorkerState::Started) == (info.count == 0),
            "only count 0 is STARTED",
        );
        self.require((info.id as usize) < self.workers.len(), "no record has an id from N up");
    }

    fn published(&mut self, now: Time, store: &Store, entry: &Entry) {
        self.require(entry.index == self.events, "event indexes have no hole");
        self.require(
            store.master().is_some_and(|(_, count)| count == entry.master),
            "only the current job master publishes",
        );
        self.events += 1;
        self.faulty |= self.has_executed && entry.event.is_fault();
        let size = self.workers.len() as u32;
        match entry.event {
            JobEvent::AllJoined(ref infos) => {
                self.require(infos.iter().map(|it| it.id).eq(0..size), "AllJoined lists every id")
            }
            JobEvent::WorkerRestarted(info) => {
                let said = self.say(info.id, |said| said.restarted = Some(info.count));
                self.require(
                    said.restarted.max(said.failed) < Some(info.count),
                    "a restart is announced once, before its failure",
                );
            }
            JobEvent::WorkerFailed { id, count } => {
                let said = self.say(id, |said| said.failed = Some(count));
                self.require(said.failed < Some(count), "a failure is announced once");
                self.require(
                    count == 0 || said.restarted == Some(count),
                    "a restart is announced before its failure",
                );
                self.require(
                    store.marker(id).is_none(),
                    "WorkerFailed comes only after the marker went",
                );
            }
            JobEvent::JobScaled { change, size: after } => {
                self.require(
                    size.checked_add_signed(change) == Some(after),
                    "JobScaled adds its change to N",
                );
                self.workers.resize(after as usize, Said::default());
            }
            JobEvent::JobMasterRestarted { .. } => self.clocks_from = [Some(now); 2],
            JobEvent::BarrierDone { barrier, result, ref tickets, .. } => {
                self.barrier_done(now, barrier, result, tickets)
            }
        }
    }

    fn barrier_done(
        &mut self,
        now: Time,
        barrier: BarrierKind,
        result: BarrierResult,
        tickets: &[Ticket],
    ) {
        for &ticket in tickets {
            let said = self.say(ticket.id, |said| said.answered = Some(ticket));
            self.require(said.answered < Some(ticket), "a ticket is answered at most once");
            let is_current =
                said.failed < Some(ticket.count) && said.restarted <= Some(ticket.count);
            self.require(
                is_current || result != BarrierResult::Success,
                "a SUCCESS lists no failed or replaced process",
            );
        }
        let is_faulty_default = barrier == BarrierKind::Default && self.faulty;
        self.require(
            is_faulty_default == (result == BarrierResult::JobFaulty),
            "JOB_FAULTY comes exactly while the job is faulty",
        );
        let since = self.clocks_from[barrier as usize].replace(now);
        if result == BarrierResult::TimedOut {
            let timeout = self.timeouts[barrier as usize];
            self.require(
                since.is_none_or(|since| now - since >= timeout),
                "TIMED_OUT comes no sooner than the timeout",
            );
        } else if result == BarrierResult::Success {
            self.require(
                tickets.iter().map(|it| it.id).eq(0..self.workers.len() as u32),
                "a SUCCESS lists every id",
            );
            (self.has_executed, self.faulty) = (true, false);
        }
    }

    /// Notes something of an id, and returns what stood before.
    #[inline]
    fn say(&mut self, id: u32, note: impl FnOnce(&mut Said)) -> Said {
        let Some(said) = self.workers.get_mut(id as usize) else {
            self.breach("no event names an id from N up".into());
            return Said::default();
        };
        let before = *said;
        note(said);
        before
    }
}

impl JobHost<'_> {
    pub(super) fn audit_everything(&mut self) -> Result<(), String> {
        let is_settled =
            self.seat.process.is_some() && self.processes.iter().flatten().all(|it| it.is_calm());
        for id in self.server.store.ids() {
            self.audit_znodes(id, is_settled);
        }
        let counted = self.processes.iter().flatten().filter(|process| process.is_counted).count();
        self.audit
            .require(counted == self.executing as usize, "the count of executing workers is right");
        self.audit.verdict()
    }

    fn audit_znodes(&mut self, id: u32, is_settled: bool) {
        let (store, audit) = (&self.server.store, &mut self.audit);
        let row = store.row(id);
        let has_arrivals = row.arrivals != [None; 2];
        audit.require(!has_arrivals || !store.has_ended(), "no arrival outlives the job");
        let Some(record) = row.record else {
            return audit.require(!has_arrivals, "an arrival has a record");
        };
        audit.require(id < self.size, "no record has an id from N up");
        audit.require(
            row.arrivals.iter().flatten().all(|it| it.ticket.count == record.info.count),
            "arrivals are the record's process's",
        );
        audit.require(
            !row.has_marker || record.state.is_running(),
            "a record with a marker is running",
        );

        let owner = store
            .marker(id)
            .and_then(|session| self.processes[ProcessId::of(session).index()].as_ref());
        audit.require(owner.is_some() == row.has_marker, "a marker goes with its session");
        let controller = owner.and_then(|process| process.runner()).map(Runner::controller);
        audit.require(
            controller.is_none_or(|it| it.worker_info() == record.info),
            "the marker is the record's process's",
        );
        if !is_settled || store.has_ended() {
            return;
        }
        audit.require(
            record.state.is_running() == controller.is_some(),
            "once settled, a record is running exactly if its process is",
        );
        if let Some(controller) = controller {
            let waits = BARRIERS.map(|barrier| controller.waiting_at() == Some(barrier));
            audit.require(
                waits == row.arrivals.map(|it| it.is_some()),
                "once settled, a worker has an arrival exactly if it waits",
            );
            audit.require(
                controller.number_of_workers() == self.size,
                "once settled, every worker has the job's N",
            );
            audit.require(
                controller.events_applied() as usize == store.log().len(),
                "once settled, every worker has applied the log",
            );
            let listed = store
                .log()
                .last()
                .filter(|entry| entry.all_joined)
                .map(|entry| entry.workers.get(&id));
            audit.require(
                listed.is_none_or(|info| info == Some(&record.info)),
                "once settled, the roster has the records' workers",
            );
        }
    }
}

//! The protocol's invariants, checked against a tally of their own and not the job master's memory.
//!
//! Those about single writes cost no more than the write, and are always on. Those about the whole
//! tree are checked after each instant of a step-by-step run.

use super::launcher::MasterLauncher;
use super::membership::Membership;
use super::process::Process;
use super::processes::Processes;
use crate::scenario::Job;
use crate::sim::{BarrierKind, BarrierResult, Span, Time};
use crate::twister2::protocol::{
    Action, JobEvent, JobState, ListenerCall, LogEntry, Runner, Store, StoreEvent, Ticket,
    WorkerState, WorkerWithState,
};

const BARRIERS: [BarrierKind; 2] = [BarrierKind::Init, BarrierKind::Default];

/// Far more calls than a process makes in one instant, unless the protocol is going in circles.
const CALLS_PER_PROCESS: u64 = 1_000;

/// What the log has announced of one id.
#[derive(Clone, Copy, Debug, Default)]
struct Announced {
    restarted: Option<u32>,
    failed: Option<u32>,
    answered: Option<Ticket>,
}

#[derive(Debug)]
pub(super) struct InvariantChecker {
    workers: Vec<Announced>,
    events: u32,
    has_executed: bool,
    faulty: bool,
    /// The earliest that each barrier's clock can have started.
    clocks_from: [Option<Time>; 2],
    timeouts: [Span; 2],
    calls_this_instant: u64,
    breach: Option<String>,
}

impl InvariantChecker {
    pub fn new(job: &Job) -> Self {
        Self {
            workers: vec![Announced::default(); job.workers as usize],
            events: 0,
            has_executed: false,
            faulty: false,
            clocks_from: [None; 2],
            timeouts: [job.init_barrier_timeout, job.barrier_timeout],
            calls_this_instant: 0,
            breach: None,
        }
    }

    pub fn verdict(&mut self) -> Result<(), String> {
        self.breach.take().map_or(Ok(()), Err)
    }

    pub fn begin_instant(&mut self) {
        self.calls_this_instant = 0;
    }

    /// Counts a call to ZooKeeper. A job that goes in circles is stopped by refusing its calls.
    #[inline]
    pub fn allows_call(&mut self) -> bool {
        self.calls_this_instant += 1;
        let is_allowed =
            self.calls_this_instant <= CALLS_PER_PROCESS * (self.workers.len() as u64 + 100);
        self.require(is_allowed, "the job makes progress in simulated time");
        is_allowed
    }

    #[cold]
    fn breach(&mut self, what: String) {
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

    pub fn store_changed(&mut self, now: Time, store: &Store, change: &StoreEvent) {
        match change {
            StoreEvent::WorkerState { before, after } => self.persistent_written(*before, *after),
            StoreEvent::Published(entry) => self.published(now, store, entry),
            StoreEvent::Ended(state) => {
                let count = |state| {
                    store
                        .ids()
                        .filter(|&id| store.persistent(id).is_some_and(|it| it.state == state))
                        .count()
                };
                let is_earned = match state {
                    JobState::Completed => count(WorkerState::Completed) == self.workers.len(),
                    JobState::Failed => count(WorkerState::FullyFailed) > 0,
                    state => *state == JobState::Killed,
                };
                self.require(is_earned, "a job ends as its persistent znodes say");
            }
        }
    }

    fn persistent_written(
        &mut self,
        before: Option<WorkerWithState>,
        WorkerWithState { state, info }: WorkerWithState,
    ) {
        self.require(
            before.is_none_or(|it| it.info.count <= info.count),
            "a persistent znode's count never falls",
        );
        self.require(before.is_none_or(|it| !it.state.is_final()), "a final state never changes");
        self.require(
            !state.is_running() || (state == WorkerState::Started) == (info.count == 0),
            "only count 0 is STARTED",
        );
        self.require(
            (info.id as usize) < self.workers.len(),
            "no persistent znode has an id from N up",
        );
    }

    fn published(&mut self, now: Time, store: &Store, entry: &LogEntry) {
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
                let announced =
                    self.say(info.id, |announced| announced.restarted = Some(info.count));
                self.require(
                    announced.restarted.max(announced.failed) < Some(info.count),
                    "a restart is announced once, before its failure",
                );
            }
            JobEvent::WorkerFailed { id, count } => {
                let announced = self.say(id, |announced| announced.failed = Some(count));
                self.require(announced.failed < Some(count), "a failure is announced once");
                self.require(
                    count == 0 || announced.restarted == Some(count),
                    "a restart is announced before its failure",
                );
                self.require(
                    store.ephemeral(id).is_none(),
                    "WorkerFailed comes only after the ephemeral znode went",
                );
            }
            JobEvent::JobScaled { change, size: after } => {
                self.require(
                    size.checked_add_signed(change) == Some(after),
                    "JobScaled adds its change to N",
                );
                self.workers.resize(after as usize, Announced::default());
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
            let announced = self.say(ticket.id, |announced| announced.answered = Some(ticket));
            self.require(announced.answered < Some(ticket), "a ticket is answered at most once");
            let is_current =
                announced.failed < Some(ticket.count) && announced.restarted <= Some(ticket.count);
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
            self.has_executed = true;
            self.faulty = false;
        }
    }

    /// Updates what has been announced of a worker, and returns what was before.
    #[inline]
    fn say(&mut self, id: u32, note: impl FnOnce(&mut Announced)) -> Announced {
        let Some(announced) = self.workers.get_mut(id as usize) else {
            self.breach("no event names an id from N up".into());
            return Announced::default();
        };
        let before = *announced;
        note(announced);
        before
    }

    /// Checks every znode against the processes, at a cost that grows with the job.
    pub fn check_znodes(
        &mut self,
        store: &Store,
        processes: &Processes,
        launcher: &MasterLauncher,
        membership: &Membership,
    ) -> Result<(), String> {
        let is_settled = launcher.process().is_some() && processes.iter().all(Process::is_idle);
        for id in store.ids() {
            self.check_worker(store, processes, id, is_settled);
        }
        self.require(membership.is_counted_rightly(), "the count of executing workers is right");
        self.verdict()
    }

    fn check_worker(&mut self, store: &Store, processes: &Processes, id: u32, is_settled: bool) {
        let size = self.workers.len() as u32;
        let znodes = store.znodes_of(id);
        let has_arrivals = znodes.arrivals != [None; 2];
        self.require(!has_arrivals || !store.has_ended(), "no arrival outlives the job");
        let Some(persistent) = znodes.persistent else {
            return self.require(!has_arrivals, "an arrival has a persistent znode");
        };
        self.require(id < size, "no persistent znode has an id from N up");
        self.require(
            znodes.arrivals.iter().flatten().all(|it| it.ticket.count == persistent.info.count),
            "arrivals are the persistent znode's process's",
        );
        self.require(
            !znodes.has_ephemeral || persistent.state.is_running(),
            "a persistent znode with an ephemeral znode is running",
        );

        let owner = store.ephemeral(id).and_then(|session| processes.get(session));
        self.require(
            owner.is_some() == znodes.has_ephemeral,
            "an ephemeral znode goes with its session",
        );
        let controller = owner.and_then(|process| process.runner()).map(Runner::controller);
        self.require(
            controller.is_none_or(|it| it.worker_info() == persistent.info),
            "the ephemeral znode is the persistent znode's process's",
        );
        if !is_settled || store.has_ended() {
            return;
        }
        self.require(
            persistent.state.is_running() == controller.is_some(),
            "once settled, a persistent znode is running exactly if its process is",
        );
        if let Some(controller) = controller {
            let waits = BARRIERS.map(|barrier| controller.waiting_at() == Some(barrier));
            self.require(
                waits == znodes.arrivals.map(|it| it.is_some()),
                "once settled, a worker has an arrival exactly if it waits",
            );
            self.require(
                controller.number_of_workers() == size,
                "once settled, every worker has the job's N",
            );
            self.require(
                controller.events_applied() as usize == store.log().len(),
                "once settled, every worker has applied the log",
            );
            let listed = store
                .log()
                .last()
                .filter(|entry| entry.all_joined)
                .map(|entry| entry.workers.get(&id));
            self.require(
                listed.is_none_or(|info| info == Some(&persistent.info)),
                "once settled, the roster has the persistent znodes' workers",
            );
        }
    }
}

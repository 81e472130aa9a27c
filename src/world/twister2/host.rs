//! What the rest of the world can do to a job, and what it hears from it.

use std::collections::VecDeque;

use super::audit::Audit;
use super::dozing::Dozers;
use super::parking::Parked;
use super::process::{Process, ProcessId, Role, Server};
use super::timers::Timers;
use crate::context::RunContext as Stage;
use crate::faults::Surroundings;
use crate::net::Wire;
use crate::scenario::Job;
use crate::sim::{Event, ExitCause, JobId, Purpose, Slot, Span, StreamKey, Time, WorkerRef};
use crate::twister2::protocol::{
    Action, CheckpointClient, Command, Context, Controller, JobState, Limits, ListenerId, Master,
    Runner, Store, Watch, WorkerInfo, Workload,
};
use crate::zookeeper::{Client, ClientConfig, Retry};

/// `supervisor.worker.shutdown.sleep.secs`: from the termination signal to the forced kill.
const SHUTDOWN_GRACE: Span = Span::from_secs(3);

/// What the platform learns from a job.
#[derive(Clone, Copy, Debug)]
pub(in crate::world) enum Notice {
    Observed(Event),
    Exited {
        process: ProcessId,
        worker: WorkerRef,
        slot: Slot,
        cause: ExitCause,
    },
    /// The record has this assignment's count.
    Joined(WorkerRef),
    /// The record has this assignment's count, and says FAILED.
    MarkedFailed(WorkerRef),
    /// The record of this id is final.
    Finished(u32),
    Resized(u32),
    Ended(JobState),
}

/// What the platform knows of the job master.
#[derive(Debug)]
pub(super) struct MasterSeat {
    pub process: Option<ProcessId>,
    pub started: u32,
    pub restart_at: Time,
    pub is_held_down: bool,
    pub around: Surroundings,
    /// Commands wait here until the log shows them done, so none is lost with a job master.
    pub commands: VecDeque<Command>,
    pub has_command: bool,
}

pub(in crate::world) struct JobHost<'a> {
    pub(super) stage: Stage<'a>,
    pub(super) id: JobId,
    pub(super) job: &'a Job,
    pub(super) server: Server,
    /// By id. The first stands for the dozers, and is none.
    pub(super) processes: Vec<Option<Box<Process>>>,
    pub(super) timers: Timers,
    pub(super) notifications: VecDeque<(ProcessId, Watch)>,
    pub(super) dozers: Dozers,
    /// Kept for their room.
    pub(super) due: Vec<ProcessId>,
    pub(super) actions: Vec<Action>,
    pub(super) seat: MasterSeat,
    /// The process that last joined as each id.
    pub(super) holders: Vec<Option<ProcessId>>,
    /// Processes that exist, those that are executing, and ids that have completed.
    pub(super) population: u32,
    pub(super) executing: u32,
    pub(super) completed: u32,
    pub(super) size: u32,
    pub(super) checkpoint: Span,
    /// The index of the last init SUCCESS, and the work at which that execution broke off.
    pub(super) execution: Option<(u32, Option<Span>)>,
    pub(super) last_success: Time,
    pub(super) parked: Option<Parked>,
    /// When an input came that [`JobHost::run`] has not followed up.
    pub(super) input_at: Time,
    /// The last instant that it played ahead of the world, and how that went if the world has yet
    /// to hear of it.
    played_ahead: Option<Time>,
    held: Option<Result<(), String>>,
    pub(super) calls_this_instant: u64,
    pub(super) audit: Audit,
    pub(super) notices: Vec<Notice>,
}

impl<'a> JobHost<'a> {
    /// A job whose master starts at `now`.
    pub fn new(stage: Stage<'a>, id: JobId, now: Time) -> Self {
        let job = &stage.setup.jobs[id.index()];
        let seat = MasterSeat {
            process: None,
            started: 0,
            restart_at: now,
            is_held_down: false,
            around: Surroundings::default(),
            commands: VecDeque::new(),
            has_command: false,
        };
        let store = Store::new(&job.name).abridging(stage.shortcuts);
        Self {
            stage,
            id,
            job,
            server: Server { store, signals: VecDeque::new() },
            processes: Vec::from([None]),
            timers: Timers::new(job.workers as usize + 2),
            notifications: VecDeque::new(),
            dozers: Dozers::default(),
            due: Vec::new(),
            actions: Vec::new(),
            seat,
            holders: Vec::new(),
            population: 0,
            executing: 0,
            completed: 0,
            size: job.workers,
            checkpoint: Span::ZERO,
            execution: None,
            last_success: Time::NEVER,
            parked: None,
            input_at: Time::NEVER,
            played_ahead: None,
            held: None,
            calls_this_instant: 0,
            audit: Audit::new(job),
            notices: Vec::new(),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.executing + self.completed == self.size
    }

    pub fn store(&self) -> &Store {
        &self.server.store
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    /// Plays the instant `now`, unless it has already.
    pub fn wake(&mut self, now: Time) -> Result<(), String> {
        self.prefetch_tables();
        self.held.take().unwrap_or_else(|| self.run(now))
    }

    /// Plays the instants after `now` and up to `until`, as far as the first that the world must
    /// hear of.
    pub fn run_ahead(&mut self, now: Time, until: Time) {
        let was_whole = self.is_whole();
        while self.held.is_none()
            && let at = self.wake_at()
            && now < at
            && at <= until
        {
            let result = self.run(at);
            let is_news =
                result.is_err() || !self.notices.is_empty() || self.is_whole() != was_whole;
            (self.played_ahead, self.held) = (Some(at), is_news.then_some(result));
        }
    }

    /// When [`JobHost::wake`] is next needed.
    pub fn wake_at(&self) -> Time {
        if let Some(at) = self.played_ahead.filter(|_| self.held.is_some()) {
            return at;
        }
        let restart = if self.seat.is_held_down { Time::NEVER } else { self.seat.restart_at };
        self.parked
            .map_or(self.timers.next_at().min(restart).min(self.input_at), |parked| parked.until)
    }

    pub fn start_worker(
        &mut self,
        now: Time,
        worker: WorkerRef,
        slot: Slot,
        around: &Surroundings,
    ) -> ProcessId {
        self.begin_input(now);
        let job = self.job;
        let limits = Limits {
            max_restarts: job.max_restarts,
            max_reexecutes: job.max_reexecutes,
            barrier_timeout: job.barrier_timeout,
            init_barrier_timeout: job.init_barrier_timeout,
        };
        let info = WorkerInfo { id: worker.id, count: worker.count, slot };
        let mut controller = Controller::initialize(now, info, limits, &mut self.actions);
        // The job's code has no use for the calls, but without listeners they would pile up.
        let (listeners, listener) = (controller.listeners(), ListenerId(0));
        listeners.add_failure_listener(listener, &mut self.actions);
        listeners.add_all_joined_listener(listener, &mut self.actions);
        listeners.add_scaler_listener(listener, &mut self.actions);
        if let Some(every) = job.checkpoint_every {
            controller.set_checkpoint_client(CheckpointClient { every });
        }
        let forever = |span: Option<Span>| span.unwrap_or(Span::FOREVER);
        let runner = Runner::new(
            controller,
            Workload { step: forever(job.barrier_every), total: forever(job.work) },
        );
        self.spawn(
            now,
            Role::Worker(runner),
            self.stage.worker_key(Purpose::WorkerSession, worker),
            around,
        )
    }

    /// Sends a termination signal, with a forced kill behind it.
    pub fn terminate(&mut self, now: Time, id: ProcessId) {
        self.begin_input(now);
        self.visit(now, id, |host, process| {
            if let Role::Worker(runner) = &mut process.role {
                process.forced_out_at = process.forced_out_at.min(now + SHUTDOWN_GRACE);
                if process.paused_since.is_none() {
                    runner.terminate(now, &mut host.actions);
                }
            }
        });
    }

    pub fn crash(&mut self, now: Time, id: ProcessId) {
        self.begin_input(now);
        self.visit(now, id, |host, process| host.end_process(now, id, process, ExitCause::Crashed));
    }

    pub fn set_surroundings(&mut self, now: Time, id: ProcessId, around: &Surroundings) {
        let Some(process) = &mut self.processes[id.index()] else { return };
        if process.around == *around || self.parked.is_some() && around.is_harmless() {
            return process.around.clone_from(around);
        }
        self.begin_input(now);
        self.visit(now, id, |host, process| host.surround(now, id, process, around));
    }

    /// Tells the job master's processes, past and present, of a change; `crashes` kills it.
    pub fn set_master_surroundings(
        &mut self,
        now: Time,
        (around, is_down): (Surroundings, bool),
        crashes: bool,
    ) {
        if let Some(id) = self.seat.process {
            self.set_surroundings(now, id, &around);
            if crashes || is_down {
                self.crash(now, id);
            }
        }
        if around.server != self.seat.around.server {
            // Nobody else knows of the sessions that have outlived their processes.
            for id in (0..self.processes.len() as u32).map(ProcessId) {
                if let Some(process) =
                    self.processes[id.index()].as_ref().filter(|it| matches!(it.role, Role::Gone))
                {
                    self.set_surroundings(
                        now,
                        id,
                        &Surroundings { server: around.server, ..process.around.clone() },
                    );
                }
            }
        }
        self.seat.restart_at = self.seat.restart_at.max(now);
        (self.seat.around, self.seat.is_held_down) = (around, is_down);
    }

    pub fn command(&mut self, now: Time, command: Command) {
        self.begin_input(now);
        self.seat.commands.push_back(command);
    }

    /// Accounts for the work that the last break will cost, when no execution follows to do so.
    pub fn settle_lost_work(&mut self) {
        if let Some(work) = self.execution.as_mut().and_then(|(_, broke_off)| broke_off.take())
            && work > self.checkpoint
        {
            self.notices.push(Notice::Observed(Event::WorkLost {
                job: self.id,
                work: work - self.checkpoint,
            }));
        }
    }

    pub(super) fn context(&self, now: Time) -> Context {
        Context { now, checkpoint: self.checkpoint }
    }

    pub(super) fn start_master(&mut self, now: Time) {
        let count = self.seat.started;
        let master = Master::start(count, self.job.workers, &mut self.actions);
        let key = StreamKey::new(self.stage.seed, Purpose::JobMasterSession, self.id.0.into())
            .incarnation(count.into());
        self.notices.push(Notice::Observed(Event::JobMasterStarted { job: self.id, count }));
        let id = self.spawn(now, Role::Master(Box::new(master)), key, &self.seat.around.clone());
        (self.seat.process, self.seat.started, self.seat.restart_at) =
            (Some(id), count + 1, Time::NEVER);
    }

    fn begin_input(&mut self, now: Time) {
        if self.played_ahead >= Some(now) {
            self.audit.breach("a job gets no input in what it has already played".into());
        }
        self.unpark(now);
        self.input_at = now;
    }

    /// The role's first actions are waiting in `self.actions`.
    fn spawn(&mut self, now: Time, role: Role, key: StreamKey, around: &Surroundings) -> ProcessId {
        let timeout = self.stage.setup.timing.worker_session;
        let config = ClientConfig {
            retry: Retry::Twister2(timeout),
            renews: false,
            ..self.stage.storm_client(timeout)
        };
        let mut process = Box::new(Process {
            is_dozing: false,
            is_counted: false,
            is_unhindered: true,
            paused_since: None,
            forced_out_at: Time::NEVER,
            report: None,
            around: Surroundings::default(),
            role,
            client: Client::new(config, Wire::new(key)),
        });
        let id = ProcessId(self.processes.len() as u32);
        self.surround(now, id, &mut process, around);
        process.client.start(now);
        self.processes.push(None);
        self.population += 1;
        self.pump(now, id, &mut process);
        self.put_back(now, id, process);
        id
    }

    fn surround(&mut self, now: Time, id: ProcessId, process: &mut Process, around: &Surroundings) {
        if !around.paused {
            process.resume(now);
        } else if process.paused_since.is_none() {
            process.paused_since = Some(now);
        }
        if let Some(report) = &mut process.report {
            report.wire.link = around.link.clone();
        }
        let ends = &mut self.server.for_process(now, id);
        process.client.set_link(around.link.clone());
        process.client.set_server(now, around.server, ends);
        process.client.set_frozen(now, around.paused, ends);
        (process.around, process.is_unhindered) =
            (around.clone(), !around.paused && !around.cut_off);
    }
}

//! A job master or a worker: the protocol's state machine, joined to a ZooKeeper client.

use super::Output;
use super::checkpoints::Report;
use super::shared::Shared;
use crate::faults::FaultState;
use crate::net::Link;
use crate::sim::{Event, ExitCause, Purpose, Slot, Span, StreamKey, Time, WorkerRef};
use crate::twister2::protocol::{
    Action, CheckpointClient, Command, Context, Controller, Limits, ListenerId, Master, Reply,
    Request, Runner, Status, Watch, WorkerInfo, Workload,
};
use crate::zookeeper::{Client, ClientConfig, ClientEvent, Retry, SessionId};

/// `supervisor.worker.shutdown.sleep.secs`: from the termination signal to the forced kill.
const SHUTDOWN_GRACE: Span = Span::from_secs(3);

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every process is a worker")]
enum Role {
    Worker(Runner),
    Master(Box<Master>),
    /// The process has exited, but its session has yet to expire.
    Exited,
}

#[derive(Debug)]
pub(super) struct Process {
    /// A process has one session for life, so the session's id names it.
    id: SessionId,
    /// This stays set after a worker has exited.
    worker_id: Option<u32>,
    role: Role,
    client: Client<Request, Reply>,
    faults: FaultState,
    /// When its supervisor stops waiting for it to leave.
    killed_at: Time,
    report: Option<Box<Report>>,
}

impl Process {
    pub fn start_worker(
        now: Time,
        id: SessionId,
        worker: WorkerRef,
        slot: Slot,
        faults: &FaultState,
        shared: &mut Shared<'_>,
    ) -> Box<Self> {
        let (job, actions) = (shared.job, &mut shared.actions);
        let limits = Limits {
            max_restarts: job.max_restarts,
            max_reexecutes: job.max_reexecutes,
            barrier_timeout: job.barrier_timeout,
            init_barrier_timeout: job.init_barrier_timeout,
        };
        let info = WorkerInfo { id: worker.id, count: worker.count, slot };
        let mut controller = Controller::initialize(now, info, limits, actions);
        // The job's code has no use for the calls, but without listeners they would pile up.
        let (listeners, listener) = (controller.listeners(), ListenerId(0));
        listeners.add_failure_listener(listener, actions);
        listeners.add_all_joined_listener(listener, actions);
        listeners.add_scaler_listener(listener, actions);
        if let Some(every) = job.checkpoint_every {
            controller.set_checkpoint_client(CheckpointClient { every });
        }
        let workload = Workload {
            step: job.barrier_every.unwrap_or(Span::FOREVER),
            total: job.work.unwrap_or(Span::FOREVER),
        };
        let key = shared.run.worker_key(Purpose::WorkerSession, worker);
        Self::start(now, id, Role::Worker(Runner::new(controller, workload)), key, faults, shared)
    }

    pub fn start_master(now: Time, id: SessionId, shared: &mut Shared<'_>) -> Box<Self> {
        let count = shared.launcher.on_start(id);
        let master = Master::start(count, shared.job.workers, &mut shared.actions);
        let key = shared.run.key(Purpose::JobMasterSession, shared.id.0).incarnation(count.into());
        shared.outputs.push(Output::Observed(Event::JobMasterStarted { job: shared.id, count }));
        let faults = shared.launcher.faults().clone();
        Self::start(now, id, Role::Master(Box::new(master)), key, &faults, shared)
    }

    fn start(
        now: Time,
        id: SessionId,
        role: Role,
        key: StreamKey,
        faults: &FaultState,
        shared: &mut Shared<'_>,
    ) -> Box<Self> {
        let timeout = shared.run.setup.timing.worker_session;
        let config = ClientConfig {
            retry: Retry::Twister2(timeout),
            recreates_session: false,
            ..shared.run.curator_config(timeout)
        };
        let mut process = Box::new(Self {
            id,
            worker_id: None,
            role,
            client: Client::new(config, shared.run.wire(Link::default(), key)),
            faults: FaultState::default(),
            killed_at: Time::NEVER,
            report: None,
        });
        process.worker_id = process.worker_info().map(|info| info.id);
        process.set_faults(now, faults, shared);
        process.client.start(now);
        process.pump(now, shared);
        process
    }

    pub fn id(&self) -> SessionId {
        self.id
    }

    pub fn faults(&self) -> &FaultState {
        &self.faults
    }

    pub fn runner(&self) -> Option<&Runner> {
        if let Role::Worker(runner) = &self.role { Some(runner) } else { None }
    }

    fn worker_info(&self) -> Option<WorkerInfo> {
        self.runner().map(|runner| runner.controller().worker_info())
    }

    pub fn has_exited(&self) -> bool {
        matches!(self.role, Role::Exited)
    }

    /// Whether it has exited, and ZooKeeper has forgotten it.
    #[inline]
    pub fn is_gone(&self) -> bool {
        self.has_exited() && self.client.is_gone()
    }

    /// Whether it is alive and connected, with nothing in flight.
    pub fn is_idle(&self) -> bool {
        !self.has_exited() && self.client.is_idle()
    }

    /// Whether it is on a clean link, and waits for nothing but the end of its step, if anything.
    pub fn is_quiet(&self) -> bool {
        let is_idle = match &self.role {
            Role::Worker(_) => true,
            Role::Master(master) => master.is_idle(),
            Role::Exited => false,
        };
        is_idle && self.client.is_settled() && self.wake_at() == self.own_timer()
    }

    /// A worker's id, and whether it is executing the job's code unhindered.
    #[inline]
    pub fn execution(&self) -> Option<(u32, bool)> {
        let is_executing = self.runner().is_some_and(|it| it.status() == Status::Executing)
            && !self.faults.paused
            && !self.faults.cut_off
            && self.client.is_live_at_server();
        Some((self.worker_id?, is_executing))
    }

    #[inline]
    pub fn wake_at(&self) -> Time {
        let report = self.report.as_ref().map_or(Time::NEVER, |report| report.next_timer());
        self.own_timer().min(self.client.wake_at()).min(self.killed_at).min(report)
    }

    #[inline]
    fn own_timer(&self) -> Time {
        match &self.role {
            _ if self.faults.paused => Time::NEVER,
            Role::Worker(runner) => runner.next_timer(),
            Role::Master(master) => master.next_timer(),
            Role::Exited => Time::NEVER,
        }
    }

    /// Brings the connection up to `now`.
    #[inline]
    pub fn catch_up(&mut self, now: Time, shared: &mut Shared<'_>) {
        while self.client.advance(now, &mut shared.server.handler(now, self.id)).is_some() {
            self.pump(now, shared);
        }
    }

    pub fn on_timer(&mut self, now: Time, shared: &mut Shared<'_>) {
        if self.killed_at <= now {
            return self.exit(now, ExitCause::Killed, shared);
        }
        self.report.take_if(|report| report.advance(now, &mut shared.checkpoints));
        if self.own_timer() <= now {
            let context = Context { now, checkpoint: shared.checkpoints.stored() };
            match &mut self.role {
                Role::Worker(runner) => runner.on_timer(context, &mut shared.actions),
                Role::Master(master) => master.on_timer(now, &mut shared.actions),
                Role::Exited => {}
            }
        }
    }

    #[inline]
    pub fn notify(&mut self, now: Time, watch: Watch, shared: &mut Shared<'_>) {
        self.client.notify(now, Reply::Notified(watch), &mut shared.server.handler(now, self.id));
    }

    pub fn command(&mut self, now: Time, command: Command, shared: &mut Shared<'_>) {
        if let Role::Master(master) = &mut self.role {
            master.command(now, command, &mut shared.actions);
        }
    }

    /// A paused job master misses the report.
    pub fn on_checkpoint(&mut self, worker: WorkerInfo, version: Span, shared: &mut Shared<'_>) {
        if let (Role::Master(master), false) = (&mut self.role, self.faults.paused) {
            master.on_checkpoint(worker, version, &mut shared.actions);
        }
    }

    pub fn terminate(&mut self, now: Time, shared: &mut Shared<'_>) {
        if let Role::Worker(runner) = &mut self.role {
            self.killed_at = self.killed_at.min(now + SHUTDOWN_GRACE);
            if !self.faults.paused {
                runner.terminate(now, &mut shared.actions);
            }
        }
    }

    pub fn set_faults(&mut self, now: Time, faults: &FaultState, shared: &mut Shared<'_>) {
        self.faults.clone_from(faults);
        self.set_pace(now, shared.pace);
        if let Some(report) = &mut self.report {
            report.set_link(faults.link.clone());
        }
        let handler = &mut shared.server.handler(now, self.id);
        self.client.set_link(faults.link.clone());
        self.client.set_server(now, faults.server, handler);
        self.client.set_paused(now, faults.paused, handler);
    }

    /// The job's workers move at this pace. A paused one stands still.
    pub fn set_pace(&mut self, now: Time, pace: f64) {
        if let Role::Worker(runner) = &mut self.role {
            runner.set_pace(now, if self.faults.paused { 0.0 } else { pace });
        }
    }

    /// Takes note of faults that make no difference to the process.
    pub fn note_harmless_faults(&mut self, faults: &FaultState) {
        self.faults.clone_from(faults);
    }

    /// Passes `steps` steps and their barriers at once. The last barrier was at `last_barrier`.
    pub fn skip(&mut self, steps: i64, last_barrier: Time) {
        self.client.exchange_at(last_barrier);
        if let Role::Worker(runner) = &mut self.role {
            runner.skip(steps);
        }
    }

    /// The process ends without a word to ZooKeeper.
    pub fn exit(&mut self, now: Time, cause: ExitCause, shared: &mut Shared<'_>) {
        match std::mem::replace(&mut self.role, Role::Exited) {
            Role::Worker(mut runner) => {
                if cause != ExitCause::Completed {
                    runner.interrupt(now, &mut shared.actions);
                }
                let info = runner.controller().worker_info();
                let worker = shared.worker_ref(info);
                shared.outputs.push(Output::Exited { worker, slot: info.slot, cause });
            }
            Role::Master(_) => {
                let job = shared.id;
                shared.outputs.push(Output::Observed(Event::JobMasterExited { job, cause }));
                shared.launcher.on_exit(now, shared.server.store.has_ended());
            }
            Role::Exited => return,
        }
        self.killed_at = Time::NEVER;
        self.report = None;
        self.client.stop(now);
        shared.server.client_events.clear();
    }

    /// Carries out the role's actions and hands it the client's events, until there are neither.
    #[inline]
    pub fn pump(&mut self, now: Time, shared: &mut Shared<'_>) {
        loop {
            if !shared.actions.is_empty() {
                let mut actions = std::mem::take(&mut shared.actions);
                actions.drain(..).for_each(|action| self.perform(now, action, shared));
                actions.append(&mut shared.actions);
                shared.actions = actions;
            }
            shared.follow_store(now);
            match (shared.server.client_events.pop_front(), &mut self.role) {
                (Some(ClientEvent::Received(reply)), Role::Worker(runner)) => {
                    let context = Context { now, checkpoint: shared.checkpoints.stored() };
                    runner.on_reply(context, reply, &mut shared.actions)
                }
                (Some(ClientEvent::Received(reply)), Role::Master(master)) => {
                    master.on_reply(now, reply, &mut shared.actions)
                }
                (Some(ClientEvent::SessionLost), _) => {
                    self.exit(now, ExitCause::SessionLost, shared)
                }
                (Some(ClientEvent::CallFailed), _) => {
                    self.exit(now, ExitCause::RetriesExhausted, shared)
                }
                (None, _) if shared.actions.is_empty() => return,
                _ => {}
            }
        }
    }

    #[inline]
    fn perform(&mut self, now: Time, action: Action, shared: &mut Shared<'_>) {
        match action {
            Action::Interrupted { began, work } => shared.checkpoints.on_interrupted(began, work),
            _ if self.has_exited() => {}
            Action::Call(request) => {
                if shared.invariants.allows_call() {
                    self.client.call(now, request, &mut shared.server.handler(now, self.id));
                }
            }
            Action::Exit(exit) => {
                self.client.close(now, &mut shared.server.handler(now, self.id));
                self.exit(now, exit.cause, shared);
            }
            Action::ReportCheckpoint(version) => self.report_checkpoint(now, version, shared),
            Action::StoreCheckpoint(version) => shared.checkpoints.store(version),
            Action::CommandRefused => shared.launcher.finish_command(),
            action => shared.invariants.worker_acted(self.runner(), &action),
        }
    }

    /// A report replaces one that is still on its way.
    fn report_checkpoint(&mut self, now: Time, version: Span, shared: &mut Shared<'_>) {
        let Some(info) = self.worker_info() else { return };
        self.report = if self.faults.link.is_clean() {
            shared.checkpoints.deliver(info, version);
            None
        } else {
            let key = shared.run.worker_key(Purpose::Checkpoint, shared.worker_ref(info));
            let key = key.incarnation(now.elapsed().micros() as u64);
            let wire = shared.run.wire(self.faults.link.clone(), key);
            Some(Box::new(Report::send(now, info, version, wire)))
        };
    }
}

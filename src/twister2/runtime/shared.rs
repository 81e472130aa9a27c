//! What a job's processes act on: the job's znodes, and all that follows the writes to them.

use std::collections::VecDeque;

use super::Output;
use super::checkpoints::Checkpoints;
use super::invariants::InvariantChecker;
use super::launcher::MasterLauncher;
use super::membership::Membership;
use crate::context::RunContext;
use crate::scenario::Job;
use crate::sim::{BarrierKind, BarrierResult, Event, JobId, Span, Time, WorkerRef};
use crate::twister2::protocol::{
    Action, JobEvent, LogEntry, Reply, Request, Store, StoreEvent, Watch, WorkerInfo, WorkerState,
    WorkerWithState,
};
use crate::zookeeper::{ClientEvent, Handler, SessionId};

/// The job's znodes, and the client events of the process that is being run.
#[derive(Debug)]
pub(super) struct Server {
    pub store: Store,
    pub client_events: VecDeque<ClientEvent<Reply>>,
}

impl Server {
    #[inline]
    pub fn handler(&mut self, now: Time, session: SessionId) -> impl Handler<Request, Reply> {
        SessionHandler { server: self, now, session }
    }
}

struct SessionHandler<'a> {
    server: &'a mut Server,
    now: Time,
    session: SessionId,
}

impl Handler<Request, Reply> for SessionHandler<'_> {
    #[inline]
    fn serve(&mut self, _: u32, request: Request) -> Reply {
        self.server.store.apply(self.now, self.session, request)
    }

    fn end_session(&mut self, _: u32) {
        self.server.store.end_session(self.session);
    }

    #[inline]
    fn on_event(&mut self, event: ClientEvent<Reply>) {
        self.server.client_events.push_back(event);
    }

    #[inline]
    fn has_events(&self) -> bool {
        self.server.store.has_events() || !self.server.client_events.is_empty()
    }
}

pub(super) struct Shared<'a> {
    pub run: RunContext<'a>,
    pub id: JobId,
    pub job: &'a Job,
    pub server: Server,
    /// The watches that have fired, and whose sessions have yet to be notified.
    pub notifications: VecDeque<(SessionId, Watch)>,
    /// The actions of the process that is being run. The list is reused to avoid allocating.
    pub actions: Vec<Action>,
    pub launcher: MasterLauncher,
    pub membership: Membership,
    pub checkpoints: Checkpoints,
    pub invariants: InvariantChecker,
    /// The share of their full speed at which the workers' links let them work.
    pub pace: f64,
    /// When a barrier last succeeded.
    pub last_success: Time,
    pub outputs: Vec<Output>,
}

impl<'a> Shared<'a> {
    pub fn new(run: RunContext<'a>, id: JobId, now: Time) -> Self {
        let job = &run.setup.jobs[id.index()];
        Self {
            run,
            id,
            job,
            server: Server { store: Store::new(&job.name), client_events: VecDeque::new() },
            notifications: VecDeque::new(),
            actions: Vec::new(),
            launcher: MasterLauncher::new(now, run.setup.timing.job_master_restart),
            membership: Membership::new(job.workers),
            checkpoints: Checkpoints::default(),
            invariants: InvariantChecker::new(job),
            pace: 1.0,
            last_success: Time::NEVER,
            outputs: Vec::new(),
        }
    }

    pub fn worker_ref(&self, info: WorkerInfo) -> WorkerRef {
        WorkerRef { job: self.id, id: info.id, count: info.count }
    }

    /// Follows up on the writes since the last call.
    #[inline]
    pub fn follow_store(&mut self, now: Time) {
        if !self.server.store.has_events() {
            return;
        }
        self.notifications.extend(self.server.store.take_notifications());
        while let Some(event) = self.server.store.take_event() {
            self.invariants.store_changed(now, &self.server.store, &event);
            match event {
                StoreEvent::WorkerState { after, .. } => self.on_worker_state(after),
                StoreEvent::Published(entry) => self.on_published(now, &entry),
                StoreEvent::Ended(state) => {
                    self.launcher.cancel_restart();
                    self.outputs.push(Output::Ended(state));
                }
            }
        }
    }

    fn on_worker_state(&mut self, WorkerWithState { state, info }: WorkerWithState) {
        self.membership.on_state(info.id, state, self.server.store.ephemeral(info.id));
        let worker = self.worker_ref(info);
        self.outputs.extend(match state {
            WorkerState::Started | WorkerState::Restarted => Some(Output::Joined(worker)),
            WorkerState::Failed => Some(Output::MarkedFailed(worker)),
            WorkerState::Completed | WorkerState::FullyFailed => Some(Output::Finished(info.id)),
            WorkerState::Killed => None,
        });
    }

    fn on_published(&mut self, now: Time, entry: &LogEntry) {
        match entry.event {
            JobEvent::JobScaled { size, .. } => {
                self.membership.resize(size);
                self.launcher.finish_command();
                self.outputs.push(Output::Resized(size));
            }
            JobEvent::BarrierDone { barrier, result, ref tickets, .. } => {
                let store = &self.server.store;
                let arrivals = tickets.iter().filter_map(|it| store.arrival(barrier, it.id));
                let waited =
                    arrivals.map(|(_, since)| now.max(Time::ZERO) - since.max(Time::ZERO)).sum();
                let is_success = result == BarrierResult::Success;
                if !(is_success && barrier == BarrierKind::Default && waited == Span::ZERO) {
                    let (job, workers) = (self.id, tickets.len() as u32);
                    let event = Event::BarrierDone { job, barrier, result, workers, waited };
                    self.outputs.push(Output::Observed(event));
                }
                if is_success {
                    self.last_success = now;
                }
                if is_success && barrier == BarrierKind::Init {
                    self.outputs
                        .extend(self.checkpoints.take_lost_work(self.id).map(Output::Observed));
                    self.checkpoints.begin_execution(entry.index);
                }
            }
            _ => {}
        }
    }
}

//! The supervisor: it keeps its znode, fetches its assignments, runs workers, and reports their
//! heartbeats to Nimbus.

mod assignment;
mod container;
mod direct_heartbeats;
mod health_check;
mod localizer;
mod nimbus_client;
mod reporter;
mod session;
mod slots;
mod sync;

use std::rc::Rc;

use self::container::Monitor;
use self::nimbus_client::NimbusClient;
use self::session::{Status, SupervisorSession};
use self::slots::Slots;
use super::curator::SessionEvent;
use super::{Env, SupervisorAssignments, Workers};
use crate::faults::{FaultChanges, FaultTarget};
use crate::scenario::Crash;
use crate::sim::{Event, ExitCause, NodeId, Purpose, Slot, Span, SupervisorId, Time, WorkerRef};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Output {
    Observed(Event),
    /// The supervisor's znode was created (`true`) or deleted.
    Present(bool),
    /// The znode that has just been created is under a new id.
    NewId,
    /// Nimbus's push of an assignment failed.
    SendFailed,
    /// A report of these workers' heartbeats reached Nimbus, now or earlier.
    Heartbeats {
        workers: Workers,
        at: Time,
    },
    /// A heartbeat that the worker sent itself reached Nimbus, now or earlier.
    DirectHeartbeat {
        worker: WorkerRef,
        at: Time,
    },
    /// Each report will reach Nimbus at once, and name exactly these workers, until the next
    /// [`Output::HeartbeatsChanged`].
    HeartbeatsSteady(Workers),
    HeartbeatsChanged,
    /// A process started. If an earlier one of the same assignment exited, `relaunch_healthy` says
    /// whether the node was healthy then.
    WorkerStarted {
        worker: WorkerRef,
        slot: Slot,
        relaunch_healthy: Option<bool>,
    },
    /// A Storm worker began (`true`) or stopped doing its share of the topology's work.
    WorkerRuns(WorkerRef, bool),
    /// A Twister2 worker's process lives in its job's runtime, and must be told.
    Twister2(WorkerRef, ProcessInput),
}

/// What happens to a process from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProcessInput {
    Start(Slot),
    Terminate,
    Crash,
    FaultsChanged,
}

/// Within an instant, every supervisor's first timer fires before any supervisor's second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    Session,
    Slots,
}

/// Both parts are made on first need, so that an idle, healthy supervisor costs next to nothing.
#[derive(Debug)]
pub(crate) struct Supervisor {
    id: SupervisorId,
    node: NodeId,
    /// Until a fault reaches the supervisor, it is up and present.
    session: Option<Box<SupervisorSession>>,
    /// Until Nimbus gives it a worker, it has nothing to do.
    work: Option<Box<Work>>,
    /// Whether its next znode is under a new id.
    has_lost_id: bool,
}

#[derive(Debug)]
struct Work {
    wake_at: Time,
    nimbus: NimbusClient,
    slots: Slots,
}

impl Supervisor {
    pub fn new(env: Env<'_>, id: SupervisorId) -> Self {
        let cluster = &env.run.setup.cluster;
        let node = cluster.host_of(id);
        let is_untouched = env.run.shortcuts && cluster.node(node).joins_at.is_none();
        let session = (!is_untouched).then(|| SupervisorSession::new(env, id));
        Self { id, node, session, work: None, has_lost_id: false }
    }

    pub fn is_present(&self) -> bool {
        self.status().is_present
    }

    pub fn wake_at(&self, timer: Timer) -> Time {
        match timer {
            Timer::Session => self.session.as_ref().map_or(Time::NEVER, |it| it.wake_at()),
            Timer::Slots => self.work.as_ref().map_or(Time::NEVER, |work| work.wake_at),
        }
    }

    pub fn on_timer(&mut self, env: Env<'_>, timer: Timer, out: &mut Vec<Output>) {
        match timer {
            Timer::Session => self.run_session(env, out),
            Timer::Slots => self.run_slots(env, out),
        }
    }

    /// The faults on the node, on its workers' jobs or on the master have changed.
    pub fn on_faults(&mut self, env: Env<'_>, changes: &FaultChanges, out: &mut Vec<Output>) {
        let crashes = changes.crashes(FaultTarget::Node(self.node)).kills(Crash::Supervisor);
        let loses_id = changes.loses_id(self.node);
        if loses_id
            || SupervisorSession::is_affected(self.session.as_deref(), env, self.node, crashes)
        {
            let session = self.session.get_or_insert_with(|| SupervisorSession::new(env, self.id));
            let exits = session.on_faults(env, self.node, crashes);
            if loses_id {
                session.change_id();
                self.has_lost_id = true;
            }
            if exits {
                let is_drained = env.faults.node(self.node).drained;
                self.on_exit(
                    env,
                    if is_drained { ExitCause::Killed } else { ExitCause::Crashed },
                    out,
                );
            }
            self.run_session(env, out);
        }
        if let Some(work) = &mut self.work {
            let link = env.faults.link_to_nimbus(self.node);
            if link != *work.nimbus.wire().link() {
                work.slots.set_download_link(env.now, &link);
                work.nimbus.set_link(env.now, link, out);
            }
            work.slots.on_faults(env, changes, out);
        }
        self.run_slots(env, out);
    }

    /// Nimbus has changed the supervisor's assignments. It pushes them now, and answers polls with
    /// them from now on.
    pub fn on_assignments(
        &mut self,
        env: Env<'_>,
        assignments: Rc<SupervisorAssignments>,
        out: &mut Vec<Output>,
    ) {
        let (status, is_serving) = (self.status(), self.is_serving(env));
        let work = self.work.get_or_insert_with(|| {
            let phases = env.run.key(Purpose::SupervisorPhases, self.id.0).incarnation(1);
            let phase = phases.stream().within(sync::POLL_EVERY);
            let mut nimbus = NimbusClient::new(env, self.id, phase);
            if is_serving {
                // Its calls have been going on since its link or its process last changed.
                let since = env.faults.link_to_nimbus_since(self.node).max(status.since);
                nimbus.start_calls(env, since.unwrap_or(env.run.first_round - sync::POLL_EVERY));
            }
            let slots = Slots::new(
                self.id,
                self.node,
                Monitor { phase, period: env.run.setup.timing.supervisor_monitor },
            );
            Box::new(Work { wake_at: Time::NEVER, nimbus, slots })
        });
        work.nimbus.publish(env.now, assignments);
        // Nimbus knows no address for an absent supervisor, and a dead one refuses the connection.
        if status.is_present && status.is_ready {
            work.nimbus.push(env, is_serving, out);
        }
        self.run_slots(env, out);
    }

    pub fn on_twister2_exit(&mut self, env: Env<'_>, worker: WorkerRef) {
        if let Some(work) = &mut self.work {
            work.slots.on_twister2_exit(env, worker);
        }
    }

    /// Delivers the heartbeat reports made up to now. They are worked out only on demand, since
    /// only a round reads them.
    pub fn flush_heartbeats(&mut self, env: Env<'_>, out: &mut Vec<Output>) {
        if let Some(work) = &mut self.work {
            work.nimbus.flush_heartbeats(env, out);
        }
    }

    fn status(&self) -> Status {
        self.session.as_ref().map_or(Status::UP, |session| session.status())
    }

    /// Whether the process is past its start-up, and is not paused.
    fn is_serving(&self, env: Env<'_>) -> bool {
        self.status().is_ready && !env.faults.node(self.node).paused
    }

    fn run_session(&mut self, env: Env<'_>, out: &mut Vec<Output>) {
        let supervisor = self.id;
        if let Some(session) = &mut self.session
            && session.fails_health_check(env)
        {
            // It waits for the workers that it has signalled, and reports their heartbeats meanwhile.
            let has_workers = self.work.as_ref().is_some_and(|work| work.slots.has_workers());
            session
                .halt_at(env.now + env.run.setup.timing.worker_shutdown * i64::from(has_workers));
            self.work.iter_mut().for_each(|work| work.slots.kill_all(env, ExitCause::Killed, out));
            self.run_slots(env, out);
        }
        while let Some(event) = self.session.as_mut().and_then(|it| it.next_event(env)) {
            match event {
                SessionEvent::ZnodeCreated => {
                    if std::mem::take(&mut self.has_lost_id) {
                        out.push(Output::NewId);
                    }
                    out.push(Output::Present(true));
                    out.push(Output::Observed(Event::SupervisorPresent { supervisor }));
                }
                SessionEvent::ZnodeDeleted => {
                    out.push(Output::Present(false));
                    out.push(Output::Observed(Event::SupervisorAbsent { supervisor }));
                }
                SessionEvent::Disconnected => {
                    out.push(Output::Observed(Event::SupervisorDisconnected { supervisor }));
                }
                SessionEvent::Connected => {
                    if self.work.as_ref().is_some_and(|work| work.nimbus.unread().is_some()) {
                        self.run_slots(env, out);
                    }
                }
                SessionEvent::Started => {
                    out.push(Output::Observed(Event::SupervisorStarted { supervisor }));
                    if self.has_lost_id {
                        self.take_new_id(env, out);
                    }
                }
                SessionEvent::Ready => self.run_slots(env, out),
                SessionEvent::Exited(cause) => self.on_exit(env, cause, out),
            }
        }
    }

    fn take_new_id(&mut self, env: Env<'_>, out: &mut Vec<Output>) {
        if let Some(work) = &mut self.work {
            work.slots.on_new_id(env, work.nimbus.published(), out);
        }
        self.run_slots(env, out);
    }

    fn on_exit(&mut self, env: Env<'_>, cause: ExitCause, out: &mut Vec<Output>) {
        out.push(Output::Observed(Event::SupervisorExited { supervisor: self.id, cause }));
        if let Some(work) = &mut self.work {
            work.slots.on_supervisor_exit();
            if cause == ExitCause::HealthCheck {
                work.slots.kill_all(env, ExitCause::Killed, out);
            }
        }
        self.run_slots(env, out);
    }

    /// Does all that is due now for Nimbus and for the workers.
    fn run_slots(&mut self, env: Env<'_>, out: &mut Vec<Output>) {
        let (is_serving, status) = (self.is_serving(env), self.status());
        let Some(Work { wake_at, nimbus, slots }) = self.work.as_deref_mut() else { return };
        nimbus.advance(env, is_serving, status.since == Some(env.now), out);
        // Before its slots see new assignments, a supervisor reads about their jobs in ZooKeeper.
        let can_read = |new: &SupervisorAssignments| status.is_connected || new.slots.is_empty();
        if let Some(assignments) = nimbus.take_assignments(|new| is_serving && can_read(new)) {
            slots.assign(env, &assignments, out);
        }
        let outcome = slots.advance(env, is_serving, nimbus.wire(), out);
        // A worker asks its supervisor for its assignment. If that is down, it asks ZooKeeper.
        // This comes after the launches, since a worker can be moved before it has started.
        if !status.is_ready {
            slots.note_moves(env, nimbus.published(), env.run.setup.timing.refusal_time());
        } else if let Some(unread) = nimbus.unread() {
            slots.note_moves(env, unread, Span::ZERO);
        }
        if env.run.has_storm_jobs {
            nimbus.set_beating(env.now, slots.reported(env), out);
            let beat_directly = !status.is_ready && env.faults.nimbus_serves();
            nimbus.set_direct(
                env,
                &if beat_directly { slots.beating(env) } else { Workers::new() },
                out,
            );
        }
        *wake_at = nimbus.wake_at().min(slots.wake_at(env, is_serving)).max(env.now);
        if let Err(cause) = outcome {
            let session = self.session.get_or_insert_with(|| SupervisorSession::new(env, self.id));
            session.halt(env.now, cause);
            self.run_session(env, out);
        }
    }
}

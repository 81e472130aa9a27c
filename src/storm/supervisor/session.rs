//! The supervisor's process and its ephemeral znode, which is what Nimbus takes for its presence.

use super::health_check::{self, GUARD_EVERY};
use crate::faults::FaultState;
use crate::net::Link;
use crate::scenario::{Client, Crash};
use crate::sim::{ExitCause, NodeId, Purpose, Span, SupervisorId, Time};
use crate::storm::Env;
use crate::storm::curator::{CuratorLoop, LoopConfig, SessionEvent};
use crate::zookeeper::{ClientConfig, Retry};

/// Storm checks the parent and the znode, and then writes.
const STORM_CALLS_PER_BEAT: u8 = 3;
/// A supervisor checks each of Storm's directories.
const START_UP_CALLS: u8 = 10;

/// What the supervisor's process is doing now. Its Curator loop may have run further.
#[derive(Clone, Copy, Debug)]
pub(super) struct Status {
    pub is_present: bool,
    /// The process is up, and past its start-up.
    pub is_ready: bool,
    pub is_connected: bool,
    /// When `is_ready` last changed.
    pub since: Option<Time>,
}

impl Status {
    pub const UP: Self = Self { is_present: true, is_ready: true, is_connected: true, since: None };
    const DOWN: Self =
        Self { is_present: false, is_ready: false, is_connected: false, since: None };

    fn exit(&mut self, now: Time) {
        *self = Self { is_present: self.is_present, since: Some(now), ..Self::DOWN };
    }
}

#[derive(Debug)]
pub(super) struct SupervisorSession {
    supervisor: SupervisorId,
    wake_at: Time,
    status: Status,
    /// A crash that lasts, or a node outside the cluster, keeps the process from starting.
    is_kept_down: bool,
    /// The next health check that could fail.
    check_at: Time,
    /// When a supervisor whose check failed has stopped its workers, and exits.
    halt_at: Time,
    /// When the restart guard next tries its check, while it keeps the process down.
    guard_at: Time,
    faults: FaultState,
    curator: CuratorLoop,
}

impl SupervisorSession {
    /// The supervisor as it is just before now, given that no fault has reached it.
    pub fn new(env: Env<'_>, supervisor: SupervisorId) -> Box<Self> {
        let (run, setup, timing) = (env.run, env.run.setup, &env.run.setup.timing);
        let is_storm = setup.zookeeper.runs_storm_routine(timing);
        let config = LoopConfig {
            start_up_calls: START_UP_CALLS,
            pause: timing.supervisor_heartbeat.unwrap_or(Span::FOREVER),
            calls: if is_storm { STORM_CALLS_PER_BEAT } else { 1 },
            keeps_znode: true,
            restart: if is_guarded(env) { Span::FOREVER } else { restart_delay(env) },
            ignored: if setup.jobs.is_empty() { &[SessionEvent::Connected] } else { &[] },
        };
        let curator = run.curator_config(timing.supervisor_session);
        let client = ClientConfig {
            retry: if is_storm { curator.retry } else { Retry::Never },
            expires_locally: setup.zookeeper.client == Client::Curator,
            ..curator
        };
        let wire = run.wire(Link::default(), run.key(Purpose::SupervisorSession, supervisor.0));
        let mut curator = CuratorLoop::new(config, client, wire);

        let joins_late = setup.cluster.node(setup.cluster.host_of(supervisor)).joins_at.is_some();
        if !joins_late {
            let period = timing.supervisor_heartbeat.unwrap_or(timing.supervisor_session / 3);
            let phase = run.key(Purpose::SupervisorPhases, supervisor.0).stream().within(period);
            curator.start(run.first_round - Span::from_secs(1) - phase);
            curator.catch_up(env.now);
        }
        Box::new(Self {
            supervisor,
            check_at: Time::NEVER,
            halt_at: Time::NEVER,
            guard_at: Time::NEVER,
            wake_at: env.now,
            status: if joins_late { Status::DOWN } else { Status::UP },
            is_kept_down: joins_late,
            faults: FaultState::default(),
            curator,
        })
    }

    pub fn status(&self) -> Status {
        self.status
    }

    pub fn wake_at(&self) -> Time {
        self.wake_at
    }

    /// Whether the faults on `node` are any different for this heartbeat, or for one that no fault
    /// has reached. `crashes` says that a crash of the supervisor began just now.
    pub fn is_affected(this: Option<&Self>, env: Env<'_>, node: NodeId, crashes: bool) -> bool {
        let faults = env.faults.for_process(node, None);
        let is_kept_down = is_kept_down(env, node);
        let is_same = match this {
            Some(this) => this.faults == faults && this.is_kept_down == is_kept_down,
            None => faults == FaultState::default() && !is_kept_down,
        };
        !is_same || crashes && !is_kept_down || env.run.setup.health_check.is_some()
    }

    /// Returns whether the faults killed the process.
    pub fn on_faults(&mut self, env: Env<'_>, node: NodeId, crashes: bool) -> bool {
        let missed = self.curator.catch_up(env.now);
        debug_assert_eq!(missed, 0, "a supervisor is woken for each of its events");
        let was_kept_down = std::mem::replace(&mut self.is_kept_down, is_kept_down(env, node));
        let is_killed = crashes || self.is_kept_down;
        let exits = is_killed && self.curator.is_up();
        if exits && env.faults.node(node).drained {
            self.curator.shut_down(env.now);
        }
        if is_killed {
            self.curator.kill(env.now);
            (self.guard_at, self.halt_at) = (Time::NEVER, Time::NEVER);
        }
        self.faults = env.faults.for_process(node, None);
        self.curator.set_faults(env.now, &self.faults);
        if (is_killed || was_kept_down) && !self.is_kept_down {
            if is_guarded(env) { self.guard_at = env.now } else { self.curator.start(env.now) }
        }
        if exits {
            self.status.exit(env.now);
        }
        exits
    }

    /// One of the supervisor's other threads ends the process.
    pub fn halt(&mut self, now: Time, cause: ExitCause) {
        self.curator.halt(now, cause);
    }

    pub fn change_id(&mut self) {
        self.curator.change_id();
    }

    /// Takes the next event of this instant, and applies it to the status.
    pub fn next_event(&mut self, env: Env<'_>) -> Option<SessionEvent> {
        if self.halt_at <= env.now {
            self.halt_at = Time::NEVER;
            self.curator.halt(env.now, ExitCause::HealthCheck);
        }
        // A shortcut: where only faults can change the session, it runs ahead to their next change.
        let run = env.run;
        let runs_ahead = run.shortcuts && !run.has_storm_jobs && run.setup.health_check.is_none();
        let faults_last_until = env.faults.next_at().min(run.end) - Span::MICROSECOND;
        let until = if runs_ahead { faults_last_until.max(env.now) } else { env.now };
        let event = self.curator.next_event(env.now, until);
        match event {
            Some(SessionEvent::ZnodeCreated) => self.status.is_present = true,
            Some(SessionEvent::ZnodeDeleted) => self.status.is_present = false,
            Some(SessionEvent::Connected) => self.status.is_connected = true,
            Some(SessionEvent::Disconnected) => self.status.is_connected = false,
            Some(SessionEvent::Ready) => {
                self.status.is_ready = true;
                self.status.since = Some(env.now);
            }
            Some(SessionEvent::Exited(_)) => {
                self.status.exit(env.now);
                self.halt_at = Time::NEVER;
                if is_guarded(env) {
                    self.guard_at = env.now + restart_delay(env);
                }
            }
            Some(SessionEvent::Started) => {}
            None => {
                self.check_at = self.next_check(env);
                self.wake_at =
                    self.curator.wake_at().min(self.check_at).min(self.halt_at).min(self.guard_at);
            }
        }
        event
    }

    /// Runs the health check or the restart guard, if either is due. Returns whether the check failed.
    pub fn fails_health_check(&mut self, env: Env<'_>) -> bool {
        let Some(check) = &env.run.setup.health_check else { return false };
        let passes = || health_check::passes(env, check, self.supervisor);
        if self.guard_at <= env.now {
            self.guard_at = env.now + GUARD_EVERY;
            if passes() {
                self.guard_at = Time::NEVER;
                self.curator.start(env.now);
            }
        }
        let is_due = self.check_at <= env.now;
        if is_due {
            self.check_at = Time::NEVER;
        }
        is_due && self.status.is_ready && !self.faults.paused && !passes()
    }

    /// The process exits then, because its health check failed.
    pub fn halt_at(&mut self, at: Time) {
        self.halt_at = self.halt_at.min(at);
    }

    fn next_check(&self, env: Env<'_>) -> Time {
        let node = env.run.setup.cluster.host_of(self.supervisor);
        let could_fail = |_: &_| self.status.is_ready && health_check::could_fail(env, node);
        let Some(check) = env.run.setup.health_check.filter(could_fail) else { return Time::NEVER };
        let period = health_check::period(&check);
        let phases = env.run.key(Purpose::SupervisorPhases, self.supervisor.0).incarnation(2);
        let started = self.status.since.unwrap_or_else(|| Time::at(phases.stream().within(period)));
        env.now.next_on_grid(started, period)
    }
}

fn is_guarded(env: Env<'_>) -> bool {
    env.run.setup.health_check.is_some_and(|check| check.guard_restart)
}

fn restart_delay(env: Env<'_>) -> Span {
    env.run.setup.timing.supervisor_restart.unwrap_or(Span::FOREVER)
}

fn is_kept_down(env: Env<'_>, node: NodeId) -> bool {
    env.faults.node(node).crashes.kills(Crash::Supervisor)
}

//! The supervisor's process and its ephemeral znode, which is what Nimbus takes for its presence.

use crate::faults::FaultState;
use crate::net::Link;
use crate::scenario::{Client, Crash};
use crate::sim::{NodeId, Purpose, Span, SupervisorId, Time};
use crate::storm::Env;
use crate::storm::curator::{CuratorLoop, LoopConfig, SessionEvent};
use crate::zookeeper::{ClientConfig, Retry};

/// Storm checks the parent and the znode, and then writes.
const STORM_CALLS_PER_BEAT: u8 = 3;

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
    wake_at: Time,
    status: Status,
    /// A crash that lasts, or a node outside the cluster, keeps the process from starting.
    is_kept_down: bool,
    faults: FaultState,
    curator: CuratorLoop,
}

impl SupervisorSession {
    /// The supervisor as it is just before now, given that no fault has reached it.
    pub fn new(env: Env<'_>, supervisor: SupervisorId) -> Box<Self> {
        let (run, setup, timing) = (env.run, env.run.setup, &env.run.setup.timing);
        let is_storm = setup.zookeeper.runs_storm_routine(timing);
        let config = LoopConfig {
            pause: timing.supervisor_heartbeat.unwrap_or(Span::FOREVER),
            calls: if is_storm { STORM_CALLS_PER_BEAT } else { 1 },
            keeps_znode: true,
            restart: timing.supervisor_restart.unwrap_or(Span::FOREVER),
            ignored: if setup.jobs.is_empty() { &[SessionEvent::Connected] } else { &[] },
        };
        let client = ClientConfig {
            retry: if is_storm { Retry::Storm } else { Retry::Never },
            expires_locally: setup.zookeeper.client == Client::Curator,
            ..run.curator_config(timing.supervisor_session)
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
        !is_same || crashes && !is_kept_down
    }

    /// Returns whether the faults killed the process.
    pub fn on_faults(&mut self, env: Env<'_>, node: NodeId, crashes: bool) -> bool {
        let missed = self.curator.catch_up(env.now);
        debug_assert_eq!(missed, 0, "a supervisor is woken for each of its events");
        let was_kept_down = std::mem::replace(&mut self.is_kept_down, is_kept_down(env, node));
        let is_killed = crashes || self.is_kept_down;
        let exits = is_killed && self.curator.is_up();
        if is_killed {
            self.curator.kill(env.now);
        }
        self.faults = env.faults.for_process(node, None);
        self.curator.set_faults(env.now, &self.faults);
        if (is_killed || was_kept_down) && !self.is_kept_down {
            self.curator.start(env.now);
        }
        if exits {
            self.status.exit(env.now);
        }
        exits
    }

    /// Takes the next event of this instant, and applies it to the status.
    pub fn next_event(&mut self, env: Env<'_>) -> Option<SessionEvent> {
        let faults_last_until = env.faults.next_at().min(env.run.end) - Span::MICROSECOND;
        let until = if env.run.shortcuts { faults_last_until.max(env.now) } else { env.now };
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
            Some(SessionEvent::Exited) => self.status.exit(env.now),
            Some(SessionEvent::Started) => {}
            None => self.wake_at = self.curator.wake_at(),
        }
        event
    }
}

fn is_kept_down(env: Env<'_>, node: NodeId) -> bool {
    env.faults.node(node).crashes.kills(Crash::Supervisor)
}

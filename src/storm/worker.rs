//! A Storm worker's process: when it is up, and when it exits because ZooKeeper is out of reach.

use super::Env;
use super::curator::{CuratorLoop, LoopConfig, SessionEvent};
use crate::faults::FaultState;
use crate::net::Wire;
use crate::sim::{ExitCause, Span, Time};

/// A running worker asks ZooKeeper whether its topology is active, and exits if it cannot.
const REFRESH_ACTIVE: LoopConfig = LoopConfig {
    start_up_calls: 11,
    pause: Span::from_secs(10),
    calls: 2,
    keeps_znode: false,
    restart: Span::FOREVER,
    ignored: &[SessionEvent::Started, SessionEvent::Connected, SessionEvent::Disconnected],
};

#[derive(Debug)]
pub(super) struct Worker {
    is_up: bool,
    wake_at: Time,
    faults: FaultState,
    started_at: Time,
    /// The session's wire, until the loop takes it.
    wire: Option<Wire>,
    /// A worker needs this only once a fault reaches it. Until then it is up from its start.
    curator: Option<Box<CuratorLoop>>,
}

impl Worker {
    pub fn start(env: Env<'_>, wire: Wire, faults: FaultState) -> Self {
        let mut worker = Self {
            is_up: env.run.shortcuts && faults.is_harmless(),
            wake_at: Time::NEVER,
            faults,
            started_at: env.now,
            wire: Some(wire),
            curator: None,
        };
        if !worker.is_up {
            worker.curator = Some(worker.new_curator(env));
            worker.wake_at = env.now;
        }
        worker
    }

    /// Whether it is past its start-up.
    pub fn is_up(&self) -> bool {
        self.is_up
    }

    pub fn started_at(&self) -> Time {
        self.started_at
    }

    pub fn is_paused(&self) -> bool {
        self.faults.paused
    }

    /// Whether it writes heartbeats for its supervisor.
    pub fn is_beating(&self) -> bool {
        self.is_up && !self.faults.paused
    }

    /// Whether it does its share of the topology's work.
    pub fn is_running(&self) -> bool {
        self.is_beating() && !self.faults.cut_off
    }

    pub fn wake_at(&self) -> Time {
        self.wake_at
    }

    pub fn on_faults(&mut self, env: Env<'_>, faults: FaultState) {
        if self.faults == faults || self.curator.is_none() && faults.is_harmless() {
            return;
        }
        let mut curator = self.curator.take().unwrap_or_else(|| {
            let mut curator = self.new_curator(env);
            curator.catch_up(self.started_at + Span::MICROSECOND);
            curator
        });
        curator.catch_up(env.now);
        curator.set_faults(env.now, &faults);
        self.curator = Some(curator);
        self.faults = faults;
        self.wake_at = env.now;
    }

    /// Runs up to `now`, and says why the process exited, if it did.
    pub fn on_timer(&mut self, now: Time) -> Option<ExitCause> {
        let curator = self.curator.as_mut().filter(|_| self.wake_at <= now)?;
        while let Some(event) = curator.next_event(now, now) {
            if let SessionEvent::Exited(cause) = event {
                return Some(cause);
            }
            self.is_up = true;
        }
        self.wake_at = curator.wake_at();
        None
    }

    /// The loop as it was when the process started.
    fn new_curator(&mut self, env: Env<'_>) -> Box<CuratorLoop> {
        let client = env.run.curator_config(env.run.setup.timing.supervisor_session);
        let mut curator = Box::new(CuratorLoop::new(
            REFRESH_ACTIVE,
            client,
            self.wire.take().expect("the loop is made once"),
        ));
        curator.set_faults(self.started_at, &self.faults);
        curator.start(self.started_at);
        curator
    }
}

//! A Storm worker's process: whether it is up, and when it dies of ZooKeeper.

use crate::context::RunContext as Stage;
use crate::faults::Surroundings;
use crate::net::Wire;
use crate::sim::{Span, StreamKey, Time};
use crate::world::daemon::{Daemon, Note, Routine};

/// A running worker asks ZooKeeper whether its topology is active, and exits if it cannot.
const ROUTINE: Routine = Routine {
    pause: Span::from_secs(10),
    calls: 2,
    keeps_znode: false,
    restart: Span::FOREVER,
    unheeded: &[Note::Started, Note::Connected, Note::Disconnected],
};

#[derive(Debug)]
pub(super) struct StormWorker {
    /// It is past its start-up, and writes heartbeats unless paused.
    pub is_up: bool,
    /// Whether it counts towards its job being whole.
    pub is_counted: bool,
    /// When its supervisor gives up waiting for a heartbeat.
    pub overdue_at: Time,
    /// When [`StormWorker::advance`] is next needed.
    pub wake_at: Time,
    pub around: Surroundings,
    started_at: Time,
    session: StreamKey,
    /// One that no fault has reached has none: it came up at once, and stays up.
    daemon: Option<Box<Daemon>>,
}

impl StormWorker {
    pub fn start(
        stage: &Stage<'_>,
        now: Time,
        session: StreamKey,
        around: Surroundings,
        overdue_at: Time,
    ) -> Self {
        let is_untouched = stage.shortcuts && around.is_harmless();
        let daemon = (!is_untouched).then(|| start_daemon(stage, now, session, &around));
        Self {
            is_up: is_untouched,
            is_counted: false,
            overdue_at: if is_untouched { Time::NEVER } else { overdue_at },
            wake_at: if is_untouched { Time::NEVER } else { now },
            around,
            started_at: now,
            session,
            daemon,
        }
    }

    /// If this pauses it, its supervisor takes it for hung at `hung_at`.
    pub fn surround(&mut self, stage: &Stage<'_>, now: Time, around: Surroundings, hung_at: Time) {
        if self.around == around || self.daemon.is_none() && around.is_harmless() {
            return;
        }
        let daemon = self.daemon.get_or_insert_with(|| {
            let mut daemon = start_daemon(stage, self.started_at, self.session, &self.around);
            daemon.catch_up(self.started_at + Span::MICROSECOND);
            daemon
        });
        daemon.catch_up(now);
        daemon.set_surroundings(now, &around);
        if self.is_up && around.paused != self.around.paused {
            self.overdue_at = if around.paused { hung_at } else { Time::NEVER };
        }
        (self.around, self.wake_at) = (around, now);
    }

    /// Returns whether it has exited by `now`. Its surroundings must be sure to last to `until`.
    pub fn advance(&mut self, now: Time, until: Time) -> bool {
        let Some(daemon) = self.daemon.as_mut().filter(|_| self.wake_at <= now) else {
            return false;
        };
        while let Some(note) = daemon.next_note(now, until) {
            if note == Note::Exited {
                return true;
            }
            (self.is_up, self.overdue_at) = (true, Time::NEVER);
        }
        self.wake_at = daemon.wake_at();
        false
    }
}

fn start_daemon(
    stage: &Stage<'_>,
    at: Time,
    session: StreamKey,
    around: &Surroundings,
) -> Box<Daemon> {
    let config = stage.storm_client(stage.setup.timing.supervisor_session);
    let mut daemon = Box::new(Daemon::new(ROUTINE, config, Wire::new(session)));
    daemon.set_surroundings(at, around);
    daemon.start(at);
    daemon
}

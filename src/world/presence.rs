//! Each supervisor's process and znode: what Nimbus takes for its presence.

use super::daemon::{Daemon, Note, Routine};
use super::engine::{Alarm, Due, World};
use crate::context::RunContext as Stage;
use crate::faults::{Crashes, Site, Surroundings};
use crate::net::Wire;
use crate::scenario::{Client, Crash};
use crate::sim::{Event, ExitCause, Purpose, Span, StreamKey, SupervisorId, Time};
use crate::zookeeper::{ClientConfig, Retry};

/// Storm checks the parent and the znode, and then writes.
const STORM_CALLS_PER_BEAT: u8 = 3;

/// What a supervisor's process is doing, as of the world's clock.
#[derive(Clone, Copy, Debug)]
pub(super) struct Standing {
    pub is_present: bool,
    /// Its process is up, and past its start-up.
    pub is_ready: bool,
    pub is_connected: bool,
    /// When `is_ready` last changed.
    pub since: Option<Time>,
}

impl Standing {
    fn all(holds: bool) -> Self {
        Self { is_present: holds, is_ready: holds, is_connected: holds, since: None }
    }
}

#[derive(Debug)]
pub(super) struct Presence {
    alarm: Alarm,
    standing: Standing,
    is_held_down: bool,
    around: Surroundings,
    daemon: Daemon,
}

impl Presence {
    /// The supervisor as it is just before `now`, no fault having reached it.
    fn new(stage: &Stage<'_>, supervisor: SupervisorId, now: Time) -> Self {
        let (setup, key) =
            (stage.setup, |purpose| StreamKey::new(stage.seed, purpose, supervisor.0.into()));
        let timing = &setup.timing;
        let uses_curator = setup.zookeeper.client == Client::Curator;
        let is_storm = setup.zookeeper.runs_storm_routine(timing);
        let routine = Routine {
            pause: timing.supervisor_heartbeat.unwrap_or(Span::FOREVER),
            calls: if is_storm { STORM_CALLS_PER_BEAT } else { 1 },
            keeps_znode: true,
            restart: timing.supervisor_restart.unwrap_or(Span::FOREVER),
            unheeded: if setup.jobs.is_empty() { &[Note::Connected] } else { &[] },
        };
        let retry = if is_storm { Retry::Storm } else { Retry::Never };
        let config = ClientConfig {
            retry,
            gives_up: uses_curator,
            ..stage.storm_client(timing.supervisor_session)
        };
        let mut daemon = Daemon::new(routine, config, Wire::new(key(Purpose::SupervisorSession)));

        let is_founder = setup.cluster.node(setup.cluster.host_of(supervisor)).joins_at.is_none();
        if is_founder {
            let period = timing.supervisor_heartbeat.unwrap_or(timing.supervisor_session / 3);
            let phase = key(Purpose::SupervisorPhases).stream().within(period);
            daemon.start(stage.first_round - Span::from_secs(1) - phase);
            daemon.catch_up(now);
        }
        let (standing, around) = (Standing::all(is_founder), Surroundings::default());
        Self { alarm: Alarm::default(), standing, is_held_down: !is_founder, around, daemon }
    }
}

impl World<'_> {
    /// Sets up the supervisors that cannot wait for a fault to reach them.
    pub(super) fn plan_supervisors(&mut self) {
        let cluster = &self.stage.setup.cluster;
        for supervisor in (0..self.presences.len() as u32).map(SupervisorId) {
            if !self.stage.shortcuts || cluster.node(cluster.host_of(supervisor)).joins_at.is_some()
            {
                self.presences[supervisor.index()] =
                    Some(Box::new(Presence::new(&self.stage, supervisor, self.now)));
                self.run_presence(supervisor);
            }
        }
    }

    pub(super) fn standing(&self, supervisor: SupervisorId) -> Standing {
        self.presences[supervisor.index()]
            .as_ref()
            .map_or(Standing::all(true), |presence| presence.standing)
    }

    pub(super) fn surround_supervisor(&mut self, supervisor: SupervisorId, crashes: Crashes) {
        let (now, node) = (self.now, self.stage.setup.cluster.host_of(supervisor));
        let around = self.faults.surroundings(node, None);
        let is_down = self.faults.of(Site::Node(node)).crashes.kills(Crash::Supervisor);
        let is_killed = is_down || crashes.kills(Crash::Supervisor);
        let seat = &mut self.presences[supervisor.index()];
        let before = seat.as_ref().map(|presence| (&presence.around, presence.is_held_down));
        if before.unwrap_or((&Surroundings::default(), false)) == (&around, is_down)
            && is_killed == is_down
        {
            return;
        }
        let presence =
            seat.get_or_insert_with(|| Box::new(Presence::new(&self.stage, supervisor, now)));
        let before = now - Span::MICROSECOND;
        let missed = presence.daemon.next_note(before, before);
        debug_assert!(missed.is_none(), "the alarm is set for the earliest note");
        let exits = is_killed && presence.daemon.is_up();
        if is_killed {
            presence.daemon.kill(now);
        }
        presence.daemon.set_surroundings(now, &around);
        if (is_killed || presence.is_held_down) && !is_down {
            presence.daemon.start(now);
        }
        (presence.around, presence.is_held_down) = (around, is_down);
        if exits {
            self.note_exit(supervisor, ExitCause::Crashed);
        }
        self.run_presence(supervisor);
    }

    pub(super) fn wake_presence(&mut self, supervisor: SupervisorId) {
        if self.presences[supervisor.index()]
            .as_mut()
            .is_some_and(|presence| presence.alarm.rings(self.now))
        {
            self.run_presence(supervisor);
        }
    }

    /// Acts on this instant's notes, then works ahead to the next ones.
    fn run_presence(&mut self, supervisor: SupervisorId) {
        let (now, until) = (self.now, self.faults_hold_until());
        while let Some(Presence { alarm, daemon, .. }) =
            self.presences[supervisor.index()].as_deref_mut()
        {
            match daemon.next_note(now, until) {
                Some(note) => self.follow_note(supervisor, note),
                None => {
                    return alarm.set(&mut self.queue, daemon.wake_at(), Due::Presence(supervisor));
                }
            }
        }
    }

    fn follow_note(&mut self, supervisor: SupervisorId, note: Note) {
        let Some(presence) = &mut self.presences[supervisor.index()] else { return };
        let standing = &mut presence.standing;
        match note {
            Note::ZnodeCreated | Note::ZnodeDeleted => {
                standing.is_present = note == Note::ZnodeCreated;
                self.nimbus.set_present(supervisor, standing.is_present);
                let is_present = standing.is_present;
                self.observe(if is_present {
                    Event::SupervisorPresent { supervisor }
                } else {
                    Event::SupervisorAbsent { supervisor }
                });
            }
            Note::Disconnected => {
                standing.is_connected = false;
                self.observe(Event::SupervisorDisconnected { supervisor });
            }
            Note::Connected => {
                standing.is_connected = true;
                self.take_up_plan(supervisor);
            }
            Note::Started => self.observe(Event::SupervisorStarted { supervisor }),
            Note::Ready => {
                (standing.is_ready, standing.since) = (true, Some(self.now));
                self.update_agent(supervisor);
            }
            Note::Exited => self.note_exit(supervisor, ExitCause::RetriesExhausted),
        }
    }

    fn note_exit(&mut self, supervisor: SupervisorId, cause: ExitCause) {
        if let Some(Presence { standing, .. }) = self.presences[supervisor.index()].as_deref_mut() {
            *standing = Standing {
                is_present: standing.is_present,
                since: Some(self.now),
                ..Standing::all(false)
            };
        }
        self.observe(Event::SupervisorExited { supervisor, cause });
        self.update_agent(supervisor);
    }
}

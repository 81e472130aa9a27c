//! How a supervisor or a Storm worker uses ZooKeeper, and when it dies of it.
//!
//! Only faults change what happens here, so the history is the same in every arm, and can be worked
//! out ahead of the rest of the world as far as the next fault step.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::faults::Surroundings;
use crate::net::Wire;
use crate::sim::{Span, Time};
use crate::zookeeper::{Client, ClientConfig, Owner, Retry, Signal};

/// Storm opens one handle to make sure of its root, then another that checks each directory.
const START_UP_CALLS: u8 = 10;
/// How many notes it works out at a go: enough that fetching its state from memory costs little.
const NOTES_AHEAD: usize = 12;

/// What a process does with its session.
#[derive(Clone, Copy, Debug)]
pub(super) struct Routine {
    /// The pause between beats.
    pub pause: Span,
    /// The calls of a beat, one after the other.
    pub calls: u8,
    /// Whether a beat ends by writing the process's ephemeral znode.
    pub keeps_znode: bool,
    /// How long it stays down after a call that failed on every try.
    pub restart: Span,
    /// The notes that nobody cares about.
    pub unheeded: &'static [Note],
}

/// What the rest of the world can notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Note {
    Started,
    /// Its start-up is over.
    Ready,
    Exited,
    Connected,
    Disconnected,
    ZnodeCreated,
    ZnodeDeleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Down,
    FirstHandle,
    StartingUp,
    Beating,
}

#[derive(Clone, Copy, Debug)]
enum Request {
    Read,
    /// Creates the znode if it is missing, and else sets it. The reply says whether it is ours.
    Write,
}

/// Both ends of the client. Nobody else writes this znode, so it needs no tree around it.
#[derive(Debug, Default)]
struct Ends {
    holder: Option<u32>,
    /// Those of the instant under way.
    notes: SmallVec<[Note; 8]>,
    signals: VecDeque<Signal<bool>>,
}

impl Owner<Request, bool> for Ends {
    fn serve(&mut self, session: u32, request: Request) -> bool {
        if matches!(request, Request::Write) && self.holder.is_none() {
            self.holder = Some(session);
            self.notes.push(Note::ZnodeCreated);
        }
        self.holder == Some(session)
    }

    #[inline]
    fn has_news(&self) -> bool {
        !self.notes.is_empty() || !self.signals.is_empty()
    }

    fn signal(&mut self, signal: Signal<bool>) {
        self.signals.push_back(signal);
    }

    fn end_session(&mut self, session: u32) {
        if self.holder.take_if(|holder| *holder == session).is_some() {
            self.notes.push(Note::ZnodeDeleted);
        }
    }
}

#[derive(Debug)]
pub(super) struct Daemon {
    /// Notes that have been worked out, and that the world has yet to take.
    notes: SmallVec<[(Time, Note); NOTES_AHEAD + 4]>,
    stage: Stage,
    /// The next beat or, while down, the restart.
    timer: Time,
    calls_left: u8,
    /// Whether this session's last write found the znode its own; `None` before the first.
    owns_znode: Option<bool>,
    paused: bool,
    /// Whether it is Storm's own code, with its start-up and its exits, and not a bare client.
    is_storm: bool,
    routine: Routine,
    ends: Ends,
    client: Client<Request, bool>,
}

impl Daemon {
    /// A process that is down. A `config` without retries makes it a bare client.
    pub fn new(routine: Routine, config: ClientConfig, wire: Wire) -> Self {
        Self {
            notes: SmallVec::new(),
            stage: Stage::Down,
            timer: Time::NEVER,
            calls_left: 0,
            owns_znode: None,
            paused: false,
            is_storm: config.retry == Retry::Storm,
            routine,
            ends: Ends::default(),
            client: Client::new(config, wire),
        }
    }

    pub fn is_up(&self) -> bool {
        self.stage != Stage::Down
    }

    /// Starts it at its next timer, if it is down.
    pub fn start(&mut self, at: Time) {
        if !self.is_up() {
            self.timer = at;
        }
    }

    /// Kills it until it is started again.
    pub fn kill(&mut self, now: Time) {
        self.client.stop(now);
        self.ends.signals.clear();
        (self.stage, self.timer, self.calls_left, self.owns_znode) =
            (Stage::Down, Time::NEVER, 0, None);
    }

    /// It must have been run up to just before `now`.
    pub fn set_surroundings(&mut self, now: Time, around: &Surroundings) {
        (self.paused, self.timer) = (around.paused, self.timer.max(now));
        self.client.set_link(around.link.clone());
        self.client.set_server(now, around.server, &mut self.ends);
        self.client.set_frozen(now, around.paused, &mut self.ends);
        self.react(now);
    }

    /// Takes the oldest note up to `now`. With none in hand it runs on, but not past `until`, to
    /// which its surroundings must be sure to last.
    pub fn next_note(&mut self, now: Time, until: Time) -> Option<Note> {
        if self.notes.is_empty() {
            self.run(until);
        }
        self.notes.first().is_some_and(|&(at, _)| at <= now).then(|| self.notes.remove(0).1)
    }

    /// Runs up to just before `now`, over a stretch in which nobody cares what it notes.
    pub fn catch_up(&mut self, now: Time) {
        let before = now - Span::MICROSECOND;
        while self.next_note(before, before).is_some() {}
    }

    /// The earliest time at which it could have a note.
    pub fn wake_at(&self) -> Time {
        if let Some(&(at, _)) = self.notes.first() {
            at
        } else if self.is_steady() && self.client.has_shortcuts() {
            self.client.trouble_at()
        } else if self.client.is_settled() {
            self.own_timer()
        } else {
            self.client.next_timer().min(self.own_timer())
        }
    }

    fn run(&mut self, until: Time) {
        self.client.prefetch();
        while self.notes.len() < NOTES_AHEAD {
            if self.client.is_settled() && self.is_steady() && self.timer <= until {
                let last_beat =
                    self.timer + self.routine.pause * ((until - self.timer) / self.routine.pause);
                self.client.exchange_at(last_beat);
                self.timer = last_beat + self.routine.pause;
            }
            let timer = self.own_timer();
            let now = match self.client.advance(until.min(timer), &mut self.ends) {
                Some(now) => now,
                None if timer <= until => self.fire(timer),
                None => return,
            };
            self.react(now);
        }
    }

    fn own_timer(&self) -> Time {
        if self.paused { Time::NEVER } else { self.timer }
    }

    /// Whether its beats change nothing while the connection lasts.
    fn is_steady(&self) -> bool {
        let holds_znode = self.owns_znode == Some(true) && self.ends.holder.is_some();
        self.stage == Stage::Beating && (holds_znode || !self.routine.keeps_znode) && !self.paused
    }

    fn fire(&mut self, now: Time) -> Time {
        if self.is_up() {
            self.make_calls(now, self.routine.calls);
            return now;
        }
        self.ends.notes.push(Note::Started);
        self.client.start(now);
        if self.is_storm {
            self.stage = Stage::FirstHandle;
            self.make_calls(now, 1);
        } else {
            (self.stage, self.timer) = (Stage::Beating, Time::NEVER);
            self.ends.notes.push(Note::Ready);
        }
        now
    }

    fn make_calls(&mut self, now: Time, calls: u8) {
        (self.calls_left, self.timer) = (calls, Time::NEVER);
        let writes = calls == 1 && self.stage == Stage::Beating && self.routine.keeps_znode;
        self.client.call(now, if writes { Request::Write } else { Request::Read }, &mut self.ends);
    }

    fn react(&mut self, now: Time) {
        loop {
            match self.ends.signals.pop_front() {
                Some(Signal::Received(owns_znode)) => self.on_reply(now, owns_znode),
                Some(Signal::Connected) => self.ends.notes.push(Note::Connected),
                Some(Signal::Disconnected) => self.ends.notes.push(Note::Disconnected),
                Some(Signal::CallFailed) => self.on_failure(now),
                Some(Signal::SessionLost) => {
                    self.owns_znode = None;
                    self.timer = if self.is_storm { self.timer } else { Time::NEVER };
                }
                None if self.must_create_now() => self.make_calls(now, 1),
                None => break,
            }
        }
        if !self.ends.notes.is_empty() {
            let heeded = self.ends.notes.drain(..).filter(|it| !self.routine.unheeded.contains(it));
            self.notes.extend(heeded.map(|note| (now, note)));
        }
    }

    /// A bare client creates its znode once it is connected. If an old session's is in the way, it
    /// leaves that to its beats or, having none, tries again when the old one goes.
    fn must_create_now(&self) -> bool {
        let is_clear = self.routine.pause == Span::FOREVER && self.ends.holder.is_none();
        let lacks_znode = self.owns_znode.is_none_or(|owns| !owns && is_clear);
        !self.is_storm
            && lacks_znode
            && self.calls_left == 0
            && self.client.is_connected()
            && !self.paused
    }

    fn on_reply(&mut self, now: Time, owns_znode: bool) {
        self.calls_left -= 1;
        match self.stage {
            _ if self.calls_left > 0 => self.make_calls(now, self.calls_left),
            Stage::FirstHandle => {
                self.client.close(now, &mut self.ends);
                self.client.start(now);
                self.stage = Stage::StartingUp;
                self.make_calls(now, START_UP_CALLS);
            }
            Stage::StartingUp => {
                self.stage = Stage::Beating;
                self.ends.notes.push(Note::Ready);
                self.make_calls(now, self.routine.calls);
            }
            Stage::Beating | Stage::Down => {
                (self.owns_znode, self.timer) = (Some(owns_znode), now + self.routine.pause)
            }
        }
    }

    fn on_failure(&mut self, now: Time) {
        self.calls_left = 0;
        if self.is_storm {
            self.kill(now);
            self.timer = now + self.routine.restart;
            self.ends.notes.push(Note::Exited);
        } else if self.owns_znode.is_some() {
            self.timer = now + self.routine.pause;
        }
    }
}

//! How a supervisor or a Storm worker uses ZooKeeper, and when it exits because a call failed.
//!
//! Only faults change what happens here. So the history is the same in every arm, and it can be
//! worked out ahead of the rest of the run, as far as the next change in the faults.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::faults::FaultState;
use crate::net::Wire;
use crate::sim::{Span, Time};
use crate::zookeeper::{Client, ClientConfig, ClientEvent, Handler, Retry};

/// Storm opens one handle to make sure of its root, then another that checks each directory.
const START_UP_CALLS: u8 = 10;
/// How many events may be worked out ahead, which bounds the memory that they take.
const EVENTS_AHEAD: usize = 12;

/// What a process does with its session.
#[derive(Clone, Copy, Debug)]
pub(super) struct LoopConfig {
    /// The pause between heartbeats.
    pub pause: Span,
    /// How many calls a heartbeat makes, one after the other.
    pub calls: u8,
    /// Whether a heartbeat ends by writing the process's ephemeral znode.
    pub keeps_znode: bool,
    /// How long the process stays down after a call that failed on every try.
    pub restart: Span,
    /// The events that the owner has no use for, and need not be woken by.
    pub ignored: &'static [SessionEvent],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SessionEvent {
    Started,
    /// The process has finished its start-up calls.
    Ready,
    Exited,
    Connected,
    Disconnected,
    ZnodeCreated,
    ZnodeDeleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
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

/// The process's ephemeral znode. Nobody else writes it, so it needs no tree around it.
#[derive(Debug, Default)]
struct Ephemeral {
    owner: Option<u32>,
    /// The events of the instant under way.
    events: SmallVec<[SessionEvent; 8]>,
    client_events: VecDeque<ClientEvent<bool>>,
}

impl Handler<Request, bool> for Ephemeral {
    fn serve(&mut self, session: u32, request: Request) -> bool {
        if matches!(request, Request::Write) && self.owner.is_none() {
            self.owner = Some(session);
            self.events.push(SessionEvent::ZnodeCreated);
        }
        self.owner == Some(session)
    }

    #[inline]
    fn has_events(&self) -> bool {
        !self.events.is_empty() || !self.client_events.is_empty()
    }

    fn on_event(&mut self, event: ClientEvent<bool>) {
        self.client_events.push_back(event);
    }

    fn end_session(&mut self, session: u32) {
        if self.owner.take_if(|owner| *owner == session).is_some() {
            self.events.push(SessionEvent::ZnodeDeleted);
        }
    }
}

/// A process's start-up calls to ZooKeeper, and its heartbeats after them.
#[derive(Debug)]
pub(super) struct CuratorLoop {
    /// Events that have been worked out, and that the owner has yet to take.
    events: SmallVec<[(Time, SessionEvent); EVENTS_AHEAD + 4]>,
    phase: Phase,
    /// The next heartbeat or, while the process is down, its restart.
    timer: Time,
    calls_left: u8,
    /// Whether this session's last write found the znode its own; `None` before the first.
    owns_znode: Option<bool>,
    paused: bool,
    /// A bare client has none of Storm's start-up calls, and never exits.
    is_bare: bool,
    config: LoopConfig,
    znode: Ephemeral,
    client: Client<Request, bool>,
}

impl CuratorLoop {
    /// A process that is down. A `client` without retries makes it a bare client.
    pub fn new(config: LoopConfig, client: ClientConfig, wire: Wire) -> Self {
        Self {
            events: SmallVec::new(),
            phase: Phase::Down,
            timer: Time::NEVER,
            calls_left: 0,
            owns_znode: None,
            paused: false,
            is_bare: client.retry == Retry::Never,
            config,
            znode: Ephemeral::default(),
            client: Client::new(client, wire),
        }
    }

    pub fn is_up(&self) -> bool {
        self.phase != Phase::Down
    }

    /// Starts the process at `at`, if it is down.
    pub fn start(&mut self, at: Time) {
        if !self.is_up() {
            self.timer = at;
        }
    }

    /// Kills the process until it is started again.
    pub fn kill(&mut self, now: Time) {
        self.client.stop(now);
        self.znode.client_events.clear();
        self.phase = Phase::Down;
        self.timer = Time::NEVER;
        self.calls_left = 0;
        self.owns_znode = None;
    }

    pub fn set_faults(&mut self, now: Time, faults: &FaultState) {
        self.paused = faults.paused;
        self.timer = self.timer.max(now);
        self.client.set_link(faults.link.clone());
        self.client.set_server(now, faults.server, &mut self.znode);
        self.client.set_paused(now, faults.paused, &mut self.znode);
        self.react(now);
    }

    /// Takes the oldest event up to `now`. If none is waiting, the loop first runs on, at most to
    /// `until`. The faults must stay as they are for that long.
    pub fn next_event(&mut self, now: Time, until: Time) -> Option<SessionEvent> {
        if self.events.is_empty() {
            self.run(until);
        }
        self.events.first().is_some_and(|&(at, _)| at <= now).then(|| self.events.remove(0).1)
    }

    /// Runs up to just before `now`, and returns how many events of that stretch it discarded.
    pub fn catch_up(&mut self, now: Time) -> usize {
        let before = now - Span::MICROSECOND;
        std::iter::from_fn(|| self.next_event(before, before)).count()
    }

    /// The earliest time at which there could be an event.
    pub fn wake_at(&self) -> Time {
        if let Some(&(at, _)) = self.events.first() {
            at
        } else if self.is_steady() && self.client.has_shortcuts() {
            self.client.earliest_timeout()
        } else if self.client.is_settled() {
            self.own_timer()
        } else {
            self.client.next_timer().min(self.own_timer())
        }
    }

    fn run(&mut self, until: Time) {
        while self.events.len() < EVENTS_AHEAD {
            if self.client.is_settled() && self.is_steady() && self.timer <= until {
                let last_beat =
                    self.timer + self.config.pause * ((until - self.timer) / self.config.pause);
                self.client.exchange_at(last_beat);
                self.timer = last_beat + self.config.pause;
            }
            let timer = self.own_timer();
            let now = match self.client.advance(until.min(timer), &mut self.znode) {
                Some(now) => now,
                None if timer <= until => {
                    self.fire(timer);
                    timer
                }
                None => return,
            };
            self.react(now);
        }
    }

    fn own_timer(&self) -> Time {
        if self.paused { Time::NEVER } else { self.timer }
    }

    /// Whether heartbeats change nothing for as long as the connection lasts.
    fn is_steady(&self) -> bool {
        let has_znode = self.owns_znode == Some(true) && self.znode.owner.is_some();
        self.phase == Phase::Beating && (has_znode || !self.config.keeps_znode) && !self.paused
    }

    fn fire(&mut self, now: Time) {
        if self.is_up() {
            return self.make_calls(now, self.config.calls);
        }
        self.znode.events.push(SessionEvent::Started);
        self.client.start(now);
        if self.is_bare {
            self.phase = Phase::Beating;
            self.timer = Time::NEVER;
            self.znode.events.push(SessionEvent::Ready);
        } else {
            self.phase = Phase::FirstHandle;
            self.make_calls(now, 1);
        }
    }

    fn make_calls(&mut self, now: Time, calls: u8) {
        self.calls_left = calls;
        self.timer = Time::NEVER;
        let writes = calls == 1 && self.phase == Phase::Beating && self.config.keeps_znode;
        self.client.call(now, if writes { Request::Write } else { Request::Read }, &mut self.znode);
    }

    fn react(&mut self, now: Time) {
        loop {
            match self.znode.client_events.pop_front() {
                Some(ClientEvent::Received(owns_znode)) => self.on_reply(now, owns_znode),
                Some(ClientEvent::Connected) => self.znode.events.push(SessionEvent::Connected),
                Some(ClientEvent::Disconnected) => {
                    self.znode.events.push(SessionEvent::Disconnected)
                }
                Some(ClientEvent::CallFailed) => self.on_failure(now),
                Some(ClientEvent::SessionLost) => {
                    self.owns_znode = None;
                    if self.is_bare {
                        self.timer = Time::NEVER;
                    }
                }
                None if self.must_create_now() => self.make_calls(now, 1),
                None => break,
            }
        }
        if !self.znode.events.is_empty() {
            let wanted = self.znode.events.drain(..).filter(|it| !self.config.ignored.contains(it));
            self.events.extend(wanted.map(|event| (now, event)));
        }
    }

    /// A bare client creates its znode once it is connected. If an old session's znode is in the
    /// way, the next heartbeat tries again. Without heartbeats, it tries when the old znode goes.
    fn must_create_now(&self) -> bool {
        let is_clear = self.config.pause == Span::FOREVER && self.znode.owner.is_none();
        let lacks_znode = self.owns_znode.is_none_or(|owns| !owns && is_clear);
        self.is_bare
            && lacks_znode
            && self.calls_left == 0
            && self.client.is_connected()
            && !self.paused
    }

    fn on_reply(&mut self, now: Time, owns_znode: bool) {
        self.calls_left -= 1;
        match self.phase {
            _ if self.calls_left > 0 => self.make_calls(now, self.calls_left),
            Phase::FirstHandle => {
                self.client.close(now, &mut self.znode);
                self.client.start(now);
                self.phase = Phase::StartingUp;
                self.make_calls(now, START_UP_CALLS);
            }
            Phase::StartingUp => {
                self.phase = Phase::Beating;
                self.znode.events.push(SessionEvent::Ready);
                self.make_calls(now, self.config.calls);
            }
            Phase::Beating | Phase::Down => {
                self.owns_znode = Some(owns_znode);
                self.timer = now + self.config.pause;
            }
        }
    }

    fn on_failure(&mut self, now: Time) {
        self.calls_left = 0;
        if !self.is_bare {
            self.kill(now);
            self.timer = now + self.config.restart;
            self.znode.events.push(SessionEvent::Exited);
        } else if self.owns_znode.is_some() {
            self.timer = now + self.config.pause;
        }
    }
}

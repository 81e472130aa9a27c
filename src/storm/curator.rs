//! How a supervisor or a Storm worker uses ZooKeeper, and when it exits because a call failed.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::faults::FaultState;
use crate::net::Wire;
use crate::sim::{ExitCause, Span, Time};
use crate::zookeeper::{Client, ClientConfig, ClientEvent, Handler, Retry};

/// How many events may be worked out ahead, which bounds the memory that they take.
const EVENTS_AHEAD: usize = 12;

/// What a process does with its session.
#[derive(Clone, Copy, Debug)]
pub(super) struct LoopConfig {
    /// Storm opens one handle to make sure of its root, and then another that makes these calls.
    pub start_up_calls: u8,
    /// The pause between heartbeats.
    pub pause: Span,
    /// How many calls a heartbeat makes, one after the other.
    pub calls: u8,
    /// Whether a heartbeat ends by writing the process's ephemeral znode.
    pub keeps_znode: bool,
    /// How long the process stays down after it has exited by itself.
    pub restart: Span,
    /// The events that the owner has no use for, and need not be woken by.
    pub ignored: &'static [SessionEvent],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SessionEvent {
    Started,
    /// The process has finished its start-up calls.
    Ready,
    Exited(ExitCause),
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Request {
    Read,
    Set,
    Create,
}

/// The znode as a request found it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Found {
    Missing,
    Own,
    /// An earlier session's.
    Other,
}

/// The process's ephemeral znode. Nobody else writes it, so it needs no tree around it.
#[derive(Debug, Default)]
struct Ephemeral {
    owner: Option<u32>,
    /// The events of the instant under way.
    events: SmallVec<SessionEvent, 8>,
    client_events: VecDeque<ClientEvent<Found>>,
}

impl Handler<Request, Found> for Ephemeral {
    fn serve(&mut self, session: u32, request: Request) -> Found {
        match self.owner {
            Some(owner) if owner == session => Found::Own,
            Some(_) => Found::Other,
            None => {
                if request == Request::Create {
                    self.owner = Some(session);
                    self.events.push(SessionEvent::ZnodeCreated);
                }
                Found::Missing
            }
        }
    }

    #[inline]
    fn has_events(&self) -> bool {
        !self.events.is_empty() || !self.client_events.is_empty()
    }

    fn on_event(&mut self, event: ClientEvent<Found>) {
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
    events: SmallVec<(Time, SessionEvent), { EVENTS_AHEAD + 4 }>,
    phase: Phase,
    /// The next heartbeat or, while the process is down, its restart.
    timer: Time,
    calls_left: u8,
    /// The call under way.
    request: Request,
    /// Whether this session's last write found the znode its own; `None` before the first.
    owns_znode: Option<bool>,
    paused: bool,
    changes_id: bool,
    /// A bare client has none of Storm's start-up calls, and never exits.
    is_bare: bool,
    config: LoopConfig,
    znode: Ephemeral,
    client: Client<Request, Found>,
}

impl CuratorLoop {
    /// A process that is down. A `client` without retries makes it a bare client.
    pub fn new(config: LoopConfig, client: ClientConfig, wire: Wire) -> Self {
        Self {
            events: SmallVec::new(),
            phase: Phase::Down,
            timer: Time::NEVER,
            calls_left: 0,
            request: Request::Read,
            owns_znode: None,
            paused: false,
            changes_id: false,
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

    /// Ends the process in good order. Its shutdown hook has one second to close the session, so a
    /// request that is lost leaves the session to expire.
    pub fn shut_down(&mut self, now: Time) {
        self.client.ask_to_close(now, &mut self.znode);
        self.kill(now);
    }

    /// Another thread ends the process, if it is still up once all that is due by `now` is done.
    pub fn halt(&mut self, now: Time, cause: ExitCause) {
        self.run(now);
        if self.is_up() {
            self.exit(now, cause);
            self.react(now);
        }
    }

    /// The next process has another id, so the znode of the last is nothing to it.
    pub fn change_id(&mut self) {
        self.changes_id = true;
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
        if std::mem::take(&mut self.changes_id) && self.znode.owner.take().is_some() {
            self.znode.events.push(SessionEvent::ZnodeDeleted);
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
        // A bare client's one write creates the znode if it is missing, and fails quietly if not.
        self.call(now, calls, if self.is_bare { Request::Create } else { Request::Read });
    }

    fn call(&mut self, now: Time, calls_left: u8, request: Request) {
        (self.calls_left, self.request, self.timer) = (calls_left, request, Time::NEVER);
        self.client.call(now, request, &mut self.znode);
    }

    fn react(&mut self, now: Time) {
        loop {
            match self.znode.client_events.pop_front() {
                Some(ClientEvent::Received(found)) => self.on_reply(now, found),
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

    fn on_reply(&mut self, now: Time, found: Found) {
        self.calls_left -= 1;
        let writes = self.phase == Phase::Beating && self.config.keeps_znode && !self.is_bare;
        match (self.request, found) {
            _ if !writes || self.calls_left > 1 => {}
            (Request::Read | Request::Set, Found::Missing) => {
                return self.call(now, 1, Request::Create);
            }
            (Request::Read, _) => return self.call(now, 1, Request::Set),
            // The create took effect, its answer was lost, and Curator tried it again.
            (Request::Create, Found::Own | Found::Other) => {
                return self.exit(now, ExitCause::NodeExists);
            }
            _ => {}
        }
        match self.phase {
            _ if self.calls_left > 0 => self.make_calls(now, self.calls_left),
            Phase::FirstHandle => {
                self.client.close(now, &mut self.znode);
                self.client.start(now);
                self.phase = Phase::StartingUp;
                self.make_calls(now, self.config.start_up_calls);
            }
            Phase::StartingUp => {
                self.phase = Phase::Beating;
                self.znode.events.push(SessionEvent::Ready);
                self.make_calls(now, self.config.calls);
            }
            Phase::Beating | Phase::Down => {
                self.owns_znode = Some(found != Found::Other);
                self.timer = now + self.config.pause;
            }
        }
    }

    fn exit(&mut self, now: Time, cause: ExitCause) {
        self.znode.events.push(SessionEvent::Exited(cause));
        self.shut_down(now);
        self.timer = now + self.config.restart;
    }

    fn on_failure(&mut self, now: Time) {
        self.calls_left = 0;
        if !self.is_bare {
            self.exit(now, ExitCause::RetriesExhausted);
        } else if self.owns_znode.is_some() {
            self.timer = now + self.config.pause;
        }
    }
}

//! The server's side of one client's sessions: when each expires.

use crate::net::{ClosedSocket, Wire};
use crate::sim::{Span, Time};

/// The server expires sessions on a grid of this step: its stock `tickTime`.
pub(crate) const TICK: Span = Span::from_secs(2);

/// What the ZooKeeper process is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ServerState {
    #[default]
    Running,
    Paused,
    Crashed,
}

#[derive(Clone, Copy, Debug)]
struct Session {
    number: u32,
    /// This is `Time::NEVER` after the expiry.
    expires: Time,
}

/// An orphaned socket: its process closed it, but its data may yet reach the server, and keep its session alive.
#[derive(Clone, Copy, Debug)]
struct Orphan {
    socket: ClosedSocket,
    session: u32,
    closes_session: bool,
    gives_up: Time,
}

/// A client's current session, and those that it walked away from before they expired.
#[derive(Debug)]
pub(super) struct Sessions {
    timeout: Span,
    tick_origin: Time,
    server: ServerState,
    current: Session,
    abandoned: Vec<Session>,
    orphans: Vec<Orphan>,
    /// The earliest timer of `abandoned` and `orphans`, cached because both are mostly empty.
    leftover_timer: Time,
}

impl Sessions {
    pub fn new(timeout: Span, tick_origin: Time) -> Self {
        let server = ServerState::Running;
        let current = Session { number: 0, expires: Time::NEVER };
        let (abandoned, orphans) = (Vec::new(), Vec::new());
        Self {
            timeout,
            tick_origin,
            server,
            current,
            abandoned,
            orphans,
            leftover_timer: Time::NEVER,
        }
    }

    pub fn server(&self) -> ServerState {
        self.server
    }

    /// The number of the current session among this client's.
    pub fn number(&self) -> u32 {
        self.current.number
    }

    #[inline]
    pub fn is_live(&self) -> bool {
        self.current.expires != Time::NEVER
    }

    pub fn has_leftovers(&self) -> bool {
        !self.abandoned.is_empty() || !self.orphans.is_empty()
    }

    #[inline]
    pub fn next_timer(&self) -> Time {
        if self.server == ServerState::Running {
            self.current.expires.min(self.leftover_timer)
        } else {
            Time::NEVER
        }
    }

    #[inline]
    fn expiry_from(&self, now: Time) -> Time {
        (now + self.timeout).next_on_grid(self.tick_origin, TICK)
    }

    /// A new connection's connect request arrived, which starts a session if the client has none.
    pub fn on_connect(&mut self, now: Time, has_session: bool) -> bool {
        let number = self.current.number;
        self.orphans.retain(|orphan| orphan.session != number);
        self.refresh();
        if !has_session {
            self.current.expires = now;
        }
        self.touch(now)
    }

    /// A message arrived. Returns whether the session lives.
    #[inline]
    pub fn touch(&mut self, now: Time) -> bool {
        if self.is_live() {
            self.current.expires = self.expiry_from(now);
        }
        self.is_live()
    }

    /// Ends the current session, and returns its number if it was live.
    pub fn end(&mut self) -> Option<u32> {
        let live = self.is_live().then_some(self.current.number);
        self.current.expires = Time::NEVER;
        live
    }

    pub fn add_orphan(&mut self, now: Time, socket: ClosedSocket, closes_session: bool) {
        if self.is_live() {
            let (session, gives_up) = (self.current.number, now + self.timeout * 2);
            self.orphans.push(Orphan { socket, session, closes_session, gives_up });
            self.refresh();
        }
    }

    /// The client drops its handle; the server does not know.
    pub fn abandon(&mut self) {
        if self.is_live() {
            self.abandoned.push(self.current);
        }
        self.current = Session { number: self.current.number + 1, expires: Time::NEVER };
        self.refresh();
    }

    /// A restarted server gives every session a full timeout; a resumed one catches up at its next tick.
    pub fn set_server(&mut self, now: Time, state: ServerState) {
        let earliest = match std::mem::replace(&mut self.server, state) {
            ServerState::Running => now,
            ServerState::Paused => now.next_on_grid(self.tick_origin, TICK),
            ServerState::Crashed => self.expiry_from(now),
        };
        for session in self.abandoned.iter_mut().chain([&mut self.current]) {
            session.expires = session.expires.max(earliest);
        }
        self.orphans.clear();
        self.refresh();
    }

    /// Fires one timer that is due, and returns the session that this ended, if any.
    pub fn fire(&mut self, now: Time, wire: &mut Wire) -> Option<u32> {
        let ended = if self.current.expires <= now {
            self.end()
        } else if let Some(index) = self.abandoned.iter().position(|session| session.expires <= now)
        {
            Some(self.abandoned.remove(index).number)
        } else {
            self.fire_orphan(now, wire);
            None
        };
        self.orphans.retain(|orphan| Some(orphan.session) != ended);
        self.refresh();
        ended
    }

    fn fire_orphan(&mut self, now: Time, wire: &mut Wire) {
        let due = |orphan: &Orphan| orphan.socket.next_timer() <= now;
        let Some(index) = self.orphans.iter().position(due) else { return };
        let orphan = &mut self.orphans[index];
        if now >= orphan.gives_up {
            self.orphans.remove(index);
        } else if orphan.socket.fire(now, wire) {
            let Orphan { session: number, closes_session, .. } = *orphan;
            let expires = if closes_session { now } else { self.expiry_from(now) };
            let mut sessions = self.abandoned.iter_mut().chain([&mut self.current]);
            if let Some(session) =
                sessions.find(|session| session.number == number && session.expires != Time::NEVER)
            {
                session.expires = expires;
            }
            self.orphans.retain(|orphan| orphan.session != number);
        }
    }

    fn refresh(&mut self) {
        let expiries = self.abandoned.iter().map(|session| session.expires);
        let resends = self.orphans.iter().map(|orphan| orphan.socket.next_timer());
        self.leftover_timer = expiries.chain(resends).min().unwrap_or(Time::NEVER);
    }
}

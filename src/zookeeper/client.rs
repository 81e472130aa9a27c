//! A ZooKeeper 3.8 client and the server's end of its connection.
//!
//! Nothing here needs the event queue. The caller runs [`Client::advance`] before it touches the
//! client and at [`Client::wake_at`], and then acts on the client's events.

use super::calls::{Calls, Retry};
use super::handler::{ClientEvent, Handler};
use super::sessions::{ServerState, Sessions};
use crate::net::{Link, Tcp, Wire};
use crate::sim::{Span, Time};

#[derive(Clone, Copy, Debug)]
pub(crate) struct ClientConfig {
    pub timeout: Span,
    /// Addresses in the connect string.
    pub servers: u32,
    /// Any instant at which the server ticks.
    pub tick_origin: Time,
    pub retry: Retry,
    /// Whether being disconnected for `timeout` loses the session.
    pub expires_locally: bool,
    /// Whether a lost session is followed by a new one. If not, the client stops.
    pub recreates_session: bool,
    /// Whether round trips on a clean link are worked out, and not played packet by packet.
    pub shortcuts: bool,
}

#[derive(Debug)]
enum ClientPacket<Q> {
    Connect,
    Ping,
    Call(Q),
    Close,
}

#[derive(Debug)]
enum ServerPacket<R> {
    Connected,
    Expired,
    Pong,
    Reply(R),
    Notification(R),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Stopped,
    Sleeping,
    Dialling,
    Handshaking,
    Connected,
}

#[derive(Debug)]
pub(crate) struct Client<Q, R> {
    phase: Phase,
    /// When the phase ends by itself.
    deadline: Time,
    ping_at: Time,
    give_up_at: Time,
    ping_every: Span,
    read_timeout: Span,
    /// Connected over a clean link with nothing under way, so that a round trip only moves timers.
    settled: bool,
    paused: bool,
    /// Whether the server has had this connection's connect request, and can write notifications to it.
    attached: bool,
    has_session: bool,
    had_tcp: bool,
    failures: u32,
    connect_sent_at: Time,
    sessions: Sessions,
    calls: Calls<Q>,
    /// Notifications that the server repeats when the client is back and sets its watches again.
    missed: Vec<R>,
    config: ClientConfig,
    wire: Wire,
    tcp: Tcp<ClientPacket<Q>, ServerPacket<R>>,
}

impl<Q: Clone, R> Client<Q, R> {
    /// A stopped client.
    pub fn new(config: ClientConfig, wire: Wire) -> Self {
        Self {
            phase: Phase::Stopped,
            deadline: Time::NEVER,
            ping_at: Time::NEVER,
            give_up_at: Time::NEVER,
            // Rounded up, so that the read timeout comes before a second unanswered ping.
            ping_every: (config.timeout + Span::from_micros(2)) / 3,
            read_timeout: config.timeout * 2 / 3,
            settled: false,
            paused: false,
            attached: false,
            has_session: false,
            had_tcp: false,
            failures: 0,
            connect_sent_at: Time::NEVER,
            sessions: Sessions::new(config.timeout, config.tick_origin),
            calls: Calls::new(config.retry),
            missed: Vec::new(),
            config,
            wire,
            tcp: Tcp::new(),
        }
    }

    #[inline]
    pub fn is_connected(&self) -> bool {
        self.phase == Phase::Connected
    }

    #[inline]
    pub fn is_settled(&self) -> bool {
        self.settled
    }

    /// Whether its session has not expired, whatever the client believes.
    #[inline]
    pub fn is_live_at_server(&self) -> bool {
        self.sessions.is_live()
    }

    pub fn has_shortcuts(&self) -> bool {
        self.config.shortcuts
    }

    /// Whether it is connected to a live session, with no call or notification under way.
    pub fn is_idle(&self) -> bool {
        self.is_connected() && !self.paused && self.sessions.is_live() && !self.is_awaiting()
    }

    #[inline]
    fn is_awaiting(&self) -> bool {
        let is_notification =
            |message: &ServerPacket<R>| matches!(message, ServerPacket::Notification(_));
        !self.calls.is_empty() || self.tcp.awaited_by_client().any(is_notification)
    }

    /// Whether the client has stopped, and the server has forgotten it.
    pub fn is_gone(&self) -> bool {
        self.phase == Phase::Stopped && !self.sessions.has_leftovers()
    }

    #[inline]
    pub fn next_timer(&self) -> Time {
        let kernel = self.sessions.next_timer().min(self.tcp.next_timer());
        let process = self.deadline.min(self.ping_at).min(self.give_up_at.min(self.calls.timer()));
        if self.paused { kernel } else { kernel.min(process) }
    }

    /// The earliest time at which the session could lose its connection or expire.
    #[inline]
    pub fn earliest_timeout(&self) -> Time {
        if self.settled {
            Time::NEVER
        } else if self.config.shortcuts && self.is_connected() && !self.paused {
            self.deadline.min(self.sessions.next_timer()).min(self.calls.timer())
        } else {
            self.next_timer()
        }
    }

    /// The next time at which the client can emit an event.
    #[inline]
    pub fn wake_at(&self) -> Time {
        if !self.settled && self.is_awaiting() {
            self.next_timer()
        } else {
            self.earliest_timeout()
        }
    }

    /// Opens a new handle, which connects at its first timer.
    pub fn start(&mut self, now: Time) {
        self.phase = Phase::Sleeping;
        self.deadline = now;
    }

    /// The process is gone. Its session lingers until it expires.
    pub fn stop(&mut self, now: Time) {
        self.drop_handle(now, false);
        self.calls.clear();
    }

    /// The process asks the server to end its session, and stops without waiting for the answer.
    pub fn close(&mut self, now: Time, handler: &mut impl Handler<Q, R>) {
        self.ask_to_close(now, handler);
        self.drop_handle(now, self.is_connected());
        self.stop(now);
    }

    /// Sends the request alone. It counts only if it arrives before the client is stopped.
    pub fn ask_to_close(&mut self, now: Time, handler: &mut impl Handler<Q, R>) {
        if self.is_connected() {
            self.write(now, ClientPacket::Close);
            self.serve(now, handler);
        }
    }

    #[inline]
    pub fn call(&mut self, now: Time, request: Q, handler: &mut impl Handler<Q, R>) {
        if self.settled {
            self.exchange_at(now);
            let reply = handler.serve(self.sessions.number(), request);
            handler.on_event(ClientEvent::Received(reply));
        } else {
            self.calls.push(now, request, self.is_connected());
            self.write_calls(now);
            self.drain(now, handler);
        }
    }

    /// A watch of the session fired.
    #[inline]
    pub fn notify(&mut self, now: Time, notification: R, handler: &mut impl Handler<Q, R>) {
        if self.settled {
            self.deadline = now + self.read_timeout;
            handler.on_event(ClientEvent::Received(notification));
        } else if self.attached && self.sessions.is_live() {
            self.tcp.write_server(ServerPacket::Notification(notification));
            self.tcp.flush_server(now, &mut self.wire);
            self.drain(now, handler);
        } else {
            self.missed.push(notification);
        }
    }

    /// Sets a settled client's timers as a round trip at `now` would.
    #[inline]
    pub fn exchange_at(&mut self, now: Time) {
        self.ping_at = now + self.ping_every;
        self.deadline = now + self.read_timeout;
        self.sessions.touch(now);
    }

    pub fn set_link(&mut self, link: Link) {
        self.wire.set_link(link);
        self.update_settled();
    }

    pub fn set_server(&mut self, now: Time, state: ServerState, handler: &mut impl Handler<Q, R>) {
        if state != self.sessions.server() {
            self.sessions.set_server(now, state);
            if state == ServerState::Crashed
                && !matches!(self.phase, Phase::Stopped | Phase::Sleeping)
            {
                // The connection is reset, which the process sees as soon as it runs.
                self.deadline = now;
            }
            self.drain(now, handler);
        }
    }

    /// A paused process reads and writes nothing, while its kernel still acknowledges and resends.
    pub fn set_paused(&mut self, now: Time, paused: bool, handler: &mut impl Handler<Q, R>) {
        if std::mem::replace(&mut self.paused, paused) && !paused {
            for timer in [&mut self.deadline, &mut self.ping_at, &mut self.give_up_at] {
                *timer = now.max(*timer);
            }
            self.calls.postpone(now);
            self.drain(now, handler);
        }
        self.update_settled();
    }

    /// Fires timers up to `until`, and returns early with the time of one that gave an event.
    #[inline]
    pub fn advance(&mut self, until: Time, handler: &mut impl Handler<Q, R>) -> Option<Time> {
        if self.settled {
            self.skip_pings(until);
            return None;
        }
        self.fire_timers(until, handler)
    }

    fn fire_timers(&mut self, until: Time, handler: &mut impl Handler<Q, R>) -> Option<Time> {
        while !self.settled {
            let now = self.next_timer();
            if now > until {
                return None;
            }
            self.fire(now, handler);
            self.drain(now, handler);
            if handler.has_events() {
                return Some(now);
            }
        }
        self.skip_pings(until);
        None
    }

    #[inline]
    fn skip_pings(&mut self, until: Time) {
        if self.ping_at <= until {
            self.exchange_at(
                self.ping_at + self.ping_every * ((until - self.ping_at) / self.ping_every),
            );
        }
    }

    /// Fires one timer: the server's first, then the process's, then TCP's.
    #[inline]
    fn fire(&mut self, now: Time, handler: &mut impl Handler<Q, R>) {
        let is_due = |timer: Time| timer <= now && !self.paused;
        if self.sessions.next_timer() <= now {
            // A session whose connect response never came has nothing to clean up, and the client goes on.
            let unknown = (!self.has_session).then_some(self.sessions.number());
            let is_known = |&session: &u32| Some(session) != unknown;
            if let Some(session) = self.sessions.fire(now, &mut self.wire).filter(is_known) {
                handler.end_session(session);
            }
        } else if is_due(self.give_up_at) {
            self.lose_session(now, handler);
        } else if is_due(self.deadline) {
            self.pass_deadline(now, handler);
        } else if is_due(self.ping_at) {
            self.write(now, ClientPacket::Ping);
        } else if is_due(self.calls.timer()) {
            if self.calls.fire(now, &mut self.wire.random) {
                handler.on_event(ClientEvent::CallFailed);
            }
            self.write_calls(now);
        } else {
            self.tcp.fire(now, &mut self.wire);
        }
    }

    fn attempt_limit(&self) -> Span {
        (self.config.timeout / i64::from(self.config.servers)).max(Span::MICROSECOND)
    }

    fn pass_deadline(&mut self, now: Time, handler: &mut impl Handler<Q, R>) {
        if self.phase == Phase::Sleeping && self.sessions.server() != ServerState::Crashed {
            self.phase = Phase::Dialling;
            self.deadline = now + self.attempt_limit();
            return self.tcp.open(now, &mut self.wire);
        }
        if self.is_connected() {
            handler.on_event(ClientEvent::Disconnected);
            self.failures = 0;
            self.give_up_at =
                if self.config.expires_locally { now + self.config.timeout } else { Time::NEVER };
        }
        self.hang_up(now, false);
        self.fail_calls(now, handler);
        self.failures += 1;
        let second = Span::from_secs(1);
        let mut sleep = Span::from_millis(100);
        if self.failures.is_multiple_of(self.config.servers) {
            sleep += second;
        }
        if self.had_tcp {
            sleep += self.wire.random.within(second);
        }
        self.phase = Phase::Sleeping;
        self.deadline = now + sleep;
    }

    fn hang_up(&mut self, now: Time, closes_session: bool) {
        if let Some(socket) = self.tcp.closed_socket().filter(|_| self.has_session) {
            self.sessions.add_orphan(now, socket, closes_session);
        }
        for message in self.tcp.close(now, &mut self.wire) {
            if let ServerPacket::Notification(notification) = message {
                self.missed.push(notification);
            }
        }
        self.phase = Phase::Stopped;
        self.deadline = Time::NEVER;
        self.ping_at = Time::NEVER;
        self.attached = false;
        self.settled = false;
    }

    fn fail_calls(&mut self, now: Time, handler: &mut impl Handler<Q, R>) {
        if self.calls.lose_connection(now, &mut self.wire.random) {
            handler.on_event(ClientEvent::CallFailed);
        }
    }

    fn drop_handle(&mut self, now: Time, closes_session: bool) {
        self.hang_up(now, closes_session);
        self.sessions.abandon();
        self.missed.clear();
        self.has_session = false;
        self.had_tcp = false;
        self.failures = 0;
        self.give_up_at = Time::NEVER;
    }

    fn lose_session(&mut self, now: Time, handler: &mut impl Handler<Q, R>) {
        self.drop_handle(now, false);
        handler.on_event(ClientEvent::SessionLost);
        if self.config.recreates_session {
            self.fail_calls(now, handler);
            self.start(now);
        } else {
            self.calls.clear();
        }
    }

    #[inline]
    fn write(&mut self, now: Time, message: ClientPacket<Q>) {
        self.ping_at = now + self.ping_every;
        self.tcp.write_client(message);
        self.tcp.flush_client(now, &mut self.wire);
    }

    #[inline]
    fn write_calls(&mut self, now: Time) {
        if self.is_connected() {
            while let Some(request) = self.calls.next_to_write() {
                self.ping_at = now + self.ping_every;
                self.tcp.write_client(ClientPacket::Call(request));
            }
            self.tcp.flush_client(now, &mut self.wire);
        }
    }

    /// Lets both ends handle what has arrived, until neither has anything.
    #[inline]
    fn drain(&mut self, now: Time, handler: &mut impl Handler<Q, R>) {
        if self.phase == Phase::Dialling && self.tcp.is_established() && !self.paused {
            self.phase = Phase::Handshaking;
            self.deadline = now + self.attempt_limit();
            self.had_tcp = true;
            self.connect_sent_at = now;
            self.tcp.write_client(ClientPacket::Connect);
            self.tcp.flush_client(now, &mut self.wire);
        }
        while self.tcp.has_unread() {
            self.serve(now, handler);
            let Some(message) = (!self.paused).then(|| self.tcp.read_client()).flatten() else {
                break;
            };
            self.receive(now, message, handler);
        }
        self.update_settled();
    }

    #[inline]
    fn serve(&mut self, now: Time, handler: &mut impl Handler<Q, R>) {
        while self.sessions.server() == ServerState::Running
            && let Some(message) = self.tcp.read_server()
        {
            match message {
                ClientPacket::Connect => self.answer_connect(now),
                _ if !self.sessions.touch(now) => {}
                ClientPacket::Ping => self.tcp.write_server(ServerPacket::Pong),
                ClientPacket::Call(request) => {
                    self.tcp.write_server(ServerPacket::Reply(
                        handler.serve(self.sessions.number(), request),
                    ));
                }
                ClientPacket::Close => {
                    self.sessions.end().into_iter().for_each(|session| handler.end_session(session))
                }
            }
        }
        self.tcp.flush_server(now, &mut self.wire);
    }

    fn answer_connect(&mut self, now: Time) {
        self.attached = self.sessions.on_connect(now, self.has_session);
        self.tcp.write_server(if self.attached {
            ServerPacket::Connected
        } else {
            ServerPacket::Expired
        });
        for notification in self.missed.drain(..).filter(|_| self.attached) {
            self.tcp.write_server(ServerPacket::Notification(notification));
        }
    }

    #[inline]
    fn receive(&mut self, now: Time, message: ServerPacket<R>, handler: &mut impl Handler<Q, R>) {
        self.deadline = now + self.read_timeout;
        match message {
            ServerPacket::Pong => {}
            ServerPacket::Reply(reply) => {
                self.calls.answer();
                handler.on_event(ClientEvent::Received(reply));
            }
            ServerPacket::Notification(notification) => {
                handler.on_event(ClientEvent::Received(notification))
            }
            ServerPacket::Connected => {
                self.phase = Phase::Connected;
                self.has_session = true;
                self.give_up_at = Time::NEVER;
                self.ping_at = now.max(self.connect_sent_at + self.ping_every);
                handler.on_event(ClientEvent::Connected);
                self.write_calls(now);
            }
            ServerPacket::Expired => self.lose_session(now, handler),
        }
    }

    #[inline]
    fn update_settled(&mut self) {
        self.settled = self.wire.link().is_clean() && self.config.shortcuts && self.is_at_rest();
        if self.settled {
            // Most clients stay settled for the rest of the run, and need no buffers.
            self.tcp.shrink();
            self.calls.shrink();
        }
    }

    fn is_at_rest(&self) -> bool {
        self.is_connected()
            && !self.paused
            && self.calls.is_empty()
            && self.sessions.server() == ServerState::Running
            && self.sessions.is_live()
            && !self.sessions.has_leftovers()
            && self.ping_at < self.deadline.min(self.sessions.next_timer())
            && self.tcp.is_at_rest()
    }
}

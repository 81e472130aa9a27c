//! One TCP connection, both ends, as far as it decides when small messages arrive.
//!
//! After any call that takes a [`Wire`], the owner reads the server's messages, writes the replies,
//! calls [`Tcp::flush_server`], and then reads the client's messages.

use std::collections::VecDeque;

use super::link::{Side, Wire};
use super::rtt::{Estimate, Resend};
use crate::sim::{Span, Time};

/// Seconds from each SYN to the next, with `tcp_syn_linear_timeouts` at 4.
const SYN_GAPS: [i64; 10] = [1, 1, 1, 1, 1, 2, 4, 8, 16, 32];

/// About how long Linux resends for a socket that no process holds.
const CLOSING_LIMIT: Span = Span::from_secs(120);

#[derive(Clone, Copy, Debug)]
struct End {
    /// Messages written, sent at least once, and acknowledged, since the connection opened.
    written: u64,
    sent: u64,
    acknowledged: u64,
    /// The peer's messages that arrived, and those of them that the owner has read.
    received: u64,
    read: u64,
    /// When the peer sent the last packet that arrived here: the timestamp to echo.
    echo: Time,
    /// When the answer to everything sent would be back, if nothing was lost.
    answer_due: Time,
    estimate: Estimate,
    /// What the host remembered when the connection opened.
    cached: Span,
    resend: Resend,
}

impl End {
    fn new() -> Self {
        Self {
            written: 0,
            sent: 0,
            acknowledged: 0,
            received: 0,
            read: 0,
            echo: Time::NEVER,
            answer_due: Time::ZERO,
            estimate: Estimate::default(),
            cached: Span::ZERO,
            resend: Resend::OFF,
        }
    }

    /// Loss inflates the estimate here: a late acknowledgement looks like a long round trip.
    #[inline]
    fn hear(&mut self, now: Time, header: Header) {
        let is_first = !self.estimate.has_sample();
        if header.acknowledges > self.acknowledged || is_first {
            self.acknowledged = header.acknowledges;
            self.estimate.sample(now - header.echo);
            if is_first {
                self.estimate.recall(self.cached);
            }
            let idle = self.acknowledged == self.written;
            self.resend = if idle { Resend::OFF } else { self.estimate.timer(now) };
        }
        self.echo = header.sent_at;
    }

    #[inline]
    fn header(&self, now: Time) -> Header {
        Header { sent_at: now, echo: self.echo, acknowledges: self.received }
    }
}

#[derive(Clone, Copy, Debug)]
struct Header {
    sent_at: Time,
    echo: Time,
    acknowledges: u64,
}

#[derive(Clone, Copy, Debug)]
enum Payload {
    Syn,
    SynAck,
    Bare,
    /// Every unacknowledged message, up to this count.
    Data(u64),
}

#[derive(Clone, Copy, Debug)]
struct Flight {
    arrives: Time,
    from: Side,
    header: Header,
    payload: Payload,
}

#[derive(Clone, Copy, Debug)]
struct Handshake {
    syn_at: Time,
    syns_sent: usize,
    syn_ack_at: Time,
    syn_ack_gap: Span,
}

/// A connection that carries `Up` from the client and `Down` from the server.
#[derive(Debug)]
pub(crate) struct Tcp<Up, Down> {
    ends: [End; 2],
    handshake: Option<Handshake>,
    /// Packets on a link with latency, in order of arrival.
    flights: VecDeque<Flight>,
    /// The server got new data, and acknowledges it with its reply if there is one.
    owes_ack: bool,
    up: VecDeque<Up>,
    down: VecDeque<Down>,
}

impl<Up, Down> Tcp<Up, Down> {
    /// A socket with no connection and no timers.
    pub fn new() -> Self {
        Self {
            ends: [End::new(); 2],
            handshake: None,
            flights: VecDeque::new(),
            owes_ack: false,
            up: VecDeque::new(),
            down: VecDeque::new(),
        }
    }

    /// Sends the first SYN of a new connection. The socket must be closed.
    pub fn open(&mut self, now: Time, wire: &mut Wire) {
        let syn_ack_gap = Span::from_secs(1);
        let handshake =
            Handshake { syn_at: now, syns_sent: 0, syn_ack_at: Time::NEVER, syn_ack_gap };
        self.handshake = Some(handshake);
        [self.ends[0].cached, self.ends[1].cached] = wire.rtt_cache.unwrap_or_default();
        self.fire(now, wire);
    }

    /// Discards both ends, and hands back what the client never read.
    pub fn close(&mut self, now: Time, wire: &mut Wire) -> impl Iterator<Item = Down> {
        if wire.rtt_cache.is_some() && self.is_established() && !wire.link().is_clean() {
            self.save_round_trips(now, wire);
        }
        self.ends = [End::new(); 2];
        self.handshake = None;
        self.owes_ack = false;
        self.flights.clear();
        self.up.clear();
        self.down.drain(..)
    }

    /// The kernel saves its estimate once both FINs are acknowledged. Nothing else depends on them,
    /// so they are played out here, ahead of time.
    #[cold]
    fn save_round_trips(&mut self, mut now: Time, wire: &mut Wire) {
        let gives_up = now + CLOSING_LIMIT;
        self.ends[Side::Client as usize].written += 1;
        self.flush_client(now, wire);
        let with_fin = self.ends.map(|end| end.written);
        while now < gives_up {
            let server = &mut self.ends[Side::Server as usize];
            server.written = with_fin[1] + u64::from(server.received == with_fin[0]);
            self.flush_server(now, wire);
            if let Some(cache) =
                wire.rtt_cache.as_mut().filter(|_| self.ends[1].acknowledged > with_fin[1])
            {
                return self
                    .ends
                    .iter()
                    .zip(cache)
                    .for_each(|(end, cached)| end.estimate.remember(cached));
            }
            now = self.next_timer();
            if now < gives_up {
                self.fire(now, wire);
            }
        }
    }

    /// What the kernel would go on resending if the client closed its socket now.
    pub fn closed_socket(&self) -> Option<ClosedSocket> {
        let [client, server] = &self.ends;
        (client.written > server.received)
            .then_some(ClosedSocket { resend: client.resend, arrives: Time::NEVER })
    }

    #[inline]
    pub fn is_established(&self) -> bool {
        self.ends[Side::Client as usize].estimate.has_sample()
    }

    /// Whether nothing is under way, and instant round trips would leave it as it is.
    pub fn is_at_rest(&self) -> bool {
        let rests = |end: &End| end.acknowledged == end.written && end.estimate.is_at_rest();
        self.ends.iter().all(rests) && self.flights.is_empty() && self.down.is_empty()
    }

    /// Gives back the room for messages, of which a connection at rest has none.
    pub fn shrink(&mut self) {
        self.up.shrink_to_fit();
        self.down.shrink_to_fit();
    }

    #[inline]
    pub fn next_timer(&self) -> Time {
        let next = match &self.handshake {
            Some(handshake) => handshake.syn_at.min(handshake.syn_ack_at),
            None => self.ends[0].resend.at.min(self.ends[1].resend.at),
        };
        self.flights.front().map_or(next, |flight| next.min(flight.arrives))
    }

    /// Fires one timer that is due: arrivals first, then the client's resend, then the server's.
    #[inline]
    pub fn fire(&mut self, now: Time, wire: &mut Wire) {
        if let Some(flight) = self.flights.pop_front_if(|flight| flight.arrives <= now) {
            self.arrive(now, flight, wire);
        } else if self.handshake.is_some() {
            self.resend_handshake(now, wire);
        } else {
            let from = if self.ends[Side::Client as usize].resend.at <= now {
                Side::Client
            } else {
                Side::Server
            };
            self.ends[from as usize].resend.back_off();
            self.send_data(now, from, wire);
        }
    }

    #[inline]
    pub fn write_client(&mut self, message: Up) {
        self.up.push_back(message);
        self.ends[Side::Client as usize].written += 1;
    }

    #[inline]
    pub fn write_server(&mut self, message: Down) {
        self.down.push_back(message);
        self.ends[Side::Server as usize].written += 1;
    }

    #[inline]
    pub fn read_server(&mut self) -> Option<Up> {
        Self::read(&mut self.ends[Side::Server as usize], &mut self.up)
    }

    #[inline]
    pub fn read_client(&mut self) -> Option<Down> {
        Self::read(&mut self.ends[Side::Client as usize], &mut self.down)
    }

    #[inline]
    fn read<M>(end: &mut End, messages: &mut VecDeque<M>) -> Option<M> {
        if end.read == end.received {
            return None;
        }
        end.read += 1;
        messages.pop_front()
    }

    /// Whether either end has messages to read.
    #[inline]
    pub fn has_unread(&self) -> bool {
        (self.ends[0].read != self.ends[0].received) | (self.ends[1].read != self.ends[1].received)
    }

    /// What the server wrote and the client has not read.
    #[inline]
    pub fn awaited_by_client(&self) -> impl Iterator<Item = &Down> {
        self.down.iter()
    }

    /// Sends what the client wrote.
    #[inline]
    pub fn flush_client(&mut self, now: Time, wire: &mut Wire) {
        self.flush(now, Side::Client, wire);
    }

    /// Sends what the server wrote, or else the acknowledgement that it owes.
    #[inline]
    pub fn flush_server(&mut self, now: Time, wire: &mut Wire) {
        let owes_ack = std::mem::take(&mut self.owes_ack);
        if !self.flush(now, Side::Server, wire) && owes_ack {
            self.send_bare(now, Side::Server, wire);
        }
    }

    /// Data behind overdue data waits for the next resend, as it does in a collapsed window.
    #[inline]
    fn flush(&mut self, now: Time, from: Side, wire: &mut Wire) -> bool {
        let end = &mut self.ends[from as usize];
        let idle = end.resend.at == Time::NEVER;
        if end.sent == end.written || !(idle || now < end.answer_due) {
            return false;
        }
        if idle {
            end.resend = end.estimate.timer(now);
        }
        end.answer_due = now + wire.latency() + wire.latency();
        self.send_data(now, from, wire);
        true
    }

    #[inline]
    fn send_data(&mut self, now: Time, from: Side, wire: &mut Wire) {
        let end = &mut self.ends[from as usize];
        end.sent = end.written;
        let count = end.written;
        if let Some(header) = self.launch(now, from, Payload::Data(count), wire) {
            self.receive_data(now, from.peer(), header, count, wire);
        }
    }

    #[inline]
    fn send_bare(&mut self, now: Time, from: Side, wire: &mut Wire) {
        if let Some(header) = self.launch(now, from, Payload::Bare, wire) {
            self.ends[from.peer() as usize].hear(now, header);
        }
    }

    /// Puts a packet on the wire, and returns its header if it arrives at once.
    #[inline]
    fn launch(
        &mut self,
        now: Time,
        from: Side,
        payload: Payload,
        wire: &mut Wire,
    ) -> Option<Header> {
        if !wire.carries(now, from) {
            return None;
        }
        let header = self.ends[from as usize].header(now);
        if wire.latency() == Span::ZERO {
            return Some(header);
        }
        self.delay(Flight { arrives: now + wire.latency(), from, header, payload });
        None
    }

    #[cold]
    fn delay(&mut self, flight: Flight) {
        let place = self.flights.partition_point(|earlier| earlier.arrives <= flight.arrives);
        self.flights.insert(place, flight);
    }

    #[inline]
    fn receive_data(&mut self, now: Time, at: Side, header: Header, count: u64, wire: &mut Wire) {
        let end = &mut self.ends[at as usize];
        end.hear(now, header);
        let is_new = count > end.received;
        end.received = end.received.max(count);
        if is_new && at == Side::Server {
            self.owes_ack = true;
        } else {
            self.send_bare(now, at, wire);
        }
    }

    fn arrive(&mut self, now: Time, flight: Flight, wire: &mut Wire) {
        let Flight { from, header, payload, .. } = flight;
        match (payload, &mut self.handshake) {
            (Payload::Data(count), _) => self.receive_data(now, from.peer(), header, count, wire),
            (Payload::Bare, _) => self.ends[from.peer() as usize].hear(now, header),
            (Payload::Syn, Some(handshake)) => {
                handshake.syn_ack_at = now + handshake.syn_ack_gap;
                // Every SYN-ACK echoes the first SYN that arrived.
                let server = &mut self.ends[Side::Server as usize];
                server.echo = server.echo.min(header.sent_at);
                self.send_handshake(now, Side::Server, Payload::SynAck, wire);
            }
            (Payload::SynAck, Some(_)) => {
                self.handshake = None;
                self.ends[Side::Client as usize].hear(now, header);
                self.send_bare(now, Side::Client, wire);
            }
            (Payload::Syn | Payload::SynAck, None) => {}
        }
    }

    /// The server's SYN-ACK goes before a SYN that is due at the same time.
    fn resend_handshake(&mut self, now: Time, wire: &mut Wire) {
        let Some(handshake) = &mut self.handshake else { return };
        if handshake.syn_ack_at <= now {
            handshake.syn_ack_gap = handshake.syn_ack_gap * 2;
            handshake.syn_ack_at = now + handshake.syn_ack_gap;
            self.send_handshake(now, Side::Server, Payload::SynAck, wire);
        } else {
            let gap = SYN_GAPS.get(handshake.syns_sent);
            handshake.syn_at = gap.map_or(Time::NEVER, |&gap| now + Span::from_secs(gap));
            handshake.syns_sent += 1;
            self.send_handshake(now, Side::Client, Payload::Syn, wire);
        }
    }

    fn send_handshake(&mut self, now: Time, from: Side, payload: Payload, wire: &mut Wire) {
        if let Some(header) = self.launch(now, from, payload, wire) {
            self.arrive(now, Flight { arrives: now, from, header, payload }, wire);
        }
    }
}

/// A socket that its process closed, whose last data the kernel still resends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClosedSocket {
    resend: Resend,
    arrives: Time,
}

impl ClosedSocket {
    pub fn next_timer(&self) -> Time {
        self.resend.at.min(self.arrives)
    }

    /// Fires its timer, and returns whether the data has reached the server.
    pub fn fire(&mut self, now: Time, wire: &mut Wire) -> bool {
        if self.arrives > now {
            self.resend.back_off();
            if wire.carries(now, Side::Client) {
                self.arrives = self.arrives.min(now + wire.latency());
            }
        }
        self.arrives <= now
    }
}

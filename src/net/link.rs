//! The path between a client and a server on the master host. Every packet crosses one.

use std::rc::Rc;

use super::{Burst, DataLink};
use crate::sim::{IndexedStream, Probability, Span, Stream, StreamKey, Time};

/// Which end sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Client,
    Server,
}

impl Side {
    pub fn peer(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }
}

/// Loss that comes in intervals, each of which drops everything or nothing.
///
/// An interval's fate is looked up by its number, so all connections over the link share the intervals
/// and none of them costs an event.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bursts {
    pub intervals: Rc<IndexedStream>,
    pub origin: Time,
    pub length: Span,
    /// The share of intervals that drop what the client sends, and what the server sends.
    pub loss: [Probability; 2],
}

impl Bursts {
    fn drop_at(&self, now: Time, from: Side) -> bool {
        self.intervals.hits(((now - self.origin) / self.length) as u64, self.loss[from as usize])
    }
}

/// What a path does to packets. The default is a clean link.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Link {
    loss: [Probability; 2],
    latency: Span,
    bursts: Option<Rc<Vec<Bursts>>>,
}

impl Link {
    /// Drops each packet independently.
    pub fn lossy(from_client: Probability, from_server: Probability) -> Self {
        Self { loss: [from_client, from_server], ..Self::default() }
    }

    pub fn cut() -> Self {
        Self::lossy(Probability::ALWAYS, Probability::ALWAYS)
    }

    pub fn slow(latency: Span) -> Self {
        Self { latency, ..Self::default() }
    }

    pub fn bursty(bursts: Bursts) -> Self {
        Self { bursts: Some(Rc::new(vec![bursts])), ..Self::default() }
    }

    /// The path over this link and then `next`.
    pub fn then(&self, next: &Self) -> Self {
        let bursts = match (&self.bursts, &next.bursts) {
            (Some(first), Some(second)) => Some(Rc::new([&first[..], &second[..]].concat())),
            (first, second) => first.as_ref().or(second.as_ref()).cloned(),
        };
        let loss = [0, 1].map(|side| self.loss[side].or(next.loss[side]));
        Self { loss, latency: self.latency + next.latency, bursts }
    }

    /// The same path, for connections that are opened from its other end.
    pub fn reversed(&self) -> Self {
        fn swap<T>([out, back]: [T; 2]) -> [T; 2] {
            [back, out]
        }
        let reverse = |bursts: &Bursts| Bursts { loss: swap(bursts.loss), ..bursts.clone() };
        let bursts = self.bursts.as_ref().map(|all| Rc::new(all.iter().map(reverse).collect()));
        Self { loss: swap(self.loss), latency: self.latency, bursts }
    }

    /// Whether every packet arrives, and at once.
    #[inline]
    pub fn is_clean(&self) -> bool {
        self.loss == [Probability::NEVER; 2] && self.latency == Span::ZERO && self.bursts.is_none()
    }

    /// The client's link as a long-lived connection feels it, before any loss has settled.
    pub(super) fn as_data_link(&self) -> DataLink {
        let burst = |it: &Bursts| Burst {
            length: it.length.seconds(),
            probability: it.loss[0].value().max(it.loss[1].value()),
        };
        DataLink {
            loss: self.loss.map(Probability::value),
            settled_loss: [0.0; 2],
            latency: self.latency.seconds(),
            bursts: self.bursts.iter().flat_map(|all| all.iter()).map(burst).collect(),
        }
    }

    /// Whether it does nothing but drop under a thousandth of the packets, each by itself.
    pub fn is_nearly_clean(&self) -> bool {
        let is_light = self.loss.iter().all(|&loss| loss < Probability::of(0.001));
        is_light && self.latency == Span::ZERO && self.bursts.is_none()
    }

    /// Whether it drops enough to inflate TCP's round-trip estimates.
    fn is_lossy(&self) -> bool {
        let bursts = self.bursts.iter().flat_map(|all| all.iter()).map(|bursts| bursts.loss);
        bursts.chain([self.loss]).flatten().any(|loss| loss >= Probability::of(0.01))
    }

    #[cold]
    fn is_in_burst(&self, now: Time, from: Side) -> bool {
        self.bursts.iter().flat_map(|all| all.iter()).any(|it| it.drop_at(now, from))
    }

    /// Whether nothing gets through in at least one direction.
    pub fn is_cut(&self) -> bool {
        let always = |loss: &[Probability; 2]| loss.contains(&Probability::ALWAYS);
        always(&self.loss)
            || self.bursts.iter().flat_map(|all| all.iter()).any(|it| always(&it.loss))
    }
}

/// One user's connections over a link: the stream that decides the fate of their packets, and the
/// round-trip times that the two kernels remember of them.
#[derive(Debug)]
pub(crate) struct Wire {
    link: Link,
    pub random: Stream,
    /// A real host has one cache for each peer. Here each user has its own, so that no job can
    /// change a supervisor's history.
    pub(super) rtt_cache: Option<[Span; 2]>,
}

impl Wire {
    pub fn new(link: Link, key: StreamKey, has_rtt_cache: bool) -> Self {
        Self { link, random: key.stream(), rtt_cache: has_rtt_cache.then_some([Span::ZERO; 2]) }
    }

    /// A wire for other connections on the same path, which start from this one's cache.
    pub fn fork(&self, key: StreamKey) -> Self {
        Self { link: self.link.clone(), random: key.stream(), rtt_cache: self.rtt_cache }
    }

    /// The same wire, for connections that are opened from its other end.
    pub fn reversed(self) -> Self {
        let rtt_cache = self.rtt_cache.map(|[client, server]| [server, client]);
        Self { link: self.link.reversed(), rtt_cache, ..self }
    }

    #[inline]
    pub fn link(&self) -> &Link {
        &self.link
    }

    /// Once a loss has ended, a host's ordinary traffic wears its cache down within seconds.
    pub fn set_link(&mut self, link: Link) {
        if let Some(cache) = self.rtt_cache.as_mut().filter(|_| !link.is_lossy()) {
            *cache = [Span::ZERO; 2];
        }
        self.link = link;
    }

    /// Whether a ping sent now is answered within `timeout`.
    pub fn answers_ping(&mut self, now: Time, timeout: Span) -> bool {
        self.latency() * 2 < timeout
            && self.carries(now, Side::Client)
            && self.carries(now + self.latency(), Side::Server)
    }

    /// Whether a packet sent now gets through.
    #[inline(always)]
    pub(super) fn carries(&mut self, now: Time, from: Side) -> bool {
        !self.random.hits(self.link.loss[from as usize])
            && (self.link.bursts.is_none() || !self.link.is_in_burst(now, from))
    }

    #[inline]
    pub(super) fn latency(&self) -> Span {
        self.link.latency
    }
}

//! The path between a client and a server on the master host. Every packet crosses one.

use std::rc::Rc;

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
/// A interval's fate is looked up by its number, so all connections over the link share the intervals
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
    /// The round-trip time that each end's kernel keeps from earlier connections, if it does. Each
    /// user of a link has a copy of its own, so that one cannot change another's history.
    pub(super) rtt_cache: Option<[Span; 2]>,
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

    pub fn with_rtt_cache(self, is_kept: bool) -> Self {
        Self { rtt_cache: is_kept.then_some([Span::ZERO; 2]), ..self }
    }

    /// The path over this link and then `next`.
    pub fn then(&self, next: &Self) -> Self {
        let bursts = match (&self.bursts, &next.bursts) {
            (Some(first), Some(second)) => Some(Rc::new([&first[..], &second[..]].concat())),
            (first, second) => first.as_ref().or(second.as_ref()).cloned(),
        };
        let loss = [0, 1].map(|side| self.loss[side].or(next.loss[side]));
        Self {
            loss,
            latency: self.latency + next.latency,
            bursts,
            rtt_cache: self.rtt_cache.or(next.rtt_cache),
        }
    }

    /// The same path, for connections that are opened from its other end.
    pub fn reversed(&self) -> Self {
        fn swap<T>([out, back]: [T; 2]) -> [T; 2] {
            [back, out]
        }
        let reverse = |bursts: &Bursts| Bursts { loss: swap(bursts.loss), ..bursts.clone() };
        let bursts = self.bursts.as_ref().map(|all| Rc::new(all.iter().map(reverse).collect()));
        Self {
            loss: swap(self.loss),
            latency: self.latency,
            bursts,
            rtt_cache: self.rtt_cache.map(swap),
        }
    }

    /// Whether every packet arrives, and at once.
    #[inline]
    pub fn is_clean(&self) -> bool {
        self.loss == [Probability::NEVER; 2] && self.latency == Span::ZERO && self.bursts.is_none()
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

/// A link, with the stream that decides the fate of one user's packets on it.
#[derive(Debug)]
pub(crate) struct Wire {
    pub link: Link,
    pub random: Stream,
}

impl Wire {
    /// A wire over a clean link.
    pub fn new(key: StreamKey) -> Self {
        Self::over(Link::default(), key)
    }

    pub fn over(link: Link, key: StreamKey) -> Self {
        Self { link, random: key.stream() }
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

//! What one long-lived TCP connection carries under loss.
//!
//! The textbook formulas miss real connections by orders of magnitude, because at heavy loss nearly
//! all of the time goes on retransmission timeouts. So the rates here are measured ones, from
//! tests/recordings/tcp. Times are in seconds, and rates in bytes a second.

use smallvec::SmallVec;

use crate::sim::Span;

/// A connection is faster for this long after loss begins, until its timer has backed off.
pub(crate) const ONSET: Span = Span::from_secs(60);

/// CUBIC's goodput by the loss each way, in percent, once the loss has lasted [`ONSET`].
#[rustfmt::skip]
const CUBIC: [(f64, f64); 14] = [
    (0.1, 415e6), (0.5, 106e6), (1.0, 40.1e6), (2.0, 13e6), (3.0, 7.1e6), (5.0, 2.46e6), (7.0, 1.02e6),
    (10.0, 309e3), (15.0, 42.7e3), (20.0, 3340.0), (25.0, 505.0), (30.0, 101.0), (40.0, 32.4), (50.0, 13.0),
];
/// The same before that. Below 10% the two are alike.
#[rustfmt::skip]
const CUBIC_ONSET: [(f64, f64); 7] = [
    (10.0, 309e3), (15.0, 53.2e3), (20.0, 11.6e3), (25.0, 5050.0), (30.0, 2180.0), (40.0, 963.0), (50.0, 392.0),
];
/// BBR was measured faster at 20% than at 10%. The lower figure stands for both.
const BBR: [(f64, f64); 6] =
    [(0.1, 415e6), (10.0, 66.2e6), (20.0, 66.2e6), (30.0, 50.4e3), (40.0, 12e3), (50.0, 130.0)];
/// A loss of data alone, and the loss each way that gives the same goodput, in percent.
const DATA_ONLY: [(f64, f64); 5] =
    [(0.0, 0.0), (10.0, 6.61), (30.0, 15.74), (50.0, 20.64), (100.0, 100.0)];
/// The same for a loss of acknowledgements alone.
const ACKS_ONLY: [(f64, f64); 4] = [(0.0, 0.0), (30.0, 0.18), (50.0, 0.83), (100.0, 100.0)];

pub(super) const SEGMENT_BYTES: f64 = 1448.0;
/// Linux's largest send buffer, from `net.ipv4.tcp_wmem`.
const WINDOW_BYTES: f64 = 4.0 * 1024.0 * 1024.0;
const MIN_TIMEOUT: f64 = 0.2;
const MAX_TIMEOUT: f64 = 120.0;

/// Loss that comes in intervals of one length, each of which drops everything or nothing.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Burst {
    pub length: f64,
    pub probability: f64,
}

/// A host's link as the connections between workers feel it. The default is a clean one.
#[derive(Clone, Debug, Default, PartialEq, PartialOrd)]
pub(crate) struct DataLink {
    /// The share lost of what the host sends, and of what it is sent.
    pub loss: [f64; 2],
    /// The same, counting only the faults that have lasted [`ONSET`].
    pub settled_loss: [f64; 2],
    /// The delay each way.
    pub latency: f64,
    pub bursts: SmallVec<Burst, 1>,
}

impl DataLink {
    /// This link and `other`, one behind the other.
    pub fn then(&self, other: &Self) -> Self {
        Self {
            loss: [0, 1].map(|way| either(self.loss[way], other.loss[way])),
            settled_loss: [0, 1].map(|way| either(self.settled_loss[way], other.settled_loss[way])),
            latency: self.latency + other.latency,
            bursts: self.bursts.iter().chain(&other.bursts).copied().collect(),
        }
    }

    /// The share of time that bursts leave to a sender that can ride out a stall of `slack`.
    pub fn open_share(&self, slack: f64) -> f64 {
        self.bursts.iter().map(|burst| burst.open_share(slack)).product()
    }
}

/// The path of one connection's data.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Path<'a> {
    pub sender: &'a DataLink,
    pub receiver: &'a DataLink,
}

impl Path<'_> {
    pub fn round_trip(self) -> f64 {
        2.0 * (self.sender.latency + self.receiver.latency)
    }

    /// CUBIC's goodput. Over a long round trip, Mathis's limit and the window bound it too.
    pub fn cubic(self) -> f64 {
        let data_loss = either(self.sender.loss[0], self.receiver.loss[1]);
        self.over_round_trip(self.measured_cubic(), (data_loss / 1.5).sqrt() / SEGMENT_BYTES)
    }

    pub fn bbr(self) -> f64 {
        self.over_round_trip(self.measured_cubic().max(look_up(&BBR, self.loss(|it| it.loss))), 0.0)
    }

    fn measured_cubic(self) -> f64 {
        let now = self.loss(|link| link.loss);
        let at_onset = look_up(if now > CUBIC_ONSET[0].0 { &CUBIC_ONSET } else { &CUBIC }, now);
        at_onset.min(look_up(&CUBIC, self.loss(|link| link.settled_loss)))
    }

    fn over_round_trip(self, rate: f64, round_trips_per_byte: f64) -> f64 {
        1.0 / (1.0 / rate + self.round_trip() * (round_trips_per_byte + 1.0 / WINDOW_BYTES))
    }

    fn loss(self, of: impl Fn(&DataLink) -> [f64; 2]) -> f64 {
        let (sender, receiver) = (of(self.sender), of(self.receiver));
        equivalent_loss(either(sender[0], receiver[1]), either(receiver[0], sender[1]))
    }
}

impl Burst {
    /// A connection runs until a bad interval. Each retransmission after that meets another bad
    /// one with the same probability, and the wait for the next then doubles.
    fn open_share(self, slack: f64) -> f64 {
        let Self { length, probability } = self;
        if !(f64::MIN_POSITIVE..1.0).contains(&probability) {
            return 1.0 - probability;
        }
        let longest = length.max(MAX_TIMEOUT);
        let mut stall = (length + silence([1.0; 2], length)).max(MIN_TIMEOUT);
        let (mut mean_stall, mut beyond_slack) = (stall, (stall - slack).max(0.0));
        let mut reached = probability;
        while stall < longest.max(slack) && reached > f64::EPSILON {
            let wait = stall.min(longest);
            stall += wait;
            mean_stall += reached * wait;
            beyond_slack += reached * (stall - slack).clamp(0.0, wait);
            reached *= probability;
        }
        let tail = reached * longest / (1.0 - probability);
        1.0 - (beyond_slack + tail) / (length / probability + mean_stall + tail)
    }
}

/// How long connections stay silent, on average, after a loss that `lasted` so long has ended.
///
/// A timer that doubles has grown to about the length of the outage, and half of it is left. No
/// connection backs off that far at 10%, and all do from 50%.
pub(crate) fn silence([outbound, inbound]: [f64; 2], lasted: f64) -> f64 {
    let percent = equivalent_loss(outbound, inbound).max(equivalent_loss(inbound, outbound));
    ((percent - 10.0) / 40.0).clamp(0.0, 1.0) * lasted.min(MAX_TIMEOUT) / 2.0
}

fn either(one: f64, other: f64) -> f64 {
    one + other * (1.0 - one)
}

/// The loss each way, in percent, that is as bad as these losses of data and of acknowledgements.
fn equivalent_loss(data: f64, acks: f64) -> f64 {
    let (data, acks) = (100.0 * data, 100.0 * acks);
    let linear = |rows, loss| interpolate(rows, loss, |low, high, part| low + (high - low) * part);
    (data * acks).sqrt().max(linear(&DATA_ONLY, data)).max(linear(&ACKS_ONLY, acks))
}

/// Below the table, goodput follows Mathis's square root. Above it the timer is at its cap, so
/// goodput follows the probability that a round trip gets through.
fn look_up(table: &[(f64, f64)], percent: f64) -> f64 {
    let ((least, fastest), (most, slowest)) = (table[0], table[table.len() - 1]);
    if percent < least {
        fastest * (least / percent).sqrt()
    } else if percent > most {
        let gets_through = (100.0 - percent).max(0.0) / (100.0 - most);
        slowest * gets_through * gets_through
    } else {
        interpolate(table, percent, |low, high, part| low * libm::pow(high / low, part))
    }
}

fn interpolate(rows: &[(f64, f64)], x: f64, between: fn(f64, f64, f64) -> f64) -> f64 {
    let above = rows.partition_point(|row| row.0 < x).clamp(1, rows.len() - 1);
    let ((x0, y0), (x1, y1)) = (rows[above - 1], rows[above]);
    between(y0, y1, ((x - x0) / (x1 - x0)).min(1.0))
}

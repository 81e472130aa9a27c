//! The share of its input that a Storm topology gets acked.
//!
//! Each worker has a spout, two bolts and an acker. A tuple is acked only if all its messages
//! arrive in time. One that fails holds a pending slot until it times out, and when the slots are
//! full the spout emits nothing.

use super::groups::Groups;
use crate::scenario::{Load, Shuffle};

/// The size of a message to or from an acker, as `KryoTupleSerializer` and `MessageBatch` write it.
const ACK_BYTES: f64 = 30.0;
/// The spout's first message, one from each bolt, and the acker's answer.
const ACKS_PER_TUPLE: f64 = 4.0;
/// The spout's `RotatingMap` turns once in a message timeout, and fails a tuple at its second turn. A
/// full spout refills its slots just after a turn, so its lost tuples stay for two whole timeouts.
const TIMEOUTS_HELD: f64 = 2.0;

/// How far a tuple travels.
struct Route {
    /// The hops that the tuple itself makes between workers.
    hops: f64,
    /// The workers that it needs besides its spout's.
    others: usize,
    /// The round trips from its emission to its ack.
    round_trips: f64,
}

impl Route {
    fn of(shuffle: Shuffle) -> Self {
        match shuffle {
            Shuffle::Even => Self { hops: 2.0, others: 3, round_trips: 2.0 },
            Shuffle::LoadAware => Self { hops: 0.0, others: 1, round_trips: 1.0 },
        }
    }
}

/// `groups` holds those of the topology's `workers` that are working.
pub(super) fn share(load: &Load, workers: u32, groups: &Groups) -> f64 {
    let size = f64::from(workers);
    if load.traffic == 0.0 || workers == 1 {
        return f64::from(groups.workers().min(workers)) / size;
    }
    let (route, timeout) = (Route::of(load.shuffle), load.message_timeout.seconds());
    let offered = load.traffic / (size - 1.0);
    // Each worker is as likely a message's destination as any other, the sender included.
    let tuple_rate = offered * size / (route.hops * load.tuple_size + ACKS_PER_TUPLE * ACK_BYTES);
    let pending_time = f64::from(load.max_pending) / tuple_rate;
    // By Little's law, this is the share that a spout emits if its tuples are pending for `held`.
    let emitted = |held: f64| (pending_time / held).min(1.0);

    let count = groups.all.len();
    let slack = timeout.min(pending_time);
    let open: Vec<_> = groups.all.iter().map(|group| group.link.open_share(slack)).collect();
    let in_time: Vec<_> = itertools::iproduct!(0..count, 0..count)
        .map(|(from, to)| {
            // A lossy connection delivers in fits, so some messages are late before it is full.
            let keeps_up = -libm::expm1(-groups.goodput(from, to) / offered);
            let is_near = (2.0 - groups.path(from, to).round_trip() / timeout).clamp(0.0, 1.0);
            keeps_up * is_near * open[from] * open[to]
        })
        .collect();
    let in_time = |from: usize, to: usize| in_time[from * count + to];

    let connections = (0..count).flat_map(|from| groups.peers(from).map(move |(to, _)| (from, to)));
    let slowest = connections.map(|(from, to)| in_time(from, to)).fold(1.0, f64::min);
    let slowest = if groups.workers() < workers { 0.0 } else { slowest };

    let of_spouts = groups.all.iter().enumerate().map(|(index, group)| {
        let (mut reached, mut delay) = (group.on_same_host(), 0.0);
        for (peer, peers) in groups.peers(index) {
            reached += peers * in_time(index, peer) * in_time(peer, index);
            delay += peers * groups.path(index, peer).round_trip();
        }
        let acked: f64 = std::iter::repeat_n((reached / size).min(1.0), route.others).product();
        let latency = route.round_trips * delay / size;
        let timing_out = acked * emitted(latency + (1.0 - acked) * TIMEOUTS_HELD * timeout);
        // Or the pending limit slows the spouts to the slowest connection, and no tuple fails.
        let held_back = slowest.min(emitted(latency));
        f64::from(group.workers) * timing_out.max(held_back)
    });
    (of_spouts.sum::<f64>() / size).clamp(0.0, 1.0)
}

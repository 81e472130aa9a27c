//! Turns a fault's ranges and shares into what one seed meets.
//!
//! No stream is keyed by a fault's place in the list, so adding a fault leaves the others' draws alone.

use std::collections::BTreeMap;

use super::{Condition, FaultTarget};
use crate::net::{Bursts, Link};
use crate::scenario::{Effect, Fault, Range, Target};
use crate::sim::{IndexedStream, NodeId, Probability, Purpose, Span, Stream, StreamKey, Time};

pub(super) fn span(random: &mut Stream, range: Range<Span>) -> Span {
    if range.low == range.high { range.low } else { random.between(range.low, range.high) }
}

fn share(random: &mut Stream, range: Range<f64>) -> f64 {
    range.low + (range.high - range.low) * random.unit()
}

pub(super) fn target_code(target: FaultTarget) -> u64 {
    match target {
        FaultTarget::Node(node) => StreamKey::pair(0, node.0),
        FaultTarget::Job(job) => StreamKey::pair(1, job.0),
        FaultTarget::Master(master) => StreamKey::pair(2, master as u32),
    }
}

/// Names each fault by its first target, its kind of effect, and how many alike came before it.
pub(super) fn names(faults: &[Fault]) -> Vec<(u64, u32)> {
    let mut seen = BTreeMap::new();
    let name = |fault: &Fault| {
        let first = match &fault.target {
            Target::Nodes(nodes) => nodes.first().map(|&node| FaultTarget::Node(node)),
            Target::Jobs(jobs) => jobs.first().map(|&job| FaultTarget::Job(job)),
            Target::Master(master) => Some(FaultTarget::Master(*master)),
            Target::Share(_) => None,
        };
        let kind: u64 = match fault.effect {
            Effect::Loss { .. } => 0,
            Effect::Latency(_) => 1,
            Effect::Crash(_) => 2,
            Effect::Pause => 3,
            Effect::LaunchFailure(_) => 4,
            Effect::SendFailure(_) => 5,
            Effect::LoseSlots(_) => 6,
            Effect::LoseHeartbeats => 7,
            Effect::Flap { .. } => 8,
        };
        let entity = kind << 48 | first.map_or(StreamKey::pair(3, 0), target_code);
        (entity, *seen.entry(entity).and_modify(|alike| *alike += 1).or_insert(0))
    };
    faults.iter().map(name).collect()
}

/// The targets of one occurrence, in the order in which a stagger reaches them.
pub(super) fn targets(target: &Target, nodes: usize, mut random: Stream) -> Vec<FaultTarget> {
    match target {
        Target::Nodes(nodes) => nodes.iter().map(|&node| FaultTarget::Node(node)).collect(),
        Target::Jobs(jobs) => jobs.iter().map(|&job| FaultTarget::Job(job)).collect(),
        Target::Master(master) => vec![FaultTarget::Master(*master)],
        Target::Share(share) => {
            let count =
                ((share * nodes as f64).round() as usize).max(usize::from(*share > 0.0)).min(nodes);
            // The start of a shuffle, so a larger share holds the same nodes and more.
            let mut moved = BTreeMap::new();
            let mut draw = |place: u32| {
                let pick = place + random.below(nodes as u64 - u64::from(place)) as u32;
                let displaced = moved.get(&place).copied().unwrap_or(place);
                FaultTarget::Node(NodeId(moved.insert(pick, displaced).unwrap_or(pick)))
            };
            (0..count as u32).map(&mut draw).collect()
        }
    }
}

/// What an effect does to one target, and the loss drawn for it, outbound and inbound.
pub(super) fn condition(
    effect: &Effect,
    now: Time,
    key: StreamKey,
    random: &mut Stream,
) -> (Condition, Option<(f64, f64)>) {
    let mut condition = Condition::default();
    let mut drawn_loss = None;
    match *effect {
        Effect::Loss { outbound, inbound, burst } => {
            let outbound = share(random, outbound);
            let inbound = inbound.map_or(outbound, |inbound| share(random, inbound));
            let loss = [outbound, inbound].map(Probability::of);
            drawn_loss = Some((outbound, inbound));
            condition.link = match burst.map(|length| span(random, length)) {
                Some(length) => {
                    let intervals =
                        IndexedStream::new(StreamKey { purpose: Purpose::Bursts, ..key }).into();
                    Link::bursty(Bursts {
                        intervals,
                        origin: now - random.within(length),
                        length,
                        loss,
                    })
                }
                None => Link::lossy(loss[0], loss[1]),
            };
        }
        Effect::Latency(latency) => condition.link = Link::slow(span(random, latency)),
        Effect::Crash(crash) => condition = Condition::crashed(crash),
        Effect::Pause => condition.paused = true,
        Effect::LaunchFailure(chance) => {
            condition.launch_failure = Probability::of(share(random, chance))
        }
        Effect::SendFailure(chance) => {
            condition.send_failure = Probability::of(share(random, chance))
        }
        Effect::LoseSlots(slots) => condition.lost_slots = slots,
        Effect::LoseHeartbeats => condition.loses_heartbeats = true,
        Effect::Flap { .. } => condition.link = Link::cut(),
    }
    (condition, drawn_loss)
}

/// The intervals of one flapping link.
#[derive(Debug)]
pub(super) struct Flapping {
    pub up: Range<Span>,
    pub down: Range<Span>,
    pub random: Stream,
    /// An independent link's first interval up is anything up to a whole cycle, which puts links
    /// with fixed intervals out of step too.
    pub needs_phase: bool,
}

impl Flapping {
    pub fn next_interval(&mut self, is_down: bool) -> Span {
        if is_down {
            span(&mut self.random, self.down)
        } else if std::mem::take(&mut self.needs_phase) {
            self.random.between(Span::MICROSECOND, self.up.high + self.down.high)
        } else {
            span(&mut self.random, self.up)
        }
    }
}

//! Turns a fault's ranges and shares into what one seed meets.
//!
//! No stream is keyed by a fault's place in the list, so adding a fault leaves the others' draws alone.

use std::collections::BTreeMap;

use super::data_links::Impairment;
use super::{Condition, Crashes, FaultTarget};
use crate::net::{Burst, Bursts, DataLink, Link};
use crate::scenario::{Crash, Effect, Fault, Range, Target};
use crate::sim::{IndexedStream, NodeId, Probability, Purpose, Span, Stream, StreamKey, Time};

fn share(random: &mut Stream, range: Range<f64>) -> f64 {
    range.low + (range.high - range.low) * random.unit()
}

/// Tells a target from others of its kind.
pub(super) fn target_number(target: FaultTarget) -> u32 {
    match target {
        FaultTarget::Node(node) => node.0,
        FaultTarget::Job(job) => job.0,
        FaultTarget::Master(master) => master as u32,
    }
}

/// Names each fault by its kind of effect, its first target, its start and whether it is background.
/// Its strength and length play no part, so arms that vary those still share their draws. Only faults
/// that are alike in all of that are told apart by their order.
pub(super) fn names(faults: &[Fault]) -> Vec<u64> {
    let mut seen = BTreeMap::new();
    let name = |fault: &Fault| {
        let (target_kind, first) = match &fault.target {
            Target::Nodes(nodes) => (0, nodes.first().map_or(0, |node| node.0)),
            Target::Jobs(jobs) => (1, jobs.first().map_or(0, |job| job.0)),
            Target::Master(master) => (2, *master as u32),
            Target::Share(_) => (3, 0),
        };
        let effect = match fault.effect {
            Effect::Loss { .. } => 0,
            Effect::Latency(_) => 1,
            Effect::Crash(_) => 2,
            Effect::Pause => 3,
            Effect::LaunchFailure(_) => 4,
            Effect::SendFailure(_) => 5,
            Effect::LoseSlots(_) => 6,
            Effect::LoseHeartbeats => 7,
            Effect::Flap { .. } => 8,
            Effect::Stall => 9,
            Effect::Drain => 10,
            Effect::Rebalance => 11,
        };
        let kind = u32::from_le_bytes([effect, target_kind, fault.background.into(), 0]);
        let (entity, start) = (StreamKey::pair(kind, first), fault.at.low.micros() as u64);
        let alike = *seen.entry((entity, start)).and_modify(|alike| *alike += 1).or_insert(0);
        StreamKey::new(alike, Purpose::FaultName, entity).incarnation(start).stream().word()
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

/// What one occurrence of a fault does to one target.
#[derive(Default)]
pub(super) struct Drawn {
    pub condition: Condition,
    /// What it does to the traffic between workers, if anything.
    pub impairment: Option<Impairment>,
    /// The loss, outbound and inbound.
    pub loss: Option<(f64, f64)>,
}

pub(super) fn effect(effect: &Effect, now: Time, key: StreamKey, random: &mut Stream) -> Drawn {
    let mut drawn = Drawn::default();
    let condition = &mut drawn.condition;
    match *effect {
        Effect::Loss { outbound, inbound, burst } => {
            let outbound = share(random, outbound);
            let inbound = inbound.map_or(outbound, |inbound| share(random, inbound));
            let loss = [outbound, inbound].map(Probability::of);
            drawn.loss = Some((outbound, inbound));
            let mut link = DataLink::default();
            if let Some(length) = burst.map(|length| length.draw(random)) {
                let intervals =
                    IndexedStream::new(StreamKey { purpose: Purpose::Bursts, ..key }).into();
                let origin = now - random.within(length);
                condition.link = Link::bursty(Bursts { intervals, origin, length, loss });
                link.bursts
                    .push(Burst { length: length.seconds(), probability: outbound.max(inbound) });
            } else {
                condition.link = Link::lossy(loss[0], loss[1]);
                link.loss = [outbound, inbound];
            }
            drawn.impairment = Some(link.into());
        }
        Effect::Latency(latency) => {
            let latency = latency.draw(random);
            condition.link = Link::slow(latency);
            drawn.impairment =
                Some(DataLink { latency: latency.seconds(), ..DataLink::default() }.into());
        }
        Effect::Crash(crash) => *condition = Condition::crashed(crash),
        Effect::Pause => condition.paused = true,
        Effect::Drain => {
            condition.crashes =
                Crashes::only(Crash::Supervisor).union(Crashes::only(Crash::Worker));
            condition.drained = true;
        }
        Effect::Stall | Effect::Rebalance => {
            drawn.impairment = Some(Impairment { is_stalled: true, ..Impairment::default() })
        }
        Effect::LaunchFailure(range) => {
            condition.launch_failure = Probability::of(share(random, range))
        }
        Effect::SendFailure(range) => {
            condition.send_failure = Probability::of(share(random, range))
        }
        Effect::LoseSlots(slots) => condition.lost_slots = slots,
        Effect::LoseHeartbeats => condition.loses_heartbeats = true,
        Effect::Flap { .. } => {
            condition.link = Link::cut();
            drawn.impairment = Some(Impairment::cut());
        }
    }
    drawn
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
            self.down.draw(&mut self.random)
        } else if std::mem::take(&mut self.needs_phase) {
            self.random.between(Span::MICROSECOND, self.up.high + self.down.high)
        } else {
            self.up.draw(&mut self.random)
        }
    }
}

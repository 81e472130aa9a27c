//! How much each node and rack is suspected, and for how long.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{replace, take};

use super::signs::Sign;
use crate::scenario::{Adaptive, Cluster};
use crate::scheduler::strategy::rounds_covering;
use crate::scheduler::strategy::timers::Timers;
use crate::sim::{NodeId, RackId, Span, StrikeCause};

/// The incidents that make a node a repeat offender.
pub(super) const REPEATED: u32 = 2;
/// One crash shows as an absence and as deaths, some rounds apart. Within this they are one incident.
const INCIDENT: Span = Span::from_secs(60);
/// The nodes in trouble that it takes to suspect a common cause.
const PATTERN: usize = 4;
/// Nodes that go down closer together than this went down together, and not in turn.
const TURN: Span = Span::from_secs(20);
/// A rack is to blame if chance alone would trouble so many of its nodes less often than this.
const RACK_BY_CHANCE: f64 = 0.02;
/// The same for a hunch, which one node can raise.
const HUNCH_BY_CHANCE: f64 = 0.8;
const HUNCH: Span = Span::from_secs(600);
/// While this many racks have had a hunch within `HUNCH_DEBT` that nothing confirmed, no other gets one.
const MOST_HUNCHES: usize = 4;
const HUNCH_DEBT: Span = Span::from_secs(3600);

/// How strongly a node or rack is suspected. A node's level is its own grade plus its rack's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Grade {
    Clear = 0,
    /// A rack with one node in trouble, or a node whose turn in a rolling restart is yet to come.
    Hunch = 1,
    /// In trouble some time ago.
    Remembered = 2,
    /// In trouble lately. Worse than any two lesser grades together.
    Troubled = 5,
    /// A node in trouble again and again.
    Repeated = 9,
}

/// What is held against a node.
pub(super) struct Suspicion {
    own: Grade,
    rack: Grade,
    has_hunch: bool,
}

impl Suspicion {
    pub fn level(&self) -> u8 {
        self.own as u8 + self.rack as u8
    }

    /// The worst level that its workers should move to, if they should move. A start on a lossy node
    /// is slow, so that is never a node in trouble.
    pub fn refuge(&self, needs_proof: bool) -> Option<u8> {
        let proven = self.own == Grade::Repeated || self.rack == Grade::Troubled;
        if proven || (self.own == Grade::Troubled && !needs_proof) {
            Some(Grade::Troubled as u8 - 1)
        } else {
            (self.has_hunch && !needs_proof).then_some(0)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Node(NodeId),
    Rack(RackId),
}

/// A node in trouble.
struct Incidents {
    incidents: u32,
    /// The round in which the last one began.
    began: u64,
}

/// Times are in rounds.
pub(super) struct Suspects {
    trouble_time: u64,
    memory_time: u64,
    incident_time: u64,
    turn_time: u64,
    /// `None` if hunches are off.
    hunch_time: Option<u64>,
    debt_time: u64,
    incidents_by_node: BTreeMap<NodeId, Incidents>,
    troubled_by_rack: BTreeMap<RackId, u32>,
    repeaters: usize,
    /// The nodes whose trouble began as a turn in a rolling restart would.
    turns: BTreeSet<NodeId>,
    /// The first round in which another turn can begin.
    next_turn: u64,
    last_send_failure: Option<u64>,
    trouble_ends: Timers<Place>,
    memory_ends: Timers<Place>,
    hunch_ends: Timers<RackId>,
    debt_ends: Timers<RackId>,
    changed: BTreeSet<Place>,
    was_rolling: bool,
}

impl Suspects {
    pub fn new(settings: &Adaptive, period: Span) -> Self {
        let rounds = |length| rounds_covering(length, period);
        Self {
            trouble_time: rounds(settings.trouble_time),
            memory_time: rounds(settings.memory_time.max(settings.trouble_time)),
            incident_time: rounds(INCIDENT),
            turn_time: rounds(TURN),
            hunch_time: settings.rack_hunch.then(|| rounds(HUNCH)),
            debt_time: rounds(HUNCH_DEBT),
            incidents_by_node: BTreeMap::new(),
            troubled_by_rack: BTreeMap::new(),
            repeaters: 0,
            turns: BTreeSet::new(),
            next_turn: 0,
            last_send_failure: None,
            trouble_ends: Timers::default(),
            memory_ends: Timers::default(),
            hunch_ends: Timers::default(),
            debt_ends: Timers::default(),
            changed: BTreeSet::new(),
            was_rolling: false,
        }
    }

    /// A node's incidents since it was last out of trouble.
    pub fn incidents(&self, node: NodeId) -> u32 {
        self.incidents_by_node.get(&node).map_or(0, |record| record.incidents)
    }

    /// How many nodes are in trouble.
    pub fn troubled(&self) -> usize {
        self.incidents_by_node.len()
    }

    /// Whether node after node goes down just once, and little else happens.
    fn is_rolling(&self) -> bool {
        let turns = self.turns.len();
        turns >= PATTERN && turns > 6 * self.repeaters && 4 * turns >= 3 * self.troubled()
    }

    /// The nodes that `sign` shows to be so likely lossy that their jobs are stalled already.
    pub fn likely_lossy(&self, cluster: &Cluster, sign: &Sign, now: u64) -> Vec<NodeId> {
        let Suspicion { own, rack, has_hunch } = self.suspicion(cluster, sign.node);
        let is_turn = self.turns.contains(&sign.node) && own < Grade::Repeated;
        // A lossy ZooKeeper also troubles node after node, but it fails no send.
        let could_be_zookeeper = self.troubled() >= PATTERN
            && self.last_send_failure.is_none_or(|last| now >= last + self.trouble_time);
        let bears_out_hunch = has_hunch && !sign.could_be_restart && !could_be_zookeeper;
        if is_turn && sign.cause == StrikeCause::Absent {
            // Workers outlive a restart of their supervisor.
            Vec::new()
        } else if sign.could_be_network && (rack == Grade::Troubled || bears_out_hunch) {
            cluster.nodes_in(sign.rack).to_vec()
        } else {
            Vec::from_iter((own >= Grade::Troubled && !could_be_zookeeper).then_some(sign.node))
        }
    }

    pub fn next_round(&self) -> Option<u64> {
        [self.trouble_ends.next(), self.memory_ends.next(), self.hunch_ends.next()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Lets go of what has run out by round `now`.
    pub fn age(&mut self, cluster: &Cluster, now: u64) {
        while let Some(place) = self.trouble_ends.pop_due(now) {
            self.changed.insert(place);
            if let Place::Node(node) = place
                && let Some(record) = self.incidents_by_node.remove(&node)
            {
                self.repeaters -= usize::from(record.incidents >= REPEATED);
                self.turns.remove(&node);
                *self.troubled_by_rack.entry(cluster.node(node).rack).or_default() -= 1;
            }
        }
        while let Some(place) = self.memory_ends.pop_due(now) {
            self.changed.insert(place);
        }
        while let Some(rack) = self.hunch_ends.pop_due(now) {
            self.changed.insert(Place::Rack(rack));
        }
        while self.debt_ends.pop_due(now).is_some() {}
    }

    pub fn note(&mut self, sign: &Sign, now: u64) {
        let record = self.incidents_by_node.entry(sign.node).or_insert_with(|| {
            *self.troubled_by_rack.entry(sign.rack).or_default() += 1;
            Incidents { incidents: 1, began: now }
        });
        if now >= record.began + self.incident_time {
            *record = Incidents { incidents: record.incidents + 1, began: now };
            self.repeaters += usize::from(record.incidents == REPEATED);
        }
        if sign.could_be_restart && record.incidents == 1 && record.began >= self.next_turn {
            self.turns.insert(sign.node);
            self.next_turn = record.began + self.turn_time;
        }
        if sign.cause == StrikeCause::SendFailure {
            self.last_send_failure = Some(now);
        }
        self.trouble(Place::Node(sign.node), now);
        self.changed.insert(Place::Node(sign.node));
    }

    fn trouble(&mut self, place: Place, now: u64) {
        self.trouble_ends.set(place, now + self.trouble_time);
        self.memory_ends.set(place, now + self.memory_time);
    }

    /// Compares a rack that has just had a sign with the rest of the cluster. Returns whether that
    /// made it more suspect.
    pub fn weigh_rack(&mut self, cluster: &Cluster, rack: RackId, now: u64) -> bool {
        let (size, troubled) = (cluster.nodes_in(rack).len(), self.troubled_by_rack[&rack]);
        let others = cluster.nodes().len() - size;
        if others == 0 {
            return false;
        }
        // The half node keeps a spotless cluster from making any trouble look impossible.
        let rate_elsewhere =
            ((self.troubled() - troubled as usize) as f64 + 0.5) / (others + 1) as f64;
        let by_chance = poisson_tail(troubled, rate_elsewhere * size as f64);

        let before = self.grade(Place::Rack(rack));
        if troubled > 1 && by_chance < RACK_BY_CHANCE {
            self.trouble(Place::Rack(rack), now);
            self.debt_ends.cancel(rack);
        } else if let Some(hunch_time) = self.hunch_time
            && by_chance < HUNCH_BY_CHANCE
            && (self.debt_ends.len() < MOST_HUNCHES || self.debt_ends.get(rack).is_some())
        {
            self.hunch_ends.set(rack, now + hunch_time);
            self.debt_ends.set(rack, now + self.debt_time);
        }
        let worse = self.grade(Place::Rack(rack)) > before;
        self.changed.extend(worse.then_some(Place::Rack(rack)));
        worse
    }

    fn grade(&self, place: Place) -> Grade {
        match place {
            Place::Node(node) if self.incidents(node) >= REPEATED => Grade::Repeated,
            _ if self.trouble_ends.get(place).is_some() => Grade::Troubled,
            _ if self.memory_ends.get(place).is_some() => Grade::Remembered,
            Place::Rack(rack) if self.hunch_ends.get(rack).is_some() => Grade::Hunch,
            _ => Grade::Clear,
        }
    }

    pub fn suspicion(&self, cluster: &Cluster, node: NodeId) -> Suspicion {
        let (own, rack) = (self.grade(Place::Node(node)), cluster.node(node).rack);
        if self.is_rolling() {
            // The nodes that have had their turn are the safest of all.
            let own = match own {
                Grade::Repeated => Grade::Repeated,
                Grade::Clear => Grade::Hunch,
                _ => Grade::Clear,
            };
            return Suspicion { own, rack: Grade::Clear, has_hunch: own == Grade::Hunch };
        }
        let has_hunch = self.hunch_ends.get(rack).is_some();
        Suspicion { own, rack: self.grade(Place::Rack(rack)), has_hunch }
    }

    /// The nodes whose level may have changed since the last call.
    pub fn take_changed(&mut self, cluster: &Cluster) -> Vec<NodeId> {
        let rolling = self.is_rolling();
        if replace(&mut self.was_rolling, rolling) != rolling {
            self.changed.extend(cluster.nodes().iter().map(|node| Place::Rack(node.rack)));
        }
        let mut nodes = Vec::new();
        for place in take(&mut self.changed) {
            match place {
                Place::Node(node) => nodes.push(node),
                Place::Rack(rack) => nodes.extend(cluster.nodes_in(rack)),
            }
        }
        nodes
    }
}

/// The chance of `count` events or more where `mean` are expected; 1 for a count up to the mean.
/// Written on libm, since a decision must not depend on the platform's maths.
fn poisson_tail(count: u32, mean: f64) -> f64 {
    let mut count = f64::from(count);
    if count <= mean {
        return 1.0;
    }
    let mut term = libm::exp(count * libm::log(mean) - mean - libm::lgamma(count + 1.0));
    let mut sum = 0.0;
    while term > 1e-12 {
        sum += term;
        count += 1.0;
        term *= mean / count;
    }
    sum
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{DiscreteCDF, Poisson};

    use super::poisson_tail;

    #[test]
    fn the_poisson_tail_holds_for_small_racks_and_huge_ones() {
        for (count, mean) in [(1, 0.16), (2, 0.16), (3, 2.5), (40, 3.0), (5100, 5000.0)] {
            let expected = Poisson::new(mean).unwrap().sf(u64::from(count) - 1);
            assert!((poisson_tail(count, mean) - expected).abs() < 1e-8, "{count} of {mean}");
        }
    }
}

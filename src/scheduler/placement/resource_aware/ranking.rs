//! The racks, hosts and supervisors as one tree, with the sums that Storm ranks them by.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::ops::Bound::{Excluded, Unbounded};

use itertools::Itertools;

use crate::scenario::{Cluster, Resources};
use crate::sim::{JobId, SupervisorId};

/// What a supervisor has left. One that is absent or on a banned host has the default: nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Offer {
    pub level: u8,
    pub slots: u32,
    pub spare: Resources,
    pub is_greylisted: bool,
}

impl Offer {
    pub fn fits(&self, demand: Resources) -> u32 {
        self.spare.holds(demand, self.slots)
    }

    /// Its level, if it has a free slot and goes by rank.
    fn ranked_level(&self) -> Option<u8> {
        (self.slots > 0 && !self.is_greylisted).then_some(self.level)
    }
}

/// A supervisor, host or rack, or the whole cluster. They are numbered in that order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Vertex(u32);

/// A vertex's sums. The order of the fields puts siblings with equal sums side by side, by name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    parent: Vertex,
    /// The lowest [`Offer::ranked_level`] at or below it.
    level: Option<u8>,
    spare: Resources,
    name: u64,
    pub vertex: Vertex,
}

impl Candidate {
    pub fn may_take(&self, demand: Resources, level: u8) -> bool {
        self.level.is_some_and(|own| own <= level) && self.spare.covers(demand)
    }

    fn is_like(&self, other: &Self) -> bool {
        (self.parent, self.level, self.spare) == (other.parent, other.level, other.spare)
    }
}

/// Of two siblings, the one with the lesser rank goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    workers: Reverse<u32>,
    /// Shares are never negative, so their bits sort as they do.
    mean_share: Reverse<u64>,
    least_share: Reverse<u64>,
    name: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Ranking {
    offers: Vec<Offer>,
    /// How many supervisors make each offer that has a free slot.
    offer_counts: BTreeMap<Offer, u32>,
    vertices: Vec<Candidate>,
    /// The vertices that have a level.
    open: BTreeSet<Candidate>,
    /// A job's workers under each vertex, by job, parent and vertex.
    workers: BTreeMap<(JobId, Vertex, Vertex), u32>,
}

impl Ranking {
    /// `tie_order` and `offers` are by supervisor. No worker is counted yet.
    pub fn new(cluster: &Cluster, tie_order: &[u64], offers: Vec<Offer>) -> Self {
        let first_host = offers.len() as u32;
        let first_rack = first_host + cluster.nodes().len() as u32;
        let root = first_rack + cluster.racks().len() as u32;
        let hosts = (0..first_host).map(|id| first_host + cluster.host_of(SupervisorId(id)).0);
        let racks = cluster.nodes().iter().map(|node| first_rack + node.rack.0);
        let parents = hosts.chain(racks).chain(std::iter::repeat(root));
        let names = (tie_order.iter().copied())
            .chain(text_order(cluster.nodes().iter().map(|node| &node.name)))
            .chain(text_order(cluster.racks().iter()))
            .chain([0]);
        let vertices = (0..).zip(parents).zip(names).map(|((id, parent), name)| Candidate {
            parent: Vertex(parent),
            name,
            vertex: Vertex(id),
            ..Candidate::default()
        });
        let mut vertices = vertices.collect_vec();
        let mut offer_counts = BTreeMap::new();
        for (leaf, offer) in vertices.iter_mut().zip(&offers) {
            (leaf.level, leaf.spare) = (offer.ranked_level(), offer.spare);
            adjust(&mut offer_counts, *offer, (offer.slots > 0).into());
        }
        for id in 0..root as usize {
            let child = vertices[id];
            let parent = &mut vertices[child.parent.0 as usize];
            parent.spare = parent.spare + child.spare;
            parent.level = parent.level.into_iter().chain(child.level).min();
        }
        let open = vertices[..root as usize].iter().filter(|it| it.level.is_some());
        let open = open.copied().collect();
        Self { offers, offer_counts, vertices, open, workers: BTreeMap::new() }
    }

    pub fn root(&self) -> Vertex {
        Vertex(self.vertices.len() as u32 - 1)
    }

    pub fn as_supervisor(&self, vertex: Vertex) -> Option<SupervisorId> {
        ((vertex.0 as usize) < self.offers.len()).then_some(SupervisorId(vertex.0))
    }

    fn get(&self, vertex: Vertex) -> Candidate {
        self.vertices[vertex.0 as usize]
    }

    /// A supervisor, its host and its rack.
    fn path(&self, supervisor: SupervisorId) -> [Candidate; 3] {
        let leaf = self.get(Vertex(supervisor.0));
        let host = self.get(leaf.parent);
        [leaf, host, self.get(host.parent)]
    }

    /// The free CPU and memory of all usable supervisors.
    pub fn spare(&self) -> Resources {
        self.get(self.root()).spare
    }

    pub fn offer(&self, supervisor: SupervisorId) -> Offer {
        self.offers[supervisor.index()]
    }

    pub fn set_offer(&mut self, supervisor: SupervisorId, new: Offer) {
        let old = std::mem::replace(&mut self.offers[supervisor.index()], new);
        adjust(&mut self.offer_counts, old, -i64::from(old.slots > 0));
        adjust(&mut self.offer_counts, new, (new.slots > 0).into());
        let mut level = new.ranked_level();
        for before in self.path(supervisor) {
            let after = Candidate { level, spare: before.spare + new.spare - old.spare, ..before };
            self.vertices[before.vertex.0 as usize] = after;
            self.open.remove(&before);
            self.open.extend(level.map(|_| after));
            level = self.first_child(before.parent).and_then(|child| child.level);
        }
        let root = self.vertices.last_mut().expect("the tree has a root");
        (root.level, root.spare) = (level, root.spare + new.spare - old.spare);
    }

    pub fn count_workers(&mut self, job: JobId, supervisor: SupervisorId, change: i64) {
        for step in self.path(supervisor) {
            adjust(&mut self.workers, (job, step.parent, step.vertex), change);
        }
    }

    /// How many workers fit in all, counted no further than `enough`.
    pub fn room(&self, demand: Resources, enough: u32) -> u32 {
        let mut room = 0;
        for (offer, &count) in self.offer_counts.iter().rev() {
            room += offer.fits(demand) * count;
            if room >= enough {
                return enough;
            }
        }
        room
    }

    /// The lowest level from `from` on at which a worker fits.
    pub fn level_with_room(&self, demand: Resources, from: u8) -> Option<u8> {
        let offers = self.offer_counts.range(Offer { level: from, ..Offer::default() }..);
        offers.map(|(offer, _)| offer).find(|offer| offer.fits(demand) > 0).map(|offer| offer.level)
    }

    /// The children that hold workers of `job`, and how many.
    pub fn holders(&self, parent: Vertex, job: JobId) -> impl Iterator<Item = (Candidate, u32)> {
        let children = (job, parent, Vertex(0))..=(job, parent, Vertex(u32::MAX));
        self.workers.range(children).map(|(&(_, _, child), &count)| (self.get(child), count))
    }

    fn first_child(&self, parent: Vertex) -> Option<Candidate> {
        let first = self.open.range(Candidate { parent, ..Candidate::default() }..).next();
        first.copied().filter(|child| child.parent == parent)
    }

    fn sibling_after(&self, child: Candidate) -> Option<Candidate> {
        let next = self.open.range((Excluded(child), Unbounded)).next();
        next.copied().filter(|next| next.parent == child.parent)
    }

    /// Of each set of open children with equal sums, the first by name.
    pub fn distinct_children(&self, parent: Vertex) -> impl Iterator<Item = Candidate> {
        successors(self.first_child(parent), |child| {
            self.sibling_after(Candidate { name: u64::MAX, vertex: Vertex(u32::MAX), ..*child })
        })
    }

    /// The next open sibling by name that has the same sums.
    pub fn next_like(&self, child: Candidate) -> Option<Candidate> {
        self.sibling_after(child).filter(|next| next.is_like(&child))
    }

    /// The rank of a candidate that holds this many workers of the job.
    pub fn rank(&self, candidate: &Candidate, workers: u32) -> Rank {
        let (own, all) = (candidate.spare, self.get(candidate.parent).spare);
        let share = |own: u64, all: u64| (all > 0).then(|| own as f64 / all as f64);
        let (mean, least) = match (share(own.memory, all.memory), share(own.cpu, all.cpu)) {
            (Some(memory), Some(cpu)) => ((memory + cpu) * 100.0 / 2.0, memory.min(cpu)),
            (Some(only), None) | (None, Some(only)) => (only * 100.0, only),
            (None, None) => (0.0, 0.0),
        };
        Rank {
            workers: Reverse(workers),
            mean_share: Reverse(mean.to_bits()),
            least_share: Reverse(least.to_bits()),
            name: candidate.name,
        }
    }

    /// The ranks of a supervisor's rack, its host and itself.
    pub fn ranks_of(&self, job: JobId, supervisor: SupervisorId) -> [Rank; 3] {
        let [leaf, host, rack] = self.path(supervisor);
        [rack, host, leaf].map(|step| {
            let workers = self.workers.get(&(job, step.parent, step.vertex));
            self.rank(&step, workers.copied().unwrap_or(0))
        })
    }
}

/// Each name's position in text order.
fn text_order<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> Vec<u64> {
    let mut positions = vec![0; names.len()];
    for (position, (at, _)) in (0..).zip(names.enumerate().sorted_by_key(|&(_, name)| name)) {
        positions[at] = position;
    }
    positions
}

/// Changes a count. The map holds no zeros.
fn adjust<K: Ord>(counts: &mut BTreeMap<K, u32>, key: K, change: i64) {
    match counts.get(&key).map_or(0, |&count| i64::from(count)) + change {
        0 => counts.remove(&key),
        count => counts.insert(key, count as u32),
    };
}

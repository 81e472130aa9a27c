//! A job's working workers, grouped by their hosts' links.

use crate::net::{DataLink, Path};
use crate::scenario::Congestion;

/// Each pair of groups is looked at. Beyond this many, links that are nearly alike are merged.
const MOST_GROUPS: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub link: DataLink,
    pub workers: u32,
    hosts: u32,
}

impl Group {
    /// How many of the group's workers share a host with any one of them, itself included.
    pub fn on_same_host(&self) -> f64 {
        f64::from(self.workers) / f64::from(self.hosts)
    }
}

#[derive(Debug)]
pub(super) struct Groups {
    pub all: Vec<Group>,
    congestion: Congestion,
}

impl Groups {
    pub fn new(congestion: Congestion) -> Self {
        Self { all: Vec::new(), congestion }
    }

    pub fn add(&mut self, link: DataLink, workers: u32, hosts: u32) {
        self.all.extend((workers > 0).then_some(Group { link, workers, hosts }));
    }

    pub fn workers(&self) -> u32 {
        self.all.iter().map(|group| group.workers).sum()
    }

    /// Merges equal links. While too many remain, it rounds their figures to fewer binary digits.
    pub fn merged(mut self) -> Self {
        self.merge_equal();
        for digits in (0..=6).rev() {
            if self.all.len() <= MOST_GROUPS {
                break;
            }
            for Group { link, .. } in &mut self.all {
                let DataLink { loss, settled_loss, latency, bursts } = link;
                let of_bursts =
                    bursts.iter_mut().flat_map(|it| [&mut it.length, &mut it.probability]);
                for figure in loss.iter_mut().chain(settled_loss).chain([latency]).chain(of_bursts)
                {
                    *figure = rounded(*figure, digits);
                }
            }
            self.merge_equal();
        }
        self
    }

    /// The links of the workers on other hosts than one of group `index`, and how many have each.
    /// Workers on one host reach each other without loss.
    pub fn peers(&self, index: usize) -> impl Iterator<Item = (usize, f64)> {
        let peers = self.all.iter().enumerate().map(move |(other, group)| {
            let here = if other == index { group.on_same_host() } else { 0.0 };
            (other, f64::from(group.workers) - here)
        });
        peers.filter(|&(_, workers)| workers > 0.0)
    }

    pub fn path(&self, from: usize, to: usize) -> Path<'_> {
        Path { sender: &self.all[from].link, receiver: &self.all[to].link }
    }

    /// What one connection from a worker of one group to one of another carries, in bytes a second.
    pub fn goodput(&self, from: usize, to: usize) -> f64 {
        match self.congestion {
            Congestion::Cubic => self.path(from, to).cubic(),
            Congestion::Bbr => self.path(from, to).bbr(),
        }
    }

    fn merge_equal(&mut self) {
        self.all.sort_by(|a, b| a.link.partial_cmp(&b.link).expect("no figure of a link is NaN"));
        self.all.dedup_by(|next, kept| {
            let is_equal = next.link == kept.link;
            if is_equal {
                kept.workers += next.workers;
                kept.hosts += next.hosts;
            }
            is_equal
        });
    }
}

/// The nearest number that has `digits` binary digits after its leading one. Ties go to even,
/// or rounding again and again would drift upwards.
fn rounded(value: f64, digits: i32) -> f64 {
    let (fraction, exponent) = libm::frexp(value);
    libm::ldexp(libm::ldexp(fraction, digits + 1).round_ties_even(), exponent - digits - 1)
}

//! Checkpoints, whose versions are amounts of work. They decide only how much work is redone.

use std::collections::BTreeMap;

use crate::sim::Span;

/// A worker's side: when it takes a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CheckpointClient {
    /// One is taken at the first barrier at or after each multiple of this.
    pub every: Span,
}

impl CheckpointClient {
    /// The last checkpoint taken on the way from `from` to `to`, with a barrier after each `step`.
    pub fn last_between(self, from: Span, to: Span, step: Span) -> Option<Span> {
        let multiple = self.every * (to / self.every);
        (multiple > from).then(|| to - step * ((to - multiple) / step))
    }
}

/// The job master's side: the versions that the workers of one execution have reported.
#[derive(Debug, Default)]
pub(super) struct Reports {
    latest: BTreeMap<u32, Span>,
    /// How many workers are at each version.
    workers_at: BTreeMap<Span, u32>,
}

impl Reports {
    /// Returns the least version, once each of `size` workers has one.
    pub fn add(&mut self, id: u32, version: Span, size: u32) -> Option<Span> {
        if self.latest.get(&id).is_some_and(|&latest| latest >= version) {
            return None;
        }
        if let Some(before) = self.latest.insert(id, version) {
            self.workers_at.entry(before).and_modify(|workers| *workers -= 1);
            self.workers_at.retain(|_, workers| *workers > 0);
        }
        *self.workers_at.entry(version).or_default() += 1;
        self.workers_at.keys().next().copied().filter(|_| self.latest.len() == size as usize)
    }
}

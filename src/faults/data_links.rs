//! What faults do to the traffic between workers. TCP feels a loss for longer than it lasts.

use std::collections::BTreeMap;

use super::FaultTarget;
use crate::net::{DataLink, ONSET, silence};
use crate::sim::{Queue, Span, Time};

/// What faults do to the workers of one node or one job.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Impairment {
    pub link: DataLink,
    pub is_stalled: bool,
}

impl Impairment {
    pub fn cut() -> Self {
        DataLink { loss: [1.0; 2], ..DataLink::default() }.into()
    }
}

impl From<DataLink> for Impairment {
    fn from(link: DataLink) -> Self {
        Self { link, is_stalled: false }
    }
}

/// One fault's part, by its target, its number among that target's faults, and its start. A
/// flapping fault has a part for each time that it cuts the link.
type Key = (FaultTarget, u32, Time);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Remove(Key),
    Settle(Key),
}

#[derive(Debug, Default)]
pub(crate) struct DataLinks {
    parts: BTreeMap<Key, Impairment>,
    /// The sum of the parts, for each target that has any.
    totals: BTreeMap<FaultTarget, Impairment>,
    steps: Queue<Step>,
    changed: Vec<FaultTarget>,
}

impl DataLinks {
    pub fn of(&self, target: FaultTarget) -> Option<&Impairment> {
        self.totals.get(&target)
    }

    pub fn next_at(&self) -> Time {
        self.steps.next_at()
    }

    pub(super) fn begin(&mut self, now: Time, target: FaultTarget, number: u32, part: Impairment) {
        if part.link.loss != [0.0; 2] {
            self.steps.push(now + ONSET, Step::Settle((target, number, now)));
        }
        self.parts.insert((target, number, now), part);
        self.changed.push(target);
    }

    /// The part that began at `began` lasts until the connections have recovered from it.
    pub(super) fn end(&mut self, now: Time, target: FaultTarget, number: u32, began: Time) {
        let key = (target, number, began);
        if let Some(part) = self.parts.get(&key) {
            let silence = Span::from_seconds(silence(part.link.loss, (now - began).seconds()));
            self.steps.push(now + silence, Step::Remove(key));
        }
    }

    /// Takes the steps that are due, and returns the targets that have changed since the last call.
    pub fn advance(&mut self, now: Time) -> Vec<FaultTarget> {
        while let Some((_, step)) = self.steps.pop_due(now) {
            let (Step::Remove(key) | Step::Settle(key)) = step;
            match (step, self.parts.get_mut(&key)) {
                (_, None) => continue,
                (Step::Remove(_), _) => drop(self.parts.remove(&key)),
                (Step::Settle(_), Some(part)) => part.link.settled_loss = part.link.loss,
            }
            self.changed.push(key.0);
        }
        let mut changed = std::mem::take(&mut self.changed);
        changed.sort_unstable();
        changed.dedup();
        for &target in &changed {
            let parts = self.parts.range((target, 0, Time::ZERO)..=(target, u32::MAX, Time::NEVER));
            let total = parts.map(|(_, part)| part.clone()).reduce(|all, part| Impairment {
                link: all.link.then(&part.link),
                is_stalled: all.is_stalled || part.is_stalled,
            });
            match total {
                Some(total) => self.totals.insert(target, total),
                None => self.totals.remove(&target),
            };
        }
        changed
    }
}

//! The event queue.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Time;

/// Hands out events by time, then by the event's own order, and never by insertion order.
#[derive(Debug)]
pub(crate) struct Queue<E>(BinaryHeap<Reverse<(Time, E)>>);

impl<E: Ord> Default for Queue<E> {
    fn default() -> Self {
        Self(BinaryHeap::new())
    }
}

impl<E: Ord> Queue<E> {
    /// An event at [`Time::NEVER`] is dropped.
    pub fn push(&mut self, at: Time, event: E) {
        if at != Time::NEVER {
            self.0.push(Reverse((at, event)));
        }
    }

    pub fn next_at(&self) -> Time {
        self.0.peek().map_or(Time::NEVER, |Reverse((at, _))| *at)
    }

    /// The next event, if it is due by `now`.
    pub fn pop_due(&mut self, now: Time) -> Option<(Time, E)> {
        if self.next_at() <= now { self.0.pop().map(|Reverse(entry)| entry) } else { None }
    }
}

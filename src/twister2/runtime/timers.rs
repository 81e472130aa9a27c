//! When each of a job's processes next needs to run.

use crate::sim::Time;
use crate::zookeeper::SessionId;

/// A knock-out tournament: entry `n` is the earlier of entries `2n` and `2n + 1`, and the second
/// half holds the processes. Timers move far more often than they fire, and a heap would keep
/// every time that they were ever set for.
#[derive(Debug)]
pub(super) struct Timers(Vec<Time>);

impl Timers {
    pub fn new(processes: usize) -> Self {
        Self(vec![Time::NEVER; 2 * processes.next_power_of_two()])
    }

    #[inline]
    pub fn next_at(&self) -> Time {
        self.0[1]
    }

    #[inline]
    pub fn set(&mut self, id: SessionId, at: Time) {
        if id.0 as usize >= self.0.len() / 2 {
            self.grow(id);
        }
        let (mut place, mut winner) = (self.0.len() / 2 + id.0 as usize, at);
        while std::mem::replace(&mut self.0[place], winner) != winner && place > 1 {
            winner = winner.min(self.0[place ^ 1]);
            place /= 2;
        }
    }

    /// Lists the processes that are due by `now`, in the order of their starting.
    pub fn list_due(&self, now: Time, due: &mut Vec<SessionId>) {
        self.list_due_below(1, now, due);
    }

    fn list_due_below(&self, place: usize, now: Time, due: &mut Vec<SessionId>) {
        if self.0[place] > now {
            return;
        }
        if let Some(id) = place.checked_sub(self.0.len() / 2) {
            due.push(SessionId(id as u32));
        } else {
            self.list_due_below(2 * place, now, due);
            self.list_due_below(2 * place + 1, now, due);
        }
    }

    #[cold]
    fn grow(&mut self, id: SessionId) {
        let Self(old) = std::mem::replace(self, Self::new(id.0 as usize + 1));
        (0..).zip(&old[old.len() / 2..]).for_each(|(id, &at)| self.set(SessionId(id), at));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::sim::{Span, seeded_cases};

    proptest! {
        #![proptest_config(seeded_cases(200))]

        #[test]
        fn timers_agree_with_a_plain_map(
            settings in prop::collection::vec((0..40u32, prop::option::of(0..20i64)), 1..200),
        ) {
            let (mut timers, mut map) = (Timers::new(1), BTreeMap::new());
            let now = Time::at(Span::from_secs(5));
            for (id, seconds) in settings {
                let at = seconds.map_or(Time::NEVER, |it| Time::at(Span::from_secs(it)));
                timers.set(SessionId(id), at);
                map.insert(SessionId(id), at);
                let mut due = Vec::new();
                timers.list_due(now, &mut due);
                prop_assert!(due.iter().eq(map.keys().filter(|id| map[id] <= now)));
                prop_assert_eq!(Some(&timers.next_at()), map.values().min());
            }
        }
    }
}

//! Things to look at again in a later round.

use std::collections::{BTreeMap, BTreeSet};

/// At most one round for each key.
#[derive(Debug)]
pub(super) struct Timers<K> {
    by_key: BTreeMap<K, u64>,
    by_round: BTreeSet<(u64, K)>,
}

impl<K> Default for Timers<K> {
    fn default() -> Self {
        Self { by_key: BTreeMap::new(), by_round: BTreeSet::new() }
    }
}

impl<K: Copy + Ord> Timers<K> {
    pub fn set(&mut self, key: K, round: u64) {
        self.cancel(key);
        self.by_key.insert(key, round);
        self.by_round.insert((round, key));
    }

    pub fn cancel(&mut self, key: K) {
        if let Some(round) = self.by_key.remove(&key) {
            self.by_round.remove(&(round, key));
        }
    }

    pub fn get(&self, key: K) -> Option<u64> {
        self.by_key.get(&key).copied()
    }

    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    pub fn next(&self) -> Option<u64> {
        self.by_round.first().map(|(round, _)| *round)
    }

    /// Takes out the first key that is due by round `now`.
    pub fn pop_due(&mut self, now: u64) -> Option<K> {
        let (_, key) = *self.by_round.first().filter(|(round, _)| *round <= now)?;
        self.cancel(key);
        Some(key)
    }
}

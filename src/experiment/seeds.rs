//! The seeds that runs are made on.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// Consecutive seeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seeds {
    /// The lowest.
    pub first: u64,
    /// How many; at least one.
    pub count: u32,
}

impl Seeds {
    /// The seed at a position.
    pub fn nth(self, index: usize) -> u64 {
        self.first + index as u64
    }

    /// The highest.
    pub fn last(self) -> u64 {
        self.first.saturating_add(u64::from(self.count - 1))
    }

    /// All of them, in order.
    pub fn all(self) -> RangeInclusive<u64> {
        self.first..=self.last()
    }
}

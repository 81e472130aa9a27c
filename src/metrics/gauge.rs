//! A level added up over time.

use crate::sim::{Span, Time};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Gauge {
    level: u64,
    since: Time,
    /// In microseconds: many workers over years overflow 64 bits.
    total: u128,
}

impl Gauge {
    pub fn set(&mut self, now: Time, level: u64) {
        self.total += u128::from(self.level) * (now - self.since).micros() as u128;
        self.level = level;
        self.since = now;
    }

    pub fn add(&mut self, now: Time, change: i64) {
        self.set(now, self.level.strict_add_signed(change));
    }

    /// The total up to `end`, in seconds.
    pub fn seconds(mut self, end: Time) -> f64 {
        self.set(end, 0);
        self.total as f64 / Span::from_secs(1).micros() as f64
    }
}

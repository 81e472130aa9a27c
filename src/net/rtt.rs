//! Linux's round-trip estimate, and the retransmission timer that follows from it.

use crate::sim::{Span, Time};

/// Linux's floor of 200 ms plus its timer rounding, in microseconds.
const MIN_TIMEOUT: i64 = 210_000;
const MAX_TIMEOUT: Span = Span::from_secs(120);

/// All in microseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Estimate {
    smoothed: i64,
    deviation: i64,
    /// Zero until the first sample.
    variance: i64,
    timeout: i64,
}

impl Estimate {
    pub fn has_sample(&self) -> bool {
        self.variance > 0
    }

    #[inline]
    pub fn sample(&mut self, round_trip: Span) {
        let measured = round_trip.micros();
        if self.has_sample() {
            let error = measured - self.smoothed;
            let excess = error.abs() - (self.deviation >> 2);
            self.smoothed += error >> 3;
            // A round trip that got shorter barely counts as deviation.
            self.deviation += if (error < 0) & (excess > 0) { excess >> 3 } else { excess };
        } else {
            self.smoothed = measured;
            self.deviation = 2 * measured;
        }
        let floor = self.deviation.max(MIN_TIMEOUT);
        self.variance = floor.max((3 * self.variance + floor) >> 2);
        self.timeout = self.smoothed + self.variance;
    }

    /// After the handshake, a slower round trip from the host's cache sets the timeout until the
    /// next sample, as in `tcp_init_metrics`.
    pub fn recall(&mut self, cached: Span) {
        let cached = cached.micros();
        if cached > self.smoothed {
            self.timeout = (cached + MIN_TIMEOUT.max(2 * cached)).min(MAX_TIMEOUT.micros());
        }
    }

    /// The cache jumps up and creeps down, as in `tcp_update_metrics`.
    pub fn remember(&self, cached: &mut Span) {
        let smoothed = Span::from_micros(self.smoothed);
        *cached = smoothed.max(*cached - (*cached - smoothed) / 8);
    }

    /// Whether instant round trips no longer change it.
    pub fn is_at_rest(&self) -> bool {
        let mut after = *self;
        after.sample(Span::ZERO);
        after == *self
    }

    /// The timer for data sent now. Its first firing is the tail-loss probe.
    #[inline]
    pub fn timer(&self, now: Time) -> Resend {
        let timeout = self.timeout;
        let probe = timeout.min(2 * self.smoothed + MIN_TIMEOUT);
        Resend { at: now + Span::from_micros(probe), gap: Span::from_micros(timeout) }
    }
}

/// When unacknowledged data is next sent again.
#[derive(Clone, Copy, Debug)]
pub(super) struct Resend {
    pub at: Time,
    gap: Span,
}

impl Resend {
    pub const OFF: Self = Self { at: Time::NEVER, gap: Span::ZERO };

    #[inline]
    pub fn back_off(&mut self) {
        self.at += self.gap;
        self.gap = (self.gap + self.gap).min(MAX_TIMEOUT);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fresh_connection_resends_at_doubling_times() {
        let mut estimate = Estimate::default();
        estimate.sample(Span::ZERO);
        let mut timer = estimate.timer(Time::ZERO);
        for millis in [210, 420, 840, 1680, 3360, 6720] {
            assert_eq!(timer.at.elapsed(), Span::from_millis(millis));
            timer.back_off();
        }
    }
}

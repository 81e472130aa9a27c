//! A client's unanswered calls, and when they are tried again.

use std::collections::VecDeque;

use crate::scenario::Timing;
use crate::sim::{Span, Stream, Time};

/// Twister2 tries a call this many more times.
const TWISTER2_RETRIES: u32 = 5;

/// Storm's `StormBoundedExponentialBackoffRetry`, and its wait for a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StormRetry {
    pub retries: u32,
    pub interval: Span,
    pub ceiling: Span,
    pub connection_timeout: Span,
}

impl StormRetry {
    /// The sleep grows by powers of two, of milliseconds, and then in even steps to the ceiling.
    fn sleep(self, retry: u32, random: &mut Stream) -> Span {
        let [base, ceiling] = [self.interval, self.ceiling].map(|span| span.micros() / 1000);
        let threshold = (1..).find(|power| 2_i64 << power >= (ceiling - base) / 2).unwrap_or(1);
        if retry < threshold {
            return Span::from_millis(base + (1 << retry) + random.below(1 << retry) as i64);
        }
        let step = ((ceiling - (1 << threshold)) / i64::from(self.retries - threshold)).max(1);
        let steps = step * i64::from(retry - threshold) + random.below(step as u64) as i64;
        Span::from_millis(ceiling.min(base + (1 << threshold) + steps))
    }
}

/// What a client does about a call that lost its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retry {
    /// Nothing: the call fails. One made while disconnected fails with the attempt under way.
    Never,
    /// Storm's Curator: a call waits for a connection before its first try alone.
    Storm(StormRetry),
    /// Twister2's: the sleeps grow, and each try waits this long for a connection.
    Twister2(Span),
}

#[derive(Debug)]
struct Pending<Q> {
    request: Q,
    failures: u32,
}

/// Calls take effect in the order made, so those behind a sleeping one wait with it.
#[derive(Debug)]
pub(super) struct Calls<Q> {
    retry: Retry,
    queue: VecDeque<Pending<Q>>,
    /// How many at the front are written on the current connection.
    written: usize,
    /// Whether the timer ends a sleep, and not a wait for a connection.
    sleeping: bool,
    timer: Time,
}

impl<Q: Clone> Calls<Q> {
    pub fn new(retry: Retry) -> Self {
        Self { retry, queue: VecDeque::new(), written: 0, sleeping: false, timer: Time::NEVER }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    #[inline]
    pub fn timer(&self) -> Time {
        self.timer
    }

    pub fn postpone(&mut self, now: Time) {
        self.timer = self.timer.max(now);
    }

    pub fn push(&mut self, now: Time, request: Q, connected: bool) {
        if self.queue.is_empty() && !connected {
            self.timer = match self.retry {
                Retry::Never => Time::NEVER,
                Retry::Storm(storm) => now + storm.connection_timeout,
                Retry::Twister2(wait) => now + wait,
            };
        }
        self.queue.push_back(Pending { request, failures: 0 });
    }

    /// The next call to write on an open connection.
    #[inline]
    pub fn next_to_write(&mut self) -> Option<Q> {
        let pending = self.queue.get(self.written).filter(|_| !self.sleeping)?;
        self.written += 1;
        self.timer = Time::NEVER;
        Some(pending.request.clone())
    }

    #[inline]
    pub fn answer(&mut self) {
        self.queue.pop_front();
        self.written -= 1;
    }

    pub fn shrink(&mut self) {
        self.queue.shrink_to_fit();
    }

    pub fn clear(&mut self) {
        self.queue.clear();
        self.written = 0;
        self.sleeping = false;
        self.timer = Time::NEVER;
    }

    /// A connection or an attempt ended. Returns whether that was a call's last try.
    pub fn lose_connection(&mut self, now: Time, random: &mut Stream) -> bool {
        // If no retry timer runs, the calls were waiting on this connection.
        !self.queue.is_empty() && self.timer == Time::NEVER && self.fail(now, random)
    }

    /// Fires the timer. Returns whether that ended a call's last try.
    pub fn fire(&mut self, now: Time, random: &mut Stream) -> bool {
        self.timer = Time::NEVER;
        match (self.retry, std::mem::take(&mut self.sleeping)) {
            (Retry::Twister2(wait), true) => self.timer = now + wait,
            (Retry::Twister2(_), false) => return self.fail(now, random),
            (Retry::Never | Retry::Storm(_), _) => {}
        }
        false
    }

    fn fail(&mut self, now: Time, random: &mut Stream) -> bool {
        let tried = std::mem::take(&mut self.written).max(1);
        self.queue.iter_mut().take(tried).for_each(|pending| pending.failures += 1);
        let retry = self.queue[0].failures - 1;
        let sleep = match self.retry {
            Retry::Storm(storm) if retry < storm.retries.min(Timing::MAX_RETRIES) => {
                storm.sleep(retry, random)
            }
            Retry::Twister2(_) if retry < TWISTER2_RETRIES => {
                Span::from_secs(random.below(2 << retry).max(1) as i64)
            }
            _ => {
                self.clear();
                return true;
            }
        };
        self.sleeping = true;
        self.timer = now + sleep;
        false
    }
}

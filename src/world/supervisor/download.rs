//! Fetching a Storm topology's files before its first worker on a supervisor.

use crate::net::{Call, CallPlan, Link, Progress, Wire};
use crate::sim::{JobId, Span, StreamKey, Time};

/// The least that a file costs: three calls and one chunk. A real jar has many more chunks.
const FILE: CallPlan = CallPlan { round_trips: 4, timeout: super::NIMBUS_CALL.timeout };
const RETRY_PAUSE: Span = Span::from_secs(3);
/// The jar, the topology and its settings.
const FILES: usize = 3;

#[derive(Debug)]
pub(super) struct Download {
    pub job: JobId,
    /// One for each file that is still missing; they run side by side.
    calls: Vec<Call>,
    wire: Wire,
    /// The next timer or, with no file missing, when the last came.
    wake_at: Time,
}

impl Download {
    pub fn new(job: JobId, now: Time, link: Link, key: StreamKey) -> Self {
        Self {
            job,
            calls: (0..FILES).map(|_| Call::new(FILE, now)).collect(),
            wire: Wire::over(link, key),
            wake_at: now,
        }
    }

    pub fn set_link(&mut self, link: Link) {
        self.wire.link = link;
    }

    pub fn wake_at(&self) -> Time {
        self.wake_at
    }

    /// Returns whether every file is there by `now`. Its link must be sure to last to `until`.
    pub fn advance(&mut self, now: Time, until: Time) -> bool {
        if self.wake_at > now {
            return false;
        }
        while !self.calls.is_empty() && self.wake_at <= until {
            self.fire(self.wake_at);
            self.wake_at = self.calls.iter().map(Call::next_timer).min().unwrap_or(self.wake_at);
        }
        self.wake_at <= now
    }

    fn fire(&mut self, now: Time) {
        self.calls.retain_mut(|call| {
            let mut is_done = false;
            call.advance(now, &mut self.wire, &mut |_, progress| {
                is_done = progress == Progress::Answered
            });
            if call.is_over() {
                *call = Call::new(FILE, now + RETRY_PAUSE);
            }
            !is_done
        });
    }
}

//! The input that a job has not processed.

use crate::sim::{Event, JobId, Time};

/// A job that keeps up works off its backlog at this multiple of its input rate. It is a guess: a
/// job sized for half its capacity.
pub(crate) const CATCH_UP_RATE: f64 = 2.0;
/// A job that processes at least this share has room to catch up. Below it, its links hold it back.
const KEEPS_UP: f64 = 0.99;

/// One job's backlog, in seconds of input, as it follows from the job's throughput.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backlog {
    since: Time,
    share: f64,
    lag: f64,
}

impl Default for Backlog {
    fn default() -> Self {
        Self { since: Time::ZERO, share: 1.0, lag: 0.0 }
    }
}

impl Backlog {
    /// The job whose throughput an event changes, with its share and whether all its workers run.
    /// A job that has ended has no input, and so falls short of nothing.
    pub fn change_in(event: &Event) -> Option<(JobId, f64, bool)> {
        match *event {
            Event::JobThroughput { job, share, all_run } => Some((job, share, all_run)),
            Event::JobCompleted { job } | Event::JobKilled { job } => Some((job, 1.0, true)),
            _ => None,
        }
    }

    /// The lag at `time`, which is no earlier than the last change.
    pub fn lag_at(&self, time: Time) -> f64 {
        let processed = if self.share >= KEEPS_UP { CATCH_UP_RATE } else { self.share };
        (self.lag + (1.0 - processed) * (time - self.since).seconds()).max(0.0)
    }

    /// Returns the seconds of input that went unprocessed since the last change.
    pub fn set_share(&mut self, now: Time, share: f64) -> f64 {
        let lost = (1.0 - self.share) * (now - self.since).seconds();
        *self = Self { since: now, share, lag: self.lag_at(now) };
        lost
    }
}

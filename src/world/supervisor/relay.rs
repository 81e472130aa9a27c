//! The thread that reports Storm workers' heartbeats to Nimbus, each time on a new connection.

use super::{NIMBUS_CALL, Workers, forget_idle_past};
use crate::net::{Cadence, Progress, Repeater, Wire};
use crate::sim::{Span, Time, WorkerRef};

/// `worker.heartbeat.frequency.secs`, counted from the end of the report before.
pub(super) const REPORT_PAUSE: Span = Span::from_secs(1);

#[derive(Debug)]
pub(super) struct Relay {
    pub repeater: Repeater,
    /// The workers that a report begun now would name. Advance before changing it.
    pub beating: Workers,
    /// When Nimbus last got a report.
    pub reported_at: Option<Time>,
    /// Those that the report under way names.
    carried: Workers,
    skips: bool,
}

impl Relay {
    pub fn new(wire: Wire, skips: bool) -> Self {
        let repeater = Repeater::new(NIMBUS_CALL, Cadence::Pause(REPORT_PAUSE), wire);
        Self {
            repeater,
            beating: Workers::new(),
            reported_at: None,
            carried: Workers::new(),
            skips,
        }
    }

    /// Whether a report under way names any worker.
    pub fn is_carrying(&self) -> bool {
        self.repeater.is_in_call() && !self.carried.is_empty()
    }

    /// Plays the reports up to `now`, and says when Nimbus last heard of each worker.
    pub fn advance(&mut self, now: Time, mut heard: impl FnMut(WorkerRef, Time)) {
        if self.beating.is_empty() {
            forget_idle_past(&mut self.repeater, now);
        }
        // When the report that was under way arrived, and when the last later one did.
        let (mut arrivals, mut has_begun) = ([None; 2], false);
        self.repeater.advance(now, self.skips, &mut |at, progress| match progress {
            Progress::Began => has_begun = true,
            Progress::Delivered => arrivals[usize::from(has_begun)] = Some(at),
            _ => {}
        });
        for (arrival, workers) in arrivals.into_iter().zip([&self.carried, &self.beating]) {
            if let Some(at) = arrival {
                workers.iter().for_each(|&worker| heard(worker, at));
                self.reported_at = arrival;
            }
        }
        if has_begun {
            self.carried.clone_from(&self.beating);
        }
    }
}

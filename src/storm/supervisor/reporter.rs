//! The thread that reports Storm workers' heartbeats to Nimbus, each time on a new connection.

use super::Output;
use crate::context::RunContext;
use crate::net::{Cadence, Link, Progress, Repeater, Wire};
use crate::sim::Time;
use crate::storm::Workers;

#[derive(Debug)]
pub(super) struct HeartbeatReporter {
    calls: Repeater,
    /// The workers that a report begun now would name.
    beating: Workers,
    /// The workers that the report under way names.
    carried: Workers,
}

impl HeartbeatReporter {
    pub fn new(run: &RunContext<'_>, wire: Wire) -> Self {
        let cadence = Cadence::Pause(run.setup.timing.worker_heartbeat);
        Self {
            calls: Repeater::new(run.nimbus_call(2), cadence, wire, run.shortcuts),
            beating: Workers::new(),
            carried: Workers::new(),
        }
    }

    pub fn beating(&self) -> &Workers {
        &self.beating
    }

    pub fn set_beating(&mut self, workers: Workers) {
        self.beating = workers;
    }

    pub fn set_link(&mut self, link: Link) {
        self.calls.set_link(link);
    }

    pub fn restart(&mut self, start: Time) {
        self.calls.restart(start);
    }

    /// Whether Nimbus is sure to go on hearing of the beating workers, and of no others.
    pub fn is_steady(&self, calls_are_instant: bool) -> bool {
        let is_in_call = self.calls.is_in_call();
        let is_silent = self.beating.is_empty() && (!is_in_call || self.carried.is_empty());
        is_silent || calls_are_instant && !is_in_call
    }

    /// Runs the reports up to `now`. Of those that name the same workers, only the last is output.
    pub fn advance(&mut self, now: Time, out: &mut Vec<Output>) {
        if self.beating.is_empty() {
            self.calls.skip_idle_past(now);
        }
        let (mut carried_at, mut latest_at, mut has_begun) = (None, None, false);
        self.calls.advance(now, &mut |at, progress| match progress {
            Progress::Began => has_begun = true,
            Progress::Delivered if has_begun => latest_at = Some(at),
            Progress::Delivered => carried_at = Some(at),
            _ => {}
        });
        out.extend(carried_at.map(|at| Output::Heartbeats { workers: self.carried.clone(), at }));
        out.extend(latest_at.map(|at| Output::Heartbeats { workers: self.beating.clone(), at }));
        if has_begun {
            self.carried.clone_from(&self.beating);
        }
    }
}

//! A thread that makes the same call again and again.

use super::{Call, CallConfig, Link, Progress, Wire};
use crate::sim::{Span, Time};

/// When the next call starts.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cadence {
    /// This long after the last one ended.
    Pause(Span),
    /// One falls due each period, and those that wait run back to back.
    Period(Span),
}

#[derive(Debug)]
pub(crate) struct Repeater {
    wire: Wire,
    config: CallConfig,
    cadence: Cadence,
    /// Whether only the last of a run of calls on a clean link is reported.
    shortcuts: bool,
    /// When the current call fell due.
    due: Time,
    /// When the current call begins. It is used only while there is no `call`.
    starts_at: Time,
    /// This exists only once a call is simulated packet by packet, which most links never need.
    call: Option<Box<Call>>,
}

impl Repeater {
    /// A repeater that makes no calls yet.
    pub fn new(config: CallConfig, cadence: Cadence, wire: Wire, shortcuts: bool) -> Self {
        Self {
            wire,
            config,
            cadence,
            shortcuts,
            due: Time::NEVER,
            starts_at: Time::NEVER,
            call: None,
        }
    }

    /// Drops any call under way, and makes the next one at `start`. `Time::NEVER` stops the calls.
    pub fn restart(&mut self, start: Time) {
        self.due = start;
        self.starts_at = start;
        self.call = None;
    }

    pub fn wire(&self) -> &Wire {
        &self.wire
    }

    pub fn set_link(&mut self, link: Link) {
        self.wire.set_link(link);
    }

    /// A shortcut for calls that carried nothing. They matter only for whether one is stalled now,
    /// which no longer depends on what happened two timeouts ago, so older ones are skipped.
    pub fn skip_idle_past(&mut self, now: Time) {
        let from = now - self.config.timeout * 2;
        if self.next_timer() < from && !self.wire.link().is_clean() {
            self.restart(from);
        }
    }

    pub fn is_in_call(&self) -> bool {
        self.call.as_ref().is_some_and(|call| call.has_begun())
    }

    pub fn next_timer(&self) -> Time {
        self.call.as_ref().map_or(self.starts_at, |call| call.next_timer())
    }

    /// Fires every timer that is due by `until`.
    pub fn advance(&mut self, until: Time, report: &mut impl FnMut(Time, Progress)) {
        let (Cadence::Pause(step) | Cadence::Period(step)) = self.cadence;
        while self.next_timer() <= until {
            if self.shortcuts && !self.is_in_call() && self.wire.link().is_clean() {
                let last_due = self.due + step * ((until - self.due) / step);
                let last = last_due.max(self.next_timer());
                for progress in [Progress::Began, Progress::Delivered, Progress::Answered] {
                    report(last, progress);
                }
                return self.restart(last_due + step);
            }
            let mut ended = None;
            let call =
                self.call.get_or_insert_with(|| Box::new(Call::new(self.config, self.starts_at)));
            call.advance(until, &mut self.wire, &mut |now, progress| {
                ended = progress.ends_call().then_some(now);
                report(now, progress);
            });
            if let Some(ended) = ended {
                self.due = match self.cadence {
                    Cadence::Pause(pause) => ended + pause,
                    Cadence::Period(period) => self.due + period,
                };
                **call = Call::new(self.config, self.due.max(ended));
            }
        }
    }
}

//! A thread that makes the same call again and again.

use super::{Call, CallPlan, Progress, Wire};
use crate::sim::{Span, Time, prefetch_boxed};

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
    pub wire: Wire,
    plan: CallPlan,
    cadence: Cadence,
    /// When the current call fell due.
    due: Time,
    /// When it begins, while there is no `call` to say so.
    starts_at: Time,
    /// Only once a call is played packet by packet, which on most links none is.
    call: Option<Box<Call>>,
}

impl Repeater {
    /// A stopped one.
    pub fn new(plan: CallPlan, cadence: Cadence, wire: Wire) -> Self {
        Self { wire, plan, cadence, due: Time::NEVER, starts_at: Time::NEVER, call: None }
    }

    /// Drops any call under way, and makes the next one at `start`, which may be never.
    pub fn restart(&mut self, start: Time) {
        (self.due, self.starts_at, self.call) = (start, start, None);
    }

    pub fn prefetch(&self) {
        prefetch_boxed(&self.call);
        self.wire.random.prefetch();
    }

    pub fn is_in_call(&self) -> bool {
        self.call.as_ref().is_some_and(|call| call.has_begun())
    }

    pub fn next_timer(&self) -> Time {
        self.call.as_ref().map_or(self.starts_at, |call| call.next_timer())
    }

    /// Fires every timer that is due by `until`. With `skips`, of a run of calls on a clean link
    /// only the last is reported.
    pub fn advance(&mut self, until: Time, skips: bool, report: &mut impl FnMut(Time, Progress)) {
        let (Cadence::Pause(step) | Cadence::Period(step)) = self.cadence;
        while self.next_timer() <= until {
            if skips && !self.is_in_call() && self.wire.link.is_clean() {
                let last_due = self.due + step * ((until - self.due) / step);
                let last = last_due.max(self.next_timer());
                for progress in [Progress::Began, Progress::Delivered, Progress::Answered] {
                    report(last, progress);
                }
                return self.restart(last_due + step);
            }
            let mut ended = None;
            let call =
                self.call.get_or_insert_with(|| Box::new(Call::new(self.plan, self.starts_at)));
            call.advance(until, &mut self.wire, &mut |now, progress| {
                ended = progress.ends_call().then_some(now);
                report(now, progress);
            });
            if let Some(ended) = ended {
                self.due = match self.cadence {
                    Cadence::Pause(pause) => ended + pause,
                    Cadence::Period(period) => self.due + period,
                };
                **call = Call::new(self.plan, self.due.max(ended));
            }
        }
    }
}

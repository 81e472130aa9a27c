//! Where observations go.

use crate::metrics::{Meter, Outcome};
use crate::scenario::Setup;
use crate::sim::{Event, Observation, Observer, Time};

/// Feeds observations to the metrics, and to the caller's observer.
pub(super) struct Recorder<'a> {
    meter: Meter<'a>,
    observer: Option<&'a mut dyn Observer>,
}

impl<'a> Recorder<'a> {
    pub fn new(setup: &'a Setup, observer: Option<&'a mut dyn Observer>) -> Self {
        Self { meter: Meter::new(setup), observer }
    }

    pub fn record(&mut self, at: Time, event: Event) {
        let observation = Observation { at, event };
        self.meter.observe(&observation);
        if let Some(observer) = &mut self.observer {
            observer.observe(&observation);
        }
    }

    pub fn finish(self, seed: u64) -> Outcome {
        self.meter.finish(seed)
    }
}

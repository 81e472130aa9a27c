//! What a search assumes about faults and ordinary days.

use std::str::FromStr;

use crate::experiment::ordinary::{DayLimits, Routine};
use crate::scenario::{Range, Share};
use crate::sim::Span;

/// The factors between which faults' lengths are drawn, read from `0.25..2` or `1`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch(pub(crate) Range<f64>);

impl Stretch {
    pub(super) const NONE: Self = Self(Range { low: 1.0, high: 1.0 });
}

impl FromStr for Stretch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (low, high) = text.split_once("..").unwrap_or((text, text));
        match [low, high].map(|end| end.trim().trim_end_matches('x').parse()) {
            [Ok(low @ 0.01..), Ok(high @ ..=100.0)] if low <= high => Ok(Self(Range { low, high })),
            _ => {
                Err("write factors from 0.01 to 100, as in 0.25..2, or 1 for no change".to_owned())
            }
        }
    }
}

/// What a search weighs beyond the scenarios as they are written.
#[derive(Clone, Debug, PartialEq)]
pub struct Assumptions {
    /// How much shorter or longer than stated the faults may be.
    pub fault_length: Stretch,
    /// How long a run goes on after its faults end; by default, long enough for any ban to end.
    pub run_on: Option<Span>,
    /// Rolling restarts for each scenario of weight 1.
    pub restart_weight: f64,
    /// How long each supervisor is down in one.
    pub restart_down: Range<Span>,
    /// The time from one node's restart to the next; by default 2m, or less on a large cluster.
    pub restart_gap: Option<Span>,
    /// Days of stray worker crashes for each scenario of weight 1.
    pub crash_weight: f64,
    /// The time between those crashes.
    pub crash_every: Range<Span>,
    /// How much more and less loss the gain is also measured at.
    pub loss_shift: Share,
    /// Whether advice must get through the ordinary days, and hold at other guessed traffic.
    pub ordinary_days: bool,
    /// How much worse it may make each of those.
    pub day_limits: DayLimits,
}

impl Default for Assumptions {
    fn default() -> Self {
        let Routine { restart_down, restart_gap, crash_every } = Routine::default();
        Self {
            fault_length: Stretch(Range { low: 0.25, high: 2.0 }),
            run_on: None,
            restart_weight: 1.0,
            restart_down,
            restart_gap,
            crash_weight: 1.0,
            crash_every,
            loss_shift: Share(0.1),
            ordinary_days: true,
            day_limits: DayLimits::default(),
        }
    }
}

impl Assumptions {
    /// The scenarios alone, exactly as `run` plays them.
    pub fn none() -> Self {
        Self {
            fault_length: Stretch::NONE,
            run_on: Some(Span::ZERO),
            restart_weight: 0.0,
            crash_weight: 0.0,
            ordinary_days: false,
            ..Self::default()
        }
    }
}

//! What a run measures.

mod gauge;
mod health;
mod meter;
mod metric;
mod nodes;
mod outcome;
mod recovery;
mod workers;

pub(crate) use health::JobHealth;
pub(crate) use meter::Meter;
pub(crate) use metric::Statistic;
pub use metric::{Metric, Unit};
pub use outcome::{FaultOutcome, NodeOutcome, Outcome, Reading};

//! What a run measures.

mod backlog;
mod exposure;
mod gauge;
mod health;
mod meter;
mod metric;
mod nodes;
mod outcome;
mod recovery;
mod throughput;
mod totals;
mod workers;

pub(crate) use backlog::{Backlog, CATCH_UP_RATE};
pub(crate) use health::JobHealth;
pub(crate) use meter::Meter;
pub(crate) use metric::Statistic;
pub use metric::{Metric, Unit};
pub use outcome::{FaultOutcome, JobOutcome, NodeOutcome, Outcome, Reading};

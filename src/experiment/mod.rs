//! Many runs: seeds by arms in parallel, and the statistics over them.

pub mod check;
#[cfg(test)]
pub(crate) mod fixture;
mod grid;
mod guard;
mod interval;
mod log;
mod names;
mod replay;
mod results;
mod runner;
mod sample;
mod seeds;
pub mod sweep;
pub mod tune;

pub use check::{Check, Checked, refusals};
pub use grid::{Axis, Grid};
pub use guard::{RunError, guard};
pub use interval::Interval;
pub use names::{Refusal, parse_metric, unknown_observed};
pub use replay::Replay;
pub use results::{ArmResults, FaultResults, NodeResults, Results, Varied};
pub use runner::Experiment;
pub use sample::{Difference, Sample, Summary};
pub use seeds::Seeds;

//! Many runs: seeds by arms in parallel, and the statistics over them.

pub mod check;
#[cfg(test)]
pub(crate) mod fixture;
mod grid;
mod guard;
mod interval;
mod jobs;
mod log;
mod names;
pub(crate) mod observed;
pub(crate) mod ordinary;
pub(crate) mod parallel;
mod replay;
mod results;
mod runner;
mod sample;
mod seeds;
pub(crate) mod sensitivity;
pub mod sweep;
pub mod tune;

pub use check::{Check, Checked};
pub use grid::{Axis, Grid};
pub use guard::RunError;
pub use interval::Interval;
pub use jobs::JobResults;
pub use replay::Replay;
pub use results::{ArmResults, FaultResults, NodeResults, Results, Varied};
pub use runner::Experiment;
pub use sample::{Difference, Finding, Sample};
pub use seeds::Seeds;
pub use sensitivity::{ScaledComparison, Sensitivity};
pub(crate) use {guard::guard, names::parse_metric, names::unknown_observed, sample::Summary};

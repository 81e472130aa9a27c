//! One run: the actors wired together, the faults they meet, and what is measured.

mod daemon;
mod effects;
mod engine;
mod jobs;
mod lookahead;
mod presence;
mod rounds;
mod simulation;
mod supervisor;
mod twister2;
mod znodes;

pub use crate::metrics::{FaultOutcome, Metric, NodeOutcome, Outcome, Reading, Unit};
pub use simulation::{Breach, MODEL_VERSION, Simulation, StrategyFactory};
pub use znodes::Znode;

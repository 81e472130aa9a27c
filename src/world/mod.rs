//! One run: the actors wired together, the faults they meet, and what is measured.

mod daemon;
mod effects;
mod engine;
mod faults;
mod jobs;
mod lookahead;
mod meter;
mod outcome;
mod presence;
mod rounds;
mod simulation;
mod stage;
mod supervisor;
mod twister2;
mod znodes;

pub use outcome::{FaultOutcome, Metric, NodeOutcome, Outcome, Reading, Unit};
pub use simulation::{Breach, MODEL_VERSION, Simulation, StrategyFactory};
pub use znodes::Znode;

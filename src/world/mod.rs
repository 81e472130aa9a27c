//! One run: the queue of timers, and the routing between the actors.

mod recorder;
mod router;
mod simulation;
mod timers;
mod znodes;

pub use simulation::{Breach, MODEL_VERSION, Simulation};
pub use znodes::Znode;

pub use crate::metrics::{FaultOutcome, JobOutcome, Metric, NodeOutcome, Outcome, Reading, Unit};
pub use crate::scheduler::StrategyFactory;

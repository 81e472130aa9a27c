//! Nimbus's scheduling round: the blacklist, then placement.
//!
//! Implement [`Strategy`] to decide bans yourself, and [`Reporter`] to hear of them.

mod assignments;
mod blacklist_scheduler;
mod placement;
mod ports;
#[doc(hidden)]
pub mod replay;
mod reporter;
mod round;
mod slots;
mod strategy;
#[cfg(test)]
mod tests;

pub(crate) use blacklist_scheduler::BlacklistScheduler;
pub use ports::Ports;
pub use reporter::{BanChange, JsonReporter, LogReporter, Report, Reporter};
pub use round::{Change, Death, Round, Subject};
pub use strategy::{Strategy, StrategyFactory, built_in};

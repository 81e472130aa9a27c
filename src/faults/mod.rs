//! The scenario's faults as they unfold: which are active on what, and what they add up to.

mod attribution;
mod condition;
mod data_links;
mod draws;
mod timeline;

pub(crate) use attribution::Attribution;
use condition::Condition;
pub(crate) use condition::{Crashes, FaultState, FaultTarget};
pub(crate) use data_links::DataLinks;
pub(crate) use timeline::{FaultChanges, Faults};

//! The scenario's faults as they unfold: which are active on what, and what they add up to.

mod attribution;
mod changes;
mod condition;
mod data_links;
mod draws;
mod timeline;

pub(crate) use attribution::Attribution;
pub(crate) use changes::FaultChanges;
use condition::Condition;
pub(crate) use condition::{Crashes, FaultState, FaultTarget};
pub(crate) use data_links::DataLinks;
pub(crate) use timeline::Faults;

//! The scenario's faults as they unfold: which hold what, and what they add up to.

mod condition;
mod draws;
mod timeline;

pub(crate) use condition::{Condition, Crashes, Site, Surroundings};
pub(crate) use timeline::Faults;

//! Twister2's jobs: the job-master protocol, and the runtime that runs it over a network.

pub mod protocol;
pub(crate) mod runtime;

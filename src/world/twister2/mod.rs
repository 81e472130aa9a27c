//! One Twister2 job at work: its processes, each on its own connection to the job's znodes.

mod audit;
mod books;
mod checkpoints;
mod dozing;
mod host;
mod parking;
mod prefetch;
mod process;
mod pump;
mod timers;

pub(super) use host::{JobHost, Notice};
pub(super) use process::ProcessId;

//! Links that drop and delay packets, and TCP over them.

mod call;
mod goodput;
mod link;
mod repeater;
mod rtt;
mod tcp;
mod transfer;

pub(crate) use call::{Call, CallConfig, Progress};
pub(crate) use goodput::{Burst, DataLink, ONSET, Path, silence};
pub(crate) use link::{Bursts, Link, Wire};
pub(crate) use repeater::{Cadence, Repeater};
pub(crate) use tcp::{ClosedSocket, Tcp};
pub(crate) use transfer::Transfer;

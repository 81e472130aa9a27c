//! Links that drop and delay packets, and TCP over them.

mod call;
mod link;
mod repeater;
mod rtt;
mod tcp;

pub(crate) use call::{Call, CallConfig, Progress};
pub(crate) use link::{Bursts, Link, Wire};
pub(crate) use repeater::{Cadence, Repeater};
pub(crate) use tcp::{ClosedSocket, Tcp};

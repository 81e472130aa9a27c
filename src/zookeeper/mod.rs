//! ZooKeeper: the znode tree with its watches, and a client's session over lossy TCP.

mod calls;
mod client;
mod lease;
mod owner;
mod tree;

pub(crate) use calls::Retry;
pub(crate) use client::{Client, ClientConfig};
pub(crate) use lease::{ServerState, TICK};
pub(crate) use owner::{Owner, Signal};
pub use tree::{
    Mode, Name, Op, OpResult, PathId, SessionId, Stat, Tree, TreeError, WatchEvent, WatchKind,
};

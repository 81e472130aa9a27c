//! ZooKeeper: the znode tree with its watches, and a client's session over lossy TCP.

mod calls;
mod client;
mod handler;
mod sessions;
mod tree;

pub(crate) use calls::{Retry, StormRetry};
pub(crate) use client::{Client, ClientConfig};
pub(crate) use handler::{ClientEvent, Handler};
pub(crate) use sessions::{ServerState, TICK};
pub use tree::{
    CreateMode, EventType, Name, Op, OpResult, PathId, SessionId, Stat, Tree, TreeError, WatchEvent,
};

//! Twister2's job-master protocol, as state machines with no clock, queue or randomness.
//!
//! A [`Master`] and each worker (a [`Controller`] under a [`Runner`]) turn inputs into [`Action`]s.
//! Whoever drives them carries each [`Request`] to the [`Store`], and its [`Reply`] back.

mod checkpoint;
mod controller;
mod data;
mod listeners;
mod log;
mod master;
mod message;
mod runner;
mod store;
mod view;
mod writes;

pub use checkpoint::CheckpointClient;
pub use controller::{Controller, Limits, WaitResult};
pub use data::{
    Arrival, Body, JobEvent, JobState, LogEntry, MasterState, Roster, Ticket, WorkerInfo,
    WorkerState, WorkerWithState, WorkerZnodes,
};
pub use listeners::{ListenerCall, ListenerId, Listeners};
pub use master::{Command, Master};
pub use message::{Action, Answer, Exit, Query, Reply, Request, Watch};
pub use runner::{Context, Runner, Status, Workload};
pub use store::{Store, StoreEvent};

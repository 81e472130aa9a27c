//! What a job keeps in its znodes.

use std::fmt;
use std::rc::Rc;

use rpds::RedBlackTreeMap;
use strum::Display;

use crate::sim::{BarrierKind, BarrierResult, Slot, Span, Time};

/// One process of one worker, and where it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkerInfo {
    pub id: u32,
    /// The restart count.
    pub count: u32,
    /// The simulator uses the slot in place of an address, node and rack.
    pub slot: Slot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum WorkerState {
    Started,
    Restarted,
    Failed,
    Killed,
    Completed,
    FullyFailed,
}

impl WorkerState {
    pub fn is_running(self) -> bool {
        matches!(self, Self::Started | Self::Restarted)
    }

    /// Whether no later process may overwrite it.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::FullyFailed)
    }

    pub fn has_joined(self) -> bool {
        self.is_running() || self == Self::Completed
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum JobState {
    Starting,
    Started,
    Completed,
    Failed,
    Killed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", prefix = "JM_")]
pub enum MasterState {
    Started,
    Restarted,
    Completed,
}

/// A worker's persistent znode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkerWithState {
    pub state: WorkerState,
    pub info: WorkerInfo,
}

/// Names one wait of one process. An id's tickets only rise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    pub id: u32,
    pub count: u32,
    pub wait: u32,
}

/// A worker's znode under a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    pub ticket: Ticket,
    pub timeout: Span,
    /// The worker has done all its work.
    pub is_final: bool,
}

/// All the znodes of one id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WorkerZnodes {
    pub persistent: Option<WorkerWithState>,
    pub has_ephemeral: bool,
    /// By [`BarrierKind`].
    pub arrivals: [Option<Arrival>; 2],
}

/// What the job master publishes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobEvent {
    AllJoined(Rc<[WorkerInfo]>),
    WorkerFailed {
        id: u32,
        count: u32,
    },
    WorkerRestarted(WorkerInfo),
    JobScaled {
        change: i32,
        size: u32,
    },
    /// The simulator uses the job master's count in place of its address.
    JobMasterRestarted {
        size: u32,
        master: u32,
    },
    /// The tickets are in order of id.
    BarrierDone {
        barrier: BarrierKind,
        result: BarrierResult,
        is_final: bool,
        tickets: Rc<[Ticket]>,
    },
}

impl JobEvent {
    /// Whether it sends the workers back to the init barrier.
    pub fn is_fault(&self) -> bool {
        !matches!(self, Self::AllJoined(_) | Self::BarrierDone { .. })
    }

    /// The tickets of an init barrier that succeeded.
    pub fn init_success(&self) -> Option<&Rc<[Ticket]>> {
        match self {
            Self::BarrierDone {
                barrier: BarrierKind::Init,
                result: BarrierResult::Success,
                tickets,
                ..
            } => Some(tickets),
            _ => None,
        }
    }

    /// Whether it answers that wait.
    #[inline]
    pub fn lists(&self, ticket: Ticket) -> bool {
        let Self::BarrierDone { tickets, .. } = self else { return false };
        tickets.get(ticket.id as usize) == Some(&ticket) || tickets.binary_search(&ticket).is_ok()
    }
}

/// The workers by id. It is a persistent map, so that each event can cheaply keep a snapshot.
pub type Roster = RedBlackTreeMap<u32, WorkerInfo>;

/// An event, with the job's state after it. A worker needs only its latest.
#[derive(Debug)]
pub struct LogEntry {
    pub index: u32,
    /// The count of the job master that published it.
    pub master: u32,
    pub event: JobEvent,
    pub workers: Roster,
    pub all_joined: bool,
    /// There was a final SUCCESS.
    pub committed: bool,
}

impl LogEntry {
    pub(super) fn after(previous: Option<&Self>, master: u32, event: JobEvent) -> Self {
        let index = previous.map_or(0, |entry| entry.index + 1);
        let mut workers = previous.map(|entry| entry.workers.clone()).unwrap_or_default();
        let mut all_joined = previous.is_some_and(|entry| entry.all_joined);
        let mut committed = previous.is_some_and(|entry| entry.committed);
        match event {
            JobEvent::AllJoined(ref infos) => {
                workers = infos.iter().map(|info| (info.id, *info)).collect();
                all_joined = true;
            }
            JobEvent::WorkerRestarted(info) => workers.insert_mut(info.id, info),
            JobEvent::JobScaled { change, size } => {
                all_joined &= change <= 0;
                for removed in size..size.saturating_add_signed(-change) {
                    workers.remove_mut(&removed);
                }
            }
            JobEvent::BarrierDone { is_final, .. } => committed |= is_final,
            JobEvent::WorkerFailed { .. } | JobEvent::JobMasterRestarted { .. } => {}
        }
        Self { index, master, event, workers, all_joined, committed }
    }
}

/// A znode's body.
#[derive(Clone, Debug)]
pub enum Body {
    Empty,
    Job {
        state: JobState,
        size: u32,
    },
    Time(Time),
    Master {
        state: MasterState,
        count: u32,
    },
    Worker(WorkerWithState),
    /// With the time of its creation.
    Arrival(Arrival, Time),
    Event(Rc<LogEntry>),
}

impl fmt::Display for Body {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Job { state, size } => write!(out, "{state}, {size} workers"),
            Self::Time(time) => time.fmt(out),
            Self::Master { state, count } => write!(out, "{state}, count {count}"),
            Self::Worker(WorkerWithState { state, info }) => {
                write!(out, "{state}, count {}", info.count)
            }
            Self::Arrival(Arrival { ticket, is_final, .. }, since) => {
                let kind = if *is_final { "final wait" } else { "wait" };
                write!(out, "count {}, {kind} {}, since {since}", ticket.count, ticket.wait)
            }
            Self::Event(entry) => entry.event.fmt(out),
        }
    }
}

impl fmt::Display for JobEvent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AllJoined(workers) => write!(out, "AllJoined, {} workers", workers.len()),
            Self::WorkerFailed { id, count } => {
                write!(out, "WorkerFailed, worker {id}, count {count}")
            }
            Self::WorkerRestarted(info) => {
                write!(out, "WorkerRestarted, worker {}, count {}", info.id, info.count)
            }
            Self::JobScaled { change, size } => write!(out, "JobScaled by {change:+} to {size}"),
            Self::JobMasterRestarted { master, .. } => {
                write!(out, "JobMasterRestarted, count {master}")
            }
            Self::BarrierDone { barrier, result, tickets, .. } => {
                let (barrier, result): (&str, &str) = (barrier.into(), result.into());
                write!(out, "BarrierDone, {barrier} barrier, {result}, {} workers", tickets.len())
            }
        }
    }
}

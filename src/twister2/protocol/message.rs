//! What the job's processes ask of ZooKeeper, what they hear back, and what they do about it.

use std::rc::Rc;

use super::{
    Arrival, JobEvent, JobState, ListenerCall, ListenerId, LogEntry, Ticket, WaitResult,
    WorkerInfo, WorkerState, WorkerZnodes,
};
use crate::sim::{BarrierKind, ExitCause, Span};

/// One round trip. Each write is a guarded transaction, and is safe to repeat.
#[derive(Clone, Debug)]
pub enum Request {
    ReadJob,
    /// Reads the first `count` events, of which a new worker needs only the last entry.
    ReadPast {
        count: u32,
    },
    /// Counts the events, and watches them and, if asked, the job master's ephemeral znode.
    ListEvents {
        watch_master: bool,
    },
    ReadEvents {
        from: u32,
        to: u32,
    },
    Query(Query),
    Join(WorkerInfo),
    Arrive(BarrierKind, Arrival),
    Depart(BarrierKind, Ticket),
    Leave(WorkerInfo, WorkerState),
    StartMaster {
        master: u32,
        size: u32,
    },
    /// Reads the workers' znodes that changed since an earlier view, and watches for more.
    View {
        since: Option<u64>,
    },
    /// Creates the event, with the writes that go with it.
    Publish {
        master: u32,
        index: u32,
        event: JobEvent,
    },
    End {
        master: u32,
        state: JobState,
    },
}

/// The answer to a request, or a notification.
#[derive(Clone, Debug)]
pub enum Reply {
    Notified(Watch),
    /// The write happened, now or on an earlier try.
    Written,
    /// The write's guard does not hold.
    Refused,
    /// The worker's state changed before it could be marked FAILED.
    Stale,
    NoJob,
    Job {
        size: u32,
        events: u32,
    },
    Past(Option<Rc<LogEntry>>),
    /// `master` is the count of the job master whose ephemeral znode exists.
    Listed {
        events: u32,
        master: Option<u32>,
    },
    Events(Rc<[Rc<LogEntry>]>),
    Answer(Box<Answer>),
    View {
        rows: Box<[(u32, WorkerZnodes)]>,
        seen: u64,
    },
}

/// What a watch was set on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    Events,
    Master,
    /// Ephemeral znodes or arrivals.
    Workers,
}

/// What a worker can ask the server about its peers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    /// The workers whose state is running.
    CurrentWorkers,
    /// The workers whose state is running or completed.
    JoinedWorkers,
    /// The number of ephemeral znodes.
    NumberOfCurrentWorkers,
    WorkerStatus(u32),
    WorkerInfo(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Workers(Vec<WorkerInfo>),
    Number(u32),
    Status(Option<WorkerState>),
    Info(Option<WorkerInfo>),
    /// Not all workers joined within the join timeout.
    TimedOut,
}

/// How a process ends by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    pub cause: ExitCause,
    /// The state that a worker tried to write.
    pub wrote: Option<WorkerState>,
}

/// What a process does, or tells the code around it.
#[derive(Clone, Debug)]
pub enum Action {
    Call(Request),
    /// Close the session and end.
    Exit(Exit),
    Listener(ListenerId, ListenerCall),
    Answered(Box<Answer>),

    /// The controller has joined, and the job's own loop may begin.
    Ready,
    /// The controller handled a fault event that is not about its own id.
    Fault,
    /// The controller handled the init SUCCESS with its ticket.
    InitPassed(Rc<LogEntry>),
    /// The controller handled a final SUCCESS that does not list it.
    Committed,
    WaitEnded(BarrierKind, WaitResult),

    /// The execution that began with event `began` broke off, with this much `work` done.
    Interrupted {
        began: u32,
        work: Span,
    },
    /// Tell the job master of a checkpoint after this much work.
    ReportCheckpoint(Span),

    /// Every worker has this checkpoint.
    StoreCheckpoint(Span),
    /// The job master will not carry out its command.
    CommandRefused,
}

//! What a log shows to have happened.

use std::num::NonZeroU32;

use strum::IntoStaticStr;

use crate::import::LogTime;

/// A position in a list. It is non-zero so that `Option<Index>` is no larger, as logs can hold
/// millions of entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Index(NonZeroU32);

impl Index {
    pub fn new(position: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(position as u32))
    }

    pub fn get(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// A variant's name is that of the same kind of event in a trace, if a trace has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Kind {
    WorkerAssigned,
    #[strum(serialize = "worker_assigned")]
    WorkerReassigned,
    WorkerUnassigned,
    WorkerFailed,
    AssignmentSendFailed,
    SupervisorAbsent,
    SupervisorPresent,
    Banned,
    Resumed,
    Released,
    JobKilled,
    NimbusStarted,
    LeadershipLost,
    LeadershipRegained,
    /// Not an event: a worker is found where it was assigned earlier.
    InPlace,
    /// Not an event: a supervisor is found to be absent still.
    StillAbsent,
    /// Not an event: a supervisor gives the first sign of life since its last symptom.
    Seen,
}

impl Kind {
    pub fn is_event(self) -> bool {
        !matches!(self, Self::InPlace | Self::StillAbsent | Self::Seen)
    }

    /// Whether the entry shows that something was wrong then, or just before.
    pub fn is_symptom(self) -> bool {
        use Kind::*;
        matches!(
            self,
            WorkerFailed
                | AssignmentSendFailed
                | SupervisorAbsent
                | StillAbsent
                | SupervisorPresent
                | Banned
                | LeadershipLost
                | LeadershipRegained
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LogEntry {
    pub at: LogTime,
    pub kind: Kind,
    pub supervisor: Option<Index>,
    /// The worker's port; 0 unless the entry is about a worker in a known slot.
    pub port: u16,
    pub topology: Option<Index>,
    pub worker: Option<Index>,
    /// The worker's first executor.
    pub executor: u32,
    /// The supervisor that a reassigned worker had before, if known.
    pub from: Option<Index>,
}

impl LogEntry {
    pub fn new(at: LogTime, kind: Kind, supervisor: Option<Index>) -> Self {
        Self {
            at,
            kind,
            supervisor,
            port: 0,
            topology: None,
            worker: None,
            executor: 0,
            from: None,
        }
    }
}

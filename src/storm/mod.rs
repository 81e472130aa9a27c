//! Storm's daemons as state machines.
//!
//! Each takes an input and the time, appends its outputs to a list, and says when it next wants to
//! wake. None of them knows the queue or another actor: the world routes between them.

mod curator;
pub(crate) mod nimbus;
pub(crate) mod supervisor;
mod worker;

use smallvec::SmallVec;

use crate::context::RunContext;
use crate::faults::Faults;
use crate::sim::{Time, WorkerRef};

/// Some of one supervisor's workers. Storm gives a supervisor four slots unless told otherwise.
type Workers = SmallVec<WorkerRef, 4>;

/// What an actor may read while it handles an input.
#[derive(Clone, Copy)]
pub(crate) struct Env<'a> {
    pub now: Time,
    pub run: &'a RunContext<'a>,
    pub faults: &'a Faults<'a>,
}

/// All that Nimbus has assigned to one supervisor. Nimbus makes these, and others only read them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SupervisorAssignments {
    /// Rises with every change.
    version: u64,
    /// Each used port, with its worker.
    slots: SmallVec<(u8, WorkerRef), 4>,
}

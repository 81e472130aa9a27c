//! A supervisor's work for Nimbus: getting its assignments, running workers, relaying heartbeats.

mod agent;
mod delivery;
mod download;
mod launch;
mod processes;
mod relay;
mod storm_worker;

pub(super) use agent::Agent;

use smallvec::SmallVec;

use crate::net::{CallPlan, Repeater};
use crate::sim::{Span, Time, WorkerRef};

/// Some of one supervisor's workers. Storm gives it four slots unless told otherwise.
type Workers = SmallVec<[WorkerRef; 4]>;

/// A call to Nimbus first asks who the leader is. The limit is `storm.thrift.socket.timeout.ms`.
const NIMBUS_CALL: CallPlan = CallPlan { round_trips: 2, timeout: Span::from_secs(600) };

/// A repeater that had nothing to carry matters only for whether it is stalled now, which no longer
/// depends on what it did twice its timeout ago. So that much of its past is all that is played.
fn forget_idle_past(repeater: &mut Repeater, now: Time) {
    let from = now - NIMBUS_CALL.timeout * 2;
    if repeater.next_timer() < from && !repeater.wire.link.is_clean() {
        repeater.restart(from);
    }
}

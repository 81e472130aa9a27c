//! What in a round's news speaks against a node.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::scheduler::{Death, Round};
use crate::sim::{NodeId, RackId, StrikeCause, SupervisorId};

/// One piece of evidence.
pub(super) struct Sign {
    pub supervisor: SupervisorId,
    pub node: NodeId,
    pub rack: RackId,
    pub cause: StrikeCause,
    /// Whether the node's link could be the cause, so that its rack is in question too.
    pub could_be_network: bool,
    /// Whether the supervisor went or all its workers died, as in a restart. Loss takes a few.
    pub could_be_restart: bool,
}

/// Supervisors that went, workers that died, and sends that failed. `relayed` tells for each job
/// whether its heartbeats go through the supervisor.
pub(super) fn read(round: &Round<'_>, relayed: &[bool]) -> Vec<Sign> {
    let sign = |supervisor, cause, could_be_network| {
        let node = round.cluster().host_of(supervisor);
        let rack = round.cluster().node(node).rack;
        let could_be_restart = cause == StrikeCause::Absent
            || (cause == StrikeCause::BadSlot && round.workers_on(supervisor).next().is_none());
        Sign { supervisor, node, rack, cause, could_be_network, could_be_restart }
    };
    let gone = round.changes().iter().filter(|change| change.now.is_none());
    let absences = gone.map(|change| sign(change.supervisor, StrikeCause::Absent, true));

    let by_job = round.deaths().chunk_by(|a, b| a.job == b.job);
    let deaths = by_job.filter(|deaths| !follow_the_job(round, deaths)).flatten();
    let deaths = deaths.map(|death| death.slot.supervisor).sorted().dedup().map(|supervisor| {
        // One message carries all of a supervisor's heartbeats, so a survivor vouches for the link.
        let link_works = round.workers_on(supervisor).any(|(_, job)| relayed[job.index()]);
        sign(supervisor, StrikeCause::BadSlot, !link_works)
    });

    let failures = round.send_failures().iter();
    let sends = failures.map(|&(supervisor, _)| sign(supervisor, StrikeCause::SendFailure, true));
    absences.chain(deaths).chain(sends).collect()
}

/// Whether one job's deaths are on most of its nodes and in several racks, as when its own code
/// crashes or a barrier times out.
fn follow_the_job(round: &Round<'_>, deaths: &[Death]) -> bool {
    if deaths.iter().map(|death| death.rack).all_equal() {
        return false;
    }
    let mut nodes: BTreeSet<_> = deaths.iter().map(|death| death.node).collect();
    let with_a_death = nodes.len();
    nodes
        .extend(round.slots_of(deaths[0].job).map(|slot| round.cluster().host_of(slot.supervisor)));
    2 * with_a_death > nodes.len()
}

//! A script in `storm.health.check.dir` that pings other hosts over the node's own link.

use crate::net::{Link, Wire};
use crate::scenario::HealthCheck;
use crate::sim::{NodeId, Purpose, Span, SupervisorId, Time};
use crate::storm::Env;

/// A supervisor runs its scripts this long after its start, and after their last run.
const CHECK_PAUSE: Span = Span::from_secs(30);
/// How often a restart guard tries the script.
pub(super) const GUARD_EVERY: Span = Span::from_secs(5);
const PROBE_EVERY: Span = Span::from_millis(10);
/// `storm.health.check.timeout.ms`.
const TIMEOUT: Span = Span::from_secs(5);

/// The time from one result to the next.
pub(super) fn period(check: &HealthCheck) -> Span {
    CHECK_PAUSE + PROBE_EVERY * i64::from(check.probes)
}

/// The master is always a target, so the check passes while the path to it is clean.
pub(super) fn could_fail(env: Env<'_>, node: NodeId) -> bool {
    !link_to(env, node, None).is_clean()
}

/// Runs the script now.
pub(super) fn passes(env: Env<'_>, check: &HealthCheck, supervisor: SupervisorId) -> bool {
    let cluster = &env.run.setup.cluster;
    let (node, nodes) = (cluster.host_of(supervisor), cluster.nodes().len() as u64);
    let mut random = env.run.key(Purpose::HealthCheckTargets, node.0).stream();
    let others = (1..u64::from(check.targets).min(nodes))
        .map(|_| Some(NodeId(((u64::from(node.0) + 1 + random.below(nodes - 1)) % nodes) as u32)));
    let key = env.run.key(Purpose::HealthCheck, supervisor.0);
    let mut wire =
        Wire::new(Link::default(), key.incarnation(env.now.elapsed().micros() as u64), false);
    let mut lossy = 0;
    for target in [None].into_iter().chain(others) {
        wire.set_link(link_to(env, node, target));
        let sent_at = |probe: u32| -> Time { env.now + PROBE_EVERY * i64::from(probe) };
        let lost = (0..check.probes).filter(|&probe| !wire.answers_ping(sent_at(probe), TIMEOUT));
        let lost = lost.count() as f64 / f64::from(check.probes);
        if lost < check.loss.0 {
            return true;
        }
        lossy += u32::from(lost < 1.0);
    }
    check.skip_silent && lossy < 2
}

/// The path to another node, or to the master.
fn link_to(env: Env<'_>, node: NodeId, target: Option<NodeId>) -> Link {
    let far_end = match target {
        Some(target) => env.faults.node(target).link.reversed(),
        None => env.faults.nimbus().link.clone(),
    };
    env.faults.node(node).link.then(&far_end)
}

//! Events and faults in plain words. Names are as the user wrote them, and need escaping.

use itertools::Itertools;

use super::subjects::{Subjects, place_on_node};
use crate::report::text::{count, duration, number, percent};
use crate::scenario::{Crash, Effect, Master, Range, Setup, Share, Target};
use crate::sim::{
    BarrierKind, BarrierResult, Event, ExitCause, FailureCause, Slot, StrikeCause, SupervisorId,
    Time, UnassignCause,
};

/// A time to the millisecond, in a form that a scenario or a flag takes: `1h07m12.500s`.
pub fn clock(at: Time) -> String {
    let sign = if at < Time::ZERO { "-" } else { "" };
    let millis = at.elapsed().micros().unsigned_abs() / 1000;
    let (days, hours, minutes) =
        (millis / 86_400_000, millis / 3_600_000 % 24, millis / 60_000 % 60);
    let seconds = (millis % 60_000) as f64 / 1000.0;
    match (days, hours, minutes) {
        (0, 0, 0) => format!("{sign}{seconds:.3}s"),
        (0, 0, _) => format!("{sign}{minutes}m{seconds:06.3}s"),
        (0, _, _) => format!("{sign}{hours}h{minutes:02}m{seconds:06.3}s"),
        _ => format!("{sign}{days}d{hours:02}h{minutes:02}m{seconds:06.3}s"),
    }
}

/// `node-3`, `node-3:6701`, or `node-3#2` for the second of several supervisors.
pub fn place(supervisor: SupervisorId, port: Option<u8>, setup: &Setup) -> String {
    let mut name = setup.cluster.node(setup.cluster.host_of(supervisor)).name.clone();
    name.extend(place_on_node(supervisor, setup).map(|place| format!("#{place}")));
    name.extend(port.map(|port| format!(":{}", Slot { supervisor, port }.port_number())));
    name
}

pub fn event(event: &Event, setup: &Setup) -> String {
    use Event::*;
    let who = Subjects::of(event, setup);
    let place = match (who.supervisor, who.node, who.fault) {
        (Some(supervisor), ..) => place(supervisor, who.slot.map(|slot| slot.port), setup),
        (_, Some(node), _) => setup.cluster.node(node).name.clone(),
        (_, _, Some(fault)) => target(&setup.faults[fault as usize].target, setup),
        _ => String::new(),
    };
    let job = who.jobs.first().map_or("", |job| &setup.jobs[job.index()].name);
    let worker = who.worker.map(|it| format!("{job} worker {}", it.id)).unwrap_or_default();
    match *event {
        FaultStarted { fault, loss, .. } => {
            let settings = &setup.faults[fault as usize];
            let what = match loss {
                Some((out, inbound)) if out == inbound => format!("{} packet loss", percent(out)),
                Some((out, inbound)) => {
                    format!("packet loss of {} out and {} in", percent(out), percent(inbound))
                }
                None => effect(&settings.effect),
            };
            let background = if settings.background { " (background)" } else { "" };
            format!("{} hits {place}: {what}{background}", setup.fault_key(fault as usize))
        }
        FaultEnded { fault, .. } => {
            format!("{} leaves {place}", setup.fault_key(fault as usize))
        }
        LinkDown { fault, .. } => format!("faults.{fault} cuts the link of {place}"),
        LinkUp { fault, .. } => format!("faults.{fault} restores the link of {place}"),
        NodeAdded { .. } => format!("{place} joins the cluster"),
        NodeRemoved { .. } => format!("{place} leaves the cluster"),
        SupervisorDisconnected { .. } => format!("{place} loses its connection to ZooKeeper"),
        SupervisorAbsent { .. } => format!("{place} is absent: its znode is gone"),
        SupervisorPresent { .. } => format!("{place} is present"),
        SupervisorExited { cause, .. } => format!("the supervisor of {place} {}", exit(cause)),
        SupervisorStarted { .. } => format!("the supervisor of {place} starts"),
        WorkerAssigned { from: None, .. } => format!("{worker} is assigned to {place}"),
        WorkerAssigned { from: Some(from), .. } => {
            let from = self::place(from.supervisor, Some(from.port), setup);
            format!("{worker} moves from {from} to {place}")
        }
        WorkerUnassigned { cause, .. } => format!("{worker} loses {place}: {}", unassigned(cause)),
        AssignmentSendFailed { .. } => format!("Nimbus cannot send {place} its assignment"),
        LaunchFailed { .. } => format!("{worker} fails to launch on {place}"),
        WorkerStarted { restart: false, .. } => format!("{worker} starts on {place}"),
        WorkerStarted { .. } => format!("{worker} restarts on {place}"),
        WorkerExited { cause, .. } => format!("{worker} on {place} {}", exit(cause)),
        WorkerFailed { cause, .. } => format!("{worker} on {place} has failed: {}", failure(cause)),
        JobSubmitted { workers, .. } => {
            format!("{job} is submitted with {}", count(workers as usize, "worker"))
        }
        JobScaled { workers, .. } => format!("{job} now has {}", count(workers as usize, "worker")),
        JobThroughput { share, all_run, .. } => {
            let missing = if all_run { "" } else { ", and lacks a worker" };
            format!("{job} processes {} of its input{missing}", percent(share))
        }
        JobWhole { .. } => format!("{job} is healthy"),
        JobDisrupted { .. } => format!("{job} is down"),
        JobCompleted { .. } => format!("{job} has finished its work"),
        JobKilled { .. } => format!("{job} is killed"),
        JobFailed { .. } => format!("{job} reaches a restart limit, and stays down"),
        JobMasterStarted { count: 0, .. } => format!("the master of {job} starts"),
        JobMasterStarted { .. } => format!("the master of {job} restarts"),
        JobMasterExited { cause, .. } => format!("the master of {job} {}", exit(cause)),
        BarrierDone { barrier, result, workers, waited, .. } => {
            let barrier = if barrier == BarrierKind::Init { "init" } else { "default" };
            let result = match result {
                BarrierResult::Success => "passes",
                BarrierResult::TimedOut => "times out at",
                BarrierResult::JobFaulty => "is sent back from",
            };
            let (workers, waited) = (count(workers as usize, "worker"), duration(waited.seconds()));
            format!("{job} {result} the {barrier} barrier: {workers} waited {waited} in all")
        }
        WorkLost { work, .. } => format!("{job} must redo {} of work", duration(work.seconds())),
        NimbusStopped => "Nimbus stops, and loses its blacklist".to_owned(),
        NimbusStarted => "Nimbus starts".to_owned(),
        Strike { cause, score, needed, .. } => {
            format!("{place} scores {} of {}: {}", number(score), number(needed), strike(cause))
        }
        Banned { .. } => format!("{place} is banned"),
        Resumed { .. } => format!("{place} is no longer banned"),
        Released { .. } => format!("{place} is released, since jobs lack room"),
    }
}

fn exit(cause: ExitCause) -> &'static str {
    match cause {
        ExitCause::Crashed => "crashes",
        ExitCause::Killed => "is stopped",
        ExitCause::Completed => "finishes",
        ExitCause::SessionLost => "exits: its ZooKeeper session is gone",
        ExitCause::RetriesExhausted => "exits: a ZooKeeper call failed on every try",
        ExitCause::Replaced => "exits: it no longer has a place in the job",
        ExitCause::BarrierTimeout => "exits: it waited too long at a barrier",
        ExitCause::LimitReached => "exits: it reached a restart limit",
        ExitCause::JobMissing => "exits: the job's znodes did not appear",
        ExitCause::Error => "exits: the job's code failed",
        ExitCause::NodeExists => "exits: a create that it tried again found its own znode",
        ExitCause::DownloadWithdrawn => "exits: an assignment was withdrawn in mid-download",
        ExitCause::NimbusUnreachable => "exits: it could not reach Nimbus for a download",
        ExitCause::HealthCheck => "exits: its health check failed",
    }
}

fn unassigned(cause: UnassignCause) -> &'static str {
    match cause {
        UnassignCause::Dead => "Nimbus takes it for dead",
        UnassignCause::Evicted => "it is evicted",
        UnassignCause::Repacked => "Nimbus spreads the job anew",
        UnassignCause::Preempted => {
            "its job is evicted for one of higher priority, or an older one"
        }
        UnassignCause::Unwanted => "it is no longer wanted",
    }
}

fn failure(cause: FailureCause) -> &'static str {
    match cause {
        FailureCause::MarkerGone => "its znode is gone",
        FailureCause::LaunchTimeout => "no word of it came within the launch timeout",
        FailureCause::HeartbeatTimeout => "its heartbeats stopped",
    }
}

fn strike(cause: StrikeCause) -> &'static str {
    match cause {
        StrikeCause::Absent => "absent from ZooKeeper",
        StrikeCause::BadSlot => "a bad slot",
        StrikeCause::SendFailure => "an assignment could not be sent",
        StrikeCause::Rack => "other nodes of its rack are failing",
        StrikeCause::Fault => "a fault is on it",
    }
}

pub fn target(target: &Target, setup: &Setup) -> String {
    const NAMED: usize = 5;
    let list = |names: &mut dyn ExactSizeIterator<Item = &str>| {
        let more = names.len().saturating_sub(NAMED);
        let named = names.take(NAMED).join(", ");
        if more == 0 { named } else { format!("{named} and {more} more") }
    };
    match target {
        Target::Nodes(nodes) => list(&mut nodes.iter().map(|&n| &*setup.cluster.node(n).name)),
        Target::Jobs(jobs) => list(&mut jobs.iter().map(|job| &*setup.jobs[job.index()].name)),
        Target::Share(share) => format!("{} of the nodes", Share(*share)),
        Target::Master(Master::Nimbus) => "Nimbus".to_owned(),
        Target::Master(Master::ZooKeeper) => "ZooKeeper".to_owned(),
        Target::Master(Master::All) => "the master host".to_owned(),
    }
}

pub fn effect(effect: &Effect) -> String {
    let share = |range: &Range<f64>| Range { low: Share(range.low), high: Share(range.high) };
    match effect {
        Effect::Loss { outbound, inbound, burst } => {
            let bursts = burst.map(|burst| format!(" in bursts of {burst}")).unwrap_or_default();
            match (share(outbound), inbound.as_ref().map(share)) {
                (both, None) => format!("{both} packet loss{bursts}"),
                (out, Some(inbound)) => {
                    format!("packet loss of {out} out and {inbound} in{bursts}")
                }
            }
        }
        Effect::Latency(delay) => format!("{delay} of latency each way"),
        Effect::Crash(Crash::Node) => "the host crashes".to_owned(),
        Effect::Crash(Crash::Supervisor) => "the supervisor crashes".to_owned(),
        Effect::Crash(Crash::Worker) => "workers crash".to_owned(),
        Effect::Crash(Crash::JobMaster) => "the job master crashes".to_owned(),
        Effect::Crash(Crash::Nimbus | Crash::ZooKeeper) => "the service crashes".to_owned(),
        Effect::Pause => "processes freeze".to_owned(),
        Effect::Drain => "an operator drains".to_owned(),
        Effect::Rebalance => "an operator rebalances".to_owned(),
        Effect::Stall => "work stalls".to_owned(),
        Effect::LaunchFailure(range) => format!("{} of launches fail", share(range)),
        Effect::SendFailure(range) => format!("{} of assignment sends fail", share(range)),
        Effect::LoseSlots(slots) => format!("{} lost", count(*slots as usize, "slot")),
        Effect::LoseHeartbeats => "worker heartbeats are lost".to_owned(),
        Effect::Flap { up, down, independent } => {
            let each = if *independent { ", each target by itself" } else { "" };
            format!("the link is down for {down} and up for {up}{each}")
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sim::Span;

    proptest! {
        #![proptest_config(crate::sim::seeded_cases(256))]

        #[test]
        fn a_shown_time_reads_back_as_itself(millis in 0..300_000_000_000_i64, shift in 0..32) {
            let span = Span::from_millis(millis >> shift);
            prop_assert_eq!(clock(Time::at(span)).parse(), Ok(span));
        }
    }
}

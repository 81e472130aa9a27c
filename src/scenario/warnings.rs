//! Settings that are valid but probably not meant.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::error::quoted;
use super::{
    Arm, Blacklist, Crash, Effect, Fault, Job, Node, Protocol, Resources, Scheduler, Setup,
    StrategyName, Target, Timing,
};
use crate::sim::{Span, Time};

/// The warnings of every arm, each once. One that an arm's overrides cause names the arm.
pub(super) fn of_arms(base: &Setup, arms: &[Arm]) -> Vec<String> {
    let general = of_setup(base);
    let each = arms
        .iter()
        .flat_map(|arm| of_setup(&arm.setup).into_iter().map(move |warning| (arm, warning)));
    each.map(|(arm, warning)| {
        if general.contains(&warning) { warning } else { format!("arm {}: {warning}", arm.name) }
    })
    .unique()
    .collect()
}

fn of_setup(setup: &Setup) -> Vec<String> {
    let mut warnings = of_settings(&setup.blacklist, &setup.timing);
    warnings.extend(of_rival(&setup.blacklist, setup.cluster.supervisor_count()));
    warnings.extend(of_jobs(setup));
    warnings.extend(of_faults(setup));
    warnings
}

/// The warnings that need no cluster, jobs or faults.
fn of_settings(blacklist: &Blacklist, timing: &Timing) -> Vec<String> {
    let mut warnings = Vec::new();
    let Blacklist { tolerance_time, tolerance_count, resume_time, .. } = *blacklist;
    let round = timing.monitor_every;
    if blacklist.strategy.is_storm() {
        let window = tolerance_time / round;
        if window < tolerance_count.into() {
            let except = if blacklist.send_failures && window > 0 {
                " for absences or bad slots"
            } else {
                ""
            };
            warnings.push(format!(
                "the blacklist can never ban{except}: a tolerance_time of {tolerance_time} holds {window} rounds of {round}, fewer than the tolerance_count of {tolerance_count}; raise tolerance_time or lower tolerance_count"
            ));
        }
        if resume_time < round {
            warnings.push(format!(
                "a ban never ends, so banned nodes never resume: a resume_time of {resume_time} is less than one round of {round}; raise it to {round} or more"
            ));
        }
    }
    if timing.launch_timeout <= timing.worker_start.high {
        warnings.push(format!(
            "a launch_timeout of {} runs out before a worker has started, which takes {}; raise launch_timeout",
            timing.launch_timeout, timing.worker_start
        ));
    }
    // A server grants from 2 to 20 of its ticks.
    let granted = Span::from_secs(4)..=Span::from_secs(40);
    for (key, session) in [
        ("supervisor_session", timing.supervisor_session),
        ("worker_session", timing.worker_session),
    ] {
        if !granted.contains(&session) {
            warnings.push(format!(
                "a {key} of {session} is simulated as it stands, but a ZooKeeper with the usual tick of 2s grants 4s to 40s; if yours does, set timing.{key} to {}",
                session.clamp(*granted.start(), *granted.end())
            ));
        }
    }
    warnings
}

/// Why a rival strategy can never ban with these settings, if it cannot.
fn of_rival(blacklist: &Blacklist, supervisors: usize) -> Option<String> {
    let Blacklist { strategy, backoff, damping, .. } = *blacklist;
    let why = match strategy {
        StrategyName::Backoff if backoff.max_banned.of(supervisors) == 0 => format!(
            "a max_banned of {} is less than one of the {supervisors} supervisors; raise it",
            backoff.max_banned
        ),
        StrategyName::Damping if damping.ceiling() <= damping.suppress.into() => {
            format!(
                "its penalty stops at {:.0}, which is not above a suppress of {}; lower that or raise max_time",
                damping.ceiling(),
                damping.suppress
            )
        }
        _ => return None,
    };
    Some(format!("the blacklist can never ban: {why}"))
}

/// One warning for all the `items` that it concerns.
fn about(mut items: impl Iterator<Item = String>, what: &str) -> Option<String> {
    let first = items.next()?;
    Some(match items.count() {
        0 => format!("{first} {what}"),
        more => format!("{first} (and {more} more) {what}"),
    })
}

fn of_jobs(setup: &Setup) -> impl Iterator<Item = String> {
    let nodes = if setup.jobs.is_empty() { &[] } else { setup.cluster.nodes() };
    let slots: u64 =
        nodes.iter().map(|node| u64::from(node.slots) * u64::from(node.supervisors)).sum();
    let end = Time::at(setup.duration);
    let jobs = |concerned: &dyn Fn(&Job) -> bool, what: &str| {
        about(
            setup
                .jobs
                .iter()
                .filter(|job| concerned(job))
                .map(|job| format!("job {}", quoted(&job.name))),
            what,
        )
    };
    let too_many = |job: &Job| u64::from(job.workers) > slots;
    let more_than_slots =
        format!("can never fit: it has more workers than the cluster's {slots} slots");
    let mut warnings = match setup.scheduler {
        Scheduler::Even => [
            jobs(&|job| too_many(job) && job.protocol != Protocol::Storm, &more_than_slots),
            jobs(
                &|job| too_many(job) && job.protocol == Protocol::Storm,
                &format!("{more_than_slots}, so its executors share the workers that fit"),
            ),
        ],
        Scheduler::ResourceAware => {
            let (fits_one, fits_all) = (fits_some_of(nodes), fits_whole_on(nodes));
            [
                jobs(
                    &|job| !fits_one(job.demand),
                    "can never fit: no supervisor has the cpu and memory for one of its workers",
                ),
                jobs(
                    &|job| fits_one(job.demand) && !fits_all(job),
                    "can never fit: the supervisors lack the slots, cpu or memory for its workers, and the resource-aware scheduler places all of a job's workers or none",
                ),
            ]
        }
    };
    if warnings == [None, None] {
        warnings[0] = of_crowding(setup, nodes, slots);
    }
    let late = jobs(
        &|job| job.submit_at >= Some(end),
        "is submitted after the run ends; lengthen duration",
    );
    warnings.into_iter().chain([late]).flatten()
}

/// Why the jobs that run from start to end cannot all have their workers, if totals show it.
fn of_crowding(setup: &Setup, nodes: &[Node], slots: u64) -> Option<String> {
    let lasting = setup
        .jobs
        .iter()
        .filter(|job| job.submit_at.is_none() && job.kill_at.is_none() && job.work.is_none());
    let workers: u64 = lasting.clone().map(|job| u64::from(job.workers)).sum();
    let need = lasting.fold(Resources::default(), |sum, job| sum + job.demand * job.workers);
    let have =
        nodes.iter().fold(Resources::default(), |sum, it| sum + it.capacity * it.supervisors);
    let why = if workers > slots {
        format!("they have {workers} workers, and the cluster has {slots} slots")
    } else if setup.scheduler == Scheduler::ResourceAware && !have.covers(need) {
        format!(
            "they need {} cpu and {} memory, and the cluster has {} and {}",
            need.cpu, need.memory, have.cpu, have.memory
        )
    } else {
        return None;
    };
    Some(format!("the jobs can never fit together: {why}"))
}

/// Tells whether idle `nodes` have the slots and capacity for all of a job's workers.
fn fits_whole_on(nodes: &[Node]) -> impl Fn(&Job) -> bool {
    let mut supervisors_by_size = BTreeMap::new();
    for node in nodes {
        *supervisors_by_size.entry((node.capacity, node.slots)).or_insert(0) += node.supervisors;
    }
    move |job| {
        let mut room = 0;
        supervisors_by_size.range((job.demand, 0)..).rev().any(|(&(capacity, slots), count)| {
            room += capacity.holds(job.demand, slots) * count;
            room >= job.workers
        })
    }
}

/// Tells whether any of `nodes` has the capacity for a demand, without going through them each time.
fn fits_some_of(nodes: &[Node]) -> impl Fn(Resources) -> bool {
    // For each size of CPU, the most memory that comes with at least that much.
    let mut memory_by_cpu = BTreeMap::new();
    let mut most = 0;
    for capacity in nodes.iter().map(|node| node.capacity).sorted_by_key(|it| Reverse(it.cpu)) {
        most = capacity.memory.max(most);
        memory_by_cpu.insert(capacity.cpu, most);
    }
    move |demand| {
        memory_by_cpu.range(demand.cpu..).next().is_some_and(|(_, &most)| demand.memory <= most)
    }
}

impl Setup {
    /// The key of an entry of `faults`, in which the actions follow the file's own faults.
    pub(crate) fn fault_key(&self, index: usize) -> String {
        match self.faults[..=index].iter().filter(|fault| fault.is_action()).count() {
            0 => format!("faults.{index}"),
            actions => format!("actions.{}", actions - 1),
        }
    }
}

fn of_faults(setup: &Setup) -> impl Iterator<Item = String> {
    let faults = |concerned: &dyn Fn(&Fault) -> bool, what: &str| {
        let concerned = setup.faults.iter().enumerate().filter(|(_, fault)| concerned(fault));
        about(concerned.map(|(index, _)| setup.fault_key(index)), what)
    };
    let has = |protocol| setup.jobs.iter().any(|job| job.protocol == protocol);
    let (has_storm, has_twister2) = (has(Protocol::Storm), has(Protocol::Twister2));
    let hits = |fault: &Fault, protocol, anywhere| match &fault.target {
        Target::Jobs(jobs) => jobs.iter().any(|job| setup.jobs[job.index()].protocol == protocol),
        _ => anywhere,
    };
    let ends_too_late = |fault: &Fault| {
        let seen = !setup.jobs.is_empty() && !fault.background && fault.at.low < setup.duration;
        seen && fault
            .length
            .is_some_and(|length| fault.at.high + length.high + setup.stable_for >= setup.duration)
    };
    let piles_up = |fault: &Fault| {
        let momentary = matches!(fault.effect, Effect::Crash(Crash::Worker | Crash::JobMaster));
        fault.every.is_some() && fault.length.is_none() && !momentary
    };
    [
        faults(&|fault| fault.at.low >= setup.duration, &format!("starts after the run ends at {}, so it has no effect; lengthen duration", setup.duration)),
        faults(&ends_too_late, &format!("ends too late to see recovery, which needs {} (stable_for) before the run ends; lengthen duration", setup.stable_for)),
        faults(&piles_up, "repeats but never ends, so its repeats pile up; give it a length with `for`"),
        faults(&|fault| fault.effect == Effect::LoseHeartbeats && !hits(fault, Protocol::Storm, has_storm), "has no effect: only jobs with `protocol: storm` send heartbeats"),
        faults(&|fault| fault.effect == Effect::Stall && setup.jobs.is_empty(), "has no effect: there is no job to stall"),
        faults(&|fault| fault.effect == Effect::Crash(Crash::JobMaster) && !hits(fault, Protocol::Twister2, has_twister2), "has no effect: only jobs with `protocol: twister2` have a job master"),
    ]
    .into_iter()
    .flatten()
}

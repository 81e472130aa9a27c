//! From the file as written to a [`Setup`]: defaults filled in, names looked up, values checked.

mod actions;
mod checker;
mod cluster;
mod faults;
mod jobs;
mod names;
mod settings;

use std::sync::Arc;

pub(super) use checker::Checker;
pub(super) use cluster::Hosts;
pub(super) use names::generated_name;

use super::file::File;
use super::{
    Cluster, Fault, Network, OrdinaryDay, Scheduler, Setup, StrategyName, did_you_mean, limits,
};
use crate::sim::Span;

/// Builds the cluster, if it is sound.
pub(super) fn hosts(file: &File, checker: &mut Checker<'_>) -> Option<Hosts> {
    let example = "{ racks: 4, nodes_per_rack: 5, slots: 4 }";
    let entry = checker.require("cluster", "cluster", file.cluster.as_ref(), example)?;
    cluster::resolve(entry, checker)
}

/// Checks everything but the cluster. The result means nothing if a diagnostic was added.
pub(super) fn setup(file: &File, hosts: Option<&Hosts>, checker: &mut Checker<'_>) -> Setup {
    setup_and_days(file, hosts, checker).0
}

/// The same, with the `ordinary_days`, which name the same nodes and jobs.
pub(super) fn setup_and_days(
    file: &File,
    hosts: Option<&Hosts>,
    checker: &mut Checker<'_>,
) -> (Setup, Vec<OrdinaryDay>) {
    let duration = checker.require("duration", "duration", file.duration, "3h");
    let stable_for = file.stable_for.unwrap_or(Span::from_secs(600));
    match duration {
        Some(duration) if duration > limits::DURATION => {
            checker.refuse("duration", format!("over the limit of {}; shorten it", limits::DURATION));
        }
        Some(duration) if duration <= stable_for && !checker.is_unread("stable_for") => checker.refuse(
            "duration",
            format!("a run of {duration} cannot show a job stable for {stable_for}; lengthen `duration` or shorten `stable_for`"),
        ),
        _ => {}
    }
    settings::check(file, checker);
    let jobs = jobs::resolve(file, hosts, checker);
    let mut faults = faults::resolve("faults", &file.faults, hosts, &jobs, duration, checker);
    faults.extend(actions::resolve(&file.actions, hosts, &jobs, checker));
    let mut days = Vec::new();
    checker.within("ordinary_days", file.ordinary_days.len() as u64, limits::ARMS, "days");
    for (name, day) in file.ordinary_days.iter().take(limits::ARMS as usize) {
        checker.name("ordinary_days", name);
        if day.faults.is_empty() && !OrdinaryDay::BUILT_IN.contains(&name.as_str()) {
            let advice = did_you_mean(name, OrdinaryDay::BUILT_IN);
            checker.refuse(
                &format!("ordinary_days.{name}"),
                format!("has no faults, and removes no built-in day; {advice}"),
            );
        }
        let key = format!("ordinary_days.{name}.faults");
        let faults = faults::resolve(&key, &day.faults, hosts, &jobs, duration, checker);
        let faults = faults.into_iter().map(|fault| Fault { background: true, ..fault }).collect();
        days.push(OrdinaryDay { name: name.clone(), faults, worker_start: day.worker_start });
    }
    let no_cluster = || Arc::new(Cluster::new(Vec::new(), Vec::new()));
    let setup = Setup {
        duration: duration.unwrap_or_default(),
        stable_for,
        cluster: hosts.map_or_else(no_cluster, |hosts| Arc::clone(&hosts.cluster)),
        jobs: jobs.list,
        faults,
        blacklist: file.blacklist.clone(),
        timing: file.timing.clone(),
        zookeeper: file.zookeeper.clone(),
        health_check: file.health_check,
        scheduler: file.scheduler.unwrap_or(match file.blacklist.strategy {
            StrategyName::ResourceAware => Scheduler::ResourceAware,
            _ => Scheduler::Even,
        }),
        network: Network {
            congestion: file.network.congestion.unwrap_or_default(),
            rtt_cache: file
                .network
                .rtt_cache
                .unwrap_or(file.zookeeper.runs_storm_routine(&file.timing)),
        },
    };
    (setup, days)
}

//! The stretch of a log that one scenario replays.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::{Index, Kind, LogEntry};
use crate::import::LogTime;
use crate::scenario::Timing;
use crate::sim::Span;

/// Symptoms with no long quiet between them.
#[derive(Clone, Copy)]
pub(super) struct Incident {
    pub first: LogTime,
    pub last: LogTime,
    pub symptoms: usize,
}

/// A log's incidents, in order.
pub(super) fn incidents(entries: &[LogEntry], quiet: Span) -> Vec<Incident> {
    let mut incidents: Vec<Incident> = Vec::new();
    for &LogEntry { at, .. } in entries.iter().filter(|entry| entry.kind.is_symptom()) {
        match incidents.last_mut().filter(|incident| at.0 - incident.last.0 < quiet) {
            Some(incident) => {
                *incident = Incident { last: at, symptoms: incident.symptoms + 1, ..*incident }
            }
            None => incidents.push(Incident { first: at, last: at, symptoms: 1 }),
        }
    }
    incidents
}

/// The entries from `from` to `to`, both included.
pub(super) fn between(entries: &[LogEntry], from: LogTime, to: LogTime) -> &[LogEntry] {
    let rest = &entries[entries.partition_point(|entry| entry.at < from)..];
    &rest[..rest.partition_point(|entry| entry.at <= to)]
}

pub(super) fn count(entries: &[LogEntry], kind: Kind) -> usize {
    entries.iter().filter(|entry| entry.kind == kind).count()
}

/// The supervisors that were at fault, apart from the `replaced` ones, and those
/// left out as a stray worker's crash.
///
/// One dead worker and nothing else counts as a stray crash, unless nothing worse happened
/// anywhere.
pub(super) fn suspects(
    entries: &[LogEntry],
    replaced: &BTreeSet<Index>,
) -> (BTreeSet<Index>, BTreeSet<Index>) {
    let mut evidence = BTreeMap::new();
    for entry in entries.iter().filter(|entry| entry.kind.is_symptom()) {
        if let Some(supervisor) = entry.supervisor.filter(|it| !replaced.contains(it)) {
            *evidence.entry(supervisor).or_insert(0_usize) +=
                if entry.kind == Kind::WorkerFailed { 1 } else { 2 };
        }
    }
    let needed = evidence.values().max().map_or(0, |&most| most.min(2));
    evidence.keys().partition(|supervisor| evidence[supervisor] >= needed)
}

/// One topology as a scenario's job.
#[derive(Default)]
pub(super) struct Layout {
    /// The most workers that the topology had.
    pub workers: usize,
    /// The supervisor of each worker when the incident began, or when it was first assigned.
    pub placement: BTreeMap<Index, Index>,
}

/// The topologies that were alive at some time from `start` to the last of `entries`.
pub(super) fn layouts(entries: &[LogEntry], start: LogTime) -> BTreeMap<Index, Layout> {
    let mut layouts: BTreeMap<Index, Layout> = BTreeMap::new();
    for entry in entries {
        let Some(topology) = entry.topology else { continue };
        let before = entry.at < start;
        let (Some(worker), Some(supervisor)) = (entry.worker, entry.supervisor) else {
            if entry.kind == Kind::JobKilled && before {
                layouts.remove(&topology);
            }
            continue;
        };
        let layout = layouts.entry(topology).or_default();
        match entry.kind {
            Kind::WorkerAssigned | Kind::InPlace => _ = layout.placement.insert(worker, supervisor),
            Kind::WorkerReassigned if before => _ = layout.placement.insert(worker, supervisor),
            Kind::WorkerUnassigned if before => _ = layout.placement.remove(&worker),
            _ => {}
        }
        layout.workers =
            if before { layout.placement.len() } else { layout.workers.max(worker.get() + 1) };
    }
    layouts.retain(|_, layout| layout.workers > 0);
    layouts
}

/// When the slowest topology had all its workers again, to keep them for `stable_for`; `None` if the
/// log ends before that is known.
///
/// The log shows neither a worker's last heartbeat nor its start, so a worker counts as down from
/// `task_timeout` before it was found dead until `worker_start` after it was reassigned.
pub(super) fn converged_at(
    entries: &[LogEntry],
    start: LogTime,
    end: LogTime,
    timing: &Timing,
    stable_for: Span,
) -> Option<LogTime> {
    #[derive(Default)]
    struct Recovery {
        down: BTreeSet<Option<Index>>,
        complete_since: Option<LogTime>,
        converged: Option<LogTime>,
    }
    let settle = |recovery: &mut Recovery, until: Span| {
        let lasted = recovery.complete_since.take().filter(|since| until - since.0 >= stable_for);
        recovery.converged = recovery.converged.or(lasted);
    };
    let mut recoveries: BTreeMap<Option<Index>, Recovery> = BTreeMap::new();
    for entry in entries {
        if entry.kind == Kind::WorkerFailed {
            let recovery = recoveries.entry(entry.topology).or_default();
            settle(recovery, entry.at.0 - timing.task_timeout);
            recovery.down.insert(entry.worker);
        } else if let Some(recovery) = recoveries.get_mut(&entry.topology) {
            if entry.kind == Kind::JobKilled {
                recovery.converged =
                    recovery.converged.or(recovery.complete_since).or(Some(entry.at));
            } else if entry.kind == Kind::WorkerReassigned
                && recovery.down.remove(&entry.worker)
                && recovery.down.is_empty()
            {
                recovery.complete_since = Some(LogTime(entry.at.0 + timing.worker_start.high));
            }
        }
    }
    recoveries.values_mut().try_fold(start, |latest, recovery| {
        settle(recovery, end.0);
        Some(latest.max(recovery.converged?))
    })
}

/// The time up to `end` in which some worker of a topology did not run, summed over topologies.
///
/// A worker is missing from `unnoticed` before Nimbus gives it up until `worker_start` after its
/// reassignment. One given up as its launch times out never came up.
pub(super) fn incomplete_time(
    entries: &[LogEntry],
    end: LogTime,
    timing: &Timing,
    unnoticed: Span,
) -> Span {
    // Nimbus notices a timeout in its next round, and rounds drift.
    let launch = timing.launch_timeout + timing.monitor_every * 3 / 2;
    let (mut launched, mut missing, mut gaps) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for entry in entries {
        let (at, worker) = (entry.at.0, (entry.topology, entry.worker));
        match entry.kind {
            Kind::WorkerFailed => {
                let failed_launch = launched.remove(&worker).filter(|&since| at - since <= launch);
                missing.entry(worker).or_insert(failed_launch.unwrap_or(at - unnoticed));
            }
            Kind::WorkerAssigned => _ = launched.insert(worker, at),
            Kind::WorkerReassigned => {
                let since = missing.remove(&worker).unwrap_or(at);
                gaps.push((entry.topology, since, at + timing.worker_start.high));
                launched.insert(worker, at);
            }
            Kind::JobKilled => {
                let own = missing.extract_if(.., |&(topology, _), _| topology == entry.topology);
                gaps.extend(own.map(|(_, since)| (entry.topology, since, at)));
            }
            _ => {}
        }
    }
    gaps.extend(missing.into_iter().map(|((topology, _), since)| (topology, since, end.0)));
    gaps.sort_unstable();
    gaps.dedup_by(|later, earlier| {
        let overlaps = later.0 == earlier.0 && later.1 <= earlier.2;
        if overlaps {
            earlier.2 = earlier.2.max(later.2);
        }
        overlaps
    });
    gaps.into_iter().map(|(_, since, until)| until.min(end.0) - since).sum()
}

//! What a log and a simulated run are compared on.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::entry::{Kind, LogEntry};
use super::incident::count;
use crate::import::LogTime;
use crate::scenario::Setup;
use crate::sim::{Event, JobId, Observation, Observer, Slot, Time, UnassignCause};
use crate::world::{Breach, Metric, Simulation};

#[derive(Clone, Copy)]
pub(super) struct Counts {
    pub reassignments: usize,
    pub bans: usize,
    /// A log shows only some absences, so its count is a lower bound.
    pub absences: usize,
    failed_sends: usize,
    /// The reassignments in the second half. A light loss keeps them coming; a heavy one, which can
    /// cause as many in all, soon clears its nodes.
    late_reassignments: usize,
}

/// How far a log's count lies outside those of some runs, and how far apart these are.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub outside: usize,
    pub spread: usize,
}

/// The middle of the time that `setup` gives its first fault.
fn halfway(setup: &Setup) -> Time {
    Time::at((setup.faults[0].at.low + setup.duration) / 2)
}

impl Counts {
    /// The counts of `entries`, which `setup` replays from `origin` on.
    pub fn logged(entries: &[LogEntry], setup: &Setup, origin: LogTime) -> Self {
        let early = entries.partition_point(|it| Time::at(it.at.0 - origin.0) < halfway(setup));
        Self {
            reassignments: count(entries, Kind::WorkerReassigned),
            bans: count(entries, Kind::Banned),
            absences: count(entries, Kind::SupervisorAbsent),
            failed_sends: count(entries, Kind::AssignmentSendFailed),
            late_reassignments: count(&entries[early..], Kind::WorkerReassigned),
        }
    }

    pub fn simulated(setup: &Setup, seed: u64) -> Result<Self, Breach> {
        let mut moves = Moves::default();
        let outcome = Simulation::new(setup, seed).observer(&mut moves).run()?;
        let count = |metric| outcome.get(metric).map_or(0, |found| found.value as usize);
        Ok(Self {
            reassignments: moves.times.len(),
            bans: count(Metric::Bans),
            absences: count(Metric::SupervisorExpiries),
            failed_sends: moves.failed_sends,
            late_reassignments: moves.times.iter().filter(|&&at| at >= halfway(setup)).count(),
        })
    }

    pub fn scaled(self, share: f64) -> Self {
        let scaled = |count: usize| (count as f64 * share).round() as usize;
        Self {
            reassignments: scaled(self.reassignments),
            bans: scaled(self.bans),
            absences: scaled(self.absences),
            failed_sends: self.failed_sends,
            late_reassignments: scaled(self.late_reassignments),
        }
    }

    /// The gaps in the reassignments, bans, absences and failed sends.
    pub fn gaps(self, runs: &[Self]) -> [Gap; 4] {
        let absences = self.gap(runs, |it| it.absences);
        let has_more = runs.iter().all(|run| run.absences < self.absences);
        // A log counts failed connects as failed sends too, so only a log with none tells anything.
        let sends = self.gap(runs, |it| it.failed_sends);
        [
            self.gap(runs, |it| it.reassignments),
            self.gap(runs, |it| it.bans),
            Gap { outside: if has_more { absences.outside } else { 0 }, ..absences },
            Gap { outside: if self.failed_sends == 0 { sends.outside } else { 0 }, ..sends },
        ]
    }

    /// How far the counts lie outside those of a replay's runs. A replay has its times only to a
    /// round or so, and its runs hardly differ, so each count may be off by a third.
    pub fn replay_miss(self, runs: &[Self]) -> usize {
        let counts = [self.reassignments, self.bans, self.absences];
        let gaps = self.gaps(runs).into_iter().zip(counts);
        gaps.map(|(gap, count)| gap.outside.saturating_sub(count.div_ceil(3))).sum()
    }

    pub fn late_gap(self, runs: &[Self]) -> Gap {
        self.gap(runs, |it| it.late_reassignments)
    }

    fn gap(self, runs: &[Self], of: fn(&Self) -> usize) -> Gap {
        let (least, most) = runs.iter().map(of).minmax().into_option().unwrap_or_default();
        Gap { outside: of(&self).abs_diff(of(&self).clamp(least, most)), spread: most - least }
    }
}

/// The failed sends, and the reassignments that a log would show: not those of a worker that is
/// repacked where it was.
#[derive(Default)]
struct Moves {
    times: Vec<Time>,
    failed_sends: usize,
    repacked: BTreeSet<(Time, JobId, Slot)>,
}

impl Observer for Moves {
    fn observe(&mut self, &Observation { at, event }: &Observation) {
        match event {
            Event::WorkerUnassigned { worker, slot, cause: UnassignCause::Repacked } => {
                self.repacked.insert((at, worker.job, slot));
            }
            Event::WorkerAssigned { worker, slot, from: Some(_) }
                if at >= Time::ZERO && !self.repacked.contains(&(at, worker.job, slot)) =>
            {
                self.times.push(at);
            }
            Event::AssignmentSendFailed { .. } => self.failed_sends += 1,
            _ => {}
        }
    }
}

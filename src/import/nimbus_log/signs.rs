//! What an incident shows of its cause.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::{Index, Kind, LogEntry};
use super::history::setting;
use crate::import::LogTime;
use crate::scenario::{StormYaml, Timing};
use crate::sim::Span;

/// How long trouble takes to show in the log.
#[derive(Clone, Copy)]
pub(super) struct Delays {
    pub round: Span,
    pub task: Span,
    pub session: Span,
    /// A worker that is found dead within this time of its assignment counts as a failed launch.
    pub launch: Span,
}

impl Delays {
    pub fn of(settings: Option<&StormYaml>) -> Self {
        let (stock, get) = (Timing::default(), |key| setting(settings, key));
        let round = get("nimbus.monitor.freq.secs").unwrap_or(stock.monitor_every);
        let task = get("nimbus.task.timeout.secs").unwrap_or(stock.task_timeout);
        let launch = get("nimbus.task.launch.secs").unwrap_or(stock.launch_timeout);
        let session = get("storm.zookeeper.session.timeout").unwrap_or(stock.supervisor_session);
        // Nimbus notices a timeout in its next round, and rounds drift.
        Self { round, task, session, launch: launch.max(task) + round * 3 / 2 }
    }
}

/// A worker on a supervisor at some time.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub at: LogTime,
    pub supervisor: Index,
    pub topology: Index,
}

/// An assignment whose outcome the log shows.
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub assigned: Sighting,
    pub timed_out: Option<LogTime>,
}

/// A supervisor's symptoms, up to the next sign that it is there.
#[derive(Clone, Copy)]
pub(super) struct Outage {
    pub supervisor: Index,
    pub from: LogTime,
    pub until: Option<LogTime>,
    pub last_death: Option<LogTime>,
    pub is_absent: bool,
    /// Whether the supervisor was there when a worker of it was found dead.
    pub outlived_worker: bool,
}

#[derive(Default)]
pub(super) struct Signs {
    /// The deaths of workers that had been running.
    pub deaths: Vec<Sighting>,
    pub launches: Vec<Launch>,
    pub outages: Vec<Outage>,
    pub absences: usize,
    pub failed_sends: usize,
    /// The supervisors that had workers when the incident began.
    pub busy: BTreeSet<Index>,
    /// Those that lost every running worker.
    pub emptied: BTreeSet<Index>,
    /// Those that were absent, or could not be sent an assignment.
    pub unreachable: BTreeSet<Index>,
    /// How many workers each topology has.
    pub sizes: BTreeMap<Index, usize>,
}

/// Where each worker is, and since when.
#[derive(Default)]
struct Assignments {
    by_worker: BTreeMap<(Index, Index), Sighting>,
    by_supervisor: BTreeMap<Index, BTreeMap<(Index, Index), LogTime>>,
}

impl Assignments {
    fn take(&mut self, worker: (Index, Index)) -> Option<Sighting> {
        let placed = self.by_worker.remove(&worker)?;
        self.by_supervisor.entry(placed.supervisor).or_default().remove(&worker);
        Some(placed)
    }

    /// Follows an entry, and gives the assignments that it ended.
    fn follow(&mut self, entry: &LogEntry) -> Vec<Sighting> {
        let Some(topology) = entry.topology else { return Vec::new() };
        let Some(worker) = entry.worker.map(|worker| (topology, worker)) else {
            let from_first = self.by_worker.range((topology, Index::new(0))..).map(|(&it, _)| it);
            let own: Vec<_> = from_first.take_while(|it| it.0 == topology).collect();
            return own.into_iter().filter_map(|worker| self.take(worker)).collect();
        };
        let vacated = self.take(worker);
        if let Some(supervisor) = entry.supervisor
            && matches!(entry.kind, Kind::WorkerAssigned | Kind::WorkerReassigned | Kind::InPlace)
        {
            let at = if entry.kind == Kind::InPlace { LogTime(Span::ZERO) } else { entry.at };
            self.by_worker.insert(worker, Sighting { at, supervisor, topology });
            self.by_supervisor.entry(supervisor).or_default().insert(worker, at);
        }
        Vec::from_iter(vacated)
    }
}

impl Signs {
    /// The signs from `start` to `end`, among all of a log's `entries`. The symptoms of `ignored`
    /// supervisors are explained already.
    pub fn of(
        entries: &[LogEntry],
        (start, end): (LogTime, LogTime),
        delays: Delays,
        ignored: &BTreeSet<Index>,
    ) -> Self {
        let (mut signs, mut assignments) = (Self::default(), Assignments::default());
        let (before, during) = entries.split_at(entries.partition_point(|it| it.at < start));
        before.iter().for_each(|entry| _ = assignments.follow(entry));
        signs.busy = assignments.by_worker.values().map(|placed| placed.supervisor).collect();
        for &(topology, _) in assignments.by_worker.keys() {
            *signs.sizes.entry(topology).or_default() += 1;
        }
        let came_up = |assigned: Sighting, until: LogTime| {
            (assigned.at >= start && until.0 - assigned.at.0 > delays.launch)
                .then_some(Launch { assigned, timed_out: None })
        };
        let mut latest_outages = BTreeMap::new();
        for entry in during.iter().take_while(|entry| entry.at <= end) {
            let (at, vacated) = (entry.at, assignments.follow(entry));
            signs.launches.extend(vacated.iter().filter_map(|&placed| came_up(placed, at)));
            let Some(supervisor) = entry.supervisor.filter(|it| !ignored.contains(it)) else {
                continue;
            };
            signs.follow_outage(entry, supervisor, delays, &mut latest_outages);
            match (entry.kind, vacated.first()) {
                (Kind::WorkerAssigned | Kind::InPlace, _) => entry
                    .topology
                    .into_iter()
                    .for_each(|it| *signs.sizes.entry(it).or_default() += 1),
                (Kind::WorkerFailed, Some(&assigned))
                    if assigned.at >= start && came_up(assigned, at).is_none() =>
                {
                    signs.launches.push(Launch { assigned, timed_out: Some(at) })
                }
                (Kind::WorkerFailed, Some(&placed)) => {
                    signs.deaths.push(Sighting { at, ..placed });
                    let mut others = assignments.by_supervisor[&placed.supervisor].values();
                    if others.all(|since| at.0 - since.0 <= delays.launch) {
                        signs.emptied.insert(supervisor);
                    }
                }
                (Kind::SupervisorAbsent | Kind::AssignmentSendFailed, _) => {
                    signs.absences += usize::from(entry.kind == Kind::SupervisorAbsent);
                    signs.failed_sends += usize::from(entry.kind != Kind::SupervisorAbsent);
                    signs.unreachable.insert(supervisor);
                }
                _ => {}
            }
        }
        signs
            .launches
            .extend(assignments.by_worker.values().filter_map(|&placed| came_up(placed, end)));
        signs
    }

    /// `latest` has the position of each supervisor's latest outage.
    fn follow_outage(
        &mut self,
        &LogEntry { at, kind, .. }: &LogEntry,
        supervisor: Index,
        delays: Delays,
        latest: &mut BTreeMap<Index, usize>,
    ) {
        let mut last = latest.get(&supervisor).map(|&position| &mut self.outages[position]);
        // Nimbus sends only to a supervisor that is there, and a send takes time to fail.
        if let Some(outage) = &mut last
            && matches!(kind, Kind::Seen | Kind::AssignmentSendFailed)
        {
            outage.outlived_worker |=
                outage.last_death.is_some_and(|it| at.0 - it.0 < delays.round * 3 / 4);
        }
        let delay = match kind {
            Kind::WorkerFailed => delays.task,
            Kind::SupervisorAbsent | Kind::StillAbsent => delays.session,
            Kind::AssignmentSendFailed => delays.round,
            Kind::SupervisorPresent | Kind::Seen => {
                return last.into_iter().for_each(|outage| _ = outage.until.get_or_insert(at));
            }
            _ => return,
        };
        let from = LogTime(at.0 - delay - delays.round / 2);
        // A dead supervisor still looks present until its session expires.
        let outage = match last.filter(|last| last.until.is_none_or(|until| from < until)) {
            Some(outage) => outage,
            None => {
                latest.insert(supervisor, self.outages.len());
                self.outages.push_mut(Outage {
                    supervisor,
                    from,
                    until: None,
                    last_death: None,
                    is_absent: false,
                    outlived_worker: false,
                })
            }
        };
        (outage.from, outage.until) = (outage.from.min(from), None);
        outage.is_absent |= matches!(kind, Kind::SupervisorAbsent | Kind::StillAbsent);
        if kind == Kind::WorkerFailed {
            outage.last_death = Some(at);
        }
    }

    pub fn failed_launches(&self) -> impl Iterator<Item = &Launch> + Clone {
        self.launches.iter().filter(|launch| launch.timed_out.is_some())
    }

    /// Whether the supervisors stayed within Nimbus's reach, but for a stray sign among many dead
    /// workers.
    pub fn supervisors_are_well(&self) -> bool {
        20 * (self.absences + self.failed_sends)
            <= self.deaths.len() + self.failed_launches().count()
    }
}

//! The cluster's history, pieced together from one message after another.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::json;

use super::entry::{Index, Kind, LogEntry};
use super::message::{self, Topic};
use super::topology::Topology;
use crate::import::LogTime;
use crate::scenario::{StormYaml, Timing};
use crate::sim::Span;

/// How often a lasting absence is noted again.
const REMINDER: Span = Span::from_secs(60);
/// How many of a supervisor's dead workers are remembered, to tell their strikes from absences.
const DEATHS_KEPT: usize = 256;

#[derive(Default)]
pub(super) struct Supervisor {
    pub id: String,
    pub host: Option<String>,
    pub ports: BTreeSet<u16>,
    /// When the log last mentioned the supervisor's presence, and whether it was absent then.
    last_seen: Option<(LogTime, bool)>,
    absence_noted: Option<LogTime>,
    deaths: VecDeque<LogTime>,
}

impl Supervisor {
    /// The supervisor's host or, until a worker is assigned to it and the log names one, its id.
    pub fn name(&self) -> &str {
        self.host.as_deref().unwrap_or(&self.id)
    }
}

#[derive(Default)]
pub(super) struct History {
    pub supervisors: Vec<Supervisor>,
    pub topologies: Vec<Topology>,
    /// In time order.
    pub entries: Vec<LogEntry>,
    /// The settings of each start of Nimbus that changed them.
    pub settings: Vec<(LogTime, StormYaml)>,
    /// Whether the scheduler listed free slots, so that idle ports are known too.
    pub has_all_ports: bool,
    /// Whether bans were in force when the entries begin.
    pub inherits_bans: bool,
    pub understood: u64,
    supervisor_ids: BTreeMap<String, Index>,
    topology_ids: BTreeMap<String, Index>,
    /// The latest topology of each name.
    topology_names: BTreeMap<String, Index>,
    executors: usize,
    banned: BTreeSet<Index>,
    /// The latest round to list the blacklist, until we know who in it was absent.
    open_round: Option<LogTime>,
    /// When Nimbus said that it would release nodes, until we know which.
    releasing: Option<LogTime>,
    first_message: Option<LogTime>,
    /// The start of the window, before which no entry is kept; `None` once that time has passed.
    waiting_for: Option<LogTime>,
    noted_from: Option<LogTime>,
    given_round: Option<Span>,
    round: Span,
}

/// A duration from storm.yaml.
pub(super) fn setting(file: Option<&StormYaml>, key: &str) -> Option<Span> {
    file?.scenario_value(key)?.parse().ok()
}

fn round_of(file: &StormYaml) -> Span {
    setting(Some(file), "nimbus.monitor.freq.secs").unwrap_or(Timing::default().monitor_every)
}

impl History {
    pub fn new(since: Option<LogTime>, storm_yaml: Option<&StormYaml>) -> Self {
        let given_round = storm_yaml.map(round_of);
        let round = given_round.unwrap_or(Timing::default().monitor_every);
        Self { waiting_for: since, noted_from: since, given_round, round, ..Self::default() }
    }

    /// The history's size in memory, as a number of entries.
    pub fn weight(&self) -> usize {
        self.entries.len()
            + self.executors
            + 16 * (self.supervisors.len() + self.topologies.len())
            + 128 * self.settings.len()
    }

    pub fn take(&mut self, at: LogTime, topic: Topic, text: &str) {
        self.first_message.get_or_insert(at);
        self.pass_time(at);
        if self.apply(at, topic, text).is_some() {
            self.understood += 1;
        }
    }

    /// Concludes what follows from the lines that have not appeared by `now`.
    pub fn pass_time(&mut self, now: LogTime) {
        let half_round = self.round / 2;
        let is_over = |at: &mut LogTime| now.0 - at.0 > half_round;
        // Storm lists the blacklist only while it is not empty.
        if let Some(at) = self.releasing.take_if(is_over) {
            self.end_bans(at, Kind::Released, &BTreeSet::new());
        }
        if let Some(at) = self.open_round.take_if(is_over) {
            self.banned
                .clone()
                .into_iter()
                .for_each(|supervisor| self.seen_present(at, supervisor));
        }
        if let Some(since) = self.waiting_for.take_if(|since| now >= *since) {
            self.inherits_bans = !self.banned.is_empty();
            self.entries
                .extend(self.topologies.iter().flat_map(|topology| topology.in_place(since)));
        }
    }

    fn apply(&mut self, at: LogTime, topic: Topic, text: &str) -> Option<()> {
        match topic {
            Topic::Settings => self.nimbus_started(at, text),
            Topic::Assignment => self.assign(at, message::assignment(text)?),
            Topic::Reassigning => {
                let topology =
                    self.topology(at, message::id(text).filter(|_| text.ends_with(" slots"))?);
                self.topologies[topology.get()].predates_log = true;
            }
            Topic::Killing => self.kill(at, *self.topology_ids.get(message::id(text)?)?),
            Topic::Executor => {
                let (topology, executor) = message::dead_executor(text)?;
                let topology = self.topology(at, topology);
                let failure =
                    self.change(topology, |topology| topology.executor_died(at, executor));
                failure.into_iter().for_each(|failure| self.worker_failed(failure));
            }
            Topic::FreeSlots => {
                for slots in message::slots(text)?.chunk_by(|a, b| a.0 == b.0) {
                    let supervisor = self.supervisor(slots[0].0);
                    self.supervisors[supervisor.get()]
                        .ports
                        .extend(slots.iter().map(|&(_, port)| port));
                    self.seen_present(at, supervisor);
                }
                self.has_all_ports = true;
            }
            Topic::Listed => _ = self.supervisor(message::id(text)?),
            Topic::Ban => {
                let supervisor =
                    self.supervisor(message::id(text).filter(|_| text.contains(" to blacklist"))?);
                self.read_strikes(at, text);
                self.banned.insert(supervisor);
                self.note(LogEntry::new(at, Kind::Banned, Some(supervisor)));
            }
            Topic::Blacklist => self.blacklist(at, &message::blacklisted(text)?),
            Topic::Supervisor if text.ends_with("Removed from blacklist.") => {
                let supervisor = self.supervisor(message::id(text)?);
                self.banned.remove(&supervisor);
                self.note(LogEntry::new(at, Kind::Resumed, Some(supervisor)));
            }
            Topic::Supervisor | Topic::Discarded => {
                let reasons =
                    [" is not alive,", " was never back to normal", " port info is missing"];
                let id = message::id(text)
                    .filter(|_| reasons.iter().any(|reason| text.contains(reason)))?;
                let supervisor = self.supervisor(id);
                self.seen_absent(at, supervisor);
            }
            Topic::Releasing => {
                self.releasing = Some(text.contains("Releasing some blacklisted").then_some(at)?)
            }
            Topic::SendFailed => {
                let supervisor = self.supervisor(message::id(text)?);
                self.note(LogEntry::new(at, Kind::AssignmentSendFailed, Some(supervisor)));
            }
        }
        Some(())
    }

    fn note(&mut self, entry: LogEntry) {
        // The log shows some events a little after they happened.
        const FURTHEST_BACK: usize = 10_000;
        if self.noted_from.is_none_or(|since| entry.at >= since) {
            let later =
                self.entries.len() - self.entries.partition_point(|other| other.at <= entry.at);
            if later <= FURTHEST_BACK {
                self.entries.insert(self.entries.len() - later, entry);
            }
        }
    }

    fn supervisor(&mut self, id: &str) -> Index {
        self.supervisor_ids.get(id).copied().unwrap_or_else(|| {
            let index = Index::new(self.supervisors.len());
            self.supervisors.push(Supervisor { id: id.to_owned(), ..Supervisor::default() });
            self.supervisor_ids.insert(id.to_owned(), index);
            index
        })
    }

    fn topology(&mut self, at: LogTime, id: &str) -> Index {
        let live =
            self.topology_ids.get(id).filter(|index| self.topologies[index.get()].killed.is_none());
        live.copied().unwrap_or_else(|| {
            let index = Index::new(self.topologies.len());
            let topology = Topology::new(index, id);
            // Storm runs one topology of a name at a time.
            if let Some(earlier) = self.topology_names.insert(topology.name().to_owned(), index) {
                self.kill(at, earlier);
            }
            self.topologies.push(topology);
            self.topology_ids.insert(id.to_owned(), index);
            index
        })
    }

    fn change<T>(&mut self, topology: Index, change: impl FnOnce(&mut Topology) -> T) -> T {
        let topology = &mut self.topologies[topology.get()];
        self.executors -= topology.size();
        let result = change(topology);
        self.executors += topology.size();
        result
    }

    fn kill(&mut self, at: LogTime, topology: Index) {
        if self.topologies[topology.get()].killed.is_none() {
            self.change(topology, |topology| topology.kill(at));
            self.note(LogEntry {
                topology: Some(topology),
                ..LogEntry::new(at, Kind::JobKilled, None)
            });
        }
    }

    fn assign(&mut self, at: LogTime, assignment: message::Assignment<'_>) {
        for (id, host) in assignment.hosts {
            let supervisor = self.supervisor(id);
            self.supervisors[supervisor.get()].host.get_or_insert_with(|| host.to_owned());
        }
        let mut executors = Vec::with_capacity(assignment.executors.len());
        for message::Placed { executor, supervisor, port } in assignment.executors {
            let supervisor = self.supervisor(supervisor);
            self.supervisors[supervisor.get()].ports.insert(port);
            executors.push((executor, (supervisor, port)));
        }
        let topology = self.topology(at, assignment.topology);
        for entry in self.change(topology, |topology| topology.assign(at, executors)) {
            self.note(entry);
        }
    }

    fn worker_failed(&mut self, failure: LogEntry) {
        if let Some(supervisor) = failure.supervisor {
            let deaths = &mut self.supervisors[supervisor.get()].deaths;
            deaths.push_front(failure.at);
            deaths.truncate(DEATHS_KEPT);
        }
        self.note(failure);
    }

    fn nimbus_started(&mut self, at: LogTime, text: &str) {
        if self.first_message != Some(at) {
            self.note(LogEntry::new(at, Kind::NimbusStarted, None));
        }
        self.end_bans(at, Kind::Resumed, &BTreeSet::new());
        let Some(settings) = message::settings(text) else { return };
        self.round = self.given_round.unwrap_or(round_of(&settings));
        if self.settings.last().is_none_or(|(_, last)| json!(last) != json!(settings)) {
            self.settings.push((at, settings));
        }
    }

    fn end_bans(&mut self, at: LogTime, kind: Kind, kept: &BTreeSet<Index>) {
        let ended: Vec<_> = self.banned.difference(kept).copied().collect();
        for supervisor in ended {
            self.banned.remove(&supervisor);
            self.note(LogEntry::new(at, kind, Some(supervisor)));
        }
    }

    /// The list shows releases, and bans too when another reporter than Storm's own is in use.
    fn blacklist(&mut self, at: LogTime, ids: &[&str]) {
        let listed: BTreeSet<_> = ids.iter().map(|id| self.supervisor(id)).collect();
        let ending = if self.releasing.take().is_some() { Kind::Released } else { Kind::Resumed };
        self.end_bans(at, ending, &listed);
        let is_first_round = self.first_message.is_some_and(|first| at.0 - first.0 < self.round);
        for supervisor in listed {
            match self.banned.insert(supervisor) {
                true if is_first_round => self.inherits_bans |= self.waiting_for.is_none(),
                true => self.note(LogEntry::new(at, Kind::Banned, Some(supervisor))),
                false => {}
            }
        }
        self.open_round = Some(at);
    }

    /// A strike on all of a supervisor's ports, in a round in which none of its workers died, is
    /// an absence.
    fn read_strikes(&mut self, now: LogTime, text: &str) {
        for (ago, id, ports) in message::strikes(text) {
            let at = LogTime(now.0 - self.round * ago as i64);
            let index = self.supervisor(id);
            let supervisor = &self.supervisors[index.get()];
            let that_round = LogTime(at.0 - self.round / 2)..LogTime(at.0 + self.round / 2);
            let explained = ports < supervisor.ports.len().max(1)
                || supervisor.deaths.iter().any(|death| that_round.contains(death));
            if !explained && Some(at) >= self.first_message {
                self.seen_absent(at, index);
            }
        }
    }

    fn seen_absent(&mut self, at: LogTime, index: Index) {
        let supervisor = &mut self.supervisors[index.get()];
        let kind = match supervisor.last_seen {
            Some((seen, true)) if at <= seen => return,
            Some((seen, true)) if at.0 - seen.0 < self.round * 3 / 2 => Kind::StillAbsent,
            Some((seen, false)) if at <= seen => return,
            _ => Kind::SupervisorAbsent,
        };
        supervisor.last_seen = Some((at, true));
        if kind == Kind::SupervisorAbsent
            || supervisor.absence_noted.is_none_or(|noted| at.0 - noted.0 >= REMINDER)
        {
            supervisor.absence_noted = Some(at);
            self.note(LogEntry::new(at, kind, Some(index)));
        }
    }

    /// Records a return only if the absence was seen in the previous round, as its time is
    /// otherwise unknown.
    fn seen_present(&mut self, at: LogTime, index: Index) {
        let last_seen = &mut self.supervisors[index.get()].last_seen;
        if let Some((seen, true)) = *last_seen
            && (self.round / 2..self.round * 3 / 2).contains(&(at.0 - seen.0))
        {
            *last_seen = Some((at, false));
            self.note(LogEntry::new(at, Kind::SupervisorPresent, Some(index)));
        }
    }
}

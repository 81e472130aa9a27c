//! The cluster's history, pieced together from one message after another.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::IpAddr;

use serde_json::json;

use super::QUIET;
use super::entry::{Index, Kind, LogEntry};
use super::message::{self, Topic};
use super::signs::Delays;
use super::topology::Topology;
use crate::import::LogTime;
use crate::scenario::StormYaml;
use crate::sim::Span;

/// How often a lasting absence is noted again.
const REMINDER: Span = Span::from_secs(60);
/// How many of a supervisor's dead workers are remembered, to tell their strikes from absences.
const DEATHS_KEPT: usize = 256;

pub(super) struct Supervisor {
    pub id: String,
    pub host: Option<String>,
    pub ports: BTreeSet<u16>,
    pub first_seen: LogTime,
    /// The last time before that at which Nimbus listed the cluster, if that shows it to be new.
    pub unlisted_at: Option<LogTime>,
    /// The first of its symptoms since its last sign of life.
    troubled_since: Option<LogTime>,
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

    /// The address that Storm appends to the UUID in an id.
    fn address(&self) -> Option<IpAddr> {
        self.id.rsplit_once('-')?.1.parse().ok()
    }

    /// Whether the supervisor went for good before `start`, or came only after `end`.
    pub fn misses(&self, start: LogTime, end: LogTime) -> bool {
        let is_absent = matches!(self.last_seen, Some((at, true)) if at < start);
        (is_absent && self.troubled_since.is_some_and(|since| since < start))
            || self.unlisted_at > Some(end)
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
    /// Whether an assignment was cut short, so that moves are missing.
    pub lacks_assignments: bool,
    /// The version of a Storm 2.0 or 2.1 that wrote the log.
    pub early_version: Option<String>,
    pub understood: u64,
    zookeeper: Vec<String>,
    supervisor_ids: BTreeMap<String, Index>,
    topology_ids: BTreeMap<String, Index>,
    /// The latest topology of each name.
    topology_names: BTreeMap<String, Index>,
    executors: usize,
    banned: BTreeSet<Index>,
    /// Whether Nimbus lists the blacklist in each round, as it does from Storm 2.2 on.
    lists_bans: bool,
    /// Rounds in which a banned supervisor was there, unless a line says otherwise.
    awaited: BTreeSet<(LogTime, Index)>,
    /// When Nimbus said that it would release nodes, until we know which.
    releasing: Option<LogTime>,
    /// The last such time, if no list of bans followed.
    unnamed_release: Option<LogTime>,
    /// The last two rounds in which Nimbus listed the cluster's supervisors.
    listings: [Option<LogTime>; 2],
    leadership_lost: Option<LogTime>,
    now: Option<LogTime>,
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

impl History {
    pub fn new(since: Option<LogTime>, storm_yaml: Option<&StormYaml>) -> Self {
        let given_round = storm_yaml.map(|file| Delays::of(Some(file)).round);
        let round = Delays::of(storm_yaml).round;
        Self { waiting_for: since, noted_from: since, given_round, round, ..Self::default() }
    }

    /// The history's size in memory, as a number of entries.
    pub fn weight(&self) -> usize {
        self.entries.len()
            + self.executors
            + 16 * (self.supervisors.len() + self.topologies.len())
            + 128 * self.settings.len()
    }

    /// Takes a message, and says whether it was whole.
    pub fn take(&mut self, at: LogTime, topic: Topic, text: &str) -> bool {
        self.first_message.get_or_insert(at);
        self.pass_time(at);
        let is_whole = !topic.is_cut(text);
        let is_understood = self.apply(at, topic, text, is_whole).is_some();
        self.understood += u64::from(is_understood && is_whole);
        // An assignment may lose its tail, which is not read.
        is_whole && (is_understood || topic != Topic::Assignment)
    }

    /// Gives a supervisor that never had a worker the host of another at its address.
    pub fn name_hosts(&mut self) {
        let named = self.supervisors.iter().filter_map(|it| it.address().zip(it.host.clone()));
        let mut hosts = BTreeMap::new();
        for (address, host) in named {
            let known = hosts.entry(address).or_insert_with(|| Some(host.clone()));
            known.take_if(|known| *known != host);
        }
        for it in self.supervisors.iter_mut().filter(|it| it.host.is_none()) {
            it.host = it.address().and_then(|address| hosts.get(&address)?.clone());
        }
    }

    /// Whether every supervisor is on one host, and ZooKeeper is there too.
    pub fn is_one_machine(&self) -> bool {
        let is_loopback = |host: &str| {
            let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
            host.starts_with("localhost") || address.is_ok_and(|it| it.is_loopback())
        };
        let Some(first) = self.supervisors.first() else { return false };
        let host = first.name();
        let is_local = |server: &String| is_loopback(server) || server.eq_ignore_ascii_case(host);
        self.supervisors.iter().all(|it| it.name() == host)
            && match &self.zookeeper[..] {
                [] => is_loopback(host) || first.address().is_some_and(|it| it.is_loopback()),
                servers => servers.iter().all(is_local),
            }
    }

    /// Concludes what follows from the lines that have not appeared by `now`.
    pub fn pass_time(&mut self, now: LogTime) {
        self.now = Some(now);
        let half_round = self.round / 2;
        let is_over = |at: LogTime| now.0 - at.0 > half_round;
        // Storm lists the blacklist only while it is not empty.
        if let Some(at) = self.releasing.take_if(|at| is_over(*at))
            && self.lists_bans
        {
            self.end_bans(at, Kind::Released, &BTreeSet::new());
        }
        while let Some(&(at, supervisor)) = self.awaited.first().filter(|(at, _)| is_over(*at)) {
            self.awaited.pop_first();
            if self.banned.contains(&supervisor) {
                self.seen_present(at, supervisor);
            }
        }
        if let Some(since) = self.waiting_for.take_if(|since| now >= *since) {
            self.inherits_bans = !self.banned.is_empty();
            self.entries
                .extend(self.topologies.iter().flat_map(|topology| topology.in_place(since)));
        }
    }

    fn apply(&mut self, at: LogTime, topic: Topic, text: &str, is_whole: bool) -> Option<()> {
        match topic {
            Topic::Version => {
                let version = text.split('\'').next()?;
                let is_early = ["2.0.", "2.1."].iter().any(|it| version.starts_with(it));
                self.lists_bans = !is_early;
                self.early_version = is_early.then(|| version.to_owned());
            }
            Topic::ZooKeeper => self.zookeeper = message::connect_string(text)?,
            Topic::Leadership if text.ends_with(" lost leadership.") => {
                self.leadership_lost.get_or_insert(at);
            }
            Topic::Leadership => {
                // After a longer time, another Nimbus more likely led in between.
                let lost = self.leadership_lost.take_if(|_| text.ends_with(" gained leadership."));
                let lost = lost.filter(|lost| (self.round..QUIET).contains(&(at.0 - lost.0)))?;
                self.note(LogEntry::new(
                    lost.max(self.noted_from.unwrap_or(lost)).min(at),
                    Kind::LeadershipLost,
                    None,
                ));
                self.note(LogEntry::new(at, Kind::LeadershipRegained, None));
            }
            Topic::Settings => self.nimbus_started(at, text),
            Topic::Assignment => {
                let assignment = message::assignment(text);
                self.lacks_assignments |= assignment.is_none();
                self.assign(at, assignment?)
            }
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
                    self.offers_slots(at, supervisor);
                }
                self.has_all_ports = true;
                self.listed(at);
            }
            Topic::Listed => {
                self.supervisor(message::id(text)?);
                self.listed(at);
            }
            Topic::Ban => {
                let supervisor =
                    self.supervisor(message::id(text).filter(|_| text.contains(" to blacklist"))?);
                // Strikes are dated from the end of their list.
                if is_whole {
                    self.read_strikes(at, text);
                }
                self.was_released(supervisor);
                self.banned.insert(supervisor);
                if !self.lists_bans {
                    self.awaited.insert((at, supervisor));
                }
                self.note(LogEntry::new(at, Kind::Banned, Some(supervisor)));
            }
            Topic::Blacklist if !is_whole => (self.releasing, self.lists_bans) = (None, true),
            Topic::Blacklist => self.blacklist(at, &message::blacklisted(text)?),
            Topic::Supervisor if text.ends_with("Removed from blacklist.") => {
                let supervisor = self.supervisor(message::id(text)?);
                self.banned.remove(&supervisor);
                self.note(LogEntry::new(at, Kind::Resumed, Some(supervisor)));
            }
            Topic::Supervisor | Topic::Discarded => {
                let reasons = [
                    " is not alive,",
                    " was never back to normal",
                    " port info is missing",
                    " with assignments",
                ];
                let id = message::id(text)
                    .filter(|_| reasons.iter().any(|reason| text.contains(reason)))?;
                let supervisor = self.supervisor(id);
                self.seen_absent(at, supervisor);
                // Only a banned supervisor's absence is logged, and in every round.
                if !self.lists_bans && text.contains(reasons[0]) {
                    self.awaited.insert((LogTime(at.0 + self.round), supervisor));
                }
            }
            Topic::Releasing => {
                self.releasing = Some(text.contains("Releasing some blacklisted").then_some(at)?);
                self.unnamed_release = self.releasing;
            }
            Topic::SendFailed => {
                let supervisor = self.supervisor(message::id(text)?);
                self.note(LogEntry::new(at, Kind::AssignmentSendFailed, Some(supervisor)));
            }
        }
        Some(())
    }

    fn note(&mut self, entry: LogEntry) {
        use Kind::{AssignmentSendFailed, SupervisorAbsent, WorkerFailed};
        if let Some(supervisor) = entry.supervisor
            && matches!(entry.kind, WorkerFailed | AssignmentSendFailed | SupervisorAbsent)
        {
            self.supervisors[supervisor.get()].troubled_since.get_or_insert(entry.at);
        }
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
            let now = self.now.expect("ids come from messages, which have a time");
            let is_earlier = |at: &LogTime| now.0 - at.0 > self.round / 2;
            self.supervisors.push(Supervisor {
                id: id.to_owned(),
                host: None,
                ports: BTreeSet::new(),
                first_seen: now,
                unlisted_at: self.listings.into_iter().flatten().rfind(is_earlier),
                troubled_since: None,
                last_seen: None,
                absence_noted: None,
                deaths: VecDeque::new(),
            });
            self.supervisor_ids.insert(id.to_owned(), index);
            index
        })
    }

    fn listed(&mut self, at: LogTime) {
        if self.listings[1].is_none_or(|last| at.0 - last.0 > self.round / 2) {
            self.listings = [self.listings[1], Some(at)];
        }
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
            let is_unknown = !self.supervisor_ids.contains_key(id);
            let supervisor = self.supervisor(id);
            // A full supervisor is in no list of free slots, however long it has been there.
            self.supervisors[supervisor.get()].unlisted_at.take_if(|_| is_unknown);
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
            if let Some(supervisor) = entry.supervisor
                && matches!(entry.kind, Kind::WorkerAssigned | Kind::WorkerReassigned)
            {
                self.was_released(supervisor);
                self.seen_alive(at, supervisor);
            }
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
        if !self.supervisors.is_empty() {
            self.note(LogEntry::new(at, Kind::NimbusStarted, None));
        }
        self.end_bans(at, Kind::Resumed, &BTreeSet::new());
        self.leadership_lost = None;
        if let Some(servers) = message::zookeeper_servers(text) {
            self.zookeeper = servers;
        }
        let Some(settings) = message::settings(text) else { return };
        self.round = self.given_round.unwrap_or(Delays::of(Some(&settings)).round);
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

    fn offers_slots(&mut self, at: LogTime, supervisor: Index) {
        self.seen_present(at, supervisor);
        self.was_released(supervisor);
    }

    /// Without lists of bans, a release shows only when the supervisor is used or banned again.
    fn was_released(&mut self, supervisor: Index) {
        if let Some(at) = self.unnamed_release.filter(|_| !self.lists_bans)
            && self.banned.remove(&supervisor)
        {
            self.note(LogEntry::new(at, Kind::Released, Some(supervisor)));
        }
    }

    /// The list shows releases, and bans too when another reporter than Storm's own is in use.
    fn blacklist(&mut self, at: LogTime, ids: &[&str]) {
        let listed: BTreeSet<_> = ids.iter().map(|id| self.supervisor(id)).collect();
        let ending = if self.releasing.take().is_some() { Kind::Released } else { Kind::Resumed };
        self.end_bans(at, ending, &listed);
        let is_first_round = self.first_message.is_some_and(|first| at.0 - first.0 < self.round);
        self.lists_bans = true;
        for supervisor in listed {
            self.awaited.insert((at, supervisor));
            match self.banned.insert(supervisor) {
                true if is_first_round => self.inherits_bans |= self.waiting_for.is_none(),
                true => self.note(LogEntry::new(at, Kind::Banned, Some(supervisor))),
                false => {}
            }
        }
    }

    /// A strike on all of a supervisor's ports, more than had a dead worker in that round, is an
    /// absence.
    fn read_strikes(&mut self, now: LogTime, text: &str) {
        for (ago, id, ports) in message::strikes(text) {
            let at = LogTime(now.0 - self.round * ago as i64);
            let index = self.supervisor(id);
            let supervisor = &self.supervisors[index.get()];
            let that_round = LogTime(at.0 - self.round / 2)..LogTime(at.0 + self.round / 2);
            let explained = ports < supervisor.ports.len().max(1)
                || supervisor.deaths.iter().filter(|&death| that_round.contains(death)).count()
                    >= ports;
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
        let last_seen = self.supervisors[index.get()].last_seen;
        if last_seen.is_none_or(|(seen, is_absent)| !is_absent || at.0 - seen.0 >= self.round / 2) {
            self.seen_alive(at, index);
        }
    }

    fn seen_alive(&mut self, at: LogTime, index: Index) {
        if self.supervisors[index.get()].troubled_since.take().is_some() {
            self.note(LogEntry::new(at, Kind::Seen, Some(index)));
        }
    }
}

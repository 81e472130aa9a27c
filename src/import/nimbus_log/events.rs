//! A log's events, for programs and in words.

use serde::Serialize;

use super::NimbusLog;
use super::entry::{Index, Kind, LogEntry};

/// One event of a log, under the names that a trace uses.
#[derive(Serialize)]
struct Event<'a> {
    t: f64,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    port: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worker: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    executor: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<&'a str>,
    /// On the log's clock.
    time: String,
}

impl NimbusLog<'_> {
    fn event(&self, entry: &LogEntry) -> Event<'_> {
        let node = |index: Index| self.history.supervisors[index.get()].name();
        Event {
            t: (entry.at.0 - self.origin.0).seconds(),
            kind: entry.kind.into(),
            node: entry.supervisor.map(node),
            port: (entry.port > 0).then_some(entry.port),
            job: entry.topology.map(|index| self.history.topologies[index.get()].name()),
            worker: entry.worker.map(Index::get),
            executor: entry.worker.map(|_| entry.executor),
            from: entry.from.map(node),
            time: format!("{:#}", entry.at),
        }
    }

    /// Every event in the window, in order, each to be written as one line of JSON like a trace's.
    /// `t` is in seconds from the scenario's time 0, and `time` is the log's own.
    pub fn events(&self) -> impl Iterator<Item = impl Serialize> {
        self.history
            .entries
            .iter()
            .filter(|entry| entry.kind.is_event())
            .map(|entry| self.event(entry))
    }

    pub(super) fn describe(&self, entry: &LogEntry) -> String {
        let Event { node, port, job, worker, from, .. } = self.event(entry);
        let node = node.unwrap_or("an unknown host");
        let slot = port.map_or_else(|| node.to_owned(), |port| format!("{node}:{port}"));
        let job = job.unwrap_or_default();
        let worker = format!("{job} worker {}", worker.unwrap_or_default());
        match entry.kind {
            Kind::WorkerAssigned | Kind::InPlace => format!("{worker} assigned to {slot}"),
            Kind::WorkerReassigned => {
                format!("{worker} moved from {} to {slot}", from.unwrap_or("there"))
            }
            Kind::WorkerUnassigned => format!("{worker} left without a slot"),
            Kind::WorkerFailed => format!("{worker} dead on {slot}"),
            Kind::AssignmentSendFailed => format!("{node} could not be sent its assignment"),
            Kind::SupervisorAbsent | Kind::StillAbsent => format!("{node} absent"),
            Kind::SupervisorPresent | Kind::Seen => format!("{node} back"),
            Kind::Banned => format!("{node} banned"),
            Kind::Resumed => format!("{node} no longer banned"),
            Kind::Released => format!("{node} released for lack of slots"),
            Kind::JobKilled => format!("{job} killed"),
            Kind::LeadershipLost => "Nimbus lost its leadership".to_owned(),
            Kind::LeadershipRegained => "Nimbus leads again".to_owned(),
            Kind::NimbusStarted => "Nimbus started".to_owned(),
        }
    }
}

//! One topology's workers, followed from assignment to assignment.
//!
//! The log speaks of executors. A worker is all those in one slot, and keeps its number when they
//! move.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::{Index, Kind, LogEntry};
use crate::import::LogTime;

/// A supervisor and a port.
pub(super) type Slot = (Index, u16);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    Dead,
    Unassigned,
}

#[derive(Clone, Copy)]
struct Worker {
    slot: Slot,
    executor: u32,
    state: State,
}

pub(super) struct Topology {
    index: Index,
    /// The topology's name and a suffix, as in `demo-1-1798897847`.
    pub id: String,
    /// When the topology was first assigned, if that is in the log.
    pub submitted: Option<LogTime>,
    pub killed: Option<LogTime>,
    /// Whether the log mentions the topology before any assignment, which makes it older than the
    /// log.
    pub predates_log: bool,
    workers: Vec<Worker>,
    worker_of: BTreeMap<u32, usize>,
    /// Executors that died before the log showed where they were.
    unplaced_deaths: BTreeMap<u32, LogTime>,
}

impl Topology {
    pub fn new(index: Index, id: &str) -> Self {
        Self {
            index,
            id: id.to_owned(),
            submitted: None,
            killed: None,
            predates_log: false,
            workers: Vec::new(),
            worker_of: BTreeMap::new(),
            unplaced_deaths: BTreeMap::new(),
        }
    }

    /// The id without the counter and the time that Nimbus appends.
    pub fn name(&self) -> &str {
        match self.id.rsplitn(3, '-').collect::<Vec<_>>()[..] {
            [time, counter, name]
                if !name.is_empty()
                    && [time, counter].iter().all(|part| part.parse::<u64>().is_ok()) =>
            {
                name
            }
            _ => &self.id,
        }
    }

    pub fn is_known(&self) -> bool {
        !self.workers.is_empty()
    }

    /// How many executors are held in memory.
    pub fn size(&self) -> usize {
        self.worker_of.len() + self.unplaced_deaths.len()
    }

    fn entry(&self, at: LogTime, kind: Kind, worker: usize) -> LogEntry {
        let Worker { slot: (supervisor, port), executor, .. } = self.workers[worker];
        let (topology, worker) = (Some(self.index), Some(Index::new(worker)));
        LogEntry { port, topology, worker, executor, ..LogEntry::new(at, kind, Some(supervisor)) }
    }

    /// Where the topology's workers are now.
    pub fn in_place(&self, at: LogTime) -> impl Iterator<Item = LogEntry> {
        let assigned = (0..self.workers.len()).filter(|&worker| {
            self.killed.is_none() && self.workers[worker].state != State::Unassigned
        });
        assigned.map(move |worker| self.entry(at, Kind::InPlace, worker))
    }

    /// The failure of an executor's worker, unless that is known already.
    pub fn executor_died(&mut self, at: LogTime, executor: u32) -> Option<LogEntry> {
        if !self.is_known() {
            self.predates_log = true;
            self.unplaced_deaths.entry(executor).or_insert(at);
        }
        let worker = *self.worker_of.get(&executor)?;
        (self.workers[worker].state == State::Running).then(|| {
            self.workers[worker].state = State::Dead;
            self.entry(at, Kind::WorkerFailed, worker)
        })
    }

    pub fn kill(&mut self, at: LogTime) {
        self.killed = Some(at);
        self.worker_of.clear();
    }

    /// Takes a whole assignment, and gives what it changed.
    pub fn assign(&mut self, at: LogTime, mut executors: Vec<(u32, Slot)>) -> Vec<LogEntry> {
        let is_first = !self.is_known();
        if is_first && !self.predates_log {
            self.submitted = Some(at);
        }
        executors.sort_unstable();
        let wanted: BTreeSet<Slot> = executors.iter().map(|&(_, slot)| slot).collect();
        let stays =
            |worker: &Worker| worker.state == State::Running && wanted.contains(&worker.slot);
        let mut worker_in: BTreeMap<Slot, usize> = (self.workers.iter().zip(0..))
            .filter(|(worker, _)| stays(worker))
            .map(|(worker, id)| (worker.slot, id))
            .collect();
        let mut vacant: BTreeSet<usize> =
            (0..self.workers.len()).filter(|&id| !stays(&self.workers[id])).collect();

        let mut entries = Vec::new();
        for &(executor, slot) in &executors {
            if worker_in.contains_key(&slot) {
                continue;
            }
            let own = self.worker_of.get(&executor).and_then(|id| vacant.take(id));
            let worker = Worker { slot, executor, state: State::Running };
            let Some(id) = own.or_else(|| vacant.pop_first()) else {
                worker_in.insert(slot, self.workers.len());
                self.workers.push(worker);
                entries.extend(self.newcomer(at, is_first));
                continue;
            };
            worker_in.insert(slot, id);
            let from = Some(std::mem::replace(&mut self.workers[id], worker).slot.0);
            entries.push(LogEntry { from, ..self.entry(at, Kind::WorkerReassigned, id) });
        }
        for id in vacant {
            if std::mem::replace(&mut self.workers[id].state, State::Unassigned)
                != State::Unassigned
            {
                entries.push(self.entry(at, Kind::WorkerUnassigned, id));
            }
        }
        self.worker_of =
            executors.iter().map(|(executor, slot)| (*executor, worker_in[slot])).collect();
        self.unplaced_deaths.clear();
        entries
    }

    /// The entry that explains why the newest worker is in its slot.
    fn newcomer(&self, at: LogTime, is_first: bool) -> Vec<LogEntry> {
        let id = self.workers.len() - 1;
        match self.unplaced_deaths.get(&self.workers[id].executor) {
            Some(&died) => vec![
                LogEntry { supervisor: None, port: 0, ..self.entry(died, Kind::WorkerFailed, id) },
                self.entry(at, Kind::WorkerReassigned, id),
            ],
            None if is_first && self.predates_log => vec![self.entry(at, Kind::InPlace, id)],
            None => vec![self.entry(at, Kind::WorkerAssigned, id)],
        }
    }
}

//! One job's znodes, and the reads that the server does on them.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::log::Log;
use super::{
    Answer, Arrival, Body, JobState, LogEntry, MasterState, Query, Reply, Request, Watch,
    WorkerWithState, WorkerZnodes,
};
use crate::sim::{BarrierKind, Time};
use crate::zookeeper::{Name, PathId, SessionId, Tree};

/// The paths under the job znode, which is the tree's root here.
#[derive(Clone, Copy, Debug)]
pub(super) struct Paths {
    pub job: PathId,
    pub submission_time: PathId,
    pub end_time: PathId,
    pub master_persistent: PathId,
    pub master_ephemeral: PathId,
    pub persistents: PathId,
    pub ephemerals: PathId,
    pub barriers: [PathId; 2],
    pub events: PathId,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct WorkerPaths {
    pub persistent: PathId,
    pub ephemeral: PathId,
    pub arrivals: [PathId; 2],
}

/// A write that the platform around the job follows.
#[derive(Clone, Debug)]
pub enum StoreEvent {
    WorkerState { before: Option<WorkerWithState>, after: WorkerWithState },
    Published(Rc<LogEntry>),
    Ended(JobState),
}

/// One job's znodes.
#[derive(Debug)]
pub struct Store {
    pub(super) tree: Tree<Body>,
    pub(super) paths: Paths,
    pub(super) workers: Vec<WorkerPaths>,
    pub(super) log: Log,
    /// The id that each session joined as.
    pub(super) joined: BTreeMap<SessionId, u32>,
    pub(super) changes: VecDeque<StoreEvent>,
    /// The ids whose znodes changed since the job master last confirmed a view.
    pub(super) touched: VecDeque<u32>,
    /// How many ids have been taken off the front of `touched`.
    forgotten: u64,
}

impl Store {
    /// A tree in which the job called `name` does not exist yet.
    pub fn new(name: &str) -> Self {
        let mut tree = Tree::new(Body::Empty);
        let job = tree.child(PathId::ROOT, name.into());
        let mut child = |name: &str| tree.child(job, name.into());
        let paths = Paths {
            job,
            submission_time: child("job-submission-time"),
            end_time: child("job-end-time"),
            master_persistent: child("jm-pers-state"),
            master_ephemeral: child("jm-ephem-state"),
            persistents: child("workers-pers-state"),
            ephemerals: child("workers-ephem-state"),
            barriers: [child("initBarrier"), child("defaultBarrier")],
            events: child("events"),
        };
        Self {
            tree,
            paths,
            workers: Vec::new(),
            log: Log::default(),
            joined: BTreeMap::new(),
            changes: VecDeque::new(),
            touched: VecDeque::new(),
            forgotten: 0,
        }
    }

    pub fn tree(&self) -> &Tree<Body> {
        &self.tree
    }

    /// The job's state and size.
    pub fn job(&self) -> Option<(JobState, u32)> {
        match self.tree.body(self.paths.job) {
            Some(&Body::Job { state, size }) => Some((state, size)),
            _ => None,
        }
    }

    /// The state and count of the job master that may write.
    pub fn master(&self) -> Option<(MasterState, u32)> {
        match self.tree.body(self.paths.master_persistent) {
            Some(&Body::Master { state, count }) => Some((state, count)),
            _ => None,
        }
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.tree.body(self.paths.end_time).is_some()
    }

    #[inline]
    pub fn log(&self) -> &[Rc<LogEntry>] {
        self.log.entries()
    }

    /// Every id that ever had a znode lies in this range.
    pub fn ids(&self) -> std::ops::Range<u32> {
        0..self.workers.len() as u32
    }

    #[inline]
    pub fn persistent(&self, id: u32) -> Option<WorkerWithState> {
        match self.tree.body(self.workers.get(id as usize)?.persistent) {
            Some(&Body::Worker(persistent)) => Some(persistent),
            _ => None,
        }
    }

    /// The session that holds an id's ephemeral znode.
    #[inline]
    pub fn ephemeral(&self, id: u32) -> Option<SessionId> {
        self.tree.stat(self.workers.get(id as usize)?.ephemeral)?.owner
    }

    /// An id's arrival, and when it was made.
    #[inline]
    pub fn arrival(&self, barrier: BarrierKind, id: u32) -> Option<(Arrival, Time)> {
        match self.tree.body(self.workers.get(id as usize)?.arrivals[barrier as usize]) {
            Some(&Body::Arrival(arrival, since)) => Some((arrival, since)),
            _ => None,
        }
    }

    #[inline]
    pub fn znodes_of(&self, id: u32) -> WorkerZnodes {
        let arrival = |barrier| self.arrival(barrier, id).map(|(arrival, _)| arrival);
        let arrivals = [arrival(BarrierKind::Init), arrival(BarrierKind::Default)];
        WorkerZnodes {
            persistent: self.persistent(id),
            has_ephemeral: self.ephemeral(id).is_some(),
            arrivals,
        }
    }

    /// Serves one request.
    #[inline]
    pub fn apply(&mut self, now: Time, session: SessionId, request: Request) -> Reply {
        let events = self.log().len() as u32;
        match request {
            Request::ReadJob => {
                self.job().map_or(Reply::NoJob, |(_, size)| Reply::Job { size, events })
            }
            Request::ReadPast { count } => {
                Reply::Past(self.log()[..count as usize].last().cloned())
            }
            Request::ListEvents { watch_master } => self.list_events(session, watch_master),
            Request::ReadEvents { from, to } => Reply::Events(self.log.read(from..to)),
            Request::Query(query) => Reply::Answer(Box::new(self.answer(query))),
            Request::View { since } => self.view(session, since),
            Request::Join(info) => self.join(session, info),
            Request::Arrive(barrier, arrival) => self.arrive(now, session, barrier, arrival),
            Request::Depart(barrier, ticket) => self.depart(session, barrier, ticket),
            Request::Leave(info, state) => self.leave(session, info, state),
            Request::StartMaster { master, size } => self.start_master(now, session, master, size),
            Request::Publish { master, index, event } => {
                self.publish(session, master, index, event)
            }
            Request::End { master, state } => self.end(now, session, master, state),
        }
    }

    /// A session expired or was closed.
    pub fn end_session(&mut self, session: SessionId) {
        self.touched.extend(self.joined.remove(&session));
        self.tree.close(session);
    }

    /// Whether there are notifications or changes to take.
    #[inline]
    pub fn has_events(&self) -> bool {
        self.tree.has_fired() || !self.changes.is_empty()
    }

    /// Takes the notifications that are due.
    #[inline]
    pub fn take_notifications(&mut self) -> impl Iterator<Item = (SessionId, Watch)> {
        let Paths { events, master_ephemeral, .. } = self.paths;
        self.tree.take_fired().map(move |fired| match fired.path {
            path if path == events => (fired.session, Watch::Events),
            path if path == master_ephemeral => (fired.session, Watch::Master),
            _ => (fired.session, Watch::Workers),
        })
    }

    /// Takes the oldest write that the platform has not seen.
    #[inline]
    pub fn take_event(&mut self) -> Option<StoreEvent> {
        self.changes.pop_front()
    }

    pub(super) fn worker_paths(&mut self, id: u32) -> WorkerPaths {
        for next in self.workers.len() as u32..=id {
            let mut child = |parent| self.tree.child(parent, Name::Number(next));
            let (persistent, ephemeral) =
                (child(self.paths.persistents), child(self.paths.ephemerals));
            self.workers.push(WorkerPaths {
                persistent,
                ephemeral,
                arrivals: self.paths.barriers.map(child),
            });
        }
        self.workers[id as usize]
    }

    #[inline]
    fn list_events(&mut self, session: SessionId, watch_master: bool) -> Reply {
        let listed = self.tree.get_children(self.paths.events, Some(session));
        let events = listed.map_or(0, |stat| stat.children);
        let ephemeral =
            self.tree.exists(self.paths.master_ephemeral, watch_master.then_some(session));
        Reply::Listed { events, master: ephemeral.and(self.master()).map(|(_, count)| count) }
    }

    /// Only the job master changes a persistent znode without its ephemeral one, so persistent
    /// znodes need no watch.
    fn view(&mut self, session: SessionId, since: Option<u64>) -> Reply {
        let [init, default] = self.paths.barriers;
        for directory in [self.paths.ephemerals, init, default] {
            let watched = self.tree.get_children(directory, Some(session));
            debug_assert!(watched.is_ok(), "a job master starts before it takes a view");
        }
        let rows = match since.and_then(|since| since.checked_sub(self.forgotten)) {
            Some(confirmed) => {
                self.touched.drain(..confirmed as usize);
                self.forgotten += confirmed;
                self.touched.iter().map(|&id| (id, self.znodes_of(id))).collect()
            }
            None => self.ids().map(|id| (id, self.znodes_of(id))).collect(),
        };
        Reply::View { rows, seen: self.forgotten + self.touched.len() as u64 }
    }

    fn answer(&self, query: Query) -> Answer {
        let persistents = self.ids().filter_map(|id| self.persistent(id));
        let infos = |persistent: WorkerWithState| persistent.info;
        match query {
            Query::CurrentWorkers => {
                Answer::Workers(persistents.filter(|it| it.state.is_running()).map(infos).collect())
            }
            Query::JoinedWorkers => {
                Answer::Workers(persistents.filter(|it| it.state.has_joined()).map(infos).collect())
            }
            Query::NumberOfCurrentWorkers => {
                Answer::Number(self.tree.stat(self.paths.ephemerals).map_or(0, |it| it.children))
            }
            Query::WorkerStatus(id) => {
                Answer::Status(self.persistent(id).map(|persistent| persistent.state))
            }
            Query::WorkerInfo(id) => Answer::Info(self.persistent(id).map(infos)),
        }
    }
}

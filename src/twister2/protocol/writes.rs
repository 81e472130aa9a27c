//! The protocol's transactions. Each first looks for its own effect, since a reply can be lost,
//! and then tests its guard, so that a replaced process changes nothing.

use std::rc::Rc;

use super::{
    Arrival, Body, JobEvent, JobState, MasterState, Reply, Store, StoreEvent, Ticket, WorkerInfo,
    WorkerState, WorkerWithState,
};
use crate::sim::{BarrierKind, Time};
use crate::zookeeper::{CreateMode, Name, Op, PathId, SessionId};

type Ops = Vec<Op<Body>>;

fn create(path: PathId, body: Body) -> Op<Body> {
    Op::Create { path, body, mode: CreateMode::PERSISTENT }
}

fn create_ephemeral(path: PathId) -> Op<Body> {
    Op::Create { path, body: Body::Empty, mode: CreateMode::EPHEMERAL }
}

fn set(path: PathId, body: Body) -> Op<Body> {
    Op::SetData { path, body, version: None }
}

fn delete(path: PathId) -> Op<Body> {
    Op::Delete { path, version: None }
}

fn outcome<T, E>(result: Result<T, E>) -> Reply {
    if result.is_ok() { Reply::Written } else { Reply::Refused }
}

impl Store {
    fn delete_existing(&self, paths: impl IntoIterator<Item = PathId>) -> Ops {
        paths.into_iter().filter(|&path| self.tree.body(path).is_some()).map(delete).collect()
    }

    /// Checks that this incarnation of the worker is still the running one.
    #[inline]
    fn is_running(&self, id: u32, count: u32) -> bool {
        self.persistent(id).is_some_and(|persistent| {
            persistent.info.count == count && persistent.state.is_running()
        })
    }

    fn is_master(&self, master: u32) -> bool {
        self.master().is_some_and(|(_, count)| count == master)
    }

    fn write_persistent(&mut self, after: WorkerWithState) -> Op<Body> {
        let (id, before) = (after.info.id, self.persistent(after.info.id));
        self.changes.push_back(StoreEvent::WorkerState { before, after });
        self.touched.push_back(id);
        let write = if before.is_some() { set } else { create };
        write(self.worker_paths(id).persistent, Body::Worker(after))
    }

    pub(super) fn join(&mut self, session: SessionId, info: WorkerInfo) -> Reply {
        let persistent = self.persistent(info.id);
        if persistent.is_some_and(|persistent| persistent.info == info)
            && self.ephemeral(info.id) == Some(session)
        {
            return Reply::Written;
        }
        let has_place = self.job().is_some_and(|(_, size)| info.id < size) && !self.has_ended();
        if !has_place
            || persistent.is_some_and(|persistent| {
                persistent.info.count >= info.count || persistent.state.is_final()
            })
        {
            return Reply::Refused;
        }
        let paths = self.worker_paths(info.id);
        let state = if info.count == 0 { WorkerState::Started } else { WorkerState::Restarted };
        // The persistent znode comes before the ephemeral znode, whose watcher reads it.
        let mut ops = vec![self.write_persistent(WorkerWithState { state, info })];
        ops.extend(self.delete_existing([paths.ephemeral, paths.arrivals[0], paths.arrivals[1]]));
        ops.push(create_ephemeral(paths.ephemeral));
        self.joined.insert(session, info.id);
        outcome(self.tree.multi(session, ops))
    }

    #[inline]
    pub(super) fn arrive(
        &mut self,
        now: Time,
        session: SessionId,
        barrier: BarrierKind,
        arrival: Arrival,
    ) -> Reply {
        let Ticket { id, count, .. } = arrival.ticket;
        if self.arrival(barrier, id).is_some_and(|(there, _)| there.ticket == arrival.ticket) {
            return Reply::Written;
        }
        if !self.is_running(id, count) || self.has_ended() {
            return Reply::Refused;
        }
        self.touched.push_back(id);
        let path = self.workers[id as usize].arrivals[barrier as usize];
        outcome(self.tree.apply(session, create(path, Body::Arrival(arrival, now))))
    }

    #[inline]
    pub(super) fn depart(
        &mut self,
        session: SessionId,
        barrier: BarrierKind,
        ticket: Ticket,
    ) -> Reply {
        if self.arrival(barrier, ticket.id).is_none() {
            return Reply::Written;
        }
        if !self.is_running(ticket.id, ticket.count) {
            return Reply::Refused;
        }
        self.touched.push_back(ticket.id);
        outcome(
            self.tree.apply(
                session,
                delete(self.workers[ticket.id as usize].arrivals[barrier as usize]),
            ),
        )
    }

    pub(super) fn leave(
        &mut self,
        session: SessionId,
        info: WorkerInfo,
        state: WorkerState,
    ) -> Reply {
        if self.persistent(info.id) == Some(WorkerWithState { state, info }) {
            return Reply::Written;
        }
        if !self.is_running(info.id, info.count) {
            return Reply::Refused;
        }
        let mut ops = vec![self.write_persistent(WorkerWithState { state, info })];
        ops.extend(self.delete_existing([self.workers[info.id as usize].ephemeral]));
        outcome(self.tree.multi(session, ops))
    }

    pub(super) fn start_master(
        &mut self,
        now: Time,
        session: SessionId,
        master: u32,
        size: u32,
    ) -> Reply {
        let paths = self.paths;
        if self.is_master(master)
            && self.tree.stat(paths.master_ephemeral).is_some_and(|it| it.owner == Some(session))
        {
            return Reply::Written;
        }
        if self.has_ended() || self.master().is_some_and(|(_, count)| count >= master) {
            return Reply::Refused;
        }
        let mut ops = self.delete_existing([paths.master_ephemeral]);
        let persistent = |state| Body::Master { state, count: master };
        if let Some((_, size)) = self.job() {
            ops.push(set(paths.master_persistent, persistent(MasterState::Restarted)));
            ops.push(self.append(master, JobEvent::JobMasterRestarted { size, master }));
        } else {
            ops.push(create(paths.job, Body::Job { state: JobState::Starting, size }));
            ops.push(create(paths.submission_time, Body::Time(now)));
            ops.push(create(paths.master_persistent, persistent(MasterState::Started)));
            let directories = [
                paths.persistents,
                paths.ephemerals,
                paths.barriers[0],
                paths.barriers[1],
                paths.events,
            ];
            ops.extend(directories.map(|directory| create(directory, Body::Empty)));
        }
        ops.push(create_ephemeral(paths.master_ephemeral));
        outcome(self.tree.multi(session, ops))
    }

    fn append(&mut self, master: u32, event: JobEvent) -> Op<Body> {
        let entry = self.log.append(master, event);
        self.changes.push_back(StoreEvent::Published(Rc::clone(&entry)));
        create(self.tree.child(self.paths.events, Name::Number(entry.index)), Body::Event(entry))
    }

    pub(super) fn publish(
        &mut self,
        session: SessionId,
        master: u32,
        index: u32,
        event: JobEvent,
    ) -> Reply {
        if self.log().get(index as usize).is_some_and(|entry| entry.master == master) {
            return Reply::Written;
        }
        let may_write = self.is_master(master) && index as usize == self.log().len();
        let Some((state, size)) = self.job().filter(|_| may_write) else { return Reply::Refused };
        let mut ops = Ops::new();
        match event {
            JobEvent::AllJoined(_) => {
                ops.push(set(self.paths.job, Body::Job { state: JobState::Started, size }))
            }
            JobEvent::WorkerFailed { id, count } => match self.persistent(id) {
                Some(WorkerWithState { state, info })
                    if info.count == count && !state.is_final() =>
                {
                    ops.push(
                        self.write_persistent(WorkerWithState { state: WorkerState::Failed, info }),
                    );
                }
                _ => return Reply::Stale,
            },
            JobEvent::JobScaled { size, .. } => {
                let removed = self.workers.iter().skip(size as usize);
                ops = self.delete_existing(
                    removed.flat_map(|it| [it.persistent, it.arrivals[0], it.arrivals[1]]),
                );
                ops.push(set(self.paths.job, Body::Job { state, size }));
            }
            _ => {}
        }
        ops.push(self.append(master, event));
        outcome(self.tree.multi(session, ops))
    }

    pub(super) fn end(
        &mut self,
        now: Time,
        session: SessionId,
        master: u32,
        state: JobState,
    ) -> Reply {
        let Some((_, size)) = self.job().filter(|_| self.is_master(master)) else {
            return Reply::Refused;
        };
        if self.has_ended() {
            return Reply::Written;
        }
        let mut ops = vec![
            set(self.paths.job, Body::Job { state, size }),
            create(self.paths.end_time, Body::Time(now)),
            set(
                self.paths.master_persistent,
                Body::Master { state: MasterState::Completed, count: master },
            ),
        ];
        ops.extend(self.delete_existing(self.workers.iter().flat_map(|worker| worker.arrivals)));
        self.changes.push_back(StoreEvent::Ended(state));
        outcome(self.tree.multi(session, ops))
    }
}

//! What the job master knows: its last view of the znodes, and what follows from the log.
//!
//! Totals are kept as workers' znodes change, so that deciding on a rule does not walk the workers.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Arrival, JobEvent, Ticket, WorkerState, WorkerWithState, WorkerZnodes};
use crate::sim::BarrierKind;

#[derive(Clone, Copy, Debug, Default)]
struct WorkerView {
    znodes: WorkerZnodes,
    announced_restarted: Option<u32>,
    announced_failed: Option<u32>,
    answered: Option<Ticket>,
}

impl WorkerView {
    /// The arrival, if its process is there and has had no answer.
    #[inline]
    fn open(&self, barrier: usize) -> Option<Arrival> {
        let is_there = self.znodes.persistent.is_some() && self.znodes.has_ephemeral;
        self.znodes.arrivals[barrier]
            .filter(|arrival| is_there && Some(arrival.ticket) > self.answered)
    }

    #[inline]
    fn announcement(&self) -> Option<JobEvent> {
        let WorkerWithState { state, info } = self.znodes.persistent?;
        if info.count > 0 && self.announced_restarted != Some(info.count) {
            Some(JobEvent::WorkerRestarted(info))
        } else if !self.znodes.has_ephemeral
            && !state.is_final()
            && self.announced_failed != Some(info.count)
        {
            Some(JobEvent::WorkerFailed { id: info.id, count: info.count })
        } else {
            None
        }
    }
}

/// How many ids are in each condition.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    pub joined: u32,
    pub completed: u32,
    pub fully_failed: u32,
    /// By [`BarrierKind`].
    pub open: [u32; 2],
}

impl Totals {
    #[inline]
    fn count(&mut self, worker: &WorkerView, sign: i32) {
        let state = worker.znodes.persistent.map(|persistent| persistent.state);
        let add = |total: &mut u32, holds: bool| {
            *total = total.wrapping_add_signed(sign * i32::from(holds))
        };
        add(&mut self.joined, state.is_some_and(WorkerState::has_joined));
        add(&mut self.completed, state == Some(WorkerState::Completed));
        add(&mut self.fully_failed, state == Some(WorkerState::FullyFailed));
        add(&mut self.open[0], worker.open(0).is_some());
        add(&mut self.open[1], worker.open(1).is_some());
    }
}

#[derive(Debug, Default)]
pub(super) struct JobView {
    workers: Vec<WorkerView>,
    unannounced: BTreeSet<u32>,
    pub totals: Totals,
    pub events: u32,
    pub all_joined: bool,
    pub faulty: bool,
    pub committed: bool,
    /// The tickets of the last init SUCCESS.
    pub executing: Option<Rc<[Ticket]>>,
}

impl JobView {
    pub fn size(&self) -> u32 {
        self.workers.len() as u32
    }

    pub fn resize(&mut self, size: u32) {
        (size..self.size())
            .for_each(|id| self.update(id, |worker| *worker = WorkerView::default()));
        self.workers.resize(size as usize, WorkerView::default());
    }

    /// Ids from the job's size up are ignored.
    #[inline]
    fn update(&mut self, id: u32, change: impl FnOnce(&mut WorkerView)) {
        let Some(worker) = self.workers.get_mut(id as usize) else { return };
        let was_unannounced = worker.announcement().is_some();
        self.totals.count(worker, -1);
        change(worker);
        self.totals.count(worker, 1);
        match (was_unannounced, worker.announcement().is_some()) {
            (false, true) => _ = self.unannounced.insert(id),
            (true, false) => _ = self.unannounced.remove(&id),
            _ => {}
        }
    }

    #[inline]
    pub fn see(&mut self, id: u32, znodes: WorkerZnodes) {
        self.update(id, |worker| worker.znodes = znodes);
    }

    /// Takes in the next event of the log, and the writes that went with it.
    pub fn learn(&mut self, event: &JobEvent) {
        self.events += 1;
        self.faulty |= event.is_fault() && self.executing.is_some();
        if let Some(tickets) = event.init_success() {
            self.faulty = false;
            self.executing = Some(Rc::clone(tickets));
        }
        match *event {
            JobEvent::AllJoined(_) => self.all_joined = true,
            JobEvent::WorkerRestarted(info) => {
                self.update(info.id, |it| it.announced_restarted = Some(info.count))
            }
            JobEvent::WorkerFailed { id, count } => self.update(id, |worker| {
                worker.announced_failed = Some(count);
                if let Some(persistent) = worker
                    .znodes
                    .persistent
                    .as_mut()
                    .filter(|persistent| persistent.info.count == count)
                {
                    persistent.state = WorkerState::Failed;
                }
            }),
            JobEvent::JobScaled { change, size } => {
                self.all_joined &= change <= 0;
                self.resize(size);
            }
            JobEvent::JobMasterRestarted { .. } => {}
            JobEvent::BarrierDone { ref tickets, is_final, .. } => {
                self.committed |= is_final;
                tickets
                    .iter()
                    .for_each(|&ticket| self.update(ticket.id, |it| it.answered = Some(ticket)));
            }
        }
    }

    /// The restart or failure to announce next, lowest id first.
    pub fn next_announcement(&self) -> Option<JobEvent> {
        self.workers[*self.unannounced.first()? as usize].announcement()
    }

    pub fn persistents(&self) -> impl Iterator<Item = WorkerWithState> {
        self.workers.iter().filter_map(|worker| worker.znodes.persistent)
    }

    /// The open arrivals, by id.
    pub fn open(&self, barrier: BarrierKind) -> impl Iterator<Item = Arrival> {
        self.workers.iter().filter_map(move |worker| worker.open(barrier as usize))
    }
}

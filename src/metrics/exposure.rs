//! Which faults each job meets, and for how long its workers run on nodes that are not healthy.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::Metric;
use super::gauge::Gauge;
use super::totals::Totals;
use crate::scenario::{Setup, Target};
use crate::sim::{Event, JobId, NodeId, Slot, Time, WorkerRef};

pub(super) struct ExposureMeter<'a> {
    setup: &'a Setup,
    /// The assigned workers by node, and whether each one's process runs.
    workers: BTreeMap<(NodeId, WorkerRef), bool>,
    /// The faults on each node that has any, not counting background ones.
    faults: BTreeMap<NodeId, SmallVec<u32, 2>>,
    exposed: Vec<Gauge>,
}

impl<'a> ExposureMeter<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        let exposed = vec![Gauge::default(); setup.jobs.len()];
        Self { setup, workers: BTreeMap::new(), faults: BTreeMap::new(), exposed }
    }

    /// Calls `meet` when a fault reaches a job, or a job's worker is assigned to a fault's node.
    pub fn observe(&mut self, now: Time, event: &Event, mut meet: impl FnMut(JobId, u32)) {
        let setup = self.setup;
        let counts =
            |fault: u32| !setup.jobs.is_empty() && !setup.faults[fault as usize].background;
        let host = |slot: Slot| setup.cluster.host_of(slot.supervisor);
        match *event {
            Event::FaultStarted { fault, node: Some(node), .. } if counts(fault) => {
                let faults = self.faults.entry(node).or_default();
                faults.push(fault);
                let is_first = faults.len() == 1;
                for (worker, runs) in self.workers_on(node) {
                    meet(worker.job, fault);
                    self.exposed[worker.job.index()].add(now, i64::from(runs && is_first));
                }
            }
            Event::FaultStarted { fault, .. } if counts(fault) => {
                match &setup.faults[fault as usize].target {
                    Target::Jobs(jobs) => jobs.iter().for_each(|&job| meet(job, fault)),
                    _ => (0..setup.jobs.len() as u32).for_each(|job| meet(JobId(job), fault)),
                }
            }
            Event::FaultEnded { fault, node: Some(node) } if counts(fault) => {
                let Some(faults) = self.faults.get_mut(&node) else { return };
                faults.iter().position(|&it| it == fault).map(|place| faults.swap_remove(place));
                if faults.is_empty() {
                    self.faults.remove(&node);
                    for (worker, runs) in self.workers_on(node) {
                        self.exposed[worker.job.index()].add(now, -i64::from(runs));
                    }
                }
            }
            Event::WorkerAssigned { worker, slot, .. } => {
                self.workers.insert((host(slot), worker), false);
                let faults = self.faults.get(&host(slot)).into_iter().flatten();
                faults.for_each(|&fault| meet(worker.job, fault));
            }
            Event::WorkerStarted { worker, slot, .. } => {
                self.set_runs(now, host(slot), worker, true)
            }
            Event::WorkerExited { worker, slot, .. } => {
                self.set_runs(now, host(slot), worker, false)
            }
            Event::WorkerUnassigned { worker, slot, .. } => {
                self.set_runs(now, host(slot), worker, false);
                self.workers.remove(&(host(slot), worker));
            }
            _ => {}
        }
    }

    pub fn finish(self, horizon: Time, totals: &mut Totals) {
        for (job, exposed) in (0..).map(JobId).zip(self.exposed) {
            totals.add_to(job, Metric::Exposure, exposed.seconds(horizon));
        }
    }

    fn workers_on(&self, node: NodeId) -> SmallVec<(WorkerRef, bool), 4> {
        let first = (node, WorkerRef { job: JobId(0), id: 0, count: 0 });
        let here = self.workers.range(first..).take_while(|((other, _), _)| *other == node);
        here.map(|(&(_, worker), &runs)| (worker, runs)).collect()
    }

    /// A process that is no longer assigned is ignored.
    fn set_runs(&mut self, now: Time, node: NodeId, worker: WorkerRef, runs: bool) {
        if let Some(ran) = self.workers.get_mut(&(node, worker)) {
            let change = i64::from(runs) - i64::from(std::mem::replace(ran, runs));
            if self.faults.contains_key(&node) {
                self.exposed[worker.job.index()].add(now, change);
            }
        }
    }
}

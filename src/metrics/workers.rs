//! Workers without a slot, extra copies of workers, and live workers that were moved.

use smallvec::SmallVec;

use super::Metric;
use super::gauge::Gauge;
use super::meter::Totals;
use crate::sim::{Event, ExitCause, JobId, Time, UnassignCause, WorkerRef};

#[derive(Clone, Debug, Default)]
struct Copies {
    /// The assignment count of each running process.
    running: SmallVec<[u32; 2]>,
    needs_slot: bool,
}

pub(super) struct WorkerMeter {
    jobs: Vec<(u32, Vec<Copies>)>,
    unplaced: Gauge,
    duplicates: Gauge,
}

impl WorkerMeter {
    pub fn new(jobs: usize) -> Self {
        Self {
            jobs: vec![(0, Vec::new()); jobs],
            unplaced: Gauge::default(),
            duplicates: Gauge::default(),
        }
    }

    pub fn observe(&mut self, now: Time, event: &Event, totals: &mut Totals) {
        match *event {
            Event::JobSubmitted { job, workers } | Event::JobScaled { job, workers } => {
                self.resize(now, job, workers)
            }
            Event::JobCompleted { job } | Event::JobKilled { job } | Event::JobFailed { job } => {
                self.resize(now, job, 0)
            }
            Event::WorkerAssigned { worker, .. } => {
                self.change(now, worker.job, worker.id, |it| it.needs_slot = false)
            }
            Event::WorkerUnassigned { worker: WorkerRef { job, id, count }, cause, .. }
                if cause != UnassignCause::Unwanted =>
            {
                self.change(now, job, id, |worker| {
                    totals.count(Metric::LiveReassignments, worker.running.contains(&count));
                    worker.needs_slot = true;
                });
            }
            Event::WorkerStarted { worker, .. } => {
                self.change(now, worker.job, worker.id, |it| it.running.push(worker.count))
            }
            Event::WorkerExited { worker: WorkerRef { job, id, count }, cause, .. } => {
                self.change(now, job, id, |worker| {
                    worker.running.retain(|copy| *copy != count);
                    worker.needs_slot &= cause != ExitCause::Completed;
                })
            }
            _ => {}
        }
    }

    pub fn finish(self, horizon: Time, totals: &mut Totals) {
        totals.add(Metric::UnplacedTime, self.unplaced.seconds(horizon));
        totals.add(Metric::DuplicateTime, self.duplicates.seconds(horizon));
    }

    fn resize(&mut self, now: Time, job: JobId, size: u32) {
        let (before, workers) = &mut self.jobs[job.index()];
        let before = std::mem::replace(before, size);
        workers.resize(workers.len().max(size as usize), Copies::default());
        for id in before.min(size)..before.max(size) {
            self.change(now, job, id, |worker| worker.needs_slot = id < size);
        }
    }

    fn change(&mut self, now: Time, job: JobId, id: u32, change: impl FnOnce(&mut Copies)) {
        let levels = |worker: &Copies| {
            [u64::from(worker.needs_slot), worker.running.len().saturating_sub(1) as u64]
        };
        let worker = &mut self.jobs[job.index()].1[id as usize];
        let before = levels(worker);
        change(worker);
        for ((gauge, before), after) in
            [&mut self.unplaced, &mut self.duplicates].into_iter().zip(before).zip(levels(worker))
        {
            gauge.set(now, gauge.level() + after - before);
        }
    }
}

//! Workers without a slot, extra copies of workers, and live workers that were moved.

use smallvec::SmallVec;

use super::Metric;
use super::gauge::Gauge;
use super::totals::Totals;
use crate::sim::{Event, ExitCause, JobId, Time, UnassignCause, WorkerRef};

#[derive(Clone, Debug, Default)]
struct Copies {
    /// The assignment count of each running process.
    running: SmallVec<u32, 2>,
    needs_slot: bool,
}

#[derive(Clone, Debug, Default)]
struct JobWorkers {
    size: u32,
    workers: Vec<Copies>,
    unplaced: Gauge,
    duplicates: Gauge,
}

pub(super) struct WorkerMeter {
    jobs: Vec<JobWorkers>,
}

impl WorkerMeter {
    pub fn new(jobs: usize) -> Self {
        Self { jobs: vec![JobWorkers::default(); jobs] }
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
                    totals.count_for(
                        job,
                        Metric::LiveReassignments,
                        worker.running.contains(&count),
                    );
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
        for (job, of_job) in (0..).map(JobId).zip(self.jobs) {
            totals.add_to(job, Metric::UnplacedTime, of_job.unplaced.seconds(horizon));
            totals.add_to(job, Metric::DuplicateTime, of_job.duplicates.seconds(horizon));
        }
    }

    fn resize(&mut self, now: Time, job: JobId, size: u32) {
        let of_job = &mut self.jobs[job.index()];
        let before = std::mem::replace(&mut of_job.size, size);
        of_job.workers.resize(of_job.workers.len().max(size as usize), Copies::default());
        for id in before.min(size)..before.max(size) {
            self.change(now, job, id, |worker| worker.needs_slot = id < size);
        }
    }

    fn change(&mut self, now: Time, job: JobId, id: u32, change: impl FnOnce(&mut Copies)) {
        let JobWorkers { workers, unplaced, duplicates, .. } = &mut self.jobs[job.index()];
        let worker = &mut workers[id as usize];
        let extra = |worker: &Copies| worker.running.len().saturating_sub(1) as i64;
        let (needed_slot, extra_before) = (worker.needs_slot, extra(worker));
        change(worker);
        unplaced.add(now, i64::from(worker.needs_slot) - i64::from(needed_slot));
        duplicates.add(now, extra(worker) - extra_before);
    }
}

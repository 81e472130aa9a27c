//! Storm's `HeartbeatCache`, and how a restarted Nimbus waits for it to fill again.

use crate::scenario::Setup;
use crate::sim::{JobId, Span, SupervisorId, Time, WorkerRef};

#[derive(Debug)]
pub(super) struct HeartbeatCache {
    recovery_timeout: Span,
    /// By job and worker id. Storm keeps heartbeats by executor, so any copy of a worker counts.
    workers: Vec<Vec<Option<Time>>>,
    /// When each supervisor last reported.
    supervisors: Vec<Option<Time>>,
    /// When a Nimbus started that has yet to hear from every supervisor with Storm workers.
    recovering_since: Option<Time>,
}

impl HeartbeatCache {
    pub fn new(setup: &Setup, supervisors: usize) -> Self {
        Self {
            recovery_timeout: setup.timing.nimbus_recovery_timeout,
            workers: vec![Vec::new(); setup.jobs.len()],
            supervisors: vec![None; supervisors],
            recovering_since: None,
        }
    }

    /// Forgets the ids from `workers` up. Their processes may still beat, so their entries stay.
    pub fn resize(&mut self, job: JobId, workers: u32) {
        let all = &mut self.workers[job.index()];
        all.resize(all.len().max(workers as usize), None);
        all[workers as usize..].fill(None);
    }

    pub fn record(&mut self, supervisor: SupervisorId, workers: &[WorkerRef], at: Time) {
        self.supervisors[supervisor.index()] = Some(at);
        workers.iter().for_each(|&worker| self.record_worker(worker, at));
    }

    pub fn record_worker(&mut self, worker: WorkerRef, at: Time) {
        let last = &mut self.workers[worker.job.index()][worker.id as usize];
        *last = Some(at).max(*last);
    }

    pub fn last_of(&self, worker: WorkerRef) -> Option<Time> {
        self.workers[worker.job.index()][worker.id as usize]
    }

    pub fn is_timed_out(&self, now: Time, worker: WorkerRef, timeout: Span) -> bool {
        self.last_of(worker).is_none_or(|at| now - at >= timeout)
    }

    /// A new Nimbus has no heartbeats.
    pub fn begin_recovery(&mut self, now: Time) {
        self.workers.iter_mut().for_each(|job| job.fill(None));
        self.recovering_since = Some(now);
    }

    pub fn is_recovering(&self) -> bool {
        self.recovering_since.is_some()
    }

    /// Whether a new Nimbus must go on waiting for any of these supervisors before it schedules.
    pub fn must_wait(&self, now: Time, mut expected: impl Iterator<Item = SupervisorId>) -> bool {
        self.recovering_since.is_some_and(|since| {
            now - since <= self.recovery_timeout
                && expected.any(|supervisor| self.supervisors[supervisor.index()] < Some(since))
        })
    }

    pub fn end_recovery(&mut self) {
        self.recovering_since = None;
    }
}

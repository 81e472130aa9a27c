//! What each job failed to process, and for how long it lacked a worker.

use super::gauge::Gauge;
use super::totals::Totals;
use super::{Backlog, Metric, Reading};
use crate::sim::{Event, JobId, Time};

pub(super) struct ThroughputMeter {
    /// Each job's backlog, and its time with a worker missing.
    jobs: Vec<(Backlog, Gauge)>,
}

impl ThroughputMeter {
    pub fn new(jobs: usize) -> Self {
        Self { jobs: vec![Default::default(); jobs] }
    }

    pub fn observe(&mut self, now: Time, event: &Event, totals: &mut Totals) {
        if let Some((job, share, all_run)) = Backlog::change_in(event) {
            self.set_share(now, job, share, totals);
            self.jobs[job.index()].1.set(now, u64::from(!all_run));
        }
    }

    pub fn finish(mut self, horizon: Time, totals: &mut Totals) {
        for job in (0..self.jobs.len() as u32).map(JobId) {
            self.set_share(horizon, job, 1.0, totals);
            totals.add_to(job, Metric::IncompleteTime, self.jobs[job.index()].1.seconds(horizon));
        }
    }

    fn set_share(&mut self, now: Time, job: JobId, share: f64, totals: &mut Totals) {
        let backlog = &mut self.jobs[job.index()].0;
        totals.add_to(job, Metric::LostThroughput, backlog.set_share(now, share));
        // Between changes the lag only rises or only falls, so its peak is at one of them.
        totals.raise(job, Metric::PeakLag, Reading::exact(backlog.lag_at(now)));
    }
}

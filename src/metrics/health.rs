//! Turns what is true of each job into the events that begin and end its disruptions.

use crate::sim::{Event, JobId, Time};

#[derive(Clone, Copy, Debug)]
struct Status {
    /// When the job would be whole if no fault met it. Until then it is not down.
    expected_at: Time,
    is_whole: bool,
    /// What the last event said.
    reported: Option<bool>,
    has_ended: bool,
}

/// What is over within an instant is no disruption, so changes are judged when the instant ends.
#[derive(Debug)]
pub(crate) struct JobHealth {
    jobs: Vec<Status>,
    changed: Vec<JobId>,
}

impl JobHealth {
    pub fn new(expected_at: impl Iterator<Item = Time>) -> Self {
        let status =
            |expected_at| Status { expected_at, is_whole: false, reported: None, has_ended: false };
        Self { jobs: expected_at.map(status).collect(), changed: Vec::new() }
    }

    pub fn set_whole(&mut self, job: JobId, is_whole: bool) {
        self.jobs[job.index()].is_whole = is_whole;
        self.changed.push(job);
    }

    /// The time by which the job should be whole has come.
    pub fn expect(&mut self, job: JobId) {
        self.changed.push(job);
    }

    pub fn is_disrupted(&self, job: JobId) -> bool {
        self.jobs[job.index()].reported == Some(false)
    }

    pub fn end(&mut self, job: JobId) {
        self.jobs[job.index()].has_ended = true;
    }

    pub fn end_instant(&mut self, now: Time, mut record: impl FnMut(Event)) {
        self.changed.sort_unstable();
        for job in self.changed.drain(..) {
            let status = &mut self.jobs[job.index()];
            let is_due = !status.has_ended && (status.is_whole || now >= status.expected_at);
            if is_due && status.reported != Some(status.is_whole) {
                status.reported = Some(status.is_whole);
                record(match status.is_whole {
                    true => Event::JobWhole { job },
                    false => Event::JobDisrupted { job },
                });
            }
        }
    }
}

//! Turns what is true of each job into the events that tell of its throughput and its disruptions.

use crate::scenario::{Job, Protocol};
use crate::sim::{Event, JobId, Time};

/// A job is healthy while all its workers run and it processes at least this share of its input.
pub(crate) const HEALTHY_SHARE: f64 = 0.9;
/// Shares are rounded to this many parts, so that a change too small to matter is no event.
const SHARE_STEPS: f64 = 10_000.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct State {
    all_run: bool,
    share: f64,
}

impl State {
    fn is_healthy(self) -> bool {
        self.all_run && self.share >= HEALTHY_SHARE
    }
}

#[derive(Clone, Copy, Debug)]
struct Status {
    /// When the job would be healthy if no fault met it. Until then it is not down.
    expected_at: Time,
    /// A Twister2 job gets nothing done while a worker is missing.
    needs_all: bool,
    state: State,
    /// What the last events said.
    reported: Option<State>,
    has_ended: bool,
}

impl Status {
    fn report(&mut self, job: JobId, state: State, record: &mut impl FnMut(Event)) {
        let before = self.reported.replace(state);
        if before != Some(state) {
            record(Event::JobThroughput { job, share: state.share, all_run: state.all_run });
        }
        match (before.map(State::is_healthy), state.is_healthy()) {
            (None | Some(false), true) => record(Event::JobWhole { job }),
            (None | Some(true), false) => record(Event::JobDisrupted { job }),
            _ => {}
        }
    }
}

/// What is over within an instant is no disruption, so changes are judged when the instant ends.
#[derive(Debug)]
pub(crate) struct JobHealth {
    jobs: Vec<Status>,
    changed: Vec<JobId>,
}

impl JobHealth {
    pub fn new(jobs: &[Job], expected_at: impl Fn(&Job) -> Time) -> Self {
        let jobs = jobs.iter().map(|job| Status {
            expected_at: expected_at(job),
            needs_all: job.protocol == Protocol::Twister2,
            state: State::default(),
            reported: None,
            has_ended: false,
        });
        Self { jobs: jobs.collect(), changed: Vec::new() }
    }

    pub fn set_all_run(&mut self, job: JobId, all_run: bool) {
        if std::mem::replace(&mut self.jobs[job.index()].state.all_run, all_run) != all_run {
            self.changed.push(job);
        }
    }

    pub fn set_share(&mut self, job: JobId, share: f64) {
        self.jobs[job.index()].state.share = (share * SHARE_STEPS).round() / SHARE_STEPS;
        self.changed.push(job);
    }

    /// The time by which the job should be healthy has come.
    pub fn expect(&mut self, job: JobId) {
        self.changed.push(job);
    }

    /// A failed job stays down.
    pub fn fail(&mut self, job: JobId, mut record: impl FnMut(Event)) {
        self.jobs[job.index()].report(job, State::default(), &mut record);
    }

    pub fn end(&mut self, job: JobId) {
        self.jobs[job.index()].has_ended = true;
    }

    pub fn end_instant(&mut self, now: Time, mut record: impl FnMut(Event)) {
        self.changed.sort_unstable();
        for job in self.changed.drain(..) {
            let status = &mut self.jobs[job.index()];
            let is_stopped = status.needs_all && !status.state.all_run;
            let state = if is_stopped { State::default() } else { status.state };
            let has_begun = status.reported.is_some() || state.all_run || now >= status.expected_at;
            if has_begun && !status.has_ended {
                status.report(job, state, &mut record);
            }
        }
    }
}

//! How long jobs take to recover, from the spans in which they were not healthy.

use std::collections::BTreeMap;

use super::totals::Totals;
use super::{FaultOutcome, Metric, Reading};
use crate::scenario::Setup;
use crate::sim::{Event, JobId, Span, Time};

/// A fault that ended this long ago can still bring a disruption, since timeouts take that long.
const AFTERMATH: Span = Span::from_secs(60);

/// A disruption. One that is open ends never.
#[derive(Clone, Copy, Debug)]
struct Disruption {
    start: Time,
    end: Time,
}

#[derive(Clone, Debug, Default)]
struct History {
    disruptions: Vec<Disruption>,
    /// The faults that the job has met lately, the latest last.
    met: Vec<u32>,
    /// For each fault that disrupted the job, the first disruption that it brought.
    brought: BTreeMap<u32, usize>,
    /// Whether the latest disruption is among those.
    is_timed: bool,
    has_been_healthy: bool,
    has_failed: bool,
    /// The job completed or was killed, so nothing can disrupt it again.
    is_over: bool,
    /// The job was killed while down, which ends its downtime but is no recovery.
    was_killed_down: bool,
}

impl History {
    fn is_down(&self) -> bool {
        self.disruptions.last().is_some_and(|last| last.end == Time::NEVER)
    }

    /// Puts the disruption under way down to a fault. It is a relapse if the fault brought one before.
    fn blame(&mut self, fault: u32) {
        let latest = self.disruptions.len() - 1;
        self.is_timed |= *self.brought.entry(fault).or_insert(latest) == latest;
    }

    /// For each disruption, the index of the first from it on that the job stays healthy after.
    fn lasting_recoveries(&self, stable_for: Span, horizon: Time) -> Vec<Option<usize>> {
        let mut next_start = match (self.was_killed_down, self.is_over) {
            (true, _) => Time::ZERO,
            (false, true) => Time::NEVER,
            (false, false) => horizon,
        };
        let mut lasting = None;
        let mut recoveries = vec![None; self.disruptions.len()];
        for (index, disruption) in self.disruptions.iter().enumerate().rev() {
            if disruption.end != Time::NEVER && disruption.end + stable_for <= next_start {
                lasting = Some(index);
            }
            recoveries[index] = lasting;
            next_start = disruption.start;
        }
        recoveries
    }
}

#[derive(Clone, Copy, Debug)]
struct FaultSpan {
    start: Time,
    /// How many targets the fault is on.
    active: u32,
    last_end: Time,
}

pub(super) struct RecoveryMeter<'a> {
    setup: &'a Setup,
    jobs: Vec<History>,
    faults: Vec<Option<FaultSpan>>,
    first_fault: Option<Time>,
    latest_fault: Option<u32>,
    /// When a background fault or an action last began.
    latest_background: Option<Time>,
    first_ban: Time,
}

impl<'a> RecoveryMeter<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self {
            setup,
            jobs: vec![History::default(); setup.jobs.len()],
            faults: vec![None; setup.faults.len()],
            first_fault: None,
            latest_fault: None,
            latest_background: None,
            first_ban: Time::NEVER,
        }
    }

    pub fn observe(&mut self, now: Time, event: &Event) {
        match *event {
            Event::FaultStarted { fault, .. } if !self.setup.faults[fault as usize].background => {
                if self.first_fault.is_none() {
                    self.first_fault = Some(now);
                    self.first_ban = Time::NEVER;
                    self.jobs
                        .iter_mut()
                        .filter(|job| job.is_down())
                        .for_each(|job| job.blame(fault));
                }
                self.latest_fault = Some(fault);
                self.faults[fault as usize]
                    .get_or_insert(FaultSpan { start: now, active: 0, last_end: now })
                    .active += 1;
            }
            Event::FaultStarted { .. } => self.latest_background = Some(now),
            Event::FaultEnded { fault, .. } => {
                if let Some(span) = &mut self.faults[fault as usize] {
                    span.active -= 1;
                    span.last_end = now;
                }
            }
            Event::Banned { .. } => self.first_ban = self.first_ban.min(now),
            Event::JobDisrupted { job } => {
                let history = &mut self.jobs[job.index()];
                history.disruptions.push(Disruption { start: now, end: Time::NEVER });
                history.is_timed = false;
                let met = || history.met.iter().copied();
                let cause = met().rfind(|&fault| is_recent(&self.faults, fault, now));
                // A fault elsewhere can leave a job short of slots, unless routine trouble explains it.
                let elsewhere = self.latest_fault.filter(|&fault| {
                    is_recent(&self.faults, fault, now)
                        && self.latest_background.is_none_or(|at| at + AFTERMATH < now)
                });
                if let Some(fault) = cause.or(elsewhere) {
                    history.blame(fault);
                }
            }
            Event::JobFailed { job } => self.jobs[job.index()].has_failed = true,
            Event::JobWhole { job } | Event::JobCompleted { job } | Event::JobKilled { job } => {
                let history = &mut self.jobs[job.index()];
                let is_killed = matches!(event, Event::JobKilled { .. });
                history.was_killed_down = is_killed && history.is_down();
                if let Some(last) = history.disruptions.last_mut() {
                    last.end = last.end.min(now);
                }
                history.has_been_healthy |= !is_killed;
                history.is_over = !matches!(event, Event::JobWhole { .. });
            }
            _ => {}
        }
    }

    /// A fault has reached a job. The job's next disruption is put down to the last fault that it
    /// met, among those that still last.
    pub fn meet(&mut self, now: Time, job: JobId, fault: u32) {
        let history = &mut self.jobs[job.index()];
        history.met.retain(|&other| other != fault && is_recent(&self.faults, other, now));
        history.met.push(fault);
        // A worker that lands on an older fault must not move the clock back to that fault's start.
        let began = self.faults[fault as usize].as_ref().map(|span| span.start);
        let is_newer = history.disruptions.last().map(|it| it.start) <= began;
        if history.is_down() && history.is_timed && is_newer {
            history.blame(fault);
        }
    }

    /// Returns when the first fault started, and how each fault went.
    pub fn finish(self, totals: &mut Totals) -> (Option<Time>, Vec<Option<FaultOutcome>>) {
        let (horizon, stable_for) = (Time::at(self.setup.duration), self.setup.stable_for);
        let clock = self.first_fault.unwrap_or(Time::ZERO);
        let reading = |from: Time, to: Time| Reading {
            value: (to.clamp(from, horizon) - from).seconds(),
            censored: to == Time::NEVER,
        };
        let outcome = |&FaultSpan { start, active, last_end }: &FaultSpan| FaultOutcome {
            start,
            end: (active == 0).then_some(last_end),
            convergence: (!self.jobs.is_empty()).then(Reading::default),
        };
        let mut faults: Vec<_> = self.faults.iter().map(|it| it.as_ref().map(outcome)).collect();
        for ((job, history), spec) in (0..).map(JobId).zip(&self.jobs).zip(&self.setup.jobs) {
            let spans = &history.disruptions;
            let downtime = spans.iter().map(|it| it.end.min(horizon) - it.start).sum::<Span>();
            totals.add_to(job, Metric::Disruptions, spans.len() as f64);
            totals.add_to(job, Metric::Downtime, downtime.seconds());
            totals.add_to(job, Metric::WeightedDowntime, spec.weight * downtime.seconds());

            let recoveries = history.lasting_recoveries(stable_for, horizon);
            let recovered_at =
                |index: usize| recoveries[index].map_or(Time::NEVER, |it| spans[it].end);
            for (&fault, &index) in &history.brought {
                let Some(fault) = &mut faults[fault as usize] else { continue };
                let convergence = reading(fault.start, recovered_at(index));
                totals.raise(job, Metric::Convergence, convergence);
                fault.convergence = fault.convergence.map(|worst| worst.or_worse(convergence));
            }
            // With no fault to start the clock, only a job that never gets going fails to converge.
            let is_stuck = history.has_failed || !history.has_been_healthy;
            let first = spans.partition_point(|it| it.end <= clock);
            if first < spans.len() && (self.first_fault.is_some() || is_stuck) {
                if self.first_fault.is_none() {
                    totals.raise(job, Metric::Convergence, reading(clock, recovered_at(first)));
                }
                totals.raise(job, Metric::Settling, reading(clock, recovered_at(spans.len() - 1)));
                let relapses = recoveries[first].map_or(0, |lasting| spans.len() - 1 - lasting);
                totals.add_to(job, Metric::Relapses, relapses as f64);
            }
        }
        totals.set(Metric::FirstBan, reading(clock, self.first_ban));
        (self.first_fault, faults)
    }
}

fn is_recent(faults: &[Option<FaultSpan>], fault: u32, now: Time) -> bool {
    faults[fault as usize].is_some_and(|span| span.active > 0 || now - span.last_end <= AFTERMATH)
}

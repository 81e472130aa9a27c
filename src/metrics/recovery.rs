//! How long jobs take to recover, from the spans in which they were not whole.

use super::meter::Totals;
use super::{FaultOutcome, Metric, Reading};
use crate::scenario::Setup;
use crate::sim::{Event, Span, Time};

/// A disruption. One that is open ends never.
#[derive(Clone, Copy, Debug)]
struct Disruption {
    start: Time,
    end: Time,
}

#[derive(Clone, Debug, Default)]
struct History {
    disruptions: Vec<Disruption>,
    has_been_whole: bool,
    has_failed: bool,
    /// It completed or was killed, so nothing can disrupt it again.
    is_over: bool,
    /// It was killed while down, which ends its downtime but is no recovery.
    was_killed_down: bool,
}

impl History {
    fn recover(&mut self, now: Time) {
        if let Some(last) = self.disruptions.last_mut() {
            last.end = last.end.min(now);
        }
    }

    /// For each disruption, the index of the first from it on that the job stays whole after.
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
            (recoveries[index], next_start) = (lasting, disruption.start);
        }
        recoveries
    }

    /// The index of the first disruption that is not over by `time`.
    fn first_after(&self, time: Time) -> Option<usize> {
        Some(self.disruptions.partition_point(|it| it.end <= time))
            .filter(|&index| index < self.disruptions.len())
    }
}

#[derive(Clone, Copy, Debug)]
struct FaultSpan {
    start: Time,
    active: u32,
    last_end: Time,
}

pub(super) struct Recovered {
    pub first_fault: Option<Time>,
    pub convergence: Reading,
    pub settling: Reading,
    pub first_ban: Reading,
    pub faults: Vec<Option<FaultOutcome>>,
}

pub(super) struct RecoveryMeter<'a> {
    setup: &'a Setup,
    jobs: Vec<History>,
    faults: Vec<Option<FaultSpan>>,
    first_fault: Option<Time>,
    first_ban: Time,
}

impl<'a> RecoveryMeter<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        let (jobs, faults) =
            (vec![History::default(); setup.jobs.len()], vec![None; setup.faults.len()]);
        Self { setup, jobs, faults, first_fault: None, first_ban: Time::NEVER }
    }

    pub fn observe(&mut self, now: Time, event: &Event) {
        match *event {
            Event::FaultStarted { fault, .. } if !self.setup.faults[fault as usize].background => {
                if self.first_fault.is_none() {
                    self.first_fault = Some(now);
                    self.first_ban = Time::NEVER;
                }
                self.faults[fault as usize]
                    .get_or_insert(FaultSpan { start: now, active: 0, last_end: now })
                    .active += 1;
            }
            Event::FaultEnded { fault, .. } => {
                if let Some(span) = &mut self.faults[fault as usize] {
                    span.active = span.active - 1;
                    span.last_end = now;
                }
            }
            Event::Banned { .. } => self.first_ban = self.first_ban.min(now),
            Event::JobDisrupted { job } => {
                self.jobs[job.index()].disruptions.push(Disruption { start: now, end: Time::NEVER })
            }
            Event::JobFailed { job } => self.jobs[job.index()].has_failed = true,
            Event::JobWhole { job } | Event::JobCompleted { job } | Event::JobKilled { job } => {
                let history = &mut self.jobs[job.index()];
                let is_killed = matches!(event, Event::JobKilled { .. });
                history.was_killed_down = is_killed
                    && history.disruptions.last().is_some_and(|last| last.end == Time::NEVER);
                history.recover(now);
                history.has_been_whole |= !is_killed;
                history.is_over = !matches!(event, Event::JobWhole { .. });
            }
            _ => {}
        }
    }

    pub fn finish(self, totals: &mut Totals) -> Recovered {
        let (horizon, stable_for) = (Time::at(self.setup.duration), self.setup.stable_for);
        let clock = self.first_fault.unwrap_or(Time::ZERO);
        let windows = self.fault_windows();
        let (mut converged, mut settled, mut converged_by_fault) =
            (clock, clock, vec![Time::ZERO; windows.len()]);
        for job in self.jobs.iter().filter(|job| !job.disruptions.is_empty()) {
            let spans = &job.disruptions;
            totals.add(Metric::Disruptions, spans.len() as f64);
            totals.add(
                Metric::Downtime,
                spans.iter().map(|it| it.end.min(horizon) - it.start).sum::<Span>().seconds(),
            );
            let recoveries = job.lasting_recoveries(stable_for, horizon);
            let recovered_at =
                |index: usize| recoveries[index].map_or(Time::NEVER, |lasting| spans[lasting].end);
            // With no fault to start the clock, only a job that never gets going fails to converge.
            let is_timed = self.first_fault.is_some() || job.has_failed || !job.has_been_whole;
            if let Some(first) = job.first_after(clock).filter(|_| is_timed) {
                converged = converged.max(recovered_at(first));
                settled = settled.max(recovered_at(spans.len() - 1));
                totals.add(
                    Metric::Relapses,
                    recoveries[first].map_or(0, |lasting| spans.len() - 1 - lasting) as f64,
                );
            }
            for (window, converged) in windows.iter().zip(&mut converged_by_fault) {
                if let Some((start, end)) = *window
                    && let Some(first) =
                        job.first_after(start).filter(|&first| spans[first].start < end)
                {
                    *converged = recovered_at(first).max(*converged);
                }
            }
        }
        let reading = |from: Time, to: Time| Reading {
            value: (to.clamp(from, horizon) - from).seconds(),
            censored: to == Time::NEVER,
        };
        let outcome = |(span, converged): (&Option<FaultSpan>, Time)| {
            let FaultSpan { start, active, last_end } = (*span)?;
            let convergence = (!self.jobs.is_empty()).then(|| reading(start, converged));
            Some(FaultOutcome { start, end: (active == 0).then_some(last_end), convergence })
        };
        Recovered {
            first_fault: self.first_fault,
            convergence: reading(clock, converged),
            settling: reading(clock, settled),
            first_ban: reading(clock, self.first_ban),
            faults: self.faults.iter().zip(converged_by_fault).map(outcome).collect(),
        }
    }

    /// When a disruption must begin to be laid at each fault's door: while it lasts, or before the
    /// next fault starts.
    fn fault_windows(&self) -> Vec<Option<(Time, Time)>> {
        let mut starts: Vec<_> = self.faults.iter().flatten().map(|span| span.start).collect();
        starts.sort_unstable();
        let window = |span: FaultSpan| {
            let next_start =
                starts.get(starts.partition_point(|&start| start <= span.start)).copied();
            (
                span.start,
                next_start
                    .filter(|_| span.active == 0)
                    .map_or(Time::NEVER, |next| next.max(span.last_end)),
            )
        };
        self.faults.iter().map(|span| span.map(window)).collect()
    }
}

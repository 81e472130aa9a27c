//! Turns a run's observations into its metrics. It sees nothing else of the run.

use strum::EnumCount;

use super::nodes::NodeMeter;
use super::recovery::RecoveryMeter;
use super::workers::WorkerMeter;
use super::{Metric, Outcome, Reading};
use crate::scenario::Setup;
use crate::sim::{BarrierResult, Event, ExitCause, Observation, Time};

/// A running total for each metric.
pub(super) struct Totals([f64; Metric::COUNT]);

impl Totals {
    pub fn add(&mut self, metric: Metric, amount: f64) {
        self.0[metric as usize] += amount;
    }

    pub fn count(&mut self, metric: Metric, happened: bool) {
        self.add(metric, f64::from(happened));
    }
}

pub(crate) struct Meter<'a> {
    setup: &'a Setup,
    totals: Totals,
    nodes: NodeMeter<'a>,
    workers: WorkerMeter,
    recovery: RecoveryMeter<'a>,
}

impl<'a> Meter<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self {
            setup,
            totals: Totals([0.0; Metric::COUNT]),
            nodes: NodeMeter::new(setup),
            workers: WorkerMeter::new(setup.jobs.len()),
            recovery: RecoveryMeter::new(setup),
        }
    }

    pub fn observe(&mut self, &Observation { at, ref event }: &Observation) {
        let totals = &mut self.totals;
        match *event {
            Event::SupervisorDisconnected { .. } => {
                return totals.count(Metric::SupervisorDisconnects, true);
            }
            Event::SupervisorExited { cause, .. } => {
                totals.count(Metric::SupervisorExits, cause != ExitCause::Crashed)
            }
            Event::WorkerAssigned { from, .. } => {
                totals.count(Metric::Reassignments, from.is_some())
            }
            Event::WorkerStarted { restart, healthy, .. } => {
                totals.count(Metric::Restarts, restart);
                totals.count(Metric::HealthyRestarts, restart && healthy);
            }
            Event::BarrierDone { result, waited, .. } => {
                totals.add(Metric::BarrierWait, waited.seconds());
                totals.count(Metric::BarrierTimeouts, result == BarrierResult::TimedOut);
            }
            Event::WorkLost { work, .. } => totals.add(Metric::LostWork, work.seconds()),
            Event::JobFailed { .. } => totals.count(Metric::FailedJobs, true),
            Event::Released { .. } => totals.count(Metric::ForcedReleases, true),
            _ => {}
        }
        // The warm-up takes no time.
        let at = at.max(Time::ZERO);
        self.nodes.observe(at, event);
        self.workers.observe(at, event, totals);
        self.recovery.observe(at, event);
    }

    pub fn finish(mut self, seed: u64) -> Outcome {
        let horizon = Time::at(self.setup.duration);
        let nodes = self.nodes.finish(horizon, &mut self.totals);
        self.workers.finish(horizon, &mut self.totals);
        let recovered = self.recovery.finish(&mut self.totals);
        let mut readings = self.totals.0.map(|value| Some(Reading { value, censored: false }));
        readings[Metric::Convergence as usize] = Some(recovered.convergence);
        readings[Metric::Settling as usize] = Some(recovered.settling);
        readings[Metric::FirstBan as usize] = Some(recovered.first_ban);
        for &metric in
            Metric::ALL.iter().filter(|metric| metric.needs_jobs() && self.setup.jobs.is_empty())
        {
            readings[metric as usize] = None;
        }
        Outcome {
            seed,
            first_fault: recovered.first_fault,
            faults: recovered.faults,
            nodes,
            readings,
        }
    }
}

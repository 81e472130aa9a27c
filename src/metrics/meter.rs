//! Turns a run's observations into its metrics. It sees nothing else of the run.

use super::exposure::ExposureMeter;
use super::nodes::NodeMeter;
use super::recovery::RecoveryMeter;
use super::throughput::ThroughputMeter;
use super::totals::Totals;
use super::workers::WorkerMeter;
use super::{Metric, Outcome};
use crate::scenario::Setup;
use crate::sim::{BarrierResult, Event, ExitCause, Observation, Time};

pub(crate) struct Meter<'a> {
    setup: &'a Setup,
    totals: Totals,
    nodes: NodeMeter<'a>,
    workers: WorkerMeter,
    exposure: ExposureMeter<'a>,
    throughput: ThroughputMeter,
    recovery: RecoveryMeter<'a>,
}

impl<'a> Meter<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self {
            setup,
            totals: Totals::new(setup.jobs.len()),
            nodes: NodeMeter::new(setup),
            workers: WorkerMeter::new(setup.jobs.len()),
            exposure: ExposureMeter::new(setup),
            throughput: ThroughputMeter::new(setup.jobs.len()),
            recovery: RecoveryMeter::new(setup),
        }
    }

    pub fn observe(&mut self, &Observation { at, ref event }: &Observation) {
        let totals = &mut self.totals;
        match *event {
            Event::SupervisorDisconnected { .. } => {
                return totals.count(Metric::SupervisorDisconnects, true);
            }
            Event::SupervisorExited { cause, .. } => totals.count(
                Metric::SupervisorExits,
                !matches!(cause, ExitCause::Crashed | ExitCause::Killed),
            ),
            Event::WorkerAssigned { worker, from, .. } => {
                totals.count_for(worker.job, Metric::Reassignments, from.is_some())
            }
            Event::WorkerStarted { worker, restart, healthy, .. } => {
                totals.count_for(worker.job, Metric::Restarts, restart);
                totals.count_for(worker.job, Metric::HealthyRestarts, restart && healthy);
            }
            Event::BarrierDone { job, result, waited, .. } => {
                totals.add_to(job, Metric::BarrierWait, waited.seconds());
                totals.count_for(job, Metric::BarrierTimeouts, result == BarrierResult::TimedOut);
            }
            Event::WorkLost { job, work } => totals.add_to(job, Metric::LostWork, work.seconds()),
            Event::JobFailed { job } => totals.count_for(job, Metric::FailedJobs, true),
            Event::Released { .. } => totals.count(Metric::ForcedReleases, true),
            _ => {}
        }
        // The warm-up takes no time.
        let at = at.max(Time::ZERO);
        self.nodes.observe(at, event);
        self.workers.observe(at, event, totals);
        self.throughput.observe(at, event, totals);
        self.recovery.observe(at, event);
        self.exposure.observe(at, event, |job, fault| self.recovery.meet(at, job, fault));
    }

    pub fn finish(mut self, seed: u64) -> Outcome {
        let (horizon, totals) = (Time::at(self.setup.duration), &mut self.totals);
        let nodes = self.nodes.finish(horizon, totals);
        self.workers.finish(horizon, totals);
        self.exposure.finish(horizon, totals);
        self.throughput.finish(horizon, totals);
        let (first_fault, faults) = self.recovery.finish(totals);
        let (readings, jobs) = self.totals.finish();
        Outcome { seed, first_fault, faults, nodes, jobs, readings }
    }
}

//! What a real incident's figures are compared with. A log shows that a worker is missing, but not
//! that a job is slow.

use serde::Serialize;

use super::sensitivity::{Rerun, can_slow_jobs};
use super::{ArmResults, Results, RunError, Sample, Seeds};
use crate::scenario::{Arm, Effect, Scenario, Setup};
use crate::world::Metric::{self, *};

/// The metrics that count a slow job as down, and have no counterpart that does not.
const COUNT_SLOW_JOBS: [Metric; 5] =
    [Convergence, Settling, Relapses, Disruptions, WeightedDowntime];
/// A further run falls within the range of this many with a probability of 95%.
const MOST_SEEDS: u32 = 39;

/// The simulated figures that stand beside an observed one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counterpart<'a> {
    pub metric: Metric,
    pub sample: &'a Sample,
    pub basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Basis {
    /// The arm's own runs, which measure what a log shows.
    Runs,
    /// Further runs at `traffic: 0`, in which no job is slow.
    WithoutTraffic,
    /// The arm's own runs, although they count slow jobs too.
    CountsSlowJobs,
}

impl<'a> Counterpart<'a> {
    pub fn of(arm: &'a ArmResults, observed: Metric) -> Option<Self> {
        let metric = if observed == Downtime { IncompleteTime } else { observed };
        let is_unlike = has_stall(&arm.setup) || traffic_slows_jobs(&arm.setup);
        let (runs, basis) = match &arm.without_traffic {
            _ if !(is_unlike && COUNT_SLOW_JOBS.contains(&metric)) => (arm, Basis::Runs),
            Some(runs) => (&**runs, Basis::WithoutTraffic),
            None => (arm, Basis::CountsSlowJobs),
        };
        Some(Self { metric, sample: runs.sample(metric)?, basis })
    }
}

fn has_stall(setup: &Setup) -> bool {
    setup.faults.iter().any(|fault| fault.effect == Effect::Stall)
}

fn traffic_slows_jobs(setup: &Setup) -> bool {
    can_slow_jobs(setup) && setup.jobs.iter().any(|job| job.load.traffic > 0.0)
}

/// A stalled job is slow at any traffic, so runs without traffic would not help there.
fn needs_rerun(scenario: &Scenario, setup: &Setup) -> bool {
    let is_observed = |metric: &Metric| scenario.observed.iter().any(|it| it.0 == metric.name());
    COUNT_SLOW_JOBS.iter().any(is_observed) && traffic_slows_jobs(setup) && !has_stall(setup)
}

/// How many runs [`measure`] makes.
pub(super) fn runs(scenario: &Scenario, arms: &[&Arm], seeds: Seeds) -> u64 {
    let arms = arms.iter().filter(|arm| needs_rerun(scenario, &arm.setup));
    arms.count() as u64 * u64::from(seeds.count.min(MOST_SEEDS))
}

/// Runs each arm at `traffic: 0`, if an observed figure calls for that.
pub(super) fn measure(results: &mut Results, rerun: &Rerun) -> Result<(), RunError> {
    let seeds = Seeds { count: results.seeds.count.min(MOST_SEEDS), ..results.seeds };
    for arm in results.arms.iter_mut().filter(|arm| needs_rerun(&results.scenario, &arm.setup)) {
        arm.without_traffic = rerun(&[arm.with_traffic(|_| 0.0)], seeds)?.arms.pop().map(Box::new);
    }
    Ok(())
}

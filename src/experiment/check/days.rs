//! The baseline's settings against today's, on the ordinary days.

use itertools::Itertools;

use super::gate::{Comparison, Measure};
use super::regression::{Threshold, Trend};
use crate::experiment::ordinary::{self, DayLimits, Routine};
use crate::experiment::{Experiment, Replay, RunError, Sample, Seeds};
use crate::scenario::{Arm, Scenario, Setup, Share};
use crate::world::Metric::{self, Downtime, PeakBanned};

const METRICS: [Metric; 2] = [Downtime, PeakBanned];

#[derive(Clone, Debug)]
struct Day {
    name: String,
    /// The baseline's settings, and today's.
    setups: [Setup; 2],
    changes: Vec<String>,
    /// By side and then by metric, once they have run. Without jobs there is no downtime.
    samples: Vec<[Option<Sample>; 2]>,
}

/// The days of one arm whose settings have changed.
#[derive(Clone, Debug)]
pub(super) struct GatedDays {
    arm: String,
    seeds: Seeds,
    days: Vec<Day>,
}

impl GatedDays {
    pub fn new(scenario: &Scenario, arm: &Arm, old: &Setup, seeds: Seeds) -> Self {
        // Each day has only a small share of the false alarms, so it needs more seeds than in `tune`.
        let seeds = Seeds { count: seeds.count.min(2 * ordinary::seeds(old, u32::MAX)), ..seeds };
        let days = ordinary::days(&arm.setup, &scenario.ordinary_days, Routine::default());
        let days = days.into_iter().filter(|day| day.fits(old)).map(|day| {
            let (new, changes) = day.on(&arm.setup);
            Day { setups: [day.on(old).0, new], name: day.name, changes, samples: Vec::new() }
        });
        Self { arm: arm.name.clone(), seeds, days: days.collect() }
    }

    pub fn runs(&self) -> u64 {
        2 * self.days.len() as u64 * u64::from(self.seeds.count)
    }

    pub fn run(
        &mut self,
        scenario: &Scenario,
        replay: &Replay,
        progress: &(dyn Fn() + Sync),
    ) -> Result<(), RunError> {
        for day in &mut self.days {
            for setup in &day.setups {
                let arms = vec![Arm { name: self.arm.clone(), setup: setup.clone() }];
                let scenario = Scenario { arms, observed: Vec::new(), ..scenario.clone() };
                let experiment = Experiment::new(&scenario).seeds(self.seeds).metrics_only();
                let replay = replay_of(replay, &self.arm, &day.changes);
                let results = experiment.replay(replay).run_with_progress(progress)?;
                day.samples
                    .push(METRICS.map(|it| results.arms[0].sample(super::weighted(it)).cloned()));
            }
        }
        Ok(())
    }

    /// Downtime is listed for every day, and bans where they changed.
    pub fn compare(&self, replay: &Replay, threshold: Threshold) -> Vec<Comparison> {
        let limits = DayLimits { rise: Share(threshold.min_effect), ..DayLimits::default() };
        let parts = METRICS.len() * self.days.len();
        let compare = |(day, (index, metric)): (&Day, (usize, Metric))| {
            let [before, after] = [0, 1].map(|side| day.samples[side][index].as_ref());
            let (before, after) = (before?, after?);
            let allowed = match metric {
                Downtime => limits.downtime_rise(before.capped_mean()),
                _ if before == after => return None,
                _ => limits.banned_rise(before.capped_mean(), &day.setups[1])?,
            };
            let shift = threshold.shift_on_day(parts, allowed, before, after);
            let replay = || {
                replay_of(replay, &self.arm, &day.changes)
                    .command(&self.arm, self.seeds.nth(after.worst()))
            };
            Some(Comparison {
                arm: self.arm.clone(),
                day: Some(day.name.clone()),
                measure: Measure::Mean(metric, shift),
                trend: shift.trend,
                replay: (shift.trend == Trend::Worse).then(replay),
            })
        };
        self.days
            .iter()
            .cartesian_product(METRICS.into_iter().enumerate())
            .filter_map(compare)
            .collect()
    }
}

fn replay_of(replay: &Replay, arm: &str, changes: &[String]) -> Replay {
    replay.with(changes.iter().map(|change| format!("arms.{arm}.{change}")))
}

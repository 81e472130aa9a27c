//! Results made of chosen values, so that tests of statistics do not depend on the model.

use super::jobs::RunReadings;
use super::{Experiment, Results};
use crate::scenario::{Override, Scenario, Source};
use crate::world::{JobOutcome, Metric, Outcome, Reading};

const SCENARIO: &str = "
duration: 3h
seeds: 20
cluster: { racks: 2, nodes_per_rack: 2 }
jobs: [{ name: job, workers: 4 }]
faults: [{ at: 5m, for: 1h, racks: [rack-1], loss: 40% }]
";

/// A small scenario with these `KEY=VALUE` changes.
pub fn scenario(changes: &[&str]) -> Scenario {
    let changes: Vec<Override> = changes.iter().map(|change| change.parse().unwrap()).collect();
    Source::from_text("test", SCENARIO).unwrap().load(&changes).unwrap()
}

/// A negative number stands for a run that was censored at that horizon.
pub fn reading(value: f64) -> Reading {
    Reading { value: value.abs(), censored: value < 0.0 }
}

/// Results whose readings come from a function of the arm's name, the metric and the seed. Of two
/// jobs the first has a third of each reading and the second two thirds, and so on for more.
pub fn results(scenario: &Scenario, value: impl Fn(&str, Metric, u64) -> f64) -> Results {
    results_of(&Experiment::new(scenario), value)
}

pub fn results_of(experiment: &Experiment, value: impl Fn(&str, Metric, u64) -> f64) -> Results {
    let mut results = experiment.no_results();
    for arm in &mut results.arms {
        for seed in results.seeds.all() {
            let readings = std::array::from_fn(|index| {
                let metric = Metric::ALL[index];
                let exists = !metric.needs_jobs() || !arm.setup.jobs.is_empty();
                exists.then(|| reading(value(&arm.name, metric, seed)))
            });
            let count = arm.setup.jobs.len();
            let job = |number: usize| {
                let part = |whole: Reading| {
                    let value = whole.value * (2 * number) as f64 / (count * (count + 1)) as f64;
                    Reading { value, ..whole }
                };
                JobOutcome { readings: readings.map(|whole| whole.map(part).unwrap_or_default()) }
            };
            let outcome = Outcome {
                jobs: (1..=count).map(job).collect(),
                seed,
                first_fault: None,
                faults: vec![],
                nodes: vec![],
                readings,
            };
            arm.record(&outcome);
            arm.jobs.add(seed, RunReadings::of(&outcome));
        }
    }
    results
}

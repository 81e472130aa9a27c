//! Measures how often the gate errs and how often the intervals cover, by resampling a pool of runs.
//!
//! `cargo bench --bench gate` prints the tables of docs/measurements.md.

use std::error::Error;

use flapsim::experiment::check::{Baseline, Check, Threshold, Trend};
use flapsim::experiment::{ArmResults, Difference, Experiment, Results, Sample, Seeds};
use flapsim::scenario::{Gate, Source};
use flapsim::world::{Metric, Reading};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const POOL: u32 = 1000;
const SEEDS: usize = 100;
const TRIALS: usize = 1000;
const WHOLE_TRIALS: u64 = 100;

const SCENARIOS: [&str; 2] = ["bad-switch", "storm-rack"];
const WORSENING: &str = "blacklist.resume_time=10m";
/// Costs next to nothing, but changes which packets are lost from the first restart on.
const RESHUFFLE: &str = "timing.worker_start=10500ms";

const GATED: [Metric; 3] = [Metric::Downtime, Metric::WastedCapacity, Metric::Exposure];
const RECOVERY: [Metric; 2] = [Metric::Convergence, Metric::Settling];

fn main() -> Result<(), Box<dyn Error>> {
    for name in SCENARIOS {
        let source = Source::read(format!("scenarios/{name}.yaml"))?;
        let pool = |arms: &[&str], setting: Option<&str>| -> Result<Results, Box<dyn Error>> {
            let scenario = source.load(setting.map(str::parse).transpose()?.as_slice())?;
            Ok(Experiment::new(&scenario)
                .arms(arms)?
                .seeds(Seeds { first: 1, count: POOL })
                .run()?)
        };
        let base = pool(&["none", "blacklist"], None)?;
        let reshuffled = pool(&["blacklist"], Some(RESHUFFLE))?;
        let worse = pool(&["blacklist"], Some(WORSENING))?;
        println!("{name}: {TRIALS} trials of {SEEDS} seeds, from pools of {POOL}");
        measure_gate(&base.arms[1], &reshuffled.arms[0], &worse.arms[0]);
        measure_coverage(&base.arms[0], &base.arms[1]);
    }
    measure_days()
}

/// Whole checks of a scenario with a storm.yaml, each on seeds of its own. A round that is longer by
/// a millisecond costs nothing, but moves every round against the faults.
fn measure_days() -> Result<(), Box<dyn Error>> {
    let source = Source::read("docs/examples/incident.yaml")?;
    let (old, new) = (source.load(&[])?, source.load(&["timing.monitor_every=10001ms".parse()?])?);
    let mut failed = 0;
    for trial in 0..WHOLE_TRIALS {
        let seeds = Seeds { first: 1 + trial * SEEDS as u64, count: SEEDS as u32 };
        let mut baseline = Baseline::default();
        baseline.store(&Experiment::new(&old).seeds(seeds).run()?);
        let experiment = Experiment::new(&new).seeds(seeds);
        let checked = Check::new(&experiment, Some(&baseline))?.judge_alone(&experiment.run()?);
        failed += u64::from(checked.failures() > 0);
    }
    println!("with the ordinary days, the gate fails {failed} of {WHOLE_TRIALS} harmless changes");
    Ok(())
}

fn measure_gate(base: &ArmResults, reshuffled: &ArmResults, worse: &ArmResults) {
    let total_weight =
        GATED.map(Threshold::weight).iter().sum::<usize>() + Threshold::CENSORING_WEIGHT;
    let threshold = Threshold { min_effect: Gate::default().min_effect.0, total_weight };
    let downtime = |arm| sample(arm, Metric::Downtime).capped_mean();
    let to_a_quarter = |arm| 1.25 * downtime(base) / downtime(arm);
    for (change, after, scale, paired) in [
        (RESHUFFLE, reshuffled, 1.0, true),
        ("unrelated seeds", base, 1.0, false),
        (WORSENING, worse, 1.0, true),
        ("the reshuffled runs, scaled", reshuffled, to_a_quarter(reshuffled), true),
        ("unrelated seeds, scaled", base, 1.25, false),
    ] {
        let failed = share_of_trials(|old, other| {
            let new = if paired { old } else { other };
            let rose = |metric| {
                let scale = if metric == Metric::Downtime { scale } else { 1.0 };
                threshold
                    .shift(metric, &pick(base, metric, old, 1.0), &pick(after, metric, new, scale))
                    .trend
            };
            let recovery = |arm, runs| RECOVERY.map(|metric| pick(arm, metric, runs, 1.0));
            let censoring = threshold.censoring(&recovery(base, old), &recovery(after, new));
            GATED.map(rose).contains(&Trend::Worse) || censoring == Trend::Worse
        });
        let rise = 100.0 * (scale * downtime(after) / downtime(base) - 1.0);
        println!("  the gate fails {failed:5.1}%  {change} (downtime {rise:+.1}%)");
    }
}

fn measure_coverage(none: &ArmResults, blacklist: &ArmResults) {
    let downtime = |arm, runs: &[usize]| pick(arm, Metric::Downtime, runs, 1.0);
    let truth = |arm| sample(arm, Metric::Downtime).capped_mean();
    for arm in [none, blacklist] {
        let mean = truth(arm);
        let covered = share_of_trials(|runs, _| {
            downtime(arm, runs).capped_ci95().is_some_and(|interval| interval.contains(mean))
        });
        println!("  the interval covers {covered:5.1}%  mean downtime of {}", arm.name);
    }
    let gain = truth(blacklist) - truth(none);
    let covered = share_of_trials(|runs, _| {
        let difference = Difference::paired(&downtime(none, runs), &downtime(blacklist, runs));
        difference.ci95.is_some_and(|interval| interval.contains(gain))
    });
    println!("  the interval covers {covered:5.1}%  their paired difference");
}

/// The percentage of trials that come out true. Each gets two independent draws from the pool.
fn share_of_trials(trial: impl Fn(&[usize], &[usize]) -> bool) -> f64 {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut draw = || [(); SEEDS].map(|()| (random.next_u64() % u64::from(POOL)) as usize);
    100.0 * (0..TRIALS).filter(|_| trial(&draw(), &draw())).count() as f64 / TRIALS as f64
}

fn sample(arm: &ArmResults, metric: Metric) -> &Sample {
    arm.sample(metric).expect("the scenario has jobs")
}

fn pick(arm: &ArmResults, metric: Metric, runs: &[usize], scale: f64) -> Sample {
    let readings = runs.iter().map(|&run| sample(arm, metric).reading(run));
    readings.map(|reading| Reading { value: reading.value * scale, ..reading }).collect()
}

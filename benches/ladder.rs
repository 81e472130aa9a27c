//! Measures what each step of `tune`'s advice gains on generated Storm clusters.
//!
//! `cargo bench --bench ladder` prints the table of docs/measurements.md. `-- A..B` takes other clusters;
//! those below 108 were used in development.

use std::error::Error;
use std::ops::RangeInclusive;

use flapsim::experiment::Replay;
use flapsim::experiment::tune::{Entry, Options, Tuning};
use flapsim::scenario::{Setup, Source};
use flapsim::{Metric, Seeds, Simulation};
use itertools::Itertools;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

const LOSSES: [u32; 9] = [15, 20, 25, 30, 35, 40, 45, 50, 60];
const SEEDS: Seeds = Seeds { first: 1, count: 30 };
/// Far from any seed that a search has seen.
const UNSEEN: Seeds = Seeds { first: 1_000_001, count: 20 };

/// A cluster that is a third to two thirds full, with one rack lossy for an hour or two.
fn generate(case: u64) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(case);
    let mut roll = |low: u64, high: u64| low + random.next_u64() % (high - low + 1);
    let (racks, per_rack, workers) = (roll(4, 8), roll(3, 8), roll(3, 12));
    let jobs = (racks * per_rack * 4 * roll(33, 66) / 100 / workers).max(1);
    format!(
        "duration: 3h\ncluster: {{ racks: {racks}, nodes_per_rack: {per_rack} }}
jobs: [{{ name: t, count: {jobs}, workers: {workers}, protocol: storm }}]
faults: [{{ at: 5m, for: {}m, racks: [rack-{}], loss: {}% }}]",
        roll(60, 120),
        roll(1, racks),
        5 * roll(5, 8)
    )
}

fn downtime(setup: &Setup) -> f64 {
    let run =
        |seed| Simulation::new(setup, seed).run().unwrap().get(Metric::Downtime).unwrap().value;
    Vec::from_iter(UNSEEN.all()).into_par_iter().map(run).sum()
}

fn main() -> Result<(), Box<dyn Error>> {
    let range = std::env::args().skip(1).find(|it| it.contains("..")).unwrap_or("108..116".into());
    let (first, end) = range.split_once("..").ok_or("write A..B")?;
    // By step and loss: the defaults' downtime and the step's, for each cluster.
    let mut gains = vec![vec![Vec::<[f64; 2]>::new(); LOSSES.len()]; 3];
    for case in first.parse()?..end.parse()? {
        let source = Source::from_text("generated", &generate(case))?;
        let (scenario, replay) = (source.load(&[])?, Replay::new("generated".as_ref(), &[""; 0]));
        let tuning = Tuning::new(&[Entry { scenario, weight: 1.0, replay }], &Options::new(SEEDS))?;
        let steps = tuning.run(&|| ())?.steps;
        let used = steps.iter().filter_map(|step| step.worst_day()).map(|day| day.used);
        let worst = used.fold(0.0, f64::max);
        println!("cluster {case}: the worst ordinary day uses {:.0}% of its limit", 100.0 * worst);
        for (level, loss) in LOSSES.into_iter().enumerate() {
            let setup = source.load(&[format!("faults.0.loss={loss}%").parse()?])?.base;
            let before = downtime(&setup);
            for (step, gains) in steps.iter().zip(&mut gains) {
                gains[level].push([before, downtime(&step.apply(&setup))]);
            }
        }
    }
    let levels = (0..LOSSES.len()).map(|level| level..=level);
    let columns = Vec::from_iter(levels.chain([0..=5, 2..=6]));
    let header = columns
        .iter()
        .map(|it| [it.start(), it.end()].map(|&end| LOSSES[end]).iter().dedup().join("-"));
    println!("| loss, % | {} |", header.format(" | "));
    for (name, by_loss) in ["blacklist", "timeouts", "health_check"].into_iter().zip(gains) {
        let cell = |levels: &RangeInclusive<usize>| {
            let sum = |cluster: usize, side| {
                by_loss[levels.clone()].iter().map(|all| all[cluster][side]).sum::<f64>()
            };
            let ratios = Vec::from_iter((0..by_loss[0].len()).map(|it| sum(it, 0) / sum(it, 1)));
            let mean = ratios.iter().map(|&it| libm::log(it)).sum::<f64>() / ratios.len() as f64;
            format!(
                "{:.1} ({:.1})",
                libm::exp(mean),
                ratios.iter().copied().fold(f64::MAX, f64::min)
            )
        };
        println!("| `{name}` | {} |", columns.iter().map(cell).format(" | "));
    }
    Ok(())
}

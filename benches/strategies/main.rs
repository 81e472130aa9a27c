//! Compares the strategies, and prints the figures of docs/measurements.md.
//!
//!     cargo bench --bench strategies -- library
//!     cargo bench --bench strategies -- held-out --seeds 8 --tuning-seeds 4

mod generated;

use std::error::Error;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use clap::{Parser, ValueEnum};
use flapsim::experiment::tune::{Assumptions, Entry, Options, StepName, Tuning};
use flapsim::experiment::{ArmResults, Experiment, Replay, Results, Seeds};
use flapsim::scenario::{Arm, Blacklist, Cluster, Effect, Scenario, Setup, StrategyName, Target};
use flapsim::sim::Span;
use flapsim::world::Metric;
use itertools::Itertools;
use serde_json::json;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

type Fallible<T> = Result<T, Box<dyn Error>>;

/// Added to both sides of a ratio, so that a few seconds against none do not count as a rout.
const PADDING: f64 = 30.0;
/// Far beyond the seeds that tuning uses.
const FIRST_SEED: u64 = 1001;
/// The column of `adaptive` as stock Storm would run it, with every node in one rack.
const NO_RACKS: &str = "no racks";

#[derive(Parser)]
struct Arguments {
    #[arg(default_value = "library")]
    suite: Suite,
    /// Runs of each strategy on each scenario
    #[arg(long, default_value_t = 100)]
    seeds: u32,
    /// The seeds that settings are tuned on
    #[arg(long, default_value_t = 10)]
    tuning_seeds: u32,
    /// Tune `backoff` and `damping` too, instead of running their defaults
    #[arg(long)]
    tune_rivals: bool,
    /// Passed by `cargo bench`, and not by `cargo test`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    /// The scenarios in scenarios/ that have jobs
    Library,
    /// The generated scenarios that `adaptive` was developed on
    Development,
    /// Generated scenarios that were kept aside
    HeldOut,
}

/// Scenarios of one name share a row.
struct Scenarios {
    loss_and_flapping: Vec<Scenario>,
    others: Vec<Scenario>,
}

fn library() -> Fallible<Scenarios> {
    let folder = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios"))?;
    let paths: Vec<_> = folder.map_ok(|entry| entry.path()).try_collect()?;
    let files = paths.iter().filter(|path| path.extension().is_some_and(|end| end == "yaml"));
    let mut all: Vec<_> = files.sorted().map(Scenario::from_path).try_collect()?;
    all.retain(|scenario| !scenario.base.jobs.is_empty());
    let (loss_and_flapping, others) = all.into_iter().partition(|scenario| {
        scenario.base.faults.iter().any(|fault| {
            !fault.background
                && matches!(fault.effect, Effect::Loss { .. } | Effect::Flap { .. })
                && matches!(fault.target, Target::Nodes(_) | Target::Share(_))
        })
    });
    Ok(Scenarios { loss_and_flapping, others })
}

fn generate(numbers: Range<u64>) -> Fallible<Scenarios> {
    let of = |kinds: &[&str]| {
        let all = kinds.iter().cartesian_product(numbers.clone());
        all.map(|(kind, number)| Scenario::from_text(kind, &generated::scenario(kind, number)))
            .try_collect()
    };
    Ok(Scenarios {
        loss_and_flapping: of(&generated::LOSS_AND_FLAPPING)?,
        others: of(&generated::OTHERS)?,
    })
}

/// The same nodes in one rack. They keep their ids, so the same ones are faulty.
fn in_one_rack(cluster: &Cluster) -> Arc<Cluster> {
    let hosts = cluster.nodes().iter().map(|node| {
        let mut host = json!({
            "name": node.name,
            "supervisors": node.supervisors,
            "slots": node.slots,
            "cpu": node.capacity.cpu,
            "memory": node.capacity.memory,
        });
        for (key, at) in [("joins_at", node.joins_at), ("leaves_at", node.leaves_at)] {
            if let Some(at) = at {
                host[key] = at.elapsed().to_string().into();
            }
        }
        host
    });
    let text = json!({ "duration": "24h", "cluster": { "hosts": hosts.collect_vec() } });
    Scenario::from_text(NO_RACKS, &text.to_string()).expect("the nodes were valid").base.cluster
}

/// The scenario with one arm for each of these settings.
fn with_arms(scenario: &Scenario, columns: &[(&str, Blacklist)]) -> Scenario {
    let arm = |(name, blacklist): &(&str, Blacklist)| {
        let mut setup = Setup { blacklist: blacklist.clone(), ..scenario.base.clone() };
        if *name == NO_RACKS {
            setup.cluster = in_one_rack(&setup.cluster);
        }
        Arm { name: (*name).into(), setup }
    };
    let arms = columns.iter().map(arm).collect_vec();
    Scenario { base: arms[0].setup.clone(), arms, ..scenario.clone() }
}

/// The best that `flapsim tune --as-written` finds, starting from Storm's defaults.
fn tune(scenarios: &[Scenario], strategy: StrategyName, seeds: u32) -> Fallible<Blacklist> {
    let entry = |scenario: &Scenario| Entry {
        scenario: with_arms(scenario, &[("blacklist", Blacklist::default())]),
        weight: 1.0,
        replay: Replay::new(Path::new(&scenario.name), &[""; 0]),
    };
    let options = Options {
        strategy: Some(strategy),
        assumptions: Assumptions::none(),
        up_to: StepName::Blacklist,
        ..Options::new(Seeds { first: 1, count: seeds })
    };
    let answer = Tuning::new(&scenarios.iter().map(entry).collect_vec(), &options)?.run(&|| ())?;
    let best = answer.challenger;
    let settings = match strategy {
        StrategyName::Backoff => serde_json::to_string(&best.backoff)?,
        StrategyName::Damping => serde_json::to_string(&best.damping)?,
        _ => format!(
            "{} strikes in {} ban for {}, {:?}",
            best.tolerance_count, best.tolerance_time, best.resume_time, best.bad_slots
        ),
    };
    println!("Tuned {strategy:?} ({:?}): {settings}", answer.verdict);
    Ok(best)
}

fn columns(
    scenarios: &[Scenario],
    arguments: &Arguments,
) -> Fallible<Vec<(&'static str, Blacklist)>> {
    let plain = |strategy| Blacklist { strategy, ..Blacklist::default() };
    let tuned = |strategy| tune(scenarios, strategy, arguments.tuning_seeds);
    let rival =
        |strategy| if arguments.tune_rivals { tuned(strategy) } else { Ok(plain(strategy)) };
    let eager = Blacklist {
        tolerance_count: 1,
        resume_time: Span::from_secs(4 * 3600),
        ..Blacklist::default()
    };
    Ok(vec![
        ("defaults", Blacklist::default()),
        ("tuned", tuned(StrategyName::Storm)?),
        ("eager", eager),
        ("backoff", rival(StrategyName::Backoff)?),
        ("damping", rival(StrategyName::Damping)?),
        ("oracle", plain(StrategyName::Oracle)),
        ("adaptive", plain(StrategyName::Adaptive)),
        (NO_RACKS, plain(StrategyName::Adaptive)),
    ])
}

fn arm<'a>(results: &'a Results, name: &str) -> &'a ArmResults {
    results.arm(name).expect("every column is an arm")
}

fn mean(results: &Results, name: &str, metric: Metric) -> f64 {
    arm(results, name).sample(metric).expect("every scenario has jobs").capped_mean()
}

fn total(all: &[Results], name: &str, metric: Metric) -> f64 {
    all.iter().map(|results| mean(results, name, metric)).sum()
}

/// For each scenario, the logarithm of one column's padded downtime over another's.
fn log_ratios(all: &[Results], name: &str, reference: &str) -> Vec<f64> {
    let log = |results, name| libm::log(mean(results, name, Metric::Downtime) + PADDING);
    all.iter().map(|results| log(results, name) - log(results, reference)).collect()
}

fn print_table(all: &[Results], names: &[&str]) {
    let row = |title: &str, cell: &dyn Fn(&str) -> String| {
        println!("| {title} | {} |", names.iter().map(|name| cell(name)).join(" | "));
    };
    println!();
    row("mean downtime, s", &|name| name.into());
    row("---", &|_| "--:".into());
    for alike in all.chunk_by(|a, b| a.scenario.name == b.scenario.name) {
        let downtime = |name: &str| total(alike, name, Metric::Downtime) / alike.len() as f64;
        row(&alike[0].scenario.name, &|name| format!("{:.0}", downtime(name)));
    }
    for reference in ["defaults", "tuned", "eager"] {
        row(&format!("**ratio to {reference}**"), &|name| {
            format!("{:.2}", libm::exp(log_ratios(all, name, reference).mean()))
        });
    }
    row("**wasted slot-hours**", &|name| {
        format!("{:.1}", total(all, name, Metric::WastedCapacity) / 3600.0)
    });
    row("**healthy restarts**", &|name| {
        format!("{:.0}", total(all, name, Metric::HealthyRestarts))
    });
    println!();
}

/// How sure a column's gain over the tuned one is, and where it clearly loses to the defaults.
fn print_verdict(all: &[Results], name: &str) -> Fallible<()> {
    let logs = log_ratios(all, name, "tuned");
    let count = logs.len() as f64;
    let student = StudentsT::new(0.0, 1.0, count - 1.0)?.inverse_cdf(0.975);
    let (middle, margin) = (logs.iter().mean(), student * logs.iter().std_dev() / count.sqrt());
    println!(
        "{name}: ratio to tuned {:.3} (95% interval over {count} scenarios {:.3} to {:.3})",
        libm::exp(middle),
        libm::exp(middle - margin),
        libm::exp(middle + margin)
    );
    for (position, results) in all.iter().enumerate() {
        let change = arm(results, name).compared_with(arm(results, "defaults"), Metric::Downtime);
        if let Some(change) = change
            && let Some(interval) = change.ci95.filter(|interval| interval.low > 0.0)
        {
            let percent = |seconds: f64| 100.0 * seconds / (change.before + PADDING);
            println!(
                "{name}: loses to the defaults on {} (scenario {position}): {:+.1}% ({:+.1}% to {:+.1}%)",
                results.scenario.name,
                percent(change.mean),
                percent(interval.low),
                percent(interval.high)
            );
        }
    }
    Ok(())
}

fn main() -> Fallible<()> {
    let arguments = Arguments::parse();
    if !arguments.bench {
        return Ok(());
    }
    let scenarios = match arguments.suite {
        Suite::Library => library()?,
        Suite::Development => generate(0..12)?,
        Suite::HeldOut => generate(200..208)?,
    };
    let columns = columns(&scenarios.loss_and_flapping, &arguments)?;
    let names = columns.iter().map(|(name, _)| *name).collect_vec();
    let seeds = Seeds { first: FIRST_SEED, count: arguments.seeds };
    for group in [scenarios.loss_and_flapping, scenarios.others] {
        let run = |scenario| Experiment::new(&with_arms(scenario, &columns)).seeds(seeds).run();
        let all: Vec<_> = group.iter().map(run).try_collect()?;
        print_table(&all, &names);
        print_verdict(&all, "adaptive")?;
        print_verdict(&all, NO_RACKS)?;
    }
    Ok(())
}

//! `flapsim tune`.

use std::path::PathBuf;

use crate::experiment::tune::{
    Assumptions, DayLimits, Entry, Limit, Options, StepName, Stretch, Tuning,
};
use crate::experiment::{Axis, parse_metric};
use crate::report;
use crate::scenario::{Range, Share, StrategyName};
use crate::sim::Span;
use crate::world::Metric;
use itertools::Itertools;
use serde::de::DeserializeOwned;

use super::files::Contents;
use super::flags::{ReportFlags, SeedFlags, SetFlags};
use super::{CliError, advice, terminal};

/// Advise on the blacklist, the timeouts and a health check, over one or more scenarios
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  flapsim tune bad-switch.yaml\n  \
    flapsim tune bad-switch.yaml sick-master.yaml --weights 3,1 --limit wasted_capacity=2x\n  \
    flapsim tune bad-switch.yaml --strategy damping")]
pub struct Args {
    /// The scenario files; the first holds the current settings
    #[arg(required = true)]
    files: Vec<PathBuf>,

    /// How much each file counts, in their order [default: 1 each]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    weights: Vec<f64>,

    /// The metric to make least
    #[arg(long, value_name = "METRIC", default_value = "downtime", value_parser = parse_metric)]
    #[arg(aliases = ["minimise", "objective"])]
    minimize: Metric,

    /// Bound a metric, as in wasted_capacity=2x (of the current), bans=20 or exposure=none
    /// [default: wasted_capacity=1.25x, exposure=1x, downtime=1x]
    #[arg(long = "limit", value_name = "METRIC=BOUND")]
    limits: Vec<Limit>,

    /// Search this strategy's settings [default: the current strategy]
    #[arg(long, value_name = "NAME", value_parser = parse_name::<StrategyName>)]
    strategy: Option<StrategyName>,

    /// Search these values of a setting, as in blacklist.resume_time=10m..1h:10m
    #[arg(long, value_name = "KEY=A,B,C")]
    vary: Vec<Axis>,

    /// Let the search take about this many runs [default: by the grid's size and the seeds]
    #[arg(long, value_name = "RUNS")]
    budget: Option<u64>,

    /// Take the current settings from this arm [default: the scenario's own]
    #[arg(long, value_name = "NAME")]
    arm: Option<String>,

    /// Stop after this step of advice: blacklist, timeouts or health_check
    #[arg(long, value_name = "STEP", default_value = "health_check", value_parser = parse_name::<StepName>)]
    up_to: StepName,

    /// The hosts that the health check pings: three or more, in different racks [default: one in
    /// each of the scenario's first racks]
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    targets: Vec<String>,

    #[command(flatten)]
    seeds: SeedFlags,

    #[command(flatten)]
    set: SetFlags,

    #[command(flatten)]
    report: ReportFlags,

    #[command(flatten)]
    assumptions: AssumptionFlags,
}

fn parse_name<T: DeserializeOwned>(name: &str) -> serde_json::Result<T> {
    serde_json::from_value(name.into())
}

#[derive(clap::Args)]
#[command(next_help_heading = "Assumptions")]
struct AssumptionFlags {
    /// Assume nothing: play the scenarios alone, as `run` does
    #[arg(long)]
    as_written: bool,

    /// Draw faults' lengths between these multiples of the stated ones [default: 0.25..2]
    #[arg(long, value_name = "LOW..HIGH")]
    fault_length: Option<Stretch>,

    /// Go on for this long after the faults end [default: 6h, or the longest time searched]
    #[arg(long, value_name = "TIME")]
    run_on: Option<Span>,

    /// Rolling restarts for each incident; 0 for none [default: 1]
    #[arg(long, value_name = "WEIGHT")]
    restart_weight: Option<f64>,

    /// How long each supervisor is down in one [default: 30s..90s]
    #[arg(long, value_name = "TIME")]
    restart_down: Option<Range<Span>>,

    /// The time from one node's restart to the next [default: 2m, or less to be done in 4h]
    #[arg(long, value_name = "TIME")]
    restart_gap: Option<Span>,

    /// Days of stray worker crashes for each incident; 0 for none [default: 1]
    #[arg(long, value_name = "WEIGHT")]
    crash_weight: Option<f64>,

    /// The time between those crashes [default: 2h..6h]
    #[arg(long, value_name = "TIME")]
    crash_every: Option<Range<Span>>,

    /// Also measure the gain at this much more and less loss [default: 10%]
    #[arg(long, value_name = "SHARE")]
    loss_shift: Option<Share>,

    /// How much more downtime advice may bring on any ordinary day [default: 10%]
    #[arg(long, value_name = "SHARE")]
    day_rise: Option<Share>,

    /// The downtime that it may bring on top of that [default: 30s]
    #[arg(long, value_name = "TIME")]
    day_floor: Option<Span>,

    /// The share of supervisors that it may ban at once on such a day [default: 10%]
    #[arg(long, value_name = "SHARE")]
    day_banned: Option<Share>,
}

impl AssumptionFlags {
    fn assumptions(&self) -> Assumptions {
        let usual = if self.as_written { Assumptions::none() } else { Assumptions::default() };
        Assumptions {
            fault_length: self.fault_length.unwrap_or(usual.fault_length),
            run_on: self.run_on.or(usual.run_on),
            restart_weight: self.restart_weight.unwrap_or(usual.restart_weight),
            restart_down: self.restart_down.unwrap_or(usual.restart_down),
            restart_gap: self.restart_gap.or(usual.restart_gap),
            crash_weight: self.crash_weight.unwrap_or(usual.crash_weight),
            crash_every: self.crash_every.unwrap_or(usual.crash_every),
            loss_shift: self.loss_shift.unwrap_or(usual.loss_shift),
            ordinary_days: usual.ordinary_days,
            day_limits: DayLimits {
                rise: self.day_rise.unwrap_or(usual.day_limits.rise),
                floor: self.day_floor.unwrap_or(usual.day_limits.floor),
                banned: self.day_banned.unwrap_or(usual.day_limits.banned),
            },
        }
    }
}

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        if !self.targets.is_empty()
            && self.targets.iter().filter(|it| !it.is_empty()).unique().count() < 3
        {
            return Err(CliError::input(
                "with fewer than three --targets, one bad switch could stop every node; name three or more hosts in different racks",
            ));
        }
        let entries = self.entries()?;
        let first = &entries[0].scenario;
        let options = Options {
            objective: self.minimize,
            limits: self.limits,
            strategy: self.strategy,
            axes: self.vary,
            arm: self.arm,
            seeds: self.seeds.of(first),
            budget: self.budget,
            assumptions: self.assumptions.assumptions(),
            up_to: self.up_to,
        };
        let tuning = Tuning::new(&entries, &options)
            .map_err(|error| CliError::Input(advice::tune(&error)))?;
        let contents = Contents::files(["tune.json"])
            .chart("pareto", true)
            .chart("steps", true)
            .optional(report::HEALTH_CHECK_FILE, true);
        let folder = self.report.folder_for(&first.name, contents)?;

        let bar = terminal::progress(tuning.expected_runs());
        let answer = tuning.run(&|| terminal::count_run(&bar))?;
        drop(bar);

        let storm_yaml = first.storm_yaml.as_deref();
        let json = report::tune_json(&answer, storm_yaml);
        let written = folder.map(|folder| {
            folder.write("tune.json", &json)?;
            let charts = report::steps_chart(&answer)
                .into_iter()
                .chain([report::pareto_chart(&answer)])
                .collect_vec();
            folder.write_charts(&charts)?;
            if let Some(script) = report::health_check_script(&answer, &self.targets) {
                folder.write(report::HEALTH_CHECK_FILE, &script)?;
            }
            Ok(folder.path().join(format!("{}.svg", charts[0].name())))
        });
        let results = if self.report.json { json } else { report::tune_text(&answer, storm_yaml) };
        terminal::conclude(results, written)
    }

    fn entries(&self) -> Result<Vec<Entry>, CliError> {
        if !self.weights.is_empty() && self.weights.len() != self.files.len() {
            return Err(CliError::input(format_args!(
                "--weights has {} for {}; give one for each file",
                report::text::count(self.weights.len(), "weight"),
                report::text::count(self.files.len(), "file")
            )));
        }
        let weights = self.weights.iter().copied().chain(std::iter::repeat(1.0));
        let entry = |(file, weight): (&PathBuf, f64)| {
            Ok(Entry { scenario: self.set.load(file)?, weight, replay: self.set.replay(file) })
        };
        self.files.iter().zip(weights).map(entry).try_collect()
    }
}

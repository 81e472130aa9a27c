//! `flapsim sweep`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use crate::experiment::sweep::{self, Finished, Journal, Request, Shard, Sweep};
use crate::experiment::{Axis, Grid, parse_metric};
use crate::report::{self, text};
use crate::scenario::{Override, scenario_key};
use crate::world::Metric;

use super::files::{Contents, OutputFolder};
use super::flags::RunFlags;
use super::{CliError, terminal};

/// Run a scenario at every point of a grid; the same command resumes it after an interruption
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    flapsim sweep bad-switch.yaml --vary faults.0.loss=10%..60%:10%\n  \
    flapsim sweep bad-switch.yaml --vary blacklist.tolerance_count=1..5 \\\n      \
    --vary blacklist.resume_time=5m..3h:x2 --shard 2/8 --out shards")]
pub struct Args {
    /// The scenario file
    file: PathBuf,

    /// A key and its values: a list, or ranges as in 1..5, 10%..50%:10% or 5m..4h:x2; repeat it
    /// for a grid
    #[arg(long, value_name = "KEY=A,B,C", required = true)]
    vary: Vec<Axis>,

    #[command(flatten)]
    runs: RunFlags,

    /// Run only this part of the grid, counted from 1, for `flapsim merge` to join
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    /// Delete whatever sweep the folder holds, and start afresh
    #[arg(long, conflicts_with = "shard")]
    restart: bool,

    #[command(flatten)]
    output: OutputFlags,
}

/// What `sweep` and `merge` make of a finished sweep.
#[derive(clap::Args)]
pub struct OutputFlags {
    /// Write the results to this folder [default: reports/<scenario>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Print and chart these metrics; the files hold all [default: downtime, convergence,
    /// wasted_capacity]
    #[arg(long = "metric", value_name = "A,B", value_delimiter = ',', value_parser = parse_metric)]
    metrics: Vec<Metric>,

    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        for axis in
            self.vary.iter().filter(|axis| matches!(axis.values(), [one] if one.contains("..")))
        {
            let key = axis.key();
            terminal::warn(format_args!(
                "{key} has one value; to step through a range, write LOW..HIGH:STEP"
            ));
        }
        let grid = self.vary.try_into().map_err(CliError::Input)?;
        check_keys(&grid, &self.runs.set.overrides)?;
        let sweep = Sweep::new(Request {
            file: self.file.clone(),
            overrides: self.runs.set.overrides,
            grid,
            arms: self.runs.arms,
            first_seed: self.runs.seeds.first_seed,
            seeds: self.runs.seeds.seeds,
        })?;
        terminal::warn_about(&self.file, sweep.warnings());
        let folder = self.output.folder(&sweep.plan().scenario)?;
        if self.restart {
            sweep::discard(folder.path())?;
        }
        let shard = self.shard.unwrap_or(Shard::WHOLE);
        let mut journal = Journal::open(folder.path(), sweep.plan(), shard)?;
        let (points, missing) = (journal.points(), journal.missing().len());
        if missing < points {
            terminal::note(format_args!(
                "resuming: {} of {points} points are done",
                points - missing
            ));
        }

        let bar = terminal::progress(missing as u64 * sweep.plan().runs_per_point() as u64);
        sweep.run(&mut journal, &|| bar.inc(1))?;
        drop(bar);

        if let Some(finished) = journal.finished() {
            return self.output.publish(&folder, finished);
        }
        let path = journal.path().display().to_string();
        terminal::print(if self.output.json {
            let done =
                serde_json::json!({ "format": 1, "shard": shard, "points": points, "file": path });
            format!("{done:#}\n")
        } else {
            let (points, path) = (text::count(points, "point"), text::printable(&path));
            format!(
                "Shard {shard} is done: {points} in {path}. Join the shards with `flapsim merge`.\n"
            )
        })
    }
}

fn check_keys(grid: &Grid, overrides: &[Override]) -> Result<(), CliError> {
    for axis in grid.axes() {
        let (key, target) = (axis.key(), axis.scenario_key());
        if key.eq_ignore_ascii_case("seeds") {
            return Err(CliError::input(
                "`seeds` cannot be varied, as all points run on the same seeds; use --seeds",
            ));
        }
        if overrides.iter().any(|setting| scenario_key(setting.key()).eq_ignore_ascii_case(&target))
        {
            return Err(CliError::input(format_args!(
                "`{key}` is in both --vary and --set; keep one of them"
            )));
        }
    }
    Ok(())
}

impl OutputFlags {
    pub fn folder(&self, scenario: &str) -> Result<OutputFolder, CliError> {
        // A finished sweep can be charted in any metric, and `--restart` deletes every such chart.
        let charts = Metric::ALL.iter().map(|metric| format!("sweep-{}", metric.name()));
        let files = Contents::files(["sweep.csv", "sweep.json"]);
        let contents = charts.fold(files, |contents, name| contents.chart(&name, true));
        OutputFolder::create(&OutputFolder::path_for(self.out.as_deref(), scenario), contents)
    }

    pub fn publish(&self, folder: &OutputFolder, sweep: Finished<'_>) -> Result<(), CliError> {
        let unread = |error| CliError::file("read the journal in", folder.path(), error);
        folder.write_with("sweep.csv", |out| report::sweep_csv(sweep, out))?;
        folder.write_with("sweep.json", |out| report::sweep_json(sweep, out))?;
        folder.write_charts(&report::sweep_charts(sweep, &self.metrics).map_err(unread)?)?;
        terminal::note(format_args!("wrote {}", folder.path().join("sweep.csv").display()));
        if !self.json {
            return terminal::print(report::sweep_text(sweep, &self.metrics).map_err(unread)?);
        }
        let mut out = BufWriter::new(io::stdout().lock());
        report::sweep_json(sweep, &mut out)?;
        Ok(out.flush()?)
    }
}

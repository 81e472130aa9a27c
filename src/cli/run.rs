//! `flapsim run`.

use std::path::PathBuf;

use crate::experiment::{Axis, Experiment, Replay, Results, Varied, unknown_observed};
use crate::report;
use crate::scenario::{Override, Scenario, Source};
use itertools::Itertools;

use super::files::{Contents, OutputFolder};
use super::flags::{ReportFlags, RunFlags};
use super::{CliError, terminal};

/// The results of every varied value stay in memory, where a sweep's go to disk.
const MAX_VARIED: usize = 100;

/// Run every arm of a scenario on every seed, and compare them
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  flapsim run bad-switch.yaml\n  \
    flapsim run bad-switch.yaml --seeds 400 --set blacklist.tolerance_count=1\n  \
    flapsim run bad-switch.yaml --vary faults.0.loss=20%,30%,40%,50%")]
pub struct Args {
    /// The scenario file
    file: PathBuf,

    #[command(flatten)]
    runs: RunFlags,

    /// Also run each of these values of one setting, and chart them
    #[arg(long, value_name = "KEY=A,B,C")]
    vary: Option<Axis>,

    /// Print every metric, not only the main ones
    #[arg(long)]
    all_metrics: bool,

    #[command(flatten)]
    report: ReportFlags,

    /// Turn the simulator's shortcuts off; the results must be the same
    #[arg(long, hide = true)]
    step_by_step: bool,
}

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        if self.vary.as_ref().is_some_and(|axis| axis.values().len() > MAX_VARIED) {
            return Err(CliError::input(format!(
                "--vary takes at most {MAX_VARIED} values; for more, use `flapsim sweep`"
            )));
        }
        let source = Source::read(&self.file)?;
        let mut variants = vec![self.runs.set.overrides.clone()];
        for setting in self.vary.iter().flat_map(Axis::settings) {
            variants.push([&self.runs.set.overrides[..], &[setting]].concat());
        }
        let scenarios: Vec<_> =
            variants.iter().map(|set| source.load_checked(set, unknown_observed)).try_collect()?;
        terminal::warn_about(&self.file, scenarios.iter().flat_map(|scenario| &scenario.warnings));
        let mut experiments: Vec<_> = scenarios
            .iter()
            .zip(&variants)
            .map(|(s, set)| self.experiment(s, set))
            .try_collect()?;
        // Only the scenario as it is written gets a verdict.
        experiments[0] = experiments[0].clone().vary_traffic();
        let folder = self.report.folder_for(&scenarios[0].name, self.contents(&scenarios[0]))?;
        if folder.is_some() {
            // Only the scenario as it is written gets a timeline.
            experiments[0] = experiments[0].clone().keep_observations();
        }

        let bar = terminal::progress(experiments.iter().map(Experiment::runs).sum());
        let count_run = || terminal::count_run(&bar);
        let mut all: Vec<_> =
            experiments.iter().map(|each| each.run_with_progress(&count_run)).try_collect()?;
        drop(bar);
        let results = all.remove(0);
        let varied = self.vary.map(|axis| Varied {
            key: axis.key().to_owned(),
            points: axis.values().iter().cloned().zip(all).collect(),
        });

        let written = folder.map(|folder| write(&folder, &results, varied.as_ref()));
        let render = match (self.report.json, self.all_metrics) {
            (true, _) => report::run_json,
            (false, true) => report::run_text,
            (false, false) => report::run_summary,
        };
        terminal::conclude(render(&results, varied.as_ref()), written)
    }

    fn contents(&self, scenario: &Scenario) -> Contents {
        let has_jobs = scenario.arms.iter().any(|arm| !arm.setup.jobs.is_empty());
        Contents::files(["summary.json", "runs.csv", "jobs.csv", "nodes.csv", "report.html"])
            .chart("timeline", true)
            .chart("throughput", has_jobs)
            .chart("convergence", has_jobs)
            .chart("cost", has_jobs)
            .chart("vary", self.vary.is_some())
    }

    fn experiment<'a>(
        &self,
        scenario: &'a Scenario,
        overrides: &[Override],
    ) -> Result<Experiment<'a>, CliError> {
        let experiment = self.runs.experiment(scenario, Replay::new(&self.file, overrides))?;
        Ok(if self.step_by_step { experiment.step_by_step() } else { experiment })
    }
}

/// Writes the report, and returns the file to open first.
fn write(
    folder: &OutputFolder,
    results: &Results,
    varied: Option<&Varied>,
) -> Result<PathBuf, CliError> {
    folder.write("summary.json", report::run_json(results, varied))?;
    folder.write_with("runs.csv", |out| report::runs_csv(results, out))?;
    folder.write_with("jobs.csv", |out| report::jobs_csv(results, out))?;
    folder.write_with("nodes.csv", |out| report::nodes_csv(results, out))?;
    let charts = report::charts(results, varied)?;
    folder.write_charts(&charts)?;
    folder.write("report.html", report::html(results, &charts, varied, None))?;
    Ok(folder.path().join("report.html"))
}

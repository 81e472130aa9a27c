//! Flags that several commands share, each to be taken in with `#[command(flatten)]`.

use std::path::{Path, PathBuf};

use crate::experiment::{Experiment, Replay, Seeds};
use crate::scenario::{Diagnostic, Override, Scenario, ScenarioError, Source, limits};

use super::files::{Contents, OutputFolder};
use super::{CliError, terminal};

#[derive(clap::Args)]
pub struct SetFlags {
    /// Override a scenario key or one of Storm's, as in faults.0.loss=40% or nimbus.task.timeout.secs=60
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub overrides: Vec<Override>,
}

impl SetFlags {
    /// Reads a scenario with the overrides applied, and prints its warnings.
    pub fn load(&self, file: &Path) -> Result<Scenario, CliError> {
        self.load_checked(file, |_| Vec::new())
    }

    /// Also reports the diagnostics of `check`, each with its line.
    pub fn load_checked(
        &self,
        file: &Path,
        check: impl Fn(&Scenario) -> Vec<Diagnostic>,
    ) -> Result<Scenario, CliError> {
        let scenario = Source::read(file)?.load_checked(&self.overrides, check)?;
        terminal::warn_about(file, &scenario.warnings);
        Ok(scenario)
    }

    pub fn replay(&self, file: &Path) -> Replay {
        Replay::new(file, &self.overrides)
    }
}

#[derive(clap::Args)]
pub struct SeedFlags {
    /// Run this many seeds [default: the scenario's `seeds`]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=limits::SEEDS as i64))]
    pub seeds: Option<u32>,

    /// Start from this seed
    #[arg(long, value_name = "S", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    pub first_seed: u64,
}

impl SeedFlags {
    pub fn of(&self, scenario: &Scenario) -> Seeds {
        Seeds { first: self.first_seed, count: self.seeds.unwrap_or(scenario.seeds) }
    }
}

/// Which runs of a scenario `run`, `check` and `sweep` make.
#[derive(clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub seeds: SeedFlags,

    /// Run only this arm; repeat it for several [default: every arm]
    #[arg(long = "arm", value_name = "NAME")]
    pub arms: Vec<String>,

    #[command(flatten)]
    pub set: SetFlags,
}

impl RunFlags {
    pub fn experiment<'a>(
        &self,
        scenario: &'a Scenario,
        replay: Replay,
    ) -> Result<Experiment<'a>, ScenarioError> {
        Experiment::new(scenario).seeds(self.seeds.of(scenario)).replay(replay).arms(&self.arms)
    }
}

#[derive(clap::Args)]
pub struct ReportFlags {
    /// Write the report to this folder [default: reports/<scenario>]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,

    /// Write no report
    #[arg(long)]
    pub no_report: bool,

    /// Print JSON instead of text
    #[arg(long)]
    pub json: bool,
}

impl ReportFlags {
    /// The folder for a scenario's report, if one is wanted.
    pub fn folder_for(
        &self,
        scenario: &str,
        contents: Contents,
    ) -> Result<Option<OutputFolder>, CliError> {
        let path = OutputFolder::path_for(self.out.as_deref(), scenario);
        (!self.no_report).then(|| OutputFolder::create(&path, contents)).transpose()
    }
}

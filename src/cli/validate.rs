//! `flapsim validate`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::experiment::{Experiment, check};
use crate::report::text::{count, duration, printable};
use crate::scenario::Scenario;

use super::flags::SetFlags;
use super::{CliError, terminal};

/// Check scenario files, and report all their mistakes at once
#[derive(clap::Args)]
#[command(after_help = "Example:\n  flapsim validate bad-switch.yaml --json")]
pub struct Args {
    /// The scenario files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    set: SetFlags,

    /// Print each scenario with every default filled in, and durations in seconds
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        let mut diagnostics = Vec::new();
        for file in &self.files {
            match self.set.load_checked(file, |it| check::diagnostics(&Experiment::new(it))) {
                Ok(scenario) if self.json => print_json(&scenario)?,
                Ok(scenario) => terminal::print(summary(file, &scenario))?,
                Err(CliError::Input(found)) => diagnostics.push(found),
                Err(other) => return Err(other),
            }
        }
        if diagnostics.is_empty() { Ok(()) } else { Err(CliError::input(diagnostics.join("\n"))) }
    }
}

/// Streams the JSON, which for a large scenario is many times the size of the file.
pub fn print_json(scenario: &Scenario) -> Result<(), CliError> {
    let mut out = BufWriter::new(io::stdout().lock());
    serde_json::to_writer_pretty(&mut out, scenario).map_err(io::Error::from)?;
    writeln!(out)?;
    Ok(out.flush()?)
}

fn summary(file: &Path, scenario: &Scenario) -> String {
    let setup = &scenario.base;
    format!(
        "{} is valid: {}, {}, {}; {} x {} of {}\n",
        printable(&file.display().to_string()),
        count(setup.cluster.nodes().len(), "node"),
        count(setup.jobs.len(), "job"),
        count(setup.faults.iter().filter(|fault| !fault.is_action()).count(), "fault"),
        count(scenario.arms.len(), "arm"),
        count(scenario.seeds as usize, "seed"),
        duration(setup.duration.seconds()),
    )
}

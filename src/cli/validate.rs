//! `flapsim validate`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flapsim::experiment::refusals;
use flapsim::report::text::{count, duration, printable};
use flapsim::scenario::Scenario;

use super::flags::SetFlags;
use super::{Failure, terminal};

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
    pub fn run(self) -> Result<(), Failure> {
        let mut mistakes = Vec::new();
        for file in &self.files {
            match self.set.load_checked(file, refusals) {
                Ok(scenario) if self.json => print_json(&scenario)?,
                Ok(scenario) => terminal::print(summary(file, &scenario))?,
                Err(Failure::Input(found)) => mistakes.push(found),
                Err(other) => return Err(other),
            }
        }
        if mistakes.is_empty() { Ok(()) } else { Err(Failure::input(mistakes.join("\n"))) }
    }
}

/// Writes as it goes, since the JSON of a large scenario is many times its size.
pub fn print_json(scenario: &Scenario) -> Result<(), Failure> {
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
        count(setup.faults.len(), "fault"),
        count(scenario.arms.len(), "arm"),
        count(scenario.seeds as usize, "seed"),
        duration(setup.duration.seconds()),
    )
}

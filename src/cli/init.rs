//! `flapsim init`.

use std::fs;
use std::path::PathBuf;

use crate::scenario::{BuiltIn, did_you_mean};

use super::files::OutputFile;
use super::kind::Kind;
use super::{CliError, terminal};

/// List the built-in scenarios, or write one to NAME.yaml
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  flapsim init\n  flapsim init bad-switch")]
pub struct Args {
    /// The scenario to write; leave it out for the list
    name: Option<String>,

    /// Write to this file [default: NAME.yaml]
    #[arg(long, value_name = "FILE", requires = "name")]
    out: Option<PathBuf>,

    /// Replace the file if it exists
    #[arg(long, requires = "name")]
    force: bool,
}

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        let Some(name) = self.name else { return list() };
        let name = name.strip_suffix(".yaml").unwrap_or(&name);
        let Some(scenario) = BuiltIn::ALL.iter().find(|scenario| scenario.name == name) else {
            let advice = did_you_mean(name, BuiltIn::ALL.iter().map(|scenario| scenario.name));
            return Err(CliError::input(format!(
                "no built-in scenario is named `{name}`; {advice}"
            )));
        };
        let path = self.out.unwrap_or_else(|| format!("{name}.yaml").into());
        if !self.force && fs::symlink_metadata(&path).is_ok() {
            let why = "it exists; choose another file with --out, or replace it with --force";
            return Err(CliError::file("write", &path, why));
        }
        OutputFile::create(&path, Kind::Any)?.write(scenario.text)?;
        terminal::note(format_args!("wrote {}; simulate it with `flapsim run`", path.display()));
        Ok(())
    }
}

fn list() -> Result<(), CliError> {
    let width = BuiltIn::ALL.iter().map(|scenario| scenario.name.len()).max().unwrap_or(0);
    for BuiltIn { name, summary, .. } in BuiltIn::ALL {
        terminal::print(format!("{name:width$}  {summary}\n"))?;
    }
    terminal::note("Write one with `flapsim init NAME`.");
    Ok(())
}

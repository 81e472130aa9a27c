//! The command line. Each command is a file with an `Args` and its `run`.

mod advice;
mod check;
mod completions;
mod error;
mod files;
mod flags;
mod import;
mod init;
mod kind;
mod merge;
mod run;
mod schema;
mod suite;
mod sweep;
mod terminal;
mod trace;
mod tune;
mod validate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use error::CliError;

/// Simulates a cluster with flapping nodes, with and without Storm's blacklist
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Example:\n  flapsim init bad-switch && flapsim run bad-switch.yaml\n\n\
        Exit codes: 0 fine, 1 a check failed, 2 bad input or usage, 3 an invariant broke."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Use this many threads; results do not depend on it [default: one for each core]
    #[arg(long, global = true, value_name = "N", display_order = 100)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

/// A command's help is the doc comment and the `after_help` example on its `Args`.
#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Trace(trace::Args),
    Check(check::Args),
    Sweep(sweep::Args),
    Merge(merge::Args),
    Tune(Box<tune::Args>),
    Import(import::Args),
    Init(init::Args),
    Validate(validate::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    Man(completions::ManArgs),
}

impl Cli {
    fn run(self) -> Result<(), CliError> {
        if let Some(threads) = self.threads {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into());
            pool.use_current_thread().build_global().map_err(|error| {
                CliError::Input(format!("cannot start {threads} threads: {error}; lower --threads"))
            })?;
        }
        match self.command {
            Command::Run(args) => args.run(),
            Command::Trace(args) => args.run(),
            Command::Check(args) => args.run(),
            Command::Sweep(args) => args.run(),
            Command::Merge(args) => args.run(),
            Command::Tune(args) => args.run(),
            Command::Import(args) => args.run(),
            Command::Init(args) => args.run(),
            Command::Validate(args) => args.run(),
            Command::Schema(args) => args.run(),
            Command::Completions(args) => args.run(),
            Command::Man(args) => args.run(),
        }
    }
}

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    Cli::parse().run().map_or_else(CliError::report, |()| ExitCode::SUCCESS)
}

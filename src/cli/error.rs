//! How a command can end badly, and the exit code of each way.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use crate::experiment::RunError;
use crate::experiment::sweep::SweepError;
use crate::scenario::ScenarioError;
use crate::world::MODEL_VERSION;

use super::{advice, terminal};

pub enum CliError {
    /// A check failed, and the output says which.
    Check,
    /// Bad input or usage, or a file that cannot be written: one error to a line.
    Input(String),
    /// The simulator broke one of its invariants.
    Breach(RunError),
    /// The reader of standard output closed the pipe.
    ClosedPipe,
}

impl CliError {
    pub fn input(message: impl Display) -> Self {
        Self::Input(message.to_string())
    }

    /// `doing` is a verb, such as "read".
    pub fn file(doing: &str, path: &Path, error: impl Display) -> Self {
        Self::Input(format!("cannot {doing} {}: {error}", path.display()))
    }

    /// Tells the user, and gives the exit code.
    pub fn report(self) -> ExitCode {
        match self {
            Self::ClosedPipe => ExitCode::SUCCESS,
            Self::Check => ExitCode::from(1),
            Self::Input(message) => {
                message.lines().for_each(|line| terminal::note(format_args!("error: {line}")));
                ExitCode::from(2)
            }
            Self::Breach(error) => {
                let version = env!("CARGO_PKG_VERSION");
                terminal::note(format_args!(
                    "error: {error}\nThis is a bug in flapsim {version} (model {MODEL_VERSION})."
                ));
                ExitCode::from(3)
            }
        }
    }
}

/// For errors in writing to standard output; a file's error names it, with [`CliError::file`].
impl From<io::Error> for CliError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Input(format!("cannot write the output: {error}")),
        }
    }
}

impl From<RunError> for CliError {
    fn from(error: RunError) -> Self {
        Self::Breach(error)
    }
}

impl From<ScenarioError> for CliError {
    fn from(error: ScenarioError) -> Self {
        Self::Input(advice::scenario(&error))
    }
}

impl From<SweepError> for CliError {
    fn from(error: SweepError) -> Self {
        match error {
            SweepError::Run(breach) => breach.into(),
            other => Self::Input(advice::sweep(&other)),
        }
    }
}

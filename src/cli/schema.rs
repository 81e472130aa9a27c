//! `flapsim schema`.

use crate::scenario::Scenario;

use super::{CliError, terminal};

/// Print the JSON Schema of scenario files, for completion and checks in an editor
#[derive(clap::Args)]
#[command(after_help = "Example:\n  flapsim schema > flapsim.schema.json\n\n\
    Then start a scenario with the line:\n  # yaml-language-server: $schema=flapsim.schema.json")]
pub struct Args {
    /// Has no effect: the schema is JSON in any case
    #[arg(long, hide = true)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        terminal::print(format!("{:#}\n", Scenario::schema()))
    }
}

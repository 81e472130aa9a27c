//! `flapsim completions` and `flapsim man`, both drawn from the commands' own help.

use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::files::{Contents, OutputFolder};
use super::{Cli, CliError, terminal};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  flapsim completions fish > ~/.config/fish/completions/flapsim.fish"
)]
pub struct Args {
    /// The shell to complete for
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "flapsim", &mut script);
        terminal::print(script)
    }
}

/// Print the manual page
#[derive(clap::Args)]
#[command(after_help = "Example:\n  flapsim man --out ~/.local/share/man/man1")]
pub struct ManArgs {
    /// Write it to this folder instead, with a page for each command
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl ManArgs {
    pub fn run(self) -> Result<(), CliError> {
        let Some(out) = self.out else {
            return Ok(Man::new(Cli::command()).render(&mut std::io::stdout().lock())?);
        };
        let mut command = Cli::command().disable_help_subcommand(true);
        command.build();
        let pages = pages(&command);
        let folder =
            OutputFolder::create(&out, Contents::files(pages.iter().map(Man::get_filename)))?;
        pages.iter().try_for_each(|it| folder.write_with(&it.get_filename(), |out| it.render(out)))
    }
}

fn pages(command: &clap::Command) -> Vec<Man> {
    command.get_subcommands().flat_map(pages).chain([Man::new(command.clone())]).collect()
}

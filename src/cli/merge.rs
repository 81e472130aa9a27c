//! `flapsim merge`.

use std::path::PathBuf;

use crate::experiment::sweep::Shards;
use crate::world::MODEL_VERSION;

use super::sweep::OutputFlags;
use super::{CliError, terminal};

/// Join the shards of a sweep into the files that it would have written whole
#[derive(clap::Args)]
#[command(after_help = "Example:\n  flapsim merge shard-1 shard-2 shard-3 --out results")]
pub struct Args {
    /// The folders that `flapsim sweep --shard` wrote to
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,

    #[command(flatten)]
    output: OutputFlags,
}

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        let shards = Shards::find(&self.folders)?;
        if let Some(model) = shards.plan().other_model() {
            terminal::warn(format_args!(
                "this sweep is of model version {model}, so its figures do not compare with those of version {MODEL_VERSION}, and metrics that it lacks are left empty"
            ));
        }
        let folder = self.output.folder(&shards.plan().scenario)?;
        let journal = shards.merge(folder.path())?;
        self.output.publish(&folder, journal.finished().expect("the shards held every point"))
    }
}

//! One experiment for each point of a grid, streamed to a journal from which it can be resumed,
//! or merged with other machines' shards.
//!
//! ```
//! use flapsim::experiment::sweep::{Journal, Request, Shard, Sweep};
//!
//! let sweep = Sweep::new(Request {
//!     file: "scenarios/bad-switch.yaml".into(),
//!     overrides: vec!["duration=30m".parse()?],
//!     grid: vec!["faults.0.loss=20%..60%:20%".parse()?].try_into()?,
//!     arms: Vec::new(),
//!     first_seed: 1,
//!     seeds: Some(2),
//! })?;
//! let folder = tempfile::tempdir()?;
//! let mut journal = Journal::open(folder.path(), sweep.plan(), Shard::WHOLE)?;
//! sweep.run(&mut journal, &|| ())?;
//!
//! let mut csv = Vec::new();
//! flapsim::report::sweep_csv(journal.finished().unwrap(), &mut csv)?;
//! assert!(String::from_utf8(csv)?.contains("40%,blacklist,downtime,2,"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod journal;
mod merge;
mod plan;
#[cfg(test)]
mod tests;

pub(crate) use journal::discard;
pub use journal::{Finished, Journal};
pub use merge::Shards;
pub(crate) use plan::{ArmSummary, PointSummary};
pub use plan::{Mismatch, Plan, Shard};

use std::io;
use std::path::{Path, PathBuf};

use flate2::Crc;
use itertools::Itertools;
use rayon::prelude::*;

use super::{Experiment, Grid, Replay, RunError, Seeds};
use crate::scenario::{Override, Scenario, ScenarioError, Source};
use crate::world::MODEL_VERSION;

/// The release, as stored files and reports name it.
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Points run in parallel, in batches of about this many runs for each thread.
const BATCH_RUNS: usize = 16;
/// A large grid can have a warning for each point.
const MOST_WARNINGS: usize = 10;

/// A sweep cannot go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SweepError {
    /// Some point of the grid is not a valid scenario.
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    /// A run broke an invariant.
    #[error(transparent)]
    Run(#[from] RunError),
    /// A file or folder cannot be read or written.
    #[error("cannot use {}: {error}", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// The cause.
        error: io::Error,
    },
    /// Another process holds this journal.
    #[error("another flapsim is writing {}; wait for it, or use another folder", .0.display())]
    Locked(PathBuf),
    /// The folder holds the journal of another sweep.
    #[error("{} is from another sweep, which differs in {mismatch}; use another folder", path.display())]
    OtherSweep {
        /// The other sweep's journal.
        path: PathBuf,
        /// The first difference.
        mismatch: Mismatch,
    },
    /// The folder holds the journal of a sweep on another model.
    #[error(
        "{} is from {} sweep of model version {}, which cannot be continued on version {}, and is left as it is; use another folder",
        path.display(), if *is_finished { "a finished" } else { "an unfinished" }, versions[0], versions[1]
    )]
    OtherModel {
        /// The other sweep's journal.
        path: PathBuf,
        /// The other sweep's model version, and this one's.
        versions: [u32; 2],
        /// The release that wrote the journal.
        release: String,
        /// Whether the folder holds every point, so that [`Shards`] can read it.
        is_finished: bool,
    },
    /// The folder holds this file of results, but no journal.
    #[error("{} is from a sweep whose journal is gone; use another folder", .0.display())]
    NoJournal(PathBuf),
    /// This folder has nothing to merge.
    #[error("{} holds no shard; name the folders that the shards were written to", .0.display())]
    NoShard(PathBuf),
    /// Two shards are parts of different sweeps.
    #[error(
        "{} and {} are mismatched: they differ in {mismatch}; run every shard with the same command and files",
        paths[0].display(), paths[1].display()
    )]
    MismatchedShards {
        /// The two journals.
        paths: [PathBuf; 2],
        /// The first difference.
        mismatch: Mismatch,
    },
    /// The files found cannot be used for another reason, with what to do.
    #[error("{0}")]
    Refused(String),
}

impl SweepError {
    fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        |error| Self::File { path: path.to_owned(), error }
    }
}

/// What to sweep.
#[derive(Clone, Debug)]
pub struct Request {
    /// The scenario file.
    pub file: PathBuf,
    /// What is set at every point.
    pub overrides: Vec<Override>,
    /// What is varied. It is set after `overrides`, and so wins over them.
    pub grid: Grid,
    /// The arms to run; none for all.
    pub arms: Vec<String>,
    /// The first seed of each point.
    pub first_seed: u64,
    /// How many seeds at every point; by default each point's own `seeds`.
    pub seeds: Option<u32>,
}

impl Request {
    fn overrides_at(&self, point: usize) -> Vec<Override> {
        self.overrides.iter().cloned().chain(self.grid.settings(point)).collect()
    }

    fn experiment<'a>(&self, scenario: &'a Scenario) -> Result<Experiment<'a>, ScenarioError> {
        let seeds = Seeds { first: self.first_seed, count: self.seeds.unwrap_or(scenario.seeds) };
        Experiment::new(scenario).seeds(seeds).arms(&self.arms)
    }
}

/// A sweep whose every point is known to be valid.
pub struct Sweep {
    request: Request,
    source: Source,
    plan: Plan,
    warnings: Vec<String>,
}

impl Sweep {
    /// Reads the scenario, and checks it at every point.
    pub fn new(request: Request) -> Result<Self, ScenarioError> {
        let source = Source::read(&request.file)?;
        let check = |point| -> Result<_, ScenarioError> {
            let scenario = source.load(&request.overrides_at(point))?;
            let Experiment { arms, seeds, .. } = request.experiment(&scenario)?;
            let arms = arms.iter().map(|arm| (&arm.name, &arm.setup)).collect_vec();
            let mut digest = Crc::new();
            digest.update(&serde_json::to_vec(&(seeds, arms)).expect("every key is text"));
            Ok((digest, scenario.warnings, scenario.approximate))
        };
        let (mut digest, mut warnings, mut approximate) = (Crc::new(), Vec::new(), Vec::new());
        for batch in &(0..request.grid.points()).chunks(1024) {
            let checked: Vec<_> = batch.collect_vec().into_par_iter().map(check).collect();
            for point in checked {
                let (own_digest, own_warnings, own_keys) = point?;
                approximate = approximate.into_iter().chain(own_keys).unique().collect();
                digest.combine(&own_digest);
                warnings =
                    warnings.into_iter().chain(own_warnings).unique().take(MOST_WARNINGS).collect();
            }
        }
        let first = source.load(&request.overrides_at(0))?;
        let Experiment { arms, seeds, .. } = request.experiment(&first)?;
        let plan = Plan {
            version: VERSION.to_owned(),
            model_version: MODEL_VERSION,
            scenario: first.name.clone(),
            overrides: request.overrides.iter().map(ToString::to_string).collect(),
            grid: request.grid.clone(),
            arms: arms.iter().map(|arm| arm.name.clone()).collect(),
            seeds,
            digest: digest.sum(),
            approximate,
        };
        Ok(Self { request, source, plan, warnings })
    }

    /// What identifies the sweep.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The first few warnings about its points.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Runs the points that `journal` lacks on rayon's current thread pool, adds each to it, and
    /// calls `progress` after each run.
    pub fn run(
        &self,
        journal: &mut Journal,
        progress: &(dyn Fn() + Sync),
    ) -> Result<(), SweepError> {
        let run = |point| -> Result<_, SweepError> {
            let overrides = self.request.overrides_at(point);
            let scenario = self.source.load(&overrides)?;
            let replay = Replay::new(&self.request.file, &overrides);
            let experiment = self.request.experiment(&scenario)?.replay(replay).metrics_only();
            Ok(PointSummary::new(point, &experiment.run_with_progress(progress)?))
        };
        let size = (BATCH_RUNS * rayon::current_num_threads()).div_ceil(self.plan.runs_per_point());
        for batch in &journal.missing().chunks(size) {
            let records: Vec<_> = batch.collect_vec().into_par_iter().map(run).collect();
            records.into_iter().try_for_each(|record| journal.append(&record?))?;
        }
        Ok(())
    }
}

//! A baseline's arms as today's release reads their stored settings.

use std::collections::BTreeMap;

use super::CheckError;
use super::baseline::StoredArm;
use super::settings::{self, Settings};
use crate::scenario::{Job, Protocol, Setup};
use crate::sim::Span;

/// The default of `barrier_every` in model version 1.
const FIRST_BARRIER_EVERY: Option<Span> = Some(Span::from_secs(60));

/// The baseline is of an older model, so its settings are run again on this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rerun {
    /// The baseline's model version.
    pub model_version: u32,
    /// Whether some job takes a load other than the default from the scenario.
    pub takes_load: bool,
    /// Whether some job was stored with the former default protocol, and takes today's.
    pub takes_protocol: bool,
}

impl Rerun {
    pub(super) fn new(model_version: u32) -> Self {
        Self { model_version, takes_load: false, takes_protocol: false }
    }

    /// Gives a stored arm what the scenario says of it and model version 1 could not. Otherwise
    /// the two sides would differ in a way that is no change to the cluster.
    pub(super) fn complete(&mut self, stored: &mut Setup, now: &Setup, has_storm_yaml: bool) {
        if self.model_version > 1 {
            return;
        }
        stored.scheduler = now.scheduler;
        let by_name: BTreeMap<_, _> = now.jobs.iter().map(|job| (&job.name, job)).collect();
        for old in &mut stored.jobs {
            let Some(new) = by_name.get(&old.name) else { continue };
            self.takes_load |= std::mem::replace(&mut old.load, new.load) != new.load;
            self.takes_load |= std::mem::replace(&mut old.jar, new.jar) != new.jar;
            if has_storm_yaml && new.protocol == Protocol::Storm && is_plain_twister2(old, new) {
                (old.protocol, old.barrier_every) = (Protocol::Storm, None);
                self.takes_protocol = true;
            }
        }
    }
}

/// Whether a job is Twister2 with none of that protocol's keys set. A Storm job has their defaults.
fn is_plain_twister2(job: &Job, storm: &Job) -> bool {
    let keys = |it: &Job| {
        let limits = (it.max_restarts, it.max_reexecutes);
        (it.barrier_timeout, it.init_barrier_timeout, it.work, it.checkpoint_every, limits)
    };
    job.protocol == Protocol::Twister2
        && job.barrier_every == FIRST_BARRIER_EVERY
        && keys(job) == keys(storm)
}

/// A stored arm's setup and settings, in which every key that is new since has its default.
pub(super) fn rebuild(
    name: &str,
    stored: &StoredArm,
    complete: impl FnOnce(&mut Setup),
) -> Result<(Setup, Settings), CheckError> {
    let (mut setup, gate) = Setup::from_stored(&stored.settings)
        .map_err(|cause| CheckError::UnreadableSettings { arm: name.to_owned(), cause })?;
    complete(&mut setup);
    let settings = settings::of(&setup, &gate);
    Ok((setup, settings))
}

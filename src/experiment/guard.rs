//! Runs that break an invariant.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::world::Breach;

/// A run broke one of the simulator's invariants.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{what}\nreplay: {replay}")]
pub struct RunError {
    /// What broke.
    pub what: String,
    /// The command that shows it.
    pub replay: String,
}

/// Calls `run`, and says which invariant it broke, if any. A failed assertion counts as one, since
/// it is as much in need of its seed.
pub fn guard<T>(run: impl FnOnce() -> Result<T, Breach>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(run)) {
        Ok(outcome) => outcome.map_err(|breach| breach.to_string()),
        Err(_) => Err("invariant broken: the run panicked".to_owned()),
    }
}

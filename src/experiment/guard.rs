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

/// Calls `run`, and says which invariant it broke, if any. A panic counts as a broken invariant,
/// because it too needs its seed to be reproduced.
pub fn guard<T>(run: impl FnOnce() -> Result<T, Breach>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(run)) {
        Ok(outcome) => outcome.map_err(|breach| breach.to_string()),
        Err(panic) => {
            let formatted = panic.downcast_ref::<String>().map(String::as_str);
            let message = formatted.or(panic.downcast_ref::<&str>().copied());
            Err(format!("invariant broken: the run panicked: {}", message.unwrap_or("no message")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_keeps_its_message() {
        let slot = std::hint::black_box(7);
        let literal = guard::<()>(|| panic!("no slot")).unwrap_err();
        let formatted = guard::<()>(|| panic!("no slot {slot}")).unwrap_err();
        assert_eq!(literal, "invariant broken: the run panicked: no slot");
        assert_eq!(formatted, "invariant broken: the run panicked: no slot 7");
    }
}

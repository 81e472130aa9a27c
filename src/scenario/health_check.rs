//! The `health_check` block.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Share;

/// A script in `storm.health.check.dir` that measures the node's packet loss. When it fails, the
/// supervisor kills its workers and exits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HealthCheck {
    /// It fails when every target leaves at least this share of the probes unanswered.
    pub loss: Share,
    /// The round trips to each target.
    pub probes: u32,
    /// How many hosts it probes: the master, and other nodes.
    pub targets: u32,
    /// Whether the supervisor starts again only once the check passes.
    pub guard_restart: bool,
    /// Whether a target that answers no probe at all is left out, so that the check passes unless
    /// two others are lossy.
    pub skip_silent: bool,
}

impl Default for HealthCheck {
    fn default() -> Self {
        Self { loss: Share(0.2), probes: 50, targets: 3, guard_restart: true, skip_silent: false }
    }
}

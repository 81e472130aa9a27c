//! The `blacklist` block.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Share;
use crate::sim::Span;

/// How Nimbus keeps work away from bad supervisors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Blacklist {
    /// The rule that decides bans.
    pub strategy: StrategyName,
    /// How far back strikes count.
    pub tolerance_time: Span,
    /// How many strikes within that time ban a supervisor.
    pub tolerance_count: u32,
    /// How long a ban lasts.
    pub resume_time: Span,
    /// What a missing port, or one with a dead worker, counts against.
    pub bad_slots: BadSlots,
    /// Whether an assignment that could not be sent is a strike.
    pub send_failures: bool,
    /// Whether running workers move off a banned node when there is room. Stock Storm cannot do this.
    pub evict: bool,
    /// The settings of `strategy: backoff`.
    pub backoff: Backoff,
    /// The settings of `strategy: damping`.
    pub damping: Damping,
    /// The settings of `strategy: oracle`.
    pub oracle: Oracle,
    /// The settings of `strategy: adaptive`.
    pub adaptive: Adaptive,
}

impl Default for Blacklist {
    fn default() -> Self {
        Self {
            strategy: StrategyName::Storm,
            tolerance_time: Span::from_secs(300),
            tolerance_count: 3,
            resume_time: Span::from_secs(1800),
            bad_slots: BadSlots::BanSupervisor,
            send_failures: false,
            evict: false,
            backoff: Backoff::default(),
            damping: Damping::default(),
            oracle: Oracle::default(),
            adaptive: Adaptive::default(),
        }
    }
}

/// The built-in strategies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StrategyName {
    /// Bans nothing.
    None,
    /// Storm's default strategy.
    Storm,
    /// Storm's strategy for the resource-aware scheduler, which also releases for CPU and memory.
    ResourceAware,
    /// Envoy's outlier ejection: bans that grow, on a capped share of the cluster.
    Backoff,
    /// BGP's route-flap damping: a penalty that decays.
    Damping,
    /// Sees the true faults. A yardstick, which no real cluster can run.
    Oracle,
    /// flapsim's own: places on suspects last, and moves a job's workers off them in one restart.
    Adaptive,
}

impl StrategyName {
    /// Whether it is one of Storm's own, with their window of strikes and flat bans.
    pub(crate) fn is_storm(self) -> bool {
        matches!(self, Self::Storm | Self::ResourceAware)
    }
}

/// What a bad slot counts against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BadSlots {
    /// Its supervisor, as in Storm.
    BanSupervisor,
    /// That slot alone. Stock Storm cannot do this.
    BanSlot,
    /// Nothing.
    Ignore,
}

/// The settings of `strategy: backoff`. The defaults are Envoy's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Backoff {
    /// How many rounds in a row must bring a strike.
    pub strikes_in_a_row: u32,
    /// The length of a first ban, and what each repeat adds.
    pub base_time: Span,
    /// The longest ban, unless `base_time` is longer.
    pub max_time: Span,
    /// The time without a ban that takes one `base_time` off the next.
    pub decay_every: Span,
    /// The largest share of supervisors banned at once.
    pub max_banned: Share,
}

impl Default for Backoff {
    fn default() -> Self {
        Self {
            strikes_in_a_row: 5,
            base_time: Span::from_secs(30),
            max_time: Span::from_secs(300),
            decay_every: Span::from_secs(10),
            max_banned: Share(0.1),
        }
    }
}

/// The settings of `strategy: damping`. The defaults are those of Cisco's routers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Damping {
    /// A penalty above this bans. Each flap adds 1000.
    pub suppress: u32,
    /// The ban ends when the penalty has fallen to this.
    pub reuse: u32,
    /// The time in which a penalty halves.
    pub half_life: Span,
    /// The longest that a ban lasts after the last flap.
    pub max_time: Span,
}

impl Damping {
    /// What one flap adds.
    pub const PENALTY: u32 = 1000;

    /// The highest penalty: the one that takes `max_time` to fall to `reuse`.
    pub(crate) fn ceiling(&self) -> f64 {
        f64::from(self.reuse) * libm::exp2(self.max_time.seconds() / self.half_life.seconds())
    }
}

impl Default for Damping {
    fn default() -> Self {
        Self {
            suppress: 2000,
            reuse: 750,
            half_life: Span::from_secs(900),
            max_time: Span::from_secs(3600),
        }
    }
}

/// The settings of `strategy: oracle`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Oracle {
    /// How long a fault must have lasted for a ban.
    pub delay: Span,
    /// Whether running workers move off a banned node.
    pub move_workers: bool,
}

impl Default for Oracle {
    fn default() -> Self {
        Self { delay: Span::ZERO, move_workers: true }
    }
}

/// The settings of `strategy: adaptive`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Adaptive {
    /// How long a node or rack is in trouble after a sign of it. Jobs leave it.
    pub trouble_time: Span,
    /// How long after that sign it is still placed last; at least `trouble_time`.
    pub memory_time: Span,
    /// How long a node with repeated trouble is banned after the latest; 0s bans none.
    pub ban_time: Span,
    /// With more of the nodes in trouble, the master is blamed: nothing is banned or moved.
    pub max_troubled: Share,
    /// Whether workers leave nodes that are likely to be lossy, and a restarting job all suspects.
    pub move_workers: bool,
    /// Whether one node's trouble can make its rack suspect for ten minutes.
    pub rack_hunch: bool,
}

impl Default for Adaptive {
    fn default() -> Self {
        Self {
            trouble_time: Span::from_secs(20 * 60),
            memory_time: Span::from_secs(4 * 3600),
            ban_time: Span::from_secs(10 * 60),
            max_troubled: Share(0.6),
            move_workers: true,
            rack_hunch: true,
        }
    }
}

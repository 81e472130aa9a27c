//! The rules that decide bans.

mod adaptive;
mod backoff;
mod damping;
mod oracle;
mod storm;
mod strikes;
mod timers;
mod window;

pub(super) use storm::Storm;

use super::Round;
use crate::scenario::{Setup, StrategyName};
use crate::sim::Span;

/// Decides which supervisors get no new workers, and which workers move.
///
/// Nimbus skips the rounds in which nothing can happen. It calls [`round`](Self::round) whenever
/// there is news, whenever [`next_round`](Self::next_round) asks, and perhaps at other times too.
/// So count time by [`Round::number`], never by calls, and do nothing in a round that has no news
/// and that you did not ask for. A strategy must be deterministic. Each run, and each restart of
/// Nimbus, gets a new one.
pub trait Strategy {
    /// Looks at what happened, and bans, resumes or evicts through `round`.
    fn round(&mut self, round: &mut Round<'_>);

    /// The next round that it needs even without news, such as the end of a ban. A past number
    /// means the very next round.
    fn next_round(&self) -> Option<u64> {
        None
    }

    /// Whether it is shown [the true faults](Round::faults), which no real Nimbus can see.
    fn is_oracle(&self) -> bool {
        false
    }
}

/// Makes a strategy: one for each run, and another whenever Nimbus restarts.
pub type StrategyFactory<'a> = dyn Fn(&Setup) -> Box<dyn Strategy> + 'a;

/// The strategy that `setup` names.
pub fn built_in(setup: &Setup) -> Box<dyn Strategy> {
    let (settings, period) = (&setup.blacklist, setup.timing.monitor_every);
    match settings.strategy {
        StrategyName::None => Box::new(NoBans),
        // These two differ only in what Nimbus counts as a shortage.
        StrategyName::Storm | StrategyName::ResourceAware => Box::new(Storm::new(settings, period)),
        StrategyName::Adaptive => Box::new(adaptive::Adaptive::new(setup)),
        StrategyName::Backoff => Box::new(backoff::Backoff::new(setup)),
        StrategyName::Damping => Box::new(damping::Damping::new(setup)),
        StrategyName::Oracle => Box::new(oracle::Oracle::new(setup)),
    }
}

/// The fewest rounds that last at least `length`.
fn rounds_covering(length: Span, period: Span) -> u64 {
    (length.micros() as u64).div_ceil(period.micros() as u64)
}

struct NoBans;

impl Strategy for NoBans {
    fn round(&mut self, _: &mut Round<'_>) {}
}

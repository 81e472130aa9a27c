//! The best case to compare with: a strategy that sees the faults, as no real Nimbus can.

use super::timers::Timers;
use super::{Strategy, rounds_covering};
use crate::scenario::Setup;
use crate::scheduler::Round;
use crate::sim::{NodeId, StrikeCause};

/// Bans a node for as long as a fault is truly on it.
pub(super) struct Oracle {
    delay: u64,
    move_workers: bool,
    ban_starts: Timers<NodeId>,
}

impl Oracle {
    pub fn new(setup: &Setup) -> Self {
        let settings = setup.blacklist.oracle;
        Self {
            delay: rounds_covering(settings.delay, setup.timing.monitor_every),
            move_workers: settings.move_workers,
            ban_starts: Timers::default(),
        }
    }
}

impl Strategy for Oracle {
    fn round(&mut self, round: &mut Round<'_>) {
        let now = round.number();
        for &(node, faulty) in round.faults() {
            if faulty {
                self.ban_starts.set(node, now + self.delay);
                continue;
            }
            self.ban_starts.cancel(node);
            for supervisor in round.cluster().supervisors_on(node) {
                round.resume(supervisor);
                round.place_last(supervisor, 0);
            }
        }
        while let Some(node) = self.ban_starts.pop_due(now) {
            for supervisor in round.cluster().supervisors_on(node) {
                round.strike(supervisor, StrikeCause::Fault, 1.0, 1.0);
                round.ban(supervisor, 1);
                // Should a shortage lift the ban, the node is still the last resort.
                round.place_last(supervisor, 1);
            }
        }
        round.release_on_shortage();
        if self.move_workers {
            round.evict_banned();
        }
    }

    fn next_round(&self) -> Option<u64> {
        self.ban_starts.next()
    }

    fn is_oracle(&self) -> bool {
        true
    }
}

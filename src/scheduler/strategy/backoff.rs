//! Envoy's outlier ejection, with a round standing for a request.

use std::collections::BTreeMap;

use super::strikes::Strikes;
use super::timers::Timers;
use super::{Strategy, rounds_covering};
use crate::scenario::{self, Setup};
use crate::scheduler::{Round, Subject};
use crate::sim::Span;

/// Bans for longer each time, and never more than a share of the cluster.
pub(super) struct Backoff {
    settings: scenario::Backoff,
    period: Span,
    allowance: usize,
    strikes: Strikes,
    histories: BTreeMap<Subject, BanHistory>,
    ban_ends: Timers<Subject>,
}

#[derive(Default)]
struct BanHistory {
    /// Rounds in a row with a strike, up to the one before `streak_end`.
    streak: u32,
    streak_end: u64,
    /// The last ban's length in base times. It decays from `freed_in` on.
    multiplier: i64,
    freed_in: u64,
}

impl Backoff {
    pub fn new(setup: &Setup) -> Self {
        let (settings, period) = (setup.blacklist.backoff, setup.timing.monitor_every);
        Self {
            settings,
            period,
            allowance: settings.max_banned.of(setup.cluster.supervisor_count()),
            strikes: Strikes::new(
                &setup.blacklist,
                Strikes::DEFAULT_WINDOW.max(settings.strikes_in_a_row.into()),
            ),
            histories: BTreeMap::new(),
            ban_ends: Timers::default(),
        }
    }

    fn ban(&mut self, round: &mut Round<'_>, subject: Subject) {
        let scenario::Backoff { base_time, max_time, decay_every, .. } = self.settings;
        let max_time = max_time.max(base_time);
        let history = self.histories.entry(subject).or_default();
        let in_service = self.period * (round.number() - history.freed_in) as i64;
        history.multiplier = (history.multiplier - in_service / decay_every).max(0);
        if base_time * history.multiplier < max_time + base_time {
            history.multiplier += 1;
        }
        let length = (base_time * history.multiplier).min(max_time);
        round.ban(subject, history.streak);
        self.ban_ends.set(subject, round.number() + rounds_covering(length, self.period));
    }

    fn free(&mut self, subject: Subject, now: u64) {
        self.ban_ends.cancel(subject);
        let history = self.histories.entry(subject).or_default();
        history.streak = 0;
        history.freed_in = now;
    }
}

impl Strategy for Backoff {
    fn round(&mut self, round: &mut Round<'_>) {
        let (now, needed) = (round.number(), self.settings.strikes_in_a_row);
        for subject in self.strikes.forget_old_ids(round) {
            self.ban_ends.cancel(subject);
            self.histories.remove(&subject);
        }
        while let Some(subject) = self.ban_ends.pop_due(now) {
            round.resume(subject);
            self.free(subject, now);
        }
        for strike in self.strikes.take(round) {
            let history = self.histories.entry(strike.subject).or_default();
            if round.is_banned(strike.subject) || history.streak_end > now {
                continue;
            }
            history.streak = if history.streak_end == now { history.streak + 1 } else { 1 };
            history.streak_end = now + 1;
            round.strike(strike.subject, strike.cause, history.streak.into(), needed.into());
            if history.streak >= needed && self.ban_ends.len() < self.allowance {
                self.ban(round, strike.subject);
            }
        }
        for subject in round.release_on_shortage() {
            self.free(subject, now);
        }
    }

    fn next_round(&self) -> Option<u64> {
        self.strikes.is_watching().then_some(0).or(self.ban_ends.next())
    }
}

//! BGP's route-flap damping, with a supervisor standing for a route.

use std::collections::BTreeMap;

use super::Strategy;
use super::strikes::Strikes;
use super::timers::Timers;
use crate::scenario::{self, Setup};
use crate::scheduler::{Round, Subject};
use crate::sim::StrikeCause;

/// Bans while a penalty, which each flap raises and time wears down, is high.
pub(super) struct Damping {
    suppress: f64,
    reuse: f64,
    /// The penalty that takes `max_time` to fall to `reuse`.
    ceiling: f64,
    /// In rounds.
    half_life: f64,
    strikes: Strikes,
    penalties: BTreeMap<Subject, Penalty>,
    ban_ends: Timers<Subject>,
}

#[derive(Default)]
struct Penalty {
    /// As of round `flapped_in`.
    penalty: f64,
    flapped_in: u64,
    /// The flaps since the last ban began.
    flaps: u32,
    /// The last round in which it was absent or lacked a port.
    down_in: Option<u64>,
}

impl Damping {
    pub fn new(setup: &Setup) -> Self {
        let (settings, period) = (setup.blacklist.damping, setup.timing.monitor_every);
        Self {
            suppress: settings.suppress.into(),
            reuse: settings.reuse.into(),
            ceiling: settings.ceiling(),
            half_life: settings.half_life.seconds() / period.seconds(),
            strikes: Strikes::new(&setup.blacklist, Strikes::DEFAULT_WINDOW),
            penalties: BTreeMap::new(),
            ban_ends: Timers::default(),
        }
    }
}

impl Strategy for Damping {
    fn round(&mut self, round: &mut Round<'_>) {
        let now = round.number();
        for subject in self.strikes.forget_old_ids(round) {
            self.ban_ends.cancel(subject);
            self.penalties.remove(&subject);
        }
        while let Some(subject) = self.ban_ends.pop_due(now) {
            round.resume(subject);
        }
        for strike in self.strikes.take(round) {
            let record = self.penalties.entry(strike.subject).or_default();
            // Staying down is no new flap.
            if strike.cause != StrikeCause::SendFailure
                && record.down_in.replace(now).is_some_and(|last| last + 1 == now)
            {
                continue;
            }
            let left =
                record.penalty * libm::exp2(-((now - record.flapped_in) as f64) / self.half_life);
            let added = f64::from(scenario::Damping::PENALTY) * f64::from(strike.count);
            record.penalty = (left + added).min(self.ceiling);
            record.flapped_in = now;
            record.flaps += strike.count;
            round.strike(strike.subject, strike.cause, record.penalty, self.suppress);
            if record.penalty > self.suppress && !round.is_banned(strike.subject) {
                round.ban(strike.subject, std::mem::take(&mut record.flaps));
            }
            if round.is_banned(strike.subject) {
                // The allowance keeps a rounding error from adding a round at the ceiling.
                let rounds = self.half_life * libm::log2(record.penalty / self.reuse) - 1e-6;
                self.ban_ends.set(strike.subject, now + rounds.ceil().max(1.0) as u64);
            }
        }
        for subject in round.release_on_shortage() {
            self.ban_ends.cancel(subject);
        }
    }

    fn next_round(&self) -> Option<u64> {
        self.strikes.is_watching().then_some(0).or(self.ban_ends.next())
    }
}

//! Storm's `DefaultBlacklistStrategy`, oddities included.

use std::collections::BTreeSet;
use std::mem::take;

use super::Strategy;
use super::strikes::Strikes;
use super::timers::Timers;
use crate::scenario::Blacklist;
use crate::scheduler::{Ports, Round, Subject};
use crate::sim::{Span, SupervisorId};

/// Bans for a fixed time on enough strikes within a window.
pub(in crate::scheduler) struct Storm {
    strikes: Strikes,
    tolerance_count: u64,
    /// At 0 Storm's counter starts past its end, so time never ends the ban.
    ban_length: u64,
    ban_ends: Timers<Subject>,
    /// Bans lifted in the last round whose score is still high enough for another.
    relapsing: Vec<Subject>,
}

impl Storm {
    pub fn new(settings: &Blacklist, period: Span) -> Self {
        Self {
            strikes: Strikes::new(settings, (settings.tolerance_time / period) as u64),
            tolerance_count: settings.tolerance_count.max(1).into(),
            ban_length: (settings.resume_time / period) as u64,
            ban_ends: Timers::default(),
            relapsing: Vec::new(),
        }
    }

    /// The ports that Storm remembers of a supervisor which now offers `offered`.
    pub fn known(&self, supervisor: SupervisorId, offered: Option<Ports>) -> Option<Ports> {
        self.strikes.known(supervisor, offered)
    }

    /// The round in which time ends a ban, if it does.
    pub fn ban_end(&self, subject: Subject) -> Option<u64> {
        self.ban_ends.get(subject)
    }

    fn deserves_ban(&mut self, subject: Subject, now: u64) -> bool {
        self.strikes.window(subject, now).score() >= self.tolerance_count
    }
}

impl Strategy for Storm {
    fn round(&mut self, round: &mut Round<'_>) {
        let now = round.number();
        let mut candidates = BTreeSet::from_iter(take(&mut self.relapsing));
        for subject in self.strikes.forget_old_ids(round) {
            self.ban_ends.cancel(subject);
        }
        while let Some(subject) = self.ban_ends.pop_due(now) {
            round.resume(subject);
            candidates.insert(subject);
        }
        for strike in self.strikes.take(round) {
            round.strike(
                strike.subject,
                strike.cause,
                strike.score as f64,
                self.tolerance_count as f64,
            );
            candidates.insert(strike.subject);
        }
        for subject in candidates {
            if !round.is_banned(subject) && self.deserves_ban(subject, now) {
                round.ban(subject, self.strikes.window(subject, now).strikes() as u32);
                if self.ban_length > 0 {
                    self.ban_ends.set(subject, now + self.ban_length);
                }
            }
        }
        for subject in round.release_on_shortage() {
            self.ban_ends.cancel(subject);
            if self.deserves_ban(subject, now) {
                self.relapsing.push(subject);
            }
        }
    }

    fn next_round(&self) -> Option<u64> {
        let busy = self.strikes.is_watching() || !self.relapsing.is_empty();
        busy.then_some(0).or(self.ban_ends.next())
    }
}

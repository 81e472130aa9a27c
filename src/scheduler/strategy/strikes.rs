//! The part of Storm's `BlacklistScheduler` that feeds a strategy: its cache of supervisors and its
//! window of strikes.

use std::collections::BTreeMap;
use std::mem::take;

use super::window::Window;
use crate::scenario::{BadSlots, Blacklist};
use crate::scheduler::{Ports, Round, Subject};
use crate::sim::{Slot, StrikeCause, SupervisorId};

/// One thing held against a supervisor or port in one round.
#[derive(Clone, Copy, Debug)]
pub(super) struct Strike {
    pub subject: Subject,
    pub cause: StrikeCause,
    /// More than one only for failed sends.
    pub count: u32,
    /// The total in the window, this one included.
    pub score: u64,
}

/// Finds each round's strikes.
pub(super) struct Strikes {
    window_length: u64,
    bad_slots: BadSlots,
    send_failures: bool,
    /// Storm's cache of ports, `None` for a supervisor that is not in it. One that has never
    /// changed has no entry: Storm knows it as it is.
    known: BTreeMap<SupervisorId, Option<Ports>>,
    windows: BTreeMap<Subject, Window>,
    /// The supervisors struck in the last round, whom the next may strike again.
    watched: Vec<SupervisorId>,
}

impl Strikes {
    /// The length of Storm's default window, for strategies that have no window of their own.
    pub const DEFAULT_WINDOW: u64 = 30;

    /// What has been missing for all of `window_length` rounds is forgotten, and strikes no more.
    pub fn new(settings: &Blacklist, window_length: u64) -> Self {
        Self {
            window_length,
            bad_slots: settings.bad_slots,
            send_failures: settings.send_failures,
            known: BTreeMap::new(),
            windows: BTreeMap::new(),
            watched: Vec::new(),
        }
    }

    /// The ports that Storm remembers of a supervisor which now offers `offered`.
    pub fn known(&self, supervisor: SupervisorId, offered: Option<Ports>) -> Option<Ports> {
        self.known.get(&supervisor).copied().unwrap_or(offered)
    }

    /// Whether the next round could bring a strike without any news.
    pub fn is_watching(&self) -> bool {
        !self.watched.is_empty()
    }

    /// A subject's window as of round `now`.
    pub fn window(&mut self, subject: Subject, now: u64) -> &mut Window {
        let window = self.windows.entry(subject).or_default();
        window.slide((now + 1).saturating_sub(self.window_length));
        window
    }

    /// Forgets the supervisors that have returned under a new id, and ends the bans on their old
    /// ones. Returns all that had been struck under those.
    pub fn forget_old_ids(&mut self, round: &mut Round<'_>) -> Vec<Subject> {
        let mut forgotten = Vec::new();
        for &supervisor in round.new_ids() {
            self.known.insert(supervisor, round.ports(supervisor));
            let subjects = Subject::from(supervisor)..=Slot { supervisor, port: u8::MAX }.into();
            forgotten.extend(self.windows.extract_if(subjects, |_, _| true).map(|(it, _)| it));
        }
        forgotten.iter().for_each(|&subject| round.resume(subject));
        forgotten
    }

    /// This round's strikes: absences and bad slots by supervisor, then failed sends.
    pub fn take(&mut self, round: &Round<'_>) -> Vec<Strike> {
        let now = round.number();
        let mut watched = take(&mut self.watched);
        for change in round.changes() {
            self.known.entry(change.supervisor).or_insert(change.before);
            watched.push(change.supervisor);
        }
        watched.sort_unstable();
        watched.dedup();
        let mut strikes = Vec::new();
        for supervisor in watched {
            self.inspect(supervisor, round.ports(supervisor), now, &mut strikes);
        }
        if self.window_length == 0 {
            // Nothing is kept, so nothing counts.
            return Vec::new();
        }
        for strike in &strikes {
            self.forget(strike.subject);
            self.watched.push(strike.subject.supervisor);
        }
        if self.send_failures {
            for &(supervisor, count) in round.send_failures() {
                let subject = supervisor.into();
                let window = self.window(subject, now);
                window.fail_sends(now, count);
                let score = window.score();
                strikes.push(Strike { subject, cause: StrikeCause::SendFailure, count, score });
            }
        }
        strikes
    }

    /// `BlacklistScheduler.badSupervisors`, for one supervisor.
    fn inspect(
        &mut self,
        supervisor: SupervisorId,
        offered: Option<Ports>,
        now: u64,
        strikes: &mut Vec<Strike>,
    ) {
        let Some(known) = self.known(supervisor, offered) else {
            self.known.insert(supervisor, offered);
            return;
        };
        let mut strike = |this: &mut Self, subject, cause, ports| {
            let window = this.window(subject, now);
            window.strike(now, ports);
            let score = window.score();
            strikes.push(Strike { subject, cause, count: 1, score });
        };
        let Some(offered) = offered else {
            return strike(self, supervisor.into(), StrikeCause::Absent, known);
        };
        if self.bad_slots == BadSlots::Ignore {
            return;
        }
        self.known.insert(supervisor, Some(known | offered));
        let missing = known - offered;
        if self.bad_slots == BadSlots::BanSlot {
            for port in missing.iter() {
                strike(
                    self,
                    Slot { supervisor, port }.into(),
                    StrikeCause::BadSlot,
                    Ports::only(port),
                );
            }
        } else if !missing.is_empty() {
            strike(self, supervisor.into(), StrikeCause::BadSlot, missing);
        }
    }

    /// `BlacklistScheduler.removeLongTimeDisappearFromCache`, for a subject struck in this round.
    fn forget(&mut self, subject: Subject) {
        if let Some(window) = self.windows.get_mut(&subject)
            && window.strikes() == self.window_length
            && let Some(entry) = self.known.get_mut(&subject.supervisor)
            && let Some(known) = *entry
        {
            let gone = subject.port.is_none() && window.each_carries_exactly(known);
            *entry = (!gone).then(|| known - window.erase_common_ports());
        }
    }
}

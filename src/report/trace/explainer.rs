//! Gathers one node's strikes and bans from a run.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::take;
use std::ops::RangeInclusive;

use super::subjects::Subjects;
use crate::scenario::{Setup, StrategyName};
use crate::scheduler::Subject;
use crate::sim::{
    Event, NodeId, Observation, Observer, Slot, Span, StrikeCause, Time, UnassignCause, WorkerRef,
};

/// The most strikes that are kept for one ban.
const MAX_STRIKES: usize = 20;

/// An observer that finds out why a node was banned, or why it was not.
pub struct BanExplainer<'a> {
    pub(super) setup: &'a Setup,
    pub(super) node: NodeId,
    times: RangeInclusive<Time>,
    pub(super) seen: Seen,
    /// The bans that began within `times`.
    pub(super) bans: Vec<Ban>,
    /// The strikes behind the highest score that was reached.
    pub(super) nearest: Option<Evidence>,
    /// The shortest time from first to last of `tolerance_count` strikes.
    pub(super) tightest: Option<Span>,
    states: BTreeMap<Subject, SubjectState>,
    /// The failures of assigned workers, and those that the present round takes for dead.
    failures: BTreeMap<Slot, Event>,
    deaths: Vec<(Time, Slot, Event)>,
    assigned: BTreeSet<Slot>,
    started: BTreeMap<Slot, WorkerRef>,
    holding_faults: u32,
}

/// Counts over the whole run.
#[derive(Debug, Default)]
pub(super) struct Seen {
    /// When each fault first hit the node, and how.
    pub faults: BTreeMap<u32, Observation>,
    /// The same for faults on the master or on jobs, which can make a sound node look bad.
    pub faults_elsewhere: BTreeMap<u32, Observation>,
    pub left_at: Option<Time>,
    /// Workers that its supervisor started again in their slot, unseen by Nimbus.
    pub relaunches: usize,
    pub absences: usize,
    pub worker_failures: usize,
    pub send_failures: usize,
    pub strikes: usize,
    pub bans: usize,
    /// Restarts of Nimbus that made it forget a strike on the node.
    pub forgetful_restarts: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Strike {
    pub seen: Observation,
    pub score: f64,
    pub needed: f64,
    /// The failures of the workers whose ports were hidden.
    pub deaths: Vec<Event>,
}

/// The strikes that count at one moment.
#[derive(Clone, Debug, Default)]
pub(super) struct Evidence {
    pub strikes: VecDeque<Strike>,
    /// The time of the latest strike that was dropped for lack of space, if it still counts.
    pub left_out: Option<Time>,
}

#[derive(Debug)]
pub(super) struct Ban {
    pub at: Time,
    pub subject: Subject,
    pub healthy: bool,
    /// Workers that were assigned to the banned supervisor or slot.
    pub workers: usize,
    pub evidence: Evidence,
    pub end: Option<(Time, Ending)>,
}

#[derive(Clone, Copy, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Ending {
    Resumed,
    Released,
    NimbusStopped,
}

#[derive(Debug, Default)]
struct SubjectState {
    evidence: Evidence,
    recent: VecDeque<Time>,
    open_ban: Option<usize>,
}

impl<'a> BanExplainer<'a> {
    /// Explains those of the node's bans that begin within `times`.
    pub fn new(setup: &'a Setup, node: NodeId, times: RangeInclusive<Time>) -> Self {
        Self {
            setup,
            node,
            times,
            seen: Seen::default(),
            bans: Vec::new(),
            nearest: None,
            tightest: None,
            states: BTreeMap::new(),
            failures: BTreeMap::new(),
            deaths: Vec::new(),
            assigned: BTreeSet::new(),
            started: BTreeMap::new(),
            holding_faults: 0,
        }
    }

    /// How far back strikes count in Storm's strategies, which keep whole rounds.
    pub(super) fn window(&self) -> Option<Span> {
        let (blacklist, round) = (&self.setup.blacklist, self.setup.timing.monitor_every);
        blacklist.strategy.is_storm().then(|| round * (blacklist.tolerance_time / round))
    }

    fn state(&mut self, subject: Subject, now: Time) -> &mut SubjectState {
        let window = self.window();
        let state = self.states.entry(subject).or_default();
        let is_stale = |at: Time| window.is_some_and(|window| now - at >= window);
        while state.evidence.strikes.pop_front_if(|strike| is_stale(strike.seen.at)).is_some() {}
        state.evidence.left_out.take_if(|at| is_stale(*at));
        state
    }

    fn strike(&mut self, subject: Subject, strike: Strike) {
        let (blacklist, now) = (&self.setup.blacklist, strike.seen.at);
        let nearest = self.nearest.as_ref().and_then(|evidence| evidence.strikes.back());
        let is_nearest = nearest.is_none_or(|nearest| strike.score > nearest.score);
        let SubjectState { evidence, recent, .. } = self.state(subject, now);
        if blacklist.strategy == StrategyName::Backoff && strike.score == 1.0 {
            *evidence = Evidence::default();
        }
        evidence.strikes.push_back(strike);
        if evidence.strikes.len() > MAX_STRIKES {
            evidence.left_out = evidence.strikes.pop_front().map(|strike| strike.seen.at);
        }
        recent.push_back(now);
        let is_full = recent.len() >= blacklist.tolerance_count as usize;
        let spread = recent.pop_front_if(|_| is_full).map(|first| now - first);
        let nearest = is_nearest.then(|| evidence.clone());
        self.nearest = nearest.or(self.nearest.take());
        self.tightest = self.tightest.into_iter().chain(spread).min();
        self.seen.strikes += 1;
    }

    fn ban(&mut self, subject: Subject, at: Time) {
        self.seen.bans += 1;
        let (index, is_wanted) = (self.bans.len(), self.times.contains(&at));
        let has_window = self.window().is_some();
        let state = self.state(subject, at);
        let evidence = if has_window { state.evidence.clone() } else { take(&mut state.evidence) };
        if is_wanted {
            state.open_ban = Some(index);
            let covered = |slot: &&Slot| subject.port.is_none() || subject == (**slot).into();
            let (healthy, workers) = (
                self.holding_faults == 0 && self.seen.left_at.is_none(),
                self.assigned.iter().filter(covered),
            );
            let workers = workers.count();
            self.bans.push(Ban { at, subject, healthy, workers, evidence, end: None });
        }
    }

    fn end_ban(&mut self, subject: Subject, at: Time, ending: Ending) {
        if let Some(index) = self.state(subject, at).open_ban.take() {
            self.bans[index].end = Some((at, ending));
        }
    }

    fn lose_blacklist(&mut self, at: Time) {
        let subjects: Vec<_> = self.states.keys().copied().collect();
        subjects.into_iter().for_each(|subject| self.end_ban(subject, at, Ending::NimbusStopped));
        let forgot = take(&mut self.states).values().any(|it| !it.evidence.strikes.is_empty());
        self.seen.forgetful_restarts += usize::from(forgot);
    }
}

impl Observer for BanExplainer<'_> {
    fn observe(&mut self, &seen: &Observation) {
        let Observation { at, event } = seen;
        let is_real = |fault: u32| u32::from(!self.setup.faults[fault as usize].background);
        match event {
            Event::NimbusStopped => self.lose_blacklist(at),
            Event::FaultStarted { fault, node: None, .. } => {
                self.seen.faults_elsewhere.entry(fault).or_insert(seen);
            }
            _ if Subjects::of(&event, self.setup).node != Some(self.node) => {}
            Event::FaultStarted { fault, .. } => {
                self.seen.faults.entry(fault).or_insert(seen);
                self.holding_faults += is_real(fault);
            }
            Event::FaultEnded { fault, .. } => self.holding_faults -= is_real(fault),
            Event::NodeRemoved { .. } => self.seen.left_at = Some(at),
            Event::WorkerStarted { worker, slot, .. } => {
                self.seen.relaunches +=
                    usize::from(self.started.insert(slot, worker) == Some(worker));
            }
            Event::SupervisorAbsent { .. } => self.seen.absences += 1,
            Event::AssignmentSendFailed { .. } => self.seen.send_failures += 1,
            Event::WorkerAssigned { slot, .. } => _ = self.assigned.insert(slot),
            Event::WorkerFailed { slot, .. } => {
                self.seen.worker_failures += 1;
                self.failures.insert(slot, event);
            }
            Event::WorkerUnassigned { slot, cause, .. } => {
                self.assigned.remove(&slot);
                self.deaths.retain(|(round, ..)| *round == at);
                let failure = self.failures.remove(&slot).filter(|_| cause == UnassignCause::Dead);
                self.deaths.extend(failure.map(|failure| (at, slot, failure)));
            }
            Event::Strike { supervisor, port, cause, score, needed } => {
                let deaths = self.deaths.iter().filter(|(round, slot, _)| {
                    (*round, slot.supervisor, cause) == (at, supervisor, StrikeCause::BadSlot)
                        && port.is_none_or(|port| port == slot.port)
                });
                let deaths = deaths.map(|(.., failure)| *failure).collect();
                self.strike(Subject { supervisor, port }, Strike { seen, score, needed, deaths });
            }
            Event::Banned { supervisor, port } => self.ban(Subject { supervisor, port }, at),
            Event::Resumed { supervisor, port } => {
                self.end_ban(Subject { supervisor, port }, at, Ending::Resumed);
            }
            Event::Released { supervisor, port } => {
                self.end_ban(Subject { supervisor, port }, at, Ending::Released);
            }
            _ => {}
        }
    }
}

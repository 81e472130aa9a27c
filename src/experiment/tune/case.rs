//! One scenario that settings are tried in, and how each seed varies it.

use itertools::Itertools;
use serde_json::json;

use super::spread;
use crate::experiment::{Replay, RunError, guard};
use crate::scenario::format::{blacklist_block, plain};
use crate::scenario::{Blacklist, Crash, Effect, Fault, Range, Setup, Share, Target, limits};
use crate::sim::Span;
use crate::world::{Outcome, Simulation};

/// The arm that a replay adds when the current settings are those outside any arm.
const ADDED_ARM: &str = "tuned";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    Given,
    RollingRestart,
    StrayCrashes,
}

/// One scenario of the suite, given or assumed. Its setup holds the current settings.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub name: String,
    pub origin: Origin,
    pub weight: f64,
    pub setup: Setup,
    /// What faults' lengths are multiplied by.
    pub(super) stretch: Range<f64>,
    /// How long a run goes on after its faults end.
    pub(super) run_on: Span,
    /// The arm that the case was made from; `None` for the settings outside any arm.
    pub arm: Option<String>,
    pub replay: Replay,
    /// The `KEY=VALUE` changes that turn that arm into `setup`.
    pub(super) changes: Vec<String>,
}

impl Case {
    /// A copy with each loss higher by `shift`; `None` if the case has no loss. Partitions and
    /// directions without loss stay as they are.
    pub(super) fn with_loss_shifted(&self, shift: f64) -> Option<Self> {
        let mut case = self.clone();
        let faults = case.setup.faults.iter_mut().enumerate().filter(|(_, it)| !it.background);
        for (index, fault) in faults {
            let Effect::Loss { outbound, inbound, .. } = &mut fault.effect else { continue };
            let key = if inbound.is_some() { "loss_out" } else { "loss" };
            for (key, loss) in [(key, Some(outbound)), ("loss_in", inbound.as_mut())] {
                let Some(loss) = loss.filter(|loss| loss.high > 0.0 && loss.low < 1.0) else {
                    continue;
                };
                let shifted = |end: f64| ((end + shift).clamp(0.0, 1.0) * 1e6).round() / 1e6;
                let [low, high] = [loss.low, loss.high].map(shifted);
                *loss = Range { low, high };
                case.changes.push(format!("faults.{index}.{key}={}..{}", Share(low), Share(high)));
            }
        }
        (case.changes.len() > self.changes.len()).then_some(case)
    }

    /// The setup for one seed. All faults are stretched by one factor, as one cause ends them
    /// together.
    pub(super) fn setup_for(&self, blacklist: &Blacklist, seed: u64) -> Setup {
        let mut setup = Setup { blacklist: blacklist.clone(), ..self.setup.clone() };
        let factor = self.stretch.low + (self.stretch.high - self.stretch.low) * spread(seed);
        let stretched = |time: Span| Span::from_seconds(time.seconds() * factor);
        let mut end = setup.duration;
        for (fault, stated) in setup.faults.iter_mut().zip(&self.setup.faults) {
            if let Some(length) = fault.length.as_mut().filter(|_| !stated.background) {
                *length = Range { low: stretched(length.low), high: stretched(length.high) };
            }
            // A fault that the scenario's own run does not see to its end counts as endless.
            let seen = last_end(stated, &self.setup).filter(|&end| end <= self.setup.duration);
            if let Some((stated_end, new_end)) = seen.zip(last_end(fault, &self.setup)) {
                let recovery = (self.setup.duration - stated_end).min(self.setup.stable_for);
                end = end.max(new_end + self.run_on.max(recovery));
            }
        }
        Setup { duration: end.min(limits::DURATION), ..setup }
    }

    pub(super) fn run(&self, blacklist: &Blacklist, seed: u64) -> Result<Outcome, RunError> {
        let setup = self.setup_for(blacklist, seed);
        guard(|| Simulation::new(&setup, seed).run()).map_err(|what| {
            let arm = self.arm.as_deref().unwrap_or(ADDED_ARM);
            RunError { what, replay: self.replay.with(self.overrides(&setup)).command(arm, seed) }
        })
    }

    /// The overrides under which the scenario's file gives `setup`.
    pub(super) fn overrides(&self, setup: &Setup) -> Vec<String> {
        let lengths = setup.faults.iter().zip(&self.setup.faults).enumerate();
        let lengths = lengths.filter_map(|(index, (fault, stated))| {
            let length = fault.length.filter(|_| fault.length != stated.length)?;
            Some(format!("faults.{index}.for={length}"))
        });
        let own = [
            format!("duration={}", setup.duration),
            format!("blacklist={}", blacklist_block(&setup.blacklist)),
            // A file that names no scheduler would get the one that goes with the strategy.
            format!("scheduler={}", plain(&json!(setup.scheduler))),
        ];
        let arm = self.arm.as_deref().unwrap_or(ADDED_ARM);
        let changes = self.changes.iter().cloned().chain(lengths).chain(own);
        let added = self.arm.is_none().then(|| format!("arms.{arm}={{}}"));
        added.into_iter().chain(changes.map(|change| format!("arms.{arm}.{change}"))).collect_vec()
    }
}

/// The latest time at which a fault can end; `None` if it never does.
pub(super) fn last_end(fault: &Fault, setup: &Setup) -> Option<Span> {
    let is_instant = matches!(fault.effect, Effect::Crash(Crash::Worker | Crash::JobMaster));
    let length = fault.length.map(|length| length.high).or(is_instant.then_some(Span::ZERO))?;
    let last_start = if fault.every.is_some() { fault.until? } else { fault.at.high };
    let targets = match &fault.target {
        Target::Nodes(nodes) => nodes.len(),
        Target::Share(share) => (share * setup.cluster.nodes().len() as f64).round() as usize,
        Target::Jobs(jobs) => jobs.len(),
        Target::Master(_) => 1,
    };
    let stagger = fault.stagger.map_or(Span::ZERO, |stagger| stagger.high);
    Some(last_start + stagger * targets.saturating_sub(1) as i64 + length)
}

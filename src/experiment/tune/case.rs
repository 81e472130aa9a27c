//! One scenario that settings are tried in, and how each seed varies it.

use itertools::Itertools;
use serde_json::json;

use super::{Settings, Stretch, spread};
use crate::experiment::{Replay, RunError, guard};
use crate::scenario::format::{blacklist_block, block, plain};
use crate::scenario::{Effect, OrdinaryDay, Range, Setup, Share, limits};
use crate::sim::Span;
use crate::world::{Outcome, Simulation};

/// The arm that a replay adds when the current settings are those outside any arm.
const ADDED_ARM: &str = "tuned";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    Given,
    RollingRestart,
    StrayCrashes,
    OrdinaryDay,
    /// A given scenario at a tenth or ten times its guessed traffic.
    OtherTraffic,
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
    /// This case's cluster and jobs on an ordinary day.
    pub(super) fn on(&self, day: &OrdinaryDay) -> Self {
        let (setup, changes) = day.on(&self.setup);
        let (name, origin, stretch) = (day.name.clone(), Origin::OrdinaryDay, Stretch::NONE.0);
        Self { name, origin, setup, stretch, run_on: Span::ZERO, changes, ..self.clone() }
    }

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
    pub(super) fn setup_for(&self, settings: &Settings, seed: u64) -> Setup {
        let mut setup = settings.over(&self.setup);
        let factor = self.stretch.low + (self.stretch.high - self.stretch.low) * spread(seed);
        let stretched = |time: Span| Span::from_seconds(time.seconds() * factor);
        let mut end = setup.duration;
        for (fault, stated) in setup.faults.iter_mut().zip(&self.setup.faults) {
            if let Some(length) = fault.length.as_mut().filter(|_| !stated.background) {
                *length = Range { low: stretched(length.low), high: stretched(length.high) };
            }
            // A fault that the scenario's own run does not see to its end counts as endless.
            let seen = stated.last_end(&self.setup).filter(|&end| end <= self.setup.duration);
            if let Some((stated_end, new_end)) = seen.zip(fault.last_end(&self.setup)) {
                let recovery = (self.setup.duration - stated_end).min(self.setup.stable_for);
                end = end.max(new_end + self.run_on.max(recovery));
            }
        }
        Setup { duration: end.min(limits::DURATION), ..setup }
    }

    pub(super) fn run(&self, settings: &Settings, seed: u64) -> Result<Outcome, RunError> {
        let setup = self.setup_for(settings, seed);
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
        let timing =
            (setup.timing != self.setup.timing).then(|| format!("timing={}", block(&setup.timing)));
        let check = setup.health_check.map(|check| format!("health_check={}", block(&check)));
        let arm = self.arm.as_deref().unwrap_or(ADDED_ARM);
        let changes =
            self.changes.iter().cloned().chain(lengths).chain(own).chain(timing).chain(check);
        let added = self.arm.is_none().then(|| format!("arms.{arm}={{}}"));
        added.into_iter().chain(changes.map(|change| format!("arms.{arm}.{change}"))).collect_vec()
    }
}

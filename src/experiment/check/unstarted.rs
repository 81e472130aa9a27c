//! Faults that no run would meet, so that a check would pass without testing them.

use std::collections::BTreeSet;

use crate::experiment::names::diagnostic;
use crate::experiment::{Experiment, Seeds};
use crate::faults::Faults;
use crate::scenario::{Diagnostic, Setup};
use crate::sim::{Event, Time};

/// A diagnostic for each fault or action that starts on no seed of some arm.
pub(super) fn diagnostics(experiment: &Experiment) -> Vec<Diagnostic> {
    let (mut diagnostics, mut seen) = (Vec::new(), BTreeSet::new());
    for arm in &experiment.arms {
        let setup = &arm.setup;
        for index in unstarted(setup, experiment.seeds) {
            let (key, end) = (setup.fault_key(index), setup.duration);
            let why = if setup.faults[index].at.high >= end {
                format!("its runs end first, at {end}; lengthen duration, or make `at` earlier")
            } else {
                "it hits nothing; give it a target, or remove it".to_owned()
            };
            if seen.insert(key.clone()) {
                let name = &arm.name;
                let message = format!("never starts in arm `{name}`, so it goes untested: {why}");
                diagnostics.push(diagnostic(experiment.scenario, key, message));
            }
        }
    }
    diagnostics
}

/// Plays the faults alone, which as a rule ends early in the first seed.
fn unstarted(setup: &Setup, seeds: Seeds) -> BTreeSet<usize> {
    let (mut waiting, late): (BTreeSet<_>, BTreeSet<_>) =
        (0..setup.faults.len()).partition(|&index| setup.faults[index].at.low < setup.duration);
    let mut events = Vec::new();
    for seed in seeds.all() {
        let latest = waiting.iter().map(|&index| Time::at(setup.faults[index].at.high)).max();
        let Some(latest) = latest else { break };
        let mut faults = Faults::new(setup, seed);
        while faults.next_at() <= latest && faults.next_at() < Time::at(setup.duration) {
            faults.advance(faults.next_at(), &mut events);
            for event in events.drain(..) {
                if let Event::FaultStarted { fault, .. } = event {
                    waiting.remove(&(fault as usize));
                }
            }
        }
    }
    &waiting | &late
}

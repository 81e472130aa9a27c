//! The cases that settings are tried in: the scenarios given, and assumed background faults.

use itertools::Itertools;

use super::background::background_cases;
use super::{Assumptions, Case, Origin, TuneError};
use crate::experiment::Replay;
use crate::scenario::{Arm, Scenario, Setup, StrategyName};
use crate::sim::Span;

const USUAL_RUN_ON: Span = Span::from_secs(6 * 3600);

/// One scenario of a suite.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The scenario.
    pub scenario: Scenario,
    /// What the scenario's metrics are multiplied by in the suite's totals; above zero.
    pub weight: f64,
    /// Where the scenario came from.
    pub replay: Replay,
}

#[derive(Clone, Debug)]
pub(crate) struct Suite {
    pub cases: Vec<Case>,
    pub assumptions: Assumptions,
    /// The keys that any of the scenarios approximates.
    pub approximate: Vec<String>,
}

impl Suite {
    pub(super) fn new(
        entries: &[Entry],
        arm: Option<&str>,
        assumptions: &Assumptions,
    ) -> Result<Self, TuneError> {
        check(entries, assumptions)?;
        let (mut cases, mut background) = (Vec::new(), Vec::<Case>::new());
        for Entry { scenario, weight, replay } in entries {
            let arm =
                arm.map_or_else(|| Ok(current_arm(scenario)), |arm| scenario.arm(arm).map(Some))?;
            let given = Case {
                name: scenario.name.clone(),
                origin: Origin::Given,
                weight: *weight,
                setup: arm.map_or(&scenario.base, |arm| &arm.setup).clone(),
                stretch: assumptions.fault_length.0,
                run_on: Span::ZERO,
                arm: arm.map(|arm| arm.name.clone()),
                replay: replay.clone(),
                changes: Vec::new(),
            };
            for mut case in background_cases(&given, assumptions) {
                // Scenarios on one cluster share their background cases.
                match background
                    .iter_mut()
                    .find(|known| differ_only_in_blacklist(&known.setup, &case.setup))
                {
                    Some(known) => known.weight += case.weight,
                    None if cases.is_empty() => background.push(case),
                    None => {
                        case.name += &format!(" ({})", scenario.name);
                        background.push(case);
                    }
                }
            }
            cases.push(given);
        }
        cases.append(&mut background);
        let approximate = entries.iter().flat_map(|entry| &entry.scenario.approximate);
        let approximate = approximate.unique().cloned().collect();
        Ok(Self { cases, assumptions: assumptions.clone(), approximate })
    }

    /// Extends runs until a ban of this length is over. A ban that the end of the run cut short
    /// would look cheap.
    pub(super) fn outlast(&mut self, ban: Span) {
        let run_on = *self.assumptions.run_on.get_or_insert(ban.max(USUAL_RUN_ON));
        self.cases.iter_mut().for_each(|case| case.run_on = run_on);
    }
}

fn check(entries: &[Entry], assumptions: &Assumptions) -> Result<(), TuneError> {
    let refuse = |why: &str| Err(TuneError::Refused(why.to_owned()));
    let Assumptions { restart_weight, crash_weight, crash_every, restart_down, .. } = *assumptions;
    let is_weight = |weight: f64| (0.0..=1e9).contains(&weight);
    if entries.is_empty() {
        refuse("there is no scenario to tune on; name one")
    } else if !entries.iter().all(|entry| is_weight(entry.weight) && entry.weight > 0.0) {
        refuse("a scenario's weight must be above 0, and at most 1e9")
    } else if !is_weight(restart_weight) || !is_weight(crash_weight) {
        refuse("the weight of ordinary life must be from 0 to 1e9")
    } else if crash_every.low.min(restart_down.low) < Span::from_secs(1) {
        Err(TuneError::UnderOneSecond)
    } else {
        Ok(())
    }
}

/// `None` stands for the settings outside any arm, which are the current ones unless they have no
/// blacklist or the arms change more than that.
fn current_arm(scenario: &Scenario) -> Option<&Arm> {
    let (base, arms) = (&scenario.base, &scenario.arms);
    let bans = |setup: &Setup| setup.blacklist.strategy != StrategyName::None;
    if bans(base) && arms.iter().any(|arm| differ_only_in_blacklist(&arm.setup, base)) {
        return None;
    }
    arms.iter().find(|arm| bans(&arm.setup)).or(arms.first())
}

fn differ_only_in_blacklist(setup: &Setup, other: &Setup) -> bool {
    Setup { blacklist: other.blacklist.clone(), ..setup.clone() } == *other
}

//! The cases that settings are tried in: the scenarios given, and the ordinary days.

use itertools::Itertools;

use super::{Assumptions, Case, Origin, Stretch, TuneError};
use crate::experiment::Replay;
use crate::experiment::ordinary::{self, ROLLING_RESTART, Routine, STRAY_CRASHES};
use crate::experiment::sensitivity::{FACTORS, guesses_traffic, rests_on_guess};
use crate::scenario::{Arm, OrdinaryDay, Scenario, Setup, StrategyName};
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
    /// These make up the totals.
    pub cases: Vec<Case>,
    /// Each of these has limits of its own.
    pub days: Vec<Case>,
    /// The first scenario's days, as entries of `ordinary_days`.
    pub day_entries: Vec<String>,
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
        let (mut days, mut day_entries) = (Vec::<Case>::new(), Vec::new());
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
            let own_days = days_of(&given, scenario, assumptions);
            for day in own_days.iter().filter(|_| assumptions.ordinary_days) {
                let mut case = given.on(day);
                if cases.is_empty() {
                    day_entries.push(day.entry(&given.setup));
                } else {
                    case.name += &format!(" ({})", scenario.name);
                }
                if !days.iter().any(|known| differ_only_in_blacklist(&known.setup, &case.setup)) {
                    days.push(case);
                }
            }
            if assumptions.ordinary_days && rests_on_guess(&given.setup) {
                days.extend(FACTORS.map(|factor| at_other_traffic(&given, factor)));
            }
            for mut case in own_days.iter().filter_map(|day| weighted(&given, day, assumptions)) {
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
        Ok(Self { cases, days, day_entries, assumptions: assumptions.clone(), approximate })
    }

    /// Extends runs until a ban of this length is over. A ban that the end of the run cut short
    /// would look cheap.
    pub(super) fn outlast(&mut self, ban: Span) {
        let run_on = *self.assumptions.run_on.get_or_insert(ban.max(USUAL_RUN_ON));
        self.cases.iter_mut().for_each(|case| case.run_on = run_on);
    }
}

/// A weight of 0 turns off the day that it belongs to.
fn days_of(given: &Case, scenario: &Scenario, assumptions: &Assumptions) -> Vec<OrdinaryDay> {
    let Assumptions { restart_down, restart_gap, crash_every, .. } = *assumptions;
    let routine = Routine { restart_down, restart_gap, crash_every };
    let mut days = ordinary::days(&given.setup, &scenario.ordinary_days, routine);
    days.retain(|day| weight_of(day, assumptions).is_none_or(|(.., weight)| weight > 0.0));
    days
}

fn weight_of(day: &OrdinaryDay, assumptions: &Assumptions) -> Option<(&'static str, Origin, f64)> {
    match day.name.as_str() {
        ROLLING_RESTART => {
            Some(("rolling restart", Origin::RollingRestart, assumptions.restart_weight))
        }
        STRAY_CRASHES => Some(("stray crashes", Origin::StrayCrashes, assumptions.crash_weight)),
        _ => None,
    }
}

/// Two of the days count in the totals too, so that bans which outlast them show as waste.
fn weighted(given: &Case, day: &OrdinaryDay, assumptions: &Assumptions) -> Option<Case> {
    let (name, origin, weight) = weight_of(day, assumptions)?;
    Some(Case { name: name.to_owned(), origin, weight: weight * given.weight, ..given.on(day) })
}

fn at_other_traffic(given: &Case, factor: f64) -> Case {
    let name = format!("{} at {factor}x traffic", given.name);
    let mut case =
        Case { name, origin: Origin::OtherTraffic, stretch: Stretch::NONE.0, ..given.clone() };
    case.setup
        .jobs
        .iter_mut()
        .filter(|job| guesses_traffic(job))
        .for_each(|job| job.load.traffic *= factor);
    case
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

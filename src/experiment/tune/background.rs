//! Rolling restarts and stray crashes: background faults of a healthy cluster, where every ban is
//! waste.

use super::case::last_end;
use super::{Assumptions, Case, Origin};
use crate::scenario::{Crash, Effect, Fault, Range, Setup, Target};
use crate::sim::Span;

const START: Span = Span::from_secs(300);
const DAY: Span = Span::from_secs(86_400);
const USUAL_GAP: Span = Span::from_secs(120);
/// A large cluster restarts its nodes closer together, so as to be done in this time.
const LONGEST_ROLL: Span = Span::from_secs(4 * 3600);

/// The cases that the assumptions add to `given`, on its cluster and jobs.
pub(super) fn background_cases(
    given: &Case,
    assumptions: &Assumptions,
) -> impl Iterator<Item = Case> {
    let cases = [rolling_restart(given, assumptions), stray_crashes(given, assumptions)];
    cases.into_iter().filter(|case| case.weight > 0.0)
}

fn rolling_restart(given: &Case, assumptions: &Assumptions) -> Case {
    let (down, nodes) = (assumptions.restart_down, given.setup.cluster.nodes().len() as i64);
    let gap = assumptions.restart_gap.unwrap_or(USUAL_GAP.min(LONGEST_ROLL / nodes));
    let fault = Fault {
        length: Some(down),
        stagger: Some(Range::fixed(gap)),
        ..background_crash(Crash::Supervisor, 1.0)
    };
    let keys = format!("share: 100%, crash: supervisor, for: {down}, stagger: {gap}");
    Case {
        name: "rolling restart".to_owned(),
        origin: Origin::RollingRestart,
        weight: assumptions.restart_weight * given.weight,
        ..under(fault, &keys, given)
    }
}

fn stray_crashes(given: &Case, assumptions: &Assumptions) -> Case {
    let every = assumptions.crash_every;
    // Any share above zero is at least one node.
    let fault =
        Fault { every: Some(every), until: Some(DAY), ..background_crash(Crash::Worker, 1e-8) };
    let keys = format!("share: 0.000001%, crash: worker, every: {every}, until: {DAY}");
    Case {
        name: "stray crashes".to_owned(),
        origin: Origin::StrayCrashes,
        weight: assumptions.crash_weight * given.weight,
        ..under(fault, &keys, given)
    }
}

fn background_crash(crash: Crash, share: f64) -> Fault {
    Fault {
        at: Range::fixed(START),
        length: None,
        stagger: None,
        every: None,
        until: None,
        background: true,
        target: Target::Share(share),
        effect: Effect::Crash(crash),
        new_id: false,
    }
}

/// `given` with this fault in place of its own. `keys` are the fault's YAML, for a replay command.
fn under(fault: Fault, keys: &str, given: &Case) -> Case {
    let duration = last_end(&fault, &given.setup).unwrap_or(DAY) + given.setup.stable_for;
    Case {
        setup: Setup { duration, faults: vec![fault], ..given.setup.clone() },
        changes: vec![format!("faults=[{{at: {START}, background: true, {keys}}}]")],
        ..given.clone()
    }
}

//! What a search took for granted, with the flag that changes each.

use itertools::Itertools;

use super::{label, subject};
use crate::experiment::tune::{Answer, Bound, Case, DayLimits, Goal, Origin, Suite};
use crate::report::text;
use crate::scenario::{Blacklist, ByteRate, Bytes, Job, Load, Range, format};
use crate::sim::Span;

/// A sentence for each. Names in them need escaping.
pub(super) fn assumptions(answer: &Answer) -> Vec<String> {
    [starting_point(answer), aim(answer), situations(&answer.suite), guesses(&answer.suite)]
        .concat()
}

fn starting_point(answer: &Answer) -> Vec<String> {
    let cases = &answer.suite.cases;
    let arm = cases[0].arm.as_ref().map(|arm| format!("arm `{arm}` of ")).unwrap_or_default();
    let mut lines =
        vec![format!("The current settings are those of {arm}`{}` (--arm).", cases[0].name)];
    let others = cases
        .iter()
        .filter(|it| it.origin == Origin::Given && it.setup.blacklist != answer.current);
    lines.extend(others.map(|case| format!("They replace the different ones of `{}`.", case.name)));
    let overrides = cases.iter().flat_map(|case| case.replay.overrides()).unique();
    lines.extend(
        overrides.map(|setting| format!("The scenario is changed by `{setting}` (--set).")),
    );
    lines
}

fn aim(answer: &Answer) -> Vec<String> {
    let goal = &answer.goal;
    let limits = goal.limits().map(|(index, bound)| {
        let metric = goal.metrics[index];
        match bound {
            Bound::TimesCurrent(factor) => {
                format!("{} to {factor}x the current", label(answer, metric))
            }
            Bound::Fixed(most) => {
                format!("{} to {}", subject(answer, metric), text::value(metric, most))
            }
        }
    });
    let objective = label(answer, goal.metrics[Goal::OBJECTIVE]);
    let mut lines = vec![format!("The aim is least {objective} (--minimize).")];
    let limits = limits.collect_vec();
    lines.extend(
        limits.first().map(|_| format!("Limits hold {} (--limit).", limits.join(", and "))),
    );
    lines.extend(goal.reference.as_ref().map(|stock| {
        let stretched = if *stock == Blacklist::default() {
            String::new()
        } else {
            format!(", with a tolerance_time of {} to suit your rounds", stock.tolerance_time)
        };
        format!(
            "The current settings never ban for absences or bad slots, so the limit on wasted capacity is {}x what Storm's defaults waste{stretched}.",
            Goal::USUAL_WASTE
        )
    }));
    lines
}

fn situations(suite: &Suite) -> Vec<String> {
    let (Suite { cases, assumptions: assumed, .. }, mut lines) = (suite, Vec::new());
    if assumed.fault_length.0 != Range::fixed(1.0) {
        lines.push(format!(
            "Faults last {} times as long as stated (--fault-length).",
            assumed.fault_length.0
        ));
    }
    if let Some(run_on) = assumed.run_on.filter(|&run_on| run_on > Span::ZERO) {
        lines.push(format!(
            "Runs go on for {run_on} after faults end, so that long bans count in full (--run-on)."
        ));
    }
    let background = |case: &Case| match case.origin {
        Origin::Given | Origin::OrdinaryDay | Origin::OtherTraffic => None,
        Origin::RollingRestart => Some(format!(
            "`{}`: each supervisor is down for {}, one node every {} (--restart-down, --restart-gap, --restart-weight).",
            case.name,
            assumed.restart_down,
            text::duration(case.setup.faults[0].stagger?.low.seconds())
        )),
        Origin::StrayCrashes => Some(format!(
            "`{}`: for a day, the workers of one node crash for a minute every {} (--crash-every, --crash-weight).",
            case.name, assumed.crash_every
        )),
    };
    lines.extend(cases.iter().filter_map(background));
    if !suite.days.is_empty() {
        let DayLimits { rise, floor, banned } = assumed.day_limits;
        lines.push(format!(
            "No ordinary day may have {rise} plus {floor} more downtime (--day-rise, --day-floor), or newly have over {banned} of the supervisors banned at once (--day-banned). Replace any under `ordinary_days`:"
        ));
        lines.extend(suite.day_entries.iter().map(|entry| format!("  {entry}")));
    }
    lines
}

fn guesses(suite: &Suite) -> Vec<String> {
    let load = Load::default();
    let with_value = |&key: &&str| match key {
        "traffic" => format!("`{key}: {}`", ByteRate(load.traffic)),
        "tuple_size" => format!("`{key}: {}`", Bytes(load.tuple_size)),
        "jar" => format!("`{key}: {}`", Bytes(Job::DEFAULT_JAR)),
        "max_pending" => format!("`{key}: {}`", load.max_pending),
        "shuffle" => format!("`{key}: {}`", format::plain(&serde_json::json!(load.shuffle))),
        _ => format!("`{key}`"),
    };
    let jobs = suite.cases.iter().flat_map(|case| &case.setup.jobs);
    let keys = jobs.flat_map(|job| &job.guesses).unique().map(with_value).join(", ");
    let line =
        format!("Jobs are left at defaults that are guesses: {keys} (set yours under `jobs`).");
    if keys.is_empty() { Vec::new() } else { vec![line] }
}

//! What an experiment found, in a sentence.

use itertools::Itertools;

use crate::experiment::{ArmResults, Results};
use crate::report::text;
use crate::world::Metric;

/// A sentence for each arm against the reference, or for a lone arm, with its interval and its
/// protocol. Two arms get one on convergence too. Arms' names in them need escaping.
pub fn verdict(results: &Results) -> Vec<String> {
    let reference = results.reference();
    if results.arms.len() == 1 {
        return vec![alone(reference)];
    }
    let mut sentences = Vec::new();
    if results.rivals().any(|arm| !both_have_jobs(arm, reference)) {
        sentences.push(alone(reference));
    }
    sentences.extend(results.rivals().map(|arm| against(arm, reference)));
    let only_rival = results.rivals().exactly_one().ok().filter(|arm| results.fault_bit(arm));
    sentences.extend(only_rival.and_then(|arm| convergence(arm, reference)));
    sentences
}

/// A quiet gap can pass for convergence, so the relapses go with it.
fn convergence(arm: &ArmResults, reference: &ArmResults) -> Option<String> {
    let figures = |arm: &ArmResults| {
        let median = text::quantile(Metric::Convergence, arm.sample(Metric::Convergence)?, 0.5);
        Some((median, text::percent(arm.relapsed()? as f64 / arm.runs() as f64)))
    };
    let ((median, relapsed), (other_median, other_relapsed)) = (figures(arm)?, figures(reference)?);
    Some(format!(
        "Its median convergence is {median} against {other_median}, and {relapsed} of its runs \
         relapse against {other_relapsed}."
    ))
}

fn both_have_jobs(arm: &ArmResults, other: &ArmResults) -> bool {
    !arm.setup.jobs.is_empty() && !other.setup.jobs.is_empty()
}

fn alone(arm: &ArmResults) -> String {
    let metric = arm.headline();
    let sample = arm.sample(metric).expect("every run has its headline metric");
    let interval = sample
        .capped_ci95()
        .map(|interval| format!("95% interval {}", text::interval(metric, interval)));
    format!(
        "`{}` has a mean {} of {} ({}).",
        arm.name,
        text::label(metric),
        text::mean(metric, sample),
        evidence(interval, &[arm]),
    )
}

fn against(arm: &ArmResults, reference: &ArmResults) -> String {
    let metric = Metric::Downtime;
    let Some(difference) = arm.compared_with(reference, metric) else { return alone(arm) };
    let (before, after) = (text::duration(difference.before), text::duration(difference.after));
    let share = difference.relative().map(|share| format!(" by {}", text::percent(share.abs())));
    let share = share.unwrap_or_default();
    let finding = if arm.sample(metric) == reference.sample(metric) {
        format!("leaves mean downtime unchanged at {after}")
    } else if difference.is_clear() {
        let verb = if difference.mean < 0.0 { "cuts" } else { "raises" };
        format!("{verb} mean downtime{share}, from {before} to {after}")
    } else if difference.ci95.is_some() {
        format!("makes no clear difference to mean downtime, {after} against {before}")
    } else {
        format!("has a downtime of {after} against {before}")
    };
    let interval = difference.ci95.map(|interval| text::change_interval(metric, interval));
    let unlike = [
        (arm.setup.duration != reference.setup.duration, "duration"),
        (arm.setup.faults != reference.setup.faults, "faults"),
    ];
    let caveat =
        match unlike.iter().filter(|(differs, _)| *differs).map(|(_, key)| key).join(" and ") {
            keys if keys.is_empty() => keys,
            keys => format!("; the arms differ in {keys}"),
        };
    format!(
        "Against `{}`, `{}` {finding} ({}{caveat}).",
        reference.name,
        arm.name,
        evidence(interval, &[reference, arm]),
    )
}

fn evidence(interval: Option<String>, arms: &[&ArmResults]) -> String {
    let seeds = match interval {
        Some(interval) => format!("{interval}; {} seeds", arms[0].runs()),
        None => "1 seed, so no interval".to_owned(),
    };
    format!("{seeds}; {}", text::protocols(arms.iter().flat_map(|arm| &arm.setup.jobs)))
}

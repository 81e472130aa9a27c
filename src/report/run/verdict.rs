//! What an experiment found, in a few sentences.

use itertools::Itertools;

use super::{guesses, jobs};
use crate::experiment::{ArmResults, Difference, Finding, Results};
use crate::report::text;
use crate::scenario::Scenario;
use crate::world::Metric;

/// A line for each arm against the reference, or for a lone arm, with its interval and its
/// protocol. Two arms get one on convergence too. The worst jobs and the guesses follow. Names in
/// them need escaping.
pub fn verdict(results: &Results) -> Vec<String> {
    let reference = results.reference();
    let mut sentences = Vec::new();
    if results.arms.len() == 1 || results.rivals().any(|arm| !both_have_jobs(arm, reference)) {
        sentences.push(alone(reference));
    }
    sentences.extend(results.rivals().map(|arm| against(arm, reference)));
    let only_rival = results.rivals().exactly_one().ok().filter(|arm| results.fault_bit(arm));
    sentences.extend(only_rival.and_then(|arm| convergence(arm, reference)));
    let downtimes =
        results.rivals().filter_map(|arm| Some((arm, arm.sample(Metric::Downtime)?.capped_mean())));
    let best = downtimes.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(arm, _)| arm);
    sentences.extend([reference].into_iter().chain(best).filter_map(jobs::sentence));
    sentences.extend(guesses::sentences(results));
    sentences.extend(Scenario::approximation_note(&results.scenario.approximate));
    sentences
}

/// `a, b and c`.
pub(super) fn listed(items: impl Iterator<Item = String>) -> String {
    match &items.collect_vec()[..] {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        few => few.concat(),
    }
}

/// `, summed over 60 jobs`, or nothing.
pub(super) fn summed(metric: Metric, arms: &[&ArmResults]) -> String {
    let jobs = arms.iter().map(|arm| arm.setup.jobs.len());
    text::summed_over(metric, jobs).map(|words| format!(", {words}")).unwrap_or_default()
}

/// `cuts mean downtime by 75%, from 42m to 10m 30s`.
pub(super) fn finding(metric: Metric, difference: &Difference, arms: &[&ArmResults]) -> String {
    let (before, after) = (text::duration(difference.before), text::duration(difference.after));
    let share = difference.relative().map(|share| format!(" by {}", text::percent(share.abs())));
    let (label, share) = (text::label(metric), share.unwrap_or_default());
    let is_constant = difference.ci95.is_none_or(|interval| interval.low == interval.high);
    let words = match difference.finding() {
        _ if difference.mean == 0.0 && is_constant => {
            format!("leaves mean {label} unchanged at {after}")
        }
        Finding::Cuts => format!("cuts mean {label}{share}, from {before} to {after}"),
        Finding::Raises => format!("raises mean {label}{share}, from {before} to {after}"),
        _ if difference.ci95.is_none() => format!("has a {label} of {after} against {before}"),
        _ => format!("makes no clear difference to mean {label}, {after} against {before}"),
    };
    words + &summed(metric, arms)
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
    let mean = |metric, sample| text::mean(metric, sample) + &summed(metric, &[arm]);
    let lost = arm.sample(Metric::LostThroughput).map(|sample| {
        format!(" Its mean lost throughput is {}.", mean(Metric::LostThroughput, sample))
    });
    format!(
        "`{}` has a mean {} of {} ({}).{}",
        arm.name,
        text::label(metric),
        mean(metric, sample),
        evidence(interval, &[arm]),
        lost.unwrap_or_default(),
    )
}

fn against(arm: &ArmResults, reference: &ArmResults) -> String {
    let (metric, arms) = (Metric::Downtime, [reference, arm]);
    let compare = |metric| arm.compared_with(reference, metric);
    let Some((difference, lost)) = compare(metric).zip(compare(Metric::LostThroughput)) else {
        return alone(arm);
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
        "Against `{}`, `{}` {} ({}{caveat}). It {}.",
        reference.name,
        arm.name,
        finding(metric, &difference, &arms),
        evidence(interval, &arms),
        finding(Metric::LostThroughput, &lost, &arms),
    )
}

fn evidence(interval: Option<String>, arms: &[&ArmResults]) -> String {
    let seeds = match interval {
        Some(interval) => format!("{interval}; {} seeds", arms[0].runs()),
        None => "1 seed, so no interval".to_owned(),
    };
    format!("{seeds}; {}", text::protocols(arms.iter().flat_map(|arm| &arm.setup.jobs)))
}

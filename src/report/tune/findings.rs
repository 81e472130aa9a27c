//! What a search found, in sentences. Names in them need escaping.

use itertools::Itertools;

use super::subject;
use crate::experiment::Difference;
use crate::experiment::tune::{Answer, Goal, Verdict};
use crate::report::text;
use crate::scenario::Scenario;
use crate::world::Metric;

/// `from 20m to 5m (-75%; 95% interval of the change -17m to -13m)`.
fn shift(metric: Metric, change: &Difference) -> String {
    let [before, after] = [change.before, change.after].map(|mean| text::value(metric, mean));
    let share = change.relative().map(|share| text::signed(change.mean, text::percent(share)));
    let interval = change.ci95.map(|interval| text::change_interval(metric, interval));
    let capped = change.capped.then(|| "unfinished runs count at their horizon".to_owned());
    let remarks = [share, interval, capped].into_iter().flatten().join("; ");
    format!("from {before} to {after} ({remarks})")
}

pub(super) fn headline(answer: &Answer) -> String {
    let note = Scenario::approximation_note(&answer.suite.approximate);
    itertools::join(
        [advice(answer)].into_iter().chain(super::steps::outlook(answer)).chain(note),
        " ",
    )
}

fn advice(answer: &Answer) -> String {
    let (metric, gain) = (answer.objective(), &answer.gain());
    let jobs = answer.suite.cases.iter().flat_map(|case| &case.setup.jobs);
    let protocols = text::protocols(jobs);
    let effect = format!(
        "{} goes {}, on {} fresh seeds with {protocols}",
        subject(answer, metric),
        shift(metric, gain),
        answer.fresh_seeds.count
    );
    let goes_on = answer.steps[1..].iter().any(|step| step.is_new);
    match answer.verdict {
        Verdict::Keep if goes_on => "No other blacklist is clearly better by itself.".to_owned(),
        Verdict::Change if gain.mean < 0.0 && gain.is_clear() => {
            format!("Change your settings: {effect}.")
        }
        Verdict::Change => format!("Change your settings, which break the limits: {effect}."),
        Verdict::Keep
            if answer.challenger_keeps_limits && gain.mean < -Answer::AS_GOOD * gain.before =>
        {
            format!(
                "Keep your settings: nothing is clearly better, though more --seeds might show it. With the best other, {effect}."
            )
        }
        Verdict::Keep if answer.challenger_keeps_limits => {
            format!("Keep your settings: nothing is clearly better. With the best other, {effect}.")
        }
        Verdict::Keep => format!(
            "Keep your settings: the best others break a limit (--limit) or an ordinary day. With the nearest, {effect}."
        ),
        Verdict::LimitsUnmet => format!(
            "No setting meets the limits, of the {} tried; loosen one with --limit. With the nearest, {effect}.",
            answer.tried
        ),
    }
}

pub(super) fn ruled_out(answer: &Answer) -> Option<String> {
    if answer.suite.days.is_empty() {
        return Some(
            "No ordinary day was tried, so this advice may ruin one. Do not apply it as it is."
                .to_owned(),
        );
    }
    let (count, day) = answer.ruled_out.as_ref()?;
    Some(format!(
        "Ordinary days ruled out {}, most often `{day}`.",
        text::count(*count, "blacklist")
    ))
}

pub(super) fn beyond_limits(answer: &Answer) -> Option<String> {
    let totals = answer.beyond_limits()?;
    let broken = totals
        .iter()
        .filter(|(metric, total)| answer.limit(*metric).is_some_and(|most| total.after > most));
    let mut broken = broken.map(|&(metric, total)| {
        format!("{} of {}", subject(answer, metric), text::value(metric, total.after))
    });
    let (objective, gain) = totals[Goal::OBJECTIVE];
    Some(format!(
        "A setting outside the limits is clearly better: {} goes {}, if you allow {} (--limit).",
        subject(answer, objective),
        shift(objective, &gain),
        broken.join(" and ")
    ))
}

/// Where the advice does harm, and how far it can be trusted.
pub(super) fn findings(answer: &Answer) -> Vec<String> {
    let mut lines = Vec::new();
    if answer.verdict == Verdict::Change {
        lines.push(match answer.hurts_most() {
            Some((name, metric, change)) => format!(
                "It hurts `{name}` most: {} goes {}.",
                subject(answer, metric),
                shift(metric, &change)
            ),
            None => "It clearly hurts no scenario.".to_owned(),
        });
    }
    lines.extend(answer.gain_by_loss().iter().map(|(by, change)| {
        let (points, way) =
            (text::number(by.abs() * 100.0), if *by < 0.0 { "lower" } else { "higher" });
        let (label, shift) =
            (subject(answer, answer.objective()), shift(answer.objective(), change));
        format!("With loss {points} points {way}, {label} under that loss goes {shift}.")
    }));
    if answer.rejected > 0 {
        let settings = text::count(answer.rejected, "setting");
        lines.push(format!("{settings} met the limits in the search, but not on fresh seeds."));
    }
    if answer.totals.iter().any(|total| total.capped) {
        lines.push("A figure after > counts unfinished runs at their horizon.".to_owned());
    }
    lines
}

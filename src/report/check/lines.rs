//! What a check found, in words that every format shares. All of it is plain text, to be escaped.

use itertools::Itertools;
use serde_json::Value;

use crate::experiment::Checked;
use crate::experiment::check::{
    Bound, ChangedSetting, Comparison, JobSum, Measure, Miss, Shift, Trend,
};
use crate::report::text;
use crate::scenario::Scenario;
use crate::world::{MODEL_VERSION, Metric};

/// The heading of [`changed_settings`].
pub const CHANGED: &str = "Settings changed since the baseline (times in seconds):";
/// More changed settings than this are listed in the JSON alone.
const MAX_CHANGES: usize = 20;

/// How one line of a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The line holds.
    Passed,
    /// The result is clearly better than the baseline, which passes.
    Improved,
    /// The line does not hold.
    Failed,
}

impl Status {
    /// The word that marks a line with this status.
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "ok",
            Self::Improved => "better",
            Self::Failed => "FAIL",
        }
    }
}

/// One `expect` line, or one comparison with the baseline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckLine {
    /// How the line came out.
    pub status: Status,
    /// What was checked. It stays the same from one check to the next.
    pub title: String,
    /// The figures behind the status.
    pub detail: String,
    /// For a failure, the command that replays the worst run.
    pub replay: Option<String>,
}

/// A scenario's `expect` lines, then its comparisons with the baseline.
pub fn check_lines(checked: &Checked) -> Vec<CheckLine> {
    let comparisons =
        checked.comparisons.iter().map(|it| comparison_line(it, checked.jobs[&it.arm]));
    checked.bounds.iter().map(|bound| bound_line(bound, checked)).chain(comparisons).collect()
}

/// How a scenario fared: `1 of 5 checks failed`.
pub(super) fn check_tally(checked: &Checked) -> String {
    tally(checked.failures(), checked.total())
}

/// The tally and then the notes, as one paragraph without its last full stop.
pub fn check_headline(checked: &Checked) -> String {
    format!("{}. {}", check_tally(checked), check_notes(checked).join(" "))
        .trim_end_matches(['.', ' '])
        .to_owned()
}

/// Sentences on what is approximated, and on what was compared with if not the stored results.
pub(super) fn check_notes(checked: &Checked) -> Vec<String> {
    let mut notes = Vec::from_iter(Scenario::approximation_note(&checked.approximate));
    if !checked.own_days.is_empty() && checked.comparisons.iter().any(|it| it.day.is_some()) {
        let days = text::printable(&checked.own_days.join(", "));
        notes.push(format!("The scenario replaces, removes or adds these ordinary days: {days}."));
    }
    let is_about_tuples =
        |key: &str| key.ends_with(".max_pending") || key.ends_with(".message_timeout");
    if checked.changed.iter().any(|change| is_about_tuples(&change.key)) {
        notes.push("The model knows no latency of a healthy topology, so it cannot tell whether `max_pending` or `message_timeout` is too low for one.".to_owned());
    }
    let Some(rerun) = checked.rerun else { return notes };
    notes.push(format!(
        "The baseline is of model version {}, so its settings were run again on version {MODEL_VERSION}, and the comparison is with those runs.",
        rerun.model_version
    ));
    notes.extend(rerun.takes_load.then(|| {
        "That model had no traffic, so on both sides the jobs have the traffic, jar and tuple settings that the scenario now gives.".to_owned()
    }));
    notes.extend(rerun.takes_protocol.then(|| {
        "Jobs beside a storm.yaml were Twister2 by default then and are Storm now, so both sides run them as Storm.".to_owned()
    }));
    notes
}

/// How all scenarios fared together, in a sentence. It says `PASS` only if something was checked.
pub fn check_summary(checks: &[Checked]) -> String {
    let (failures, total) =
        (checks.iter().map(Checked::failures).sum(), checks.iter().map(Checked::total).sum());
    if total == 0 {
        return "Nothing was checked: there are no `expect` lines, and nothing was compared with a \
            baseline.".to_owned();
    }
    let tally = tally(failures, total);
    let word = if failures == 0 { "PASS" } else { "FAIL" };
    let scenarios = checks.iter().filter(|checked| checked.total() > 0).count();
    format!("{word}: {tally} in {}.", text::count(scenarios, "scenario"))
}

fn tally(failures: usize, total: usize) -> String {
    match failures {
        _ if total == 0 => "not checked".to_owned(),
        0 => format!("{} passed", text::count(total, "check")),
        _ => format!("{failures} of {} failed", text::count(total, "check")),
    }
}

/// Each setting that differs from the baseline's, with the arms that it differs in.
pub fn changed_settings(checked: &Checked) -> Vec<String> {
    let show = |value: &Value| match value {
        Value::Null => "unset".to_owned(),
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string().trim_end_matches(".0").to_owned(),
        other => other.to_string(),
    };
    let describe =
        |c: &ChangedSetting| format!("{}: {} -> {}", c.key, show(&c.before), show(&c.after));
    let by_change =
        checked.changed.iter().map(|c| (describe(c), &c.arm)).sorted().chunk_by(|c| c.0.clone());
    let mut lines = (&by_change)
        .into_iter()
        .map(|(change, arms)| format!("{change} (in {})", arms.map(|(_, arm)| arm).join(", ")))
        .collect_vec();
    if lines.len() > MAX_CHANGES {
        let more = lines.drain(MAX_CHANGES..).len();
        lines.push(format!("and {more} more, which --json lists"));
    }
    lines
}

/// ` summed over 60 jobs`, if a figure needs that said.
fn summed(metric: Metric, jobs: JobSum) -> String {
    jobs.summed_over(metric).map(|jobs| format!(" summed over {jobs} jobs")).unwrap_or_default()
}

fn bound_line(bound: &Bound, checked: &Checked) -> CheckLine {
    let mut figures = bound.figures.iter().map(|(figure, value)| match value {
        None => format!("{} is {}", figure.name, text::CENSORED),
        Some(share) if figure.is_share() => format!("{} is {}", figure.name, text::percent(*share)),
        Some(value) => {
            // The name of a single job's figure has the job between the arm and the metric.
            let is_total =
                figure.name.starts_with(&format!("{}.{}.", figure.arm, figure.metric.name()));
            let jobs = if is_total { checked.jobs[&figure.arm] } else { JobSum::default() };
            let summed = summed(figure.metric, jobs);
            format!("{} is {}{summed}", figure.name, text::value(figure.metric, *value))
        }
    });
    let why = match bound.miss {
        Some(Miss::Censored) => ": it falls among censored runs, which ended before it was known",
        Some(Miss::NoFaultBit) => ", but no fault ever disrupted a job, so recovery went untested",
        Some(Miss::Exceeded) | None => "",
    };
    CheckLine {
        status: if bound.miss.is_some() { Status::Failed } else { Status::Passed },
        title: bound.line.clone(),
        detail: figures.join(", ") + why,
        replay: bound.replay.clone(),
    }
}

fn comparison_line(comparison: &Comparison, jobs: JobSum) -> CheckLine {
    let (what, detail) = match comparison.measure {
        Measure::Mean(metric, shift) => (metric.name(), shift_detail(metric, &shift, jobs)),
        Measure::Censored { unconverged, unsettled } => {
            let counts = [(unconverged, "converged"), (unsettled, "settled")];
            let counts =
                counts.map(|((before, after), verb)| format!("not {verb} {before} -> {after}"));
            ("censored runs", counts.join(", "))
        }
    };
    CheckLine {
        status: match comparison.trend {
            Trend::Better => Status::Improved,
            Trend::Same => Status::Passed,
            Trend::Worse => Status::Failed,
        },
        title: match &comparison.day {
            Some(day) => format!("{}: {what} on the ordinary day `{day}`", comparison.arm),
            None => format!("{}: {what} against the baseline", comparison.arm),
        },
        detail,
        replay: comparison.replay.clone(),
    }
}

fn shift_detail(metric: Metric, shift: &Shift, jobs: JobSum) -> String {
    let Shift { difference, interval, confidence, detectable, .. } = *shift;
    let relative = |by: f64| match difference.before {
        0.0 => text::change(metric, by),
        before => text::signed(by, text::percent(by / before)),
    };
    let mean = match (difference.capped, jobs.is_weighted(metric)) {
        (true, _) => "capped mean",
        (_, true) => "weighted mean",
        _ => "mean",
    };
    let summed = summed(metric, jobs);
    let [before, after] = [difference.before, difference.after].map(|v| text::value(metric, v));
    let found = if interval.low == 0.0 && interval.high == 0.0 {
        format!("{mean} {after}{summed}, unchanged")
    } else {
        let [by, low, high] = [difference.mean, interval.low, interval.high].map(relative);
        let confidence = (confidence * 1e4).round() / 100.0;
        format!("{mean} {before} -> {after}{summed}: {by} ({confidence}% interval {low} to {high})")
    };
    match detectable {
        0.0 => found,
        _ => format!("{found}; smallest detectable rise {}", relative(detectable)),
    }
}

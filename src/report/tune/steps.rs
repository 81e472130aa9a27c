//! The steps of advice side by side: as tables, as JSON and as a chart.

use itertools::Itertools;
use serde_json::{Value, json};

use super::health_check::{systemd_lines, whole_network};
use super::instructions::{patch, storm_yaml_lines};
use super::{label, subject, summed};
use crate::experiment::tune::{Answer, DayResult, Goal, Step};
use crate::experiment::{Difference, Sample};
use crate::report::chart::{Axis, Caption, Chart, Line, Plot, Point, Series};
use crate::report::text;
use crate::scenario::{Share, StormYaml};
use crate::world::Metric::{Downtime, PeakBanned};

pub(super) fn name(step: &Step) -> &'static str {
    step.name.into()
}

fn numbered(step: &Step) -> String {
    format!("{} {}", step.name as usize + 1, name(step))
}

fn share(change: &Difference) -> String {
    change
        .relative()
        .map_or(text::NO_VALUE.into(), |it| text::signed(change.mean, text::percent(it)))
}

/// Steps have seeds of their own, so their shares compare better than their times do.
fn share_with_interval(change: &Difference) -> String {
    let of_current = |by: f64| text::signed(by, text::percent((by / change.before).max(-1.0)));
    match change.ci95.filter(|_| change.before > 0.0) {
        Some(it) => {
            format!("{} ({} to {})", share(change), of_current(it.low), of_current(it.high))
        }
        None => share(change),
    }
}

/// A sentence on the furthest step that gains anything, if that is not the first.
pub(super) fn outlook(answer: &Answer) -> Option<String> {
    let (step, metric) = (answer.steps[1..].iter().rfind(|step| step.is_new)?, answer.objective());
    let [before, after] = [step.gain.before, step.gain.after].map(|it| text::value(metric, it));
    Some(format!(
        "Going on to step `{}` takes the incidents' own {} from {before} to {after} ({}).",
        name(step),
        subject(answer, metric),
        share(&step.gain)
    ))
}

fn harm(day: &DayResult) -> String {
    let changes = [(Downtime, &day.downtime), (PeakBanned, &day.peak_banned)];
    let mut rises =
        changes.into_iter().filter(|(_, change)| change.mean > 0.0).map(|(metric, change)| {
            let [before, after] = [change.before, change.after].map(|it| text::value(metric, it));
            format!("{} {before} -> {after}", text::label(metric))
        });
    format!("{}: {}", day.name, rises.join(", "))
}

/// Each step's gain in the incidents, its cost over the whole suite, and its worst ordinary day.
pub(super) fn steps_table(answer: &Answer) -> String {
    let (objective, cost) = (answer.objective(), answer.goal.metrics[Goal::COST]);
    let row = |step: &Step| {
        if !step.is_new {
            return vec![numbered(step), "no further gain".to_owned()];
        }
        let (gain, total) = (&step.gain, &step.totals[Goal::COST].1);
        let [before, after] =
            [gain.before, gain.after].map(|it| text::capped_mean(objective, it, gain.capped));
        vec![numbered(step), before, after, share_with_interval(gain), share(total)]
    };
    let header = [
        &format!("{} in the incidents", label(answer, objective)),
        "current",
        "advised",
        "change (95% interval)",
        &label(answer, cost),
    ];
    let pad =
        |row: Vec<String>| row.into_iter().pad_using(header.len(), |_| String::new()).collect_vec();
    let worst = answer.steps.iter().filter(|step| step.is_new).filter_map(|step| {
        let worst = step.worst_day()?;
        let found = if worst.used > 0.0 {
            format!("its worst ordinary day is {}", harm(worst))
        } else {
            "no ordinary day gets worse".to_owned()
        };
        // No limit binds a day on which the current settings ban many already.
        let many = answer.suite.assumptions.day_limits.banned.0
            * answer.suite.cases[0].setup.cluster.supervisor_count() as f64;
        let most_bans =
            step.days.iter().max_by(|a, b| a.peak_banned.mean.total_cmp(&b.peak_banned.mean));
        let bans = most_bans.filter(|day| day.peak_banned.mean > many).map(|day| {
            let [before, after] = [day.peak_banned.before, day.peak_banned.after].map(text::number);
            format!(
                " On {} it bans {after} supervisors at once, where you now ban {before}.",
                day.name
            )
        });
        Some(format!("With step {}, {found}.{}", step.name as usize + 1, bans.unwrap_or_default()))
    });
    text::table(header.map(String::from).to_vec(), answer.steps.iter().map(row).map(pad))
        + &text::lines(
            ["Each step is complete in itself, and is judged on seeds of its own.".to_owned()]
                .into_iter()
                .chain(worst),
        )
}

/// Mean downtime and the most supervisors banned at once, by day and step.
pub(super) fn days_table(answer: &Answer) -> String {
    let steps = answer.steps.iter().filter(|step| step.is_new).collect_vec();
    let Some(first) = steps.first().filter(|step| !step.days.is_empty()) else {
        return String::new();
    };
    let row = |(index, day): (usize, &DayResult)| {
        let cells = steps.iter().map(|step| {
            let DayResult { downtime, peak_banned, .. } = &step.days[index];
            format!(
                "{} / {}",
                text::change(Downtime, downtime.mean),
                text::change(PeakBanned, peak_banned.mean)
            )
        });
        let current = format!(
            "{} / {}",
            text::duration(day.downtime.before),
            text::number(day.peak_banned.before)
        );
        [day.name.clone(), current].into_iter().chain(cells).collect_vec()
    };
    let header = ["downtime / peak banned".to_owned(), "current".to_owned()]
        .into_iter()
        .chain(steps.iter().map(|it| numbered(it)));
    text::table(header.collect_vec(), first.days.iter().enumerate().map(row))
}

pub(super) fn steps_json(answer: &Answer, storm_yaml: Option<&StormYaml>) -> Value {
    let step = |step: &Step| {
        let days = step.days.iter().map(|day| {
            (&day.name, json!({ "downtime": day.downtime, "peak_banned": day.peak_banned, "limit_used": day.used }))
        });
        let has_check = step.settings.health_check.is_some();
        json!({
            "name": name(step),
            "arm": step.settings.arm(),
            "is_new": step.is_new,
            "gain": step.gain,
            "totals": Value::from_iter(step.totals.iter().map(|(metric, it)| (metric.name(), json!(it)))),
            "days": Value::from_iter(days),
            "worst_day": step.worst_day().map(|day| &day.name),
            "storm_yaml": storm_yaml_lines(&step.settings, storm_yaml),
            "diff": patch(&step.settings, storm_yaml),
            "systemd": has_check.then(|| systemd_lines(storm_yaml)),
            "whole_network": whole_network(answer).filter(|_| has_check),
            "fresh_seeds": step.seeds,
        })
    };
    answer.steps.iter().map(step).collect()
}

fn series_names(answer: &Answer) -> impl Iterator<Item = &'static str> {
    ["current"].into_iter().chain(answer.steps.iter().map(name))
}

pub(super) fn by_loss_json(answer: &Answer) -> Value {
    let levels = answer.reach.iter().flat_map(|reach| &reach.by_loss).map(|(loss, samples)| {
        let means = series_names(answer).zip(samples.iter().map(Sample::capped_mean));
        json!({ "loss": loss, "downtime": Value::from_iter(means) })
    });
    levels.collect()
}

/// Downtime against packet loss, for the current settings and each step. There is none without jobs,
/// or if the search stopped at the blacklist.
pub fn steps_chart(answer: &Answer) -> Option<Chart> {
    let reach = answer.reach.as_ref()?;
    let losses = reach.by_loss.iter().map(|(loss, _)| Share(*loss).to_string()).collect_vec();
    let (x, positions) = Axis::setting("Packet loss each way", &losses);
    let names = ["current".to_owned()]
        .into_iter()
        .chain(answer.steps.iter().map(|it| format!("step {}", numbered(it))));
    let series = names.enumerate().map(|(index, name)| {
        let points = reach.by_loss.iter().zip(&positions).map(|((_, samples), &x)| Point {
            y_interval: samples[index].capped_ci95(),
            ..Point::at(x, samples[index].capped_mean())
        });
        Series::new(name, index, Line::Joined, points.collect())
    });
    let series = series.collect_vec();
    let repeats =
        answer.steps.iter().filter(|step| !step.is_new).map(|step| step.name as usize + 1);
    let caption = Caption {
        title: "Downtime against packet loss, at each step of advice".to_owned(),
        subtitle: format!(
            "{}, {}; whiskers are 95% intervals.",
            reach.incident.name,
            text::count(reach.seeds.count as usize, "seed")
        ),
        notes: ["Each step may also change the keys of earlier ones. Lower is better.".to_owned()]
            .into_iter()
            .chain(repeats.map(|number| {
                format!("Step {number} changes nothing, so its line covers the one before.")
            }))
            .collect(),
    };
    let title = [format!("Mean {}", label(answer, Downtime))]
        .into_iter()
        .chain(summed(answer, Downtime))
        .join(", ");
    let y = Axis::metric(&title, Downtime, Series::extents(&series).1);
    Some(Chart::new("steps", vec![Plot { caption, x, y, series, shading: None, height: 300 }]))
}

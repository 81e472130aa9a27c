//! A search's answer, for a terminal and as JSON.

use itertools::Itertools;
use serde_json::{Value, json};

use super::VERSION;
use super::text::{self, printable};
use crate::experiment::spelling::{blacklist_block, blacklist_value, typed};
use crate::experiment::tune::{Answer, Bound, Case, Comparison, Goal, Measured, Origin, Verdict};
use crate::experiment::{Difference, Seeds};
use crate::scenario::{BadSlots, Blacklist, Protocol, Range, Share, StormYaml, StrategyName};
use crate::sim::Span;
use crate::world::{MODEL_VERSION, Metric};

const FORMAT: u32 = 1;

/// What `flapsim tune` prints. `storm_yaml` is the file that holds the current settings.
pub fn tune_text(answer: &Answer, storm_yaml: Option<&StormYaml>) -> String {
    let other = challenger_name(answer);
    let list = |title: &str, lines: Vec<String>| match lines.is_empty() {
        true => String::new(),
        false => {
            format!("{title}\n{}", lines.iter().map(|it| format!("  {}\n", printable(it))).join(""))
        }
    };
    let blocks = [
        printable(&headline(answer)) + "\n",
        beyond_limits(answer).map(|sentence| sentence + "\n").unwrap_or_default(),
        settings_table(answer, other),
        totals_table(answer, other),
        cases_table(answer, other),
        list("How it holds up:", findings(answer)),
        instructions(answer, storm_yaml),
        list("Assumed:", assumptions(answer)),
        effort(answer) + "\n",
    ];
    blocks.iter().filter(|block| !block.is_empty()).join("\n")
}

/// What `flapsim tune --json` prints, and `tune.json` holds.
pub fn tune_json(answer: &Answer, storm_yaml: Option<&StormYaml>) -> String {
    let Answer { goal, suite, grid, .. } = answer;
    let names = || goal.metrics.iter().map(|metric| metric.name());
    let by_metric =
        |changes: &Comparison| Value::from_iter(names().zip(changes.iter().map(|it| json!(it))));
    let keys = || grid.axes().iter().map(|axis| axis.key());
    let limits = goal.limits().map(|(index, bound)| {
        let Difference { before, after, .. } = answer.totals[index];
        let factor = if let Bound::TimesCurrent(factor) = bound { Some(factor) } else { None };
        let limit =
            json!({ "factor": factor, "at_most": bound.given(before), "challenger": after });
        (goal.metrics[index].name(), limit)
    });
    let cases = suite.cases.iter().zip(&answer.by_case).map(|(case, changes)| {
        let assumed = case.origin != Origin::Given;
        json!({ "name": case.name, "weight": case.weight, "assumed": assumed, "metrics": by_metric(changes) })
    });
    let measured = answer.measured.iter().map(|Measured { blacklist, values, means, seeds, on_front }| {
        let means = Value::from_iter(names().zip(means.iter().copied()));
        json!({ "blacklist": blacklist_block(blacklist), "values": values, "means": means, "seeds": seeds, "on_front": on_front })
    });
    let by_loss =
        answer.by_loss.iter().map(|(shift, change)| json!({ "shift": shift, "objective": change }));
    let hurt = |(case, metric): (usize, usize)| json!({ "scenario": suite.cases[case].name, "metric": goal.metrics[metric].name() });
    let stock = answer.recommended().filter(|blacklist| beyond_storm(blacklist).is_empty());
    let document = json!({
        "format": FORMAT,
        "version": VERSION,
        "model_version": MODEL_VERSION,
        "verdict": answer.verdict,
        "summary": headline(answer),
        "beyond_limits": answer.beyond_limits.as_ref().map(by_metric),
        "recommended": answer.recommended().map(blacklist_block),
        "current": blacklist_block(&answer.current),
        "challenger": blacklist_block(&answer.challenger),
        "stock_storm": stock.is_some(),
        "storm_yaml": stock.map(StormYaml::lines),
        "diff": stock.zip(storm_yaml).and_then(|(blacklist, file)| file.diff(blacklist)),
        "objective": goal.metrics[Goal::OBJECTIVE].name(),
        "limits": Value::from_iter(limits),
        "totals": by_metric(&answer.totals),
        "scenarios": Value::from_iter(cases),
        "hurts_most": answer.hurts_most().map(hurt),
        "loss": Value::from_iter(by_loss),
        "as_good": Value::from_iter(keys().zip(answer.as_good.iter().cloned())),
        "measured": Value::from_iter(measured),
        "assumptions": assumptions(answer),
        "search": {
            "grid": grid,
            "settings": answer.settings,
            "tried": answer.tried,
            "seeds": answer.search_seeds,
            "runs": answer.search_runs,
            "rejected": answer.rejected,
        },
        "fresh_seeds": answer.fresh_seeds,
        "runs": answer.runs,
    });
    format!("{document:#}\n")
}

pub(super) fn challenger_name(answer: &Answer) -> &'static str {
    if answer.verdict == Verdict::Change { "recommended" } else { "best other" }
}

/// `from 20m to 5m (-75%; 95% interval of the change -17m to -13m)`.
fn shift(metric: Metric, change: &Difference) -> String {
    let [before, after] = [change.before, change.after].map(|mean| text::value(metric, mean));
    let sign = if change.mean > 0.0 { "+" } else { "" };
    let share = change.relative().map(|share| format!("{sign}{}", text::percent(share)));
    let interval = change.ci95.map(|interval| {
        let [low, high] = [interval.low, interval.high].map(|end| text::change(metric, end));
        format!("95% interval of the change {low} to {high}")
    });
    format!("from {before} to {after} ({})", share.into_iter().chain(interval).join("; "))
}

fn headline(answer: &Answer) -> String {
    let (metric, gain) = (answer.goal.metrics[Goal::OBJECTIVE], &answer.totals[Goal::OBJECTIVE]);
    let jobs = answer.suite.cases.iter().flat_map(|case| &case.setup.jobs);
    let protocol = |protocol| if protocol == Protocol::Storm { "storm" } else { "twister2" };
    let protocols = jobs.map(|job| protocol(job.protocol)).unique().join(" and ");
    let protocols =
        if protocols.is_empty() { "no jobs".to_owned() } else { format!("protocol {protocols}") };
    let effect = format!(
        "{} goes {}, on {} fresh seeds with {protocols}",
        text::label(metric),
        shift(metric, gain),
        answer.fresh_seeds.count
    );
    match answer.verdict {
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
            "Keep your settings: the best others do not meet the limits (--limit). With the nearest, {effect}."
        ),
        Verdict::LimitsUnmet => format!(
            "No setting meets the limits, of the {} tried; loosen one with --limit. With the nearest, {effect}.",
            answer.tried
        ),
    }
}

fn beyond_limits(answer: &Answer) -> Option<String> {
    let (totals, metrics) = (answer.beyond_limits.as_ref()?, &answer.goal.metrics);
    let is_broken =
        |&(index, bound): &(usize, Bound)| totals[index].after > bound.given(totals[index].before);
    let broken = answer.goal.limits().filter(is_broken).map(|(index, _)| {
        let metric = metrics[index];
        format!("{} of {}", text::label(metric), text::value(metric, totals[index].after))
    });
    Some(format!(
        "A setting outside the limits is clearly better: {} goes {}, if you allow {} (--limit).",
        text::label(metrics[Goal::OBJECTIVE]),
        shift(metrics[Goal::OBJECTIVE], &totals[Goal::OBJECTIVE]),
        broken.collect_vec().join(" and ")
    ))
}

pub(super) fn short_key(key: &str) -> &str {
    key.strip_prefix("blacklist.").unwrap_or(key)
}

fn settings_table(answer: &Answer, other: &str) -> String {
    let row = |key: &str, as_good: Option<&Vec<String>>| {
        let as_good = match as_good.map(Vec::as_slice) {
            Some([first, _, .., last]) => format!("{first} to {last}"),
            values => values.unwrap_or_default().join(", "),
        };
        let value = |blacklist| blacklist_value(blacklist, key).unwrap_or(text::NO_VALUE.into());
        [short_key(key).to_owned(), value(&answer.current), value(&answer.challenger), as_good]
    };
    let changes_strategy = answer.current.strategy != answer.challenger.strategy;
    let strategy = changes_strategy.then(|| row("blacklist.strategy", None));
    let axes = answer.grid.axes().iter().enumerate();
    let rows = axes.map(|(index, axis)| row(axis.key(), answer.as_good.get(index)));
    let as_good = match answer.verdict {
        _ if answer.as_good.is_empty() => "",
        Verdict::Keep => "as good as current",
        _ => "as good",
    };
    text::table(["", "current", other, as_good].map(String::from), strategy.into_iter().chain(rows))
}

fn comparison_row(name: String, metric: Metric, change: &Difference) -> Vec<String> {
    let bound = if change.capped { "> " } else { "" };
    let [before, after] =
        [change.before, change.after].map(|it| format!("{bound}{}", text::value(metric, it)));
    vec![name, before, after, text::difference(metric, change)]
}

fn totals_table(answer: &Answer, other: &str) -> String {
    let Goal { metrics, bounds, .. } = &answer.goal;
    let rows = metrics.iter().zip(bounds).zip(&answer.totals).map(|((&metric, bound), change)| {
        let limit = bound.map(|bound| {
            let most = bound.given(change.before);
            let mark = if change.after > most * (1.0 + 1e-9) { ", not met" } else { "" };
            format!("{}{mark}", text::value(metric, most))
        });
        [comparison_row(text::label(metric), metric, change), vec![limit.unwrap_or_default()]]
            .concat()
    });
    let header = ["weighted total", "current", other, "change (95% interval)", "limit"];
    text::table(header.map(String::from).to_vec(), rows)
}

fn cases_table(answer: &Answer, other: &str) -> String {
    if answer.by_case.len() == 1 {
        return String::new();
    }
    let table = |index: usize| {
        let metric = answer.goal.metrics[index];
        let rows = answer.suite.cases.iter().zip(&answer.by_case).map(|(case, changes)| {
            [
                comparison_row(case.name.clone(), metric, &changes[index]),
                vec![text::number(case.weight)],
            ]
            .concat()
        });
        let header = [&text::label(metric), "current", other, "change (95% interval)", "weight"];
        text::table(header.map(String::from).to_vec(), rows)
    };
    [Goal::OBJECTIVE, Goal::COST].map(table).join("\n")
}

fn findings(answer: &Answer) -> Vec<String> {
    let (metrics, mut lines) = (&answer.goal.metrics, Vec::new());
    if answer.verdict == Verdict::Change {
        lines.push(match answer.hurts_most() {
            Some((case, index)) => format!(
                "It hurts `{}` most: {} goes {}.",
                answer.suite.cases[case].name,
                text::label(metrics[index]),
                shift(metrics[index], &answer.by_case[case][index])
            ),
            None => "It clearly hurts no scenario.".to_owned(),
        });
    }
    lines.extend(answer.by_loss.iter().map(|(by, change)| {
        let (points, way) =
            (text::number(by.abs() * 100.0), if *by < 0.0 { "lower" } else { "higher" });
        let (label, shift) =
            (text::label(metrics[Goal::OBJECTIVE]), shift(metrics[Goal::OBJECTIVE], change));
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

/// The settings that stock Storm cannot take.
fn beyond_storm(blacklist: &Blacklist) -> Vec<String> {
    let is_stock = blacklist.strategy.is_storm();
    let keys = [
        ("strategy", !is_stock),
        ("evict", blacklist.evict),
        ("bad_slots", blacklist.bad_slots == BadSlots::BanSlot),
    ];
    let block = blacklist_block(blacklist);
    let spelt = |(key, _): (&str, _)| format!("`{key}: {}`", typed(&block[key]));
    keys.into_iter().filter(|&(_, is_beyond)| is_beyond).map(spelt).collect()
}

fn instructions(answer: &Answer, storm_yaml: Option<&StormYaml>) -> String {
    let (advised, beyond) = (&answer.challenger, beyond_storm(&answer.challenger));
    if answer.verdict != Verdict::Change {
        String::new()
    } else if advised.strategy == StrategyName::Oracle {
        "No real cluster can run this: the oracle sees the true faults, and is only a yardstick.\n"
            .to_owned()
    } else if !beyond.is_empty() {
        let block = serde_yaml::to_string(&json!({ "blacklist": blacklist_block(advised) }));
        format!(
            "Stock Storm cannot take this: {} needs a scheduler plug-in. In a scenario:\n\n{}",
            beyond.join(" with "),
            block.expect("a block is plain data")
        )
    } else {
        let lines = StormYaml::lines(advised).join("\n");
        let diff = storm_yaml.and_then(|file| file.diff(advised)).filter(|diff| !diff.is_empty());
        // Tabs and line endings stay as the file has them, or the patch would not apply.
        let shown = |line: &str| {
            let text = line.trim_end_matches(['\r', '\n']);
            text.split('\t').map(printable).join("\t") + &line[text.len()..]
        };
        let patch = |diff: String| diff.split_inclusive('\n').map(shown).join("");
        let diff = diff.map(|diff| format!("\nAs a patch:\n\n{}", patch(diff)));
        format!(
            "Stock Storm can take this. In storm.yaml:\n\n{lines}\n{}",
            diff.unwrap_or_default()
        )
    }
}

fn assumptions(answer: &Answer) -> Vec<String> {
    let (cases, assumed) = (&answer.suite.cases, &answer.suite.assumptions);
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
    let limits = answer.goal.limits().map(|(index, bound)| {
        let metric = answer.goal.metrics[index];
        match bound {
            Bound::TimesCurrent(factor) => {
                format!("{} to {factor}x the current", text::label(metric))
            }
            Bound::Fixed(most) => {
                format!("{} to {}", text::label(metric), text::value(metric, most))
            }
        }
    });
    lines.push(format!(
        "The aim is least {} (--minimize).",
        text::label(answer.goal.metrics[Goal::OBJECTIVE])
    ));
    let limits = limits.collect_vec();
    lines.extend(
        limits.first().map(|_| format!("Limits hold {} (--limit).", limits.join(", and "))),
    );
    lines.extend(answer.goal.yardstick.as_ref().map(|stock| {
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
    let life = |case: &Case| match case.origin {
        Origin::Given => None,
        Origin::RollingRestart => Some(format!(
            "`{}`: each supervisor is down for {}, one node every {} (--restart-down, --restart-gap, --restart-weight).",
            case.name,
            assumed.restart_down,
            text::duration(case.setup.faults[0].stagger?.low.seconds())
        )),
        Origin::StrayCrashes => Some(format!(
            "`{}`: for a day, the workers of one node crash every {} (--crash-every, --crash-weight).",
            case.name, assumed.crash_every
        )),
    };
    lines.extend(cases.iter().filter_map(life));
    lines
}

fn effort(answer: &Answer) -> String {
    let seeds = |seeds: Seeds| format!("seeds {} to {}", seeds.first, seeds.last());
    let as_good = answer.as_good.first().map(|_| {
        let near = Share(Answer::AS_GOOD);
        format!(
            "\n\"As good\" is within {near} and within the limits, changing that setting alone."
        )
    });
    format!(
        "Tried {} of {} settings on {}, and judged the best on {}: {} runs in all.{}",
        answer.tried,
        answer.settings,
        seeds(answer.search_seeds),
        seeds(answer.fresh_seeds),
        answer.runs,
        as_good.unwrap_or_default()
    )
}

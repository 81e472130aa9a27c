//! A search's answer as a terminal shows it.

use super::assumed::assumptions;
use super::findings::{beyond_limits, findings, headline, ruled_out};
use super::instructions::instructions;
use super::steps::{days_table, steps_table};
use super::{challenger_name, label, short_key, summed};
use crate::experiment::Difference;
use crate::experiment::tune::{Answer, Goal, Verdict};
use crate::report::text::{self, lines};
use crate::scenario::format::blacklist_value;
use crate::scenario::{Share, StormYaml};
use crate::world::Metric;

/// What `flapsim tune` prints. `storm_yaml` is the file that holds the current settings.
pub fn tune_text(answer: &Answer, storm_yaml: Option<&StormYaml>) -> String {
    let other = challenger_name(answer);
    text::paragraphs([
        lines([headline(answer)]),
        lines(beyond_limits(answer).into_iter().chain(ruled_out(answer))),
        steps_table(answer),
        instructions(answer, storm_yaml),
        days_table(answer),
        "The blacklist's step in detail:\n".to_owned(),
        settings_table(answer, other),
        totals_table(answer, other),
        cases_table(answer, other),
        list("How it holds up:", findings(answer)),
        list("Assumed:", assumptions(answer)),
        effort(answer) + "\n",
    ])
}

fn list(title: &str, items: Vec<String>) -> String {
    let title = items.first().map(|_| title.to_owned());
    lines(title.into_iter().chain(items.iter().map(|item| format!("  {item}"))))
}

fn settings_table(answer: &Answer, other: &str) -> String {
    let row = |key: &str, as_good: Option<&[String]>| {
        let as_good = match as_good {
            Some([first, _, .., last]) => format!("{first} to {last}"),
            values => values.unwrap_or_default().join(", "),
        };
        let value = |blacklist| blacklist_value(blacklist, key).unwrap_or(text::NO_VALUE.into());
        [short_key(key).to_owned(), value(&answer.current), value(&answer.challenger), as_good]
    };
    let changes_strategy = answer.current.strategy != answer.challenger.strategy;
    let strategy = changes_strategy.then(|| row("blacklist.strategy", None));
    let axes = answer.grid.axes().iter().enumerate();
    let rows = axes.map(|(index, axis)| {
        row(axis.key(), answer.as_good().nth(index).map(|(_, values)| values))
    });
    let as_good = match answer.verdict {
        _ if answer.as_good().next().is_none() => "",
        Verdict::Keep => "as good as current",
        _ => "as good",
    };
    text::table(["", "current", other, as_good].map(String::from), strategy.into_iter().chain(rows))
}

fn comparison_row(name: String, metric: Metric, change: &Difference) -> Vec<String> {
    let [before, after] =
        [change.before, change.after].map(|it| text::capped_mean(metric, it, change.capped));
    vec![name, before, after, text::difference(metric, change)]
}

fn totals_table(answer: &Answer, other: &str) -> String {
    let rows = answer.totals().into_iter().map(|(metric, change)| {
        let limit = answer.limit(metric).map(|most| {
            let mark = if change.after > most * (1.0 + 1e-9) { ", not met" } else { "" };
            format!("{}{mark}", text::value(metric, most))
        });
        [comparison_row(label(answer, metric), metric, &change), vec![limit.unwrap_or_default()]]
            .concat()
    });
    let has_weights = answer.suite.cases.iter().any(|case| case.weight != 1.0);
    let total = if has_weights { "weighted total" } else { "total" };
    let header = [total, "current", other, "change (95% interval)", "limit"];
    let sums = answer.goal.metrics.iter().filter_map(|&metric| {
        Some(format!("In each scenario, {} is {}.", label(answer, metric), summed(answer, metric)?))
    });
    text::table(header.map(String::from).to_vec(), rows) + &lines(sums)
}

fn cases_table(answer: &Answer, other: &str) -> String {
    if answer.suite.cases.len() == 1 {
        return String::new();
    }
    let table = |index: usize| {
        let metric = answer.goal.metrics[index];
        let rows = answer.scenarios().map(|case| {
            [
                comparison_row(case.name, metric, &case.changes[index].1),
                vec![text::number(case.weight)],
            ]
            .concat()
        });
        let header = [&label(answer, metric), "current", other, "change (95% interval)", "weight"];
        text::table(header.map(String::from).to_vec(), rows)
    };
    [Goal::OBJECTIVE, Goal::COST].map(table).join("\n")
}

fn effort(answer: &Answer) -> String {
    let as_good = answer.as_good().next().map(|_| {
        let near = Share(Answer::AS_GOOD);
        format!(
            "\n\"As good\" is within {near} and within the limits, changing that setting alone."
        )
    });
    format!(
        "Tried {} of {} blacklists on {}, and judged the best on {}: {} runs in all.{}",
        answer.tried,
        answer.settings,
        text::seeds(answer.search_seeds),
        text::seeds(answer.fresh_seeds),
        answer.runs,
        as_good.unwrap_or_default()
    )
}

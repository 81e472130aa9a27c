//! Figures and users' text, made fit to show.

use comfy_table::{CellAlignment, LineStyle, Row, Table, TableStyle};
use itertools::Itertools;

use crate::experiment::{Difference, Interval, Sample, Seeds};
use crate::scenario::{Job, Protocol};
use crate::world::{Metric, Reading, Unit};

/// What stands for a figure that does not exist, or that the seeds cannot support.
pub const NO_VALUE: &str = "-";
/// What stands for a figure that lies beyond the end of the run.
pub const CENSORED: &str = "> horizon";
/// The columns of a terminal. The number is fixed so that output does not depend on where it goes.
const WIDTH: usize = 100;

/// A number to about three digits, with no trailing zeros: `0.04`, `2.35`, `47.1`, `1250`.
pub fn number(value: f64) -> String {
    let scale = match value.abs() {
        100.0.. => 1.0,
        10.0.. => 10.0,
        0.1.. => 100.0,
        0.01.. => 1e3,
        0.0001.. => 1e4,
        _ => 1e6,
    };
    // Adding zero turns a negative zero into a plain one.
    ((value * scale).round() / scale + 0.0).to_string()
}

/// A length of time in its two largest units: `4.5s`, `13m 20s`, `2h 5m`, `3d 4h`.
pub fn duration(seconds: f64) -> String {
    const UNITS: [(u64, char); 4] = [(86_400, 'd'), (3600, 'h'), (60, 'm'), (1, 's')];
    if seconds.abs() < 59.95 {
        return format!("{}s", number(seconds));
    }
    let sign = if seconds < 0.0 { "-" } else { "" };
    let in_units = |[(large, large_name), (small, small_name)]: [(u64, char); 2]| {
        let total = (seconds.abs() / small as f64).round() as u64 * small;
        match (total / large, total % large / small) {
            (whole, 0) => format!("{sign}{whole}{large_name}"),
            (whole, rest) => format!("{sign}{whole}{large_name} {rest}{small_name}"),
        }
    };
    let largest = UNITS[..2].iter().take_while(|(unit, _)| seconds.abs() + 0.5 < *unit as f64);
    let index = largest.count();
    in_units([UNITS[index], UNITS[index + 1]])
}

/// A share from 0 to 1 as a percentage. Only none is `0%`, and only all is `100%`.
pub fn percent(share: f64) -> String {
    match (share * 100.0).round() {
        0.0 if share != 0.0 => format!("{}%", number(share * 100.0)),
        100.0 if share < 1.0 => format!("{}%", (share * 1000.0).floor() / 10.0),
        whole => format!("{}%", whole + 0.0),
    }
}

/// A count with its noun: `1 seed`, `3 seeds`.
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `seed 7`, or `seeds 1 to 100`.
pub(super) fn seeds(seeds: Seeds) -> String {
    match seeds.count {
        1 => format!("seed {}", seeds.first),
        _ => format!("seeds {} to {}", seeds.first, seeds.last()),
    }
}

/// What was set on a scenario, to go on from its name or its seeds: `, faults.0.loss=40%`.
pub(super) fn overrides<'a>(overrides: impl IntoIterator<Item = &'a String>) -> String {
    overrides.into_iter().map(|setting| format!(", {setting}")).collect()
}

/// Which protocols some jobs use, since a finding holds for those alone.
pub(super) fn protocols<'a>(jobs: impl Iterator<Item = &'a Job>) -> &'static str {
    match jobs.map(|job| job.protocol).dedup().take(2).collect_vec()[..] {
        [] => "no jobs",
        [Protocol::Twister2] => "protocol twister2",
        [Protocol::Storm] => "protocol storm",
        _ => "protocols twister2 and storm",
    }
}

/// A metric's name in words: `wasted capacity`.
pub fn label(metric: Metric) -> String {
    metric.name().replace('_', " ")
}

/// `summed over 60 jobs`, for a time that is summed over several. `jobs` has each arm's number of
/// them, and is empty if that is not known.
pub fn summed_over(metric: Metric, jobs: impl IntoIterator<Item = usize>) -> Option<String> {
    let is_sum = metric.unit() == Unit::Seconds && metric.scope() == Metric::Downtime.scope();
    match jobs.into_iter().dedup().take(2).collect_vec()[..] {
        _ if !is_sum => None,
        [0 | 1] => None,
        [jobs] => Some(format!("summed over {jobs} jobs")),
        _ => Some("summed over each arm's jobs".to_owned()),
    }
}

/// A label in a table, with the mark of the table's [`footnote`] if that applies to it.
pub(super) fn marked(label: String, applies: bool) -> String {
    if applies { label + " *" } else { label }
}

pub(super) fn footnote(text: String) -> String {
    format!("* {text}")
}

/// A value of a metric in its unit: `13m 20s`, `2.5 slot-h`, `4.2`.
pub fn value(metric: Metric, value: f64) -> String {
    let (size, unit) = summed_unit(metric, value).unwrap_or((1.0, String::new()));
    match metric.unit() {
        Unit::Seconds => duration(value),
        _ => number(value / size) + &unit,
    }
}

/// For time summed over workers or slots, the unit that suits a value: its seconds and its name.
fn summed_unit(metric: Metric, value: f64) -> Option<(f64, String)> {
    let over = match metric.unit() {
        Unit::WorkerSeconds => "worker",
        Unit::SlotSeconds => "slot",
        Unit::Seconds | Unit::Count => return None,
    };
    let (size, name) = match value.abs() {
        0.0 => return None,
        3600.0.. => (3600.0, "h"),
        60.0.. => (60.0, "min"),
        _ => (1.0, "s"),
    };
    Some((size, format!(" {over}-{name}")))
}

/// One run's value of a metric.
pub fn reading(metric: Metric, reading: Reading) -> String {
    if reading.censored { CENSORED.to_owned() } else { value(metric, reading.value) }
}

/// A sample's mean. With censored runs it is the capped mean, marked as a lower bound.
pub fn mean(metric: Metric, sample: &Sample) -> String {
    match sample.censored() {
        all @ 1.. if all == sample.len() => CENSORED.to_owned(),
        censored => capped_mean(metric, sample.capped_mean(), censored > 0),
    }
}

/// A mean, marked as a lower bound if it counts censored runs.
pub(super) fn capped_mean(metric: Metric, mean: f64, is_capped: bool) -> String {
    format!("{}{}", if is_capped { "> " } else { "" }, value(metric, mean))
}

/// A sample's quantile, or why it has none.
pub fn quantile(metric: Metric, sample: &Sample, quantile: f64) -> String {
    match sample.quantile(quantile) {
        Some(known) => value(metric, known),
        None if sample.len() < Sample::runs_needed(quantile) => NO_VALUE.to_owned(),
        None => CENSORED.to_owned(),
    }
}

/// A change in a metric, with its sign: `+3m 5s`.
pub fn change(metric: Metric, by: f64) -> String {
    signed(by, value(metric, by))
}

/// Puts a plus before the text of a rise.
pub(super) fn signed(by: f64, text: String) -> String {
    if by > 0.0 { format!("+{text}") } else { text }
}

/// An interval of values: `12m to 15m`.
pub fn interval(metric: Metric, interval: Interval) -> String {
    format!("{} to {}", value(metric, interval.low), value(metric, interval.high))
}

/// `95% interval of the change -17m to -13m`.
pub(super) fn change_interval(metric: Metric, interval: Interval) -> String {
    let [low, high] = [interval.low, interval.high].map(|end| change(metric, end));
    format!("95% interval of the change {low} to {high}")
}

/// A paired difference with its interval: `-38m (-41m to -35m)`.
pub fn difference(metric: Metric, difference: &Difference) -> String {
    let mean = change(metric, difference.mean);
    let end = |by: f64| match summed_unit(metric, difference.mean) {
        Some((size, _)) => signed(by, number(by / size)),
        None => change(metric, by),
    };
    match difference.ci95 {
        Some(Interval { low, high }) if low < high => {
            format!("{mean} ({} to {})", end(low), end(high))
        }
        _ => mean,
    }
}

/// Users' text on one line, with the characters that could steer a terminal, reorder a line or
/// break XML spelt out as escapes.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders || matches!(character, '\u{fffe}' | '\u{ffff}') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Each line made printable, and ended.
pub(super) fn lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| printable(line.as_ref()) + "\n").collect()
}

/// Those blocks of lines that have any, with an empty line between them.
pub(super) fn paragraphs(blocks: impl IntoIterator<Item = String>) -> String {
    blocks.into_iter().filter(|block| !block.is_empty()).join("\n")
}

/// Users' text as a CSV cell that no spreadsheet takes for a formula.
pub fn csv_cell(text: &str) -> String {
    let text = printable(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text }
}

/// A table for a terminal: the first column to the left, the rest to the right.
pub fn table<R: IntoIterator<Item = String>>(
    header: R,
    rows: impl IntoIterator<Item = R>,
) -> String {
    let cells = |row: R| Row::from(row.into_iter().map(|cell| printable(&cell)));
    let mut table = Table::new();
    table.load_style(TableStyle::new().header_separator(LineStyle::none().fill('-')));
    table.set_header(cells(header)).add_rows(rows.into_iter().map(cells));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 0 } else { 3 }, 0));
        column.set_cell_alignment(if index == 0 {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    table.trim_fmt() + "\n"
}

/// A table for a terminal, in as many parts as it takes to fit. Each repeats the first `keys`
/// columns.
pub(super) fn split_table(header: &[String], rows: &[Vec<String>], keys: usize) -> String {
    let part = |from: usize, to: usize| {
        let cells = |row: &[String]| [&row[..keys], &row[from..to]].concat();
        table(cells(header), rows.iter().map(|row| cells(row)))
    };
    // The second line is the rule under the header, which spans the table.
    let fits = |part: String| part.lines().nth(1).is_some_and(|rule| rule.len() <= WIDTH);
    let (mut parts, mut from) = (Vec::new(), keys);
    while from < header.len() {
        let to = (from + 2..=header.len()).take_while(|&to| fits(part(from, to))).last();
        let to = to.unwrap_or(from + 1);
        parts.push(part(from, to));
        from = to;
    }
    paragraphs(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_to_their_two_largest_units() {
        let seconds = [0.0, 4.5, 59.96, 800.0, -800.0, 3599.7, 7500.0, 86_399.0, 273_600.0];
        let shown = ["0s", "4.5s", "1m", "13m 20s", "-13m 20s", "1h", "2h 5m", "24h", "3d 4h"];
        assert_eq!(seconds.map(duration), shown);
    }

    #[test]
    fn a_share_never_rounds_to_none_or_all() {
        assert_eq!(
            [0.0, 0.002, 0.5, 0.9996, 1.0].map(percent),
            ["0%", "0.2%", "50%", "99.9%", "100%"]
        );
    }

    #[test]
    fn only_a_time_that_is_summed_over_several_jobs_says_so() {
        assert_eq!(summed_over(Metric::Downtime, [60, 60]).unwrap(), "summed over 60 jobs");
        assert_eq!(summed_over(Metric::LostWork, [1, 2]).unwrap(), "summed over each arm's jobs");
        assert_eq!(summed_over(Metric::Downtime, [1, 1]), None);
        for metric in [Metric::PeakLag, Metric::Restarts, Metric::SupervisorAbsence] {
            assert_eq!(summed_over(metric, [60]), None);
        }
    }

    #[test]
    fn a_wide_table_is_split_and_keeps_its_keys() {
        // With 3 spaces before each further column, the first three take exactly 100.
        let header = [("k", 4), ("a", 45), ("b", 45), ("c", 1), ("d", 200)];
        let table = split_table(&header.map(|(name, width)| name.repeat(width)), &[], 1);
        let headers = table.lines().filter(|line| line.starts_with("kkkk"));
        assert_eq!(headers.map(str::len).collect_vec(), [100, 8, 207]);
    }

    #[test]
    fn control_characters_and_formulas_stay_text() {
        assert_eq!(printable("a\u{1b}[2J\nb é"), "a\\u{1b}[2J\\nb é");
        assert_eq!(["=cmd()", "node-1"].map(csv_cell), ["'=cmd()", "node-1"]);
    }
}

//! The tables of a run, in words that every format shares.

use std::iter::once;

use itertools::Itertools;

use crate::experiment::{ArmResults, Results, Sample, Varied};
use crate::metrics::Metric::{self, *};
use crate::metrics::Statistic::{self, *};
use crate::report::text::{self, NO_VALUE};

/// More faults than this are listed in the JSON alone.
const MAX_FAULT_ROWS: usize = 12;

/// Plain text in rows. The first column names the row, and the others hold figures.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// What the table shows.
    pub title: String,
    /// The columns' names.
    pub header: Vec<String>,
    /// The cells, as many in each row as in the header.
    pub rows: Vec<Vec<String>>,
}

#[derive(Clone, Copy)]
struct Row(Metric, Statistic);

impl Row {
    fn all() -> impl Iterator<Item = Self> {
        let rows = |&metric: &Metric| metric.statistics().iter().map(move |&it| Self(metric, it));
        Metric::ALL.iter().flat_map(rows)
    }

    fn label(self, results: &Results) -> String {
        let Self(metric, statistic) = self;
        let statistic = match statistic {
            Known(label) | NonZero(label) => return label.to_owned(),
            Mean if samples(results, metric).any(|sample| sample.censored() > 0) => "capped mean",
            Mean | MeanIfAny => "mean",
            Median => "median",
            P95 => "p95",
        };
        format!("{}, {statistic}", text::label(metric))
    }

    fn cell(self, arm: &ArmResults) -> Option<String> {
        let Self(metric, statistic) = self;
        let sample = arm.sample(metric)?;
        let share = |runs: usize| text::percent(runs as f64 / sample.len() as f64);
        Some(match statistic {
            _ if metric == FirstBan && arm.sample(Bans)?.non_zero() == 0 => return None,
            Known(_) => share(sample.len() - sample.censored()),
            NonZero(_) => share(sample.non_zero()),
            Mean | MeanIfAny => text::mean(metric, sample),
            Median => text::quantile(metric, sample, 0.5),
            P95 => text::quantile(metric, sample, 0.95),
        })
    }

    fn change(self, arm: &ArmResults, reference: &ArmResults) -> Option<String> {
        let Self(metric, Mean | MeanIfAny) = self else { return None };
        Some(text::difference(metric, &arm.compared_with(reference, metric)?))
    }

    fn says_something(self, results: &Results) -> bool {
        match self {
            Self(metric, MeanIfAny) => samples(results, metric).any(|sample| sample.non_zero() > 0),
            _ => results.arms.iter().any(|arm| self.cell(arm).is_some_and(|cell| cell != NO_VALUE)),
        }
    }
}

fn samples(results: &Results, metric: Metric) -> impl Iterator<Item = &Sample> {
    results.arms.iter().filter_map(move |arm| arm.sample(metric))
}

fn row(label: impl Into<String>, cells: impl Iterator<Item = Option<String>>) -> Vec<String> {
    once(label.into()).chain(cells.map(|cell| cell.unwrap_or_else(|| NO_VALUE.into()))).collect()
}

fn arm_names<'a>(first: &str, arms: impl IntoIterator<Item = &'a ArmResults>) -> Vec<String> {
    row(first, arms.into_iter().map(|arm| Some(arm.name.clone())))
}

/// The metrics of each arm, then whichever of these apply: several arms' changes, convergence
/// from each fault, and observed figures beside the simulated range.
pub fn tables(results: &Results) -> Vec<Table> {
    let rows = Row::all().filter(|line| line.says_something(results)).collect_vec();
    let tables =
        [metrics(results, &rows), changes(results, &rows), faults(results), observed(results)];
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

fn change_heading(results: &Results) -> &'static str {
    if results.seeds.count > 1 { "change (95% interval)" } else { "change" }
}

fn metrics(results: &Results, rows: &[Row]) -> Table {
    let rival = results.rivals().exactly_one().ok();
    let mut header = arm_names("", &results.arms);
    header.extend(rival.map(|_| change_heading(results).to_owned()));
    let rows = rows.iter().map(|line| {
        let change = rival.map(|arm| line.change(arm, results.reference()).or(Some(String::new())));
        row(line.label(results), results.arms.iter().map(|arm| line.cell(arm)).chain(change))
    });
    Table { title: "Results".into(), header, rows: rows.collect() }
}

fn changes(results: &Results, rows: &[Row]) -> Table {
    let reference = results.reference();
    let is_main =
        |line: &&Row| matches!(line, Row(Convergence | Downtime | Exposure | WastedCapacity, Mean));
    let rows = rows.iter().filter(is_main).filter(|_| results.arms.len() > 2).map(|line| {
        row(line.label(results), results.rivals().map(|arm| line.change(arm, reference)))
    });
    Table {
        title: format!("Against `{}`: {}", reference.name, change_heading(results)),
        header: arm_names("", results.rivals()),
        rows: rows.collect(),
    }
}

fn faults(results: &Results) -> Table {
    let with_jobs = results.arms.iter().filter(|arm| arm.sample(Convergence).is_some());
    let started = with_jobs.flat_map(ArmResults::faults).map(|(index, _)| index);
    let started = started.sorted().dedup().collect_vec();
    let shown = if started.len() > 1 { started.len().min(MAX_FAULT_ROWS) } else { 0 };
    let rows = started[..shown].iter().map(|&index| {
        let cell = |arm: &ArmResults| {
            let (_, fault) = arm.faults().find(|(other, _)| *other == index)?;
            let median = text::quantile(Convergence, &fault.convergence, 0.5);
            Some(format!("{median} (from {})", text::duration(fault.start)))
                .filter(|_| !fault.convergence.is_empty())
        };
        row(format!("faults.{index}"), results.arms.iter().map(cell))
    });
    let mut title = "Median convergence from the start of each fault".to_owned();
    if shown < started.len() {
        title += &format!(" (the first {shown} of {}; the JSON has all)", started.len());
    }
    Table { title, header: arm_names("", &results.arms), rows: rows.collect() }
}

fn observed(results: &Results) -> Table {
    let rows = results.observed().map(|(metric, observed)| {
        let cell = |arm: &ArmResults| {
            let sample = arm.sample(metric)?;
            let [low, high] = sample.central_range().map(|end| text::reading(metric, end));
            let fit = if sample.could_give(observed) { "inside" } else { "outside" };
            Some(format!("{fit} {low} to {high}"))
        };
        let cells = once(Some(text::value(metric, observed))).chain(results.arms.iter().map(cell));
        row(text::label(metric), cells)
    });
    let mut header = arm_names("", &results.arms);
    header.insert(1, "observed".into());
    let few = (results.seeds.count as usize) < Sample::runs_needed(0.025);
    let range = if few { "whole range" } else { "central 95%" };
    Table {
        title: format!("Observed, against the {range} of the runs"),
        header,
        rows: rows.collect(),
    }
}

/// A row for each value of a varied setting.
pub fn varied_table(varied: &Varied) -> Table {
    let first = &varied.points[0].1;
    let headline = first.reference().headline();
    let columns = [Row(headline, Mean), Row(Convergence, Median), Row(WastedCapacity, Mean)];
    let columns = columns.into_iter().filter(|column| column.says_something(first)).collect_vec();
    let mut header = row(&varied.key, columns.iter().map(|column| Some(column.label(first))));
    header.insert(1, "arm".into());
    let rows = varied.points.iter().flat_map(|(value, results)| {
        results.arms.iter().map(|arm| {
            let cells = columns.iter().map(|column| column.cell(arm));
            row(value.as_str(), once(Some(arm.name.clone())).chain(cells))
        })
    });
    Table { title: format!("Varying {}", varied.key), header, rows: rows.collect() }
}

//! The tables of a run, in words that every format shares.

use std::iter::once;

use itertools::Itertools;

use super::guesses;
use crate::experiment::observed::{Basis, Counterpart};
use crate::experiment::{ArmResults, Results, Sample, Varied};
use crate::metrics::Metric::{self, *};
use crate::metrics::Statistic::{self, *};
use crate::report::text::{self, NO_VALUE};

/// More faults than this are listed in the JSON alone.
const MAX_FAULT_ROWS: usize = 12;

/// Plain text in rows. The first columns name the row, and the others hold figures.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// What the table shows.
    pub title: String,
    /// The columns' names.
    pub header: Vec<String>,
    /// The cells, as many in each row as in the header.
    pub rows: Vec<Vec<String>>,
    /// How many columns name the row.
    pub keys: usize,
    /// The lines under the table.
    pub notes: Vec<String>,
}

impl Table {
    pub fn new(title: String, header: Vec<String>, rows: Vec<Vec<String>>) -> Self {
        Self { title, header, rows, keys: 1, notes: Vec::new() }
    }

    /// Adds the footnote on summed times, if any of the table's metrics is one.
    fn with_footnote(mut self, jobs: &[usize], mut metrics: impl Iterator<Item = Metric>) -> Self {
        let summed = metrics.find_map(|metric| text::summed_over(metric, jobs.iter().copied()));
        self.notes.splice(..0, summed.map(text::footnote));
        self
    }
}

/// The number of jobs in each arm that has any.
fn job_counts<'a>(arms: impl IntoIterator<Item = &'a ArmResults>) -> Vec<usize> {
    arms.into_iter().map(|arm| arm.setup.jobs.len()).filter(|&jobs| jobs > 0).collect()
}

fn marked(label: String, metric: Metric, jobs: &[usize]) -> String {
    text::marked(label, text::summed_over(metric, jobs.iter().copied()).is_some())
}

#[derive(Clone, Copy)]
struct Row(Metric, Statistic);

impl Row {
    /// The rows that decide between arms: what the jobs get done, and then what that costs.
    fn main(has_jobs: bool) -> Vec<Self> {
        let outcomes: &[_] = if has_jobs {
            &[Downtime, WeightedDowntime, LostThroughput, FailedJobs, Convergence, Restarts]
        } else {
            &[SupervisorExpiries, SupervisorAbsence]
        };
        let rows = |&metric: &Metric| {
            let shown = if metric == Convergence { 2 } else { 1 };
            Self::all().filter(move |row| row.0 == metric).take(shown)
        };
        outcomes.iter().chain(&[Bans, WastedCapacity]).flat_map(rows).collect()
    }

    fn all() -> impl Iterator<Item = Self> {
        let rows = |&metric: &Metric| {
            let statistics = if metric == WeightedDowntime { &[Mean] } else { metric.statistics() };
            statistics.iter().map(move |&it| Self(metric, it))
        };
        Metric::ALL.iter().flat_map(rows)
    }

    fn label(self, results: &Results, jobs: &[usize]) -> String {
        let Self(metric, statistic) = self;
        let statistic = match statistic {
            Known(label) | NonZero(label) => return label.to_owned(),
            Mean if samples(results, metric).any(|sample| sample.censored() > 0) => "capped mean",
            Mean | MeanIfAny => "mean",
            Median => "median",
            P95 => "p95",
        };
        marked(format!("{}, {statistic}", text::label(metric)), metric, jobs)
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
            Self(WeightedDowntime, _) => {
                results.arms.iter().flat_map(|arm| &arm.setup.jobs).any(|job| job.weight != 1.0)
            }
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

/// The metrics of each arm, then whichever of these apply: several arms' changes, those at
/// other traffic, convergence from each fault, and observed figures beside the simulated range.
pub fn tables(results: &Results) -> Vec<Table> {
    tables_of(results, Row::all())
}

/// The same tables, with only the main metrics in the first.
pub(super) fn short_tables(results: &Results, has_jobs: bool) -> Vec<Table> {
    tables_of(results, Row::main(has_jobs))
}

fn tables_of(results: &Results, rows: impl IntoIterator<Item = Row>) -> Vec<Table> {
    let rows = rows.into_iter().filter(|line| line.says_something(results)).collect_vec();
    let jobs = job_counts(&results.arms);
    let tables = [
        metrics(results, &rows, &jobs),
        changes(results, &jobs),
        guesses::table(results),
        faults(results),
        observed(results, &jobs),
    ];
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

fn change_heading(results: &Results) -> &'static str {
    if results.seeds.count > 1 { "change (95% interval)" } else { "change" }
}

fn metrics(results: &Results, lines: &[Row], jobs: &[usize]) -> Table {
    let rival = results.rivals().exactly_one().ok();
    let mut header = arm_names("", &results.arms);
    header.extend(rival.map(|_| change_heading(results).to_owned()));
    let rows = lines.iter().map(|line| {
        let change = rival.map(|arm| line.change(arm, results.reference()).or(Some(String::new())));
        row(line.label(results, jobs), results.arms.iter().map(|arm| line.cell(arm)).chain(change))
    });
    Table::new("Results".into(), header, rows.collect())
        .with_footnote(jobs, lines.iter().map(|line| line.0))
}

fn changes(results: &Results, jobs: &[usize]) -> Table {
    const MAIN: [Metric; 7] = [
        Convergence,
        Downtime,
        WeightedDowntime,
        LostThroughput,
        Exposure,
        Reassignments,
        WastedCapacity,
    ];
    let reference = results.reference();
    let is_shown = |it: &Row| it.1 == Mean && MAIN.contains(&it.0) && it.says_something(results);
    let columns = Row::all().filter(is_shown).collect_vec();
    let rivals = results.rivals().filter(|_| results.arms.len() > 2);
    let rows = rivals.map(|arm| row(&arm.name, columns.iter().map(|it| it.change(arm, reference))));
    let title = format!("Against `{}`: {}", reference.name, change_heading(results));
    let header = row("", columns.iter().map(|column| Some(column.label(results, jobs))));
    Table::new(title, header, rows.collect())
        .with_footnote(jobs, columns.iter().map(|column| column.0))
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
            (!fault.convergence.is_empty())
                .then(|| format!("{median} (from {})", text::duration(fault.start)))
        };
        row(format!("faults.{index}"), results.arms.iter().map(cell))
    });
    let mut title = "Median convergence from the start of each fault".to_owned();
    if shown < started.len() {
        title += &format!(" (the first {shown} of {}; the JSON has all)", started.len());
    }
    Table::new(title, arm_names("", &results.arms), rows.collect())
}

fn observed(results: &Results, jobs: &[usize]) -> Table {
    let mut notes = Vec::new();
    let rows = results.observed().map(|(key, observed)| {
        let counterparts = results.arms.iter().map(|arm| Counterpart::of(arm, key)).collect_vec();
        notes.extend(counterparts.iter().flatten().filter_map(|it| observed_note(key, it)));
        let cell = |counterpart: &Option<Counterpart>| {
            let Counterpart { metric, sample, .. } = (*counterpart)?;
            let [low, high] = sample.central_range().map(|end| text::reading(metric, end));
            let fit = if sample.could_give(observed) { "inside" } else { "outside" };
            Some(format!("{fit} {low} to {high}"))
        };
        let metric = counterparts.iter().flatten().next().map_or(key, |it| it.metric);
        let cells = once(Some(text::value(key, observed))).chain(counterparts.iter().map(cell));
        row(marked(text::label(metric), metric, jobs), cells)
    });
    let rows = rows.collect();
    let mut header = arm_names("", &results.arms);
    header.insert(1, "observed".into());
    let few = (results.seeds.count as usize) < Sample::runs_needed(0.025);
    let range = if few { "whole range" } else { "central 95%" };
    let title = format!("Observed, against the {range} of the runs");
    Table { title, header, rows, keys: 2, notes: notes.into_iter().unique().collect() }
        .with_footnote(jobs, results.observed().map(|(metric, _)| metric))
}

fn observed_note(key: Metric, counterpart: &Counterpart) -> Option<String> {
    let how = match counterpart.basis {
        Basis::Runs if counterpart.metric == key => return None,
        Basis::Runs => format!("is compared with {}", text::label(counterpart.metric)),
        Basis::WithoutTraffic => {
            format!(
                "is compared with {} at `traffic: 0`",
                text::count(counterpart.sample.len(), "run")
            )
        }
        Basis::CountsSlowJobs => "is not like these runs, which count slow jobs too".to_owned(),
    };
    Some(format!("A log shows only missing workers, so `observed.{}` {how}.", key.name()))
}

/// A row for each value of a varied setting.
pub fn varied_table(varied: &Varied) -> Table {
    let first = &varied.points[0].1;
    let headline = first.reference().headline();
    let columns = [Row(headline, Mean), Row(Convergence, Median), Row(WastedCapacity, Mean)];
    let columns = columns.into_iter().filter(|column| column.says_something(first)).collect_vec();
    let jobs = job_counts(varied.points.iter().flat_map(|(_, results)| &results.arms));
    let mut header = row(&varied.key, columns.iter().map(|it| Some(it.label(first, &jobs))));
    header.insert(1, "arm".into());
    let rows = varied.points.iter().flat_map(|(value, results)| {
        results.arms.iter().map(|arm| {
            let cells = columns.iter().map(|column| column.cell(arm));
            row(value.as_str(), once(Some(arm.name.clone())).chain(cells))
        })
    });
    let mut table = Table::new(format!("Varying {}", varied.key), header, rows.collect());
    let samples = |results: &'_ Results| {
        let all = results.arms.iter().cartesian_product(Metric::ALL);
        all.map(|(arm, &metric)| arm.sample(metric).cloned()).collect_vec()
    };
    if varied.points.len() > 1 && varied.points.iter().map(|(_, it)| samples(it)).all_equal() {
        table.notes.push("Every value gives the very same runs. Check that the key reaches the jobs: their own keys override it, and Storm's timeouts need `protocol: storm`.".to_owned());
    }
    Table { keys: 2, ..table }.with_footnote(&jobs, columns.iter().map(|column| column.0))
}

//! A sweep's results, streamed point by point. Times in its files are in seconds.

mod charts;

use std::io::{self, Write};

use itertools::Itertools;
use serde_json::{Value, json};

pub use charts::sweep_charts;

use crate::experiment::sweep::{ArmSummary, Finished, PointSummary};
use crate::experiment::{Axis, Summary};
use crate::report::text::{self, csv_cell, printable};
use crate::report::{JSON_FORMAT, VERSION};
use crate::scenario::Scenario;
use crate::world::Metric;

/// A terminal shows this many points.
const SHOWN: usize = 40;

/// `sweep.csv`: a row for each point, arm and metric. A figure that the runs leave open is empty.
pub fn sweep_csv(sweep: Finished<'_>, out: &mut dyn Write) -> io::Result<()> {
    let grid = &sweep.plan.grid;
    let mut csv = csv::Writer::from_writer(out);
    let keys = grid.axes().iter().map(|axis| csv_cell(axis.key())).collect_vec();
    let figures = ["mean", "ci95_low", "ci95_high", "p50", "p95", "min", "max", "capped_mean"];
    csv.serialize((keys, "arm", "metric", "runs", "censored", figures))?;
    for record in sweep.records() {
        let record = record?;
        let values = grid.values(record.point).map(csv_cell).collect_vec();
        for (arm, &metric) in record.arms.iter().cartesian_product(Metric::ALL) {
            let Some(it) = arm.summary(metric) else { continue };
            let (low, high) = it.ci95.map(|interval| (interval.low, interval.high)).unzip();
            let figures = [it.mean, low, high, it.p50, it.p95, it.min, it.max, it.capped_mean];
            let figures = figures.map(|figure| figure.map(|value| value.to_string()));
            csv.serialize((
                &values,
                csv_cell(&arm.name),
                metric.name(),
                arm.runs,
                it.censored,
                figures,
            ))?;
        }
    }
    csv.flush()
}

/// `sweep.json`, and what `--json` prints: one document, with each point on a line.
pub fn sweep_json(sweep: Finished<'_>, out: &mut dyn Write) -> io::Result<()> {
    let plan = sweep.plan;
    let head = json!({
        "format": JSON_FORMAT,
        "version": VERSION,
        "model_version": plan.model_version,
        "scenario": plan.scenario,
        "overrides": plan.overrides,
        "approximate": plan.approximate,
        "seeds": plan.seeds,
        "vary": plan.grid,
    });
    let arm = |arm: &ArmSummary| {
        let metrics =
            Value::from_iter(Metric::ALL.iter().map(|&it| (it.name(), json!(arm.summary(it)))));
        (
            arm.name.clone(),
            json!({ "runs": arm.runs, "converged": arm.converged, "metrics": metrics }),
        )
    };
    let head = head.to_string();
    write!(out, "{},\"points\":[", &head[..head.len() - 1])?;
    for record in sweep.records() {
        let PointSummary { point, arms } = record?;
        let values =
            Value::from_iter(plan.grid.axes().iter().map(Axis::key).zip(plan.grid.values(point)));
        let entry = json!({ "values": values, "arms": Value::from_iter(arms.iter().map(arm)) });
        write!(out, "{}\n{entry}", if point == 0 { "" } else { "," })?;
    }
    writeln!(out, "\n]}}")
}

/// What `flapsim sweep` prints: the means of the first points. No metrics stands for the usual ones.
pub fn sweep_text(sweep: Finished<'_>, metrics: &[Metric]) -> io::Result<String> {
    let (plan, metrics) = (sweep.plan, shown_metrics(sweep, metrics)?);
    let keys = plan.grid.axes().iter().map(|axis| axis.key().to_owned());
    let keys = keys.chain(["arm".to_owned()]).collect_vec();
    // A journal does not hold the number of jobs.
    let summed = |&metric: &Metric| text::summed_over(metric, []);
    let labels = metrics.iter().map(|it| text::marked(text::label(*it), summed(it).is_some()));
    let header = keys.iter().cloned().chain(labels).collect_vec();
    let footnote = text::lines(metrics.iter().find_map(summed).map(text::footnote));
    let mut rows = Vec::new();
    for record in sweep.records().take(SHOWN) {
        let record = record?;
        for arm in &record.arms {
            let names =
                plan.grid.values(record.point).chain([arm.name.as_str()]).map(str::to_owned);
            let mean = |&metric: &Metric| {
                arm.summary(metric).map_or(text::NO_VALUE.into(), |it| mean(metric, it))
            };
            rows.push(names.chain(metrics.iter().map(mean)).collect_vec());
        }
    }
    let more = match plan.grid.points().saturating_sub(SHOWN) {
        0 => String::new(),
        more => format!("and {} more in sweep.csv\n", text::count(more, "point")),
    };
    let note = Scenario::approximation_note(&plan.approximate)
        .map(|note| format!("\n{}\n", printable(&note)));
    let note = note.unwrap_or_default();
    Ok(format!(
        "{}\n\n{}{more}{footnote}{note}",
        printable(&subject(sweep)),
        text::split_table(&header, &rows, keys.len())
    ))
}

/// `bad-switch: means of 100 seeds`.
fn subject(sweep: Finished<'_>) -> String {
    let plan = sweep.plan;
    let seeds = match plan.grid.axes().iter().any(|axis| axis.key() == "seeds") {
        true => "each point's seeds".to_owned(),
        false => text::count(plan.seeds.count as usize, "seed"),
    };
    let model = plan.other_model().map(|it| format!(" on model version {it}")).unwrap_or_default();
    format!("{}: means of {seeds}{model}{}", plan.scenario, text::overrides(&plan.overrides))
}

fn mean(metric: Metric, summary: Summary) -> String {
    text::capped_mean(metric, summary.capped_mean.unwrap_or_default(), summary.censored > 0)
}

fn shown_metrics(sweep: Finished<'_>, chosen: &[Metric]) -> io::Result<Vec<Metric>> {
    use Metric::*;
    let first = sweep.records().next().transpose()?;
    let has_jobs = first.iter().flat_map(|record| &record.arms).any(|arm| arm.converged.is_some());
    Ok(match chosen {
        [] if has_jobs => vec![Downtime, Convergence, WastedCapacity],
        [] => vec![SupervisorAbsence, Bans, WastedCapacity],
        chosen => chosen.to_vec(),
    })
}

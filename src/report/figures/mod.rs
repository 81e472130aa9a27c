//! The charts of a run.

mod bins;
mod convergence;
mod fault_rows;
mod history;
mod means;
mod throughput;
mod timeline;

use itertools::Itertools;

use super::chart::Chart;
use super::text;
use crate::experiment::{ArmResults, Results, RunError, Varied};
use crate::world::{Metric, Unit};

/// A chart with panels for each arm shows no more arms than this.
const MAX_ARMS: usize = 8;
/// A tooltip covers at least this width, which is enough for a finger.
const TOOLTIP_WIDTH: i32 = 22;

/// Every chart that applies: `throughput`, `convergence` and `cost` need jobs, and `vary` a varied
/// setting. For `throughput` and `timeline` it runs some seeds of each arm again, unless their
/// observations [were kept](crate::experiment::Experiment::keep_observations).
pub fn charts(results: &Results, varied: Option<&Varied>) -> Result<Vec<Chart>, RunError> {
    let charts = [
        throughput::Throughput::of(results)?.map(|figure| Chart::new("throughput", vec![figure])),
        convergence::plot(results).map(|plot| Chart::new("convergence", vec![plot])),
        means::cost(results).map(|plot| Chart::new("cost", vec![plot])),
        varied.map(means::varied),
        Some(Chart::new("timeline", vec![timeline::Timeline::of(results)?])),
    ];
    Ok(charts.into_iter().flatten().collect())
}

/// What follows a metric's name if it is a time summed over jobs: `, summed over 60 jobs`. `jobs`
/// holds the number in each setup that is shown; if they differ or are unknown, none is given.
pub(super) fn summed_over(metric: Metric, jobs: impl IntoIterator<Item = usize>) -> String {
    let is_summed = metric.unit() == Unit::Seconds && metric.scope() == Metric::Downtime.scope();
    match jobs.into_iter().all_equal_value() {
        _ if !is_summed => String::new(),
        Ok(0 | 1) => String::new(),
        Ok(jobs) => format!(", summed over {jobs} jobs"),
        Err(_) => ", summed over jobs".into(),
    }
}

/// The arms that get panels, with a note if some do not.
fn first_arms<'a>(results: &'a Results, notes: &mut Vec<String>) -> &'a [ArmResults] {
    if results.arms.len() > MAX_ARMS {
        notes.push(format!("It shows the first {MAX_ARMS} of {} arms.", results.arms.len()));
    }
    &results.arms[..results.arms.len().min(MAX_ARMS)]
}

fn background_note(arms: &[ArmResults]) -> Option<String> {
    let mut faults = arms.iter().flat_map(|arm| &arm.setup.faults);
    faults.any(|fault| fault.background).then(|| "Background faults are not shaded.".into())
}

/// What a chart that is pasted elsewhere must say about where it came from.
fn origin(results: &Results, seeds: &str) -> String {
    format!("{}{}, {seeds}", results.scenario.name, text::overrides(results.replay.overrides()))
}

fn all_seeds(results: &Results) -> String {
    origin(results, &text::count(results.seeds.count as usize, "seed"))
}

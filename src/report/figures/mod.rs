//! The charts of a run.

mod convergence;
mod history;
mod means;
mod timeline;

use super::chart::Chart;
use super::text;
use crate::experiment::{Results, RunError, Varied};

/// Every chart that applies: `convergence` and `cost` need jobs, and `vary` a varied setting. For
/// `timeline` it runs the typical seed of each arm again, unless its observations
/// [were kept](crate::experiment::Experiment::keep_observations).
pub fn charts(results: &Results, varied: Option<&Varied>) -> Result<Vec<Chart>, RunError> {
    let charts = [
        convergence::plot(results).map(|plot| Chart::new("convergence", vec![plot])),
        means::cost(results).map(|plot| Chart::new("cost", vec![plot])),
        varied.map(means::varied),
        Some(Chart::new("timeline", vec![timeline::Timeline::of(results)?])),
    ];
    Ok(charts.into_iter().flatten().collect())
}

/// What a chart that is pasted elsewhere must say about where it came from.
fn origin(results: &Results, seeds: &str) -> String {
    format!("{}{}, {seeds}", results.scenario.name, text::overrides(results.replay.overrides()))
}

fn all_seeds(results: &Results) -> String {
    origin(results, &text::count(results.seeds.count as usize, "seed"))
}

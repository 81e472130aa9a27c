//! Checks as JSON. Times are in seconds, and shares run from 0 to 1.

use serde_json::{Value, json};

use super::check_notes;
use crate::experiment::Checked;
use crate::experiment::check::{Bound, Comparison, Measure, Trend};
use crate::report::json_document;

/// What `flapsim check --json` prints.
pub fn check_json(checks: &[Checked]) -> String {
    let scenarios = checks.iter().map(|checked| {
        json!({
            "scenario": checked.scenario,
            "passed": checked.failures() == 0,
            "approximate": checked.approximate,
            "expect": Value::from_iter(checked.bounds.iter().map(bound_json)),
            "baseline": comparisons(checked, false),
            "ordinary_days": comparisons(checked, true),
            "min_effect": checked.threshold.min_effect,
            "changed": checked.changed,
            "rerun_from_model_version": checked.rerun.map(|rerun| rerun.model_version),
            "notes": check_notes(checked),
        })
    });
    let document = json!({
        "passed": checks.iter().all(|checked| checked.failures() == 0),
        "scenarios": Value::from_iter(scenarios),
    });
    json_document(document)
}

fn comparisons(checked: &Checked, on_days: bool) -> Value {
    checked
        .comparisons
        .iter()
        .filter(|it| it.day.is_some() == on_days)
        .map(comparison_json)
        .collect()
}

fn bound_json(bound: &Bound) -> Value {
    json!({
        "line": bound.line,
        "passed": bound.miss.is_none(),
        "reason": bound.miss,
        "values": Value::from_iter(bound.figures.iter().map(|(figure, value)| (&figure.name, *value))),
        "replay": bound.replay,
    })
}

fn comparison_json(comparison: &Comparison) -> Value {
    let (metric, figures) = match comparison.measure {
        Measure::Mean(metric, shift) => {
            let figures = json!({
                "before": shift.difference.before,
                "after": shift.difference.after,
                "change": shift.difference.mean,
                "interval": shift.interval,
                "confidence": shift.confidence,
                "capped": shift.difference.capped,
                "detectable": shift.detectable,
            });
            (metric.name(), figures)
        }
        Measure::Censored { unconverged, unsettled } => {
            ("censored", json!({ "unconverged": unconverged, "unsettled": unsettled }))
        }
    };
    json!({
        "arm": comparison.arm,
        "day": comparison.day,
        "metric": metric,
        "passed": comparison.trend != Trend::Worse,
        "trend": comparison.trend,
        "values": figures,
        "replay": comparison.replay,
    })
}

//! A run as JSON. Times are in seconds, and shares run from 0 to 1.

use serde_json::{Value, json};

use super::{notes, verdict};
use crate::experiment::{ArmResults, Results, Sample, Varied};
use crate::report::json_document;
use crate::world::Metric;

/// What `flapsim run --json` prints, and `summary.json` holds.
pub fn run_json(results: &Results, varied: Option<&Varied>) -> String {
    let mut document = json!({
        "scenario": results.scenario.name,
        "description": results.scenario.description,
        "overrides": results.replay.overrides(),
        "seeds": results.seeds,
        "verdict": verdict(results).join(" "),
        "notes": notes(results),
        "reference": results.reference().name,
        "arms": arms(results),
        "comparisons": comparisons(results),
    });
    if let Some(Varied { key, points }) = varied {
        let point = |(value, results): &(String, Results)| {
            let (arms, comparisons) = (arms(results), comparisons(results));
            json!({ "value": value, "arms": arms, "comparisons": comparisons })
        };
        document["vary"] =
            json!({ "key": key, "points": Value::from_iter(points.iter().map(point)) });
    }
    json_document(document)
}

fn by_metric(entry: impl Fn(Metric) -> Value) -> Value {
    Metric::ALL.iter().map(|&metric| (metric.name(), entry(metric))).collect()
}

fn arms(results: &Results) -> Value {
    results.arms.iter().map(|arm| (&arm.name, arm_json(results, arm))).collect()
}

fn arm_json(results: &Results, arm: &ArmResults) -> Value {
    let run = |seed| json!({ "seed": seed, "replay": results.replay.command(&arm.name, seed) });
    let faults = arm.faults().map(|(index, fault)| {
        let convergence = Some(&fault.convergence).filter(|sample| !sample.is_empty());
        json!({
            "fault": index,
            "runs": fault.runs,
            "start": fault.start,
            "end": fault.end,
            "convergence": convergence.map(Sample::summary),
        })
    });
    let observed = results.observed().filter_map(|(metric, value)| {
        let sample = arm.sample(metric)?;
        let range = sample.central_range().map(|end| (!end.censored).then_some(end.value));
        let entry = json!({ "value": value, "range": range, "inside": sample.could_give(value) });
        Some((metric.name(), entry))
    });
    json!({
        "runs": arm.runs(),
        "converged": arm.converged(),
        "settled": arm.settled(),
        "relapsed": arm.relapsed(),
        "strategy": arm.strategy(),
        "protocols": arm.protocols(),
        "metrics": by_metric(|metric| json!(arm.sample(metric).map(Sample::summary))),
        "faults": Value::from_iter(faults),
        "observed": Value::from_iter(observed),
        "typical": run(arm.typical_seed()),
        "worst": run(arm.worst_seed()),
    })
}

fn comparisons(results: &Results) -> Value {
    let against =
        |arm: &ArmResults| by_metric(|m| json!(arm.compared_with(results.reference(), m)));
    results.rivals().map(|arm| (&arm.name, against(arm))).collect()
}

//! A run as JSON. Times are in seconds, and shares run from 0 to 1.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::guesses::guesses_json;
use super::jobs::worst_first;
use super::{notes, verdict};
use crate::experiment::observed::Counterpart;
use crate::experiment::{ArmResults, JobResults, Results, Sample, Varied};
use crate::report::json_document;
use crate::world::Metric;

/// The most jobs that an arm lists, since each takes 8 KB. The points of `--vary` share as many.
const MAX_JOBS: usize = 1000;

/// What `flapsim run --json` prints, and `summary.json` holds.
pub fn run_json(results: &Results, varied: Option<&Varied>) -> String {
    let mut document = json!({
        "scenario": results.scenario.name,
        "description": results.scenario.description,
        "overrides": results.replay.overrides(),
        "approximate": results.scenario.approximate,
        "seeds": results.seeds,
        "verdict": verdict(results).join(" "),
        "notes": notes(results),
        "guesses": guesses_json(results),
        "reference": results.reference().name,
        "arms": arms(results, MAX_JOBS),
        "comparisons": comparisons(results),
        "sensitivity": sensitivity(results),
    });
    if let Some(Varied { key, points }) = varied {
        let point = |(value, results): &(String, Results)| {
            let (arms, comparisons) =
                (arms(results, MAX_JOBS / points.len()), comparisons(results));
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

fn arms(results: &Results, most_jobs: usize) -> Value {
    let listed = worst_first(&results.arms).take(most_jobs).map(|it| &*it.job.name).collect();
    results.arms.iter().map(|arm| (&arm.name, arm_json(results, arm, &listed))).collect()
}

fn job_json(it: JobResults) -> Value {
    let summary = |&metric: &Metric| Some((metric.name(), json!(it.sample(metric)?.summary())));
    let metrics = Value::from_iter(Metric::ALL.iter().filter_map(summary));
    Value::from_iter([("weight", json!(it.job.weight)), ("metrics", metrics)])
}

fn arm_json(results: &Results, arm: &ArmResults, listed: &BTreeSet<&str>) -> Value {
    let jobs: Vec<_> = arm.jobs().filter(|it| listed.contains(&*it.job.name)).collect();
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
    let observed = results.observed().filter_map(|(key, value)| {
        let Counterpart { metric, sample, basis } = Counterpart::of(arm, key)?;
        let range = sample.central_range().map(|end| (!end.censored).then_some(end.value));
        let entry = json!({
            "value": value,
            "range": range,
            "inside": sample.could_give(value),
            "metric": metric.name(),
            "basis": basis,
        });
        Some((key.name(), entry))
    });
    let mut entry = json!({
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
        "jobs_left_out": arm.setup.jobs.len() - jobs.len(),
    });
    entry["jobs"] = jobs.into_iter().map(|it| (&it.job.name, job_json(it))).collect();
    entry
}

fn sensitivity(results: &Results) -> Value {
    let varied = results.arms.iter().filter(|arm| !arm.sensitivity().is_empty());
    Value::Object(varied.map(|arm| (arm.name.clone(), json!(arm.sensitivity()))).collect())
}

fn comparisons(results: &Results) -> Value {
    let against =
        |arm: &ArmResults| by_metric(|m| json!(arm.compared_with(results.reference(), m)));
    results.rivals().map(|arm| (&arm.name, against(arm))).collect()
}

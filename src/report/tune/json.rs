//! A search's answer as JSON. Times are in seconds.

use serde_json::{Value, json};

use super::assumed::assumptions;
use super::findings::headline;
use super::instructions::beyond_storm;
use crate::experiment::Difference;
use crate::experiment::tune::{Answer, Bound, Comparison, Goal, Origin};
use crate::report::json_document;
use crate::scenario::StormYaml;
use crate::scenario::format::blacklist_block;

/// What `flapsim tune --json` prints, and `tune.json` holds.
pub fn tune_json(answer: &Answer, storm_yaml: Option<&StormYaml>) -> String {
    let Answer { goal, suite, grid, .. } = answer;
    let names = || goal.metrics.iter().map(|metric| metric.name());
    let by_metric =
        |changes: &Comparison| Value::from_iter(names().zip(changes.iter().map(|it| json!(it))));
    let keys = || grid.axes().iter().map(|axis| axis.key());
    let limits = goal.limits().map(|(index, bound)| {
        let Difference { before, after, .. } = answer.totals[index];
        let factor = if let Bound::TimesCurrent(factor) = bound { Some(factor) } else { None };
        let limit =
            json!({ "factor": factor, "at_most": bound.given(before), "challenger": after });
        (goal.metrics[index].name(), limit)
    });
    let cases = suite.cases.iter().zip(&answer.by_case).map(|(case, changes)| {
        let assumed = case.origin != Origin::Given;
        json!({
            "name": case.name,
            "weight": case.weight,
            "assumed": assumed,
            "metrics": by_metric(changes),
        })
    });
    let measured = answer.measured.iter().map(|it| {
        json!({
            "blacklist": blacklist_block(&it.blacklist),
            "values": it.values,
            "means": Value::from_iter(names().zip(it.means.iter().copied())),
            "capped": Value::from_iter(names().zip(it.capped.iter().copied())),
            "seeds": it.seeds,
            "on_front": it.on_front,
        })
    });
    let by_loss =
        answer.by_loss.iter().map(|(shift, change)| json!({ "shift": shift, "objective": change }));
    let hurt = |(case, metric): (usize, usize)| {
        let (case, metric) = (&suite.cases[case], goal.metrics[metric]);
        json!({ "scenario": case.name, "metric": metric.name() })
    };
    let stock = answer.recommended().filter(|blacklist| beyond_storm(blacklist).is_empty());
    let document = json!({
        "verdict": answer.verdict,
        "summary": headline(answer),
        "beyond_limits": answer.beyond_limits.as_ref().map(by_metric),
        "recommended": answer.recommended().map(blacklist_block),
        "current": blacklist_block(&answer.current),
        "challenger": blacklist_block(&answer.challenger),
        "stock_storm": stock.is_some(),
        "storm_yaml": stock.map(StormYaml::lines),
        "diff": stock.zip(storm_yaml).and_then(|(blacklist, file)| file.diff(blacklist)),
        "objective": goal.metrics[Goal::OBJECTIVE].name(),
        "limits": Value::from_iter(limits),
        "totals": by_metric(&answer.totals),
        "scenarios": Value::from_iter(cases),
        "hurts_most": answer.hurts_most().map(hurt),
        "loss": Value::from_iter(by_loss),
        "as_good": Value::from_iter(keys().zip(answer.as_good.iter().cloned())),
        "measured": Value::from_iter(measured),
        "assumptions": assumptions(answer),
        "search": {
            "grid": grid,
            "settings": answer.settings,
            "tried": answer.tried,
            "seeds": answer.search_seeds,
            "runs": answer.search_runs,
            "rejected": answer.rejected,
        },
        "fresh_seeds": answer.fresh_seeds,
        "runs": answer.runs,
    });
    json_document(document)
}

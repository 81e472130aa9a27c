//! A search's answer as JSON. Times are in seconds.

use serde_json::{Value, json};

use super::assumed::assumptions;
use super::findings::headline;
use super::instructions::beyond_storm;
use super::steps::{by_loss_json, steps_json};
use crate::experiment::Difference;
use crate::experiment::tune::{Answer, Bound};
use crate::report::json_document;
use crate::scenario::StormYaml;
use crate::scenario::format::blacklist_block;
use crate::world::Metric;

/// What `flapsim tune --json` prints, and `tune.json` holds.
pub fn tune_json(answer: &Answer, storm_yaml: Option<&StormYaml>) -> String {
    let Answer { goal, grid, .. } = answer;
    let names = || goal.metrics.iter().map(|metric| metric.name());
    let by_metric = |changes: Vec<(Metric, Difference)>| {
        Value::from_iter(changes.iter().map(|(metric, change)| (metric.name(), json!(change))))
    };
    let limits = answer.totals().into_iter().zip(&goal.bounds).filter_map(|((metric, total), bound)| {
        let factor = if let Some(Bound::TimesCurrent(factor)) = bound { Some(factor) } else { None };
        let limit = json!({ "factor": factor, "at_most": answer.limit(metric)?, "challenger": total.after });
        Some((metric.name(), limit))
    });
    let scenarios = answer.scenarios().map(|scenario| {
        json!({
            "name": scenario.name,
            "weight": scenario.weight,
            "assumed": scenario.assumed,
            "metrics": by_metric(scenario.changes),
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
    let by_loss = answer
        .gain_by_loss()
        .iter()
        .map(|(shift, change)| json!({ "shift": shift, "objective": change }));
    let hurt = answer
        .hurts_most()
        .map(|(name, metric, _)| json!({ "scenario": name, "metric": metric.name() }));
    let stock = answer.recommended().filter(|blacklist| beyond_storm(blacklist).is_empty());
    let document = json!({
        "verdict": answer.verdict,
        "summary": headline(answer),
        "approximate": answer.suite.approximate,
        "beyond_limits": answer.beyond_limits().map(by_metric),
        "recommended": answer.recommended().map(blacklist_block),
        "current": blacklist_block(&answer.current),
        "challenger": blacklist_block(&answer.challenger),
        "stock_storm": stock.is_some(),
        "storm_yaml": stock.map(StormYaml::lines),
        "diff": stock.zip(storm_yaml).and_then(|(blacklist, file)| file.diff(blacklist)),
        "steps": steps_json(answer, storm_yaml),
        "by_loss": by_loss_json(answer),
        "objective": answer.objective().name(),
        "limits": Value::from_iter(limits),
        "totals": by_metric(answer.totals()),
        "scenarios": Value::from_iter(scenarios),
        "hurts_most": hurt,
        "loss": Value::from_iter(by_loss),
        "as_good": Value::from_iter(answer.as_good()),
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

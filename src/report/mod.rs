//! Results as people and other programs read them.

mod chart;
mod check;
mod figures;
mod html;
mod run;
mod sweep;
#[cfg(test)]
mod tests;
pub(crate) mod text;
pub mod trace;
mod tune;

pub use chart::Chart;
pub use check::{check_json, check_junit, check_markdown, check_text};
pub use figures::charts;
pub use html::html;
pub use run::{jobs_csv, nodes_csv, run_json, run_summary, run_text, runs_csv};
pub use sweep::{sweep_charts, sweep_csv, sweep_json, sweep_text};
pub use tune::{
    HEALTH_CHECK_FILE, health_check_script, pareto_chart, steps_chart, tune_json, tune_text,
};

use check::{CheckLine, Status, changed_settings, check_headline, check_lines};
use run::{Table, jobs_table, notes, tables, varied_table, verdict};
use serde_json::{Value, json};

use crate::experiment::sweep::VERSION;
use crate::world::MODEL_VERSION;

/// Rises only if a key changes its meaning or goes.
const JSON_FORMAT: u32 = 1;

/// A map, after the versions that every document starts with.
fn json_document(body: Value) -> String {
    let mut document =
        json!({ "format": JSON_FORMAT, "version": VERSION, "model_version": MODEL_VERSION });
    let Value::Object(entries) = body else { unreachable!("a document is a map") };
    entries.into_iter().for_each(|(key, value)| document[key] = value);
    format!("{document:#}\n")
}

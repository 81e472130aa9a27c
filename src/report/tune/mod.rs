//! What `tune` found: in words, as JSON and as a chart.

mod assumed;
mod findings;
mod instructions;
mod json;
mod pareto;
mod terminal;

pub use json::tune_json;
pub use pareto::pareto_chart;
pub use terminal::tune_text;

use crate::experiment::tune::{Answer, Verdict};

fn challenger_name(answer: &Answer) -> &'static str {
    if answer.verdict == Verdict::Change { "recommended" } else { "best other" }
}

fn short_key(key: &str) -> &str {
    key.strip_prefix("blacklist.").unwrap_or(key)
}

//! What `tune` found: in words, as JSON and as a chart.

mod assumed;
mod findings;
mod health_check;
mod instructions;
mod json;
mod pareto;
mod steps;
mod terminal;

pub use health_check::{HEALTH_CHECK_FILE, health_check_script};
pub use json::tune_json;
pub use pareto::pareto_chart;
pub use steps::steps_chart;
pub use terminal::tune_text;

use itertools::Itertools;

use crate::experiment::check::JobSum;
use crate::experiment::tune::{Answer, Verdict};
use crate::report::text;
use crate::world::Metric;

fn challenger_name(answer: &Answer) -> &'static str {
    if answer.verdict == Verdict::Change { "recommended" } else { "best other" }
}

fn short_key(key: &str) -> &str {
    key.strip_prefix("blacklist.").filter(|rest| !rest.starts_with("scheduler.")).unwrap_or(key)
}

fn job_sums(answer: &Answer) -> impl Iterator<Item = JobSum> {
    answer.suite.cases.iter().map(|case| JobSum::of(&case.setup.jobs))
}

/// A metric's name in words, which says so if jobs' weights bear on it.
fn label(answer: &Answer, metric: Metric) -> String {
    let is_weighted = job_sums(answer).any(|jobs| jobs.is_weighted(metric));
    format!("{}{}", if is_weighted { "weighted " } else { "" }, text::label(metric))
}

/// `summed over 60 jobs`, if a metric is a time that some scenario sums over several.
fn summed(answer: &Answer, metric: Metric) -> Option<String> {
    let counts = || job_sums(answer).map(|jobs| jobs.summed_over(metric));
    let most = counts().max()??;
    Some(format!("summed over {}{most} jobs", if counts().all_equal() { "" } else { "up to " }))
}

/// A metric as the subject of a sentence: `downtime summed over 60 jobs`.
fn subject(answer: &Answer, metric: Metric) -> String {
    [label(answer, metric)].into_iter().chain(summed(answer, metric)).join(" ")
}

//! The names of metrics and arms in a scenario, which its own layer cannot check.

use crate::scenario::{Arm, Diagnostic, Scenario, did_you_mean};
use crate::world::Metric;

/// A diagnostic at a key of a loaded scenario, whose lines are no longer known.
pub(super) fn diagnostic(scenario: &Scenario, key: String, message: String) -> Diagnostic {
    Diagnostic { key, ..Diagnostic::new(&scenario.name, None, message) }
}

/// The entries of `observed` that name no metric.
pub fn unknown_observed(scenario: &Scenario) -> Vec<Diagnostic> {
    let unknown = |name: &String| {
        Some(diagnostic(scenario, format!("observed.{name}"), parse_metric(name).err()?))
    };
    scenario.observed.iter().filter_map(|(name, _)| unknown(name)).collect()
}

/// The metric of a name, or a message that suggests one.
pub fn parse_metric(name: &str) -> Result<Metric, String> {
    parse_metric_among(name, &[])
}

/// `others` are further names that would have been right in that place.
pub(super) fn parse_metric_among(name: &str, others: &[&str]) -> Result<Metric, String> {
    let known = Metric::ALL.iter().map(|metric| metric.name()).chain(others.iter().copied());
    name.parse().map_err(|_| format!("no metric is named `{name}`; {}", did_you_mean(name, known)))
}

pub(super) fn require_jobs(metric: Metric, arm: &Arm) -> Result<(), String> {
    if metric.needs_jobs() && arm.setup.jobs.is_empty() {
        return Err(format!(
            "`{}` is measured on jobs, and arm `{}` has none; add a job, or check another metric",
            metric.name(),
            arm.name
        ));
    }
    Ok(())
}

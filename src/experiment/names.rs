//! The names of metrics and arms in a scenario, which its own layer cannot check.

use crate::scenario::{Arm, Scenario, did_you_mean};
use crate::world::Metric;

/// Something in a scenario cannot be measured or checked as it stands.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// The scenario key at fault, such as `expect.2`; empty if the baseline is.
    pub key: String,
    /// What is wrong, and what to do.
    pub message: String,
}

/// The entries of `observed` that name no metric.
pub fn unknown_observed(scenario: &Scenario) -> Vec<Refusal> {
    let refusal = |name: &String| {
        let message = parse_metric(name).err()?;
        Some(Refusal { key: format!("observed.{name}"), message })
    };
    scenario.observed.iter().filter_map(|(name, _)| refusal(name)).collect()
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

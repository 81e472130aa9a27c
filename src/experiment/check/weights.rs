//! How jobs count towards a figure, for the gate and for `tune`.

use crate::scenario::Job;
use crate::world::{Metric, Unit};

/// The metric that is read in place of `metric`: each job's downtime counts by its `weight`.
pub(crate) fn weighted(metric: Metric) -> Metric {
    if metric == Metric::Downtime { Metric::WeightedDowntime } else { metric }
}

/// What a reader must be told of the jobs behind a figure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct JobSum {
    count: usize,
    has_weights: bool,
}

impl JobSum {
    pub fn of(jobs: &[Job]) -> Self {
        Self { count: jobs.len(), has_weights: jobs.iter().any(|job| job.weight != 1.0) }
    }

    /// How many jobs a metric is summed over, if it is a plain time and they are several.
    pub fn summed_over(self, metric: Metric) -> Option<usize> {
        let is_sum = metric.scope() == Metric::Downtime.scope() && metric.unit() == Unit::Seconds;
        (is_sum && self.count > 1).then_some(self.count)
    }

    /// Whether [`weighted`] makes a difference to a metric.
    pub fn is_weighted(self, metric: Metric) -> bool {
        self.has_weights && weighted(metric) != metric
    }
}

//! Each job's own results.

use std::collections::BTreeMap;

use super::{Sample, Seeds};
use crate::scenario::Job;
use crate::sim::JobId;
use crate::world::{Metric, Outcome, Reading};

/// The jobs' readings in one run. Zeros are left out, since a fault spares most jobs of a large
/// cluster.
#[derive(Default)]
pub(super) struct RunReadings(Vec<(JobId, Metric, Reading)>);

impl RunReadings {
    pub fn of(outcome: &Outcome) -> Self {
        let all = (0..).map(JobId).zip(&outcome.jobs).flat_map(|(id, job)| {
            Metric::ALL.iter().filter_map(move |&metric| Some((id, metric, job.get(metric)?)))
        });
        Self(all.filter(|(.., reading)| *reading != Reading::default()).collect())
    }
}

/// The jobs' readings in all runs of an arm, each with its seed.
#[derive(Clone, Debug, Default)]
pub(super) struct JobReadings(BTreeMap<(JobId, Metric), Vec<(u64, Reading)>>);

impl JobReadings {
    pub fn add(&mut self, seed: u64, run: RunReadings) {
        for (job, metric, reading) in run.0 {
            self.0.entry((job, metric)).or_default().push((seed, reading));
        }
    }
}

/// One job's results over the runs of an arm.
#[derive(Clone, Copy, Debug)]
pub struct JobResults<'a> {
    /// The job's settings.
    pub job: &'a Job,
    pub(super) id: JobId,
    pub(super) seeds: Seeds,
    pub(super) readings: &'a JobReadings,
}

impl JobResults<'_> {
    /// A metric's readings by seed; `None` if it is not measured on jobs.
    pub fn sample(&self, metric: Metric) -> Option<Sample> {
        let mut kept = self.non_zero(metric).iter().peekable();
        let reading = |seed| kept.next_if(|it| it.0 == seed).map_or(Reading::default(), |it| it.1);
        metric.needs_jobs().then(|| self.seeds.all().map(reading).collect())
    }

    /// The sample's capped mean, found without spelling out the zeros.
    pub(crate) fn capped_mean(&self, metric: Metric) -> f64 {
        let sum = self.non_zero(metric).iter().fold(0.0, |sum, (_, reading)| sum + reading.value);
        sum / f64::from(self.seeds.count)
    }

    pub(crate) fn censored(&self, metric: Metric) -> usize {
        self.non_zero(metric).iter().filter(|(_, reading)| reading.censored).count()
    }

    fn non_zero(&self, metric: Metric) -> &[(u64, Reading)] {
        self.readings.0.get(&(self.id, metric)).map_or(&[], Vec::as_slice)
    }
}

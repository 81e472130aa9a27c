//! The running value of each metric, for each job and for the cluster.

use strum::EnumCount;

use super::metric::Scope;
use super::{JobOutcome, Metric, Reading};
use crate::sim::JobId;

pub(super) struct Totals {
    cluster: [Reading; Metric::COUNT],
    jobs: Vec<JobOutcome>,
}

impl Totals {
    pub fn new(jobs: usize) -> Self {
        let cluster = [Reading::default(); Metric::COUNT];
        Self { cluster, jobs: vec![JobOutcome { readings: cluster }; jobs] }
    }

    pub fn add(&mut self, metric: Metric, amount: f64) {
        self.cluster[metric as usize].value += amount;
    }

    pub fn count(&mut self, metric: Metric, happened: bool) {
        self.add(metric, f64::from(happened));
    }

    pub fn set(&mut self, metric: Metric, reading: Reading) {
        self.cluster[metric as usize] = reading;
    }

    pub fn add_to(&mut self, job: JobId, metric: Metric, amount: f64) {
        self.jobs[job.index()].readings[metric as usize].value += amount;
    }

    pub fn count_for(&mut self, job: JobId, metric: Metric, happened: bool) {
        self.add_to(job, metric, f64::from(happened));
    }

    /// Keeps the worse of this reading and the job's earlier ones.
    pub fn raise(&mut self, job: JobId, metric: Metric, reading: Reading) {
        let worst = &mut self.jobs[job.index()].readings[metric as usize];
        *worst = worst.or_worse(reading);
    }

    /// The run's readings, in which the jobs' are combined, and the jobs' own.
    pub fn finish(self) -> ([Option<Reading>; Metric::COUNT], Vec<JobOutcome>) {
        let readings = std::array::from_fn(|index| {
            let of_jobs = self.jobs.iter().map(|job| job.readings[index]);
            match Metric::ALL[index].scope() {
                Scope::Cluster => Some(self.cluster[index]),
                Scope::WorstJob => of_jobs.reduce(Reading::or_worse),
                Scope::AllJobs => of_jobs.reduce(|sum, it| Reading::exact(sum.value + it.value)),
            }
        });
        (readings, self.jobs)
    }
}

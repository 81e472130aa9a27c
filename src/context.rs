//! What stays fixed throughout a run.

use crate::scenario::{Protocol, Setup};
use crate::sim::{Purpose, Span, StreamKey, Time, WorkerRef};
use crate::zookeeper::{ClientConfig, Retry, TICK};

/// Time for a worker that has just started to be heard of.
const WARM_UP_MARGIN: Span = Span::from_secs(2);

#[derive(Clone, Copy)]
pub(crate) struct RunContext<'a> {
    pub setup: &'a Setup,
    pub seed: u64,
    pub shortcuts: bool,
    pub has_storm_jobs: bool,
    /// Round 0, which lies far enough before time 0 for its workers to be running by then.
    pub first_round: Time,
    tick_origin: Time,
}

impl<'a> RunContext<'a> {
    pub fn new(setup: &'a Setup, seed: u64, shortcuts: bool) -> Self {
        let mut phases = StreamKey::new(seed, Purpose::MasterPhases, 0).stream();
        let tick_origin = Time::at(phases.within(TICK));
        let lead =
            setup.timing.worker_start + WARM_UP_MARGIN + phases.within(setup.timing.monitor_every);
        let has_storm_jobs = setup.jobs.iter().any(|job| job.protocol == Protocol::Storm);
        Self { setup, seed, shortcuts, has_storm_jobs, first_round: Time::ZERO - lead, tick_origin }
    }

    pub fn horizon(&self) -> Time {
        Time::at(self.setup.duration)
    }

    pub fn round_time(&self, number: u64) -> Time {
        self.first_round
            + self.setup.timing.monitor_every * i64::try_from(number).unwrap_or(i64::MAX)
    }

    /// The number of the first round strictly after `time`.
    pub fn round_after(&self, time: Time) -> u64 {
        if time < self.first_round {
            0
        } else {
            ((time - self.first_round) / self.setup.timing.monitor_every) as u64 + 1
        }
    }

    pub fn worker_key(&self, purpose: Purpose, worker: WorkerRef) -> StreamKey {
        StreamKey::new(self.seed, purpose, StreamKey::pair(worker.job.0, worker.id))
            .incarnation(worker.count.into())
    }

    /// Curator, as Storm sets it up.
    pub fn storm_client(&self, timeout: Span) -> ClientConfig {
        ClientConfig {
            timeout,
            servers: self.setup.zookeeper.servers,
            tick_origin: self.tick_origin,
            retry: Retry::Storm,
            gives_up: true,
            renews: true,
            shortcuts: self.shortcuts,
        }
    }
}

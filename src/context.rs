//! What stays fixed throughout a run.

use crate::net::{CallConfig, Link, Wire};
use crate::scenario::{Job, Protocol, Setup, Timing, ZooKeeper};
use crate::sim::{Purpose, Span, StreamKey, Time, WorkerRef};
use crate::zookeeper::{ClientConfig, Retry, StormRetry, TICK};

/// A worker that has just started is heard of within this, and a heartbeat's pause.
const WARM_UP_MARGIN: Span = Span::from_secs(1);

#[derive(Clone, Copy)]
pub(crate) struct RunContext<'a> {
    pub setup: &'a Setup,
    pub seed: u64,
    /// This is off in a step-by-step run.
    pub shortcuts: bool,
    pub has_storm_jobs: bool,
    /// Round 0, which lies far enough before time 0 for its workers to be running by then.
    pub first_round: Time,
    /// The first instant that is not simulated.
    pub end: Time,
    tick_origin: Time,
}

impl<'a> RunContext<'a> {
    pub fn new(setup: &'a Setup, seed: u64, shortcuts: bool) -> Self {
        let mut phases = StreamKey::new(seed, Purpose::MasterPhases, 0).stream();
        let tick_origin = Time::at(phases.within(TICK));
        let warm_up = setup.timing.worker_start.high
            + WARM_UP_MARGIN
            + setup.timing.worker_heartbeat
            + phases.within(setup.timing.monitor_every);
        Self {
            setup,
            seed,
            shortcuts,
            has_storm_jobs: setup.jobs.iter().any(|job| job.protocol == Protocol::Storm),
            first_round: Time::ZERO - warm_up,
            end: Time::at(setup.duration),
            tick_origin,
        }
    }

    /// The same run, cut short at `end`.
    pub fn ending_at(self, end: Time) -> Self {
        Self { end: self.end.min(end), ..self }
    }

    pub fn is_storm(&self, worker: WorkerRef) -> bool {
        self.job_of(worker).protocol == Protocol::Storm
    }

    pub fn job_of(&self, worker: WorkerRef) -> &'a Job {
        &self.setup.jobs[worker.job.index()]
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

    /// When a job would first be healthy if no fault met it.
    pub fn expected_healthy_at(&self, job: &Job) -> Time {
        let start =
            |at| self.round_time(self.round_after(at)) + self.setup.timing.worker_start.high;
        job.submit_at.map_or(Time::ZERO, start)
    }

    pub fn key(&self, purpose: Purpose, entity: impl Into<u64>) -> StreamKey {
        StreamKey::new(self.seed, purpose, entity.into())
    }

    pub fn worker_key(&self, purpose: Purpose, worker: WorkerRef) -> StreamKey {
        self.key(purpose, StreamKey::pair(worker.job.0, worker.id)).incarnation(worker.count.into())
    }

    /// A wire whose round-trip cache starts empty.
    pub fn wire(&self, link: Link, key: StreamKey) -> Wire {
        Wire::new(link, key, self.setup.network.rtt_cache)
    }

    /// A call to Nimbus. Its first round trip asks who the leader is.
    pub fn nimbus_call(&self, round_trips: u8) -> CallConfig {
        let timing = &self.setup.timing;
        CallConfig {
            round_trips,
            timeout: timing.thrift_timeout,
            retries: timing.thrift_retries.min(Timing::MAX_RETRIES) as u8,
            retry_interval: timing.thrift_retry_interval,
        }
    }

    /// Curator, as Storm sets it up.
    pub fn curator_config(&self, timeout: Span) -> ClientConfig {
        let ZooKeeper {
            servers, retries, retry_interval, retry_ceiling, connection_timeout, ..
        } = self.setup.zookeeper;
        ClientConfig {
            timeout,
            servers,
            tick_origin: self.tick_origin,
            retry: Retry::Storm(StormRetry {
                retries,
                interval: retry_interval,
                ceiling: retry_ceiling,
                connection_timeout,
            }),
            expires_locally: true,
            recreates_session: true,
            shortcuts: self.shortcuts,
        }
    }
}

//! The `timing` block.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::units::{OrNever, or_never};
use super::{Job, Range};
use crate::sim::Span;

/// Periods and timeouts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Timing {
    /// The time between Nimbus's rounds.
    pub monitor_every: Span,
    /// A supervisor's ZooKeeper session timeout.
    pub supervisor_session: Span,
    /// The pause between a supervisor's writes to its znode; `None` leaves only the session's pings.
    #[serde(with = "or_never")]
    #[schemars(with = "OrNever")]
    pub supervisor_heartbeat: Option<Span>,
    /// How long a supervisor that exited by itself stays down; `None` for good.
    #[serde(with = "or_never")]
    #[schemars(with = "OrNever")]
    pub supervisor_restart: Option<Span>,
    /// How long a supervisor lets a Storm worker hang before it starts it again.
    pub supervisor_worker_timeout: Span,
    /// The ZooKeeper session timeout of Twister2 workers and job masters.
    pub worker_session: Span,
    /// How long Nimbus waits for a Storm worker's heartbeat.
    pub task_timeout: Span,
    /// How long Nimbus gives a new assignment to come up.
    pub launch_timeout: Span,
    /// The time from a launch to a running process. A range is drawn for each launch.
    pub worker_start: Range<Span>,
    /// How long a supervisor waits for a Storm worker's first heartbeat.
    pub worker_start_timeout: Span,
    /// The most that a job's `worker_timeout` may be.
    pub max_worker_timeout: Span,
    /// The pause between a Storm worker's heartbeats.
    pub worker_heartbeat: Span,
    /// The time between a Storm worker's looks at its assignment.
    pub worker_refresh: Span,
    /// The time between a supervisor's looks at its slots.
    pub supervisor_monitor: Span,
    /// How long a supervisor waits after each signal to a worker.
    pub worker_shutdown: Span,
    /// How long a call to Nimbus waits for a connection, and for each answer.
    pub thrift_timeout: Span,
    /// How long a call to a supervisor does.
    pub supervisor_thrift_timeout: Span,
    /// How many more times a Thrift client tries to connect.
    pub thrift_retries: u32,
    /// The pause between those tries.
    pub thrift_retry_interval: Span,
    /// How long a restarted Nimbus waits for the supervisors' reports.
    pub nimbus_recovery_timeout: Span,
    /// How long a job master that exited stays down.
    pub job_master_restart: Span,
}

impl Default for Timing {
    fn default() -> Self {
        let seconds = Span::from_secs;
        Self {
            monitor_every: seconds(10),
            supervisor_session: seconds(20),
            supervisor_heartbeat: Some(seconds(5)),
            supervisor_restart: Some(seconds(5)),
            supervisor_worker_timeout: seconds(30),
            worker_session: seconds(10),
            task_timeout: seconds(30),
            launch_timeout: seconds(120),
            worker_start: Range::fixed(seconds(10)),
            worker_start_timeout: seconds(120),
            max_worker_timeout: seconds(600),
            worker_heartbeat: seconds(1),
            worker_refresh: seconds(10),
            supervisor_monitor: seconds(3),
            worker_shutdown: seconds(3),
            thrift_timeout: seconds(600),
            supervisor_thrift_timeout: seconds(5),
            thrift_retries: 5,
            thrift_retry_interval: seconds(2),
            nimbus_recovery_timeout: seconds(600),
            job_master_restart: seconds(10),
        }
    }
}

impl Timing {
    /// One of the worker timeouts, as a job's own `worker_timeout` lengthens it.
    pub(crate) fn for_job(&self, timeout: Span, job: &Job) -> Span {
        job.worker_timeout.map_or(timeout, |own| timeout.max(own.min(self.max_worker_timeout)))
    }

    /// How long a Thrift client takes to give up on a port that refuses it.
    pub(crate) fn refusal_time(&self) -> Span {
        self.thrift_retry_interval * i64::from(self.thrift_retries.min(Self::MAX_RETRIES))
    }

    /// Storm's retry policies are Curator's, which cut any larger count down to this.
    pub(crate) const MAX_RETRIES: u32 = 29;
}

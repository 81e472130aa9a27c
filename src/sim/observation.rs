//! The one stream of facts that feeds metrics, invariants, traces and charts.

use serde::Serialize;
use strum::{IntoStaticStr, VariantNames};

use super::{JobId, NodeId, Slot, Span, SupervisorId, Time, WorkerRef};

/// Something that happened, and when.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation {
    /// Negative during the warm-up.
    pub at: Time,
    /// What happened.
    pub event: Event,
}

/// Receives a run's observations in time order. It cannot change the run.
pub trait Observer {
    /// Called once for each observation.
    fn observe(&mut self, observation: &Observation);
}

impl Observer for Vec<Observation> {
    fn observe(&mut self, observation: &Observation) {
        self.push(*observation);
    }
}

/// What can happen. A variant's name in snake case is its `kind` in a trace.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's line explains its fields")]
pub enum Event {
    /// Fault number `fault` took hold of a node or, without one, of its job or master. `loss` is
    /// the share of packets drawn for the target, outbound and inbound, if the fault drops any.
    FaultStarted { fault: u32, node: Option<NodeId>, loss: Option<(f64, f64)> },
    /// The fault let go of that target.
    FaultEnded { fault: u32, node: Option<NodeId> },
    /// A flapping fault cut its target's link.
    LinkDown { fault: u32, node: Option<NodeId> },
    /// A flapping fault restored its target's link.
    LinkUp { fault: u32, node: Option<NodeId> },
    /// A node joined the cluster.
    NodeAdded { node: NodeId },
    /// A node left the cluster for good.
    NodeRemoved { node: NodeId },

    /// The supervisor's ZooKeeper client lost its connection.
    SupervisorDisconnected { supervisor: SupervisorId },
    /// The supervisor's ephemeral znode went.
    SupervisorAbsent { supervisor: SupervisorId },
    /// The supervisor's ephemeral znode was created.
    SupervisorPresent { supervisor: SupervisorId },
    /// The supervisor's process ended.
    SupervisorExited { supervisor: SupervisorId, cause: ExitCause },
    /// The supervisor's process started again.
    SupervisorStarted { supervisor: SupervisorId },

    /// Nimbus gave a worker a slot; `from` is the slot of the assignment before it, if any.
    WorkerAssigned { worker: WorkerRef, slot: Slot, from: Option<Slot> },
    /// Nimbus took a worker's slot away.
    WorkerUnassigned { worker: WorkerRef, slot: Slot, cause: UnassignCause },
    /// Nimbus could not push an assignment to the supervisor.
    AssignmentSendFailed { supervisor: SupervisorId },
    /// The supervisor tried to start a worker, and failed.
    LaunchFailed { worker: WorkerRef, slot: Slot },
    /// A worker's process is running. `restart` is set if it stands in for another process, and
    /// `healthy` if no fault was on that one's node when it was lost.
    WorkerStarted { worker: WorkerRef, slot: Slot, restart: bool, healthy: bool },
    /// A worker's process ended.
    WorkerExited { worker: WorkerRef, slot: Slot, cause: ExitCause },
    /// The job master or Nimbus declared a worker failed, rightly or not. Once an assignment.
    WorkerFailed { worker: WorkerRef, slot: Slot, cause: FailureCause },

    /// The job was handed to Nimbus.
    JobSubmitted { job: JobId, workers: u32 },
    /// The job's size changed to `workers`.
    JobScaled { job: JobId, workers: u32 },
    /// From now on the job processes this `share` of its input, from 0 to 1. `all_run` says whether
    /// all its workers run.
    JobThroughput { job: JobId, share: f64, all_run: bool },
    /// The job became healthy: all its workers run, and it processes at least 90% of its input.
    JobWhole { job: JobId },
    /// The job stopped being healthy, or is not healthy when it first should be.
    JobDisrupted { job: JobId },
    /// The job finished its work.
    JobCompleted { job: JobId },
    /// The job was killed.
    JobKilled { job: JobId },
    /// The job reached a restart limit, and stays down.
    JobFailed { job: JobId },
    /// The job's master started; `count` masters came before it.
    JobMasterStarted { job: JobId, count: u32 },
    /// The job's master ended.
    JobMasterExited { job: JobId, cause: ExitCause },
    /// The job master answered `workers` arrivals, which had waited `waited` in all. A default
    /// barrier that passed with no wait is not observed.
    BarrierDone {
        job: JobId,
        barrier: BarrierKind,
        result: BarrierResult,
        workers: u32,
        waited: Span,
    },
    /// The job went back to its last checkpoint, and must do `work` again.
    WorkLost { job: JobId, work: Span },

    /// Nimbus stopped. Its blacklist goes with it.
    NimbusStopped,
    /// Nimbus started again.
    NimbusStarted,
    /// The strategy counted something against a supervisor, or one `port` of it. That makes
    /// `score`, and `needed` bans.
    Strike {
        supervisor: SupervisorId,
        port: Option<u8>,
        cause: StrikeCause,
        score: f64,
        needed: f64,
    },
    /// A ban began, on one `port` or on the whole supervisor.
    Banned { supervisor: SupervisorId, port: Option<u8> },
    /// A ban ran out, or was lost with Nimbus.
    Resumed { supervisor: SupervisorId, port: Option<u8> },
    /// A ban was lifted for lack of room.
    Released { supervisor: SupervisorId, port: Option<u8> },
}

impl Event {
    /// The event's `kind` in a trace.
    pub fn kind(&self) -> &'static str {
        self.into()
    }
}

/// Why a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ExitCause {
    /// A fault killed it, or its node went.
    Crashed,
    /// Its supervisor, or the end of its job, stopped it.
    Killed,
    /// Its work was done.
    Completed,
    /// It learnt that its ZooKeeper session was gone, or gave the session up.
    SessionLost,
    /// A ZooKeeper call failed on every try.
    RetriesExhausted,
    /// It found that another process had its place, or that the job no longer had one for it.
    Replaced,
    /// It waited too long at a barrier.
    BarrierTimeout,
    /// It reached `max_restarts` or `max_reexecutes`.
    LimitReached,
    /// It waited too long for the job's znodes.
    JobMissing,
    /// The job's own code failed.
    Error,
    /// A supervisor tried a create again, and found the znode that its first try had made.
    NodeExists,
    /// A supervisor's assignment was withdrawn before the topology's files had arrived.
    DownloadWithdrawn,
    /// A supervisor could not reach Nimbus to begin a download.
    NimbusUnreachable,
    /// A supervisor's health check failed.
    HealthCheck,
}

/// Why a worker was declared failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FailureCause {
    /// Its ephemeral znode went.
    MarkerGone,
    /// It did not come up within `launch_timeout`.
    LaunchTimeout,
    /// Nimbus had no heartbeat from it for `task_timeout`.
    HeartbeatTimeout,
}

/// Why Nimbus took a slot away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum UnassignCause {
    /// Nimbus took the worker for dead.
    Dead,
    /// The strategy moved it off its node.
    Evicted,
    /// Storm tore it down to spread a topology over the slots that there are, or to rebalance it.
    Repacked,
    /// The resource-aware scheduler evicted its whole job, to make room for one with precedence.
    Preempted,
    /// Its job ended, or shrank.
    Unwanted,
}

/// What a strategy held against a supervisor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StrikeCause {
    /// Its znode was missing.
    Absent,
    /// A port was missing, or hidden because its worker was dead.
    BadSlot,
    /// An assignment could not be sent to it.
    SendFailure,
    /// Its neighbours in the rack were failing.
    Rack,
    /// A fault was on it, which only the oracle can see.
    Fault,
}

/// The two barriers of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BarrierKind {
    /// Passed before each execution.
    Init,
    /// Passed between steps of the job's work.
    Default,
}

/// How the job master ended a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BarrierResult {
    /// Every worker arrived.
    Success,
    /// Some worker did not arrive in time.
    TimedOut,
    /// The job must go back to the init barrier.
    JobFaulty,
}

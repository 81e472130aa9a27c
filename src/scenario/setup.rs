//! Everything that one run depends on, apart from its seed.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Blacklist, Cluster, Fault, HealthCheck, Resources, Timing};
use crate::sim::{NodeId, Span, Time};

/// One arm's settings, with every default filled in and every name resolved.
#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    /// How long a run lasts.
    pub duration: Span,
    /// How long a job must stay healthy to count as converged.
    pub stable_for: Span,
    /// The nodes. Arms that do not change them share one copy.
    pub cluster: Arc<Cluster>,
    /// The jobs, by id.
    pub jobs: Vec<Job>,
    /// The faults in the file's order, and then the operator's actions.
    pub faults: Vec<Fault>,
    /// The supervisors' health check, if they have one.
    pub health_check: Option<HealthCheck>,
    /// The blacklist's settings.
    pub blacklist: Blacklist,
    /// Which scheduler places the workers.
    pub scheduler: Scheduler,
    /// Periods and timeouts.
    pub timing: Timing,
    /// ZooKeeper's settings.
    pub zookeeper: ZooKeeper,
    /// The hosts' TCP settings.
    pub network: Network,
}

/// One job. The keys from `barrier_every` on apply to Twister2 jobs alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    /// The job's name in scenarios and output.
    pub name: String,
    /// How many workers the job starts with.
    pub workers: u32,
    /// How the job's workers are watched.
    pub protocol: Protocol,
    /// What its workers send to each other.
    pub load: Load,
    /// How much its downtime counts for `tune` and the gate.
    pub weight: f64,
    /// The keys that its file leaves at a default which is a guess, and which bears on results.
    pub guesses: Vec<&'static str>,
    /// What each worker needs.
    pub demand: Resources,
    /// The resource-aware scheduler serves lower numbers first.
    pub priority: u32,
    /// The size of a Storm job's jar, in bytes.
    pub jar: f64,
    /// Lengthens the task, launch and supervisor timeouts of a Storm job to this.
    pub worker_timeout: Option<Span>,
    /// The nodes that its first workers start on, by worker id. Nimbus places the rest.
    pub placement: Vec<NodeId>,
    /// When the job is submitted, if not before the start.
    pub submit_at: Option<Time>,
    /// When the job is killed.
    pub kill_at: Option<Time>,
    /// Changes of size, in time order.
    pub scale: Vec<Scaling>,
    /// The work between two default barriers; `None` for no barriers.
    pub barrier_every: Option<Span>,
    /// How long the default barrier waits for the last worker.
    pub barrier_timeout: Span,
    /// How long the init barrier waits for the last worker.
    pub init_barrier_timeout: Span,
    /// The work after which the job completes; `None` runs for ever.
    pub work: Option<Span>,
    /// A checkpoint is taken at the first barrier after each multiple of this much work.
    pub checkpoint_every: Option<Span>,
    /// The restart count at which the job fails; `None` is unlimited.
    pub max_restarts: Option<u32>,
    /// How often one process may execute; `None` is unlimited.
    pub max_reexecutes: Option<u32>,
}

impl Job {
    /// In bytes. It is a guess.
    pub(crate) const DEFAULT_JAR: f64 = 50e6;
}

/// What a job's workers send to each other. All but `traffic` applies to Storm jobs alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Load {
    /// What each worker sends to all the others together, in bytes a second.
    pub traffic: f64,
    /// The size of a tuple, in bytes.
    pub tuple_size: f64,
    /// How many tuples each worker's spout may have pending.
    pub max_pending: u32,
    /// How long a tuple may stay pending.
    pub message_timeout: Span,
    /// Where tuples go.
    pub shuffle: Shuffle,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            traffic: 1e6,
            tuple_size: 1e3,
            max_pending: 1000,
            message_timeout: Span::from_secs(30),
            shuffle: Shuffle::Even,
        }
    }
}

/// Where a Storm topology's tuples go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Shuffle {
    /// Evenly to all workers, as with a fields grouping.
    Even,
    /// They stay in their worker, as with Storm's load-aware shuffle, and only acks cross.
    LoadAware,
}

/// A change in a job's size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    /// When the change is asked for.
    pub at: Time,
    /// Workers to add, or to remove if negative.
    pub by: i32,
}

/// How a job's workers are watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// By a job master, through ephemeral znodes.
    Twister2,
    /// By Nimbus, through heartbeats that the supervisor relays.
    Storm,
}

/// Which scheduler places the workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scheduler {
    /// Storm's `DefaultScheduler`, which spreads a job over the supervisors.
    Even,
    /// Storm's `ResourceAwareScheduler`, which packs a job onto few hosts.
    ResourceAware,
}

/// ZooKeeper's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ZooKeeper {
    /// Addresses in the connect string.
    pub servers: u32,
    /// The client library that supervisors use.
    pub client: Client,
    /// How many more times Storm's daemons try a call that lost its connection.
    pub retries: u32,
    /// The shortest sleep before such a try.
    pub retry_interval: Span,
    /// The longest sleep before such a try.
    pub retry_ceiling: Span,
    /// How long a call waits for a connection before its first try.
    pub connection_timeout: Span,
}

impl Default for ZooKeeper {
    fn default() -> Self {
        Self {
            servers: 1,
            client: Client::Curator,
            retries: 5,
            retry_interval: Span::from_secs(1),
            retry_ceiling: Span::from_secs(30),
            connection_timeout: Span::from_secs(15),
        }
    }
}

/// The client library that supervisors use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Client {
    /// Gives its session up after being disconnected for the session timeout, as Storm's does.
    Curator,
    /// Waits to be told that its session expired.
    Plain,
}

/// The hosts' TCP settings.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Network {
    /// Whether a new connection starts from the round-trip times of earlier ones.
    pub rtt_cache: bool,
    /// The congestion control of the connections between workers.
    pub congestion: Congestion,
}

/// A TCP congestion control algorithm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Congestion {
    /// Linux's default.
    #[default]
    Cubic,
    /// It does not take loss for congestion, and so carries far more under it.
    Bbr,
}

impl ZooKeeper {
    /// Whether supervisors run Storm's own routine, and not a bare client.
    pub(crate) fn runs_storm_routine(&self, timing: &Timing) -> bool {
        self.client == Client::Curator && timing.supervisor_heartbeat.is_some()
    }
}

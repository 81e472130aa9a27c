//! The scenario file as it is written. These comments are the descriptions in its JSON Schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::units::{ByteRate, Bytes, Figure, OrNever, OrUnlimited};
use super::{
    Blacklist, Congestion, Crash, Gate, HealthCheck, Master, Protocol, Range, Scheduler, Share,
    Shuffle, Timing, ZooKeeper,
};
use crate::sim::Span;

/// The top-level keys that an arm may override.
pub(super) const ARM_KEYS: [&str; 14] = [
    "description",
    "duration",
    "stable_for",
    "cluster",
    "scheduler",
    "topology",
    "jobs",
    "faults",
    "actions",
    "health_check",
    "blacklist",
    "timing",
    "zookeeper",
    "network",
];

/// A cluster, its jobs, the faults that hit it, and the settings to compare.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "flapsim scenario", extend("required" = ["duration", "cluster"]))]
pub(super) struct File {
    /// The version of this file's format. Default: 1.
    pub format: Option<u32>,
    /// What the scenario shows.
    pub description: String,
    /// How long a run lasts.
    pub duration: Option<Span>,
    /// Runs for each arm. Default: 100.
    pub seeds: Option<u32>,
    /// How long a job must stay healthy to count as converged. Default: 10m.
    pub stable_for: Option<Span>,
    /// A storm.yaml to take the scheduler, blacklist, timeouts, slots and ZooKeeper's settings from,
    /// relative to this file.
    pub storm_yaml: Option<String>,
    /// Storm's keys whose values on the real cluster are not simulated, such as `storm.scheduler`.
    /// The scenario runs all the same, and every verdict says so.
    pub approximate: Vec<String>,
    /// The nodes: a number of racks alike, or a list of hosts.
    pub cluster: Option<ClusterEntry>,
    /// Which scheduler places the workers. Default: even, or resource_aware if any arm has that
    /// blacklist strategy and there is no `storm_yaml`.
    pub scheduler: Option<Scheduler>,
    /// Settings for every Storm job that does not give its own.
    pub topology: TopologyEntry,
    /// The jobs that run on the cluster.
    pub jobs: Vec<JobEntry>,
    /// What goes wrong. Each fault has one target and one effect.
    pub faults: Vec<FaultEntry>,
    /// What an operator does. No node is unhealthy for it.
    pub actions: Vec<ActionEntry>,
    /// A script in `storm.health.check.dir` that measures the node's packet loss. Default: none.
    pub health_check: Option<HealthCheck>,
    /// How Nimbus keeps work away from bad supervisors.
    pub blacklist: Blacklist,
    /// Periods and timeouts.
    pub timing: Timing,
    /// ZooKeeper's settings.
    pub zookeeper: ZooKeeper,
    /// The hosts' TCP settings.
    pub network: NetworkEntry,
    /// The variants to compare, by name. Each overrides keys of this file: maps merge, and lists
    /// are replaced. Default: `none`, without a blacklist, and `blacklist`.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub arms: BTreeMap<String, IgnoredAny>,
    /// Bounds that `flapsim check` enforces, such as `blacklist.downtime.mean < 20m`.
    pub expect: Vec<String>,
    /// What `flapsim check --baseline` compares.
    pub gate: Gate,
    /// Days that advice and the gate must not make worse, by name. Each replaces the built-in day of
    /// its name, and one without faults removes it.
    pub ordinary_days: BTreeMap<String, DayEntry>,
    /// Figures from a real incident, by metric, to show beside the simulated ones.
    pub observed: BTreeMap<String, Figure>,
}

/// The nodes: a number of racks alike, or a list of hosts.
#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Cluster")]
pub(super) struct ClusterEntry {
    /// How many racks, named rack-1 and so on. Default: 1.
    pub racks: Option<u32>,
    /// How many nodes each rack holds, named node-1 and so on.
    pub nodes_per_rack: Option<u32>,
    /// How many nodes there are in all, in place of `racks` or `nodes_per_rack`.
    pub nodes: Option<u32>,
    /// The nodes one by one, in place of `racks` and `nodes_per_rack`.
    pub hosts: Option<Vec<HostEntry>>,
    /// The slots of each supervisor. Default: 4.
    pub slots: Option<u32>,
    /// The supervisors on each node. Default: 1.
    pub supervisors: Option<u32>,
    /// The CPU of each supervisor, in percent of one core. Default: 400.
    pub cpu: Option<u32>,
    /// The memory of each supervisor, in megabytes. Default: 4096.
    pub memory: Option<u32>,
}

/// One node, or several alike.
#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Host", extend("required" = ["name"]))]
pub(super) struct HostEntry {
    /// Its name in faults and output.
    pub name: Option<String>,
    /// Stands for this many nodes alike, named NAME-1 and so on. Default: 1.
    pub count: Option<u32>,
    /// Its rack's name. Default: rack-1.
    pub rack: Option<String>,
    /// The slots of each of its supervisors. Default: the cluster's.
    pub slots: Option<u32>,
    /// How many supervisors it runs. Default: the cluster's.
    pub supervisors: Option<u32>,
    /// The CPU of each of its supervisors, in percent of one core. Default: the cluster's.
    pub cpu: Option<u32>,
    /// The memory of each of its supervisors, in megabytes. Default: the cluster's.
    pub memory: Option<u32>,
    /// When it joins. Default: before the start.
    pub joins_at: Option<Span>,
    /// When it leaves for good.
    pub leaves_at: Option<Span>,
}

/// Settings for every Storm job that does not give its own.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Topology")]
pub(super) struct TopologyEntry {
    /// `topology.priority`. Default: 29.
    pub priority: Option<u32>,
    /// `topology.worker.timeout.secs`. Default: none.
    pub worker_timeout: Option<Span>,
    /// `topology.max.spout.pending`. Default: 1000.
    pub max_pending: Option<u32>,
    /// `topology.message.timeout.secs`. Default: 30s.
    pub message_timeout: Option<Span>,
}

/// One job, or several alike.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Job", extend("required" = ["name", "workers"]))]
pub(super) struct JobEntry {
    /// Its name in faults and output.
    pub name: Option<String>,
    /// How many workers it starts with.
    pub workers: Option<u32>,
    /// Stands for this many jobs alike, named NAME-1 and so on. Default: 1.
    pub count: Option<u32>,
    /// How its workers are watched. Default: storm in a scenario with a `storm_yaml`, unless the job
    /// has a key that only Twister2 has; otherwise twister2.
    pub protocol: Option<Protocol>,
    /// What each worker sends to the other workers, in all; 0 for none. Default: 1MB/s.
    pub traffic: Option<ByteRate>,
    /// How much its downtime counts for `tune` and the gate. Default: 1.
    pub weight: Option<f64>,
    /// The CPU of each worker, in percent of one core. Default: 10.
    pub cpu: Option<u32>,
    /// The memory of each worker, in megabytes. Default: 128.
    pub memory: Option<u32>,
    /// `topology.priority`: the resource-aware scheduler serves lower numbers first. Default: 29.
    pub priority: Option<u32>,
    /// The nodes that its first workers start on, one for each worker. Nimbus places the rest.
    pub placement: Option<Vec<String>>,
    /// When it is submitted. Default: before the start.
    pub submit_at: Option<Span>,
    /// When it is killed.
    pub kill_at: Option<Span>,
    /// Changes of size.
    pub scale: Option<Vec<ScaleEntry>>,
    /// Storm only: what a supervisor must fetch before the job's first worker there. Default: 50MB.
    pub jar: Option<Bytes>,
    /// Storm only: `topology.worker.timeout.secs`, which lengthens the task, launch and supervisor
    /// timeouts for this job. Default: none.
    pub worker_timeout: Option<Span>,
    /// Storm only: the size of a tuple. Default: 1KB.
    pub tuple_size: Option<Bytes>,
    /// Storm only: `topology.max.spout.pending`, for one spout in each worker. Default: 1000.
    pub max_pending: Option<u32>,
    /// Storm only: `topology.message.timeout.secs`. Default: 30s.
    pub message_timeout: Option<Span>,
    /// Storm only: where tuples go. Default: even.
    pub shuffle: Option<Shuffle>,
    /// Twister2 only: the work between two barriers. Default: 1m.
    pub barrier_every: Option<OrNever>,
    /// Twister2 only: how long a barrier waits for the last worker. Default: 100s.
    pub barrier_timeout: Option<Span>,
    /// Twister2 only: how long the init barrier waits for the last worker. Default: 600s.
    pub init_barrier_timeout: Option<Span>,
    /// Twister2 only: the work after which it completes. Default: it runs for ever.
    pub work: Option<Span>,
    /// Twister2 only: the work between two checkpoints. Default: never.
    pub checkpoint_every: Option<OrNever>,
    /// Twister2 only: the restart count at which it fails. Default: unlimited.
    pub max_restarts: Option<OrUnlimited>,
    /// Twister2 only: how often one process may execute. Default: unlimited.
    pub max_reexecutes: Option<OrUnlimited>,
}

/// A change in a job's size.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Scaling")]
pub(super) struct ScaleEntry {
    /// When it is asked for.
    pub at: Span,
    /// Workers to add, or to remove if negative.
    pub by: i32,
}

/// One fault: a time, one target and one effect.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Fault", extend("required" = ["at"]))]
pub(super) struct FaultEntry {
    /// When it starts.
    pub at: Option<Range<Span>>,
    /// How long it lasts. Default: to the end, but a crash of workers or job masters is over at once.
    #[serde(rename = "for")]
    pub length: Option<Range<Span>>,
    /// Starts it on one target after another, this far apart.
    pub stagger: Option<Range<Span>>,
    /// Repeats it, this long from start to start, drawing `share` and ranges anew.
    pub every: Option<Range<Span>>,
    /// No repeat starts at or after this time.
    pub until: Option<Span>,
    /// Marks ordinary life, which makes no node unhealthy and starts no convergence clock.
    #[serde(default)]
    pub background: bool,

    /// Target: these nodes.
    pub nodes: Option<Vec<String>>,
    /// Target: the nodes of these racks.
    pub racks: Option<Vec<String>>,
    /// Target: this share of the nodes, drawn by seed.
    pub share: Option<Share>,
    /// Target: this job's workers, wherever they run, or its job master. A list names several.
    #[schemars(extend("type" = ["string", "array"]))]
    pub job: Option<Vec<String>>,
    /// Target: services on the master host.
    pub master: Option<Master>,

    /// Effect: drops this share of packets, each way.
    pub loss: Option<Range<Share>>,
    /// Effect: drops this share of the packets that the target sends.
    pub loss_out: Option<Range<Share>>,
    /// Effect: drops this share of the packets sent to the target.
    pub loss_in: Option<Range<Share>>,
    /// With a loss: cuts time into intervals of this length, each of which drops all or nothing.
    pub burst: Option<Range<Span>>,
    /// Effect: drops every packet.
    #[serde(default)]
    pub partition: bool,
    /// Effect: delays every packet by this much, each way.
    pub latency: Option<Range<Span>>,
    /// Effect: kills processes, and keeps them down while it lasts.
    pub crash: Option<Crash>,
    /// With `crash: supervisor` or `crash: node`: the supervisors return under new ids, as they do
    /// when `storm.local.dir` is lost.
    #[serde(default)]
    pub new_id: bool,
    /// Effect: freezes processes.
    #[serde(default)]
    pub pause: bool,
    /// Effect: stops the workers' work, while their heartbeats go on.
    #[serde(default)]
    pub stall: bool,
    /// Effect: makes this share of worker launches fail.
    pub launch_failure: Option<Range<Share>>,
    /// Effect: makes this share of Nimbus's assignment pushes fail.
    pub send_failure: Option<Range<Share>>,
    /// Effect: takes this many of each supervisor's ports away.
    pub lose_slots: Option<u32>,
    /// Effect: drops the worker heartbeats of `protocol: storm` jobs, and nothing else.
    #[serde(default)]
    pub lose_heartbeats: bool,
    /// Effect: cuts the link and restores it by turns, starting down.
    pub flap: Option<FlapEntry>,
}

/// One thing that an operator does: a drain of nodes, or a rebalance of jobs.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Action", extend("required" = ["at"]))]
pub(super) struct ActionEntry {
    /// When it starts.
    pub at: Option<Range<Span>>,
    /// How long a drain lasts (default: to the end), or how long a rebalance deactivates the job
    /// before it moves the workers (default: the job's `message_timeout`).
    #[serde(rename = "for")]
    pub length: Option<Range<Span>>,
    /// Starts it on one target after another, this far apart.
    pub stagger: Option<Range<Span>>,
    /// Target of a drain: these nodes.
    pub nodes: Option<Vec<String>>,
    /// Target of a drain: the nodes of these racks.
    pub racks: Option<Vec<String>>,
    /// Target of a rebalance: this Storm job. A list names several.
    #[schemars(extend("type" = ["string", "array"]))]
    pub job: Option<Vec<String>>,
    /// Stops the supervisors, and kills their workers.
    #[serde(default)]
    pub drain: bool,
    /// Has Nimbus place all of the job's workers afresh, as `storm rebalance` does.
    #[serde(default)]
    pub rebalance: bool,
}

/// Routine trouble on the scenario's cluster and jobs.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Day")]
pub(super) struct DayEntry {
    /// What goes wrong, in place of the scenario's faults. All count as background faults.
    pub faults: Vec<FaultEntry>,
    /// How long workers take to start that day. Default: `timing.worker_start`.
    pub worker_start: Option<Range<Span>>,
}

/// The intervals of a flapping link.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Flap")]
pub(super) struct FlapEntry {
    /// The length of each interval up.
    pub up: Range<Span>,
    /// The length of each interval down.
    pub down: Range<Span>,
    /// Whether each target draws its own intervals. Otherwise all move together.
    #[serde(default)]
    pub independent: bool,
}

/// The hosts' TCP settings.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Network")]
pub(super) struct NetworkEntry {
    /// Whether a new connection starts from the round-trip times of earlier ones, which makes heavy
    /// loss harsher. Linux does that unless `net.ipv4.tcp_no_metrics_save` is 1. Default: true, but
    /// false with `client: plain` or `supervisor_heartbeat: never`.
    pub rtt_cache: Option<bool>,
    /// The congestion control of the connections between workers. Default: cubic.
    pub congestion: Option<Congestion>,
}

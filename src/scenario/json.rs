//! A scenario under its file's own keys, with every default filled in.
//!
//! Durations are in seconds, sizes are in bytes, shares run from 0 to 1, and a range is `[low, high]`.

use itertools::Itertools;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::resolve::generated_name;
use super::units::{OrNever, OrUnlimited};
use super::{Cluster, Effect, Fault, Job, Node, Protocol, Resources, Scenario, Setup, Target};
use crate::sim::{NodeId, Span, Time};

impl Serialize for Setup {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Sections { setup: self, base: None }.serialize(serializer)
    }
}

/// The top level holds the settings before any arm's overrides. Each arm holds, in full, the
/// top-level keys in which it differs.
impl Serialize for Scenario {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("format", &Self::FORMAT)?;
        map.serialize_entry("name", &self.name)?;
        map.serialize_entry("description", &self.description)?;
        map.serialize_entry("seeds", &self.seeds)?;
        map.serialize_entry("approximate", &self.approximate)?;
        Sections { setup: &self.base, base: None }.add_to(&mut map)?;
        map.serialize_entry("arms", &Arms(self))?;
        map.serialize_entry("expect", &self.expect)?;
        map.serialize_entry("gate", &self.gate)?;
        let days = self.ordinary_days.iter().map(|day| {
            let faults = Value::from_iter(day.faults.iter().map(|each| fault(each, &self.base)));
            (&day.name, json!({ "faults": faults, "worker_start": day.worker_start }))
        });
        map.serialize_entry("ordinary_days", &Value::from_iter(days))?;
        map.serialize_entry("observed", &Value::from_iter(self.observed.iter().cloned()))?;
        map.end()
    }
}

struct Arms<'a>(&'a Scenario);

impl Serialize for Arms<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (arms, base) = (self.0.arms.iter(), Some(&self.0.base));
        serializer.collect_map(arms.map(|arm| (&arm.name, Sections { setup: &arm.setup, base })))
    }
}

/// The top-level keys of `setup`, but for those that it shares with `base`.
struct Sections<'a> {
    setup: &'a Setup,
    base: Option<&'a Setup>,
}

impl Sections<'_> {
    fn add_to<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let Self { setup, base } = *self;
        macro_rules! section {
            ($key:ident, $value:expr) => {
                if base.is_none_or(|base| base.$key != setup.$key) {
                    map.serialize_entry(stringify!($key), &$value)?;
                }
            };
        }
        section!(duration, setup.duration);
        section!(stable_for, setup.stable_for);
        section!(cluster, cluster(&setup.cluster));
        section!(scheduler, setup.scheduler);
        section!(jobs, Each(setup.jobs.iter().map(|each| job(each, &setup.cluster))));
        for (key, are_actions) in [("faults", false), ("actions", true)] {
            let listed = |fault: &&Fault| fault.is_action() == are_actions;
            let own = setup.faults.iter().filter(listed);
            if base.is_none_or(|base| base.faults.iter().filter(listed).ne(own.clone())) {
                map.serialize_entry(key, &Each(own.map(|each| fault(each, setup))))?;
            }
        }
        section!(health_check, setup.health_check);
        section!(blacklist, setup.blacklist);
        section!(timing, setup.timing);
        section!(zookeeper, setup.zookeeper);
        section!(network, setup.network);
        Ok(())
    }
}

impl Serialize for Sections<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.add_to(&mut map)?;
        map.end()
    }
}

/// A list whose entries are made as they are written, since it can be long.
struct Each<I>(I);

impl<I: Clone + Iterator<Item: Serialize>> Serialize for Each<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

fn joined(parts: impl IntoIterator<Item = Value>) -> Value {
    let entries = parts
        .into_iter()
        .filter_map(|part| if let Value::Object(map) = part { Some(map) } else { None });
    Value::Object(entries.flatten().collect())
}

#[derive(Clone, Copy, PartialEq, Serialize)]
struct Sizes {
    slots: u32,
    supervisors: u32,
    cpu: u64,
    memory: u64,
}

impl Sizes {
    fn of(node: &Node) -> Self {
        let Node { slots, supervisors, capacity: Resources { cpu, memory }, .. } = *node;
        Self { slots, supervisors, cpu, memory }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Nodes<L> {
    Generated {
        racks: usize,
        nodes_per_rack: usize,
        nodes: usize,
        #[serde(flatten)]
        sizes: Sizes,
    },
    Listed {
        /// The hosts' sizes, which are also written beside the list when every host has the same.
        #[serde(flatten)]
        sizes: Option<Sizes>,
        hosts: L,
    },
}

#[derive(Serialize)]
struct Host<'a> {
    name: &'a str,
    rack: &'a str,
    #[serde(flatten)]
    sizes: Sizes,
    joins_at: Option<Span>,
    leaves_at: Option<Span>,
}

fn cluster(cluster: &Cluster) -> impl Serialize {
    let (nodes, racks) = (cluster.nodes(), cluster.racks());
    let sizes = nodes.iter().map(Sizes::of).all_equal_value().ok();
    let nodes_per_rack = cluster.nodes_in(nodes[0].rack).len();
    let is_generated =
        racks.iter().zip(1..).all(|(name, number)| *name == generated_name("rack", number))
            && nodes.iter().zip(0..).all(|(node, index)| {
                node.name == generated_name("node", index + 1)
                    && node.rack.index() == index as usize / nodes_per_rack
                    && (node.joins_at, node.leaves_at) == (None, None)
            });
    if let Some(sizes) = sizes.filter(|_| is_generated) {
        return Nodes::Generated { racks: racks.len(), nodes_per_rack, nodes: nodes.len(), sizes };
    }
    let hosts = nodes.iter().map(|node| Host {
        name: &node.name,
        rack: &racks[node.rack.index()],
        sizes: Sizes::of(node),
        joins_at: node.joins_at.map(Time::elapsed),
        leaves_at: node.leaves_at.map(Time::elapsed),
    });
    Nodes::Listed { sizes, hosts: Each(hosts) }
}

fn names(nodes: &[NodeId], cluster: &Cluster) -> Value {
    nodes.iter().map(|&node| cluster.node(node).name.as_str()).collect()
}

fn job(job: &Job, cluster: &Cluster) -> Value {
    let scale = job.scale.iter().map(|step| json!({ "at": step.at.elapsed(), "by": step.by }));
    let common = json!({
        "name": job.name,
        "workers": job.workers,
        "protocol": job.protocol,
        "traffic": job.load.traffic,
        "weight": job.weight,
        "cpu": job.demand.cpu,
        "memory": job.demand.memory,
        "priority": job.priority,
        "placement": names(&job.placement, cluster),
        "submit_at": job.submit_at.map(Time::elapsed),
        "kill_at": job.kill_at.map(Time::elapsed),
        "scale": Value::from_iter(scale),
    });
    if job.protocol == Protocol::Storm {
        let storm = json!({
            "jar": job.jar,
            "worker_timeout": job.worker_timeout,
            "tuple_size": job.load.tuple_size,
            "max_pending": job.load.max_pending,
            "message_timeout": job.load.message_timeout,
            "shuffle": job.load.shuffle,
        });
        return joined([common, storm]);
    }
    let twister2 = json!({
        "barrier_every": OrNever(job.barrier_every),
        "barrier_timeout": job.barrier_timeout,
        "init_barrier_timeout": job.init_barrier_timeout,
        "work": job.work,
        "checkpoint_every": OrNever(job.checkpoint_every),
        "max_restarts": OrUnlimited(job.max_restarts),
        "max_reexecutes": OrUnlimited(job.max_reexecutes),
    });
    joined([common, twister2])
}

/// The racks that `nodes` spell out, if they are whole racks of several nodes, in order.
fn whole_racks<'a>(nodes: &[NodeId], cluster: &'a Cluster) -> Option<Vec<&'a str>> {
    let rack = |node: &NodeId| cluster.node(*node).rack;
    let whole = |run: &[NodeId]| {
        let rack = rack(&run[0]);
        (run.len() > 1 && run == cluster.nodes_in(rack))
            .then(|| cluster.racks()[rack.index()].as_str())
    };
    nodes.chunk_by(|a, b| rack(a) == rack(b)).map(whole).collect()
}

pub(super) fn fault(fault: &Fault, setup: &Setup) -> Value {
    let times = json!({ "at": fault.at, "for": fault.length, "stagger": fault.stagger });
    let repeats = if fault.is_action() {
        json!({})
    } else {
        json!({ "every": fault.every, "until": fault.until, "background": fault.background })
    };
    let target = match &fault.target {
        Target::Nodes(nodes) => match whole_racks(nodes, &setup.cluster) {
            Some(racks) => json!({ "racks": racks }),
            None => json!({ "nodes": names(nodes, &setup.cluster) }),
        },
        Target::Share(share) => json!({ "share": share }),
        Target::Jobs(jobs) => match &jobs[..] {
            [job] => json!({ "job": setup.jobs[job.index()].name }),
            _ => {
                json!({ "job": Value::from_iter(jobs.iter().map(|job| setup.jobs[job.index()].name.as_str())) })
            }
        },
        Target::Master(master) => json!({ "master": master }),
    };
    let effect = match &fault.effect {
        Effect::Loss { outbound, inbound: None, burst } => {
            json!({ "loss": outbound, "burst": burst })
        }
        Effect::Loss { outbound, inbound, burst } => {
            json!({ "loss_out": outbound, "loss_in": inbound, "burst": burst })
        }
        Effect::Latency(delay) => json!({ "latency": delay }),
        Effect::Crash(crash) if fault.new_id => json!({ "crash": crash, "new_id": true }),
        Effect::Crash(crash) => json!({ "crash": crash }),
        Effect::Pause => json!({ "pause": true }),
        Effect::Stall => json!({ "stall": true }),
        Effect::LaunchFailure(share) => json!({ "launch_failure": share }),
        Effect::SendFailure(share) => json!({ "send_failure": share }),
        Effect::LoseSlots(slots) => json!({ "lose_slots": slots }),
        Effect::LoseHeartbeats => json!({ "lose_heartbeats": true }),
        Effect::Flap { up, down, independent } => {
            json!({ "flap": { "up": up, "down": down, "independent": independent } })
        }
        Effect::Drain => json!({ "drain": true }),
        Effect::Rebalance => json!({ "rebalance": true }),
    };
    joined([times, repeats, target, effect])
}

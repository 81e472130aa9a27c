//! The `cluster` block.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Checker;
use super::names::{Names, generated_index, generated_name};
use crate::scenario::error::quoted;
use crate::scenario::file::{ClusterEntry, HostEntry};
use crate::scenario::{Cluster, Node, Resources, did_you_mean, limits};
use crate::sim::{NodeId, RackId, Time};

/// Storm's `supervisor.cpu.capacity` and `supervisor.memory.capacity.mb`.
const DEFAULT_CAPACITY: Resources = Resources { cpu: 400, memory: 4096 };

/// A cluster, and the way from names to its nodes and racks.
pub struct Hosts {
    pub cluster: Arc<Cluster>,
    /// `None` for a generated cluster, whose names hold their own positions.
    listed: Option<Listed>,
}

#[derive(Default)]
struct Listed {
    nodes: Names,
    racks: BTreeMap<String, u32>,
}

impl Hosts {
    /// The node called `name`, or all copies of a counted entry.
    pub(super) fn nodes(
        &self,
        key: &str,
        name: &str,
        checker: &mut Checker<'_>,
    ) -> impl ExactSizeIterator<Item = NodeId> + use<> {
        let nodes = self.cluster.nodes();
        let found = match &self.listed {
            Some(listed) => listed.nodes.get(name),
            None => generated_index(name, "node", nodes.len()).map(|index| index..index + 1),
        };
        if found.is_none() {
            self.refuse_unknown(
                key,
                "node",
                name,
                nodes.iter().map(|node| node.name.as_str()),
                checker,
            );
        }
        found.unwrap_or_default().map(NodeId)
    }

    /// The nodes of the rack called `name`.
    pub(super) fn rack(&self, key: &str, name: &str, checker: &mut Checker<'_>) -> &[NodeId] {
        let racks = self.cluster.racks();
        let found = match &self.listed {
            Some(listed) => listed.racks.get(name).copied(),
            None => generated_index(name, "rack", racks.len()),
        };
        if found.is_none() {
            self.refuse_unknown(key, "rack", name, racks.iter().map(String::as_str), checker);
        }
        found.map_or(&[], |rack| self.cluster.nodes_in(RackId(rack)))
    }

    fn refuse_unknown<'a>(
        &self,
        key: &str,
        kind: &str,
        name: &str,
        known: impl ExactSizeIterator<Item = &'a str>,
        checker: &mut Checker<'_>,
    ) {
        if checker.is_full() {
            return;
        }
        let advice = match self.listed {
            Some(_) => did_you_mean(name, known.take(20_000)),
            None => format!("use {kind}-1 to {kind}-{}", known.len()),
        };
        checker.refuse(key, format!("no {kind} is named {}; {advice}", quoted(name)));
    }
}

pub(super) fn resolve(entry: &ClusterEntry, checker: &mut Checker<'_>) -> Option<Hosts> {
    let stock = Node {
        name: String::new(),
        rack: RackId(0),
        supervisors: 1,
        slots: Cluster::DEFAULT_SLOTS,
        capacity: DEFAULT_CAPACITY,
        joins_at: None,
        leaves_at: None,
    };
    let sizes = [entry.slots, entry.supervisors, entry.cpu, entry.memory];
    let model = resized(&stock, "cluster", sizes, checker);
    let Some(hosts) = &entry.hosts else { return generate(entry, &model, checker) };
    for (field, given) in
        [("racks", entry.racks), ("nodes_per_rack", entry.nodes_per_rack), ("nodes", entry.nodes)]
    {
        if given.is_some() {
            checker.refuse(
                &format!("cluster.{field}"),
                format!("`hosts` already lists the nodes; remove `{field}` or `hosts`"),
            );
        }
    }
    list(hosts, &model, checker)
}

fn resized(model: &Node, key: &str, sizes: [Option<u32>; 4], checker: &mut Checker<'_>) -> Node {
    let [slots, supervisors, cpu, memory] = sizes;
    let mut size = |field: &str, given: Option<u32>, limit: u64, what: &str| {
        given.map(|count| checker.count(&format!("{key}.{field}"), count, limit, what))
    };
    Node {
        // Storm allows a supervisor without ports.
        slots: if slots == Some(0) {
            0
        } else {
            size("slots", slots, Cluster::MAX_SLOTS.into(), "slots").unwrap_or(model.slots)
        },
        supervisors: size("supervisors", supervisors, limits::SUPERVISORS, "supervisors")
            .unwrap_or(model.supervisors),
        capacity: Resources {
            cpu: size("cpu", cpu, limits::RESOURCE, "percent")
                .map_or(model.capacity.cpu, u64::from),
            memory: size("memory", memory, limits::RESOURCE, "megabytes")
                .map_or(model.capacity.memory, u64::from),
        },
        ..model.clone()
    }
}

fn generate(entry: &ClusterEntry, model: &Node, checker: &mut Checker<'_>) -> Option<Hosts> {
    let before = checker.found();
    let racks = entry
        .racks
        .map(|racks| checker.count("cluster.racks", racks, limits::NODES, "racks of nodes"));
    let per_rack = entry
        .nodes_per_rack
        .map(|nodes| checker.count("cluster.nodes_per_rack", nodes, limits::NODES, "nodes"));
    let nodes =
        entry.nodes.map(|nodes| checker.count("cluster.nodes", nodes, limits::NODES, "nodes"));
    let (total, per_rack) = match (racks, per_rack, nodes) {
        (_, Some(per_rack), None) => {
            (u64::from(racks.unwrap_or(1)) * u64::from(per_rack), per_rack)
        }
        (None, per_rack, Some(nodes)) => (nodes.into(), per_rack.unwrap_or(nodes)),
        (Some(racks), None, Some(nodes)) if nodes % racks == 0 => (nodes.into(), nodes / racks),
        (Some(_), _, Some(_)) => {
            checker.refuse("cluster.nodes", "does not divide into these racks; give `nodes_per_rack` with either `racks` or `nodes`");
            return None;
        }
        (_, None, None) => {
            checker.refuse(
                "cluster",
                "has no nodes; add `nodes_per_rack: 5`, or list them under `hosts`",
            );
            return None;
        }
    };
    let fits = checker.within("cluster", total, limits::NODES, "nodes")
        && checker.within(
            "cluster",
            total * u64::from(model.supervisors),
            limits::SUPERVISORS,
            "supervisors",
        );
    let unread = ["cluster.racks", "cluster.nodes"].iter().any(|key| checker.is_unread(key));
    if !fits || unread || checker.found() > before {
        return None;
    }
    let total = total as u32;
    let node = |index: u32| Node {
        name: generated_name("node", index + 1),
        rack: RackId(index / per_rack),
        ..*model
    };
    let racks = (1..=total.div_ceil(per_rack)).map(|rack| generated_name("rack", rack)).collect();
    Some(Hosts {
        cluster: Arc::new(Cluster::new((0..total).map(node).collect(), racks)),
        listed: None,
    })
}

fn list(hosts: &[HostEntry], model: &Node, checker: &mut Checker<'_>) -> Option<Hosts> {
    let count = |host: &HostEntry| u64::from(host.count.unwrap_or(1));
    let supervisors =
        |host: &HostEntry| count(host) * u64::from(host.supervisors.unwrap_or(model.supervisors));
    if hosts.is_empty() {
        checker.refuse("cluster.hosts", "has no nodes; add one such as `{ name: node-1 }`");
        return None;
    }
    if !(checker.within("cluster.hosts", hosts.iter().map(count).sum(), limits::NODES, "nodes")
        && checker.within(
            "cluster.hosts",
            hosts.iter().map(supervisors).sum(),
            limits::SUPERVISORS,
            "supervisors",
        ))
    {
        return None;
    }
    let (mut nodes, mut racks, mut listed) = (Vec::new(), Vec::new(), Listed::default());
    let mut all_named = true;
    for (index, host) in hosts.iter().enumerate() {
        let key = format!("cluster.hosts.{index}");
        let Some(name) = checker.require(&key, "name", host.name.as_deref(), "node-1") else {
            all_named = false;
            continue;
        };
        checker.name(&format!("{key}.name"), name);
        let rack_name = host.rack.as_deref().unwrap_or("rack-1");
        let rack = *listed.racks.entry(rack_name.to_owned()).or_insert_with(|| {
            checker.name(&format!("{key}.rack"), rack_name);
            racks.push(rack_name.to_owned());
            racks.len() as u32 - 1
        });
        if host.leaves_at.is_some_and(|leaves| leaves <= host.joins_at.unwrap_or_default()) {
            checker.refuse(
                &format!("{key}.leaves_at"),
                "the node would leave before it is there; write a later time",
            );
        }
        let node = Node {
            rack: RackId(rack),
            joins_at: host.joins_at.map(Time::at),
            leaves_at: host.leaves_at.map(Time::at),
            ..resized(model, &key, [host.slots, host.supervisors, host.cpu, host.memory], checker)
        };
        let count = host.count.map_or(1, |count| {
            checker.count(&format!("{key}.count"), count, limits::NODES, "nodes")
        });
        let first = nodes.len() as u32;
        let name: String = name.chars().take(limits::NAME_LENGTH).collect();
        let names = listed.nodes.add(&name, first..first + count, "nodes", &key, checker);
        nodes.extend(names.into_iter().map(|name| Node { name, ..node }));
    }
    all_named.then(|| Hosts { cluster: Arc::new(Cluster::new(nodes, racks)), listed: Some(listed) })
}

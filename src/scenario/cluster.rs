//! The cluster's nodes, racks and supervisors.

use std::ops::{Add, Mul, Sub};

use crate::sim::{NodeId, RackId, SupervisorId, Time};

/// CPU and memory, in Storm's units. They sort by CPU, and then by memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resources {
    /// Percent of one core.
    pub cpu: u64,
    /// Megabytes.
    pub memory: u64,
}

impl Resources {
    /// Whether it is at least as large as `other` in both.
    pub(crate) fn covers(self, other: Self) -> bool {
        self.cpu >= other.cpu && self.memory >= other.memory
    }

    /// How many workers with this demand it is enough for, up to `slots`.
    pub(crate) fn holds(self, demand: Self, slots: u32) -> u32 {
        let by_cpu = self.cpu.checked_div(demand.cpu);
        let by_memory = self.memory.checked_div(demand.memory);
        by_cpu.into_iter().chain(by_memory).fold(slots.into(), u64::min) as u32
    }
}

impl Add for Resources {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { cpu: self.cpu + other.cpu, memory: self.memory + other.memory }
    }
}

/// Each part stops at zero.
impl Sub for Resources {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            cpu: self.cpu.saturating_sub(other.cpu),
            memory: self.memory.saturating_sub(other.memory),
        }
    }
}

impl Mul<u32> for Resources {
    type Output = Self;

    fn mul(self, count: u32) -> Self {
        Self { cpu: self.cpu * u64::from(count), memory: self.memory * u64::from(count) }
    }
}

/// One host.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The node's name in scenarios and output.
    pub name: String,
    /// The node's rack.
    pub rack: RackId,
    /// How many supervisors the node runs.
    pub supervisors: u32,
    /// The slots of each of its supervisors.
    pub slots: u32,
    /// The capacity of each of its supervisors.
    pub capacity: Resources,
    /// When the node joins, if not before the start.
    pub joins_at: Option<Time>,
    /// When the node leaves for good.
    pub leaves_at: Option<Time>,
}

/// Every node that is ever part of the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    nodes: Vec<Node>,
    racks: Vec<String>,
    rack_members: Vec<Vec<NodeId>>,
    first_supervisors: Vec<u32>,
    supervisor_hosts: Vec<NodeId>,
}

impl Cluster {
    /// The most slots that one supervisor can have.
    pub const MAX_SLOTS: u32 = 128;
    /// Storm's `supervisor.slots.ports` has this many by default.
    pub(crate) const DEFAULT_SLOTS: u32 = 4;

    pub(crate) fn new(nodes: Vec<Node>, racks: Vec<String>) -> Self {
        let mut rack_members = vec![Vec::new(); racks.len()];
        let mut first_supervisors = Vec::with_capacity(nodes.len());
        let mut supervisor_hosts = Vec::with_capacity(nodes.len());
        for (id, node) in (0..).map(NodeId).zip(&nodes) {
            rack_members[node.rack.index()].push(id);
            first_supervisors.push(supervisor_hosts.len() as u32);
            supervisor_hosts.extend(std::iter::repeat_n(id, node.supervisors as usize));
        }
        Self { nodes, racks, rack_members, first_supervisors, supervisor_hosts }
    }

    /// Every node, by id.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// One node.
    pub fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node.index()]
    }

    /// Every rack's name, by id.
    pub fn racks(&self) -> &[String] {
        &self.racks
    }

    /// The nodes of a rack, in order.
    pub fn nodes_in(&self, rack: RackId) -> &[NodeId] {
        &self.rack_members[rack.index()]
    }

    /// How many supervisors there are. Their ids count from 0.
    pub fn supervisor_count(&self) -> usize {
        self.supervisor_hosts.len()
    }

    /// The node that a supervisor runs on.
    pub fn host_of(&self, supervisor: SupervisorId) -> NodeId {
        self.supervisor_hosts[supervisor.index()]
    }

    /// The supervisors of a node, in order.
    pub fn supervisors_on(&self, node: NodeId) -> impl Iterator<Item = SupervisorId> + use<> {
        let first = self.first_supervisors[node.index()];
        (first..first + self.node(node).supervisors).map(SupervisorId)
    }
}

//! Passes changes in the faults on to whatever they reach.

use std::collections::BTreeMap;

use super::engine::{Due, World};
use crate::faults::{Crashes, Site};
use crate::scenario::{Crash, Master};
use crate::sim::{JobId, NodeId, SupervisorId};

impl World<'_> {
    pub(super) fn apply_faults(&mut self) {
        let mut events = Vec::new();
        let changed = self.faults.advance(self.now, &mut events);
        events.into_iter().for_each(|event| self.observe(event));

        let mut supervisors = BTreeMap::<SupervisorId, Crashes>::new();
        let mut jobs = BTreeMap::<JobId, Crashes>::new();
        let mut master = BTreeMap::<Master, Crashes>::new();
        for (site, crashes) in changed {
            match site {
                Site::Master(service) => drop(master.insert(service, crashes)),
                Site::Job(job) => drop(jobs.insert(job, crashes)),
                Site::Node(node) => {
                    supervisors.extend(self.change_node(node).map(|id| (id, crashes)))
                }
            }
        }
        let began_on = |service| master.get(&service).copied().unwrap_or_default();
        let on_host = began_on(Master::All);
        if !master.is_empty() {
            self.follow_nimbus(began_on(Master::Nimbus).union(on_host).kills(Crash::Nimbus));
            for id in 0..self.agents.len() as u32 {
                supervisors.entry(SupervisorId(id)).or_default();
            }
            for id in 0..self.jobs.len() as u32 {
                jobs.entry(JobId(id)).or_default();
            }
        }
        for (&job, &crashes) in &jobs {
            let crashes_master = crashes.union(on_host).kills(Crash::JobMaster);
            self.surround_job_master(job, crashes_master);
            for &supervisor in self.jobs[job.index()].homes() {
                supervisors.entry(supervisor).or_default();
            }
        }
        for (supervisor, crashes) in supervisors {
            self.surround_supervisor(supervisor, crashes);
            self.surround_workers(supervisor, crashes, &jobs);
        }
        self.faults_change_at = self.faults.next_at();
        self.queue.push(self.faults_change_at, Due::Faults);
    }

    /// Tells Nimbus what it can see of a node at once, and returns the node's supervisors.
    fn change_node(&mut self, node: NodeId) -> impl Iterator<Item = SupervisorId> + use<> {
        let cluster = &self.stage.setup.cluster;
        self.nimbus.set_faulty(node, self.faults.of(Site::Node(node)).faulty);
        for supervisor in cluster.supervisors_on(node) {
            self.nimbus.set_ports(supervisor, self.offered_ports(node));
        }
        cluster.supervisors_on(node)
    }

    pub(super) fn offered_ports(&self, node: NodeId) -> u32 {
        self.stage
            .setup
            .cluster
            .node(node)
            .slots
            .saturating_sub(self.faults.of(Site::Node(node)).lost_slots)
    }
}

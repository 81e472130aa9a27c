//! The share of its input that each job processes, given its workers' links and which of them run.
//!
//! It is worked out when one of those changes, and holds until the next change.

mod groups;
mod storm;
#[cfg(test)]
mod tests;
mod twister2;

use std::collections::BTreeMap;

use self::groups::Groups;
use crate::faults::{DataLinks, FaultTarget};
use crate::scenario::{Protocol, Setup};
use crate::sim::{JobId, NodeId, WorkerRef};

/// The latest process of one worker id.
#[derive(Clone, Copy, Debug)]
struct Process {
    count: u32,
    node: NodeId,
    runs: bool,
    /// A new Storm worker does nothing until it has connected to all the others.
    is_activated: bool,
}

impl Process {
    fn works_on(self) -> Option<NodeId> {
        (self.runs && self.is_activated).then_some(self.node)
    }
}

#[derive(Debug, Default)]
struct JobWorkers {
    /// By worker id.
    processes: Vec<Option<Process>>,
    running: u32,
    /// The ids of the processes that may still wait to be activated.
    waiting: Vec<u32>,
    working: u32,
    /// How many nodes the working ones are on.
    hosts: u32,
    /// How many work on each node whose link a fault impairs.
    impaired: BTreeMap<NodeId, u32>,
}

pub(crate) struct Throughput<'a> {
    setup: &'a Setup,
    jobs: Vec<JobWorkers>,
    /// How many of a job's workers work on a node, if any do.
    by_node: BTreeMap<(NodeId, JobId), u32>,
}

impl<'a> Throughput<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        let jobs = setup.jobs.iter().map(|_| JobWorkers::default()).collect();
        Self { setup, jobs, by_node: BTreeMap::new() }
    }

    pub fn size(&self, job: JobId) -> u32 {
        self.jobs[job.index()].processes.len() as u32
    }

    /// Whether each of the job's workers runs.
    pub fn all_run(&self, job: JobId) -> bool {
        self.jobs[job.index()].running == self.size(job)
    }

    pub fn resize(&mut self, job: JobId, workers: u32, links: &DataLinks) {
        (workers..self.size(job)).for_each(|id| self.replace(job, id, None, links));
        self.jobs[job.index()].processes.resize(workers as usize, None);
    }

    /// A process has started. A Storm worker does not run until [`Self::set_running`] says so.
    pub fn start(&mut self, worker: WorkerRef, node: NodeId, links: &DataLinks) {
        let (job, workers) =
            (&self.setup.jobs[worker.job.index()], &mut self.jobs[worker.job.index()]);
        let Some(latest) = workers.processes.get(worker.id as usize) else { return };
        if latest.is_none_or(|latest| latest.count <= worker.count) {
            let runs = job.protocol == Protocol::Twister2;
            let is_activated = runs || job.load.traffic == 0.0;
            workers.waiting.extend((!is_activated).then_some(worker.id));
            let process = Process { count: worker.count, node, runs, is_activated };
            self.replace(worker.job, worker.id, Some(process), links);
        }
    }

    /// Any other process than the worker's latest is ignored.
    pub fn set_running(&mut self, worker: WorkerRef, runs: bool, links: &DataLinks) {
        if let Some(process) = self.process(worker.job, worker.id)
            && process.count == worker.count
        {
            self.replace(worker.job, worker.id, Some(Process { runs, ..process }), links);
        }
    }

    /// The faults on a node or a job have changed. Returns the jobs that this concerns.
    pub fn on_link_changed(&mut self, target: FaultTarget, links: &DataLinks) -> Vec<JobId> {
        let node = match target {
            FaultTarget::Node(node) => node,
            FaultTarget::Job(job) => return vec![job],
            FaultTarget::Master(_) => return Vec::new(),
        };
        let here = self.by_node.range((node, JobId(0))..=(node, JobId(u32::MAX)));
        let here: Vec<_> = here.map(|(&(_, job), &workers)| (job, workers)).collect();
        for &(job, workers) in &here {
            self.jobs[job.index()].set_impaired(node, workers, links);
        }
        here.into_iter().map(|(job, _)| job).collect()
    }

    /// The share of its input that a Storm topology processes. Nimbus has spread its executors over
    /// `spread` workers, which is fewer than it wants when slots are short.
    pub fn storm_share(&mut self, job: JobId, spread: u32, links: &DataLinks) -> f64 {
        if self.jobs[job.index()].running >= spread {
            for id in std::mem::take(&mut self.jobs[job.index()].waiting) {
                let process = self.process(job, id).map(|it| Process { is_activated: true, ..it });
                process.inspect(|_| self.replace(job, id, process, links));
            }
        }
        let load = &self.setup.jobs[job.index()].load;
        let capacity = f64::from(spread) / f64::from(self.size(job));
        capacity * storm::share(load, spread.max(1), &self.groups(job, links))
    }

    /// How fast a Twister2 job's workers get through their work, where 1 is the full pace.
    pub fn twister2_pace(&self, job: JobId, links: &DataLinks) -> f64 {
        let groups = self.groups(job, links);
        if groups.workers() < self.jobs[job.index()].working {
            return 0.0;
        }
        twister2::pace(&self.setup.jobs[job.index()].load, self.size(job), &groups)
    }

    /// The working workers that no fault stalls, by their link.
    fn groups(&self, job: JobId, links: &DataLinks) -> Groups {
        let workers = &self.jobs[job.index()];
        let of_job = links.of(FaultTarget::Job(job)).cloned().unwrap_or_default();
        let mut groups = Groups::new(self.setup.network.congestion);
        if of_job.is_stalled {
            return groups;
        }
        for (&node, &count) in &workers.impaired {
            if let Some(of_node) = links.of(FaultTarget::Node(node)).filter(|it| !it.is_stalled) {
                groups.add(of_node.link.then(&of_job.link), count, 1);
            }
        }
        let others = workers.working - workers.impaired.values().sum::<u32>();
        groups.add(of_job.link, others, workers.hosts - workers.impaired.len() as u32);
        groups.merged()
    }

    fn process(&self, job: JobId, id: u32) -> Option<Process> {
        *self.jobs[job.index()].processes.get(id as usize)?
    }

    fn replace(&mut self, job: JobId, id: u32, new: Option<Process>, links: &DataLinks) {
        let workers = &mut self.jobs[job.index()];
        let old = std::mem::replace(&mut workers.processes[id as usize], new);
        let runs = |process: Option<Process>| u32::from(process.is_some_and(|it| it.runs));
        workers.running = workers.running + runs(new) - runs(old);
        for (process, change) in [(old, -1), (new, 1)] {
            let Some(node) = process.and_then(Process::works_on) else { continue };
            let entry = self.by_node.entry((node, job)).or_default();
            let (before, after) = (*entry, entry.strict_add_signed(change));
            *entry = after;
            if after == 0 {
                self.by_node.remove(&(node, job));
            }
            workers.working = workers.working + after - before;
            workers.hosts = workers.hosts + u32::from(after > 0) - u32::from(before > 0);
            workers.set_impaired(node, after, links);
        }
    }
}

impl JobWorkers {
    fn set_impaired(&mut self, node: NodeId, workers: u32, links: &DataLinks) {
        if workers > 0 && links.of(FaultTarget::Node(node)).is_some() {
            self.impaired.insert(node, workers);
        } else {
            self.impaired.remove(&node);
        }
    }
}

//! Storm's round, step by step as Storm takes it, with no thought for speed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use itertools::Itertools;

use super::resource_aware_model::{Jobs, ResourceAwareModel, Site};
use super::slot;
use crate::scenario::{BadSlots, Node, Protocol, Resources, Scheduler, Setup, StrategyName};
use crate::sim::{JobId, Slot, SupervisorId};

type PortSet = BTreeSet<u8>;

pub(super) struct Model<'a> {
    setup: &'a Setup,
    pub present: Vec<bool>,
    pub offered: Vec<u8>,
    pub jobs: Jobs,
    pub dead: Vec<(usize, u32)>,
    pub failed_sends: Vec<u32>,
    pub bans: BTreeMap<u32, i64>,
    known: BTreeMap<u32, PortSet>,
    window: VecDeque<BTreeMap<u32, PortSet>>,
    send_window: VecDeque<Vec<u32>>,
    /// This round's present supervisors.
    seen: BTreeMap<u32, PortSet>,
}

impl<'a> Model<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        let cluster = &setup.cluster;
        let ids = 0..cluster.supervisor_count() as u32;
        let nodes = ids.map(|id| cluster.node(cluster.host_of(SupervisorId(id))));
        let mut model = Self {
            setup,
            present: nodes.clone().map(|node| node.joins_at.is_none()).collect(),
            offered: nodes.map(|node| node.slots as u8).collect(),
            jobs: vec![BTreeMap::new(); setup.jobs.len()],
            dead: Vec::new(),
            failed_sends: Vec::new(),
            bans: BTreeMap::new(),
            known: BTreeMap::new(),
            window: VecDeque::new(),
            send_window: VecDeque::new(),
            seen: BTreeMap::new(),
        };
        model.look();
        model.known = model.seen.clone();
        model
    }

    pub fn restart(&mut self) {
        self.bans.clear();
        self.known.clear();
        self.window.clear();
        self.send_window.clear();
        self.failed_sends.clear();
    }

    /// Empties the slot of this executor, and returns it.
    pub fn vacate(&mut self, job: usize, id: u32) -> Option<Slot> {
        let held = (*self.jobs[job].get(&id)?)?;
        self.jobs[job]
            .values_mut()
            .filter(|slot| **slot == Some(held))
            .for_each(|slot| *slot = None);
        Some(held)
    }

    /// Each slot under its lowest executor.
    pub fn workers(&self) -> BTreeMap<(JobId, u32), Slot> {
        let of = |job| {
            self.workers_of(job)
                .into_iter()
                .map(move |(slot, ids)| ((JobId(job as u32), ids[0]), slot))
        };
        (0..self.jobs.len()).flat_map(of).collect()
    }

    fn workers_of(&self, job: usize) -> Vec<(Slot, Vec<u32>)> {
        let mut workers = BTreeMap::<Slot, Vec<u32>>::new();
        for (id, slot) in self.jobs[job].iter().filter_map(|(id, slot)| Some((*id, (*slot)?))) {
            workers.entry(slot).or_default().push(id);
        }
        workers.into_iter().sorted_by_key(|(_, ids)| ids[0]).collect()
    }

    fn unplaced(&self, job: usize) -> Vec<u32> {
        self.jobs[job].iter().filter(|(_, slot)| slot.is_none()).map(|(id, _)| *id).collect()
    }

    fn lacks(&self, job: usize) -> usize {
        self.jobs[job].len() - self.workers_of(job).len()
    }

    fn node(&self, id: u32) -> &'a Node {
        self.setup.cluster.node(self.setup.cluster.host_of(SupervisorId(id)))
    }

    /// What is left of one resource once the executors on a supervisor have had their part.
    fn spare(&self, id: u32, part: fn(Resources) -> u64) -> u64 {
        let claims = self.jobs.iter().zip(&self.setup.jobs).map(|(slots, job)| {
            let executors = slots.values().flatten().filter(|slot| slot.supervisor.0 == id);
            executors.count() as u64 * part(job.demand)
        });
        part(self.node(id).capacity).saturating_sub(claims.sum())
    }

    fn unused(&self, id: u32) -> Vec<Slot> {
        let used = self.jobs.iter().flat_map(|job| job.values().flatten()).collect_vec();
        self.seen[&id]
            .iter()
            .map(|&port| slot(id, port))
            .filter(|slot| !used.contains(&slot))
            .collect()
    }

    fn look(&mut self) {
        let present = self.present.iter().positions(|present| *present);
        self.seen = present.map(|id| (id as u32, (0..self.offered[id]).collect())).collect();
        for (job, id) in std::mem::take(&mut self.dead) {
            if let Some(slot) = self.vacate(job, id)
                && let Some(ports) = self.seen.get_mut(&slot.supervisor.0)
            {
                ports.remove(&slot.port);
            }
        }
    }

    pub fn round(&mut self) {
        let (settings, period) = (&self.setup.blacklist, self.setup.timing.monitor_every);
        let length = (settings.tolerance_time / period) as usize;
        self.look();
        self.bans.retain(|_, counter| {
            *counter -= 1;
            *counter != 0
        });
        self.take_strikes(length);
        for id in 0..self.present.len() as u32 {
            let strikes = self.window.iter().filter(|round| round.contains_key(&id)).count();
            let sends = self.send_window.iter().flatten().filter(|other| **other == id).count();
            if strikes + sends >= settings.tolerance_count as usize {
                self.bans.entry(id).or_insert(settings.resume_time / period);
            }
        }
        let hosts =
            self.banned_and_present().map(|id| (&self.node(id).name, id)).sorted().collect_vec();
        let mut greylist = Vec::new();
        for host in hosts.chunk_by(|a, b| a.0 == b.0) {
            if self.is_short() {
                self.bans.retain(|id, _| host.iter().all(|(_, released)| released != id));
                greylist.extend(host.iter().map(|&(_, id)| id));
            }
        }
        self.forget(length);
        if self.setup.scheduler == Scheduler::ResourceAware {
            let sites = self.usable_supervisors().into_iter().map(|id| Site {
                id,
                ports: self.seen[&id].iter().copied().collect(),
                level: 0,
                greylisted: greylist.iter().position(|&released| released == id),
            });
            let model = ResourceAwareModel { setup: self.setup, sites: sites.collect() };
            return model.schedule(&mut self.jobs);
        }
        for job in (0..self.jobs.len()).filter(|&job| self.lacks(job) > 0).collect_vec() {
            self.trim(job);
            (0..self.jobs.len()).for_each(|job| self.fill(job));
        }
    }

    fn take_strikes(&mut self, length: usize) {
        let mut strikes = self.known.clone();
        strikes.retain(|id, _| !self.seen.contains_key(id));
        for (&id, ports) in &self.seen {
            let known = self.known.entry(id).or_insert(ports.clone());
            if self.setup.blacklist.bad_slots == BadSlots::BanSupervisor {
                if !known.is_subset(ports) {
                    strikes.insert(id, &*known - ports);
                }
                known.extend(ports);
            }
        }
        self.window.push_back(strikes);
        let sends = std::mem::take(&mut self.failed_sends);
        self.send_window.push_back(if self.setup.blacklist.send_failures {
            sends
        } else {
            Vec::new()
        });
        if self.window.len() > length {
            self.window.pop_front();
            self.send_window.pop_front();
        }
    }

    fn banned_and_present(&self) -> impl Iterator<Item = u32> {
        self.bans.keys().copied().filter(|id| self.seen.contains_key(id))
    }

    fn is_short(&self) -> bool {
        let open = || self.seen.keys().copied().filter(|id| !self.bans.contains_key(id));
        let counts_resources = self.setup.blacklist.strategy == StrategyName::ResourceAware;
        let needy = || {
            (0..self.jobs.len()).filter(|&job| !counts_resources || !self.unplaced(job).is_empty())
        };
        let short_of = |part: fn(Resources) -> u64| {
            let need = |job: usize| part(self.setup.jobs[job].demand) * self.jobs[job].len() as u64;
            counts_resources
                && needy().map(need).sum::<u64>() > open().map(|id| self.spare(id, part)).sum()
        };
        needy().map(|job| self.lacks(job)).sum::<usize>()
            > open().map(|id| self.unused(id).len()).sum()
            || short_of(|resources| resources.cpu)
            || short_of(|resources| resources.memory)
    }

    fn forget(&mut self, length: usize) {
        for (id, known) in self.known.clone() {
            let strikes =
                self.window.iter().filter_map(|round| round.get(&id).cloned()).collect_vec();
            if length == 0 || strikes.len() < length {
                continue;
            }
            if strikes.iter().all(|ports| *ports == known) {
                self.known.remove(&id);
                continue;
            }
            let common = strikes.into_iter().reduce(|a, b| &a & &b).unwrap();
            for set in self.window.iter_mut().chain([&mut self.known]) {
                set.insert(id, &set[&id] - &common);
            }
        }
    }

    fn usable_supervisors(&self) -> Vec<u32> {
        let hosts = self.banned_and_present().map(|id| &self.node(id).name).collect_vec();
        self.seen.keys().copied().filter(|&id| !hosts.contains(&&self.node(id).name)).collect()
    }

    fn packs(&self, job: usize) -> bool {
        self.setup.jobs[job].protocol == Protocol::Storm
    }

    fn trim(&mut self, job: usize) {
        let (usable, workers) = (self.usable_supervisors(), self.workers_of(job));
        let is_usable = |slot: &Slot| {
            usable.contains(&slot.supervisor.0)
                && self.seen[&slot.supervisor.0].contains(&slot.port)
        };
        let own = workers.iter().filter(|(slot, _)| is_usable(slot)).count();
        let free: usize = usable.iter().map(|&id| self.unused(id).len()).sum();
        let executors = self.jobs[job].len();
        let spread = executors.min(own + free);
        if self.packs(job)
            && spread > 0
            && (spread > workers.len() || !self.unplaced(job).is_empty())
        {
            let mut sizes =
                (0..spread).map(|first| (first..executors).step_by(spread).count()).collect_vec();
            for (_, ids) in workers {
                match sizes.iter().position(|size| *size == ids.len()) {
                    Some(at) => _ = sizes.remove(at),
                    None => _ = self.vacate(job, ids[0]),
                }
            }
        }
    }

    fn fill(&mut self, job: usize) {
        let groups = self.usable_supervisors().into_iter().map(|id| (id, self.unused(id)));
        let groups = groups.sorted_by_key(|(id, free)| (Reverse(free.len()), *id)).collect_vec();
        let pass = |pass: usize| groups.iter().filter_map(move |(_, free)| free.get(pass).copied());
        let mut taken: Vec<Slot> = (0..8).flat_map(pass).collect();
        taken.truncate(self.lacks(job));
        let dealt = if self.packs(job) { usize::MAX } else { taken.len() };
        for (id, slot) in self.unplaced(job).into_iter().zip(taken.iter().cycle()).take(dealt) {
            self.jobs[job].insert(id, Some(*slot));
        }
    }
}

//! Storm's `ResourceAwareScheduler`, which ranks everything for every worker and really backtracks.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::slot;
use crate::scenario::{Node, Setup};
use crate::sim::{Slot, SupervisorId};

/// CPU and memory.
type Amount = [u64; 2];

/// For each job, the slot of each executor that it wants.
pub(super) type Jobs = Vec<BTreeMap<u32, Option<Slot>>>;

/// A usable supervisor.
pub(super) struct Site {
    pub id: u32,
    pub ports: Vec<u8>,
    pub level: u8,
    /// Its position in the greylist.
    pub greylisted: Option<usize>,
}

/// What is left of a site, and how many workers of the searching job it has.
#[derive(Clone)]
struct Room {
    ports: Vec<u8>,
    free: Amount,
    own: u32,
}

pub(super) struct ResourceAwareModel<'a> {
    pub setup: &'a Setup,
    pub sites: Vec<Site>,
}

fn covers(have: Amount, need: Amount) -> bool {
    have[0] >= need[0] && have[1] >= need[1]
}

fn sum(amounts: impl IntoIterator<Item = Amount>) -> Amount {
    amounts.into_iter().fold([0, 0], |sum, it| [sum[0] + it[0], sum[1] + it[1]])
}

impl ResourceAwareModel<'_> {
    pub fn schedule(&self, jobs: &mut Jobs) {
        let order = (0..jobs.len()).sorted_by_key(|&job| {
            let job = &self.setup.jobs[job];
            (job.priority, job.submit_at, &job.name)
        });
        let order = order.collect_vec();
        for (turn, &job) in order.iter().enumerate() {
            if let Some(copy) = self.take_turn(jobs.clone(), job, &order[turn + 1..]) {
                *jobs = copy;
            }
        }
    }

    fn take_turn(&self, mut copy: Jobs, job: usize, later: &[usize]) -> Option<Jobs> {
        let lacking = copy[job].values().filter(|slot| slot.is_none()).count();
        if lacking == 0 {
            return None;
        }
        let mut pool = sum(self.rooms(&copy, job).iter().map(|room| room.free));
        let mut standing = 0;
        for _ in 0..5 {
            if covers(pool, self.request(job, lacking - standing)) {
                let mut taken = Vec::new();
                self.search(&mut self.rooms(&copy, job), job, lacking, &mut taken, &mut 0);
                if taken.len() == lacking || lacking == 1 {
                    let unplaced = copy[job].values_mut().filter(|slot| slot.is_none());
                    unplaced.zip(taken).for_each(|(slot, taken)| *slot = Some(taken));
                    return Some(copy);
                }
                standing = taken.len();
            } else {
                standing = 0;
            }
            let mut won = Vec::new();
            for &victim in later.iter().rev() {
                let workers = copy[victim].values_mut().filter_map(Option::take).count();
                if workers > 0 {
                    won.push(self.request(victim, workers));
                    if covers(sum(won.clone()), self.request(job, lacking - standing)) {
                        break;
                    }
                }
            }
            if won.is_empty() {
                return None;
            }
            pool = sum([pool, sum(won)]);
        }
        None
    }

    /// Returns true once it has succeeded or is cut off, with the standing workers in `taken`.
    fn search(
        &self,
        rooms: &mut [Room],
        job: usize,
        lacking: usize,
        taken: &mut Vec<Slot>,
        placements: &mut u32,
    ) -> bool {
        let demand = self.request(job, 1);
        let fits = |room: &Room| !room.ports.is_empty() && covers(room.free, demand);
        if taken.len() == lacking || *placements > 10_000 {
            return true;
        } else if !rooms.iter().any(fits) {
            return false;
        }
        for at in self.ranked(rooms) {
            let before = rooms[at].clone();
            for &port in before.ports.iter().filter(|_| fits(&before)) {
                rooms[at].ports.retain(|&other| other != port);
                rooms[at].free = [before.free[0] - demand[0], before.free[1] - demand[1]];
                rooms[at].own += 1;
                taken.push(slot(self.sites[at].id, port));
                *placements += 1;
                if self.search(rooms, job, lacking, taken, placements) {
                    return true;
                }
                taken.pop();
                rooms[at] = before.clone();
            }
        }
        false
    }

    fn ranked(&self, rooms: &[Room]) -> Vec<usize> {
        let node = |at: usize| self.node(&self.sites[at]);
        let rack = |at| &self.setup.cluster.racks()[node(at).rack.index()];
        (rank_groups((0..rooms.len()).collect(), rooms, rack).into_iter())
            .flat_map(|rack| rank_groups(rack, rooms, |at| &node(at).name))
            .flat_map(|host| rank_groups(host, rooms, |at| self.sites[at].id))
            .flatten()
            .sorted_by_key(|&at| (self.sites[at].level, self.sites[at].greylisted))
            .collect()
    }

    fn node(&self, site: &Site) -> &Node {
        self.setup.cluster.node(self.setup.cluster.host_of(SupervisorId(site.id)))
    }

    fn request(&self, job: usize, workers: usize) -> Amount {
        let demand = self.setup.jobs[job].demand;
        [demand.cpu, demand.memory].map(|each| each * workers as u64)
    }

    fn rooms(&self, jobs: &Jobs, searching: usize) -> Vec<Room> {
        let room = |site: &Site| {
            let capacity = self.node(site).capacity;
            let free = [capacity.cpu, capacity.memory];
            let mut room = Room { ports: site.ports.clone(), free, own: 0 };
            for (job, slots) in jobs.iter().enumerate() {
                for slot in slots.values().flatten().filter(|it| it.supervisor.0 == site.id) {
                    let demand = self.request(job, 1);
                    room.ports.retain(|&port| port != slot.port);
                    room.free = [room.free[0] - demand[0], room.free[1] - demand[1]];
                    room.own += u32::from(job == searching);
                }
            }
            room
        };
        self.sites.iter().map(room).collect()
    }
}

/// Groups sites by name, best group first.
fn rank_groups<Name: Ord>(
    mut sites: Vec<usize>,
    rooms: &[Room],
    name: impl Fn(usize) -> Name,
) -> Vec<Vec<usize>> {
    let free = |sites: &[usize]| sum(sites.iter().map(|&at| rooms[at].free));
    let all = free(&sites);
    let merit = |group: &[usize]| {
        let counted = [1, 0].into_iter().filter(|&resource| all[resource] > 0);
        let shares = counted.map(|it| free(group)[it] as f64 / all[it] as f64).collect_vec();
        (
            group.iter().map(|&at| rooms[at].own).sum::<u32>(),
            shares.iter().sum::<f64>() * 100.0 / shares.len().max(1) as f64,
            shares.into_iter().fold(1.0, f64::min),
        )
    };
    sites.sort_by_key(|&at| name(at));
    let groups = sites.chunk_by(|&a, &b| name(a) == name(b)).map(|it| (merit(it), it.to_vec()));
    groups.sorted_by(|a, b| b.0.partial_cmp(&a.0).unwrap()).map(|(_, group)| group).collect()
}

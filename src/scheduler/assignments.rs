//! Which executors hold which slot, and what changed since the last commit.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::slots::{Amount, Slots, set_member};
use crate::scenario::{Resources, StrategyName};
use crate::sim::{Event, JobId, Slot, SupervisorId, UnassignCause, WorkerRef};

/// The contents of a slot. Events name the worker by its first executor, which is its lowest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Worker {
    pub job: JobId,
    pub executors: SmallVec<u32, 2>,
}

/// One worker id of a job.
#[derive(Clone, Copy, Debug, Default)]
struct Executor {
    slot: Option<Slot>,
    retired: bool,
    /// How many assignments it has had, and the slot of the last.
    assignments: u32,
    last_slot: Option<Slot>,
}

/// A job as the scheduler sees it, with one executor for each worker that it wants.
#[derive(Debug, Default)]
pub(super) struct Topology {
    /// Whether several executors may share a slot.
    pub packs: bool,
    /// What each executor claims.
    pub demand: Resources,
    pub wanted: u32,
    pub workers: u32,
    pub unplaced: BTreeSet<u32>,
    size: u32,
    /// Never shrinks, so that no count is used twice.
    executors: Vec<Executor>,
}

impl Topology {
    pub fn new(packs: bool, demand: Resources) -> Self {
        Self { packs, demand, ..Self::default() }
    }

    pub fn slot_of(&self, id: u32) -> Option<Slot> {
        self.executors.get(id as usize)?.slot
    }

    fn make_room_for(&mut self, ids: u32) {
        self.executors.resize(self.executors.len().max(ids as usize), Executor::default());
    }

    fn need(&self, shortage: Shortage) -> Amount {
        let slots = (self.wanted - self.workers).into();
        match shortage {
            Shortage::Slots => Amount { slots, ..Amount::default() },
            Shortage::Resources if self.unplaced.is_empty() => Amount::default(),
            // Storm asks for the CPU and memory of the running executors too.
            Shortage::Resources => {
                let Resources { cpu, memory } = self.demand * self.wanted;
                Amount { slots, cpu: cpu.into(), memory: memory.into() }
            }
        }
    }
}

/// What the blacklist counts when it asks whether the jobs lack room.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Shortage {
    /// Slots, as in `DefaultBlacklistStrategy`.
    #[default]
    Slots,
    /// Slots, CPU and memory, as in `RasBlacklistStrategy`.
    Resources,
}

impl Shortage {
    pub fn of(strategy: StrategyName) -> Self {
        if strategy == StrategyName::ResourceAware { Self::Resources } else { Self::Slots }
    }
}

/// Every job's assignment.
#[derive(Default)]
pub(super) struct Assignments {
    jobs: Vec<Topology>,
    workers: BTreeMap<Slot, Worker>,
    shortage: Shortage,
    need: Amount,
    needy: BTreeSet<JobId>,
    with_unplaced: BTreeSet<JobId>,
    /// For each slot touched since the last commit, the worker that it had then and why that went.
    touched: BTreeMap<Slot, Option<(Worker, UnassignCause)>>,
    used_twice: Option<Slot>,
}

impl Assignments {
    pub fn new(jobs: Vec<Topology>, shortage: Shortage) -> Self {
        Self { jobs, shortage, ..Self::default() }
    }

    pub fn job(&self, job: JobId) -> &Topology {
        &self.jobs[job.index()]
    }

    pub fn worker_in(&self, slot: Slot) -> Option<&Worker> {
        self.workers.get(&slot)
    }

    pub fn workers_on(&self, supervisor: SupervisorId) -> impl Iterator<Item = (Slot, JobId)> {
        let ports = Slot { supervisor, port: 0 }..=Slot { supervisor, port: u8::MAX };
        self.workers.range(ports).map(|(slot, worker)| (*slot, worker.job))
    }

    /// A job's slots, in the order of their lowest executors.
    pub fn slots_of(&self, job: JobId) -> impl Iterator<Item = Slot> {
        let topology = self.job(job);
        let packed = topology.workers + topology.unplaced.len() as u32 != topology.wanted;
        (0..topology.size).filter_map(move |id| {
            topology.slot_of(id).filter(|slot| !packed || self.workers[slot].executors[0] == id)
        })
    }

    pub fn need(&self) -> Amount {
        self.need
    }

    /// The jobs with fewer workers than they want.
    pub fn needy(&self) -> &BTreeSet<JobId> {
        &self.needy
    }

    /// The first job from `from` on that has an executor without a slot.
    pub fn next_with_unplaced(&self, from: JobId) -> Option<JobId> {
        self.with_unplaced.range(from..).next().copied()
    }

    fn edit(&mut self, job: JobId, change: impl FnOnce(&mut Topology)) {
        let topology = &mut self.jobs[job.index()];
        self.need -= topology.need(self.shortage);
        change(topology);
        self.need += topology.need(self.shortage);
        set_member(&mut self.needy, job, topology.workers < topology.wanted);
        set_member(&mut self.with_unplaced, job, !topology.unplaced.is_empty());
    }

    /// Makes the job want the ids below `size`, apart from retired ones.
    pub fn resize(&mut self, slots: &mut Slots, job: JobId, size: u32) {
        for id in size..self.job(job).size {
            self.drop_executor(slots, job, id);
        }
        self.edit(job, |topology| {
            topology.make_room_for(size);
            for id in topology.size..size {
                if !topology.executors[id as usize].retired {
                    topology.unplaced.insert(id);
                    topology.wanted += 1;
                }
            }
            topology.size = size;
        });
    }

    pub fn retire(&mut self, slots: &mut Slots, job: JobId, id: u32) {
        self.drop_executor(slots, job, id);
        let topology = &mut self.jobs[job.index()];
        topology.make_room_for(id + 1);
        topology.executors[id as usize].retired = true;
    }

    fn drop_executor(&mut self, slots: &mut Slots, job: JobId, id: u32) {
        if let Some(slot) = self.job(job).slot_of(id) {
            let leads = self.workers[&slot].executors[0] == id;
            let cause = if leads { UnassignCause::Unwanted } else { UnassignCause::Repacked };
            self.vacate(slots, slot, cause);
        }
        self.edit(job, |topology| {
            if topology.unplaced.remove(&id) {
                topology.wanted -= 1;
                // Should the job grow again, the new worker replaces nobody.
                topology.executors[id as usize].last_slot = None;
            }
        });
    }

    pub fn occupy(&mut self, slots: &mut Slots, slot: Slot, worker: Worker) {
        self.edit(worker.job, |topology| {
            topology.workers += 1;
            for id in &worker.executors {
                topology.unplaced.remove(id);
                topology.executors[*id as usize].slot = Some(slot);
            }
        });
        let demand = self.job(worker.job).demand * worker.executors.len() as u32;
        slots.update(slot.supervisor, |state| {
            state.used.set(slot.port, true);
            state.claimed = state.claimed + demand;
        });
        self.touched.entry(slot).or_default();
        if self.workers.insert(slot, worker).is_some() {
            self.used_twice = Some(slot);
        }
    }

    /// Empties a slot, which leaves its executors unplaced.
    pub fn vacate(&mut self, slots: &mut Slots, slot: Slot, cause: UnassignCause) {
        let Some(worker) = self.workers.remove(&slot) else { return };
        self.edit(worker.job, |topology| {
            topology.workers -= 1;
            for &id in &worker.executors {
                topology.unplaced.insert(id);
                topology.executors[id as usize].slot = None;
            }
        });
        let demand = self.job(worker.job).demand * worker.executors.len() as u32;
        slots.update(slot.supervisor, |state| {
            state.used.set(slot.port, false);
            state.claimed = state.claimed - demand;
        });
        self.touched.entry(slot).or_insert(Some((worker, cause)));
    }

    /// Tells of the slots given up since the last commit. A worker that was torn down and put back
    /// as it was has not changed, so its supervisor leaves it running.
    pub fn commit_unassigned(&mut self, events: &mut Vec<Event>) {
        self.touched.retain(|&slot, before| {
            let Some((worker, cause)) = before.take() else { return true };
            if matches!(cause, UnassignCause::Repacked | UnassignCause::Preempted)
                && self.workers.get(&slot) == Some(&worker)
            {
                return false;
            }
            let (job, id) = (worker.job, worker.executors[0]);
            let topology = &self.jobs[job.index()];
            let executor = topology.executors[id as usize];
            let wanted = id < topology.size && !executor.retired;
            events.push(Event::WorkerUnassigned {
                worker: WorkerRef { job, id, count: executor.assignments - 1 },
                slot,
                cause: if wanted || cause == UnassignCause::Dead {
                    cause
                } else {
                    UnassignCause::Unwanted
                },
            });
            true
        });
    }

    /// Tells of the new workers, by job and id. Follows [`Self::commit_unassigned`].
    pub fn commit_assigned(
        &mut self,
        slots: &Slots,
        events: &mut Vec<Event>,
    ) -> Result<(), String> {
        if let Some(slot) = self.used_twice {
            return Err(format!("two workers were placed in {slot:?}"));
        }
        let touched = std::mem::take(&mut self.touched).into_keys();
        let mut placed: Vec<_> = touched
            .filter_map(|slot| self.workers.get(&slot).map(|new| (new.job, new.executors[0], slot)))
            .collect();
        placed.sort_unstable();
        for (job, id, slot) in placed {
            let state = slots.get(slot.supervisor);
            if !state.visible().is_some_and(|ports| ports.contains(slot.port)) {
                return Err(format!("a worker was placed in {slot:?}, which is not on offer"));
            }
            if state.banned_ports.contains(slot.port)
                || slots.is_host_banned(slots.cluster().host_of(slot.supervisor))
            {
                return Err(format!("a worker was placed in {slot:?}, which is banned"));
            }
            let executor = &mut self.jobs[job.index()].executors[id as usize];
            let worker = WorkerRef { job, id, count: executor.assignments };
            executor.assignments += 1;
            events.push(Event::WorkerAssigned {
                worker,
                slot,
                from: executor.last_slot.replace(slot),
            });
        }
        Ok(())
    }

    /// Compares the jobs, the slots and the totals with each other.
    pub fn check(&self, slots: &Slots) -> Result<(), String> {
        let mut need = Amount::default();
        let mut workers = BTreeMap::new();
        for (job, topology) in (0..).map(JobId).zip(&self.jobs) {
            let (workers_before, mut wanted, mut unplaced) = (workers.len(), 0, BTreeSet::new());
            for (id, executor) in (0..).zip(&topology.executors) {
                let is_wanted = id < topology.size && !executor.retired;
                wanted += u32::from(is_wanted);
                let Some(slot) = executor.slot else {
                    unplaced.extend(is_wanted.then_some(id));
                    continue;
                };
                let worker =
                    workers.entry(slot).or_insert(Worker { job, executors: SmallVec::new() });
                worker.executors.push(id);
                if worker.job != job || (worker.executors.len() > 1 && !topology.packs) {
                    return Err(format!("{slot:?} is used twice"));
                }
                if !is_wanted || !slots.get(slot.supervisor).used.contains(slot.port) {
                    return Err(format!("worker {id} of {job:?} should not hold {slot:?}"));
                }
            }
            let held = (workers.len() - workers_before) as u32;
            if (wanted, held, &unplaced) != (topology.wanted, topology.workers, &topology.unplaced)
                || self.needy.contains(&job) != (held < wanted)
                || self.with_unplaced.contains(&job) == unplaced.is_empty()
            {
                return Err(format!("the workers of {job:?} are counted wrongly"));
            }
            need += topology.need(self.shortage);
        }
        if workers != self.workers || workers.len() != slots.used_count() {
            return Err("the jobs and the slots disagree about who is where".into());
        }
        if need != self.need {
            return Err(format!("Nimbus counts a need of {:?}, but it is {need:?}", self.need));
        }
        Ok(())
    }
}

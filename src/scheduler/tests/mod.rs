//! The scheduler on its own, with a test in Nimbus's place.

mod adaptive;
mod model;
mod properties;
mod resource_aware;
mod resource_aware_model;
mod rivals;
mod rounds;

use std::collections::{BTreeMap, BTreeSet};

use super::{BlacklistScheduler, Subject, built_in};
use crate::scenario::{Scenario, Setup};
use crate::sim::{Event, JobId, Slot, SupervisorId};

/// The setup of a scenario that lacks only its duration.
fn setup(yaml: &str) -> Setup {
    let text = format!("duration: 1h\n{yaml}");
    Scenario::from_text("test", &text).unwrap_or_else(|error| panic!("{error}")).base
}

fn slot(supervisor: u32, port: u8) -> Slot {
    Slot { supervisor: SupervisorId(supervisor), port }
}

/// A scheduler, and what its events have said so far.
struct Harness<'a> {
    scheduler: BlacklistScheduler<'a>,
    next: u64,
    skips: bool,
    log: Vec<(u64, Event)>,
    workers: BTreeMap<(JobId, u32), Slot>,
    counts: BTreeMap<(JobId, u32), u32>,
    bans: BTreeSet<Subject>,
}

impl<'a> Harness<'a> {
    /// Ties go to the lowest supervisor.
    fn new(setup: &'a Setup) -> Self {
        let tie_order = (0..setup.cluster.supervisor_count() as u64).collect();
        Self {
            scheduler: BlacklistScheduler::new(setup, built_in(setup), tie_order),
            next: 0,
            skips: true,
            log: Vec::new(),
            workers: BTreeMap::new(),
            counts: BTreeMap::new(),
            bans: BTreeSet::new(),
        }
    }

    /// The same after round 0, which places every job.
    fn started(setup: &'a Setup) -> Self {
        let mut harness = Self::new(setup);
        (0..setup.jobs.len() as u32).for_each(|job| harness.scheduler.submit(JobId(job)));
        harness.run(1);
        harness
    }

    /// Lets this many rounds pass, and returns their events.
    fn run(&mut self, rounds: u64) -> Vec<Event> {
        let mut all = Vec::new();
        for number in self.next..self.next + rounds {
            if !self.skips || self.scheduler.next_round().is_some_and(|next| next <= number) {
                let mut events = Vec::new();
                self.scheduler.round(number, None, &mut events).unwrap();
                self.scheduler.check().unwrap();
                self.hear(number, &events);
                all.extend(events);
            }
        }
        self.next += rounds;
        all
    }

    fn restart(&mut self, setup: &Setup) {
        let mut events = Vec::new();
        self.scheduler.restart(built_in(setup), &mut events);
        self.hear(self.next, &events);
    }

    /// Fails on any event that makes no sense after those before it.
    fn hear(&mut self, number: u64, events: &[Event]) {
        for &event in events {
            self.log.push((number, event));
            match event {
                Event::WorkerAssigned { worker, slot, .. } => {
                    assert!(self.workers.values().all(|used| *used != slot));
                    assert_eq!(self.workers.insert((worker.job, worker.id), slot), None);
                    let count = self.counts.entry((worker.job, worker.id)).or_default();
                    assert_eq!(worker.count, *count);
                    *count += 1;
                }
                Event::WorkerUnassigned { worker, slot, .. } => {
                    assert_eq!(self.workers.remove(&(worker.job, worker.id)), Some(slot));
                    assert_eq!(worker.count + 1, self.counts[&(worker.job, worker.id)]);
                }
                Event::Banned { supervisor, port } => {
                    assert!(self.bans.insert(Subject { supervisor, port }))
                }
                Event::Resumed { supervisor, port } | Event::Released { supervisor, port } => {
                    assert!(self.bans.remove(&Subject { supervisor, port }));
                }
                _ => {}
            }
        }
    }

    /// These supervisors are away for this many rounds.
    fn absence(&mut self, supervisors: &[u32], rounds: u64) -> Vec<Event> {
        supervisors.iter().for_each(|&id| self.scheduler.set_present(SupervisorId(id), false));
        let events = self.run(rounds);
        supervisors.iter().for_each(|&id| self.scheduler.set_present(SupervisorId(id), true));
        events
    }

    /// One round, in which every worker on these supervisors is found dead.
    fn deaths_on(&mut self, supervisors: &[u32]) -> Vec<Event> {
        for (&(job, id), slot) in &self.workers {
            if supervisors.contains(&slot.supervisor.0) {
                self.scheduler.report_dead(job, id);
            }
        }
        self.run(1)
    }

    /// The supervisor of each worker, by job and id.
    fn homes(&self) -> Vec<u32> {
        self.workers.values().map(|slot| slot.supervisor.0).collect()
    }

    fn banned(&self) -> Vec<u32> {
        self.bans.iter().map(|subject| subject.supervisor.0).collect()
    }

    /// The rounds that had an event of this kind.
    fn rounds_of(&self, kind: &str) -> Vec<u64> {
        self.log
            .iter()
            .filter(|(_, event)| event.kind() == kind)
            .map(|(number, _)| *number)
            .collect()
    }

    fn ban_lengths(&self) -> Vec<u64> {
        self.rounds_of("resumed")
            .iter()
            .zip(self.rounds_of("banned"))
            .map(|(end, start)| end - start)
            .collect()
    }
}

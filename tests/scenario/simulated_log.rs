//! What Nimbus would log of a simulated run, round by round.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use flapsim::scenario::Setup;
use flapsim::sim::{Event, Observation, Slot, SupervisorId};
use itertools::Itertools;

use crate::nimbus_log::{assignment, log};

/// Storm's default round, in seconds, and the rounds in its default window of strikes.
const ROUND: f64 = 10.0;
const WINDOW: usize = 30;

#[derive(Default)]
struct Nimbus {
    slots: u32,
    /// How often each supervisor has come back under a new id.
    generations: BTreeMap<SupervisorId, u32>,
    present: BTreeSet<SupervisorId>,
    banned: BTreeSet<SupervisorId>,
    strikes: VecDeque<String>,
    /// Each worker's slot, with its supervisor's id at the time.
    workers: BTreeMap<(u32, u32), (Slot, String)>,
}

impl Nimbus {
    fn id(&self, supervisor: SupervisorId) -> String {
        format!("{}_{}", supervisor.0 + 1, self.generations.get(&supervisor).unwrap_or(&0))
    }

    fn ports(&self) -> impl Iterator<Item = u16> + use<> {
        (6700..).take(self.slots as usize)
    }

    /// The lines of a round with these events.
    fn round(&mut self, events: &[Event]) -> Vec<String> {
        let (mut lines, mut bans, mut hidden) = (Vec::new(), Vec::new(), BTreeSet::new());
        let (mut struck, mut changed) = (BTreeMap::new(), BTreeSet::new());
        let mut is_short = false;
        for &event in events {
            match event {
                Event::WorkerFailed { worker, slot, .. } => {
                    let (job, id) = (worker.job.0, worker.id);
                    lines.push(format!("Executor t{job}-1-5:[{id}, {id}] not alive"));
                    hidden.insert(slot);
                }
                Event::WorkerUnassigned { worker, .. } => {
                    self.workers.remove(&(worker.job.0, worker.id));
                    changed.insert(worker.job.0);
                }
                Event::Strike { supervisor, .. } => {
                    let dead = hidden.iter().filter(|slot| slot.supervisor == supervisor);
                    let ports = match self.present.contains(&supervisor) {
                        true => dead.map(|slot| slot.port_number()).join(", "),
                        false => self.ports().join(", "),
                    };
                    struck.insert(self.id(supervisor), ports);
                }
                Event::Banned { supervisor, .. } => {
                    self.banned.insert(supervisor);
                    bans.push(self.id(supervisor));
                }
                Event::Resumed { supervisor, .. } if self.banned.remove(&supervisor) => {
                    let id = self.id(supervisor);
                    lines.push(format!("Supervisor {id} has been blacklisted more than resume period. Removed from blacklist."));
                }
                Event::Released { supervisor, .. } => is_short |= self.banned.remove(&supervisor),
                _ => {}
            }
        }
        let struck = struck.iter().map(|(id, ports)| format!("{id}=[{ports}]")).join(", ");
        self.strikes.push_back(format!("{{{struck}}}"));
        if self.strikes.len() > WINDOW {
            self.strikes.pop_front();
        }
        for id in bans {
            let history = self.strikes.iter().join(", ");
            lines.push(format!("add supervisor {id}  to blacklist. The bad slot history of supervisors is : [{history}]"));
        }
        if is_short {
            lines.push("Need 1 slots more. Releasing some blacklisted nodes to cover it.".into());
        }
        if !self.banned.is_empty() {
            let ids = self.banned.iter().map(|&it| self.id(it)).join(", ");
            lines.push(format!("Supervisors [{ids}] are blacklisted."));
        }
        for id in self.banned.difference(&self.present).map(|&it| self.id(it)) {
            lines.push(format!("supervisor {id} is not alive, do not need to add to blacklist."));
        }
        self.assign(events, &hidden, changed, &mut lines);
        lines
    }

    fn assign(
        &mut self,
        events: &[Event],
        hidden: &BTreeSet<Slot>,
        mut changed: BTreeSet<u32>,
        lines: &mut Vec<String>,
    ) {
        if events.iter().any(|event| matches!(event, Event::WorkerAssigned { .. })) {
            let used: BTreeSet<_> = self.workers.values().map(|(slot, _)| *slot).collect();
            let open = self.present.difference(&self.banned);
            let all = open.flat_map(|&it| (0..self.slots as u8).map(move |port| (it, port)));
            let free = all
                .map(|(supervisor, port)| Slot { supervisor, port })
                .filter(|slot| !used.contains(slot) && !hidden.contains(slot))
                .map(|slot| format!("{}:{}", self.id(slot.supervisor), slot.port_number()));
            lines.push(format!("Available slots: [{}]", free.format(", ")));
        }
        for &event in events {
            if let Event::WorkerAssigned { worker, slot, .. } = event {
                self.workers.insert((worker.job.0, worker.id), (slot, self.id(slot.supervisor)));
                changed.insert(worker.job.0);
            }
        }
        for job in changed {
            let own = self.workers.range((job, 0)..(job + 1, 0));
            let executors = own.map(|(&(_, task), (slot, id))| (task, id, slot.port_number()));
            lines.push(assignment(&format!("t{job}-1-5"), &executors.collect_vec()));
        }
    }
}

/// The log of a run, in which node `node-N` is `host-N`. Nimbus logs nothing in the `silent`
/// seconds, and does not say why.
pub fn log_of(setup: &Setup, observations: &[Observation], silent: Range<f64>) -> String {
    let mut nimbus = Nimbus { slots: setup.cluster.nodes()[0].slots, ..Nimbus::default() };
    nimbus.present = (0..setup.cluster.supervisor_count() as u32).map(SupervisorId).collect();
    let new_ids = setup.faults.iter().any(|fault| fault.new_id);
    let is_first = |seen: &&Observation| matches!(seen.event, Event::WorkerAssigned { .. });
    let first = observations.iter().find(is_first).unwrap().at.seconds();
    let (mut rest, mut lines) = (observations.iter().peekable(), Vec::new());
    let rounds = (0..).map(|number| first + ROUND * f64::from(number));
    for now in rounds.take_while(|&now| now < setup.duration.seconds()) {
        let mut events = Vec::new();
        for seen in rest.peeking_take_while(|seen| seen.at.seconds() < now + 1e-4) {
            match seen.event {
                Event::SupervisorPresent { supervisor } => _ = nimbus.present.insert(supervisor),
                Event::SupervisorAbsent { supervisor } => _ = nimbus.present.remove(&supervisor),
                Event::SupervisorStarted { supervisor } if new_ids && seen.at.seconds() > 0.0 => {
                    *nimbus.generations.entry(supervisor).or_default() += 1;
                    nimbus.banned.remove(&supervisor);
                }
                Event::AssignmentSendFailed { supervisor } => {
                    let id = nimbus.id(supervisor);
                    let text = format!("Exception when trying to send assignments to node {id}");
                    lines.push((seen.at.seconds() - first, text));
                }
                event => events.push(event),
            }
        }
        if !silent.contains(&now) {
            lines.extend(nimbus.round(&events).into_iter().map(|text| (now - first, text)));
        }
    }
    lines.push((setup.duration.seconds() - first, "Cleaning inbox".to_owned()));
    // The first assignments are long past when the fault comes.
    let time = |t: f64| if t < 1.0 { 0 } else { t.round() as u32 + 600 };
    log(&lines.iter().map(|(t, text)| (time(*t), text.as_str())).collect_vec())
}

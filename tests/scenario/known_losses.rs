//! Logs written from simulated incidents, whose loss the import has to find again.

use std::collections::BTreeMap;

use flapsim::sim::{Event, Observation, Slot};
use flapsim::world::{Metric, Simulation};
use itertools::Itertools;

use crate::nimbus_log::{assignment, log};
use crate::*;

/// What Nimbus would log of a run. It shows no absences, which leaves the import the least to go by.
fn log_of(observations: &[Observation]) -> String {
    let mut slots: BTreeMap<u32, BTreeMap<u32, Slot>> = BTreeMap::new();
    let mut messages = Vec::new();
    for round in observations.chunk_by(|a, b| a.at == b.at) {
        let t = (round[0].at.seconds() + 600.0) as u32;
        let mut changed = Vec::new();
        for seen in round {
            let text = match seen.event {
                Event::WorkerAssigned { worker, slot, .. } => {
                    slots.entry(worker.job.0).or_default().insert(worker.id, slot);
                    changed.push(worker.job.0);
                    continue;
                }
                Event::WorkerFailed { worker, .. } => {
                    format!("Executor t{}-1-5:[{1}, {1}] not alive", worker.job.0, worker.id)
                }
                Event::AssignmentSendFailed { supervisor } => {
                    format!("Exception when trying to send assignments to node {}", supervisor.0)
                }
                Event::Banned { supervisor, .. } => {
                    format!("add supervisor {}  to blacklist.", supervisor.0)
                }
                _ => continue,
            };
            messages.push((t, text));
        }
        for job in changed.into_iter().dedup() {
            let placed = slots[&job].iter();
            let executors = placed.map(|(&task, it)| (task, it.supervisor.0, it.port_number()));
            messages.push((t, assignment(&format!("t{job}-1-5"), &executors.collect_vec())));
        }
    }
    log(&messages.iter().map(|(t, text)| (*t, text.as_str())).collect_vec())
}

#[test]
fn the_fitted_range_holds_the_true_loss_at_every_size() {
    let folder = Folder::new();
    const NEVER: u32 = 1_000_000;
    for (nodes, lossy, loss, strikes) in [
        (20, 5, 45, 3),
        (200, 100, 62, 3),
        (4000, 20, 53, 3),
        // No run at 25% or at 30% is like this one.
        (1000, 250, 27, 3),
        // Without bans, a loss of 75% causes as many reassignments.
        (200, 100, 27, NEVER),
    ] {
        let text = format!(
            "duration: 40m\ncluster: {{ nodes: {nodes}, nodes_per_rack: {lossy} }}
jobs: [{{ name: t, count: {}, workers: 20, protocol: storm }}]
faults: [{{ at: 1m, for: 30m, racks: [rack-1], loss: {loss}% }}]
blacklist: {{ tolerance_count: {strikes} }}",
            nodes / 10
        );
        let mut observations = Vec::new();
        let setup = load_with(&text, &[]).unwrap().base;
        // A seed that the import does not use.
        let run = Simulation::new(&setup, 1000).observer(&mut observations).run().unwrap();
        folder.write("nimbus.log", log_of(&observations));
        folder.write("storm.yaml", format!("blacklist.scheduler.tolerance.count: {strikes}"));

        let imported = folder.output("import nimbus-log nimbus.log --storm-yaml storm.yaml");
        assert!(!imported.contains("no level of packet loss"), "{nodes} nodes");
        let scenario = serde_json::json!(load_with(&imported, &[]).unwrap());
        let logged = scenario["observed"]["incomplete_time"].as_f64().unwrap();
        let ratio = logged / run.get(Metric::IncompleteTime).unwrap().value;
        assert!((0.67..1.5).contains(&ratio), "{ratio} of the incomplete time on {nodes} nodes");
        let fault = &scenario["faults"][0];
        let [low, high] = [0, 1].map(|end| 100.0 * fault["loss"][end].as_f64().unwrap());
        assert!((low..=high).contains(&f64::from(loss)), "{low}..{high} on {nodes} nodes");
        assert!(high - low < 45.0, "{low}..{high} on {nodes} nodes");
    }
}

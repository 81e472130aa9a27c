//! Logs written from simulated incidents, whose loss the import has to find again.

use flapsim::world::{Metric, Simulation};

use crate::simulated_log::log_of;
use crate::*;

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
        folder.write("nimbus.log", log_of(&setup, &observations, 0.0..0.0));
        folder.write("storm.yaml", format!("blacklist.scheduler.tolerance.count: {strikes}"));

        let imported = folder.output("import nimbus-log nimbus.log --storm-yaml storm.yaml");
        assert!(!imported.contains("no cause that was tried"), "{nodes} nodes");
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

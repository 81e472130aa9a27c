//! Logs written from random simulated incidents, whose cause the import has to find again.

use std::ops::{Range, RangeInclusive};

use flapsim::import::{LogWindow, NimbusLog, Site};
use flapsim::scenario::{Crash, Effect, Setup, StormYaml, Target};
use flapsim::sim::{Event, Observation};
use flapsim::world::Simulation;
use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::simulated_log::log_of;
use crate::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    Loss,
    NodeLaunches,
    JobLaunches,
    NodeCrash,
    WorkerCrash,
    Replaced,
    Master,
}
use Cause::*;

const CAUSES: [Cause; 7] =
    [Loss, NodeLaunches, JobLaunches, NodeCrash, WorkerCrash, Replaced, Master];

struct Incident {
    text: String,
    strikes: u32,
    /// The numbers of the nodes under the fault, and their loss in percent.
    nodes: Vec<u32>,
    loss: u32,
    silent: Range<f64>,
}

fn draw(cause: Cause, seed: u64) -> Incident {
    let mut random = ChaCha8Rng::seed_from_u64(seed * 8 + cause as u64);
    let mut pick = |range: RangeInclusive<u32>| random.random_range(range);
    let (size, slots, jobs) = (pick(4..=30), pick(2..=4), pick(1..=4));
    let workers = (size * slots * pick(30..=65) / 100 / jobs).max(2);
    let strikes = [3, 3, 3, 2, 5, 1_000_000][pick(0..=5) as usize];
    let first = pick(0..=size - 1);
    let nodes = (0..pick(1..=(size / 3).min(5))).map(|it| (first + it) % size + 1).collect_vec();
    let on = format!("nodes: [{}]", nodes.iter().map(|it| format!("node-{it}")).join(", "));
    let (minutes, loss, short) = (pick(8..=20), pick(30..=80), pick(45..=180));
    let (long, mut silent) = (format!("at: 2m, for: {minutes}m"), 0.0..0.0);
    let late = format!(", {{ name: late, workers: {}, submit_at: 3m }}", (size / 2).max(2));
    let (fault, late) = match (cause, pick(0..=2)) {
        (Loss, _) => (format!("{long}, {on}, loss: {loss}%"), ""),
        (NodeLaunches, 0) => (format!("{long}, {on}, launch_failure: 100%"), &*late),
        (NodeLaunches, _) => (format!("{long}, {on}, crash: worker"), ""),
        (JobLaunches, 0) => (format!("{long}, job: t1, crash: worker"), ""),
        (JobLaunches, _) => (format!("{long}, job: late, launch_failure: 100%"), &*late),
        (NodeCrash, 0) => (format!("{long}, {on}, crash: node"), ""),
        (NodeCrash, _) => (format!("at: 2m, for: {short}s, stagger: 2m, {on}, crash: node"), ""),
        (WorkerCrash, 0) => ("at: 2m, for: 20s, every: 6m, job: t1, crash: worker".to_owned(), ""),
        (WorkerCrash, _) => (format!("at: 2m, for: 20s, stagger: 3m, {on}, crash: worker"), ""),
        (Replaced, _) => {
            (format!("at: 2m, for: {short}s, stagger: 3m, {on}, crash: node, new_id: true"), "")
        }
        (Master, 0) => (format!("{long}, master: all, loss: {loss}%"), ""),
        (Master, 1) => (format!("{long}, master: nimbus, lose_heartbeats: true"), ""),
        (Master, _) => {
            silent = 120.0..f64::from(120 + short);
            (format!("at: 2m, for: {short}s, master: zookeeper, pause: true"), "")
        }
    };
    let jobs = (1..=jobs).map(|it| format!("{{ name: t{it}, workers: {workers} }}")).join(", ");
    let jobs = format!("{jobs}{late}").replace(" }", ", protocol: storm, traffic: 0 }");
    let text = format!(
        "duration: 30m\ncluster: {{ nodes: {size}, slots: {slots} }}\njobs: [{jobs}]
faults: [{{ {fault} }}]\nblacklist: {{ tolerance_count: {strikes} }}"
    );
    Incident { text, strikes, nodes, loss, silent }
}

/// Whether an imported arm has the true cause, on no node but the true ones.
fn holds(setup: &Setup, cause: Cause, truth: &Incident) -> bool {
    let is_right = |target: &Target| match target {
        Target::Nodes(nodes) => nodes.iter().all(|&node| {
            let name = setup.cluster.node(node).name.trim_start_matches("host-");
            truth.nodes.contains(&name.split('_').next().unwrap().parse().unwrap())
        }),
        _ => false,
    };
    let Some(fault) = setup.faults.first() else { return false };
    let target = &fault.target;
    match (cause, &fault.effect) {
        (Loss, Effect::Loss { outbound, .. }) => {
            let loss = f64::from(truth.loss) / 100.0;
            is_right(target) && (outbound.low - 1e-9..outbound.high + 1e-9).contains(&loss)
        }
        (NodeLaunches, Effect::LaunchFailure(_)) => is_right(target),
        (JobLaunches, Effect::LaunchFailure(_)) => {
            matches!(target, Target::Jobs(it) if it.len() == 1)
        }
        (NodeCrash, Effect::Crash(Crash::Node | Crash::Supervisor)) => {
            is_right(target) && !fault.new_id
        }
        // Where Nimbus sent no further worker, a lasting crash shows as a short one.
        (NodeLaunches, Effect::Crash(Crash::Worker)) => {
            is_right(target) && truth.text.contains("crash: worker")
        }
        (WorkerCrash, Effect::Crash(Crash::Worker)) => {
            is_right(target) || matches!(target, Target::Jobs(_))
        }
        (Replaced, Effect::Crash(Crash::Node)) => {
            let leaves = setup.cluster.nodes().iter().any(|node| node.leaves_at.is_some());
            is_right(target) && (fault.new_id || leaves)
        }
        (Master, _) => matches!(target, Target::Master(_)),
        _ => false,
    }
}

/// For each cause that the import gives, whether it is the true one. `None` if no worker died.
fn diagnose(cause: Cause, seed: u64) -> Option<Vec<bool>> {
    let incident = draw(cause, seed);
    let setup = load_with(&incident.text, &[]).unwrap().base;
    let mut observations: Vec<Observation> = Vec::new();
    // Seeds that the import does not use.
    Simulation::new(&setup, 1000 + seed).observer(&mut observations).run().unwrap();
    observations.iter().find(|seen| matches!(seen.event, Event::WorkerFailed { .. }))?;
    let settings = format!("blacklist.scheduler.tolerance.count: {}", incident.strikes);
    let storm_yaml = Some(StormYaml::from_text("storm.yaml", &settings).unwrap());
    let site = Site { storm_yaml, ..Site::default() };
    let text = log_of(&setup, &observations, incident.silent.clone());
    let log = NimbusLog::from_bytes("log", text.as_bytes(), LogWindow::default(), &site).unwrap();
    let imported = log.scenario().unwrap().scenario;
    let arms = load_with(&imported, &[]).unwrap().arms;
    let arms = arms.iter().filter(|arm| !arm.name.ends_with("none"));
    Some(arms.map(|arm| holds(&arm.setup, cause, &incident)).collect())
}

/// The share of `each` logs of every cause in which the diagnosis holds the truth.
fn share_held(first_seed: u64, each: usize) -> f64 {
    println!("| cause | logs | holds the truth | as its first cause | causes given |");
    let held = CAUSES.map(|cause| {
        let all = (first_seed..).filter_map(|seed| diagnose(cause, seed)).take(each).collect_vec();
        let held = all.iter().filter(|found| found.contains(&true)).count();
        let first = all.iter().filter(|found| found[0]).count();
        let given = all.iter().map(Vec::len).sum::<usize>() as f64 / each as f64;
        println!("| {cause:?} | {each} | {held} | {first} | {given:.1} |");
        held
    });
    held.iter().sum::<usize>() as f64 / (each * CAUSES.len()) as f64
}

#[test]
fn the_diagnosis_mostly_holds_the_true_cause() {
    // A true nine in ten falls below this on so few logs once in twenty times.
    assert!(share_held(500, 3) >= 0.8);
}

#[test]
#[ignore = "takes minutes, and prints the table in docs/measurements.md"]
fn the_diagnosis_holds_the_true_cause_nine_times_in_ten() {
    assert!(share_held(1000, 40) >= 0.9);
}

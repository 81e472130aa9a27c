//! What jobs get done: against a real cluster, by hand, and in what must hold of any scenario.

use std::collections::BTreeMap;

use flapsim::scenario::{Effect, Setup, Source};
use flapsim::sim::Event;
use flapsim::{Experiment, Metric, Scenario, Seeds};
use itertools::Itertools;
use rayon::prelude::*;

use crate::generator::generate;
use crate::recorded_runs::setup_of;
use crate::run::{Run, assert_near, assert_within, setup};

pub type Row = BTreeMap<String, String>;

pub fn rows(path: &str) -> Vec<Row> {
    let rows = csv::Reader::from_path(format!("tests/recordings/{path}")).unwrap();
    rows.into_deserialize().map(Result::unwrap).collect()
}

pub fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

/// The recorded cluster, for as long as its loss lasted.
fn recorded_cluster(loss_pct: f64, seconds: f64, more: &[String]) -> Setup {
    let fault = [
        format!("faults.0.loss={loss_pct}%"),
        format!("faults.0.for={seconds}s"),
        format!("duration={}s", 60.0 + seconds),
    ];
    let overrides = fault.iter().chain(more).map(|it| it.parse().unwrap()).collect_vec();
    Source::read("scenarios/storm-throughput.yaml").unwrap().load(&overrides).unwrap().base
}

fn lost_throughput(setup: &Setup, seeds: u64) -> Vec<f64> {
    let lost = |seed| Run::attempt(setup, seed, false).unwrap().value(Metric::LostThroughput);
    let mut all: Vec<_> = (1..=seeds).into_par_iter().map(lost).collect();
    all.sort_by(f64::total_cmp);
    all
}

#[test]
fn each_recorded_step_of_loss_is_predicted_within_15_points_but_for_two_at_most() {
    let (steps, mut misses) = (rows("storm/throughput/throughput.csv"), 0);
    for step in &steps {
        let is_even = step["shuffle"] == "even";
        // A fifth of the messages stay in their worker. Each tuple has four acks of 30 bytes.
        let bytes = if is_even { 2120.0 } else { 120.0 };
        let job = [
            "faults.0.nodes=[node2]".to_owned(),
            format!("jobs.0.traffic={}B/s", number(step, "offered_per_s") / 5.0 * bytes * 0.8),
            format!("jobs.0.shuffle={}", if is_even { "even" } else { "load_aware" }),
            format!("jobs.0.max_pending={}", step["max_pending"]),
        ];
        let seconds = number(step, "secs");
        let lost = lost_throughput(&recorded_cluster(number(step, "loss_pct"), seconds, &job), 21);
        let predicted = 100.0 * (1.0 - lost[10] / seconds);
        println!("{} at {}%: {} {predicted:.1}", step["run"], step["loss_pct"], step["acked_pct"]);
        misses += usize::from((predicted - number(step, "acked_pct")).abs() > 15.0);
    }
    assert!(!steps.is_empty() && misses <= 2, "{misses} misses");
}

#[test]
fn each_recorded_run_lost_as_much_throughput_as_the_simulated_ones() {
    let mut judged = 0;
    for run in rows("storm/throughput/summary.csv") {
        let (seconds, setup) = (number(&run, "loss_secs"), setup_of(&run));
        let lost = lost_throughput(&setup, 400);
        let recorded = seconds * (1.0 - number(&run, "acked_pct") / 100.0);
        println!(
            "{}: {recorded:.0} {:.0} ({:.0}-{:.0})",
            run["run"], lost[200], lost[10], lost[389]
        );
        assert_within(recorded, lost[10] - seconds / 10.0, lost[389] + seconds / 10.0);
        judged += 1;
    }
    assert!(judged > 0);
}

#[test]
fn a_stalled_job_is_down_though_every_worker_runs_and_nobody_notices() {
    for (protocol, target) in
        [("storm", "job: j"), ("twister2", "job: j"), ("twister2", "nodes: [node-1]")]
    {
        for run in Run::each(&format!(
            "duration: 2h\ncluster: {{ nodes: 4 }}\njobs: [{{ name: j, workers: 4, protocol: {protocol} }}]
faults: [{{ at: 5m, for: 25m, {target}, stall: true }}]"
        )) {
            for metric in [Metric::Downtime, Metric::Convergence, Metric::LostThroughput, Metric::PeakLag] {
                assert_near(run.value(metric), 1500.0);
            }
            assert_eq!([Metric::IncompleteTime, Metric::Restarts].map(|it| run.value(it)), [0.0; 2]);
        }
    }
}

#[test]
fn a_backlog_clears_at_the_input_rate_so_a_second_stall_adds_to_what_is_left() {
    let run = Run::of(
        "duration: 2h\ncluster: { nodes: 2 }\njobs: [{ name: j, workers: 2, protocol: storm }]
faults: [{ at: 5m, for: 10m, job: j, stall: true }, { at: 19m, for: 10m, job: j, stall: true }]",
        1,
    );
    assert_near(run.value(Metric::PeakLag), 600.0 - 240.0 + 600.0);
}

#[test]
fn a_finite_twister2_job_finishes_later_by_the_work_that_it_lost() {
    let yaml = |fault: &str| {
        format!(
            "duration: 3h\ncluster: {{ nodes: 4 }}\njobs: [{{ name: j, workers: 4, work: 1h, barrier_every: never }}]
faults: [{{ at: 5m, for: 10m, nodes: [node-1], {fault} }}]"
        )
    };
    for seed in 1..=8 {
        let (calm, lossy) = (Run::of(&yaml("loss: 0%"), seed), Run::of(&yaml("loss: 15%"), seed));
        // Each connection is offered a third of 1 MB/s, and carries 53.2 KB/s, then 42.7 KB/s. It
        // stays so for an eighth of a minute after the loss.
        let lost = 60.0 * (1.0 - 0.1596) + (540.0 + 7.5) * (1.0 - 0.1281);
        assert_within(lossy.value(Metric::LostThroughput), lost - 0.1, lost + 0.1);
        assert_within(
            lossy.time("job_completed") - calm.time("job_completed"),
            lost - 0.1,
            lost + 0.1,
        );
    }
}

#[test]
fn a_topology_that_storm_packs_into_fewer_slots_still_gets_work_done() {
    let run = Run::of(
        "duration: 1h\ncluster: { nodes: 3, slots: 2 }\njobs: [{ name: j, workers: 8, protocol: storm }]",
        1,
    );
    assert_near(run.value(Metric::IncompleteTime), 3600.0);
    assert_near(run.value(Metric::LostThroughput), 3600.0 * 2.0 / 8.0);
}

#[test]
fn convergence_is_timed_from_the_fault_that_brought_the_disruption() {
    for (jobs, other) in [("a", ""), ("b", ""), ("b", ", { at: 0s, master: nimbus, latency: 1ms }")]
    {
        let run = Run::of(
            &format!(
                "duration: 8d\ncluster: {{ nodes: 4 }}
jobs: [{{ name: a, workers: 1, protocol: storm }}, {{ name: b, workers: 1, protocol: storm }}]
faults: [{{ at: 5m, for: 45s, job: a, stall: true }}, {{ at: 7d, for: 70s, job: {jobs}, stall: true }}{other}]"
            ),
            1,
        );
        assert_near(run.value(Metric::Convergence), 70.0);
        assert_near(run.outcome.faults[0].unwrap().convergence.unwrap().value, 45.0);
    }
}

#[test]
fn neither_an_older_fault_that_a_worker_lands_on_nor_routine_trouble_moves_the_clock() {
    let crash = "{ at: 6h, for: 10m, nodes: [node-1], crash: node }";
    let early = crash.replace("6h", "5m");
    for faults in [
        format!("faults: [{{ at: 5m, for: 7h, nodes: [node-3, node-4], loss: 0.01% }}, {crash}]"),
        format!(
            "faults: [{early}]\nactions: [{{ at: 6h, for: 10m, nodes: [node-2], drain: true }}]"
        ),
    ] {
        for run in Run::each(&format!(
            "duration: 8h\ncluster: {{ nodes: 4 }}\n{faults}\njobs:
  - {{ name: a, workers: 1, protocol: storm, placement: [node-1] }}
  - {{ name: b, workers: 1, protocol: storm, placement: [node-2] }}"
        )) {
            // The task timeout, up to a round, and a start.
            assert_within(run.value(Metric::Convergence), 39.0, 50.0);
        }
    }
}

#[test]
fn a_job_beside_a_storm_yaml_is_a_storm_job_unless_its_keys_say_otherwise() {
    let setup = setup(
        "duration: 1h\nstorm_yaml: docs/examples/storm.yaml\ncluster: { nodes: 4 }
jobs: [{ name: a, workers: 2 }, { name: b, workers: 2, work: 10m }]",
    );
    let protocols = setup.jobs.iter().map(|job| format!("{:?}", job.protocol)).collect_vec();
    assert_eq!(protocols, ["Storm", "Twister2"]);
}

/// The bound is a tenth of the mean, plus three standard errors of the difference.
#[test]
fn a_negligible_fault_has_a_negligible_effect() {
    let negligible = [
        "at: 0s, for: 1m, every: 2m, master: zookeeper, latency: 1ms",
        "at: 0s, for: 1m, every: 2m, share: 100%, loss: 0.001%",
        "at: 0s, share: 100%, latency: 1ms",
    ];
    let loss =
        "{ at: 1m, for: 20m, every: 25m, until: 30m, nodes: [node-1, node-2, node-3], loss: 50% }";
    let arms = (0..).zip(negligible).map(|(index, fault): (u8, _)| {
        format!("  with_{index}: {{ faults: [{{ {fault}, background: true }}, {loss}] }}\n")
    });
    let yaml = format!(
        "duration: 1h\ncluster: {{ nodes: 6 }}\nblacklist: {{ strategy: none }}\nfaults: [{loss}]
jobs: [{{ name: a, workers: 6, protocol: storm }}]\narms:\n  plain: {{}}\n{}",
        arms.collect::<String>()
    );
    let scenario = Scenario::from_text("test", &yaml).unwrap();
    let results = Experiment::new(&scenario).seeds(Seeds { first: 1, count: 100 }).run().unwrap();
    for arm in &results.arms[1..] {
        for metric in [
            Metric::SupervisorAbsence,
            Metric::IncompleteTime,
            Metric::Downtime,
            Metric::LostThroughput,
        ] {
            let change = arm.compared_with(&results.arms[0], metric).unwrap();
            let error = (change.ci95.unwrap().high - change.ci95.unwrap().low) / 4.0;
            assert!(
                change.mean.abs() <= 0.1 * change.before + 3.0 * error,
                "{metric:?} {change:?}"
            );
        }
    }
}

#[test]
fn another_fault_on_a_node_leaves_the_draws_of_the_first_alone() {
    let first = "{ at: 10m, for: 10m..60m, nodes: [node-1], loss: 20%..60% }";
    let draws = |faults: String, index: u32, seed| {
        let run =
            Run::of(&format!("duration: 2h\ncluster: {{ nodes: 2 }}\nfaults: [{faults}]"), seed);
        let own = run.observations.into_iter().filter_map(|it| match it.event {
            Event::FaultStarted { fault, loss, .. } if fault == index => Some((it.at, loss)),
            Event::FaultEnded { fault, .. } if fault == index => Some((it.at, None)),
            _ => None,
        });
        own.collect_vec()
    };
    for (seed, other) in (1..=4).cartesian_product(["launch_failure: 1%", "loss: 1%..2%"]) {
        let other = format!("{{ at: 1m, for: 1s, nodes: [node-1], {other} }}");
        let alone = draws(first.into(), 0, seed);
        assert_eq!(alone.len(), 2);
        assert_eq!(draws(format!("{first}, {other}"), 0, seed), alone);
        assert_eq!(draws(format!("{other}, {first}"), 1, seed), alone);
    }
}

#[test]
fn the_jobs_figures_add_up_to_the_runs() {
    (0..300).into_par_iter().for_each(|case| {
        let run = Run::of(&generate(case).yaml, case);
        for &metric in Metric::ALL.iter().filter(|metric| metric.needs_jobs()) {
            let values = run.outcome.jobs.iter().map(|job| job.get(metric).unwrap().value);
            let is_worst =
                matches!(metric, Metric::Convergence | Metric::Settling | Metric::PeakLag);
            assert_near(
                run.value(metric),
                if is_worst { values.fold(0.0, f64::max) } else { values.sum() },
            );
        }
        for job in &run.outcome.jobs {
            let value = |metric| job.get(metric).unwrap().value;
            assert!(value(Metric::IncompleteTime) <= value(Metric::Downtime) + 1e-6, "case {case}");
            assert!(value(Metric::PeakLag) <= value(Metric::LostThroughput) + 1e-6, "case {case}");
        }
    });
}

#[test]
fn without_traffic_downtime_is_the_control_planes() {
    (0..300).into_par_iter().for_each(|case| {
        let yaml = generate(case).yaml.replace("stall: true", "pause: true");
        let mut with_traffic = setup(&yaml);
        // A rebalance stops a job whose workers all run, as a stall does.
        with_traffic.faults.retain(|fault| fault.effect != Effect::Rebalance);
        let mut without = with_traffic.clone();
        without.jobs.iter_mut().for_each(|job| job.load.traffic = 0.0);
        let run = Run::attempt(&without, case, false).unwrap();
        assert_near(run.value(Metric::Downtime), run.value(Metric::IncompleteTime));
        // A Twister2 job's pace moves its barriers, but nothing that Nimbus sees follows from tuples.
        if !yaml.contains("twister2") {
            let busy = Run::attempt(&with_traffic, case, false).unwrap();
            assert_near(run.value(Metric::Downtime), busy.value(Metric::IncompleteTime));
        }
    });
}

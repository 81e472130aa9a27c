//! Storm's supervisors, workers and Nimbus in whole runs, with results worked out from Storm 2.8.8's
//! source and defaults.

use flapsim::Metric;
use flapsim::sim::{Event, ExitCause};

use crate::run::{Run, assert_near, assert_within};

/// Three nodes, and a topology with a worker on each of the first two.
fn cluster(job: &str, rest: &str) -> String {
    format!(
        "duration: 1h\ncluster: {{ nodes: 3 }}
jobs: [{{ name: j, workers: 2, protocol: storm, traffic: 0, placement: [node-1, node-2], {job} }}]\n{rest}"
    )
}

fn supervisor_exits(run: &Run, wanted: ExitCause) -> Vec<f64> {
    run.times_of(|event| matches!(event, Event::SupervisorExited { cause, .. } if *cause == wanted))
}

fn mean(yaml: &str, of: impl Fn(&Run) -> f64) -> f64 {
    (1..=100).map(|seed| of(&Run::of(yaml, seed))).sum::<f64>() / 100.0
}

#[test]
fn workers_outlive_a_dead_supervisor_unless_the_task_timeout_is_under_their_11_s_between_beats() {
    let fault = "faults: [{ at: 5m, for: 30m, nodes: [node-1], crash: supervisor }]";
    for run in Run::each(&cluster("", fault)) {
        assert_eq!([Metric::Reassignments, Metric::Downtime].map(|it| run.value(it)), [0.0; 2]);
        assert!(run.value(Metric::Bans) > 0.0);
    }
    for run in Run::each(&cluster("", &format!("{fault}\ntiming: {{ task_timeout: 8s }}"))) {
        // The old copy reads of its move within a refresh, and six tries of its supervisor.
        assert_within(run.time("worker_exited") - run.time("worker_assigned"), 10.0, 20.0);
    }
}

#[test]
fn a_hung_worker_is_launched_again_in_place_after_two_signals() {
    for run in Run::each(&cluster("", "faults: [{ at: 5m, for: 35s, job: j, pause: true }]")) {
        assert_eq!([Metric::Reassignments, Metric::Bans].map(|it| run.value(it)), [0.0; 2]);
        let (killed, started) = (run.times("worker_exited"), run.times("worker_started"));
        assert_within(killed[0], 330.0, 333.0);
        assert_near(started[0] - killed[0], 3.0 + 3.0 + 10.0);
    }
}

#[test]
fn the_launch_grace_is_the_larger_of_the_launch_and_task_timeouts() {
    let rest = "faults: [{ at: 0s, job: j, launch_failure: 100% }]\ntiming: { task_timeout: 300s }";
    for run in Run::each(&cluster("submit_at: 1m", rest)) {
        assert_near(run.times("worker_failed")[0] - run.times("worker_assigned")[0], 300.0);
    }
}

#[test]
fn an_ordinary_jar_never_arrives_at_a_fifth_lost_and_a_small_one_does() {
    let starts_there = |jar: &str| {
        let rest = "faults: [{ at: 0s, nodes: [node-1], loss: 20% }]";
        mean(&cluster(&format!("submit_at: 1m, jar: {jar}"), rest), |run| {
            let on_first = |it: &Event| matches!(it, Event::WorkerStarted { slot, .. } if slot.supervisor.0 == 0);
            run.times_of(on_first).len().min(1) as f64
        })
    };
    assert_eq!(starts_there("50MB"), 0.0);
    assert!(starts_there("7KB") > 0.9);
}

#[test]
fn a_supervisor_exits_only_if_the_small_files_are_missing_when_its_assignment_is_withdrawn() {
    // With 20 s each way the small files take over 3 m, so the launch timeout comes first.
    let exits = |latency: &str| {
        let rest = format!(
            "faults: [{{ at: 0s, master: nimbus, latency: {latency} }}]\nblacklist: {{ strategy: none }}"
        );
        let run = Run::of(&cluster("submit_at: 1m, jar: 1GB", &rest), 1);
        assert!(run.value(Metric::Reassignments) > 0.0);
        supervisor_exits(&run, ExitCause::DownloadWithdrawn).len()
    };
    assert!(exits("20s") > 0);
    assert_eq!(exits("100ms"), 0);
}

/// Storm's own classes, in 120 clients for 900 s at 50% loss, exited so on 2.9% of their absences.
/// The bound is a factor of two, since that was 16 exits.
#[test]
fn a_create_that_is_tried_again_ends_supervisors_about_as_often_as_real_ones() {
    let yaml =
        "duration: 900s\ncluster: { nodes: 1000 }\nfaults: [{ at: 0s, share: 100%, loss: 50% }]";
    let run = Run::of(yaml, 1);
    let exits = supervisor_exits(&run, ExitCause::NodeExists).len() as f64;
    assert_within(exits / run.value(Metric::SupervisorExpiries), 0.029 / 2.0, 0.029 * 2.0);
}

#[test]
fn patient_retries_outlast_a_zookeeper_outage_that_the_default_ones_do_not() {
    let fault = "faults: [{ at: 5m, for: 1m, crash: zookeeper }]";
    let exits = |run: &Run| {
        let is_exhausted = |it: &Event| match it {
            Event::SupervisorExited { cause, .. } | Event::WorkerExited { cause, .. } => {
                *cause == ExitCause::RetriesExhausted
            }
            _ => false,
        };
        run.times_of(is_exhausted).len()
    };
    assert!(Run::each(&cluster("", fault)).all(|run| exits(&run) >= 5));
    let patient = format!("{fault}\nzookeeper: {{ retries: 25, retry_interval: 6s }}");
    assert!(Run::each(&cluster("", &patient)).all(|run| exits(&run) == 0));
}

#[test]
fn strikes_do_not_add_up_across_ids() {
    let reboots = |new_id: bool| {
        format!(
            "duration: 30m\ncluster: {{ nodes: 3 }}\njobs: [{{ name: j, workers: 6, protocol: storm }}]
faults: [{{ at: 5m, for: 35s, every: 1m, until: 15m, nodes: [node-3], crash: node, new_id: {new_id} }}]"
        )
    };
    assert!(Run::each(&reboots(false)).all(|run| run.value(Metric::Bans) > 0.0));
    assert!(Run::each(&reboots(true)).all(|run| run.value(Metric::Bans) == 0.0));
}

#[test]
fn a_ban_on_an_old_id_ends_when_the_host_returns_and_its_workers_are_moved() {
    let fault = "faults: [{ at: 5m, for: 2m, nodes: [node-1], crash: supervisor, new_id: true }]";
    for run in Run::each(&cluster("", fault)) {
        assert_within(run.time("resumed"), 420.0, 430.0);
        assert_near(run.time("worker_exited"), 420.0);
        assert_eq!(run.value(Metric::Reassignments), 1.0);
        assert!(run.times("strike").iter().all(|&at| at < 420.0));
    }
}

#[test]
fn a_jobs_own_timeout_rides_out_its_pauses_and_no_other_jobs() {
    let yaml = "duration: 70m\ncluster: { nodes: 6 }
jobs: [{ name: heavy, workers: 6, protocol: storm, worker_timeout: 3m }, { name: light, workers: 6, protocol: storm }]
faults: [{ at: 5m, for: 70s, every: 10m, until: 50m, job: [heavy, light], pause: true }]";
    for run in Run::each(yaml) {
        let restarts = |job: usize| run.outcome.jobs[job].get(Metric::Restarts).unwrap().value;
        assert_eq!(restarts(0), 0.0);
        assert!(restarts(1) >= 30.0);
    }
}

#[test]
fn a_drain_moves_workers_after_the_task_timeout_and_costs_no_capacity_while_it_lasts() {
    for run in Run::each(&cluster("", "actions: [{ at: 5m, nodes: [node-1], drain: true }]")) {
        assert_near(run.time("supervisor_absent"), 300.0);
        assert_within(run.time("worker_assigned"), 329.0, 340.0);
        let metrics = [Metric::WastedCapacity, Metric::HealthyBans, Metric::SupervisorAbsence];
        assert_eq!(metrics.map(|it| run.value(it)), [0.0; 3]);
    }
}

#[test]
fn a_rebalance_waits_a_message_timeout_and_takes_a_job_off_a_banned_node() {
    let rest = "faults: [{ at: 1m, for: 1m, nodes: [node-1], crash: supervisor }]
actions: [{ at: 10m, job: j, rebalance: true }]";
    for run in Run::each(&cluster("", rest)) {
        assert_near(run.times("job_disrupted")[0], 600.0);
        assert_within(run.times("worker_assigned")[0], 630.0, 640.0);
        let leaves =
            |it: &Event| matches!(it, Event::WorkerExited { slot, .. } if slot.supervisor.0 == 0);
        assert_eq!(run.times_of(leaves).len(), 1);
    }
}

#[test]
fn each_launch_draws_its_own_start_time() {
    let rest =
        "faults: [{ at: 5m, nodes: [node-1], crash: worker }]\ntiming: { worker_start: 4s..20s }";
    // The relaunch waits for the next 3 s check. The standard error is under half a second.
    let waited = mean(&cluster("", rest), |run| run.time("worker_started") - 300.0);
    assert_within(waited, 13.5 - 1.5, 13.5 + 1.5);
}

#[test]
fn a_health_check_fails_as_often_as_the_binomial_says() {
    // The fault lasts one period. The check fails if any of five probes is lost.
    let one_target = 1.0 - 0.81 * 0.81 * 0.81 * 0.81 * 0.81;
    let yaml = "duration: 20m\ncluster: { nodes: 4000 }\nfaults: [{ at: 1m, for: 30100ms, share: 25%, loss_out: 19% }]
health_check: { loss: 20%, probes: 5, targets: 1 }";
    let failed = supervisor_exits(&Run::of(yaml, 1), ExitCause::HealthCheck).len() as f64;
    assert_within(failed / 1000.0, one_target - 0.05, one_target + 0.05);
}

#[test]
fn a_health_check_passes_while_any_target_answers() {
    let rest = "faults: [{ at: 5m, master: nimbus, loss: 30% }]\nhealth_check: {}";
    assert!(Run::each(&cluster("", rest)).all(|run| run.times("supervisor_exited").is_empty()));
}

#[test]
fn the_restart_guard_keeps_a_supervisor_out_of_the_fault() {
    let lossy = |guard: bool| {
        let fault = "faults: [{ at: 5m, for: 20m, nodes: [node-1], loss: 30% }]";
        cluster("", &format!("{fault}\nhealth_check: {{ guard_restart: {guard} }}"))
    };
    for run in Run::each(&lossy(true)) {
        assert_within(run.time("worker_exited"), 300.0, 331.0);
        assert_near(run.time("worker_exited") + 3.0, run.time("supervisor_exited"));
        assert_within(run.time("supervisor_started"), 1500.0, 1505.0);
    }
    assert!(Run::each(&lossy(false)).all(|run| run.times("supervisor_exited").len() > 10));
}

#[test]
fn a_start_that_outlasts_the_start_timeout_and_the_supervisors_own_is_killed() {
    let starts = |seconds: u32| {
        let rest = format!("timing: {{ worker_start: {seconds}s, worker_start_timeout: 1s }}");
        Run::of(&cluster("submit_at: 1m", &rest), 1).times("worker_started").len()
    };
    assert_eq!([starts(29), starts(34)], [2, 0]);
}

#[test]
fn a_rebalance_fails_while_nimbus_is_down_and_a_drain_is_no_exit() {
    let rest = "faults: [{ at: 4m, for: 10m, crash: nimbus }]
actions: [{ at: 5m, job: j, rebalance: true }, { at: 20m, nodes: [node-3], drain: true }]";
    for run in Run::each(&cluster("", rest)) {
        assert_eq!([Metric::Downtime, Metric::SupervisorExits].map(|it| run.value(it)), [0.0; 2]);
    }
}

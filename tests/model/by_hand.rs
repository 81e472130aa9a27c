//! Cases whose outcome follows from the settings by arithmetic.

use flapsim::sim::{Event, ExitCause, FailureCause};
use flapsim::world::{Metric, Reading};

use crate::run::{Run, assert_near, assert_within};

/// Four nodes and a job whose two workers start on the first two.
fn small(job: &str, faults: &str, more: &str) -> String {
    format!(
        "duration: 1h
cluster: {{ nodes: 4, slots: 2 }}
jobs: [{{ name: job, workers: 2, placement: [node-1, node-2], {job} }}]
faults: [{faults}]
{more}"
    )
}

const STORM: &str = "protocol: storm";

fn failures(run: &Run, wanted: FailureCause) -> Vec<f64> {
    run.times_of(|event| matches!(*event, Event::WorkerFailed { cause, .. } if cause == wanted))
}

#[test]
fn no_fault_costs_nothing() {
    for job in
        ["", STORM, "submit_at: 7m", "protocol: storm, submit_at: 7m", "work: 10m", "kill_at: 20m"]
    {
        for run in Run::each(&small(job, "", "")) {
            let is_free = |metric| !matches!(metric, Metric::FirstBan | Metric::UnplacedTime);
            for &metric in Metric::ALL.iter().filter(|&&metric| is_free(metric)) {
                assert_eq!(run.reading(metric), Reading::default(), "{metric:?} with `{job}`");
            }
        }
    }
}

#[test]
fn a_crashed_node_is_absent_after_its_session_banned_at_its_third_strike_and_resumed_on_time() {
    for run in Run::each(
        "{ duration: 1h, cluster: { nodes: 3 }, faults: [{ at: 100s, for: 2m, nodes: [node-2], crash: node }] }",
    ) {
        // Its last heartbeat came up to 5 s before the crash, and expiry waits for a 2 s tick.
        let absent = run.time("supervisor_absent");
        assert_within(absent, 115.0, 122.0);
        let strikes = run.times("strike");
        assert_within(strikes[0], absent, absent + 10.0);
        assert_near(run.time("banned"), strikes[0] + 20.0);
        assert_near(run.time("resumed"), strikes[0] + 20.0 + 1800.0);
        assert_near(run.time("supervisor_present"), 220.0);
        assert_near(run.value(Metric::SupervisorAbsence), 220.0 - absent);
        assert_near(run.value(Metric::WastedCapacity), 4.0 * (run.time("resumed") - 220.0));
        assert_near(run.value(Metric::FirstBan), run.time("banned") - 100.0);
        assert_eq!(
            (run.value(Metric::HealthyBans), run.outcome.get(Metric::Downtime)),
            (0.0, None)
        );
    }
}

#[test]
fn a_job_that_never_fits_is_down_throughout_and_censored() {
    for protocol in ["twister2", "storm"] {
        let yaml = format!(
            "{{ duration: 1h, cluster: {{ nodes: 2, slots: 2 }}, jobs: [{{ name: big, workers: 5, protocol: {protocol} }}] }}"
        );
        for run in Run::each(&yaml) {
            assert_eq!(
                [Metric::Downtime, Metric::Disruptions].map(|it| run.value(it)),
                [3600.0, 1.0]
            );
            assert!(run.value(Metric::UnplacedTime) >= 3600.0);
            for metric in [Metric::Convergence, Metric::Settling] {
                assert_eq!(run.reading(metric), Reading { value: 3600.0, censored: true });
            }
        }
    }
}

#[test]
fn a_job_that_is_killed_while_down_never_converged() {
    let run = Run::of(&small("kill_at: 30m", "{ at: 10m, job: job, pause: true }", ""), 1);
    assert_eq!(
        (run.value(Metric::Downtime), run.reading(Metric::Convergence)),
        (1200.0, Reading { value: 3000.0, censored: true })
    );
}

#[test]
fn every_arm_has_the_resource_aware_scheduler_if_one_has_that_strategy() {
    let yaml = "duration: 1h
cluster: { nodes: 2, memory: 4096 }
jobs: [{ name: job, workers: 3, memory: 3000 }]
blacklist: { strategy: resource_aware }";
    for arm in flapsim::scenario::Scenario::from_text("test", yaml).unwrap().arms {
        assert_eq!(
            Run::attempt(&arm.setup, 1, false).unwrap().value(Metric::Downtime),
            3600.0,
            "{}",
            arm.name
        );
    }
}

#[test]
fn a_crashed_twister2_worker_costs_its_session_a_round_and_a_start() {
    for run in Run::each(&small("", "{ at: 10m, nodes: [node-1], crash: worker }", "")) {
        // Its last ping came up to a third of the session's 10 s before.
        let (failed, assigned) = (run.time("worker_failed"), run.time("worker_assigned"));
        assert_within(failed, 606.6, 612.0);
        assert_within(assigned, failed, failed + 10.0);
        assert_near(run.time("job_whole"), assigned + 10.0);
        for metric in [Metric::Downtime, Metric::Convergence, Metric::Settling] {
            assert_near(run.value(metric), assigned + 10.0 - 600.0);
        }
        // The other worker waits from the failure on, if it was not already at a barrier.
        assert_within(
            run.value(Metric::BarrierWait),
            assigned + 10.0 - failed - 1e-5,
            assigned + 10.0 - 578.0,
        );
        assert_eq!(
            [Metric::Restarts, Metric::HealthyRestarts, Metric::Bans].map(|it| run.value(it)),
            [1.0, 0.0, 0.0]
        );
    }
}

#[test]
fn a_crashed_storm_worker_is_started_again_in_its_slot() {
    for run in Run::each(&small(STORM, "{ at: 10m, nodes: [node-1], crash: worker }", "")) {
        assert_within(run.value(Metric::Downtime), 10.0, 13.0);
        assert_eq!([Metric::Restarts, Metric::Reassignments].map(|it| run.value(it)), [1.0, 0.0]);
    }
}

#[test]
fn a_storm_worker_on_a_dead_node_is_moved_after_the_task_timeout() {
    for at in [5.0, 600.0] {
        for run in
            Run::each(&small(STORM, &format!("{{ at: {at}s, nodes: [node-1], crash: node }}"), ""))
        {
            assert_within(run.time("worker_failed"), at + 29.0, at + 40.0);
            assert_near(run.value(Metric::Downtime), run.time("worker_failed") + 10.0 - at);
        }
    }
}

#[test]
fn a_worker_that_never_starts_is_dead_after_the_launch_timeout() {
    for job in ["submit_at: 1m", "submit_at: 1m, protocol: storm"] {
        for run in Run::each(&small(job, "{ at: 0s, nodes: [node-1], launch_failure: 100% }", "")) {
            let first = run.times("worker_assigned")[0];
            assert_near(failures(&run, FailureCause::LaunchTimeout)[0], first + 120.0);
            assert_near(run.time("job_disrupted"), first + 10.0);
            assert_near(run.value(Metric::Downtime), 120.0 * run.value(Metric::Reassignments));
        }
    }
}

#[test]
fn the_twister2_workers_of_a_dead_supervisor_are_left_alone() {
    let fault = "{ at: 10m, for: 5m, nodes: [node-1], crash: supervisor }";
    for run in Run::each(&small("", fault, "")) {
        assert_eq!(
            [Metric::Downtime, Metric::Restarts, Metric::Exposure].map(|it| run.value(it)),
            [0.0, 0.0, 300.0]
        );
    }
}

#[test]
fn a_short_pause_or_cut_is_downtime_and_nothing_more() {
    for job in ["", STORM] {
        // After a cut, TCP's timer keeps the connections silent for half as long again.
        for (effect, downtime) in [("pause: true", 2.0), ("partition: true", 3.0)] {
            for run in Run::each(&small(
                job,
                &format!("{{ at: 10m, for: 2s, nodes: [node-1], {effect} }}"),
                "",
            )) {
                assert_eq!(
                    [
                        Metric::Downtime,
                        Metric::IncompleteTime,
                        Metric::Restarts,
                        Metric::SupervisorExpiries
                    ]
                    .map(|it| run.value(it)),
                    [downtime, 2.0, 0.0, 0.0]
                );
            }
        }
    }
}

#[test]
fn a_twister2_worker_that_is_cut_off_exits_when_it_gives_its_session_up() {
    for run in Run::each(&small(
        "barrier_every: never",
        "{ at: 10m, for: 5m, nodes: [node-1], partition: true }",
        "",
    )) {
        // It disconnects 6.7 s after the last answer, which came up to 3.3 s before the cut.
        let exits = run.times_of(|event| {
            matches!(event, Event::WorkerExited { cause: ExitCause::SessionLost, .. })
        });
        assert_within(exits[0], 613.3, 616.7);
    }
}

#[test]
fn a_supervisor_that_cannot_reach_zookeeper_exits_after_six_tries_and_comes_back() {
    for run in Run::each(&small("", "{ at: 10m, for: 5m, nodes: [node-4], partition: true }", "")) {
        // A try lasts at most a connect of 20 s and the sleeps around it.
        assert_within(run.times("supervisor_exited")[0], 660.0, 600.0 + 13.4 + 15.0 + 6.0 * 22.2);
        assert_near(run.times("supervisor_started")[0], run.times("supervisor_exited")[0] + 5.0);
        assert_within(run.time("supervisor_present"), 900.0, 915.0);
    }
}

#[test]
fn a_restarted_supervisor_registers_at_its_first_heartbeat_after_the_old_znode_goes() {
    let restart = "{ at: 10m, for: 1s, nodes: [node-4], crash: supervisor }";
    for run in Run::each(&small("", restart, "")) {
        assert_within(run.value(Metric::SupervisorAbsence), 1e-6, 5.0);
        assert_near((run.time("supervisor_present") - 601.0) % 5.0, 0.0);
    }
    for run in Run::each(&small("", restart, "timing: { supervisor_heartbeat: never }")) {
        assert_eq!(
            [Metric::SupervisorExpiries, Metric::SupervisorAbsence].map(|it| run.value(it)),
            [1.0, 0.0]
        );
    }
}

#[test]
fn a_job_master_crash_costs_the_work_since_the_last_checkpoint() {
    for run in Run::each(&small(
        "work: 30m, checkpoint_every: 5m",
        "{ at: 12m 10s, job: job, crash: job_master }",
        "",
    )) {
        let started =
            run.observations.iter().find(|it| it.event.kind() == "job_whole").unwrap().at.seconds();
        assert_near(run.time("job_master_started"), 740.0);
        assert_near(run.value(Metric::LostWork), 740.0 - started - 600.0);
        assert_near(run.time("job_completed"), 740.0 + 1200.0);
        assert_eq!([Metric::Downtime, Metric::Restarts].map(|it| run.value(it)), [0.0, 0.0]);
    }
}

#[test]
fn a_job_that_reaches_its_restart_limit_stays_down() {
    for run in
        Run::each(&small("max_restarts: 2", "{ at: 10m, every: 5m, job: job, crash: worker }", ""))
    {
        assert_within(run.time("job_failed"), 916.0, 932.0);
        assert_eq!(run.reading(Metric::Convergence), Reading { value: 3000.0, censored: true });
        assert_within(run.value(Metric::Downtime), 2700.0 + 16.0, 2700.0 + 32.0);
    }
}

#[test]
fn scaling_up_is_down_until_the_new_worker_runs_and_scaling_down_is_free() {
    for protocol in ["twister2", "storm"] {
        for run in Run::each(&small(
            &format!("protocol: {protocol}, scale: [{{ at: 10m, by: 2 }}, {{ at: 20m, by: -3 }}]"),
            "",
            "",
        )) {
            assert_near(
                run.value(Metric::Downtime),
                run.times("worker_assigned")[0] + 10.0 - 600.0,
            );
            assert_eq!((run.times("worker_exited").len(), run.value(Metric::Restarts)), (3, 0.0));
        }
    }
}

#[test]
fn a_nimbus_restart_loses_the_blacklist_and_moves_no_worker() {
    let faults =
        "{ at: 1m, for: 2m, nodes: [node-4], crash: node }, { at: 15m, for: 1m, crash: nimbus }";
    for run in Run::each(&small(STORM, faults, "")) {
        assert_eq!((run.time("resumed"), run.value(Metric::Reassignments)), (900.0, 0.0));
    }
}

#[test]
fn sessions_outlast_a_short_zookeeper_outage() {
    for run in Run::each(&small("", "{ at: 10m, for: 4s, crash: zookeeper }", "")) {
        let metrics = [Metric::SupervisorDisconnects, Metric::SupervisorExpiries, Metric::Downtime];
        assert_eq!(metrics.map(|it| run.value(it)), [4.0, 0.0, 0.0]);
    }
}

#[test]
fn a_relapse_after_a_quiet_gap_moves_settling_and_not_convergence() {
    let pauses = [600, 900, 2000]
        .map(|at| format!("{{ at: {at}s, for: 2s, nodes: [node-1], pause: true }}"))
        .join(",");
    let run = Run::of(&small("", &pauses, ""), 1);
    assert_eq!(
        [Metric::Convergence, Metric::Settling, Metric::Relapses].map(|it| run.value(it)),
        [302.0, 1402.0, 1.0]
    );
    let by_fault: Vec<_> =
        run.outcome.faults.iter().map(|fault| fault.unwrap().convergence.unwrap().value).collect();
    assert_eq!(by_fault, [302.0, 2.0, 2.0]);
}

#[test]
fn a_recovery_too_near_the_end_is_censored() {
    let run = Run::of(&small("", "{ at: 55m, for: 2s, nodes: [node-1], pause: true }", ""), 1);
    assert_eq!(
        (run.value(Metric::Downtime), run.reading(Metric::Convergence)),
        (2.0, Reading { value: 300.0, censored: true })
    );
}

#[test]
fn a_background_fault_starts_no_clock_and_leaves_its_node_healthy() {
    let run = Run::of(
        &small("", "{ at: 10m, for: 2m, nodes: [node-1], crash: node, background: true }", ""),
        1,
    );
    let metrics = [
        Metric::Convergence,
        Metric::Exposure,
        Metric::HealthyRestarts,
        Metric::HealthyBans,
        Metric::WastedCapacity,
    ];
    assert_eq!(metrics.map(|it| run.value(it)), [0.0, 0.0, 1.0, 1.0, 3600.0]);
}

#[test]
fn staggered_repeated_and_flapping_faults_keep_their_timetable() {
    let run = Run::of(
        &small(
            "",
            "{ at: 1m, for: 1s, stagger: 2m, every: 10m, until: 21m, nodes: [node-3, node-4], pause: true }",
            "",
        ),
        1,
    );
    assert_eq!(run.times("fault_started"), [60.0, 180.0, 660.0, 780.0]);
    let run = Run::of(
        &small("", "{ at: 1m, for: 25s, nodes: [node-1], flap: { up: 9s, down: 1s } }", ""),
        1,
    );
    assert_eq!(
        (run.times("link_down"), run.value(Metric::IncompleteTime)),
        (vec![60.0, 70.0, 80.0], 3.0)
    );
}

#[test]
fn overlapping_faults_hold_until_the_last_lets_go() {
    let faults = "{ at: 10m, for: 2m, nodes: [node-4], crash: node }, { at: 11m, for: 2m, nodes: [node-4], crash: node }";
    assert_near(Run::of(&small("", faults, ""), 1).time("supervisor_present"), 780.0);
}

#[test]
fn work_waits_for_a_node_that_joins_late() {
    let yaml = "duration: 1h
cluster: { slots: 1, hosts: [{ name: old, leaves_at: 10m }, { name: new, joins_at: 20m }] }
jobs: [{ name: job, workers: 1 }]";
    for run in Run::each(yaml) {
        assert_within(run.value(Metric::Downtime), 610.0, 620.0);
        assert_eq!(
            [Metric::SupervisorAbsence, Metric::WastedCapacity].map(|it| run.value(it)),
            [0.0, 0.0]
        );
    }
}

#[test]
fn long_bursts_of_rare_loss_expire_sessions_where_even_loss_does_not() {
    let expiries = |burst| {
        let yaml = format!(
            "{{ duration: 10h, cluster: {{ nodes: 50 }}, faults: [{{ at: 0s, share: 100%, loss: 1%, {burst} }}] }}"
        );
        Run::of(&yaml, 1).value(Metric::SupervisorExpiries)
    };
    assert_eq!(expiries(""), 0.0);
    // Every one-minute spell that drops is an expiry: 1% of 30,000, give or take three deviations.
    assert_within(expiries("burst: 1m"), 245.0, 352.0);
}

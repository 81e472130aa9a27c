//! The adaptive strategy, rule by rule.

use itertools::Itertools;

use super::{Harness, setup};
use crate::scenario::Setup;
use crate::sim::{JobId, SupervisorId};

/// Four racks of three nodes. A job of twelve has one worker on each, in order.
fn racks(jobs: &str, settings: &str) -> Setup {
    setup(&format!(
        "cluster: {{ racks: 4, nodes_per_rack: 3, slots: 4 }}\njobs: [{jobs}]\n\
         blacklist: {{ strategy: adaptive, adaptive: {{ {settings} }} }}"
    ))
}

const ONE_JOB: &str = "{ name: a, workers: 12 }";

fn in_first_rack(harness: &Harness<'_>) -> usize {
    harness.homes().iter().filter(|home| **home < 3).count()
}

/// Jobs `a` and `b` have a worker on every node, and `c` has one on the second.
fn shared_rack(settings_of_c: &str) -> Setup {
    let c = format!("{{ name: c, workers: 1, placement: [node-2], {settings_of_c} }}");
    let nodes = (1..=12).map(|node| format!("node-{node}")).join(", ");
    let [a, b] =
        ["a", "b"].map(|it| format!("{{ name: {it}, workers: 12, placement: [{nodes}] }}"));
    racks(&format!("{a}, {b}, {c}"), "")
}

#[test]
fn jobs_that_lose_a_whole_node_leave_its_rack_and_a_running_one_stays() {
    let setup = shared_rack("");
    let mut harness = Harness::started(&setup);
    harness.deaths_on(&[0]);
    assert_eq!((in_first_rack(&harness), harness.homes()[24]), (1, 1));
    assert!(harness.bans.is_empty());
}

#[test]
fn a_death_that_looks_like_loss_clears_the_rack_of_jobs_without_a_restart_limit() {
    for (settings_of_c, left) in [("", 0), ("max_restarts: 5", 1)] {
        let setup = shared_rack(settings_of_c);
        let mut harness = Harness::started(&setup);
        harness.scheduler.report_dead(JobId(0), 0);
        harness.run(1);
        assert_eq!(in_first_rack(&harness), left);
    }
}

#[test]
fn a_failed_send_clears_a_node_that_has_no_rack() {
    let setup = setup(&format!(
        "cluster: {{ nodes: 12 }}\njobs: [{ONE_JOB}]\nblacklist: {{ strategy: adaptive }}"
    ));
    let mut harness = Harness::started(&setup);
    harness.scheduler.report_send_failure(SupervisorId(0));
    harness.run(1);
    assert_ne!(harness.homes()[0], 0);
    assert_eq!(harness.homes()[1..], Vec::from_iter(1..12));
}

#[test]
fn absences_in_every_rack_move_nobody_until_a_send_fails() {
    let setup = racks(ONE_JOB, "");
    let mut harness = Harness::started(&setup);
    for _ in 0..3 {
        harness.absence(&[0, 3, 6, 9], 1);
        harness.run(10);
    }
    assert_eq!(harness.homes(), Vec::from_iter(0..12));
    harness.scheduler.report_send_failure(SupervisorId(0));
    harness.run(1);
    assert!(harness.homes().iter().all(|home| home % 3 != 0), "{:?}", harness.homes());
}

#[test]
fn without_a_hunch_it_takes_two_nodes_to_blame_a_rack() {
    for (jobs, settings) in
        [(ONE_JOB, "rack_hunch: false"), ("{ name: a, workers: 12, max_restarts: 5 }", "")]
    {
        let setup = racks(jobs, settings);
        let mut harness = Harness::started(&setup);
        harness.deaths_on(&[0]);
        assert_eq!(harness.homes()[1..], Vec::from_iter(1..12));
        harness.deaths_on(&[1]);
        assert_eq!(in_first_rack(&harness), 0);
    }
}

#[test]
fn a_storm_worker_that_dies_beside_a_live_one_says_nothing_of_the_rack() {
    let setup = racks("{ name: a, workers: 24, protocol: storm }", "");
    let mut harness = Harness::started(&setup);
    harness.scheduler.report_dead(JobId(0), 0);
    harness.run(1);
    assert_eq!(harness.rounds_of("worker_unassigned").len(), 2, "only its own node is left");
}

#[test]
fn one_absence_moves_nobody_and_a_second_bans_and_clears_the_node() {
    let setup = racks(ONE_JOB, "");
    let mut harness = Harness::started(&setup);
    for pause in [2, 10] {
        harness.absence(&[0], 1);
        harness.run(pause);
    }
    assert_eq!(harness.homes(), Vec::from_iter(0..12));
    harness.absence(&[0], 1);
    harness.run(100);
    assert_eq!((harness.rounds_of("banned"), harness.ban_lengths()), (vec![15], vec![60]));
    assert!(!harness.homes().contains(&0));
}

#[test]
fn a_suspect_is_used_last_until_it_is_forgotten() {
    for (pause, home) in [(1400, 1), (1440, 0)] {
        let setup = setup(
            "cluster: { nodes: 2, slots: 1 }\njobs: [{ name: a, workers: 1 }]\nblacklist: { strategy: adaptive }",
        );
        let mut harness = Harness::new(&setup);
        harness.absence(&[0], 1);
        harness.run(pause);
        harness.scheduler.submit(JobId(0));
        harness.run(1);
        assert_eq!(harness.homes(), [home]);
        harness.scheduler.resize(JobId(0), 2);
        harness.run(1);
        assert_eq!(harness.homes(), [home, 1 - home]);
    }
}

#[test]
fn a_job_that_dies_everywhere_gets_no_node_a_strike() {
    let setup = racks(ONE_JOB, "");
    let mut harness = Harness::started(&setup);
    for _ in 0..5 {
        harness.deaths_on(&Vec::from_iter(0..12));
        harness.run(10);
    }
    assert_eq!(harness.rounds_of("worker_unassigned").len(), 60);
    assert!(harness.rounds_of("strike").is_empty());
}

#[test]
fn trouble_on_most_nodes_bans_none_and_moves_only_the_dead() {
    let setup = racks(ONE_JOB, "");
    let mut harness = Harness::started(&setup);
    for _ in 0..3 {
        harness.absence(&Vec::from_iter(0..9), 1);
        harness.run(10);
    }
    harness.deaths_on(&[0]);
    assert!(harness.rounds_of("banned").is_empty());
    assert_eq!(harness.rounds_of("worker_unassigned").len(), 1);
}

#[test]
fn nodes_that_have_had_their_turn_in_a_rolling_restart_get_work_again() {
    let setup = racks("{ name: a, workers: 1 }", "rack_hunch: false");
    let mut harness = Harness::new(&setup);
    for node in [0, 3, 6, 9] {
        harness.absence(&[node], 4);
        harness.run(8);
    }
    harness.scheduler.submit(JobId(0));
    harness.run(1);
    assert_eq!(harness.homes(), [0]);
}

#[test]
fn a_rolling_restart_of_supervisors_moves_nobody() {
    let setup = racks(ONE_JOB, "");
    let mut harness = Harness::started(&setup);
    for node in 0..12 {
        harness.absence(&[node], 2);
        harness.run(4);
    }
    assert!(harness.rounds_of("worker_unassigned").is_empty());
}

/// A node is back before its supervisor is missed, so Nimbus sees only the deaths.
#[test]
fn quick_rolling_reboots_restart_jobs_no_more_often_than_under_storms_defaults() {
    let restarts = |strategy: &str, racks: u32, stride: u32| {
        let setup = setup(&format!(
            "cluster: {{ racks: {racks}, nodes: 24 }}\njobs: [{{ name: a, count: 3, workers: 16 }}]\n\
             blacklist: {{ strategy: {strategy} }}"
        ));
        let mut harness = Harness::started(&setup);
        let mut restarts = 0;
        for turn in 0..24 {
            let before = harness.counts.clone();
            harness.deaths_on(&[turn * stride % 24]);
            harness.run(11);
            let moved = before.iter().filter(|(worker, count)| harness.counts[worker] != **count);
            restarts += moved.map(|((job, _), _)| job).dedup().count();
        }
        restarts
    };
    for (racks, stride) in [1, 4].into_iter().cartesian_product([1, 7]) {
        let [ours, storms] = ["adaptive", "storm"].map(|it| restarts(it, racks, stride));
        assert!(ours <= storms, "{racks} racks, stride {stride}: {ours} against {storms}");
    }
}

//! The adaptive strategy, rule by rule.

use super::{Harness, setup};
use crate::scenario::Setup;
use crate::sim::JobId;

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

#[test]
fn a_job_that_loses_a_worker_leaves_its_rack_and_a_running_one_stays() {
    let setup = racks("{ name: a, count: 2, workers: 12 }", "");
    let mut harness = Harness::started(&setup);
    harness.scheduler.report_dead(JobId(0), 0);
    harness.run(1);
    let homes = harness.homes();
    assert!(homes[..12].iter().all(|home| *home >= 3), "{homes:?}");
    assert_eq!(homes[12..], Vec::from_iter(0..12));
    assert!(harness.bans.is_empty());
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
fn a_second_incident_bans_but_moves_no_running_worker() {
    let setup = racks(ONE_JOB, "");
    let mut harness = Harness::started(&setup);
    for pause in [2, 10, 100] {
        harness.absence(&[0], 1);
        harness.run(pause);
    }
    assert_eq!((harness.rounds_of("banned"), harness.ban_lengths()), (vec![15], vec![60]));
    assert_eq!(harness.homes(), Vec::from_iter(0..12));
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

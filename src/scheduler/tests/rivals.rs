//! The rival strategies, against figures worked out from their rules.

use super::{Harness, setup};
use crate::sim::NodeId;

#[test]
fn backoff_bans_for_longer_each_time_up_to_its_cap_and_forgives_in_time() {
    let backoff = "{ strikes_in_a_row: 2, base_time: 1m, max_time: 3m, decay_every: 10m }";
    let setup = setup(&format!(
        "cluster: {{ nodes: 10 }}\nblacklist: {{ strategy: backoff, backoff: {backoff} }}"
    ));
    let mut harness = Harness::new(&setup);
    // The multiplier stops at 4. The fifth pause holds three decays, and the sixth many.
    for pause in [30, 30, 30, 30, 200, 900, 30] {
        harness.absence(&[0], 2);
        harness.run(pause);
    }
    assert_eq!(harness.ban_lengths(), [6, 12, 18, 18, 18, 12, 6]);
}

#[test]
fn backoff_needs_its_strikes_in_a_row() {
    let setup = setup("cluster: { nodes: 10 }\nblacklist: { strategy: backoff }");
    let mut harness = Harness::new(&setup);
    for rounds in [4, 4, 5] {
        harness.absence(&[0], rounds);
        harness.run(1);
    }
    assert_eq!(harness.rounds_of("banned"), [14]);
}

#[test]
fn backoff_counts_the_next_ban_against_its_cap() {
    let setup = setup(
        "cluster: { nodes: 3 }\nblacklist: { strategy: backoff, backoff: { max_banned: 67% } }",
    );
    let mut harness = Harness::new(&setup);
    harness.absence(&[0, 1, 2], 5);
    assert_eq!(harness.banned(), [0, 1]);
}

#[test]
fn damping_bans_at_the_third_flap_until_the_penalty_has_decayed() {
    let setup = setup("cluster: { nodes: 2 }\nblacklist: { strategy: damping }");
    let mut harness = Harness::new(&setup);
    for _ in 0..3 {
        harness.absence(&[0], 5);
        harness.run(4);
    }
    harness.run(500);
    // 1000 * (1 + 2^-0.1 + 2^-0.2) = 2803.6, and 90 * log2(2803.6 / 750) = 171.2.
    assert_eq!((harness.rounds_of("banned"), harness.ban_lengths()), (vec![18], vec![172]));
}

#[test]
fn damping_ends_a_ban_within_max_time_of_the_last_flap() {
    let setup = setup("cluster: { nodes: 2 }\nblacklist: { strategy: damping }");
    let mut harness = Harness::new(&setup);
    for _ in 0..50 {
        harness.absence(&[0], 1);
        harness.run(1);
    }
    harness.run(500);
    assert_eq!(harness.rounds_of("resumed"), [98 + 360]);
}

#[test]
fn the_oracle_empties_a_node_for_as_long_as_it_is_faulty() {
    let setup = setup(
        "cluster: { nodes: 2 }\njobs: [{ name: j, workers: 2 }]\nblacklist: { strategy: oracle, oracle: { delay: 25s } }",
    );
    let mut harness = Harness::started(&setup);
    harness.scheduler.set_faulty(NodeId(0), true);
    harness.run(9);
    assert_eq!((harness.rounds_of("banned"), harness.homes()), (vec![4], vec![1, 1]));
    harness.restart(&setup);
    harness.run(5);
    assert_eq!(harness.banned(), [0], "a new oracle is told again");
    harness.scheduler.set_faulty(NodeId(0), false);
    harness.run(1);
    assert!(harness.bans.is_empty());
}

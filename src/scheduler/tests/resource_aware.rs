//! What the recordings of `ResourceAwareScheduler` do not cover.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::resource_aware_model::{Jobs, ResourceAwareModel, Site};
use super::{Harness, setup};
use crate::scheduler::{Round, Strategy as BlacklistStrategy};
use crate::sim::{JobId, SupervisorId};

/// Gives each supervisor a level, and bans nothing.
struct Levels(Vec<u8>);

impl BlacklistStrategy for Levels {
    fn round(&mut self, round: &mut Round<'_>) {
        (0..).zip(&self.0).for_each(|(id, &level)| round.place_last(SupervisorId(id), level));
    }
}

/// Many small jobs and then a large one, so that where its search is cut off decides how many go.
fn crowded_scenarios() -> impl Strategy<Value = String> {
    let hosts = vec((1..5u32, 1..3u32, 2..6u32, 2..6u32, 0..3u32), 3..8);
    let small = vec((1..3u32, 0..3u32, 1..3u32), 4..14);
    (hosts, small, 8..22u32).prop_map(|(hosts, small, large)| {
        let mut text = "scheduler: resource_aware\ncluster:\n  hosts:\n".to_owned();
        for (at, (slots, supervisors, cpu, memory, rack)) in hosts.into_iter().enumerate() {
            text += &format!(
                "  - {{ name: h{}, rack: r{rack}, slots: {slots}, supervisors: {supervisors}, \
                 cpu: {cpu}50, memory: {memory}500 }}\n",
                12 - at
            );
        }
        text += "jobs:\n";
        for (at, (workers, cpu, memory)) in small.into_iter().enumerate() {
            text += &format!(
                "- {{ name: j{at}, workers: {workers}, cpu: {}, memory: {memory}000 }}\n",
                cpu * 100
            );
        }
        text + &format!("- {{ name: z, workers: {large}, cpu: 100, memory: 1000, priority: 0 }}\n")
    })
}

proptest! {
    #![proptest_config(crate::sim::seeded_cases(96))]

    #[test]
    fn levels_and_cut_off_searches_agree_with_a_literal_model(
        text in crowded_scenarios(),
        levels in vec(select(&[0, 0, 0, 0, 1, 3][..]), 14),
    ) {
        let setup = setup(&text);
        let cluster = &setup.cluster;
        let levels = levels[..cluster.supervisor_count()].to_vec();
        let sites = (0..).zip(&levels).map(|(id, &level)| {
            let slots = cluster.node(cluster.host_of(SupervisorId(id))).slots as u8;
            Site { id, ports: (0..slots).collect(), level, greylisted: None }
        });
        let model = ResourceAwareModel { setup: &setup, sites: sites.collect() };
        let mut harness = Harness::new(&setup);
        harness.scheduler.restart(Box::new(Levels(levels)), &mut Vec::new());
        let mut jobs: Jobs = vec![Default::default(); setup.jobs.len()];
        let large = jobs.len() - 1;
        for submitted in [0..large, large..large + 1] {
            for job in submitted {
                harness.scheduler.submit(JobId(job as u32));
                jobs[job] = (0..setup.jobs[job].workers).map(|id| (id, None)).collect();
            }
            harness.run(1);
            model.schedule(&mut jobs);
            let placed = (0..).zip(&jobs).flat_map(|(job, slots)| {
                slots.iter().filter_map(move |(&id, &slot)| Some(((JobId(job), id), slot?)))
            });
            prop_assert_eq!(&harness.workers, &placed.collect());
        }
    }
}

#[test]
fn evict_moves_a_banned_node_s_workers_to_the_rest_of_their_job() {
    let setup = setup(
        "scheduler: resource_aware\ncluster: { nodes: 3, slots: 4 }\nblacklist: { evict: true }
jobs: [{ name: j, workers: 5 }]",
    );
    let mut harness = Harness::started(&setup);
    assert_eq!(harness.homes(), [0, 0, 0, 0, 1]);
    harness.absence(&[0], 3);
    assert_eq!(harness.homes(), [1, 1, 1, 2, 1]);
}

#[test]
fn a_victim_that_gets_its_slots_back_runs_on() {
    // The victim's memory makes the totals suffice, but no node can hold the large worker.
    let setup = setup(
        "scheduler: resource_aware\ncluster: { nodes: 2, memory: 1000 }
jobs: [{ name: large, workers: 1, memory: 1500, priority: 0 }, { name: j, workers: 2, memory: 600 }]",
    );
    let mut harness = Harness::started(&setup);
    assert_eq!(harness.homes(), [0, 1]);
    assert_eq!(harness.run(5), []);
    assert_eq!(harness.scheduler.next_round(), None);
}

#[test]
fn only_the_resource_aware_strategy_releases_a_host_for_its_memory() {
    for (scheduler, strategy, releases, workers) in [
        ("resource_aware", "resource_aware", true, 2),
        ("resource_aware", "storm", false, 0),
        ("even", "resource_aware", true, 2),
        ("even", "storm", false, 2),
    ] {
        let setup = setup(&format!(
            "scheduler: {scheduler}\nblacklist: {{ strategy: {strategy} }}
cluster: {{ nodes: 2, memory: 1000 }}\njobs: [{{ name: j, workers: 2, memory: 600 }}]"
        ));
        let mut harness = Harness::new(&setup);
        harness.absence(&[0], 3);
        harness.scheduler.submit(JobId(0));
        harness.run(1);
        assert_eq!(
            (harness.banned().is_empty(), harness.workers.len()),
            (releases, workers),
            "{scheduler}, {strategy}"
        );
    }
}

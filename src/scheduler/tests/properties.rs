//! Random clusters and histories.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::model::Model;
use super::{Harness, setup};
use crate::scenario::Setup;
use crate::sim::{JobId, SupervisorId};

/// Supervisors and jobs are taken modulo their number.
#[derive(Clone, Copy, Debug)]
enum Step {
    Present(u32, bool),
    Ports(u32, u8),
    SendFails(u32),
    Faulty(u32, bool),
    Dead(u32, u32),
    Resize(u32, u32),
    Retire(u32, u32),
    Restart,
    Rounds(u64),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let (any, id) = (0..60u32, 0..7u32);
    let step = prop_oneof![
        12 => (any.clone(), prop::bool::weighted(0.65)).prop_map(|(s, up)| Step::Present(s, up)),
        4 => (any.clone(), 0..5u8).prop_map(|(s, ports)| Step::Ports(s, ports)),
        3 => any.clone().prop_map(Step::SendFails),
        2 => (any.clone(), prop::bool::ANY).prop_map(|(s, faulty)| Step::Faulty(s, faulty)),
        14 => (any.clone(), id.clone()).prop_map(|(job, id)| Step::Dead(job, id)),
        3 => (any.clone(), id.clone()).prop_map(|(job, size)| Step::Resize(job, size)),
        1 => (any, id).prop_map(|(job, id)| Step::Retire(job, id)),
        1 => Just(Step::Restart),
        20 => select(&[1, 1, 1, 2, 3, 9][..]).prop_map(Step::Rounds),
    ];
    vec(step, 0..90)
}

/// Host names run against their ids, so that release in text order shows.
fn scenarios(blacklist: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let hosts = vec((1..4u32, 1..3u32, 1..5u32, prop::bool::weighted(0.1)), 1..8);
    let jobs = vec(
        (1..7u32, select(&["storm", "storm", "twister2"][..]), 1..3u32, 1..3u32, 0..3u32),
        1..5,
    );
    let scheduler = select(&["even", "resource_aware"][..]);
    (hosts, jobs, blacklist, 0..7, 1..4, 0..9, prop::bool::ANY, scheduler).prop_map(|(hosts, jobs, blacklist, window, count, length, sends, scheduler)| {
        let mut text = format!(
            "scheduler: {scheduler}\nblacklist: {{ {blacklist}, tolerance_time: {window}5s, tolerance_count: {count}, \
             resume_time: {length}5s, send_failures: {sends} }}\ncluster:\n  hosts:\n"
        );
        for (at, (slots, supervisors, cpu, late)) in hosts.into_iter().enumerate() {
            let (name, rack, joins) = (12 - at, at % 3, if late { ", joins_at: 1m" } else { "" });
            text += &format!(
                "  - {{ name: h{name}, rack: r{rack}, slots: {slots}, supervisors: {supervisors}, \
                 cpu: {cpu}00, memory: 4000{joins} }}\n"
            );
        }
        text += "jobs:\n";
        for (at, (workers, protocol, cpu, memory, priority)) in jobs.into_iter().enumerate() {
            text += &format!("- {{ name: j{at}, workers: {workers}, protocol: {protocol}, cpu: {cpu}00, memory: {memory}000, priority: {priority} }}\n");
        }
        text
    })
}

fn stock_blacklists() -> impl Strategy<Value = String> {
    (select(&["storm", "storm", "resource_aware"][..]), select(&["ban_supervisor", "ignore"][..]))
        .prop_map(|(strategy, bad_slots)| format!("strategy: {strategy}, bad_slots: {bad_slots}"))
}

fn all_blacklists() -> impl Strategy<Value = String> {
    let strategies = &[
        "none",
        "storm",
        "resource_aware",
        "backoff, backoff: { strikes_in_a_row: 2, max_banned: 60% }",
        "damping, damping: { suppress: 1200, half_life: 40s, max_time: 2m }",
        "oracle, oracle: { delay: 20s }",
        "adaptive",
        "adaptive, adaptive: { trouble_time: 90s, memory_time: 3m, ban_time: 30s }",
    ];
    (
        select(&strategies[..]),
        select(&["ban_supervisor", "ban_slot", "ignore"][..]),
        prop::bool::ANY,
    )
        .prop_map(|(strategy, bad_slots, evict)| {
            format!("strategy: {strategy}, bad_slots: {bad_slots}, evict: {evict}")
        })
}

impl Step {
    fn within(self, setup: &Setup) -> Self {
        let (supervisors, jobs) =
            (setup.cluster.supervisor_count() as u32, setup.jobs.len() as u32);
        match self {
            Self::Present(s, up) => Self::Present(s % supervisors, up),
            Self::Ports(s, ports) => Self::Ports(s % supervisors, ports),
            Self::SendFails(s) => Self::SendFails(s % supervisors),
            Self::Faulty(s, faulty) => Self::Faulty(s % supervisors, faulty),
            Self::Dead(job, id) => Self::Dead(job % jobs, id),
            Self::Resize(job, size) => Self::Resize(job % jobs, size),
            Self::Retire(job, id) => Self::Retire(job % jobs, id),
            Self::Restart | Self::Rounds(_) => self,
        }
    }

    fn apply(self, harness: &mut Harness<'_>, setup: &Setup) {
        let scheduler = &mut harness.scheduler;
        match self {
            Self::Present(s, up) => scheduler.set_present(SupervisorId(s), up),
            Self::Ports(s, ports) => scheduler.set_ports(SupervisorId(s), ports.into()),
            Self::SendFails(s) => scheduler.report_send_failure(SupervisorId(s)),
            Self::Faulty(s, faulty) => {
                scheduler.set_faulty(setup.cluster.host_of(SupervisorId(s)), faulty)
            }
            Self::Dead(job, id) => scheduler.report_dead(JobId(job), id),
            Self::Resize(job, size) => scheduler.resize(JobId(job), size),
            Self::Retire(job, id) => scheduler.retire(JobId(job), id),
            Self::Restart => harness.restart(setup),
            Self::Rounds(rounds) => _ = harness.run(rounds),
        }
    }

    fn mirror(self, model: &mut Model<'_>, retired: &mut BTreeSet<(u32, u32)>) {
        match self {
            Self::Present(s, up) => model.present[s as usize] = up,
            Self::Ports(s, ports) => model.offered[s as usize] = ports,
            Self::SendFails(s) => model.failed_sends.push(s),
            Self::Faulty(..) => {}
            Self::Dead(job, id) => model.dead.push((job as usize, id)),
            Self::Resize(job, size) => {
                for id in (0..7).filter(|&id| !retired.contains(&(job, id))) {
                    if id < size {
                        model.jobs[job as usize].entry(id).or_default();
                    } else {
                        model.vacate(job as usize, id);
                        model.jobs[job as usize].remove(&id);
                    }
                }
            }
            Self::Retire(job, id) => {
                model.vacate(job as usize, id);
                model.jobs[job as usize].remove(&id);
                retired.insert((job, id));
            }
            Self::Restart => model.restart(),
            Self::Rounds(rounds) => (0..rounds).for_each(|_| model.round()),
        }
    }
}

/// The steps, after the jobs' submission.
fn history(setup: &Setup, steps: Vec<Step>) -> impl Iterator<Item = Step> {
    let submissions = (0..).zip(&setup.jobs).map(|(id, job)| Step::Resize(id, job.workers));
    submissions.chain(steps).map(|step| step.within(setup))
}

proptest! {
    #![proptest_config(crate::sim::seeded_cases(384))]

    #[test]
    fn bans_and_placement_agree_with_a_literal_model(text in scenarios(stock_blacklists()), steps in steps()) {
        let setup = setup(&text);
        let (mut harness, mut model) = (Harness::new(&setup), Model::new(&setup));
        let mut retired = BTreeSet::new();
        for step in history(&setup, steps) {
            step.apply(&mut harness, &setup);
            step.mirror(&mut model, &mut retired);
            if matches!(step, Step::Rounds(_)) {
                prop_assert_eq!(harness.banned(), Vec::from_iter(model.bans.keys().copied()));
                prop_assert_eq!(&harness.workers, &model.workers());
            }
        }
    }

    #[test]
    fn skipping_unneeded_rounds_changes_no_event(text in scenarios(all_blacklists()), steps in steps()) {
        let setup = setup(&text);
        let mut skipping = Harness::new(&setup);
        let mut thorough = Harness { skips: false, ..Harness::new(&setup) };
        for step in history(&setup, steps).chain([Step::Rounds(100)]) {
            step.apply(&mut skipping, &setup);
            step.apply(&mut thorough, &setup);
        }
        prop_assert_eq!(skipping.log, thorough.log);
    }

    #[test]
    fn rounds_stop_once_nothing_happens(text in scenarios(all_blacklists()), steps in steps()) {
        let setup = setup(&text);
        let mut harness = Harness::new(&setup);
        for step in history(&setup, steps).chain([Step::Rounds(2000)]) {
            step.apply(&mut harness, &setup);
        }
        prop_assert_eq!(harness.scheduler.next_round(), None);
    }
}

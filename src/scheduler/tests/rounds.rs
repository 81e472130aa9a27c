//! What the recordings of Storm do not cover.

use std::io;

use super::{Harness, setup, slot};
use crate::scheduler::{JsonReporter, LogReporter, Reporter, Round, Strategy};
use crate::sim::{
    Event, JobId, NodeId, Span, StrikeCause, SupervisorId, Time, UnassignCause, WorkerRef,
};

const JOB: JobId = JobId(0);

fn worker(id: u32, count: u32) -> WorkerRef {
    WorkerRef { job: JOB, id, count }
}

fn causes(events: &[Event]) -> Vec<UnassignCause> {
    let cause = |event: &Event| match event {
        Event::WorkerUnassigned { cause, .. } => Some(*cause),
        _ => None,
    };
    events.iter().filter_map(cause).collect()
}

#[test]
fn a_dead_worker_strikes_its_supervisor_and_gets_another_slot() {
    let setup = setup("cluster: { nodes: 1, slots: 2 }\njobs: [{ name: j, workers: 1 }]");
    let mut harness = Harness::started(&setup);
    let (supervisor, cause) = (SupervisorId(0), StrikeCause::BadSlot);
    let expected = [
        Event::WorkerUnassigned {
            worker: worker(0, 0),
            slot: slot(0, 0),
            cause: UnassignCause::Dead,
        },
        Event::Strike { supervisor, port: None, cause, score: 1.0, needed: 3.0 },
        Event::WorkerAssigned { worker: worker(0, 1), slot: slot(0, 1), from: Some(slot(0, 0)) },
    ];
    assert_eq!(harness.deaths_on(&[0]), expected);
}

#[test]
fn a_worker_that_returns_after_scaling_has_a_new_count_and_replaces_nobody() {
    let setup = setup("cluster: { nodes: 2, slots: 1 }\njobs: [{ name: j, workers: 2 }]");
    let mut harness = Harness::started(&setup);
    harness.scheduler.resize(JOB, 1);
    harness.scheduler.resize(JOB, 2);
    let expected = [
        Event::WorkerUnassigned {
            worker: worker(1, 0),
            slot: slot(1, 0),
            cause: UnassignCause::Unwanted,
        },
        Event::WorkerAssigned { worker: worker(1, 1), slot: slot(1, 0), from: None },
    ];
    assert_eq!(harness.run(1), expected);
    harness.scheduler.remove(JOB);
    assert_eq!(causes(&harness.run(1)), [UnassignCause::Unwanted; 2]);
}

#[test]
fn a_stated_placement_holds_where_there_is_room() {
    let jobs = "jobs: [{ name: j, workers: 4, placement: [node-3, node-3, node-2] }]";
    let setup = setup(&format!("cluster: {{ nodes: 3, slots: 2 }}\n{jobs}"));
    let mut harness = Harness::new(&setup);
    harness.scheduler.set_present(SupervisorId(1), false);
    harness.scheduler.submit(JOB);
    harness.run(1);
    assert_eq!(harness.homes(), [2, 2, 0, 0]);
}

#[test]
fn a_shortage_packs_a_storm_job_until_there_is_room() {
    let setup =
        setup("cluster: { nodes: 2, slots: 2 }\njobs: [{ name: j, workers: 4, protocol: storm }]");
    let mut harness = Harness::started(&setup);
    harness.scheduler.set_present(SupervisorId(1), false);
    let (dead, repacked) = (UnassignCause::Dead, UnassignCause::Repacked);
    assert_eq!(causes(&harness.deaths_on(&[1])), [repacked, repacked, dead, dead]);
    assert_eq!(harness.homes(), [0, 0]);
    harness.scheduler.set_present(SupervisorId(1), true);
    assert_eq!(causes(&harness.run(1)), [repacked; 2]);
    assert_eq!(harness.homes(), [0, 1, 0, 1]);
}

#[test]
fn a_job_that_does_not_fit_needs_no_rounds() {
    let setup = setup("cluster: { nodes: 1, slots: 2 }\njobs: [{ name: j, workers: 3 }]");
    let mut harness = Harness::started(&setup);
    harness.run(1);
    assert_eq!((harness.homes(), harness.scheduler.next_round()), (vec![0, 0], None));
}

#[test]
fn ban_slot_bans_the_port_alone() {
    let setup = setup(
        "cluster: { nodes: 1, slots: 3 }\njobs: [{ name: j, workers: 2 }]\nblacklist: { bad_slots: ban_slot }",
    );
    let mut harness = Harness::new(&setup);
    harness.scheduler.set_ports(SupervisorId(0), 2);
    harness.run(3);
    harness.scheduler.set_ports(SupervisorId(0), 3);
    harness.scheduler.submit(JOB);
    harness.run(10);
    assert_eq!(Vec::from_iter(harness.bans.clone()), [slot(0, 2).into()]);
    assert_eq!(harness.homes(), [0, 0]);
    harness.scheduler.resize(JOB, 3);
    harness.run(1);
    assert_eq!((harness.rounds_of("released"), harness.homes()), (vec![13], vec![0, 0, 0]));
}

#[test]
fn evict_moves_workers_off_a_banned_node_as_room_appears() {
    let jobs = "jobs: [{ name: a, workers: 3 }, { name: b, workers: 2 }]";
    let setup =
        setup(&format!("cluster: {{ nodes: 3, slots: 2 }}\n{jobs}\nblacklist: {{ evict: true }}"));
    let mut harness = Harness::started(&setup);
    assert_eq!(harness.homes(), [0, 1, 2, 0, 1]);
    assert_eq!(causes(&harness.absence(&[0], 3)), [UnassignCause::Evicted]);
    assert_eq!(harness.homes(), [2, 1, 2, 0, 1]);
    harness.run(10);
    harness.scheduler.resize(JOB, 2);
    harness.run(1);
    assert_eq!(harness.homes(), [2, 1, 2, 1]);
}

#[test]
fn a_restart_loses_the_bans_and_keeps_the_workers() {
    let setup = setup("cluster: { nodes: 2 }\njobs: [{ name: j, workers: 2 }]");
    let mut harness = Harness::started(&setup);
    harness.absence(&[0], 3);
    assert_eq!(harness.banned(), [0]);
    harness.restart(&setup);
    assert_eq!(harness.absence(&[0], 9), [], "the new Nimbus has never seen it");
    assert_eq!((harness.banned(), harness.homes()), (vec![], vec![0, 1]));
}

#[test]
fn only_an_oracle_hears_of_faults() {
    struct Spy;
    impl Strategy for Spy {
        fn round(&mut self, round: &mut Round<'_>) {
            assert_eq!(round.faults(), []);
        }
    }
    let setup = setup("cluster: { nodes: 2 }");
    let mut harness = Harness::new(&setup);
    harness.scheduler.restart(Box::new(Spy), &mut Vec::new());
    harness.scheduler.set_faulty(NodeId(0), true);
    harness.run(1);
}

fn report_a_ban(reporter: &mut dyn Reporter) {
    let setup = setup("cluster: { hosts: [{ name: 'a\"b' }] }\nblacklist: { tolerance_count: 1 }");
    let mut scheduler = Harness::new(&setup).scheduler;
    scheduler.set_origin(Time::at(Span::from_millis(2500)));
    for (number, present) in [(400, false), (401, true), (580, true)] {
        scheduler.set_present(SupervisorId(0), present);
        scheduler.round(number, Some(reporter), &mut Vec::new()).unwrap();
    }
}

#[test]
fn the_log_reporter_gives_times_and_hosts() {
    let mut reporter = LogReporter::new(Vec::new());
    report_a_ban(&mut reporter);
    let expected = r#"01:06:42.500 [WARN] add supervisor 0 on a\"b to blacklist. Strikes: 1
01:36:42.500 [INFO] remove supervisor 0 on a\"b from blacklist. Its ban ran out
"#;
    assert_eq!(String::from_utf8(reporter.finish().unwrap()).unwrap(), expected);
}

#[test]
fn the_json_reporter_writes_a_line_for_each_change() {
    let mut reporter = JsonReporter::new(Vec::new());
    report_a_ban(&mut reporter);
    let expected = r#"{"t":4002.5,"kind":"banned","node":"a\"b","supervisor":0,"strikes":1}
{"t":5802.5,"kind":"resumed","node":"a\"b","supervisor":0}
"#;
    assert_eq!(String::from_utf8(reporter.finish().unwrap()).unwrap(), expected);
}

#[test]
fn a_reporter_keeps_its_write_error() {
    let mut full = [0; 4];
    let mut reporter = LogReporter::new(&mut full[..]);
    report_a_ban(&mut reporter);
    assert_eq!(reporter.finish().unwrap_err().kind(), io::ErrorKind::WriteZero);
}

//! Whole runs under Storm's `ResourceAwareScheduler`.

use flapsim::sim::{Event, JobId, UnassignCause};
use flapsim::world::Metric;

use crate::run::{Run, setup};

/// Two racks of two nodes, with 16 slots in all. One rack is lost at 10 minutes.
fn losing(rack: &str, length: &str, scheduler: &str, jobs: &str) -> String {
    format!(
        "duration: 1h
scheduler: {scheduler}
cluster:
  hosts: [{{ name: a1, rack: a }}, {{ name: a2, rack: a }}, {{ name: b1, rack: b }}, {{ name: b2, rack: b }}]
jobs: {jobs}
blacklist: {{ strategy: none }}
faults: [{{ at: 10m, for: {length}, racks: [{rack}], crash: node }}]"
    )
}

#[test]
fn a_packed_job_is_wholly_on_or_off_a_bad_rack() {
    for protocol in ["storm", "twister2"] {
        let job = format!("[{{ name: j, workers: 8, protocol: {protocol} }}]");
        for (scheduler, rack, lost) in [
            ("resource_aware", "a", 8),
            ("resource_aware", "b", 0),
            ("even", "a", 4),
            ("even", "b", 4),
        ] {
            for run in Run::each(&losing(rack, "20m", scheduler, &job)) {
                let moved = run
                    .times_of(|event| matches!(event, Event::WorkerStarted { restart: true, .. }));
                assert_eq!(moved.len(), lost, "{protocol}, {scheduler}, rack {rack}");
                assert_eq!(run.value(Metric::Downtime) > 0.0, lost > 0);
            }
        }
    }
}

#[test]
fn a_job_of_higher_priority_evicts_a_lower_one_when_its_rack_is_lost() {
    for protocol in ["storm", "twister2"] {
        let jobs = format!(
            "[{{ name: batch, workers: 8, protocol: {protocol} }}, \
             {{ name: urgent, workers: 8, protocol: {protocol}, priority: 0 }}]"
        );
        let (batch, urgent) = (JobId(0), JobId(1));
        let setup = setup(&losing("a", "20m", "resource_aware", &jobs));
        for seed in 1..=4 {
            let run = Run::attempt(&setup, seed, false).unwrap();
            assert_eq!(run, Run::attempt(&setup, seed, true).unwrap());
            let evictions = |job| {
                run.times_of(|event| {
                    matches!(event, Event::WorkerUnassigned { worker, cause, .. }
                        if worker.job == job && *cause == UnassignCause::Preempted)
                })
            };
            assert_eq!((evictions(batch).len(), evictions(urgent).len()), (8, 0), "{protocol}");
            let whole_from = |job| {
                let times = run.times_of(|event| *event == Event::JobWhole { job });
                times.last().copied().expect("the job recovers")
            };
            // The rack is back at 30 minutes.
            assert!((600.0..900.0).contains(&whole_from(urgent)), "{protocol}");
            assert!((1800.0..2100.0).contains(&whole_from(batch)), "{protocol}");
        }
    }
}

#[test]
fn warnings_say_what_each_scheduler_does_with_too_much() {
    let (storm, heavy) = ("workers: 9, protocol: storm", "workers: 3, memory: 3000");
    for (scheduler, job, expected) in [
        ("even", storm, Some("share the workers that fit")),
        ("even", "workers: 9", Some("the cluster's 8 slots")),
        ("even", heavy, None),
        ("even", "workers: 1, memory: 5000", None),
        ("resource_aware", storm, Some("all of a job's workers or none")),
        ("resource_aware", "workers: 3, memory: 2100", Some("all of a job's workers or none")),
        ("resource_aware", "workers: 2, memory: 4096", None),
        ("resource_aware", "workers: 1, memory: 5000", Some("no supervisor has")),
        ("resource_aware", "workers: 2, count: 2, cpu: 300", Some("can never fit together")),
    ] {
        let yaml = format!(
            "duration: 1h\nscheduler: {scheduler}\ncluster: {{ nodes: 2 }}\njobs: [{{ name: j, {job} }}]"
        );
        let warnings = flapsim::scenario::Scenario::from_text("test", &yaml).unwrap().warnings;
        assert_eq!(warnings.len(), expected.iter().len(), "{yaml}: {warnings:?}");
        assert!(expected.is_none_or(|words| warnings[0].contains(words)), "{yaml}: {warnings:?}");
    }
}

//! Nimbus's liveness rules, with the test in the supervisors' place.
//!
//! The rules are those of `Nimbus.aliveExecutors` and `TimeOutWorkerHeartbeatsRecoveryStrategy` in
//! Storm 2.8.8. Rounds are 10 s apart, the task timeout is 30 s, and the launch timeout is 120 s.

use proptest::prelude::*;

use super::*;
use crate::scenario::{Scenario, Setup};
use crate::scheduler::built_in;
use crate::sim::seeded_cases;

const JOB: JobId = JobId(0);

fn setup(protocol: &str) -> Setup {
    let yaml = format!(
        "duration: 1h\ncluster: {{ nodes: 4 }}\nblacklist: {{ strategy: none }}\n\
         jobs: [{{ name: job, workers: 2, protocol: {protocol} }}]"
    );
    Scenario::from_text("test", &yaml).unwrap().base
}

/// A Nimbus whose job is placed in round 10, well after the warm-up. Times count from that round.
struct Harness<'a> {
    nimbus: Nimbus<'a>,
    placed_at: Time,
    slots: Vec<(WorkerRef, Slot)>,
}

impl<'a> Harness<'a> {
    fn new(setup: &'a Setup) -> Self {
        let run = RunContext::new(setup, 1, true);
        let nimbus = Nimbus::new(run, &built_in, None);
        let mut harness = Self { nimbus, placed_at: run.round_time(10), slots: Vec::new() };
        harness.nimbus.on_submit(JOB);
        assert_eq!(harness.round(0), []);
        harness
    }

    fn time(&self, seconds: i64) -> Time {
        self.placed_at + Span::from_secs(seconds)
    }

    /// The assignment numbered `index` in the order made is reported by its supervisor.
    fn beat(&mut self, index: usize, seconds: i64) {
        let (worker, slot) = self.slots[index];
        self.nimbus.on_heartbeats(slot.supervisor, &[worker], self.time(seconds));
    }

    /// Returns the ids that the round declared failed, and why.
    fn round(&mut self, seconds: i64) -> Vec<(u32, FailureCause)> {
        let (mut out, mut failed) = (Vec::new(), Vec::new());
        self.nimbus.on_timer(self.time(seconds), &mut out).unwrap();
        for output in out {
            match output {
                Output::Observed(Event::WorkerAssigned { worker, slot, .. }) => {
                    self.slots.push((worker, slot))
                }
                Output::Observed(Event::WorkerFailed { worker, cause, .. }) => {
                    failed.push((worker.id, cause))
                }
                _ => {}
            }
        }
        failed
    }

    fn restart(&mut self, seconds: i64) {
        self.nimbus.crash(&mut Vec::new());
        self.nimbus.start(self.time(seconds), &mut Vec::new());
    }
}

#[test]
fn a_worker_that_never_beats_is_dead_at_the_launch_timeout() {
    let setup = setup("storm");
    let mut harness = Harness::new(&setup);
    harness.beat(0, 109);
    assert_eq!(harness.round(110), []);
    assert_eq!(harness.round(120), [(1, FailureCause::LaunchTimeout)]);
    assert!(!harness.nimbus.is_assigned(harness.slots[1].0));
    assert_eq!(harness.slots[2].0, WorkerRef { job: JOB, id: 1, count: 1 });
}

#[test]
fn heartbeats_of_an_old_copy_keep_a_moved_worker_alive() {
    let setup = setup("storm");
    let mut harness = Harness::new(&setup);
    harness.beat(0, 119);
    assert_eq!(harness.round(120).len(), 1);
    for old in [0, 1] {
        harness.beat(old, 299);
    }
    assert_eq!(harness.round(300), []);
    harness.beat(0, 329);
    assert_eq!(harness.round(330), [(1, FailureCause::HeartbeatTimeout)]);
}

#[test]
fn a_new_nimbus_judges_nobody_until_every_busy_supervisor_has_reported() {
    let setup = setup("storm");
    let mut harness = Harness::new(&setup);
    harness.restart(195);
    harness.beat(0, 299);
    assert_eq!(harness.round(300), []);
    let silent = harness.slots[1].1.supervisor;
    harness.nimbus.on_heartbeats(silent, &[], harness.time(305));
    assert_eq!(harness.round(310), [(1, FailureCause::LaunchTimeout)]);
}

#[test]
fn a_new_nimbus_stops_waiting_after_ten_minutes() {
    let setup = setup("storm");
    let mut harness = Harness::new(&setup);
    harness.restart(200);
    harness.beat(0, 799);
    assert_eq!(harness.round(800), []);
    assert_eq!(harness.round(810).len(), 1);
}

#[test]
fn rounds_stop_once_every_supervisor_steadily_reports_its_own_workers() {
    let setup = setup("storm");
    let mut harness = Harness::new(&setup);
    for (round, index) in [(20, 0), (30, 1)] {
        let (worker, slot) = harness.slots[index];
        assert_eq!(harness.nimbus.wake_at(harness.time(round - 1)), harness.time(round));
        harness.beat(index, round);
        harness.nimbus.on_heartbeats_steady(harness.time(round), slot.supervisor, &[worker]);
        harness.round(round);
    }
    assert_eq!(harness.nimbus.wake_at(harness.time(30)), Time::NEVER);
    harness.nimbus.on_heartbeats_changed(harness.slots[0].1.supervisor);
    assert_eq!(harness.nimbus.wake_at(harness.time(501)), harness.time(510));
}

#[test]
fn a_twister2_worker_needs_no_heartbeats_once_it_has_joined() {
    let setup = setup("twister2");
    let mut harness = Harness::new(&setup);
    harness.nimbus.on_joined(harness.slots[0].0);
    assert_eq!(harness.round(110), []);
    assert_eq!(harness.round(120), [(1, FailureCause::LaunchTimeout)]);
}

proptest! {
    #![proptest_config(seeded_cases(100))]

    #[test]
    fn a_worker_is_dead_in_the_first_round_past_both_timeouts(last_beat in 1..400_i64) {
        let setup = setup("storm");
        let mut harness = Harness::new(&setup);
        let expected = ((last_beat + 30).max(120) + 9) / 10 * 10;
        for round in (10..=expected).step_by(10) {
            harness.beat(0, round);
            harness.beat(1, last_beat.min(round));
            let dead = (round == expected).then_some((1, FailureCause::HeartbeatTimeout));
            prop_assert_eq!(harness.round(round), Vec::from_iter(dead));
        }
    }
}

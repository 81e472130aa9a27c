//! Each scenario of the library teaches what its description says.

use flapsim::experiment::{Check, Experiment, Seeds};
use flapsim::scenario::Scenario;
use flapsim::sim::{Event, NodeId};
use flapsim::world::Metric;

use crate::run::Run;

fn load(name: &str) -> Scenario {
    Scenario::from_path(format!("scenarios/{name}.yaml")).unwrap()
}

fn runs(name: &str, arm: &str) -> Vec<Run> {
    let scenario = load(name);
    (1..=10)
        .map(|seed| Run::attempt(&scenario.arm(arm).unwrap().setup, seed, false).unwrap())
        .collect()
}

/// A scenario's `expect` lines are its lesson.
#[test]
fn every_scenario_has_a_description_no_warning_and_lessons_that_hold() {
    let mut files = 0;
    for file in std::fs::read_dir("scenarios").unwrap().map(|entry| entry.unwrap().path()) {
        if file.extension().is_some_and(|extension| extension == "yaml") {
            let scenario = Scenario::from_path(&file).unwrap();
            assert!(!scenario.description.is_empty() && !scenario.expect.is_empty(), "{file:?}");
            assert_eq!(scenario.warnings, [""; 0], "{file:?}");
            let experiment = Experiment::new(&scenario).seeds(Seeds { first: 1, count: 20 });
            let checked =
                Check::new(&experiment, None).unwrap().judge_alone(&experiment.run().unwrap());
            assert_eq!(checked.failures(), 0, "{file:?}: {checked:#?}");
            files += 1;
        }
    }
    assert!(files > 0);
}

#[test]
fn in_the_noisy_cloud_the_bad_node_is_absent_longest() {
    for run in runs("noisy-cloud", "blacklist") {
        assert_eq!(
            run.outcome.nodes.iter().max_by_key(|node| node.absence).unwrap().node,
            NodeId(6)
        );
    }
}

#[test]
fn the_repeat_offender_s_bans_grow_to_the_cap_and_start_small_after_the_quiet_hours() {
    for run in runs("repeat-offender", "backoff") {
        let minutes: Vec<_> = run
            .times("banned")
            .iter()
            .zip(run.times("resumed"))
            .map(|(from, to)| ((to - from) / 60.0).round())
            .collect();
        assert_eq!(
            (&minutes[..5], minutes.last()),
            (&[5.0, 10.0, 15.0, 20.0, 20.0][..], Some(&5.0))
        );
    }
}

#[test]
fn under_a_sick_master_releases_keep_nearly_all_work_placed() {
    for run in runs("sick-master", "blacklist") {
        assert!(
            run.value(Metric::UnplacedTime) < 0.05 * 48.0 * 1800.0,
            "of 48 workers for half an hour"
        );
    }
}

#[test]
fn work_goes_to_both_supervisors_of_the_released_host() {
    for run in runs("shared-hosts", "blacklist") {
        for supervisor in [0, 1] {
            let placed = run.times_of(|event| matches!(event, Event::WorkerAssigned { slot, .. } if slot.supervisor.0 == supervisor));
            assert_eq!(placed, [run.times("released")[0]; 2]);
        }
    }
}

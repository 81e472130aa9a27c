//! Every setup comes back from a baseline as it went in.

#[allow(dead_code, reason = "only the scenarios' text is used here")]
#[path = "../../../tests/model/generator.rs"]
mod generator;

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::rebuild::rebuild;
use super::{Baseline, settings};
use crate::experiment::fixture::scenario;
use crate::experiment::{Experiment, Seeds};
use crate::scenario::{BuiltIn, Scenario};

/// Keys and shapes that neither the library nor the generator has.
const RARE: &str = r#"
duration: 49y 1us
cluster:
  hosts:
    - { name: "007", rack: "1", slots: 0 }
    - { name: a.b, rack: "true", count: 11, cpu: 7, memory: 9, leaves_at: 1d }
jobs:
  - { name: "null", count: 12, workers: 2, protocol: storm, tuple_size: 1.5KiB, traffic: 7B/s,
      message_timeout: 1500ms, weight: 0.1, cpu: 0, placement: [a.b-10], submit_at: 1s }
faults:
  - { at: 0, job: "null", loss_in: 33.333333333333336%..57%, loss_out: 0.000001% }
  - { at: 1s, nodes: [a.b-2, "007"], latency: 1us..1001us }
gate: { metrics: [bans], arms: [x], min_effect: 7% }
blacklist: { strategy: resource_aware, oracle: { delay: 1s } }
timing: { supervisor_restart: never }
arms: { x: { blacklist: { strategy: adaptive } }, y: { blacklist: { strategy: none }, jobs: [], faults: [] } }
"#;

fn scenarios() -> impl Iterator<Item = Scenario> {
    let library = BuiltIn::ALL.iter().map(|file| file.text.to_owned());
    let generated = (0..200).map(|case| generator::generate(case).yaml);
    let texts = library.chain(generated).chain([RARE.to_owned()]);
    texts.map(|text| Scenario::from_text("test", &text).unwrap())
}

/// `rewrite` changes the file between storing and reading.
fn assert_comes_back(scenario: &Scenario, rewrite: fn(String) -> String) {
    let mut baseline = Baseline::default();
    baseline.store(&Experiment::new(scenario).seeds(Seeds { first: 1, count: 1 }).no_results());
    let baseline = Baseline::from_bytes(rewrite(baseline.to_json()).as_bytes()).unwrap();
    let stored = &baseline.scenario("test").unwrap().arms;
    for arm in &scenario.arms {
        let (setup, settings) = rebuild(&arm.name, &stored[&arm.name], |_| ()).unwrap();
        let mut expected = arm.setup.clone();
        // A baseline spells every default out.
        expected.jobs.iter_mut().for_each(|job| job.guesses.clear());
        assert_eq!(setup, expected);
        assert_eq!(settings, settings::of(&arm.setup, &scenario.gate));
    }
}

#[test]
fn every_setup_comes_back_exactly() {
    for scenario in scenarios() {
        assert_comes_back(&scenario, |json| json);
        // A JSON tool drops the `.0`.
        assert_comes_back(&scenario, |json| json.replace(".0,", ",").replace(".0\n", "\n"));
    }
}

#[test]
fn every_key_of_the_schema_is_stored_for_some_scenario() {
    // The first three are stored as what they stand for, and no run depends on the rest.
    let unstored = "count partition topology approximate format description seeds storm_yaml arms expect observed ordinary_days";
    let mut stored: BTreeSet<_> = unstored.split(' ').map(str::to_owned).collect();
    for scenario in scenarios() {
        let settings = settings::of(&scenario.base, &scenario.gate);
        stored.extend(settings.keys().flat_map(|key| key.split('.')).map(str::to_owned));
    }
    let schema = Scenario::schema();
    let blocks = schema["$defs"].as_object().unwrap().values().chain([&schema]);
    for (key, _) in blocks.filter_map(|block| block["properties"].as_object()).flatten() {
        assert!(stored.contains(key), "`{key}` is in no baseline");
    }
}

proptest! {
    #![proptest_config(crate::sim::seeded_cases(128))]

    #[test]
    fn any_share_time_and_rate_comes_back_exactly(
        percent in 0.0..100.0_f64,
        micros in 0..1_600_000_000_000_000_i64,
        bytes in 0..1_000_000_000_000_u64,
    ) {
        let changes = [
            format!("faults.0.loss={percent}%"),
            format!("faults.0.at={micros}us"),
            format!("jobs.0.traffic={bytes}B/s"),
        ];
        assert_comes_back(&scenario(&changes.each_ref().map(String::as_str)), |json| json);
    }
}

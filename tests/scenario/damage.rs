//! Every reader meets damaged input with a result or a message, never a panic.

use flapsim::import::{
    Host, LogWindow, NimbusLog, OutageOptions, Site, TimeUnit, from_outages, from_storm_yaml,
};
use flapsim::scenario::StormYaml;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::*;

const SCENARIO: &str = "\
duration: 3h
cluster: { slots: 2, hosts: [{ name: a, count: 3, rack: r }, { name: b, joins_at: 1m, leaves_at: 2h }] }
jobs:
  - &job { name: j, count: 2, workers: 2, placement: [a-1], scale: [{ at: 5m, by: 1 }], work: 1h }
faults:
  - { at: 1m..2m, for: 1h, every: 2h, until: 3h, racks: [r], loss: 30%..50%, burst: 1s }
  - { at: 1m, stagger: 1m, share: 50%, flap: { up: 1m, down: 5s } }
  - { at: 1m, job: j, crash: worker }
timing: { monitor_every: 5s, supervisor_heartbeat: never }
arms: { x: { jobs: [{ <<: *job, workers: 3 }] }, y: { cluster: { slots: 3 } } }
observed: { bans: 1 }
";

const EVENTS: &str = r#"[{"node_id": "a", "event_time": 1.5, "event_type": "fault_start"},
{"node_id": "a", "event_time": 2, "event_type": "fault_end"}]"#;

/// `text` with a few stretches replaced by awkward words, or by other stretches of itself.
fn damaged(text: impl Into<String>) -> impl Strategy<Value = Vec<u8>> {
    let words = select(vec![
        "",
        "",
        "0",
        "-1",
        "4294967295",
        "99999999999999999999",
        "1e308",
        "nan",
        "null",
        "[",
        "]",
        "{",
        "}",
        "{}",
        ":",
        ",",
        ".",
        "..",
        "\"",
        "\n",
        "\r",
        "\0",
        "é",
        "\u{2028}",
        "*job",
        "%",
        " ",
        "=",
        "999y",
        "9999-12-31",
    ]);
    let edit = (any::<Index>(), 0..6_usize, words, prop::option::weighted(0.2, any::<Index>()));
    let text = text.into().into_bytes();
    prop::collection::vec(edit, 1..4).prop_map(move |edits| {
        let mut bytes = text.clone();
        for (at, length, word, copy) in edits {
            let copied = copy
                .map(|from| text.iter().skip(from.index(text.len())).take(80).copied().collect());
            let at = at.index(bytes.len());
            bytes.splice(
                at..bytes.len().min(at + length),
                copied.unwrap_or_else(|| word.as_bytes().to_vec()),
            );
        }
        bytes
    })
}

/// The lines of a recorded log that say most, so that damage is likely to hit one.
fn telling_lines() -> String {
    let log = nimbus_log::recorded("nimbus-default-1.log");
    let telling = log.lines().filter(|line| {
        ["timer [", "send assignments"].iter().any(|mark| line.contains(mark))
            && !line.contains("Node Id")
    });
    telling
        .take(45)
        .map(|line| format!("{}\n", line.split("executor_start_time").next().unwrap()))
        .collect()
}

fn names_its_file<T>(result: Result<T, ScenarioError>) -> Option<T> {
    result
        .map_err(|error| {
            assert!(
                error.diagnostics().iter().all(|diagnostic| diagnostic.file.ends_with("input")),
                "{error}"
            )
        })
        .ok()
}

proptest! {
    #![proptest_config(cases(400))]

    #[test]
    fn a_scenario(bytes in damaged(SCENARIO)) {
        if let Some(scenario) = names_its_file(Scenario::from_path(Folder::new().write("input", bytes))) {
            prop_assert!(serde_json::to_string(&scenario).is_ok());
        }
    }

    #[test]
    fn a_storm_yaml(bytes in damaged(storm_yaml::EVERY_KEY)) {
        let file = StormYaml::read(Folder::new().write("input", bytes));
        if let Some(imported) = names_its_file(file.and_then(|file| from_storm_yaml(&file, &Site::default()))) {
            prop_assert!(Scenario::from_text("imported", &imported.scenario).is_ok());
        }
    }

    #[test]
    fn an_outage_list(bytes in prop_oneof![damaged(outages::CLEAN), damaged(EVENTS)]) {
        let options = OutageOptions { time_unit: Some(TimeUnit::Days), date_order: None };
        if let Some(imported) = names_its_file(from_outages(Folder::new().write("input", bytes), &options, &Site::default())) {
            prop_assert!(Scenario::from_text("imported", &imported.scenario).is_ok());
        }
    }

    #[test]
    fn a_host_list(bytes in damaged("host,rack,slots\na,r1,4\nb,r2,8\n")) {
        if let Some((hosts, _)) = names_its_file(Host::read_list(Folder::new().write("input", bytes))) {
            prop_assert!(hosts.iter().all(|host| !host.name.is_empty()));
        }
    }

    #[test]
    fn a_log(bytes in damaged(telling_lines())) {
        let (folder, site) = (Folder::new(), Site::default());
        let paths = [folder.write("input", bytes)];
        if let Some(log) = names_its_file(NimbusLog::read(&paths, LogWindow::default(), &site)) {
            let times: Vec<_> = log.events().map(|event| serde_json::json!(event)["t"].as_f64()).collect();
            prop_assert!(times.is_sorted());
        }
    }
}

#[test]
fn the_undamaged_scenario_is_sound() {
    assert_eq!(Scenario::from_text("input", SCENARIO).unwrap().arms.len(), 2);
}

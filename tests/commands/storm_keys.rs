//! Storm's own key names on the command line, and verdicts that approximate some.

use serde_json::json;

use super::Project;

const NOTE: &str = "These results are approximate: what the cluster sets for `storm.scheduler`";
const TUNE: &str = "tune flaps.yaml --as-written --no-report --budget 200 \
    --vary blacklist.tolerance_time=5m --vary blacklist.bad_slots=ban_supervisor";

#[test]
fn every_verdict_says_what_is_approximated() {
    let project = Project::new("storm_yaml: storm.yaml\nexpect: [none.bans.mean < 1]\n");
    project.write("storm.yaml", "storm.scheduler: com.example.Tags\n");
    let tune =
        format!("{TUNE} --vary blacklist.resume_time=30m --vary blacklist.tolerance_count=1,3");
    for (command, pointer) in [
        ("run flaps.yaml --seeds 2 --arm none --out run", "/approximate"),
        ("check flaps.yaml --seeds 2 --no-report", "/scenarios/0/approximate"),
        ("sweep flaps.yaml --seeds 2 --vary timing.task_timeout=40s --out sweep", "/approximate"),
        (&tune, "/approximate"),
    ] {
        project.flapsim(command).exits(2).says("storm.yaml:1: storm.scheduler: com.example.Tags");
        let command = format!("{command} --set approximate=[storm.scheduler]");
        let text = project.flapsim(&command).exits(0).out;
        assert!(text.contains(NOTE), "{text}");
        let document = project.flapsim(&format!("{command} --json")).json();
        assert_eq!(document.pointer(pointer), Some(&json!(["storm.scheduler"])), "{command}");
    }
    assert!(project.read("run/report.html").contains("These results are approximate"));
    project.flapsim("merge sweep --out merged").exits(0).says(NOTE);

    project.write("storm.yaml", "");
    let exact = project.flapsim("run flaps.yaml --seeds 2 --no-report").exits(0).out;
    assert!(!exact.contains("approximate"), "{exact}");
}

#[test]
fn a_sweep_of_storms_key_is_that_of_the_scenarios_under_the_typed_name() {
    let project = Project::new("");
    let csv = |vary: &str| {
        project
            .flapsim(&format!("sweep flaps.yaml --seeds 2 --restart --out o --vary {vary}"))
            .exits(0);
        project.read("o/sweep.csv")
    };
    let expected = csv("timing.supervisor_session=10s,50s")
        .replace("timing.supervisor_session", "storm.zookeeper.session.timeout")
        .replace("\n10s,", "\n10000,")
        .replace("\n50s,", "\n50000,");
    assert_eq!(csv("storm.zookeeper.session.timeout=10000..50000:40000"), expected);

    let sweep = "sweep flaps.yaml --vary nimbus.task.timeout.secs=40,60";
    project.flapsim(&format!("{sweep} --set timing.task_timeout=1m")).exits(2).says("in both");
    project.flapsim(&format!("{sweep} --vary timing.task_timeout=1m")).exits(2).says("twice");
}

#[test]
fn tune_searches_storms_keys_in_storms_units() {
    let tune = format!(
        "{TUNE} --vary blacklist.tolerance_count=3 --vary blacklist.scheduler.resume.time.secs=600,1800"
    );
    let text = Project::new("").flapsim(&tune).exits(0).out;
    let row = text.lines().find(|line| line.starts_with("blacklist.scheduler.resume.time.secs "));
    let cells: Vec<_> = row.expect(&text).split_whitespace().collect();
    assert_eq!(cells[1..3], ["1800", "600"]);
    assert!(!text.contains("\nresume_time"), "{text}");
}

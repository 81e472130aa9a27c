//! No command replaces a file that flapsim did not write.

use std::fs;

use super::{Project, SCENARIO};

const RUN: &str = "run flaps.yaml --seeds 1 --out out";
const CHECK: &str = "check flaps.yaml --seeds 2 --out out";
const SWEEP: &str = "sweep flaps.yaml --seeds 1 --vary faults.0.for=5m,9m --metric bans --out out";
const TUNE: &str = "tune flaps.yaml --as-written --vary blacklist.tolerance_count=2,3 --out out";
const EXPECT: &str = "expect: [none.bans.max == 0]\n";
const FOREIGN: &str = "is not as flapsim writes it; move it away";

/// What a user might keep under each name.
fn own_file(name: &str) -> &'static str {
    match name.rsplit('.').next().unwrap() {
        "csv" => "arm,node,rack\nleft,web-1,a\n",
        "json" | "jsonl" => r#"{"format":1,"version":"3.1","owner":"ops"}"#,
        "html" => "<!DOCTYPE html>\n<title>Notes on flapsim</title>\n",
        "svg" => "<svg width=\"880\" xmlns=\"http://www.w3.org/2000/svg\"/>\n",
        "xml" => "<?xml version=\"1.0\"?>\n<testsuites name=\"unit\" tests=\"0\"/>\n",
        _ => "## flapsim check\n\nRun it before each release.\n",
    }
}

#[test]
fn each_output_replaces_its_earlier_self_and_nothing_else() {
    let project = Project::new(EXPECT);
    project.flapsim(&SWEEP.replace("--out out", "--out shards")).exits(0);
    for command in [
        &format!("{RUN} --vary faults.0.for=5m,9m"),
        &format!("{CHECK} --junit out/junit.xml --markdown out/summary.md"),
        &format!("{SWEEP} --restart"),
        "merge shards --metric bans --out out",
        TUNE,
        "man --out out",
    ] {
        project.flapsim(command).exits(0);
        let names = project.names_in("out");
        project.flapsim(command).exits(0);
        assert_eq!(project.names_in("out"), names);
        for name in names {
            fs::remove_dir_all(project.path("out")).unwrap();
            let path = format!("out/{name}");
            project.write(&path, own_file(&name));
            project.flapsim(command).exits(2).says(&path);
            assert_eq!(project.read(&path), own_file(&name));
            assert_eq!(project.names_in("out"), [name], "{command}");
        }
        fs::remove_dir_all(project.path("out")).unwrap();
    }
}

#[test]
fn a_refusal_comes_before_any_run_or_folder() {
    let project = Project::new(EXPECT);
    project.write("nodes.csv", "host,rack\nweb-1,a\n");
    project.write("next.yaml", &format!("{SCENARIO}{EXPECT}"));
    // Were a file tried after the work, a million seeds would hold this test up.
    for command in [
        "run flaps.yaml --out .",
        "check --junit flaps.yaml next.yaml",
        "check --markdown flaps.yaml next.yaml",
        "check next.yaml --junit new/junit.xml --markdown nodes.csv",
    ] {
        project.flapsim(&format!("{command} --seeds 1000000")).exits(2).says(FOREIGN);
    }
    assert_eq!(project.names_in("."), ["flaps.yaml", "next.yaml", "nodes.csv"]);
    assert_eq!(project.read("flaps.yaml"), project.read("next.yaml"));
}

#[test]
fn a_check_keeps_its_inputs_and_other_baselines() {
    let project = Project::new(&format!("{EXPECT}storm_yaml: storm.yaml"));
    project.write("storm.yaml", "ui.port: 8081\n");
    project.flapsim(&format!("{CHECK} --baseline b.json --update")).exits(0);
    for (flags, why) in [
        ("--junit storm.yaml", "give each its own"),
        ("--markdown new.md --junit ./new.md", "give each its own"),
        ("--markdown out/report.html", FOREIGN),
        ("--junit b.json", FOREIGN),
    ] {
        project.flapsim(&format!("{CHECK} {flags}")).exits(2).says(why);
    }
    let both = "check flaps.yaml --out new --baseline new/report.html --update";
    project.flapsim(both).exits(2).says("give each its own");
    // GitHub's step summary starts empty.
    project.write("step", "");
    project.flapsim(&format!("{CHECK} --markdown step")).exits(0);
    assert!(project.read("step").contains("PASS"));
}

#[test]
fn a_column_that_a_user_added_is_kept() {
    let project = Project::new("");
    project.flapsim(RUN).exits(0);
    project.write("out/runs.csv", &project.read("out/runs.csv").replacen('\n', ",notes\n", 1));
    project.flapsim(RUN).exits(2).says(FOREIGN);
}

#[test]
fn the_committed_report_and_an_old_sweep_can_be_replaced() {
    let project = Project::new("");
    project.write("out/sweep.csv", include_str!("../stored/0.1.0/sweep.csv"));
    for entry in fs::read_dir("reports/bad-switch").unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), project.path("out").join(entry.file_name())).unwrap();
    }
    project.write("out/nodes.csv", &project.read("out/nodes.csv").replace('\n', "\r\n"));
    project.flapsim(RUN).exits(0);
    project.flapsim(&format!("{SWEEP} --restart")).exits(0);
    assert!(project.read("out/report.html").contains("<title>flaps - "));
}

#[test]
fn a_command_removes_its_own_earlier_charts_alone() {
    let project = Project::new(EXPECT);
    let charts = || {
        let names = project.names_in("out");
        names.iter().filter_map(|name| name.strip_suffix(".png")).collect::<Vec<_>>().join(" ")
    };
    for command in [&format!("{RUN} --vary faults.0.for=5m,9m"), SWEEP, CHECK] {
        project.flapsim(command).exits(0);
    }
    assert_eq!(charts(), "convergence cost sweep-bans throughput timeline vary");
    project.write("out/cost.png", "mine");
    project.write("out/.sweep.csv.backup", "mine");
    project.flapsim(&format!("{RUN} --set jobs=null")).exits(0);
    project.flapsim(&SWEEP.replace("bans", "restarts")).exits(0);
    assert_eq!(charts(), "cost sweep-restarts timeline");
    assert!(!project.path("out/cost.svg").exists());
    assert_eq!(project.read("out/cost.png"), project.read("out/.sweep.csv.backup"));
}

#[test]
fn updates_at_the_same_time_are_all_stored() {
    let project = Project::new("");
    let names = ["a", "b", "c", "d"];
    let updates = names.map(|name| {
        project.write(&format!("{name}.yaml"), SCENARIO);
        let update =
            format!("check {name}.yaml --seeds 200 --no-report --baseline b.json --update");
        let quiet = std::process::Stdio::null;
        project.command(&update).stdout(quiet()).stderr(quiet()).spawn().unwrap()
    });
    assert!(updates.into_iter().all(|mut update| update.wait().unwrap().success()));
    let stored: serde_json::Value = serde_json::from_str(&project.read("b.json")).unwrap();
    assert!(stored["scenarios"].as_object().unwrap().keys().eq(names));
}

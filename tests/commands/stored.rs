//! What earlier releases wrote, kept in `tests/stored`, is still of use.

use serde_json::{Value, json};

use super::Project;

const CHECK: &str = "check site.yaml --baseline site.json --no-report";
const SWEEP: &str = "sweep flaps.yaml --arm blacklist --seeds 3 --metric downtime \
    --vary blacklist.tolerance_count=1,3";
const RUN_AGAIN: &str = "model version 1, so its settings were run again";

const FILES: [(&str, &str); 7] = [
    ("flaps.yaml", include_str!("../stored/0.1.0/flaps.yaml")),
    ("flaps.json", include_str!("../stored/0.1.0/baseline.json")),
    ("one/shard-1-of-2.jsonl", include_str!("../stored/0.1.0/shard/shard-1-of-2.jsonl")),
    ("site.yaml", include_str!("../stored/0.2.0/site.yaml")),
    ("storm.yaml", include_str!("../stored/0.2.0/storm.yaml")),
    ("site.json", include_str!("../stored/0.2.0/baseline.json")),
    ("two/shard-2-of-2.jsonl", include_str!("../stored/0.2.0/shard/shard-2-of-2.jsonl")),
];

fn project() -> Project {
    let project = Project::new("");
    FILES.iter().for_each(|(name, text)| project.write(name, text));
    project
}

fn assert_untouched(project: &Project) {
    FILES.iter().for_each(|(name, text)| assert!(project.read(name) == *text, "{name}"));
}

/// The result of a check in which no setting and no run may differ from the baseline's.
#[track_caller]
fn passes_exactly(project: &Project, check: &str) -> Value {
    let checked =
        project.flapsim(&format!("{check} --json")).exits(0).json()["scenarios"][0].take();
    assert_eq!(checked["changed"], json!([]));
    let comparisons = checked["baseline"].as_array().unwrap();
    assert!(comparisons[0]["values"]["before"].as_f64() > Some(0.0));
    for mean in comparisons.iter().filter(|it| it["metric"] != "censored") {
        assert_eq!(mean["values"]["before"], mean["values"]["after"], "{mean}");
    }
    checked
}

#[test]
fn an_old_baseline_still_gates() {
    let project = project();
    for check in ["check flaps.yaml --baseline flaps.json --no-report", CHECK] {
        assert_eq!(passes_exactly(&project, check)["rerun_from_model_version"], 1);
        let worse = format!("{check} --set timing.worker_start=5m");
        project.flapsim(&worse).exits(1).says("timing.worker_start: 10 -> 300");
        project.flapsim(&format!("{check} --set faults.0.for=1m")).exits(2).says("test itself");
    }
    assert_untouched(&project);
}

#[test]
fn every_format_says_that_the_baseline_was_run_again_until_it_is_updated() {
    let project = project();
    let check = "check site.yaml --baseline site.json --junit junit.xml --markdown summary.md";
    let outputs = || {
        let printed =
            [check, &format!("{CHECK} --json")].map(|it| project.flapsim(it).exits(0).out);
        let files = ["junit.xml", "summary.md", "reports/site/report.html"];
        printed.into_iter().chain(files.map(|name| project.read(name)))
    };
    for output in outputs() {
        assert!(output.contains(RUN_AGAIN) && output.contains("run them as Storm"), "{output}");
    }
    project.flapsim(&format!("{CHECK} --update")).exits(0);
    assert!(outputs().all(|output| !output.contains("run again")));
}

#[test]
fn a_load_that_the_old_model_lacked_holds_on_both_sides() {
    let project = project();
    let check = format!("{CHECK} --set jobs.0.traffic=0 --set jobs.1.traffic=9MB/s");
    let notes = passes_exactly(&project, &check)["notes"].to_string();
    assert!(notes.contains("That model had no traffic"), "{notes}");
    project.flapsim(&format!("{check} --set timing.worker_start=100s")).exits(1);
    project.flapsim(&format!("{CHECK} --set jobs.1.weight=0")).exits(2).says("`jobs.2.weight`");
}

#[test]
fn only_a_protocol_that_was_the_default_follows_the_new_default() {
    let project = project();
    let kept = passes_exactly(&project, &format!("{CHECK} --set jobs.0.protocol=twister2"));
    assert_eq!(kept["notes"].as_array().unwrap().len(), 1);
    // One job had a key of Twister2, and the other scenario has no storm.yaml.
    let flaps = "check flaps.yaml --baseline flaps.json --no-report --set jobs.0.protocol=storm";
    for check in [&format!("{CHECK} --set jobs.1.protocol=storm"), flaps] {
        project.flapsim(check).says("protocol: twister2 -> storm");
    }
}

#[test]
fn a_change_of_the_storm_yaml_shows_against_an_old_baseline() {
    let project = project();
    project.write("storm.yaml", &project.read("storm.yaml").replace("secs: 20", "secs: 600"));
    project.flapsim(CHECK).exits(1).says("timing.task_timeout: 20 -> 600");
}

#[test]
fn a_baseline_of_a_newer_model_is_refused() {
    let project = project();
    let newer = project.read("site.json").replace("\"model_version\": 1", "\"model_version\": 99");
    project.write("site.json", &newer);
    project.flapsim(CHECK).exits(2).says("model version 99").says("upgrade flapsim");
}

#[test]
fn old_shards_merge_marked_with_their_model() {
    let project = project();
    let merge = "merge one two --metric downtime,peak_lag --out all";
    let table = project.flapsim(merge).exits(0).says("do not compare").out;
    assert!(table.starts_with("flaps: means of 3 seeds on model version 1\n"), "{table}");
    assert!(table.lines().any(|row| row.ends_with(" -")), "{table}");
    assert_eq!(project.read("all/sweep.csv"), include_str!("../stored/0.1.0/sweep.csv"));
    assert!(project.read("all/sweep-downtime.svg").contains("on model version 1"));
    assert!(!project.path("all/sweep-peak_lag.svg").exists());
    let json: Value = serde_json::from_str(&project.read("all/sweep.json")).unwrap();
    assert_eq!(json["model_version"], 1);
    assert_eq!(
        json["points"][0]["arms"]["blacklist"]["metrics"].get("peak_lag"),
        Some(&Value::Null)
    );

    let open = "merge all --out all";
    project.flapsim(&format!("{SWEEP} --out all")).exits(2).says(&format!("`flapsim {open}`"));
    assert_eq!(project.flapsim(&format!("{open} --json")).exits(0).json(), json);
    assert_untouched(&project);
}

#[test]
fn an_unfinished_old_sweep_is_neither_continued_nor_touched() {
    let project = project();
    project.flapsim(&format!("{SWEEP} --shard 2/2 --out new")).exits(0);
    project
        .flapsim("merge one new --out all")
        .exits(2)
        .says("version 1 and new/shard-2-of-2.jsonl of");
    project.flapsim("merge two --out all").exits(2).says("run it with flapsim 0.2.0");
    assert!(!project.path("all").exists());

    let shard = project.read("two/shard-2-of-2.jsonl");
    let cut = &shard[..shard.len() - 100];
    project.write("cut/shard-2-of-2.jsonl", cut);
    for flags in ["--shard 2/2", "--shard 1/2", ""] {
        let refused = project.flapsim(&format!("{SWEEP} {flags} --out cut")).exits(2);
        refused.says("unfinished sweep of model version 1").says("finish it with flapsim 0.2.0");
    }
    project.flapsim("merge one cut --out all").exits(2).says("run it again with flapsim 0.1.0");
    assert_eq!(project.names_in("cut"), ["shard-2-of-2.jsonl"]);
    assert_eq!(project.read("cut/shard-2-of-2.jsonl"), cut);
}

use super::{Project, SCENARIO};

const CHECK: &str = "check flaps.yaml --no-report --baseline baseline.json";

fn with_baseline() -> Project {
    let project = Project::new("");
    project.flapsim(&format!("{CHECK} --update")).exits(0);
    project
}

#[test]
fn a_failed_line_exits_with_1_in_every_format() {
    let project = Project::new("expect: [none.restarts.mean > 0, none.downtime.max < 1s]");
    let command = "check flaps.yaml --seeds 2 --junit ci/junit.xml --markdown ci/summary.md";
    project
        .flapsim(command)
        .exits(1)
        .says("1 of 2 checks failed")
        .says("replay: flapsim trace flaps.yaml");
    assert!(project.read("ci/junit.xml").contains(r#"failures="1""#));
    assert!(project.read("ci/summary.md").contains("| **FAIL** | none.downtime.max &lt; 1s |"));
    assert!(project.read("reports/flaps/report.html").contains("1 of 2 checks failed"));
    let json = project.flapsim("check flaps.yaml --seeds 2 --no-report --json").exits(1).json();
    assert_eq!([&json["passed"], &json["scenarios"][0]["expect"][0]["passed"]], [false, true]);
    project.unread("check flaps.yaml --seeds 2 --no-report").exits(1);
}

#[test]
fn a_worse_setting_fails_and_a_harmless_one_passes() {
    let project = with_baseline();
    project.flapsim(CHECK).exits(0).says("unchanged").says("smallest detectable rise");
    project.flapsim(&format!("{CHECK} --set timing.worker_start=10001ms")).exits(0);
    project
        .flapsim(&format!("{CHECK} --set blacklist.tolerance_count=30"))
        .exits(1)
        .says("blacklist.tolerance_count: 3 -> 30")
        .says("FAIL     blacklist: downtime against the baseline")
        .says("--arm blacklist --set 'blacklist.tolerance_count=30'");
}

#[test]
fn a_job_cannot_dodge_the_faults() {
    let project = with_baseline();
    for change in
        ["jobs.0.kill_at=1m", "jobs.0.submit_at=50m", "jobs.0.traffic=0", "jobs.0.weight=0"]
    {
        project
            .flapsim(&format!("{CHECK} --set {change}"))
            .exits(2)
            .says("the test itself changed");
    }
}

/// Each outage takes one job down, which comes back a task timeout and a start later.
const TWO_OUTAGES: &str = "\
duration: 8d
seeds: 10
cluster: { nodes: 4 }
jobs:
  - { name: a, workers: 1, protocol: storm, placement: [node-1] }
  - { name: b, workers: 1, protocol: storm, placement: [node-2] }
faults:
  - { at: 5m, for: 10m, nodes: [node-1], crash: node }
  - { at: 7d, for: 10m, nodes: [node-2], crash: node }
";

#[test]
fn a_slower_recovery_fails_however_far_apart_the_outages_are() {
    let project = Project::new("");
    project.write("flaps.yaml", &format!("{TWO_OUTAGES}gate: {{ metrics: [convergence] }}"));
    project.flapsim(&format!("{CHECK} --update")).exits(0);
    project.flapsim(CHECK).exits(0);
    project
        .flapsim(&format!("{CHECK} --set timing.worker_start=100s --set timing.task_timeout=9m"))
        .exits(1)
        .says("FAIL     blacklist: convergence against the baseline");
}

#[test]
fn a_job_s_downtime_counts_by_its_weight() {
    let project = Project::new("");
    // No fault reaches the first job, so all downtime is the second's.
    let scenario = TWO_OUTAGES.replace("placement: [node-1]", "placement: [node-3]");
    let checks = "expect: [none.downtime.mean > 0]\ngate: { metrics: [downtime] }";
    project.write("flaps.yaml", &format!("{scenario}{checks}"));
    let downtime = |weight: u32, code| {
        let check = format!("{CHECK} --set jobs.1.weight={weight}");
        project.flapsim(&format!("{check} --update")).exits(0);
        let worse = format!("{check} --set timing.task_timeout=9m");
        let text = project.flapsim(&worse).exits(code).out;
        assert_eq!(text.matches(" summed over 2 jobs").count(), 2, "{text}");
        assert_eq!(text.contains("weighted"), weight != 1, "{text}");
        let json = project.flapsim(&format!("{worse} --json")).json();
        let compared = &json["scenarios"][0]["baseline"][0];
        assert_eq!(compared["metric"], "downtime");
        compared["values"]["before"].as_f64().unwrap()
    };
    assert_eq!(downtime(0, 0), 0.0);
    assert!((downtime(3, 1) / downtime(1, 1) - 3.0).abs() < 1e-9);
}

#[test]
fn an_update_that_checks_nothing_claims_no_pass() {
    let project = Project::new("");
    let update = "check flaps.yaml --seeds 2 --baseline b.json --update --markdown summary.md";
    let printed = project.flapsim(update).exits(0).says("stored 1 scenario in b.json");
    let printed = printed.says("Nothing was checked").out;
    for output in [printed, project.read("summary.md"), project.read("reports/flaps/report.html")] {
        assert!(!output.contains("PASS"), "{output}");
    }
}

#[test]
fn a_report_cannot_replace_a_scenario_or_the_baseline() {
    let project = with_baseline();
    project
        .flapsim("check flaps.yaml --no-report --junit ./flaps.yaml")
        .exits(2)
        .says("give each its own");
    project
        .flapsim(&format!("{CHECK} --markdown baseline.json"))
        .exits(2)
        .says("give each its own");
    project.flapsim(CHECK).exits(0);
}

#[test]
fn nothing_passes_by_accident() {
    let project = with_baseline();
    project.write("empty/notes.txt", "");
    project.write("other/flaps.yaml", SCENARIO);
    for (command, advice) in [
        ("check flaps.yaml".to_owned(), "nothing to check"),
        ("check empty".to_owned(), "no .yaml"),
        ("check flaps.yaml --update".to_owned(), "--baseline"),
        ("check flaps.yaml --baseline missing.json".to_owned(), "create it with --update"),
        ("check flaps.yaml --baseline flaps.yaml --update".to_owned(), "not a baseline"),
        (format!("{CHECK} other"), "rename one"),
        (format!("{CHECK} --arm none"), "nothing to check"),
        (format!("{CHECK} --set faults.0.for=1m"), "record it with --update"),
        (format!("{CHECK} --first-seed 21"), "seeds 1 to 20"),
    ] {
        project.flapsim(&command).exits(2).says(advice);
    }
    assert_eq!(project.read("flaps.yaml"), SCENARIO);
}

#[test]
fn a_mistake_in_a_line_is_given_with_its_place() {
    let project = Project::new("expect:\n  - none.bans.max == 0\n  - none.bnas.max == 0\n");
    project.flapsim("check flaps.yaml").exits(2).says("flaps.yaml:9").says("did you mean `bans`");
}

#[test]
fn a_folder_stands_for_its_scenarios_and_an_update_keeps_the_others() {
    let project = Project::new("");
    project.write("suite/a.yaml", SCENARIO);
    project.write("suite/deeper/b.YML", SCENARIO);
    project.write("suite/storm.yaml", "nimbus.seeds: [master]");
    let check =
        |what| project.flapsim(&format!("check {what} --seeds 2 --no-report --baseline b.json"));
    check("suite --update").exits(0);
    let stored = project.read("b.json");
    check("suite/a.yaml --update").exits(0);
    assert_eq!(project.read("b.json"), stored);
    check("suite suite/a.yaml").exits(0).says("in 2 scenarios");
}

/// Past the limit on a file's size, a write kills the process or, with the signal ignored, fails as
/// it would on a full disk.
#[cfg(target_os = "linux")]
#[test]
fn a_kill_or_a_full_disk_during_an_update_leaves_the_baseline_whole() {
    let project = with_baseline();
    let stored = project.read("baseline.json");
    for (trap, code) in [("", None), ("trap '' XFSZ;", Some(2))] {
        let script =
            format!("{trap} ulimit -c 0; ulimit -f 2; exec \"$0\" {CHECK} --update --seeds 3");
        let mut shell = std::process::Command::new("sh");
        shell.current_dir(project.path(".")).args(["-c", &script, super::FLAPSIM]);
        assert_eq!(super::Finished::running(&mut shell).code, code);
        assert_eq!(project.read("baseline.json"), stored);
    }
}

#[test]
fn a_storm_yaml_that_would_ruin_an_ordinary_day_does_not_pass() {
    let project = Project::new("");
    let stock = "storm.scheduler: org.apache.storm.scheduler.resource.ResourceAwareScheduler\n";
    project.write("storm.yaml", stock);
    project.write(
        "site.yaml",
        "duration: 1h\nseeds: 20\nstorm_yaml: storm.yaml\ncluster: { racks: 3, nodes_per_rack: 3 }
jobs: [{ name: job, count: 4, workers: 5 }]\nfaults: [{ at: 1m, for: 30m, share: 30%, loss: 40% }]\n",
    );
    let check = "check site.yaml --baseline b.json --no-report";
    project.flapsim(&format!("{check} --update")).exits(0);
    for (lines, code, word) in [
        ("ui.port: 8081", 0, "PASS"),
        (
            "nimbus.task.timeout.secs: 2",
            1,
            "FAIL     blacklist: downtime on the ordinary day `pauses`",
        ),
        (
            "nimbus.task.timeout.secs: 12\nnimbus.task.launch.secs: 12",
            1,
            "FAIL     blacklist: downtime on the ordinary day `slow_starts`",
        ),
        (
            "supervisor.worker.start.timeout.secs: 1",
            1,
            "FAIL     blacklist: downtime on the ordinary day `slow_starts`",
        ),
        (
            "supervisor.worker.timeout.secs: 2",
            1,
            "FAIL     blacklist: downtime on the ordinary day `gc_pauses`",
        ),
        (
            "blacklist.scheduler.reporter: org.apache.storm.scheduler.blacklist.reporters.LogReportr",
            2,
            "LogReporter",
        ),
        ("worker.heartbeat.frequency.secs: 60", 2, "would time out"),
        (
            "supervisor.memory.capacity.mb: 200",
            1,
            "FAIL     blacklist: downtime against the baseline",
        ),
        (
            "blacklist.scheduler.strategy: org.apache.storm.scheduler.blacklist.strategies.DefaultBlacklistStrateg",
            2,
            "blacklist.scheduler.strategy",
        ),
    ] {
        project.write("storm.yaml", &format!("{stock}{lines}\n"));
        project.flapsim(check).exits(code).says(word);
    }
}

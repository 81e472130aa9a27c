use serde_json::Value;

use super::Project;

/// One node dies for good at one minute.
const CRASH: &str = "\
duration: 20m
cluster: { racks: 1, nodes_per_rack: 3 }
faults: [{ at: 1m, nodes: [node-2], crash: node }]
blacklist: { resume_time: 10m }
";

fn lines(project: &Project, arguments: &str) -> Vec<Value> {
    let out = project.flapsim(&format!("trace {arguments}")).exits(0).out;
    out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn time(event: &Value) -> f64 {
    event["t"].as_f64().unwrap()
}

fn crash() -> Project {
    let project = Project::new("");
    project.write("crash.yaml", CRASH);
    project
}

#[test]
fn a_trace_step_by_step_shows_the_same_bans() {
    let project = crash();
    let bans = |mode| lines(&project, &format!("crash.yaml --json --kind strike,banned {mode}"));
    assert!(!bans("").is_empty());
    assert_eq!(bans("--step-by-step"), bans(""));
}

#[test]
fn a_trace_adds_up_to_the_metrics_of_its_run() {
    let project = Project::new("");
    let events = lines(&project, "flaps.yaml --seed 3 --json");
    let run = project.flapsim("run flaps.yaml --first-seed 3 --seeds 1 --json --no-report").json();
    let metric = |name: &str| run["arms"]["blacklist"]["metrics"][name]["mean"].as_f64().unwrap();
    let times = |kind: &'static str| events.iter().filter(move |e| e["kind"] == kind).map(time);
    let recoveries = times("job_whole").filter(|&t| t > 0.0);
    let downtime: f64 = recoveries.zip(times("job_disrupted")).map(|(up, down)| up - down).sum();
    assert!(downtime > 0.0 && (downtime - metric("downtime")).abs() < 1e-3);
    assert_eq!(times("banned").count() as f64, metric("bans"));
    assert!(time(&events[0]) < 0.0 && events.iter().map(time).is_sorted());
    let failure = events.iter().find(|event| event["kind"] == "worker_failed").unwrap();
    assert!(failure["worker"].is_u64() && failure["job"] == "job" && failure["node"].is_string());
    let text = project.flapsim("trace flaps.yaml --seed 3").exits(0).out;
    assert_eq!(text.lines().skip(2).count(), events.len());
}

#[test]
fn filters_select_from_the_whole_trace() {
    let project = Project::new("");
    let mut expected = lines(&project, "flaps.yaml --json");
    expected.retain(|event| {
        (event["node"] == "node-1" || event["from"] == "node-1")
            && (event["kind"] == "worker_assigned" || event["kind"] == "worker_failed")
            && (0.0..=600.0).contains(&time(event))
    });
    let filters =
        "--node node-1 --job job --kind worker_assigned,worker_failed --from 0s --until 10m";
    assert!(!expected.is_empty());
    assert_eq!(lines(&project, &format!("flaps.yaml --json {filters}")), expected);
}

#[test]
fn a_ban_is_explained_by_three_strikes_a_round_apart() {
    let why = &lines(&crash(), "crash.yaml --why node-2 --json")[0];
    let ban = &why["bans"][0];
    let strikes = ban["strikes"].as_array().unwrap().iter();
    let ages: Vec<_> = strikes.map(|strike| (time(ban) - time(strike)).round()).collect();
    assert_eq!(ages, [20.0, 10.0, 0.0]);
    assert_eq!((ban["until"].as_f64().unwrap() - time(ban)).round(), 600.0);
    crash().flapsim("trace crash.yaml --why node-2").says("absent from ZooKeeper").says("ran out");
}

#[test]
fn the_advice_on_a_near_miss_would_ban_the_node() {
    let project = crash();
    let flags = "crash.yaml --why node-2 --set 'faults.0.every=8m' --set faults.0.for=50s \
        --set blacklist.tolerance_count=6";
    let why = project.flapsim(&format!("trace {flags}")).says("never banned").out;
    let advice: Vec<_> = why.lines().filter_map(|line| line.split_once("with --set ")).collect();
    assert_eq!(advice.len(), 2, "{why}");
    for (_, setting) in advice {
        let setting = setting.trim_end_matches('.');
        project.flapsim(&format!("trace {flags} --set {setting}")).says("node-2 was banned");
    }
}

#[test]
fn a_node_without_strikes_is_told_why() {
    let project = crash();
    project.flapsim("trace crash.yaml --why node-1").exits(0).says("nothing to count");
    project.flapsim("trace crash.yaml --why node-2 --arm none").exits(0).says("no blacklist");
}

#[test]
fn the_tree_loses_a_dead_supervisor() {
    let project = crash();
    let has_node = |at: &str| {
        let znodes = lines(&project, &format!("crash.yaml --json --znodes {at}"));
        znodes.iter().any(|znode| znode["path"] == "/storm/supervisors/node-2")
    };
    assert!(has_node("30s") && !has_node("2m"));
    project.flapsim("trace crash.yaml --znodes 2m").says("\n    /node-1 (ephemeral)\n");
}

#[test]
fn reporters_tell_of_the_bans_in_the_trace() {
    let project = crash();
    let times = |flags: &str| Vec::from_iter(lines(&project, flags).iter().map(time));
    assert_eq!(
        times("crash.yaml --reporter json"),
        times("crash.yaml --json --kind banned,resumed")
    );
    project.flapsim("trace crash.yaml --reporter log").says("on node-2 to blacklist");
}

#[test]
fn mistakes_are_refused_with_advice() {
    let project = Project::new("");
    for (flags, advice) in [
        ("--why node1", "did you mean `node-1`"),
        ("--job jbo", "did you mean `job`"),
        ("--kind baned", "banned"),
        ("--arm non", "did you mean `none`"),
        ("--from 5", "has no unit"),
        ("--from 9m --until 5m", "swap them"),
        ("--znodes 2h", "after the end"),
        ("--why node-1 --kind strike", "cannot be used with"),
    ] {
        assert_eq!(
            project.flapsim(&format!("trace flaps.yaml {flags}")).exits(2).says(advice).out,
            ""
        );
    }
}

#[test]
fn a_closed_pipe_ends_a_trace_quietly() {
    assert_eq!(Project::new("").unread("trace flaps.yaml --json").exits(0).err, "");
}

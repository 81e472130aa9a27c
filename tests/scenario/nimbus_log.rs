//! Nimbus's logs: those of a real cluster, and small ones for what it never did.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};

use flapsim::import::{LogWindow, NimbusLog, Site};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::*;

/// Each recorded run, and when its loss began.
const RUNS: [(&str, &str); 2] =
    [("default-1", "2027-01-02 13:51:40.126"), ("off-1", "2027-01-02 13:55:55.518")];

pub fn recorded(name: &str) -> String {
    fs::read_to_string(format!("tests/recordings/storm/cluster/{name}")).unwrap()
}

fn events_of(folder: &Folder, arguments: &str) -> Vec<Value> {
    let text = folder.output(&format!("import nimbus-log {arguments} --json"));
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn events(log: impl AsRef<[u8]>, flags: &str) -> Vec<Value> {
    let folder = Folder::new();
    folder.write("nimbus.log", log);
    events_of(&folder, &format!("nimbus.log {flags}"))
}

/// One row of a recorded run's timeline.
#[derive(serde::Deserialize)]
struct Row {
    t: f64,
    event: String,
    host: String,
    port: Option<u16>,
    executor: Option<u32>,
}

fn timeline(run: &str) -> Vec<Row> {
    csv::Reader::from_reader(recorded(&format!("timeline-{run}.csv")).as_bytes())
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// A log from `(seconds after 10:00, message)`.
pub fn log(messages: &[(u32, &str)]) -> String {
    let line = |(t, text): &(u32, &str)| {
        format!(
            "2027-03-01 {}:{:02}:{:02}.000 o.a.s.d.n.Nimbus timer [INFO] {text}\n",
            10 + t / 3600,
            t / 60 % 60,
            t % 60
        )
    };
    messages.iter().map(line).collect()
}

/// The assignment of `(executor, supervisor, port)`, where supervisors `a` and `a_2` are on `host-a`.
pub fn assignment(topology: &str, executors: &[(u32, impl Display, u16)]) -> String {
    let host = |id: String| format!("{id}=host-{}", id.split('_').next().unwrap());
    let hosts: Vec<_> = executors.iter().map(|(_, id, _)| host(id.to_string())).collect();
    let slots: Vec<_> = executors
        .iter()
        .map(|(task, id, port)| format!("[{task}, {task}]=NodeInfo(node:{id}, port:[{port}])"))
        .collect();
    format!(
        "Setting new assignment for topology id {topology}: Assignment(master_code_dir:/x, node_host:{{{}}}, executor_node_port:{{{}}}, owner:storm)",
        hosts.join(", "),
        slots.join(", ")
    )
}

pub fn brief(events: &[Value]) -> Value {
    events
        .iter()
        .map(|event| json!([event["t"].as_f64().unwrap() as i64, event["kind"], event["node"]]))
        .collect()
}

#[test]
fn recorded_logs_yield_the_deaths_reassignments_and_bans_of_their_timelines() {
    for (run, since) in RUNS {
        let events = events(recorded(&format!("nimbus-{run}.log")), &format!("--since '{since}'"));
        for (kind, name) in [
            ("worker_failed", "executor_not_alive"),
            ("worker_assigned", "reassignment"),
            ("banned", "ban"),
        ] {
            let ours: Vec<_> = events.iter().filter(|event| event["kind"] == kind).collect();
            let theirs: Vec<_> =
                timeline(run).into_iter().filter(|row| row.event == name).collect();
            assert_eq!(ours.len(), theirs.len(), "{run} {kind}");
            for (event, Row { t, host, port, executor, .. }) in ours.into_iter().zip(theirs) {
                assert!((event["t"].as_f64().unwrap() - t).abs() < 0.1, "{event}");
                assert_eq!(
                    json!([event["node"], event["port"], event["executor"]]),
                    json!([host, port, executor])
                );
            }
        }
    }
}

#[test]
fn each_absence_and_return_agrees_with_what_zookeeper_saw() {
    for (run, since) in RUNS {
        let events = events(recorded(&format!("nimbus-{run}.log")), &format!("--since '{since}'"));
        let sightings: Vec<_> = events
            .iter()
            .filter(|event| event["kind"].as_str().unwrap().starts_with("supervisor_"))
            .collect();
        assert!(sightings.len() >= 4, "{run}");
        let timeline = timeline(run);
        for event in sightings {
            let is_before =
                |row: &&Row| row.t <= event["t"].as_f64().unwrap() && event["node"] == row.host;
            let truth = timeline.iter().filter(is_before).rfind(|row| {
                ["supervisor_absent", "supervisor_present"].contains(&row.event.as_str())
            });
            assert_eq!(event["kind"], truth.unwrap().event, "{event}");
        }
    }
}

#[test]
fn rotated_gzipped_and_repeated_files_in_any_order_read_as_one_log() {
    let whole = recorded("nimbus-default-1.log");
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    let cut = lines.iter().position(|line| line.contains("not alive")).unwrap() + 1;
    let folder = Folder::new();
    folder.write("nimbus.log.2.gz", gzip(&lines[..cut].concat()));
    folder.write("nimbus.log.1", utf16(&lines[cut..350].concat().replace('\n', "\r\n")));
    folder.write("nimbus.log", lines[350..].concat());
    folder.write("whole.log", &whole);
    let expected = events_of(&folder, "whole.log");
    assert_eq!(events_of(&folder, "nimbus.log nimbus.log.1 nimbus.log.2.gz"), expected);
    assert_eq!(events_of(&folder, "nimbus.log.1 whole.log whole.log"), expected);
}

#[test]
fn a_worker_with_several_executors_fails_and_moves_once() {
    let before = assignment("t-1-5", &[(1, 'a', 1), (2, 'b', 1), (3, 'a', 1), (4, 'b', 1)]);
    let after = assignment("t-1-5", &[(1, 'a', 1), (2, 'c', 1), (3, 'a', 1), (4, 'c', 1)]);
    let text = log(&[
        (0, &before),
        (200, "Executor t-1-5:[4, 4] not alive"),
        (200, "Executor t-1-5:[2, 2] not alive"),
        (200, &after),
        (300, "Killing topology: t-1-5"),
    ]);
    let events = events(text, "--since '2027-03-01 10:01'");
    assert_eq!(
        brief(&events),
        json!([
            [140, "worker_failed", "host-b"],
            [140, "worker_assigned", "host-c"],
            [240, "job_killed", null]
        ])
    );
    assert_eq!(
        json!([events[1]["job"], events[1]["worker"], events[1]["from"]]),
        json!(["t", 1, "host-b"])
    );
}

#[test]
fn a_log_that_starts_midway_still_shows_the_first_failure() {
    let after = assignment("t-1-5", &[(1, 'a', 1), (2, 'c', 1)]);
    let text = log(&[
        (9, "Executor t-1-5:[2, 2] not alive"),
        (9, "Reassigning t-1-5 to 2 slots"),
        (9, &after),
    ]);
    assert_eq!(
        brief(&events(text, "--since '2027-03-01 10:00'")),
        json!([[9, "worker_failed", null], [9, "worker_assigned", "host-c"]])
    );
}

#[test]
fn bans_end_by_time_by_shortage_and_with_nimbus() {
    let ban = |id: char| {
        format!(
            "add supervisor {id}  to blacklist. The bad slot history of supervisors is : [{{}}]"
        )
    };
    let text = log(&[
        (0, &assignment("t-1-5", &[(1, 'a', 1), (2, 'b', 1), (3, 'c', 1)])),
        (100, &ban('a')),
        (100, "Supervisors [a] are blacklisted."),
        (110, "Supervisors [a, b, c] are blacklisted."),
        (120, "Supervisor a has been blacklisted more than resume period. Removed from blacklist."),
        (120, "Supervisors [b, c] are blacklisted."),
        (130, "Need 1 slots more. Releasing some blacklisted nodes to cover it."),
        (130, "Supervisors [c] are blacklisted."),
        (140, "Need 1 slots more. Releasing some blacklisted nodes to cover it."),
        (200, &ban('b')),
        (300, "Starting Nimbus with conf {a=1}"),
    ]);
    assert_eq!(
        brief(&events(text, "--since '2027-03-01 10:00:00'")[3..]),
        json!([
            [100, "banned", "host-a"],
            [110, "banned", "host-b"],
            [110, "banned", "host-c"],
            [120, "resumed", "host-a"],
            [130, "released", "host-b"],
            [140, "released", "host-c"],
            [200, "banned", "host-b"],
            [300, "nimbus_started", null],
            [300, "resumed", "host-b"]
        ])
    );
}

#[test]
fn strange_lines_are_counted_and_a_cut_off_archive_is_reported() {
    let folder = Folder::new();
    let text = log(&[(0, &assignment("t-1-5", &[(1, 'a', 1)])), (1, "Uploading a file")])
        + "java.io.IOException\n\tat a.b(C.java:1)\n";
    folder.write("nimbus.log", &text);
    assert_has(
        &folder.run("import nimbus-log nimbus.log --json").err,
        "Read 4 lines: used 1, passed over 1 on other matters, and skipped 2",
    );
    let archive = gzip(&recorded("nimbus-off-1.log"));
    folder.write("cut.gz", &archive[..archive.len() * 3 / 4]);
    assert_has(
        &folder.run("import nimbus-log cut.gz --json").err,
        "the rest of the file cannot be read",
    );
}

#[test]
fn a_log_with_nothing_usable_is_an_error() {
    let folder = Folder::new();
    for (text, flags, cause) in [
        (String::new(), "", "no line has the layout"),
        ("node,start,end\n".to_owned(), "", "no line has the layout"),
        (log(&[(0, "Uploading a file"), (1, "Done")]), "", "none of the 2 lines"),
        (recorded("nimbus-off-1.log").replace('\n', "\r"), "", "not CR alone"),
        (recorded("nimbus-off-1.log"), "--since 2028-01-01", "the log ends at 2027-01-02 14:10:51"),
        (
            recorded("nimbus-off-1.log"),
            "--since 2027-01-02 --until 2027-01-01",
            "--since must be before --until",
        ),
    ] {
        folder.write("nimbus.log", text);
        assert_has(&folder.refusal(&format!("import nimbus-log nimbus.log {flags}")), cause);
    }
}

/// The text of the scenario that a log gives, and the scenario as JSON.
pub fn scenario(folder: &Folder, arguments: &str) -> (String, Value) {
    let text = folder.output(&format!("import nimbus-log {arguments}"));
    let scenario = json!(Scenario::from_text("incident", &text).unwrap());
    (text, scenario)
}

#[test]
fn recorded_logs_give_the_lossy_nodes_their_loss_and_the_logged_placement() {
    let folder = Folder::new();
    for ((run, _), count, observed) in [(RUNS[0], 3, [5.0, 3.0]), (RUNS[1], 1_000_000, [13.0, 0.0])]
    {
        folder.write("nimbus.log", recorded(&format!("nimbus-{run}.log")));
        let (_, scenario) = scenario(&folder, "nimbus.log");
        let fault = &scenario["faults"][0];
        assert_eq!(fault["nodes"], json!(["node2", "node4", "node6"]));
        let [low, high] = [0, 1].map(|end| fault["loss"][end].as_f64().unwrap());
        assert!((low..=high).contains(&0.5) && high - low < 0.45, "{fault}");
        assert!((780.0..=900.0).contains(&fault["for"].as_f64().unwrap()), "{fault}");
        assert_eq!(
            scenario["jobs"][0]["placement"],
            json!(["node2", "node4", "node3", "node5", "node1"])
        );
        assert_eq!(
            json!([scenario["cluster"]["slots"], scenario["blacklist"]["tolerance_count"]]),
            json!([2, count])
        );
        assert_eq!(
            json!([scenario["observed"]["reassignments"], scenario["observed"]["bans"]]),
            json!(observed)
        );
    }
}

#[test]
fn the_busiest_incident_is_replayed_from_where_the_workers_then_were() {
    let placed = |first, second| assignment("t-1-5", &[(1, first, 1), (2, second, 2)]);
    let (first_dead, second_dead) =
        ("Executor t-1-5:[1, 1] not alive", "Executor t-1-5:[2, 2] not alive");
    let folder = Folder::new();
    folder.write(
        "hosts.csv",
        "host,rack,slots\nhost-a,r1,2\nhost-b,r1,2\nhost-c,r2,2\nhost-d,r2,2\n",
    );
    folder.write("storm.yaml", "nimbus.task.timeout.secs: 40");
    folder.write(
        "nimbus.log",
        log(&[
            (0, "Starting Nimbus with conf {ui.password=hunter2, nimbus.task.timeout.secs=30}"),
            (0, &placed('a', 'b')),
            (0, &assignment("calm-3-7", &[(1, 'a', 2), (2, 'd', 1)])),
            (500, first_dead),
            (500, &placed('c', 'b')),
            (9000, second_dead),
            (9000, &placed('c', 'd')),
            (9000, "Exception when trying to send assignments to node b"),
            (9100, first_dead),
            (9100, &placed('a', 'd')),
            (9200, &assignment("late-2-6", &[(1, 'c', 1)])),
            (9900, "Uploading a file"),
        ]),
    );
    let (text, whole) = scenario(&folder, "nimbus.log --hosts hosts.csv --storm-yaml storm.yaml");
    for part in [
        "the log holds 2 incidents",
        "does not make these suspect: host-c",
        "for nimbus.task.timeout.secs",
        "Each worker sends 1MB/s to the others. That is a guess",
    ] {
        assert_has(&text.replace("\n#  ", ""), part);
    }
    assert!(!text.contains("hunter2"));
    // Time 0 is 5m before the fault, which starts one task timeout before the first death.
    let fault = &whole["faults"][0];
    assert_eq!(
        json!([fault["at"], fault["for"], fault["nodes"]]),
        json!([300.0, 140.0, ["host-b"]])
    );
    assert_eq!(
        json!([whole["jobs"][0]["placement"], whole["jobs"][2]["submit_at"]]),
        json!([["host-c", "host-b"], 540.0])
    );
    // The last worker is up 10s after it was moved. Each of the two moves leaves a gap of that length.
    assert_eq!(
        whole["observed"],
        json!({ "bans": 0.0, "convergence": 150.0, "incomplete_time": 20.0, "reassignments": 2.0 })
    );

    let (_, early) =
        scenario(&folder, "nimbus.log --since '2027-03-01 10:05' --until '2027-03-01 11:00'");
    // A worker crashed a task timeout and a round before it was found dead.
    assert_eq!(
        json!([early["faults"][0]["at"], early["faults"][0]["nodes"]]),
        json!([160.0, ["host-a"]])
    );
    assert_eq!(early["jobs"][0]["placement"], json!(["host-a", "host-b"]));
}

#[test]
fn a_log_without_trouble_gives_the_cluster_and_no_fault() {
    let folder = Folder::new();
    folder.write("nimbus.log", log(&[(0, &assignment("t-1-5", &[(1, 'a', 1), (2, 'b', 1)]))]));
    let (text, scenario) = scenario(&folder, "nimbus.log");
    assert_has(&text, "no trouble");
    assert_eq!(
        json!([scenario["faults"], scenario["jobs"][0]["placement"]]),
        json!([[], ["host-a", "host-b"]])
    );
}

#[test]
fn added_hosts_have_the_slots_of_most_logged_ones() {
    let folder = Folder::new();
    folder.write("nimbus.log", recorded("nimbus-off-1.log"));
    let (text, _) = scenario(&folder, "nimbus.log --nodes 8");
    assert_has(&text, "{ name: healthy-2, slots: 2 }");
}

#[test]
fn the_fit_reports_each_run_that_it_makes_or_spares() {
    let (paths, site) =
        (["tests/recordings/storm/cluster/nimbus-off-1.log".into()], Site::default());
    let log = NimbusLog::read(&paths, LogWindow::default(), &site).unwrap();
    let runs = AtomicU64::new(0);
    log.scenario_with_progress(&|| _ = runs.fetch_add(1, Ordering::Relaxed)).unwrap();
    assert_eq!(runs.into_inner(), NimbusLog::MOST_RUNS);
}

//! Storm's own settings file: imported, named by a scenario, and patched.

use flapsim::scenario::{BadSlots, Blacklist, StormYaml, StrategyName};
use serde_json::json;

use crate::*;

pub const EVERY_KEY: &str = "\
storm.zookeeper.servers: [zk1.internal, zk2.internal, zk3.internal]
storm.zookeeper.session.timeout: 15000
ui.https.keystore.password: hunter2
supervisor.slots.ports:
  - 6700
  - 6701
supervisor.cpu.capacity: 800.0
supervisor.memory.capacity.mb: 16384
supervisor.heartbeat.frequency.secs: 7
supervisor.worker.timeout.secs: 45
nimbus.monitor.freq.secs: 5
nimbus.task.timeout.secs: 40
nimbus.task.launch.secs: 90
blacklist.scheduler.strategy: org.apache.storm.scheduler.blacklist.strategies.RasBlacklistStrategy
blacklist.scheduler.tolerance.time.secs: 600
blacklist.scheduler.tolerance.count: 2
blacklist.scheduler.resume.time.secs: 3600
blacklist.scheduler.assume.supervisor.bad.based.on.bad.slot: false
blacklist.scheduler.enable.send.assignment.failures: true
";

fn read(text: &str) -> Result<StormYaml, ScenarioError> {
    StormYaml::from_text("storm.yaml", text)
}

#[test]
fn importing_and_naming_a_file_give_the_same_settings() {
    let folder = Folder::new();
    folder.write("conf/storm.yaml", utf16(EVERY_KEY));
    let copied =
        Scenario::from_text("copied", &folder.output("import storm-yaml conf/storm.yaml")).unwrap();
    let linked =
        folder.write("linked.yaml", folder.output("import storm-yaml conf/storm.yaml --link"));
    assert_eq!(Scenario::from_path(linked).unwrap().base, copied.base);

    let scenario = json!(copied);
    for (key, value) in [
        ("/jobs/0/protocol", json!("storm")),
        ("/cluster/slots", json!(2)),
        ("/cluster/cpu", json!(800)),
        ("/cluster/memory", json!(16384)),
        ("/zookeeper/servers", json!(3)),
        ("/timing/supervisor_session", json!(15.0)),
        ("/timing/supervisor_heartbeat", json!(7.0)),
        ("/timing/supervisor_worker_timeout", json!(45.0)),
        ("/timing/monitor_every", json!(5.0)),
        ("/timing/task_timeout", json!(40.0)),
        ("/timing/launch_timeout", json!(90.0)),
        ("/blacklist/strategy", json!("resource_aware")),
        ("/blacklist/tolerance_time", json!(600.0)),
        ("/blacklist/tolerance_count", json!(2)),
        ("/blacklist/resume_time", json!(3600.0)),
        ("/blacklist/bad_slots", json!("ignore")),
        ("/blacklist/send_failures", json!(true)),
    ] {
        assert_eq!(scenario.pointer(key), Some(&value), "{key}");
    }
}

#[test]
fn quirks_read_as_storm_reads_them() {
    const ROUND: &str = "nimbus.monitor.freq.secs";
    for (text, expected) in [
        ("# nothing\n#\tbut comments\n", json!({})),
        ("", json!({})),
        ("# header\n---\nnimbus.monitor.freq.secs: 20\n", json!({ ROUND: 20 })),
        (
            "nimbus.monitor.freq.secs: 20\nx: 1\nx: 2\nnimbus.monitor.freq.secs: 30\n",
            json!({ ROUND: 30 }),
        ),
        (
            " a: '%HOME%/data'\r\n nimbus.monitor.freq.secs : 20\r\n b: ${storm.home}\r\n",
            json!({ ROUND: 20 }),
        ),
        (
            "worker.childopts: -Xmx1g\n  -Dx=%ID%\nmore: |\n  nimbus.monitor.freq.secs: 5\n",
            json!({}),
        ),
        ("nimbus.monitor.freq.secs: 1_200", json!({ ROUND: 1200 })),
        ("nimbus.monitor.freq.secs: 010", json!({ ROUND: 8 })),
        ("nimbus.monitor.freq.secs: 2:00", json!({ ROUND: 120 })),
        ("supervisor.slots.ports: null", json!({ "supervisor.slots.ports": null })),
        (
            "blacklist.scheduler.enable.send.assignment.failures: Yes",
            json!({ "blacklist.scheduler.enable.send.assignment.failures": true }),
        ),
    ] {
        assert_eq!(json!(read(text).unwrap()), expected, "{text}");
    }
}

#[test]
fn values_that_storm_would_reject_are_refused_with_their_lines() {
    let text = "blacklist.scheduler.tolerance.count: '3'\nblacklist.scheduler.resume.time.secs: 0\n\
        nimbus.task.timeout.secs: 30s\nnimbus.monitor.freq.secs:\nsupervisor.slots.ports: [6700, 6700]\n\
        storm.zookeeper.servers: zk1\nblacklist.scheduler.tolerance.time.secs: 2.5\nnimbus.task.launch.secs: 3000000000\n";
    let error = read(text).unwrap_err();
    let lines: Vec<_> =
        error.diagnostics().iter().map(|diagnostic| diagnostic.line.unwrap()).collect();
    assert_eq!(lines, [1, 2, 3, 4, 5, 6, 7, 8]);
    assert!(
        error
            .diagnostics()
            .iter()
            .all(|diagnostic| diagnostic.message.contains("Storm would reject"))
    );
}

#[test]
fn a_template_is_refused_as_one_whether_or_not_it_parses() {
    for text in [
        "{% set zk = 1 %}\nstorm.zookeeper.servers:\n",
        "nimbus.seeds: [\"{{ getv \"/hosts\" }}\"]\n",
        "nimbus.seeds: {{ seeds }}\n",
        "storm.local.dir: <%= @dir %>\n",
        "storm.zookeeper.servers: [\"{{ zk }}\"]\n",
        "storm.zookeeper.servers:\n  - \"%zookeeper%\"\n",
        "nimbus.task.timeout.secs: ${TIMEOUT}\n",
        "ui.port: %ui_port%\n",
        "ui.port: @UI_PORT@\n",
        "nimbus.seeds: [${SEED}]\n",
        "ui.port: 1\n${MORE_SETTINGS}\nui.host: a\n",
        "% if secure:\nui.port: 1\n% endif\n",
        "blacklist.scheduler.tolerance.count: #{count}\n",
        "blacklist.scheduler.tolerance.count: {count}\n",
        "blacklist.scheduler.tolerance.count: [[ .count ]]\n",
        "blacklist.scheduler.tolerance.count: ((count))\n",
        "storm.zookeeper.servers: [__ZOOKEEPERS__]\n",
        "storm.zookeeper.servers:\n  - <zookeeper host>\n",
    ] {
        assert_has(&read(text).unwrap_err().to_string(), "unrendered template");
    }
    assert!(read("# rendered from {{ template }}\na: { b: { c: 1 }}\n").is_ok());
    assert!(read("pw: \"a\\\"b{{c}}\" # {{ d }}\nmore: ['<%e%>']\n").is_ok());
}

#[test]
fn a_placeholder_that_changes_no_result_is_not_refused() {
    let warnings = read("ui.port: ${UI_PORT}\n").unwrap().warnings();
    assert_has(&warnings[0], "storm.yaml:1: ui.port: this looks like an unrendered template");
    let own = "worker.childopts: -Did=%ID%\nstorm.log.dir: ${storm.home}\n";
    let commented = format!("{own}nimbus.task.timeout.secs: 40 # was ${{TIMEOUT}}\n");
    assert!(read(&commented).unwrap().warnings().is_empty());
    assert_has(&read(&format!("{own}\tui.port: 1")).unwrap_err().to_string(), "not valid YAML");
}

#[test]
fn settings_inside_another_file_are_refused_with_the_key_that_holds_them() {
    let folder = Folder::new();
    const MAP: &str =
        "kind: ConfigMap\ndata:\n  site: |\n    nimbus.task.timeout.secs: 9 # hunter2\n";
    for (text, place) in [
        (MAP, ":3: Storm's settings are under `data.site`"),
        (&format!("---\nkind: Service\n---\n{MAP}"), ":6: Storm's settings are under `data.site`"),
        ("kind: Secret\ndata:\n  storm.yaml: hunter2\n", "under `data.storm.yaml`"),
        ("storm.yaml: \"ui.port: 1\\n\"", "under `storm.yaml`"),
        ("image: storm\nstorm:\n  config:\n    ui.port: 8081\n", "under `storm.config`"),
        ("- vars:\n    nimbus.seeds: [hunter2]\n", "under `0.vars`"),
        ("nimbus: { command: storm -c nimbus.task.timeout.secs=9 }", "under `nimbus.command`"),
        ("```yaml\nui.port: 8081\n```\n", "Markdown code fence"),
        ("replicas: 3\nimage: { tag: hunter2 }\n", "none of Storm's keys"),
    ] {
        folder.write("values.yaml", text);
        let message = folder.refusal("import storm-yaml values.yaml");
        assert_has(&message, place);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn what_would_surprise_an_operator_is_reported() {
    let folder = Folder::new();
    for (text, warning) in [
        ("nimbus.monitor.freq.secs: 120", "can never ban"),
        ("blacklist.scheduler.resume.time.secs: 5", "never ends"),
        (
            "blacklist.scheduler.tolerance.cnt: 1",
            "did you mean `blacklist.scheduler.tolerance.count`?",
        ),
        (
            "blacklist.scheduler.resume.time: 60",
            "did you mean `blacklist.scheduler.resume.time.secs`?",
        ),
        ("Nimbus.Task.Timeout.Secs: 60", "did you mean `nimbus.task.timeout.secs`?"),
        ("yaml supervisor.slots.ports: [6700]", "did you mean `supervisor.slots.ports`?"),
        ("nimbus:\n  monitor.freq.secs: 5", "did you mean `nimbus.monitor.freq.secs`?"),
        ("storm.scheduler: com.example.TagScheduler", "not modelled"),
        ("blacklist.scheduler.strategy: com.example.Strict", "not modelled"),
    ] {
        folder.write("storm.yaml", text);
        let ran = folder.run("import storm-yaml storm.yaml");
        assert_eq!((ran.code, ran.err.lines().count()), (0, 1), "{text}: {}", ran.err);
        assert_has(&ran.err, warning);
        assert_has(&ran.out, "# Warnings:");
    }
}

#[test]
fn no_other_value_reaches_any_output() {
    let folder = Folder::new();
    folder.write("s.yaml", format!("{BASE}storm_yaml: storm.yaml"));
    for extra in [
        "",
        "x: [hunter2",
        "x: !!int hunter2",
        "x: *hunter2",
        "x: \"hunter2 {{ y }}\"",
        "nimbus.task.timeout.secs: hunter2",
        "storm.scheduler: hunter2!",
        "blacklist.scheduler.tolerance.cnt: hunter2",
        "blacklist.scheduler.tolerance.count=hunter2: 1",
    ] {
        folder.write("storm.yaml", format!("{EVERY_KEY}{extra}"));
        for command in [
            "import storm-yaml storm.yaml",
            "import storm-yaml storm.yaml --json",
            "validate s.yaml --json",
        ] {
            let Ran { out, err, .. } = folder.run(command);
            let all = out + &err;
            assert!(!all.contains("hunter2") && !all.contains("zk1"), "{extra}: {all}");
        }
    }
}

#[test]
fn only_arms_and_overrides_may_change_what_the_file_sets() {
    let folder = Folder::new();
    folder.write("ci/conf/storm.yaml", "\nblacklist.scheduler.tolerance.count: 2\n");
    folder.write("ci/conf/other.yaml", "blacklist.scheduler.tolerance.count: 7\n");
    let scenario = |keys: &str| {
        folder.write("ci/s.yaml", format!("{BASE}storm_yaml: conf/storm.yaml\n{keys}"))
    };

    let path = scenario(
        "blacklist: { resume_time: 1h }\narms: { now: {}, new: { blacklist: { tolerance_count: 1 } } }",
    );
    let counts = |overrides: &[&str]| {
        let overrides: Vec<_> = overrides.iter().map(|text| text.parse().unwrap()).collect();
        let arms = Source::read(&path).unwrap().load(&overrides).unwrap().arms;
        arms.iter().map(|arm| arm.setup.blacklist.tolerance_count).collect::<Vec<_>>()
    };
    assert_eq!(counts(&[]), [2, 1]);
    assert_eq!(counts(&["blacklist.tolerance_count=5"]), [5, 1]);
    assert_eq!(counts(&["storm_yaml=conf/other.yaml"]), [7, 1]);

    scenario("blacklist: { tolerance_count: 2 }");
    assert_has(
        &folder.refusal("validate ci/s.yaml"),
        "s.yaml:4: blacklist.tolerance_count: ci/conf/storm.yaml:2 sets this too",
    );
    scenario("");
    folder.write("ci/conf/storm.yaml", "nimbus.task.timeout.secs: 1");
    assert_has(&folder.refusal("validate ci/s.yaml"), "storm.yaml:1: nimbus.task.timeout.secs: ");
    assert_has(
        &folder.refusal("validate ci/s.yaml --set storm_yaml=gone.yaml"),
        "there is no file",
    );
}

#[test]
fn a_diff_holds_only_the_lines_that_change() {
    let file =
        read(" a.password: hunter2\n blacklist.scheduler.tolerance.count : 3\n b: 1\n").unwrap();
    assert_eq!(file.diff(&Blacklist::default()).unwrap(), "");
    let tuned = Blacklist {
        tolerance_count: 1,
        resume_time: secs(7200),
        bad_slots: BadSlots::Ignore,
        ..Blacklist::default()
    };
    assert_eq!(
        file.diff(&tuned).unwrap(),
        "--- storm.yaml\n+++ storm.yaml\n\
         @@ -0,0 +1,2 @@\n\
         + blacklist.scheduler.resume.time.secs: 7200\n\
         + blacklist.scheduler.assume.supervisor.bad.based.on.bad.slot: false\n\
         @@ -2,1 +4,1 @@\n\
         - blacklist.scheduler.tolerance.count : 3\n\
         + blacklist.scheduler.tolerance.count: 1\n"
    );
    for text in [
        "{ blacklist.scheduler.tolerance.count: 3, password: hunter2 }",
        "# flow\n{\n  password: hunter2\n}",
        "blacklist.scheduler.tolerance.count: 4  # pw hunter2",
        "blacklist.scheduler.tolerance.count: &hunter2 4",
        "blacklist.scheduler.tolerance.count:\n  4",
    ] {
        assert_eq!(read(text).unwrap().diff(&tuned), None, "{text}");
    }
}

#[test]
fn lines_to_paste_read_back_as_the_same_blacklist() {
    let blacklist = Blacklist {
        strategy: StrategyName::ResourceAware,
        tolerance_time: secs(50),
        send_failures: true,
        ..Blacklist::default()
    };
    let folder = Folder::new();
    folder.write("storm.yaml", StormYaml::lines(&blacklist).join("\n"));
    let scenario =
        Scenario::from_path(folder.write("s.yaml", format!("{BASE}storm_yaml: storm.yaml")))
            .unwrap();
    assert_eq!(scenario.base.blacklist, blacklist);
}

#[test]
fn worsening_the_file_alone_fails_the_check() {
    let folder = Folder::new();
    folder.write("storm.yaml", "blacklist.scheduler.tolerance.count: 1\n");
    folder.write("s.yaml", folder.output("import storm-yaml storm.yaml --link --nodes 8"));
    let check = "check s.yaml --seeds 20 --set faults.0.loss=55% --baseline base.json";
    folder.output(&format!("{check} --update"));
    folder.output(check);
    folder.write("storm.yaml", "blacklist.scheduler.tolerance.count: 30\n");
    let ran = folder.run(check);
    assert_eq!(ran.code, 1, "{}{}", ran.out, ran.err);
}

#[test]
fn a_value_that_cannot_be_simulated_is_refused_in_the_terms_of_its_file() {
    let folder = Folder::new();
    folder.write("s.yaml", format!("{BASE}storm_yaml: storm.yaml"));
    folder.write("list", "node,start,duration\na,5m,1m");
    let ports = format!("{:?}", Vec::from_iter(6700..6829));
    let hosts = format!("{:?}", ["zk"; 256]);
    for (key, value, fix) in [
        ("storm.zookeeper.session.timeout", "30", "; write 100 or more, in milliseconds"),
        ("nimbus.task.timeout.secs", "1", "; write 2 or more"),
        ("supervisor.cpu.capacity", "2000000000", "; write 1000000000 or less"),
        ("supervisor.memory.capacity.mb", "8589934592.0", "; write 1000000000 or less"),
        ("supervisor.slots.ports", &ports, "; list at most 128 ports"),
        ("storm.zookeeper.servers", &hosts, "; list at most 255 hosts"),
    ] {
        folder.write("storm.yaml", format!("ui.port: 8080\n{key}: {value}\n"));
        for command in [
            "import storm-yaml storm.yaml",
            "import storm-yaml storm.yaml --link",
            "import outages list --storm-yaml storm.yaml",
            "import outages list --storm-yaml storm.yaml --link",
            "validate s.yaml",
        ] {
            let message = folder.refusal(command);
            assert_has(&message, &format!("storm.yaml:2: {key}: "));
            assert_has(&message, fix);
            assert_eq!(message.lines().count(), 1, "{message}");
        }
    }
}

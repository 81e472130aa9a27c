//! Storm's keys for timeouts, retries and schedulers: read, overridden, or refused by name.

use flapsim::scenario::{Scheduler, Setup};
use serde_json::{Value, json};

use crate::*;

const JOB: &str = "jobs: [{ name: t, workers: 4, protocol: storm }]\n";
const RAS: &str = "org.apache.storm.scheduler.resource.ResourceAwareScheduler";
const PACEMAKER: &str = "org.apache.storm.cluster.PaceMakerStateStorageFactory";

/// Each key with its value in Storm 2.8.8's defaults.yaml, another value, where that shows in a
/// resolved scenario, and as what. Storm has no default for the first two.
#[rustfmt::skip]
const KEYS: [(&str, &str, &str, &str, f64); 19] = [
    ("topology.worker.timeout.secs", "", "300", "/jobs/0/worker_timeout", 300.0),
    ("topology.max.spout.pending", "null", "250", "/jobs/0/max_pending", 250.0),
    ("topology.priority", "29", "0", "/jobs/0/priority", 0.0),
    ("topology.message.timeout.secs", "30", "45", "/jobs/0/message_timeout", 45.0),
    ("storm.zookeeper.retry.times", "5", "60", "/zookeeper/retries", 60.0),
    ("storm.zookeeper.retry.interval", "1000", "5000", "/zookeeper/retry_interval", 5.0),
    ("storm.zookeeper.retry.intervalceiling.millis", "30000", "40500", "/zookeeper/retry_ceiling", 40.5),
    ("storm.zookeeper.connection.timeout", "15000", "25000", "/zookeeper/connection_timeout", 25.0),
    ("storm.thrift.socket.timeout.ms", "600000", "20000", "/timing/thrift_timeout", 20.0),
    ("supervisor.thrift.socket.timeout.ms", "5000", "1500", "/timing/supervisor_thrift_timeout", 1.5),
    ("storm.nimbus.retry.times", "5", "0", "/timing/thrift_retries", 0.0),
    ("storm.nimbus.retry.interval.millis", "2000", "0", "/timing/thrift_retry_interval", 0.0),
    ("supervisor.worker.start.timeout.secs", "120", "240", "/timing/worker_start_timeout", 240.0),
    ("supervisor.monitor.frequency.secs", "3", "7", "/timing/supervisor_monitor", 7.0),
    ("supervisor.worker.shutdown.sleep.secs", "3", "9", "/timing/worker_shutdown", 9.0),
    ("worker.heartbeat.frequency.secs", "1", "2", "/timing/worker_heartbeat", 2.0),
    ("task.refresh.poll.secs", "10", "11", "/timing/worker_refresh", 11.0),
    ("supervisor.worker.heartbeats.max.timeout.secs", "600", "90", "/timing/nimbus_recovery_timeout", 90.0),
    ("worker.max.timeout.secs", "600", "900", "/timing/max_worker_timeout", 900.0),
];

/// A scenario beside a storm.yaml that it names.
fn linked(storm_yaml: &str, keys: &str, overrides: &[&str]) -> Result<Scenario, ScenarioError> {
    let folder = Folder::new();
    folder.write("storm.yaml", storm_yaml);
    let path = folder.write("s.yaml", format!("{BASE}{JOB}storm_yaml: storm.yaml\n{keys}"));
    let overrides: Vec<Override> = overrides.iter().map(|text| text.parse().unwrap()).collect();
    Source::read(path)?.load(&overrides)
}

fn set(overrides: &[&str]) -> Result<Scenario, ScenarioError> {
    load_with(&format!("{BASE}{JOB}"), overrides)
}

/// What `import storm-yaml` makes of a file, copied and linked.
fn imported(storm_yaml: &str) -> [Scenario; 2] {
    let folder = Folder::new();
    folder.write("storm.yaml", storm_yaml);
    ["", "--link"].map(|flag| {
        let text = folder.output(&format!("import storm-yaml storm.yaml {flag}"));
        Scenario::from_path(folder.write("s.yaml", text)).unwrap()
    })
}

#[test]
fn each_key_reaches_its_setting_by_every_way() {
    let file: String = KEYS.iter().map(|(key, _, value, ..)| format!("{key}: {value}\n")).collect();
    let [copied, named] = imported(&file);
    assert_eq!(copied.base, named.base);
    for (key, _, value, pointer, expected) in KEYS {
        let found = |setup: &Setup| json!(setup).pointer(pointer).and_then(Value::as_f64);
        let everywhere = set(&[&format!("{key}={value}")]).unwrap();
        let in_arm = set(&[&format!("arms.none.{key}={value}")]).unwrap();
        for setup in [&copied.base, &everywhere.arms[1].setup, &in_arm.arms[0].setup] {
            assert_eq!(found(setup), Some(expected), "{key}");
        }
        assert_ne!(found(&in_arm.arms[1].setup), Some(expected), "{key}");
        assert_eq!(everywhere.warnings, [""; 0]);
    }
}

#[test]
fn storms_defaults_change_nothing() {
    let given = KEYS.iter().filter(|(_, usual, ..)| !usual.is_empty());
    let mut file: String = given.map(|(key, usual, ..)| format!("{key}: {usual}\n")).collect();
    file += "\
storm.scheduler: org.apache.storm.scheduler.DefaultScheduler
storm.cluster.state.store: org.apache.storm.cluster.ZKStateStorageFactory
supervisor.blobstore.class: org.apache.storm.blobstore.NimbusBlobStore
nimbus.worker.heartbeats.recovery.strategy.class: org.apache.storm.nimbus.TimeOutWorkerHeartbeatsRecoveryStrategy
topology.scheduler.strategy: org.apache.storm.scheduler.resource.strategies.scheduling.DefaultResourceAwareStrategy
resource.aware.scheduler.priority.strategy: org.apache.storm.scheduler.resource.strategies.priority.DefaultSchedulingPriorityStrategy
nimbus.seeds: [a, b, c]
storm.network.topography.plugin: com.example.Racks
";
    let scenario = linked(&file, "", &[]).unwrap();
    assert_eq!(scenario.base, load(JOB).base);
    assert_eq!(scenario.warnings, [""; 0]);
    assert_eq!(json!(imported(&file)), json!(imported("")));
    assert!(linked(&file, "", &["scheduler=resource_aware"]).is_ok());
}

#[test]
fn the_scheduler_is_chosen_apart_from_the_blacklists_strategy() {
    let strategy = "blacklist.scheduler.strategy: \
        org.apache.storm.scheduler.blacklist.strategies.RasBlacklistStrategy";
    for (file, expected) in [
        (format!("storm.scheduler: {RAS}"), Scheduler::ResourceAware),
        ("storm.scheduler: org.apache.storm.scheduler.EvenScheduler".into(), Scheduler::Even),
        (strategy.into(), Scheduler::Even),
    ] {
        for scenario in imported(&file) {
            assert!(scenario.arms.iter().all(|arm| arm.setup.scheduler == expected), "{file}");
            assert_eq!((scenario.base.scheduler, scenario.approximate), (expected, vec![]));
        }
    }
    let arms = set(&[&format!("arms.none.storm.scheduler={RAS}")]).unwrap().arms;
    assert_eq!(arms[0].setup.scheduler, Scheduler::ResourceAware);
    assert_eq!(arms[1].setup.scheduler, Scheduler::Even);

    let keys = "scheduler: resource_aware\napproximate: [storm.scheduler]";
    let custom = linked("", keys, &["storm.scheduler=com.example.Packer"]).unwrap();
    assert_eq!(custom.base.scheduler, Scheduler::ResourceAware);
}

#[test]
fn what_is_not_simulated_is_refused_unless_it_is_approximated() {
    let aware = format!("storm.scheduler: {RAS}");
    for (first, key, value) in [
        ("", "storm.cluster.state.store", PACEMAKER),
        ("", "storm.scheduler", "org.apache.storm.scheduler.IsolationScheduler"),
        ("", "blacklist.scheduler.strategy", "com.example.Strict"),
        ("", "supervisor.blobstore.class", "org.apache.storm.hdfs.blobstore.HdfsClientBlobStore"),
        ("", "nimbus.worker.heartbeats.recovery.strategy.class", "com.example.Hasty"),
        ("", "nimbus.even.rebalance.idle.supervisor.enabled", "true"),
        (&*aware, "topology.scheduler.strategy", "com.example.Spread"),
        (&*aware, "resource.aware.scheduler.priority.strategy", "com.example.Fifo"),
        (&*aware, "supervisor.resources.map", "{ gpu.count: 2 }"),
    ] {
        let (file, line) = (format!("{first}\n{key}: {value}\n"), format!("approximate: [{key}]"));
        let change = format!("{key}={value}");
        for (refused, place) in [
            (linked(&file, "", &[]), format!("storm.yaml:2: {key}: ")),
            (linked(first, "", &[&change]), format!("{change}: {key}: ")),
        ] {
            let message = refused.unwrap_err().to_string();
            assert_has(&message, &place);
            assert_has(&message, &line);
            assert_eq!(message.lines().count(), 1, "{message}");
        }
        let allowed = linked(&file, &line, &[]).unwrap();
        assert_eq!(allowed.base, linked(first, "", &[]).unwrap().base);
        assert_eq!(allowed.warnings.len(), 1, "{:?}", allowed.warnings);
        for scenario in imported(&file) {
            assert_eq!(json!(scenario)["approximate"], json!([key]));
        }
        assert_eq!(linked(&file, "", &[&format!("{key}=null")]).unwrap().warnings, [""; 0]);
    }
}

#[test]
fn a_setting_that_the_scheduler_ignores_is_refused_only_once_an_arm_would_heed_it() {
    let file = "topology.scheduler.strategy: com.example.Spread";
    assert_eq!(linked(file, "", &[]).unwrap().warnings, [""; 0]);
    let refused = linked(file, "arms: { now: {}, new: { scheduler: resource_aware } }", &[]);
    assert_has(&refused.unwrap_err().to_string(), "storm.yaml:1: topology.scheduler.strategy: ");
}

#[test]
fn the_list_of_approximated_keys_is_checked() {
    assert_has(
        &refusal("approximate: [storm.sheduler]"),
        "s.yaml:3: approximate.0: `storm.sheduler` is not a key that needs approximating; \
         did you mean `storm.scheduler`?",
    );
    let file = format!("storm.cluster.state.store: {PACEMAKER}");
    assert_has(
        &linked(&file, "approximate: [storm.scheduler]", &[]).unwrap_err().to_string(),
        "`approximate: [storm.scheduler, storm.cluster.state.store]`",
    );
    assert_has(
        &linked("", "approximate: [storm.scheduler]", &[]).unwrap().warnings[0],
        "remove it",
    );
}

#[test]
fn an_override_in_storms_terms_is_corrected_in_them() {
    for (change, words) in [
        ("nimbus.task.timeout.sec=60", "did you mean `nimbus.task.timeout.secs`?"),
        ("nimbis.task.timeout.secs=60", "did you mean `nimbus.task.timeout.secs`?"),
        ("topology.worker.timeout=60", "did you mean `topology.worker.timeout.secs`?"),
        ("blacklist.scheduler.resume.time=60", "`blacklist.scheduler.resume.time.secs`?"),
        ("arms.none.storm.zookeeper.retry.time=1", "did you mean `storm.zookeeper.retry.times`?"),
        ("nimbus.seeds=[a]", "`nimbus.seeds` is not among Storm's keys that are simulated"),
        ("nimbus.task.timeout.secs=60s", "without quotes or a unit"),
        ("nimbus.task.timeout.secs=1", "write 2 or more"),
        ("storm.zookeeper.session.timeout=30", "write 100 or more, in milliseconds"),
        ("storm.zookeeper.retry.times=2000000", "write 1000000 or less"),
        ("storm.scheduler=ResourceAwareScheduler", RAS),
        ("supervisor.slots.ports=[]", "list a port"),
    ] {
        let message = set(&[change]).unwrap_err().to_string();
        assert!(message.starts_with(change) && message.lines().count() == 1, "{message}");
        assert_has(&message, words);
    }
}

#[test]
fn storms_topology_keys_give_defaults_that_a_job_can_override() {
    let text = format!(
        "{BASE}topology: {{ worker_timeout: 2m, priority: 3 }}\njobs:\n\
         - {{ name: a, workers: 2, protocol: storm }}\n\
         - {{ name: b, workers: 2, protocol: storm, worker_timeout: 1m }}\n"
    );
    let jobs = |change| load_with(&text, &[change]).unwrap().base.jobs;
    let timeouts = |change| Vec::from_iter(jobs(change).iter().map(|job| job.worker_timeout));
    assert_eq!(timeouts("topology.worker.timeout.secs=300"), [Some(secs(300)), Some(secs(60))]);
    assert_eq!(timeouts("topology.worker.timeout.secs=null"), [None, Some(secs(60))]);
    assert_eq!(timeouts("topology.worker_timeout=4m"), [Some(secs(240)), Some(secs(60))]);
    assert_eq!(jobs("topology.worker.timeout.secs=300")[0].priority, 3);
}

#[test]
fn a_long_heartbeat_period_is_blamed_for_the_timeouts_that_it_outlasts() {
    let file = "nimbus.monitor.freq.secs: 10\nworker.heartbeat.frequency.secs: 40";
    let message = linked(file, "", &[]).unwrap_err().to_string();
    assert_has(&message, "storm.yaml:2: worker.heartbeat.frequency.secs: ");
    assert_eq!(message.lines().count(), 1, "{message}");
}

#[test]
fn a_socket_timeout_of_zero_outlasts_the_run() {
    for scenario in imported("storm.thrift.socket.timeout.ms: 0") {
        assert!(scenario.base.timing.thrift_timeout > scenario.base.duration);
    }
}

#[test]
fn the_settings_that_nimbus_logged_are_approximated_and_compared_too() {
    let log = include_str!("../recordings/storm/cluster/nimbus-default-1.log").replace(
        "storm.zookeeper.retry.times=5",
        "supervisor.resources.map={gpu.count=2, disk=1}, storm.zookeeper.retry.times=60",
    );
    let folder = Folder::new();
    folder.write("nimbus.log", log.lines().take(400).collect::<Vec<_>>().join("\n"));
    folder.write("storm.yaml", "");
    let scenario =
        Scenario::from_text("s", &folder.output("import nimbus-log nimbus.log")).unwrap();
    assert_eq!(scenario.approximate, ["storm.scheduler"]);
    assert_eq!(scenario.base.zookeeper.retries, 60);
    assert_has(
        &folder.run("import nimbus-log nimbus.log --storm-yaml storm.yaml").err,
        "has for storm.scheduler, storm.zookeeper.retry.times;",
    );
}

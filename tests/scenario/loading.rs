//! What a sound scenario means.

use std::sync::Arc;

use flapsim::scenario::{
    Congestion, Crash, Effect, Master, Protocol, Range, Scenario, Share, StrategyName, Target,
};
use flapsim::sim::{JobId, NodeId, Span, Time};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::*;

fn nodes(ids: impl IntoIterator<Item = u32>) -> Target {
    Target::Nodes(ids.into_iter().map(NodeId).collect())
}

#[test]
fn spelling_out_the_defaults_changes_nothing() {
    let job = "jobs: [{ name: a, workers: 4 }]\n";
    let spelt = load(
        "seeds: 100\nstable_for: 10m\n\
         jobs: [{ name: a, workers: 4, protocol: twister2, barrier_every: 1m, barrier_timeout: 100s,\n  \
           init_barrier_timeout: 600s, max_restarts: unlimited, max_reexecutes: unlimited, cpu: 10, memory: 128,\n  \
           traffic: 1MB/s, weight: 1 }]\n\
         blacklist: { strategy: storm, tolerance_time: 5m, tolerance_count: 3, resume_time: 30m }\n\
         timing: { monitor_every: 10s, supervisor_session: 20s, supervisor_heartbeat: 5s, worker_session: 10s,\n  \
           task_timeout: 30s, launch_timeout: 120s, worker_start: 10s, job_master_restart: 10s }\n\
         zookeeper: { servers: 1, client: curator }\n\
         network: { congestion: cubic }\n\
         arms: { none: { blacklist: { strategy: none } }, blacklist: {} }\n",
    );
    assert_eq!(json!(spelt), json!(load(job)));
    assert_eq!(spelt.warnings, [""; 0]);
}

fn storm_job(keys: &str) -> flapsim::scenario::Job {
    load(&format!("jobs: [{{ name: a, workers: 2, protocol: storm, {keys} }}]")).base.jobs.remove(0)
}

#[test]
fn rates_sizes_and_weights_are_read_in_their_usual_spellings() {
    for (text, bytes) in [
        ("0", 0.0),
        ("0B/s", 0.0),
        ("500KB/s", 5e5),
        ("1.5 MB/s", 1.5e6),
        ("'1,5 MB / sec'", 1.5e6),
        ("2MiB/s", 2_097_152.0),
        ("1GB/S", 1e9),
    ] {
        assert_eq!(storm_job(&format!("traffic: {text}")).load.traffic, bytes, "{text}");
    }
    for (text, bytes) in [("100B", 100.0), ("2 KB", 2000.0), ("1KiB", 1024.0), ("0.5MB", 5e5)] {
        assert_eq!(storm_job(&format!("tuple_size: {text}")).load.tuple_size, bytes, "{text}");
    }
    for (text, weight) in [("0", 0.0), ("3", 3.0), ("0.25", 0.25), ("'2'", 2.0)] {
        assert_eq!(storm_job(&format!("weight: {text}")).weight, weight, "{text}");
    }
}

#[test]
fn only_a_default_that_bears_on_results_is_a_guess() {
    assert_eq!(storm_job("").guesses, ["traffic", "tuple_size", "max_pending", "shuffle", "jar"]);
    assert_eq!(
        storm_job("traffic: 1MB/s, shuffle: even").guesses,
        ["tuple_size", "max_pending", "jar"]
    );
    assert_eq!(storm_job("traffic: 0, jar: 1MB").guesses, [""; 0]);
    assert_eq!(load("jobs: [{ name: a, workers: 1 }]").base.jobs[0].guesses, [""; 0]);
}

#[test]
fn a_stall_hits_jobs_or_nodes() {
    let faults = "faults: [{ at: 1m, job: a, stall: true }, { at: 1m, nodes: node-2, stall: yes }]";
    let setup = load(&format!("jobs: [{{ name: a, workers: 2 }}]\n{faults}")).base;
    let read: Vec<_> = setup.faults.into_iter().map(|it| (it.target, it.effect)).collect();
    assert_eq!(read, [(Target::Jobs(vec![JobId(0)]), Effect::Stall), (nodes([1]), Effect::Stall)]);
}

#[test]
fn congestion_control_is_read_in_any_letter_case_and_in_arms() {
    let scenario = load("arms: { stock: {}, fast: { network: { congestion: BBR } } }");
    let read: Vec<_> = scenario.arms.iter().map(|arm| arm.setup.network.congestion).collect();
    assert_eq!(read, [Congestion::Cubic, Congestion::Bbr]);
}

#[test]
fn generated_racks_are_filled_in_order() {
    let setup = load("faults: [{ at: 1m, racks: [rack-3, rack-1, rack-3], pause: true }]").base;
    assert_eq!(setup.faults[0].target, nodes((10..15).chain(0..5)));
    assert_eq!(setup.cluster.node(NodeId(10)).name, "node-11");
}

#[test]
fn counted_hosts_and_jobs_answer_to_their_own_name_and_to_each_copys() {
    let text = "duration: 1h\n\
        cluster: { slots: 2, hosts: [{ name: big, slots: 8, rack: a }, { name: web, count: 3, rack: b }, { name: 7 }] }\n\
        jobs: [{ name: solo, workers: 2, placement: [big, web-2] }, { name: etl, count: 2, workers: 1 }]\n\
        faults:\n\
        - { at: 1m, nodes: [web, 7], pause: true }\n\
        - { at: 1m, job: etl, crash: worker }\n\
        - { at: 1m, job: etl-2, crash: job_master }\n";
    let setup = load_with(text, &[]).unwrap().base;
    let slots: Vec<_> =
        setup.cluster.nodes().iter().map(|node| (node.name.as_str(), node.slots)).collect();
    assert_eq!(slots, [("big", 8), ("web-1", 2), ("web-2", 2), ("web-3", 2), ("7", 2)]);
    assert_eq!(setup.jobs[0].placement, [NodeId(0), NodeId(2)]);
    let targets: Vec<_> = setup.faults.into_iter().map(|fault| fault.target).collect();
    assert_eq!(
        targets,
        [nodes(1..5), Target::Jobs(vec![JobId(1), JobId(2)]), Target::Jobs(vec![JobId(2)])]
    );
}

#[test]
fn each_way_to_write_loss_sets_both_directions() {
    let effect = |keys: &str| {
        load(&format!("faults: [{{ at: 1m, share: 10%, {keys} }}]")).base.faults[0].effect.clone()
    };
    let loss = |outbound, inbound| Effect::Loss { outbound, inbound, burst: None };
    let fixed = Range::fixed;
    assert_eq!(effect("loss: 30%..50%"), loss(Range { low: 0.3, high: 0.5 }, None));
    assert_eq!(effect("partition: true"), loss(fixed(1.0), None));
    assert_eq!(effect("loss_out: 20%"), loss(fixed(0.2), Some(fixed(0.0))));
    assert_eq!(effect("loss_in: 20%"), loss(fixed(0.0), Some(fixed(0.2))));
    assert_eq!(effect("loss_in: 20%, loss_out: 5%"), loss(fixed(0.05), Some(fixed(0.2))));
}

#[test]
fn a_crash_of_a_master_service_needs_no_target() {
    for (word, crash, master) in [
        ("nimbus", Crash::Nimbus, Master::Nimbus),
        ("zookeeper", Crash::ZooKeeper, Master::ZooKeeper),
        ("job_master", Crash::JobMaster, Master::All),
    ] {
        let fault = &load(&format!("faults: [{{ at: 1m, crash: {word} }}]")).base.faults[0];
        assert_eq!(
            (&fault.effect, &fault.target),
            (&Effect::Crash(crash), &Target::Master(master))
        );
    }
}

#[test]
fn scaling_steps_are_put_in_time_order() {
    let job =
        &load("jobs: [{ name: a, workers: 2, scale: [{ at: 9m, by: -3 }, { at: 5m, by: 2 }] }]")
            .base
            .jobs[0];
    let steps: Vec<_> = job.scale.iter().map(|step| (step.at, step.by)).collect();
    assert_eq!(steps, [(Time::at(secs(300)), 2), (Time::at(secs(540)), -3)]);
}

#[test]
fn an_arm_merges_maps_and_replaces_lists() {
    let scenario = load(
        "blacklist: { tolerance_count: 5, resume_time: 1h }\n\
         faults: [{ at: 1m, share: 5%, pause: true }, { at: 2m, share: 5%, pause: true }]\n\
         arms:\n  z: { blacklist: { resume_time: 2m }, faults: [{ at: 9m, share: 5%, pause: true }] }\n  a:\n",
    );
    let [z, a] = &scenario.arms[..] else { panic!("two arms") };
    assert_eq!(
        (z.name.as_str(), z.setup.blacklist.tolerance_count, z.setup.blacklist.resume_time),
        ("z", 5, secs(120))
    );
    assert_eq!((z.setup.faults.len(), z.setup.faults[0].at), (1, Range::fixed(secs(540))));
    assert_eq!(a.setup, scenario.base);
    assert!(Arc::ptr_eq(&z.setup.cluster, &a.setup.cluster));
    assert_has(&scenario.arm("Z").unwrap_err().to_string(), "did you mean `z`?");
}

#[test]
fn an_arms_own_value_beats_a_top_level_override_but_not_one_for_that_arm() {
    let strategies = |overrides| {
        let scenario = load_with(BASE, overrides).unwrap();
        scenario.arms.iter().map(|arm| arm.setup.blacklist.strategy).collect::<Vec<_>>()
    };
    use StrategyName::{None, ResourceAware, Storm};
    assert_eq!(strategies(&["blacklist.strategy=resource_aware"]), [None, ResourceAware]);
    assert_eq!(strategies(&["arms.none.blacklist.strategy=storm"]), [Storm, Storm]);
    assert_eq!(
        strategies(&["arms.third={ blacklist: { strategy: resource_aware } }"]),
        [None, Storm, ResourceAware]
    );
}

#[test]
fn overrides_reach_into_lists_by_number_or_name() {
    let text = format!(
        "{BASE}jobs: [{{ name: a, workers: 2, barrier_every: 1m }}]\nfaults: [{{ at: 1m, for: 1h, share: 5%, loss: 10% }}]"
    );
    let overrides = [
        "jobs.a.protocol=storm",
        "faults[0].for=null",
        "arms.none.faults.0.at=2m..3m",
        "timing.supervisor_heartbeat=never",
    ];
    let scenario = load_with(&text, &overrides).unwrap();
    let [none, blacklist] = [0, 1].map(|arm| &scenario.arms[arm].setup);
    assert_eq!(
        (blacklist.jobs[0].protocol, blacklist.timing.supervisor_heartbeat),
        (Protocol::Storm, None)
    );
    assert_eq!(
        (blacklist.faults[0].at, blacklist.faults[0].length),
        (Range::fixed(secs(60)), None)
    );
    assert_eq!(none.faults[0].at, Range { low: secs(120), high: secs(180) });
}

#[test]
fn an_arm_can_switch_the_protocol_of_an_anchored_job() {
    let scenario = load(
        "jobs: [&job { name: a, workers: 2, barrier_every: 1m }]\narms: { storm: { jobs: [{ <<: *job, protocol: storm }] } }",
    );
    let job = &scenario.arms[0].setup.jobs[0];
    assert_eq!((job.protocol, job.workers), (Protocol::Storm, 2));
}

#[test]
fn doubtful_settings_are_warned_of_once() {
    for (keys, warning) in [
        ("blacklist: { tolerance_time: 29s }", "can never ban"),
        ("blacklist: { resume_time: 9s }", "never resume"),
        (
            "arms: { a: {}, b: { timing: { monitor_every: 2m } } }",
            "arm b: the blacklist can never ban",
        ),
        ("timing: { launch_timeout: 5s }", "before a worker has started"),
        ("timing: { supervisor_session: 41s }", "grants 4s to 40s"),
        ("jobs: [{ name: a, workers: 81 }]", "can never fit"),
        ("jobs: [{ name: a, count: 3, workers: 27 }]", "can never fit together"),
        ("faults: [{ at: 3h, share: 5%, pause: true }]", "starts after the run ends"),
        (
            "jobs: [{ name: a, workers: 1 }]\nfaults: [{ at: 1h, for: 1h 55m, share: 5%, pause: true }]",
            "too late to see recovery",
        ),
        ("faults: [{ at: 1m, every: 1h, share: 5%, pause: true }]", "pile up"),
        (
            "jobs: [{ name: a, workers: 1 }]\nfaults: [{ at: 1m, job: a, lose_heartbeats: true }]",
            "has no effect",
        ),
    ] {
        let warnings = load(keys).warnings;
        assert_eq!(warnings.len(), 1, "{keys}: {warnings:?}");
        assert_has(&warnings[0], warning);
    }
    assert_eq!(
        load(
            "blacklist: { tolerance_time: 30s, resume_time: 10s }\njobs: [{ name: a, workers: 80 }]"
        )
        .warnings,
        [""; 0]
    );
}

#[test]
fn an_override_that_every_arm_hides_is_warned_of() {
    let text = format!("{BASE}arms: {{ a: {{ blacklist: {{ tolerance_count: 1 }} }} }}");
    assert_has(
        &load_with(&text, &["blacklist.tolerance_count=2"]).unwrap().warnings[0],
        "has no effect",
    );
    assert_eq!(
        load_with(&text, &["blacklist.resume_time=2m", "seeds=3"]).unwrap().warnings,
        [""; 0]
    );
}

#[test]
fn the_way_a_file_was_saved_or_typed_does_not_matter() {
    let clean = "duration: 1h 30m\ncluster:\n  nodes: 3\nfaults:\n- at: 5m\n  nodes: [node-2]\n  loss: 12.5%\nblacklist:\n  strategy: none\n";
    let typed = "Duration: 1,5 H\nCLUSTER:\n  Nodes: '3'\nfaults:\n- at: 5 min\n  nodes: Node-2\n  loss: 12,5 %\njobs:\nblacklist:\n  strategy: None\n";
    let folder = Folder::new();
    let read = |bytes: &[u8]| json!(Scenario::from_path(folder.write("s.yaml", bytes)).unwrap());
    for variant in [
        utf16(clean),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        typed.into(),
    ] {
        assert_eq!(read(&variant), read(clean.as_bytes()));
    }
}

#[test]
fn validate_prints_every_default_with_durations_in_seconds() {
    let folder = Folder::new();
    folder.write("s.yaml", "duration: 1h\ncluster: { racks: 1000, nodes_per_rack: 100 }\nfaults: [{ at: 1m..2m, racks: [rack-9], loss: 40% }]\nobserved: { bans: 3, downtime: 2m }");
    let text = folder.output("validate s.yaml --json --set blacklist.tolerance_count=2");
    assert!(text.len() < 5000);
    let scenario: Value = serde_json::from_str(&text).unwrap();
    for (key, value) in [
        ("/duration", json!(3600.0)),
        ("/cluster/slots", json!(4)),
        ("/blacklist/tolerance_time", json!(300.0)),
        ("/blacklist/tolerance_count", json!(2)),
        ("/faults/0/at", json!([60.0, 120.0])),
        ("/faults/0/racks", json!(["rack-9"])),
        ("/arms/none/blacklist/strategy", json!("none")),
        ("/observed", json!({ "bans": 3.0, "downtime": 120.0 })),
    ] {
        assert_eq!(scenario.pointer(key), Some(&value), "{key}");
    }
}

#[test]
fn the_schema_describes_every_key() {
    let schema: Value = serde_json::from_str(&Folder::new().output("schema")).unwrap();
    assert_eq!(schema["required"], json!(["duration", "cluster"]));
    assert_eq!(schema["$defs"]["Blacklist"]["properties"]["tolerance_time"]["default"], "5m");
    for block in schema["$defs"].as_object().unwrap().values().chain([&schema]) {
        for (key, property) in block["properties"].as_object().into_iter().flatten() {
            assert!(property["description"].is_string(), "{key}");
        }
    }
}

proptest! {
    #![proptest_config(cases(256))]

    #[test]
    fn durations_and_shares_read_back_as_they_print(micros in 0..3_000_000_000_000_000_i64, hundredths in 0..=10_000) {
        let span = Span::from_micros(micros);
        prop_assert_eq!(span.to_string().parse(), Ok(span));
        let text = format!("{}%", f64::from(hundredths) / 100.0);
        prop_assert_eq!(text.parse::<Share>().unwrap().to_string(), text);
    }

    #[test]
    fn an_override_is_the_same_as_editing_the_file(count in 1..50_u32, seconds in 1..9000, slots in 1..9_u32) {
        let overrides = [format!("blacklist.tolerance_count={count}"), format!("timing.monitor_every={seconds}s"), format!("cluster.slots={slots}")];
        let edited = format!(
            "duration: 3h\ncluster: {{ racks: 4, nodes_per_rack: 5, slots: {slots} }}\nblacklist: {{ tolerance_count: {count} }}\ntiming: {{ monitor_every: {seconds}s }}"
        );
        prop_assert_eq!(json!(load_with(BASE, &overrides.each_ref().map(String::as_str)).unwrap()), json!(load_with(&edited, &[]).unwrap()));
    }
}

#[test]
fn an_arm_has_the_files_actions_unless_it_gives_its_own() {
    let scenario = load(
        "jobs: [{ name: a, workers: 4, protocol: storm }]\n\
         actions: [{ at: 5m, job: a, rebalance: true }]\n\
         arms: { same: {}, idle: { actions: [] } }",
    );
    assert_eq!(Vec::from_iter(scenario.arms.iter().map(|arm| arm.setup.faults.len())), [1, 0]);
}

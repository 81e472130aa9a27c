//! What a user is told about an unsound scenario.

use crate::*;

#[test]
fn all_mistakes_come_at_once_each_with_its_line_and_key() {
    let folder = Folder::new();
    folder.write(
        "s.yaml",
        "duration: 10\n\
         cluster: { racks: 4, nodes_per_rack: 5, slot: 4 }\n\
         jobs:\n\
         - name: a\n  \
           workers: forty\n\
         faults:\n\
         - at: 5m\n  \
           nodes:\n  \
           - node-1\n  \
           - node-77\n  \
           los: 40%\n\
         - { at: 1m, job: b, crash: worker }\n\
         arms:\n  \
           none: { blacklist: { strategy: non } }\n\
         expect:\n\
         - none.downtme.mean < 3m\n",
    );
    let message = folder.refusal("validate s.yaml");
    let expected = [
        ("s.yaml:1: duration:", "write 10s"),
        ("s.yaml:2: cluster.slot:", "did you mean `slots`?"),
        ("s.yaml:5: jobs.0.workers:", "whole number"),
        ("s.yaml:10: faults.0.nodes.1:", "node-1 to node-20"),
        ("s.yaml:11: faults.0.los:", "did you mean `loss`?"),
        ("s.yaml:12: faults.1.job:", "did you mean `a`?"),
        ("s.yaml:14: arms.none.blacklist.strategy:", "did you mean `none`?"),
        ("s.yaml:16: expect.0:", "did you mean `downtime`?"),
    ];
    assert_eq!(message.lines().count(), expected.len(), "{message}");
    for (line, (place, fix)) in message.lines().zip(expected) {
        assert_has(line, place);
        assert_has(line, fix);
    }
}

#[test]
fn each_mistake_is_reported_once_with_its_fix() {
    let fault = |keys: &str| format!("jobs: [{{ name: a, workers: 1 }}]\nfaults: [{{ {keys} }}]");
    let job = |keys: &str| format!("jobs: [{{ name: a, workers: 5, {keys} }}]");
    for (keys, fix) in [
        ("stable_for: 3h".to_owned(), "lengthen `duration`"),
        ("stable_for: 1M".to_owned(), "minutes or months"),
        ("stable_for: 1,500s".to_owned(), "decimals or thousands"),
        ("stable_for: -5s".to_owned(), "negative"),
        ("stable_for: 99999999999999999999h".to_owned(), "limit"),
        ("duration: 4h".to_owned(), "given twice"),
        ("format: 2".to_owned(), "upgrade"),
        ("seeds: 0".to_owned(), "at least 1"),
        ("timing: { monitor_every: 0s }".to_owned(), "too short a period"),
        ("timing: { task_timeout: 1s }".to_owned(), "more than 1s"),
        ("arms: {}".to_owned(), "has no arms"),
        ("arms: { a: {}, a: {} }".to_owned(), "given twice"),
        ("arms: { a: { seeds: 3 } }".to_owned(), "not a key that an arm can override"),
        (
            "arms: { a: { timing: { worker_start: 1s, worker_start: 2s } } }".to_owned(),
            "given twice",
        ),
        (
            "jobs: [{ name: a, count: 2, workers: 1 }, { name: a-2, workers: 1 }]".to_owned(),
            "two jobs are named `a-2`",
        ),
        ("jobs: [{ name: a }]".to_owned(), "`workers` is missing"),
        (job("protocol: storm, barrier_every: 1m"), "protocol: twister2"),
        (job("traffic: 1000"), "such as 1MB/s"),
        (job("traffic: 1MB"), "such as 1MB/s"),
        (job("traffic: 1MB/h"), "such as 1MB/s"),
        (job("traffic: 10Mbps"), "such as 1MB/s"),
        (job("traffic: 5/s"), "5MB/s"),
        (job("traffic: 10Mb/s"), "bits or bytes"),
        (job("traffic: -1MB/s"), "as in 500KB/s"),
        (job("traffic: '1,000KB/s'"), "decimals or thousands"),
        (job("protocol: storm, tuple_size: 100"), "write 100B"),
        (job("protocol: storm, tuple_size: 0"), "1B or more"),
        (job("protocol: storm, tuple_size: 1KB/s"), "as in 500KB or"),
        (job("tuple_size: 1KB"), "protocol: storm"),
        (job("weight: -1"), "a number from 0"),
        (job("weight: .nan"), "a number from 0"),
        (job("weight: 50%"), "write a number"),
        ("network: { congestion: reno }".to_owned(), "bbr"),
        (fault("at: 1m, job: a, stall: 5m"), "true or false"),
        (fault("at: 1m, job: a, stall: false"), "has no effect"),
        (fault("at: 1m, master: nimbus, stall: true"), "`share` or `job`"),
        (job("submit_at: 5m, kill_at: 5m"), "after `submit_at`"),
        (job("kill_at: 5m, scale: [{ at: 6m, by: 1 }]"), "before `kill_at`"),
        (job("scale: [{ at: 6m, by: -5 }]"), "keep at least 1"),
        (job("scale: [{ at: 6, by: 1 }]"), "no unit"),
        (job("barrier_every: never, checkpoint_every: 5m"), "set `barrier_every`"),
        (job("placement: [node-1, node-1, node-1, node-1, node-1]"), "than its 4 slots"),
        (fault("at: 1m, share: 5%, loss: 0.4"), "write 40%"),
        (fault("at: 1m, share: 5%, loss: 140%"), "0% to 100%"),
        (fault("at: 1m, share: 5%, loss: 50%..30%"), "write 30%..50%"),
        (fault("share: 5%, loss: 5%"), "`at` is missing"),
        (fault("at: 1m, loss: 5%"), "has no target"),
        (fault("at: 1m, share: 5%"), "has no effect"),
        (fault("at: 1m, share: 5%, job: a, loss: 5%"), "make it two entries"),
        (fault("at: 1m, share: 5%, loss: 5%, loss_in: 5%"), "make it two entries"),
        (fault("at: 1m, share: 5%, pause: true, burst: 1s"), "remove it"),
        (fault("at: 1m, share: 5%, pause: true, until: 1h"), "`for`"),
        (fault("at: 1m, share: 5%, pause: true, every: 0s"), "1ms or more"),
        (fault("at: 1m, share: 5%, flap: { up: 1s }"), "`down` is missing"),
        (fault("at: 1m, share: 5%, crash: nimbus"), "`master: nimbus` or `master: all`"),
        (fault("at: 1m, job: a, lose_slots: 1"), "`nodes`, `racks`, `share`"),
        (fault("at: 1m, master: zookeeper, send_failure: 5%"), "`master: nimbus`"),
        (fault("at: 1m, racks: [rack-5], pause: true"), "rack-1 to rack-4"),
    ] {
        let message = refusal(&keys);
        assert_eq!(message.lines().count(), 1, "{message}");
        assert!(
            ["s.yaml:1: ", "s.yaml:3: ", "s.yaml:4: "]
                .iter()
                .any(|place| message.starts_with(place)),
            "{message}"
        );
        assert_has(&message, fix);
    }
}

#[test]
fn a_bad_override_is_blamed_on_itself() {
    let folder = Folder::new();
    folder.write("s.yaml", BASE);
    for (change, fix) in [
        ("blacklist.tolerance_cout=2", "did you mean `tolerance_count`?"),
        ("timing.monitor_every=5", "no unit"),
        ("faults.0.loss=5%", "there is no entry 0"),
        ("duration.x=1", "single value"),
        ("arms.non.stable_for=1m", "did you mean `none`?"),
        ("arms.none.seeds=3", "not a key that an arm can override"),
    ] {
        let message = load_with(BASE, &[change]).unwrap_err().to_string();
        assert!(message.starts_with(&format!("{change}: ")), "{message}");
        assert_has(&message, fix);
        assert_has(
            &folder.refusal(&format!("validate s.yaml --set {change}")),
            &format!("error: --set {change}: "),
        );
    }
    assert!("seeds".parse::<Override>().is_err() && "a..b=1".parse::<Override>().is_err());
}

#[test]
fn a_file_that_is_not_a_scenario_is_named_with_the_cause() {
    let folder = Folder::new();
    for (contents, cause) in [
        (&b""[..], "s.yaml: not a scenario"),
        (b"duration: 1h\ncluster:\n\tnodes: 3\n", "s.yaml:3: not valid YAML"),
        (b"duration: 1h\ndescription: caf\xe9\n", "s.yaml:2: this is not UTF-8"),
        (b"duration: 1h\n---\nduration: 2h\n", "several YAML documents"),
    ] {
        folder.write("s.yaml", contents);
        assert_has(&folder.refusal("validate s.yaml"), cause);
    }
    assert_has(&folder.refusal("validate missing.yaml"), "missing.yaml: cannot be read");
}

#[test]
fn a_users_text_cannot_steer_the_terminal() {
    let message = refusal("\"\\e[2J\": 1\njobs: [{ name: \"a\\e[2J\", workers: 1 }]");
    assert_eq!((message.lines().count(), message.contains('\u{1b}')), (2, false), "{message}");
}

#[test]
fn a_key_repeated_in_another_letter_case_is_given_with_its_line() {
    assert_has(
        &refusal("seeds: 2\njobs: []\nSeeds: 3"),
        "s.yaml:5: seeds: this key is given twice",
    );
    let nested = refusal("timing:\n  TASK_TIMEOUT: 9s\n  task_timeout: 8s");
    assert_has(&nested, "s.yaml:5: timing.task_timeout: this key is given twice");
}

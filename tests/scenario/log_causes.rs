//! Small logs, each with the signs of one cause.

use serde_json::{Value, json};

use crate::nimbus_log::{assignment, log, recorded, scenario};
use crate::*;

/// The scenario's text with its comments unwrapped, and the scenario as JSON.
fn import(messages: &[(u32, String)]) -> (String, Value) {
    let folder = Folder::new();
    let messages: Vec<_> = messages.iter().map(|(t, text)| (*t, text.as_str())).collect();
    folder.write("nimbus.log", log(&messages));
    let (text, scenario) = scenario(&folder, "nimbus.log");
    (text.replace("\n#  ", ""), scenario)
}

fn dead(topology: &str, executor: u32) -> String {
    format!("Executor {topology}:[{executor}, {executor}] not alive")
}

fn free(ids: &[&str]) -> String {
    let slots = ids.iter().flat_map(|id| (1..=4).map(move |port| format!("{id}:{port}")));
    format!("Available slots: [{}]", slots.collect::<Vec<_>>().join(", "))
}

/// The ban of a supervisor that was absent for three rounds.
fn ban(id: &str) -> String {
    let strikes = vec![format!("{{{id}=[1, 2, 3, 4]}}"); 3].join(", ");
    format!(
        "add supervisor {id}  to blacklist. The bad slot history of supervisors is : [{strikes}]"
    )
}

/// A topology whose workers, one on each of `hosts`, never come up.
fn never_starts(hosts: &[&str]) -> Vec<(u32, String)> {
    let placed = |port| {
        assignment(
            "t-1-5",
            &(1..).zip(hosts).map(|(task, id)| (task, id, port)).collect::<Vec<_>>(),
        )
    };
    let mut messages = vec![(0, free(hosts)), (0, placed(1))];
    for (t, port) in [(120, 2), (240, 1)] {
        messages.extend((1..=hosts.len() as u32).map(|task| (t, dead("t-1-5", task))));
        messages.push((t, placed(port)));
    }
    messages
}

#[test]
fn workers_that_never_start_anywhere_are_their_topology_s_fault() {
    let (text, scenario) = import(&never_starts(&["a", "b", "c"]));
    let faults = scenario["faults"].as_array().unwrap();
    assert_eq!(faults.len(), 1, "{text}");
    assert_has(&text, "job: [t]\n    launch_failure: 100%");
    assert_has(&text, "submit_at: 30s");
    assert_has(&text, "Of 6 such workers, 6 were found dead as their launch timed out");
    assert_has(&text, "incomplete_time: 4m\n");
    assert!(!text.contains("arms:") && !text.contains("Warnings"), "{text}");
}

#[test]
fn launches_that_fail_on_one_host_for_two_topologies_are_that_host_s_fault() {
    let (text, _) = import(&[
        (0, free(&["a", "b", "c"])),
        (0, assignment("t-1-5", &[(1, 'a', 1), (2, 'b', 1), (3, 'c', 1)])),
        (0, assignment("u-2-5", &[(1, 'a', 2), (2, 'b', 2), (3, 'c', 2)])),
        (120, dead("t-1-5", 1)),
        (120, dead("u-2-5", 1)),
        (120, assignment("t-1-5", &[(1, 'b', 3), (2, 'b', 1), (3, 'c', 1)])),
        (120, assignment("u-2-5", &[(1, 'c', 3), (2, 'b', 2), (3, 'c', 2)])),
        (900, "Cleaning inbox".into()),
    ]);
    assert_has(&text, "nodes: [host-a]\n    launch_failure: 100%");
}

/// Supervisor `a` goes with its worker at 10:10, and `next` has slots then.
fn vanishes(next: &str) -> Vec<(u32, String)> {
    vec![
        (0, free(&["a", "b", "c"])),
        (0, assignment("t-1-5", &[(1, 'a', 1), (2, 'b', 1), (3, 'c', 1)])),
        (630, dead("t-1-5", 1)),
        (630, free(&[next])),
        (630, assignment("t-1-5", &[(1, next, 2), (2, "b", 1), (3, "c", 1)])),
        (640, ban("a")),
        (640, "Supervisors [a] are blacklisted.".into()),
        (640, "supervisor a is not alive, do not need to add to blacklist.".into()),
    ]
}

#[test]
fn a_crash_a_new_id_and_a_cut_link_can_look_alike_so_each_has_arms() {
    let (text, _) = import(&vanishes("b"));
    assert_has(&text, "nodes: [host-a]\n    crash: node");
    assert_has(&text, "the log fits 3 causes (crash, replaced, loss)");
    assert_has(&text, "Arms `loss_none` and `loss`: Packet loss on host-a.");
    let arms = load_with(&text, &[]).unwrap().arms;
    let names: Vec<_> = arms.iter().map(|arm| arm.name.as_str()).collect();
    assert_eq!(names, ["none", "blacklist", "replaced_none", "replaced", "loss_none", "loss"]);
    assert_eq!(arms[2].setup.faults, arms[3].setup.faults);
    assert_ne!(arms[1].setup.faults, arms[3].setup.faults);
}

#[test]
fn a_new_id_replaces_one_that_never_came_back() {
    // Time 0 is 10:04:50. The host goes a task timeout and half a round before 10:10:30, and
    // leaves the cluster a second later.
    let (text, _) = import(&vanishes("d"));
    assert_has(&text, "{ name: host-a, slots: 4, leaves_at: 5m 6s }");
    assert_has(&text, "{ name: host-d, slots: 4, joins_at: 5m 6s }");
    // The worker is missing from then until 10s after its reassignment.
    assert_has(&text, "incomplete_time: 45s");
    assert!(!text.contains("loss:"), "{text}");

    let (text, scenario) = import(&vanishes("a_2"));
    assert_has(&text, "nodes: [host-a], crash: node, new_id: true");
    assert_eq!(scenario["faults"].as_array().unwrap().len(), 1);
}

#[test]
fn one_worker_among_several_on_a_host_crashed() {
    let (text, _) = import(&[
        (0, assignment("t-1-5", &[(1, 'a', 1), (2, 'a', 2), (3, 'b', 1)])),
        (600, dead("t-1-5", 1)),
        (600, assignment("t-1-5", &[(1, 'b', 2), (2, 'a', 2), (3, 'b', 1)])),
    ]);
    assert_has(&text, "nodes: [host-a]\n    crash: worker");
    assert!(!text.contains("loss:"), "{text}");
}

#[test]
fn every_worker_of_every_topology_dying_at_once_points_to_the_master() {
    let placed = |id, port| assignment(id, &[(1, 'a', port), (2, 'b', port), (3, 'c', port)]);
    let mut messages =
        vec![(0, free(&["a", "b", "c"])), (0, placed("t-1-5", 1)), (0, placed("u-2-5", 2))];
    messages.extend((1..=3).flat_map(|task| ["t-1-5", "u-2-5"].map(|id| (600, dead(id, task)))));
    messages.extend([(600, placed("t-1-5", 3)), (600, placed("u-2-5", 4))]);
    messages.push((900, "Cleaning inbox".into()));
    let (text, scenario) = import(&messages);
    assert!(scenario["faults"][0]["master"].is_string(), "{text}");
    assert_has(&text, "The trouble reached 3 of the 3 hosts");
}

#[test]
fn lost_leadership_is_replayed_as_an_outage_of_zookeeper() {
    let (text, _) = import(&[
        (0, assignment("t-1-5", &[(1, 'a', 1)])),
        (600, "master lost leadership.".into()),
        (690, "master gained leadership.".into()),
    ]);
    assert_has(&text, "{ at: 5m 30s, for: 1m 30s, crash: zookeeper }");
}

#[test]
fn one_machine_with_its_own_zookeeper_has_no_packet_loss() {
    let incident = |opening: &str| {
        import(&[
            (0, opening.to_owned()),
            (0, assignment("t-1-5", &[(1, 'a', 1)])),
            (600, dead("t-1-5", 1)),
            (600, assignment("t-1-5", &[(1, 'a', 2)])),
            (605, "Exception when trying to send assignments to node a".into()),
        ])
        .0
    };
    for opening in [
        "Starting Nimbus with conf {storm.zookeeper.servers=[localhost]}",
        "Starting Nimbus with conf {storm.zookeeper.servers=[host-a]}",
        "Initiating client connection, connectString=127.0.0.1:2181/storm sessionTimeout=20000",
    ] {
        let text = incident(opening);
        assert_has(&text, "It is not packet loss");
        assert!(!text.contains('%'), "{text}");
    }
    assert_has(&incident("Starting Nimbus with conf {storm.zookeeper.servers=[zk]}"), " loss: ");
}

#[test]
fn a_log_that_shows_nothing_does_not_rule_out_light_loss() {
    let folder = Folder::new();
    folder.write("nimbus.log", recorded("../throughput/nimbus-data-300.log"));
    let ran = folder.run("import nimbus-log nimbus.log");
    assert_has(&ran.err, "light packet loss can stall a topology and leave no trace");
    assert!(!ran.out.contains("faults:"));
}

#[test]
fn logs_of_loss_on_all_traffic_give_the_lossy_nodes_and_their_loss() {
    let folder = Folder::new();
    for (run, loss) in [("default-1", 0.4), ("count1-1", 0.4), ("expiry-1", 0.5)] {
        folder.write("nimbus.log", recorded(&format!("../throughput/nimbus-{run}.log")));
        let (text, scenario) = scenario(&folder, "nimbus.log");
        let fault = &scenario["faults"][0];
        assert_eq!(fault["nodes"], json!(["node2", "node4", "node6"]));
        let [low, high] = [0, 1].map(|end| fault["loss"][end].as_f64().unwrap());
        assert!((low..=high).contains(&loss) && !text.contains("arms:"), "{text}");
    }
}

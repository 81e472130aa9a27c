//! Every fault and every command, at three sizes, through the command line and the library.

use std::fmt::Write;
use std::path::Path;

use crate::library::{self, SWEEP_AXIS, TUNE_AXIS};
use crate::measure::{flapsim, once};

const SIZES: [u32; 3] = [20, 1_000, 10_000];
const PROTOCOLS: [&str; 2] = ["twister2", "storm"];
const LOSS: &str = "share: 5%, loss: 35%..55%";

const FAULTS: [(&str, &str); 13] = [
    ("loss", LOSS),
    ("bursty loss", "share: 5%, loss: 10%, burst: 8s"),
    ("latency", "share: 5%, latency: 300ms"),
    ("partition", "share: 5%, partition: true"),
    ("flap", "share: 5%, flap: { up: 1m..4m, down: 10s..50s, independent: true }"),
    ("node crash", "share: 5%, crash: node"),
    ("supervisor crash", "share: 5%, crash: supervisor"),
    ("worker crash", "share: 5%, crash: worker"),
    ("pause", "share: 5%, pause: true"),
    ("lost slots", "share: 5%, lose_slots: 4"),
    ("lost heartbeats", "share: 5%, lose_heartbeats: true"),
    ("Nimbus at 40% loss", "master: nimbus, loss: 40%"),
    ("ZooKeeper crash", "crash: zookeeper"),
];

/// Half an hour of a fault, with a worker for each node, in jobs of 20 or in one. The traffic is
/// stated, since `run` would otherwise also simulate two other levels of it.
fn write_scenario(
    folder: &Path,
    nodes: u32,
    protocol: &str,
    is_one_job: bool,
    fault: &str,
    more: &str,
) {
    let (count, workers) = if is_one_job { (1, nodes) } else { (nodes / 20, 20) };
    let yaml = format!(
        "duration: 1h
cluster: {{ racks: {}, nodes_per_rack: 20 }}
jobs: [{{ name: job, protocol: {protocol}, count: {count}, workers: {workers}, traffic: 1MB/s }}]
faults: [{{ at: 5m, for: 30m, {fault} }}]
expect: [blacklist.restarts.mean >= 0]
{more}",
        nodes / 20
    );
    write(folder, "bench.yaml", &yaml);
}

fn write(folder: &Path, name: &str, text: &str) {
    std::fs::write(folder.join(name), text).expect("the scratch folder is writable");
}

fn milliseconds(seconds: f64) -> String {
    format!("{:.*}", usize::from(seconds < 0.01), seconds * 1e3)
}

/// Milliseconds of CPU for one run of the blacklist arm.
pub fn each_fault(folder: &Path) {
    let heading =
        |protocol| SIZES.map(|nodes| format!(" {protocol}, {nodes} |")).concat() + " one job |";
    println!("| fault |{}\n|---|{}", PROTOCOLS.map(heading).concat(), "--:|".repeat(8));
    for (name, fault) in FAULTS {
        print!("| {name} |");
        for protocol in PROTOCOLS {
            for (nodes, is_one_job) in
                SIZES.map(|nodes| (nodes, false)).into_iter().chain([(10_000, true)])
            {
                let seeds = (2_000 / nodes).max(1);
                write_scenario(folder, nodes, protocol, is_one_job, fault, "");
                let cost = once(&mut flapsim(
                    folder,
                    &format!(
                        "run bench.yaml --arm blacklist --no-report --threads 1 --seeds {seeds}"
                    ),
                ));
                print!(" {} |", milliseconds(cost.per(seeds).cpu));
            }
        }
        println!();
    }
}

fn compare(folder: &Path, feature: &str, file: &str, words: &str) {
    let by_command = once(&mut flapsim(folder, &format!("{words} --threads 1")));
    let by_library = once(&mut library::command(folder, feature, file));
    print!(" {} / {} |", milliseconds(by_command.cpu), milliseconds(by_library.cpu));
}

/// Milliseconds of CPU through the command line, and through the library.
pub fn each_command(folder: &Path) {
    println!(
        "| feature |{}\n|---|--:|--:|--:|",
        SIZES.map(|nodes| format!(" {nodes} nodes |")).concat()
    );
    for (feature, words) in [
        ("run", "run bench.yaml --no-report".to_owned()),
        ("run with reports", "run bench.yaml".to_owned()),
        ("trace", "trace bench.yaml --seed 1 --arm blacklist --json".to_owned()),
        ("check", "check bench.yaml --no-report".to_owned()),
        ("sweep", format!("sweep bench.yaml --vary {SWEEP_AXIS} --restart")),
        ("tune", format!("tune bench.yaml --vary {TUNE_AXIS} --no-report")),
    ] {
        for protocol in PROTOCOLS {
            print!("| {feature}, {protocol} |");
            for nodes in SIZES {
                // A search on the largest cluster would take longer than all the rest together.
                if feature == "tune" && nodes > 1_000 {
                    print!(" - |");
                    continue;
                }
                write_scenario(folder, nodes, protocol, false, LOSS, "seeds: 2");
                compare(folder, feature, "bench.yaml", &words);
            }
            println!();
        }
    }
    for (kind, file, text) in [
        ("storm-yaml", "storm.yaml", storm_yaml as fn(u32) -> String),
        ("nimbus-log", "nimbus.log", nimbus_log),
        ("outages", "outages.csv", outages),
    ] {
        print!("| import {kind} |");
        for nodes in SIZES {
            write(folder, file, &text(nodes));
            compare(folder, &format!("import {kind}"), file, &format!("import {kind} {file}"));
        }
        println!();
    }
}

/// A key for each node, which the importer has to pass over.
fn storm_yaml(nodes: u32) -> String {
    (0..nodes).fold("blacklist.scheduler.tolerance.count: 2\n".to_owned(), |text, node| {
        text + &format!("site.host{node}.role: worker\n")
    })
}

/// Three outages a node.
fn outages(nodes: u32) -> String {
    (0..3 * nodes).fold("node,start,duration\n".to_owned(), |text, n| {
        text + &format!("host{},{}s,{}s\n", n % nodes, n * 97, 60 + n % 600)
    })
}

/// The recorded six-node log, with each line said for as many copies of that cluster as fit.
fn nimbus_log(nodes: u32) -> String {
    let mut log = String::new();
    let recorded = include_str!("../../tests/recordings/storm/cluster/nimbus-default-1.log");
    // A list of all who are banned would end the other copies' bans.
    for line in recorded.lines().filter(|line| !line.contains("are blacklisted")) {
        for copy in 0..nodes / 6 {
            let renamed = (1..=6).fold(
                line.replace("demo", &format!("demo{copy}x"))
                    .replace("-127.", &format!("-{copy}.")),
                |line, node| line.replace(&format!("node{node}"), &format!("host{node}x{copy}")),
            );
            writeln!(log, "{renamed}").expect("a string takes any text");
        }
    }
    log
}

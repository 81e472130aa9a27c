//! The speed targets: against simcore, and how cost grows with size, time and threads.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::{Cost, flapsim, instructions, side_by_side};

/// One arm of a cluster whose first `lossy` nodes drop 40% of their packets for an hour.
#[derive(Clone, Copy)]
struct Work<'a> {
    lossy: u32,
    healthy: u32,
    jobs: &'a str,
    more: &'a str,
    duration: &'a str,
    seeds: u32,
}

const BASE: Work<'_> =
    Work { lossy: 100, healthy: 900, jobs: "", more: "", duration: "1h", seeds: 1 };

impl Work<'_> {
    fn command(self, folder: &Path, name: &str) -> Command {
        let Self { lossy, healthy, jobs, more, duration, seeds } = self;
        // With `traffic` left to its default, `run` would also simulate two other levels of it.
        let jobs = jobs.replace("name:", "traffic: 1MB/s, name:");
        let yaml = format!(
            "duration: {duration}
cluster: {{ hosts: [{{ name: bad, rack: bad, count: {lossy} }}, {{ name: good, rack: good, count: {healthy} }}] }}
jobs: [{jobs}]
faults: [{{ at: 0s, for: 1h, racks: [bad], loss: 40% }}]
{more}"
        );
        std::fs::write(folder.join(name), yaml).expect("the scratch folder is writable");
        flapsim(
            folder,
            &format!("run {name} --arm blacklist --no-report --threads 1 --seeds {seeds}"),
        )
    }
}

fn build_simcore() -> PathBuf {
    let peers = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers");
    let mut build = Command::new(env!("CARGO"));
    let status = build
        .current_dir(&peers)
        .args(["build", "--release", "--locked", "--examples", "--target-dir", "target"])
        .status();
    assert!(status.is_ok_and(|status| status.success()), "the peer builds");
    peers.join("target/release/examples/simcore")
}

fn row(work: &str, target: &str, [first, second]: [Cost; 2], result: String) {
    println!(
        "| {work} | {target} | {:.1} ms | {:.1} ms | {result} |",
        first.cpu * 1e3,
        second.cpu * 1e3
    );
}

fn against_simcore(folder: &Path) {
    let program = build_simcore();
    let simcore = |nodes: u32| {
        let mut command = Command::new(&program);
        command.arg(nodes.to_string());
        command
    };
    for (nodes, seeds, target) in [(1_000, 50, "20x"), (10_000, 1, "20x"), (10_000, 10, "30x")] {
        let work = Work {
            lossy: nodes / 10,
            healthy: nodes / 10 * 9,
            more: "timing: { supervisor_heartbeat: never }",
            seeds,
            ..BASE
        };
        let [peer, ours] = side_by_side([simcore(nodes), work.command(folder, "peers.yaml")]);
        let name = format!("simcore, then flapsim: heartbeats on {nodes} nodes, a seed of {seeds}");
        row(
            &name,
            target,
            [peer, ours.per(seeds)],
            format!("{:.1}x faster", peer.cpu / ours.per(seeds).cpu),
        );
    }
    let full = Work {
        lossy: 1_000,
        healthy: 9_000,
        jobs: "{ name: job, count: 500, workers: 40 }",
        ..BASE
    };
    let [peer, ours] = side_by_side([simcore(10_000), full.command(folder, "full.yaml")]);
    let result = format!("{:.1}x faster, {:.0} MB", peer.cpu / ours.cpu, ours.megabytes);
    row(
        "simcore's heartbeats, then the full protocol with 500 jobs: 10000 nodes",
        "2x, 200 MB",
        [peer, ours],
        result,
    );
}

fn growth(folder: &Path, name: &str, target: &str, small: Work<'_>, large: Work<'_>) {
    let commands = [small.command(folder, "small.yaml"), large.command(folder, "large.yaml")];
    let [few, many] = commands.each_ref().map(instructions);
    let [small_cost, large_cost] = side_by_side(commands);
    let costs = [small_cost.per(small.seeds), large_cost.per(large.seeds)];
    let result = format!(
        "{:.1}x the instructions, {:.1}x the time, {:.1}x the memory",
        (many / f64::from(large.seeds)) / (few / f64::from(small.seeds)),
        costs[1].cpu / costs[0].cpu,
        costs[1].megabytes / costs[0].megabytes
    );
    row(name, target, costs, result);
}

fn scaling(folder: &Path, protocol: &str) {
    let jobs = |count: u32, workers: u32, more: &str| {
        format!("{{ name: job, protocol: {protocol}, count: {count}, workers: {workers}, {more} }}")
    };
    let (few, many) = (jobs(50, 40, ""), jobs(500, 40, ""));
    let name = |what: &str| format!("{protocol}: {what}");
    let large = Work { lossy: 1_000, healthy: 9_000, jobs: &many, ..BASE };
    growth(
        folder,
        &name("ten times the nodes, jobs and faults"),
        "13x",
        Work { jobs: &few, seeds: 5, ..BASE },
        large,
    );

    // One worker to a node, so that the lossy nodes hold as many in both.
    let (narrow, wide) = (jobs(1, 200, ""), jobs(1, 2_000, ""));
    let small = Work { lossy: 5, healthy: 195, jobs: &narrow, seeds: 20, ..BASE };
    growth(
        folder,
        &name("ten times the workers in one job"),
        "13x",
        small,
        Work { healthy: 1_995, jobs: &wide, ..small },
    );

    // The job starts on the same nodes, however many stand idle.
    let homes: Vec<_> =
        (1..=5).map(|n| format!("bad-{n}")).chain((1..=35).map(|n| format!("good-{n}"))).collect();
    let pinned = jobs(1, 40, &format!("placement: [{}]", homes.join(", ")));
    let small = Work { lossy: 5, healthy: 100, jobs: &pinned, seeds: 200, ..BASE };
    growth(
        folder,
        &name("a hundred times the idle nodes"),
        "2x",
        small,
        Work { healthy: 10_000, ..small },
    );

    let small = Work { duration: "2h", ..small };
    growth(
        folder,
        &name("30 healthy days after the fault, against an hour"),
        "2x",
        small,
        Work { duration: "30d 1h", ..small },
    );
}

pub fn measure(folder: &Path) {
    println!("| work | target | first | second | result |\n|---|---|--:|--:|---|");
    against_simcore(folder);
    for protocol in ["twister2", "storm"] {
        scaling(folder, protocol);
    }
    std::fs::write(folder.join("bad-switch.yaml"), include_str!("../../scenarios/bad-switch.yaml"))
        .expect("the scratch folder is writable");
    let run = |more: &str| flapsim(folder, &format!("run bad-switch.yaml {more}"));
    let [one, two, whole] = side_by_side([
        run("--no-report --seeds 300 --threads 1"),
        run("--no-report --seeds 300 --threads 2"),
        run("--threads 2"),
    ]);
    let walls = [one, two].map(|cost| Cost { cpu: cost.wall, ..cost });
    row(
        "bad-switch on 300 seeds: one thread, then two (wall time)",
        "1.8x",
        walls,
        format!("{:.2}x faster", one.wall / two.wall),
    );
    println!("\nThe bad-switch run, with its reports, on two threads: {:.2} s", whole.wall);
}

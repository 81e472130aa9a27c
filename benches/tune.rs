//! Measures how good and how costly `tune`'s answers are, and whether sweeps survive being split.
//!
//! `cargo bench --bench tune` prints the sweep figures of docs/measurements.md, and a comparison
//! of `tune` with a whole grid. Name `grid` or `shards` after `--` for one part.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A bad switch on a cluster small enough to run a whole grid on.
const SMALL: &str = "scenarios/bad-switch.yaml --set cluster.nodes_per_rack=2 \
    --set jobs.0.workers=8 --set faults.0.for=1h";
const GRID: &str = "--vary blacklist.tolerance_count=1..4 \
    --vary blacklist.tolerance_time=1m,2m,5m,10m,20m \
    --vary blacklist.resume_time=5m..30m:5m,45m,1h,2h \
    --vary blacklist.bad_slots=ban_supervisor,ignore";
const REPEATS: u64 = 6;

fn main() -> Result<()> {
    let named: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, part) in [("grid", grid as fn() -> _), ("shards", shards)] {
        if named.is_empty() || named.iter().any(|word| word == name) {
            part()?;
        }
    }
    Ok(())
}

fn command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flapsim"));
    command.args(shlex::split(arguments).expect("quotes are closed")).stderr(Stdio::null());
    command
}

fn json(arguments: &str) -> Result<Value> {
    Ok(serde_json::from_slice(&command(arguments).arg("--json").output()?.stdout)?)
}

fn number(value: &Value) -> f64 {
    value.as_f64().expect("the figure is known")
}

/// Downtime, wasted capacity and exposure.
fn means(results: &Value) -> [f64; 3] {
    let metrics = &results["arms"]["blacklist"]["metrics"];
    ["downtime", "wasted_capacity", "exposure"].map(|metric| number(&metrics[metric]["mean"]))
}

fn run(scenario: &str, blacklist: &Value, seeds: &str) -> Result<[f64; 3]> {
    let flags = format!("--no-report --arm blacklist --set 'blacklist={blacklist}' {seeds}");
    Ok(means(&json(&format!("run {scenario} {flags}"))?))
}

/// Sweeps a whole grid, and looks up in it what searches on other seeds recommend.
fn grid() -> Result<()> {
    let folder = TempDir::new()?;
    let out = folder.path().display();
    let sweep = json(&format!("sweep {SMALL} {GRID} --arm blacklist --out {out}"))?;
    let points = sweep["points"].as_array().ok_or("no points")?;
    let runs = points.len() as f64 * number(&sweep["seeds"]["count"]);
    let current = run(SMALL, &serde_json::json!({}), "")?;
    let allowed = |it: &[f64; 3]| it[1] <= 1.25 * current[1] && it[2] <= current[2];
    let best = points.iter().map(means).filter(allowed).map(|it| it[0]).fold(f64::MAX, f64::min);
    println!(
        "{runs} runs of the whole grid: downtime {best:.0} s at best, {:.0} s now",
        current[0]
    );
    for first in (1..=REPEATS).map(|repeat| repeat * 1000) {
        let answer = json(&format!(
            "tune {SMALL} {GRID} --no-report --as-written --up-to blacklist --first-seed {first}"
        ))?;
        let found = run(SMALL, &answer["recommended"], "")?;
        println!(
            "  downtime {:.3}x the best, waste {:.2}x the current, {:.1}% of the runs: {}",
            found[0] / best,
            found[1] / current[1],
            100.0 * number(&answer["runs"]) / runs,
            answer["storm_yaml"].to_string().replace("blacklist.scheduler.", "")
        );
    }
    Ok(())
}

fn shards() -> Result<()> {
    let folder = TempDir::new()?;
    let path = |name: &str| folder.path().join(name);
    let sweep = |name| {
        let grid = "--vary faults.0.loss=10%..60%:10% --vary blacklist.tolerance_count=1..5";
        format!("sweep {SMALL} {grid} --seeds 4 --out {}", path(name).display())
    };
    json(&sweep("whole"))?;
    for shard in 1..=7 {
        json(&format!("{} --shard {shard}/7 --threads 1", sweep("shards")))?;
    }
    json(&format!("merge {} --out {}", path("shards").display(), path("merged").display()))?;

    // Each attempt gets a little longer, so that kills fall in every phase.
    let (mut kills, mut pause) = (0, Duration::from_millis(2));
    loop {
        let mut child = command(&sweep("killed")).stdout(Stdio::null()).spawn()?;
        std::thread::sleep(pause);
        if child.try_wait()?.is_some() {
            break;
        }
        child.kill().and_then(|()| child.wait())?;
        kills += 1;
        pause = pause * 6 / 5;
    }
    let whole = files(&path("whole"))?;
    println!(
        "7 shards, merged, give the same {} files: {}",
        whole.len(),
        files(&path("merged"))? == whole
    );
    println!("a sweep killed {kills} times gives the same: {}", files(&path("killed"))? == whole);
    Ok(())
}

fn files(folder: &Path) -> Result<BTreeMap<OsString, Vec<u8>>> {
    let read = |entry: fs::DirEntry| Ok((entry.file_name(), fs::read(entry.path())?));
    fs::read_dir(folder)?.map(|entry| read(entry?)).collect()
}

//! `flapsim sweep` and `flapsim merge`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::Project;

const SWEEP: &str = "sweep flaps.yaml --seeds 3 --metric downtime \
    --vary blacklist.tolerance_count=1..3 --vary blacklist.resume_time=5m,20m";

fn assert_same_files(project: &Project, folder: &str, other: &str) {
    assert_eq!(project.names_in(folder), project.names_in(other));
    for name in project.names_in(folder) {
        let read = |folder| fs::read(project.path(folder).join(&name)).unwrap();
        assert!(read(folder) == read(other), "{name} differs");
    }
}

#[test]
fn each_point_has_the_figures_that_run_gives() {
    let project = Project::new("");
    let sweep = project.flapsim(&format!("{SWEEP} --json")).exits(0);
    let run = "run flaps.yaml --seeds 3 --no-report --json \
        --set blacklist.tolerance_count=2 --set blacklist.resume_time=20m";
    let metrics = &project.flapsim(run).json()["arms"]["blacklist"]["metrics"];
    let point = &sweep.json()["points"][3];
    assert_eq!(point["values"]["blacklist.resume_time"], "20m");
    assert_eq!(point["arms"]["blacklist"]["metrics"], *metrics);
    assert_eq!(project.read("reports/flaps/sweep.json"), sweep.out);

    let row = format!(
        "\n2,20m,blacklist,downtime,3,0,{},",
        metrics["downtime"]["mean"].as_f64().unwrap()
    );
    assert!(project.read("reports/flaps/sweep.csv").contains(&row));
    let chart = project.read("reports/flaps/sweep-downtime.svg");
    assert!(roxmltree::Document::parse(&chart).is_ok() && chart.contains("blacklist.resume_time"));
}

#[test]
fn merged_shards_and_a_resumed_sweep_match_the_whole_one() {
    let project = Project::new("");
    let whole = project.flapsim(&format!("{SWEEP} --out whole")).exits(0);
    for (shard, folder) in [(1, "a"), (2, "b"), (3, "b"), (4, "c")] {
        project.flapsim(&format!("{SWEEP} --shard {shard}/4 --out {folder} --threads 1")).exits(0);
    }
    assert_eq!(
        project.flapsim("merge c a b --metric downtime --out merged").exits(0).out,
        whole.out
    );
    assert_same_files(&project, "whole", "merged");

    let journal = project.read("whole/sweep.jsonl");
    project.write("cut/sweep.jsonl", &journal[..journal.len() / 5]);
    let mut command = project.command(&format!("{SWEEP} --out cut"));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(said, "resuming: 1 of 6 points are done");
    project.flapsim(&format!("{SWEEP} --out cut")).exits(0);
    assert_same_files(&project, "whole", "cut");
}

#[test]
fn only_the_points_of_damaged_lines_are_run_again() {
    let project = Project::new("");
    project.flapsim(&format!("{SWEEP} --out whole")).exits(0);
    let journal = project.read("whole/sweep.jsonl");
    let lines: Vec<_> = journal.split_inclusive('\n').collect();
    let spoilt = lines[2].replacen("point", "paint", 1);
    for (kept, done) in [
        ([lines[1], &spoilt, lines[3], lines[4], lines[5], lines[6]], 5),
        (["", lines[2], "noise\n", lines[4], lines[5], &lines[6][..9]], 3),
        // A kill can come after some of them were run again.
        ([lines[1], &spoilt, lines[3], lines[5], lines[6], lines[2]], 5),
    ] {
        project.write("hurt/sweep.jsonl", &format!("{}{}", lines[0], kept.concat()));
        project.flapsim("merge hurt --out merged").exits(2).says(&format!("lacks {} of", 6 - done));
        let resumed = project.flapsim(&format!("{SWEEP} --out hurt")).exits(0);
        resumed.says(&format!("{done} of 6 points are done"));
        assert_same_files(&project, "whole", "hurt");
    }
}

#[test]
fn merge_refuses_missing_repeated_unfinished_and_mismatched_shards() {
    let project = Project::new("");
    for (flags, folder) in
        [("1/2", "one"), ("2/2", "two"), ("2/3", "third"), ("2/2 --first-seed 9", "later")]
    {
        project.flapsim(&format!("{SWEEP} --out {folder} --shard {flags}")).exits(0);
    }
    let journal = project.read("two/shard-2-of-2.jsonl");
    project.write("cut/shard-2-of-2.jsonl", &journal[..journal.len() - 1]);
    project.write("newer/shard-2-of-2.jsonl", &journal.replacen("\"format\":1", "\"format\":2", 1));
    for (folders, why) in [
        ("one", "shard 2/2 is missing"),
        ("one two one", "shard 1/2 is repeated"),
        ("one cut", "lacks 1 of its 3 points"),
        ("one third", "the number of shards"),
        ("one later", "the seeds"),
        ("one newer", "upgrade flapsim"),
        ("one .", "holds no shard"),
    ] {
        project.flapsim(&format!("merge {folders} --out merged")).exits(2).says(why);
    }
    assert!(!project.path("merged").exists());
}

#[test]
fn another_sweeps_files_are_kept_until_a_restart_is_asked_for() {
    let project = Project::new("storm_yaml: storm.yaml\n");
    let sweep = "sweep flaps.yaml --seeds 1 --metric bans --out out --vary faults.0.for=5m,10m";
    project.write("storm.yaml", "blacklist.scheduler.tolerance.count: 2\n");
    project.flapsim(sweep).exits(0);
    let csv = project.read("out/sweep.csv");
    project.flapsim(&format!("{sweep},15m")).exits(2).says("differs in --vary");
    project.write("storm.yaml", "blacklist.scheduler.tolerance.count: 20\n");
    project.flapsim(sweep).exits(2).says("differs in the scenario's settings");
    fs::remove_file(project.path("out/sweep.jsonl")).unwrap();
    project.flapsim(sweep).exits(2).says("journal is gone");
    assert_eq!(project.read("out/sweep.csv"), csv);

    project.write("out/sweep-notes.svg", "mine");
    project.flapsim(&format!("{sweep} --restart")).exits(0);
    assert_ne!(project.read("out/sweep.csv"), csv);
    assert_eq!(project.read("out/sweep-notes.svg"), "mine");
}

#[test]
fn a_bad_grid_is_refused_before_any_work() {
    let project = Project::new("");
    for (flags, why) in [
        ("--vary blacklist.tolerance_count=3,2,0", "at least 1"),
        ("--vary blacklist.tolerance_cuont=1,2", "tolerance_count"),
        ("--vary seeds=1..2000 --vary cluster.slots=1..2000", "over the limit of 1000000 points"),
        ("--vary seeds=1,2 --vary seeds=3", "varied twice"),
        ("--vary seeds=1,2", "use --seeds"),
        ("--vary cluster.slots=2,4 --set cluster.slots=3", "both --vary and --set"),
        ("--vary seeds=1,2 --shard 0/2", "from 1 to N"),
    ] {
        project.flapsim(&format!("sweep flaps.yaml {flags}")).exits(2).says(why);
    }
    assert_eq!(project.names_in("."), ["flaps.yaml"]);
}

#[test]
fn the_heat_maps_of_all_arms_share_one_scale() {
    let project = Project::new("");
    project.flapsim(SWEEP).exits(0);
    let chart = project.read("reports/flaps/sweep-downtime.svg");
    let chart = roxmltree::Document::parse(&chart).unwrap();
    // Without a blacklist all cells are alike, which on a scale of their own is the palest tint.
    let blocks = chart.descendants().filter(|node| node.has_tag_name("rect"));
    let is_cell = |node: &roxmltree::Node<'_, '_>| node.attribute("height") == Some("30");
    let fills: Vec<_> = blocks.filter(is_cell).map(|node| node.attribute("fill")).collect();
    let (none, blacklist) = fills.split_at(6);
    let palest = blacklist.iter().max().unwrap();
    assert!(none.iter().all(|fill| fill < palest), "{fills:?}");
}

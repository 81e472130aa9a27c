//! What an earlier release wrote, kept in `tests/stored`, is still of use.

use super::Project;

const SWEEP: &str = "sweep flaps.yaml --arm blacklist --seeds 3 --metric downtime \
    --vary blacklist.tolerance_count=1,3";

fn project() -> Project {
    let project = Project::new("");
    project.write("flaps.yaml", include_str!("../stored/0.1.0/flaps.yaml"));
    project.write("baseline.json", include_str!("../stored/0.1.0/baseline.json"));
    project
        .write("old/shard-1-of-2.jsonl", include_str!("../stored/0.1.0/shard/shard-1-of-2.jsonl"));
    project
}

#[test]
fn an_old_baseline_still_gates() {
    let (project, check) = (project(), "check flaps.yaml --baseline baseline.json --no-report");
    project.flapsim(check).exits(0).says("PASS");
    project.flapsim(&format!("{check} --set timing.worker_start=100s")).exits(1);
}

#[test]
fn an_old_shard_is_kept_and_merges_with_a_new_one() {
    let project = project();
    project.flapsim(&format!("{SWEEP} --shard 1/2 --out old")).exits(0).says("1 of 1 points");
    project.flapsim(&format!("{SWEEP} --shard 2/2 --out new")).exits(0);
    project.flapsim("merge old new --metric downtime --out all").exits(0);
    assert_eq!(project.read("all/sweep.csv"), include_str!("../stored/0.1.0/sweep.csv"));
    project.flapsim(&format!("{SWEEP} --out whole")).exits(0);
    for file in ["sweep.json", "sweep.jsonl"] {
        let merged = project.read(&format!("all/{file}"));
        assert!(merged.contains(concat!(r#""version":""#, env!("CARGO_PKG_VERSION"))), "{merged}");
        assert_eq!(merged, project.read(&format!("whole/{file}")));
    }
}

use std::fs;

use super::Project;

/// A chart's lines of text, which also shows that it is well-formed XML.
fn words(project: &Project, file: &str) -> String {
    let svg = project.read(file);
    let document = roxmltree::Document::parse(&svg).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap().trim()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_report_is_the_same_on_any_number_of_threads() {
    let project = Project::new("");
    for threads in [1, 3] {
        let flags =
            format!("--seeds 3 --vary faults.0.for=5m,20m --threads {threads} --out {threads}");
        project.flapsim(&format!("run flaps.yaml {flags}")).exits(0);
    }
    let charts = ["throughput", "convergence", "cost", "timeline", "vary"];
    let files = charts.iter().flat_map(|name| [format!("{name}.svg"), format!("{name}.png")]);
    for file in files.chain(["report.html".to_owned()]) {
        let [one, three] = ["1", "3"].map(|out| fs::read(project.path(out).join(&file)).unwrap());
        assert!(one == three, "{file}");
        assert_eq!(one.starts_with(b"\x89PNG"), file.ends_with(".png"));
    }
}

/// Four jobs with a node each. `a` stalls five times for 10 s, and a week later `d` for 10 minutes.
const STALLS: &str = "\
duration: 8d
cluster: { nodes: 4 }
jobs:
  - { name: a, workers: 1, protocol: storm, placement: [node-1] }
  - { name: b, workers: 1, protocol: storm, placement: [node-2] }
  - { name: c, workers: 1, protocol: storm, placement: [node-3] }
  - { name: d, workers: 1, protocol: storm, placement: [node-4] }
faults:
  - { at: 5m, for: 10s, every: 1m, until: 10m, nodes: [node-1], stall: true }
  - { at: 7d, for: 10m, nodes: [node-4], stall: true }
";

fn stalls() -> Project {
    let project = Project::new("");
    project.write("stalls.yaml", STALLS);
    project.flapsim("run stalls.yaml --seeds 1 --out .").exits(0);
    project
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no {phrase:?} in {text}"));
}

#[test]
fn the_throughput_chart_names_its_seeds_and_its_faults() {
    let project = Project::new("");
    let fault = "faults=[{ at: 1m, for: 5m, racks: [rack-1], loss: 30%..50% }]";
    project.flapsim(&format!("run flaps.yaml --seeds 50 --set '{fault}' --out .")).exits(0);
    let phrases =
        ["the first 10 of 50 seeds", "30-50% loss on rack-1", "90th percentile", "2 times"];
    assert_says(&words(&project, "throughput.svg"), &phrases);
}

#[test]
fn the_throughput_chart_skips_a_quiet_week_and_tells_its_values() {
    let project = stalls();
    let phrases = ["stall on node-1", "stall on node-4", "7d 10m", "the time axis leaves out"];
    assert_says(&words(&project, "throughput.svg"), &phrases);
    let tooltips = ["5 times from 5m to 9m 10s", "none: throughput 75%, lag"];
    assert_says(&project.read("report.html"), &tooltips);
}

#[test]
fn the_timeline_puts_the_job_with_most_downtime_first_and_says_when_it_is_slow() {
    let project = stalls();
    let phrases = ["any job d a b node-1", "job slow", "10m 50s, summed over 4 jobs"];
    assert_says(&words(&project, "timeline.svg"), &phrases);
    assert!(!words(&project, "timeline.svg").contains("job down"));
    assert_says(&project.read("report.html"), &["job slow for 10m, processing 0% of its input"]);
    assert_says(&words(&project, "cost.svg"), &["Mean downtime, summed over 4 jobs"]);
}

#[test]
fn with_faults_at_several_times_convergence_counts_from_each() {
    let chart = words(&stalls(), "convergence.svg");
    assert_says(&chart, &["Time since the disrupting fault began", "the shortest of 2 faults"]);
    assert!(!chart.contains("last disruption over") && !chart.contains("7d"), "{chart}");
}

#[test]
fn many_faults_share_a_few_labels() {
    let project = Project::new("");
    let stalls =
        (1..=6).map(|n| format!("{{ at: {n}m, for: 9s, nodes: [node-{n}], stall: true }}"));
    let losses = (11..=17).map(|n| format!("{{ at: {n}m, for: 9s, nodes: [node-1], loss: {n}% }}"));
    let faults = stalls.chain(losses).collect::<Vec<_>>().join(", ");
    project
        .flapsim(&format!("run flaps.yaml --seeds 1 --set 'faults=[{faults}]' --out ."))
        .exits(0);
    let phrases = ["stall (6 faults)", "14% loss on node-1 3 other faults"];
    assert_says(&words(&project, "throughput.svg"), &phrases);
}

#[test]
fn names_stay_text() {
    let project = Project::new("");
    project.write("names.yaml", include_str!("../browser/names.yaml"));
    project.flapsim("run names.yaml --out .").exits(0);
    let timeline = words(&project, "timeline.svg");
    assert!(timeline.contains("<script>alert(3)</script>") && timeline.contains("北京-1"));
    assert!(words(&project, "convergence.svg").contains("<img src=x>"));
    assert!(words(&project, "throughput.svg").contains("<img src=x>"));
    let page = project.read("report.html");
    assert!(!page.contains("<script") && !page.contains("<img"));
}

#[test]
fn a_timeline_says_which_rows_it_leaves_out() {
    let project = Project::new("");
    let faults = "faults: [{ at: 400d, for: 5m, share: 100%, crash: node }]";
    project.write(
        "big.yaml",
        &format!("duration: 10y\ncluster: {{ racks: 10, nodes_per_rack: 30 }}\n{faults}"),
    );
    project.flapsim("run big.yaml --seeds 1 --out out").exits(0);
    let timeline = words(&project, "out/timeline.svg");
    assert!(
        timeline.contains("Of 300 affected nodes, it shows the 20") && timeline.contains("400d 5m"),
        "{timeline}"
    );
    assert!(!project.path("out/convergence.svg").exists());
    assert!(!project.path("out/throughput.svg").exists());
}

#[test]
fn runs_that_never_converge_are_named_on_the_chart() {
    let project = Project::new("");
    project.flapsim("run flaps.yaml --seeds 2 --set jobs.0.workers=99 --out .").exits(0);
    let chart = words(&project, "convergence.svg");
    assert!(chart.contains("median > horizon") && chart.contains("2 had not converged"), "{chart}");
}

#[test]
fn the_page_gives_settings_in_their_units() {
    let project = Project::new("");
    project.flapsim("run flaps.yaml --seeds 1 --set blacklist.strategy=backoff --out .").exits(0);
    let page = project.read("report.html");
    let row = |key: &str| page.lines().find(|line| line.contains(&format!(">{key}<"))).unwrap();
    assert!(row("timing.launch_timeout").contains(">2m<"));
    assert!(row("blacklist.backoff.max_banned").contains(">10%<"));
}

#[test]
fn the_cost_chart_labels_each_of_eight_close_arms() {
    let project = Project::new("");
    let arms = (30..38).map(|n| format!("ban-{n}m: {{ blacklist: {{ resume_time: {n}m }} }}"));
    let scenario = include_str!("../../scenarios/bad-switch.yaml").split("arms:").next().unwrap();
    let arms = arms.collect::<Vec<_>>().join(", ");
    project.write("close.yaml", &format!("{scenario}arms: {{ {arms} }}"));
    project.flapsim("run close.yaml --seeds 2 --out .").exits(0);
    let chart = words(&project, "cost.svg");
    for minutes in 30..38 {
        let in_legend_and_label = chart.matches(&format!("ban-{minutes}m")).count();
        assert_eq!(in_legend_and_label, 2, "{chart}");
    }
}

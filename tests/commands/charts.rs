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
    let charts = ["convergence", "cost", "timeline", "vary"];
    let files = charts.iter().flat_map(|name| [format!("{name}.svg"), format!("{name}.png")]);
    for file in files.chain(["report.html".to_owned()]) {
        let [one, three] = ["1", "3"].map(|out| fs::read(project.path(out).join(&file)).unwrap());
        assert!(one == three, "{file}");
        assert_eq!(one.starts_with(b"\x89PNG"), file.ends_with(".png"));
    }
}

#[test]
fn names_stay_text() {
    let project = Project::new("");
    project.write("names.yaml", include_str!("../browser/names.yaml"));
    project.flapsim("run names.yaml --out .").exits(0);
    let timeline = words(&project, "timeline.svg");
    assert!(timeline.contains("<script>alert(3)</script>") && timeline.contains("北京-1"));
    assert!(words(&project, "convergence.svg").contains("<img src=x>"));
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

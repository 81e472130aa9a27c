//! `flapsim tune`.

use super::Project;

const TUNE: &str = "tune flaps.yaml --seeds 16 --budget 60";
/// Spells too short for a supervisor to go missing, so that only a blacklist keeps workers away.
const FLAPS: &str = "--set 'faults.0.flap={up: 30s, down: 15s}'";
/// Current settings that seldom ban, with no limit on what better ones may waste.
const LAX: &str = "--set blacklist.tolerance_count=25 --limit wasted_capacity=none";

#[test]
fn the_gain_is_what_run_measures_for_the_recommended_block_on_the_fresh_seeds() {
    let project = Project::new("");
    let answer =
        project.flapsim(&format!("{TUNE} {FLAPS} {LAX} --as-written --json")).exits(0).json();
    assert_eq!(answer["verdict"], "change");
    assert!(answer["fresh_seeds"]["first"].as_u64() > Some(16));
    let run = format!(
        "run flaps.yaml --no-report --json --seeds 16 --first-seed {} --set 'blacklist={}' {FLAPS}",
        answer["fresh_seeds"]["first"], answer["recommended"]
    );
    let run = project.flapsim(&run).exits(0).json();
    assert_eq!(
        run["arms"]["blacklist"]["metrics"]["downtime"]["mean"],
        answer["totals"]["downtime"]["after"]
    );
    let chart = project.read("reports/flaps/pareto.svg");
    assert!(roxmltree::Document::parse(&chart).is_ok() && chart.contains("recommended"));
}

#[test]
fn the_answer_prints_its_assumptions_and_a_patch_on_any_thread_count() {
    let project = Project::new("storm_yaml: storm.yaml\n");
    project.write("storm.yaml", "password: hunter2\nblacklist.scheduler.tolerance.count: 25\n");
    let tune = format!("{TUNE} {FLAPS} --no-report --limit wasted_capacity=none --crash-every 5h");
    let tune = format!("{tune} --set jobs.0.protocol=twister2 --day-banned 100%");
    let answer = project.flapsim(&tune).exits(0).says("Stock Storm can take this");
    let answer = answer.says("\n-blacklist.scheduler.tolerance.count: 25\n");
    let answer = answer
        .says("Faults last 0.25..2 times")
        .says("`rolling restart`")
        .says("a minute every 5h");
    let answer = answer.says("changed by `faults.0.flap={up: 30s, down: 15s}` (--set)");
    assert!(!answer.out.contains("hunter2"));
    assert_eq!(project.flapsim(&format!("{tune} --threads 1")).out, answer.out);
}

#[test]
fn downtime_counts_by_each_job_s_weight_and_the_answer_says_so() {
    let project = Project::new("");
    let tune = |keys: &str| {
        let jobs = format!("--set 'jobs=[{{ name: job, count: 2, workers: 4, {keys} }}]'");
        let tune = format!("tune flaps.yaml --seeds 4 --budget 8 --as-written --no-report {jobs}");
        let json = project.flapsim(&format!("{tune} --json")).exits(0).json();
        (json["totals"]["downtime"]["before"].as_f64().unwrap(), project.flapsim(&tune).out)
    };
    let (plain, text) = tune("");
    assert!(
        text.contains(" downtime summed over 2 jobs goes") && !text.contains("weighted"),
        "{text}"
    );
    assert!(text.contains("guesses: `traffic: 1MB/s` "), "{text}");
    let (tripled, text) = tune("weight: 3, traffic: 1MB/s");
    assert!(text.contains("least weighted downtime") && !text.contains("guesses"), "{text}");
    assert!(plain > 0.0 && (tripled / plain - 3.0).abs() < 1e-9);
}

#[test]
fn advice_that_stock_storm_cannot_take_says_so() {
    let project = Project::new("");
    for (flags, words) in [
        ("--strategy damping", "`strategy: damping` needs a scheduler plug-in"),
        ("--vary blacklist.evict=true", "`evict: true` needs a scheduler plug-in"),
        ("--strategy oracle", "No real cluster can run this"),
    ] {
        let answer =
            project.flapsim(&format!("{TUNE} {FLAPS} {LAX} --as-written --no-report {flags}"));
        assert!(!answer.exits(0).says(words).out.contains("blacklist.scheduler."));
    }
}

#[test]
fn with_nothing_to_gain_or_no_way_to_meet_the_limits_it_says_so() {
    let project = Project::new("");
    let tune = format!("{TUNE} --as-written --no-report");
    project.flapsim(&format!("{tune} --set faults=[]")).exits(0).says("Keep your settings");
    project
        .flapsim(&format!("{tune} --limit downtime=1s"))
        .exits(0)
        .says("No setting meets the limits");
}

#[test]
fn the_verdict_says_when_its_means_are_capped() {
    let project = Project::new("");
    let summary = |metric: &str| {
        let flags = format!("{LAX} --as-written --no-report --json --minimize {metric}");
        project.flapsim(&format!("{TUNE} {flags}")).exits(0).json()["summary"].to_string()
    };
    // Twenty-five strikes within five minutes never come, so no first ban does.
    assert!(summary("first_ban").contains("unfinished runs count at their horizon"));
    assert!(!summary("downtime").contains("horizon"));
}

#[test]
fn the_chart_and_each_measured_setting_say_when_their_means_are_capped() {
    let project = Project::new("");
    for (metric, is_capped) in [("first_ban", true), ("downtime", false)] {
        let tune = format!("{TUNE} {LAX} --as-written --json --minimize {metric}");
        let answer = project.flapsim(&tune).exits(0).json();
        let mut measured = answer["measured"].as_array().unwrap().iter();
        let current = measured.find(|it| it["blacklist"] == answer["current"]).unwrap();
        assert_eq!(current["capped"][metric], is_capped);
        assert_eq!(current["capped"]["wasted_capacity"], false);
        assert_eq!(project.read("reports/flaps/pareto.svg").contains("A hollow mark"), is_capped);
    }
}

#[test]
fn a_search_that_cannot_be_meant_is_refused() {
    let project = Project::new("");
    for (flags, why) in [
        ("--minimize downtme", "downtime"),
        ("--limit exposure=3", "has no unit"),
        ("--weights 1,2", "one for each file"),
        ("--weights 0", "above 0"),
        ("--set jobs=[]", "add a job"),
        ("--seeds 1", "one seed"),
        ("--strategy none", "nothing to search"),
        ("--vary timing.task_timeout=9s", "not a blacklist setting"),
        ("--vary blacklist.resume_time=5m,10", "has no unit"),
        ("--vary blacklist.damping.reuse=100,200", "no effect under strategy `storm`"),
        ("--strategy damping --vary blacklist.resume_time=5m,1h", "under strategy `damping`"),
        ("--arm nonesuch", "no arm is named"),
    ] {
        project.flapsim(&format!("tune flaps.yaml {flags}")).exits(2).says(why);
    }
}

#[test]
fn the_chart_names_the_area_over_the_limit_only_if_it_has_one() {
    let project = Project::new("");
    for (limit, has_area) in [("1s", true), ("1000h", false)] {
        let flags = format!("--as-written --limit wasted_capacity={limit}");
        project.flapsim(&format!("{TUNE} {FLAPS} {flags}")).exits(0);
        assert_eq!(project.read("reports/flaps/pareto.svg").contains("over the limit"), has_area);
    }
}

/// A loss that stalls a topology, and that Nimbus never notices.
const QUIET_LOSS: &str = "duration: 1h\nseeds: 6\ncluster: { racks: 4, nodes_per_rack: 3 }
jobs: [{ name: job, count: 3, workers: 6, protocol: storm }]
faults: [{ at: 1m, for: 40m, racks: [rack-1], loss: 18% }]\n";

#[test]
fn each_steps_arm_gives_its_gain_in_a_run_and_only_the_health_check_helps_a_quiet_loss() {
    let project = Project::new("");
    project.write("quiet.yaml", QUIET_LOSS);
    let tune = "tune quiet.yaml --budget 30 --fault-length 1 --run-on 0s --json";
    let answer = project.flapsim(tune).exits(0).json();
    let steps = answer["steps"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(steps.iter().map(|it| &it["name"])),
        ["blacklist", "timeouts", "health_check"]
    );
    assert_eq!(steps[0]["arm"]["blacklist"], answer["recommended"]);
    let mut shares = Vec::new();
    for step in steps {
        let (first, arm) = (&step["fresh_seeds"]["first"], &step["arm"]);
        let run = format!(
            "run quiet.yaml --no-report --json --first-seed {first} --set 'arms.step={arm}' --arm step"
        );
        let run = project.flapsim(&run).exits(0).json();
        assert_eq!(run["arms"]["step"]["metrics"]["downtime"]["mean"], step["gain"]["after"]);
        assert!(
            step["days"]
                .as_object()
                .unwrap()
                .values()
                .all(|day| day["limit_used"].as_f64() <= Some(1.0))
        );
        shares.push(
            step["gain"]["after"].as_f64().unwrap() / step["gain"]["before"].as_f64().unwrap(),
        );
    }
    assert!(shares[0] > 0.5 && shares[2] < 0.1, "{shares:?}");
    let script = project.read("reports/quiet/flapsim-health-check.sh");
    assert!(
        script.contains("\nmode=log\n")
            && script.contains("\nset -- node-1 node-4 node-7 node-10\n")
    );
    assert!(roxmltree::Document::parse(&project.read("reports/quiet/steps.svg")).is_ok());
    project.flapsim("tune quiet.yaml --targets a,b").exits(2).says("three or more");
}

#[test]
fn a_bad_deploy_rules_out_a_ban_at_the_first_dead_worker_unless_that_day_is_removed() {
    let project = Project::new("");
    project.write(
        "rack.yaml",
        "duration: 1h\nseeds: 8\ncluster: { racks: 10, nodes_per_rack: 6 }
jobs: [{ name: job, count: 4, workers: 4, protocol: storm, traffic: 0 }]
faults: [{ at: 1m, for: 40m, share: 30%, launch_failure: 100% }, { at: 2m, share: 100%, crash: worker }]\n",
    );
    let advised = |more: &str| {
        let grid = "--vary blacklist.tolerance_count=1,3 --vary blacklist.tolerance_time=5m \
            --vary blacklist.resume_time=30m --vary blacklist.bad_slots=ban_supervisor";
        let tune = format!(
            "tune rack.yaml --up-to blacklist --json --limit wasted_capacity=none {grid} {more}"
        );
        project.flapsim(&tune).exits(0).json()["recommended"]["tolerance_count"].clone()
    };
    assert_eq!(advised(""), 3);
    assert_eq!(
        advised("--set 'ordinary_days={ bad_deploy: {}, slow_starts: {} }' --day-floor 1h"),
        1
    );
}

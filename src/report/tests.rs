//! The text, JSON, CSV, JUnit and Markdown writers, on results made of chosen values.

use serde_json::{Value, json};

use super::*;
use crate::experiment::fixture::{results, scenario};
use crate::experiment::{Check, Checked, Experiment, Results};
use crate::scenario::Scenario;
use crate::world::Metric;

const HOSTILE: &str = "=cmd()<script>\"; rm|`x`";

/// Seed `n` takes `n` minutes with a blacklist and `4n` without, where convergence is censored.
fn minutes(arm: &str, metric: Metric, seed: u64) -> f64 {
    match (arm, metric) {
        ("none", Metric::Convergence) => -10_500.0,
        ("none", _) => 240.0 * seed as f64,
        _ => 60.0 * seed as f64,
    }
}

fn run(changes: &[&str]) -> Results {
    results(&scenario(changes), minutes)
}

fn json_of(results: &Results) -> Value {
    serde_json::from_str(&run_json(results, None)).unwrap()
}

fn hostile() -> (Results, Checked) {
    let mut scenario = Scenario { name: format!("{HOSTILE}\u{1b}[2J"), ..scenario(&[]) };
    scenario.arms[1].name = HOSTILE.into();
    scenario.expect = vec![format!("{HOSTILE}.downtime.mean < 1s"), "none.bans.mean > 0".into()];
    let results = results(&scenario, minutes);
    let checked = Check::new(&Experiment::new(&scenario), None).unwrap().judge(&results, 0);
    (results, checked)
}

#[test]
fn the_verdict_gives_the_change_its_interval_and_the_protocol() {
    // The differences are -3n minutes: a mean of -31.5, and 2.093 standard errors of 3.969.
    let expected = "Against `none`, `blacklist` cuts mean downtime by 75%, from 42m to 10m 30s \
        (95% interval of the change -39m 48s to -23m 12s; 20 seeds; protocol twister2). \
        It cuts mean lost throughput by 75%, from 42m to 10m 30s.";
    assert_eq!(verdict(&run(&[]))[0], expected);
}

#[test]
fn the_verdict_claims_no_more_than_the_runs_show() {
    let noise = |arm: &str, _, seed: u64| (100 + (seed + arm.len() as u64) % 2) as f64;
    assert!(verdict(&results(&scenario(&[]), noise))[0].contains("no clear difference"));
    assert!(verdict(&run(&["seeds=1"]))[0].contains("1 seed, so no interval"));
    assert!(verdict(&run(&["arms.none.duration=2h"]))[0].contains("the arms differ in duration"));
    assert!(verdict(&run(&["jobs=[]"]))[0].contains("no jobs"));
}

#[test]
fn censored_runs_are_counted_and_never_shown_as_a_value() {
    let results = run(&[]);
    let none = &json_of(&results)["arms"]["none"];
    let convergence = &none["metrics"]["convergence"];
    assert_eq!([&none["runs"], &none["converged"], &convergence["censored"]], [20, 0, 20]);
    assert!(["mean", "ci95", "p50", "p95"].iter().all(|key| convergence[key].is_null()));
    let rows = &tables(&results)[0].rows;
    assert_eq!(rows[1][..3], ["convergence, median", "> horizon", "10m 30s"]);
    assert_eq!(rows[3][0], "convergence, capped mean");
}

#[test]
fn job_metrics_are_null_without_jobs() {
    let arm = &json_of(&run(&["jobs=[]"]))["arms"]["blacklist"];
    assert!(arm["metrics"]["downtime"].is_null() && arm["converged"].is_null());
    assert_eq!(arm["metrics"]["bans"]["mean"], 630.0);
}

#[test]
fn tables_are_rectangular_whatever_the_arms() {
    for change in
        ["seeds=1", "jobs=[]", "faults=[]", "arms={ a: {} }", "arms.none.jobs=[]", "arms.c={}"]
    {
        let tables = tables(&run(&[change, "observed={ downtime: 5m }"]));
        assert!(tables.len() >= 2, "{change}");
        assert!(
            tables.iter().all(|t| t.rows.iter().all(|row| row.len() == t.header.len())),
            "{change}"
        );
    }
}

#[test]
fn observed_figures_stand_beside_the_simulated_range() {
    let json = json_of(&run(&["observed={ downtime: 30m }"]));
    let observed = |arm: &str| json["arms"][arm]["observed"]["downtime"].clone();
    assert_eq!(
        observed("none"),
        json!({
            "value": 1800.0,
            "range": [240.0, 4800.0],
            "inside": true,
            "metric": "incomplete_time",
            "basis": "runs",
        })
    );
    assert_eq!(observed("blacklist")["inside"], false);
}

#[test]
fn an_observed_figure_is_compared_with_what_a_log_shows_or_is_marked() {
    let value = |_: &str, metric, _| if metric == Metric::IncompleteTime { 300.0 } else { 900.0 };
    let text = |change| {
        let observed = "observed={ downtime: 5m, convergence: 5m }";
        run_text(&results(&scenario(&[observed, change]), value), None)
    };
    let lossy = text("seeds=20");
    let row = lossy.lines().find(|line| line.contains("inside 5m to 5m")).unwrap();
    assert!(row.starts_with("incomplete time"));
    assert!(lossy.contains("`observed.downtime` is compared with incomplete time."));
    assert!(lossy.contains("`observed.convergence` is not like these runs"));
    assert!(!text("jobs.0.traffic=0").contains("`observed.convergence`"));
}

/// The fixture gives these jobs one, two and three sixths of each reading.
const THREE_JOBS: &str = "jobs=[{ name: a, workers: 1 }, { name: '=b', workers: 2, weight: 2.5 }, \
    { name: a.downtime < 1, workers: 2, traffic: 0 }]";

#[test]
fn each_job_has_its_own_results_in_json_and_csv() {
    let results = run(&[THREE_JOBS]);
    let arm = &json_of(&results)["arms"]["blacklist"];
    let (job, keys) =
        (&arm["jobs"]["=b"], |it: &Value| Vec::from_iter(it.as_object().unwrap().keys().cloned()));
    let downtime = &job["metrics"]["downtime"];
    assert_eq!([&job["weight"], &downtime["mean"], &downtime["max"]], [2.5, 210.0, 400.0]);
    assert_eq!(keys(downtime), keys(&arm["metrics"]["downtime"]));
    assert!(job["metrics"].get("bans").is_none());

    let mut csv = Vec::new();
    jobs_csv(&results, &mut csv).unwrap();
    let csv = String::from_utf8(csv).unwrap();
    let lines: Vec<_> = csv.lines().collect();
    assert_eq!(lines.len(), 7);
    assert!(lines[0].starts_with("arm,job,weight,convergence,settling,"));
    assert!(lines[0].ends_with(",convergence_censored,settling_censored"));
    assert!(lines[2].starts_with("none,'=b,2.5,3500,840,") && lines[2].ends_with(",20,0"));
}

#[test]
fn a_job_that_a_run_spares_has_a_zero_for_that_seed() {
    let value = |_: &str, _, seed| if seed == 2 { 60.0 } else { 0.0 };
    let results = results(&scenario(&["seeds=3"]), value);
    let job = results.arms[0].job("job").unwrap();
    assert_eq!(job.sample(Metric::Downtime).unwrap().capped(), [0.0, 60.0, 0.0]);
    assert_eq!(job.sample(Metric::Bans), None);
}

#[test]
fn of_very_many_jobs_the_worst_are_listed() {
    let results = run(&["seeds=1", "jobs=[{ name: j, count: 1002, workers: 1 }]"]);
    let arm = &json_of(&results)["arms"]["none"];
    assert_eq!(arm["jobs_left_out"], 2);
    assert!(arm["jobs"]["j-2"].is_null() && arm["jobs"]["j-3"].is_object());
    let table = jobs_table(&results).unwrap();
    assert_eq!((table.rows.len(), table.rows[0][0].as_str()), (100, "j-1002"));
    assert!(table.title.ends_with("the worst 50 of 1002 jobs"));
}

#[test]
fn the_verdict_says_what_is_summed_who_suffers_and_what_is_guessed() {
    let verdict = verdict(&run(&[THREE_JOBS]));
    assert_eq!(verdict[0].matches("to 10m 30s, summed over 3 jobs").count(), 2);
    assert_eq!(
        verdict[2],
        "In `none`, 3 of 3 jobs were down in some run; by mean downtime, `a.downtime < 1` (21m), \
         `=b` (14m, weight 2.5) and `a` (7m) suffer most."
    );
    assert_eq!(
        verdict[4],
        "Left at a default that is a guess: `traffic: 1MB/s` (1 of 3 jobs). Lag assumes that a job \
         catches up at 2 times its input rate."
    );
    assert_eq!(
        json_of(&run(&["jobs.0.protocol=storm", "jobs.0.traffic=5MB/s"]))["guesses"],
        json!({
            "tuple_size": { "value": 1000.0, "jobs": 1 },
            "max_pending": { "value": 1000, "jobs": 1 },
            "shuffle": { "value": "even", "jobs": 1 },
            "jar": { "value": 50e6, "jobs": 1 },
            "catch_up_rate": { "value": 2.0, "jobs": 1 },
        })
    );
}

#[test]
fn tables_mark_sums_and_show_weighted_downtime_only_with_weights() {
    let (one, three) = (run_text(&run(&[]), None), run_text(&run(&[THREE_JOBS]), None));
    assert!(!one.contains("weighted") && !one.contains("summed") && !one.contains("suffer"));
    for words in ["\nweighted downtime, mean * ", "\npeak lag, mean  ", "\n* summed over 3 jobs\n"]
    {
        assert!(three.contains(words), "{words} in {three}");
    }
}

#[test]
fn eight_arms_fit_a_terminal() {
    let arms = (1..=8).map(|number| format!("tolerance_count_{number}: {{}}, "));
    let arms = format!("arms={{ {} }}", String::from_iter(arms));
    let text = run_text(&run(&[&arms, "observed={ downtime: 5m }"]), None);
    let rules: Vec<_> = text.lines().filter(|line| line.starts_with("---")).collect();
    assert!(rules.len() > 3 && rules.iter().all(|rule| rule.len() <= 100), "{text}");
    let rows = text.lines().filter(|line| line.starts_with("reassignments, mean"));
    assert_eq!(rows.map(|row| row.matches("630").count()).sum::<usize>(), 8);
}

#[test]
fn expect_lines_bound_a_single_job() {
    let check = |line: &str| {
        let scenario = Scenario { expect: vec![line.into()], ..scenario(&[THREE_JOBS]) };
        let check = Check::new(&Experiment::new(&scenario), None).map_err(|it| it.to_string())?;
        Ok::<_, String>(check.judge_alone(&results(&scenario, minutes)).failures())
    };
    for (line, failures) in [
        ("blacklist.jobs.a.downtime.mean == 105s", 0),
        ("blacklist.jobs.a.downtime.mean > 0.5 * blacklist.jobs.=b.downtime.mean", 1),
        ("blacklist.jobs.a.downtime < 1.downtime.max == 10m", 0),
        ("none.jobs.=b.converged > 0", 1),
    ] {
        assert_eq!(check(line), Ok(failures), "{line}");
    }
    for (line, advice) in [
        ("none.jobs.aa.downtime.mean < 1m", "no job named `aa`; did you mean `a`?"),
        ("none.jobs.a.b.downtime.mean < 1m", "no job named `a.b`"),
        ("none.jobs.a.downtme.mean < none.downtime.mean", "did you mean `downtime`"),
        ("none.jobs.a.downtme.mean + none.downtime.mean < 1m", "did you mean `downtime`"),
        ("none.jobs.a.downtime < 5m", "as in `none.jobs.a.downtime.mean`"),
        ("none.jobs.a.bans.mean < 1", "not on a job; write `none.bans.mean`"),
        ("none.jobs.downtime.mean < 1m", "as `none.jobs.NAME.downtime.mean`"),
        ("none.jobs.a < 1m", "as `none.jobs.NAME.downtime.mean`"),
        ("none.jobs", "as `none.jobs.NAME.downtime.mean`"),
    ] {
        let error = check(line).unwrap_err();
        assert!(error.contains(advice), "{line}: {error}");
    }
}

#[test]
fn typical_and_worst_seeds_are_the_median_and_the_maximum() {
    let arm = &json_of(&run(&["seeds=5"]))["arms"]["blacklist"];
    assert_eq!([&arm["typical"]["seed"], &arm["worst"]["seed"]], [3, 5]);
}

#[test]
fn names_stay_text_in_csv_commands_and_the_terminal() {
    let (results, checked) = hostile();
    let mut csv = Vec::new();
    runs_csv(&results, &mut csv).unwrap();
    let rows: Vec<_> =
        csv::Reader::from_reader(&csv[..]).into_records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[1][1]), (40, format!("'{HOSTILE}").as_str()));

    let words = shlex::split(checked.bounds[0].replay.as_ref().unwrap()).unwrap();
    assert_eq!(words[3..], ["--seed", "20", "--arm", HOSTILE]);
    assert!(!(run_text(&results, None) + &check_text(&[checked])).contains('\u{1b}'));
}

#[test]
fn junit_has_a_case_for_each_line_and_keeps_names_as_text() {
    let xml = check_junit(&[hostile().1]);
    let document = roxmltree::Document::parse(&xml).unwrap();
    let named = |tag| document.descendants().filter(move |node| node.has_tag_name(tag));
    let suite = named("testsuite").next().unwrap();
    assert_eq!([suite.attribute("tests"), suite.attribute("failures")], [Some("2"), Some("1")]);
    assert!(named("testcase").next().unwrap().attribute("name").unwrap().starts_with(HOSTILE));
    assert!(named("failure").next().unwrap().text().unwrap().contains("replay: flapsim trace"));
}

#[test]
fn names_start_no_markup_in_markdown() {
    let markdown = check_markdown(&[hostile().1]);
    let prose: Vec<_> = markdown.lines().filter(|line| !line.starts_with("    ")).collect();
    assert!(prose.iter().all(|line| !line.contains('<')));
    assert!(
        prose.iter().any(|line| line.contains(r#"| =cmd()&lt;script&gt;"; rm\|\`x\`.downtime"#))
    );
}

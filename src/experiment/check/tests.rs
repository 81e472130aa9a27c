use proptest::prelude::*;

use super::*;
use crate::experiment::Seeds;
use crate::experiment::fixture::{results, results_of, scenario};
use crate::scenario::Scenario;
use crate::world::Metric;

/// Seed `n` takes `n` minutes with the blacklist and `4n` without, where the last two never converge.
fn minutes(arm: &str, metric: Metric, seed: u64) -> f64 {
    match (arm, metric) {
        ("none", Metric::Convergence) if seed > 18 => -10_500.0,
        ("none", _) => 240.0 * seed as f64,
        _ => 60.0 * seed as f64,
    }
}

fn expecting(line: &str, changes: &[&str]) -> Scenario {
    Scenario { expect: vec![line.to_owned()], ..scenario(changes) }
}

fn bound(scenario: &Scenario, value: impl Fn(&str, Metric, u64) -> f64) -> Bound {
    let check = Check::new(&Experiment::new(scenario), None).unwrap();
    check.judge_alone(&results(scenario, value)).bounds.remove(0)
}

fn error_of(scenario: &Scenario, baseline: Option<&Baseline>) -> String {
    Check::new(&Experiment::new(scenario), baseline).unwrap_err().to_string()
}

fn baseline() -> Baseline {
    let mut baseline = Baseline::default();
    baseline.store(&results(&scenario(&[]), minutes));
    Baseline::from_bytes(baseline.to_json().as_bytes()).unwrap()
}

/// Checks against [`baseline`] with one metric's values changed, by seed.
fn gate(changes: &[&str], changed: Metric, change: impl Fn(f64, u64) -> f64) -> Checked {
    let scenario = scenario(changes);
    let check = Check::new(&Experiment::new(&scenario), Some(&baseline())).unwrap();
    let value = |arm: &str, metric, seed| match minutes(arm, metric, seed) {
        value if metric == changed => change(value, seed),
        value => value,
    };
    check.judge_alone(&results(&scenario, value))
}

#[test]
fn lines_bound_statistics_in_their_units() {
    for (line, holds) in [
        ("blacklist.downtime.mean == 10m 30s", true),
        ("blacklist.downtime.mean < 630s", false),
        ("blacklist.downtime.mean<=630s", true),
        ("blacklist.convergence.p95 < 20m", true),
        ("blacklist.convergence.p95 < 19m", false),
        ("blacklist.downtime.max > 0", true),
        ("blacklist.restarts.min >= 61", false),
        ("none.converged >= 90%", true),
        ("none.converged >= 95%", false),
        ("none.convergence.censored == 10%", true),
        ("blacklist.relapsed < 100%", false),
        ("blacklist.downtime.mean < 0.5 * none.downtime.mean", true),
        ("blacklist.downtime.mean < none.downtime.mean * 20%", false),
        ("none.downtime.median - blacklist.downtime.median > 30m + 1m", true),
    ] {
        assert_eq!(bound(&expecting(line, &[]), minutes).miss.is_none(), holds, "{line}");
    }
}

#[test]
fn a_line_that_cannot_be_judged_is_refused_with_its_fix() {
    for (line, advice) in [
        ("blacklist.downtme.mean < 5m", "did you mean `downtime`"),
        ("blaklist.downtime.mean < 5m", "did you mean `blacklist`"),
        ("blacklist.convergd > 5%", "did you mean `converged`"),
        ("blacklist.downtime.avg < 5m", "no statistic `avg`"),
        ("blacklist.downtime < 5m", "`blacklist.downtime.mean`"),
        ("blacklist.downtime.mean < 300", "such as `45m`"),
        ("blacklist.downtime.mean < 5M", "minutes or months"),
        ("blacklist.converged >= 95", "such as `95%`"),
        ("blacklist.downtime.mean < none.bans.mean", "a length of time"),
        ("blacklist.downtime.p99 < 5m", "at least 100 seeds"),
        ("blacklist.downtime.censored == 0", "never censored"),
        ("blacklist.bans.mean = 3", "expected <, <="),
        ("1 < blacklist.bans.mean < 3", "one comparison a line"),
        ("1 < 2", "names no figure"),
    ] {
        let message = error_of(&expecting(line, &[]), None);
        assert!(message.contains(advice), "{message}");
    }
    let jobless = expecting("none.downtime.mean < 5m", &["jobs=[]"]);
    assert!(error_of(&jobless, None).contains("measured on jobs"));
}

#[test]
fn an_arm_may_have_any_name() {
    let scenario = expecting("1.5 <x>.bans.min == 60", &["arms={ '1.5 <x>': {}, '1': {} }"]);
    assert_eq!(bound(&scenario, minutes).miss, None);
}

#[test]
fn a_bound_among_censored_runs_fails() {
    for line in ["none.convergence.p95 < 9h", "none.convergence.mean > 1s"] {
        assert_eq!(bound(&expecting(line, &[]), minutes).miss, Some(Miss::Censored));
    }
    assert_eq!(bound(&expecting("none.convergence.p50 < 9h", &[]), minutes).miss, None);
}

#[test]
fn a_convergence_bound_fails_when_no_fault_bit_in_any_arm() {
    for line in ["blacklist.convergence.p95 < 5m", "blacklist.converged >= 95%"] {
        let scenario = expecting(line, &[]);
        assert_eq!(bound(&scenario, |_, _, _| 0.0).miss, Some(Miss::NoFaultBit));
        assert_eq!(bound(&scenario, |arm, _, _| f64::from(arm == "none")).miss, None);
    }
}

#[test]
fn a_failure_replays_the_run_furthest_on_the_wrong_side() {
    for (line, run) in [
        ("blacklist.downtime.mean < 1s", "--seed 20 --arm blacklist"),
        ("blacklist.downtime.mean > 9h", "--seed 1 --arm blacklist"),
        ("none.downtime.mean > 9 * blacklist.downtime.mean", "--seed 20 --arm blacklist"),
        ("none.converged == 100%", "--seed 19 --arm none"),
    ] {
        let replay = bound(&expecting(line, &[]), minutes).replay;
        assert_eq!(replay, Some(format!("flapsim trace test.yaml {run}")), "{line}");
    }
}

#[test]
fn the_gate_fails_only_a_rise_that_is_both_large_and_clear() {
    let trend = |change: fn(f64, u64) -> f64| {
        gate(&[], Metric::WeightedDowntime, change).comparisons[0].trend
    };
    assert_eq!(trend(|value, _| value), Trend::Same);
    assert_eq!(trend(|value, _| value * 1.25), Trend::Worse);
    assert_eq!(trend(|value, _| value * 1.09), Trend::Same);
    assert_eq!(trend(|value, seed| if seed == 3 { 9000.0 } else { value }), Trend::Same);
    assert_eq!(trend(|value, _| value * 0.5), Trend::Better);
}

#[test]
fn a_scenario_chooses_what_is_gated() {
    let failures = |changes, metric| gate(changes, metric, |value, _| value * 1.5).failures();
    let by_default =
        [Metric::WeightedDowntime, Metric::WastedCapacity, Metric::Exposure, Metric::Bans];
    assert_eq!(by_default.map(|metric| failures(&[], metric)), [1, 1, 1, 0]);
    assert_eq!(failures(&["gate.metrics=[convergence]"], Metric::Convergence), 1);
    assert_eq!(failures(&["gate.arms=[none, blacklist]"], Metric::WeightedDowntime), 2);
    assert_eq!(failures(&["gate.min_effect=60%"], Metric::WeightedDowntime), 0);
}

#[test]
fn turning_the_blacklist_off_leaves_its_arm_gated() {
    assert_eq!(
        gate(&["blacklist.strategy=none"], Metric::WeightedDowntime, |v, _| v * 4.0).failures(),
        1
    );
}

#[test]
fn significantly_more_censored_runs_fail() {
    // Its share of false alarms is 1 in 120, and 2^-7 is the first power of a half below that.
    let failures =
        |runs, metric| gate(&[], metric, |v, seed| if seed <= runs { -v } else { v }).failures();
    assert_eq!([failures(6, Metric::Convergence), failures(7, Metric::Convergence)], [0, 1]);
    assert_eq!(failures(7, Metric::Settling), 1);
}

#[test]
fn the_comparisons_of_a_check_share_its_false_alarms() {
    let tails = |changes| -> Vec<_> {
        let means = gate(changes, Metric::Bans, |value, _| value).comparisons.into_iter();
        let tails = means.filter_map(|found| match found.measure {
            Measure::Mean(_, shift) => Some((2.0 / (1.0 - shift.confidence)).round() as u32),
            Measure::Censored { .. } => None,
        });
        tails.collect()
    };
    // With one more in 120 for censored runs, these come to 5%.
    assert_eq!(tails(&[]), [40, 120, 120]);
    assert_eq!(tails(&["gate.arms=[none, blacklist]"]), [80, 240, 240, 80, 240, 240]);
}

#[test]
fn a_total_weight_below_the_check_s_own_does_not_loosen_it() {
    let scenario = scenario(&[]);
    let check = Check::new(&Experiment::new(&scenario), Some(&baseline())).unwrap();
    // Downtime weighs 3, and wasted capacity, exposure and censored runs 1 each.
    assert_eq!(check.judge(&results(&scenario, minutes), 0).threshold.total_weight, 6);
}

#[test]
fn changed_settings_are_listed() {
    let checked = gate(&["arms.blacklist.blacklist.tolerance_count=5"], Metric::Bans, |v, _| v);
    let key = "blacklist.tolerance_count".to_owned();
    let expected =
        ChangedSetting { arm: "blacklist".into(), key, before: 3.into(), after: 5.into() };
    assert_eq!(checked.changed, [expected]);
}

#[test]
fn a_baseline_of_another_test_is_refused() {
    for (change, cause) in [
        ("faults.0.loss=20%", "`faults.0.loss`"),
        ("faults=[]", "`faults.0.at`"),
        ("duration=2h", "`duration`"),
        ("stable_for=1m", "`stable_for`"),
        ("jobs.0.traffic=0", "`jobs.0.traffic`"),
        ("jobs.0.weight=0.5", "`jobs.0.weight`"),
        ("jobs.0.weight=2", "`jobs.0.weight`"),
        ("seeds=10", "seeds 1 to 20"),
        ("arms={ none: {} }", "arm `blacklist` is gone"),
        ("arms.new={}", "no arm `new`"),
        ("jobs=[]", "measured on jobs"),
    ] {
        let message = error_of(&scenario(&[change]), Some(&baseline()));
        assert!(message.contains(cause), "{message}");
    }
    let error = Check::new(&Experiment::new(&scenario(&[])), Some(&Baseline::default())).err();
    assert_eq!(error, Some(CheckError::MissingScenario));
}

#[test]
fn a_baseline_of_a_newer_model_or_with_a_damaged_row_is_refused() {
    let edited = |old, new| Baseline::from_bytes(baseline().to_json().replace(old, new).as_bytes());
    let cause = |old, new| error_of(&scenario(&[]), Some(&edited(old, new).unwrap()));
    assert!(cause("\"model_version\": ", "\"model_version\": 99").contains("model version 99"));
    assert!(cause("\"7 420", "\"8 420").contains("for some seed"));
    assert!(matches!(edited("\"format\": 1", "\"format\": 2"), Err(BaselineError::Format(2))));
}

#[test]
fn a_job_may_be_added_or_change_its_protocol() {
    for change in [
        "jobs=[{ name: job, workers: 4 }, { name: new, workers: 2, traffic: 0, weight: 0 }]",
        "jobs.0.protocol=storm",
    ] {
        assert!(!gate(&[change], Metric::Bans, |value, _| value).changed.is_empty());
    }
}

/// [`baseline`], with its JSON changed.
fn edited(edit: impl Fn(&mut serde_json::Value)) -> Baseline {
    let mut json = serde_json::json!(baseline());
    edit(&mut json["scenarios"]["test"]);
    serde_json::from_value(json).unwrap()
}

#[test]
fn a_key_that_is_new_since_the_baseline_had_its_default() {
    let baseline = edited(|stored| {
        let settings = stored["arms"]["blacklist"]["settings"].as_object_mut().unwrap();
        settings.retain(|key, _| !key.starts_with("timing.") && key != "jobs.0.traffic");
    });
    let scenario = scenario(&["arms.blacklist.timing.task_timeout=1m"]);
    let check = Check::new(&Experiment::new(&scenario), Some(&baseline)).unwrap();
    let changed = check.judge_alone(&results(&scenario, minutes)).changed;
    let changed = changed.iter().map(|it| (&*it.key, it.before.as_f64())).collect_vec();
    assert_eq!(changed, [("timing.task_timeout", Some(30.0))]);
}

#[test]
fn an_older_baseline_is_run_again_on_its_own_seeds() {
    let baseline = edited(|stored| {
        stored["model_version"] = 1.into();
        stored["seeds"] = serde_json::json!({ "first": 2, "count": 2 });
    });
    let scenario = scenario(&["seeds=4"]);
    let experiment = Experiment::new(&scenario);
    let checked =
        Check::new(&experiment, Some(&baseline)).unwrap().judge_alone(&experiment.run().unwrap());
    let Measure::Mean(_, shift) = checked.comparisons[0].measure else {
        panic!("means come first")
    };
    assert!(shift.difference.before > 0.0);
    assert_eq!((shift.interval.low, shift.interval.high), (0.0, 0.0));
}

#[test]
fn an_older_baseline_that_cannot_be_run_again_is_refused() {
    let older = |key: &str, value: serde_json::Value| {
        edited(|stored| {
            stored["model_version"] = 1.into();
            stored["arms"]["blacklist"]["settings"][key] = value.clone();
        })
    };
    for (key, value, cause) in [
        ("timing.gone", 1.into(), "`timing.gone`: unknown key"),
        ("timing", 1.into(), "`timing.`: unknown key"),
        (&"a.".repeat(100_000), 1.into(), "`a`: unknown key"),
        ("duration", (-1e300).into(), "`duration`: "),
        ("faults.0.racks", ["rack-9"].into(), "no rack is named `rack-9`"),
        ("cluster.nodes", 1e12.into(), "`cluster.nodes`: "),
    ] {
        let message = error_of(&scenario(&[]), Some(&older(key, value)));
        assert!(message.contains("cannot be run again") && message.contains(cause), "{message}");
    }
    let scenario = scenario(&[]);
    let custom = Experiment::new(&scenario).strategy("blacklist", |_| unreachable!()).unwrap();
    let error = Check::new(&custom, Some(&older("stable_for", 600.into()))).err();
    assert_eq!(error, Some(CheckError::CustomStrategy("blacklist".into())));
}

#[test]
fn a_reformatted_baseline_has_the_same_settings() {
    let saved =
        format!("\u{feff}{}", baseline().to_json().replace(".0,", ",").replace('\n', "\r\n"));
    let baseline = Baseline::from_bytes(saved.as_bytes()).unwrap();
    let scenario = scenario(&[]);
    let check = Check::new(&Experiment::new(&scenario), Some(&baseline)).unwrap();
    assert_eq!(check.judge_alone(&results(&scenario, minutes)).changed, []);
}

#[test]
fn extra_seeds_pair_with_the_baseline_by_seed() {
    let scenario = scenario(&[]);
    let experiment = Experiment::new(&scenario).seeds(Seeds { first: 0, count: 30 });
    let check = Check::new(&experiment, Some(&baseline())).unwrap();
    let checked = check.judge_alone(&results_of(&experiment, minutes));
    let Measure::Mean(_, shift) = checked.comparisons[0].measure else {
        panic!("means come first")
    };
    assert_eq!((shift.difference.after, shift.interval.high), (630.0, 0.0));
}

proptest! {
    #![proptest_config(crate::sim::seeded_cases(256))]

    #[test]
    fn any_line_is_judged_or_refused(
        line in r"(none\.|blacklist\.|é|bans\.mean|convergence\.p[0-9]|converged| |<|>=|==|\*|-|\+|\.|0|5m|9%|1e999){0,9}",
    ) {
        let scenario = expecting(&line, &[]);
        match Check::new(&Experiment::new(&scenario), None) {
            Ok(check) => prop_assert_eq!(check.judge_alone(&results(&scenario, minutes)).total(), 1),
            Err(error) => prop_assert!(error.to_string().starts_with("test: expect.0: ")),
        }
    }

    #[test]
    fn stored_values_come_back_exactly(values in prop::collection::vec(-1e12..1e12, 20)) {
        let results = results(&scenario(&[]), |_, _, seed| values[seed as usize - 1]);
        let mut baseline = Baseline::default();
        baseline.store(&results);
        let baseline = Baseline::from_bytes(baseline.to_json().as_bytes()).unwrap();
        let stored = baseline.scenario("test").unwrap().arms["none"].sample(Metric::Settling, results.seeds);
        prop_assert_eq!(stored.as_ref(), results.arms[0].sample(Metric::Settling));
    }
}

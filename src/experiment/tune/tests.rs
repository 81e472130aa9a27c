//! Searches over made-up models whose best settings are known, and the suite's assumptions.

use std::path::Path;

use itertools::Itertools;
use serde_json::json;

use super::*;
use crate::experiment::Replay;
use crate::experiment::fixture::{reading, scenario};
use crate::scenario::format::blacklist_block;
use crate::scenario::{BadSlots, Blacklist, Range, Scenario, Scheduler};
use crate::sim::{Purpose, Span, StreamKey};

const SEEDS: u32 = 100;

fn entry(changes: &[&str], weight: f64) -> Entry {
    Entry {
        scenario: scenario(changes),
        weight,
        replay: Replay::new(Path::new("test.yaml"), changes),
    }
}

fn options() -> Options {
    Options::new(Seeds { first: 1, count: SEEDS })
}

fn as_written(limits: &[&str]) -> Tuning {
    let limits = limits.iter().map(|limit| limit.parse().unwrap()).collect();
    let options = Options { assumptions: Assumptions::none(), limits, ..options() };
    Tuning::new(&[entry(&[], 1.0)], &options).unwrap()
}

/// `means` gives downtime and wasted capacity. Each run is up to `noise` off, independently.
fn answer(
    tuning: &Tuning,
    salt: u64,
    noise: f64,
    means: impl Fn(&Blacklist, u64) -> [f64; 2] + Sync,
) -> Answer {
    let runs = AtomicU64::new(0);
    let model = |_: &Case, settings: &Settings, seed| {
        runs.fetch_add(1, Ordering::Relaxed);
        let it = &settings.blacklist;
        let name = (it.tolerance_time.micros() ^ it.resume_time.micros() << 20) as u64;
        let kind = StreamKey::pair(it.tolerance_count, it.bad_slots as u32);
        let mut random =
            StreamKey::new(seed + (salt << 32), Purpose::TieOrder, name).incarnation(kind).stream();
        let [downtime, waste] =
            means(it, seed).map(|mean| mean * (1.0 + noise * (2.0 * random.unit() - 1.0)));
        Ok([downtime, waste, 0.0].map(reading).to_vec())
    };
    // A made-up model has no ordinary days, and knows only the blacklist.
    let mut tuning = Tuning { up_to: StepName::Blacklist, ..tuning.clone() };
    tuning.suite.days.clear();
    tuning.run_on(&model, &|_, _, _| unreachable!("there are no ordinary days"), &runs).unwrap()
}

/// Quick and long bans cut downtime, and waste capacity.
fn trade_off(it: &Blacklist) -> [f64; 2] {
    let (count, ban) = (f64::from(it.tolerance_count), it.resume_time.seconds());
    let blind = if it.bad_slots == BadSlots::Ignore { 1.5 } else { 1.0 };
    let downtime = 100.0 * count * blind * (1.0 + 600.0 / ban + 30.0 / it.tolerance_time.seconds());
    [downtime, ban * (1.5 + 1.0 / count)]
}

#[test]
fn the_search_comes_near_the_best_point_with_a_tenth_of_the_runs() {
    let tuning = as_written(&[]);
    let limit = 1.25 * trade_off(&Blacklist::default())[1];
    let all = tuning.space.points().map(|point| trade_off(tuning.space.blacklist(point)));
    let best = all.filter(|it| it[1] <= limit).map(|it| it[0]).fold(f64::MAX, f64::min);
    for salt in 0..5 {
        let answer = answer(&tuning, salt, 0.3, |it, _| trade_off(it));
        let [downtime, waste] = trade_off(answer.recommended().unwrap());
        assert!(downtime <= 1.05 * best && waste <= limit, "{:?}", answer.challenger);
        assert!(answer.runs * 10 <= tuning.space.points().count() as u64 * u64::from(SEEDS));
    }
}

#[test]
fn the_luckiest_of_equal_settings_is_rarely_advised() {
    let tuning = as_written(&[]);
    let verdicts = (0..20).map(|salt| answer(&tuning, salt, 0.9, |_, _| [100.0, 0.0]).verdict);
    assert!(verdicts.filter(|&verdict| verdict == Verdict::Change).count() <= 2);
}

#[test]
fn a_gain_on_the_searched_seeds_alone_is_no_gain() {
    let lucky = |it: &Blacklist, seed| it.tolerance_count == 1 && seed <= u64::from(SEEDS);
    let answer = answer(&as_written(&[]), 0, 0.0, |it, seed| {
        [if lucky(it, seed) { 1.0 } else { 100.0 }, 1.0]
    });
    assert_eq!((answer.verdict, answer.challenger.tolerance_count), (Verdict::Keep, 1));
    assert_eq!(answer.recommended(), Some(&Blacklist::default()));
}

#[test]
fn a_limit_kept_on_the_searched_seeds_alone_is_not_kept() {
    let model = |it: &Blacklist, seed| {
        let wastes = it.tolerance_count == 1 && seed > u64::from(SEEDS);
        [f64::from(it.tolerance_count), if wastes { 2.0 } else { 1.0 }]
    };
    let answer = answer(&as_written(&[]), 0, 0.0, model);
    assert!(answer.rejected > 0);
    assert_ne!(answer.recommended().unwrap().tolerance_count, 1);
}

#[test]
fn settings_that_make_no_difference_stay_as_they_are() {
    let answer = answer(&as_written(&[]), 0, 0.0, |it, _| [f64::from(it.tolerance_count), 1.0]);
    assert_eq!(
        answer.recommended(),
        Some(&Blacklist { tolerance_count: 1, ..Blacklist::default() })
    );
    assert_eq!(answer.as_good().map(|(_, values)| values.len()).collect_vec(), [1, 8, 13, 2]);
}

#[test]
fn a_limit_that_the_current_settings_break_is_met_at_a_price_or_not_at_all() {
    let tight = answer(&as_written(&["wasted_capacity<=0.06x"]), 0, 0.0, |it, _| trade_off(it));
    assert_eq!(tight.verdict, Verdict::Change);
    assert!(tight.totals[Goal::OBJECTIVE].mean > 0.0 && tight.totals[Goal::COST].after <= 198.0);
    let impossible = answer(&as_written(&["wasted_capacity=1m"]), 0, 0.0, |it, _| trade_off(it));
    assert_eq!((impossible.verdict, impossible.recommended()), (Verdict::LimitsUnmet, None));
}

#[test]
fn settings_that_never_ban_are_held_to_the_waste_of_storms_defaults() {
    let options = Options { assumptions: Assumptions::none(), ..options() };
    for change in
        ["blacklist.tolerance_count=1000000", "blacklist.strategy=none", "timing.monitor_every=2m"]
    {
        let entry = entry(&[change, "arms={ only: {} }"], 1.0);
        let current = entry.scenario.base.blacklist.clone();
        let tuning = Tuning::new(&[entry], &options).unwrap();
        let model = |it: &Blacklist, _| if *it == current { [1e6, 0.0] } else { trade_off(it) };
        let answer = answer(&tuning, 0, 0.0, model);
        assert_eq!(answer.verdict, Verdict::Change, "{change}");
        let limit = answer.goal.bounds[Goal::COST].unwrap().given(0.0);
        assert!((limit - 1.25 * 3300.0).abs() < 1e-6, "{change}: {limit}");
    }
}

#[test]
fn a_gain_that_only_a_limit_forbids_is_reported() {
    let model = |it: &Blacklist, _| if it.tolerance_count == 1 { [1.0, 9.0] } else { [5.0, 1.0] };
    let answer = answer(&as_written(&[]), 0, 0.0, model);
    assert_eq!(answer.verdict, Verdict::Keep);
    let totals = answer.beyond_limits().unwrap();
    assert_eq!([Goal::OBJECTIVE, Goal::COST].map(|it| totals[it].1.after), [1.0, 9.0]);
}

#[test]
fn totals_are_weighted_and_one_cluster_has_one_set_of_background_cases() {
    let entries = [entry(&[], 3.0), entry(&["faults.0.loss=60%"], 0.5)];
    let tuning = Tuning::new(&entries, &Options { budget: Some(0), ..options() }).unwrap();
    assert_eq!(
        tuning.suite.cases.iter().map(|case| case.weight).collect_vec(),
        [3.0, 0.5, 3.5, 3.5]
    );
    assert_eq!(answer(&tuning, 0, 0.0, |_, _| [2.0, 0.0]).totals[Goal::OBJECTIVE].before, 21.0);
}

#[test]
fn an_answer_gives_its_figures_in_total_and_by_scenario() {
    let tuning = Tuning::new(&[entry(&[], 3.0)], &options()).unwrap();
    let answer = answer(&tuning, 0, 0.0, |it, _| [f64::from(it.tolerance_count), 2.0]);
    // The count goes from 3 to 1 in three cases, each of weight 3.
    let gain = answer.gain();
    assert_eq!((answer.objective(), gain.before, gain.after), (Metric::Downtime, 27.0, 9.0));
    assert_eq!(gain.ci95, Some([-18.0; 2].into()));
    assert_eq!(answer.totals()[0], (Metric::Downtime, gain));
    let limits = [Metric::WastedCapacity, Metric::Bans].map(|metric| answer.limit(metric));
    assert_eq!(limits, [Some(1.25 * 18.0), None]);
    let scenarios = answer.scenarios().map(|scenario| {
        let change = scenario.change(Metric::Downtime).unwrap().mean;
        format!("{} {} {} {change}", scenario.name, scenario.weight, scenario.assumed)
    });
    let expected = ["test 3 false -2", "rolling restart 3 true -2", "stray crashes 3 true -2"];
    assert_eq!(scenarios.collect_vec(), expected);
    assert_eq!(answer.hurts_most(), None);
}

#[test]
fn faults_take_every_length_in_the_range_and_bans_can_end_after_them() {
    let tuning = Tuning::new(&[entry(&[], 1.0)], &options()).unwrap();
    let setups =
        (1..=100).map(|seed| tuning.suite.cases[0].setup_for(&Blacklist::default().into(), seed));
    let hours = setups.map(|setup| {
        let length = setup.faults[0].length.unwrap().high;
        assert_eq!(setup.duration, Span::from_secs(300 + 6 * 3600) + length);
        length.seconds() / 3600.0
    });
    let hours = hours.sorted_by(f64::total_cmp).collect_vec();
    assert!((0.25..0.28).contains(&hours[0]) && (1.97..=2.0).contains(&hours[99]));
    assert!(hours.windows(2).all(|pair| pair[1] - pair[0] < 0.04));
}

#[test]
fn without_assumptions_a_case_is_the_scenario_itself() {
    for fault in ["faults.0.for=1h", "faults.0.for=175m", "faults.0.for=9h", "faults.0.for=null"] {
        let options = Options { assumptions: Assumptions::none(), ..options() };
        let Tuning { suite, .. } = Tuning::new(&[entry(&[fault], 1.0)], &options).unwrap();
        let setups = suite.cases.iter().map(|case| case.setup_for(&Blacklist::default().into(), 7));
        assert_eq!(setups.collect_vec(), [scenario(&[fault]).base]);
    }
}

#[test]
fn another_strategy_is_tried_and_replayed_under_the_scenario_s_scheduler() {
    for (current, tried, scheduler) in [
        ("blacklist.strategy=storm", StrategyName::ResourceAware, Scheduler::Even),
        ("blacklist.strategy=resource_aware", StrategyName::Storm, Scheduler::ResourceAware),
    ] {
        let options = Options { strategy: Some(tried), ..options() };
        let tuning = Tuning::new(&[entry(&[current], 1.0)], &options).unwrap();
        let challenger = (0..).map(|at| tuning.space.blacklist(at)).find(|it| it.strategy == tried);
        for case in &tuning.suite.cases {
            let setup = case.setup_for(&challenger.unwrap().clone().into(), 3);
            assert_eq!((case.setup.scheduler, setup.scheduler), (scheduler, scheduler));
            let overrides = case.overrides(&setup);
            let changes = [current].into_iter().chain(overrides.iter().map(String::as_str));
            assert_eq!(scenario(&changes.collect_vec()).arm("tuned").unwrap().setup, setup);
        }
    }
}

#[test]
fn the_overrides_of_a_replay_give_the_setup_that_was_run() {
    let faults = "faults=[{at: 1m, for: 9m..20m, racks: [rack-1], loss_in: 5%..40%}]";
    for arm in [None, Some("none")] {
        let options = Options { arm: arm.map(String::from), ..options() };
        let tuning = Tuning::new(&[entry(&[faults], 1.0)], &options).unwrap();
        let less_loss = tuning.suite.cases[0].with_loss_shifted(-0.1).unwrap();
        let days = tuning.suite.days.iter().filter(|day| day.origin == Origin::OrdinaryDay);
        let settings = Settings {
            timeouts: [(settings::TimingKey::LaunchTimeout, Span::from_secs(45))].into(),
            health_check: Some(Default::default()),
            ..tuning.space.blacklist(0).clone().into()
        };
        for case in tuning.suite.cases.iter().chain([&less_loss]).chain(days) {
            let setup = case.setup_for(&settings, 3);
            let overrides = case.overrides(&setup);
            let replayed = scenario(
                &[faults].into_iter().chain(overrides.iter().map(String::as_str)).collect_vec(),
            );
            assert_eq!(replayed.arm(arm.unwrap_or("tuned")).unwrap().setup, setup);
        }
        let crate::scenario::Effect::Loss { outbound, inbound, .. } =
            less_loss.setup.faults[0].effect
        else {
            panic!()
        };
        assert_eq!((outbound, inbound), (Range::fixed(0.0), Some(Range { low: 0.0, high: 0.3 })));
    }
}

#[test]
fn every_strategy_has_settings_that_a_scenario_can_hold() {
    let schema = schemars::schema_for!(StrategyName).to_value();
    for name in schema["oneOf"].as_array().unwrap().iter().skip(1) {
        let strategy = Some(serde_json::from_value(name["const"].clone()).unwrap());
        let space = Space::new(&scenario(&[]).base, strategy, &[]).unwrap();
        assert!(space.points().count() > 10, "{name}");
        for blacklist in space.points().step_by(97).map(|point| space.blacklist(point)) {
            let cluster = json!({ "racks": 1, "nodes_per_rack": 1 });
            let file = json!({ "duration": "1h", "cluster": cluster, "blacklist": blacklist_block(blacklist) });
            assert_eq!(
                &Scenario::from_text("held", &file.to_string()).unwrap().base.blacklist,
                blacklist
            );
        }
    }
}

#[test]
fn searched_times_are_whole_rounds_and_every_window_can_ban() {
    let changes =
        ["timing.monitor_every=7s", "blacklist.tolerance_time=35s", "blacklist.resume_time=7m"];
    let space = Space::new(&scenario(&changes).base, None, &[]).unwrap();
    for it in space.points().map(|point| space.blacklist(point)) {
        assert_eq!([it.tolerance_time, it.resume_time].map(|time| time.seconds() % 7.0), [0.0; 2]);
        assert!(it.tolerance_time.seconds() >= 7.0 * f64::from(it.tolerance_count));
    }
}

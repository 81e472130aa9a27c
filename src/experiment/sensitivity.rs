//! Whether a finding depends on the jobs' `traffic`, where that is a guess.

use serde::Serialize;

use super::interval::Estimate;
use super::sample::steps;
use super::{Difference, Finding, Results, RunError, Sample, Seeds};
use crate::scenario::{Arm, Effect, Job, Setup, Target};
use crate::world::Metric::Downtime;

/// What a guessed traffic is multiplied by.
pub(crate) const FACTORS: [f64; 2] = [0.1, 10.0];
const FEWEST_SEEDS: u32 = 10;
/// What the interval behind a turn leaves on each side. It is strict because each finding gets up
/// to four chances to turn.
const TURN_TAIL: f64 = 0.005;
/// A change has vanished if it is surely below this share of the change at the default traffic.
const VANISHED: f64 = 0.1;

/// Runs other arms on other seeds, in the manner of the experiment at hand.
pub(super) type Rerun<'a> = dyn Fn(&[Arm], Seeds) -> Result<Results, RunError> + 'a;

/// An arm's downtime with every guessed `traffic` multiplied by a factor.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Sensitivity {
    /// 0.1 or 10.
    pub factor: f64,
    /// The seeds of all figures here: the first few of the experiment.
    pub seeds: Seeds,
    /// The arm's downtime at the default traffic (`before`) and at the scaled one (`after`).
    pub downtime: Difference,
    /// The arm against the reference; `None` if there is none to compare it with.
    pub comparison: Option<ScaledComparison>,
}

/// How an arm's downtime differs from the reference's at two levels of traffic, on the same seeds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ScaledComparison {
    /// The difference at the default traffic.
    pub default: Difference,
    /// The difference at the scaled traffic.
    pub scaled: Difference,
    /// What `scaled` shows.
    pub finding: Finding,
    /// Whether that overturns what all seeds show at the default; `None` if these cannot tell.
    pub turns: Option<bool>,
}

impl ScaledComparison {
    /// Each pair holds the reference's downtime and the arm's. `scaled` may have fewer seeds.
    fn new(all: [&Sample; 2], scaled: [&Sample; 2]) -> Self {
        let count = scaled[1].len();
        let (default, scaled) = (all.map(|it| it.first(count)), scaled.map(|it| it.first(count)));
        let [default_steps, scaled_steps] = [&default, &scaled].map(|[a, b]| steps(a, b));
        let [default, scaled] = [&default, &scaled].map(|[a, b]| Difference::paired(a, b));

        let shifts: Vec<_> = scaled_steps.iter().zip(&default_steps).map(|(a, b)| a - b).collect();
        let has_moved =
            Estimate::of(&shifts).is_some_and(|it| !it.student(TURN_TAIL).contains(0.0));
        let is_complete = count == all[1].len();
        let turns = scaled.ci95.and_then(|interval| {
            let largest = interval.low.abs().max(interval.high.abs());
            let has_vanished = default.is_clear() && largest < VANISHED * default.mean.abs();
            let is_same = scaled.finding() == Difference::paired(all[0], all[1]).finding();
            // A difference that is unclear on some seeds may be clear on all of them.
            match (is_same, scaled.is_clear() || is_complete) {
                (true, is_known) => (is_known || default_steps == scaled_steps).then_some(false),
                (false, is_known) => (has_moved && (is_known || has_vanished)).then_some(true),
            }
        });
        Self { default, scaled, finding: scaled.finding(), turns }
    }
}

pub(crate) fn guesses_traffic(job: &Job) -> bool {
    job.guesses.contains(&"traffic")
}

/// Whether a fault can slow a job down while all its workers run.
pub(crate) fn can_slow_jobs(setup: &Setup) -> bool {
    use Effect::{Flap, Latency, Loss, Stall};
    let mut on_workers = setup.faults.iter().filter(|it| !matches!(it.target, Target::Master(_)));
    on_workers.any(|it| matches!(it.effect, Loss { .. } | Latency(_) | Flap { .. } | Stall))
}

pub(crate) fn rests_on_guess(setup: &Setup) -> bool {
    can_slow_jobs(setup) && setup.jobs.iter().any(guesses_traffic)
}

/// The seeds to start with, and those to go on to. Half of them at two factors cost as much as the
/// experiment itself.
fn stages(seeds: u32) -> [u32; 2] {
    [seeds / 5, seeds / 2].map(|count| count.max(FEWEST_SEEDS).min(seeds))
}

/// The fewest runs that [`measure`] makes.
pub(super) fn least_runs(arms: &[&Arm], seeds: Seeds) -> u64 {
    let is_needed = arms.iter().any(|arm| rests_on_guess(&arm.setup));
    let with_jobs = arms.iter().filter(|arm| is_needed && !arm.setup.jobs.is_empty());
    (with_jobs.count() * FACTORS.len()) as u64 * u64::from(stages(seeds.count)[0])
}

/// Gives each arm with jobs its [`Sensitivity`] at each factor, if any arm rests on the guess.
pub(super) fn measure(results: &mut Results, rerun: &Rerun) -> Result<(), RunError> {
    if results.arms.iter().any(|arm| rests_on_guess(&arm.setup)) {
        for factor in FACTORS {
            let found = at_factor(results, factor, rerun)?;
            results.arms.iter_mut().zip(found).for_each(|(arm, it)| arm.sensitivity.extend(it));
        }
    }
    Ok(())
}

fn at_factor(
    results: &Results,
    factor: f64,
    rerun: &Rerun,
) -> Result<Vec<Option<Sensitivity>>, RunError> {
    let (arms, first) = (&results.arms, results.seeds.first);
    let reference = arms.iter().position(|arm| arm.name == results.reference().name).unwrap_or(0);
    let scale = |job: &Job| if guesses_traffic(job) { factor } else { 1.0 };
    let mut scaled = vec![Sample::default(); arms.len()];
    let mut found = vec![None; arms.len()];
    let mut open: Vec<_> = (0..arms.len()).filter(|&it| !arms[it].setup.jobs.is_empty()).collect();
    let mut done = 0;
    for count in stages(results.seeds.count) {
        if count == done || open.iter().all(|&it| it == reference && done > 0) {
            break;
        }
        let changed: Vec<_> = open.iter().map(|&it| arms[it].with_traffic(scale)).collect();
        let more = rerun(&changed, Seeds { first: first + u64::from(done), count: count - done })?;
        for (&index, arm) in open.iter().zip(&more.arms) {
            arm.headline_sample().readings().for_each(|reading| scaled[index].push(reading));
        }
        open.retain(|&index| {
            let default = arms[index].headline_sample();
            let other = arms[reference].sample(Downtime).filter(|_| index != reference);
            let comparison = other.map(|other| {
                ScaledComparison::new([other, default], [&scaled[reference], &scaled[index]])
            });
            let downtime = Difference::paired(&default.first(count as usize), &scaled[index]);
            let seeds = Seeds { first, count };
            found[index] = Some(Sensitivity { factor, seeds, downtime, comparison });
            index == reference || comparison.is_some_and(|it| it.turns.is_none())
        });
        done = count;
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::experiment::Experiment;
    use crate::experiment::fixture::{self, scenario};

    /// Alternates between +1 and -1, so that it cancels over an even number of seeds.
    fn noise(seed: u64) -> f64 {
        if seed.is_multiple_of(2) { 1.0 } else { -1.0 }
    }

    /// `none` is always down for 1000 s, and `change` gives the blacklist's difference from that, by
    /// the traffic in MB/s and the seed. Returns each factor's seeds and answer, and the runs made.
    fn answers(
        changes: &[&str],
        change: impl Fn(f64, u64) -> f64,
    ) -> (Vec<(u32, Option<bool>)>, u64) {
        let (scenario, runs) = (scenario(changes), Cell::new(0));
        let rerun = |arms: &[Arm], seeds| {
            let traffic = arms[0].setup.jobs[0].load.traffic / 1e6;
            let changed = crate::scenario::Scenario { arms: arms.to_vec(), ..scenario.clone() };
            let experiment = Experiment::new(&changed).seeds(seeds);
            runs.set(runs.get() + experiment.runs());
            Ok(fixture::results_of(&experiment, |arm, _, seed| {
                if arm == "none" { 1000.0 } else { 1000.0 + change(traffic, seed) }
            }))
        };
        let mut results = rerun(&scenario.arms, Seeds { first: 1, count: scenario.seeds }).unwrap();
        runs.set(0);
        measure(&mut results, &rerun).unwrap();
        let answer = |it: &Sensitivity| (it.seeds.count, it.comparison.unwrap().turns);
        (results.arms[1].sensitivity().iter().map(answer).collect(), runs.get())
    }

    #[test]
    fn a_clear_answer_takes_a_fifth_of_the_seeds() {
        // The gain of 100 s is 190 s at a tenth, and a loss of 800 s at ten times.
        let found = answers(&["seeds=100"], |traffic, seed| 100.0 * traffic - 200.0 + noise(seed));
        assert_eq!(found, (vec![(20, Some(false)), (20, Some(true))], 80));
    }

    #[test]
    fn a_gain_that_vanishes_turns_but_one_that_drowns_in_noise_is_left_open() {
        // At ten times, 50 seeds give -50 s with a standard error of 71 s.
        let found = answers(&["seeds=100"], |traffic, seed| match traffic {
            ..0.5 => noise(seed),
            ..2.0 => -100.0,
            _ => -50.0 + 500.0 * noise(seed),
        });
        assert_eq!(found, (vec![(20, Some(true)), (50, None)], 140));
    }

    #[test]
    fn more_seeds_can_settle_what_a_fifth_cannot() {
        // The margin is 2.09 x 100 / sqrt(19) = 48 s on 20 seeds, and 2.01 x 100 / 7 = 29 s on 50.
        let found = answers(&["seeds=100"], |_, seed| -40.0 + 100.0 * noise(seed));
        assert_eq!(found.0, [(50, Some(false)); 2]);
    }

    #[test]
    fn no_clear_difference_holds_only_on_all_seeds_or_where_traffic_changes_nothing() {
        let scaled_noise = |traffic: f64, seed| traffic * noise(seed);
        assert_eq!(answers(&["seeds=100"], scaled_noise).0, [(50, None); 2]);
        assert_eq!(answers(&["seeds=10"], scaled_noise).0, [(10, Some(false)); 2]);
        assert_eq!(answers(&["seeds=100"], |_, seed| noise(seed)).0, [(20, Some(false)); 2]);
        assert_eq!(answers(&["seeds=1"], scaled_noise).0, [(1, None); 2]);
    }

    #[test]
    fn chance_in_the_first_seeds_is_no_turn() {
        // The first half of the seeds gain and the second half lose, whatever the traffic.
        let found = answers(&["seeds=100"], |_, seed| if seed <= 50 { -10.0 } else { 10.0 });
        assert_eq!(found.0, [(50, None); 2]);
    }

    #[test]
    fn nothing_is_run_if_the_traffic_is_given_or_no_fault_touches_it() {
        for change in [
            "jobs.0.traffic=1MB/s",
            "faults=[{ at: 5m, nodes: [node-1], crash: node }]",
            "faults=[{ at: 5m, for: 1m, master: all, loss: 40% }]",
        ] {
            assert_eq!(answers(&[change], |_, _| 0.0), (vec![], 0), "{change}");
        }
    }
}

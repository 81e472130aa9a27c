//! Successive halving: many settings on a few seeds, then ever fewer on ever more.

use itertools::Itertools;

use super::days::Rigour;
use super::trials::Trials;
use super::{Goal, spread};
use crate::experiment::RunError;

/// The seeds double from one stage to the next, at most this often.
const DOUBLINGS: u32 = 5;
const FEWEST_SEEDS: usize = 3;
/// The share of the budget that the first stage takes.
const OPENING: f64 = 0.25;
/// The share of an early stage that goes to the leaders' neighbours on the grid.
const EXPLORING: f64 = 0.4;
/// What being over a limit by some share adds to the objective, in the lenient ranking.
const PENALTY: f64 = 2.0;
/// A finalist that keeps its limits by fewer standard errors than this is close to them.
const SAFE_MARGIN: f64 = 1.5;
/// The share of the objective that is worth giving up for safer limits, or for one change fewer.
const SLIGHT: f64 = 0.01;

/// The default budget in trials: a small part of what the whole grid would take, within bounds.
pub(super) fn usual_budget(points: usize, seeds: usize) -> usize {
    (points * seeds / 20).clamp(10 * seeds, 24 * seeds.max(50))
}

/// Spends about `budget` trials, and gives the settings other than the current ones that ran on
/// every seed, best first. There is at least one.
pub(super) fn search(trials: &mut Trials<'_>, budget: usize) -> Result<Vec<usize>, RunError> {
    let (space, all) = (&trials.tuning.space, trials.all_seeds());
    let rivals = space.points().filter(|&point| point != space.current);
    let mut field =
        rivals.sorted_by(|&a, &b| spread(a as u64).total_cmp(&spread(b as u64))).collect_vec();
    if (field.len() + 1) * all <= budget {
        promote(trials, &field, all, usize::MAX)?;
        return finalists(trials);
    }
    let stages = (0..=DOUBLINGS).rev().map(|halvings| (all >> halvings).max(FEWEST_SEEDS).min(all));
    let stages = stages.dedup().collect_vec();
    for (stage, &seeds) in stages.iter().enumerate() {
        let share = if stage == 0 { OPENING } else { 1.0 / (stages.len() - stage) as f64 };
        let allowance = share * budget.saturating_sub(trials.spent()) as f64;
        let end = trials.spent() + allowance as usize;
        let explores = stage == 0 || seeds <= all / 4;
        let for_field = allowance * if explores { 1.0 - EXPLORING } else { 1.0 };
        promote(trials, &field, seeds, for_field as usize)?;
        while explores && trials.spent() < end {
            let mut next = Vec::new();
            for leader in ranking(trials, seeds) {
                for point in space.neighbours(leader) {
                    if trials.seeds_of(point) < seeds && trials.holds(point, Rigour::Screening)? {
                        next.push(point);
                    }
                }
                if !next.is_empty() {
                    break;
                }
            }
            if next.is_empty() {
                break;
            }
            trials.extend(&next, seeds)?;
        }
        field = ranking(trials, seeds);
        field.retain(|&point| point != space.current);
    }
    simplify(trials)
}

/// Takes as many of `field` as `allowance` pays for, and at least two, up to `seeds`. It passes over
/// those that break an ordinary day, unless all do.
fn promote(
    trials: &mut Trials<'_>,
    field: &[usize],
    seeds: usize,
    allowance: usize,
) -> Result<(), RunError> {
    // The last stage is dear, so none goes on to it that would be turned down afterwards.
    let is_last = seeds == trials.all_seeds() && allowance < usize::MAX;
    let rigour = if is_last { Rigour::Choosing } else { Rigour::Screening };
    let (mut chosen, mut cost) = (Vec::new(), 0);
    for &point in field {
        let more = seeds.saturating_sub(trials.seeds_of(point));
        if cost + more > allowance && chosen.len() >= 2 {
            break;
        }
        if trials.holds(point, rigour)? {
            chosen.push(point);
            cost += more;
        }
    }
    trials.extend(if chosen.is_empty() { &field[..1] } else { &chosen }, seeds)
}

struct Score {
    point: usize,
    objective: f64,
    excess: f64,
}

/// Each point's score. Points with fewer changes come first, so they win ties.
fn scores(trials: &Trials<'_>, seeds: usize) -> Vec<Score> {
    let points = trials.points_with(seeds).sorted_by_key(|&it| trials.tuning.space.changes(it));
    let score = |point| Score {
        point,
        objective: trials.mean(point, Goal::OBJECTIVE, seeds),
        excess: trials.excess(point, seeds, 0.0),
    };
    points.map(score).collect()
}

fn sorted(scores: &[Score], key: impl Fn(&Score) -> [f64; 2]) -> impl Iterator<Item = usize> {
    // The figures are never negative, so their bits sort as they do.
    let by_key = scores.iter().sorted_by_cached_key(|score| key(score).map(f64::to_bits));
    by_key.map(|score| score.point)
}

/// Interleaves a strict ranking and a lenient one, because a few seeds can misjudge limits either
/// way. A point with exactly the results of a better one comes last, since running it adds nothing.
fn ranking(trials: &Trials<'_>, seeds: usize) -> Vec<usize> {
    let scores = scores(trials, seeds);
    let strict = sorted(&scores, |it| [it.excess, it.objective]);
    let lenient = sorted(&scores, |it| [it.objective * (1.0 + PENALTY * it.excess), it.excess]);
    let ranking = strict.interleave(lenient).unique().collect_vec();
    let means = |&&point: &&usize| {
        let metrics = 0..trials.tuning.goal.metrics.len();
        metrics.map(|metric| trials.mean(point, metric, seeds).to_bits()).collect_vec()
    };
    ranking.iter().unique_by(means).chain(&ranking).unique().copied().collect()
}

/// The best that gets through the ordinary days comes first, if any does.
fn finalists(trials: &mut Trials<'_>) -> Result<Vec<usize>, RunError> {
    let (space, all) = (&trials.tuning.space, trials.all_seeds());
    let handicapped = |it: &Score| {
        let is_close = trials.excess(it.point, all, SAFE_MARGIN) > 0.0;
        let handicaps = space.changes(it.point) + usize::from(is_close);
        [it.excess, it.objective * (1.0 + SLIGHT * handicaps as f64)]
    };
    let scores = scores(trials, all);
    let mut points =
        sorted(&scores, handicapped).filter(|&point| point != space.current).collect_vec();
    for place in 0..points.len() {
        if trials.holds(points[place], Rigour::Choosing)? {
            points.drain(..place);
            break;
        }
    }
    Ok(points)
}

/// Lets the winner's changes be undone one at a time, so that none is advised that does nothing.
fn simplify(trials: &mut Trials<'_>) -> Result<Vec<usize>, RunError> {
    let (space, all) = (&trials.tuning.space, trials.all_seeds());
    let some = (all / 4).max(FEWEST_SEEDS).min(all);
    for axis in 0..space.grid.axes().len() {
        let winner = finalists(trials)?[0];
        let Some(simpler) = space.undone(winner, axis) else { continue };
        trials.extend(&[simpler], some)?;
        let [own, best] = [simpler, winner].map(|it| trials.mean(it, Goal::OBJECTIVE, some));
        if own <= best * (1.0 + SLIGHT) && trials.excess(simpler, some, -1.0) == 0.0 {
            trials.extend(&[simpler], all)?;
        }
    }
    finalists(trials)
}

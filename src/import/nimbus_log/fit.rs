//! How well a cause explains a log, and at what packet loss, found by simulation.
//!
//! Every level of loss is tried, since the counts rise with the loss and then fall again.

use std::cmp::Reverse;

use itertools::Itertools;

use super::counts::Counts;
use super::scale_model;
use crate::experiment::{guard, parallel};
use crate::scenario::{Effect, Range, Setup, Share};
use crate::sim::Span;

/// The levels of loss that are tried are the multiples of `1 / LEVELS`.
pub(super) const LEVELS: usize = 20;
/// The runs at each level. A further run falls within the range of 39 with a probability of 95%.
pub(super) const SEEDS: u64 = 39;
/// The runs after which a level that is far off, or a replay, is given up.
pub(super) const FIRST_SEEDS: u64 = 9;
/// The time to simulate, summed over suspects. More would sharpen the answer little.
const BUDGET: Span = Span::from_secs(2 * 3600);
const SHORTEST: Span = Span::from_secs(900);

pub(super) struct Fit {
    pub loss: Range<Share>,
    /// How far the log's counts lie outside the simulated ones at the best level; 0 if it fits.
    pub miss: usize,
    /// Levels apart from `loss` that would explain the log's counts too.
    pub others: Vec<Share>,
}

/// How far a log's counts lie outside those of some runs.
#[derive(Clone, Copy, PartialEq)]
struct Distance {
    counts: usize,
    /// The distance in late reassignments. It only breaks ties between levels that are far apart.
    timing: usize,
}

impl Distance {
    const NONE: Self = Self { counts: 0, timing: 0 };

    fn of(logged: Counts, runs: &[Counts]) -> Self {
        let counts = logged.gaps(runs).iter().map(|gap| gap.outside).sum();
        Self { counts, timing: logged.late_gap(runs).outside }
    }
}

/// How much of an incident's beginning the fit should look at.
pub(super) fn window(suspects: usize) -> Span {
    (BUDGET / suspects.max(1) as i64).max(SHORTEST)
}

fn level(index: usize) -> Share {
    Share((index + 1) as f64 / LEVELS as f64)
}

/// How far `logged` lies outside the runs of a cause that has no level to find; 0 if it fits.
pub(super) fn replay(setup: &Setup, logged: Counts, progress: &dyn Fn()) -> Result<usize, String> {
    let (setup, mut runs) = (scale_model::without_traffic(setup.clone()), Vec::new());
    for seed in 1..=FIRST_SEEDS {
        let run = guard(|| Counts::simulated(&setup, seed));
        runs.push(run.map_err(|what| format!("{what}, on seed {seed}"))?);
        progress();
        if logged.replay_miss(&runs) == 0 {
            break;
        }
    }
    Ok(logged.replay_miss(&runs))
}

/// The first fault of `setup` is the loss, and it ends where `logged` does. `progress` is called
/// for each run that is made or spared. An error is a broken invariant.
pub(super) fn fit(
    setup: &Setup,
    logged: Counts,
    progress: &(dyn Fn() + Sync),
) -> Result<Fit, String> {
    // Each seed has its own model, so the spread of the runs takes in the error of sampling.
    let (models, share) = scale_model::models(setup, SEEDS)?;
    let logged = logged.scaled(share);
    let levels = (0..LEVELS).map(level).collect_vec();
    let runs = parallel::try_map(&levels, |&loss| runs_at(loss, &models, logged, progress))?;
    Ok(choose(&distances(logged, &runs)))
}

/// The runs at one level of loss. They stop once the log's counts lie among theirs, or further
/// outside than more runs would reach.
fn runs_at(
    loss: Share,
    models: &[Setup],
    logged: Counts,
    progress: &(dyn Fn() + Sync),
) -> Result<Vec<Counts>, String> {
    let mut runs = Vec::new();
    for (seed, mut model) in (1..=SEEDS).zip(models.iter().cycle().cloned()) {
        model.faults[0].effect =
            Effect::Loss { outbound: Range::fixed(loss.0), inbound: None, burst: None };
        let run = guard(|| Counts::simulated(&model, seed));
        runs.push(run.map_err(|what| format!("{what}, on seed {seed} at a loss of {loss}"))?);
        progress();
        let is_far = logged.gaps(&runs).iter().any(|gap| gap.outside > 2 * gap.spread + 4);
        if Distance::of(logged, &runs) == Distance::NONE || (is_far && seed >= FIRST_SEEDS) {
            (seed..SEEDS).for_each(|_| progress());
            break;
        }
    }
    Ok(runs)
}

/// The distance at each level. A count can rise so steeply that the log's lies between those of two
/// neighbouring levels, and then both fit.
fn distances(logged: Counts, runs: &[Vec<Counts>]) -> Vec<Distance> {
    let mut distances = runs.iter().map(|runs| Distance::of(logged, runs)).collect_vec();
    for (low, high) in (0..runs.len()).tuple_windows() {
        let together = Distance::of(logged, &runs[low..=high].concat());
        let mut gaps = logged.gaps(&runs[low]).into_iter().zip(logged.gaps(&runs[high]));
        if together.counts == 0 && gaps.any(|(a, b)| a.outside > 0 && b.outside > 0) {
            distances[low..=high].fill(together);
        }
    }
    distances
}

fn choose(distances: &[Distance]) -> Fit {
    let best = (0..LEVELS).min_set_by_key(|&index| distances[index].counts);
    let timing = |stretch: &[usize]| stretch.iter().map(|&index| distances[index].timing).min();
    // Chance can make one level in a good stretch miss.
    let stretch = best
        .chunk_by(|a, b| b - a <= 2)
        .max_by_key(|stretch| (Reverse(timing(stretch)), stretch.len()))
        .expect("some level misses least");
    // The true bounds lie somewhere before the next level on each side, so round outwards.
    let low = stretch[0].saturating_sub(1);
    let high = (stretch[stretch.len() - 1] + 1).min(LEVELS - 1);
    Fit {
        loss: Range { low: level(low), high: level(high) },
        miss: distances[stretch[0]].counts,
        others: best.iter().filter(|index| !stretch.contains(index)).copied().map(level).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Scenario;
    use crate::sim::NodeId;

    #[test]
    fn a_run_that_breaks_ends_the_fit_with_its_seed_and_level() {
        let text = "duration: 1h\ncluster: { nodes: 2 }\njobs: [{ name: a, workers: 1 }]
faults: [{ at: 1m, nodes: node-1, loss: 100% }]";
        let mut setup = Scenario::from_text("broken", text).unwrap().base;
        let logged = Counts::simulated(&setup, 1).unwrap();
        setup.jobs[0].placement = vec![NodeId(2)];
        let error = fit(&setup, logged, &|| ()).err().unwrap();
        assert!(error.ends_with("on seed 1 at a loss of 5%"), "{error}");
    }
}

//! The packet loss that would explain a log, found by simulating each level of it.
//!
//! Every level is tried, since the counts rise with the loss and then fall again.

use itertools::Itertools;
use rayon::prelude::*;

use super::entry::{Entry, Kind};
use super::scale_model;
use crate::experiment::guard;
use crate::scenario::{Effect, Range, Setup, Share};
use crate::sim::Span;
use crate::world::{Metric, Simulation};

/// The levels tried are the multiples of one in this many.
pub(super) const LEVELS: u32 = 20;
/// One more run falls between the least and the greatest of this many, 95 times in 100.
pub(super) const SEEDS: u64 = 39;
/// The runs after which a level that is far off is given up.
const FIRST_SEEDS: u64 = 9;
/// The time to simulate, summed over suspects. More would sharpen the answer little.
const BUDGET: Span = Span::from_secs(2 * 3600);
const SHORTEST: Span = Span::from_secs(900);

/// What a log and a run are compared on.
#[derive(Clone, Copy)]
pub(super) struct Counts {
    pub reassignments: usize,
    pub bans: usize,
    /// A log shows only some, so its count is a floor.
    pub absences: usize,
}

impl Counts {
    pub fn logged(entries: &[Entry]) -> Self {
        let count = |kind| entries.iter().filter(|entry| entry.kind == kind).count();
        Self {
            reassignments: count(Kind::WorkerReassigned),
            bans: count(Kind::Banned),
            absences: count(Kind::SupervisorAbsent),
        }
    }

    fn simulated(setup: &Setup, loss: Share, seed: u64) -> Result<Self, String> {
        let mut setup = setup.clone();
        setup.faults[0].effect =
            Effect::Loss { outbound: Range::fixed(loss.0), inbound: None, burst: None };
        let outcome = guard(|| Simulation::new(&setup, seed).run())
            .map_err(|what| format!("{what}, on seed {seed} at a loss of {loss}"))?;
        let count = |metric| outcome.get(metric).map_or(0, |found| found.value as usize);
        Ok(Self {
            reassignments: count(Metric::Reassignments),
            bans: count(Metric::Bans),
            absences: count(Metric::SupervisorExpiries),
        })
    }

    fn scaled(self, share: f64) -> Self {
        let [reassignments, bans, absences] = [self.reassignments, self.bans, self.absences]
            .map(|count| (count as f64 * share).round() as usize);
        Self { reassignments, bans, absences }
    }

    /// For each count, how far it lies outside those of `runs`, and how far apart these are.
    fn gaps(self, runs: &[Self]) -> [(usize, usize); 3] {
        let gap = |of: fn(&Self) -> usize, is_complete: bool| {
            let (least, most) = runs.iter().map(of).minmax().into_option().unwrap_or_default();
            let below = if is_complete { least.saturating_sub(of(&self)) } else { 0 };
            (below + of(&self).saturating_sub(most), most - least)
        };
        [gap(|it| it.reassignments, true), gap(|it| it.bans, true), gap(|it| it.absences, false)]
    }
}

pub(super) struct Fit {
    pub loss: Range<Share>,
    /// Whether the log's counts lie within the simulated ones inside `loss`. If not, they come
    /// nearest there.
    pub explains: bool,
    /// Levels apart from `loss` that would explain the log too.
    pub others: Vec<Share>,
}

/// How much of an incident's beginning the fit should look at.
pub(super) fn window(suspects: usize) -> Span {
    (BUDGET / suspects.max(1) as i64).max(SHORTEST)
}

/// `setup` has the incident's one fault, and ends where `logged` does. `progress` is called for each
/// run that is made or spared. An error is a broken invariant.
pub(super) fn fit(
    setup: &Setup,
    logged: Counts,
    progress: &(dyn Fn() + Sync),
) -> Result<Fit, String> {
    // Each seed has its own model, so the spread of the runs takes in the error of sampling.
    let (models, share) = scale_model::models(setup, SEEDS)?;
    let logged = logged.scaled(share);
    let level = |step: u32| Share(f64::from(step) / f64::from(LEVELS));
    let misses: Vec<_> = (1..=LEVELS)
        .into_par_iter()
        .map(|step| miss(&models, level(step), logged, progress))
        .collect();
    let misses: Vec<usize> = misses.into_iter().try_collect()?;
    let best = (1..=LEVELS).min_set_by_key(|&step| misses[step as usize - 1]);
    // Chance can make one level in a good stretch miss.
    let stretch = best
        .chunk_by(|a, b| b - a <= 2)
        .max_by_key(|stretch| stretch.len())
        .expect("some level misses least");
    // The true bounds lie somewhere before the next level on each side, so round outwards.
    let (low, high) = ((stretch[0] - 1).max(1), (stretch[stretch.len() - 1] + 1).min(LEVELS));
    Ok(Fit {
        loss: Range { low: level(low), high: level(high) },
        explains: misses.contains(&0),
        others: best
            .iter()
            .filter(|step| !stretch.contains(step))
            .map(|&step| level(step))
            .collect(),
    })
}

/// How far the log's counts lie outside those simulated at one level of loss. It stops once they
/// lie inside, or further outside than more runs would reach.
fn miss(
    models: &[Setup],
    loss: Share,
    logged: Counts,
    progress: &(dyn Fn() + Sync),
) -> Result<usize, String> {
    let (mut runs, mut miss) = (Vec::new(), 0);
    for (seed, model) in (1..=SEEDS).zip(models.iter().cycle()) {
        runs.push(Counts::simulated(model, loss, seed)?);
        progress();
        let gaps = logged.gaps(&runs);
        miss = gaps.iter().map(|(outside, _)| outside).sum();
        let is_far = gaps.iter().any(|&(outside, spread)| outside > 2 * spread + 4);
        if miss == 0 || (is_far && seed >= FIRST_SEEDS) {
            (seed..SEEDS).for_each(|_| progress());
            break;
        }
    }
    Ok(miss)
}

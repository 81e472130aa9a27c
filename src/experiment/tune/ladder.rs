//! The steps of advice after the blacklist's: the timeouts, and then a health check.
//!
//! Their settings are too many for a grid, so each step starts from the last one's advice, and changes
//! one key at a time for as long as that pays.

use itertools::Itertools;
use strum::{IntoStaticStr, VariantArray};

use super::answer::is_gain;
use super::days::{DayResult, Rigour};
use super::settings::TimingKey;
use super::trials::Trials;
use super::{Goal, Settings};
use crate::experiment::{Difference, RunError, Seeds};
use crate::scenario::{HealthCheck, Setup, Share};
use crate::world::Metric;

/// The blocks of seeds that the blacklist's step may use, and that each later search may.
const BLOCKS: usize = 4;
const PASSES: usize = 2;
/// A change must gain this share of the objective on the few seeds of the search.
const WORTH_IT: f64 = 0.03;
/// The most seeds that confirm and judge a later step.
const MOST_SEEDS: usize = 40;
/// The first of these that gets through the ordinary days is used. The lowest notices 15% loss each way
/// at once. A lower one would stop every node at a loss everywhere that jobs hardly feel.
const THRESHOLDS: [f64; 3] = [0.2, 0.3, 0.4];
/// It takes two seconds, which leaves Storm's five to spare.
const PROBES: u32 = 100;

/// How far advice goes. Each step includes the earlier ones.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    IntoStaticStr,
    VariantArray,
    serde::Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum StepName {
    /// The blacklist's keys.
    Blacklist,
    /// Those, and the session, task and launch timeouts and the length of a round.
    Timeouts,
    /// Those, and a health check.
    HealthCheck,
}

/// One step of advice, against the current settings on seeds that had no part in choosing it.
#[derive(Clone, Debug)]
pub struct Step {
    /// Which step it is.
    pub name: StepName,
    /// Whether it changes anything. One that gains nothing repeats the step before.
    pub is_new: bool,
    /// The change in the objective over the given scenarios, without the assumed ones.
    pub gain: Difference,
    /// The change in the weighted total of the objective, and then of each other metric measured.
    pub totals: Vec<(Metric, Difference)>,
    /// Each ordinary day.
    pub days: Vec<DayResult>,
    /// The seeds of these figures. The ordinary days ran on the first few.
    pub seeds: Seeds,
    pub(crate) settings: Settings,
}

impl Step {
    /// `setup` with this step's settings.
    pub fn apply(&self, setup: &Setup) -> Setup {
        self.settings.over(setup)
    }

    /// The ordinary day that comes nearest to a limit.
    pub fn worst_day(&self) -> Option<&DayResult> {
        self.days.iter().min_by(|a, b| b.used.total_cmp(&a.used))
    }

    pub(super) fn measure(
        name: StepName,
        fresh: &mut Trials<'_>,
        point: usize,
    ) -> Result<Self, RunError> {
        let (current, all) = (fresh.tuning.space.current, fresh.all_seeds());
        let totals = fresh.tuning.goal.metrics.iter().enumerate();
        let settings = fresh.settings(point);
        Ok(Self {
            name,
            is_new: point != current,
            gain: Difference::paired(&fresh.given(current, all), &fresh.given(point, all)),
            totals: totals
                .map(|(index, &metric)| (metric, fresh.compare(current, point, index)))
                .collect(),
            days: fresh.days.results(&settings)?,
            seeds: fresh.seeds,
            settings,
        })
    }
}

/// `first`, and the steps after it up to `last`.
pub(super) fn climb(
    search: &mut Trials<'_>,
    first: Step,
    last: StepName,
) -> Result<Vec<Step>, RunError> {
    let mut steps = vec![first];
    for (number, &name) in StepName::VARIANTS.iter().enumerate().skip(1).take(last as usize) {
        let before = &steps[number - 1];
        let mut judged = None;
        for (attempt, start) in starts(search, name, &before.settings).into_iter().enumerate() {
            let start = match name {
                StepName::HealthCheck => with_health_check(search, &start)?,
                _ => Some(start),
            };
            let Some(start) = start else { continue };
            let path = descend(search, start)?;
            judged = judge(search, name, &before.settings, &path, BLOCKS * (number + attempt))?;
            if judged.is_some() {
                break;
            }
        }
        steps.push(judged.unwrap_or_else(|| Step { name, is_new: false, ..before.clone() }));
    }
    Ok(steps)
}

/// The earlier steps can use up a limit that a health check would spend better. So if it fails on top
/// of them, it is tried without their blacklist, and then alone.
fn starts(search: &Trials<'_>, name: StepName, before: &Settings) -> Vec<Settings> {
    let current = search.settings(search.tuning.space.current);
    let timeouts = Settings { timeouts: before.timeouts.clone(), ..current.clone() };
    let count = if name == StepName::HealthCheck { 3 } else { 1 };
    [before.clone(), timeouts, current].into_iter().take(count).dedup().collect()
}

fn with_health_check(
    search: &mut Trials<'_>,
    before: &Settings,
) -> Result<Option<Settings>, RunError> {
    for loss in THRESHOLDS.map(Share) {
        let check =
            HealthCheck { loss, probes: PROBES, skip_silent: true, ..HealthCheck::default() };
        let settings = Settings { health_check: Some(check), ..before.clone() };
        if search.days.hold(&settings, Rigour::Choosing)? {
            return Ok(Some(settings));
        }
    }
    Ok(None)
}

/// The settings that it went through, from `start` on. All after that get through the ordinary days.
fn descend(search: &mut Trials<'_>, start: Settings) -> Result<Vec<usize>, RunError> {
    let seeds = (search.all_seeds() / 8).max(8).min(search.all_seeds());
    let keys = TimingKey::VARIANTS.len() + search.tuning.space.grid.axes().len();
    let mut path = vec![search.add(start)];
    let mut unchanged = 0;
    for key in (0..keys).cycle().take(PASSES * keys) {
        let here = path[path.len() - 1];
        let mut options = Vec::new();
        for settings in alternatives(search, &search.settings(here), key) {
            if search.days.hold(&settings, Rigour::Screening)? {
                options.push(search.add(settings));
            }
        }
        search.extend(&[&options[..], &[here]].concat(), seeds)?;
        // So few seeds can put settings that are at a limit just over it. That is no reason to move.
        let is_over = search.excess(here, seeds, -1.0) > 0.0;
        let by_chance = if is_over { 0.0 } else { search.excess(here, seeds, 0.0) + WORTH_IT };
        let score = |point| {
            (
                (search.excess(point, seeds, 0.0) - by_chance).max(0.0),
                search.mean(point, Goal::OBJECTIVE, seeds),
            )
        };
        let (excess, objective) = score(here);
        let scored = options.into_iter().map(|point| (score(point), point));
        let better = scored.filter(|(it, _)| {
            it.0 < excess * (1.0 - WORTH_IT)
                || it.0 <= excess && it.1 < objective * (1.0 - WORTH_IT)
        });
        unchanged += 1;
        // The figures are never negative, so their bits sort as they do.
        for (_, point) in better.sorted_by_key(|(it, _)| [it.0, it.1].map(f64::to_bits)) {
            if search.days.hold(&search.settings(point), Rigour::Choosing)? {
                path.push(point);
                unchanged = 1;
                break;
            }
        }
        if unchanged == keys {
            break;
        }
    }
    Ok(path)
}

/// `settings` with other values for one key: a timeout, or else an axis of the blacklist's grid.
fn alternatives(search: &Trials<'_>, settings: &Settings, key: usize) -> Vec<Settings> {
    let (space, setup) = (&search.tuning.space, &search.cases[0].setup);
    let all = match TimingKey::VARIANTS.get(key) {
        Some(&timeout) => {
            let current = *timeout.of(&mut setup.timing.clone());
            let with = |value| {
                let mut other = settings.clone();
                other.timeouts.insert(timeout, value);
                other.timeouts.retain(|&key, value| key != timeout || *value != current);
                other
            };
            timeout.values(setup).map(with).collect_vec()
        }
        None => {
            let point = space.points().find(|&point| *space.blacklist(point) == settings.blacklist);
            let axis = key - TimingKey::VARIANTS.len();
            let near = point.into_iter().cartesian_product([-1, 1]);
            let near =
                near.flat_map(|(point, step)| space.ray(point, axis, step).step_by(2).take(2));
            near.map(|point| Settings {
                blacklist: space.blacklist(point).clone(),
                ..settings.clone()
            })
            .collect()
        }
    };
    all.into_iter().filter(|other| other != settings).collect()
}

/// Takes the last settings of `path` that keep every limit on fresh seeds, and clearly beat `before`.
/// Each try has seeds of its own, so that luck cannot choose the winner.
fn judge(
    search: &mut Trials<'_>,
    name: StepName,
    before: &Settings,
    path: &[usize],
    first_block: usize,
) -> Result<Option<Step>, RunError> {
    let (all, count) = (search.all_seeds(), search.all_seeds().min(MOST_SEEDS));
    let candidates =
        path.iter().rev().map(|&point| search.settings(point)).filter(|it| it != before);
    for (block, settings) in (first_block..first_block + BLOCKS).zip(candidates.collect_vec()) {
        let seeds = Seeds { first: search.seeds.nth(all * block), count: count as u32 };
        let mut fresh = search.on(seeds);
        let [before, point] = [before.clone(), settings].map(|it| fresh.add(it));
        fresh.extend(&[before, point], count)?;
        let in_incidents =
            Difference::paired(&fresh.given(before, count), &fresh.given(point, count));
        if is_gain(&in_incidents)
            && is_gain(&fresh.compare(before, point, Goal::OBJECTIVE))
            && fresh.keeps_limits(point, Rigour::Judging)?
        {
            return Step::measure(name, &mut fresh, point).map(Some);
        }
    }
    Ok(None)
}

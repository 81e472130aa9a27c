//! What a search found, measured on seeds that had no part in it.

use itertools::Itertools;

use super::days::Rigour;
use super::trials::Trials;
use super::{Goal, Origin, Reach, Step, StepName, Suite};
use crate::experiment::{Difference, Grid, RunError, Seeds};
use crate::scenario::Blacklist;
use crate::world::Metric;

/// About how many times the search's seeds it takes to judge its result.
pub(super) const USUAL_COST: usize = 9;
/// How many finalists may fail their limits on fresh seeds before the search gives up.
const ATTEMPTS: usize = 3;
/// A smaller gain is not worth a change, however sure.
const LEAST_GAIN: f64 = 0.01;
/// How many points of the search's rough front are measured again.
const FRONT_POINTS: usize = 6;

/// What to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Other settings keep the limits, and are clearly better or the current ones do not keep them.
    Change,
    /// The current settings keep the limits, and nothing that does is clearly better.
    Keep,
    /// No setting that was tried keeps the limits, the current ones included.
    LimitsUnmet,
}

/// The challenger against the current settings, for each of the goal's metrics.
type Comparison = Vec<Difference>;

/// One setting, with its mean total of each of the goal's metrics.
#[derive(Clone, Debug)]
pub(crate) struct Measured {
    pub blacklist: Blacklist,
    /// The setting's value on each axis; empty for current settings that are off the grid.
    pub values: Vec<String>,
    pub means: Vec<f64>,
    /// For each mean, whether it counts unfinished runs at their horizon.
    pub capped: Vec<bool>,
    pub seeds: usize,
    /// Whether no other is at least as good in both the objective and the cost, and better in one.
    pub on_front: bool,
}

/// How the challenger compares with the current settings in one scenario of the suite.
#[derive(Clone, Debug, PartialEq)]
pub struct ScenarioResult {
    /// The scenario's name.
    pub name: String,
    /// What its metrics are multiplied by in the totals.
    pub weight: f64,
    /// Whether the [`Assumptions`](super::Assumptions) added it to the suite.
    pub assumed: bool,
    /// The unweighted change in each metric of [`Answer::totals`].
    pub changes: Vec<(Metric, Difference)>,
}

impl ScenarioResult {
    /// The change in one metric, if the search measured that metric.
    pub fn change(&self, metric: Metric) -> Option<Difference> {
        self.changes.iter().find_map(|&(own, change)| (own == metric).then_some(change))
    }
}

/// What a search found.
///
/// In each [`Difference`], `before` is the current settings and `after` the challenger, both on
/// [`Self::fresh_seeds`].
#[derive(Clone, Debug)]
pub struct Answer {
    /// What to do.
    pub verdict: Verdict,
    /// The settings in force.
    pub current: Blacklist,
    /// The best other settings found, whether or not they are advised.
    pub challenger: Blacklist,
    /// The runs that the search took.
    pub search_runs: u64,
    /// All runs, with those that judged its result.
    pub runs: u64,
    /// The seeds that chose the challenger.
    pub search_seeds: Seeds,
    /// The seeds that measured the challenger, which had no part in choosing it.
    pub fresh_seeds: Seeds,
    /// The steps of advice, of which the first is the blacklist that the other fields describe.
    pub steps: Vec<Step>,
    pub(crate) reach: Option<Reach>,
    pub(crate) suite: Suite,
    pub(crate) goal: Goal,
    pub(crate) grid: Grid,
    /// How many settings could be run, and how many were.
    pub(crate) settings: usize,
    pub(crate) tried: usize,
    /// Finalists that kept the limits in the search, but not on fresh seeds.
    pub(crate) rejected: usize,
    /// How many settings broke an ordinary day in the search, and the day that most of them did.
    pub(crate) ruled_out: Option<(usize, String)>,
    pub(crate) challenger_keeps_limits: bool,
    pub(crate) totals: Comparison,
    /// A setting that is clearly better than kept ones, but is over a limit.
    pub(super) beyond_limits: Option<Comparison>,
    pub(super) by_case: Vec<Comparison>,
    /// The objective over the cases with loss, with that loss shifted by each share.
    pub(super) by_loss: Vec<(f64, Difference)>,
    /// For each axis, the values that do as well while the others stay as advised.
    pub(super) as_good: Vec<Vec<String>>,
    /// Every setting that was run on fresh seeds.
    pub(crate) measured: Vec<Measured>,
}

impl Answer {
    /// Settings do as well as the advised ones if their objective is higher by at most this share.
    pub(crate) const AS_GOOD: f64 = 0.05;

    /// The settings to use; `None` if none keeps the limits.
    pub fn recommended(&self) -> Option<&Blacklist> {
        match self.verdict {
            Verdict::Change => Some(&self.challenger),
            Verdict::Keep => Some(&self.current),
            Verdict::LimitsUnmet => None,
        }
    }

    /// The metric that the search minimised.
    pub fn objective(&self) -> Metric {
        self.goal.metrics[Goal::OBJECTIVE]
    }

    /// The change in the objective's weighted total. It is negative if the challenger is better.
    pub fn gain(&self) -> Difference {
        self.totals[Goal::OBJECTIVE]
    }

    /// The change in the weighted total of the objective, and then of each other metric measured.
    pub fn totals(&self) -> Vec<(Metric, Difference)> {
        self.by_metric(&self.totals)
    }

    /// The most that a metric's weighted total may be, if the metric has a limit.
    pub fn limit(&self, metric: Metric) -> Option<f64> {
        let index = self.goal.metrics.iter().position(|&own| own == metric)?;
        Some(self.goal.bounds[index]?.given(self.totals[index].before))
    }

    /// The changes in each scenario: first those given, in order, and then the assumed ones.
    pub fn scenarios(&self) -> impl Iterator<Item = ScenarioResult> {
        self.suite.cases.iter().zip(&self.by_case).map(|(case, changes)| ScenarioResult {
            name: case.name.clone(),
            weight: case.weight,
            assumed: case.origin != Origin::Given,
            changes: self.by_metric(changes),
        })
    }

    /// The scenario's name, the metric and the change where the challenger does most harm, if it
    /// does any that is clear. Harm to the objective comes before any other.
    pub fn hurts_most(&self) -> Option<(&str, Metric, Difference)> {
        self.goal.metrics.iter().enumerate().find_map(|(index, &metric)| {
            let cases = self.suite.cases.iter().zip(&self.by_case);
            let changes = cases.map(|(case, changes)| (case.name.as_str(), metric, changes[index]));
            let harms = changes.filter(|(.., change)| change.mean > 0.0 && change.is_clear());
            harms.max_by(|a, b| a.2.mean.total_cmp(&b.2.mean))
        })
    }

    /// Each shift of the packet loss, as a share, with the change in the objective over the
    /// scenarios with loss. It is empty unless the verdict is [`Verdict::Change`].
    pub fn gain_by_loss(&self) -> &[(f64, Difference)] {
        &self.by_loss
    }

    /// Each searched key, with the values that do as well as the recommended one while the other
    /// keys stay as recommended. It is empty if no settings on the grid are recommended.
    pub fn as_good(&self) -> impl Iterator<Item = (&str, &[String])> {
        let keys = self.grid.axes().iter().map(|axis| axis.key());
        keys.zip(self.as_good.iter().map(Vec::as_slice))
    }

    /// With [`Verdict::Keep`], the totals of other settings that are clearly better but break a
    /// limit, if there are any.
    pub fn beyond_limits(&self) -> Option<Vec<(Metric, Difference)>> {
        self.beyond_limits.as_ref().map(|totals| self.by_metric(totals))
    }

    fn by_metric(&self, changes: &Comparison) -> Vec<(Metric, Difference)> {
        self.goal.metrics.iter().copied().zip(changes.iter().copied()).collect()
    }
}

/// Takes the first finalist that keeps its limits on fresh seeds too. The order was fixed by the
/// search and each has seeds of its own, so that luck here cannot choose the winner.
pub(super) fn judge(search: &mut Trials<'_>, finalists: &[usize]) -> Result<Answer, RunError> {
    let (tuning, all) = (search.tuning, search.all_seeds());
    let (space, goal) = (&tuning.space, &tuning.goal);
    let mut rejected = 0;
    let (mut fresh, challenger, challenger_keeps_limits) = loop {
        let challenger = finalists[rejected];
        let seeds = Seeds { first: search.seeds.nth(all * (rejected + 1)), ..search.seeds };
        let mut fresh = search.on(seeds);
        fresh.extend(&[challenger], all)?;
        let searched = search.keeps_limits(challenger, Rigour::Choosing)?;
        let confirmed = fresh.keeps_limits(challenger, Rigour::Judging)?;
        rejected += usize::from(searched && !confirmed);
        let has_next = match finalists.get(rejected).filter(|_| !confirmed) {
            Some(&next) => search.keeps_limits(next, Rigour::Choosing)?,
            None => false,
        };
        if rejected == ATTEMPTS || !has_next {
            break (fresh, challenger, searched && confirmed);
        }
    };

    let metrics = || 0..goal.metrics.len();
    let totals = metrics().map(|metric| compare(&fresh, challenger, metric)).collect_vec();
    let in_case = |case, metric| {
        let [before, after] = [space.current, challenger].map(|it| fresh.in_case(it, case, metric));
        Difference::paired(&before, &after)
    };
    let by_case =
        (0..fresh.cases.len()).map(|case| metrics().map(|it| in_case(case, it)).collect());
    let by_case = by_case.collect();
    let is_better = is_gain(&totals[Goal::OBJECTIVE]);
    let (verdict, anchor) =
        match (challenger_keeps_limits, fresh.excess(space.current, all, 0.0) == 0.0) {
            (false, false) => (Verdict::LimitsUnmet, challenger),
            (true, current_keeps) if is_better || !current_keeps => (Verdict::Change, challenger),
            _ => (Verdict::Keep, space.current),
        };

    let advised = if verdict == Verdict::Change { challenger } else { space.current };
    let steps = vec![Step::measure(StepName::Blacklist, &mut fresh, advised)?];
    let some = (all / 3).max(all.min(10));
    let is_advice = verdict != Verdict::LimitsUnmet && space.is_on_grid(anchor);
    let axes = (0..space.grid.axes().len()).filter(|_| is_advice);
    let as_good = axes.map(|axis| as_good(&mut fresh, anchor, axis, some)).try_collect()?;
    let front = rough_front(search);
    fresh.extend(&front, some)?;
    let beyond_limits = match verdict {
        Verdict::Keep => beyond_limits(&mut fresh, [front[FRONT_POINTS - 1], challenger])?,
        _ => None,
    };
    Ok(Answer {
        verdict,
        current: space.blacklist(space.current).clone(),
        challenger: space.blacklist(challenger).clone(),
        steps,
        reach: None,
        search_runs: 0,
        runs: 0,
        suite: tuning.suite.clone(),
        goal: goal.clone(),
        grid: space.grid.clone(),
        settings: space.points().count(),
        tried: search.points_with(1).count(),
        search_seeds: search.seeds,
        fresh_seeds: fresh.seeds,
        rejected,
        ruled_out: search.days.ruled_out(),
        challenger_keeps_limits,
        totals,
        beyond_limits,
        by_case,
        by_loss: if verdict == Verdict::Change { by_loss(&fresh, challenger)? } else { Vec::new() },
        as_good,
        measured: measured(&fresh, anchor),
    })
}

pub(super) fn is_gain(change: &Difference) -> bool {
    change.is_clear() && change.mean <= -LEAST_GAIN * change.before
}

/// The first of these points that only a limit keeps from being advised.
fn beyond_limits(
    fresh: &mut Trials<'_>,
    points: [usize; 2],
) -> Result<Option<Comparison>, RunError> {
    let (all, metrics) = (fresh.all_seeds(), 0..fresh.tuning.goal.metrics.len());
    for point in points {
        fresh.extend(&[point], all)?;
        let totals = metrics.clone().map(|metric| compare(fresh, point, metric)).collect_vec();
        if is_gain(&totals[Goal::OBJECTIVE]) && fresh.excess(point, all, 0.0) > 0.0 {
            return Ok(Some(totals));
        }
    }
    Ok(None)
}

fn compare(trials: &Trials<'_>, challenger: usize, metric: usize) -> Difference {
    trials.compare(trials.tuning.space.current, challenger, metric)
}

fn by_loss(fresh: &Trials<'_>, challenger: usize) -> Result<Vec<(f64, Difference)>, RunError> {
    let size = fresh.tuning.suite.assumptions.loss_shift.0;
    let seeds =
        Seeds { count: (fresh.seeds.count / 2).max(fresh.seeds.count.min(20)), ..fresh.seeds };
    let mut changes = Vec::new();
    for shift in [-size, size] {
        let cases =
            fresh.cases.iter().filter_map(|case| case.with_loss_shifted(shift)).collect_vec();
        if size > 0.0 && !cases.is_empty() {
            let mut trials = fresh.over(&cases, seeds);
            trials.extend(&[challenger], seeds.count as usize)?;
            changes.push((shift, compare(&trials, challenger, Goal::OBJECTIVE)));
        }
    }
    Ok(changes)
}

/// Walks from `anchor` along an axis, both ways, for as long as the settings do as well.
fn as_good(
    fresh: &mut Trials<'_>,
    anchor: usize,
    axis: usize,
    seeds: usize,
) -> Result<Vec<String>, RunError> {
    let (space, goal, all) = (&fresh.tuning.space, &fresh.tuning.goal, fresh.all_seeds());
    let limit = |(metric, bound): (usize, super::Bound)| {
        (metric, bound.given(fresh.mean(space.current, metric, all)))
    };
    let near = fresh.mean(anchor, Goal::OBJECTIVE, all) * (1.0 + Answer::AS_GOOD);
    let bounds = goal.limits().map(limit).chain([(Goal::OBJECTIVE, near)]).collect_vec();
    let mut good = vec![anchor];
    for step in [-1, 1] {
        for point in space.ray(anchor, axis, step) {
            if !fresh.holds(point, Rigour::Screening)? {
                break;
            }
            fresh.extend(&[point], seeds)?;
            if bounds
                .iter()
                .any(|&(it, most)| fresh.projected(point, it, anchor) > most * (1.0 + 1e-9))
            {
                break;
            }
            good.push(point);
        }
    }
    let value = |point| space.grid.axes()[axis].values()[space.grid.position(point, axis)].clone();
    Ok(good.into_iter().sorted().map(value).collect())
}

/// The points that no other beats in both the objective and the cost, cheapest first.
fn front(trials: &Trials<'_>, anchor: usize) -> Vec<usize> {
    let figures =
        |point| [Goal::COST, Goal::OBJECTIVE].map(|it| trials.projected(point, it, anchor));
    let points = trials.points_with(1).map(|point| (figures(point), point));
    let by_cost =
        points.sorted_by_key(|&(figures, point)| (figures.map(f64::to_bits), point != anchor));
    let mut least = f64::INFINITY;
    let improves = |&([_, objective], _): &([f64; 2], usize)| {
        let improves = objective < least;
        least = least.min(objective);
        improves
    };
    by_cost.filter(improves).map(|(_, point)| point).collect()
}

/// A few points from end to end of the front as the search saw it.
fn rough_front(search: &Trials<'_>) -> Vec<usize> {
    let front = front(search, search.tuning.space.current);
    (0..FRONT_POINTS).map(|step| front[step * (front.len() - 1) / (FRONT_POINTS - 1)]).collect()
}

fn measured(fresh: &Trials<'_>, anchor: usize) -> Vec<Measured> {
    let (space, front) = (&fresh.tuning.space, front(fresh, anchor));
    let measured = |point| Measured {
        blacklist: space.blacklist(point).clone(),
        values: space
            .grid
            .values(point)
            .filter(|_| space.is_on_grid(point))
            .map(str::to_owned)
            .collect(),
        means: (0..fresh.tuning.goal.metrics.len())
            .map(|it| fresh.projected(point, it, anchor))
            .collect(),
        capped: (0..fresh.tuning.goal.metrics.len())
            .map(|it| fresh.totals(point, it, fresh.seeds_of(point)).censored() > 0)
            .collect(),
        seeds: fresh.seeds_of(point),
        on_front: front.contains(&point),
    };
    let all = fresh.points_with(1).map(measured);
    all.sorted_by(|a, b| a.means[Goal::COST].total_cmp(&b.means[Goal::COST])).collect()
}

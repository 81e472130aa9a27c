//! Whether settings get through the ordinary days, each by itself, on one block of seeds.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};

use super::{Case, Origin, Runner, Settings, Suite};
use crate::experiment::interval::Estimate;
use crate::experiment::sample::steps;
use crate::experiment::{Difference, RunError, Sample, Seeds, ordinary, parallel};
use crate::scenario::Effect;
use crate::world::{Metric, Outcome, Reading};

/// How much evidence a judgement rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rigour {
    /// A few seeds, and the benefit of the doubt.
    Screening,
    /// Every seed, and a standard error to spare, so that fresh seeds will agree.
    Choosing,
    /// Every seed, and the means as they are.
    Judging,
}

/// How settings fare on one ordinary day, against the current ones.
#[derive(Clone, Debug)]
pub struct DayResult {
    /// The day's name.
    pub name: String,
    /// The change in downtime, in which each job counts by its `weight`.
    pub downtime: Difference,
    /// The change in the most supervisors banned at once.
    pub peak_banned: Difference,
    /// The larger of those two rises, as a share of what is allowed. Above 1 the limit is broken.
    pub used: f64,
}

#[derive(Clone, Copy, Debug)]
struct Run {
    downtime: f64,
    peak_banned: f64,
    /// No supervisor was absent and no worker died, so Storm's blacklist had nothing to count.
    had_no_strike: bool,
}

impl From<Outcome> for Run {
    fn from(outcome: Outcome) -> Self {
        use Metric::*;
        let value = |metric| outcome.get(metric).map_or(0.0, |reading| reading.value);
        let signs = [SupervisorExpiries, Reassignments, UnplacedTime, Bans];
        Self {
            downtime: value(WeightedDowntime),
            peak_banned: value(PeakBanned),
            had_no_strike: signs.into_iter().all(|metric| value(metric) == 0.0),
        }
    }
}

/// By day and seed.
type Runs = BTreeMap<(usize, usize), Run>;

pub(super) struct DayTrials<'a> {
    suite: &'a Suite,
    runner: &'a Runner<'a>,
    seeds: Seeds,
    /// The current settings come first.
    runs: Vec<(Settings, Runs)>,
    /// The day that last broke a limit comes first, since it is likely to do so again.
    order: Vec<usize>,
    /// For each of `runs` that was turned down, the day that did it.
    broken: BTreeMap<usize, usize>,
}

impl<'a> DayTrials<'a> {
    pub fn new(suite: &'a Suite, current: Settings, runner: &'a Runner<'a>, seeds: Seeds) -> Self {
        let seeds = Seeds { count: ordinary::seeds(&suite.cases[0].setup, seeds.count), ..seeds };
        let (runs, order) = (vec![(current, BTreeMap::new())], (0..suite.days.len()).collect());
        Self { suite, runner, seeds, runs, order, broken: BTreeMap::new() }
    }

    pub fn hold(&mut self, settings: &Settings, rigour: Rigour) -> Result<bool, RunError> {
        let all = self.seeds.count as usize;
        let (seeds, margin) = match rigour {
            Rigour::Screening => ((all / 4).max(2).min(all), -1.0),
            Rigour::Choosing if !self.hold(settings, Rigour::Screening)? => return Ok(false),
            Rigour::Choosing => (all, 1.0),
            Rigour::Judging => (all, 0.0),
        };
        let own = self.index_of(settings);
        // An incident at other traffic is dear and noisy, and is only asked not to get worse.
        let is_incident = |day: usize| self.suite.days[day].origin == Origin::OtherTraffic;
        let mut days = self.order.clone();
        days.retain(|&day| rigour != Rigour::Screening || !is_incident(day));
        let margins = (0..self.order.len())
            .map(|day| if is_incident(day) { 0.0 } else { margin })
            .collect_vec();
        let (first, rest) = days.split_at(days.len().min(1));
        for batch in [first, rest] {
            self.run(own, batch, seeds)?;
            let is_broken =
                |&&day: &&usize| self.result(own, day, seeds, margins[day]).used > 1.0 + 1e-9;
            if let Some(&broken) = batch.iter().find(is_broken) {
                self.broken.insert(own, broken);
                self.order.sort_by_key(|&day| day != broken);
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// How many settings have been turned down, and the day that did it most often.
    pub fn ruled_out(&self) -> Option<(usize, String)> {
        let (_, &day) = self.broken.values().sorted().dedup_with_count().max()?;
        Some((self.broken.len(), self.suite.days[day].name.clone()))
    }

    pub fn results(&mut self, settings: &Settings) -> Result<Vec<DayResult>, RunError> {
        let (own, seeds) = (self.index_of(settings), self.seeds.count as usize);
        let days = (0..self.order.len()).collect_vec();
        self.run(own, &days, seeds)?;
        Ok(days.into_iter().map(|day| self.result(own, day, seeds, 0.0)).collect())
    }

    fn index_of(&mut self, settings: &Settings) -> usize {
        self.runs.iter().position(|(known, _)| known == settings).unwrap_or_else(|| {
            self.runs.push((settings.clone(), BTreeMap::new()));
            self.runs.len() - 1
        })
    }

    fn run(&mut self, own: usize, days: &[usize], seeds: usize) -> Result<(), RunError> {
        for index in [0, own] {
            let (settings, known) = &self.runs[index];
            let wanted =
                iproduct!(days.iter().copied(), 0..seeds).filter(|key| !known.contains_key(key));
            let wanted = wanted.map(|key| (key, self.same_run(settings, key))).collect_vec();
            let (suite, runner, block) = (self.suite, self.runner, self.seeds);
            let runs = parallel::try_map(&wanted, |&((day, seed), same)| {
                same.map_or_else(
                    || runner(&suite.days[day], settings, block.nth(seed)).map(Run::from),
                    Ok,
                )
            })?;
            self.runs[index].1.extend(wanted.into_iter().map(|(key, _)| key).zip(runs));
        }
        Ok(())
    }

    /// A shortcut: a run without a strike is the same under all of Storm's blacklist settings.
    fn same_run(&self, settings: &Settings, key: (usize, usize)) -> Option<Run> {
        let is_plain =
            |it: &Settings| it.blacklist.strategy.is_storm() && !it.blacklist.send_failures;
        let loses_slots = |day: &Case| {
            day.setup.faults.iter().any(|it| matches!(it.effect, Effect::LoseSlots(_)))
        };
        if !is_plain(settings) || loses_slots(&self.suite.days[key.0]) {
            return None;
        }
        let alike = self.runs.iter().filter(|(it, _)| {
            is_plain(it)
                && (&it.timeouts, it.health_check) == (&settings.timeouts, settings.health_check)
        });
        alike.filter_map(|(_, runs)| runs.get(&key)).find(|run| run.had_no_strike).copied()
    }

    /// `margin` standard errors are added to each rise.
    fn result(&self, own: usize, day: usize, seeds: usize, margin: f64) -> DayResult {
        let compare = |of: fn(&Run) -> f64| {
            let sample = |index: usize| -> Sample {
                let runs = self.runs[index].1.range((day, 0)..(day, seeds));
                runs.map(|(_, run)| Reading { value: of(run), censored: false }).collect()
            };
            let (before, after) = (sample(0), sample(own));
            let error = Estimate::of(&steps(&before, &after)).map_or(0.0, |it| it.standard_error);
            let change = Difference::paired(&before, &after);
            (change, change.mean + margin * error)
        };
        let (case, limits) = (&self.suite.days[day], self.suite.assumptions.day_limits);
        let (downtime, longer) = compare(|run| run.downtime);
        let (peak_banned, more) = compare(|run| run.peak_banned);
        let bans = limits
            .banned_rise(peak_banned.before, &case.setup)
            .filter(|_| case.origin != Origin::OtherTraffic);
        let share = |rise: f64, allowed: f64| rise / allowed.max(1e-9);
        let used = share(longer, limits.downtime_rise(downtime.before))
            .max(bans.map_or(f64::MIN, |most| share(more, most)));
        DayResult { name: case.name.clone(), downtime, peak_banned, used }
    }
}

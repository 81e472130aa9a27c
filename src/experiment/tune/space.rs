//! The settings that a search chooses among.

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::json;

use super::TuneError;
use crate::experiment::{Axis, Grid};
use crate::scenario::format::{applies_to, blacklist_block, blacklist_value};
use crate::scenario::{Blacklist, Override, ScenarioError, Setup, Source, StrategyName, Timing};
use crate::sim::Span;

/// A search reads every point before it starts, so its grid is smaller than a sweep's.
const MOST_POINTS: usize = 100_000;

/// Stands for the file in a diagnostic about a combination of the axes' values.
pub const AXES_LABEL: &str = "the axes";

/// A strategy's own settings, and the values that are searched by default.
fn usual_axes(strategy: StrategyName) -> &'static [(&'static str, &'static str)] {
    match strategy {
        StrategyName::None => &[],
        StrategyName::Storm | StrategyName::ResourceAware => &[
            ("tolerance_count", "1,2,3,4,6,10"),
            ("tolerance_time", "1m,2m,5m,10m,20m,40m,1h,2h"),
            ("resume_time", "2m,5m,10m,15m,20m,25m,30m,35m,45m,1h,90m,2h,4h"),
            ("bad_slots", "ban_supervisor,ignore"),
        ],
        StrategyName::Backoff => &[
            ("backoff.strikes_in_a_row", "1,2,3,5"),
            ("backoff.base_time", "30s,2m,5m,10m,20m,30m,1h,2h"),
            ("backoff.max_time", "5m,30m,1h,2h,4h"),
            ("backoff.decay_every", "10s,5m,20m,1h"),
            ("backoff.max_banned", "10%,30%,50%,100%"),
        ],
        StrategyName::Damping => &[
            ("damping.suppress", "900,1500,2000,3000"),
            ("damping.reuse", "100,250,500,750"),
            ("damping.half_life", "2m,5m,10m,15m,20m,30m,45m,1h,2h"),
            ("damping.max_time", "30m,1h,2h,4h"),
        ],
        StrategyName::Oracle => {
            &[("oracle.delay", "0s,10s,30s,1m,2m,5m"), ("oracle.move_workers", "true,false")]
        }
        StrategyName::Adaptive => &[
            ("adaptive.trouble_time", "5m,10m,20m,40m,1h"),
            ("adaptive.memory_time", "1h,4h,12h"),
            ("adaptive.ban_time", "0s,5m,10m,30m"),
            ("adaptive.max_troubled", "30%,60%,90%"),
            ("adaptive.rack_hunch", "true,false"),
        ],
    }
}

/// Points are numbered as in the grid. Current settings that are not on it come after the last.
#[derive(Clone)]
pub(super) struct Space {
    pub grid: Grid,
    pub current: usize,
    /// Storm's default settings, if the current ones never ban and so waste nothing.
    pub reference: Option<Blacklist>,
    /// On each axis, the position of the value that the setting has now.
    home: Vec<Option<usize>>,
    /// `None` where a scenario would refuse the combination, or warn that it cannot work.
    blacklists: Vec<Option<Blacklist>>,
}

impl Space {
    pub fn new(
        setup: &Setup,
        strategy: Option<StrategyName>,
        given: &[Axis],
    ) -> Result<Self, TuneError> {
        let strategy = strategy.unwrap_or(match setup.blacklist.strategy {
            StrategyName::None => StrategyName::Storm,
            current => current,
        });
        if strategy == StrategyName::None {
            return Err(TuneError::NoBlacklist);
        }
        let start = Blacklist { strategy, ..setup.blacklist.clone() };
        let round = setup.timing.monitor_every;
        let grid = grid(&start, given, round)?;

        // The scenario loader knows which settings are valid, so each point is loaded as a
        // scenario.
        let bare = bare_scenario(&start, round)?;
        let load = |point| bare.load(&grid.settings(point).collect_vec());
        let sound =
            |point| Some(load(point).ok().filter(|it| it.warnings.is_empty())?.base.blacklist);
        let mut blacklists: Vec<_> = (0..grid.points()).into_par_iter().map(sound).collect();
        // A value that is invalid with every other value is an error, not just a poor combination.
        for (index, axis) in grid.axes().iter().enumerate().take(given.len()) {
            for position in 0..axis.values().len() {
                let point = |other| grid.moved(other, index, position);
                if (0..grid.points()).map(point).unique().all(|point| load(point).is_err()) {
                    load(point(0))?;
                }
            }
        }

        let blacklist = |settings: &[Override]| Some(bare.load(settings).ok()?.base.blacklist);
        let unchanged = blacklist(&[]);
        let home = |axis: &Axis| axis.settings().position(|it| blacklist(&[it]) == unchanged);
        let home = grid.axes().iter().map(home).collect();
        let on_grid = blacklists.iter().position(|it| it.as_ref() == Some(&setup.blacklist));
        let current = on_grid.unwrap_or(blacklists.len());
        blacklists.extend(on_grid.is_none().then(|| Some(setup.blacklist.clone())));
        let reference = never_bans(&setup.blacklist, round).then(|| stock(round));
        let space = Self { grid, current, reference, home, blacklists };
        if space.points().all(|point| point == current) {
            return Err(TuneError::NothingToSearch);
        }
        Ok(space)
    }

    /// One more than the last point.
    pub fn len(&self) -> usize {
        self.blacklists.len()
    }

    /// Every point that can be run, the current settings included.
    pub fn points(&self) -> impl Iterator<Item = usize> {
        self.blacklists.iter().positions(Option::is_some)
    }

    pub fn blacklist(&self, point: usize) -> &Blacklist {
        self.blacklists[point].as_ref().expect("only sound points are handed out")
    }

    /// The points from `point` outwards along an axis, up to the first that is not sound.
    pub fn ray(&self, point: usize, axis: usize, step: isize) -> impl Iterator<Item = usize> {
        let next = move |&from: &usize| {
            let position = self.grid.position(from, axis).checked_add_signed(step)?;
            self.grid.axes()[axis].values().get(position)?;
            Some(self.grid.moved(from, axis, position)).filter(|&to| self.blacklists[to].is_some())
        };
        std::iter::successors(self.is_on_grid(point).then_some(point), next).skip(1)
    }

    pub fn neighbours(&self, point: usize) -> impl Iterator<Item = usize> {
        let rays = (0..self.grid.axes().len()).cartesian_product([-1, 1]);
        rays.filter_map(move |(axis, step)| self.ray(point, axis, step).next())
    }

    pub fn is_on_grid(&self, point: usize) -> bool {
        point < self.grid.points()
    }

    /// `point` with its value on one axis put back to the current one, if that is another point.
    pub fn undone(&self, point: usize, axis: usize) -> Option<usize> {
        let position = self.home[axis].filter(|_| self.is_on_grid(point))?;
        let undone = self.grid.moved(point, axis, position);
        (undone != point && self.blacklists[undone].is_some()).then_some(undone)
    }

    /// In how many settings a point differs from the current one.
    pub fn changes(&self, point: usize) -> usize {
        (0..self.grid.axes().len()).filter_map(|axis| self.undone(point, axis)).count()
    }

    /// The longest time among the values searched.
    pub fn longest_time(&self) -> Span {
        let values = self.grid.axes().iter().flat_map(Axis::values);
        values.filter_map(|value| value.parse().ok()).max().unwrap_or_default()
    }
}

fn bare_scenario(blacklist: &Blacklist, round: Span) -> Result<Source, ScenarioError> {
    let bare = json!({
        "duration": "1h",
        "cluster": { "racks": 10, "nodes_per_rack": 10 },
        "blacklist": blacklist_block(blacklist),
        "timing": { "monitor_every": round.to_string() },
        "arms": { "only": {} },
    });
    Source::from_text(AXES_LABEL, &bare.to_string())
}

fn never_bans(blacklist: &Blacklist, round: Span) -> bool {
    let scenario = bare_scenario(blacklist, round).and_then(|bare| bare.load(&[]));
    blacklist.strategy == StrategyName::None
        || scenario.is_ok_and(|it| it.warnings.iter().any(|why| why.contains("can never ban")))
}

/// Storm's defaults. If rounds are so long that these could not ban either, the window holds as
/// many rounds as it does in a stock cluster.
fn stock(round: Span) -> Blacklist {
    let usual = Blacklist::default();
    if !never_bans(&usual, round) {
        return usual;
    }
    Blacklist {
        tolerance_time: round * (usual.tolerance_time / Timing::default().monitor_every),
        resume_time: usual.resume_time.max(round),
        ..usual
    }
}

fn grid(start: &Blacklist, given: &[Axis], round: Span) -> Result<Grid, TuneError> {
    if let Some(axis) = given.iter().find(|axis| !axis.scenario_key().starts_with("blacklist.")) {
        return Err(TuneError::NotBlacklistKey(axis.key().to_owned()));
    }
    let varies_strategy =
        given.iter().any(|it| it.scenario_key().eq_ignore_ascii_case("blacklist.strategy"));
    let is_idle =
        |axis: &&Axis| !varies_strategy && !applies_to(start.strategy, &axis.scenario_key());
    if let Some(axis) = given.iter().find(is_idle) {
        return Err(TuneError::UnusedKey { key: axis.key().to_owned(), strategy: start.strategy });
    }
    let usual = usual_axes(start.strategy).iter().map(|(key, values)| {
        let key = format!("blacklist.{key}");
        let current = blacklist_value(start, &key).expect("the strategy has its usual keys");
        usual_axis(&key, values, current, round)
    });
    let usual = usual.filter(|axis| given.iter().all(|own| own.scenario_key() != axis.key()));
    let grid = Grid::try_from(given.iter().cloned().chain(usual).collect_vec());
    grid.ok().filter(|grid| grid.points() <= MOST_POINTS).ok_or_else(|| {
        let message = format!("vary each key once, and keep the grid to {MOST_POINTS} points");
        TuneError::Refused(message)
    })
}

/// The usual values, with times in whole rounds, and the current value in its place among them.
fn usual_axis(key: &str, values: &str, current: String, round: Span) -> Axis {
    let in_rounds = |value: &str| match value.parse::<Span>() {
        Ok(time) => {
            let rounds = (time.seconds() / round.seconds()).ceil() as i64;
            // storm.yaml takes whole seconds.
            Span::from_seconds((round * rounds).seconds().ceil()).to_string()
        }
        Err(_) => value.to_owned(),
    };
    let size = |value: &String| {
        let number = value.trim_end_matches('%').parse();
        number.or_else(|_| value.parse().map(Span::seconds)).unwrap_or(0.0)
    };
    let values = values.split(',').map(in_rounds).chain([current]).unique();
    let values = values.sorted_by(|a, b| size(a).total_cmp(&size(b))).join(",");
    format!("{key}={values}").parse().expect("the usual values are valid")
}

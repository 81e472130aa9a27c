//! What a search minimises, and the limits that it must keep.

use std::str::FromStr;

use super::{Suite, TuneError};
use crate::experiment::parse_metric;
use crate::scenario::Blacklist;
use crate::sim::Span;
use crate::world::{Metric, Unit};

/// The most that a metric's weighted total may be: `wasted_capacity=1.25x` of what the current
/// settings give, `bans=20` or `exposure=3h` outright, or `exposure=none` to lift a default.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    metric: Metric,
    bound: Option<Bound>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bound {
    TimesCurrent(f64),
    Fixed(f64),
}

impl Bound {
    pub fn given(self, current: f64) -> f64 {
        match self {
            Self::TimesCurrent(factor) => factor * current,
            Self::Fixed(value) => value,
        }
    }
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase();
        let (name, value) = text.split_once(['<', '=']).ok_or(
            "write it as METRIC=BOUND, such as wasted_capacity=1.5x, bans=20 or exposure=none",
        )?;
        let metric = parse_metric(name.trim())?;
        let value = value.trim_start_matches('=').trim();
        let number = |text: &str| {
            let number = text.trim().parse().ok().filter(|number| (0.0..1e18).contains(number));
            number.ok_or(format!("`{text}` is not a number from 0 up"))
        };
        let bound = match value.strip_suffix('x') {
            _ if value == "none" => None,
            Some(factor) => Some(Bound::TimesCurrent(number(factor)?)),
            None if metric.unit() == Unit::Count => Some(Bound::Fixed(number(value)?)),
            None => {
                let time = value.parse::<Span>().map_err(|why| why + ", or a factor as in 1.5x")?;
                Some(Bound::Fixed(time.seconds()))
            }
        };
        Ok(Self { metric, bound })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Goal {
    /// The objective, then each other metric that is limited or shown.
    pub metrics: Vec<Metric>,
    /// By position in `metrics`.
    pub bounds: Vec<Option<Bound>>,
    /// The settings whose waste the default limit is a multiple of, if not the current ones.
    pub reference: Option<Blacklist>,
}

impl Goal {
    /// The objective's position in `metrics`.
    pub const OBJECTIVE: usize = 0;
    /// The position of the cost, which the Pareto chart plots against the objective.
    pub const COST: usize = 1;
    /// The default limit on wasted capacity, as a multiple.
    pub const USUAL_WASTE: f64 = 1.25;

    pub(super) fn new(
        objective: Metric,
        given: &[Limit],
        suite: &Suite,
        reference: Option<Blacklist>,
    ) -> Result<Self, TuneError> {
        let jobless = suite.cases.iter().find(|case| case.setup.jobs.is_empty());
        let mut chosen = given.iter().map(|limit| limit.metric).chain([objective]);
        let reference = reference.filter(|_| chosen.all(|metric| metric != Metric::WastedCapacity));
        let mut goal = Self { metrics: vec![objective], bounds: vec![None], reference };
        for (metric, factor) in [
            (Metric::Downtime, 1.0),
            (Metric::WastedCapacity, Self::USUAL_WASTE),
            (Metric::Exposure, 1.0),
        ] {
            if metric != objective && !(metric.needs_jobs() && jobless.is_some()) {
                goal.limit(metric, Some(Bound::TimesCurrent(factor)));
            }
        }
        given.iter().for_each(|limit| goal.limit(limit.metric, limit.bound));
        if goal.metrics.len() == 1 {
            goal.limit(Metric::Bans, None);
        }
        match goal.metrics.iter().find(|metric| metric.needs_jobs()).zip(jobless) {
            Some((metric, case)) => Err(TuneError::Refused(format!(
                "`{}` is measured on jobs, and `{}` has none; add a job to it",
                metric.name(),
                case.name
            ))),
            None => Ok(goal),
        }
    }

    pub(super) fn limit(&mut self, metric: Metric, bound: Option<Bound>) {
        match self.metrics.iter().position(|&known| known == metric) {
            Some(index) => self.bounds[index] = bound,
            None => {
                self.metrics.push(metric);
                self.bounds.push(bound);
            }
        }
    }

    /// Each limit, with its metric's position.
    pub fn limits(&self) -> impl Iterator<Item = (usize, Bound)> {
        self.bounds.iter().enumerate().filter_map(|(index, bound)| Some((index, (*bound)?)))
    }
}

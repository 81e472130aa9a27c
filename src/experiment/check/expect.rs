//! The language of `expect` lines, such as `blacklist.downtime.mean < 0.5 * none.downtime.mean`.

use std::str::FromStr;

use itertools::Itertools;

use crate::experiment::Sample;
use crate::experiment::names::{parse_metric, parse_metric_among, require_jobs};
use crate::scenario::{Arm, did_you_mean};
use crate::sim::Span;
use crate::world::{Metric, Unit};

/// Shares of an arm's runs, with the metric that decides each.
const SHARES: [(&str, Metric, Statistic); 3] = [
    ("converged", Metric::Convergence, Statistic::UncensoredShare),
    ("settled", Metric::Settling, Statistic::UncensoredShare),
    ("relapsed", Metric::Relapses, Statistic::NonZeroShare),
];

const STATISTICS: [(&str, Statistic); 6] = [
    ("mean", Statistic::Mean),
    ("capped_mean", Statistic::CappedMean),
    ("median", Statistic::Quantile(0.5)),
    ("min", Statistic::Quantile(0.0)),
    ("max", Statistic::Quantile(1.0)),
    ("censored", Statistic::CensoredShare),
];

/// Two-character signs come first, so that `<=` is not read as `<`.
const RELATIONS: [(&str, Relation); 5] = [
    ("<=", Relation::AtMost),
    (">=", Relation::AtLeast),
    ("==", Relation::Equal),
    ("<", Relation::Below),
    (">", Relation::Above),
];

/// One parsed `expect` line.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Expectation {
    pub line: String,
    pub left: Vec<Term>,
    pub relation: Relation,
    pub right: Vec<Term>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Below,
    AtMost,
    Equal,
    AtLeast,
    Above,
}

/// One summand of a side: a multiple of a figure, or a constant.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Term {
    pub factor: f64,
    pub figure: Option<Figure>,
    dimension: Dimension,
}

/// One statistic of one metric in one arm, or in one of its jobs.
#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    /// The figure's name as written in the line.
    pub name: String,
    /// The arm's name.
    pub arm: String,
    /// The job's name, if the figure is that job's own.
    pub job: Option<String>,
    /// The metric that the statistic is taken of.
    pub metric: Metric,
    pub(crate) statistic: Statistic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Statistic {
    Mean,
    CappedMean,
    Quantile(f64),
    CensoredShare,
    UncensoredShare,
    NonZeroShare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dimension {
    Time,
    Share,
    Number,
}

impl Figure {
    /// Whether the figure is a share of runs, from 0 to 1, and so not in its metric's unit.
    pub fn is_share(&self) -> bool {
        !matches!(self.statistic, Statistic::Mean | Statistic::CappedMean | Statistic::Quantile(_))
    }

    fn dimension(&self) -> Dimension {
        match self.metric.unit() {
            _ if self.is_share() => Dimension::Share,
            Unit::Count => Dimension::Number,
            Unit::Seconds | Unit::WorkerSeconds | Unit::SlotSeconds => Dimension::Time,
        }
    }
}

impl Expectation {
    /// Reads a line whose figures these arms and this many seeds must be able to give.
    pub fn parse(line: &str, arms: &[&Arm], seeds: u32) -> Result<Self, String> {
        let mut parser = Parser { rest: line, arms, seeds };
        let left = parser.sum()?;
        let relation = RELATIONS.into_iter().find(|(sign, _)| parser.take(sign));
        let (_, relation) = relation.ok_or_else(|| parser.expected("<, <=, ==, >= or >"))?;
        let right = parser.sum()?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("the end of the line (write one comparison a line)"));
        }
        let expectation = Self { line: line.trim().to_owned(), left, relation, right };
        expectation.check_units().map(|()| expectation)
    }

    pub fn figures(&self) -> impl Iterator<Item = &Figure> {
        self.left.iter().chain(&self.right).filter_map(|term| term.figure.as_ref())
    }

    fn check_units(&self) -> Result<(), String> {
        let first = self.figures().next();
        let first = first.ok_or("it names no figure; write one as ARM.METRIC.STATISTIC")?;
        let is_zero = |term: &Term| term.figure.is_none() && term.factor == 0.0;
        let fits = |term: &Term| term.dimension == first.dimension() || is_zero(term);
        if self.left.iter().chain(&self.right).all(fits) {
            return Ok(());
        }
        let (kind, example) = match first.dimension() {
            Dimension::Time => ("a length of time", "45m"),
            Dimension::Share => ("a share of runs", "95%"),
            Dimension::Number => ("a plain number", "3"),
        };
        Err(format!("`{}` is {kind}; compare it with another, such as `{example}`", first.name))
    }
}

struct Parser<'a> {
    rest: &'a str,
    arms: &'a [&'a Arm],
    seeds: u32,
}

impl<'a> Parser<'a> {
    fn take(&mut self, sign: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(sign);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn take_until(&mut self, ends: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken.trim()
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{rest}`"),
        }
    }

    fn sum(&mut self) -> Result<Vec<Term>, String> {
        let mut terms = vec![self.product()?];
        while let Some((_, sign)) = [("+", 1.0), ("-", -1.0)].into_iter().find(|s| self.take(s.0)) {
            let term = self.product()?;
            terms.push(Term { factor: sign * term.factor, ..term });
        }
        Ok(terms)
    }

    fn product(&mut self) -> Result<Term, String> {
        let first = self.operand()?;
        if !self.take("*") {
            return Ok(first);
        }
        let second = self.operand()?;
        let (scale, term) = if first.figure.is_some() { (second, first) } else { (first, second) };
        if scale.figure.is_some() || scale.dimension == Dimension::Time || term.figure.is_none() {
            return Err("`*` takes a figure and a number, as in `0.5 * none.downtime.mean`".into());
        }
        Ok(Term { factor: scale.factor * term.factor, ..term })
    }

    fn operand(&mut self) -> Result<Term, String> {
        self.rest = self.rest.trim_start();
        // An arm's name may hold any character, so it is matched and not scanned.
        let before_metric = |arm: &&&Arm| {
            let after = self.rest.strip_prefix(&arm.name).and_then(|rest| rest.strip_prefix('.'));
            after.is_some_and(|after| after.starts_with(char::is_alphabetic))
        };
        if let Some(arm) = self.arms.iter().filter(before_metric).max_by_key(|arm| arm.name.len()) {
            self.rest = &self.rest[arm.name.len() + 1..];
            let job = self.job(arm)?;
            let path = self.take_until(|c| !(is_in_word(c) || c == '.'));
            let figure = self.figure(arm, job, path)?;
            return Ok(Term { factor: 1.0, dimension: figure.dimension(), figure: Some(figure) });
        }
        if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return constant(self.take_until(|c| "<>=!+-*/".contains(c)));
        }
        match self.rest.split_once('.').filter(|_| self.rest.starts_with(char::is_alphabetic)) {
            Some((arm, _)) => {
                let advice = did_you_mean(arm, self.arms.iter().map(|arm| arm.name.as_str()));
                Err(format!("no arm that is run is named `{arm}`; {advice}"))
            }
            None => Err(self.expected("a number or ARM.METRIC.STATISTIC")),
        }
    }

    /// Takes `jobs.NAME.`, if that comes next. A job's name is matched as an arm's is.
    fn job(&mut self, arm: &'a Arm) -> Result<Option<&'a str>, String> {
        if first_word(self.rest) != "jobs" {
            return Ok(None);
        }
        let usage = format!("write a job's figure as `{}.jobs.NAME.downtime.mean`", arm.name);
        let rest = self.rest.strip_prefix("jobs.").ok_or(&usage)?;
        let names = || arm.setup.jobs.iter().map(|job| job.name.as_str());
        let matches = names().filter_map(|name| Some((name, rest.strip_prefix(name)?)));
        let matches =
            matches.filter(|(_, after)| !after.starts_with(|c| is_in_word(c) || c == '-'));
        let best = matches.max_by_key(|(name, after)| (leads_to_figure(after), name.len()));
        // Of an unknown name, only the metric that follows it shows where it ends.
        let operand = rest.split(['<', '>', '=', '+', '*']).next().unwrap_or(rest);
        let end = operand.match_indices('.').find(|(at, _)| leads_to_figure(&rest[*at..]));
        match (best, end) {
            (Some((name, after)), _) if leads_to_figure(after) || end.is_none() => {
                self.rest = after.strip_prefix('.').ok_or(&usage)?;
                Ok(Some(name))
            }
            (_, Some((end, _))) => {
                let (name, advice) = (&rest[..end], did_you_mean(&rest[..end], names()));
                Err(format!("arm `{}` has no job named `{name}`; {advice}", arm.name))
            }
            _ => Err(usage),
        }
    }

    fn figure(&self, arm: &Arm, job: Option<&str>, path: &str) -> Result<Figure, String> {
        let owner = job.map_or(arm.name.clone(), |job| format!("{}.jobs.{job}", arm.name));
        let name = format!("{owner}.{path}");
        let (head, statistic) = path.split_once('.').map_or((path, None), |(a, b)| (a, Some(b)));
        let share = SHARES.into_iter().find(|(share, ..)| *share == head);
        let (metric, statistic) = match (share, statistic) {
            (Some((_, metric, statistic)), None) => (metric, statistic),
            (Some(_), Some(_)) => {
                return Err(format!("`{head}` is a share of runs; write `{owner}.{head}`"));
            }
            (None, Some(statistic)) => (parse_metric(head)?, statistic.parse()?),
            (None, None) => {
                parse_metric_among(head, &SHARES.map(|(share, ..)| share))?;
                return Err(format!("`{name}` needs a statistic, as in `{name}.mean`"));
            }
        };
        require_jobs(metric, arm)?;
        if job.is_some() && !metric.needs_jobs() {
            let whole = format!("{}.{path}", arm.name);
            return Err(format!(
                "`{head}` is measured on the cluster, not on a job; write `{whole}`"
            ));
        }
        if let Statistic::Quantile(quantile) = statistic {
            let (needed, seeds) = (Sample::runs_needed(quantile), self.seeds as usize);
            if seeds < needed {
                return Err(format!(
                    "`{name}` needs at least {needed} seeds, not {seeds}; run more, or bound `max`"
                ));
            }
        }
        if statistic == Statistic::CensoredShare && !metric.can_be_censored() {
            return Err(format!("`{head}` is never censored; bound its `mean` instead"));
        }
        Ok(Figure { name, arm: arm.name.clone(), job: job.map(str::to_owned), metric, statistic })
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn first_word(text: &str) -> &str {
    text.split(|c| !is_in_word(c)).next().unwrap_or(text)
}

/// Whether a text starts with a dot, and then a metric or a share of runs.
fn leads_to_figure(text: &str) -> bool {
    let word = text.strip_prefix('.').map_or("", first_word);
    word.parse::<Metric>().is_ok() || SHARES.iter().any(|(share, ..)| *share == word)
}

impl FromStr for Statistic {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let named = STATISTICS.into_iter().find(|(known, _)| *known == name);
        let percentile = name.strip_prefix('p').and_then(|digits| digits.parse::<f64>().ok());
        match (named, percentile) {
            (Some((_, statistic)), _) => Ok(statistic),
            (_, Some(percent @ 0.0..=100.0)) => Ok(Self::Quantile(percent / 100.0)),
            _ => Err(format!(
                "there is no statistic `{name}`; use a percentile such as `p95`, or {}",
                STATISTICS.iter().map(|(name, _)| format!("`{name}`")).join(", ")
            )),
        }
    }
}

fn constant(text: &str) -> Result<Term, String> {
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    let (factor, dimension) = match (number(text), text.strip_suffix('%').and_then(number)) {
        (Some(number), _) => (number, Dimension::Number),
        (_, Some(percent)) => (percent / 100.0, Dimension::Share),
        _ => (text.parse::<Span>()?.seconds(), Dimension::Time),
    };
    Ok(Term { factor, figure: None, dimension })
}

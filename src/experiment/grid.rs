//! Settings to vary, and every combination of their values.

use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::scenario::{Override, Share, limits, scenario_key};
use crate::sim::Span;

/// A scenario key and the values to give it, read from `KEY=A,B,C`.
///
/// An item can stand for several values: `1..5`, `10%..50%:10%`, or `5m..4h:x2`. A range of shares
/// or times without a step is one value, from which each run draws.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axis {
    key: String,
    values: Vec<String>,
}

impl Axis {
    /// The key, such as `faults.0.loss`.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The key, with a scenario's name in place of Storm's.
    pub(crate) fn scenario_key(&self) -> String {
        scenario_key(&self.key)
    }

    /// The values, as they were typed.
    pub fn values(&self) -> &[String] {
        &self.values
    }

    /// Each value as an override.
    pub fn settings(&self) -> impl Iterator<Item = Override> {
        (0..self.values.len()).map(|index| self.setting(index))
    }

    fn setting(&self, index: usize) -> Override {
        format!("{}={}", self.key, self.values[index]).parse().expect("it was read as an override")
    }
}

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let list: Override = text.parse().map_err(|_| {
            "write it as KEY=A,B,C or KEY=LOW..HIGH:STEP, such as blacklist.tolerance_count=1,2,3"
        })?;
        let mut values = Vec::new();
        for item in items(list.value()) {
            values.extend(expand(item)?);
            within_limit(Some(values.len()))?;
        }
        if let Some(value) = values.iter().duplicates().next() {
            return Err(format!("`{value}` is there twice; give each value once"));
        }
        Ok(Self { key: list.key().to_owned(), values })
    }
}

/// Splits at the commas that are outside brackets.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let separates = move |character| {
        depth += i32::from(matches!(character, '[' | '{'));
        depth -= i32::from(matches!(character, ']' | '}'));
        character == ',' && depth == 0
    };
    list.split(separates).map(str::trim)
}

fn expand(item: &str) -> Result<Vec<String>, String> {
    if item.is_empty() {
        return Err("a value is empty; remove the extra comma".to_owned());
    }
    let range = item.split_once("..").filter(|_| item.starts_with(|c: char| c.is_ascii_digit()));
    let Some((low, rest)) = range else { return Ok(vec![item.to_owned()]) };
    let (high, step) = match rest.split_once(':') {
        Some(parts) => parts,
        None if whole_number(rest).is_some() => (rest, "1"),
        None => return Ok(vec![item.to_owned()]),
    };
    let scale = Scale::of(high);
    let (low, high) = (scale.read(low)?, scale.read(high)?);
    let (times, plus) = match step.trim().strip_prefix('x') {
        Some(factor) => (factor.parse().map_err(|_| format!("`{step}` is not a factor"))?, 0.0),
        None => (1.0, scale.read(step)?),
    };
    let next = |value: &f64| Some(value * times + plus);
    if low > high || next(&low).is_none_or(|second| second.is_nan() || second <= low) {
        return Err(format!(
            "`{item}` does not rise from its start to its end; write LOW..HIGH:STEP"
        ));
    }
    let steps = std::iter::successors(Some(low), next).take_while(|&v| v <= high * (1.0 + 1e-9));
    let steps: Vec<_> = steps.take(limits::GRID_POINTS + 1).collect();
    within_limit(Some(steps.len()))?;
    Ok(steps.into_iter().map(|value| scale.format(value)).dedup().collect())
}

/// Reads a whole number of any size, so that a huge range gets the error about the grid's limit.
fn whole_number(text: &str) -> Option<f64> {
    let text = text.trim();
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}

fn within_limit(points: Option<usize>) -> Result<usize, String> {
    points.filter(|&points| points <= limits::GRID_POINTS).ok_or_else(|| {
        format!("the grid is over the limit of {} points; use fewer values", limits::GRID_POINTS)
    })
}

/// The kinds of value that can be stepped through.
#[derive(Clone, Copy)]
enum Scale {
    Count,
    Share,
    Time,
}

impl Scale {
    fn of(value: &str) -> Self {
        match value.trim() {
            share if share.ends_with('%') => Self::Share,
            number if number.parse::<f64>().is_ok() => Self::Count,
            _ => Self::Time,
        }
    }

    fn read(self, value: &str) -> Result<f64, String> {
        match self {
            Self::Count => whole_number(value).ok_or_else(|| {
                format!(
                    "`{value}` is not a whole number; give both ends and the step the same unit"
                )
            }),
            Self::Share => value.parse::<Share>().map(|share| share.0),
            Self::Time => value.parse().map(Span::seconds),
        }
    }

    fn format(self, value: f64) -> String {
        match self {
            Self::Count => value.round().to_string(),
            Self::Share => Share(value).to_string(),
            Self::Time => Span::from_seconds(value).to_string(),
        }
    }
}

/// Every combination of some axes' values. Points are numbered from 0, the last axis fastest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Axis>")]
pub struct Grid(Vec<Axis>);

impl TryFrom<Vec<Axis>> for Grid {
    type Error = String;

    fn try_from(axes: Vec<Axis>) -> Result<Self, String> {
        if let Some(axis) =
            axes.iter().duplicates_by(|axis| axis.scenario_key().to_lowercase()).next()
        {
            return Err(format!("`{}` is varied twice; give all its values at once", axis.key));
        }
        within_limit(
            axes.iter().try_fold(1, |points, axis| axis.values.len().checked_mul(points)),
        )?;
        Ok(Self(axes))
    }
}

impl Grid {
    /// The axes, in the order given.
    pub fn axes(&self) -> &[Axis] {
        &self.0
    }

    /// How many points the grid has.
    pub fn points(&self) -> usize {
        self.stride_from(0)
    }

    fn stride_from(&self, axis: usize) -> usize {
        self.0[axis..].iter().map(|axis| axis.values.len()).product()
    }

    /// Which of an axis's values a point has.
    pub(crate) fn position(&self, point: usize, axis: usize) -> usize {
        point / self.stride_from(axis + 1) % self.0[axis].values.len()
    }

    /// The point that differs from `point` in its position on `axis` alone.
    pub(crate) fn moved(&self, point: usize, axis: usize, position: usize) -> usize {
        let stride = self.stride_from(axis + 1);
        point - self.position(point, axis) * stride + position * stride
    }

    /// A point's value on each axis.
    pub(crate) fn values(&self, point: usize) -> impl Iterator<Item = &str> {
        let axes = self.0.iter().enumerate();
        axes.map(move |(index, axis)| axis.values[self.position(point, index)].as_str())
    }

    /// The overrides that make a point.
    pub(crate) fn settings(&self, point: usize) -> impl Iterator<Item = Override> {
        let axes = self.0.iter().enumerate();
        axes.map(move |(index, axis)| axis.setting(self.position(point, index)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn values(list: &str) -> Result<String, String> {
        format!("key={list}").parse::<Axis>().map(|axis| axis.values.join("|"))
    }

    #[test]
    fn ranges_are_spelt_out_with_both_ends() {
        assert_eq!(values("1..3, 10").unwrap(), "1|2|3|10");
        assert_eq!(values("0%..30%:10%").unwrap(), "0%|10%|20%|30%");
        assert_eq!(values("30m..2h:x2,1m..4m:2m").unwrap(), "30m|1h|2h|1m|3m");
    }

    #[test]
    fn a_drawn_range_and_a_list_in_brackets_are_one_value_each() {
        assert_eq!(values("30%..50%,[a, b],{up: 1m..2m}").unwrap(), "30%..50%|[a, b]|{up: 1m..2m}");
    }

    #[test]
    fn a_list_that_cannot_be_meant_is_refused() {
        for (list, why) in [
            ("1,,2", "empty"),
            ("1..3,2", "twice"),
            ("5..1", "does not rise"),
            ("1m..2m:0s", "does not rise"),
            ("0..8:x2", "does not rise"),
            ("10..50%:10%", "no unit"),
            ("1..4000000000", "limit"),
            ("1..99999999999", "limit"),
        ] {
            assert!(values(list).unwrap_err().contains(why), "{list}");
        }
    }

    proptest! {
        #![proptest_config(crate::sim::seeded_cases(256))]

        #[test]
        fn points_are_the_combinations_in_order(sizes in prop::collection::vec(1..5, 1..4)) {
            let axis = |(index, size)| format!("k{index}=1..{size}").parse::<Axis>().unwrap();
            let grid = Grid::try_from(sizes.iter().enumerate().map(axis).collect_vec()).unwrap();
            let expected = grid.axes().iter().map(Axis::values).multi_cartesian_product();
            let listed = (0..grid.points()).map(|point| grid.values(point).join(" "));
            prop_assert!(listed.eq(expected.map(|values| values.iter().join(" "))));
        }

        #[test]
        fn any_list_is_refused_or_gives_overrides(list in "([0-9]{1,2}[m%]?|\\.\\.|[:x,\\[\\] é]){0,8}") {
            if let Ok(axis) = format!("key={list}").parse::<Axis>() {
                prop_assert!(axis.settings().all(|setting| setting.key() == "key"));
            }
        }
    }
}

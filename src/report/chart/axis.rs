//! Axes: plotters' ranged coordinates, with ticks at round values of their unit.

use std::ops::Range;

use itertools::Itertools;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use crate::report::text;
use crate::scenario::Share;
use crate::sim::Span;
use crate::world::{Metric, Unit};

const MINUTE: f64 = 60.0;
const HOUR: f64 = 3600.0;
const DAY: f64 = 86_400.0;
/// A scenario's `1y` is this long.
const YEAR: f64 = 365.25 * DAY;
/// Round numbers of seconds, minutes, hours and days.
const TIME_STEPS: [(f64, &[f64]); 4] = [
    (1.0, &[1.0, 2.0, 5.0, 10.0, 15.0, 30.0]),
    (MINUTE, &[1.0, 2.0, 5.0, 10.0, 15.0, 30.0]),
    (HOUR, &[1.0, 2.0, 3.0, 6.0, 12.0]),
    (DAY, &[1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 100.0, 200.0]),
];
/// Settings are spaced evenly if a true scale would put two closer than this share of the axis.
const CROWDED: f64 = 0.03;

/// A position on an axis, and its label.
type Tick = (f64, String);

#[derive(Clone, Debug)]
enum Scale {
    Time,
    /// Ticks count multiples of a unit, and end in its symbol.
    Linear(f64, &'static str),
    /// Ticks stand at these positions only.
    Fixed(Vec<Tick>),
}

/// One axis of a panel.
#[derive(Clone, Debug)]
pub struct Axis {
    pub title: String,
    range: Range<f64>,
    scale: Scale,
    /// Parts of the range that take up no room, in rising order.
    pub(super) breaks: Vec<Range<f64>>,
}

impl Axis {
    fn new(title: impl Into<String>, range: Range<f64>, scale: Scale) -> Self {
        Self { title: title.into(), range, scale, breaks: Vec::new() }
    }

    /// An axis for seconds.
    pub fn time(title: impl Into<String>, range: Range<f64>) -> Self {
        let end = if range.is_empty() { range.start + 1.0 } else { range.end };
        Self::new(title, range.start..end, Scale::Time)
    }

    /// An axis for seconds that shows one or more `parts` on one scale, with a break between them.
    pub fn broken_time(title: &str, parts: &[Range<f64>]) -> Self {
        let breaks = parts.windows(2).map(|pair| pair[0].end..pair[1].start).collect();
        Self { breaks, ..Self::time(title, parts[0].start..parts[parts.len() - 1].end) }
    }

    /// An axis from `lowest` to 1, labelled in percent.
    pub fn share(title: impl Into<String>, lowest: f64) -> Self {
        Self::new(title, lowest..1.0, Scale::Linear(0.01, "%"))
    }

    /// An axis in a metric's unit, from zero to a little beyond the greatest of `values`.
    pub fn metric(title: &str, metric: Metric, values: impl IntoIterator<Item = f64>) -> Self {
        let axis = Self::time(title, 0.0..values.into_iter().fold(0.0, f64::max) * 1.08);
        let summed_over = match metric.unit() {
            Unit::Seconds => return axis,
            Unit::Count => return Self { scale: Scale::Linear(1.0, ""), ..axis },
            Unit::WorkerSeconds => "worker",
            Unit::SlotSeconds => "slot",
        };
        let (unit, name) = match axis.range.end {
            7200.0.. => (HOUR, "hours"),
            120.0.. => (MINUTE, "minutes"),
            _ => (1.0, "seconds"),
        };
        let title = format!("{title} ({summed_over}-{name})");
        Self { title, scale: Scale::Linear(unit, ""), ..axis }
    }

    /// An axis on which the name at index `i` takes up `i..i + 1`.
    pub fn categories(title: &str, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let ticks = (0..).map(|i| f64::from(i) + 0.5).zip(names.into_iter().map_into());
        let ticks = ticks.collect_vec();
        Self::new(title, 0.0..ticks.len() as f64, Scale::Fixed(ticks))
    }

    /// An axis for the values of a setting as they were typed, and the position of each.
    pub fn setting(title: impl Into<String>, values: &[impl AsRef<str>]) -> (Self, Vec<f64>) {
        let readers: [fn(&str) -> Option<f64>; 3] = [
            |value| value.parse().ok().filter(|number: &f64| number.abs() < 1e18),
            |value| Some(value.parse::<Share>().ok()?.0),
            |value| Some(value.parse::<Span>().ok()?.seconds()),
        ];
        let read = |reader: fn(&str) -> _| values.iter().map(|v| reader(v.as_ref())).collect();
        let numbers: Option<Vec<f64>> = readers.into_iter().find_map(read);
        let positions = match numbers {
            Some(numbers) => uncrowded(numbers),
            None => (0..values.len()).map(|index| index as f64).collect(),
        };
        let ticks = positions.iter().zip(values).map(|(&at, name)| (at, name.as_ref().to_owned()));
        let scale = Scale::Fixed(ticks.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect());
        let (low, high) = positions.iter().copied().minmax().into_option().unwrap_or_default();
        let pad = if high > low { (high - low) * 0.05 } else { low.abs().max(1.0) };
        (Self::new(title, low - pad..high + pad, scale), positions)
    }

    /// The same axis running the other way, as rows do from the top down.
    pub fn reversed(self) -> Self {
        Self { range: self.range.end..self.range.start, ..self }
    }

    /// Whether its ticks are round values, and not given names.
    pub(super) fn is_numeric(&self) -> bool {
        !matches!(self.scale, Scale::Fixed(_))
    }

    /// How far along the axis a value lies, from 0 to 1. One that is out of range lies on the edge.
    fn position(&self, value: f64) -> f64 {
        let distance = |to: f64| {
            let skipped = self.breaks.iter().map(|it| to.clamp(it.start, it.end) - it.start);
            to - self.range.start - skipped.sum::<f64>()
        };
        (distance(value) / distance(self.range.end)).clamp(0.0, 1.0)
    }

    /// The ticks in rising order. A numeric axis without breaks has `count` at most.
    pub(super) fn ticks(&self, count: i32) -> Vec<Tick> {
        let (Range { start, end }, count) = (self.range.clone(), count.max(3));
        let linear = |unit: f64, symbol: &str| {
            let values = RangedCoordf64::from(start / unit..end / unit).key_points(count as usize);
            values.into_iter().map(|at| (at * unit, text::number(at) + symbol)).collect()
        };
        let least = (end - start) / f64::from(count - 1);
        let mut steps = TIME_STEPS.iter().flat_map(|(unit, all)| all.iter().map(move |n| n * unit));
        match (&self.scale, steps.find(|&step| step >= least)) {
            (Scale::Fixed(ticks), _) => ticks.clone(),
            (Scale::Linear(unit, symbol), _) => linear(*unit, symbol),
            (Scale::Time, _) if !self.breaks.is_empty() => {
                let inner = self.breaks.iter().flat_map(|it| [it.start, it.end]);
                let parts = [start].into_iter().chain(inner).chain([end]).tuples();
                let ticks = parts.flat_map(|(from, to)| {
                    let share = self.position(to) - self.position(from);
                    Self::time("", from..to).ticks((f64::from(count) * share) as i32)
                });
                ticks.collect()
            }
            (Scale::Time, None) => linear(YEAR, "y"),
            (Scale::Time, _) if end < 3.0 => linear(1.0, "s"),
            (Scale::Time, Some(step)) => {
                let multiples = (start / step).ceil() as i64..=(end / step) as i64;
                multiples.map(|n| n as f64 * step).map(|at| (at, time_label(at as i64))).collect()
            }
        }
    }

    /// The axis with those of `ticks` that fit in `length` pixels, if a label takes up `size`.
    pub(super) fn with_ticks(&self, ticks: Vec<Tick>, length: i32, size: fn(&str) -> i32) -> Self {
        let touches = |(a, b): (&Tick, &Tick)| {
            let gap = self.map(&a.0, (0, length)) - self.map(&b.0, (0, length));
            2 * gap.abs() < size(&a.1) + size(&b.1)
        };
        let ticks = ticks.into_iter().dedup_by(|kept, next| touches((kept, next))).collect();
        Self { scale: Scale::Fixed(ticks), ..self.clone() }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        from + (self.position(*value) * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks(hint.bold_points() as i32).into_iter().map(|(at, _)| at).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks(0).into_iter().find(|tick| tick.0 == *value).unwrap_or_default().1
    }
}

/// The numbers themselves, or their ranks if they lie too unevenly for their labels.
fn uncrowded(numbers: Vec<f64>) -> Vec<f64> {
    let sorted = numbers.iter().copied().sorted_by(f64::total_cmp).dedup().collect_vec();
    let gaps = || sorted.windows(2).map(|pair| pair[1] - pair[0]);
    let least = gaps().sum::<f64>() * CROWDED.min(0.5 / sorted.len() as f64);
    if gaps().all(|gap| gap >= least) {
        return numbers;
    }
    numbers.iter().map(|number| sorted.partition_point(|other| other < number) as f64).collect()
}

/// Every unit is spelt out, so that ticks far from zero still differ.
pub fn time_label(seconds: i64) -> String {
    let parts = [seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60];
    let parts = parts.into_iter().zip("dhms".chars()).filter(|(n, _)| *n > 0);
    if seconds == 0 { "0".into() } else { parts.map(|(n, unit)| format!("{n}{unit}")).join(" ") }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn time_ticks_fall_on_round_times() {
        let time =
            |low, high| Axis::time("", low..high).ticks(7).iter().map(|tick| &tick.1).join(", ");
        assert_eq!(time(0.0, 3.0 * HOUR), "0, 30m, 1h, 1h 30m, 2h, 2h 30m, 3h");
        assert_eq!(time(0.0, 10.0 * YEAR), "0y, 2y, 4y, 6y, 8y, 10y");
        assert_eq!(
            time(400.0 * DAY, 400.0 * DAY + 250.0),
            "400d, 400d 1m, 400d 2m, 400d 3m, 400d 4m"
        );
    }

    #[test]
    fn a_break_takes_no_room_and_each_part_has_ticks() {
        let axis = Axis::broken_time("", &[0.0..60.0, DAY..DAY + 180.0]);
        let pixels = [30.0, 60.0, HOUR, DAY, DAY + 60.0].map(|at| axis.map(&at, (0, 240)));
        assert_eq!(pixels, [30, 60, 60, 60, 120]);
        let labels = axis.ticks(6).iter().map(|tick| &tick.1).join(", ");
        assert_eq!(labels, "0, 30s, 1m, 1d, 1d 1m, 1d 2m, 1d 3m");
    }

    #[test]
    fn settings_keep_their_scale_unless_it_crowds_them() {
        let positions = |values: &[&str]| Axis::setting("", values).1;
        assert_eq!(positions(&["50%", "0", "10%"]), [0.5, 0.0, 0.1]);
        assert_eq!(positions(&["1d", "10s", "1m"]), [2.0, 0.0, 1.0]);
        assert_eq!(positions(&["storm", "none"]), [0.0, 1.0]);
    }

    proptest! {
        #![proptest_config(crate::sim::seeded_cases(256))]

        #[test]
        fn any_axis_has_a_few_ticks_with_distinct_labels(power in -2.0..13.0, metric in 0..Metric::ALL.len()) {
            let ticks = Axis::metric("", Metric::ALL[metric], [libm::exp10(power)]).ticks(7);
            prop_assert!((2..=7).contains(&ticks.len()), "{ticks:?}");
            prop_assert!(ticks.windows(2).all(|pair| pair[0].1 != pair[1].1));
        }
    }
}

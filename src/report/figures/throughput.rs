//! Throughput and lag over time in each arm, as median and spread over seeds.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;

use super::bins::Bins;
use super::fault_rows::{FaultRow, FaultSpans, ROW_HEIGHT};
use super::{TOOLTIP_WIDTH, background_note, first_arms, origin};
use crate::experiment::{ArmResults, Interval, Results, RunError, parallel};
use crate::report::chart::{
    Area, Axis, Caption, Drawn, Figure, Line, Page, Panel, Point, Series, draw_series, time_label,
};
use crate::report::text::{self, count, duration, percent, printable};
use crate::sim::{Observation, Observer, Time};
use crate::world::Metric;

/// The multiple of its input rate at which `Backlog` has a job catch up.
const CATCH_UP_RATE: f64 = 2.0;
/// With more arms in a panel, their bands would hide each other.
const ARMS_PER_PANEL: usize = 3;
const MAX_POINTS: i64 = 300;
/// The time axis leaves out at most this many quiet stretches, counting those at its ends.
const MAX_CUTS: usize = 5;
/// A quiet stretch is left out only if it is this many times longer than all that is kept.
const MAX_IDLE: i64 = 3;
/// A band leaves out one run in this many on either side.
const TAIL: usize = 10;

pub(super) struct Throughput {
    caption: Caption,
    groups: Vec<Group>,
    /// The parts of the run that the time axis shows, in seconds.
    shown: Vec<Range<f64>>,
    /// The seconds that one point covers.
    width: i64,
}

/// Arms with the same faults, which share a pair of panels.
struct Group {
    faults: Vec<FaultRow>,
    throughput: Vec<Series>,
    lag: Vec<Series>,
}

/// What is recorded of one run.
struct Run<'a> {
    bins: Bins,
    /// Only an arm's first seed has them.
    faults: Option<FaultSpans<'a>>,
}

impl Observer for Run<'_> {
    fn observe(&mut self, seen: &Observation) {
        self.bins.observe(seen);
        self.faults.iter_mut().for_each(|faults| faults.observe(seen));
    }
}

/// Up to 10 seeds come from logs. Of more, about a fifth are run again.
fn seeds_to_watch(seeds: u32) -> usize {
    (if seeds <= 10 { seeds } else { seeds.div_ceil(5).clamp(5, 40) }) as usize
}

impl Throughput {
    /// Returns `None` without jobs.
    pub fn of(results: &Results) -> Result<Option<Self>, RunError> {
        let mut notes = Vec::new();
        let all = first_arms(results, &mut notes);
        let arms =
            all.iter().enumerate().filter(|(_, arm)| !arm.setup.jobs.is_empty()).collect_vec();
        let Some(length) = arms.iter().map(|(_, arm)| arm.setup.duration).max() else {
            return Ok(None);
        };
        let seeds = seeds_to_watch(results.seeds.count);
        let wanted = arms.iter().cartesian_product(0..seeds).collect_vec();
        let runs = parallel::try_map(&wanted, |&(&(_, arm), nth)| {
            let faults = (nth == 0).then(|| FaultSpans::new(&arm.setup));
            let mut run = Run { bins: Bins::new(), faults };
            results.watch(arm, results.seeds.nth(nth), &mut run)?;
            run.bins.advance(Time::at(arm.setup.duration));
            Ok(run)
        })?;
        let fault_rows = |run: &Run| run.faults.iter().flat_map(FaultSpans::rows).collect_vec();

        let spans = runs.iter().flat_map(fault_rows).flat_map(|row| row.spans);
        let edges = spans.flat_map(|(from, to)| [from, to]).map(|at| at as i64..at as i64 + 1);
        let busy = runs.iter().flat_map(|run| run.bins.busy()).chain(edges);
        let parts = choose_parts(busy, length.seconds().ceil() as i64);
        let kept: i64 = parts.iter().map(|part| part.end - part.start).sum();
        let least = (kept as u64).div_ceil(MAX_POINTS as u64).next_power_of_two() as i64;
        let width = runs.iter().map(|run| run.bins.width).fold(least, i64::max);
        let starts = parts.iter().flat_map(|part| part.start / width..=(part.end - 1) / width);
        let starts = starts.dedup().map(|bin| bin * width).collect_vec();

        let mut groups = Vec::new();
        let watched = arms.iter().zip(runs.chunks(seeds)).collect_vec();
        for alike in watched.chunk_by(|(a, _), (b, _)| a.1.setup.faults == b.1.setup.faults) {
            for members in alike.chunks(alike.len().div_ceil(alike.len().div_ceil(ARMS_PER_PANEL)))
            {
                let series = members.iter().map(|&(&(index, arm), runs)| {
                    let series = |points| Series::new(&arm.name, index, Line::Banded, points);
                    let [throughput, lag] = points(arm, runs, &starts, width).map(series);
                    (throughput, lag)
                });
                let (throughput, lag) = series.unzip();
                groups.push(Group { faults: fault_rows(&members[0].1[0]), throughput, lag });
            }
        }

        notes.push(format!(
            "Lag is how far a job is behind its input. It assumes that a job that keeps up again works at \
             {CATCH_UP_RATE} times its input rate, which is a guess."
        ));
        notes.push(format!(
            "Each point is the mean throughput and the peak lag over {}. Every job counts alike.",
            time_label(width)
        ));
        if (kept as f64) < length.seconds() {
            let length = duration(length.seconds());
            notes.push(format!(
                "No job is behind in the rest of the {length}, which the time axis leaves out."
            ));
        }
        if seeds > 1 && arms.iter().any(|(_, arm)| has_drawn_times(arm)) {
            notes.push(format!(
                "The faults' times vary by seed; those of seed {} are shaded. The median hides an \
                 outage that most runs have at another time.",
                results.seeds.first
            ));
        }
        notes.extend(background_note(all));
        let subtitle = subtitle(results, seeds);
        let caption = Caption { title: "Throughput and lag".into(), subtitle, notes };
        let shown = parts.iter().map(|part| part.start as f64..part.end as f64).collect();
        Ok(Some(Self { caption, groups, shown, width }))
    }
}

fn subtitle(results: &Results, seeds: usize) -> String {
    let which = match results.seeds.count as usize {
        1 => return origin(results, &text::seeds(results.seeds)) + ".",
        all if all == seeds => count(all, "seed"),
        all => format!("the first {seeds} of {all} seeds"),
    };
    let band = match seeds < TAIL {
        true => "the least to the greatest",
        false => "the 10th to the 90th percentile",
    };
    format!("{}. Lines are medians, and bands run from {band}.", origin(results, &which))
}

fn has_drawn_times(arm: &ArmResults) -> bool {
    let faults = arm.setup.faults.iter().filter(|fault| !fault.background);
    let mut times = faults.flat_map(|it| [Some(it.at), it.length, it.stagger, it.every]).flatten();
    times.any(|range| range.low != range.high)
}

/// The parts of `length` seconds that are worth showing: all, unless quiet stretches dwarf the rest.
fn choose_parts(busy: impl Iterator<Item = Range<i64>>, length: i64) -> Vec<Range<i64>> {
    let (mut gaps, mut reached) = (Vec::new(), 0);
    for span in busy.sorted_by_key(|span| span.start).chain(std::iter::once(length..length)) {
        gaps.extend((span.start > reached).then_some((reached, span.start)));
        reached = reached.max(span.end);
    }
    gaps.sort_by_key(|(from, to)| Reverse(to - from));
    let (mut kept, mut cuts, mut margin) = (length, 0, 0);
    for (index, (from, to)) in gaps.iter().take(MAX_CUTS).enumerate() {
        kept -= to - from;
        if kept > 0 && to - from > MAX_IDLE * kept.max(60) {
            (cuts, margin) = (index + 1, kept / 10 + 10);
        }
    }
    let edges = gaps[..cuts].iter().sorted().flat_map(|&(from, to)| [from, to]);
    let parts =
        [0].into_iter().chain(edges).chain([length]).tuples().filter(|(from, to)| from < to);
    parts.map(|(from, to)| (from - margin).max(0)..(to + margin).min(length)).collect()
}

/// An arm's throughput and its lag, with a point for each bin that starts within its run.
fn points(arm: &ArmResults, runs: &[Run], starts: &[i64], width: i64) -> [Vec<Point>; 2] {
    let starts = starts.iter().filter(|&&start| (start as f64) < arm.setup.duration.seconds());
    let (last, tail) = (runs.len() - 1, runs.len() / TAIL);
    // Ranks are not interpolated: between a stopped job and a healthy one lies a share that no run
    // has. Of two middle runs, the median is the worse.
    [(0, last / 2), (1, last.div_ceil(2))].map(|(panel, middle)| {
        let point = |&start: &i64| {
            let values = runs.iter().map(|run| run.bins.within(start..start + width)[panel]);
            let sorted = values.sorted_by(f64::total_cmp).collect_vec();
            let y_interval = Some(Interval { low: sorted[tail], high: sorted[last - tail] });
            Point { y_interval, ..Point::at(start as f64 + width as f64 / 2.0, sorted[middle]) }
        };
        starts.clone().map(point).collect()
    })
}

impl Figure for Throughput {
    fn caption(&self) -> &Caption {
        &self.caption
    }

    fn draw(&self, page: &mut Page) -> Drawn {
        let points = self.groups.iter().flat_map(|it| &it.throughput).flat_map(|it| &it.points);
        let lowest = points.filter_map(|it| Some(it.y_interval?.low)).fold(1.0, f64::min);
        let floor = [0.99, 0.9, 0.7].into_iter().find(|&floor| floor <= lowest).unwrap_or(0.0);
        let share = Axis::share("Throughput: share of input processed, over all jobs", floor);
        let lags = self.groups.iter().flat_map(|it| Series::extents(&it.lag).1);
        let lag = Axis::metric("Lag: the largest backlog of any job", Metric::PeakLag, lags);
        let time = |title| Axis::broken_time(title, &self.shown);
        let height = if self.groups.len() == 1 { 180 } else { 135 };

        for (index, group) in self.groups.iter().enumerate() {
            page.reserve(if index == 0 { 0 } else { 16 });
            page.legend(group.throughput.iter().map(Series::legend_entry))?;
            let rows_top = page.reserve(ROW_HEIGHT * group.faults.len() as i32 + 4);
            let spans = group.faults.iter().flat_map(|row| row.spans.clone()).collect_vec();
            let mut upper = page.panel((&time(""), &share), height, &spans)?;
            draw_series(&group.throughput, &mut upper, page)?;
            let x = time("Time since the start of the run");
            let mut lower = page.panel((&x, &lag), height, &spans)?;
            draw_series(&group.lag, &mut lower, page)?;
            for (index, row) in (0..).zip(&group.faults) {
                row.draw(rows_top + ROW_HEIGHT * index, &upper, page)?;
            }
            page.tooltips.extend(group.tooltips(self.width, [&upper, &lower]));
        }
        Ok(())
    }
}

impl Group {
    /// Cuts both panels into strips, each of which tells of its worst point.
    fn tooltips(&self, width: i64, [upper, lower]: [&Panel; 2]) -> Vec<(Area, String)> {
        let longest = self.throughput.iter().map(|it| &it.points).max_by_key(|it| it.len());
        let times = longest.into_iter().flatten().map(|point| point.x).collect_vec();
        let edge = |index: usize, side: f64| times[index] + side * width as f64 / 2.0;
        let x = |at: f64| upper.backend_coord(&(at, 0.0)).0;
        let top = upper.plotting_area().get_pixel_range().1.start;
        let bottom = lower.plotting_area().get_pixel_range().1.end;
        let arms = |index: usize| {
            self.throughput.iter().zip(&self.lag).filter_map(move |(throughput, lag)| {
                Some((&throughput.name, throughput.points.get(index)?, lag.points.get(index)?))
            })
        };
        let mean = |index| arms(index).map(|(_, throughput, _)| throughput.y).sum::<f64>();
        let step = (times.len() * TOOLTIP_WIDTH as usize)
            .div_ceil(upper.plotting_area().dim_in_pixel().0 as usize);
        let strips = (0..times.len()).step_by(step.max(1)).map(|first| {
            let last = (first + step).min(times.len()) - 1;
            let worst =
                (first..=last).min_by(|&a, &b| mean(a).total_cmp(&mean(b))).unwrap_or(first);
            let when = [-1.0, 1.0].map(|side| time_label(edge(worst, side) as i64)).join(" to ");
            let mut lines = arms(worst).map(|(name, throughput, lag)| {
                let (throughput, lag) = (spread(throughput, percent), spread(lag, duration));
                format!("{}: throughput {throughput}, lag {lag}", printable(name))
            });
            let area = Area { left: x(edge(first, -1.0)), top, right: x(edge(last, 1.0)), bottom };
            (area, format!("{when}\n{}", lines.join("\n")))
        });
        strips.collect()
    }
}

/// `40% (31% to 55%)`, or the median alone if the runs agree.
fn spread(point: &Point, show: fn(f64) -> String) -> String {
    let ends = point.y_interval.map(|it| [it.low, it.high].map(show)).filter(|it| it[0] != it[1]);
    show(point.y) + &ends.map(|[low, high]| format!(" ({low} to {high})")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::Experiment;
    use crate::experiment::fixture::scenario;
    use crate::metrics::Backlog;
    use crate::sim::Span;

    #[test]
    fn quiet_stretches_are_left_out_only_if_they_dwarf_the_rest() {
        let parts = |busy: &[(i64, i64)], length| {
            let parts = choose_parts(busy.iter().map(|&(from, to)| from..to), length);
            parts.iter().map(|part| (part.start, part.end)).collect_vec()
        };
        assert_eq!(parts(&[], 9000), [(0, 9000)]);
        assert_eq!(parts(&[(300, 7000)], 9000), [(0, 9000)]);
        let two = [(80_000, 80_150), (5000, 5040), (5020, 5050)];
        assert_eq!(parts(&two, 90_000), [(4970, 5080), (79_970, 80_180)]);
    }

    #[test]
    fn the_band_leaves_out_a_tenth_of_the_runs_on_either_side() {
        let results = Experiment::new(&scenario(&[])).no_results();
        // The job stops for the last 0 to 10 seconds of a bin of 16.
        let runs = (0..=10).map(|stopped| {
            let (mut bins, job) = (Bins::new(), crate::sim::JobId(0));
            let event = crate::sim::Event::JobThroughput { job, share: 0.0, all_run: true };
            bins.observe(&Observation { at: Time::at(Span::from_secs(16 - stopped)), event });
            bins.advance(Time::at(Span::from_secs(16)));
            Run { bins, faults: None }
        });
        let [throughput, lag] = points(&results.arms[0], &runs.collect_vec(), &[0], 16);
        assert_eq!(spread(&throughput[0], percent), "69% (44% to 94%)");
        assert_eq!(spread(&lag[0], duration), "5s (1s to 9s)");
    }

    #[test]
    fn the_stated_catch_up_rate_is_the_one_that_lag_assumes() {
        let (mut backlog, at) = (Backlog::default(), |it| Time::at(Span::from_secs(it)));
        backlog.set_share(at(0), 0.0);
        backlog.set_share(at(100), 1.0);
        assert_eq!(backlog.lag_at(at(101)), 101.0 - CATCH_UP_RATE);
    }
}

//! The share of runs that had converged by each moment.

use itertools::Itertools;

use super::all_seeds;
use crate::experiment::{ArmResults, Results, Sample};
use crate::report::chart::{Axis, Caption, Line, Plot, Point, Series, Shading};
use crate::report::run::{censoring_notes, untested_note};
use crate::report::text;
use crate::world::Metric::{Convergence, Settling};

/// With more arms, curves for settling would hide those for convergence.
const MAX_ARMS_WITH_SETTLING: usize = 3;
/// The axis takes in the rest of the run unless that is this many times longer than the recovery.
const MAX_IDLE: f64 = 8.0;

pub(super) fn plot(results: &Results) -> Option<Plot> {
    let arms = results.arms.iter().enumerate();
    let arms = arms.filter_map(|(index, arm)| Some((index, arm, arm.sample(Convergence)?)));
    let arms = arms.collect_vec();
    let (_, first, _) = *arms.first()?;
    let mut curves = arms.iter().map(|&(i, arm, it)| (i, arm, Line::Curve, it)).collect_vec();
    // Settling counts from the first fault, which is another clock if a fault starts later.
    let starts_together = |arm: &ArmResults| arm.faults().map(|(_, it)| it.start).all_equal();
    let has_one_clock = arms.iter().all(|(_, arm, _)| starts_together(arm));
    if arms.len() <= MAX_ARMS_WITH_SETTLING && has_one_clock {
        let differing = arms.iter().filter_map(|&(index, arm, converged)| {
            Some((index, arm, Line::Thin, arm.sample(Settling).filter(|it| *it != converged)?))
        });
        curves.extend(differing);
    }

    let horizon = arms.iter().map(|(_, arm, _)| horizon(arm)).fold(0.0, f64::max);
    let known = curves.iter().flat_map(|(.., sample)| sample.readings()).filter(|it| !it.censored);
    let last = known.map(|reading| reading.value).fold(0.0, f64::max);
    let end = if last > 0.0 && horizon > last * MAX_IDLE { last * 1.25 } else { horizon.max(last) };
    let series = curves.iter().map(|&(index, arm, line, sample)| {
        let points = steps(sample, end.min(self::horizon(arm)));
        Series::new(name(arm, line, sample), index, line, points)
    });

    let mut notes = censoring_notes(results).chain(untested_note(results)).collect_vec();
    if arms.iter().any(|(.., sample)| sample.censored() > 0) {
        notes.push("Runs that had not converged are counted, and keep a curve below 100%.".into());
    }
    if arms.iter().any(|(_, arm, _)| arm.setup.faults != first.setup.faults) {
        notes.push(format!("The arms differ in their faults; those of {} are shaded.", first.name));
    }
    if !has_one_clock {
        notes.push(
            "Each fault has a clock of its own, and a run counts at its slowest recovery.".into(),
        );
    }
    let subtitle = format!(
        "{}. A run has converged once each job is healthy and stays so for {}.",
        all_seeds(results),
        first.setup.stable_for
    );
    let caption = Caption { title: "How soon jobs recover".into(), subtitle, notes };
    let since = match arms.iter().map(|(_, arm, _)| arm.faults().count()).max() {
        None | Some(0) => "the start",
        Some(1) => "the fault began",
        Some(_) => "the disrupting fault began",
    };
    let (x, shading) = (Axis::time(format!("Time since {since}"), 0.0..end), shading(first));
    let y = Axis::share("Share of runs converged", 0.0);
    Some(Plot { caption, x, y, series: series.collect(), shading, height: 300 })
}

fn name(arm: &ArmResults, line: Line, sample: &Sample) -> String {
    let median = text::quantile(Convergence, sample, 0.5);
    if line == Line::Thin {
        return format!("{}, last disruption over: median {median}", arm.name);
    }
    let relapsed = text::percent(arm.relapsed().unwrap_or(0) as f64 / arm.runs() as f64);
    format!("{}: median {median}, {relapsed} relapse", arm.name)
}

fn first_fault(arm: &ArmResults) -> Option<f64> {
    arm.faults().map(|(_, fault)| fault.start).min_by(f64::total_cmp)
}

/// The end of a run, on the clock that its first fault starts.
fn horizon(arm: &ArmResults) -> f64 {
    arm.setup.duration.seconds() - first_fault(arm).unwrap_or(0.0)
}

/// Each fault starts its own clock, so the shading is the time for which all of them last.
fn shading(arm: &ArmResults) -> Option<Shading> {
    let lengths = arm.faults().map(|(_, fault)| fault.end - fault.start);
    let (shortest, longest) = lengths.minmax().into_option()?;
    let is_steady = arm.faults().all(|(index, _)| {
        let fault = &arm.setup.faults[index];
        let is_fixed = [fault.at].iter().chain(&fault.length).all(|range| range.low == range.high);
        is_fixed && fault.every.is_none() && fault.stagger.is_none()
    });
    let name = match arm.faults().count() {
        1 => "fault".to_owned(),
        faults if longest - shortest < 1.0 => format!("each of {faults} faults"),
        faults => format!("the shortest of {faults} faults"),
    };
    let span = if is_steady { "" } else { ", first start to last end (mean)" };
    Some(Shading { name: name + span, spans: vec![(0.0, shortest)] })
}

/// A censored run counts among the runs, and never among those that are done.
fn steps(sample: &Sample, end: f64) -> Vec<Point> {
    let known = sample.readings().filter(|reading| !reading.censored).map(|reading| reading.value);
    let (mut points, mut done) = (vec![Point::at(0.0, 0.0)], 0);
    let share = |runs: usize| runs as f64 / sample.len() as f64;
    for (runs, time) in known.sorted_by(f64::total_cmp).dedup_with_count() {
        points.extend([Point::at(time, share(done)), Point::at(time, share(done + runs))]);
        done += runs;
    }
    points.push(Point::at(end.max(points[points.len() - 1].x), share(done)));
    points
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::fixture::reading;

    #[test]
    fn censored_runs_keep_the_curve_below_the_top() {
        let sample = Sample::from_iter([30.0, -100.0, 10.0, 30.0].map(reading));
        let corners = steps(&sample, 100.0).iter().map(|point| (point.x, point.y)).collect_vec();
        let expected = [(0., 0.), (10., 0.), (10., 0.25), (30., 0.25), (30., 0.75), (100., 0.75)];
        assert_eq!(corners, expected);
    }
}

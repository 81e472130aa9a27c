//! One seed as a timeline for each arm, with a row for each affected job and node.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;
use strum::VariantArray;

use super::history::{HEALTHY_SHARE, History, Kind, Lanes, Period, Row};
use super::{TOOLTIP_WIDTH, background_note, first_arms, origin, summed_over};
use crate::experiment::{ArmResults, Results, RunError};
use crate::report::chart::{Area, Axis, Caption, Colour, Drawn, Figure, Font, Page, Panel, Swatch};
use crate::report::text::{self, count, duration, percent, printable};
use crate::report::trace::words;
use crate::scenario::Setup;
use crate::sim::{JobId, Span, Time};
use crate::world::Metric;

const MAX_JOB_ROWS: usize = 3;
/// The arms share this many rows.
const NODE_ROWS: usize = 40;
const MIN_NODE_ROWS: usize = 6;
const ROW_HEIGHT: i32 = 24;
const MAX_TOOLTIP_LINES: usize = 3;
/// The chart closes in on what happened if the run is this many times longer.
const MAX_IDLE: i64 = 8;

pub(super) struct Timeline {
    caption: Caption,
    panels: Vec<ArmRows>,
    shown: (Time, Time),
}

/// What one arm's panel shows.
struct ArmRows {
    heading: String,
    setup: Setup,
    rows: Vec<(String, Lanes)>,
}

impl Kind {
    /// Its name, its colour, and the top and height of its lane within a row.
    fn style(self) -> (&'static str, Colour, i32, i32) {
        match self {
            Self::Fault => ("under a fault", Colour::SHADE, 1, ROW_HEIGHT - 1),
            Self::Slow => ("job slow", Colour::PURPLE, 8, 8),
            Self::Down => ("job down", Colour::RED, 5, 14),
            Self::Failure => ("worker failed", Colour::TEXT, 2, 7),
            Self::Absent => ("supervisor absent", Colour::ORANGE, 10, 7),
            Self::Ban => ("banned", Colour::BLUE, 18, 5),
        }
    }
}

impl Timeline {
    pub fn of(results: &Results) -> Result<Self, RunError> {
        let mut notes = Vec::new();
        let (seed, arms) = (results.typical_seed(), first_arms(results, &mut notes));
        let record = |arm: &ArmResults| {
            let mut history = History::new(&arm.setup);
            results.watch(arm, seed, &mut history)?;
            Ok(history.rows)
        };
        let histories: Vec<_> = arms.par_iter().map(record).collect::<Result<_, RunError>>()?;

        let rows = choose_rows(arms, &histories, &mut notes);
        let panels = arms.iter().zip(histories).map(|(arm, mut history)| {
            let named = rows.iter().filter_map(|row| {
                let unaffected = || (!matches!(row, Row::Node(_))).then(Lanes::default);
                Some((name(*row, &arm.setup)?, history.remove(row).or_else(unaffected)?))
            });
            let heading = heading(arm, (seed - results.seeds.first) as usize);
            ArmRows { heading, setup: arm.setup.clone(), rows: named.collect() }
        });
        let panels = panels.collect_vec();
        let shown = choose_times(&panels, &mut notes);
        notes.extend(background_note(arms));
        if occurs(Kind::Slow, &panels) {
            notes.push(format!(
                "A job is down while it lacks a worker, and slow while all run but it processes \
                 under {} of its input. Both count as downtime.",
                percent(HEALTHY_SHARE)
            ));
        }
        notes.push("A short period is drawn wider than it was, so that it shows.".into());
        let (title, subtitle) = match results.seeds.count {
            1 => ("The run in each arm", format!("seed {seed}.")),
            all => (
                "A typical run in each arm",
                format!("seed {seed}: the nearest of {all} to the arms' medians."),
            ),
        };
        let caption = Caption { title: title.into(), subtitle: origin(results, &subtitle), notes };
        Ok(Self { caption, panels, shown })
    }
}

fn occurs(kind: Kind, panels: &[ArmRows]) -> bool {
    let mut rows = panels.iter().flat_map(|panel| &panel.rows);
    rows.any(|(_, lanes)| !lanes[kind as usize].periods.is_empty())
}

/// All arms show the same rows: the jobs with the most downtime, worst first, and the nodes with the
/// most periods, in the scenario's order.
fn choose_rows(
    arms: &[ArmResults],
    histories: &[BTreeMap<Row, Lanes>],
    notes: &mut Vec<String>,
) -> Vec<Row> {
    let jobs = arms.iter().map(|arm| arm.setup.jobs.len()).max().unwrap_or(0);
    let mut scores: BTreeMap<_, _> =
        (0..jobs as u32).map(|job| (Row::Job(JobId(job)), 0)).collect();
    for (row, lanes) in histories.iter().flatten() {
        let periods = lanes.iter().flat_map(|lane| &lane.periods);
        *scores.entry(*row).or_default() += match row {
            Row::Job(_) => {
                (lanes[Kind::Slow as usize].total + lanes[Kind::Down as usize].total).micros()
            }
            _ => periods.map(|period| period.count as i64).sum(),
        };
    }
    let mut worst = |noun: &str, score: &str, most: usize, is_wanted: fn(&Row) -> bool| {
        let all = scores.keys().copied().filter(is_wanted).collect_vec();
        if all.len() > most {
            notes.push(format!(
                "Of {} {noun}, it shows the {most} with the most {score}.",
                all.len()
            ));
        }
        all.into_iter().sorted_by_key(|row| Reverse(scores[row])).take(most)
    };
    let node_rows = (NODE_ROWS / arms.len()).max(MIN_NODE_ROWS);
    let chosen = (jobs > MAX_JOB_ROWS)
        .then_some(Row::AnyJob)
        .into_iter()
        .chain(worst("jobs", "downtime over all arms", MAX_JOB_ROWS, |row| {
            matches!(row, Row::Job(_))
        }))
        .chain(scores.contains_key(&Row::Master).then_some(Row::Master))
        .chain(
            worst("affected nodes", "events", node_rows, |row| matches!(row, Row::Node(_)))
                .sorted(),
        );
    let chosen = chosen.collect_vec();
    if !chosen.iter().any(|row| matches!(row, Row::Node(_))) {
        notes.push("No node was affected.".into());
    }
    chosen
}

fn choose_times(panels: &[ArmRows], notes: &mut Vec<String>) -> (Time, Time) {
    let length = panels.iter().map(|panel| panel.setup.duration).max().unwrap_or_default();
    let lanes = panels.iter().flat_map(|panel| &panel.rows).flat_map(|(_, lanes)| lanes);
    let ends = lanes.flat_map(|lane| &lane.periods).flat_map(|period| [period.start, period.end]);
    let busy =
        ends.minmax().into_option().filter(|&(first, last)| (last - first) * MAX_IDLE < length);
    let Some((first, last)) = busy else { return (Time::ZERO, Time::at(length)) };
    notes.push(format!("Nothing happens in these rows in the rest of the run's {length}."));
    let margin = (last - first) / 20 + Span::from_secs(10);
    ((first - margin).max(Time::ZERO), (last + margin).min(Time::at(length)))
}

/// Returns `None` for a job or node that this arm lacks.
fn name(row: Row, setup: &Setup) -> Option<String> {
    Some(match row {
        Row::AnyJob => setup.jobs.first().map(|_| "any job".to_owned())?,
        Row::Job(job) => setup.jobs.get(job.index())?.name.clone(),
        Row::Master => "master host".to_owned(),
        Row::Node(node) => setup.cluster.nodes().get(node.index())?.name.clone(),
    })
}

fn heading(arm: &ArmResults, run: usize) -> String {
    let mut figures =
        [arm.headline(), Metric::Convergence, Metric::Bans].into_iter().filter_map(|metric| {
            Some(format!(
                "{} {}{}",
                text::label(metric),
                text::reading(metric, arm.sample(metric)?.reading(run)),
                summed_over(metric, [arm.setup.jobs.len()])
            ))
        });
    format!("{}: {}", arm.name, figures.join("; "))
}

impl Figure for Timeline {
    fn caption(&self) -> &Caption {
        &self.caption
    }

    fn draw(&self, page: &mut Page) -> Drawn {
        page.legend(Kind::VARIANTS.iter().filter(|&&kind| occurs(kind, &self.panels)).map(
            |&kind| {
                let (name, colour, _, height) = kind.style();
                (
                    Swatch::bar(colour, if kind == Kind::Failure { 2 } else { 20 }, height.min(14)),
                    name,
                )
            },
        ))?;
        for (index, ArmRows { heading, setup, rows }) in self.panels.iter().enumerate() {
            let is_last = index + 1 == self.panels.len();
            let title = if is_last { "Time since the start of the run" } else { "" };
            let x = Axis::time(title, self.shown.0.seconds()..self.shown.1.seconds());
            let y = Axis::categories("", rows.iter().map(|(name, _)| name)).reversed();
            page.paragraph(heading, Font::HEADING, Colour::TEXT)?;
            let panel = page.panel((&x, &y), ROW_HEIGHT * rows.len() as i32, &[])?;
            for (row, (name, lanes)) in rows.iter().enumerate() {
                draw_lanes(lanes, row, &panel, page)?;
                page.tooltips.extend(tooltips(name, lanes, setup, row, &panel));
            }
        }
        Ok(())
    }
}

/// The part of a row between two times, in seconds.
fn row_area(row: usize, from: f64, to: f64, panel: &Panel) -> Area {
    let [(left, top), (right, _)] = [from, to].map(|at| panel.backend_coord(&(at, row as f64)));
    Area { left, top, right, bottom: top + ROW_HEIGHT }
}

fn draw_lanes(lanes: &Lanes, row: usize, panel: &Panel, page: &Page) -> Drawn {
    let area = row_area(row, 0.0, f64::MAX, panel);
    page.fill(Area { bottom: area.top + 1, ..area }, Colour::GRID)?;
    for (kind, lane) in Kind::VARIANTS.iter().zip(lanes) {
        let (_, colour, top, height) = kind.style();
        let least = if *kind == Kind::Failure { 2 } else { 1 };
        let spans = lane.periods.iter().map(|period| {
            let bar = row_area(row, period.start.seconds(), period.end.seconds(), panel);
            (bar.left, bar.right.max(bar.left + least))
        });
        let joined =
            spans.coalesce(|a, b| if b.0 <= a.1 { Ok((a.0, a.1.max(b.1))) } else { Err((a, b)) });
        for (left, right) in joined {
            page.fill(Area::new((left, area.top + top), right - left, height), colour)?;
        }
    }
    Ok(())
}

/// Cuts the row into bins, and lists in each what touches it.
fn tooltips(
    name: &str,
    lanes: &Lanes,
    setup: &Setup,
    row: usize,
    panel: &Panel,
) -> Vec<(Area, String)> {
    let bins = (row_area(row, 0.0, f64::MAX, panel).width() / TOOLTIP_WIDTH).max(1);
    let (shown, mut tooltips) = (panel.x_range(), Vec::new());
    let edge = |bin| shown.start + (shown.end - shown.start) * f64::from(bin) / f64::from(bins);
    let touching = |&bin: &i32| {
        let [from, to] = [bin, bin + 1].map(|bin| Time::at(Span::from_seconds(edge(bin))));
        lanes.each_ref().map(|lane| Some(lane.within(from, to)).filter(|found| !found.is_empty()))
    };
    for (found, alike) in &(0..bins).chunk_by(touching) {
        let mut lines = vec![name.to_owned()];
        for ((&kind, lane), found) in Kind::VARIANTS.iter().zip(lanes).zip(found) {
            let periods = &lane.periods[found.unwrap_or_default()];
            if periods.len() > MAX_TOOLTIP_LINES {
                let all = periods.iter().copied().reduce(Period::merged);
                lines.extend(all.map(|all| describe(kind, &all, setup)));
            } else {
                lines.extend(periods.iter().map(|period| describe(kind, period, setup)));
            }
        }
        if let Some((first, last)) = alike.minmax().into_option().filter(|_| lines.len() > 1) {
            let area = row_area(row, edge(first), edge(last + 1), panel);
            tooltips.push((area, lines.iter().map(|it| printable(it)).join("\n")));
        }
    }
    tooltips
}

fn describe(kind: Kind, period: &Period, setup: &Setup) -> String {
    let (name, start) = (kind.style().0, Span::from_secs(period.start.seconds() as i64));
    let length = duration((period.end - period.start).seconds());
    let processed = period.shares.map_or(String::new(), |(low, high)| {
        let shares = [low, high].map(percent).into_iter().dedup().join(" to ");
        format!(", processing {shares} of its input")
    });
    match (kind, period.count) {
        (Kind::Failure, 1) => format!("{start}: {}", words::event(&period.event, setup)),
        (Kind::Fault, 1) => {
            format!("{start}: {}; under a fault for {length}", words::event(&period.event, setup))
        }
        (_, 1) => format!("{start}: {name} for {length}{processed}"),
        (_, times) => {
            format!("{start}: {name} {} within {length}{processed}", count(times, "time"))
        }
    }
}

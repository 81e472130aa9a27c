//! One seed as a timeline for each arm, with a row for each affected job and node.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;
use strum::VariantArray;

use super::history::{History, Kind, Lanes, Row, Spell};
use super::origin;
use crate::experiment::{ArmResults, Results, RunError};
use crate::report::chart::{
    Align, Area, Axis, Canvas, Caption, Figure, Font, Ink, MARGIN, Ruler, Swatch,
};
use crate::report::text::{self, count, duration, printable};
use crate::report::trace::words;
use crate::scenario::Setup;
use crate::sim::{JobId, Span, Time};
use crate::world::Metric;

const MAX_ARMS: usize = 8;
const MAX_JOB_ROWS: usize = 3;
/// Shared among the arms.
const NODE_ROWS: usize = 40;
const MIN_NODE_ROWS: usize = 6;
const ROW_HEIGHT: i32 = 24;
/// The width of a stretch of a row that has one tip: enough for a finger.
const TIP_WIDTH: i32 = 22;
const MAX_TIP_LINES: usize = 3;
/// The chart closes in on what happened if the run is this many times longer.
const MAX_IDLE: i64 = 8;

pub(super) struct Timeline {
    caption: Caption,
    panels: Vec<Panel>,
    shown: (Time, Time),
}

struct Panel {
    heading: String,
    setup: Setup,
    rows: Vec<(String, Lanes)>,
}

impl Kind {
    /// Its name, its colour, and the top and height of its lane within a row.
    fn style(self) -> (&'static str, Ink, i32, i32) {
        match self {
            Self::Fault => ("under a fault", Ink::SHADE, 1, ROW_HEIGHT - 1),
            Self::Down => ("job down", Ink::RED, 5, 14),
            Self::Failure => ("worker failed", Ink::TEXT, 2, 7),
            Self::Absent => ("supervisor absent", Ink::ORANGE, 10, 7),
            Self::Ban => ("banned", Ink::BLUE, 18, 5),
        }
    }
}

impl Timeline {
    pub fn of(results: &Results) -> Result<Self, RunError> {
        let (seed, arms) =
            (results.typical_seed(), &results.arms[..results.arms.len().min(MAX_ARMS)]);
        let record = |arm: &ArmResults| {
            let mut history = History::new(&arm.setup);
            results.watch(arm, seed, &mut history)?;
            Ok(history.rows)
        };
        let histories: Vec<_> = arms.par_iter().map(record).collect::<Result<_, RunError>>()?;

        let mut notes = Vec::new();
        if arms.len() < results.arms.len() {
            notes.push(format!("It shows the first {MAX_ARMS} of {} arms.", results.arms.len()));
        }
        let rows = choose_rows(arms, &histories, &mut notes);
        let panels = arms.iter().zip(histories).map(|(arm, mut history)| {
            let named = rows.iter().filter_map(|row| {
                let unaffected = || (!matches!(row, Row::Node(_))).then(Lanes::default);
                Some((name(*row, &arm.setup)?, history.remove(row).or_else(unaffected)?))
            });
            let heading = heading(arm, (seed - results.seeds.first) as usize);
            Panel { heading, setup: arm.setup.clone(), rows: named.collect() }
        });
        let panels = panels.collect_vec();
        let shown = choose_times(&panels, &mut notes);
        if arms.iter().any(|arm| arm.setup.faults.iter().any(|fault| fault.background)) {
            notes.push("Background faults are not shaded.".into());
        }
        notes.push("A short spell is drawn wider than it was, so that it shows.".into());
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

/// One choice of rows for all arms: those with the most spells, in the scenario's order.
fn choose_rows(
    arms: &[ArmResults],
    histories: &[BTreeMap<Row, Lanes>],
    notes: &mut Vec<String>,
) -> Vec<Row> {
    let jobs = arms.iter().map(|arm| arm.setup.jobs.len()).max().unwrap_or(0);
    let mut spells: BTreeMap<_, _> =
        (0..jobs as u32).map(|job| (Row::Job(JobId(job)), 0)).collect();
    for (row, lanes) in histories.iter().flatten() {
        let counts = lanes.iter().flat_map(|lane| &lane.spells).map(|spell| spell.count);
        *spells.entry(*row).or_default() += counts.sum::<usize>();
    }
    let mut busiest = |noun: &str, most: usize, is_wanted: fn(&Row) -> bool| {
        let all = spells.keys().copied().filter(is_wanted).collect_vec();
        if all.len() > most {
            notes.push(format!(
                "Of {} {noun}, it shows the {most} with the most events.",
                all.len()
            ));
        }
        all.into_iter().sorted_by_key(|row| Reverse(spells[row])).take(most)
    };
    let node_rows = (NODE_ROWS / arms.len()).max(MIN_NODE_ROWS);
    let chosen = busiest("jobs", MAX_JOB_ROWS, |row| matches!(row, Row::Job(_)))
        .chain(busiest("affected nodes", node_rows, |row| matches!(row, Row::Node(_))))
        .chain((jobs > MAX_JOB_ROWS).then_some(Row::AnyJob))
        .chain(spells.contains_key(&Row::Master).then_some(Row::Master));
    let chosen = chosen.sorted().collect_vec();
    if !chosen.iter().any(|row| matches!(row, Row::Node(_))) {
        notes.push("No node was affected.".into());
    }
    chosen
}

fn choose_times(panels: &[Panel], notes: &mut Vec<String>) -> (Time, Time) {
    let length = panels.iter().map(|panel| panel.setup.duration).max().unwrap_or_default();
    let lanes = panels.iter().flat_map(|panel| &panel.rows).flat_map(|(_, lanes)| lanes);
    let ends = lanes.flat_map(|lane| &lane.spells).flat_map(|spell| [spell.start, spell.end]);
    let busy =
        ends.minmax().into_option().filter(|&(first, last)| (last - first) * MAX_IDLE < length);
    let Some((first, last)) = busy else { return (Time::ZERO, Time::at(length)) };
    notes.push(format!("Nothing happens in these rows in the rest of the run's {length}."));
    let margin = (last - first) / 20 + Span::from_secs(10);
    ((first - margin).max(Time::ZERO), (last + margin).min(Time::at(length)))
}

/// `None` for a job or node that this arm lacks.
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
                "{} {}",
                text::label(metric),
                text::reading(metric, arm.sample(metric)?.reading(run))
            ))
        });
    format!("{}: {}", arm.name, figures.join(", "))
}

impl Figure for Timeline {
    fn title(&self) -> &str {
        &self.caption.title
    }

    fn draw(&self, canvas: &mut Canvas) {
        canvas.heading(&self.caption);
        let rows = || self.panels.iter().flat_map(|panel| &panel.rows);
        let occurs =
            |kind: &&Kind| rows().any(|(_, lanes)| !lanes[**kind as usize].spells.is_empty());
        canvas.legend(Kind::VARIANTS.iter().filter(occurs).map(|&kind| {
            let (name, ink, _, height) = kind.style();
            (Swatch::Block(ink, if kind == Kind::Failure { 2 } else { 20 }, height.min(14)), name)
        }));
        let names = rows().map(|(name, _)| Font::SMALL.width(&printable(name))).max().unwrap_or(0);
        let left = MARGIN + names.min(canvas.room() / 4) + 8;
        let width = canvas.width - MARGIN - 8 - left;
        let axis = Axis::time("Time since the start of the run");
        let ruler = axis
            .range(self.shown.0.seconds(), self.shown.1.seconds())
            .ruler([].into_iter(), width / 80);
        let across = Area::new((left, 0), width, 0);
        for panel in &self.panels {
            canvas.paragraph(&panel.heading, Font::HEADING, Ink::TEXT);
            canvas.advance(4);
            for (name, lanes) in &panel.rows {
                let area = Area::new((left, canvas.advance(ROW_HEIGHT)), width, ROW_HEIGHT);
                let label = Font::SMALL.fit(name, left - MARGIN - 8);
                canvas.text(
                    &label,
                    (left - 8, area.top + ROW_HEIGHT / 2),
                    Align::Right,
                    Font::SMALL,
                    Ink::TEXT,
                );
                draw_lanes(lanes, &ruler, area, canvas);
                add_tips(name, lanes, &panel.setup, &ruler, area, canvas);
            }
            ruler.draw_below(Area { bottom: canvas.height, ..across }, canvas);
            canvas.advance(6);
        }
        ruler.draw_title(across, canvas);
        canvas.notes(&self.caption);
    }
}

fn draw_lanes(lanes: &Lanes, ruler: &Ruler, row: Area, canvas: &mut Canvas) {
    canvas.block(Area { bottom: row.top + 1, ..row }, Ink::GRID);
    for (kind, lane) in Kind::VARIANTS.iter().zip(lanes) {
        let (_, ink, top, height) = kind.style();
        let least = if *kind == Kind::Failure { 2 } else { 1 };
        let spans = lane.spells.iter().map(|spell| {
            let [left, right] = [spell.start, spell.end].map(|at| ruler.x(at.seconds(), row));
            (left, right.max(left + least))
        });
        let joined =
            spans.coalesce(|a, b| if b.0 <= a.1 { Ok((a.0, a.1.max(b.1))) } else { Err((a, b)) });
        for (left, right) in joined {
            canvas.block(Area::new((left, row.top + top), right - left, height), ink);
        }
    }
}

/// Cuts the row into stretches, and lists in each what touches it.
fn add_tips(
    name: &str,
    lanes: &Lanes,
    setup: &Setup,
    ruler: &Ruler,
    row: Area,
    canvas: &mut Canvas,
) {
    let stretches = (row.width() / TIP_WIDTH).max(1);
    let edge =
        |index: i32| ruler.low + (ruler.high - ruler.low) * f64::from(index) / f64::from(stretches);
    let touching = |&index: &i32| {
        let [from, to] = [index, index + 1].map(|index| Time::at(Span::from_seconds(edge(index))));
        lanes.each_ref().map(|lane| Some(lane.within(from, to)).filter(|found| !found.is_empty()))
    };
    for (found, alike) in &(0..stretches).chunk_by(touching) {
        let mut lines = vec![name.to_owned()];
        for ((&kind, lane), found) in Kind::VARIANTS.iter().zip(lanes).zip(found) {
            let spells = &lane.spells[found.unwrap_or_default()];
            match spells {
                [first, .., last] if spells.len() > MAX_TIP_LINES => {
                    let count = spells.iter().map(|spell| spell.count).sum();
                    lines.push(describe(kind, &Spell { end: last.end, count, ..*first }, setup));
                }
                _ => lines.extend(spells.iter().map(|spell| describe(kind, spell, setup))),
            }
        }
        if let Some((first, last)) = alike.minmax().into_option().filter(|_| lines.len() > 1) {
            let [left, right] = [first, last + 1].map(|index| ruler.x(edge(index), row));
            canvas.tips.push((
                Area { left, right, ..row },
                lines.iter().map(|it| printable(it)).join("\n"),
            ));
        }
    }
}

fn describe(kind: Kind, spell: &Spell, setup: &Setup) -> String {
    let (name, start) = (kind.style().0, Span::from_secs(spell.start.seconds() as i64));
    let length = duration((spell.end - spell.start).seconds());
    match (kind, spell.count) {
        (Kind::Failure, 1) => format!("{start}: {}", words::event(&spell.event, setup)),
        (Kind::Fault, 1) => {
            format!("{start}: {}; under a fault for {length}", words::event(&spell.event, setup))
        }
        (_, 1) => format!("{start}: {name} for {length}"),
        (_, times) => format!("{start}: {name} {} within {length}", count(times, "time")),
    }
}

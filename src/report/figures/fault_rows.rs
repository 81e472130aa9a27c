//! When each fault lasted in one run, as labelled rows above a chart.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use plotters::style::text_anchor::HPos;

use super::history::Lane;
use crate::report::chart::{Area, Colour, Drawn, Font, Page, Panel, time_label};
use crate::report::text::{count, printable};
use crate::report::trace::words;
use crate::scenario::{Crash, Effect, Fault, Range, Setup, Share, Target};
use crate::sim::{Event, Observation, Observer, Time};

const MAX_ROWS: usize = 6;
pub(super) const ROW_HEIGHT: i32 = 22;

/// Records the spans of the faults that are not background.
pub(super) struct FaultSpans<'a> {
    setup: &'a Setup,
    lanes: BTreeMap<u32, Lane>,
}

/// Faults that share a label.
pub(super) struct FaultRow {
    label: String,
    /// In seconds, and in time order.
    pub spans: Vec<(f64, f64)>,
}

impl Observer for FaultSpans<'_> {
    fn observe(&mut self, &Observation { at, event }: &Observation) {
        let (Event::FaultStarted { fault, .. } | Event::FaultEnded { fault, .. }) = event else {
            return;
        };
        if !self.setup.faults[fault as usize].background {
            let lane = self.lanes.entry(fault).or_default();
            match event {
                Event::FaultStarted { .. } => lane.open(at, Time::at(self.setup.duration), event),
                _ => lane.close(at),
            }
        }
    }
}

impl<'a> FaultSpans<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self { setup, lanes: BTreeMap::new() }
    }

    /// A row for each label, the earliest first. If that makes too many, faults with one effect
    /// share a row, and then the last row takes all that are left.
    pub fn rows(&self) -> Vec<FaultRow> {
        let setup = self.setup;
        let faults = self.lanes.iter().map(|(&index, lane)| (&setup.faults[index as usize], lane));
        let faults = faults.sorted_by_key(|(_, lane)| lane.periods.first().map(|it| it.start));
        let faults = faults.map(|(fault, lane)| {
            let order = if fault.stagger.is_some() { " in turn" } else { "" };
            (effect(&fault.effect), target(fault, setup) + order, lane)
        });
        let faults = faults.collect_vec();
        let is_crowded = faults.iter().map(|it| (&it.0, &it.1)).unique().count() > MAX_ROWS;
        let key = |index: usize| (&faults[index].0, (!is_crowded).then_some(&faults[index].1));
        let keys = (0..faults.len()).map(key).unique().collect_vec();
        let named = if keys.len() > MAX_ROWS { MAX_ROWS - 1 } else { keys.len() };
        let row_of =
            |&index: &usize| keys[..named].iter().take_while(|it| **it != key(index)).count();
        let rows = (0..faults.len()).sorted_by_key(row_of).chunk_by(row_of);
        let rows = rows.into_iter().map(|(row, members)| {
            let members = members.map(|index| &faults[index]).collect_vec();
            let label = match members.iter().map(|it| &it.1).all_equal_value() {
                _ if row == named => count(members.len(), "other fault"),
                Ok(target) => format!("{} on {target}", members[0].0),
                Err(_) => format!("{} ({} faults)", members[0].0, members.len()),
            };
            let periods = members.iter().flat_map(|it| &it.2.periods).sorted_by_key(|it| it.start);
            FaultRow {
                label,
                spans: periods.map(|it| (it.start.seconds(), it.end.seconds())).collect(),
            }
        });
        rows.collect()
    }
}

impl FaultRow {
    /// Draws the row with its top at `top`, on the time axis of `panel`.
    pub fn draw(&self, top: i32, panel: &Panel, page: &mut Page) -> Drawn {
        let across = panel.plotting_area().get_pixel_range().0;
        let x = |at: f64| panel.backend_coord(&(at, 0.0)).0;
        page.fill(
            Area::new((across.start, top + ROW_HEIGHT - 3), across.len() as i32, 1),
            Colour::GRID,
        )?;
        for (left, right) in self.spans.iter().map(|&(from, to)| (x(from), x(to))).dedup() {
            let bar = Area::new((left, top + ROW_HEIGHT - 4), (right - left).max(2), 3);
            page.fill(bar, Colour::MUTED)?;
        }
        let (first, last) = (self.spans[0].0, self.spans.iter().map(|it| it.1).fold(0.0, f64::max));
        let label = Font::SMALL.truncate(&self.label, across.len() as i32);
        let left = x(first).min(across.end - Font::SMALL.width(&label));
        page.root.draw_text(
            &label,
            &Font::SMALL.style(Colour::TEXT, HPos::Left),
            (left, top + 8),
        )?;

        let [from, to] = [first, last].map(|at| time_label(at as i64));
        let times = if self.spans.len() > 1 {
            format!("{} times ", self.spans.len())
        } else {
            String::new()
        };
        let area = Area::new((across.start, top), across.len() as i32, ROW_HEIGHT);
        page.tooltips
            .push((area, format!("{}\n{times}from {from} to {to}", printable(&self.label))));
        Ok(())
    }
}

/// An effect in few words.
fn effect(effect: &Effect) -> String {
    let share = |range: &Range<f64>| {
        let [low, high] = [range.low, range.high].map(|end| Share(end).to_string());
        if low == high { high } else { format!("{}-{high}", low.trim_end_matches('%')) }
    };
    match effect {
        Effect::Loss { outbound, inbound: None, .. } if outbound.low == 1.0 => "partition".into(),
        Effect::Loss { outbound, inbound, burst } => {
            let loss = if burst.is_some() { "bursty loss" } else { "loss" };
            match inbound.filter(|inbound| inbound != outbound) {
                None => format!("{} {loss}", share(outbound)),
                Some(inbound) => {
                    format!("{loss} of {} out, {} in", share(outbound), share(&inbound))
                }
            }
        }
        Effect::Latency(delay) => format!("{delay} latency"),
        Effect::Crash(Crash::Node) => "host crash".into(),
        Effect::Crash(Crash::Supervisor) => "supervisor crash".into(),
        Effect::Crash(Crash::Worker) => "worker crash".into(),
        Effect::Crash(Crash::JobMaster) => "job master crash".into(),
        Effect::Crash(Crash::Nimbus | Crash::ZooKeeper) => "crash".into(),
        Effect::Pause => "pause".into(),
        Effect::Stall => "stall".into(),
        Effect::LoseHeartbeats => "lost heartbeats".into(),
        Effect::Flap { .. } => "flapping link".into(),
        other => words::effect(other),
    }
}

/// A fault's target, as racks where it is whole racks.
fn target(fault: &Fault, setup: &Setup) -> String {
    let (cluster, Target::Nodes(nodes)) = (&setup.cluster, &fault.target) else {
        return words::target(&fault.target, setup);
    };
    let racks: BTreeSet<_> = nodes.iter().map(|&node| cluster.node(node).rack).collect();
    let in_racks: usize = racks.iter().map(|&rack| cluster.nodes_in(rack).len()).sum();
    match (nodes.len(), racks.len()) {
        (2.., ..=3) if in_racks == nodes.len() && in_racks < cluster.nodes().len() => {
            racks.iter().map(|rack| &cluster.racks()[rack.index()]).join(", ")
        }
        (..=3, _) => words::target(&fault.target, setup),
        (nodes, _) => count(nodes, "node"),
    }
}

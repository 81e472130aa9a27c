//! One run, event by event: as a timeline or as JSON Lines.

mod advice;
mod explainer;
mod json;
mod subjects;
mod why;
pub(super) mod words;

use std::io::{self, Write};
use std::ops::RangeInclusive;

pub(crate) use explainer::BanExplainer;
use serde_json::json;
use subjects::Subjects;

use super::text::printable;
use crate::scenario::Setup;
use crate::sim::{JobId, NodeId, Observation, Observer, Span, Time};
use crate::world::Znode;

/// Which events to show. One must pass every field, and an empty list passes all.
#[derive(Clone, Debug)]
pub struct Filter {
    /// The event happened on one of these nodes, or moved a worker from it.
    pub nodes: Vec<NodeId>,
    /// The event concerns one of these jobs.
    pub jobs: Vec<JobId>,
    /// The event is of one of these kinds.
    pub kinds: Vec<String>,
    /// The event happened within these times.
    pub times: RangeInclusive<Time>,
}

/// Every event, the warm-up's included.
impl Default for Filter {
    fn default() -> Self {
        let times = Time::ZERO - Span::FOREVER..=Time::NEVER;
        Self { nodes: Vec::new(), jobs: Vec::new(), kinds: Vec::new(), times }
    }
}

impl Filter {
    fn passes(&self, Observation { at, event }: &Observation, setup: &Setup) -> bool {
        let Subjects { node, from, jobs, .. } = Subjects::of(event, setup);
        self.times.contains(at)
            && (self.kinds.is_empty() || self.kinds.iter().any(|kind| kind == event.kind()))
            && (self.nodes.is_empty() || node.iter().chain(&from).any(|n| self.nodes.contains(n)))
            && (self.jobs.is_empty() || jobs.iter().any(|job| self.jobs.contains(job)))
    }
}

/// An observer that writes each event as it happens.
pub struct Trace<'a, W> {
    setup: &'a Setup,
    filter: Filter,
    as_json: bool,
    out: W,
    /// How many events were written, or the error that ended the writing.
    written: io::Result<u64>,
}

impl<'a, W: Write> Trace<'a, W> {
    /// Writes a line of words for each event.
    pub fn text(setup: &'a Setup, filter: Filter, out: W) -> Self {
        Self { setup, filter, as_json: false, out, written: Ok(0) }
    }

    /// Writes a line of JSON for each event.
    pub fn json(setup: &'a Setup, filter: Filter, out: W) -> Self {
        Self { as_json: true, ..Self::text(setup, filter, out) }
    }

    /// Flushes, and gives the number of events written or the writer's first error.
    pub fn finish(mut self) -> io::Result<u64> {
        self.written.and_then(|count| self.out.flush().map(|()| count))
    }

    fn write(&mut self, observation: &Observation) -> io::Result<()> {
        if self.as_json {
            serde_json::to_writer(&mut self.out, &json::Line(observation, self.setup))?;
            return self.out.write_all(b"\n");
        }
        let Observation { at, event } = observation;
        let sentence = printable(&words::event(event, self.setup));
        writeln!(self.out, "{:>13}  {:23}  {sentence}", words::clock(*at), event.kind())
    }
}

impl<W: Write> Observer for Trace<'_, W> {
    fn observe(&mut self, observation: &Observation) {
        if let Ok(count) = self.written
            && self.filter.passes(observation, self.setup)
        {
            self.written = self.write(observation).map(|()| count + 1);
        }
    }
}

/// Znodes in tree order, each indented under its parent.
pub(crate) fn znodes_text(znodes: &[Znode], mut out: impl Write) -> io::Result<()> {
    for Znode { path, ephemeral, body } in znodes {
        let (parent, name) = path.rsplit_once('/').unwrap_or_default();
        let indent = "  ".repeat(parent.matches('/').count());
        let mark = if *ephemeral { " (ephemeral)" } else { "" };
        writeln!(out, "{}", printable(&format!("{indent}/{name}{mark}  {body}")).trim_end())?;
    }
    out.flush()
}

/// A line of JSON for each znode.
pub(crate) fn znodes_json(znodes: &[Znode], mut out: impl Write) -> io::Result<()> {
    for Znode { path, ephemeral, body } in znodes {
        writeln!(out, "{}", json!({ "path": path, "ephemeral": ephemeral, "body": body }))?;
    }
    out.flush()
}

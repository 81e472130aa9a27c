//! What happened to each node and job in one run, in bounded memory for each.

use std::collections::BTreeMap;

use strum::{EnumCount, VariantArray};

use crate::scenario::{Setup, Target};
use crate::sim::{Event, JobId, NodeId, Observation, Observer, Span, Time};

/// Beyond this many periods in a lane, those that no chart could tell apart are merged.
const MAX_PERIODS: usize = 2048;

/// Whom a row of the timeline is about, in the order of the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Row {
    AnyJob,
    Job(JobId),
    Master,
    Node(NodeId),
}

/// What a row can show, in the order of drawing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, VariantArray)]
pub(super) enum Kind {
    Fault,
    Down,
    Absent,
    Failure,
    Ban,
}

/// A span of time, or several that have been merged.
#[derive(Clone, Copy, Debug)]
pub(super) struct Period {
    pub start: Time,
    pub end: Time,
    pub count: usize,
    /// The event that began the first span.
    pub event: Event,
}

/// Periods in time order, none of which overlap.
#[derive(Clone, Debug, Default)]
pub(super) struct Lane {
    pub periods: Vec<Period>,
    /// How many overlapping causes keep the last period open.
    causes: u32,
}

impl Lane {
    fn open(&mut self, start: Time, horizon: Time, event: Event) {
        self.causes += 1;
        if self.causes == 1 {
            self.merge_if_full(start);
            self.periods.push(Period { start, end: horizon, count: 1, event });
        }
    }

    fn close(&mut self, at: Time) {
        if let (1, Some(last)) = (self.causes, self.periods.last_mut()) {
            last.end = at;
        }
        self.causes = self.causes.saturating_sub(1);
    }

    fn merge_if_full(&mut self, now: Time) {
        if self.periods.len() < MAX_PERIODS {
            return;
        }
        let resolution =
            (now - self.periods[0].start) / (MAX_PERIODS as i64 / 2) + Span::MICROSECOND;
        self.periods.dedup_by(|next, kept| {
            let joins = next.start - kept.start <= resolution;
            if joins {
                (kept.end, kept.count) = (next.end, kept.count + next.count);
            }
            joins
        });
    }

    /// The positions of the periods that touch a span of time.
    pub fn within(&self, from: Time, to: Time) -> std::ops::Range<usize> {
        self.periods.partition_point(|period| period.end < from)
            ..self.periods.partition_point(|period| period.start < to)
    }
}

pub(super) type Lanes = [Lane; Kind::COUNT];

pub(super) struct History<'a> {
    setup: &'a Setup,
    pub rows: BTreeMap<Row, Lanes>,
}

impl<'a> History<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self { setup, rows: BTreeMap::new() }
    }

    fn is_down(&self, job: JobId) -> bool {
        self.rows.get(&Row::Job(job)).is_some_and(|lanes| lanes[Kind::Down as usize].causes > 0)
    }

    fn change(&mut self, row: Row, kind: Kind, opens: bool, seen: &Observation) {
        let at = seen.at.max(Time::ZERO);
        if opens {
            let lane = &mut self.rows.entry(row).or_default()[kind as usize];
            lane.open(at, Time::at(self.setup.duration), seen.event);
        } else if let Some(lanes) = self.rows.get_mut(&row) {
            lanes[kind as usize].close(at);
        }
    }
}

impl Observer for History<'_> {
    fn observe(&mut self, seen: &Observation) {
        use Event::*;
        let setup = self.setup;
        let host = |supervisor| Row::Node(setup.cluster.host_of(supervisor));
        match seen.event {
            FaultStarted { fault, node, .. } | FaultEnded { fault, node } => {
                let fault = &setup.faults[fault as usize];
                let rows = match (node, &fault.target) {
                    _ if fault.background => vec![],
                    (Some(node), _) => vec![Row::Node(node)],
                    (_, Target::Jobs(jobs)) => jobs.iter().copied().map(Row::Job).collect(),
                    _ => vec![Row::Master],
                };
                for row in rows {
                    self.change(row, Kind::Fault, matches!(seen.event, FaultStarted { .. }), seen);
                }
            }
            SupervisorAbsent { supervisor } => {
                self.change(host(supervisor), Kind::Absent, true, seen)
            }
            SupervisorPresent { supervisor } => {
                self.change(host(supervisor), Kind::Absent, false, seen)
            }
            Banned { supervisor, .. } => self.change(host(supervisor), Kind::Ban, true, seen),
            Resumed { supervisor, .. } | Released { supervisor, .. } => {
                self.change(host(supervisor), Kind::Ban, false, seen);
            }
            WorkerFailed { slot, .. } => {
                for opens in [true, false] {
                    self.change(host(slot.supervisor), Kind::Failure, opens, seen);
                }
            }
            JobDisrupted { job } | JobWhole { job } | JobCompleted { job } | JobKilled { job } => {
                let is_down = matches!(seen.event, JobDisrupted { .. });
                if is_down != self.is_down(job) {
                    self.change(Row::Job(job), Kind::Down, is_down, seen);
                    self.change(Row::AnyJob, Kind::Down, is_down, seen);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::sim::seeded_cases(16))]

        #[test]
        fn a_lane_stays_small_and_loses_no_period(steps in prop::collection::vec((0..9_000_i64, 0..90_i64), 1..9_000)) {
            let (mut lane, mut now, mut starts) = (Lane::default(), Time::ZERO, Vec::new());
            for &(gap, length) in &steps {
                now += Span::from_secs(gap);
                starts.push(now);
                lane.open(now, Time::NEVER, Event::NimbusStopped);
                now += Span::from_secs(length);
                lane.close(now);
            }
            prop_assert!(lane.periods.len() <= MAX_PERIODS);
            prop_assert_eq!(lane.periods.iter().map(|period| period.count).sum::<usize>(), steps.len());
            prop_assert!(starts.iter().all(|&at| !lane.within(at, at + Span::MICROSECOND).is_empty()));
        }
    }
}

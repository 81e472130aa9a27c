//! What happened to each node and job in one run, in bounded memory for each.

use std::collections::BTreeMap;

use strum::{EnumCount, VariantArray};

use crate::metrics::Backlog;
use crate::scenario::{Setup, Target};
use crate::sim::{Event, JobId, NodeId, Observation, Observer, Span, Time};

/// Beyond this many periods in a lane, those that no chart could tell apart are merged.
const MAX_PERIODS: usize = 2048;
/// A job whose workers all run is slow if it processes less than this share of its input.
pub(super) const HEALTHY_SHARE: f64 = 0.9;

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
    /// All of a job's workers run, but it does not keep up.
    Slow,
    /// A worker of a job does not run.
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
    /// The least and the greatest share of its input that a job processed meanwhile.
    pub shares: Option<(f64, f64)>,
}

impl Period {
    /// Takes in a later period.
    pub fn merged(self, next: Self) -> Self {
        let shares = widened(self.shares, next.shares);
        Self { end: next.end, count: self.count + next.count, shares, ..self }
    }
}

fn widened(a: Option<(f64, f64)>, b: Option<(f64, f64)>) -> Option<(f64, f64)> {
    a.into_iter().chain(b).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Periods in time order, none of which overlap.
#[derive(Clone, Debug, Default)]
pub(super) struct Lane {
    pub periods: Vec<Period>,
    /// The time that the periods cover, without the gaps that merging takes in.
    pub total: Span,
    /// How many overlapping causes keep the last period open.
    causes: u32,
}

impl Lane {
    pub fn open(&mut self, start: Time, horizon: Time, event: Event) {
        self.causes += 1;
        if self.causes == 1 {
            self.merge_if_full(start);
            self.periods.push(Period { start, end: horizon, count: 1, event, shares: None });
            self.total += horizon - start;
        }
    }

    pub fn close(&mut self, at: Time) {
        if let (1, Some(last)) = (self.causes, self.periods.last_mut()) {
            self.total = self.total - (last.end - at);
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
                *kept = kept.merged(*next);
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

    /// Puts a job in the lane of `state`, or in none if it is healthy.
    fn set_state(&mut self, job: JobId, state: Option<Kind>, share: f64, seen: &Observation) {
        let is_open = |kind: &Kind| {
            self.rows.get(&Row::Job(job)).is_some_and(|lanes| lanes[*kind as usize].causes > 0)
        };
        let before = [Kind::Slow, Kind::Down].into_iter().find(is_open);
        for row in [Row::Job(job), Row::AnyJob] {
            for (kind, opens) in [(before, false), (state, true)] {
                if let Some(kind) = kind.filter(|_| before != state) {
                    self.change(row, kind, opens, seen);
                }
            }
            let lane = self.rows.get_mut(&row).zip(state).map(|(it, kind)| &mut it[kind as usize]);
            if let Some(period) = lane.and_then(|lane| lane.periods.last_mut()) {
                period.shares = widened(period.shares, Some((share, share)));
            }
        }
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
            _ => {
                if let Some((job, share, all_run)) = Backlog::change_in(&seen.event) {
                    let slow = (share < HEALTHY_SHARE).then_some(Kind::Slow);
                    self.set_state(job, if all_run { slow } else { Some(Kind::Down) }, share, seen);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::experiment::fixture::scenario;
    use crate::world::{Metric, Simulation};

    #[test]
    fn a_job_is_down_or_slow_for_as_long_as_its_metrics_say() {
        let setup = scenario(&["jobs.0.protocol=storm", "faults.0.loss=5%..45%"]).base;
        let mut sums = [0.0; 2];
        for seed in 1..=5 {
            let mut history = History::new(&setup);
            let outcome = Simulation::new(&setup, seed).observer(&mut history).run().unwrap();
            let lanes = history.rows.remove(&Row::Job(JobId(0))).unwrap_or_default();
            let [slow, down] =
                [Kind::Slow, Kind::Down].map(|it| lanes[it as usize].total.seconds());
            let value = |metric| outcome.get(metric).unwrap().value;
            assert!((down - value(Metric::IncompleteTime)).abs() < 1e-6);
            assert!((down + slow - value(Metric::Downtime)).abs() < 1e-6);
            sums = [sums[0] + slow, sums[1] + down];
        }
        assert!(sums.iter().all(|&sum| sum > 0.0), "{sums:?}");
    }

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

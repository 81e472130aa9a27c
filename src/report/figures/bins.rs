//! One run's throughput and lag, binned in time in bounded memory.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::metrics::Backlog;
use crate::sim::{Event, JobId, Observation, Observer, Span, Time};

/// Beyond this many bins, their width doubles.
const MAX_BINS: usize = 1024;

#[derive(Clone, Copy, Debug, Default)]
struct Bin {
    /// The share of input that was not processed, times the seconds for which that held.
    lost: f64,
    peak_lag: f64,
}

impl Bin {
    fn add(&mut self, other: Self) {
        *self = Self { lost: self.lost + other.lost, peak_lag: self.peak_lag.max(other.peak_lag) };
    }
}

/// Only bins in which some job is behind are stored, so a long run in which little happens keeps
/// narrow ones.
pub(super) struct Bins {
    /// In seconds, and a power of two, so that one run's bins fit into another's.
    pub width: i64,
    /// By the second at which they start.
    bins: BTreeMap<i64, Bin>,
    /// The share and the backlog of each job that has begun and not ended.
    jobs: BTreeMap<JobId, (f64, Backlog)>,
    now: Time,
}

impl Bins {
    pub fn new() -> Self {
        Self { width: 1, bins: BTreeMap::new(), jobs: BTreeMap::new(), now: Time::ZERO }
    }

    /// The seconds in which some job is behind.
    pub fn busy(&self) -> impl Iterator<Item = Range<i64>> {
        self.bins.keys().map(|&start| start..start + self.width)
    }

    /// The mean throughput and the peak lag in some whole bins, as far as the run has come.
    pub fn within(&self, seconds: Range<i64>) -> [f64; 2] {
        let length = self.now.seconds().min(seconds.end as f64) - seconds.start as f64;
        let mut sum = Bin::default();
        self.bins.range(seconds).for_each(|(_, bin)| sum.add(*bin));
        [(1.0 - sum.lost / length).max(0.0), sum.peak_lag]
    }

    /// Fills the bins up to `to`, until which no job's share changes.
    pub fn advance(&mut self, to: Time) {
        while self.now < to {
            let short: f64 = self.jobs.values().map(|(share, _)| 1.0 - share).sum();
            let lag = self.lag_at(self.now);
            if short == 0.0 && lag == 0.0 {
                self.now = to;
                return;
            }
            let start = self.now.seconds() as i64 / self.width * self.width;
            let end = to.min(Time::at(Span::from_secs(start + self.width)));
            let lost = short / self.jobs.len() as f64 * (end - self.now).seconds();
            // Each job's lag only rises or only falls meanwhile, so the peak is at one end.
            let peak_lag = lag.max(self.lag_at(end));
            self.bins.entry(start).or_default().add(Bin { lost, peak_lag });
            self.now = end;
            while self.bins.len() > MAX_BINS {
                self.width *= 2;
                for (start, bin) in std::mem::take(&mut self.bins) {
                    self.bins.entry(start / self.width * self.width).or_default().add(bin);
                }
            }
        }
    }

    fn lag_at(&self, time: Time) -> f64 {
        self.jobs.values().map(|(_, backlog)| backlog.lag_at(time)).fold(0.0, f64::max)
    }
}

impl Observer for Bins {
    fn observe(&mut self, seen: &Observation) {
        let Some((job, share, _)) = Backlog::change_in(&seen.event) else { return };
        self.advance(seen.at);
        let (_, mut backlog) = self.jobs.remove(&job).unwrap_or_default();
        if matches!(seen.event, Event::JobThroughput { .. }) {
            backlog.set_share(self.now, share);
            self.jobs.insert(job, (share, backlog));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Source;
    use crate::world::{Metric, Outcome, Simulation};

    /// A run of two jobs, `a` and `b`, with a node each.
    fn run(duration: &str, more_of_b: &str, fault: &str) -> (Bins, Outcome) {
        let text = format!(
            "duration: {duration}
stable_for: 10s
cluster: {{ nodes: 2 }}
jobs:
  - {{ name: a, workers: 1, protocol: storm, placement: [node-1] }}
  - {{ name: b, workers: 1, protocol: storm, placement: [node-2]{more_of_b} }}
faults: [{{ {fault}, nodes: [node-1], stall: true }}]"
        );
        let setup = Source::from_text("test", &text).unwrap().load(&[]).unwrap().base;
        let mut bins = Bins::new();
        let outcome = Simulation::new(&setup, 1).observer(&mut bins).run().unwrap();
        bins.advance(Time::at(setup.duration));
        (bins, outcome)
    }

    #[test]
    fn a_stall_of_one_job_in_two_halves_throughput_and_its_lag_clears_as_fast_as_it_grew() {
        let (bins, _) = run("30d", "", "at: 100s, for: 60s");
        assert_eq!(bins.width, 1);
        let found =
            [0..100, 90..110, 110..160, 150..190, 190..200, 220..300].map(|it| bins.within(it));
        let expected = [[1., 0.], [0.75, 10.], [0.5, 60.], [0.875, 60.], [1., 30.], [1., 0.]];
        assert_eq!(found, expected);
        assert!(bins.busy().map(|it| it.start).eq(100..220));
    }

    #[test]
    fn a_job_counts_only_while_it_has_input_and_a_bin_only_until_the_run_ends() {
        let (bins, _) = run("130s", ", submit_at: 129s", "at: 100s");
        assert_eq!(bins.within(120..160), [0.0, 30.0]);
    }

    #[test]
    fn bins_widen_and_lose_nothing() {
        let (bins, outcome) = run("10d", "", "at: 1h, for: 10m, every: 1d");
        // Ten stalls, and as long again to catch up, take 12,000 s.
        assert_eq!(bins.width, 16);
        let [throughput, lag] = bins.within(0..864_000);
        assert!((throughput - (1.0 - 6000.0 / 2.0 / 864_000.0)).abs() < 1e-12);
        assert_eq!([lag, outcome.get(Metric::PeakLag).unwrap().value], [600.0; 2]);
    }
}

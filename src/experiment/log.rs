//! A run's observations, kept so that it can be watched later without being made again.

use crate::sim::{Observation, Observer};

/// Holds all of a run's observations, or none once they exceed its capacity.
pub(super) struct Log {
    capacity: usize,
    kept: Option<Vec<Observation>>,
}

impl Log {
    pub fn new(bytes: usize) -> Self {
        Self { capacity: bytes / size_of::<Observation>(), kept: Some(Vec::new()) }
    }

    pub fn finish(self) -> Option<Box<[Observation]>> {
        self.kept.map(Into::into)
    }
}

impl Observer for Log {
    fn observe(&mut self, observation: &Observation) {
        self.kept.take_if(|kept| kept.len() == self.capacity);
        if let Some(kept) = &mut self.kept {
            kept.push(*observation);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::experiment::Experiment;
    use crate::experiment::fixture::scenario;
    use crate::scheduler::built_in;
    use crate::sim::{Event, Time};

    #[test]
    fn a_log_is_whole_or_gone() {
        let kept = |count| {
            let mut log = Log::new(3 * size_of::<Observation>());
            let observation = Observation { at: Time::ZERO, event: Event::NimbusStopped };
            (0..count).for_each(|_| log.observe(&observation));
            log.finish().map(|kept| kept.len())
        };
        assert_eq!([0, 3, 4, 5].map(kept), [Some(0), Some(3), None, None]);
    }

    #[test]
    fn a_run_is_watched_alike_from_its_log_and_only_few_seeds_have_one() {
        for (seeds, runs_made) in [("seeds=3", 3), ("seeds=11", 12)] {
            let (scenario, runs) = (scenario(&[seeds]), Arc::new(AtomicUsize::new(0)));
            let counter = runs.clone();
            let experiment = Experiment::new(&scenario).strategy("blacklist", move |setup| {
                counter.fetch_add(1, Ordering::Relaxed);
                built_in(setup)
            });
            let results = experiment.unwrap().keep_observations().run().unwrap();
            let (arm, mut watched, mut live) = (&results.arms[1], Vec::new(), Vec::new());
            results.watch(arm, 2, &mut watched).unwrap();
            assert_eq!(runs.load(Ordering::Relaxed), runs_made);
            arm.simulation(2).observer(&mut live).run().unwrap();
            assert!(!live.is_empty() && watched == live);
        }
    }
}

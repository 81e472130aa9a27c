//! A job's events, and which of them matter to whom.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use itertools::{Itertools, chain};

use super::{Entry, JobEvent};

/// The bodies under `events`, in order.
#[derive(Debug, Default)]
pub(super) struct Log {
    /// Whether it may leave out what only a worker's listeners and queries would show.
    pub is_abridged: bool,
    entries: Vec<Rc<Entry>>,
    /// The indexes of the events about the whole job.
    general: Vec<u32>,
    /// The others, as the worker's id and the index.
    personal: BTreeSet<(u32, u32)>,
    /// Every worker asks for the same new events, so they share one answer.
    last_read: (Range<u32>, Rc<[Rc<Entry>]>),
}

impl Log {
    #[inline]
    pub fn entries(&self) -> &[Rc<Entry>] {
        &self.entries
    }

    pub fn append(&mut self, master: u32, event: JobEvent) -> Rc<Entry> {
        let previous = self.entries.last().map(Rc::as_ref);
        let entry = Rc::new(Entry::after(previous, master, event, !self.is_abridged));
        match entry.event.subject() {
            Some(id) => _ = self.personal.insert((id, entry.index)),
            None => self.general.push(entry.index),
        }
        self.entries.push(Rc::clone(&entry));
        entry
    }

    #[inline]
    pub fn read(&mut self, range: Range<u32>) -> Rc<[Rc<Entry>]> {
        if self.last_read.0 != range {
            let entries = self.entries[range.start as usize..range.end as usize].into();
            self.last_read = (range, entries);
        }
        Rc::clone(&self.last_read.1)
    }

    /// Reads for worker `id`, leaving out the inside of each run of events about other workers: the
    /// first already interrupts it. The last event of all says how far it has read.
    pub fn read_abridged(&self, Range { start, end }: Range<u32>, id: u32) -> Rc<[Rc<Entry>]> {
        let general = &self.general[self.general.partition_point(|&index| index < start)..];
        let general = general.iter().copied().take_while(|&index| index < end);
        let own = self.personal.range((id, start)..(id, end)).map(|&(_, index)| index);
        let with_next = general.merge(own).flat_map(|index| [index, (index + 1).min(end - 1)]);
        let kept = chain![[start], with_next, [end - 1]].dedup();
        kept.map(|index| Rc::clone(&self.entries[index as usize])).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sim::seeded_cases;

    proptest! {
        #![proptest_config(seeded_cases(200))]

        #[test]
        fn an_abridged_read_leaves_out_only_the_inside_of_runs_about_others(
            subjects in prop::collection::vec(prop::option::weighted(0.9, 0..6u32), 1..60),
            ends in any::<[prop::sample::Index; 2]>(),
        ) {
            let mut log = Log::default();
            for &subject in &subjects {
                let general = JobEvent::JobMasterRestarted { size: 6, master: 1 };
                log.append(0, subject.map_or(general, |id| JobEvent::WorkerFailed { id, count: 0 }));
            }
            let [one, other] = ends.map(|end| end.index(subjects.len()) as u32);
            let (first, last) = (one.min(other), one.max(other));
            let is_about_other = |index: u32| subjects[index as usize].is_some_and(|id| id != 0);
            let expected = (first..=last).filter(|&index| {
                index == first || index == last || !is_about_other(index) || !is_about_other(index - 1)
            });
            let read = log.read_abridged(first..last + 1, 0);
            prop_assert_eq!(read.iter().map(|it| it.index).collect_vec(), expected.collect_vec());
        }
    }
}

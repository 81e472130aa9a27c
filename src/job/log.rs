//! A job's events, and which of them matter to whom.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use itertools::{Itertools, chain};

use super::{Entry, JobEvent};

/// The bodies under `events`, in order.
#[derive(Debug, Default)]
pub(super) struct Log {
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
        let entry = Rc::new(Entry::after(self.entries.last().map(Rc::as_ref), master, event));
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

    /// Reads for worker `id`, leaving out what could only tell its listeners: of a run of events
    /// about other workers, the first already interrupts it, and the last has the roster.
    pub fn read_abridged(&self, Range { start, end }: Range<u32>, id: u32) -> Rc<[Rc<Entry>]> {
        let general = &self.general[self.general.partition_point(|&index| index < start)..];
        let general = general.iter().copied().take_while(|&index| index < end);
        let own = self.personal.range((id, start)..(id, end)).map(|&(_, index)| index);
        let with_next = general.merge(own).flat_map(|index| [index, (index + 1).min(end - 1)]);
        let kept = chain![[start], with_next, [end - 1]].dedup();
        kept.map(|index| Rc::clone(&self.entries[index as usize])).collect()
    }
}

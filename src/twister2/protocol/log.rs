//! A job's events.

use std::ops::Range;
use std::rc::Rc;

use super::{JobEvent, LogEntry};

/// The bodies under `events`, in order.
#[derive(Debug, Default)]
pub(super) struct Log {
    entries: Vec<Rc<LogEntry>>,
    /// Every worker asks for the same new events, so they share one answer.
    last_read: (Range<u32>, Rc<[Rc<LogEntry>]>),
}

impl Log {
    #[inline]
    pub fn entries(&self) -> &[Rc<LogEntry>] {
        &self.entries
    }

    pub fn append(&mut self, master: u32, event: JobEvent) -> Rc<LogEntry> {
        let entry = Rc::new(LogEntry::after(self.entries.last().map(Rc::as_ref), master, event));
        self.entries.push(Rc::clone(&entry));
        entry
    }

    #[inline]
    pub fn read(&mut self, range: Range<u32>) -> Rc<[Rc<LogEntry>]> {
        if self.last_read.0 != range {
            let entries = self.entries[range.start as usize..range.end as usize].into();
            self.last_read = (range, entries);
        }
        Rc::clone(&self.last_read.1)
    }
}

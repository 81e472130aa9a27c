//! Which of a job's memory is about to be needed.

use super::host::JobHost;
use super::process::{Process, ProcessId};
use crate::sim::{prefetch_boxed, prefetch_start};

/// All of a small job's table.
const TABLE_START: usize = 1 << 10;
/// As much of a process as a round trip on a clean link touches.
const CLEAN_PART: usize = std::mem::offset_of!(Process, client) + 192;

impl JobHost<'_> {
    /// What nearly every wake needs: the tables by process.
    pub(super) fn prefetch_tables(&self) {
        prefetch_start(&self.processes[..], TABLE_START);
        prefetch_start(&self.holders[..], TABLE_START);
        self.timers.prefetch(TABLE_START);
    }

    /// One that runs alone is on a faulty link, and needs all of itself.
    pub(super) fn prefetch_due(&self, due: &[ProcessId]) {
        match due {
            [id] => prefetch_boxed(&self.processes[id.index()]),
            _ => due.iter().take(2).for_each(|&id| self.prefetch_process(id)),
        }
    }

    /// While one process runs, this fetches the znodes of the next, and the one after that itself.
    #[inline]
    pub(super) fn prefetch_following(&self, mut following: impl Iterator<Item = ProcessId>) {
        let next = following.next().and_then(|id| self.processes[id.index()].as_ref());
        following.take(1).for_each(|id| self.prefetch_process(id));
        if let Some(runner) = next.and_then(|process| process.runner()) {
            self.server.store.prefetch(runner.controller().worker_info().id);
        }
    }

    #[inline]
    pub(super) fn prefetch_process(&self, id: ProcessId) {
        if let Some(process) = self.processes[id.index()].as_deref() {
            prefetch_start(process, CLEAN_PART);
        }
    }
}

//! Which of a job's memory is about to be needed.

use super::host::JobHost;
use super::process::{Process, ProcessId};
use crate::sim::prefetch_start;

/// When more processes than this run at once, it is for a barrier or an event.
const FEW: usize = 8;
/// More than this would not stay in the cache.
const MOST: usize = 200;
/// As much of a process as a round trip on a clean link touches.
const CLEAN_PART: usize = std::mem::offset_of!(Process, client) + 192;

impl JobHost<'_> {
    /// These processes are about to run. If they are many, most of the znodes will be read.
    pub(super) fn prefetch(&self, ids: impl Iterator<Item = ProcessId>) {
        let are_many = ids.size_hint().0 > FEW;
        for process in ids.take(MOST).filter_map(|id| self.processes[id.index()].as_deref()) {
            prefetch_start(process, if are_many { CLEAN_PART } else { size_of::<Process>() });
        }
        if are_many {
            self.server.store.tree().prefetch();
        }
    }
}

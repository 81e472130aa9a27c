//! How far a part of the world may run ahead of the rest, because nothing can reach it meanwhile.
//!
//! This saves no step. But parts that take turns at every packet push each other out of the
//! processor's caches, which in a large cluster costs more than the steps do.

use std::collections::BTreeSet;

use super::engine::World;
use crate::sim::{JobId, Queue, Span, Time, WorkerRef};

/// The most work that is wasted when something that ran ahead is stopped.
const DISPOSABLE_LEAD: Span = Span::from_secs(90);

/// What is, or may be, about to happen to a Twister2 job.
#[derive(Debug, Default)]
pub(super) struct Pending {
    /// When it is scaled or killed, and when the launches under way end.
    pub inputs: Queue<()>,
    /// Processes that Nimbus has taken off their slots. The news can reach them at any time.
    pub strays: BTreeSet<WorkerRef>,
}

impl World<'_> {
    /// The last instant to which what only faults can change may be played.
    pub(super) fn faults_hold_until(&self) -> Time {
        let until = self.faults_change_at.min(self.end) - Span::MICROSECOND;
        if self.stage.shortcuts { until.max(self.now) } else { self.now }
    }

    /// The same for something that can also be stopped, which throws its future away.
    pub(super) fn disposable_until(&self) -> Time {
        self.faults_hold_until().min(self.now + DISPOSABLE_LEAD)
    }

    /// The last instant up to which a Twister2 job is sure to get no input.
    pub(super) fn job_is_alone_until(&mut self, id: JobId) -> Time {
        let (now, stage) = (self.now, &self.stage);
        let pending = &mut self.jobs[id.index()].pending;
        while pending.inputs.pop_due(now).is_some() {}
        if !pending.strays.is_empty() {
            return now;
        }
        // A launch may begin at any time, and the next round may take a worker away.
        let unforeseen =
            (now + stage.setup.timing.worker_start).min(stage.round_time(stage.round_after(now)));
        let input = pending.inputs.next_at().min(unforeseen);
        self.faults_hold_until().min(input - Span::MICROSECOND)
    }
}

//! A job's stored checkpoint, the reports that raise it, and the work that is lost past it.

use crate::net::{Call, CallConfig, Link, Progress, Wire};
use crate::sim::{Event, JobId, Span, Time};
use crate::twister2::protocol::WorkerInfo;

const REPORT: CallConfig = CallConfig::new(1, Span::from_secs(100));

/// A worker's report of a checkpoint, on its way to the job master over a faulty link.
#[derive(Debug)]
pub(super) struct Report {
    call: Call,
    wire: Wire,
    worker: WorkerInfo,
    version: Span,
}

impl Report {
    pub fn send(now: Time, worker: WorkerInfo, version: Span, wire: Wire) -> Self {
        Self { call: Call::new(REPORT, now), wire, worker, version }
    }

    pub fn next_timer(&self) -> Time {
        self.call.next_timer()
    }

    pub fn set_link(&mut self, link: Link) {
        self.wire.set_link(link);
    }

    /// Returns whether the report has arrived, or has been given up.
    pub fn advance(&mut self, now: Time, checkpoints: &mut Checkpoints) -> bool {
        let mut has_arrived = false;
        self.call.advance(now, &mut self.wire, &mut |_, progress| {
            has_arrived |= progress == Progress::Delivered
        });
        if has_arrived {
            checkpoints.deliver(self.worker, self.version);
        }
        has_arrived || self.call.is_over()
    }
}

#[derive(Debug, Default)]
pub(super) struct Checkpoints {
    stored: Span,
    /// Reports that have reached the job master's host, and that it has yet to read.
    delivered: Vec<(WorkerInfo, Span)>,
    /// The index of the init SUCCESS that began the latest execution.
    execution: Option<u32>,
    /// The least work that any worker had done when that execution broke off.
    broke_off_at: Option<Span>,
}

impl Checkpoints {
    /// The work from which an execution starts.
    #[inline]
    pub fn stored(&self) -> Span {
        self.stored
    }

    pub fn store(&mut self, version: Span) {
        self.stored = self.stored.max(version);
    }

    pub fn deliver(&mut self, worker: WorkerInfo, version: Span) {
        self.delivered.push((worker, version));
    }

    #[inline]
    pub fn take_delivered(&mut self) -> Option<(WorkerInfo, Span)> {
        (!self.delivered.is_empty()).then(|| self.delivered.remove(0))
    }

    pub fn begin_execution(&mut self, index: u32) {
        self.execution = Some(index);
    }

    pub fn on_interrupted(&mut self, execution: u32, work: Span) {
        if self.execution == Some(execution) {
            self.broke_off_at = Some(self.broke_off_at.map_or(work, |least| least.min(work)));
        }
    }

    pub fn take_lost_work(&mut self, job: JobId) -> Option<Event> {
        let work = self.broke_off_at.take()? - self.stored;
        (work > Span::ZERO).then_some(Event::WorkLost { job, work })
    }
}

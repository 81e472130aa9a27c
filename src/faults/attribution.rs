//! Whether a worker was lost to a fault on its own node. Only the metrics use the answer.

use super::Faults;
use crate::scenario::Setup;
use crate::sim::{Event, Time, UnassignCause, WorkerRef};

#[derive(Clone, Copy, Debug, Default)]
struct History {
    /// The count of the current assignment, and the earliest sign that its process was lost.
    current: Option<(u32, Time)>,
    /// Whether the last assignment was lost on a healthy node, if one was lost.
    lost_on_healthy_node: Option<bool>,
}

pub(crate) struct Attribution<'a> {
    setup: &'a Setup,
    /// By job and worker id.
    workers: Vec<Vec<History>>,
}

impl<'a> Attribution<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self { setup, workers: vec![Vec::new(); setup.jobs.len()] }
    }

    pub fn observe(&mut self, now: Time, event: &Event, faults: &Faults<'_>) {
        match *event {
            Event::JobSubmitted { job, workers } | Event::JobScaled { job, workers } => {
                self.workers[job.index()].resize(workers as usize, History::default());
            }
            Event::JobCompleted { job } | Event::JobKilled { job } | Event::JobFailed { job } => {
                self.workers[job.index()].iter_mut().for_each(|history| history.current = None);
            }
            Event::WorkerAssigned { worker, .. } => {
                if let Some(history) = self.history(worker) {
                    history.current = Some((worker.count, Time::NEVER));
                }
            }
            Event::WorkerExited { worker, .. } => self.note_trouble(worker, now),
            Event::WorkerUnassigned { worker, slot, cause } => {
                let node = self.setup.cluster.host_of(slot.supervisor);
                if let Some(history) = self.history(worker) {
                    let lost = history.current.take().filter(|_| cause != UnassignCause::Unwanted);
                    history.lost_on_healthy_node =
                        lost.map(|(_, since)| faults.is_healthy_since(node, since.min(now)));
                }
            }
            _ => {}
        }
    }

    /// The worker has shown signs of trouble from `since` on.
    pub fn note_trouble(&mut self, worker: WorkerRef, since: Time) {
        if let Some(History { current: Some((count, earliest)), .. }) = self.history(worker)
            && *count == worker.count
        {
            *earliest = since.min(*earliest);
        }
    }

    /// Whether the assignment before this one was lost on a healthy node, if one was lost.
    pub fn replaces_healthy(&mut self, worker: WorkerRef) -> Option<bool> {
        self.history(worker)?.lost_on_healthy_node.filter(|_| worker.count > 0)
    }

    fn history(&mut self, worker: WorkerRef) -> Option<&mut History> {
        self.workers[worker.job.index()].get_mut(worker.id as usize)
    }
}

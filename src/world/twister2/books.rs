//! What the platform makes of the writes to a job's znodes: its notices, and who is executing.

use super::host::{JobHost, Notice};
use super::process::{Process, ProcessId};
use crate::sim::{BarrierKind, BarrierResult, Event, Span, Time};
use crate::twister2::protocol::{Change, Entry, JobEvent, Record, Status, WorkerState};

impl JobHost<'_> {
    /// A holder whose session lives has its marker, and has not been replaced.
    #[inline]
    pub(super) fn recount(&mut self, id: ProcessId, process: &mut Process) {
        let counts = process.runner().is_some_and(|runner| {
            let worker = runner.controller().worker_info().id;
            runner.status() == Status::Executing
                && process.is_unhindered
                && self.holders.get(worker as usize) == Some(&Some(id))
                && process.client.is_live_at_server()
        });
        self.executing = self.executing + u32::from(counts) - u32::from(process.is_counted);
        process.is_counted = counts;
    }

    fn unseat(&mut self, holder: Option<ProcessId>) {
        if let Some(process) = holder.and_then(|id| self.processes[id.index()].as_mut()) {
            self.executing -= u32::from(std::mem::take(&mut process.is_counted));
        }
    }

    #[inline]
    pub(super) fn follow_store(&mut self, now: Time) {
        if !self.server.store.has_news() {
            return;
        }
        let queued = self.notifications.len();
        self.notifications.extend(
            self.server
                .store
                .take_notifications()
                .map(|(session, watch)| (ProcessId::of(session), watch)),
        );
        while let Some(change) = self.server.store.take_change() {
            self.audit.store_changed(now, &self.server.store, &change);
            match change {
                Change::Record { after, .. } => self.follow_record(after),
                Change::Published(entry) => {
                    self.alert_dozers(now, queued);
                    self.follow_event(now, &entry);
                }
                Change::Ended(state) => {
                    self.seat.restart_at = Time::NEVER;
                    self.notices.push(Notice::Ended(state));
                }
            }
        }
    }

    fn follow_record(&mut self, Record { state, info }: Record) {
        let (worker, index) = (self.worker_ref(info), info.id as usize);
        self.holders.resize(self.holders.len().max(index + 1), None);
        let holder = self.server.store.marker(info.id).map(ProcessId::of);
        let before = std::mem::replace(&mut self.holders[index], holder);
        self.unseat(before);
        self.completed += u32::from(state == WorkerState::Completed);
        self.notices.extend(match state {
            WorkerState::Started | WorkerState::Restarted => Some(Notice::Joined(worker)),
            WorkerState::Failed => Some(Notice::MarkedFailed(worker)),
            WorkerState::Completed | WorkerState::FullyFailed => Some(Notice::Finished(info.id)),
            WorkerState::Killed => None,
        });
    }

    fn follow_event(&mut self, now: Time, entry: &Entry) {
        match entry.event {
            JobEvent::JobScaled { size, .. } => {
                self.size = size;
                for holder in self.holders.split_off(self.holders.len().min(size as usize)) {
                    self.unseat(holder);
                }
                self.finish_command();
                self.notices.push(Notice::Resized(size));
            }
            JobEvent::BarrierDone { barrier, result, ref tickets, .. } => {
                let arrivals = tickets
                    .iter()
                    .filter_map(|ticket| self.server.store.arrival(barrier, ticket.id));
                let waited =
                    arrivals.map(|(_, since)| now.max(Time::ZERO) - since.max(Time::ZERO)).sum();
                if (barrier, result, waited)
                    != (BarrierKind::Default, BarrierResult::Success, Span::ZERO)
                {
                    let (job, workers) = (self.id, tickets.len() as u32);
                    self.notices.push(Notice::Observed(Event::BarrierDone {
                        job,
                        barrier,
                        result,
                        workers,
                        waited,
                    }));
                }
                if result == BarrierResult::Success {
                    self.last_success = now;
                }
                if entry.event.init_success().is_some() {
                    self.settle_lost_work();
                    self.execution = Some((entry.index, None));
                }
            }
            _ => {}
        }
    }
}

//! A worker that waits at a barrier on a clean link does nothing about another's failure or restart,
//! so it need not fetch those events. Without this, a job would cost its failures times its size.
//!
//! Dozing workers give up their watches and share one. Whatever else concerns a dozer first puts it
//! in the state that fetching each event would have left it in.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::host::JobHost;
use super::process::{Process, ProcessId, Role};
use crate::sim::Time;
use crate::twister2::protocol::Watch;

/// Holds the shared watch. No process has this id, and it is notified before those that do.
pub(super) const DOZERS: ProcessId = ProcessId(0);

#[derive(Debug, Default)]
pub(super) struct Dozers {
    /// By worker id. Of two processes with one id, only one dozes.
    processes: BTreeMap<u32, ProcessId>,
    /// How many events there were when the watch was last set, and when that was.
    watched: Option<(u32, Time)>,
    /// While its notification is queued: how many from the same event follow it there.
    fired_with: Option<usize>,
    /// Those who have woken meanwhile, and are owed that notification.
    owed: Vec<ProcessId>,
}

impl JobHost<'_> {
    /// The log has grown, which queued the notifications from place `from` on.
    pub(super) fn alert_dozers(&mut self, now: Time, from: usize) {
        if self.dozers.watched.is_none() && self.stage.shortcuts {
            self.watch_for_dozers(now);
        } else if self.dozers.fired_with.is_none() {
            let fired = self.notifications.range(from..).filter(|it| it.1 == Watch::Events);
            self.dozers.fired_with = fired.count().checked_sub(1);
        }
    }

    /// The shared watch's notification has had its turn. Those whom the new events concern wake,
    /// and take their places among the others that the first event notified.
    pub(super) fn notify_dozers(&mut self, now: Time) {
        let (Some((seen, _)), Some(others)) = (self.dozers.watched, self.dozers.fired_with) else {
            return;
        };
        let news = self.server.store.log()[seen as usize..].iter();
        let concerned: Vec<_> =
            match news.map(|entry| entry.event.subject()).collect::<Option<Vec<_>>>() {
                Some(ids) => ids.iter().filter_map(|id| self.dozers.processes.remove(id)).collect(),
                None => std::mem::take(&mut self.dozers.processes).into_values().collect_vec(),
            };
        let mut notified = self.notifications.drain(..others).map(|(id, _)| id).collect_vec();
        notified.iter().take(2).for_each(|&id| self.prefetch_process(id));
        for (place, &id) in concerned.iter().enumerate() {
            concerned.get(place + 4).into_iter().for_each(|&id| self.prefetch_process(id));
            if let Some(mut process) = self.processes[id.index()].take() {
                self.rouse(id, &mut process);
                self.processes[id.index()] = Some(process);
            }
        }
        notified.append(&mut self.dozers.owed);
        notified.sort_unstable();
        for &id in notified.iter().rev().dedup() {
            self.notifications.push_front((id, Watch::Events));
        }
        self.watch_for_dozers(now);
    }

    /// Does nothing to a process that is awake.
    #[inline]
    pub(super) fn rouse(&mut self, id: ProcessId, process: &mut Process) {
        let (true, Role::Worker(runner), Some((seen, seen_at))) =
            (std::mem::take(&mut process.is_dozing), &mut process.role, self.dozers.watched)
        else {
            return;
        };
        self.dozers.processes.remove(&runner.controller().worker_info().id);
        runner.controller_mut().pass_over(&self.server.store.log()[seen as usize - 1]);
        process.client.exchange_at(seen_at);
        if self.dozers.fired_with.is_some() {
            self.dozers.owed.push(id);
        } else {
            self.server.store.watch_events(id.session());
        }
    }

    /// The process has just fetched the events.
    #[inline]
    pub(super) fn try_to_doze(&mut self, now: Time, id: ProcessId) {
        let Some(process) = &mut self.processes[id.index()] else { return };
        let Some(runner) = process.runner().filter(|it| it.is_indifferent()) else { return };
        let (worker, applied) =
            (runner.controller().worker_info().id, runner.controller().events_applied());
        process.is_dozing = process.client.is_settled()
            && self.dozers.watched == Some((applied, now))
            && self.dozers.fired_with.is_none()
            && *self.dozers.processes.entry(worker).or_insert(id) == id;
        if process.is_dozing {
            self.server.store.unwatch_events(id.session());
        }
    }

    fn watch_for_dozers(&mut self, now: Time) {
        self.dozers.watched = Some((self.server.store.watch_events(DOZERS.session()), now));
        self.dozers.fired_with = None;
    }
}

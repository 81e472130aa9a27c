//! A whole job on clean links passes every barrier at once, so it need not play them.

use super::host::JobHost;
use super::process::{ProcessId, Role};
use crate::sim::{Span, Time};
use crate::twister2::protocol::CheckpointClient;

#[derive(Clone, Copy, Debug)]
pub(super) struct Parked {
    /// When all the workers began a step together, and the work done by then.
    since: Time,
    work: Span,
    step: Span,
    /// When the last step ends.
    pub until: Time,
}

impl JobHost<'_> {
    /// Parks the job if a barrier has just passed and nothing else is going on.
    pub(super) fn try_to_park(&mut self, now: Time) -> bool {
        let is_quiet = self.last_success == now
            && self.population == self.size + 1
            && self.seat.commands.is_empty();
        let Some(step) =
            self.job.barrier_every.filter(|_| is_quiet && self.stage.shortcuts && self.is_whole())
        else {
            return false;
        };
        let mut work = None;
        for id in self.residents() {
            let Some(process) = id.and_then(|id| self.processes[id.index()].as_ref()) else {
                return false;
            };
            let is_in_step = match &process.role {
                Role::Worker(runner) => runner
                    .step()
                    .is_some_and(|(done, since)| since == now && done == *work.get_or_insert(done)),
                Role::Master(master) => master.is_idle(),
                Role::Gone => false,
            };
            if !(is_in_step
                && process.client.is_settled()
                && process.wake_at() == process.own_timer())
            {
                return false;
            }
        }
        self.parked = work.map(|work| {
            let until = self.job.work.map_or(Time::NEVER, |total| now + (total - work));
            Parked { since: now, work, step, until }
        });
        self.parked.is_some()
    }

    /// Moves every process past the barriers that lie before `now`.
    pub(super) fn unpark(&mut self, now: Time) {
        let Some(Parked { since, work, step, .. }) = self.parked.take() else { return };
        let steps = (now - since - Span::MICROSECOND) / step;
        for id in self.residents().flatten().collect::<Vec<_>>() {
            let Some(mut process) = self.processes[id.index()].take() else { continue };
            if steps > 0 {
                process.client.exchange_at(since + step * steps);
                if let Role::Worker(runner) = &mut process.role {
                    runner.skip(steps);
                }
            }
            self.put_back(now, id, process);
        }
        let client = self.job.checkpoint_every.map(|every| CheckpointClient { every });
        let taken =
            client.and_then(|client| client.last_between(work, work + step * steps.max(0), step));
        self.checkpoint = self.checkpoint.max(taken.unwrap_or_default());
    }

    fn residents(&self) -> impl Iterator<Item = Option<ProcessId>> {
        self.holders.iter().copied().chain([self.seat.process])
    }
}

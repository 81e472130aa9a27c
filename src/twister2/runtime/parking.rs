//! A shortcut: a healthy job on clean links passes every barrier at once, so none need be simulated.

use super::processes::Processes;
use super::shared::Shared;
use crate::sim::{Span, Time};
use crate::twister2::protocol::CheckpointClient;
use crate::zookeeper::SessionId;

#[derive(Clone, Copy, Debug)]
pub(super) struct Parked {
    /// When all the workers began a step together.
    since: Time,
    /// The work done by then.
    work: Span,
    step: Span,
    until: Time,
}

impl Parked {
    /// Parks the job if a barrier has just passed and nothing else is going on.
    #[inline]
    pub fn try_park(now: Time, processes: &Processes, shared: &Shared<'_>) -> Option<Self> {
        let is_quiet = shared.last_success == now
            && shared.run.shortcuts
            && shared.membership.all_run()
            && processes.count() == shared.membership.size() + 1
            && !shared.launcher.has_commands();
        let step = shared.job.barrier_every.filter(|_| is_quiet)?;
        let mut work = None;
        for id in members(shared) {
            let process = processes.get(id?).filter(|process| process.is_quiet())?;
            if let Some(runner) = process.runner() {
                let (done, since) = runner.step()?;
                if since != now || done != *work.get_or_insert(done) {
                    return None;
                }
            }
        }
        let work = work?;
        let until = shared.job.work.map_or(Time::NEVER, |total| now + (total - work));
        Some(Self { since: now, work, step, until })
    }

    /// When the job's last step ends.
    pub fn until(self) -> Time {
        self.until
    }

    /// Moves every process past the barriers that lie before `now`.
    pub fn unpark(self, now: Time, processes: &mut Processes, shared: &mut Shared<'_>) {
        let Self { since, work, step, .. } = self;
        let steps = (now - since - Span::MICROSECOND) / step;
        for id in members(shared).flatten().collect::<Vec<_>>() {
            if let Some(process) = processes.get_mut(id).filter(|_| steps > 0) {
                process.skip(steps, since + step * steps);
            }
            processes.reschedule(now, id, shared);
        }
        let client = shared.job.checkpoint_every.map(|every| CheckpointClient { every });
        let taken = client.and_then(|it| it.last_between(work, work + step * steps.max(0), step));
        shared.checkpoints.store(taken.unwrap_or_default());
    }
}

/// The process of each worker, and then the job master's.
fn members(shared: &Shared<'_>) -> impl Iterator<Item = Option<SessionId>> {
    shared.membership.processes().chain([shared.launcher.process()])
}

//! The job master. It acts on what it sees, never on a notification, and writes one thing at a time.

use super::checkpoint::Reports;
use super::view::JobView;
use super::{Action, Exit, JobEvent, JobState, Reply, Request, WorkerInfo};
use crate::sim::{BarrierKind, BarrierResult, ExitCause, Span, Time};

/// What the platform can ask of a job master.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Scale(i32),
    Kill,
}

/// The reply that it is waiting for.
#[derive(Debug)]
enum Awaiting {
    Start,
    Job,
    Log { size: u32 },
    View,
    Publish(JobEvent),
    End,
    Nothing,
}

#[derive(Debug)]
pub struct Master {
    count: u32,
    awaiting: Awaiting,
    view: JobView,
    /// Where the last view left off, and whether another is due.
    seen: Option<u64>,
    needs_view: bool,
    /// When each barrier times out, if its clock runs.
    clocks: [Option<Time>; 2],
    command: Option<Command>,
    checkpoints: Reports,
}

impl Master {
    /// Starts job master number `count`. `size` matters only if the job does not exist yet.
    pub fn start(count: u32, size: u32, out: &mut Vec<Action>) -> Self {
        out.push(Action::Call(Request::StartMaster { master: count, size }));
        Self {
            count,
            awaiting: Awaiting::Start,
            view: JobView::default(),
            seen: None,
            needs_view: true,
            clocks: [None; 2],
            command: None,
            checkpoints: Reports::default(),
        }
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.awaiting, Awaiting::Nothing)
    }

    /// When a barrier's clock runs out. While it waits for a reply, that reply wakes it.
    pub fn next_timer(&self) -> Time {
        self.clocks.into_iter().flatten().min().filter(|_| self.is_idle()).unwrap_or(Time::NEVER)
    }

    pub fn on_timer(&mut self, now: Time, out: &mut Vec<Action>) {
        self.needs_view = true;
        self.act(now, out);
    }

    /// Carries out `command` once no rule fits. It takes one at a time.
    pub fn command(&mut self, now: Time, command: Command, out: &mut Vec<Action>) {
        self.command = Some(command);
        self.act(now, out);
    }

    pub fn on_checkpoint(&mut self, worker: WorkerInfo, version: Span, out: &mut Vec<Action>) {
        let listed =
            self.view.executing.as_ref().and_then(|tickets| tickets.get(worker.id as usize));
        if !self.view.faulty && listed.is_some_and(|ticket| ticket.count == worker.count) {
            out.extend(
                self.checkpoints
                    .add(worker.id, version, self.view.size())
                    .map(Action::StoreCheckpoint),
            );
        }
    }

    pub fn on_reply(&mut self, now: Time, reply: Reply, out: &mut Vec<Action>) {
        if let Reply::Notified(_) = reply {
            self.needs_view = true;
            return self.act(now, out);
        }
        match (std::mem::replace(&mut self.awaiting, Awaiting::Nothing), reply) {
            (Awaiting::Start, Reply::Written) => self.ask(Awaiting::Job, Request::ReadJob, out),
            (Awaiting::Job, Reply::Job { size, events }) => {
                self.ask(Awaiting::Log { size }, Request::ReadEvents { from: 0, to: events }, out);
            }
            (Awaiting::Log { size }, Reply::Events(entries)) => {
                // The log's own scalings then drop the ids that they removed.
                self.view.resize(size);
                entries.iter().for_each(|entry| self.view.learn(&entry.event));
            }
            (Awaiting::View, Reply::View { rows, seen }) => {
                rows.iter().for_each(|&(id, row)| self.view.see(id, row));
                self.seen = Some(seen);
            }
            (Awaiting::Publish(event), Reply::Written) => {
                if event.init_success().is_some() {
                    self.checkpoints = Reports::default();
                }
                self.view.learn(&event);
            }
            (Awaiting::Publish(_), Reply::Stale) => self.needs_view = true,
            (awaited, reply) => {
                let has_ended = matches!((awaited, reply), (Awaiting::End, Reply::Written));
                let cause = if has_ended { ExitCause::Completed } else { ExitCause::Replaced };
                self.awaiting = Awaiting::End;
                out.push(Action::Exit(Exit { cause, wrote: None }));
            }
        }
        self.act(now, out);
    }

    fn ask(&mut self, awaiting: Awaiting, request: Request, out: &mut Vec<Action>) {
        self.awaiting = awaiting;
        out.push(Action::Call(request));
    }

    /// Applies the first rule that fits.
    fn act(&mut self, now: Time, out: &mut Vec<Action>) {
        if !self.is_idle() {
            return;
        }
        let (totals, size) = (self.view.totals, self.view.size());
        if std::mem::take(&mut self.needs_view) {
            self.ask(Awaiting::View, Request::View { since: self.seen }, out);
        } else if let Some(event) = self.view.next_announcement() {
            self.publish(event, out);
        } else if !self.view.all_joined && totals.joined == size {
            self.publish(
                JobEvent::AllJoined(
                    self.view.persistents().map(|persistent| persistent.info).collect(),
                ),
                out,
            );
        } else if totals.fully_failed > 0 {
            self.end(JobState::Failed, out);
        } else if totals.completed == size {
            self.end(JobState::Completed, out);
        } else if let Some(event) = self
            .check_barrier(now, BarrierKind::Init)
            .or_else(|| self.check_barrier(now, BarrierKind::Default))
        {
            self.publish(event, out);
        } else if let Some(command) = self.command.take() {
            self.run_command(command, out);
        }
    }

    /// Keeps a barrier's clock, and returns its BarrierDone if one is due.
    fn check_barrier(&mut self, now: Time, barrier: BarrierKind) -> Option<JobEvent> {
        let view = &self.view;
        let (open, clock) =
            (view.totals.open[barrier as usize], self.clocks[barrier as usize].take());
        if open == 0 {
            return None;
        }
        let runs_out =
            clock.or_else(|| view.open(barrier).next().map(|lowest| now + lowest.timeout))?;
        let result = if barrier == BarrierKind::Default && view.faulty {
            BarrierResult::JobFaulty
        } else if open == view.size() {
            BarrierResult::Success
        } else if runs_out <= now {
            BarrierResult::TimedOut
        } else {
            self.clocks[barrier as usize] = Some(runs_out);
            return None;
        };
        let is_final =
            result == BarrierResult::Success && view.open(barrier).all(|arrival| arrival.is_final);
        let tickets = view.open(barrier).map(|arrival| arrival.ticket).collect();
        Some(JobEvent::BarrierDone { barrier, result, is_final, tickets })
    }

    fn run_command(&mut self, command: Command, out: &mut Vec<Action>) {
        let Command::Scale(change) = command else { return self.end(JobState::Killed, out) };
        match self.view.size().checked_add_signed(change) {
            Some(size) if size >= 1 && !self.view.committed => {
                self.publish(JobEvent::JobScaled { change, size }, out)
            }
            _ => out.push(Action::CommandRefused),
        }
    }

    fn publish(&mut self, event: JobEvent, out: &mut Vec<Action>) {
        let request =
            Request::Publish { master: self.count, index: self.view.events, event: event.clone() };
        self.ask(Awaiting::Publish(event), request, out);
    }

    fn end(&mut self, state: JobState, out: &mut Vec<Action>) {
        self.ask(Awaiting::End, Request::End { master: self.count, state }, out);
    }
}

//! A worker's loop: the init barrier, the job's code, and back again after each fault.

use strum::Display;

use super::{Action, Controller, Reply, WaitResult, WorkerState};
use crate::sim::{BarrierKind, BarrierResult, ExitCause, Span, Time};

/// The job's code: steps of work with a default barrier after each.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// [`Span::FOREVER`] for no barriers.
    pub step: Span,
    /// [`Span::FOREVER`] for a job that never completes.
    pub total: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Status {
    Starting,
    Executing,
    Faulty,
}

/// What a worker knows of the world when an input comes.
#[derive(Clone, Copy, Debug)]
pub struct Context {
    pub now: Time,
    /// The stored checkpoint, from which an execution starts.
    pub checkpoint: Span,
}

#[derive(Debug)]
pub struct Runner {
    /// When the step under way began, less any pause, and when it ends.
    working: Option<(Time, Time)>,
    status: Status,
    /// The work done up to the current step.
    work: Span,
    workload: Workload,
    executions: u32,
    /// The index of the init SUCCESS that began this execution.
    began: u32,
    controller: Controller,
}

impl Runner {
    pub fn new(controller: Controller, workload: Workload) -> Self {
        Self {
            working: None,
            status: Status::Starting,
            work: Span::ZERO,
            workload,
            executions: 0,
            began: 0,
            controller,
        }
    }

    pub fn controller(&self) -> &Controller {
        &self.controller
    }

    pub fn controller_mut(&mut self) -> &mut Controller {
        &mut self.controller
    }

    #[inline]
    pub fn status(&self) -> Status {
        self.status
    }

    pub fn executions(&self) -> u32 {
        self.executions
    }

    /// The work done before the step under way, and when that step began.
    #[inline]
    pub fn step(&self) -> Option<(Span, Time)> {
        self.working.map(|(since, _)| (self.work, since))
    }

    #[inline]
    pub fn next_timer(&self) -> Time {
        self.working.map_or(Time::NEVER, |(_, until)| until).min(self.controller.next_timer())
    }

    #[inline]
    pub fn on_timer(&mut self, context: Context, out: &mut Vec<Action>) {
        let from = out.len();
        self.controller.on_timer(context.now, out);
        self.react(context, from, out);
        if self.working.is_some_and(|(_, until)| until <= context.now) {
            self.work += self.workload.step.min(self.workload.total - self.work);
            self.working = None;
            if self.work < self.workload.total {
                self.controller.wait_on_barrier(out)
            } else {
                self.finish_work(out)
            }
        }
    }

    #[inline]
    pub fn on_reply(&mut self, context: Context, reply: Reply, out: &mut Vec<Action>) {
        let from = out.len();
        self.controller.on_reply(context.now, reply, out);
        self.react(context, from, out);
    }

    /// The job's code returns.
    pub fn finish_work(&mut self, out: &mut Vec<Action>) {
        self.working = None;
        self.work = self.workload.total;
        self.controller.wait_on(BarrierKind::Default, Span::FOREVER, true, out);
    }

    /// The process was frozen for this long, and did no work.
    pub fn delay(&mut self, pause: Span) {
        self.working = self.working.map(|(since, until)| (since + pause, until + pause));
    }

    /// Passes `steps` whole steps and their barriers, as if every worker had arrived at once.
    pub fn skip(&mut self, steps: i64) {
        if let Some((since, _)) = self.working {
            self.work += self.workload.step * steps;
            self.begin_step(since + self.workload.step * steps);
        }
    }

    /// A termination signal.
    pub fn terminate(&mut self, now: Time, out: &mut Vec<Action>) {
        self.interrupt(now, out);
        self.controller.update_worker_status(WorkerState::Killed, ExitCause::Killed, out);
    }

    /// Ends the execution under way, if any.
    pub fn interrupt(&mut self, now: Time, out: &mut Vec<Action>) {
        let partial = self.working.take().map_or(Span::ZERO, |(since, _)| now - since);
        if self.status == Status::Executing {
            self.status = Status::Faulty;
            out.push(Action::Interrupted { began: self.began, work: self.work + partial });
        }
    }

    /// Follows up, in order, on what the controller put in `out` from index `from` on.
    #[inline]
    fn react(&mut self, context: Context, from: usize, out: &mut Vec<Action>) {
        for index in from..out.len() {
            match out[index] {
                Action::Ready => self.execute_again(out),
                Action::InitPassed(ref entry) => {
                    self.status = Status::Executing;
                    self.began = entry.index;
                    self.work = context.checkpoint;
                    self.executions += 1;
                }
                Action::Fault => {
                    let was_working = self.working.is_some();
                    self.interrupt(context.now, out);
                    if was_working {
                        self.execute_again(out);
                    }
                }
                Action::Committed => self.complete(out),
                Action::WaitEnded(barrier, result) => {
                    self.after_wait(context.now, barrier, result, out)
                }
                _ => {}
            }
        }
    }

    #[inline]
    fn after_wait(
        &mut self,
        now: Time,
        barrier: BarrierKind,
        result: WaitResult,
        out: &mut Vec<Action>,
    ) {
        match result {
            WaitResult::Answered(BarrierResult::Success)
                if barrier == BarrierKind::Default && self.work == self.workload.total =>
            {
                self.complete(out);
            }
            WaitResult::Answered(BarrierResult::Success) if self.status == Status::Executing => {
                if let Some(client) =
                    self.controller.checkpoint_client().filter(|_| barrier == BarrierKind::Default)
                {
                    let step = self.workload.step;
                    out.extend(
                        client
                            .last_between(self.work - step, self.work, step)
                            .map(Action::ReportCheckpoint),
                    );
                }
                self.begin_step(now);
            }
            WaitResult::Answered(BarrierResult::Success | BarrierResult::JobFaulty) => {
                self.execute_again(out)
            }
            WaitResult::Answered(BarrierResult::TimedOut) | WaitResult::LocalTimeout => {
                self.interrupt(now, out);
                self.controller.fail(ExitCause::BarrierTimeout, out);
            }
        }
    }

    #[inline]
    fn begin_step(&mut self, now: Time) {
        let Workload { step, total } = self.workload;
        let left = if total == Span::FOREVER { total } else { total - self.work };
        self.working = Some((now, now + step.min(left)));
    }

    fn execute_again(&mut self, out: &mut Vec<Action>) {
        if self.controller.limits().max_reexecutes.is_some_and(|limit| self.executions >= limit) {
            self.controller.update_worker_status(
                WorkerState::FullyFailed,
                ExitCause::LimitReached,
                out,
            );
        } else if self.controller.is_running() {
            self.controller.wait_on_init_barrier(out);
        }
    }

    fn complete(&mut self, out: &mut Vec<Action>) {
        self.working = None;
        self.controller.update_worker_status(WorkerState::Completed, ExitCause::Completed, out);
    }
}

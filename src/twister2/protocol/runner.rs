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

/// The step under way.
#[derive(Clone, Copy, Debug)]
struct Step {
    /// When the step began, or its pace last changed.
    since: Time,
    /// The work done in it by then.
    done: Span,
    ends_at: Time,
}

#[derive(Debug)]
pub struct Runner {
    working: Option<Step>,
    /// The work done in a second, from 0 to 1.
    pace: f64,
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
            pace: 1.0,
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

    /// The work done before the step under way, and when that step began, if it has run at the
    /// full pace throughout.
    #[inline]
    pub fn step(&self) -> Option<(Span, Time)> {
        let step = self.working.filter(|step| step.done == Span::ZERO && self.pace == 1.0)?;
        Some((self.work, step.since))
    }

    #[inline]
    pub fn next_timer(&self) -> Time {
        self.working.map_or(Time::NEVER, |step| step.ends_at).min(self.controller.next_timer())
    }

    #[inline]
    pub fn on_timer(&mut self, context: Context, out: &mut Vec<Action>) {
        let from = out.len();
        self.controller.on_timer(context.now, out);
        self.react(context, from, out);
        if self.working.is_some_and(|step| step.ends_at <= context.now) {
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

    /// From now on the job's code runs at this share of its full speed.
    pub fn set_pace(&mut self, now: Time, pace: f64) {
        let step = self.working.filter(|_| pace != self.pace);
        let done = step.map(|step| self.done_by(step, now));
        self.pace = pace;
        done.inspect(|&done| self.run_step(now, done));
    }

    /// Passes `steps` whole steps and their barriers, as if every worker had arrived at once.
    pub fn skip(&mut self, steps: i64) {
        if let Some(Step { since, .. }) = self.working {
            self.work += self.workload.step * steps;
            self.run_step(since + self.workload.step * steps, Span::ZERO);
        }
    }

    /// A termination signal.
    pub fn terminate(&mut self, now: Time, out: &mut Vec<Action>) {
        self.interrupt(now, out);
        self.controller.update_worker_status(WorkerState::Killed, ExitCause::Killed, out);
    }

    /// Ends the execution under way, if any.
    pub fn interrupt(&mut self, now: Time, out: &mut Vec<Action>) {
        let partial = self.working.take().map_or(Span::ZERO, |step| self.done_by(step, now));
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
                self.run_step(now, Span::ZERO);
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
    fn run_step(&mut self, now: Time, done: Span) {
        let Workload { step, total } = self.workload;
        let length = step.min(if total == Span::FOREVER { total } else { total - self.work });
        // The cast saturates, so a pace of 0 gives a step that never ends.
        let time_left =
            Span::from_micros(((length - done).micros() as f64 / self.pace).ceil() as i64);
        let ends_at = if length == Span::FOREVER { Time::NEVER } else { now + time_left };
        self.working = Some(Step { since: now, done, ends_at });
    }

    fn done_by(&self, step: Step, now: Time) -> Span {
        step.done + Span::from_micros(((now - step.since).micros() as f64 * self.pace) as i64)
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

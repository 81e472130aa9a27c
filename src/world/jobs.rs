//! Each job's life, from its submission to its end, and whether it is whole.

use super::engine::{Alarm, Due, World};
use super::lookahead::Pending;
use super::twister2::{JobHost, Notice};
use crate::scenario::Protocol;
use crate::sim::{Event, FailureCause, JobId, Slot, SupervisorId, Time, WorkerRef};
use crate::twister2::protocol::{Command, JobState};
use crate::zookeeper::TICK;

/// What Nimbus holds on a worker's assignment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Assignment {
    pub count: u32,
    pub slot: Slot,
    pub made_at: Time,
    /// Until then it is not dead for being silent. Never, once a Twister2 worker has joined.
    pub grace_until: Time,
    pub is_declared_failed: bool,
    /// The earliest sign that its process was lost.
    pub troubled_since: Time,
}

/// One worker id.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Seat {
    pub assignment: Option<Assignment>,
    /// When Nimbus last had a heartbeat from any copy of it, as Storm keeps them by executor.
    pub heard_at: Option<Time>,
    /// Whether the last assignment was lost on a healthy node, if one was lost.
    pub lost_healthy: Option<bool>,
}

#[derive(Default)]
pub(super) struct JobRun<'a> {
    alarm: Alarm,
    /// A Twister2 job's processes.
    pub host: Option<Box<JobHost<'a>>>,
    /// Whether that job is whole, as of the world's clock.
    is_host_whole: bool,
    pub pending: Pending,
    pub seats: Vec<Seat>,
    size: u32,
    /// How many steps of its `scale` list are past.
    scalings: usize,
    /// A Storm job's workers that run in their assigned slots.
    running: u32,
    /// Every supervisor that has run one of its workers.
    homes: Vec<SupervisorId>,
    is_active: bool,
    expected_at: Time,
    was_whole: Option<bool>,
}

impl JobRun<'_> {
    pub fn assignment(&mut self, worker: WorkerRef) -> Option<&mut Assignment> {
        self.seats
            .get_mut(worker.id as usize)?
            .assignment
            .as_mut()
            .filter(|it| it.count == worker.count)
    }

    pub fn is_assigned(&mut self, worker: WorkerRef) -> bool {
        self.assignment(worker).is_some()
    }

    pub fn hear(&mut self, id: u32, at: Time) {
        let seat = &mut self.seats[id as usize];
        seat.heard_at = seat.heard_at.max(Some(at));
    }

    pub fn note_trouble(&mut self, worker: WorkerRef, since: Time) {
        if let Some(assignment) = self.assignment(worker) {
            assignment.troubled_since = assignment.troubled_since.min(since);
        }
    }

    pub fn replaces_healthy(&self, worker: WorkerRef) -> Option<bool> {
        self.seats[worker.id as usize].lost_healthy.filter(|_| worker.count > 0)
    }

    pub fn add_home(&mut self, supervisor: SupervisorId) {
        self.homes.push(supervisor);
    }

    pub fn homes(&mut self) -> &[SupervisorId] {
        self.homes.sort_unstable();
        self.homes.dedup();
        &self.homes
    }

    fn is_whole(&self) -> bool {
        if self.host.is_some() { self.is_host_whole } else { self.running == self.size }
    }
}

impl<'a> World<'a> {
    pub(super) fn plan_jobs(&mut self) {
        let (stage, timing) = (self.stage, &self.stage.setup.timing);
        for (id, job) in (0..).map(JobId).zip(&stage.setup.jobs) {
            let expected_at = job.submit_at.map_or(Time::ZERO, |at| {
                stage.round_time(stage.round_after(at)) + timing.worker_start
            });
            let mut run = JobRun { expected_at, ..JobRun::default() };
            let commands = job.scale.iter().map(|scaling| scaling.at).chain(job.kill_at);
            commands.for_each(|at| run.pending.inputs.push(at, ()));
            self.jobs.push(run);
            self.queue.push(job.submit_at.unwrap_or(self.now), Due::Submit(id));
            self.queue.push(expected_at, Due::Expect(id));
            self.queue.push(job.kill_at.unwrap_or(Time::NEVER), Due::Kill(id));
            job.scale.iter().for_each(|scaling| self.queue.push(scaling.at, Due::Scale(id)));
        }
    }

    pub(super) fn submit(&mut self, id: JobId) {
        let (job, run) = (&self.stage.setup.jobs[id.index()], &mut self.jobs[id.index()]);
        (run.is_active, run.size) = (true, job.workers);
        run.seats.resize(job.workers as usize, Seat::default());
        run.host = (job.protocol == Protocol::Twister2)
            .then(|| Box::new(JobHost::new(self.stage, id, self.now)));
        self.nimbus.submit(id);
        self.observe(Event::JobSubmitted { job: id, workers: job.workers });
        self.surround_job_master(id, false);
    }

    /// A Twister2 job's master decides, and Nimbus follows the job's znode.
    pub(super) fn scale(&mut self, id: JobId) {
        let step = &mut self.jobs[id.index()].scalings;
        let (now, change) = (self.now, self.stage.setup.jobs[id.index()].scale[*step].by);
        *step += 1;
        if self.jobs[id.index()].is_active
            && self.with_host(id, |host| host.command(now, Command::Scale(change))).is_none()
            && let Some(size @ 1..) = self.jobs[id.index()].size.checked_add_signed(change)
        {
            self.resize(id, size);
        }
    }

    pub(super) fn kill(&mut self, id: JobId) {
        let now = self.now;
        if self.jobs[id.index()].is_active {
            self.with_host(id, |host| host.command(now, Command::Kill));
            self.end(id, Event::JobKilled { job: id });
        }
    }

    pub(super) fn surround_job_master(&mut self, id: JobId, crashes: bool) {
        let (now, around) = (self.now, self.faults.master_surroundings(id));
        self.with_host(id, |host| host.set_master_surroundings(now, around, crashes));
    }

    /// Gives a Twister2 job an input. What follows from it is heard when the job next wakes, which
    /// is last in this instant.
    pub(super) fn with_host<T>(
        &mut self,
        id: JobId,
        act: impl FnOnce(&mut JobHost<'a>) -> T,
    ) -> Option<T> {
        let JobRun { host, alarm, .. } = &mut self.jobs[id.index()];
        let host = host.as_mut()?;
        let result = act(host);
        alarm.set(&mut self.queue, host.wake_at(), Due::Job(id));
        Some(result)
    }

    pub(super) fn wake_job(&mut self, id: JobId) -> Result<(), String> {
        let now = self.now;
        let run = &mut self.jobs[id.index()];
        let Some(host) = run.host.as_mut().filter(|_| run.alarm.rings(now)) else { return Ok(()) };
        host.wake(now)?;
        run.is_host_whole = host.is_whole();
        self.follow_notices(id);
        self.changed_jobs.push(id);
        let until = self.job_is_alone_until(id);
        self.with_host(id, |host| host.run_ahead(now, until));
        Ok(())
    }

    pub(super) fn count_storm_worker(&mut self, id: JobId, counted: bool, counts: bool) {
        if counted != counts {
            let running = &mut self.jobs[id.index()].running;
            *running = *running + u32::from(counts) - u32::from(counted);
            self.changed_jobs.push(id);
        }
    }

    /// What is over within an instant is no disruption, so this waits for the instant's end.
    pub(super) fn judge_wholeness(&mut self) {
        self.changed_jobs.sort_unstable();
        for job in self.changed_jobs.drain(..) {
            let run = &mut self.jobs[job.index()];
            let is_whole = run.is_whole();
            if run.is_active
                && run.was_whole != Some(is_whole)
                && (is_whole || self.now >= run.expected_at)
            {
                run.was_whole = Some(is_whole);
                self.recorder.record(
                    self.now,
                    if is_whole { Event::JobWhole { job } } else { Event::JobDisrupted { job } },
                );
            }
        }
    }

    pub(super) fn settle_lost_work(&mut self) {
        for id in (0..self.jobs.len() as u32).map(JobId) {
            if self.jobs[id.index()].is_active {
                self.with_host(id, JobHost::settle_lost_work);
                self.follow_notices(id);
            }
        }
    }

    fn follow_notices(&mut self, id: JobId) {
        let Some(host) = &mut self.jobs[id.index()].host else { return };
        for notice in host.take_notices() {
            match notice {
                Notice::Observed(event) => self.observe(event),
                Notice::Exited { process, worker, slot, cause } => {
                    self.note_twister2_exit(process, worker, slot, cause)
                }
                _ if !self.jobs[id.index()].is_active => {}
                Notice::Joined(worker) => {
                    if let Some(assignment) = self.jobs[id.index()].assignment(worker) {
                        assignment.grace_until = Time::NEVER;
                    }
                }
                Notice::MarkedFailed(worker) => {
                    let silent_since = self.now - self.stage.setup.timing.worker_session - TICK;
                    self.declare_failed(worker, FailureCause::MarkerGone, silent_since);
                }
                Notice::Finished(worker) => self.nimbus.retire(id, worker),
                Notice::Resized(size) => self.resize(id, size),
                Notice::Ended(JobState::Failed) => self.fail(id),
                Notice::Ended(_) => self.end(id, Event::JobCompleted { job: id }),
            }
        }
    }

    fn resize(&mut self, id: JobId, workers: u32) {
        let run = &mut self.jobs[id.index()];
        let removed = run
            .seats
            .iter_mut()
            .skip(workers as usize)
            .filter_map(|seat| std::mem::take(seat).assignment);
        let supervisors: Vec<_> = removed.map(|assignment| assignment.slot.supervisor).collect();
        run.size = workers;
        run.seats.resize(run.seats.len().max(workers as usize), Seat::default());
        self.nimbus.resize(id, workers);
        self.observe(Event::JobScaled { job: id, workers });
        supervisors.into_iter().for_each(|supervisor| self.update_agent(supervisor));
        self.changed_jobs.push(id);
    }

    fn fail(&mut self, id: JobId) {
        self.with_host(id, JobHost::settle_lost_work);
        self.follow_notices(id);
        if self.jobs[id.index()].was_whole != Some(false) {
            self.observe(Event::JobDisrupted { job: id });
        }
        self.end(id, Event::JobFailed { job: id });
    }

    fn end(&mut self, id: JobId, how: Event) {
        let run = &mut self.jobs[id.index()];
        run.is_active = false;
        run.seats.iter_mut().for_each(|seat| seat.assignment = None);
        self.nimbus.remove(id);
        self.observe(how);
    }
}

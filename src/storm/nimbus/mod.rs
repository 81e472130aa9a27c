//! Nimbus: it owns the assignments, takes silent workers for dead, and holds the scheduling rounds.

mod assignments;
mod heartbeats;
#[cfg(test)]
mod tests;
mod timeout_candidates;

use std::collections::VecDeque;
use std::rc::Rc;

use self::assignments::{Assignment, Assignments};
use self::heartbeats::HeartbeatCache;
use self::timeout_candidates::TimeoutCandidates;
use super::{Env, SupervisorAssignments};
use crate::context::RunContext;
use crate::faults::{FaultChanges, FaultTarget};
use crate::scenario::{Crash, Master};
use crate::scheduler::{BlacklistScheduler, Reporter, StrategyFactory};
use crate::sim::{Event, FailureCause, JobId, Purpose, Slot, Span, SupervisorId, Time, WorkerRef};
use crate::zookeeper::TICK;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Output {
    Observed(Event),
    /// A worker that is about to be declared failed has been silent from this time on.
    SilentSince(WorkerRef, Time),
    /// The worker's process no longer counts towards its job, even if it runs on.
    Unassigned(WorkerRef),
    /// A supervisor's assignments have changed, and are to be sent to it.
    Assignments(SupervisorId, Rc<SupervisorAssignments>),
}

pub(crate) struct Nimbus<'a> {
    run: RunContext<'a>,
    scheduler: BlacklistScheduler<'a>,
    new_strategy: &'a StrategyFactory<'a>,
    reporter: Option<&'a mut dyn Reporter>,
    assignments: Assignments,
    heartbeats: HeartbeatCache,
    candidates: TimeoutCandidates,
    /// Twister2 assignments in the order made, each with the end of its launch timeout.
    launching: VecDeque<(Time, WorkerRef)>,
    /// The workers declared failed since the last round.
    failed: Vec<WorkerRef>,
    is_crashed: bool,
    /// There are no rounds while Nimbus or ZooKeeper is crashed or paused.
    can_schedule: bool,
}

impl<'a> Nimbus<'a> {
    pub fn new(
        run: RunContext<'a>,
        new_strategy: &'a StrategyFactory<'a>,
        reporter: Option<&'a mut dyn Reporter>,
    ) -> Self {
        let setup = run.setup;
        let supervisors = if setup.jobs.is_empty() { 0 } else { setup.cluster.supervisor_count() };
        let mut ties = run.key(Purpose::TieOrder, 0_u32).stream();
        let tie_order = (0..supervisors).map(|_| ties.word()).collect();
        let mut scheduler = BlacklistScheduler::new(setup, new_strategy(setup), tie_order);
        scheduler.set_origin(run.first_round);
        Self {
            run,
            scheduler,
            new_strategy,
            reporter,
            assignments: Assignments::new(setup.jobs.len(), supervisors),
            heartbeats: HeartbeatCache::new(setup, supervisors),
            candidates: TimeoutCandidates::default(),
            launching: VecDeque::new(),
            failed: Vec::new(),
            is_crashed: false,
            can_schedule: true,
        }
    }

    pub fn is_assigned(&self, worker: WorkerRef) -> bool {
        self.assignments.get(worker).is_some()
    }

    /// How many workers must run for all of a job's executors to run. It is fewer than the job wants
    /// when slots are short, since Storm then packs the executors.
    pub fn spread(&self, job: JobId) -> u32 {
        self.scheduler.spread(job)
    }

    /// The first round after `now` in which anything could change.
    pub fn wake_at(&self, now: Time) -> Time {
        let run = &self.run;
        let has_work = !run.shortcuts
            || !self.failed.is_empty()
            || !self.candidates.is_empty()
            || self.heartbeats.is_recovering();
        let launch_timeout =
            self.launching.front().map(|&(at, _)| run.round_after(at - Span::MICROSECOND));
        let wanted = [has_work.then_some(0), self.scheduler.next_round(), launch_timeout];
        match wanted.into_iter().flatten().min() {
            Some(number) if self.can_schedule => run.round_time(number.max(run.round_after(now))),
            _ => Time::NEVER,
        }
    }

    pub fn on_submit(&mut self, job: JobId) {
        let workers = self.run.setup.jobs[job.index()].workers;
        self.assignments.resize(job, workers);
        self.heartbeats.resize(job, workers);
        self.scheduler.submit(job);
    }

    /// The next round frees the slots of the workers that the job no longer has.
    pub fn on_resize(&mut self, job: JobId, workers: u32) {
        self.heartbeats.resize(job, workers);
        self.scheduler.resize(job, workers);
        self.assignments.resize(job, workers);
    }

    pub fn on_job_end(&mut self, job: JobId) {
        self.assignments.resize(job, 0);
        self.scheduler.remove(job);
    }

    pub fn on_presence(&mut self, supervisor: SupervisorId, is_present: bool) {
        self.scheduler.set_present(supervisor, is_present);
    }

    /// The supervisor's assignments belong to its old id, and stay until their workers time out.
    pub fn on_new_id(&mut self, supervisor: SupervisorId) {
        self.scheduler.report_new_id(supervisor);
        for worker in Vec::from_iter(self.assignments.on(supervisor)) {
            if let Some(assignment) = self.assignments.get_mut(worker) {
                assignment.is_orphan = true;
            }
        }
    }

    pub fn on_send_failure(&mut self, supervisor: SupervisorId) {
        self.scheduler.report_send_failure(supervisor);
    }

    /// The supervisors that must deliver their heartbeats before a round.
    pub fn candidates(&self) -> Vec<SupervisorId> {
        self.candidates.supervisors().collect()
    }

    pub fn on_heartbeats(&mut self, supervisor: SupervisorId, workers: &[WorkerRef], at: Time) {
        self.heartbeats.record(supervisor, workers, at);
    }

    /// A worker's own heartbeat is no report from its supervisor, which a new Nimbus waits for.
    pub fn on_direct_heartbeat(&mut self, worker: WorkerRef, at: Time) {
        self.heartbeats.record_worker(worker, at);
    }

    pub fn on_heartbeats_changed(&mut self, supervisor: SupervisorId) {
        self.candidates.insert(supervisor);
    }

    /// A supervisor will go on reporting `workers`. If those are the assigned ones, none can time out.
    pub fn on_heartbeats_steady(&mut self, now: Time, id: SupervisorId, workers: &[WorkerRef]) {
        let is_fresh = |worker: WorkerRef| {
            workers.contains(&worker)
                && self.heartbeats.last_of(worker)
                    >= Some(now - self.run.setup.timing.worker_heartbeat)
        };
        if self.storm_workers_on(id).count() == workers.len()
            && self.storm_workers_on(id).all(is_fresh)
        {
            self.candidates.mark_steady(id);
        }
    }

    /// A Twister2 worker has joined its job, so its job master watches it from now on.
    pub fn on_joined(&mut self, worker: WorkerRef) {
        if let Some(assignment) = self.assignments.get_mut(worker) {
            assignment.grace_until = Time::NEVER;
        }
    }

    /// A Twister2 worker's persistent znode says FAILED.
    pub fn on_marked_failed(&mut self, now: Time, worker: WorkerRef, out: &mut Vec<Output>) {
        let silent_since = now - self.run.setup.timing.worker_session - TICK;
        self.declare_failed(worker, FailureCause::MarkerGone, silent_since, out);
    }

    /// A Twister2 worker has completed, or has failed for good.
    pub fn on_finished(&mut self, job: JobId, id: u32) {
        self.scheduler.retire(job, id);
    }

    pub fn on_faults(&mut self, env: Env<'_>, changes: &FaultChanges, out: &mut Vec<Output>) {
        let faults = env.faults;
        for node in changes.nodes() {
            self.scheduler.set_faulty(node, faults.node(node).faulty);
            for supervisor in self.run.setup.cluster.supervisors_on(node) {
                self.scheduler.set_ports(supervisor, faults.offered_ports(node));
            }
        }
        self.can_schedule = faults.nimbus_serves();
        changes.rebalanced().for_each(|job| self.scheduler.rebalance(job));
        let is_down = faults.nimbus().crashes.kills(Crash::Nimbus);
        let began = changes.crashes_with_master_host(FaultTarget::Master(Master::Nimbus));
        if !self.is_crashed && (is_down || began.kills(Crash::Nimbus)) {
            self.crash(out);
        }
        if self.is_crashed && !is_down {
            self.start(env.now, out);
        }
    }

    /// Holds a round. An error is a broken invariant.
    pub fn on_timer(&mut self, now: Time, out: &mut Vec<Output>) -> Result<(), String> {
        let candidates = self.candidates.begin_round();
        let busy =
            candidates.iter().copied().filter(|&id| self.storm_workers_on(id).next().is_some());
        if self.heartbeats.must_wait(now, busy) {
            return Ok(());
        }
        self.heartbeats.end_recovery();
        self.time_out_storm_workers(now, &candidates, out);
        self.time_out_launches(now, out);
        for worker in std::mem::take(&mut self.failed) {
            match self.assignments.get(worker) {
                Some(it) if it.is_orphan => self.scheduler.report_orphan(worker.job, worker.id),
                Some(_) => self.scheduler.report_dead(worker.job, worker.id),
                None => {}
            }
        }
        self.schedule(now, out)?;
        // A round that would only find that a worker has joined need not be held.
        let has_joined = |(_, worker): &mut (Time, WorkerRef)| {
            self.assignments.get(*worker).is_none_or(|it| it.grace_until == Time::NEVER)
        };
        while self.launching.pop_front_if(has_joined).is_some() {}
        Ok(())
    }

    fn storm_workers_on(&self, supervisor: SupervisorId) -> impl Iterator<Item = WorkerRef> {
        self.assignments.on(supervisor).filter(|&worker| self.run.is_storm(worker))
    }

    fn task_timeout(&self, worker: WorkerRef) -> Span {
        let timing = &self.run.setup.timing;
        timing.for_job(timing.task_timeout, self.run.job_of(worker))
    }

    /// A crash loses the blacklist. The assignments are in ZooKeeper, and stay.
    fn crash(&mut self, out: &mut Vec<Output>) {
        self.is_crashed = true;
        let mut events = vec![Event::NimbusStopped];
        self.scheduler.restart((self.new_strategy)(self.run.setup), &mut events);
        out.extend(events.into_iter().map(Output::Observed));
    }

    fn start(&mut self, now: Time, out: &mut Vec<Output>) {
        self.is_crashed = false;
        out.push(Output::Observed(Event::NimbusStarted));
        if self.run.has_storm_jobs {
            self.heartbeats.begin_recovery(now);
            self.assignments
                .supervisors()
                .for_each(|supervisor| self.candidates.insert(supervisor));
        }
    }

    fn time_out_storm_workers(&mut self, now: Time, on: &[SupervisorId], out: &mut Vec<Output>) {
        let mut workers: Vec<_> = on.iter().flat_map(|&id| self.storm_workers_on(id)).collect();
        workers.sort_unstable();
        for worker in workers {
            if let Some(&Assignment { made_at, grace_until, .. }) = self.assignments.get(worker)
                && now >= grace_until
                && self.heartbeats.is_timed_out(now, worker, self.task_timeout(worker))
            {
                match self.heartbeats.last_of(worker).filter(|&at| at > made_at) {
                    Some(at) => {
                        self.declare_failed(worker, FailureCause::HeartbeatTimeout, at, out)
                    }
                    None => self.declare_failed(worker, FailureCause::LaunchTimeout, made_at, out),
                }
            }
        }
    }

    fn time_out_launches(&mut self, now: Time, out: &mut Vec<Output>) {
        while let Some((_, worker)) = self.launching.pop_front_if(|(at, _)| *at <= now) {
            if let Some(&Assignment { made_at, grace_until, .. }) = self.assignments.get(worker)
                && grace_until <= now
            {
                self.declare_failed(worker, FailureCause::LaunchTimeout, made_at, out);
            }
        }
    }

    /// The next round takes the worker for dead.
    fn declare_failed(
        &mut self,
        worker: WorkerRef,
        cause: FailureCause,
        silent_since: Time,
        out: &mut Vec<Output>,
    ) {
        if let Some(assignment) = self.assignments.get_mut(worker).filter(|it| !it.has_failed) {
            assignment.has_failed = true;
            self.failed.push(worker);
            out.push(Output::SilentSince(worker, silent_since));
            out.push(Output::Observed(Event::WorkerFailed {
                worker,
                slot: assignment.slot,
                cause,
            }));
        }
    }

    fn schedule(&mut self, now: Time, out: &mut Vec<Output>) -> Result<(), String> {
        let mut events = Vec::new();
        let reporter = self.reporter.as_deref_mut().map(|reporter| reporter as _);
        self.scheduler.round(self.run.round_after(now) - 1, reporter, &mut events)?;
        if !self.run.shortcuts {
            self.scheduler.check()?;
        }
        for event in events {
            match event {
                Event::WorkerAssigned { worker, slot, .. } => self.assign(now, worker, slot),
                Event::WorkerUnassigned { worker, slot, .. } => {
                    self.assignments.remove(worker, slot);
                    if self.run.has_storm_jobs {
                        self.candidates.insert(slot.supervisor);
                    }
                    out.push(Output::Unassigned(worker));
                }
                _ => {}
            }
            out.push(Output::Observed(event));
        }
        out.extend(self.assignments.take_changed().map(|(id, new)| Output::Assignments(id, new)));
        Ok(())
    }

    fn assign(&mut self, now: Time, worker: WorkerRef, slot: Slot) {
        let mut grace_until = now + self.run.setup.timing.launch_timeout;
        if self.run.is_storm(worker) {
            grace_until = grace_until.max(now + self.task_timeout(worker));
            // The warm-up stands for a long, quiet past, so its launch grace is spent by time 0.
            if now == self.run.first_round {
                grace_until = grace_until.min(Time::ZERO);
            }
            self.candidates.insert(slot.supervisor);
        } else {
            self.launching.push_back((grace_until, worker));
        }
        let assignment = Assignment {
            worker,
            slot,
            made_at: now,
            grace_until,
            has_failed: false,
            is_orphan: false,
        };
        self.assignments.insert(assignment);
    }
}

//! Nimbus's rounds: which workers it takes for dead, and what it then tells the supervisors.

use std::collections::{BTreeSet, VecDeque};

use super::engine::{Alarm, Due, World};
use super::jobs::Assignment;
use crate::scenario::Crash;
use crate::sim::{Event, FailureCause, Slot, Span, SupervisorId, Time, UnassignCause, WorkerRef};
use crate::zookeeper::ServerState;

/// `supervisor.worker.heartbeats.max.timeout.secs`: how long a new Nimbus waits for reports.
const RECOVERY_LIMIT: Span = Span::from_secs(600);

#[derive(Debug, Default)]
pub(super) struct Rounds {
    alarm: Alarm,
    /// Twister2 assignments in the order made, each with the end of its launch timeout.
    launching: VecDeque<(Time, WorkerRef)>,
    /// Declared failed since the last round.
    failed: Vec<WorkerRef>,
    /// Supervisors whose Storm workers could time out. Nimbus need not look at the others.
    watched: BTreeSet<SupervisorId>,
    is_crashed: bool,
    /// When a Nimbus started that has yet to hear from every supervisor with Storm workers.
    recovering_since: Option<Time>,
}

impl Rounds {
    pub fn watch(&mut self, supervisor: SupervisorId) {
        self.watched.insert(supervisor);
    }
}

impl World<'_> {
    /// Queues the next round in which anything could change.
    pub(super) fn plan_round(&mut self) {
        let (stage, rounds) = (&self.stage, &mut self.rounds);
        let has_work = !stage.shortcuts
            || !rounds.failed.is_empty()
            || !rounds.watched.is_empty()
            || rounds.recovering_since.is_some();
        let launch_timeout =
            rounds.launching.front().map(|&(at, _)| stage.round_after(at - Span::MICROSECOND));
        let wanted = [has_work.then_some(0), self.nimbus.next_round(), launch_timeout]
            .into_iter()
            .flatten()
            .min();
        let can_schedule =
            self.faults.nimbus_runs() && self.faults.zookeeper() == ServerState::Running;
        let at = wanted
            .filter(|_| can_schedule)
            .map(|number| stage.round_time(number.max(stage.round_after(self.now))));
        rounds.alarm.set(&mut self.queue, at.unwrap_or(Time::NEVER), Due::Round);
    }

    pub(super) fn hold_round(&mut self) -> Result<(), String> {
        if !self.rounds.alarm.rings(self.now) || !self.judge_heartbeats() {
            return Ok(());
        }
        self.judge_launches();
        for worker in std::mem::take(&mut self.rounds.failed) {
            if self.jobs[worker.job.index()].is_assigned(worker) {
                self.nimbus.report_dead(worker.job, worker.id);
            }
        }
        let (number, mut events) = (self.stage.round_after(self.now) - 1, Vec::new());
        self.nimbus.round(
            number,
            self.reporter.as_deref_mut().map(|reporter| reporter as _),
            &mut events,
        )?;
        if !self.stage.shortcuts {
            self.nimbus.check()?;
        }
        let mut told = Vec::new();
        for event in events {
            match event {
                Event::WorkerAssigned { worker, slot, .. } => told.push(self.assign(worker, slot)),
                Event::WorkerUnassigned { worker, slot, cause } => {
                    told.push(self.unassign(worker, slot, cause))
                }
                _ => {}
            }
            self.observe(event);
        }
        told.sort_unstable();
        told.dedup();
        for supervisor in told {
            self.push_plan(supervisor);
        }
        self.forget_joined();
        Ok(())
    }

    /// The worker has been in trouble since `since`, and the next round takes it for dead.
    pub(super) fn declare_failed(&mut self, worker: WorkerRef, cause: FailureCause, since: Time) {
        let job = &mut self.jobs[worker.job.index()];
        job.note_trouble(worker, since);
        if let Some(assignment) =
            job.assignment(worker).filter(|assignment| !assignment.is_declared_failed)
        {
            assignment.is_declared_failed = true;
            let slot = assignment.slot;
            self.rounds.failed.push(worker);
            self.observe(Event::WorkerFailed { worker, slot, cause });
        }
    }

    pub(super) fn heard_at(&self, worker: WorkerRef) -> Option<Time> {
        self.jobs[worker.job.index()].seats[worker.id as usize].heard_at
    }

    /// The faults on the master have changed. A crash loses the blacklist and the heartbeats.
    pub(super) fn follow_nimbus(&mut self, crashes: bool) {
        let is_down = self.faults.nimbus().crashes.kills(Crash::Nimbus);
        if !self.rounds.is_crashed && (is_down || crashes) {
            self.rounds.is_crashed = true;
            self.observe(Event::NimbusStopped);
            let mut events = Vec::new();
            self.nimbus.restart((self.strategy)(self.stage.setup), &mut events);
            events.into_iter().for_each(|event| self.observe(event));
        }
        if self.rounds.is_crashed && !is_down {
            self.rounds.is_crashed = false;
            self.observe(Event::NimbusStarted);
            self.jobs
                .iter_mut()
                .flat_map(|job| &mut job.seats)
                .for_each(|seat| seat.heard_at = None);
            if self.stage.has_storm_jobs {
                self.rounds.recovering_since = Some(self.now);
                self.rounds.watched.extend(
                    (0..)
                        .map(SupervisorId)
                        .zip(&self.agents)
                        .filter_map(|(id, it)| it.as_ref().map(|_| id)),
                );
            }
        }
    }

    /// Declares Storm workers dead whose heartbeats are overdue. Returns whether the round goes on.
    fn judge_heartbeats(&mut self) -> bool {
        let (now, recovering_since) = (self.now, self.rounds.recovering_since);
        let (mut suspects, mut has_heard_all) = (Vec::new(), true);
        let mut watched = std::mem::take(&mut self.rounds.watched);
        let order = Vec::from_iter(watched.iter().copied());
        let mut following = &order[..];
        watched.retain(|&supervisor| {
            following = &following[1..];
            self.prefetch_reports(following);
            let (assigned, reported_at, is_sure) = self.hear_reports(supervisor);
            has_heard_all &= assigned.is_empty() || reported_at >= recovering_since;
            suspects.extend(assigned);
            !is_sure
        });
        self.rounds.watched = watched;
        if recovering_since.is_some_and(|since| !has_heard_all && now - since <= RECOVERY_LIMIT) {
            return false;
        }
        self.rounds.recovering_since = None;
        suspects.sort_unstable();
        for worker in suspects {
            let heard_at = self.heard_at(worker);
            let Some(&mut Assignment { made_at, grace_until, .. }) =
                self.jobs[worker.job.index()].assignment(worker)
            else {
                continue;
            };
            if now >= grace_until
                && heard_at.is_none_or(|at| now - at >= self.stage.setup.timing.task_timeout)
            {
                let came_up = heard_at.filter(|&at| at > made_at);
                let cause = if came_up.is_some() {
                    FailureCause::HeartbeatTimeout
                } else {
                    FailureCause::LaunchTimeout
                };
                self.declare_failed(worker, cause, came_up.unwrap_or(made_at));
            }
        }
        true
    }

    fn judge_launches(&mut self) {
        while let Some((_, worker)) = self.rounds.launching.pop_front_if(|(at, _)| *at <= self.now)
        {
            if let Some(&mut Assignment { made_at, grace_until, .. }) =
                self.jobs[worker.job.index()].assignment(worker)
                && grace_until <= self.now
            {
                self.declare_failed(worker, FailureCause::LaunchTimeout, made_at);
            }
        }
    }

    /// Spares the rounds that would only find that a worker has joined.
    fn forget_joined(&mut self) {
        let mut is_settled = |(_, worker): &mut (Time, WorkerRef)| {
            self.jobs[worker.job.index()]
                .assignment(*worker)
                .is_none_or(|it| it.grace_until == Time::NEVER)
        };
        while self.rounds.launching.pop_front_if(&mut is_settled).is_some() {}
    }

    fn assign(&mut self, worker: WorkerRef, slot: Slot) -> SupervisorId {
        let (setup, now) = (self.stage.setup, self.now);
        let mut grace_until = now + setup.timing.launch_timeout;
        if self.is_storm(worker) {
            // The warm-up stands for a long, quiet past, so its launch grace is spent by time 0.
            if now == self.stage.first_round {
                grace_until = grace_until.min(Time::ZERO);
            }
            self.rounds.watch(slot.supervisor);
        } else {
            self.rounds.launching.push_back((grace_until, worker));
        }
        let (count, troubled_since) = (worker.count, Time::NEVER);
        let assignment = Assignment {
            count,
            slot,
            made_at: now,
            grace_until,
            is_declared_failed: false,
            troubled_since,
        };
        self.jobs[worker.job.index()].seats[worker.id as usize].assignment = Some(assignment);
        self.revise_plan(slot, Some(worker));
        slot.supervisor
    }

    fn unassign(&mut self, worker: WorkerRef, slot: Slot, cause: UnassignCause) -> SupervisorId {
        let node = self.stage.setup.cluster.host_of(slot.supervisor);
        let seat = &mut self.jobs[worker.job.index()].seats[worker.id as usize];
        let assignment = seat.assignment.take().filter(|_| cause != UnassignCause::Unwanted);
        seat.lost_healthy = assignment
            .map(|it| self.faults.is_healthy_since(node, it.troubled_since.min(self.now)));
        if self.stage.has_storm_jobs {
            self.rounds.watch(slot.supervisor);
        }
        self.revise_plan(slot, None);
        slot.supervisor
    }
}

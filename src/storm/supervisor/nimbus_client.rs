//! The calls between a supervisor's node and Nimbus, which share one link.

use std::rc::Rc;

use super::Output;
use super::direct_heartbeats::DirectHeartbeats;
use super::reporter::HeartbeatReporter;
use super::sync::{AssignmentSync, POLL_EVERY};
use crate::net::{CallConfig, Link, Wire};
use crate::sim::{Event, Purpose, Span, SupervisorId, Time, WorkerRef};
use crate::storm::{Env, SupervisorAssignments, Workers};

#[derive(Debug)]
pub(super) struct NimbusClient {
    supervisor: SupervisorId,
    /// Puts the calls out of step with other supervisors' calls.
    phase: Span,
    /// Whether the supervisor and Nimbus both run.
    is_calling: bool,
    sync: AssignmentSync,
    /// There is a reporter only in a scenario with Storm jobs.
    reporter: Option<Box<HeartbeatReporter>>,
    direct: DirectHeartbeats,
}

impl NimbusClient {
    /// A client that makes no calls yet.
    pub fn new(env: Env<'_>, supervisor: SupervisorId, phase: Span) -> Self {
        let run = env.run;
        let link = env.faults.link_to_nimbus(run.setup.cluster.host_of(supervisor));
        let wire = |purpose| run.wire(link.clone(), run.key(purpose, supervisor.0));
        let reporter = || HeartbeatReporter::new(run, wire(Purpose::HeartbeatReport));
        Self {
            supervisor,
            phase,
            is_calling: false,
            sync: AssignmentSync::new(run, wire(Purpose::AssignmentPoll)),
            direct: DirectHeartbeats::default(),
            reporter: run.has_storm_jobs.then(|| Box::new(reporter())),
        }
    }

    /// The polls' wire. Downloads and Storm workers start from the round-trip times in its cache.
    pub fn wire(&self) -> &Wire {
        self.sync.wire()
    }

    pub fn wake_at(&self) -> Time {
        self.sync.wake_at()
    }

    /// Drops the calls under way, and calls from `start` on. `Time::NEVER` stops the calls.
    pub fn start_calls(&mut self, env: Env<'_>, start: Time) {
        self.is_calling = start != Time::NEVER;
        self.sync.restart(start + self.phase);
        if let Some(reporter) = &mut self.reporter {
            let share = self.phase.seconds() / POLL_EVERY.seconds();
            reporter.restart(
                start + Span::from_seconds(share * env.run.setup.timing.worker_heartbeat.seconds()),
            );
        }
    }

    pub fn set_link(&mut self, now: Time, link: Link, out: &mut Vec<Output>) {
        if let Some(reporter) = self.reporter_to_change(now, out) {
            reporter.set_link(link.clone());
        }
        self.direct.set_link(now, &link, out);
        self.sync.set_link(now, &link);
    }

    /// Polls are answered with these assignments from now on.
    pub fn publish(&mut self, now: Time, assignments: Rc<SupervisorAssignments>) {
        self.sync.publish(now, assignments);
    }

    /// Nimbus pushes what it last published. A supervisor that is not serving never answers.
    pub fn push(&mut self, env: Env<'_>, is_serving: bool, out: &mut Vec<Output>) {
        let version = self.sync.published().version;
        let key = |purpose| env.run.key(purpose, self.supervisor.0).incarnation(version);
        let node = env.faults.node(env.run.setup.cluster.host_of(self.supervisor));
        let failure = node.send_failure.or(env.faults.nimbus().send_failure);
        if !is_serving || key(Purpose::SendFailure).stream().hits(failure) {
            self.fail_send(out);
        } else {
            let timeout = env.run.setup.timing.supervisor_thrift_timeout;
            let call = CallConfig { timeout, ..env.run.nimbus_call(1) };
            self.sync.push(env.now, call, key(Purpose::AssignmentPush));
        }
    }

    /// Starts or stops the calls, and runs the pushes and polls up to now. A supervisor that has
    /// just started polls at once.
    pub fn advance(&mut self, env: Env<'_>, is_serving: bool, is_new: bool, out: &mut Vec<Output>) {
        let (now, can_call) = (env.now, is_serving && env.faults.nimbus_serves());
        if can_call != self.is_calling {
            self.reporter_to_change(now, out);
            self.start_calls(env, if can_call { now } else { Time::NEVER });
            if can_call && is_new {
                self.sync.restart(now);
            }
        }
        for _ in 0..self.sync.advance(now) {
            self.fail_send(out);
        }
    }

    /// The assignments that have arrived, if the supervisor has yet to act on them.
    pub fn unread(&self) -> Option<&SupervisorAssignments> {
        self.sync.unread()
    }

    /// The assignments as they stand in ZooKeeper.
    pub fn published(&self) -> &SupervisorAssignments {
        self.sync.published()
    }

    pub fn take_assignments(
        &mut self,
        can_act: impl FnOnce(&SupervisorAssignments) -> bool,
    ) -> Option<Rc<SupervisorAssignments>> {
        self.sync.take_unread(can_act)
    }

    /// Reports that begin from now on name these workers.
    pub fn set_beating(&mut self, now: Time, workers: Workers, out: &mut Vec<Output>) {
        if self.reporter.as_ref().is_some_and(|reporter| *reporter.beating() != workers)
            && let Some(reporter) = self.reporter_to_change(now, out)
        {
            reporter.set_beating(workers);
        }
    }

    /// These workers send their heartbeats themselves from now on.
    pub fn set_direct(&mut self, env: Env<'_>, workers: &[WorkerRef], out: &mut Vec<Output>) {
        self.direct.set_senders(env, workers, self.sync.wire().link(), out);
    }

    pub fn flush_heartbeats(&mut self, env: Env<'_>, out: &mut Vec<Output>) {
        self.direct.flush(env.now, out);
        let Some(reporter) = &mut self.reporter else { return };
        reporter.advance(env.now, out);
        if reporter
            .is_steady(env.run.shortcuts && self.is_calling && self.sync.wire().link().is_clean())
        {
            out.push(Output::HeartbeatsSteady(reporter.beating().clone()));
        }
    }

    /// Delivers the reports so far, since a change must not affect them, and warns of the change.
    fn reporter_to_change(
        &mut self,
        now: Time,
        out: &mut Vec<Output>,
    ) -> Option<&mut HeartbeatReporter> {
        let reporter = self.reporter.as_deref_mut()?;
        reporter.advance(now, out);
        out.push(Output::HeartbeatsChanged);
        Some(reporter)
    }

    fn fail_send(&self, out: &mut Vec<Output>) {
        out.push(Output::SendFailed);
        out.push(Output::Observed(Event::AssignmentSendFailed { supervisor: self.supervisor }));
    }
}

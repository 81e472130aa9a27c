//! The supervisor's calls to and from Nimbus, which share one link and stop and start together.

use std::rc::Rc;

use super::Output;
use super::reporter::HeartbeatReporter;
use super::sync::{AssignmentSync, POLL_EVERY};
use crate::net::{Link, Wire};
use crate::sim::{Event, Purpose, Span, SupervisorId, Time};
use crate::storm::{Env, HEARTBEAT_PAUSE, SupervisorAssignments, Workers};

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
}

impl NimbusClient {
    /// A client that makes no calls yet.
    pub fn new(env: Env<'_>, supervisor: SupervisorId, phase: Span) -> Self {
        let run = env.run;
        let link = env.faults.link_to_nimbus(run.setup.cluster.host_of(supervisor));
        let wire = |purpose| run.wire(link.clone(), run.key(purpose, supervisor.0));
        let reporter = || HeartbeatReporter::new(wire(Purpose::HeartbeatReport), run.shortcuts);
        Self {
            supervisor,
            phase,
            is_calling: false,
            sync: AssignmentSync::new(wire(Purpose::AssignmentPoll), run.shortcuts),
            reporter: run.has_storm_jobs.then(|| Box::new(reporter())),
        }
    }

    /// The polls' wire. Downloads start from the round-trip times in its cache.
    pub fn wire(&self) -> &Wire {
        self.sync.wire()
    }

    pub fn wake_at(&self) -> Time {
        self.sync.wake_at()
    }

    /// Drops the calls under way, and calls from `start` on. `Time::NEVER` stops the calls.
    pub fn start_calls(&mut self, start: Time) {
        self.is_calling = start != Time::NEVER;
        self.sync.restart(start + self.phase);
        if let Some(reporter) = &mut self.reporter {
            reporter.restart(start + self.phase / (POLL_EVERY / HEARTBEAT_PAUSE));
        }
    }

    pub fn set_link(&mut self, now: Time, link: Link, out: &mut Vec<Output>) {
        if let Some(reporter) = self.reporter_to_change(now, out) {
            reporter.set_link(link.clone());
        }
        self.sync.set_link(now, &link);
    }

    /// Polls are answered with these assignments from now on.
    pub fn publish(&mut self, now: Time, assignments: Rc<SupervisorAssignments>) {
        self.sync.publish(now, assignments);
    }

    /// Nimbus pushes what it last published. A supervisor that is not serving never answers.
    pub fn push(&mut self, env: Env<'_>, is_serving: bool, out: &mut Vec<Output>) {
        let version = self.sync.published_version();
        let key = |purpose| env.run.key(purpose, self.supervisor.0).incarnation(version);
        let node = env.faults.node(env.run.setup.cluster.host_of(self.supervisor));
        let failure = node.send_failure.or(env.faults.nimbus().send_failure);
        if !is_serving || key(Purpose::SendFailure).stream().hits(failure) {
            self.fail_send(out);
        } else {
            self.sync.push(env.now, key(Purpose::AssignmentPush));
        }
    }

    /// Starts or stops the calls, and runs the pushes and polls up to `now`.
    pub fn advance(&mut self, now: Time, can_call: bool, out: &mut Vec<Output>) {
        if can_call != self.is_calling {
            self.reporter_to_change(now, out);
            self.start_calls(if can_call { now } else { Time::NEVER });
        }
        for _ in 0..self.sync.advance(now) {
            self.fail_send(out);
        }
    }

    /// Whether assignments have arrived that the supervisor has yet to act on.
    pub fn has_assignments(&self) -> bool {
        self.sync.has_unread()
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

    pub fn flush_heartbeats(&mut self, env: Env<'_>, out: &mut Vec<Output>) {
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

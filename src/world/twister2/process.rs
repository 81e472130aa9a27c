//! A job master or a worker, with its ZooKeeper client.

use std::collections::VecDeque;

use crate::faults::Surroundings;
use crate::net::{Call, Wire};
use crate::sim::{Span, Time};
use crate::twister2::protocol::{Master, Reply, Request, Runner, Store};
use crate::zookeeper::{Client, Owner, SessionId, Signal};

/// A process of one job, numbered in the order of starting. It is also its session's id, since a
/// process has one session for life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::world) struct ProcessId(pub(super) u32);

impl ProcessId {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }

    pub(super) fn session(self) -> SessionId {
        SessionId(self.0)
    }

    pub(super) fn of(session: SessionId) -> Self {
        Self(session.0)
    }
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every process is a worker")]
pub(super) enum Role {
    Worker(Runner),
    Master(Box<Master>),
    /// It has exited, but its session has yet to expire.
    Gone,
}

/// A checkpoint report on its way over a faulty link.
#[derive(Debug)]
pub(super) struct Report {
    pub call: Call,
    pub wire: Wire,
    pub version: Span,
}

#[derive(Debug)]
// In this order, so that a round trip on a clean link touches few cache lines.
#[repr(C)]
pub(super) struct Process {
    pub is_dozing: bool,
    /// Whether it counts towards the job being whole.
    pub is_counted: bool,
    /// Neither paused nor cut off.
    pub is_unhindered: bool,
    pub paused_since: Option<Time>,
    /// When its supervisor stops waiting for it to leave.
    pub forced_out_at: Time,
    pub report: Option<Box<Report>>,
    pub role: Role,
    pub client: Client<Request, Reply>,
    pub around: Surroundings,
}

impl Process {
    pub fn runner(&self) -> Option<&Runner> {
        if let Role::Worker(runner) = &self.role { Some(runner) } else { None }
    }

    /// Ends a pause, in which no work was done.
    pub fn resume(&mut self, now: Time) {
        if let (Some(since), Role::Worker(runner)) = (self.paused_since.take(), &mut self.role) {
            runner.delay(now - since);
        }
    }

    /// Whether it is alive and connected, with nothing in flight.
    pub fn is_calm(&self) -> bool {
        !matches!(self.role, Role::Gone) && self.client.is_idle()
    }

    #[inline]
    pub fn own_timer(&self) -> Time {
        match &self.role {
            _ if self.paused_since.is_some() => Time::NEVER,
            Role::Worker(runner) => runner.next_timer(),
            Role::Master(master) => master.next_timer(),
            Role::Gone => Time::NEVER,
        }
    }

    #[inline]
    pub fn wake_at(&self) -> Time {
        let report = self.report.as_ref().map_or(Time::NEVER, |report| report.call.next_timer());
        self.own_timer().min(self.client.wake_at()).min(self.forced_out_at).min(report)
    }
}

/// The job's znodes, and the signals of the process that is being run.
#[derive(Debug)]
pub(super) struct Server {
    pub store: Store,
    pub signals: VecDeque<Signal<Reply>>,
}

impl Server {
    #[inline]
    pub fn for_process(&mut self, now: Time, process: ProcessId) -> Ends<'_> {
        Ends { server: self, now, process }
    }
}

/// Both ends of one process's client.
pub(super) struct Ends<'a> {
    server: &'a mut Server,
    now: Time,
    process: ProcessId,
}

impl Owner<Request, Reply> for Ends<'_> {
    #[inline]
    fn serve(&mut self, _: u32, request: Request) -> Reply {
        self.server.store.apply(self.now, self.process.session(), request)
    }

    fn end_session(&mut self, _: u32) {
        self.server.store.end_session(self.process.session());
    }

    #[inline]
    fn signal(&mut self, signal: Signal<Reply>) {
        self.server.signals.push_back(signal);
    }

    #[inline]
    fn has_news(&self) -> bool {
        self.server.store.has_news() || !self.server.signals.is_empty()
    }
}

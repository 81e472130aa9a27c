//! How an assignment reaches a supervisor: Nimbus pushes it once, and the supervisor polls for it.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{NIMBUS_CALL, forget_idle_past};
use crate::net::{Cadence, Call, CallPlan, Link, Progress, Repeater, Wire};
use crate::sim::{Span, StreamKey, Time, WorkerRef, prefetch};

pub(super) const POLL_EVERY: Span = Span::from_secs(10);
/// The limit is `supervisor.thrift.socket.timeout.ms`.
const PUSH: CallPlan = CallPlan { round_trips: 1, timeout: Span::from_secs(5) };

type Slots = SmallVec<[(u8, WorkerRef); 4]>;

/// All of one supervisor's assignments, by port.
#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    pub version: u64,
    pub slots: Slots,
}

#[derive(Debug)]
struct Push {
    call: Call,
    wire: Wire,
    plan: Rc<Plan>,
}

/// The newest plan that has reached the supervisor.
#[derive(Debug, Default)]
struct Received {
    version: u64,
    unread: Option<Rc<Plan>>,
}

impl Received {
    fn offer(&mut self, plan: Option<Rc<Plan>>) {
        if let Some(plan) = plan.filter(|plan| plan.version > self.version) {
            (self.version, self.unread) = (plan.version, Some(plan));
        }
    }
}

#[derive(Debug)]
pub(super) struct Delivery {
    /// What Nimbus holds.
    wanted: Rc<Plan>,
    received: Received,
    /// What the answer to the poll under way carries.
    polled: Option<Rc<Plan>>,
    /// Pushes and polls share a thread, so a push waits here behind a stalled poll.
    pushed: Option<Rc<Plan>>,
    pushes: Vec<Push>,
    poll: Repeater,
    skips: bool,
}

impl Delivery {
    pub fn new(wire: Wire, skips: bool) -> Self {
        let poll = Repeater::new(NIMBUS_CALL, Cadence::Period(POLL_EVERY), wire);
        let (wanted, received) = (Rc::default(), Received::default());
        Self { wanted, received, polled: None, pushed: None, pushes: Vec::new(), poll, skips }
    }

    pub fn prefetch(&self) {
        prefetch(&*self.wanted);
        prefetch(&self.pushes[..]);
        self.poll.prefetch();
    }

    pub fn wanted(&self) -> &Plan {
        &self.wanted
    }

    /// The link to Nimbus, with the round trips that polling has left in its cache.
    pub fn link(&self) -> &Link {
        &self.poll.wire.link
    }

    /// Nimbus changes its plan.
    pub fn revise(&mut self, now: Time) -> &mut Slots {
        self.advance_poll(now);
        let plan = Rc::make_mut(&mut self.wanted);
        plan.version += 1;
        &mut plan.slots
    }

    /// A plan that has arrived, and that the supervisor has yet to act on.
    pub fn unread(&mut self) -> &mut Option<Rc<Plan>> {
        &mut self.received.unread
    }

    pub fn push(&mut self, now: Time, key: StreamKey) {
        let (link, plan) = (&self.poll.wire.link, Rc::clone(&self.wanted));
        if link.is_clean() {
            self.accept_push(plan);
        } else {
            self.pushes.push(Push {
                call: Call::new(PUSH, now),
                wire: Wire::over(link.reversed(), key),
                plan,
            });
        }
    }

    /// Drops the calls under way, and polls from `start` on, which may be never.
    pub fn restart(&mut self, start: Time) {
        self.poll.restart(start);
        self.pushes.clear();
        (self.polled, self.pushed) = (None, None);
    }

    pub fn set_link(&mut self, now: Time, link: &Link) {
        self.advance_poll(now);
        self.poll.wire.link = link.clone();
        self.pushes.iter_mut().for_each(|push| push.wire.link = link.reversed());
    }

    /// Polls are played as they happen only while they could bring news.
    pub fn wake_at(&self) -> Time {
        let pushes = self.pushes.iter().map(|push| push.call.next_timer());
        pushes.chain(self.is_behind().then(|| self.poll.next_timer())).min().unwrap_or(Time::NEVER)
    }

    /// Returns how many pushes timed out after connecting, which is what Storm counts as failing.
    pub fn advance(&mut self, now: Time) -> u32 {
        if self.is_behind() {
            self.advance_poll(now);
        }
        let (mut failures, mut delivered) = (0, None);
        self.pushes.retain_mut(|Push { call, wire, plan }| {
            call.advance(now, wire, &mut |_, progress| match progress {
                Progress::Delivered => delivered = Some(Rc::clone(plan)),
                Progress::TimedOut => failures += 1,
                _ => {}
            });
            !call.is_over()
        });
        if let Some(plan) = delivered {
            self.accept_push(plan);
        }
        failures
    }

    fn is_behind(&self) -> bool {
        self.received.version < self.wanted.version
    }

    fn accept_push(&mut self, plan: Rc<Plan>) {
        if !self.poll.is_in_call() {
            self.received.offer(Some(plan));
        } else if self.pushed.as_ref().is_none_or(|waiting| waiting.version < plan.version) {
            self.pushed = Some(plan);
        }
    }

    fn advance_poll(&mut self, now: Time) {
        if !self.is_behind() {
            forget_idle_past(&mut self.poll, now);
        }
        self.poll.advance(now, self.skips, &mut |_, progress| match progress {
            Progress::Began => self.polled = None,
            Progress::Delivered => self.polled = Some(Rc::clone(&self.wanted)),
            _ => {
                self.received.offer(self.polled.take().filter(|_| progress == Progress::Answered));
                self.received.offer(self.pushed.take());
            }
        });
    }
}

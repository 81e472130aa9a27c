//! How assignments reach a supervisor: Nimbus pushes them once, and the supervisor polls for them.

use std::rc::Rc;

use crate::context::RunContext;
use crate::net::{Cadence, Call, CallConfig, Link, Progress, Repeater, Wire};
use crate::sim::{Span, StreamKey, Time};
use crate::storm::SupervisorAssignments;

pub(super) const POLL_EVERY: Span = Span::from_secs(10);

type Message = Rc<SupervisorAssignments>;

#[derive(Debug)]
struct Push {
    call: Call,
    wire: Wire,
    message: Message,
}

/// The last assignments that have reached the supervisor. Storm's carry no version, so a push that
/// was held up can replace newer ones.
#[derive(Debug, Default)]
struct Received {
    version: u64,
    unread: Option<Message>,
}

impl Received {
    fn offer(&mut self, message: Option<Message>) {
        if let Some(message) = message.filter(|message| message.version != self.version) {
            self.version = message.version;
            self.unread = Some(message);
        }
    }
}

#[derive(Debug)]
pub(super) struct AssignmentSync {
    /// What Nimbus's end of the connection answers a poll with.
    published: Message,
    received: Received,
    /// What the answer to the poll under way carries.
    polled: Option<Message>,
    /// Pushes and polls share a thread, so a push waits here behind a stalled poll.
    pushed: Option<Message>,
    pushes: Vec<Push>,
    polls: Repeater,
}

impl AssignmentSync {
    pub fn new(run: &RunContext<'_>, wire: Wire) -> Self {
        Self {
            published: Message::default(),
            received: Received::default(),
            polled: None,
            pushed: None,
            pushes: Vec::new(),
            polls: Repeater::new(
                run.nimbus_call(2),
                Cadence::Period(POLL_EVERY),
                wire,
                run.shortcuts,
            ),
        }
    }

    pub fn wire(&self) -> &Wire {
        self.polls.wire()
    }

    pub fn published(&self) -> &SupervisorAssignments {
        &self.published
    }

    pub fn publish(&mut self, now: Time, message: Message) {
        self.advance_polls(now);
        self.published = message;
    }

    pub fn unread(&self) -> Option<&SupervisorAssignments> {
        self.received.unread.as_deref()
    }

    pub fn take_unread(
        &mut self,
        can_act: impl FnOnce(&SupervisorAssignments) -> bool,
    ) -> Option<Message> {
        self.received.unread.take_if(|message| can_act(message))
    }

    pub fn push(&mut self, now: Time, call: CallConfig, key: StreamKey) {
        let message = Rc::clone(&self.published);
        if self.wire().link().is_clean() {
            self.accept_push(message);
        } else {
            let wire = self.wire().fork(key).reversed();
            self.pushes.push(Push { call: Call::new(call, now), wire, message });
        }
    }

    /// Drops the calls under way, and polls from `start` on. `Time::NEVER` stops the calls.
    pub fn restart(&mut self, start: Time) {
        self.polls.restart(start);
        self.pushes.clear();
        self.polled = None;
        self.pushed = None;
    }

    pub fn set_link(&mut self, now: Time, link: &Link) {
        self.advance_polls(now);
        self.polls.set_link(link.clone());
        self.pushes.iter_mut().for_each(|push| push.wire.set_link(link.reversed()));
    }

    /// Polls need a timer only while they could bring something new.
    pub fn wake_at(&self) -> Time {
        let pushes = self.pushes.iter().map(|push| push.call.next_timer());
        pushes.chain(self.is_behind().then(|| self.polls.next_timer())).min().unwrap_or(Time::NEVER)
    }

    /// Returns how many pushes timed out after connecting, which is what Storm counts as failing.
    pub fn advance(&mut self, now: Time) -> u32 {
        if self.is_behind() {
            self.advance_polls(now);
        }
        let (mut failures, mut delivered) = (0, None);
        self.pushes.retain_mut(|Push { call, wire, message }| {
            call.advance(now, wire, &mut |_, progress| match progress {
                Progress::Delivered => delivered = Some(Rc::clone(message)),
                Progress::TimedOut => failures += 1,
                _ => {}
            });
            !call.is_over()
        });
        if let Some(message) = delivered {
            self.advance_polls(now);
            self.accept_push(message);
        }
        failures
    }

    fn is_behind(&self) -> bool {
        self.received.version < self.published.version || self.pushed.is_some()
    }

    fn accept_push(&mut self, message: Message) {
        if !self.polls.is_in_call() {
            self.received.offer(Some(message));
        } else {
            self.pushed = Some(message);
        }
    }

    fn advance_polls(&mut self, now: Time) {
        if !self.is_behind() {
            self.polls.skip_idle_past(now);
        }
        self.polls.advance(now, &mut |_, progress| match progress {
            Progress::Began => self.polled = None,
            Progress::Delivered => self.polled = Some(Rc::clone(&self.published)),
            _ => {
                self.received.offer(self.polled.take().filter(|_| progress == Progress::Answered));
                self.received.offer(self.pushed.take());
            }
        });
    }
}

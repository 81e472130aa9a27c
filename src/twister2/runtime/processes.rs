//! A job's processes, and whose turn it is.

use super::process::Process;
use super::shared::Shared;
use super::timers::Timers;
use crate::sim::Time;
use crate::zookeeper::SessionId;

#[derive(Debug)]
pub(super) struct Processes {
    /// By id, which is the order of starting. A process is dropped once its session has ended too.
    table: Vec<Option<Box<Process>>>,
    count: u32,
    timers: Timers,
    /// Reused between calls to avoid allocating.
    due: Vec<SessionId>,
}

impl Processes {
    pub fn new(workers: u32) -> Self {
        let timers = Timers::new(workers as usize + 1);
        Self { table: Vec::new(), count: 0, timers, due: Vec::new() }
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn next_id(&self) -> SessionId {
        SessionId(self.table.len() as u32)
    }

    #[inline]
    pub fn next_at(&self) -> Time {
        self.timers.next_at()
    }

    pub fn get(&self, id: SessionId) -> Option<&Process> {
        self.table[id.0 as usize].as_deref()
    }

    #[inline]
    pub fn get_mut(&mut self, id: SessionId) -> Option<&mut Process> {
        self.table[id.0 as usize].as_deref_mut()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Process> {
        self.table.iter().filter_map(Option::as_deref)
    }

    pub fn add(&mut self, now: Time, process: Box<Process>, shared: &mut Shared<'_>) {
        let id = process.id();
        self.table.push(Some(process));
        self.count += 1;
        self.reschedule(now, id, shared);
    }

    /// Fires the timers that are due, in the order of starting.
    pub fn fire_timers(&mut self, now: Time, shared: &mut Shared<'_>) {
        let mut due = std::mem::take(&mut self.due);
        self.timers.list_due(now, &mut due);
        for id in due.drain(..) {
            self.visit(now, id, shared, |process, shared| process.on_timer(now, shared));
        }
        self.due = due;
    }

    /// Brings a process up to `now`, gives it an input through `act`, and follows up.
    #[inline]
    pub fn visit<'a>(
        &mut self,
        now: Time,
        id: SessionId,
        shared: &mut Shared<'a>,
        act: impl FnOnce(&mut Process, &mut Shared<'a>),
    ) {
        let Some(process) = self.get_mut(id) else { return };
        process.catch_up(now, shared);
        act(process, shared);
        process.pump(now, shared);
        self.reschedule(now, id, shared);
        while let Some((worker, version)) = shared.checkpoints.take_delivered() {
            if let Some(master) = shared.launcher.process().and_then(|id| self.get_mut(id)) {
                master.on_checkpoint(worker, version, shared);
                master.pump(now, shared);
            }
        }
    }

    /// Takes in whatever has changed in a process.
    #[inline]
    pub fn reschedule(&mut self, now: Time, id: SessionId, shared: &mut Shared<'_>) {
        let Some(process) = &self.table[id.0 as usize] else { return };
        if let Some((worker, is_executing)) = process.execution() {
            shared.membership.set_executing(worker, id, is_executing);
        }
        if process.is_gone() {
            self.table[id.0 as usize] = None;
            self.count -= 1;
            self.timers.set(id, Time::NEVER);
        } else {
            self.timers.set(id, process.wake_at().max(now));
        }
    }
}

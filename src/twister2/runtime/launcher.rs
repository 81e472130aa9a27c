//! Restarts a job's master, and hands it the operator's commands one at a time.

use std::collections::VecDeque;

use crate::faults::FaultState;
use crate::sim::{Span, Time};
use crate::twister2::protocol::Command;
use crate::zookeeper::SessionId;

#[derive(Debug)]
pub(super) struct MasterLauncher {
    process: Option<SessionId>,
    launches: u32,
    restart_at: Time,
    restart_after: Span,
    is_kept_down: bool,
    faults: FaultState,
    /// A command waits here until the log shows it done, so that none is lost with a job master.
    commands: VecDeque<Command>,
    /// Whether the running job master has been given the first of them.
    has_command: bool,
}

impl MasterLauncher {
    pub fn new(first_start: Time, restart_after: Span) -> Self {
        Self {
            process: None,
            launches: 0,
            restart_at: first_start,
            restart_after,
            is_kept_down: false,
            faults: FaultState::default(),
            commands: VecDeque::new(),
            has_command: false,
        }
    }

    pub fn process(&self) -> Option<SessionId> {
        self.process
    }

    pub fn faults(&self) -> &FaultState {
        &self.faults
    }

    /// When the next job master is to start.
    #[inline]
    pub fn wake_at(&self) -> Time {
        if self.is_kept_down { Time::NEVER } else { self.restart_at }
    }

    pub fn set_faults(&mut self, now: Time, faults: FaultState, is_kept_down: bool) {
        self.restart_at = self.restart_at.max(now);
        self.faults = faults;
        self.is_kept_down = is_kept_down;
    }

    /// Returns how many job masters came before this one.
    pub fn on_start(&mut self, process: SessionId) -> u32 {
        self.process = Some(process);
        self.restart_at = Time::NEVER;
        self.launches += 1;
        self.launches - 1
    }

    pub fn on_exit(&mut self, now: Time, job_has_ended: bool) {
        self.process = None;
        self.has_command = false;
        if !job_has_ended {
            self.restart_at = now + self.restart_after;
        }
    }

    pub fn cancel_restart(&mut self) {
        self.restart_at = Time::NEVER;
    }

    pub fn queue(&mut self, command: Command) {
        self.commands.push_back(command);
    }

    pub fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    /// The command to give the job master now, if it is free to take one.
    #[inline]
    pub fn next_command(&mut self) -> Option<(SessionId, Command)> {
        let next = self.process.zip(self.commands.front().copied());
        let next = next.filter(|_| !self.has_command && !self.faults.paused)?;
        self.has_command = true;
        Some(next)
    }

    pub fn finish_command(&mut self) {
        self.commands.pop_front();
        self.has_command = false;
    }
}

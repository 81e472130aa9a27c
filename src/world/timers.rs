//! What falls due when.

use crate::sim::{JobId, Queue, SupervisorId, Time};
use crate::storm::supervisor::Timer;

/// Within an instant, things happen in this order. A round comes first, so it sees only the past.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Due {
    Round,
    Faults,
    /// The traffic between workers feels a fault settle, or recovers from one.
    DataLinks,
    Submit(JobId),
    /// One step of the job's `scale` list.
    Scale(JobId, u32),
    Kill(JobId),
    /// The job should be healthy by now.
    StartupDeadline(JobId),
    Supervisor(Timer, SupervisorId),
    Runtime(JobId),
    /// Something has changed that the job's throughput depends on.
    Throughput(JobId),
}

/// A queue in which an actor's timer can be moved. The old entry stays, and is skipped when met.
pub(super) struct TimerQueue {
    queue: Queue<Due>,
    round: Time,
    data_links: Time,
    supervisors: Vec<[Time; 2]>,
    runtimes: Vec<Time>,
    throughputs: Vec<Time>,
}

impl TimerQueue {
    pub fn new(supervisors: usize, jobs: usize) -> Self {
        Self {
            queue: Queue::default(),
            round: Time::NEVER,
            data_links: Time::NEVER,
            supervisors: vec![[Time::NEVER; 2]; supervisors],
            runtimes: vec![Time::NEVER; jobs],
            throughputs: vec![Time::NEVER; jobs],
        }
    }

    pub fn next_at(&self) -> Time {
        self.queue.next_at()
    }

    /// Moves an actor's timer to `at`, or adds anything else.
    #[inline]
    pub fn set(&mut self, due: Due, at: Time) {
        if self.timer(due).is_none_or(|timer| std::mem::replace(timer, at) != at) {
            self.queue.push(at, due);
        }
    }

    /// Takes the next thing that is due by `now`, with its time.
    pub fn pop_due(&mut self, now: Time) -> Option<(Time, Due)> {
        loop {
            let (at, due) = self.queue.pop_due(now)?;
            match self.timer(due) {
                Some(timer) if *timer != at => continue,
                Some(timer) => *timer = Time::NEVER,
                None => {}
            }
            return Some((at, due));
        }
    }

    #[inline]
    fn timer(&mut self, due: Due) -> Option<&mut Time> {
        match due {
            Due::Round => Some(&mut self.round),
            Due::Supervisor(timer, id) => Some(&mut self.supervisors[id.index()][timer as usize]),
            Due::Runtime(job) => Some(&mut self.runtimes[job.index()]),
            Due::DataLinks => Some(&mut self.data_links),
            Due::Throughput(job) => Some(&mut self.throughputs[job.index()]),
            _ => None,
        }
    }
}

//! The state of a run, and the loop that moves it on. Its sibling files add what each event does.

use super::jobs::JobRun;
use super::presence::Presence;
use super::rounds::Rounds;
use super::supervisor::Agent;
use super::{Outcome, StrategyFactory};
use crate::context::RunContext as Stage;
use crate::faults::Faults;
use crate::metrics::Meter;
use crate::scheduler::{Nimbus, Reporter};
use crate::sim::{
    Event, JobId, Observation, Observer, Purpose, Queue, Span, StreamKey, SupervisorId, Time,
    prefetch_boxed,
};

/// Far more wakes than an entity needs in one instant, unless the run is going in circles.
const WAKES_PER_ENTITY: usize = 1_000;

/// What can fall due, in the order of one instant. A round comes first, so it sees only the past.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Due {
    Round,
    Faults,
    Submit(JobId),
    /// The next step of the job's `scale` list.
    Scale(JobId),
    Kill(JobId),
    /// The job should be whole by now.
    Expect(JobId),
    Presence(SupervisorId),
    Agent(SupervisorId),
    Job(JobId),
}

/// Feeds observations to the metrics, and to the caller's observer.
pub(super) struct Recorder<'a> {
    meter: Meter<'a>,
    observer: Option<&'a mut dyn Observer>,
}

impl Recorder<'_> {
    pub fn record(&mut self, at: Time, event: Event) {
        let observation = Observation { at, event };
        self.meter.observe(&observation);
        if let Some(observer) = &mut self.observer {
            observer.observe(&observation);
        }
    }
}

pub(super) struct World<'a> {
    pub stage: Stage<'a>,
    pub now: Time,
    /// The first instant that is not played.
    pub end: Time,
    pub queue: Queue<Due>,
    pub faults: Faults<'a>,
    /// The next fault step or, until it has reached everything, this one.
    pub faults_change_at: Time,
    /// By supervisor. One that no fault has reached has none: it is up and present.
    pub presences: Vec<Option<Box<Presence>>>,
    /// By supervisor. One that was never given a worker has none.
    pub agents: Vec<Option<Box<Agent>>>,
    pub jobs: Vec<JobRun<'a>>,
    /// Jobs whose wholeness is judged when the instant ends.
    pub changed_jobs: Vec<JobId>,
    pub nimbus: Nimbus<'a>,
    pub rounds: Rounds,
    pub strategy: &'a StrategyFactory<'a>,
    pub reporter: Option<&'a mut dyn Reporter>,
    pub recorder: Recorder<'a>,
}

impl<'a> World<'a> {
    pub fn new(
        stage: Stage<'a>,
        end: Time,
        strategy: &'a StrategyFactory<'a>,
        observer: Option<&'a mut dyn Observer>,
        reporter: Option<&'a mut dyn Reporter>,
    ) -> Self {
        let setup = stage.setup;
        let supervisors = setup.cluster.supervisor_count();
        let mut ties = StreamKey::new(stage.seed, Purpose::TieOrder, 0).stream();
        let tie_order =
            (0..if setup.jobs.is_empty() { 0 } else { supervisors }).map(|_| ties.word()).collect();
        let mut nimbus = Nimbus::new(setup, strategy(setup), tie_order);
        nimbus.set_origin(stage.first_round);
        let faults = Faults::new(setup, stage.seed);
        let mut world = Self {
            stage,
            now: stage.first_round - Span::MICROSECOND,
            end: end.min(stage.horizon()),
            queue: Queue::default(),
            faults_change_at: faults.next_at(),
            faults,
            presences: std::iter::repeat_with(|| None).take(supervisors).collect(),
            agents: std::iter::repeat_with(|| None).take(supervisors).collect(),
            jobs: Vec::new(),
            changed_jobs: Vec::new(),
            nimbus,
            rounds: Rounds::default(),
            strategy,
            reporter,
            recorder: Recorder { meter: Meter::new(setup), observer },
        };
        world.queue.push(world.faults_change_at, Due::Faults);
        world.plan_jobs();
        world.plan_supervisors();
        world
    }

    /// Plays to the end. An error names the invariant that broke.
    pub fn run(&mut self) -> Result<(), String> {
        let most_wakes = WAKES_PER_ENTITY * (self.agents.len() + self.jobs.len() + 1);
        loop {
            let mut wakes = 0;
            while let Some((at, due)) = self.queue.pop_due(self.now) {
                wakes += 1;
                if at < self.now || wakes > most_wakes {
                    return Err(format!(
                        "the run makes no progress in simulated time ({due:?} at {at})"
                    ));
                }
                self.prefetch_next();
                self.dispatch(due)?;
            }
            self.judge_wholeness();
            self.plan_round();
            if self.queue.next_at() >= self.end {
                return Ok(());
            }
            self.now = self.queue.next_at();
        }
    }

    fn prefetch_next(&self) {
        match self.queue.peek() {
            Some(Due::Presence(id)) => prefetch_boxed(&self.presences[id.index()]),
            Some(Due::Agent(id)) => prefetch_boxed(&self.agents[id.index()]),
            Some(Due::Job(id)) => prefetch_boxed(&self.jobs[id.index()].host),
            _ => {}
        }
    }

    fn dispatch(&mut self, due: Due) -> Result<(), String> {
        match due {
            Due::Round => self.hold_round()?,
            Due::Faults => self.apply_faults(),
            Due::Submit(job) => self.submit(job),
            Due::Scale(job) => self.scale(job),
            Due::Kill(job) => self.kill(job),
            Due::Expect(job) => self.changed_jobs.push(job),
            Due::Presence(supervisor) => self.wake_presence(supervisor),
            Due::Agent(supervisor) => self.wake_agent(supervisor),
            Due::Job(job) => self.wake_job(job)?,
        }
        Ok(())
    }

    pub fn observe(&mut self, event: Event) {
        self.recorder.record(self.now, event);
    }

    pub fn finish(mut self) -> Outcome {
        self.now = self.stage.horizon();
        self.settle_lost_work();
        self.recorder.meter.finish(self.stage.seed)
    }
}

/// One entity's place in the queue. Entries that it no longer wants stay there, and are ignored.
#[derive(Clone, Copy, Debug)]
pub(super) struct Alarm(Time);

impl Default for Alarm {
    fn default() -> Self {
        Self(Time::NEVER)
    }
}

impl Alarm {
    pub fn set(&mut self, queue: &mut Queue<Due>, at: Time, due: Due) {
        if std::mem::replace(&mut self.0, at) != at {
            queue.push(at, due);
        }
    }

    /// Whether it is set for `now`, which turns it off.
    pub fn rings(&mut self, now: Time) -> bool {
        let rings = self.0 == now;
        if rings {
            self.0 = Time::NEVER;
        }
        rings
    }
}

//! How a run is set up and started.

use super::recorder::Recorder;
use super::router::World;
use super::{Outcome, Znode};
use crate::context::RunContext;
use crate::scenario::Setup;
use crate::scheduler::{self, Reporter, StrategyFactory};
use crate::sim::{Observer, Span, Time};
use crate::storm::nimbus::Nimbus;

/// Rises whenever some scenario and seed would give another result.
pub const MODEL_VERSION: u32 = 2;

/// A run broke one of the simulator's own invariants, so its results mean nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invariant broken at {at}: {what}")]
pub struct Breach {
    /// When.
    pub at: Time,
    /// Which invariant, and how.
    pub what: String,
}

/// One run of one arm on one seed.
pub struct Simulation<'a> {
    setup: &'a Setup,
    seed: u64,
    strategy: &'a StrategyFactory<'a>,
    observer: Option<&'a mut dyn Observer>,
    reporter: Option<&'a mut dyn Reporter>,
    shortcuts: bool,
}

impl<'a> Simulation<'a> {
    /// A run with the strategy that `setup` names.
    pub fn new(setup: &'a Setup, seed: u64) -> Self {
        Self {
            setup,
            seed,
            strategy: &scheduler::built_in,
            observer: None,
            reporter: None,
            shortcuts: true,
        }
    }

    /// Uses a strategy of your own.
    pub fn strategy(self, strategy: &'a StrategyFactory<'a>) -> Self {
        Self { strategy, ..self }
    }

    /// Sends every observation to `observer`.
    pub fn observer(self, observer: &'a mut dyn Observer) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// Tells `reporter` of each ban.
    pub fn reporter(self, reporter: &'a mut dyn Reporter) -> Self {
        Self { reporter: Some(reporter), ..self }
    }

    /// Wakes at every timer, runs every round and barrier, and checks every invariant. The results
    /// are the same, only slower.
    pub fn step_by_step(self) -> Self {
        Self { shortcuts: false, ..self }
    }

    /// Runs to the end.
    pub fn run(self) -> Result<Outcome, Breach> {
        let horizon = Time::at(self.setup.duration);
        Ok(self.run_before(horizon)?.finish())
    }

    /// Runs to `at`, and lists ZooKeeper's znodes in tree order. A job's quiet barriers are not
    /// played, so they are not among its events.
    pub fn znodes_at(self, at: Time) -> Result<Vec<Znode>, Breach> {
        Ok(self.run_before(at + Span::MICROSECOND)?.znodes())
    }

    fn run_before(self, end: Time) -> Result<World<'a>, Breach> {
        let run = RunContext::new(self.setup, self.seed, self.shortcuts).ending_at(end);
        let nimbus = Nimbus::new(run, self.strategy, self.reporter);
        let mut world = World::new(run, nimbus, Recorder::new(self.setup, self.observer));
        world.run()?;
        Ok(world)
    }
}

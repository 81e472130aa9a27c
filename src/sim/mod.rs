//! What every layer shares: time, ids, random streams, the event queue and observations.

mod ids;
mod observation;
mod queue;
mod random;
mod time;

pub use ids::{JobId, NodeId, RackId, Slot, SupervisorId, WorkerRef};
pub use observation::{
    BarrierKind, BarrierResult, Event, ExitCause, FailureCause, Observation, Observer, StrikeCause,
    UnassignCause,
};
pub(crate) use queue::Queue;
pub(crate) use random::{IndexedStream, Probability, Purpose, Stream, StreamKey};
pub use time::{Span, Time};

/// Settings for a property test that tries the same cases on every run.
#[cfg(test)]
pub(crate) fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};

    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

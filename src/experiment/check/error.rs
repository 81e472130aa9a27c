//! Why a check cannot be set up.

use crate::experiment::{RunError, Seeds};
use crate::scenario::ScenarioError;
use crate::world::{MODEL_VERSION, Metric};

/// A check cannot be made. [`Baseline::store`](super::Baseline::store) replaces stored results.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The scenario's `expect`, `gate` or `observed` is not valid.
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    /// A gated metric cannot be measured in an arm, with what to do.
    #[error("{0}")]
    Unmeasurable(String),
    /// The baseline has no results for the scenario.
    #[error("the baseline does not hold this scenario; store its results")]
    MissingScenario,
    /// The baseline has no results for this arm.
    #[error("the baseline has no arm `{0}`; store the results again")]
    MissingArm(String),
    /// The scenario no longer has this arm.
    #[error("the baseline's arm `{0}` is gone; put it back, or store the results again")]
    RemovedArm(String),
    /// Keys that decide how hard the test is have changed. The text lists the first few.
    #[error(
        "the test itself changed since the baseline ({0}), so the results do not compare; \
         if that is meant, store the results again"
    )]
    TestChanged(String),
    /// The baseline is of this later model version.
    #[error(
        "the baseline was made by model version {0}, and this flapsim has the older version \
         {MODEL_VERSION}; upgrade flapsim"
    )]
    ModelVersion(u32),
    /// The baseline is of an older model, and an arm's settings are damaged or no longer valid.
    #[error(
        "the baseline is of an older model, and the settings of its arm `{arm}` cannot be run again \
         ({cause}); restore it, or store the results again"
    )]
    UnreadableSettings {
        /// The arm's name.
        arm: String,
        /// The first key at fault, with what is wrong.
        cause: String,
    },
    /// The baseline is of an older model, and this arm has a strategy that no baseline can hold.
    #[error(
        "the baseline is of an older model, and cannot be run again with the custom strategy that \
         its arm `{0}` had then; store the results again"
    )]
    CustomStrategy(String),
    /// A run of an older baseline's settings broke an invariant.
    #[error(transparent)]
    Run(#[from] RunError),
    /// The baseline has one seed, which says nothing of the spread.
    #[error("a baseline needs at least 2 seeds; store results with more")]
    TooFewSeeds,
    /// The experiment does not run every seed of the baseline.
    #[error(
        "the baseline holds seeds {} to {}, and this check runs {} to {}; \
         run the baseline's seeds, or store the results again",
        stored.first, stored.last(), run.first, run.last()
    )]
    OtherSeeds {
        /// The baseline's seeds.
        stored: Seeds,
        /// The experiment's seeds.
        run: Seeds,
    },
    /// A stored run is missing or damaged.
    #[error(
        "the baseline lacks `{}` for some seed of arm `{arm}`; restore it, or store the results again",
        metric.name()
    )]
    MissingValue {
        /// The arm's name.
        arm: String,
        /// The metric that cannot be read.
        metric: Metric,
    },
}

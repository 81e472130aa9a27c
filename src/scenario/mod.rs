//! Scenarios as plain data, and how they are read and checked.

mod approximate;
mod blacklist;
mod cluster;
mod decode;
mod error;
mod fault;
mod file;
pub(crate) mod format;
mod gate;
mod health_check;
mod json;
mod library;
pub(crate) mod limits;
mod load;
mod overrides;
mod resolve;
mod schema;
mod setup;
mod source;
mod stored;
mod storm_yaml;
mod suggest;
mod text;
mod timing;
mod tree;
mod units;
mod warnings;
mod yaml;

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

pub use blacklist::{Adaptive, Backoff, BadSlots, Blacklist, Damping, Oracle, StrategyName};
pub use cluster::{Cluster, Node, Resources};
pub use error::{Diagnostic, ScenarioError};
pub use fault::{Crash, Effect, Fault, Master, OrdinaryDay, Target};
pub use gate::Gate;
pub use health_check::HealthCheck;
pub use overrides::Override;
pub use setup::{
    Client, Congestion, Job, Load, Network, Protocol, Scaling, Scheduler, Setup, Shuffle, ZooKeeper,
};
pub use source::Source;
pub use storm_yaml::StormYaml;
pub use timing::Timing;
pub use units::{Range, Share};
pub(crate) use {
    error::Advice, error::quoted, library::BuiltIn, overrides::scenario_key, storm_yaml::KEYS,
    suggest::did_you_mean, text::Lines, text::read_text, units::ByteRate, units::Bytes,
    units::decimal_point,
};

/// A scenario file, read and checked, with every arm spelt out.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// The file's name without its extension.
    pub name: String,
    /// What the scenario shows.
    pub description: String,
    /// Runs for each arm.
    pub seeds: u32,
    /// The settings before any arm's overrides.
    pub base: Setup,
    /// The variants to compare, in the file's order.
    pub arms: Vec<Arm>,
    /// The lines that `check` reads.
    pub expect: Vec<String>,
    /// What `check` compares with a baseline.
    pub gate: Gate,
    /// The days that replace built-in ones of the same name, or add to them.
    pub ordinary_days: Vec<OrdinaryDay>,
    /// Figures from a real incident, by metric name. Times are in seconds.
    pub observed: Vec<(String, f64)>,
    /// The storm.yaml that the file names. Its settings are part of every arm already.
    pub storm_yaml: Option<Arc<StormYaml>>,
    /// Storm's keys whose values on the real cluster are not simulated.
    pub approximate: Vec<String>,
    /// Settings that are valid but probably not meant.
    pub warnings: Vec<String>,
}

impl Scenario {
    /// The version of the file format.
    pub const FORMAT: u32 = 1;

    /// Reads and checks a file.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, ScenarioError> {
        Source::read(path)?.load(&[])
    }

    /// Checks a scenario's text.
    pub fn from_text(name: &str, text: &str) -> Result<Self, ScenarioError> {
        Source::from_text(name, text)?.load(&[])
    }

    /// What a verdict says of results that approximate these of Storm's keys, if there are any.
    pub fn approximation_note(keys: &[String]) -> Option<String> {
        let names = keys.iter().map(|key| format!("`{key}`")).join(", ");
        (!keys.is_empty()).then(|| {
            format!(
                "These results are approximate: what the cluster sets for {names} is not \
                 simulated, so it may behave otherwise."
            )
        })
    }

    /// The arm called `name`.
    pub fn arm(&self, name: &str) -> Result<&Arm, ScenarioError> {
        self.arms.iter().find(|arm| arm.name == name).ok_or_else(|| {
            let advice = did_you_mean(name, self.arms.iter().map(|arm| arm.name.as_str()));
            let message = format!("no arm is named {}; {advice}", error::quoted(name));
            Diagnostic::new(&self.name, None, message).into()
        })
    }
}

/// One variant of a scenario.
#[derive(Clone, Debug)]
pub struct Arm {
    /// Its key under `arms`.
    pub name: String,
    /// The scenario with the arm's overrides applied.
    pub setup: Setup,
}

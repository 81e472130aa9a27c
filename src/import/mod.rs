//! Scenarios made from a real cluster's own files: [`from_storm_yaml`], [`NimbusLog`] and
//! [`from_outages`].
//!
//! ```
//! use flapsim::Scenario;
//! use flapsim::import::{Site, from_storm_yaml};
//! use flapsim::scenario::StormYaml;
//!
//! let file = StormYaml::from_text("storm.yaml", "blacklist.scheduler.tolerance.count: 5")?;
//! let imported = from_storm_yaml(&file, &Site { nodes: Some(40), ..Site::default() })?;
//!
//! let scenario = Scenario::from_text("cluster", &imported.scenario)?;
//! assert_eq!(scenario.base.blacklist.tolerance_count, 5);
//! assert_eq!(scenario.base.cluster.nodes().len(), 40);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod clock;
mod draft;
mod format;
mod hosts;
mod nimbus_log;
mod outages;
mod settings;
mod table;

pub use clock::{DateOrder, LogTime, TimeUnit};
pub use hosts::Host;
pub use nimbus_log::{LogError, LogWindow, NimbusLog};
pub use outages::{OutageOptions, from_outages};
pub use settings::from_storm_yaml;

use crate::scenario::StormYaml;

/// What is known of the cluster besides the file being imported.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// The cluster's settings.
    pub storm_yaml: Option<StormYaml>,
    /// Whether the scenario names that file, where it would otherwise copy its values.
    pub link: bool,
    /// The cluster's hosts.
    pub hosts: Vec<Host>,
    /// How many nodes the cluster has. Healthy ones are added to make up the number.
    pub nodes: Option<u32>,
    /// Warnings from reading the cluster's files, which the import passes on.
    pub warnings: Vec<String>,
}

/// The result of an import.
#[derive(Clone, Debug)]
pub struct Imported {
    /// A valid scenario file, whose comments name what was assumed.
    pub scenario: String,
    /// Warnings for the user. The scenario's comments repeat them.
    pub warnings: Vec<String>,
}

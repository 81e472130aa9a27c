//! Results stored by seed, for a later check to compare with.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::settings::{self, Settings};
use crate::experiment::{ArmResults, Results, Sample, Seeds};
use crate::world::{MODEL_VERSION, Metric, Reading};

const FORMAT: u32 = 1;
/// Marks a censored value in a row.
const CENSORED: &str = ">";

/// The stored results of any number of scenarios. As a file it is JSON, with a line for each
/// setting and each run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    format: u32,
    scenarios: BTreeMap<String, StoredScenario>,
}

/// A file could not be read as a baseline.
#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    /// The file is something else, or is damaged.
    #[error("it is not a baseline, or is damaged ({0}); restore it, or store the results again")]
    Damaged(#[from] serde_json::Error),
    /// A later release wrote the file.
    #[error("it has format {0}, and this flapsim reads format {FORMAT}; upgrade flapsim")]
    Format(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredScenario {
    /// The scenario's file, relative to the baseline's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    pub model_version: u32,
    pub seeds: Seeds,
    pub arms: BTreeMap<String, StoredArm>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredArm {
    pub has_blacklist: bool,
    pub settings: Settings,
    /// `seed`, then the metrics' names.
    columns: String,
    runs: Vec<String>,
}

impl Default for Baseline {
    fn default() -> Self {
        Self { format: FORMAT, scenarios: BTreeMap::new() }
    }
}

impl Baseline {
    /// Reads a baseline file's contents.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, BaselineError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        match serde_json::from_str::<Header>(&text)?.format {
            FORMAT => Ok(serde_json::from_str(&text)?),
            other => Err(BaselineError::Format(other)),
        }
    }

    /// The file's contents.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is text") + "\n"
    }

    /// Stores a scenario's results in place of any earlier ones. Other scenarios stay.
    pub fn store(&mut self, results: &Results) {
        self.store_from(results, None);
    }

    /// Also records the scenario's file, so that its absence can be noticed.
    pub(crate) fn store_from(&mut self, results: &Results, file: Option<String>) {
        let arms = results.arms.iter().map(|arm| (arm.name.clone(), StoredArm::new(arm, results)));
        let stored = StoredScenario {
            file,
            model_version: MODEL_VERSION,
            seeds: results.seeds,
            arms: arms.collect(),
        };
        self.scenarios.insert(results.scenario.name.clone(), stored);
    }

    /// Takes in the scenarios of `new`, and drops those that are `gone`.
    pub(crate) fn update(&mut self, new: Self, gone: &[String]) {
        self.scenarios.retain(|name, _| !gone.contains(name));
        self.scenarios.extend(new.scenarios);
    }

    /// Each scenario's name, and its file if that was recorded.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.scenarios.iter().map(|(name, stored)| (name.as_str(), stored.file.as_deref()))
    }

    pub(super) fn scenario(&self, name: &str) -> Option<&StoredScenario> {
        self.scenarios.get(name)
    }
}

impl StoredArm {
    fn new(arm: &ArmResults, results: &Results) -> Self {
        let samples = || Metric::ALL.iter().filter_map(|&m| Some((m, arm.sample(m)?)));
        let row = |(index, seed)| {
            let mut cells = samples().map(|(_, sample)| {
                let Reading { value, censored } = sample.reading(index);
                format!("{}{value}", if censored { CENSORED } else { "" })
            });
            format!("{seed} {}", cells.join(" "))
        };
        Self {
            has_blacklist: arm.has_blacklist(),
            settings: settings::of(&arm.setup, &results.scenario.gate),
            columns: format!("seed {}", samples().map(|(metric, _)| metric.name()).join(" ")),
            runs: results.seeds.all().enumerate().map(row).collect(),
        }
    }

    /// A metric's readings, unless it was not stored or some seed's row is missing or damaged.
    pub fn sample(&self, metric: Metric, seeds: Seeds) -> Option<Sample> {
        let columns: Vec<_> = self.columns.split(' ').collect();
        let column = columns.iter().position(|&name| name == metric.name())?;
        let reading = |(row, seed): (&String, u64)| {
            let cells: Vec<_> = row.split(' ').collect();
            let is_whole = cells.len() == columns.len() && cells[0].parse() == Ok(seed);
            let cell = cells.get(column).filter(|_| is_whole)?;
            let capped = cell.strip_prefix(CENSORED);
            let value = capped.unwrap_or(cell).parse::<f64>().ok()?;
            (0.0..1e30).contains(&value).then_some(Reading { value, censored: capped.is_some() })
        };
        let sample: Option<Sample> = self.runs.iter().zip(seeds.first..).map(reading).collect();
        sample.filter(|sample| sample.len() == seeds.count as usize)
    }
}

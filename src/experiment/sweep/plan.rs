//! What a sweep stores: which sweep it is, which part of it, and each point's results.

use std::collections::BTreeMap;
use std::fmt;
use std::iter::StepBy;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::experiment::{ArmResults, Grid, Results, Seeds, Summary};
use crate::scenario::limits;
use crate::world::{MODEL_VERSION, Metric};

/// Everything that a sweep's results depend on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The release that wrote the journal. Results depend only on the model version.
    pub(crate) version: String,
    pub(crate) model_version: u32,
    /// The scenario's name.
    pub scenario: String,
    pub(crate) overrides: Vec<String>,
    pub(crate) grid: Grid,
    /// The arms and seeds of the first point.
    pub(crate) arms: Vec<String>,
    pub(crate) seeds: Seeds,
    /// A checksum of the settings of every point and arm, so a storm.yaml's are among them.
    pub(crate) digest: u32,
    /// The keys that any point approximates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) approximate: Vec<String>,
}

impl Plan {
    /// How many runs a point takes, unless the grid varies that.
    pub(crate) fn runs_per_point(&self) -> usize {
        self.seeds.count as usize * self.arms.len()
    }

    /// The sweep's model version, unless it is this flapsim's.
    pub(crate) fn other_model(&self) -> Option<u32> {
        (self.model_version != MODEL_VERSION).then_some(self.model_version)
    }

    /// The first thing in which another plan differs.
    pub(super) fn difference(&self, other: &Self) -> Option<Mismatch> {
        let differences = [
            (self.model_version != other.model_version, Mismatch::ModelVersion),
            (self.scenario != other.scenario, Mismatch::Name),
            (self.grid != other.grid, Mismatch::Grid),
            (self.overrides != other.overrides, Mismatch::Overrides),
            (self.seeds != other.seeds, Mismatch::Seeds),
            (self.arms != other.arms, Mismatch::Arms),
            (self.digest != other.digest, Mismatch::Settings),
            (self.approximate != other.approximate, Mismatch::Settings),
        ];
        differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
    }
}

/// What two sweeps differ in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[allow(missing_docs, reason = "each variant's text describes it")]
#[non_exhaustive]
pub enum Mismatch {
    #[strum(to_string = "flapsim's model version")]
    ModelVersion,
    #[strum(to_string = "the scenario's name")]
    Name,
    #[strum(to_string = "the grid")]
    Grid,
    #[strum(to_string = "the overrides")]
    Overrides,
    #[strum(to_string = "the seeds")]
    Seeds,
    #[strum(to_string = "the arms")]
    Arms,
    #[strum(to_string = "the scenario's settings")]
    Settings,
    #[strum(to_string = "the number of shards")]
    ShardCount,
}

/// One of several parts of a sweep, read from `I/N`. It has every Nth point, from the Ith.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub(super) number: usize,
    pub(super) of: usize,
}

impl Shard {
    /// A sweep that is not split.
    pub const WHOLE: Self = Self { number: 1, of: 1 };

    pub(super) fn points(self, plan: &Plan) -> StepBy<Range<usize>> {
        (self.number - 1..plan.grid.points()).step_by(self.of)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, of) = text.split_once('/').unwrap_or_default();
        match (number.trim().parse(), of.trim().parse()) {
            (Ok(number @ 1..), Ok(of @ ..=limits::GRID_POINTS)) if number <= of => {
                Ok(Self { number, of })
            }
            _ => Err(format!(
                "write it as I/N, such as 2/8, with I from 1 to N and N at most {}",
                limits::GRID_POINTS
            )),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.number, self.of)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

/// One point's results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PointSummary {
    pub point: usize,
    pub arms: Vec<ArmSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ArmSummary {
    pub name: String,
    pub runs: usize,
    pub converged: Option<usize>,
    metrics: BTreeMap<String, Summary>,
}

impl PointSummary {
    pub(super) fn new(point: usize, results: &Results) -> Self {
        let arm = |arm: &ArmResults| {
            let summary =
                |metric: &Metric| Some((metric.name().to_owned(), arm.sample(*metric)?.summary()));
            let metrics = Metric::ALL.iter().filter_map(summary).collect();
            ArmSummary {
                name: arm.name.clone(),
                runs: arm.runs(),
                converged: arm.converged(),
                metrics,
            }
        };
        Self { point, arms: results.arms.iter().map(arm).collect() }
    }

    /// `None` for a job metric without jobs, or an arm that this point lacks.
    pub fn summary(&self, arm: &str, metric: Metric) -> Option<Summary> {
        self.arms.iter().find(|own| own.name == arm)?.summary(metric)
    }
}

impl ArmSummary {
    pub fn summary(&self, metric: Metric) -> Option<Summary> {
        self.metrics.get(metric.name()).copied()
    }
}

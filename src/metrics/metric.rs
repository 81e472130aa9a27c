//! The one table of metrics. Files, tables, charts, `expect` lines and `tune` all follow from it.

use strum::{EnumCount, EnumString, IntoStaticStr, VariantArray};

/// What a metric is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Seconds.
    Seconds,
    /// Seconds, summed over workers.
    WorkerSeconds,
    /// Seconds, summed over slots.
    SlotSeconds,
    /// A plain number.
    Count,
}

/// What a metric is measured on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scope {
    Jobs,
    Cluster,
}

/// Whether a run can end before the value is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Censoring {
    Exact,
    Censored,
}

/// A row that a metric has in the table of results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Statistic {
    Mean,
    /// A mean that is left out where it is zero in every arm.
    MeanIfAny,
    Median,
    P95,
    /// The share of runs in which the value is known, with the row's label.
    Known(&'static str),
    /// The share of runs in which the value is above zero, with the row's label.
    NonZero(&'static str),
}

struct Definition {
    unit: Unit,
    scope: Scope,
    censoring: Censoring,
    statistics: &'static [Statistic],
}

macro_rules! metrics {
    ($($(#[$doc:meta])+ $name:ident: $unit:ident, $scope:ident, $censoring:ident, $rows:expr;)+) => {
        /// A figure that every run yields, and of which less is better. Its name in snake case is
        /// its name in scenarios and output.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(EnumCount, EnumString, IntoStaticStr, VariantArray)]
        #[strum(serialize_all = "snake_case")]
        #[non_exhaustive]
        pub enum Metric {
            $($(#[$doc])+ $name,)+
        }

        impl Metric {
            fn definition(self) -> Definition {
                use Statistic::*;
                match self {
                    $(Self::$name => Definition {
                        unit: Unit::$unit,
                        scope: Scope::$scope,
                        censoring: Censoring::$censoring,
                        statistics: &$rows,
                    },)+
                }
            }
        }
    };
}

// The order here is the order of columns in CSV files and of rows in tables.
metrics! {
    /// From the first fault until the slowest job is whole and stays so for `stable_for`.
    Convergence: Seconds, Jobs, Censored, [Known("runs converged"), Median, P95, Mean];
    /// From the first fault to the end of the last disruption.
    Settling: Seconds, Jobs, Censored, [Median];
    /// Disruptions of a job after it converged.
    Relapses: Count, Jobs, Exact, [NonZero("runs relapsed")];
    /// Times that a job stopped being whole.
    Disruptions: Count, Jobs, Exact, [];
    /// Time not whole, summed over jobs.
    Downtime: Seconds, Jobs, Exact, [Mean, Median, P95];
    /// Worker-time on nodes under a fault.
    Exposure: WorkerSeconds, Jobs, Exact, [Mean];
    /// Workers started in place of another.
    Restarts: Count, Jobs, Exact, [Mean];
    /// Restarts of a worker whose node was healthy.
    HealthyRestarts: Count, Jobs, Exact, [MeanIfAny];
    /// Assignments that Nimbus made in place of another.
    Reassignments: Count, Jobs, Exact, [Mean];
    /// Reassignments of a worker that was in fact running.
    LiveReassignments: Count, Jobs, Exact, [];
    /// Worker-time spent waiting at barriers.
    BarrierWait: WorkerSeconds, Jobs, Exact, [MeanIfAny];
    /// Barriers that timed out.
    BarrierTimeouts: Count, Jobs, Exact, [MeanIfAny];
    /// Work done again after going back to a checkpoint, summed over jobs.
    LostWork: Seconds, Jobs, Exact, [MeanIfAny];
    /// Jobs that reached a restart limit.
    FailedJobs: Count, Jobs, Exact, [MeanIfAny];
    /// Worker-time of extra copies of a worker.
    DuplicateTime: WorkerSeconds, Jobs, Exact, [MeanIfAny];
    /// Worker-time without a slot.
    UnplacedTime: WorkerSeconds, Jobs, Exact, [MeanIfAny];
    /// Supervisor znodes lost.
    SupervisorExpiries: Count, Cluster, Exact, [Mean];
    /// Supervisor connections to ZooKeeper lost.
    SupervisorDisconnects: Count, Cluster, Exact, [];
    /// Time without a znode, summed over supervisors.
    SupervisorAbsence: Seconds, Cluster, Exact, [Mean];
    /// Supervisors that exited on a ZooKeeper error.
    SupervisorExits: Count, Cluster, Exact, [MeanIfAny];
    /// Bans begun.
    Bans: Count, Cluster, Exact, [Mean];
    /// Bans begun on a healthy node.
    HealthyBans: Count, Cluster, Exact, [MeanIfAny];
    /// The most supervisors under a ban at once.
    PeakBanned: Count, Cluster, Exact, [MeanIfAny];
    /// Bans lifted for lack of room.
    ForcedReleases: Count, Cluster, Exact, [MeanIfAny];
    /// Slot-time banned on healthy nodes.
    WastedCapacity: SlotSeconds, Cluster, Exact, [Mean];
    /// From the first fault to the first ban after it.
    FirstBan: Seconds, Cluster, Censored, [Median];
}

impl Metric {
    /// Every metric, in the order of output.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Its name in scenarios and output.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What it is counted in.
    pub fn unit(self) -> Unit {
        self.definition().unit
    }

    /// Whether it has no value in a scenario without jobs.
    pub fn needs_jobs(self) -> bool {
        self.definition().scope == Scope::Jobs
    }

    /// Whether a run can end before its value is known.
    pub fn can_be_censored(self) -> bool {
        self.definition().censoring == Censoring::Censored
    }

    /// Its rows in the table of results.
    pub(crate) fn statistics(self) -> &'static [Statistic] {
        self.definition().statistics
    }
}

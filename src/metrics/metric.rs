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
pub(crate) enum Scope {
    /// Each job has a value, and the run's is their sum.
    AllJobs,
    /// Each job has a value, and the run's is the greatest.
    WorstJob,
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
    /// From the start of a fault until a job that it disrupted is healthy and stays so for
    /// `stable_for`; the worst over jobs and faults.
    Convergence: Seconds, WorstJob, Censored, [Known("runs converged"), Median, P95, Mean];
    /// From the first fault to the end of the last disruption.
    Settling: Seconds, WorstJob, Censored, [Median];
    /// Disruptions of a job after it converged.
    Relapses: Count, AllJobs, Exact, [NonZero("runs relapsed")];
    /// Times that a job stopped being healthy.
    Disruptions: Count, AllJobs, Exact, [];
    /// Time not healthy, summed over jobs.
    Downtime: Seconds, AllJobs, Exact, [Mean, Median, P95];
    /// Downtime, with each job's multiplied by its `weight`.
    WeightedDowntime: Seconds, AllJobs, Exact, [];
    /// Time in which some worker does not run, summed over jobs. It is what a log can show.
    IncompleteTime: Seconds, AllJobs, Exact, [Mean];
    /// The share of input that is not processed, summed over time and jobs.
    LostThroughput: Seconds, AllJobs, Exact, [Mean];
    /// The largest backlog of any job, in seconds of input.
    PeakLag: Seconds, WorstJob, Exact, [Mean];
    /// Worker-time of assigned workers that run on nodes under a fault.
    Exposure: WorkerSeconds, AllJobs, Exact, [Mean];
    /// Workers started in place of another.
    Restarts: Count, AllJobs, Exact, [Mean];
    /// Restarts of a worker whose node was healthy.
    HealthyRestarts: Count, AllJobs, Exact, [MeanIfAny];
    /// Assignments that Nimbus made in place of another.
    Reassignments: Count, AllJobs, Exact, [Mean];
    /// Reassignments of a worker that was in fact running.
    LiveReassignments: Count, AllJobs, Exact, [];
    /// Worker-time spent waiting at barriers.
    BarrierWait: WorkerSeconds, AllJobs, Exact, [MeanIfAny];
    /// Barriers that timed out.
    BarrierTimeouts: Count, AllJobs, Exact, [MeanIfAny];
    /// Work done again after going back to a checkpoint, summed over jobs.
    LostWork: Seconds, AllJobs, Exact, [MeanIfAny];
    /// Jobs that reached a restart limit.
    FailedJobs: Count, AllJobs, Exact, [MeanIfAny];
    /// Worker-time of extra copies of a worker.
    DuplicateTime: WorkerSeconds, AllJobs, Exact, [MeanIfAny];
    /// Worker-time without a slot.
    UnplacedTime: WorkerSeconds, AllJobs, Exact, [MeanIfAny];
    /// Supervisor znodes lost.
    SupervisorExpiries: Count, Cluster, Exact, [Mean];
    /// Supervisor connections to ZooKeeper lost.
    SupervisorDisconnects: Count, Cluster, Exact, [];
    /// Time without a znode, summed over supervisors.
    SupervisorAbsence: Seconds, Cluster, Exact, [Mean];
    /// Supervisors that exited by themselves.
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
        self.scope() != Scope::Cluster
    }

    pub(crate) fn scope(self) -> Scope {
        self.definition().scope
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

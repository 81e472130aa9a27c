//! The most that a scenario may ask for. Anything larger is refused once its file is parsed,
//! before more work is spent on it.

use crate::sim::Span;

const YEAR: i64 = 31_557_600;

/// The size of a scenario, storm.yaml or host list, in bytes.
pub const FILE_BYTES: u64 = 32 << 20;
/// How deeply lists and maps may nest.
pub const NESTING: usize = 64;
/// The values in a YAML file, once its aliases are spelt out.
pub const VALUES: usize = 5_000_000;
/// The nodes of a cluster.
pub const NODES: u64 = 1_000_000;
/// The supervisors of a cluster.
pub const SUPERVISORS: u64 = 2_000_000;
/// The CPU or memory of one supervisor or worker.
pub const RESOURCE: u64 = 1_000_000_000;
/// A job's weight.
pub const WEIGHT: f64 = 1e9;
/// Jobs, once every `count` is spelt out.
pub const JOBS: u64 = 100_000;
/// Workers, summed over jobs at their largest.
pub const WORKERS: u64 = 2_000_000;
/// Entries of `faults`.
pub const FAULTS: u64 = 250_000;
/// Times that any fault takes hold of any target in one run: targets x repeats x flaps.
pub const FAULT_OCCURRENCES: u64 = 50_000_000;
/// Entries of `arms`.
pub const ARMS: u64 = 100;
/// Runs for each arm.
pub const SEEDS: u64 = 1_000_000;
/// The points of a sweep's grid.
pub const GRID_POINTS: usize = 1_000_000;
/// Addresses in ZooKeeper's connect string.
pub const ZOOKEEPER_SERVERS: u64 = 255;
/// The characters in the name of a node, rack, job or arm.
pub const NAME_LENGTH: usize = 255;
/// The length of a run.
pub const DURATION: Span = Span::from_secs(50 * YEAR);
/// Any other length of time.
pub const SPAN: Span = Span::from_secs(1000 * YEAR);
/// The shortest period or timeout.
pub const SHORTEST_PERIOD: Span = Span::from_millis(100);
/// The rows of an outage list or host list.
pub const ROWS: usize = 1_000_000;
/// The longest line of a log, in bytes. Longer ones are skipped.
pub const LOG_LINE_BYTES: u64 = 16 << 20;
/// The events in the part of a log that is imported.
pub const LOG_EVENTS: usize = 2_000_000;
/// The diagnostics reported for one file.
pub const DIAGNOSTICS: usize = 100;
/// Retries of a call to ZooKeeper, or of a Thrift connect.
pub const RETRIES: u64 = 1_000_000;
/// A health check's probes to one target. More would not end within Storm's 5 s.
pub const PROBES: u64 = 200;
/// The hosts that a health check probes.
pub const PROBE_TARGETS: u64 = 20;

//! A deterministic discrete-event simulator of flapping nodes under Storm's blacklist scheduler.
//!
//! Load a [`Scenario`], run its arms (the variants that it compares) on the same seeds as an
//! [`Experiment`], and compare them:
//!
//! ```
//! use flapsim::{Experiment, Metric, Scenario};
//!
//! let scenario = Scenario::from_text(
//!     "bad-rack",
//!     "duration: 1h
//! seeds: 20
//! cluster: { racks: 3, nodes_per_rack: 3 }
//! jobs: [{ name: wordcount, workers: 12 }]
//! faults: [{ at: 5m, for: 40m, racks: [rack-1], loss: 50% }]",
//! )?;
//! let results = Experiment::new(&scenario).run()?;
//!
//! let (none, blacklist) = (results.arm("none").unwrap(), results.arm("blacklist").unwrap());
//! let change = blacklist.compared_with(none, Metric::Downtime).unwrap();
//! assert!(change.is_clear() && change.relative() < Some(0.0));
//! println!("{}", flapsim::report::run_text(&results, None));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | watch one run | [`Simulation`], with an [`Observer`] |
//! | decide bans yourself | [`Strategy`], as in `examples/custom_strategy.rs` |
//! | hear of bans | [`Reporter`], as in `examples/custom_reporter.rs` |
//! | gate, sweep or tune | [`experiment::check`], [`experiment::sweep`], [`experiment::tune`] |
//! | write tables, charts and pages | [`report`] |
//! | start from a real cluster's files | [`import`] |

// CI denies warnings, so this catches a dependency that nothing uses.
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod context;
pub mod experiment;
mod faults;
pub mod import;
mod metrics;
mod net;
pub mod report;
pub mod scenario;
pub mod scheduler;
pub mod sim;
mod storm;
mod throughput;
pub mod world;

// Public only so that the binary can call its `main`.
#[doc(hidden)]
#[allow(rustdoc::invalid_html_tags, reason = "its doc comments are help text")]
pub mod cli;

// Public only so that the conformance tests can drive them.
#[doc(hidden)]
pub mod twister2;
#[doc(hidden)]
pub mod zookeeper;

// Only the binary uses the allocator, but a package has one list of dependencies.
use mimalloc as _;
#[doc(no_inline)]
pub use {
    experiment::{Experiment, Results, Seeds},
    scenario::{Scenario, Setup},
    scheduler::{Reporter, Round, Strategy},
    sim::{Event, Observation, Observer, Span, Time},
    world::{Metric, Outcome, Simulation},
};

//! What `run` found: in words, tables, JSON and CSV.

mod guesses;
mod jobs;
mod json;
mod notes;
mod rows;
mod tables;
mod terminal;
mod verdict;

pub use jobs::jobs_table;
pub use json::run_json;
pub use notes::notes;
pub(super) use notes::{censoring_notes, untested_note};
pub use rows::{jobs_csv, nodes_csv, runs_csv};
pub use tables::{Table, tables, varied_table};
pub use terminal::{run_summary, run_text};
pub use verdict::verdict;

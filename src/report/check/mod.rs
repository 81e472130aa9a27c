//! What `check` found: in words, and in each format that CI reads.

mod json;
mod junit;
mod lines;
mod markdown;
mod terminal;

pub use json::check_json;
pub use junit::check_junit;
pub(super) use lines::CHANGED;
pub use lines::{CheckLine, Status, changed_settings, check_headline, check_lines, check_summary};
use lines::{check_notes, check_tally};
pub use markdown::check_markdown;
pub use terminal::check_text;

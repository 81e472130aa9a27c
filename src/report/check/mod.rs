//! What `check` found: in words, and in each format that CI reads.

mod findings;
mod json;
mod junit;
mod markdown;
mod terminal;

pub(super) use findings::CHANGED;
pub use findings::{
    CheckLine, Status, changed_settings, check_headline, check_lines, check_summary,
};
pub use json::check_json;
pub use junit::check_junit;
pub use markdown::check_markdown;
pub use terminal::check_text;

//! Replays recordings of the real systems through the code that the simulator runs.
//!
//! They are read from `tests/recordings/`, or from the tree that `FLAPSIM_RECORDINGS` names.

mod job_repairs;
mod lab;
mod resource_aware;
mod storm;
mod twister2;
mod znodes;

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

/// The cases of one JSON Lines file. A file that is missing, damaged or empty fails the test.
pub fn cases<T: DeserializeOwned>(relative_path: &str) -> Vec<T> {
    let root = std::env::var_os("FLAPSIM_RECORDINGS").map_or_else(
        || Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings"),
        PathBuf::from,
    );
    let path = root.join(relative_path);
    let name = path.display();
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{name}: {error}"));
    let cases: Vec<T> = serde_json::Deserializer::from_str(&text)
        .into_iter()
        .map(|case| case.unwrap_or_else(|error| panic!("{name}: {error}")))
        .collect();
    assert!(!cases.is_empty(), "{name} has no cases");
    cases
}

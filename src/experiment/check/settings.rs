//! An arm's settings as flat keys, and how they changed since the baseline.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};
use serde::Serialize;
use serde_json::Value;

use crate::scenario::{Gate, Setup};

/// The keys that say how hard the test is, as opposed to what is being tested.
const TEST_KEYS: [&str; 4] = ["duration", "faults", "actions", "stable_for"];

/// The keys of a job that decide whether the job is running when the faults come.
const JOB_TEST_KEYS: [&str; 3] = ["submit_at", "kill_at", "work"];

/// The keys of a job that decide how much a bad link slows it.
const LOAD_KEYS: [&str; 4] = ["traffic", "jar", "tuple_size", "shuffle"];

pub(super) type Settings = BTreeMap<String, Value>;

/// A setting that differs from the baseline's. Times are in seconds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ChangedSetting {
    /// The arm in which the setting differs.
    pub arm: String,
    /// The key, such as `blacklist.tolerance_count`.
    pub key: String,
    /// The value in the baseline; null if there was none.
    pub before: Value,
    /// The value now; null if there is none.
    pub after: Value,
}

impl ChangedSetting {
    pub(super) fn changes_the_test(&self) -> bool {
        match self.key.split('.').collect_vec()[..] {
            // A job may be added, but not removed.
            ["jobs", _, "name"] => self.after.is_null(),
            // These keys also come and go with a job or its protocol.
            ["jobs", _, key] if key == "weight" || LOAD_KEYS.contains(&key) => {
                !self.before.is_null() && !self.after.is_null()
            }
            ["jobs", _, key] => JOB_TEST_KEYS.contains(&key),
            [block, ..] => TEST_KEYS.contains(&block),
            [] => false,
        }
    }
}

pub(super) fn of(setup: &Setup, gate: &Gate) -> Settings {
    let mut tree = serde_json::json!(setup);
    tree["gate"] = serde_json::json!(gate);
    let mut settings = Settings::new();
    flatten("", tree, &mut settings);
    settings
}

fn flatten(path: &str, value: Value, settings: &mut Settings) {
    let join = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match value {
        // An unset key equals a missing one, so that keys of later releases change nothing.
        Value::Null => {}
        Value::Object(entries) => {
            entries.into_iter().for_each(|(key, value)| flatten(&join(&key), value, settings));
        }
        Value::Array(items) if items.iter().all(Value::is_object) => {
            for (index, item) in items.into_iter().enumerate() {
                flatten(&join(&index.to_string()), item, settings);
            }
        }
        value => drop(settings.insert(path.to_owned(), value)),
    }
}

pub(super) fn changes(arm: &str, before: &Settings, after: &Settings) -> Vec<ChangedSetting> {
    let pairs = before.iter().merge_join_by(after, |old, new| old.0.cmp(new.0));
    let changed = pairs.filter_map(|pair| {
        let (key, before, after) = match pair {
            EitherOrBoth::Both((key, before), (_, after)) => (key, before, after),
            EitherOrBoth::Left((key, before)) => (key, before, &Value::Null),
            EitherOrBoth::Right((key, after)) => (key, &Value::Null, after),
        };
        (!is_same(before, after)).then(|| ChangedSetting {
            arm: arm.to_owned(),
            key: key.clone(),
            before: before.clone(),
            after: after.clone(),
        })
    });
    changed.collect()
}

/// A tool that reformats the baseline may write `30.0` as `30`.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) => one.as_f64() == other.as_f64(),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(a, b)| is_same(a, b))
        }
        _ => one == other,
    }
}

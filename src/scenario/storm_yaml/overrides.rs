//! Overrides under Storm's own key names.

use serde_json::Value as Json;

use super::keys::{KEYS, Key, Kind};
use super::spelling::near_miss;
use crate::scenario::file::ARM_KEYS;
use crate::scenario::quoted;
use crate::scenario::suggest::{closest, edits_within};
use crate::scenario::tree::Value;

/// What the keys of Storm's defaults.yaml start with, where no scenario key does.
const PREFIXES: [&str; 11] = [
    "storm",
    "nimbus",
    "supervisor",
    "worker",
    "task",
    "executor",
    "resource",
    "pacemaker",
    "ui",
    "logviewer",
    "drpc",
];

/// The key of Storm's that an override names, or why it cannot be set. `None` for a scenario's key.
pub(crate) fn key_to_override(name: &str) -> Option<Result<&'static Key, String>> {
    let settable = || KEYS.iter().filter(|key| key.kind != Kind::Reporter);
    if let Some(key) = settable().find(|key| key.name.eq_ignore_ascii_case(name)) {
        return Some(Ok(key));
    }
    let lower = name.to_lowercase();
    let is_storms = match lower.split('.').collect::<Vec<_>>()[..] {
        ["blacklist", second, _, ..] => edits_within(2, second, "scheduler").is_some(),
        ["topology", _, _, ..] => true,
        [first, _, ..] if !ARM_KEYS.contains(&first) => {
            PREFIXES.contains(&first) || near_miss(name).is_some()
        }
        _ => false,
    };
    is_storms.then(|| {
        let near = near_miss(name).filter(|key| key.kind != Kind::Reporter).map(|key| key.name);
        let fix = match near.or_else(|| closest(name, settable().map(|key| key.name))) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "leave it out (docs/import.md lists those that are)".to_owned(),
        };
        Err(format!("{} is not among Storm's keys that are simulated; {fix}", quoted(name)))
    })
}

/// An override's value as Storm reads it, and as a scenario spells it. Null restores the default.
pub(crate) fn read_override(key: &Key, value: &Value) -> Result<(Json, Value), String> {
    let read = if *value == Value::Null { Json::Null } else { key.read(value)? };
    if key.kind == Kind::Ports && read == 0 {
        return Err("no supervisor would have a slot; list a port or more".to_owned());
    }
    let spelt = key.in_scenario(&read).unwrap_or(Value::Null);
    Ok((read, spelt))
}

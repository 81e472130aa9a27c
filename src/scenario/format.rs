//! Settings as a scenario file writes them: with units, where their JSON has bare numbers.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::file::FaultEntry;
use super::storm_yaml::{Key, blacklist_setting};
use super::{Blacklist, Fault, Setup, Share, StrategyName};
use crate::sim::Span;

/// Any block of settings.
pub fn block<T: Serialize + JsonSchema>(settings: &T) -> Value {
    let schema = schemars::schema_for!(T).to_value();
    let mut block = json!(settings);
    add_units(&mut block, &schema, &schema["$defs"]);
    block
}

/// A `blacklist` block, without the blocks of the strategies that it does not use.
pub fn blacklist_block(blacklist: &Blacklist) -> Value {
    let mut block = block(blacklist);
    let strategy = block["strategy"].clone();
    let entries = block.as_object_mut().expect("a block is a map");
    entries.retain(|key, value| !value.is_object() || strategy == *key);
    block
}

/// The value of a key such as `blacklist.damping.reuse`, if the blacklist's block has it. One of
/// Storm's keys has it in Storm's units.
pub fn blacklist_value(blacklist: &Blacklist, key: &str) -> Option<String> {
    if let Some(key) = Key::named(key) {
        return blacklist_setting(blacklist, key).as_ref().map(plain);
    }
    let root = json!({ "blacklist": blacklist_block(blacklist) });
    key.split('.').try_fold(&root, |block, part| block.get(part)).map(plain)
}

/// Whether a key such as `blacklist.damping.reuse` can make a difference under a strategy.
pub fn applies_to(strategy: StrategyName, key: &str) -> bool {
    match key.split('.').nth(1).unwrap_or_default().to_lowercase().as_str() {
        "strategy" => true,
        "tolerance_time" | "tolerance_count" | "resume_time" => strategy.is_storm(),
        name => serde_json::from_value(name.into())
            .map_or(strategy != StrategyName::None, |owner: StrategyName| owner == strategy),
    }
}

/// A value as it is typed: text has no quotes.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// An entry of `faults`, in flow style and without the keys that are unset.
pub fn fault_entry(fault: &Fault, setup: &Setup) -> String {
    let schema = schemars::schema_for!(FaultEntry).to_value();
    let mut entry = super::json::fault(fault, setup);
    add_units(&mut entry, &schema, &schema["$defs"]);
    flow(&entry)
}

fn flow(map: &Value) -> String {
    let entries = map.as_object().into_iter().flatten();
    let set = entries.filter(|(_, value)| !value.is_null() && **value != false);
    let mut spelt = set.map(|(key, value)| match (key.as_str(), value) {
        (_, Value::Object(_)) => format!("{key}: {}", flow(value)),
        // A name stays in quotes, whatever it holds.
        ("job", _) => format!("{key}: {value}"),
        _ => format!("{key}: {}", plain(value)),
    });
    format!("{{ {} }}", spelt.join(", "))
}

/// Only the schema can tell times, shares and counts apart.
fn add_units(value: &mut Value, schema: &Value, types: &Value) {
    let reference = schema["$ref"].as_str().or(schema["anyOf"][0]["$ref"].as_str());
    let kind = reference.and_then(|path| path.rsplit('/').next());
    let with_unit = |number: &Value| match kind? {
        "Duration" | "DurationOrNever" | "DurationRange" => {
            Some(Span::from_seconds(number.as_f64()?).to_string())
        }
        "Share" | "ShareRange" => Some(Share(number.as_f64()?).to_string()),
        _ => None,
    };
    let ends = value.as_array().map_or(std::slice::from_ref(&*value), Vec::as_slice);
    if let Some(ends) =
        ends.iter().map(with_unit).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())
    {
        *value = json!(ends.join(".."));
    } else if let Value::Object(entries) = value {
        let schema = kind.map_or(schema, |kind| &types[kind]);
        for (key, entry) in entries {
            add_units(entry, &schema["properties"][key], types);
        }
    }
}

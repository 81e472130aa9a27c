//! Settings read back from the flat keys that a baseline stores, such as `jobs.0.workers`.
//!
//! They are read as a scenario file is, so a key that they lack takes its default.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value as Json;

use super::decode::decode;
use super::file::File;
use super::resolve::{self, Checker};
use super::tree::{Origin, Tree, Value};
use super::{Gate, Scenario, Setup};
use crate::sim::Span;

impl Setup {
    /// The setup and the gate whose JSON has these keys, or else the first thing wrong with them.
    pub(crate) fn from_stored(settings: &BTreeMap<String, Json>) -> Result<(Self, Gate), String> {
        let schema = Scenario::schema();
        let entries = settings.iter().map(|(key, value)| (key.as_str(), value)).collect();
        let mut tree = nested(entries, &schema, &schema["$defs"]);
        // The JSON has all three sizes of a generated cluster, and a file may give only two.
        tree.remove(&["cluster", "racks"]);

        let mut pending = Vec::new();
        let read = decode::<File>(&tree, &mut pending).map(|file| {
            let mut checker = Checker::new(&tree, true, &mut pending);
            let hosts = resolve::hosts(&file, &mut checker);
            (resolve::setup(&file, hosts.as_ref(), &mut checker), file.gate)
        });
        let Some(first) = pending.first() else {
            return Ok(read.expect("a tree without diagnostics is decoded"));
        };
        // The advice after the cause is for those who write scenarios.
        let cause = first.message.split("; ").next().unwrap_or_default();
        Err(format!("`{}`: {cause}", first.path.join(".")))
    }
}

/// The value that `schema` describes, from the entries below it. Their keys start from there.
fn nested(entries: Vec<(&str, &Json)>, schema: &Json, types: &Json) -> Tree {
    let reference = schema["$ref"].as_str().or(schema["anyOf"][0]["$ref"].as_str());
    let kind = reference.and_then(|path| path.rsplit('/').next());
    if let [("", value)] = entries[..] {
        return spelt(value, kind.unwrap_or_default());
    }
    let schema = kind.map_or(schema, |kind| &types[kind]);
    let mut children = BTreeMap::<_, Vec<_>>::new();
    // Nothing is read below an unknown key, which bounds the depth.
    for (key, value) in entries.into_iter().filter(|_| !schema.is_null()) {
        let (first, rest) = key.split_once('.').unwrap_or((key, ""));
        children.entry((first.parse::<usize>().ok(), first)).or_default().push((rest, value));
    }
    let value = if let Some(item) = schema.get("items") {
        Value::List(Arc::new(children.into_values().map(|it| nested(it, item, types)).collect()))
    } else {
        let entry = |((_, key), below): ((_, &str), _)| {
            (key.to_owned(), nested(below, &schema["properties"][key], types))
        };
        Value::Map(Arc::new(children.into_iter().map(entry).collect()))
    };
    Tree { value, origin: Origin::Unknown }
}

/// A value as a file spells it. `kind` is the name of its type in the schema.
fn spelt(json: &Json, kind: &str) -> Tree {
    let value = match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::String(text) => Value::Text(text.clone()),
        Json::Array(ends) if kind.ends_with("Range") => {
            Value::Text(ends.iter().map(|end| with_unit(end, kind)).join(".."))
        }
        Json::Array(items) => {
            Value::List(Arc::new(items.iter().map(|item| spelt(item, kind)).collect()))
        }
        Json::Number(_) | Json::Object(_) => Value::Text(with_unit(json, kind)),
    };
    Tree { value, origin: Origin::Unknown }
}

/// Text that reads back as exactly this number.
fn with_unit(json: &Json, kind: &str) -> String {
    match (json.as_f64(), kind) {
        (Some(seconds), "Duration" | "DurationRange" | "DurationOrNever") => {
            Span::from_seconds(seconds).to_string()
        }
        (Some(share), "Share" | "ShareRange") => format!("{}%", share * 100.0),
        (Some(bytes), "Size") => format!("{bytes}B"),
        (Some(bytes), "Rate") => format!("{bytes}B/s"),
        (Some(number), _) => number.to_string(),
        (None, _) => json.to_string(),
    }
}

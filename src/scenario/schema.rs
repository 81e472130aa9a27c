//! The JSON Schema of a scenario file.

use serde_json::{Map, Value, json};

use super::Scenario;
use super::file::{ARM_KEYS, File};
use crate::sim::Span;

impl Scenario {
    /// The JSON Schema of a scenario file, with a description of every key.
    pub fn schema() -> Value {
        let mut schema = schemars::schema_for!(File).to_value();
        format_defaults(&mut schema);
        let arm_key =
            |key: &str| (key.to_owned(), json!({ "$ref": format!("#/properties/{key}") }));
        schema["properties"]["arms"]["additionalProperties"] = json!({
            "type": ["object", "null"],
            "properties": Map::from_iter(ARM_KEYS.map(arm_key)),
            "additionalProperties": false,
        });
        schema
    }
}

/// Durations serialise as seconds, but an editor offers a default as something to type.
fn format_defaults(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    let is_duration =
        keywords.get("$ref").and_then(Value::as_str).is_some_and(|kind| kind.contains("Duration"));
    match keywords.get_mut("default") {
        Some(Value::Object(_) | Value::Null) => drop(keywords.shift_remove("default")),
        Some(default) if is_duration && default.is_number() => {
            *default = json!(Span::from_seconds(default.as_f64().unwrap_or_default()).to_string());
        }
        _ => {}
    }
    keywords.values_mut().for_each(format_defaults);
}

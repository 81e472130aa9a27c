//! Changes to a scenario from the command line.

use std::fmt;
use std::str::FromStr;

use serde_json::Value as Json;

use super::error::quoted;
use super::storm_yaml::{Key, key_to_override, read_override};
use super::tree::{Origin, Tree, Value};
use super::{limits, yaml};

/// One `KEY=VALUE`, such as `blacklist.tolerance_count=2` or `faults.0.loss=40%`.
///
/// The key's parts are joined by dots. A list's entries go by number, from 0, or by name. The value
/// is YAML, and `null` restores a key's default. One of Storm's keys can stand for a scenario's, with
/// Storm's own units: `storm.zookeeper.session.timeout=10000`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    key: String,
    value: String,
}

/// What an override does.
pub(super) struct Change<'a> {
    /// The arm that it is for, if it changes a key inside one.
    pub arm: Option<&'a str>,
    /// The scenario's key within that arm. It is empty if no setting changes.
    pub path: Vec<&'a str>,
    pub value: Value,
    /// Storm's key and the value as Storm reads it, if the override is in those terms.
    pub storm: Option<(&'static Key, Json)>,
}

/// An override's key, with a scenario's name in place of Storm's.
pub(crate) fn scenario_key(key: &str) -> String {
    let (_, name) = split_arm(key);
    let target = Key::named(name).and_then(|key| key.target).unwrap_or(name);
    format!("{}{target}", &key[..key.len() - name.len()])
}

/// The arm that an override's key is inside, if any, and the rest of the key.
pub(super) fn split_arm(key: &str) -> (Option<&str>, &str) {
    match key.splitn(3, '.').collect::<Vec<_>>()[..] {
        [arms, name, rest] if arms.eq_ignore_ascii_case("arms") => (Some(name), rest),
        _ => (None, key),
    }
}

impl Override {
    /// The part before the `=`.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The part after the `=`.
    pub fn value(&self) -> &str {
        &self.value
    }

    /// What it does, or what is wrong with it in Storm's terms.
    pub(super) fn change(&self, origin: Origin) -> Result<Change<'_>, String> {
        let ((arm, name), value) = (split_arm(&self.key), self.tree(origin).value);
        let Some(key) = key_to_override(name).transpose()? else {
            return Ok(Change { arm, path: name.split('.').collect(), value, storm: None });
        };
        let (read, value) = read_override(key, &value)?;
        // The scenario's own setting stands in for a value that is not simulated.
        let target = key.target.filter(|_| read.is_null() || value != Value::Null);
        let path = target.iter().flat_map(|target| target.split('.')).collect();
        Ok(Change { arm, path, value, storm: Some((key, read)) })
    }

    /// The value, or the text as it stands if it is not YAML.
    pub(super) fn tree(&self, origin: Origin) -> Tree {
        yaml::parse(&self.value, Some(origin))
            .unwrap_or_else(|_| Tree { value: Value::Text(self.value.clone()), origin })
    }
}

impl FromStr for Override {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').unwrap_or_default();
        let key = key.trim().replace('[', ".").replace(']', "");
        let change = Self { key, value: value.trim().to_owned() };
        let path: Vec<_> = change.key.split('.').collect();
        if change.value.is_empty() || path.contains(&"") || path.len() > limits::NESTING {
            let text = quoted(text);
            return Err(format!(
                "{text} is not KEY=VALUE; write one such as blacklist.tolerance_count=2"
            ));
        }
        Ok(change)
    }
}

impl fmt::Display for Override {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}={}", self.key, self.value)
    }
}

//! Files that hold Storm's settings under some key, as a ConfigMap or Helm values do.

use super::spelling::near_miss_in;
use crate::scenario::tree::{Tree, Value};
use crate::scenario::{Diagnostic, Lines, quoted, yaml};

/// The first words of Storm's keys.
#[rustfmt::skip]
const PREFIXES: [&str; 21] = [
    "blacklist", "client", "dev", "drpc", "executor", "java", "logs", "logviewer", "nimbus", "num",
    "pacemaker", "resource", "resources", "scheduler", "storm", "supervisor", "task", "topology",
    "transactional", "ui", "worker",
];

/// Whether `name` could be one of Storm's keys, simulated or not.
pub(super) fn is_storm_key(name: &str) -> bool {
    !is_file_name(name)
        && is_plain(name)
        && name.split_once('.').is_some_and(|(first, _)| PREFIXES.contains(&first))
}

/// Whether a name can be shown, as no value has slipped into it.
pub(super) fn is_plain(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || " ._-".contains(c))
}

fn is_file_name(name: &str) -> bool {
    name.split('.').skip(1).any(|part| ["yaml", "yml"].contains(&part))
}

/// Names the key that holds Storm's settings, if they are not at the top level.
pub(super) fn holder(
    label: &str,
    tree: &Tree,
    line: impl Fn(&Tree) -> Option<usize>,
) -> Option<Diagnostic> {
    let (path, inner) = find(tree)?;
    let message = format!(
        "Storm's settings are under {}, where they are not read; save them as a file of their own, or copy the storm.yaml of a running Nimbus",
        quoted(&path)
    );
    Some(Diagnostic::new(label, line(inner), message))
}

/// Like [`holder`], for a text of several documents, as `helm template` prints.
pub(super) fn holder_among_documents(label: &str, text: &str, lines: &Lines) -> Option<Diagnostic> {
    let mut start = 0;
    text.split("\n---").find_map(|document| {
        let before = lines.at(start) - 1;
        start += document.len() + "\n---".len();
        let (tree, own) = (yaml::parse(document, None).ok()?, Lines::of(document));
        holder(label, &tree, |inner| Some(before + own.of_origin(inner.origin)?))
    })
}

fn find(tree: &Tree) -> Option<(String, &Tree)> {
    let children: Vec<_> = match &tree.value {
        Value::List(items) => items.iter().zip(0..).map(|(it, at)| (at.to_string(), it)).collect(),
        _ => tree.entries().iter().map(|(name, value)| (name.clone(), value)).collect(),
    };
    children.into_iter().filter(|(name, _)| !is_storm_key(name)).find_map(|(name, child)| {
        let name = if is_plain(&name) { name } else { "?".to_owned() };
        // A Secret's value is encoded, so only its name shows what it is.
        let is_named = name.starts_with("storm") && is_file_name(&name);
        // In `nimbus: { task.timeout.secs: 9 }`, one key is split in two.
        if is_named || (has_settings(child) && near_miss_in(&name, child).is_none()) {
            return Some((name, child));
        }
        find(child).map(|(path, inner)| (format!("{name}.{path}"), inner))
    })
}

/// Whether a map has a setting, or a text has one as `key: value` or `key=value`.
fn has_settings(tree: &Tree) -> bool {
    let Some(text) = tree.text() else {
        return tree.entries().iter().any(|(name, _)| is_storm_key(name));
    };
    let before_values =
        text.split_inclusive([':', '=']).filter_map(|it| it.strip_suffix([':', '=']));
    let mut names = before_values.filter_map(|it| it.split_whitespace().next_back());
    // One key that is not simulated could be a host with its port, as in `nimbus.example.org:6627`.
    names.any(|name| super::Key::named(name.trim_matches(['"', '\'', '{'])).is_some())
}

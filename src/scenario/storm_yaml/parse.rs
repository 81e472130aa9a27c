//! From text to settings, unless the file wraps them or is a template that was never rendered.

use super::KEYS;
use super::template::{bare, has_markup, has_placeholder, spoils};
use super::wrapper::{holder, holder_among_documents, is_storm_key};
use crate::scenario::tree::{Tree, Value};
use crate::scenario::{Diagnostic, Lines, yaml};

const TEMPLATE: &str =
    "this is an unrendered template; render it, or copy the storm.yaml of a running Nimbus";

pub(super) fn parse(label: &str, text: &str, lines: &Lines) -> Result<Tree, Diagnostic> {
    let template = |line| Diagnostic::new(label, line, TEMPLATE);
    let tree = yaml::parse(text, None).map_err(|error| {
        holder_among_documents(label, text, lines)
            .or_else(|| text.lines().position(spoils).map(|index| template(Some(index + 1))))
            .unwrap_or_else(|| Diagnostic::new(label, error.line, error.message))
    })?;
    if !tree.entries().iter().any(|(name, _)| is_storm_key(name))
        && let Some(wrapped) = holder(label, &tree, |it| lines.of_origin(it.origin))
    {
        return Err(wrapped);
    }
    let bare_lines: Vec<_> = text.lines().map(bare).collect();
    let has_bare_markup = bare_lines.iter().any(|line| has_markup(line));
    for (name, entry) in tree.entries() {
        // Storm's own files use `%ID%` and `${storm.home}`, but not in the keys that we read.
        let tracked = KEYS.iter().any(|key| key.name == name);
        // A quoted password may hold anything.
        let is_marked = |text: &str| {
            (has_markup(text) && (tracked || has_bare_markup || text == yaml::COMPLEX_KEY))
                || (tracked
                    && (text.contains(['%', '@'])
                        || text.starts_with('$')
                        || has_placeholder(text)))
        };
        // YAML takes some placeholders for a comment, a map or a list.
        let line = lines.of_origin(entry.origin);
        let own_line = line.filter(|_| tracked).and_then(|line| bare_lines.get(line - 1));
        let is_disguised =
            own_line.is_some_and(|own| own.trim_start().starts_with(name) && has_placeholder(own));
        if has_markup(name) || has_placeholder(name) || is_disguised || holds(entry, &is_marked) {
            return Err(template(line));
        }
    }
    match &tree.value {
        Value::Map(_) | Value::Null => Ok(tree),
        _ if text.lines().any(spoils) => Err(template(None)),
        _ => Err(Diagnostic::new(
            label,
            None,
            "not a storm.yaml; write each setting as `key: value`, with a space after the colon",
        )),
    }
}

pub(super) fn holds(tree: &Tree, is_marked: &impl Fn(&str) -> bool) -> bool {
    match &tree.value {
        Value::Text(text) => is_marked(text),
        Value::List(items) => items.iter().any(|item| holds(item, is_marked)),
        _ => tree.entries().iter().any(|(key, value)| is_marked(key) || holds(value, is_marked)),
    }
}

//! From text to settings, unless the file is a template that was never rendered.

use super::KEYS;
use crate::scenario::tree::{Tree, Value};
use crate::scenario::{Diagnostic, Lines, yaml};

pub(super) fn parse(label: &str, text: &str, lines: &Lines) -> Result<Tree, Diagnostic> {
    let template = |line| {
        Diagnostic::new(
            label,
            line,
            "this is an unrendered template; render it, or copy the storm.yaml of a running Nimbus",
        )
    };
    let tree = yaml::parse(text, None).map_err(|error| {
        let is_marked = |line: &str| !line.trim_start().starts_with('#') && has_markup(line);
        match text.lines().position(is_marked) {
            Some(index) => template(Some(index + 1)),
            None => Diagnostic::new(label, error.line, error.message),
        }
    })?;
    let has_bare_markup = text.lines().any(|line| has_markup(&outside_quotes(line)));
    for (name, entry) in tree.entries() {
        // Storm's own files use `%ID%` and `${storm.home}`, but not in the keys that we read.
        let tracked = KEYS.iter().any(|key| key.name == name);
        // A quoted password may hold anything.
        let is_marked = |text: &str| {
            (has_markup(text) && (tracked || has_bare_markup || text == yaml::COMPLEX_KEY))
                || (tracked
                    && (text.contains(['%', '@']) || text.starts_with('$') || text.contains("${")))
        };
        if has_markup(name) || holds(entry, &is_marked) {
            return Err(template(lines.of_origin(entry.origin)));
        }
    }
    match tree.value {
        Value::Map(_) | Value::Null => Ok(tree),
        _ => Err(Diagnostic::new(
            label,
            None,
            "not a storm.yaml; write each setting as `key: value`, with a space after the colon",
        )),
    }
}

/// Whether `text` holds a tag of Jinja, Go or ERB templates.
fn has_markup(text: &str) -> bool {
    let encloses = |(open, close): (&str, &str)| {
        text.split_once(open).is_some_and(|(_, rest)| rest.contains(close))
    };
    text == yaml::COMPLEX_KEY
        || [("{{", "}}"), ("{%", "%}"), ("<%", "%>")].into_iter().any(encloses)
}

/// A line without its quoted parts and its comment.
fn outside_quotes(line: &str) -> String {
    let (mut outside, mut quote, mut characters) = (String::new(), None, line.chars());
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None, '#') if outside.chars().next_back().is_none_or(char::is_whitespace) => break,
            (None, '"' | '\'') => quote = Some(character),
            (None, _) => outside.push(character),
            (Some('"'), '\\') => _ = characters.next(),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    outside
}

fn holds(tree: &Tree, is_marked: &impl Fn(&str) -> bool) -> bool {
    match &tree.value {
        Value::Text(text) => is_marked(text),
        Value::List(items) => items.iter().any(|item| holds(item, is_marked)),
        _ => tree.entries().iter().any(|(key, value)| is_marked(key) || holds(value, is_marked)),
    }
}

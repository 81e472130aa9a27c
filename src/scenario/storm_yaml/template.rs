//! The marks that a template has until it is rendered.

use crate::scenario::tree::Value;
use crate::scenario::yaml;

/// Whether `text` holds a tag of Jinja, Go, ERB, FreeMarker or Mako templates.
pub(super) fn has_markup(text: &str) -> bool {
    let encloses = |(open, close): (&str, &str)| {
        text.split_once(open).is_some_and(|(_, rest)| rest.contains(close))
    };
    text == yaml::COMPLEX_KEY
        || text.trim_start().starts_with("% ")
        || [("{{", "}}"), ("{%", "%}"), ("<%", "%>"), ("</#", ">")].into_iter().any(encloses)
}

/// Whether `text` holds a name for a tool to replace, such as `${PORT}`, `%port%` or `<PORT>`.
pub(super) fn has_placeholder(text: &str) -> bool {
    text.char_indices().any(|(at, _)| placeholder(&text[at..]).is_some())
}

/// Whether `text` is one placeholder. Storm's own, such as `${storm.home}`, have a dot.
pub(super) fn is_placeholder(text: &str) -> bool {
    placeholder(text).is_some_and(|length| length == text.len()) && !text.contains('.')
}

/// The length of the placeholder that `text` starts with.
fn placeholder(text: &str) -> Option<usize> {
    const LONGEST: usize = 100;
    #[rustfmt::skip]
    const MARKS: [(&str, &str); 13] = [
        ("${", "}"), ("$(", ")"), ("#{", "}"), ("%{", "}"), ("%(", ")"), ("{#", "#}"), ("{", "}"),
        ("[[", "]]"), ("((", "))"), ("<", ">"), ("%", "%"), ("@", "@"), ("__", "__"),
    ];
    let text = &text[..text.floor_char_boundary(LONGEST)];
    let enclosed = MARKS.into_iter().find_map(|(open, close)| {
        let (inner, _) = text.strip_prefix(open)?.split_once(close)?;
        let is_name = inner.trim_start_matches([' ', '.']).starts_with(char::is_alphabetic);
        // `{ gpu: 2 }` is a map, but `${PORT:-6700}` has a default.
        (is_name && (open == "${" || !inner.contains([':', ','])))
            .then_some(open.len() + inner.len() + close.len())
    });
    enclosed.or_else(|| {
        let name = text.strip_prefix('$')?;
        let rest = name.trim_start_matches(|c: char| c.is_ascii_uppercase() || c == '_');
        (name.len() > rest.len() + 1).then_some(text.len() - rest.len())
    })
}

/// Whether a line of a file that is not YAML shows it to be a template. Storm has placeholders of
/// its own, so one counts only if it spoils its line.
pub(super) fn spoils(line: &str) -> bool {
    let line = line.trim();
    let is_broken = || match yaml::parse(line, None) {
        Ok(tree) => matches!(tree.value, Value::Text(_)) && placeholder(line).is_some(),
        Err(_) => true,
    };
    !line.starts_with('#') && (has_markup(line) || (has_placeholder(&bare(line)) && is_broken()))
}

/// A line without its quoted parts and its comment. `#{name}` is a placeholder, and no comment.
pub(super) fn bare(line: &str) -> String {
    let (mut outside, mut quote, mut characters) = (String::new(), None, line.chars());
    while let Some(character) = characters.next() {
        let starts_word = outside.chars().next_back().is_none_or(char::is_whitespace);
        let is_value = || outside.trim_end().ends_with([':', '-']);
        match (quote, character) {
            (None, '#') if starts_word && !(characters.as_str().starts_with('{') && is_value()) => {
                break;
            }
            (None, '"' | '\'') => quote = Some(character),
            (None, _) => outside.push(character),
            (Some('"'), '\\') => _ = characters.next(),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    outside
}

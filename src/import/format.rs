//! How names, durations and comments are written in a scenario file.

use std::fmt::Display;
use std::path::Path;

use itertools::Itertools;

use crate::sim::Span;

/// Whether YAML would end a line at `character`, or refuse it.
fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

pub(super) fn comment(text: &str) -> String {
    format!("# {}", text.replace(is_unprintable, " ")).trim_end().to_owned() + "\n"
}

/// `text` as a YAML scalar that reads back as the same text, inside brackets too.
pub(super) fn scalar(text: &str) -> String {
    let is_word = ["null", "true", "false", "yes", "no", "on", "off"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(text));
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " ._-/".contains(c));
    if is_plain && !is_word {
        return text.to_owned();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if is_unprintable(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).join(""))
}

/// A length to the millisecond, in days and less: months and years are hard to check by eye.
pub(super) fn span(length: Span) -> String {
    const DAY: Span = Span::from_secs(86_400);
    let length = Span::from_millis((length.micros() + 500) / 1000);
    match (length / DAY, length - DAY * (length / DAY)) {
        (0, rest) => rest.to_string(),
        (days, Span::ZERO) => format!("{days}d"),
        (days, rest) => format!("{days}d {rest}"),
    }
}

/// A file's name without its folder, which would mean nothing on another machine.
pub(super) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Up to ten names, and how many more there are.
pub(super) fn some_of(names: impl IntoIterator<Item = impl Display>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(10).join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::sim::seeded_cases(256))]

        #[test]
        fn any_text_stays_text(text in prop_oneof![any::<String>(), "(?s).{0,8}", "[a-zN0-9 :#,.\\]~-]{0,5}", "null|No|1e3|0x1f|\u{85}|\u{2028}"]) {
            let yaml = format!("{}[{}]", comment(&text), scalar(&text));
            let read: serde_yaml::Value = serde_yaml::from_str(&yaml).unwrap();
            prop_assert_eq!(read, serde_yaml::Value::from(vec![text]));
        }

        #[test]
        fn a_length_reads_back(millis in 0..400_000_000_000_i64) {
            prop_assert_eq!(span(Span::from_millis(millis)).parse(), Ok(Span::from_millis(millis)));
        }
    }
}

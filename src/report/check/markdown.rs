//! Checks as a Markdown summary for a pull request.

use itertools::Itertools;

use super::{
    CHANGED, Status, changed_settings, check_lines, check_notes, check_summary, check_tally,
};
use crate::experiment::Checked;
use crate::report::text::printable;

/// The summary, with the scenarios that failed first.
pub fn check_markdown(checks: &[Checked]) -> String {
    let sections = checks.iter().sorted_by_key(|checked| checked.failures() == 0).map(section);
    format!("## flapsim check\n\n**{}**\n{}", check_summary(checks), sections.format(""))
}

fn section(checked: &Checked) -> String {
    let lines = check_lines(checked);
    let mut out = format!("\n### {}: {}\n\n", escape(&checked.scenario), check_tally(checked));
    if lines.is_empty() {
        return out;
    }
    out.extend(check_notes(checked).iter().map(|note| escape(note) + "\n\n"));
    out += "| result | check | figures |\n|---|---|---|\n";
    for line in &lines {
        let emphasis = if line.status == Status::Passed { "" } else { "**" };
        let (word, title, detail) = (line.status.word(), escape(&line.title), escape(&line.detail));
        out += &format!("| {emphasis}{word}{emphasis} | {title} | {detail} |\n");
    }
    let replays = lines.into_iter().filter_map(|line| line.replay).sorted().dedup();
    out + &verbatim(CHANGED, changed_settings(checked))
        + &verbatim("Replay the worst runs:", replays.collect())
}

/// An indented code block, which no line can close from within.
fn verbatim(title: &str, lines: Vec<String>) -> String {
    let block: String = lines.iter().map(|line| format!("    {}\n", printable(line))).collect();
    if block.is_empty() { block } else { format!("\n{title}\n\n{block}") }
}

/// Text that cannot start markup, HTML, a link, a mention or another table cell.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in
        printable(text).replace("://", ":\u{2060}//").replace("www.", "www\u{2060}.").chars()
    {
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // Forges find mentions and references after escapes are read; a word joiner stops them.
            '@' | '#' => escaped.extend([character, '\u{2060}']),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

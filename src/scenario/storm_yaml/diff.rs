//! From a scenario's settings back to lines of storm.yaml.

use std::fmt::Write;

use serde_json::{Value as Json, json};

use super::StormYaml;
use super::keys::{KEYS, Key};
use crate::scenario::{Blacklist, Scheduler, Timing, ZooKeeper};

/// Where new keys go: before the first key, whose indentation they must share, or else at the end.
/// `None` for a file in flow style, whose settings are not lines.
pub(super) fn insertion(
    text: &str,
    first_key: Option<usize>,
) -> Option<(usize, String, &'static str)> {
    let mut starts = text.lines().map(|line| line.trim_start_matches("---").trim());
    if starts
        .find(|it| !it.is_empty() && !it.starts_with(['#', '%']))
        .is_some_and(|it| it.starts_with('{'))
    {
        return None;
    }
    let first = first_key.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default();
    let indent = " ".repeat(first.len() - first.trim_start_matches(' ').len());
    let line = first_key.unwrap_or_else(|| 1 + text.matches('\n').count());
    Some((line, indent, if text.contains("\r\n") { "\r\n" } else { "\n" }))
}

/// Whether `line` is `key` with its value and nothing else, not even a comment.
pub(super) fn is_alone(line: &str, key: &Key, value: &Json) -> bool {
    let rest = line.trim().strip_prefix(key.name).and_then(|it| it.trim_start().strip_prefix(':'));
    rest.map(str::trim).is_some_and(|spelt| {
        (value.is_null() || !spelt.is_empty())
            && spelt.chars().all(|c| c.is_alphanumeric() || "._$:~\"'".contains(c))
    })
}

/// The settings that stock Storm can take, of a blacklist and of these keys of `timing`.
fn settings(blacklist: &Blacklist, timing: &Json) -> Vec<(&'static Key, Json)> {
    let blacklist = json!(blacklist);
    let value = |key: &'static Key| {
        let own = key.name_in("blacklist").map(|name| &blacklist[name]);
        Some((key, key.in_storm(own.or_else(|| timing.get(key.name_in("timing")?))?)?))
    };
    KEYS.iter().filter_map(value).collect()
}

fn stock() -> Vec<(&'static Key, Json)> {
    settings(&Blacklist::default(), &json!(Timing::default()))
}

/// What `blacklist` has for one of Storm's keys, in Storm's own units.
pub(crate) fn blacklist_setting(blacklist: &Blacklist, key: &Key) -> Option<Json> {
    settings(blacklist, &Json::Null)
        .into_iter()
        .find(|(own, _)| *own == key)
        .map(|(_, value)| value)
}

impl StormYaml {
    /// Those keys to which `other` gives another value, where a key that this file leaves out has
    /// its default. The cluster's sizes and the `topology` block are not compared.
    pub(crate) fn differences(&self, other: &Self) -> impl Iterator<Item = &'static str> {
        let stock = json!({
            "scheduler": Scheduler::Even,
            "blacklist": Blacklist::default(),
            "timing": Timing::default(),
            "zookeeper": ZooKeeper::default(),
        });
        let unsimulated: Vec<_> = other.approximated().map(|it| it.key).collect();
        let theirs = other.settings.iter().filter(|theirs| !theirs.value.is_null());
        theirs.filter_map(move |theirs| {
            let key = theirs.key;
            let own = self.settings.iter().find(|own| own.key == key && !own.value.is_null());
            let own = own.map(|own| &own.value);
            let differs = if unsimulated.contains(&key) {
                own != Some(&theirs.value)
            } else {
                let usual =
                    key.in_storm(key.target?.split('.').fold(&stock, |map, part| &map[part]));
                let usual = usual.filter(|usual| !usual.is_null())?;
                key.in_scenario(own.unwrap_or(&usual)) != key.in_scenario(&theirs.value)
            };
            differs.then_some(key.name)
        })
    }

    /// The lines of storm.yaml that give `blacklist`, as far as stock Storm can take it. The
    /// strategy and the send-failure switch are left out while they have their defaults.
    pub fn lines(blacklist: &Blacklist) -> Vec<String> {
        Self::lines_with(blacklist, &Json::Null)
    }

    /// The same, with these keys of `timing`, in seconds.
    pub(crate) fn lines_with(blacklist: &Blacklist, timing: &Json) -> Vec<String> {
        let stock = stock();
        let is_optional =
            |key: &Key| matches!(key.name_in("blacklist"), Some("strategy" | "send_failures"));
        let wanted = settings(blacklist, timing)
            .into_iter()
            .filter(|setting| !(is_optional(setting.0) && stock.contains(setting)));
        wanted.map(|(key, value)| format!("{}: {value}", key.name)).collect()
    }

    /// A unified diff that makes this file give `blacklist`; empty if it does already.
    ///
    /// It has no lines of context, as they could hold passwords. For the same reason there is none
    /// if a line to change holds more than its setting, or the file is in flow style. Apply it
    /// with `patch -p0`.
    pub fn diff(&self, blacklist: &Blacklist) -> Option<String> {
        self.diff_with(blacklist, &Json::Null, &[])
    }

    /// The same, with these keys of `timing`, in seconds, and these new lines.
    pub(crate) fn diff_with(
        &self,
        blacklist: &Blacklist,
        timing: &Json,
        added: &[String],
    ) -> Option<String> {
        let stock = stock();
        let (first_key, indent, ending) = self.insertion.as_ref()?;
        // Each edit is a line number, the line to remove there if any, and the line to add.
        let mut edits = Vec::new();
        for (key, value) in settings(blacklist, timing) {
            let current = self.settings.iter().find(|setting| setting.key == key);
            let unchanged =
                match current.filter(|setting| key.in_scenario(&setting.value).is_some()) {
                    Some(setting) => setting.value == value,
                    None => stock.contains(&(key, value.clone())),
                };
            let line = |value: &Json| format!("{indent}{}: {value}{ending}", key.name);
            match current {
                _ if unchanged => {}
                Some(old) => {
                    // A line that is indented further is in a block that the file merges in.
                    let is_level =
                        |text: &String| text.starts_with(&format!("{indent}{}", key.name));
                    edits.push((old.line?, Some(old.text.clone().filter(is_level)?), line(&value)));
                }
                None => edits.push((*first_key, None, line(&value))),
            }
        }
        edits
            .extend(added.iter().map(|line| (*first_key, None, format!("{indent}{line}{ending}"))));
        edits.sort_by_key(|(line, old, _)| (*line, old.is_some()));

        let mut hunks = String::new();
        let mut grown = 0;
        for edits in edits.chunk_by(|a, b| a.0 == b.0) {
            let line = edits[0].0;
            let removed: Vec<_> = edits.iter().filter_map(|(_, old, _)| old.as_deref()).collect();
            let old_start = if removed.is_empty() { line - 1 } else { line };
            let _ = writeln!(
                hunks,
                "@@ -{old_start},{} +{},{} @@",
                removed.len(),
                line + grown,
                edits.len()
            );
            for old in &removed {
                let unfinished =
                    if old.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
                let _ = write!(hunks, "-{old}{unfinished}");
            }
            hunks.extend(edits.iter().flat_map(|(_, _, new)| ["+", new]));
            grown += edits.len() - removed.len();
        }
        Some(if hunks.is_empty() {
            hunks
        } else {
            format!("--- {0}\n+++ {0}\n{hunks}", self.path.display())
        })
    }
}

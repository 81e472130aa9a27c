//! How to put a search's advice into effect.

use itertools::Itertools;
use serde_json::json;

use crate::experiment::tune::{Answer, Verdict};
use crate::report::text::printable;
use crate::scenario::format::{blacklist_block, plain};
use crate::scenario::{BadSlots, Blacklist, StormYaml, StrategyName};

/// The settings that stock Storm cannot take.
pub(super) fn beyond_storm(blacklist: &Blacklist) -> Vec<String> {
    let is_stock = blacklist.strategy.is_storm();
    let keys = [
        ("strategy", !is_stock),
        ("evict", blacklist.evict),
        ("bad_slots", blacklist.bad_slots == BadSlots::BanSlot),
    ];
    let block = blacklist_block(blacklist);
    let spelt = |(key, _): (&str, _)| format!("`{key}: {}`", plain(&block[key]));
    keys.into_iter().filter(|&(_, is_beyond)| is_beyond).map(spelt).collect()
}

pub(super) fn instructions(answer: &Answer, storm_yaml: Option<&StormYaml>) -> String {
    let (advised, beyond) = (&answer.challenger, beyond_storm(&answer.challenger));
    if answer.verdict != Verdict::Change {
        String::new()
    } else if advised.strategy == StrategyName::Oracle {
        "No real cluster can run this: the oracle sees the true faults, and is only a yardstick.\n"
            .to_owned()
    } else if !beyond.is_empty() {
        let block = serde_yaml::to_string(&json!({ "blacklist": blacklist_block(advised) }));
        format!(
            "Stock Storm cannot take this: {} needs a scheduler plug-in. In a scenario:\n\n{}",
            beyond.join(" with "),
            block.expect("a block is plain data")
        )
    } else {
        let lines = StormYaml::lines(advised).join("\n");
        let diff = storm_yaml.and_then(|file| file.diff(advised)).filter(|diff| !diff.is_empty());
        // Tabs and line endings stay as the file has them, or the patch would not apply.
        let shown = |line: &str| {
            let text = line.trim_end_matches(['\r', '\n']);
            text.split('\t').map(printable).join("\t") + &line[text.len()..]
        };
        let patch = |diff: String| diff.split_inclusive('\n').map(shown).join("");
        let diff = diff.map(|diff| format!("\nAs a patch:\n\n{}", patch(diff)));
        format!(
            "Stock Storm can take this. In storm.yaml:\n\n{lines}\n{}",
            diff.unwrap_or_default()
        )
    }
}

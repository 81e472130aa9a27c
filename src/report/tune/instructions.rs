//! How to put a search's advice into effect.

use itertools::Itertools;

use super::{health_check, steps};
use crate::experiment::tune::{Answer, Settings};
use crate::report::text::{self, printable};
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

fn health_check_lines(settings: &Settings, storm_yaml: Option<&StormYaml>) -> Vec<String> {
    settings.health_check.iter().flat_map(|_| health_check::storm_yaml_lines(storm_yaml)).collect()
}

/// `None` if stock Storm cannot take the settings.
pub(super) fn storm_yaml_lines(
    settings: &Settings,
    storm_yaml: Option<&StormYaml>,
) -> Option<Vec<String>> {
    let mut lines = StormYaml::lines_with(&settings.blacklist, &settings.timing());
    lines.extend(health_check_lines(settings, storm_yaml));
    beyond_storm(&settings.blacklist).is_empty().then_some(lines)
}

pub(super) fn patch(settings: &Settings, storm_yaml: Option<&StormYaml>) -> Option<String> {
    let file = storm_yaml.filter(|_| beyond_storm(&settings.blacklist).is_empty())?;
    file.diff_with(
        &settings.blacklist,
        &settings.timing(),
        &health_check_lines(settings, storm_yaml),
    )
}

/// Each step that changes anything, in full. Only the first has its patch, so that one can be cut out.
pub(super) fn instructions(answer: &Answer, storm_yaml: Option<&StormYaml>) -> String {
    let steps = answer.steps.iter().filter(|step| step.is_new).enumerate();
    let each = steps.map(|(index, step)| {
        let title = format!("Step {}, `{}`. ", step.name as usize + 1, steps::name(step));
        title + &of_step(answer, &step.settings, storm_yaml, index == 0)
    });
    each.collect_vec().join("\n")
}

fn of_step(
    answer: &Answer,
    settings: &Settings,
    storm_yaml: Option<&StormYaml>,
    shows_patch: bool,
) -> String {
    if settings.blacklist.strategy == StrategyName::Oracle {
        return "No real cluster can run this: the oracle sees the true faults, and is only a yardstick.\n".to_owned();
    }
    let mut out = match storm_yaml_lines(settings, storm_yaml) {
        Some(lines) => {
            format!("Stock Storm can take this. In storm.yaml:\n\n{}", text::lines(lines))
        }
        None => format!(
            "Stock Storm cannot take this: {} needs a scheduler plug-in. In a scenario:\n\n{}",
            beyond_storm(&settings.blacklist).join(" with "),
            serde_yaml::to_string(&settings.arm()).expect("an arm is plain data")
        ),
    };
    if let Some(session) = settings.timing()["worker_session"].as_f64() {
        out += &format!("\nTwister2's ZooKeeper session timeout is {}.\n", text::duration(session));
    }
    // Tabs and line endings stay as the file has them, or the patch would not apply.
    let shown = |line: &str| {
        let text = line.trim_end_matches(['\r', '\n']);
        text.split('\t').map(printable).join("\t") + &line[text.len()..]
    };
    if let Some(diff) = patch(settings, storm_yaml).filter(|diff| shows_patch && !diff.is_empty()) {
        out += &format!("\nAs a patch:\n\n{}", diff.split_inclusive('\n').map(shown).join(""));
    }
    if settings.health_check.is_some() {
        out += &format!("\n{}", health_check::installation(answer, storm_yaml));
    }
    out
}

//! Help with misspelt names.

use itertools::Itertools;

use super::limits;

/// The slips that turn one text into another, if there are at most `allowed`.
pub(super) fn edits_within(allowed: usize, from: &str, to: &str) -> Option<usize> {
    (from.chars().count().abs_diff(to.chars().count()) <= allowed)
        .then(|| strsim::osa_distance(from, to))
        .filter(|&edits| edits <= allowed)
}

/// The candidate that `word` is most likely a slip for, if any is near enough.
pub(super) fn closest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let word = word.chars().take(limits::NAME_LENGTH).collect::<String>().to_lowercase();
    let allowed = (word.len() / 3).clamp(1, 4);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let edits = edits_within(allowed, &word, &candidate);
        let part_of = |part: &str, whole: &str| part.len() >= 4 && whole.contains(part);
        let overlaps = part_of(&word, &candidate) || part_of(&candidate, &word);
        edits.or(overlaps.then_some(allowed + 1))
    };
    let near = candidates.into_iter().filter_map(|name| Some((distance(name)?, name)));
    near.min_by_key(|&(edits, _)| edits).map(|(_, name)| name)
}

/// The end of a message about the unknown name `word`: "did you mean `x`?" if a candidate is near,
/// and otherwise "use one of: x, y".
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 30;
    let candidates = candidates.into_iter().collect_vec();
    match closest(word, candidates.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if candidates.is_empty() => "there are none".to_owned(),
        None => {
            let more = if candidates.len() > SHOWN { ", ..." } else { "" };
            format!("use one of: {}{more}", candidates.iter().take(SHOWN).join(", "))
        }
    }
}

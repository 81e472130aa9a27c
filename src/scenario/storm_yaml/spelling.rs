//! Names that are nearly those of Storm's keys.

use std::sync::LazyLock;

use super::keys::{KEYS, Key};
use crate::scenario::suggest::edits_within;
use crate::scenario::tree::Tree;

/// Like [`near_miss`], for an entry of a storm.yaml.
pub(super) fn near_miss_in(name: &str, value: &Tree) -> Option<&'static Key> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    // Storm's keys are flat, so `blacklist: { scheduler: ... }` sets nothing.
    let mut inner = value.entries().iter();
    inner
        .find_map(|(inner, value)| near_miss_in(&format!("{name}.{inner}"), value))
        .or_else(|| near_miss(name))
}

const LONGEST_NAME: usize = 100;

/// The key that `name` was probably meant to be, although Storm would not know it.
pub(super) fn near_miss(name: &str) -> Option<&'static Key> {
    static SPELLINGS: LazyLock<[String; KEYS.len()]> =
        LazyLock::new(|| KEYS.map(|key| letters(key.name)));
    let given = letters(name.rsplit(' ').next().unwrap_or(name));
    let allowed = if given.starts_with("blacklist") { 10 } else { 2 };
    let distance = |known: &str| {
        let lacks_unit = known.strip_suffix("secs").is_some_and(|stem| given.starts_with(stem));
        if lacks_unit { Some(0) } else { edits_within(allowed, &given, known) }
    };
    let near =
        KEYS.iter().zip(&*SPELLINGS).filter_map(|(key, known)| Some((distance(known)?, key)));
    near.min_by_key(|&(edits, _)| edits).map(|(_, key)| key)
}

fn letters(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

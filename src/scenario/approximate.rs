//! The `approximate` list, which lets a scenario run with settings that are not simulated.

use itertools::Itertools;

use super::resolve::Checker;
use super::storm_yaml::{Key, Unsimulated};
use super::{Diagnostic, Setup, did_you_mean, quoted};

/// The listed keys, each once and as Storm spells it.
pub(super) fn resolve(listed: &[String], checker: &mut Checker<'_>) -> Vec<String> {
    let known = listed.iter().enumerate().filter_map(|(index, name)| {
        let key = Unsimulated::keys().find(|key| key.eq_ignore_ascii_case(name));
        if key.is_none() && !checker.is_full() {
            let fix = match Key::named(name) {
                Some(_) => "remove it".to_owned(),
                None => did_you_mean(name, Unsimulated::keys()),
            };
            let message = format!("{} is not a key that needs approximating; {fix}", quoted(name));
            checker.refuse(&format!("approximate.{index}"), message);
        }
        key
    });
    known.unique().map(str::to_owned).collect()
}

/// The errors and the warnings for setups, each with those of its settings that are not simulated.
pub(super) fn judge<'a>(
    listed: &[String],
    setups: impl Iterator<Item = (&'a Setup, Vec<Unsimulated>)>,
) -> (Vec<Diagnostic>, Vec<String>) {
    let used = setups.flat_map(|(setup, settings)| {
        settings.into_iter().filter(|it| it.is_used(setup.scheduler, setup.blacklist.strategy))
    });
    let (allowed, refused): (Vec<_>, Vec<_>) =
        used.partition(|it| listed.iter().any(|key| key == it.key.name));
    let needed = listed.iter().map(String::as_str).chain(refused.iter().map(|it| it.key.name));
    let needed = needed.unique().collect_vec();
    (
        refused.iter().map(|it| it.refusal(&needed)).collect(),
        allowed.iter().map(Unsimulated::warning).unique().collect(),
    )
}

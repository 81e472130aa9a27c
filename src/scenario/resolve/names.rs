//! The names of nodes, racks and jobs, and the ids that they stand for.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use super::Checker;
use crate::scenario::quoted;

/// `node-7`, for example.
pub fn generated_name(stem: &str, number: u32) -> String {
    let mut name = String::with_capacity(stem.len() + 8);
    name.push_str(stem);
    name.push('-');
    write!(name, "{number}").expect("a string takes any text");
    name
}

/// The position of `name` among the first `count` names that are generated from `stem`.
pub(super) fn generated_index(name: &str, stem: &str, count: usize) -> Option<u32> {
    let number: u32 = name.rsplit_once('-')?.1.parse().ok()?;
    ((1..=count).contains(&(number as usize))
        && name.eq_ignore_ascii_case(&generated_name(stem, number)))
    .then(|| number - 1)
}

/// The ids of each node or job, and of each entry with a `count`.
#[derive(Default)]
pub(super) struct Names(BTreeMap<String, Range<u32>>);

impl Names {
    /// Takes the entry at `key`, which stands for the `kind` with these ids, and gives their names.
    pub fn add(
        &mut self,
        name: &str,
        ids: Range<u32>,
        kind: &str,
        key: &str,
        checker: &mut Checker<'_>,
    ) -> Vec<String> {
        let copies = if ids.len() > 1 { ids.len() as u32 } else { 0 };
        let mut names: Vec<_> = (1..=copies).map(|copy| generated_name(name, copy)).collect();
        let singles = names.iter().map(String::as_str).zip(ids.clone().map(|id| id..id + 1));
        for (name, ids) in singles.chain([(name, ids)]) {
            if self.0.insert(name.to_owned(), ids).is_some() {
                let message = format!("two {kind} are named {}; rename one", quoted(name));
                checker.refuse(&format!("{key}.name"), message);
            }
        }
        names.extend((copies == 0).then(|| name.to_owned()));
        names
    }

    pub fn get(&self, name: &str) -> Option<Range<u32>> {
        self.0.get(name).cloned()
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

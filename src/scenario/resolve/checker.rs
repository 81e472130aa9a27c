//! Checks that any value may need, and the diagnostics that they give.

use crate::scenario::decode::PendingDiagnostic;
use crate::scenario::tree::{Origin, Tree};
use crate::scenario::{limits, quoted};
use crate::sim::Span;

/// Collects the diagnostics of one version of the file: its base, or an arm.
pub struct Checker<'a> {
    tree: &'a Tree,
    /// Whether `tree` is an arm's.
    in_arm: bool,
    pending: &'a mut Vec<PendingDiagnostic>,
    /// How many of the diagnostics are for values that could not be read, and so are now absent.
    unread: usize,
}

impl<'a> Checker<'a> {
    pub fn new(tree: &'a Tree, in_arm: bool, pending: &'a mut Vec<PendingDiagnostic>) -> Self {
        Self { tree, in_arm, unread: pending.len(), pending }
    }

    /// Whether anything at or under `key` could not be read.
    pub fn is_unread(&self, key: &str) -> bool {
        self.pending[..self.unread].iter().any(|finding| is_under(&finding.path, key))
    }

    /// Whether the value at `key` may come from an arm or an override, and not the file's top level.
    pub fn may_be_overridden(&self, key: &str) -> bool {
        let path: Vec<_> = key.split('.').collect();
        self.in_arm || matches!(self.tree.origin_of(&path), Origin::Override(_))
    }

    /// How many diagnostics there are so far.
    pub fn found(&self) -> usize {
        self.pending.len()
    }

    pub fn is_full(&self) -> bool {
        self.pending.len() >= limits::DIAGNOSTICS
    }

    /// Adds a diagnostic, unless it only follows from a value that could not be read.
    pub fn refuse(&mut self, key: &str, message: impl Into<String>) {
        if !self.is_full() && !self.is_unread(key) {
            let path: Vec<_> = key.split('.').map(str::to_owned).collect();
            let origin = self.tree.origin_of(&path);
            self.pending.push(PendingDiagnostic { path, origin, message: message.into() });
        }
    }

    /// Returns `value`, and reports that the entry at `key` lacks `field` if it is `None`.
    pub fn require<T>(
        &mut self,
        key: &str,
        field: &str,
        value: Option<T>,
        example: &str,
    ) -> Option<T> {
        if value.is_none() {
            self.refuse(key, format!("`{field}` is missing; add one such as `{field}: {example}`"));
        }
        value
    }

    /// Whether `count` is within `limit`; adds a diagnostic if not.
    pub fn within(&mut self, key: &str, count: u64, limit: u64, what: &str) -> bool {
        if count > limit {
            self.refuse(key, format!("{count} {what} are over the limit of {limit}; use fewer"));
        }
        count <= limit
    }

    /// Checks a count that must be from 1 to `limit`, and gives the nearest that is.
    pub fn count(&mut self, key: &str, count: u32, limit: u64, what: &str) -> u32 {
        if count == 0 {
            self.refuse(key, "must be at least 1");
        }
        if self.within(key, count.into(), limit, what) { count.max(1) } else { 1 }
    }

    pub fn period(&mut self, key: &str, period: Span) {
        if period < limits::SHORTEST_PERIOD {
            let least = limits::SHORTEST_PERIOD;
            self.refuse(key, format!("{period} is too short a period; write {least} or more"));
        }
    }

    pub fn name(&mut self, key: &str, name: &str) {
        if name.trim().is_empty() || name.contains(char::is_control) {
            self.refuse(key, format!("{} cannot be a name; write one line of text", quoted(name)));
        }
        self.within(key, name.chars().count() as u64, limits::NAME_LENGTH as u64, "characters");
    }
}

fn is_under(path: &[String], key: &str) -> bool {
    let mut path = path.iter();
    key.split('.').all(|part| path.next().is_some_and(|own| own.eq_ignore_ascii_case(part)))
}

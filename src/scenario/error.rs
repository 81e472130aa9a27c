//! What is wrong with a file that a user gave us.

use std::fmt::{self, Write};
use std::io;
use std::path::Path;

use itertools::Itertools;
use serde::Serialize;

use super::limits;

/// One error in a file or an override.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Diagnostic {
    /// The file, or the `KEY=VALUE` override, that holds the error.
    pub file: String,
    /// The line, counted from 1.
    pub line: Option<usize>,
    /// The key, such as `faults.0.loss`; empty if the error concerns the whole file.
    pub key: String,
    /// What is wrong, and how to fix it.
    pub message: String,
    #[serde(skip)]
    pub(crate) advice: Option<Advice>,
}

/// Marks a diagnostic that concerns an argument of the call, so that a front end can name that
/// argument in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Advice {
    /// The error is in an override.
    FixOverride,
    /// An override names an arm that another override could add.
    AddArm,
    /// A key that storm.yaml also sets can be overridden instead.
    UseOverride,
    /// The part of the log that was chosen is empty or too large.
    ChangeWindow,
    GiveDateOrder,
    GiveTimeUnit,
    CheckTimeUnit,
}

impl Diagnostic {
    pub(crate) fn new(file: &str, line: Option<usize>, message: impl Into<String>) -> Self {
        let (file, message) = (file.to_owned(), message.into());
        Self { file, line, key: String::new(), message, advice: None }
    }

    pub(crate) fn advising(self, advice: Advice) -> Self {
        Self { advice: Some(advice), ..self }
    }

    /// A diagnostic about a whole file.
    pub(crate) fn in_file(path: &Path, message: impl Into<String>) -> Self {
        Self::new(&path.display().to_string(), None, message)
    }

    pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Self {
        Self::in_file(path, format!("cannot be read: {error}"))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let key = if self.key.is_empty() { String::new() } else { format!("{}: ", self.key) };
        // The user's text must not steer a terminal.
        format!("{}{line}: {key}{}", self.file, self.message).chars().try_for_each(|c| {
            if c.is_control() { write!(out, "{}", c.escape_default()) } else { out.write_char(c) }
        })
    }
}

/// Every error found in a file, shown one to a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScenarioError {
    diagnostics: Vec<Diagnostic>,
}

impl ScenarioError {
    /// Fails if there are any diagnostics.
    pub(crate) fn check(mut diagnostics: Vec<Diagnostic>) -> Result<(), Self> {
        diagnostics.sort();
        diagnostics.dedup();
        diagnostics.truncate(limits::DIAGNOSTICS);
        if diagnostics.is_empty() { Ok(()) } else { Err(Self { diagnostics }) }
    }

    /// The diagnostics, by file and line.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

impl From<Diagnostic> for ScenarioError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostics: vec![diagnostic] }
    }
}

impl fmt::Display for ScenarioError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.diagnostics.iter().format("\n"))?;
        if self.diagnostics.len() == limits::DIAGNOSTICS {
            write!(out, "\nstopped after {} mistakes", limits::DIAGNOSTICS)?;
        }
        Ok(())
    }
}

impl std::error::Error for ScenarioError {}

/// A user's text in backticks, cut short if it is long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}

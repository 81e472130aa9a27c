//! Storm's own settings file.
//!
//! Such a file holds passwords, so only the values of [`KEYS`] ever leave this module.

mod diff;
mod keys;
mod parse;

use std::path::{Path, PathBuf};

pub(crate) use keys::KEYS;
use keys::Key;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use super::decode::PendingDiagnostic;
use super::text::{Lines, read_text};
use super::tree::{Origin, Tree, Value};
use super::{Diagnostic, ScenarioError, limits};

/// The settings in a storm.yaml that bear on a simulation.
///
/// It serialises as those that the file sets, under Storm's keys, with a list as its length.
#[derive(Clone, Debug)]
pub struct StormYaml {
    path: PathBuf,
    settings: Vec<Setting>,
    /// The line before which new keys can go, and their indentation and line ending.
    insertion: Option<(usize, String, &'static str)>,
    warnings: Vec<Diagnostic>,
}

#[derive(Clone, Debug)]
struct Setting {
    key: &'static Key,
    value: Json,
    line: Option<usize>,
    /// The line as it stands, if it holds nothing but this setting.
    text: Option<String>,
}

impl StormYaml {
    /// Reads a file as Storm does: the last of two equal keys wins, and unknown keys are ignored.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ScenarioError> {
        Self::from_text(&path, &read_text(path.as_ref())?)
    }

    /// Like [`Self::read`], with `path` only naming the text in messages.
    pub fn from_text(path: impl AsRef<Path>, text: &str) -> Result<Self, ScenarioError> {
        let label = path.as_ref().display().to_string();
        let lines = Lines::of(text);
        let tree = parse::parse(&label, text, &lines)?;
        let about = |key: &str, value: &Tree, message: String| Diagnostic {
            key: key.to_owned(),
            ..Diagnostic::new(&label, lines.of_origin(value.origin), message)
        };
        let (mut settings, mut diagnostics, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for key in &KEYS {
            let Some((_, entry)) = tree.entries().iter().rfind(|(name, _)| name == key.name) else {
                continue;
            };
            match key.read(&entry.value) {
                Ok(value) => {
                    warnings
                        .extend(key.caveat(&value).map(|caveat| about(key.name, entry, caveat)));
                    let line = lines.of_origin(entry.origin);
                    let whole = line.and_then(|line| text.split_inclusive('\n').nth(line - 1));
                    let alone = whole.filter(|whole| diff::is_alone(whole, key, &value));
                    settings.push(Setting { key, value, line, text: alone.map(str::to_owned) });
                }
                Err(wanted) => diagnostics.push(about(
                    key.name,
                    entry,
                    format!("Storm would reject this value; write {wanted}"),
                )),
            }
        }
        ScenarioError::check(diagnostics)?;
        let unknown =
            tree.entries().iter().filter(|(name, _)| KEYS.iter().all(|key| key.name != name));
        let near_misses = unknown.filter_map(|(name, entry)| {
            let meant = keys::near_miss(name, entry)?.name;
            let is_plain = name.chars().all(|c| c.is_alphanumeric() || " ._-".contains(c));
            Some(about(
                if is_plain { name } else { "" },
                entry,
                format!("Storm ignores this key; did you mean `{meant}`?"),
            ))
        });
        warnings.extend(near_misses.take(limits::DIAGNOSTICS));
        Ok(Self {
            path: path.as_ref().to_owned(),
            settings,
            insertion: diff::insertion(text, lines.of_origin(tree.origin)),
            warnings,
        })
    }

    /// The path that the file was read from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Keys that look misspelt, and settings that the simulator does not model.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.iter().map(Diagnostic::to_string).collect()
    }

    /// Drops the line numbers, for settings whose text the user has never seen.
    pub(crate) fn without_lines(mut self) -> Self {
        self.warnings.iter_mut().for_each(|warning| warning.line = None);
        self.settings.iter_mut().for_each(|setting| setting.line = None);
        self
    }

    /// The value that the file gives to one of Storm's keys, as a scenario spells it.
    pub(crate) fn scenario_value(&self, name: &str) -> Option<String> {
        let setting = self.settings.iter().find(|setting| setting.key.name == name)?;
        match setting.key.in_scenario(&setting.value)? {
            Value::Text(text) => Some(text),
            Value::Integer(number) => Some(number.to_string()),
            Value::Bool(flag) => Some(flag.to_string()),
            _ => None,
        }
    }

    /// Adds the settings to a scenario, which must not have them already.
    pub(super) fn lay_into(&self, scenario: &mut Tree, pending: &mut Vec<PendingDiagnostic>) {
        for (index, Setting { key, value, line, .. }) in self.settings.iter().enumerate() {
            let (Some(path), Some(value)) = (key.target, key.in_scenario(value)) else { continue };
            if let Some(inline) = scenario.get(&path).filter(|inline| inline.value != Value::Null) {
                let line = line.map(|line| format!(":{line}")).unwrap_or_default();
                let message = format!(
                    "{}{line} sets this too, as {}; remove it here, or override it in an arm",
                    self.path.display(),
                    key.name
                );
                pending.push(PendingDiagnostic {
                    path: path.map(str::to_owned).into(),
                    origin: inline.origin,
                    message,
                });
            }
            // A block that is not a map is reported when the scenario is read.
            let _ = scenario.set(&path, Tree { value, origin: Origin::StormYaml(index) });
        }
    }

    /// Moves a diagnostic to this file, if it is about a setting that a scenario copied from here.
    pub(crate) fn claim(&self, diagnostic: &Diagnostic) -> Option<Diagnostic> {
        let index = self.settings.iter().position(|Setting { key, value, .. }| {
            key.target.is_some_and(|path| path.join(".") == diagnostic.key)
                && key.in_scenario(value).is_some()
        })?;
        Some(self.diagnostic(index, diagnostic.message.clone()))
    }

    /// A diagnostic for the setting that [`Origin::StormYaml`] points to. `message` is `cause; fix`
    /// in a scenario's terms, and the fix is reworded for storm.yaml.
    pub(super) fn diagnostic(&self, index: usize, message: String) -> Diagnostic {
        let Setting { key, line, .. } = &self.settings[index];
        let cause = message.rsplit_once("; ").map_or(message.as_str(), |(cause, _)| cause);
        let message = key.remedy().map(|fix| format!("{cause}; {fix}")).unwrap_or(message);
        let located = Diagnostic::new(&self.path.display().to_string(), *line, message);
        Diagnostic { key: key.name.to_owned(), ..located }
    }
}

impl Serialize for StormYaml {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_map(self.settings.iter().map(|setting| (setting.key.name, &setting.value)))
    }
}

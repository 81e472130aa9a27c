//! A scenario's text, parsed once and loaded with any overrides.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::text::{Lines, check_size, read_text};
use super::tree::{Tree, Value};
use super::{Diagnostic, Override, Scenario, ScenarioError, StormYaml, load, yaml};

/// A parsed scenario file, from which scenarios are loaded.
#[derive(Clone, Debug)]
pub struct Source {
    pub(super) name: String,
    /// The file's name in diagnostics.
    pub(super) label: String,
    pub(super) lines: Lines,
    pub(super) tree: Tree,
    pub(super) storm_yaml: Result<Option<Arc<StormYaml>>, ScenarioError>,
    folder: PathBuf,
    text: String,
}

impl Source {
    /// Reads a file. The scenario takes the file's name, without its extension.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ScenarioError> {
        let path = path.as_ref();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let folder = path.parent().unwrap_or(path).to_owned();
        Self::parse(&name, path.display().to_string(), folder, read_text(path)?)
    }

    /// Takes a scenario's text. A `storm_yaml` in it is relative to the working directory.
    pub fn from_text(name: &str, text: &str) -> Result<Self, ScenarioError> {
        check_size(name, text.len())?;
        let text = text.trim_start_matches('\u{feff}').to_owned();
        Self::parse(name, name.to_owned(), PathBuf::new(), text)
    }

    fn parse(
        name: &str,
        label: String,
        folder: PathBuf,
        text: String,
    ) -> Result<Self, ScenarioError> {
        let tree = yaml::parse(&text, None)
            .map_err(|error| Diagnostic::new(&label, error.line, error.message))?;
        if !matches!(tree.value, Value::Map(_)) {
            let message = "not a scenario; it needs at least `duration: 3h` and `cluster: { racks: 4, nodes_per_rack: 5 }`";
            return Err(Diagnostic::new(&label, None, message).into());
        }
        let lines = Lines::of(&text);
        let source =
            Self { name: name.to_owned(), label, lines, tree, storm_yaml: Ok(None), folder, text };
        Ok(Self { storm_yaml: source.read_storm_yaml(source.tree.child("storm_yaml")), ..source })
    }

    /// Reads the file that a value of `storm_yaml` names.
    pub(super) fn read_storm_yaml(
        &self,
        value: Option<&Tree>,
    ) -> Result<Option<Arc<StormYaml>>, ScenarioError> {
        let Some(name) = value.filter(|value| value.value != Value::Null) else { return Ok(None) };
        let path = self.folder.join(name.text().unwrap_or_default());
        if !path.is_file() {
            let message = format!(
                "there is no file {}; write its path, relative to this scenario",
                path.display()
            );
            return Err(self.diagnostic_at("storm_yaml", message).into());
        }
        Ok(Some(Arc::new(StormYaml::read(path)?)))
    }

    /// The scenario's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file's text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A diagnostic at a key such as `expect.0`, with this file's name and that key's line.
    fn diagnostic_at(&self, key: &str, message: impl Into<String>) -> Diagnostic {
        let origin = self.tree.origin_of(&key.split('.').collect::<Vec<_>>());
        Diagnostic {
            key: key.to_owned(),
            ..Diagnostic::new(&self.label, self.lines.of_origin(origin), message)
        }
    }

    /// Checks the scenario and spells out its arms.
    ///
    /// Each of these overrides those before it: the file with its storm.yaml, `overrides` of
    /// top-level keys, an arm's own keys, and `overrides` that start with `arms.NAME`.
    pub fn load(&self, overrides: &[Override]) -> Result<Scenario, ScenarioError> {
        self.load_checked(overrides, |_| Vec::new())
    }

    /// Like [`Self::load`], but also reports the diagnostics of `check`, each at its key's line.
    ///
    /// `check` may be given an invalid scenario, so that every error is found at once. It must not
    /// run that scenario.
    pub(crate) fn load_checked(
        &self,
        overrides: &[Override],
        check: impl FnOnce(&Scenario) -> Vec<Diagnostic>,
    ) -> Result<Scenario, ScenarioError> {
        let (scenario, mut diagnostics) = load::load(self, overrides);
        let found = scenario
            .as_ref()
            .filter(|scenario| !scenario.arms.is_empty())
            .map(check)
            .unwrap_or_default();
        diagnostics.extend(found.into_iter().map(|it| self.diagnostic_at(&it.key, it.message)));
        ScenarioError::check(diagnostics)?;
        Ok(scenario.expect("a file without diagnostics gives a scenario"))
    }
}

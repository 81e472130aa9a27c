//! Storm's own settings file.
//!
//! Such a file holds passwords, so only the values of [`KEYS`] ever leave this module.

mod diff;
mod keys;
mod overrides;
mod parse;
mod scalars;
mod spelling;
mod template;
mod unsimulated;
mod wrapper;

use std::path::{Path, PathBuf};

pub(crate) use diff::blacklist_setting;
pub(crate) use keys::{KEYS, Key};
use keys::{Kind, WORKER_HEARTBEAT};
pub(super) use overrides::{key_to_override, read_override};
use serde::{Serialize, Serializer};
use serde_json::Value as Json;
pub(super) use unsimulated::Unsimulated;

use super::decode::PendingDiagnostic;
use super::text::{Lines, read_text};
use super::tree::{Origin, Tree, Value};
use super::{Diagnostic, ScenarioError, Scheduler, StrategyName, limits};

const NO_PORTS: &str = "null or empty, so a supervisor with this file has no slots; they are taken \
    from the scenario, or else are 4";
const UNRENDERED: &str = "this looks like an unrendered template; the key is not simulated, but make \
    sure that this is the file that Nimbus runs with";
const FOREIGN: &str = "it has none of Storm's keys; give the storm.yaml of a running Nimbus";

/// The settings in a storm.yaml that bear on a simulation.
///
/// It serialises as those that the file sets, under Storm's keys, with a list or map as its length.
#[derive(Clone, Debug)]
pub struct StormYaml {
    path: PathBuf,
    settings: Vec<Setting>,
    /// The health check's keys that it sets. Their values are not read.
    health_check_keys: Vec<String>,
    /// The line before which new keys can go, and their indentation and line ending.
    insertion: Option<(usize, String, &'static str)>,
    warnings: Vec<Diagnostic>,
    /// Why no scenario may name the file, if it was plainly not meant to leave every default.
    unread: Option<Diagnostic>,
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
    /// A file with keys, of which none is even nearly Storm's, is refused.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ScenarioError> {
        let file = Self::from_text(&path, &read_text(path.as_ref())?)?;
        match &file.unread {
            Some(why) if !file.warnings.contains(why) => Err(why.clone().into()),
            _ => Ok(file),
        }
    }

    /// Like [`Self::read`], but takes any keys. `path` only names the text in messages.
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
                    if key.kind == Kind::Ports && key.in_scenario(&value).is_none() {
                        warnings.push(about(key.name, entry, NO_PORTS.to_owned()));
                    }
                    let line = lines.of_origin(entry.origin);
                    let whole = line.and_then(|line| text.split_inclusive('\n').nth(line - 1));
                    let alone = whole.filter(|whole| diff::is_alone(whole, key, &value));
                    settings.push(Setting { key, value, line, text: alone.map(str::to_owned) });
                }
                Err(message) => diagnostics.push(about(key.name, entry, message)),
            }
        }
        ScenarioError::check(diagnostics)?;
        let unknown =
            tree.entries().iter().filter(|(name, _)| KEYS.iter().all(|key| key.name != name));
        let near_misses = unknown.filter_map(|(name, entry)| {
            let meant = spelling::near_miss_in(name, entry)?.name;
            Some(about(
                if wrapper::is_plain(name) { name } else { "" },
                entry,
                format!("Storm ignores this key; did you mean `{meant}`?"),
            ))
        });
        warnings.extend(near_misses.take(limits::DIAGNOSTICS));
        let mut own = tree.entries().iter().filter(|(name, entry)| {
            wrapper::is_storm_key(name) && spelling::near_miss_in(name, entry).is_none()
        });
        let unread = if !settings.is_empty() || tree.entries().is_empty() {
            None
        } else if own.clone().next().is_some() {
            wrapper::holder(&label, &tree, |it| lines.of_origin(it.origin))
        } else {
            warnings.first().cloned().or(Some(Diagnostic::new(&label, None, FOREIGN)))
        };
        let unrendered = own.find(|(_, entry)| parse::holds(entry, &template::is_placeholder));
        warnings.extend(unrendered.map(|(name, entry)| about(name, entry, UNRENDERED.to_owned())));
        Ok(Self {
            path: path.as_ref().to_owned(),
            settings,
            health_check_keys: tree
                .entries()
                .iter()
                .map(|(name, _)| name)
                .filter(|name| name.starts_with("storm.health.check."))
                .cloned()
                .collect(),
            insertion: diff::insertion(text, lines.of_origin(tree.origin)),
            warnings,
            unread,
        })
    }

    pub(crate) fn sets_health_check_key(&self, key: &str) -> bool {
        self.health_check_keys.iter().any(|own| own == key)
    }

    /// The path that the file was read from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Keys that look misspelt, and settings that the simulator does not model.
    pub fn warnings(&self) -> Vec<String> {
        self.slips().chain(self.approximated().map(|it| it.warning())).collect()
    }

    /// The warnings that hold whatever a scenario does with the file.
    pub(super) fn slips(&self) -> impl Iterator<Item = String> {
        self.warnings.iter().map(Diagnostic::to_string)
    }

    /// The settings that are not simulated, whether or not Storm would heed them.
    pub(super) fn unsimulated(&self) -> impl Iterator<Item = Unsimulated> {
        self.settings.iter().filter_map(|setting| {
            Unsimulated::of(setting.key, &setting.value, |message| self.about(setting, message))
        })
    }

    /// The settings that a scenario with no others must approximate.
    pub(crate) fn approximated(&self) -> impl Iterator<Item = Unsimulated> {
        let is_aware = |key| self.scenario_value(key).is_some_and(|name| name == "resource_aware");
        let scheduler =
            if is_aware("storm.scheduler") { Scheduler::ResourceAware } else { Scheduler::Even };
        let strategy = match is_aware("blacklist.scheduler.strategy") {
            true => StrategyName::ResourceAware,
            false => StrategyName::Storm,
        };
        self.unsimulated().filter(move |it| it.is_used(scheduler, strategy))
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
        pending.extend(self.unread.iter().map(|why| PendingDiagnostic {
            path: vec!["storm_yaml".to_owned()],
            origin: scenario.origin_of(&["storm_yaml"]),
            message: format!(
                "Storm would read no key of this file ({why}); mend it, or name another here"
            ),
        }));
        for Setting { key, value, line, .. } in &self.settings {
            let (Some(path), Some(value)) = (key.target, key.in_scenario(value)) else { continue };
            let path: Vec<_> = path.split('.').map(str::to_owned).collect();
            if let Some(inline) = scenario.get(&path).filter(|inline| inline.value != Value::Null) {
                let line = line.map(|line| format!(":{line}")).unwrap_or_default();
                let message = format!(
                    "{}{line} sets this too, as {}; remove it here, or override it in an arm",
                    self.path.display(),
                    key.name
                );
                pending.push(PendingDiagnostic {
                    path: path.clone(),
                    origin: inline.origin,
                    message,
                });
            }
            // A block that is not a map is reported when the scenario is read.
            let _ = scenario.set(&path, Tree { value, origin: Origin::StormYaml });
        }
    }

    /// Moves a diagnostic to this file, if it is about a setting that a scenario took from here.
    pub(crate) fn claim(&self, diagnostic: &Diagnostic) -> Option<Diagnostic> {
        let mut given = self.settings.iter().filter(|it| it.key.in_scenario(&it.value).is_some());
        let own = given.clone().find(|it| it.key.target == Some(&diagnostic.key));
        // A timeout that is left at its default is too short only for a long heartbeat period.
        let is_timeout =
            matches!(&*diagnostic.key, "timing.task_timeout" | "timing.supervisor_worker_timeout");
        let setting =
            own.or_else(|| given.find(|it| is_timeout && it.key.name == WORKER_HEARTBEAT))?;
        Some(self.about(setting, setting.key.reword(diagnostic.message.clone())))
    }

    fn about(&self, setting: &Setting, message: String) -> Diagnostic {
        let located = Diagnostic::new(&self.path.display().to_string(), setting.line, message);
        Diagnostic { key: setting.key.name.to_owned(), ..located }
    }
}

impl Serialize for StormYaml {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_map(self.settings.iter().map(|setting| (setting.key.name, &setting.value)))
    }
}

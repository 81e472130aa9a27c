//! The scenario files that `check` is given, and those of its baseline that have gone missing.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::experiment::check::Baseline;
use crate::scenario::quoted;
use itertools::Itertools;

use super::files::identity;
use super::{CliError, terminal};

/// Every scenario file, in the order given; a folder's are sorted by path.
pub fn scenario_files(
    paths: &[PathBuf],
    baseline: Option<&Path>,
) -> Result<Vec<PathBuf>, CliError> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let mut found = yaml_files(path, &mut BTreeSet::new())?;
        found.retain(|file| Some(identity(file)) != baseline.map(identity));
        if found.is_empty() {
            return Err(CliError::file("check", path, "it holds no .yaml or .yml scenario"));
        }
        files.extend(found);
    }
    Ok(files)
}

/// The YAML files in and below a folder, but for hidden ones and Storm's own settings. Links are
/// followed, to each folder once.
fn yaml_files(folder: &Path, seen: &mut BTreeSet<PathBuf>) -> Result<Vec<PathBuf>, CliError> {
    let mut files = Vec::new();
    if !seen.insert(identity(folder)) {
        return Ok(files);
    }
    let paths = fs::read_dir(folder).and_then(|all| all.map_ok(|it| it.path()).collect());
    let paths: BTreeSet<_> = paths.map_err(|error| CliError::file("read", folder, error))?;
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        if name.starts_with('.') || name == "storm.yaml" {
            continue;
        } else if path.is_dir() {
            files.extend(yaml_files(&path, seen)?);
        } else if ["yaml", "yml"].contains(&extension) {
            files.push(path);
        } else if !path.exists() && !extension.starts_with(char::is_alphabetic) {
            let why = "it is a link that leads nowhere, and may stand for a folder of scenarios; mend it, or remove it";
            return Err(CliError::file("check", &path, why));
        }
    }
    Ok(files)
}

/// A baseline names its scenarios' files relative to its own folder.
pub struct BaselineFolder(PathBuf);

impl BaselineFolder {
    pub fn of(baseline: &Path) -> Self {
        Self(normal(&baseline.join("..")))
    }

    /// A file as the baseline names it.
    pub fn name(&self, file: &Path) -> String {
        let file = normal(file);
        let shared = self.0.iter().zip(&file).take_while(|(ours, its)| ours == its).count();
        let up = self.0.iter().skip(shared).map(|_| "..".into());
        up.chain(file.iter().skip(shared).map(|part| part.to_string_lossy())).join("/")
    }

    /// The stored scenarios whose files are gone from what is `given`, for an update to drop. Any
    /// other check is refused if there are some. `checked` has the names and files that were found.
    pub fn vanished(
        &self,
        baseline: &Baseline,
        given: &[PathBuf],
        checked: &[(&str, &Path)],
        is_update: bool,
    ) -> Result<Vec<String>, CliError> {
        let (folders, files): (Vec<_>, Vec<_>) =
            given.iter().map(|path| normal(path)).partition(|path| path.is_dir());
        // Once the baseline or the folder has moved, the stored paths say nothing.
        let paths_hold = baseline.files().any(|(name, stored)| {
            checked.iter().any(|&(own, file)| own == name && stored == Some(&self.name(file)))
        });
        let (mut gone, mut errors) = (Vec::new(), Vec::new());
        for (name, stored) in baseline.files() {
            let path = stored.map(|stored| normal(&self.0.join(stored)));
            if checked.iter().any(|&(own, _)| own == name) || path.iter().any(|it| it.is_file()) {
                continue;
            }
            let is_within = path.iter().any(|it| folders.iter().any(|dir| it.starts_with(dir)));
            let is_beside = path.iter().any(|it| files.iter().any(|f| f.parent() == it.parent()));
            let holds = format!("the baseline holds the scenario {}", quoted(name));
            let is_gone = format!("{holds}, but {} is gone", stored.unwrap_or_default());
            // Several files may be a shell's pattern for their whole folder.
            if is_within || (is_beside && files.len() > 1) {
                gone.push(name.to_owned());
                errors.push(format!("{is_gone}; put it back, or drop it with --update"));
            } else if !folders.is_empty() && (path.is_none() || !paths_hold) {
                errors.push(format!(
                    "{holds}, which was not found; put it back or, if it is in another folder, --update with that folder; if it is gone for good, delete the baseline and --update"
                ));
            } else if is_beside {
                terminal::warn(format_args!(
                    "{is_gone}; put it back, or drop it with --update on its folder"
                ));
            }
        }
        if is_update || errors.is_empty() {
            Ok(gone)
        } else {
            Err(CliError::input(errors.join("\n")))
        }
    }
}

/// An absolute path without `..`. Links stay, as a scenario belongs to the folder that links to it.
fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.into()).components() {
        match part {
            Component::ParentDir => _ = normal.pop(),
            _ => normal.push(part),
        }
    }
    normal
}

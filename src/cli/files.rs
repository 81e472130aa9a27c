//! Output files. Each is checked before the work, appears whole or not at all, and never replaces
//! a file that flapsim did not write.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::report::Chart;
use atomic_write_file::AtomicWriteFile;
use rayon::prelude::*;

use super::CliError;
use super::kind::{Kind, sealed};

/// The names that one command uses in a folder.
#[derive(Default)]
pub struct Contents {
    /// The files that this run may write.
    planned: Vec<String>,
    /// The files that not every run writes, and that so could be left from an earlier one.
    optional: Vec<String>,
}

impl Contents {
    /// Files that every run writes.
    pub fn files(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { planned: names.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Adds a file that not every run writes. Unless it `is_planned`, a user's file may have its name.
    pub fn optional(mut self, name: &str, is_planned: bool) -> Self {
        self.planned.extend(is_planned.then(|| name.to_owned()));
        self.optional.push(name.to_owned());
        self
    }

    pub fn chart(self, name: &str, is_planned: bool) -> Self {
        self.optional(&format!("{name}.svg"), is_planned)
            .optional(&format!("{name}.png"), is_planned)
    }
}

/// A folder that is known to take a command's files.
pub struct OutputFolder {
    path: PathBuf,
    /// The optional files that this run has not written.
    unwritten: Mutex<BTreeSet<String>>,
}

impl OutputFolder {
    /// The folder given with `--out`, or else `reports/<scenario>`.
    pub fn path_for(out: Option<&Path>, scenario: &str) -> PathBuf {
        out.map_or_else(|| Path::new("reports").join(safe_name(scenario)), Into::into)
    }

    pub fn create(path: &Path, contents: Contents) -> Result<Self, CliError> {
        for name in &contents.planned {
            OutputFile::plan(&path.join(name), Kind::of(name))?;
        }
        probe(&path.join("probe")).map_err(|error| CliError::file("write to", path, error))?;
        Ok(Self {
            path: path.into(),
            unwritten: Mutex::new(BTreeSet::from_iter(contents.optional)),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A script is made executable, and gets its checksum as a last line.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), CliError> {
        self.file(name)?.write(contents)
    }

    /// Streams a file that may be too large to build in memory.
    pub fn write_with(
        &self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), CliError> {
        self.file(name)?.write_with(fill)
    }

    /// Writes each chart as NAME.svg and NAME.png, and removes the optional files that only an
    /// earlier run wrote.
    pub fn write_charts(&self, charts: &[Chart]) -> Result<(), CliError> {
        charts.par_iter().try_for_each(|chart| {
            self.write(&format!("{}.svg", chart.name()), chart.svg())?;
            self.write(&format!("{}.png", chart.name()), chart.png())
        })?;
        for name in self.unwritten.lock().expect(UNPOISONED).iter() {
            let path = self.path.join(name);
            let is_plain = fs::symlink_metadata(&path).is_ok_and(|it| it.is_file() && it.len() > 0);
            if is_plain && Kind::of(name).may_replace(&path).unwrap_or(false) {
                fs::remove_file(&path).map_err(|error| CliError::file("remove", &path, error))?;
            }
        }
        Ok(())
    }

    fn file(&self, name: &str) -> Result<OutputFile, CliError> {
        self.unwritten.lock().expect(UNPOISONED).remove(name);
        OutputFile::plan(&self.path.join(safe_name(name)), Kind::of(name))
    }
}

const UNPOISONED: &str = "nothing panics while it holds the lock";

/// A place where writing loses nothing.
pub struct OutputFile {
    named: PathBuf,
    kind: Kind,
    /// The path with symbolic links resolved; `None` for a device or a pipe, which must not be
    /// replaced.
    target: Option<PathBuf>,
}

impl OutputFile {
    /// Looks at what is there, and changes nothing.
    pub fn plan(path: &Path, kind: Kind) -> Result<Self, CliError> {
        let refuse = |why: &str| Err(io::Error::other(why));
        let target = || match fs::metadata(path) {
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => Ok(None),
            Ok(_) if kind.may_replace(path)? => fs::canonicalize(path).map(Some),
            Ok(_) => refuse(
                "it exists, and is not as flapsim writes it; move it away, or send the output elsewhere",
            ),
            Err(_) if path.is_symlink() && kind != Kind::Any => {
                refuse("it is a link that leads nowhere; remove it, or send the output elsewhere")
            }
            Err(_) => Ok(Some(path.to_owned())),
        };
        let target = target().map_err(|error| CliError::file("write", path, error))?;
        Ok(Self { named: path.into(), kind, target })
    }

    /// Also creates the file's folder, and tests that the file can be written.
    pub fn create(path: &Path, kind: Kind) -> Result<Self, CliError> {
        let file = Self::plan(path, kind)?;
        let probed = file.target.as_deref().map_or(Ok(()), probe);
        probed.map_err(|error| CliError::file("write", path, error))?;
        Ok(file)
    }

    pub fn path(&self) -> &Path {
        &self.named
    }

    /// Keeps other processes that call this waiting until the result is dropped. The lock is on the
    /// folder, as the file itself gets replaced. Some file systems have no locks.
    pub fn lock(&self) -> Option<fs::File> {
        let target = std::path::absolute(self.target.as_ref()?).ok()?;
        fs::File::open(target.parent()?).ok().filter(|folder| folder.lock().is_ok())
    }

    pub fn write(&self, contents: impl AsRef<[u8]>) -> Result<(), CliError> {
        let contents = contents.as_ref();
        self.write_with(|out| match self.kind {
            Kind::Script => out.write_all(sealed(&String::from_utf8_lossy(contents)).as_bytes()),
            _ => out.write_all(contents),
        })
    }

    fn write_with(
        &self,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), CliError> {
        let write = || {
            let Some(target) = &self.target else {
                return fill(&mut fs::File::create(&self.named)?);
            };
            let mut out = BufWriter::new(AtomicWriteFile::open(target)?);
            fill(&mut out)?;
            let file = out.into_inner()?;
            #[cfg(unix)]
            if self.kind == Kind::Script {
                file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
            }
            file.commit()
        };
        write().map_err(|error| CliError::file("write", &self.named, error))
    }
}

/// Refuses outputs that would replace an input, one another, or a file that flapsim did not write.
pub fn plan_outputs<'a>(
    inputs: impl IntoIterator<Item = &'a Path>,
    outputs: impl IntoIterator<Item = (PathBuf, Kind)>,
) -> Result<(), CliError> {
    let mut taken: BTreeSet<_> = inputs.into_iter().map(identity).collect();
    for (path, kind) in outputs {
        if (path.is_file() || !path.exists()) && !taken.insert(identity(&path)) {
            let why = "the command also uses that file for something else; give each its own";
            return Err(CliError::file("write", &path, why));
        }
        OutputFile::plan(&path, kind)?;
    }
    Ok(())
}

/// A path that is equal for every way of naming one file, whether or not it exists yet.
pub fn identity(path: impl AsRef<Path>) -> PathBuf {
    let path = std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().into());
    fs::canonicalize(&path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => identity(folder).join(name),
        _ => path.clone(),
    })
}

/// Users' text as one plain path component, which cannot lead out of its folder.
pub fn safe_name(name: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | ' ');
    let name: String = name.chars().map(|c| if plain(c) { c } else { '_' }).collect();
    if name.trim_matches(['.', ' ']).is_empty() { format!("_{name}_") } else { name }
}

/// Creates the file's folder and tests that the file can be written, leaving nothing behind.
fn probe(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    AtomicWriteFile::open(file)?.discard()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_lead_out_of_its_folder() {
        let names = ["bad-switch", "..", "", "../up", "/etc", "C:\\x"];
        assert_eq!(names.map(safe_name), ["bad-switch", "_.._", "__", ".._up", "_etc", "C__x"]);
    }

    #[test]
    fn a_script_is_replaced_or_removed_only_until_it_is_edited() {
        let folder = tempfile::tempdir().unwrap();
        let script = folder.path().join("check.sh");
        let open = |is_planned| {
            let contents = Contents::default().optional("check.sh", is_planned);
            OutputFolder::create(folder.path(), contents).ok()
        };
        for text in ["#!/bin/sh\nexit 1\n", "#!/bin/sh\nexit 7"] {
            let run = open(true).unwrap();
            assert!(run.write("check.sh", text).is_ok() && run.write_charts(&[]).is_ok());
        }
        let written = fs::read_to_string(&script).unwrap();
        assert!(written.starts_with("#!/bin/sh\nexit 7\n# "), "{written}");
        #[cfg(unix)]
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&script.metadata().unwrap()) & 0o100,
            0o100
        );

        for edited in [written.replace("exit 7", "exit 8"), format!("{written}echo done\n")] {
            fs::write(&script, &edited).unwrap();
            assert!(open(true).is_none());
            let run = open(false).unwrap();
            assert!(run.write("check.sh", "").is_err() && run.write_charts(&[]).is_ok());
            assert!(open(false).unwrap().write_charts(&[]).is_ok());
            assert_eq!(fs::read_to_string(&script).unwrap(), edited);
        }
        fs::write(&script, written).unwrap();
        assert!(open(false).unwrap().write_charts(&[]).is_ok());
        assert!(!script.exists());
    }
}

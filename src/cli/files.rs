//! Output files. Each is checked before the work, and appears whole or not at all.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::report::Chart;
use atomic_write_file::AtomicWriteFile;
use rayon::prelude::*;

use super::CliError;

/// A folder that is known to take files.
pub struct OutputFolder(PathBuf);

impl OutputFolder {
    /// The folder given with `--out`, or else `reports/<scenario>`.
    pub fn for_scenario(out: Option<&Path>, scenario: &str) -> Result<Self, CliError> {
        Self::create(
            &out.map_or_else(|| Path::new("reports").join(safe_name(scenario)), Into::into),
        )
    }

    pub fn create(path: &Path) -> Result<Self, CliError> {
        probe(&path.join("probe")).map_err(|error| CliError::file("write to", path, error))?;
        Ok(Self(path.to_owned()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), CliError> {
        self.write_with(name, |out| out.write_all(contents.as_ref()))
    }

    /// Writes a file that anyone may execute.
    pub fn write_script(&self, name: &str, script: &str) -> Result<(), CliError> {
        self.write(name, script)?;
        #[cfg(unix)]
        {
            let (path, mode) =
                (self.0.join(name), std::os::unix::fs::PermissionsExt::from_mode(0o755));
            fs::set_permissions(&path, mode)
                .map_err(|error| CliError::file("write", &path, error))?;
        }
        Ok(())
    }

    /// Writes each chart as NAME.svg and NAME.png.
    pub fn write_charts(&self, charts: &[Chart]) -> Result<(), CliError> {
        charts.par_iter().try_for_each(|chart| {
            self.write(&format!("{}.svg", chart.name()), chart.svg())?;
            self.write(&format!("{}.png", chart.name()), chart.png())
        })
    }

    /// Streams a file that may be too large to build in memory.
    pub fn write_with(
        &self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), CliError> {
        let path = self.0.join(safe_name(name));
        replace(&path, fill).map_err(|error| CliError::file("write", &path, error))
    }
}

/// A file that the user named, and that is known to be writable.
pub struct OutputFile {
    named: PathBuf,
    /// The path with symbolic links resolved; `None` for a device or a pipe, which must not be
    /// replaced.
    target: Option<PathBuf>,
}

impl OutputFile {
    pub fn create(path: &Path) -> Result<Self, CliError> {
        let target = match fs::metadata(path) {
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => return Ok(Self { named: path.into(), target: None }),
            Ok(_) => fs::canonicalize(path),
            Err(_) => Ok(path.to_owned()),
        };
        let target = target.and_then(|target| probe(&target).map(|()| target));
        let target = target.map_err(|error| CliError::file("write", path, error))?;
        Ok(Self { named: path.into(), target: Some(target) })
    }

    pub fn path(&self) -> &Path {
        &self.named
    }

    pub fn write(&self, contents: impl AsRef<[u8]>) -> Result<(), CliError> {
        let written = match &self.target {
            Some(target) => replace(target, |out| out.write_all(contents.as_ref())),
            None => fs::write(&self.named, contents),
        };
        written.map_err(|error| CliError::file("write", &self.named, error))
    }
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

fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(AtomicWriteFile::open(path)?);
    fill(&mut out)?;
    out.into_inner()?.commit()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_lead_out_of_its_folder() {
        let names = ["bad-switch", "..", "", "../up", "/etc", "C:\\x"];
        assert_eq!(names.map(safe_name), ["bad-switch", "_.._", "__", ".._up", "_etc", "C__x"]);
    }
}

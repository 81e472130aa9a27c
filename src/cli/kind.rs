//! The kinds of file that flapsim writes, and how each is told from a user's own.
//!
//! A file is known by its contents alone, so a report can be copied, committed or thinned out.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::Crc;

/// How much of a file is looked at. A script that is longer counts as edited.
const OPENING: u64 = 1 << 20;
const SEAL: &str = "# flapsim replaces this file only while it has the checksum ";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Html,
    Json,
    Csv,
    Svg,
    Png,
    Manual,
    /// Users edit scripts, so one ends with its checksum.
    Script,
    /// JUnit XML, or a Markdown summary.
    CheckReport,
    /// The command has read the file, or was told to replace it.
    Any,
}

impl Kind {
    /// The kind of a file in a report folder.
    pub fn of(name: &str) -> Self {
        match name.rsplit('.').next() {
            Some("html") => Self::Html,
            Some("json") => Self::Json,
            Some("csv") => Self::Csv,
            Some("svg") => Self::Svg,
            Some("png") => Self::Png,
            Some("1") => Self::Manual,
            Some("sh") => Self::Script,
            _ => unreachable!("{name} is of no known kind"),
        }
    }

    /// Whether replacing a file loses nothing: it is empty, or some release wrote it as this kind.
    pub fn may_replace(self, path: &Path) -> io::Result<bool> {
        let mut bytes = Vec::new();
        File::open(path)?.take(OPENING).read_to_end(&mut bytes)?;
        Ok(bytes.is_empty() || self.matches(&bytes))
    }

    fn matches(self, bytes: &[u8]) -> bool {
        // Git may have changed the line endings of a committed report.
        let text = String::from_utf8_lossy(bytes).replace('\r', "");
        let line = |index| text.lines().nth(index).unwrap_or_default();
        match self {
            Self::Html => {
                text.lines().take(20).any(|line| line.ends_with(" - flapsim</title>"))
                    && text.contains("content=\"default-src 'none';")
            }
            Self::Json => {
                let words = text.split('"').collect::<Vec<_>>();
                matches!(words[..], [_, "format", _, "version", _, _, _, "model_version", ..])
            }
            // The last column is matched too, as users add their own.
            Self::Csv => [
                ("seed,arm,convergence,settling,", "_censored"),
                ("arm,job,weight,convergence,", "_censored"),
                ("arm,node,rack,faulty,", ",banned_share"),
                (",arm,metric,runs,censored,", ",capped_mean"),
            ]
            .iter()
            .any(|(some, last)| line(0).contains(some) && line(0).ends_with(last)),
            Self::Svg => {
                line(0).starts_with("<svg width=\"880\" ")
                    && line(2).contains("\"DejaVu Sans, Verdana, sans-serif\"")
                    && line(2).contains("#1C2127")
            }
            // 1,760 pixels wide, in RGB, with no metadata and the fastest compression.
            Self::Png => {
                bytes.starts_with(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x06\xe0")
                    && bytes.get(24..26) == Some(b"\x08\x02")
                    && bytes.get(37..43) == Some(b"IDAT\x78\x01")
            }
            Self::Manual => line(0).starts_with(".ie ") && line(2).starts_with(".TH flapsim"),
            Self::Script => text.rsplit_once(SEAL).is_some_and(|(body, _)| sealed(body) == text),
            Self::CheckReport => {
                line(1).starts_with("<testsuites name=\"flapsim\" ")
                    || text.starts_with("## flapsim check\n\n**")
            }
            Self::Any => true,
        }
    }
}

/// A script, with a last line that shows whether it was edited.
pub fn sealed(script: &str) -> String {
    let script = format!("{}\n", script.trim_end_matches('\n'));
    let mut crc = Crc::new();
    crc.update(script.as_bytes());
    format!("{script}{SEAL}{:08x}.\n", crc.sum())
}

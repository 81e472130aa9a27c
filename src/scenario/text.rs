//! Small files as text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::tree::Origin;
use super::{Diagnostic, limits};

/// Reads a file of UTF-8, or of UTF-16 with its byte order mark.
pub(crate) fn read_text(path: &Path) -> Result<String, Diagnostic> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Diagnostic::unreadable(path, &error))?;
    check_size(&name, bytes.len())?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => Err(Diagnostic::new(
            &name,
            Some(Lines::of(&text).at(at)),
            "this is not UTF-8 text; save the file with the encoding UTF-8",
        )),
        None => Ok(text.into_owned()),
    }
}

pub(super) fn check_size(name: &str, bytes: usize) -> Result<(), Diagnostic> {
    if bytes as u64 > limits::FILE_BYTES {
        let message =
            format!("the file's size is over the limit of {} MiB", limits::FILE_BYTES >> 20);
        return Err(Diagnostic::new(name, None, message));
    }
    Ok(())
}

/// The line of any byte of a text.
#[derive(Clone, Debug)]
pub(crate) struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: &str) -> Self {
        Self(memchr::memchr_iter(b'\n', text.as_bytes()).collect())
    }

    /// The line, counted from 1, that holds the byte at `offset`.
    pub fn at(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|&end| end < offset)
    }

    pub(super) fn of_origin(&self, origin: Origin) -> Option<usize> {
        let Origin::Text(offset) = origin else { return None };
        Some(self.at(offset))
    }
}

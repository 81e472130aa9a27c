//! The lines of several log files, in time order, without holding any file in memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use jiff::civil::DateTime;

use super::message::Topic;
use crate::import::LogTime;
use crate::scenario::{Diagnostic, limits};
use crate::sim::Span;

/// Threads log a little out of order. A longer step back is a change of the clock.
const JITTER: Span = Span::from_secs(60);

/// What was read, and what was passed over.
#[derive(Default)]
pub(super) struct Tally {
    pub lines: u64,
    /// Lines without a timestamp and level, such as those of stack traces, and overlong ones.
    pub strange: u64,
    /// The times of the first line and the last.
    pub span: Option<(LogTime, LogTime)>,
    pub warnings: Vec<String>,
}

struct LogFile {
    name: String,
    input: Box<dyn BufRead>,
    line: Vec<u8>,
    number: usize,
    /// The latest time in the file so far.
    time: Option<LogTime>,
    /// What is added to the file's times since its clock stepped back.
    shift: Span,
    /// The topic of `line`, and where its text starts.
    message: Option<(Topic, usize)>,
}

impl LogFile {
    fn open(path: &Path) -> Result<Self, Diagnostic> {
        let name = path.display().to_string();
        let open = || -> io::Result<Box<dyn Read>> {
            let mut file = BufReader::new(File::open(path)?);
            let is_gzip = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
            Ok(if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
        };
        let bytes = open().map_err(|error| Diagnostic::unreadable(path, &error))?;
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let input = Box::new(BufReader::with_capacity(1 << 16, text));
        Ok(Self {
            name,
            input,
            line: Vec::new(),
            number: 0,
            time: None,
            shift: Span::ZERO,
            message: None,
        })
    }

    /// Reads one line, and says whether there was one. An overlong line reads as `?`.
    fn read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        let length =
            self.input.by_ref().take(limits::LOG_LINE_BYTES).read_until(b'\n', &mut self.line)?;
        if length as u64 == limits::LOG_LINE_BYTES && !self.line.ends_with(b"\n") {
            self.input.skip_until(b'\n')?;
            self.line = b"?".to_vec();
        }
        self.number += 1;
        Ok(length > 0)
    }

    /// Moves to the next line on a topic that we know, and gives its time.
    fn advance(&mut self, tally: &mut Tally) -> Option<LogTime> {
        loop {
            match self.read_line() {
                Ok(true) if self.line.trim_ascii().is_empty() => continue,
                Ok(true) => tally.lines += 1,
                Ok(false) => return None,
                Err(error) => {
                    tally.warnings.push(format!(
                        "{}:{}: the rest of the file cannot be read: {error}",
                        self.name, self.number
                    ));
                    return None;
                }
            }
            let Some((stamp, start)) = split(&self.line) else {
                tally.strange += 1;
                continue;
            };
            let time = self.steady(stamp, tally);
            let (first, last) = tally.span.unwrap_or((time, time));
            tally.span = Some((first.min(time), last.max(time)));
            self.message =
                Topic::of(&self.line[start..]).map(|(topic, prefix)| (topic, start + prefix));
            if self.message.is_some() {
                return Some(time);
            }
        }
    }

    /// `stamp` on a clock that never runs backwards.
    fn steady(&mut self, stamp: LogTime, tally: &mut Tally) -> LogTime {
        let time = LogTime(stamp.0 + self.shift);
        let latest = self.time.unwrap_or(time);
        if latest.0 - time.0 > JITTER {
            if self.shift == Span::ZERO {
                tally.warnings.push(format!(
                    "{}:{}: time steps back from {latest} to {stamp}, so later lines are counted on from {latest}; if this file is several logs joined, give them separately",
                    self.name, self.number
                ));
            }
            self.shift += latest.0 - time.0;
        }
        *self.time.insert(latest.max(time))
    }
}

/// The time of a line such as `2027-01-02 13:50:24.912 logger thread [INFO] text`, and where its
/// text starts.
fn split(line: &[u8]) -> Option<(LogTime, usize)> {
    const TO_SECONDS: usize = "2027-01-02 13:50:24".len();
    if !line.first()?.is_ascii_digit() {
        return None;
    }
    let fraction =
        line.get(TO_SECONDS..)?.iter().take_while(|byte| b".,0123456789".contains(byte)).count();
    let time: DateTime = str::from_utf8(&line[..TO_SECONDS + fraction]).ok()?.parse().ok()?;
    let is_level = |&end: &usize| {
        let before = line[..end].trim_ascii_end();
        ["[INFO", "[WARN", "[ERROR", "[DEBUG", "[TRACE", "[FATAL"]
            .iter()
            .any(|level| before.ends_with(level.as_bytes()))
    };
    let level_end = memchr::memchr_iter(b']', line).find(is_level)?;
    Some((LogTime::of(time), line.len() - line[level_end + 1..].trim_ascii_start().len()))
}

/// Hands each message to `take`, until it returns false. A line that two files share comes once.
pub(super) fn read(
    paths: &[PathBuf],
    mut take: impl FnMut(LogTime, Topic, &str) -> bool,
) -> Result<Tally, Diagnostic> {
    let mut tally = Tally::default();
    let mut files = Vec::new();
    // Ties go to the file that began earlier, which keeps a round in order across a rotation.
    let mut next = BinaryHeap::new();
    for path in paths {
        let mut file = LogFile::open(path)?;
        match file.advance(&mut tally) {
            Some(time) => next.push(Reverse((time, time, files.len()))),
            None if file.time.is_none() => tally
                .warnings
                .push(format!("{} has no line in the layout of Storm's logs", file.name)),
            None => {}
        }
        files.push(file);
    }
    let (mut now, mut seen_now) = (None, BTreeMap::new());
    while let Some(Reverse((time, began, index))) = next.pop() {
        let file = &mut files[index];
        let (topic, start) = file.message.expect("a file waits its turn on a message");
        let text = file.line[start..].trim_ascii_end();
        if now.replace(time) != Some(time) || seen_now.len() > 100_000 {
            seen_now.clear();
        }
        let is_copy = paths.len() > 1 && {
            let mut hasher = DefaultHasher::new();
            (topic, text).hash(&mut hasher);
            *seen_now.entry(hasher.finish()).or_insert(index) != index
        };
        let text = str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Into::into);
        if !is_copy && !take(time, topic, &text) {
            break;
        }
        match file.advance(&mut tally) {
            Some(time) => next.push(Reverse((time, began, index))),
            None => file.line = Vec::new(),
        }
    }
    Ok(tally)
}

//! The lines of one log, freed from what a log collector put around them.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use jiff::civil::DateTime;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::import::LogTime;
use crate::scenario::limits;

pub(super) struct Lines<'a> {
    input: Box<dyn BufRead + 'a>,
    pub line: Vec<u8>,
    /// The number of `line` in its file.
    pub number: usize,
    records: usize,
    /// A record that proved to start the next line, and whether it is unfinished.
    ahead: Option<(Vec<u8>, bool)>,
}

/// Docker splits only lines that are far longer than this.
const SHORT_LINE: usize = 512;

/// A record of Docker's json-file driver, or of `journalctl -o json`.
#[derive(Deserialize)]
struct JsonRecord {
    #[serde(alias = "MESSAGE")]
    log: String,
    stream: Option<IgnoredAny>,
}

impl<'a> Lines<'a> {
    /// `input` is plain or gzipped.
    pub fn new(input: impl Read + 'a) -> io::Result<Self> {
        let mut input = BufReader::new(input);
        let is_gzip = input.fill_buf()?.starts_with(&[0x1f, 0x8b]);
        let bytes: Box<dyn Read> =
            if is_gzip { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let input = Box::new(BufReader::with_capacity(1 << 16, text));
        Ok(Self { input, line: Vec::new(), number: 0, records: 0, ahead: None })
    }

    /// Moves to the next line, and says whether there was one. Container runtimes store a long
    /// line as several records, which are joined again.
    pub fn advance(&mut self) -> io::Result<bool> {
        let buffer = std::mem::take(&mut self.line);
        let first = match self.ahead.take() {
            None => self.record(buffer)?,
            ahead => ahead,
        };
        let Some((line, mut is_unfinished)) = first else { return Ok(false) };
        (self.line, self.number) = (line, self.records);
        while is_unfinished && (self.line.len() as u64) < limits::LOG_LINE_BYTES {
            match self.record(Vec::new())? {
                Some((rest, goes_on)) if split(&rest).is_none() => {
                    self.line.extend(rest);
                    is_unfinished = goes_on;
                }
                next => (self.ahead, is_unfinished) = (next, false),
            }
        }
        Ok(true)
    }

    /// The text of the next record, and whether it is unfinished. An overlong one is cut short.
    fn record(&mut self, mut text: Vec<u8>) -> io::Result<Option<(Vec<u8>, bool)>> {
        text.clear();
        if self.input.by_ref().take(limits::LOG_LINE_BYTES).read_until(b'\n', &mut text)? == 0 {
            return Ok(None);
        }
        if !text.ends_with(b"\n") {
            self.input.skip_until(b'\n')?;
        }
        self.records += 1;
        if text.starts_with(b"{")
            && let Ok(JsonRecord { log, stream }) = serde_json::from_slice(&text)
        {
            let is_unfinished = stream.is_some() && log.len() > SHORT_LINE && !log.ends_with('\n');
            return Ok(Some((log.into_bytes(), is_unfinished)));
        }
        // Kubernetes writes `TIME stdout P text`, with `F` for the last part.
        let mut words = text.splitn(4, |&byte| byte == b' ').skip(1);
        if let Some(b"stdout" | b"stderr") = words.next()
            && let (Some(tag @ (b"P" | b"F")), Some(part)) = (words.next(), words.next())
        {
            let part = part.strip_suffix(b"\n").unwrap_or(part);
            return Ok(Some((part.strip_suffix(b"\r").unwrap_or(part).to_vec(), tag == b"P")));
        }
        Ok(Some((text, false)))
    }
}

/// The time of a line such as `2027-01-02 13:50:24.912 logger thread [INFO] text`, and where its
/// text starts. A prefix may hold a time too, so Storm's is the last before the level.
pub(super) fn split(line: &[u8]) -> Option<(LogTime, usize)> {
    const TO_MINUTES: usize = "2027-01-02 13:50".len();
    const TO_SECONDS: usize = "2027-01-02 13:50:24".len();
    let is_level = |&end: &usize| {
        let before = line[..end].trim_ascii_end();
        ["[INFO", "[WARN", "[ERROR", "[DEBUG", "[TRACE", "[FATAL"]
            .iter()
            .any(|level| before.ends_with(level.as_bytes()))
    };
    let level_end = memchr::memchr_iter(b']', line).find(is_level)?;
    let time = memchr::memrchr_iter(b':', &line[..level_end]).find_map(|colon| {
        let stamp = &line[colon.checked_sub(TO_MINUTES)?..level_end];
        let rest = stamp.get(TO_SECONDS..).filter(|_| stamp[4] == b'-')?;
        let fraction = rest.iter().take_while(|byte| b".,0123456789".contains(byte)).count();
        str::from_utf8(&stamp[..TO_SECONDS + fraction]).ok()?.parse::<DateTime>().ok()
    })?;
    Some((LogTime::of(time), line.len() - line[level_end + 1..].trim_ascii_start().len()))
}

//! The lines of several log files, in time order, without holding any file in memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::lines::{Lines, split};
use super::message::{self, Topic};
use crate::import::LogTime;
use crate::import::format::some_of;
use crate::sim::Span;

/// Threads log a little out of order. A longer step back is a change of the clock.
const JITTER: Span = Span::from_secs(60);

/// What was read, and what was passed over.
#[derive(Default)]
pub(super) struct Tally {
    pub lines: u64,
    /// Lines without a timestamp and level, such as those of stack traces.
    pub strange: u64,
    /// Lines that were not read because they are cut short.
    pub cut: u64,
    /// The first line that a Nimbus older than Storm 2 wrote.
    pub old: Option<(String, usize)>,
    /// The times of the first line and the last.
    pub span: Option<(LogTime, LogTime)>,
    pub warnings: Vec<String>,
}

/// What became of a message.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Taken {
    Whole,
    Cut,
    /// It lies past the end of what is wanted.
    Last,
}

struct LogFile<'a> {
    name: String,
    lines: Lines<'a>,
    /// The numbers of the lines that are cut short, by what they hold.
    cut: BTreeMap<&'static str, Vec<usize>>,
    /// The latest time in the file so far.
    time: Option<LogTime>,
    /// What is added to the file's times since its clock stepped back.
    shift: Span,
    /// The topic of the current line, and where its text starts.
    message: Option<(Topic, usize)>,
}

impl LogFile<'_> {
    /// Moves to the next line on a topic that we know, and gives its time.
    fn advance(&mut self, tally: &mut Tally) -> Option<LogTime> {
        loop {
            match self.lines.advance() {
                Ok(true) if self.lines.line.trim_ascii().is_empty() => continue,
                Ok(true) => tally.lines += 1,
                Ok(false) => return None,
                Err(error) => {
                    tally.warnings.push(format!(
                        "{}:{}: the rest of the file cannot be read: {error}",
                        self.name, self.lines.number
                    ));
                    return None;
                }
            }
            let Some((stamp, start)) = split(&self.lines.line) else {
                tally.strange += 1;
                continue;
            };
            let time = self.steady(stamp, tally);
            let (first, last) = tally.span.unwrap_or((time, time));
            tally.span = Some((first.min(time), last.max(time)));
            let (head, text) = self.lines.line.split_at(start);
            self.message = Topic::of(text).map(|(topic, prefix)| (topic, start + prefix));
            if message::is_from_clojure(head, text) {
                tally.old.get_or_insert_with(|| (self.name.clone(), self.lines.number));
                continue;
            }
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
                    self.name, self.lines.number
                ));
            }
            self.shift += latest.0 - time.0;
        }
        *self.time.insert(latest.max(time))
    }
}

/// Hands each message of the named logs to `take`. A line that two files share comes once.
pub(super) fn read(
    logs: Vec<(String, Lines<'_>)>,
    mut take: impl FnMut(LogTime, Topic, &str) -> Taken,
) -> Tally {
    let (mut tally, are_several) = (Tally::default(), logs.len() > 1);
    let mut files = Vec::new();
    // Ties go to the file that began earlier, which keeps a round in order across a rotation.
    let mut next = BinaryHeap::new();
    for (name, lines) in logs {
        let (cut, shift) = (BTreeMap::new(), Span::ZERO);
        let mut file = LogFile { name, lines, cut, time: None, shift, message: None };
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
        let text = file.lines.line[start..].trim_ascii_end();
        if now.replace(time) != Some(time) || seen_now.len() > 100_000 {
            seen_now.clear();
        }
        let is_copy = are_several && {
            let mut hasher = DefaultHasher::new();
            (topic, text).hash(&mut hasher);
            *seen_now.entry(hasher.finish()).or_insert(index) != index
        };
        let text = str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Into::into);
        match if is_copy { Taken::Whole } else { take(time, topic, &text) } {
            Taken::Whole => {}
            Taken::Cut => {
                tally.cut += 1;
                file.cut.entry(topic.contents()).or_default().push(file.lines.number);
            }
            Taken::Last => break,
        }
        match file.advance(&mut tally) {
            Some(time) => next.push(Reverse((time, began, index))),
            None => file.lines.line = Vec::new(),
        }
    }
    for LogFile { name, cut, .. } in files {
        tally.warnings.extend(cut.into_iter().map(|(contents, numbers)| {
            let (count, numbers) = (numbers.len(), some_of(numbers));
            let lines = if count == 1 { "1 line is".to_owned() } else { format!("{count} lines are") };
            format!("{name}: {lines} cut short ({numbers}), so the import lacks {contents}; give the file as Nimbus wrote it")
        }));
    }
    tally
}

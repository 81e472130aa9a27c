//! The file that a sweep streams to: JSON Lines, with a header and then a line for each point.
//!
//! Lines are only ever added, in order, and each has a checksum. So whatever a kill leaves is the
//! start of the finished file, and a resumed sweep carries on after the last whole line. The points
//! of damaged lines are added at the end, and the file is put in order once it has them all.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::iter::StepBy;
use std::ops::Range;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use flate2::Crc;
use itertools::Either;
use serde::{Deserialize, Serialize};

use super::{Plan, PointSummary, Shard, Shards, SweepError};
use crate::scenario::limits;
use crate::world::Metric;

const FORMAT: u32 = 1;
const WHOLE: &str = "sweep.jsonl";
/// How every journal of this format starts.
const OPENING: &[u8] = br#"{"format":1,"shard":"#;

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    format: u32,
    pub shard: Shard,
    pub plan: Plan,
}

fn file_name(shard: Shard) -> String {
    match shard {
        Shard::WHOLE => WHOLE.to_owned(),
        Shard { number, of } => format!("shard-{number}-of-{of}.jsonl"),
    }
}

fn is_journal(name: &str) -> bool {
    name == WHOLE || name.starts_with("shard-") && name.contains("-of-") && name.ends_with(".jsonl")
}

/// Whether a file is one of those that are made from a finished journal.
fn is_result(name: &str) -> bool {
    match name.rsplit_once('.') {
        Some(("sweep", "csv" | "json")) => true,
        Some((stem, "svg" | "png")) => {
            stem.strip_prefix("sweep-").is_some_and(|it| it.parse::<Metric>().is_ok())
        }
        _ => false,
    }
}

fn files_in(folder: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>, SweepError> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).map_err(SweepError::at(folder))? {
        let entry = entry.map_err(SweepError::at(folder))?;
        paths.extend(entry.file_name().to_str().is_some_and(&wanted).then(|| entry.path()));
    }
    paths.sort();
    Ok(paths)
}

/// A folder's shards or, if it has none, its unsharded journal.
pub(super) fn journals_in(folder: &Path) -> Result<Vec<PathBuf>, SweepError> {
    let mut paths = files_in(folder, is_journal)?;
    if paths.len() > 1 {
        paths.retain(|path| !path.ends_with(WHOLE));
    }
    Ok(paths)
}

/// Deletes the journals and results of whatever sweep a folder holds, unless it is still running.
pub fn discard(folder: &Path) -> Result<(), SweepError> {
    let journals = files_in(folder, is_journal)?;
    for path in &journals {
        if !opens_as_journal(&Cursor { path: path.clone(), offset: 0 }.line()?) {
            let why = format!("{} is not a sweep's journal; move it away", path.display());
            return Err(SweepError::Refused(why));
        }
        open_locked(path)?;
    }
    remove(files_in(folder, is_result)?)?;
    remove(journals)
}

fn opens_as_journal(line: &[u8]) -> bool {
    line.starts_with(OPENING) || OPENING.starts_with(line)
}

fn remove(paths: Vec<PathBuf>) -> Result<(), SweepError> {
    paths.iter().try_for_each(|path| fs::remove_file(path).map_err(SweepError::at(path)))
}

fn open_locked(path: &Path) -> Result<File, SweepError> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path);
    let file = file.map_err(SweepError::at(path))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(SweepError::Locked(path.to_owned())),
        // Some cluster file systems have no locks.
        _ => Ok(file),
    }
}

fn line_of(record: &PointSummary) -> String {
    let json = serde_json::to_string(record).expect("every key is text");
    format!("[{},{json}]\n", checksum(&json))
}

fn record_in(line: &[u8]) -> Option<PointSummary> {
    let line = str::from_utf8(line).ok()?.strip_suffix('\n')?.trim_end();
    let (sum, json) = line.strip_prefix('[')?.strip_suffix(']')?.split_once(',')?;
    (sum.parse() == Ok(checksum(json))).then(|| serde_json::from_str(json).ok())?
}

fn checksum(text: &str) -> u32 {
    let mut crc = Crc::new();
    crc.update(text.as_bytes());
    crc.sum()
}

/// A place in a journal. It holds no open file, as a merge has one for each of many shards.
#[derive(Clone, Debug)]
pub(super) struct Cursor {
    pub path: PathBuf,
    offset: u64,
}

impl Cursor {
    /// Reads a journal's header; `None` if not all of it has been written.
    pub fn open(path: &Path) -> Result<Option<(Header, Self)>, SweepError> {
        #[derive(Deserialize)]
        struct Start {
            format: u32,
        }
        let start = Self { path: path.to_owned(), offset: 0 };
        let line = start.line()?;
        if opens_as_journal(&line) && !line.ends_with(b"\n") {
            return Ok(None);
        }
        let refuse = |why: String| Err(SweepError::Refused(format!("{} {why}", path.display())));
        match (serde_json::from_slice(&line), serde_json::from_slice(&line)) {
            (Ok(Start { format: FORMAT }), Ok(header)) => Ok(Some((header, Self { offset: line.len() as u64, ..start }))),
            (Ok(Start { format: format @ 2.. }), _) => {
                refuse(format!("has format {format}, and this flapsim reads format {FORMAT}; upgrade flapsim"))
            }
            _ => refuse("is not a sweep's journal, or was changed; copy it again byte for byte, or delete it".to_owned()),
        }
    }

    fn line(&self) -> Result<Vec<u8>, SweepError> {
        let read = || -> io::Result<_> {
            let (mut file, mut line) = (File::open(&self.path)?, Vec::new());
            file.seek(SeekFrom::Start(self.offset))?;
            BufReader::new(file.take(limits::FILE_BYTES)).read_until(b'\n', &mut line)?;
            Ok(line)
        };
        read().map_err(SweepError::at(&self.path))
    }

    /// Moves past the next line if it is whole, and is that of `point`.
    fn next(&mut self, point: usize) -> Result<Option<PointSummary>, SweepError> {
        let line = self.line()?;
        let record = record_in(&line).filter(|record| record.point == point);
        self.offset += if record.is_some() { line.len() as u64 } else { 0 };
        Ok(record)
    }

    /// The next record, which was there when the journal was checked.
    pub fn expect(&mut self, point: usize) -> Result<PointSummary, SweepError> {
        self.next(point)?.ok_or_else(|| {
            SweepError::Refused(format!(
                "{} changed while it was read; try again",
                self.path.display()
            ))
        })
    }

    /// Moves past as many of `points` as the journal holds, and removes them from `points`.
    pub fn pass(&mut self, points: &mut StepBy<Range<usize>>) -> Result<(), SweepError> {
        while let Some(point) = points.clone().next() {
            if self.next(point)?.is_none() {
                break;
            }
            points.next();
        }
        Ok(())
    }

    /// Moves past the last whole line of any of `points`, and gives the offset of each that it found.
    pub fn salvage(
        &mut self,
        points: StepBy<Range<usize>>,
    ) -> Result<BTreeMap<usize, u64>, SweepError> {
        let (mut found, mut ahead) = (BTreeMap::new(), self.clone());
        while let line @ [_, ..] = &ahead.line()?[..] {
            let end = ahead.offset + line.len() as u64;
            if let Some(record) = record_in(line) {
                found.insert(record.point, (ahead.offset, end));
            }
            ahead.offset = end;
        }
        let wanted = points.filter_map(|point| {
            let (start, end) = found.remove(&point)?;
            self.offset = self.offset.max(end);
            Some((point, start))
        });
        Ok(wanted.collect())
    }
}

/// A shard's journal, open for more points. No other process can write to it meanwhile.
pub struct Journal {
    file: File,
    /// A cursor at the journal's first point.
    start: Cursor,
    header: Header,
    /// The points from the first that the journal lacks.
    rest: StepBy<Range<usize>>,
    /// The length of the part before them, and the offsets of those that follow a damaged line.
    ordered: u64,
    unordered: BTreeMap<usize, u64>,
}

impl Journal {
    /// Begins a journal in `folder`, or takes up the one there. Another sweep's files are refused.
    pub fn open(folder: &Path, plan: &Plan, shard: Shard) -> Result<Self, SweepError> {
        refuse_other_sweeps(folder, plan)?;
        let path = folder.join(file_name(shard));
        let mut file = open_locked(&path)?;
        let header = Header { format: FORMAT, shard, plan: plan.clone() };
        let (mut rest, mut ordered, mut unordered) = (shard.points(plan), 0, BTreeMap::new());
        let (start, kept, first_line) = match Cursor::open(&path)? {
            Some((found, _)) if plan.difference(&found.plan).is_some() || found.shard != shard => {
                let why = format!(
                    "{} holds another shard than its name says; move it away",
                    path.display()
                );
                return Err(SweepError::Refused(why));
            }
            Some((_, start)) => {
                let mut end = start.clone();
                end.pass(&mut rest)?;
                (ordered, unordered) = (end.offset, end.salvage(rest.clone())?);
                (start, end.offset, String::new())
            }
            None => {
                let line = serde_json::to_string(&header).expect("every key is text") + "\n";
                (Cursor { path: path.clone(), offset: line.len() as u64 }, 0, line)
            }
        };
        let mut mend = || {
            file.set_len(kept)?;
            file.seek(SeekFrom::End(0))?;
            file.write_all(first_line.as_bytes())
        };
        mend().map_err(SweepError::at(&path))?;
        let mut journal = Self { file, start, header, rest, ordered, unordered };
        journal.order_if_whole()?;
        Ok(journal)
    }

    /// The journal's file.
    pub fn path(&self) -> &Path {
        &self.start.path
    }

    /// How many points the journal's shard has.
    pub fn points(&self) -> usize {
        self.header.shard.points(&self.header.plan).len()
    }

    /// The points that the journal still lacks, in order.
    pub fn missing(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        if self.unordered.is_empty() {
            return Either::Left(self.rest.clone());
        }
        let lacking = self.rest.clone().filter(|point| !self.unordered.contains_key(point));
        Either::Right(lacking.collect::<Vec<_>>().into_iter())
    }

    pub(super) fn append(&mut self, record: &PointSummary) -> Result<(), SweepError> {
        let failed = SweepError::at(&self.start.path);
        if self.unordered.is_empty() {
            assert_eq!(self.rest.next(), Some(record.point), "points are added in order");
        } else {
            self.unordered.insert(record.point, self.file.stream_position().map_err(&failed)?);
        }
        self.file.write_all(line_of(record).as_bytes()).map_err(failed)?;
        self.order_if_whole()
    }

    fn order_if_whole(&mut self) -> Result<(), SweepError> {
        if self.unordered.is_empty() || self.unordered.len() < self.rest.len() {
            return Ok(());
        }
        let path = &self.start.path;
        let rewrite = || {
            let mut out = BufWriter::new(AtomicWriteFile::open(path)?);
            io::copy(&mut File::open(path)?.take(self.ordered), &mut out)?;
            for &offset in self.unordered.values() {
                let line = Cursor { path: path.clone(), offset }.line();
                out.write_all(&line.map_err(io::Error::other)?)?;
            }
            out.into_inner()?.commit()
        };
        rewrite().map_err(SweepError::at(path))?;
        self.file = open_locked(path)?;
        self.rest = (0..0).step_by(1);
        self.unordered.clear();
        Ok(())
    }

    /// The results, if the journal holds every point of the sweep.
    pub fn finished(&self) -> Option<Finished<'_>> {
        let is_finished = self.header.shard == Shard::WHOLE && self.rest.len() == 0;
        is_finished.then_some(Finished { plan: &self.header.plan, start: &self.start })
    }
}

fn refuse_other_sweeps(folder: &Path, plan: &Plan) -> Result<(), SweepError> {
    // Results are listed first: a journal is always older than those made from it.
    let (results, mut is_known) = (files_in(folder, is_result)?, false);
    for path in files_in(folder, is_journal)? {
        let Some((header, _)) = Cursor::open(&path)? else { continue };
        if header.plan.model_version != plan.model_version {
            return Err(SweepError::OtherModel {
                path,
                versions: [header.plan.model_version, plan.model_version],
                release: header.plan.version,
                is_finished: Shards::find(&[folder.to_owned()]).is_ok(),
            });
        }
        if let Some(mismatch) = plan.difference(&header.plan) {
            return Err(SweepError::OtherSweep { path, mismatch });
        }
        is_known = true;
    }
    match results.first() {
        Some(path) if !is_known => Err(SweepError::NoJournal(path.clone())),
        _ => Ok(()),
    }
}

/// Every point of a sweep, read from its journal one at a time.
#[derive(Clone, Copy)]
pub struct Finished<'a> {
    pub(crate) plan: &'a Plan,
    start: &'a Cursor,
}

impl Finished<'_> {
    pub(crate) fn records(&self) -> impl Iterator<Item = io::Result<PointSummary>> + use<> {
        let mut cursor = self.start.clone();
        Shard::WHOLE
            .points(self.plan)
            .map(move |point| cursor.expect(point).map_err(io::Error::other))
    }
}

//! Storm's `AsyncLocalizer`: it fetches a topology's files before the first worker on a supervisor.

use std::collections::BTreeSet;

use crate::net::{Call, Link, Progress, Transfer, Wire};
use crate::sim::{ExitCause, JobId, Purpose, Span, StreamKey, SupervisorId, Time};
use crate::storm::Env;

/// The least that a file costs: three calls and one chunk.
const FILE_ROUND_TRIPS: u8 = 4;
const RETRY_PAUSE: Span = Span::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    /// The slot's own thread first asks Nimbus who the leader is. The files wait for that.
    Leader,
    /// The topology, or its settings.
    SmallFile,
    /// The jar, as far as its first segment.
    Jar,
}

#[derive(Debug)]
struct Download {
    job: JobId,
    /// These run side by side.
    calls: Vec<(Part, Call)>,
    jar: Option<Transfer>,
    /// Whether an assignment that waited for it has been withdrawn.
    is_withdrawn: bool,
    wire: Wire,
}

impl Download {
    fn next_call_timer(&self) -> Time {
        self.calls.iter().map(|(_, call)| call.next_timer()).min().unwrap_or(Time::NEVER)
    }

    fn wake_at(&self) -> Time {
        self.next_call_timer().min(self.jar.map_or(Time::NEVER, |jar| jar.ends_at()))
    }

    fn lacks(&self, part: Part) -> bool {
        self.calls.iter().any(|(it, _)| *it == part)
    }

    /// Runs up to now. An error ends the supervisor.
    fn advance(&mut self, env: Env<'_>) -> Result<(), ExitCause> {
        let file = |at| Call::new(env.run.nimbus_call(FILE_ROUND_TRIPS), at);
        loop {
            // `releaseSlotFor` reads the small files, and does not expect them to be missing.
            if self.is_withdrawn && self.lacks(Part::SmallFile) {
                return Err(ExitCause::DownloadWithdrawn);
            }
            let at = self.next_call_timer();
            let due = self.calls.iter().position(|(_, call)| call.next_timer() == at);
            let Some(index) = due.filter(|_| at <= env.now) else { break };
            let ((part, call), mut last) = (&mut self.calls[index], Progress::Began);
            call.advance(at, &mut self.wire, &mut |_, progress| last = progress);
            match (*part, last) {
                (_, Progress::Began | Progress::Delivered) => {}
                (Part::Leader, Progress::Answered) => {
                    let files = [Part::Jar, Part::SmallFile, Part::SmallFile];
                    self.calls = files.map(|part| (part, file(at))).into();
                }
                (Part::Leader, _) => return Err(ExitCause::NimbusUnreachable),
                (part, Progress::Answered) => {
                    self.calls.remove(index);
                    if part == Part::Jar {
                        let bytes = env.run.setup.jobs[self.job.index()].jar;
                        self.jar = Some(Transfer::new(at, bytes, self.wire.link()));
                    }
                }
                _ => *call = file(at + RETRY_PAUSE),
            }
        }
        self.jar.take_if(|jar| jar.ends_at() <= env.now);
        Ok(())
    }
}

#[derive(Debug, Default)]
pub(super) struct Localizer {
    downloads: Vec<Download>,
    downloaded: BTreeSet<JobId>,
}

impl Localizer {
    pub fn has(&self, job: JobId) -> bool {
        self.downloaded.contains(&job)
    }

    pub fn wake_at(&self) -> Time {
        self.downloads.iter().map(Download::wake_at).min().unwrap_or(Time::NEVER)
    }

    /// Starts to fetch a job's files, unless that is under way.
    pub fn request(&mut self, env: Env<'_>, supervisor: SupervisorId, job: JobId, wire: &Wire) {
        if wire.link().is_clean() && self.downloads.is_empty() {
            self.downloaded.insert(job);
        } else if self.downloads.iter().all(|download| download.job != job) {
            let key = env.run.key(Purpose::Download, StreamKey::pair(supervisor.0, job.0));
            self.downloads.push(Download {
                job,
                calls: vec![(Part::Leader, Call::new(env.run.nimbus_call(1), env.now))],
                jar: None,
                is_withdrawn: false,
                wire: wire.fork(key.incarnation(env.now.elapsed().micros() as u64)),
            });
        }
    }

    /// An assignment that waited for this job's files has been withdrawn.
    pub fn withdraw(&mut self, job: JobId) {
        self.downloads.iter_mut().for_each(|download| download.is_withdrawn |= download.job == job);
    }

    /// Runs up to now. An error ends the supervisor.
    pub fn advance(&mut self, env: Env<'_>) -> Result<(), ExitCause> {
        let outcome = self.downloads.iter_mut().try_for_each(|download| download.advance(env));
        let is_done = |download: &mut Download| download.calls.is_empty() && download.jar.is_none();
        self.downloaded.extend(self.downloads.extract_if(.., is_done).map(|done| done.job));
        outcome.inspect_err(|_| self.abort())
    }

    pub fn set_link(&mut self, now: Time, link: &Link) {
        for download in &mut self.downloads {
            download.wire.set_link(link.clone());
            download.jar.iter_mut().for_each(|jar| jar.set_link(now, link));
        }
    }

    /// Downloads do not outlive the supervisor's process.
    pub fn abort(&mut self) {
        self.downloads.clear();
    }

    /// A new supervisor deletes the files of every topology that it has no assignment of.
    pub fn clean_up(&mut self, is_assigned: impl Fn(JobId) -> bool) {
        self.downloaded.retain(|&job| is_assigned(job));
    }
}

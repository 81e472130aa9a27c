//! Storm's `AsyncLocalizer`: it fetches a topology's files before the first worker on a supervisor.

use std::collections::BTreeSet;

use super::sync::NIMBUS_CALL;
use crate::net::{Call, CallConfig, Link, Progress, Wire};
use crate::sim::{JobId, Purpose, Span, StreamKey, SupervisorId, Time};
use crate::storm::Env;

/// The least that a file costs: three calls and one chunk. A real jar has many more chunks.
const FILE: CallConfig = CallConfig { round_trips: 4, timeout: NIMBUS_CALL.timeout };
const RETRY_PAUSE: Span = Span::from_secs(3);
/// The jar, the topology and its settings.
const FILES: usize = 3;

#[derive(Debug)]
struct Download {
    job: JobId,
    /// There is one call for each file that is still missing. They run side by side.
    calls: Vec<Call>,
    wire: Wire,
}

impl Download {
    fn next_timer(&self) -> Time {
        self.calls.iter().map(Call::next_timer).min().unwrap_or(Time::NEVER)
    }

    /// Returns whether every file is there by `now`.
    fn advance(&mut self, now: Time) -> bool {
        while let at = self.next_timer()
            && at <= now
        {
            self.calls.retain_mut(|call| {
                let mut is_done = false;
                call.advance(at, &mut self.wire, &mut |_, progress| {
                    is_done = progress == Progress::Answered
                });
                if call.is_over() {
                    *call = Call::new(FILE, at + RETRY_PAUSE);
                }
                !is_done
            });
        }
        self.calls.is_empty()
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
        self.downloads.iter().map(Download::next_timer).min().unwrap_or(Time::NEVER)
    }

    /// Starts to fetch a job's files, unless that is under way.
    pub fn request(&mut self, env: Env<'_>, supervisor: SupervisorId, job: JobId, wire: &Wire) {
        if wire.link().is_clean() && self.downloads.is_empty() {
            self.downloaded.insert(job);
        } else if self.downloads.iter().all(|download| download.job != job) {
            let key = env.run.key(Purpose::Download, StreamKey::pair(supervisor.0, job.0));
            self.downloads.push(Download {
                job,
                calls: (0..FILES).map(|_| Call::new(FILE, env.now)).collect(),
                wire: wire.fork(key.incarnation(env.now.elapsed().micros() as u64)),
            });
        }
    }

    pub fn advance(&mut self, now: Time) {
        for done in self.downloads.extract_if(.., |download| download.advance(now)) {
            self.downloaded.insert(done.job);
        }
    }

    pub fn set_link(&mut self, link: &Link) {
        self.downloads.iter_mut().for_each(|download| download.wire.set_link(link.clone()));
    }

    /// Downloads do not outlive the supervisor's process. Finished files stay on its disk.
    pub fn abort(&mut self) {
        self.downloads.clear();
    }
}

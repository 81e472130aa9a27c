//! A scenario from the logs of a Storm 2 Nimbus.

mod causes;
mod cluster;
mod counts;
mod diagnosis;
mod entry;
mod events;
mod fit;
mod history;
mod incident;
mod lines;
mod message;
mod replaced;
mod scale_model;
mod scenario;
mod signs;
mod stream;
mod topology;

use std::fs::File;
use std::path::{Path, PathBuf};

use entry::{Kind, LogEntry};
use history::{History, setting};
use incident::Incident;
use lines::Lines;
use signs::{Delays, Signs};
use stream::{Taken, Tally};

use super::{LogTime, Site};
use crate::scenario::{Advice, Blacklist, Diagnostic, ScenarioError, StormYaml, limits};
use crate::sim::Span;

/// How long before its fault a scenario starts, at most.
const LEAD_IN: Span = Span::from_secs(300);
/// The shortest quiet time that separates two incidents.
const QUIET: Span = Span::from_secs(3600);

/// The part of a log to look at. Earlier lines still tell where the workers are.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogWindow {
    /// The window's start, which becomes time 0.
    pub since: Option<LogTime>,
    /// The window's end.
    pub until: Option<LogTime>,
}

/// What one or more of Nimbus's logs show.
pub struct NimbusLog<'a> {
    paths: Vec<PathBuf>,
    site: &'a Site,
    history: History,
    tally: Tally,
    /// The times that the logs cover, within the window.
    covered: (LogTime, LogTime),
    incidents: Vec<Incident>,
    /// The incident with the most symptoms.
    incident: Option<Incident>,
    /// Time 0 of the scenario and of the events.
    origin: LogTime,
}

/// Why a log gives no scenario.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    /// What the log shows makes no valid scenario, as when it passes a limit.
    #[error(transparent)]
    Input(#[from] ScenarioError),
    /// Simulating the incident broke one of the simulator's invariants.
    #[error("{0}")]
    Breach(String),
}

fn whole_seconds(length: Span) -> Span {
    Span::from_secs(length.seconds().round() as i64)
}

impl<'a> NimbusLog<'a> {
    /// Reads logs, plain or gzipped and in any order, as a stream.
    pub fn read(
        paths: &'a [PathBuf],
        window: LogWindow,
        site: &'a Site,
    ) -> Result<Self, ScenarioError> {
        let open = |path: &PathBuf| {
            let lines = File::open(path).and_then(Lines::new);
            lines.map_err(|error| Diagnostic::unreadable(path, &error))
        };
        let logs = paths.iter().map(open).collect::<Result<_, _>>()?;
        Self::from_lines(paths.to_vec(), logs, window, site)
    }

    /// Like [`Self::read`] for one log in memory, with `name` only naming it in messages.
    pub fn from_bytes(
        name: impl AsRef<Path>,
        bytes: &[u8],
        window: LogWindow,
        site: &'a Site,
    ) -> Result<Self, ScenarioError> {
        let lines = Lines::new(bytes).expect("memory can be read");
        Self::from_lines(vec![name.as_ref().to_owned()], vec![lines], window, site)
    }

    fn from_lines(
        paths: Vec<PathBuf>,
        logs: Vec<Lines<'_>>,
        window: LogWindow,
        site: &'a Site,
    ) -> Result<Self, ScenarioError> {
        let label = paths.first().map(|path| path.display().to_string()).unwrap_or_default();
        let refuse = |message: String| Err(Diagnostic::new(&label, None, message).into());
        let refuse_window = |message: String| {
            Err(Diagnostic::new(&label, None, message).advising(Advice::ChangeWindow).into())
        };
        if window.since.zip(window.until).is_some_and(|(since, until)| since >= until) {
            return refuse_window("`since` must be before `until`".to_owned());
        }
        let mut history = History::new(window.since, site.storm_yaml.as_ref());
        let logs = paths.iter().map(|path| path.display().to_string()).zip(logs).collect();
        let mut tally = stream::read(logs, |at, topic, text| {
            if window.until.is_some_and(|until| at > until) || history.weight() > limits::LOG_EVENTS
            {
                Taken::Last
            } else if history.take(at, topic, text) {
                Taken::Whole
            } else {
                Taken::Cut
            }
        });
        if history.weight() > limits::LOG_EVENTS {
            return refuse_window(format!(
                "the log is over the limit of {} events; choose a part of it with `since` and `until`",
                limits::LOG_EVENTS
            ));
        }
        let Some((first, last)) = tally.span else {
            return refuse("no line has the layout of Storm's logs, `2027-01-02 13:50:24.912 logger thread [INFO] text`; give Nimbus's nimbus.log".to_owned());
        };
        let covered = (
            window.since.map_or(first, |since| since.max(first)),
            window.until.map_or(last, |until| until.min(last)),
        );
        if covered.0 > covered.1 {
            let span = if window.since > Some(last) {
                format!("ends at {last}")
            } else {
                format!("starts at {first}")
            };
            return refuse_window(format!(
                "the log {span}, so nothing lies between `since` and `until`; use the log's own clock"
            ));
        }
        history.pass_time(covered.1);
        history.name_hosts();
        let is_empty = history.entries.iter().all(|entry| entry.supervisor.is_none());
        if let Some((file, line)) = &tally.old {
            let old = "Storm 1 or older wrote this line, and its logs are not supported";
            if is_empty {
                let advice =
                    "give the log of a Storm 2 Nimbus, or list the outages for `import outages`";
                return Err(Diagnostic::new(file, Some(*line), format!("{old}; {advice}")).into());
            }
            tally.warnings.push(format!("{file}:{line}: {old}; such lines were passed over"));
        }
        if is_empty && history.lacks_assignments {
            return refuse(format!("no assignment can be read: {}", tally.warnings.join("; ")));
        }
        if is_empty && tally.lines == 1 {
            return refuse("the log is a single line, which shows no assignment; lines must end in LF or CRLF, not CR alone".to_owned());
        }
        if is_empty {
            return refuse(format!(
                "none of the {} lines read shows an assignment, a ban or an absent supervisor; give the log of a Storm 2 Nimbus, at level INFO, with the rotated files before it",
                tally.lines
            ));
        }

        let mut log = Self {
            paths,
            site,
            history,
            tally,
            covered,
            incidents: Vec::new(),
            incident: None,
            origin: covered.0,
        };
        let resume_time = setting(log.settings(), "blacklist.scheduler.resume.time.secs")
            .unwrap_or(Blacklist::default().resume_time);
        // A banned node is quiet until its ban ends.
        log.incidents = incident::incidents(&log.history.entries, QUIET.max(resume_time * 2));
        log.incident = log.incidents.iter().copied().max_by_key(|incident| incident.symptoms);
        log.incident = log.incident.map(|incident| log.with_submission(incident));
        log.origin = window.since.unwrap_or_else(|| log.natural_origin());
        Ok(log)
    }

    /// The settings that Nimbus logged when it last started before the incident.
    fn logged_settings(&self) -> Option<&StormYaml> {
        let all = &self.history.settings;
        let before =
            all.iter().rfind(|(at, _)| self.incident.is_none_or(|incident| *at <= incident.first));
        before.or(all.first()).map(|(_, settings)| settings)
    }

    fn settings(&self) -> Option<&StormYaml> {
        self.site.storm_yaml.as_ref().or(self.logged_settings())
    }

    fn delays(&self) -> Delays {
        Delays::of(self.settings())
    }

    /// An incident in which a new topology's workers never come up begins with its submission.
    fn with_submission(&self, incident: Incident) -> Incident {
        let (entries, delays) = (&self.history.entries, self.delays());
        let earliest = LogTime(incident.first.0 - delays.launch);
        let signs = Signs::of(entries, (earliest, incident.last), delays, &Default::default());
        let is_submission = |at: &LogTime| {
            incident::between(entries, *at, *at).iter().any(|it| it.kind == Kind::WorkerAssigned)
        };
        let launches = signs.failed_launches().map(|it| it.assigned.at);
        match launches.min().filter(is_submission) {
            Some(at) if signs.supervisors_are_well() => {
                Incident { first: at.min(incident.first), ..incident }
            }
            _ => incident,
        }
    }

    /// The default time 0: shortly before the fault, but after the workers reached their starting
    /// places.
    fn natural_origin(&self) -> LogTime {
        let first = self.incident.map_or(self.covered.1, |incident| incident.first);
        let moves = |entry: &&LogEntry| entry.at < first && entry.topology.is_some();
        let settled =
            self.history.entries.iter().rfind(moves).map_or(self.covered.0, |entry| entry.at);
        let start = LogTime(first.0 - self.delays().task);
        settled.clamp(LogTime(start.0 - LEAD_IN), start)
    }

    fn since_origin(&self, time: LogTime) -> Span {
        (time.0 - self.origin.0).max(Span::ZERO)
    }

    /// How many lines were read, used and skipped.
    pub fn summary(&self) -> String {
        let Tally { lines, strange, cut, .. } = self.tally;
        let used = self.history.understood;
        let other = lines - strange - used - cut;
        let cut = if cut > 0 { format!(" Cut short: {cut}.") } else { String::new() };
        format!(
            "Read {lines} lines: used {used}, passed over {other} on other matters, and skipped {strange} strange ones, such as stack traces.{cut}"
        )
    }

    /// Files and lines that could be read only in part, and clocks that stepped back.
    pub fn warnings(&self) -> &[String] {
        &self.tally.warnings
    }
}

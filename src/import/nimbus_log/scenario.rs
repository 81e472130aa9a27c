//! Writes a log's incident as a scenario.

use itertools::Itertools;

use super::counts::Counts;
use super::entry::{Kind, LogEntry};
use super::incident::{self, Incident, between, count};
use super::scale_model::MOST_SUSPECTS;
use super::{LogError, NimbusLog, fit, whole_seconds};
use crate::import::draft::Draft;
use crate::import::format::{file_name, scalar, some_of, span};
use crate::import::{Imported, LogTime};
use crate::scenario::{Setup, Share};
use crate::sim::Span;

/// How long a run goes on after the fault: enough to recover and stay healthy for `stable_for`.
const TAIL: Span = Span::from_secs(20 * 60);
/// The most lines of a timeline.
const TIMELINE: usize = 60;

impl NimbusLog<'_> {
    /// The most runs that it takes to find the loss.
    pub const MOST_RUNS: u64 = fit::LEVELS as u64 * fit::SEEDS;

    /// A scenario that starts from the logged placement, and puts the loss that would explain the
    /// log on the suspect nodes. Its comments hold the incident's timeline.
    ///
    /// It simulates the incident several hundred times to find that loss.
    pub fn scenario(&self) -> Result<Imported, LogError> {
        self.scenario_with_progress(&|| ())
    }

    /// Like [`Self::scenario`], and calls `progress` as each of the [`Self::MOST_RUNS`] is made or
    /// proves needless.
    pub fn scenario_with_progress(
        &self,
        progress: &(dyn Fn() + Sync),
    ) -> Result<Imported, LogError> {
        let mut draft = Draft::new(&self.paths[0], self.site, self.logged_settings());
        draft.preface.push(format!(
            "Imported from {}.",
            some_of(self.paths.iter().map(|path| file_name(path)))
        ));
        draft.preface.push(self.summary());
        draft.preface.push(format!("Time 0 is {:#} on the log's clock.", self.origin));
        draft.warnings.extend_from_slice(self.warnings());
        self.check_settings(&mut draft);

        let calm = Incident {
            first: LogTime(self.covered.1.0 + Span::MICROSECOND),
            last: self.covered.1,
            symptoms: 0,
        };
        let incident = self.incident.unwrap_or(calm);
        let end = LogTime(incident.last.0 + TAIL);
        let entries = between(&self.history.entries, incident.first, end);
        let (suspects, strays) = incident::suspects(entries);
        let description = match self.incident {
            Some(_) => format!("The incident of {}, as Nimbus logged it.", incident.first),
            None => "The cluster in a log that shows no trouble.".to_owned(),
        };
        draft.start(&description, whole_seconds(self.since_origin(end)), 100);
        let hosts = self.hosts(&suspects, &mut draft);
        draft.cluster(&hosts.host_list.hosts);
        self.jobs(incident.first, end, &hosts, &mut draft);
        draft.settings();

        if suspects.is_empty() {
            draft.warnings.push(
                "the log shows no trouble on any known host, so the scenario has no fault"
                    .to_owned(),
            );
        } else {
            if !strays.is_empty() {
                draft.assume(format!(
                    "A single dead worker does not make these suspect: {}.",
                    some_of(hosts.names(&strays))
                ));
            }
            let setup = self.fault(incident, &hosts.names(&suspects), &mut draft, progress)?;
            self.observed(incident, entries, &setup, &mut draft);
            self.other_incidents(incident, &mut draft);
        }
        draft.preface.extend([
            "",
            "A Nimbus log cannot show the loss itself, when it began and ended, when a worker stopped or came",
            "up, how much a topology processed, or most absences of a supervisor that is not banned.",
        ].map(str::to_owned));
        Ok(draft.finish()?)
    }

    fn fault_start(&self, incident: Incident) -> Span {
        whole_seconds(self.since_origin(LogTime(incident.first.0 - self.delay())))
    }

    fn check_settings(&self, draft: &mut Draft<'_>) {
        match (&self.site.storm_yaml, self.logged_settings()) {
            (None, Some(_)) => {
                draft.assume("The settings are those that Nimbus logged when it started.")
            }
            (Some(given), Some(logged)) => {
                let keys = given
                    .differences(logged)
                    .filter(|key| !key.starts_with("supervisor."))
                    .join(", ");
                if !keys.is_empty() {
                    let path = file_name(given.path());
                    draft.warnings.push(format!("Nimbus logged other values than {path} has for {keys}; the file's are used, so the loss may be misjudged"));
                }
            }
            _ => {}
        }
        if self.history.inherits_bans {
            draft.warnings.push("bans were in force before the part of the log that was read, but a scenario starts with none; start earlier".to_owned());
        }
    }

    /// Writes the fault, and gives the scenario's settings.
    fn fault(
        &self,
        incident: Incident,
        suspects: &[&str],
        draft: &mut Draft<'_>,
        progress: &(dyn Fn() + Sync),
    ) -> Result<Setup, LogError> {
        let at = self.fault_start(incident);
        let length = whole_seconds(self.since_origin(incident.last) - at).max(self.delay());
        let nodes = suspects.iter().map(|name| scalar(name)).join(", ");
        draft.line(format_args!(
            "\nfaults:\n  - at: {}\n    for: {}\n    nodes: [{nodes}]",
            span(at),
            span(length)
        ));
        let mut trial = draft.clone();
        trial.line("    loss: 100%");
        let setup = trial.load()?.base;

        let window = length.min(fit::window(suspects.len()));
        // An extra half round includes Nimbus's reaction to the last symptom.
        let duration = at + window + setup.timing.monitor_every / 2;
        let entries =
            between(&self.history.entries, incident.first, LogTime(self.origin.0 + duration));
        let beginning = Setup { duration, stable_for: window, ..setup.clone() };
        let logged = Counts::logged(entries, &beginning, self.origin);
        let fit = fit::fit(&beginning, logged, progress).map_err(LogError::Breach)?;
        draft.line(format_args!("    loss: {}", fit.loss));

        draft.assume(format!(
            "The fault is packet loss on the suspect nodes, from {} before the first symptom to the last. It may have begun earlier and ended later.",
            self.delay()
        ));
        let counts = format!(
            "the reassignments ({}), bans ({}) and absences (at least {}) of the fault's first {}",
            logged.reassignments,
            logged.bans,
            logged.absences,
            span(window)
        );
        if fit.explains {
            draft.assume(format!("The loss is {}: at levels inside that range, {counts} lie within the results of {} simulated runs.", fit.loss, fit::SEEDS));
        } else {
            draft.warnings.push(format!("no level of packet loss gives {counts}, so the cause may be another; {} comes nearest", fit.loss));
        }
        if suspects.len() > MOST_SUSPECTS {
            draft.assume(format!(
                "The suspects share one cause. To find the loss, each run took {MOST_SUSPECTS} of the {}, and the same share of the other nodes, the workers and the logged counts.",
                suspects.len()
            ));
        }
        if fit.loss.high == Share(1.0) {
            draft.assume(
                "The nodes stayed up. To Nimbus, a crash looks the same as a loss of 100%.",
            );
        }
        if fit.explains && !fit.others.is_empty() {
            draft.warnings.push(format!(
                "a loss of {} gives the log's counts too, not only {}; try the scenario with both",
                fit.others.iter().join(" or "),
                fit.loss
            ));
        }
        Ok(setup)
    }

    fn observed(
        &self,
        incident: Incident,
        entries: &[LogEntry],
        setup: &Setup,
        draft: &mut Draft<'_>,
    ) {
        draft.preface.extend(["", "Timeline:"].map(str::to_owned));
        let mut events = entries.iter().filter(|entry| entry.kind.is_event());
        for entry in events.by_ref().take(TIMELINE) {
            let t = span(whole_seconds(self.since_origin(entry.at)));
            draft.preface.push(format!("  {}  {t:>10}  {}", entry.at, self.describe(entry)));
        }
        if let more @ 1.. = events.count() {
            draft.preface.push(format!("  ... and {more} more; --json lists them all"));
        }

        draft.line("\n# What the log shows. `flapsim run` puts these beside the simulated range.\nobserved:");
        let [reassignments, bans] =
            [Kind::WorkerReassigned, Kind::Banned].map(|kind| count(entries, kind));
        draft.line(format_args!("  reassignments: {reassignments}\n  bans: {bans}"));
        let start = LogTime(self.origin.0 + self.fault_start(incident));
        let end = self.covered.1.min(LogTime(incident.last.0 + TAIL));
        let incomplete = incident::incomplete_time(entries, end, &setup.timing);
        draft.line(format_args!("  incomplete_time: {}", span(whole_seconds(incomplete))));
        let stable_for = setup.stable_for;
        let verdict = match incident::converged_at(entries, start, end, &setup.timing, stable_for) {
            Some(at) => {
                let convergence = span(whole_seconds(at.0 - start.0));
                draft.line(format_args!("  convergence: {convergence}"));
                format!(
                    "Convergence: {convergence} from the fault's start, and then no worker died for {stable_for}."
                )
            }
            None => format!(
                "Convergence: not seen. In the {} from the fault's start, not every topology kept all its workers for {stable_for}.",
                span(whole_seconds(end.0 - start.0))
            ),
        };
        draft.preface.extend([String::new(), verdict]);
    }

    fn other_incidents(&self, chosen: Incident, draft: &mut Draft<'_>) {
        if self.incidents.len() > 1 {
            let others = self.incidents.iter().filter(|other| other.first != chosen.first);
            let others = some_of(others.map(|other| format!("{} to {}", other.first, other.last)));
            draft.warnings.push(format!(
                "the log holds {} incidents, and this is the one with the most symptoms; choose another with --since and --until: {others}",
                self.incidents.len()
            ));
        }
    }
}

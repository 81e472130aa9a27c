//! Writes a log's incident as a scenario.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use itertools::Itertools;

use super::causes::Evidence;
use super::diagnosis::Diagnosis;
use super::entry::{Kind, LogEntry};
use super::incident::{self, Incident, between, count};
use super::replaced::replacements;
use super::signs::Signs;
use super::{LogError, NimbusLog, fit, whole_seconds};
use crate::import::draft::Draft;
use crate::import::format::{file_name, some_of, span};
use crate::import::{Imported, LogTime};
use crate::scenario::Setup;
use crate::sim::Span;

/// How long a run goes on after the fault: enough to recover and stay healthy for `stable_for`.
const TAIL: Span = Span::from_secs(20 * 60);
/// The most lines of a timeline.
const TIMELINE: usize = 60;

impl NimbusLog<'_> {
    /// The most runs that a diagnosis takes: two causes have a level of loss, and fewer than ten
    /// have none.
    pub const MOST_RUNS: u64 = 2 * fit::LEVELS as u64 * fit::SEEDS + 10 * fit::FIRST_SEEDS;

    /// A scenario that starts from the logged placement, with the faults that would explain the
    /// log. Any other cause that fits gets arms. Its comments hold the timeline and the evidence.
    ///
    /// It simulates the incident up to several hundred times.
    pub fn scenario(&self) -> Result<Imported, LogError> {
        self.scenario_with_progress(&|| ())
    }

    /// Like [`Self::scenario`], and calls `progress` as each of the [`Self::MOST_RUNS`] is made or
    /// proves needless.
    pub fn scenario_with_progress(
        &self,
        progress: &(dyn Fn() + Sync),
    ) -> Result<Imported, LogError> {
        let runs = AtomicU64::new(0);
        let imported = self.write(&|| {
            runs.fetch_add(1, Ordering::Relaxed);
            progress();
        });
        (runs.into_inner()..Self::MOST_RUNS).for_each(|_| progress());
        imported
    }

    fn write(&self, progress: &(dyn Fn() + Sync)) -> Result<Imported, LogError> {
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
        let (delays, seen) = (self.delays(), (incident.first, end.min(self.covered.1)));
        let signs = |ignored| Signs::of(&self.history.entries, seen, delays, ignored);
        let none = BTreeSet::new();
        let replacements = &replacements(&self.history.supervisors, &signs(&none).outages, end);
        let replaced = replacements.iter().map(|it| it.old).collect();
        let (suspects, strays) = incident::suspects(entries, &replaced);
        let description = match self.incident {
            Some(_) => format!("The incident of {}, as Nimbus logged it.", incident.first),
            None => "The cluster in a log that shows no trouble.".to_owned(),
        };
        draft.start(&description, whole_seconds(self.since_origin(end)), 100);
        let troubled = suspects.union(&strays).copied().collect();
        let hosts = &self.hosts((incident.first, end), &troubled, replacements, &mut draft);
        hosts.write(&mut draft);
        let jobs = &self.jobs(incident.first, end, hosts, &mut draft);
        draft.settings();

        let evidence = &Evidence {
            incident,
            entries: between(entries, incident.first, incident.last),
            signs: &signs(&replaced),
            replacements,
            suspects: &suspects,
            hosts,
            jobs,
            delays,
            is_one_machine: self.history.is_one_machine(),
        };
        if suspects.is_empty() && evidence.facts().is_empty() {
            let light_loss = "; but light packet loss can stall a topology and leave no trace in this log, so check its acks and its nodes' retransmissions";
            draft.warnings.push(format!(
                "the log shows no trouble on any known host, so the scenario has no fault{}",
                if evidence.is_one_machine { "" } else { light_loss }
            ));
        } else {
            if !strays.is_empty() {
                draft.assume(format!(
                    "A single dead worker does not make these suspect: {}.",
                    some_of(hosts.names(&strays))
                ));
            }
            draft.assume("Each fault lasts as long as its symptoms. It may have begun earlier and ended later.");
            let setup = draft.load()?.base;
            self.timeline(entries, &mut draft);
            let unnoticed = Diagnosis { log: self, evidence, progress }.write(&mut draft)?;
            self.observed(incident, entries, &setup, unnoticed, &mut draft);
            self.other_incidents(incident, &mut draft);
        }
        draft.preface.extend([
            "",
            "A Nimbus log cannot show the loss itself, when it began and ended, when a worker stopped or came",
            "up, how much a topology processed, or most absences of a supervisor that is not banned.",
        ].map(str::to_owned));
        Ok(draft.finish()?)
    }

    pub(super) fn fault_start(&self, incident: Incident) -> Span {
        whole_seconds(self.since_origin(LogTime(incident.first.0 - self.delays().task)))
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
                    draft.warnings.push(format!("Nimbus logged other values than {path} has for {keys}; the file's are used, so the cause may be misjudged"));
                }
            }
            _ => {}
        }
        if let Some(version) = &self.history.early_version {
            draft.warnings.push(format!("Storm {version} has no switch for bad slots or send failures, so advice on `bad_slots` and `send_failures` needs Storm 2.2 or later"));
        }
        if self.history.inherits_bans {
            draft.warnings.push("bans were in force before the part of the log that was read, but a scenario starts with none; start earlier".to_owned());
        }
    }

    fn timeline(&self, entries: &[LogEntry], draft: &mut Draft<'_>) {
        draft.preface.extend(["", "Timeline:"].map(str::to_owned));
        let mut events = entries.iter().filter(|entry| entry.kind.is_event());
        for entry in events.by_ref().take(TIMELINE) {
            let t = span(whole_seconds(self.since_origin(entry.at)));
            draft.preface.push(format!("  {}  {t:>10}  {}", entry.at, self.describe(entry)));
        }
        if let more @ 1.. = events.count() {
            draft.preface.push(format!("  ... and {more} more; --json lists them all"));
        }
    }

    fn observed(
        &self,
        incident: Incident,
        entries: &[LogEntry],
        setup: &Setup,
        unnoticed: Span,
        draft: &mut Draft<'_>,
    ) {
        draft.line("\n# What the log shows. `flapsim run` puts these beside the simulated range.\nobserved:");
        let [reassignments, bans] =
            [Kind::WorkerReassigned, Kind::Banned].map(|kind| count(entries, kind));
        if self.history.lacks_assignments {
            draft.line("  # The other figures need the assignments that are cut short.");
            return draft.line(format_args!("  bans: {bans}"));
        }
        draft.line(format_args!("  reassignments: {reassignments}\n  bans: {bans}"));
        let start = LogTime(self.origin.0 + self.fault_start(incident));
        let end = self.covered.1.min(LogTime(incident.last.0 + TAIL));
        let incomplete = incident::incomplete_time(entries, end, &setup.timing, unnoticed);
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
            let others = self.incidents.iter().filter(|other| other.last != chosen.last);
            let others = some_of(others.map(|other| format!("{} to {}", other.first, other.last)));
            draft.warnings.push(format!(
                "the log holds {} incidents, and this is the one with the most symptoms; choose another with --since and --until: {others}",
                self.incidents.len()
            ));
        }
    }
}

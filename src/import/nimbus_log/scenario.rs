//! Writes a log's incident as a scenario.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::entry::{Entry, Index};
use super::fit::{self, Counts};
use super::incident::{self, Incident, between};
use super::scale_model::MOST_SUSPECTS;
use super::{LogError, NimbusLog};
use crate::import::draft::{Draft, file_name, scalar, some_of, span};
use crate::import::hosts::Roster;
use crate::import::{Imported, LogTime};
use crate::scenario::{Cluster, Setup, Share};
use crate::sim::Span;

/// How long a run goes on after the fault: enough to recover and stay whole for `stable_for`.
const TAIL: Span = Span::from_secs(20 * 60);
/// The most lines of a timeline.
const TIMELINE: usize = 60;

/// The hosts of a scenario, and the position of each supervisor's among them.
struct Hosts<'a> {
    roster: Roster<'a>,
    positions: Vec<Option<usize>>,
}

impl Hosts<'_> {
    fn names(&self, supervisors: &BTreeSet<Index>) -> Vec<&str> {
        let positions =
            supervisors.iter().filter_map(|supervisor| self.positions[supervisor.get()]);
        positions
            .sorted()
            .dedup()
            .map(|position| self.roster.hosts[position].name.as_str())
            .collect()
    }
}

fn whole_seconds(length: Span) -> Span {
    Span::from_secs(length.seconds().round() as i64)
}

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
        draft.cluster(&hosts.roster.hosts);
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
            "up, or most absences of a supervisor that is not banned.",
        ].map(str::to_owned));
        Ok(draft.finish()?)
    }

    fn since_origin(&self, time: LogTime) -> Span {
        (time.0 - self.origin.0).max(Span::ZERO)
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

    fn hosts(&self, suspects: &BTreeSet<Index>, draft: &mut Draft<'_>) -> Hosts<'_> {
        let supervisors = &self.history.supervisors;
        let mut roster = Roster::of(self.site);
        let mut positions = vec![None; supervisors.len()];
        let mut ports: BTreeMap<usize, BTreeSet<u16>> = BTreeMap::new();
        let mut nameless = Vec::new();
        for (index, supervisor) in
            supervisors.iter().enumerate().sorted_by_key(|(_, supervisor)| supervisor.name())
        {
            if supervisor.host.is_none() {
                // An idle one is among the listed hosts already, under its real name.
                if !self.site.hosts.is_empty() && !suspects.contains(&Index::new(index)) {
                    continue;
                }
                nameless.push(&supervisor.id);
            }
            let position = roster.position(supervisor.name());
            positions[index] = Some(position);
            ports.entry(position).or_default().extend(&supervisor.ports);
        }
        let mut logged = BTreeMap::new();
        for (position, ports) in ports {
            let seen = (ports.len() as u32).min(Cluster::MAX_SLOTS);
            if seen > draft.slots() || (seen > 0 && self.history.has_all_ports) {
                roster.hosts[position].slots.get_or_insert(seen);
            }
            if seen > 0 {
                logged.insert(position, roster.hosts[position].slots.unwrap_or(draft.slots()));
            }
        }
        if !nameless.is_empty() {
            draft.assume(format!("Supervisors that never had a worker go by their ids, as the log gives no host: {}.", some_of(nameless)));
        }
        roster.fill(0, draft);
        self.size_unlogged(&mut roster, &logged, draft);
        Hosts { roster, positions }
    }

    /// Unless the user gave slots, hosts that the log does not size are like most of those it does.
    fn size_unlogged(
        &self,
        roster: &mut Roster<'_>,
        logged: &BTreeMap<usize, u32>,
        draft: &mut Draft<'_>,
    ) {
        if self.site.storm_yaml.is_some() || self.site.hosts.iter().any(|it| it.slots.is_some()) {
            return;
        }
        let commonest = logged.values().sorted().dedup_with_count().max().map(|(_, &slots)| slots);
        let Some(slots) = commonest.filter(|&slots| slots != draft.slots()) else { return };
        let unlogged = (0..roster.hosts.len()).filter(|it| !logged.contains_key(it)).collect_vec();
        if !unlogged.is_empty() {
            draft.assume(format!("Hosts whose ports the log does not show have {slots} slots, the commonest size in it."));
        }
        unlogged.into_iter().for_each(|position| roster.hosts[position].slots = Some(slots));
    }

    fn jobs(&self, start: LogTime, end: LogTime, hosts: &Hosts<'_>, draft: &mut Draft<'_>) {
        let entries = &self.history.entries;
        let layouts =
            incident::layouts(&entries[..entries.partition_point(|entry| entry.at <= end)], start);
        if layouts.is_empty() {
            return draft.typical_jobs(hosts.roster.slots(draft));
        }
        let usual = draft.slots();
        let mut free =
            hosts.roster.hosts.iter().map(|host| host.slots.unwrap_or(usual)).collect_vec();
        let mut uses: BTreeMap<&str, u32> = BTreeMap::new();
        draft.line("\njobs:");
        for (index, layout) in layouts {
            let topology = &self.history.topologies[index.get()];
            let name = match *uses.entry(topology.name()).and_modify(|uses| *uses += 1).or_insert(1)
            {
                1 => topology.name().to_owned(),
                again => format!("{} ({again})", topology.name()),
            };
            draft.line(format_args!(
                "  - name: {}\n    workers: {}\n    protocol: storm",
                scalar(&name),
                layout.workers
            ));
            let submitted = topology
                .submitted
                .filter(|&at| at >= start)
                .map(|at| whole_seconds(self.since_origin(at)));
            if let Some(at) = submitted {
                draft.line(format_args!("    submit_at: {}", span(at)));
            } else {
                let positions = layout
                    .placement
                    .values()
                    .filter_map(|supervisor| hosts.positions[supervisor.get()]);
                let fitting = positions.filter(|&position| {
                    free[position].checked_sub(1).map(|left| free[position] = left).is_some()
                });
                let nodes = fitting
                    .map(|position| scalar(&hosts.roster.hosts[position].name))
                    .collect_vec();
                draft.line(format_args!("    placement: [{}]", nodes.join(", ")));
                if nodes.len() < layout.workers {
                    draft.assume(format!("Nimbus places those workers of {name} whose first slot is unknown, or is not free."));
                }
            }
            if let Some(at) = topology.killed.filter(|&at| at <= end) {
                let earliest = submitted.unwrap_or_default() + Span::from_secs(1);
                draft.line(format_args!(
                    "    kill_at: {}",
                    span(whole_seconds(self.since_origin(at)).max(earliest))
                ));
            }
        }
        draft.assume("There are no topologies but those with an assignment in the log.");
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
        // Half a round more takes in what Nimbus did about the last symptom.
        let duration = at + window + setup.timing.monitor_every / 2;
        let entries =
            between(&self.history.entries, incident.first, LogTime(self.origin.0 + duration));
        let logged = Counts::logged(entries);
        let beginning = Setup { duration, stable_for: window, ..setup.clone() };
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
            draft.assume(format!(
                "The loss is not {}, although that would explain the log too.",
                fit.others.iter().join(" or ")
            ));
        }
        Ok(setup)
    }

    fn observed(
        &self,
        incident: Incident,
        entries: &[Entry],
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
        let Counts { reassignments, bans, .. } = Counts::logged(entries);
        draft.line(format_args!("  reassignments: {reassignments}\n  bans: {bans}"));
        let start = LogTime(self.origin.0 + self.fault_start(incident));
        let end = self.covered.1.min(LogTime(incident.last.0 + TAIL));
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
                "Convergence: not seen. In the {} from the fault's start, not every topology stayed whole for {stable_for}.",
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

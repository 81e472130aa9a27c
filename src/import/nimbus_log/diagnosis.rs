//! Tries an incident's possible causes by simulation, and writes those that fit.

use itertools::Itertools;

use super::causes::{Cause, Evidence, Fault};
use super::counts::Counts;
use super::incident::between;
use super::scale_model::MOST_SUSPECTS;
use super::signs::Delays;
use super::{LogError, NimbusLog, fit, whole_seconds};
use crate::import::LogTime;
use crate::import::draft::Draft;
use crate::import::format::span;
use crate::scenario::{Setup, Share};
use crate::sim::Span;

/// A cause, and how its runs compare with the log.
struct Trial {
    cause: Cause,
    /// How far the log's counts lie outside those of the runs; 0 if the cause fits.
    miss: usize,
    /// The log's counts, in words.
    counts: String,
    warning: Option<String>,
}

pub(super) struct Diagnosis<'a> {
    pub log: &'a NimbusLog<'a>,
    pub evidence: &'a Evidence<'a>,
    pub progress: &'a (dyn Fn() + Sync),
}

impl Diagnosis<'_> {
    /// Writes the faults of the likeliest cause, and arms for any other that fits. Gives how long
    /// that cause stops a worker before Nimbus notices.
    pub fn write(&self, draft: &mut Draft<'_>) -> Result<Span, LogError> {
        let facts = self.evidence.facts();
        let known = facts.iter().flat_map(|fact| fact.faults.clone()).collect_vec();
        let mut causes = self.evidence.causes();
        if facts.iter().any(|fact| fact.name == "master") && !causes.is_empty() {
            let evidence = "That outage alone.".to_owned();
            causes
                .insert(0, Cause { name: "master", evidence, faults: Vec::new(), is_loss: false });
        }
        if causes.is_empty() && facts.is_empty() {
            draft.warnings.push(
                "the log's symptoms point to no cause, so the scenario has no fault".to_owned(),
            );
        }
        let trials = self.fitting(causes, &known, draft)?;

        draft.preface.extend(["", "Diagnosis:"].map(str::to_owned));
        facts.iter().for_each(|fact| item(draft, &fact.evidence));
        if self.evidence.is_one_machine {
            item(draft, "It is not packet loss: ZooKeeper and the supervisors share one machine.");
        }
        for (position, Trial { cause, miss, counts, warning }) in trials.iter().enumerate() {
            let arms = match position {
                _ if trials.len() == 1 => String::new(),
                0 => "Arms `none` and `blacklist`: ".to_owned(),
                _ => format!("Arms `{0}_none` and `{0}`: ", cause.name),
            };
            let verdict = if *miss == 0 { "agree with" } else { "do not give" };
            item(draft, &format!("{arms}{} Simulated runs {verdict} {counts}.", cause.evidence));
            draft.warnings.extend(warning.clone());
        }
        let own = trials.first().map_or(&[][..], |trial| &trial.cause.faults);
        self.faults(own, &known, draft);
        if trials.len() > 1 {
            self.arms(&trials[1..], &known, draft);
            draft.warnings.push(format!(
                "the log fits {} causes ({}); each has its arms, and `tune` uses the first",
                trials.len(),
                trials.iter().map(|trial| trial.cause.name).join(", ")
            ));
        }
        // Under packet loss or a sick master, a worker runs until Nimbus gives it up.
        let runs_on =
            trials.first().is_some_and(|it| it.cause.is_loss || it.cause.name == "master");
        let Delays { task, round, .. } = self.evidence.delays;
        Ok(if runs_on { Span::ZERO } else { task + round / 2 })
    }

    /// The causes that fit or, with a warning, the one that the signs favour.
    fn fitting(
        &self,
        causes: Vec<Cause>,
        known: &[Fault],
        draft: &mut Draft<'_>,
    ) -> Result<Vec<Trial>, LogError> {
        let mut trials: Vec<Trial> = Vec::new();
        for cause in causes {
            if !trials.iter().any(|it| it.miss == 0 && it.cause.name == cause.name) {
                trials.push(self.trial(cause, known, draft)?);
            }
        }
        if trials.iter().any(|trial| trial.miss == 0) {
            trials.retain(|trial| trial.miss == 0);
            return Ok(trials);
        }
        let favoured = trials.first().map(|trial| trial.cause.name);
        trials.retain(|trial| Some(trial.cause.name) == favoured);
        let nearest = trials.into_iter().min_by_key(|trial| trial.miss);
        draft.warnings.extend(nearest.iter().map(|Trial { cause, counts, .. }| {
            format!(
                "no cause that was tried gives {counts}, so it may be another, or several; the signs favour `{}`",
                cause.name
            )
        }));
        Ok(Vec::from_iter(nearest))
    }

    fn trial(
        &self,
        mut cause: Cause,
        known: &[Fault],
        draft: &Draft<'_>,
    ) -> Result<Trial, LogError> {
        let (log, Evidence { incident, suspects, delays, .. }) = (self.log, self.evidence);
        let (mut draft, mut faults) = (draft.clone(), cause.faults.clone());
        if cause.is_loss {
            faults[0].keys.push("loss: 100%".to_owned());
        }
        self.faults(&faults, known, &mut draft);

        let start = log.fault_start(*incident);
        let length = whole_seconds(log.since_origin(incident.last) - start).max(delays.task);
        let window = length.min(fit::window(suspects.len()));
        // This includes Nimbus's reaction to the last symptom, which a replay can bring later.
        let slack = if cause.is_loss { delays.round / 2 } else { delays.round * 2 };
        let logged_to = log.since_origin(log.covered.1).max(start + window) + delays.round / 2;
        let duration = logged_to.min(start + window + slack);
        let setup = Setup { duration, stable_for: window, ..draft.load()?.base };
        let entries =
            between(&log.history.entries, incident.first, LogTime(log.origin.0 + duration));
        let logged = Counts::logged(entries, &setup, log.origin);
        let counts = format!(
            "the reassignments ({}), bans ({}) and absences (at least {}) of the first {}",
            logged.reassignments,
            logged.bans,
            logged.absences,
            span(window)
        );
        if !cause.is_loss {
            let miss = fit::replay(&setup, logged, self.progress).map_err(LogError::Breach)?;
            return Ok(Trial { cause, miss, counts, warning: None });
        }

        let fit = fit::fit(&setup, logged, self.progress).map_err(LogError::Breach)?;
        cause.faults[0].keys.push(format!("loss: {}", fit.loss));
        cause.evidence += &format!(" The loss is {}.", fit.loss);
        if fit.loss.high == Share(1.0) {
            cause.evidence += " To Nimbus, a loss of 100% looks the same as a crash.";
        }
        if suspects.len() > MOST_SUSPECTS {
            cause.evidence += &format!(
                " Each run took {MOST_SUSPECTS} of the lossy nodes, and the same share of the other nodes, the workers and the logged counts."
            );
        }
        let warning = (fit.miss == 0 && !fit.others.is_empty()).then(|| {
            format!(
                "a loss of {} gives the log's counts too, not only {}; try the scenario with both",
                fit.others.iter().join(" or "),
                fit.loss
            )
        });
        Ok(Trial { cause, miss: fit.miss, counts, warning })
    }

    fn keys(&self, fault: &Fault) -> Vec<String> {
        let at = whole_seconds(self.log.since_origin(fault.from));
        let length = fault.until.map(|until| whole_seconds(self.log.since_origin(until) - at));
        let length = length.map(|it| format!("for: {}", span(it.max(Span::from_secs(1)))));
        [format!("at: {}", span(at))].into_iter().chain(length).chain(fault.keys.clone()).collect()
    }

    fn faults(&self, own: &[Fault], known: &[Fault], draft: &mut Draft<'_>) {
        draft.line("\nfaults:");
        match (own, known) {
            ([only], []) => draft.line(format_args!("  - {}", self.keys(only).join("\n    "))),
            _ => self.list("  ", own, known, draft),
        }
    }

    fn list(&self, indent: &str, own: &[Fault], known: &[Fault], draft: &mut Draft<'_>) {
        for fault in own.iter().chain(known) {
            draft.line(format_args!("{indent}- {{ {} }}", self.keys(fault).join(", ")));
        }
    }

    fn arms(&self, others: &[Trial], known: &[Fault], draft: &mut Draft<'_>) {
        const NONE: &str = "blacklist: { strategy: none }";
        draft.line("\n# Delete the arms of a cause that you can rule out.");
        draft.line(format_args!("arms:\n  none: {{ {NONE} }}\n  blacklist: {{}}"));
        for Trial { cause: Cause { name, faults, .. }, .. } in others {
            draft.line(format_args!("  {name}_none:\n    {NONE}\n    faults: &{name}"));
            self.list("      ", faults, known, draft);
            draft.line(format_args!("  {name}: {{ faults: *{name} }}"));
        }
    }
}

fn item(draft: &mut Draft<'_>, text: &str) {
    let options = textwrap::Options::new(96).initial_indent("- ").subsequent_indent("  ");
    let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    draft.preface.extend(textwrap::wrap(text, options).into_iter().map(String::from));
}

//! The caveats that go with a run's figures.

use itertools::Itertools;

use crate::experiment::{ArmResults, Results};
use crate::report::text;
use crate::world::Metric::Convergence;

/// What a reader must know in order not to misread the tables.
pub fn notes(results: &Results) -> Vec<String> {
    let mut notes = censoring_notes(results).collect_vec();
    if results.arms.iter().any(|arm| arm.converged().is_some_and(|runs| runs < arm.runs())) {
        notes.push(
            "A capped mean counts such runs at the horizon, so the true mean is higher.".into(),
        );
    }
    notes.extend(untested_note(results));
    notes
}

/// For each arm with runs that did not recover, how many.
pub fn censoring_notes(results: &Results) -> impl Iterator<Item = String> {
    results.arms.iter().filter_map(censoring)
}

/// Names the arms that had nothing to recover from.
pub fn untested_note(results: &Results) -> Option<String> {
    let with_jobs = results.arms.iter().filter(|arm| arm.sample(Convergence).is_some());
    let untested = with_jobs.filter(|arm| !results.fault_bit(arm));
    let names = untested.map(|arm| format!("`{}`", arm.name)).join(", ");
    (!names.is_empty()).then(|| {
        format!(
            "No fault disrupted a job in {names}, so convergence is 0. Background faults start no \
             clock; they show in downtime alone."
        )
    })
}

fn censoring(arm: &ArmResults) -> Option<String> {
    let missed = [(arm.converged()?, "converged"), (arm.settled()?, "settled")];
    let missed = missed.into_iter().filter(|(done, _)| *done < arm.runs());
    let missed =
        missed.map(|(done, verb)| format!("{} had not {verb}", arm.runs() - done)).join(" and ");
    let (runs, end) = (text::count(arm.runs(), "run"), arm.setup.duration);
    (!missed.is_empty())
        .then(|| format!("Of {runs} of `{}`, {missed} by the end, at {end}.", arm.name))
}

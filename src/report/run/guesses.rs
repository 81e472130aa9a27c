//! What the results assume about the user's jobs, and whether the verdict depends on it.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};

use super::verdict::{finding, listed, summed};
use crate::experiment::sensitivity::{FACTORS, can_slow_jobs};
use crate::experiment::{ArmResults, Results, ScaledComparison, Sensitivity};
use crate::metrics::CATCH_UP_RATE;
use crate::report::{Table, text};
use crate::scenario::format::plain;
use crate::scenario::{ByteRate, Bytes, Job};
use crate::world::Metric::Downtime;

/// The factors, in words.
const LEVELS: [&str; FACTORS.len()] = ["a tenth of", "ten times"];

/// A key that some jobs leave at a default which is a guess.
struct Guess<'a> {
    key: &'static str,
    /// One of those jobs.
    job: &'a Job,
    /// How many they are, in the arm that has most.
    jobs: usize,
}

impl<'a> Guess<'a> {
    fn all(results: &'a Results) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for arm in &results.arms {
            let mut counts = BTreeMap::new();
            for job in &arm.setup.jobs {
                for &key in &job.guesses {
                    let jobs = *counts.entry(key).and_modify(|count| *count += 1).or_insert(1);
                    match all.iter_mut().find(|guess| guess.key == key) {
                        Some(guess) => guess.jobs = guess.jobs.max(jobs),
                        None => all.push(Self { key, job, jobs }),
                    }
                }
            }
        }
        all
    }

    /// The default as JSON holds it, and as a scenario would.
    fn value(&self) -> (Value, String) {
        let load = &self.job.load;
        match self.key {
            "traffic" => (json!(load.traffic), ByteRate(load.traffic).to_string()),
            "tuple_size" => (json!(load.tuple_size), Bytes(load.tuple_size).to_string()),
            "jar" => (json!(self.job.jar), Bytes(self.job.jar).to_string()),
            "max_pending" => (json!(load.max_pending), load.max_pending.to_string()),
            "shuffle" => (json!(load.shuffle), plain(&json!(load.shuffle))),
            key => unreachable!("`{key}` is not a key that a job can guess"),
        }
    }
}

fn most_jobs(results: &Results) -> usize {
    results.arms.iter().map(|arm| arm.setup.jobs.len()).max().unwrap_or(0)
}

pub(super) fn guesses_json(results: &Results) -> Value {
    let keys = Guess::all(results).into_iter().map(|it| (it.key, it.value().0, it.jobs));
    let lag = ("catch_up_rate", json!(CATCH_UP_RATE), most_jobs(results));
    let all = keys.chain([lag]).filter(|(.., jobs)| *jobs > 0);
    all.map(|(key, value, jobs)| (key, json!({ "value": value, "jobs": jobs }))).collect()
}

/// The guesses, and then what other traffic would do to the verdict.
pub(super) fn sentences(results: &Results) -> Vec<String> {
    let (guesses, jobs) = (Guess::all(results), most_jobs(results));
    let lag = format!(
        "Lag assumes that a job catches up at {} times its input rate.",
        text::number(CATCH_UP_RATE)
    );
    if guesses.is_empty() {
        return Vec::from_iter((jobs > 0).then_some(lag));
    }
    let keys = guesses.iter().map(|guess| {
        let some = (guess.jobs < jobs).then(|| format!(" ({} of {jobs} jobs)", guess.jobs));
        format!("`{}: {}`{}", guess.key, guess.value().1, some.unwrap_or_default())
    });
    let mut sentences = vec![format!("Left at a default that is a guess: {}. {lag}", listed(keys))];
    let is_untouched = !results.arms.iter().any(|arm| can_slow_jobs(&arm.setup));
    if is_untouched && guesses.iter().any(|guess| guess.key == "traffic") {
        sentences.push(
            "No fault slows the traffic between workers, so the verdict on downtime would not turn \
             at a tenth or ten times that traffic."
                .into(),
        );
    }
    sentences.extend((0..LEVELS.len()).flat_map(|level| at_level(results, level)));
    sentences
}

/// Each arm that was compared with the reference at one level of traffic.
fn compared(
    results: &Results,
    level: usize,
) -> impl Iterator<Item = (&ArmResults, &Sensitivity, ScaledComparison)> {
    results.arms.iter().filter_map(move |arm| {
        let found = arm.sensitivity().get(level)?;
        Some((arm, found, found.comparison?))
    })
}

fn at_level(results: &Results, level: usize) -> Vec<String> {
    let start = format!("At {} that traffic", LEVELS[level]);
    let seeds = |found: &Sensitivity| text::count(found.seeds.count as usize, "seed");
    match compared(results, level).collect_vec()[..] {
        [] => Vec::from_iter(results.arms.iter().filter_map(|arm| {
            let found = arm.sensitivity().get(level)?;
            let [default, scaled] =
                [found.downtime.before, found.downtime.after].map(text::duration);
            Some(format!(
                "{start}, `{}` has a mean downtime of {scaled}{} ({}, on which the default gives \
                 {default}).",
                arm.name,
                summed(Downtime, &[arm]),
                seeds(found),
            ))
        })),
        [(arm, found, ScaledComparison { default, scaled, turns, .. })] => vec![format!(
            "{start}, {}: `{}` {} ({}, on which the default gives {} against {}).",
            match turns {
                Some(true) => "the verdict turns",
                Some(false) => "the verdict holds",
                None => "these seeds cannot tell whether the verdict turns",
            },
            arm.name,
            finding(Downtime, &scaled, &[results.reference(), arm]),
            seeds(found),
            text::duration(default.after),
            text::duration(default.before),
        )],
        ref several => {
            let answers = [(Some(true), "turns"), (Some(false), "holds"), (None, "is left open")];
            let parts = answers.into_iter().filter_map(|(turns, words)| {
                let arms = several.iter().filter(|it| it.2.turns == turns).collect_vec();
                let names = match arms.len() {
                    0 => return None,
                    all if all == several.len() => "every arm".to_owned(),
                    _ => listed(arms.iter().map(|it| format!("`{}`", it.0.name))),
                };
                Some(format!("{words} for {names}"))
            });
            vec![format!("{start}, the verdict {}.", parts.format("; it "))]
        }
    }
}

/// The figures behind the sentences, where there are too many arms for those to hold them.
pub(super) fn table(results: &Results) -> Table {
    let reference = results.reference();
    let rows = (0..LEVELS.len()).flat_map(|level| compared(results, level));
    let rows = rows.filter(|_| compared(results, 0).count() > 1).map(|(arm, found, it)| {
        let answer = match it.turns {
            Some(true) => "turns",
            Some(false) => "holds",
            None => "open",
        };
        vec![
            arm.name.clone(),
            format!("x{}", found.factor),
            found.seeds.count.to_string(),
            text::change(Downtime, it.default.mean),
            text::difference(Downtime, &it.scaled),
            answer.into(),
        ]
    });
    let header = ["", "traffic", "seeds", "at the default", "at that traffic", "verdict"];
    let title = format!(
        "Against `{}` at other traffic: change in mean downtime{}",
        reference.name,
        summed(Downtime, &results.arms.iter().collect_vec()),
    );
    Table { keys: 2, ..Table::new(title, header.map(String::from).into(), rows.collect()) }
}

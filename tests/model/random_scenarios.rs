//! On any scenario the invariants hold, the shortcuts change nothing, and jobs recover.
//!
//! `FLAPSIM_CASES=A..B` runs those cases in place of the first few hundred.

use flapsim::sim::{Event, JobId};
use rayon::prelude::*;

use crate::generator::{RECOVERY_BOUND, generate};
use crate::run::{Run, setup};

/// Cases that reach what the first few hundred do not: a long read of events that holds a barrier's
/// result, a waiting worker that is replaced, a download whose link changes as its supervisor dies,
/// and a Storm worker that is moved while it starts.
const RARE_CASES: [u64; 4] = [3508, 5122, 6921, 30_617];

fn check(case: u64) -> Result<(), String> {
    let generated = generate(case);
    let setup = setup(&generated.yaml);
    let fast = Run::attempt(&setup, case, false).map_err(|breach| breach.to_string())?;
    let slow =
        Run::attempt(&setup, case, true).map_err(|breach| format!("step by step: {breach}"))?;
    if fast != slow {
        let difference =
            fast.observations.iter().zip(&slow.observations).find(|(fast, slow)| fast != slow);
        return Err(format!("the shortcuts change the run: {difference:?}"));
    }
    for (id, job) in (0..).map(JobId).zip(&setup.jobs).filter(|_| generated.has_room) {
        let has = |event: Event| fast.observations.iter().any(|it| it.event == event);
        let is_limited = job.max_restarts.or(job.max_reexecutes).is_some();
        if has(Event::JobKilled { job: id }) || is_limited && has(Event::JobFailed { job: id }) {
            continue;
        }
        let is_turn = |event| {
            [
                Event::JobWhole { job: id },
                Event::JobDisrupted { job: id },
                Event::JobCompleted { job: id },
            ]
            .contains(event)
        };
        let last = fast
            .observations
            .iter()
            .rfind(|it| is_turn(&it.event))
            .ok_or("a job is never judged")?;
        let has_recovered = match last.event {
            Event::JobCompleted { .. } => true,
            Event::JobWhole { .. } => {
                job.work.is_none()
                    && last.at.seconds() <= (generated.calm_from + RECOVERY_BOUND) as f64
            }
            _ => false,
        };
        if !has_recovered {
            return Err(format!("{} does not recover: {last:?}", job.name));
        }
    }
    Ok(())
}

#[test]
fn random_scenarios_keep_the_invariants_agree_with_the_reference_and_recover() {
    let range = std::env::var("FLAPSIM_CASES").unwrap_or("0..400".into());
    let (first, end) = range.split_once("..").expect("FLAPSIM_CASES is A..B");
    let cases = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let cases = cases.into_par_iter().chain(RARE_CASES);
    let failures: Vec<_> = cases.filter_map(|case| Some((case, check(case).err()?))).collect();
    for (case, why) in failures.iter().take(20) {
        println!("case {case}: {why}");
    }
    if let Some((case, why)) = failures.first() {
        panic!(
            "{} cases fail. The first, to be run with --seed {case}: {why}\n{}",
            failures.len(),
            generate(*case).yaml
        );
    }
}

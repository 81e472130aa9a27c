//! A strategy of your own: ban a node for an hour when a worker dies there, and move the job's
//! other workers off it in the same restart.
//!
//!     cargo run --release --example custom_strategy

use std::collections::VecDeque;
use std::error::Error;

use flapsim::scheduler::built_in;
use flapsim::sim::SupervisorId;
use flapsim::{Metric, Round, Scenario, Setup, Simulation, Span, Strategy};

struct OneDeath {
    ban_rounds: u64,
    /// Each ban with the round in which it ends, the earliest first.
    bans: VecDeque<(u64, SupervisorId)>,
}

impl Strategy for OneDeath {
    fn round(&mut self, round: &mut Round<'_>) {
        let now = round.number();
        while let Some((_, supervisor)) = self.bans.pop_front_if(|(end, _)| *end <= now) {
            round.resume(supervisor);
        }
        for death in round.deaths() {
            let supervisor = death.slot.supervisor;
            if !round.is_banned(supervisor) {
                round.ban(supervisor, 1);
                self.bans.push_back((now + self.ban_rounds, supervisor));
            }
            for (slot, job) in round.workers_on(supervisor) {
                if job == death.job {
                    round.evict(slot, 0);
                }
            }
        }
        for released in round.release_on_shortage() {
            self.bans.retain(|(_, supervisor)| *supervisor != released.supervisor);
        }
    }

    // Rounds without news are skipped unless a strategy asks for them.
    fn next_round(&self) -> Option<u64> {
        self.bans.front().map(|(end, _)| *end)
    }
}

fn one_death(setup: &Setup) -> Box<dyn Strategy> {
    let ban_rounds = (Span::from_secs(3600) / setup.timing.monitor_every) as u64;
    Box::new(OneDeath { ban_rounds, bans: VecDeque::new() })
}

fn main() -> Result<(), Box<dyn Error>> {
    const SEEDS: u64 = 20;
    let scenario = Scenario::from_text("bad-switch", include_str!("../scenarios/bad-switch.yaml"))?;
    for (name, strategy) in [("storm", built_in as fn(&Setup) -> _), ("one death", one_death)] {
        let mut total = 0.0;
        for seed in 1..=SEEDS {
            let outcome = Simulation::new(&scenario.base, seed).strategy(&strategy).run()?;
            total += outcome.get(Metric::Downtime).ok_or("the scenario has no jobs")?.value;
        }
        println!("{name}: {:.0} s of downtime on average", total / SEEDS as f64);
    }
    Ok(())
}

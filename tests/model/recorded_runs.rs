//! Every recorded run of a real Storm cluster, against the simulator's spread.
//!
//! `cargo test --test model recorded_runs -- --nocapture` prints the table of docs/measurements.md.

use std::collections::BTreeMap;

use flapsim::Metric;
use flapsim::scenario::{Setup, Source, Target};
use flapsim::sim::{Event, NodeId};
use itertools::Itertools;
use rayon::prelude::*;

use crate::run::Run;
use crate::throughput::{Row, number, rows};

const SEEDS: usize = 1000;
const LOSSY_NODES: f64 = 3.0;
/// Where the lossy nodes stood in Storm's order of supervisor ids, which was the same in every run.
const LOSSY_RANKS: [usize; 3] = [0, 1, 5];

/// A figure's name, its value in a recording if that has one, and its value in a simulated run.
type Figure = (&'static str, fn(&Row) -> Option<f64>, fn(&Run) -> f64);

const FIGURES: [Figure; 7] = [
    (
        "reassignments",
        |row| Some(number(row, "reassignments")),
        |run| run.value(Metric::Reassignments),
    ),
    ("bans", |row| Some(ban_times(row)?.len() as f64), |run| run.value(Metric::Bans)),
    (
        "first ban",
        |row| Some(ban_times(row)?.first().copied().unwrap_or(f64::INFINITY)),
        |run| {
            run.times("banned")
                .first()
                .map_or(f64::INFINITY, |at| at - run.times("fault_started")[0])
        },
    ),
    (
        "incomplete time",
        |row| Some(number(row, "secs_topology_incomplete")),
        |run| run.value(Metric::IncompleteTime),
    ),
    (
        "absence",
        |row| {
            Some(number(row, "lossy_absent_pct") / 100.0 * LOSSY_NODES * number(row, "loss_secs"))
        },
        |run| run.value(Metric::SupervisorAbsence),
    ),
    (
        "exits",
        |row| Some(number(row, "supervisor_exits")),
        |run| run.value(Metric::SupervisorExits),
    ),
    (
        "lost throughput",
        |row| {
            Some(
                number(row, "loss_secs")
                    * (1.0 - row.get("acked_pct")?.parse::<f64>().unwrap() / 100.0),
            )
        },
        |run| run.value(Metric::LostThroughput),
    ),
];

/// A run without a blacklist has no such figures, rather than ones that cannot be missed.
fn ban_times(row: &Row) -> Option<Vec<f64>> {
    let times = row["ban_times"].split_whitespace().map(|time| time.parse().unwrap());
    (!row["run"].starts_with("off")).then(|| times.collect())
}

/// The recorded cluster with a run's settings, for as long as its loss lasted.
pub fn setup_of(row: &Row) -> Setup {
    let (scenario, loss_starts, mut overrides) = match row.get("loss_pct") {
        None => ("storm-lab", 60.0, Vec::new()),
        Some(loss) => {
            // The supervisors were started together, which fixed the times of their health checks.
            let joins = (0..6).map(|host| format!("cluster.hosts.{host}.joins_at=0s"));
            let rest = ["jobs.0.submit_at=2s".to_owned(), format!("faults.0.loss={loss}%")];
            ("storm-throughput", 67.0, joins.chain(rest).collect())
        }
    };
    let check = "loss: 10%, probes: 50, targets: 4";
    let settings =
        match row["run"].trim_end_matches(|it: char| it.is_ascii_digit()).trim_end_matches('-') {
            "default" | "plain20" => "blacklist={}".to_owned(),
            "count1" => "blacklist={ tolerance_count: 1 }".to_owned(),
            "expiry" => "blacklist={ tolerance_count: 1, tolerance_time: 60s, resume_time: 120s }"
                .to_owned(),
            "off" | "off50" => "blacklist={ strategy: none }".to_owned(),
            "health20" | "health40" => format!("health_check={{ {check}, guard_restart: true }}"),
            "unguarded20" => format!("health_check={{ {check}, guard_restart: false }}"),
            other => panic!("the settings of {other} are unknown"),
        };
    let seconds = number(row, "loss_secs");
    overrides.extend([
        settings,
        format!("faults.0.at={loss_starts}s"),
        format!("faults.0.for={seconds}s"),
        format!("duration={}s", loss_starts + seconds),
    ]);
    let source = Source::read(format!("scenarios/{scenario}.yaml")).unwrap();
    source.load(&overrides.iter().map(|it| it.parse().unwrap()).collect_vec()).unwrap().base
}

/// The seed decides the order of the ids, so the loss goes to the nodes that hold the recorded places
/// in it. A job with a worker on every node shows that order.
fn run_in_recorded_order(setup: &Setup, seed: u64) -> Run {
    let mut setup = setup.clone();
    setup.jobs[0].placement.clear();
    let mut probe = Setup { faults: Vec::new(), ..setup.clone() };
    probe.jobs[0].workers = setup.cluster.nodes().len() as u32;
    let observations = Run::attempt(&probe, seed, false).unwrap().observations;
    let order = observations.iter().filter_map(|it| match it.event {
        Event::WorkerAssigned { slot, .. } => Some(setup.cluster.host_of(slot.supervisor)),
        _ => None,
    });
    let order: Vec<NodeId> = order.collect();
    setup.faults[0].target = Target::Nodes(LOSSY_RANKS.map(|rank| order[rank]).into());
    Run::attempt(&setup, seed, false).unwrap()
}

/// Each figure's values over the seeds, in order. The recordings give whole seconds.
fn simulate(setup: &Setup) -> [Vec<f64>; 7] {
    let figures = |seed| {
        let run = run_in_recorded_order(setup, seed as u64);
        FIGURES.map(|(_, _, simulated)| simulated(&run).round())
    };
    let runs: Vec<_> = (1..=SEEDS).into_par_iter().map(figures).collect();
    std::array::from_fn(|index| {
        runs.iter().map(|run| run[index]).sorted_by(f64::total_cmp).collect()
    })
}

/// The misses lean one way if a fair coin would split them so unevenly in under 5% of cases.
fn leans(above: u32, below: u32) -> bool {
    let (all, fewer) = (above + below, above.min(below));
    let ways = |k| (0..k).map(|i| f64::from(all - i) / f64::from(i + 1)).product::<f64>();
    2.0 * (0..=fewer).map(ways).sum::<f64>() / (0..all).map(|_| 2.0).product::<f64>() < 0.05
}

#[test]
fn nine_in_ten_recorded_figures_lie_in_the_central_95_percent_and_the_rest_lean_neither_way() {
    let recorded = [rows("storm/cluster/summary.csv"), rows("storm/throughput/summary.csv")];
    let (mut judged, mut above, mut below) = (0, 0, 0);
    let mut ranks = BTreeMap::<_, Vec<f64>>::new();
    let mut simulated: Vec<(Setup, [Vec<f64>; 7])> = Vec::new();
    for row in recorded.iter().flatten() {
        let setup = setup_of(row);
        if simulated.iter().all(|(known, _)| *known != setup) {
            simulated.push((setup.clone(), simulate(&setup)));
        }
        let (_, spreads) = simulated.iter().find(|(known, _)| *known == setup).unwrap();
        print!("| {} ", row["run"]);
        for ((name, figure, _), values) in FIGURES.iter().zip(spreads) {
            let Some(real) = figure(row).map(f64::round) else {
                print!("| ");
                continue;
            };
            let [low, median, high] = [25, 500, 974].map(|place| values[place * SEEDS / 1000]);
            judged += 1;
            above += u32::from(real > high);
            below += u32::from(real < low);
            let rank =
                values.partition_point(|&it| it < real) + values.partition_point(|&it| it <= real);
            ranks.entry(name).or_default().push(50.0 * rank as f64 / SEEDS as f64);
            let mark = if (low..=high).contains(&real) { "" } else { "**" };
            print!("| {mark}{real}{mark}; {median} ({low}-{high}) ");
        }
        println!("|");
    }
    for (name, ranks) in ranks {
        println!("{name}: mean percentile {:.0}", ranks.iter().sum::<f64>() / ranks.len() as f64);
    }
    println!("{judged} figures, {above} above, {below} below");
    assert!(judged > 0 && (above + below) * 10 <= judged && !leans(above, below));
}

#[test]
fn without_the_round_trip_cache_no_recorded_absence_at_half_loss_is_explained() {
    let recorded = rows("storm/cluster/summary.csv");
    let mut setup = setup_of(&recorded[0]);
    setup.network.rtt_cache = false;
    let (index, (_, absence, _)) = FIGURES.iter().find_position(|it| it.0 == "absence").unwrap();
    let high = simulate(&setup)[index][SEEDS * 974 / 1000];
    assert!(recorded.iter().all(|row| absence(row).unwrap() > high), "{high}");
}

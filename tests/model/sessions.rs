//! Supervisors' sessions against those of a real ZooKeeper under loss.

use flapsim::sim::{Event, Observation, SupervisorId};
use flapsim::world::{Metric, Simulation};
use rayon::prelude::*;
use serde::Deserialize;

use crate::run::{Run, setup};

/// The recording's plan: the loss runs for 1,440 s, and the first 120 s do not count.
const LOSS_LASTS: f64 = 1440.0;
const DISCARDED: f64 = 120.0;
/// Enough for 2,000 client-hours a row.
const CLIENTS: u32 = 5500;

#[derive(Debug, Deserialize)]
struct Row {
    loss_out: f64,
    loss_in: f64,
    session_timeout_s: u32,
    hosts: u32,
    write_every_s: u32,
    session_hours: f64,
    expiries: u32,
    expiries_per_hour: f64,
    ci95_low: f64,
    ci95_high: f64,
    absent_share: f64,
    disconnects_per_hour: f64,
}

/// Expiries an hour, the absent share and disconnects an hour.
fn simulate(row: &Row) -> [f64; 3] {
    let heartbeat =
        if row.write_every_s == 0 { "never".into() } else { format!("{}s", row.write_every_s) };
    let totals = |seconds: f64| {
        let setup = setup(&format!(
            "duration: {seconds}s
stable_for: 1s
cluster: {{ nodes: {CLIENTS} }}
faults: [{{ at: 0s, share: 100%, loss_out: {}%, loss_in: {}% }}]
blacklist: {{ strategy: none }}
timing: {{ supervisor_session: {}s, supervisor_heartbeat: {heartbeat} }}
zookeeper: {{ servers: {}, client: plain }}",
            row.loss_out * 100.0,
            row.loss_in * 100.0,
            row.session_timeout_s,
            row.hosts
        ));
        let outcome = Simulation::new(&setup, 1).run().unwrap();
        [Metric::SupervisorExpiries, Metric::SupervisorAbsence, Metric::SupervisorDisconnects]
            .map(|it| outcome.get(it).unwrap().value)
    };
    let (all, discarded) = (totals(LOSS_LASTS), totals(DISCARDED));
    let hours = f64::from(CLIENTS) * (LOSS_LASTS - DISCARDED) / 3600.0;
    [(0, hours), (1, hours * 3600.0), (2, hours)]
        .map(|(index, over)| (all[index] - discarded[index]) / over)
}

/// With `--nocapture` this prints the table of docs/measurements.md.
#[test]
fn every_recorded_row_is_reproduced() {
    let recording = include_str!("../recordings/zookeeper/sessions.csv");
    let rows: Vec<Row> =
        csv::Reader::from_reader(recording.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert!(!rows.is_empty());
    let simulated: Vec<_> = rows.par_iter().map(simulate).collect();
    for (row, [expiries, absent, disconnects]) in rows.iter().zip(simulated) {
        println!(
            "| {:.0}/{:.0} | {} | {} | {} | {:.2} ({:.2}-{:.2}) | {expiries:.2} | {:.2} | {:.2} | {:.1} | {disconnects:.1} |",
            row.loss_out * 100.0,
            row.loss_in * 100.0,
            row.session_timeout_s,
            row.hosts,
            row.write_every_s,
            row.expiries_per_hour,
            row.ci95_low,
            row.ci95_high,
            row.absent_share * 100.0,
            absent * 100.0,
            row.disconnects_per_hour,
        );
        let is_within = |ours: f64, measured: f64, factor: f64| {
            (measured / factor..=measured * factor).contains(&ours)
        };
        assert!(
            (row.ci95_low / 1.25..=row.ci95_high * 1.25).contains(&expiries),
            "{expiries} expiries for {row:?}"
        );
        assert!(
            row.expiries < 30 || is_within(absent, row.absent_share, 1.75),
            "absent {absent} for {row:?}"
        );
        let is_counted = row.disconnects_per_hour * row.session_hours >= 30.0;
        assert!(
            !is_counted || is_within(disconnects, row.disconnects_per_hour, 1.5),
            "{disconnects} disconnects for {row:?}"
        );
    }
}

fn session_history(yaml: &str, of: SupervisorId) -> Vec<Observation> {
    let is_own = |it: &Observation| match it.event {
        Event::SupervisorDisconnected { supervisor }
        | Event::SupervisorAbsent { supervisor }
        | Event::SupervisorPresent { supervisor }
        | Event::SupervisorExited { supervisor, .. } => supervisor == of,
        _ => false,
    };
    Run::of(yaml, 3).observations.into_iter().filter(is_own).collect()
}

#[test]
fn a_node_s_history_depends_on_no_other_node_s_faults_and_on_no_blacklist() {
    let scenario = |other_faults: &str, strategy: &str| {
        format!(
            "duration: 2h
cluster: {{ nodes: 4 }}
jobs: [{{ name: a, workers: 4 }}, {{ name: b, workers: 4, protocol: storm }}]
faults: [{other_faults} {{ at: 1m..9m, for: 1h..90m, nodes: [node-2], loss: 45%..55% }}]
blacklist: {{ strategy: {strategy} }}"
        )
    };
    let alone = session_history(&scenario("", "storm"), SupervisorId(1));
    assert!(alone.len() > 20);
    let others = "{ at: 3m..4m, nodes: [node-1], loss: 40%..60% }, { at: 7m, for: 1m, every: 9m, nodes: [node-3], crash: node },";
    assert_eq!(session_history(&scenario(others, "storm"), SupervisorId(1)), alone);
    assert_eq!(session_history(&scenario("", "none"), SupervisorId(1)), alone);
}

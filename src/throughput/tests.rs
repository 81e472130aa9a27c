//! One connection against the recordings of real ones, and a job's share against what must hold.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::groups::Groups;
use super::{storm, twister2};
use crate::net::{Burst, DataLink, Path, silence};
use crate::scenario::{Congestion, Load, Shuffle};
use crate::sim::seeded_cases;

type Row = BTreeMap<String, String>;

fn rows(recording: &str) -> Vec<Row> {
    let rows = csv::Reader::from_reader(recording.as_bytes()).into_deserialize();
    let rows: Vec<Row> = rows.map(Result::unwrap).collect();
    assert!(!rows.is_empty());
    rows
}

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

fn losses(row: &Row) -> [f64; 2] {
    ["loss_data_pct", "loss_ack_pct"].map(|column| number(row, column) / 100.0)
}

fn settled(loss: [f64; 2]) -> DataLink {
    DataLink { loss, settled_loss: loss, ..DataLink::default() }
}

/// Reno is taken for CUBIC. A round trip under 1 ms is that of the rig itself.
fn goodput(row: &Row) -> f64 {
    let round_trip = Some(number(row, "rtt_ms") / 1000.0).filter(|&it| it >= 0.001).unwrap_or(0.0);
    let sender = DataLink { latency: round_trip / 2.0, ..settled(losses(row)) };
    let path = Path { sender: &sender, receiver: &DataLink::default() };
    if row["cc"] == "bbr" { path.bbr() } else { path.cubic() }
}

/// The recordings' own tolerance is a factor of 2.
#[track_caller]
fn assert_within_twofold(modelled: f64, row: &Row, column: &str) {
    let ratio = modelled / number(row, column);
    assert!((0.5..=2.0).contains(&ratio), "{ratio} times {column} of {row:?}");
}

#[test]
fn goodput_is_that_of_real_connections() {
    for row in rows(include_str!("../../tests/recordings/tcp/goodput.csv")) {
        assert_within_twofold(goodput(&row), &row, "mean_Bps");
    }
}

#[test]
fn a_paced_sender_delivers_what_real_ones_did() {
    for row in rows(include_str!("../../tests/recordings/tcp/paced.csv")) {
        let share = (goodput(&row) / number(&row, "offered_Bps")).min(1.0);
        assert_within_twofold(share, &row, "share_60_660s");
    }
}

#[test]
fn connections_return_as_slowly_as_real_ones() {
    for row in rows(include_str!("../../tests/recordings/tcp/recovery.csv")) {
        assert_within_twofold(
            silence(losses(&row), number(&row, "loss_lasted_s")),
            &row,
            "back_mean_s",
        );
    }
}

/// One worker on each of these links.
fn groups(links: &[DataLink], congestion: Congestion) -> Groups {
    let mut groups = Groups::new(congestion);
    links.iter().for_each(|link| groups.add(link.clone(), 1, 1));
    groups.merged()
}

fn shares(load: &Load, links: &[DataLink], congestion: Congestion) -> [f64; 2] {
    let (groups, workers) = (groups(links, congestion), links.len() as u32);
    [storm::share(load, workers, &groups), twister2::pace(load, workers, &groups)]
}

#[test]
fn a_missing_worker_costs_what_littles_law_says() {
    // Each of five spouts emits 60 tuples a second. Of a live one's, (4/5)^3 are acked, and the
    // others are pending for 60 s.
    let load = Load { traffic: 60.0 * 2120.0 * 0.8, ..Load::default() };
    let emitted = 1000.0 / (60.0 * (1.0 - 0.512) * 60.0);
    let share = storm::share(&load, 5, &groups(&vec![DataLink::default(); 4], Congestion::Cubic));
    assert!((share - 0.8 * 0.512 * emitted).abs() < 1e-9, "{share}");
}

#[test]
fn merging_the_links_of_a_large_job_moves_its_share_by_under_two_points() {
    for low in [0.05, 0.15, 0.3] {
        let lossy = (0..200).map(|index| settled([low + f64::from(index) * 0.001; 2]));
        let mut exact = Groups::new(Congestion::Cubic);
        lossy.for_each(|link| exact.add(link, 1, 1));
        exact.add(DataLink::default(), 3800, 3800);
        let before = storm::share(&Load::default(), 4000, &exact);
        let merged = exact.merged();
        assert!(merged.all.len() <= 32);
        assert!((storm::share(&Load::default(), 4000, &merged) - before).abs() < 0.02);
    }
}

fn link() -> impl Strategy<Value = DataLink> {
    let loss = || prop_oneof![Just(0.0), 0.0..0.5, 0.0..=1.0];
    let latency = prop_oneof![Just(0.0), 0.0..0.3];
    let burst = prop::option::weighted(0.2, (0.01..100.0, 0.0..1.0));
    ([loss(), loss()], any::<bool>(), latency, burst).prop_map(|(loss, is_old, latency, burst)| {
        let bursts = burst.map(|(length, probability)| Burst { length, probability });
        let settled_loss = if is_old { loss } else { [0.0; 2] };
        DataLink { loss, settled_loss, latency, bursts: bursts.into_iter().collect() }
    })
}

fn load() -> impl Strategy<Value = (Load, Congestion)> {
    let shuffle = prop_oneof![Just(Shuffle::Even), Just(Shuffle::LoadAware)];
    let congestion = prop_oneof![Just(Congestion::Cubic), Just(Congestion::Bbr)];
    (2.0..8.0, shuffle, congestion).prop_map(|(power, shuffle, congestion)| {
        (Load { traffic: libm::exp10(power), shuffle, ..Load::default() }, congestion)
    })
}

proptest! {
    #![proptest_config(seeded_cases(1000))]

    #[test]
    fn a_worse_link_never_raises_throughput(
        (load, congestion) in load(),
        mut links in prop::collection::vec(link(), 2..8),
        more in link(),
    ) {
        let before = shares(&load, &links, congestion);
        links[0] = links[0].then(&more);
        for (before, after) in before.into_iter().zip(shares(&load, &links, congestion)) {
            prop_assert!((0.0..=before + 1e-9).contains(&after), "{before} became {after}");
        }
    }

    #[test]
    fn links_do_not_matter_without_traffic(links in prop::collection::vec(link(), 1..8)) {
        let load = Load { traffic: 0.0, ..Load::default() };
        prop_assert_eq!(shares(&load, &links, Congestion::Cubic), [1.0; 2]);
    }
}

//! Pins whole observation streams, and each metric, to the model version. The version is what
//! tells users that stored results came from another model.
//!
//! `FLAPSIM_PIN=1 cargo test --test model digests` rewrites the pins.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::{env, fs};

use flapsim::scenario::Scenario;
use flapsim::world::{MODEL_VERSION, Metric};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::generator::generate;
use crate::run::{Run, setup};

const PINS: &str = "tests/model/digests.json";
const LIBRARY_SEEDS: u64 = 10;
const RANDOM_CASES: u64 = 4_000;
const CASES_PER_PIN: usize = 250;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Pins {
    model_version: u32,
    pins: BTreeMap<String, Pin>,
}

/// An edited scenario or generator changes `input`, so it is not taken for a changed model.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Pin {
    input: u32,
    output: u32,
}

fn digest(items: impl IntoIterator<Item = impl Debug>) -> u32 {
    let mut crc = flate2::Crc::new();
    items.into_iter().for_each(|item| crc.update(format!("{item:?}").as_bytes()));
    crc.sum()
}

fn library_pins() -> Vec<(String, Pin)> {
    let paths = fs::read_dir("scenarios").unwrap().map(|entry| entry.unwrap().path());
    let pin = |path| {
        let scenario = Scenario::from_path(&path).unwrap();
        let runs = scenario.arms.iter().cartesian_product(1..=LIBRARY_SEEDS);
        let streams =
            runs.map(|(arm, seed)| Run::attempt(&arm.setup, seed, false).unwrap().observations);
        let input = digest([fs::read_to_string(&path).unwrap()]);
        (format!("scenario {}", scenario.name), Pin { input, output: digest(streams) })
    };
    paths.collect_vec().into_par_iter().map(pin).collect()
}

fn random_pins() -> Vec<(String, Pin)> {
    let run = |case| {
        let yaml = generate(case).yaml;
        let run = Run::attempt(&setup(&yaml), case, false).unwrap();
        (digest([yaml]), digest(run.observations), run.outcome)
    };
    let runs: Vec<_> = (0..RANDOM_CASES).into_par_iter().map(run).collect();
    let streams = runs.chunks(CASES_PER_PIN).enumerate().map(|(index, runs)| {
        let input = digest(runs.iter().map(|(input, ..)| input));
        let output = digest(runs.iter().map(|(_, stream, _)| stream));
        (format!("cases from {:04}", index * CASES_PER_PIN), Pin { input, output })
    });
    let metrics = Metric::ALL.iter().map(|&metric| {
        let input = digest(runs.iter().map(|(input, ..)| input));
        let output = digest(runs.iter().map(|(.., outcome)| outcome.get(metric)));
        (format!("metric {}", metric.name()), Pin { input, output })
    });
    streams.chain(metrics).collect()
}

#[test]
fn results_change_only_with_the_model_version() {
    let pins = library_pins().into_iter().chain(random_pins()).collect();
    let now = Pins { model_version: MODEL_VERSION, pins };
    let pinned: Pins =
        fs::read(PINS).map_or_else(|_| Pins::default(), |b| serde_json::from_slice(&b).unwrap());
    let has_drifted = |(name, pin): &(&String, &Pin)| {
        now.pins.get(*name).is_some_and(|new| new.input == pin.input && new.output != pin.output)
    };
    let drifted = pinned.pins.iter().filter(has_drifted).map(|(name, _)| name).collect_vec();
    assert!(
        drifted.is_empty() || pinned.model_version != MODEL_VERSION,
        "{drifted:?} give other results than before: raise MODEL_VERSION"
    );
    if env::var_os("FLAPSIM_PIN").is_some() {
        fs::write(PINS, serde_json::to_string_pretty(&now).unwrap() + "\n").unwrap();
    } else {
        assert!(now == pinned, "the pins are out of date: run this test with FLAPSIM_PIN=1");
    }
}

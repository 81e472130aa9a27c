//! Reading scenarios, and importing them from a cluster's own files.

mod damage;
mod diagnostics;
mod known_causes;
mod known_losses;
mod limits;
mod loading;
mod log_causes;
mod log_forms;
mod nimbus_log;
mod outages;
mod simulated_log;
mod storm_keys;
mod storm_yaml;

use std::fs;
use std::path::PathBuf;

use assert_cmd::cargo::cargo_bin_cmd;
use flapsim::scenario::{Override, Scenario, ScenarioError, Source};
use flapsim::sim::Span;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

/// The least that a scenario needs: 20 nodes in 4 racks, for 3 hours.
const BASE: &str = "duration: 3h\ncluster: { racks: 4, nodes_per_rack: 5 }\n";

fn load_with(text: &str, overrides: &[&str]) -> Result<Scenario, ScenarioError> {
    let overrides: Vec<Override> = overrides.iter().map(|text| text.parse().unwrap()).collect();
    Source::from_text("s.yaml", text)?.load(&overrides)
}

/// [`BASE`] with more keys, which start on line 3.
fn load(keys: &str) -> Scenario {
    load_with(&format!("{BASE}{keys}"), &[]).unwrap_or_else(|error| panic!("{error}"))
}

fn refusal(keys: &str) -> String {
    load_with(&format!("{BASE}{keys}"), &[]).map(|_| ()).expect_err(keys).to_string()
}

fn secs(seconds: i64) -> Span {
    Span::from_secs(seconds)
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A folder to write files and run the program in.
struct Folder(TempDir);

struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    fn run(&self, arguments: &str) -> Ran {
        let output = cargo_bin_cmd!("flapsim")
            .args(shlex::split(arguments).unwrap())
            .current_dir(&self.0)
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    /// The output of a command that must succeed.
    #[track_caller]
    fn output(&self, arguments: &str) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.code, 0, "{}", ran.err);
        ran.out
    }

    /// The message of a command that must refuse its input.
    #[track_caller]
    fn refusal(&self, arguments: &str) -> String {
        let ran = self.run(arguments);
        assert_eq!((ran.code, ran.out.as_str()), (2, ""), "{}", ran.err);
        ran.err
    }
}

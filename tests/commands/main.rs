//! The commands, as a user meets them.

mod accidents;
mod charts;
mod check;
mod files;
mod init;
mod run;
mod stored;
mod storm_keys;
mod sweep;
mod trace;
mod tune;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const FLAPSIM: &str = env!("CARGO_BIN_EXE_flapsim");

/// Two of six nodes flap, so that the blacklist pays, in runs that take a moment.
const SCENARIO: &str = "\
duration: 1h
seeds: 20
stable_for: 5m
cluster: { racks: 3, nodes_per_rack: 2 }
jobs: [{ name: job, workers: 8 }]
faults: [{ at: 1m, for: 30m, racks: [rack-1], flap: { up: 40s..80s, down: 40s..60s } }]
";

/// An empty folder that holds `flaps.yaml`.
struct Project(TempDir);

struct Finished {
    code: Option<i32>,
    out: String,
    err: String,
}

impl Project {
    /// `more` is added to the scenario.
    fn new(more: &str) -> Self {
        let project = Self(TempDir::new().unwrap());
        project.write("flaps.yaml", &format!("{SCENARIO}{more}"));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `arguments` are split as a shell would.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(FLAPSIM);
        command.current_dir(&self.0).args(shlex::split(arguments).unwrap());
        command
    }

    fn flapsim(&self, arguments: &str) -> Finished {
        Finished::running(&mut self.command(arguments))
    }

    /// Runs with nobody reading the output, and gives the exit code and standard error.
    fn unread(&self, arguments: &str) -> Finished {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Finished::running(self.command(arguments).stdout(writer))
    }
}

impl Finished {
    fn running(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "{}{}", self.out, self.err);
        self
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

#[test]
fn every_command_has_an_example_in_its_help() {
    let project = Project::new("");
    let help = project.flapsim("--help").exits(0).out;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let commands: Vec<_> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"run"));
    for command in commands.into_iter().filter(|&command| command != "help") {
        project
            .flapsim(&format!("{command} --help"))
            .says("Example")
            .says(&format!("flapsim {command}"));
    }
}

#[test]
fn completions_and_the_manual_name_the_commands() {
    let project = Project::new("");
    project.flapsim("completions bash").exits(0).says("--first-seed");
    project.flapsim("man").exits(0).says(".TH flapsim");
    project.flapsim("man --out man").exits(0);
    assert!(project.read("man/flapsim-check.1").contains("baseline"));
}

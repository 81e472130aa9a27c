//! `flapsim trace`.

use std::io::{self, BufWriter, StdoutLock, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::experiment::{RunError, guard};
use crate::report::text::printable;
use crate::report::trace::{BanExplainer, Filter, Trace, znodes_json, znodes_text};
use crate::scenario::{Arm, Scenario, Setup, StrategyName, did_you_mean};
use crate::scheduler::{JsonReporter, LogReporter, built_in};
use crate::sim::{Event, JobId, NodeId, Span, Time};
use crate::world::{Simulation, StrategyFactory};
use clap::builder::PossibleValuesParser;
use itertools::Itertools;
use strum::VariantNames;

use super::flags::SetFlags;
use super::{CliError, terminal};

/// Replay one run as a timeline, or explain a node's bans
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  flapsim trace bad-switch.yaml --seed 7 --arm blacklist\n  \
    flapsim trace bad-switch.yaml --node node-3 --kind strike,banned --until 30m\n  \
    flapsim trace bad-switch.yaml --why node-3\n  \
    flapsim trace bad-switch.yaml --znodes 12m")]
pub struct Args {
    /// The scenario file
    file: PathBuf,

    /// The run's seed
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,

    /// The run's arm [default: the first with a blacklist]
    #[arg(long, value_name = "NAME")]
    arm: Option<String>,

    #[command(flatten)]
    set: SetFlags,

    /// Show only events on these nodes
    #[arg(long = "node", value_name = "NAME,...", conflicts_with = "view")]
    nodes: Vec<String>,

    /// Show only events of these jobs
    #[arg(long = "job", value_name = "NAME,...", conflicts_with = "view")]
    jobs: Vec<String>,

    /// Show only events of these kinds
    #[arg(long = "kind", value_name = "KIND,...", value_delimiter = ',', conflicts_with = "view")]
    #[arg(value_parser = PossibleValuesParser::new(Event::VARIANTS))]
    kinds: Vec<String>,

    /// Show nothing before this time; 0s hides the warm-up
    #[arg(long, visible_alias = "since", value_name = "TIME")]
    #[arg(conflicts_with_all = ["znodes", "reporter"])]
    from: Option<Span>,

    /// Show nothing after this time
    #[arg(long, visible_alias = "to", value_name = "TIME")]
    #[arg(conflicts_with_all = ["znodes", "reporter"])]
    until: Option<Span>,

    /// List the strikes behind each of this node's bans, or say how near it came to one
    #[arg(long, value_name = "NODE", group = "view")]
    why: Option<String>,

    /// Print ZooKeeper's tree as it is at this time
    #[arg(long, value_name = "TIME", group = "view")]
    znodes: Option<Span>,

    /// Print only what one of the blacklist's reporters writes
    #[arg(long, value_name = "FORMAT", group = "view", conflicts_with = "json")]
    reporter: Option<ReporterName>,

    /// Turn the simulator's shortcuts off and check every invariant, which is slower
    #[arg(long)]
    step_by_step: bool,

    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReporterName {
    Log,
    Json,
}

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        let scenario = self.set.load(&self.file)?;
        let arm = self.arm_of(&scenario)?;
        let out = BufWriter::new(Stdout(io::stdout().lock()));
        self.show(&scenario, arm, &built_in, out)
    }

    /// Reports a breach last, so that the events before it are shown.
    fn show(
        &self,
        scenario: &Scenario,
        arm: &Arm,
        strategy: &StrategyFactory<'_>,
        mut out: impl Write,
    ) -> Result<(), CliError> {
        let setup = &arm.setup;
        let simulation = Simulation::new(setup, self.seed).strategy(strategy);
        let simulation = if self.step_by_step { simulation.step_by_step() } else { simulation };
        let heading = format!("{}: arm {}, seed {}", scenario.name, arm.name, self.seed);
        let heading = if self.json { String::new() } else { printable(&heading) + "\n\n" };
        let begin =
            |out: &mut dyn Write| out.write_all(heading.as_bytes()).and_then(|()| out.flush());
        let ran = if let Some(name) = &self.why {
            let node = NodeId(position("node", name, &node_names(setup))?);
            let mut explainer = BanExplainer::new(setup, node, self.times(setup)?);
            begin(&mut out)?;
            let ran = finish(simulation.observer(&mut explainer));
            if ran.is_ok() {
                write!(
                    out,
                    "{}",
                    if self.json { explainer.to_json() } else { explainer.to_text() }
                )?;
            }
            out.flush().map(|()| ran)?
        } else if let Some(at) = self.znodes {
            let at = within_run("--znodes", at, setup)?;
            begin(&mut out)?;
            let znodes = guard(|| simulation.znodes_at(at));
            let write = if self.json { znodes_json } else { znodes_text };
            write(znodes.as_deref().unwrap_or_default(), out)?;
            znodes.map(drop)
        } else if let Some(ReporterName::Log) = self.reporter {
            let mut reporter = LogReporter::new(out);
            let ran = finish(simulation.reporter(&mut reporter));
            reporter.finish().map(|_| ran)?
        } else if let Some(ReporterName::Json) = self.reporter {
            let mut reporter = JsonReporter::new(out);
            let ran = finish(simulation.reporter(&mut reporter));
            reporter.finish().map(|_| ran)?
        } else {
            let filter = self.filter(setup)?;
            begin(&mut out)?;
            let start = if self.json { Trace::json } else { Trace::text };
            let mut trace = start(setup, filter, out);
            let ran = finish(simulation.observer(&mut trace));
            if trace.finish()? == 0 {
                terminal::note("no event to show");
            }
            ran
        };
        let replay = self.set.replay(&self.file).with_step_by_step(self.step_by_step);
        ran.map_err(|what| RunError { what, replay: replay.command(&arm.name, self.seed) }.into())
    }

    fn arm_of<'a>(&self, scenario: &'a Scenario) -> Result<&'a Arm, CliError> {
        let bans = |arm: &&Arm| arm.setup.blacklist.strategy != StrategyName::None;
        match &self.arm {
            Some(name) => Ok(scenario.arm(name)?),
            None => Ok(scenario.arms.iter().find(bans).unwrap_or(&scenario.arms[0])),
        }
    }

    fn filter(&self, setup: &Setup) -> Result<Filter, CliError> {
        let job_names = setup.jobs.iter().map(|job| job.name.as_str()).collect_vec();
        Ok(Filter {
            nodes: positions("node", &self.nodes, &node_names(setup), NodeId)?,
            jobs: positions("job", &self.jobs, &job_names, JobId)?,
            kinds: self.kinds.clone(),
            times: self.times(setup)?,
        })
    }

    fn times(&self, setup: &Setup) -> Result<RangeInclusive<Time>, CliError> {
        let from = self.from.map(|from| within_run("--from", from, setup)).transpose()?;
        let from = from.unwrap_or(Time::ZERO - Span::FOREVER);
        let until = self.until.map_or(Time::NEVER, Time::at);
        if until < from {
            return Err(CliError::input(format!(
                "--from {from} is after --until {until}; swap them"
            )));
        }
        Ok(from..=until)
    }
}

/// Runs to the end, or says which invariant broke.
fn finish(simulation: Simulation<'_>) -> Result<(), String> {
    guard(|| simulation.run().map(drop))
}

fn within_run(flag: &str, time: Span, setup: &Setup) -> Result<Time, CliError> {
    let end = setup.duration;
    if time > end {
        return Err(CliError::input(format!(
            "{flag} {time} is after the end of the run, at {end}"
        )));
    }
    Ok(Time::at(time))
}

fn node_names(setup: &Setup) -> Vec<&str> {
    setup.cluster.nodes().iter().map(|node| node.name.as_str()).collect()
}

fn position(noun: &str, name: &str, names: &[&str]) -> Result<u32, CliError> {
    let found = names.iter().position(|other| *other == name).map(|index| index as u32);
    found.ok_or_else(|| {
        let advice = did_you_mean(name, names.iter().copied());
        CliError::input(format!("no {noun} is named `{name}`; {advice}"))
    })
}

/// Looks up names in lists that are separated by commas. A name may itself hold a comma.
fn positions<Id>(
    noun: &str,
    lists: &[String],
    names: &[&str],
    id: fn(u32) -> Id,
) -> Result<Vec<Id>, CliError> {
    let wanted = lists.iter().flat_map(|list| {
        if names.contains(&list.as_str()) {
            vec![list.as_str()]
        } else {
            list.split(',').map(str::trim).collect()
        }
    });
    wanted.map(|name| position(noun, name, names).map(id)).collect()
}

/// An observer cannot stop a run, so this ends the process once the reader has gone.
struct Stdout(StdoutLock<'static>);

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
            written => written,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use std::process::ExitCode;

    use crate::scheduler::{Round, Strategy};
    use clap::Parser;

    use super::*;
    use crate::cli::{Cli, Command};

    /// No scenario breaks an invariant, so a strategy has to.
    struct FailsAtADeath;

    impl Strategy for FailsAtADeath {
        fn round(&mut self, round: &mut Round<'_>) {
            assert!(round.deaths().is_empty(), "a worker died");
        }

        fn next_round(&self) -> Option<u64> {
            None
        }
    }

    #[test]
    fn a_broken_invariant_ends_the_trace_with_its_replay_and_exit_code_3() {
        let command = "flapsim trace crash.yaml --seed 4 --arm blacklist";
        let Command::Trace(args) = Cli::parse_from(command.split(' ')).command else { panic!() };
        let text = "duration: 1h
cluster: { racks: 1, nodes_per_rack: 3 }
jobs: [{ name: job, workers: 3 }]
faults: [{ at: 1m, nodes: [node-2], crash: node }]";
        let scenario = Scenario::from_text("crash", text).unwrap();
        let arm = scenario.arm("blacklist").unwrap();
        let strategy = |_: &Setup| Box::new(FailsAtADeath) as Box<dyn Strategy>;

        let mut out = Vec::new();
        let error = args.show(&scenario, arm, &strategy, &mut out).unwrap_err();
        assert!(String::from_utf8(out).unwrap().contains("has failed: its znode is gone"));
        assert!(matches!(&error, CliError::Breach(error) if error.replay == command));
        assert_eq!(error.report(), ExitCode::from(3));
    }

    /// Only the step-by-step mode runs the rounds in which nothing happens.
    struct FailsInAnIdleRound;

    impl Strategy for FailsInAnIdleRound {
        fn round(&mut self, round: &mut Round<'_>) {
            assert!(round.number() != 100, "round 100 was run");
        }

        fn next_round(&self) -> Option<u64> {
            None
        }
    }

    #[test]
    fn a_breach_found_only_step_by_step_is_reproduced_by_its_replay() {
        let scenario = Scenario::from_text("calm", "duration: 1h\ncluster: { nodes: 3 }").unwrap();
        let strategy = |_: &Setup| Box::new(FailsInAnIdleRound) as Box<dyn Strategy>;
        let trace = |command: &str| {
            let Command::Trace(args) = Cli::parse_from(command.split(' ')).command else {
                panic!()
            };
            args.show(&scenario, scenario.arm("blacklist").unwrap(), &strategy, io::sink())
        };
        assert!(trace("flapsim trace calm.yaml --seed 1 --arm blacklist").is_ok());

        let command = "flapsim trace calm.yaml --seed 1 --arm blacklist --step-by-step";
        let Err(CliError::Breach(error)) = trace(command) else { panic!("no breach was found") };
        assert!(error.what.ends_with("round 100 was run"), "{error}");
        assert_eq!(error.replay, command);
    }
}

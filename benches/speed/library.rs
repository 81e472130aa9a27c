//! Each feature as a program that uses the library would do it, in a process of its own.

use std::error::Error;
use std::hint::black_box;
use std::io::sink;
use std::path::Path;
use std::process::Command;

use flapsim::experiment::sweep::{Journal, Request, Shard, Sweep};
use flapsim::experiment::tune::{Entry, Options, Tuning};
use flapsim::experiment::{Check, Experiment, Replay, Seeds};
use flapsim::import::{self, LogWindow, NimbusLog, OutageOptions, Site};
use flapsim::report::{self, trace};
use flapsim::scenario::{Scenario, StormYaml};
use flapsim::world::Simulation;

pub const MODE: &str = "--library";
pub const SWEEP_AXIS: &str = "blacklist.tolerance_count=1..3";
pub const TUNE_AXIS: &str = "blacklist.tolerance_count=1,3";

pub fn command(folder: &Path, feature: &str, file: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().expect("the benchmark has a path"));
    command.current_dir(folder).args([MODE, feature, file]).env("RAYON_NUM_THREADS", "1");
    command
}

pub fn perform(feature: &str, file: &str) -> Result<(), Box<dyn Error>> {
    let site = Site::default();
    match feature {
        "import storm-yaml" => {
            drop(black_box(import::from_storm_yaml(&StormYaml::read(file)?, &site)?))
        }
        "import nimbus-log" => drop(black_box(
            NimbusLog::read(&[file.into()], LogWindow::default(), &site)?.scenario()?,
        )),
        "import outages" => {
            drop(black_box(import::from_outages(file, &OutageOptions::default(), &site)?))
        }
        "sweep" => sweep(file)?,
        _ => simulate(feature, file)?,
    }
    Ok(())
}

fn simulate(feature: &str, file: &str) -> Result<(), Box<dyn Error>> {
    let scenario = Scenario::from_path(file)?;
    let experiment = Experiment::new(&scenario);
    match feature {
        "run" => drop(black_box(report::run_summary(&experiment.run()?, None))),
        "run with reports" => {
            let results = experiment.keep_observations().run()?;
            black_box(report::html(&results, &report::charts(&results, None)?, None, None));
        }
        "trace" => {
            let setup = &scenario.arm("blacklist")?.setup;
            let mut trace = trace::Trace::json(setup, trace::Filter::default(), sink());
            Simulation::new(setup, 1).observer(&mut trace).run()?;
            black_box(trace.finish()?);
        }
        "check" => {
            black_box(Check::new(&experiment, None)?.judge_alone(&experiment.run()?));
        }
        "tune" => {
            let options = Options {
                axes: vec![TUNE_AXIS.parse()?],
                ..Options::new(Seeds { first: 1, count: scenario.seeds })
            };
            let entries =
                [Entry { scenario, weight: 1.0, replay: Replay::new(file.as_ref(), &[""; 0]) }];
            black_box(Tuning::new(&entries, &options)?.run(&|| {})?);
        }
        other => return Err(format!("no feature is called {other}").into()),
    }
    Ok(())
}

fn sweep(file: &str) -> Result<(), Box<dyn Error>> {
    let grid = vec![SWEEP_AXIS.parse()?].try_into()?;
    let sweep = Sweep::new(Request {
        file: file.into(),
        overrides: Vec::new(),
        grid,
        arms: Vec::new(),
        first_seed: 1,
        seeds: None,
    })?;
    let folder = tempfile::tempdir()?;
    let mut journal = Journal::open(folder.path(), sweep.plan(), Shard::WHOLE)?;
    sweep.run(&mut journal, &|| {})?;
    Ok(report::sweep_csv(journal.finished().ok_or("the sweep is unfinished")?, &mut sink())?)
}

//! `flapsim check`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::experiment::check::{self, Baseline};
use crate::experiment::{Check, Checked, Experiment};
use crate::report::{self, text};
use crate::scenario::Scenario;
use itertools::Itertools;

use super::files::{Contents, OutputFile, OutputFolder, identity, plan_outputs, safe_name};
use super::flags::{ReportFlags, RunFlags};
use super::kind::Kind;
use super::suite::{BaselineFolder, scenario_files};
use super::{CliError, advice, terminal};

/// Check scenarios against their `expect` lines and a baseline, for CI
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  flapsim check bad-switch.yaml\n  \
    flapsim check scenarios --baseline baseline.json --update\n  \
    flapsim check scenarios --baseline baseline.json --junit junit.xml")]
#[command(mut_arg("out", |out| out.help("Write report.html here or, for a folder or several files, \
    in DIR/<scenario> [default: reports/<scenario>]")))]
pub struct Args {
    /// Scenario files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,

    /// Fail if results are clearly worse than those stored in this file
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// Store the results in the baseline instead of comparing with it
    #[arg(long, requires = "baseline", conflicts_with = "arms")]
    update: bool,

    #[command(flatten)]
    runs: RunFlags,

    /// Write JUnit XML to this file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Write a Markdown summary to this file
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,

    #[command(flatten)]
    report: ReportFlags,
}

/// With fewer seeds, a comparison with the baseline misses too much to rely on.
const FEW_SEEDS: u32 = 10;
const REPORT: &str = "report.html";

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        let baseline = self.read_baseline()?;
        let (files, scenarios) = self.load_all()?;
        self.refuse_overwriting(&files, &scenarios)?;
        require_distinct_names(&files, &scenarios)?;
        let planned = files.iter().zip(&scenarios).map(|(f, s)| self.plan(f, s, baseline.as_ref()));
        let planned = all_or_errors(planned)?;
        let names = scenarios.iter().map(|scenario| scenario.name.as_str());
        let found = names.zip(files.iter().map(PathBuf::as_path)).collect_vec();
        let home = self.baseline.as_deref().map(BaselineFolder::of);
        let vanished = match home.as_ref().zip(baseline.as_ref()) {
            Some((home, baseline)) => home.vanished(baseline, &self.paths, &found, self.update)?,
            None => Vec::new(),
        };

        let create = |path: PathBuf| OutputFolder::create(&path, Contents::files([REPORT]));
        let folders = scenarios.iter().map(|it| self.report_folder(it).map(create).transpose());
        let folders: Vec<_> = folders.try_collect()?;
        let open = |path: Option<&PathBuf>, kind| {
            path.map(|path| OutputFile::create(path, kind)).transpose()
        };
        let junit = open(self.junit.as_ref(), Kind::CheckReport)?;
        let markdown = open(self.markdown.as_ref(), Kind::CheckReport)?;
        let new_baseline = open(self.baseline.as_ref().filter(|_| self.update), Kind::Any)?;

        let total_weight = planned.iter().map(|(_, check)| check.weight()).sum();
        let runs = planned.iter().map(|(each, check)| each.runs() + check.baseline_runs());
        let bar = terminal::progress(runs.sum());
        let (mut checks, mut stored) = (Vec::new(), Baseline::default());
        for (((experiment, mut check), folder), file) in
            planned.into_iter().zip(folders).zip(&files)
        {
            check.run_baseline(&experiment, &|| bar.inc(1))?;
            let results = experiment.run_with_progress(&|| bar.inc(1))?;
            let checked = check.judge(&results, total_weight);
            if let Some(folder) = folder {
                let charts = report::charts(&results, None)?;
                folder.write(REPORT, report::html(&results, &charts, None, Some(&checked)))?;
            }
            if let Some(home) = home.as_ref().filter(|_| self.update) {
                stored.store_from(&results, Some(home.name(file)));
            }
            checks.push(checked);
        }
        drop(bar);

        new_baseline.map(|file| self.update(&file, stored, &vanished)).transpose()?;
        junit.map(|file| file.write(report::check_junit(&checks))).transpose()?;
        markdown.map(|file| file.write(report::check_markdown(&checks))).transpose()?;
        self.conclude(&checks)
    }

    /// A failed check keeps its exit code even if nobody reads the output.
    fn conclude(&self, checks: &[Checked]) -> Result<(), CliError> {
        let render = if self.report.json { report::check_json } else { report::check_text };
        let printed = terminal::print(render(checks));
        if checks.iter().any(|checked| checked.failures() > 0) {
            Err(CliError::Check)
        } else {
            printed
        }
    }

    fn read_baseline(&self) -> Result<Option<Baseline>, CliError> {
        let Some(path) = &self.baseline else { return Ok(None) };
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|error| CliError::file("read", path, error))?,
        };
        let baseline = match (bytes.is_empty(), self.update) {
            (true, true) => Ok(Baseline::default()),
            (true, false) => Err("it is missing or empty; create it with --update".to_owned()),
            (false, _) => Baseline::from_bytes(&bytes).map_err(|error| advice::baseline(&error)),
        };
        baseline.map(Some).map_err(|why| CliError::file("use the baseline", path, why))
    }

    /// Reads the baseline again, as another update may have ended during the runs.
    fn update(&self, file: &OutputFile, new: Baseline, gone: &[String]) -> Result<(), CliError> {
        let _lock = file.lock();
        let (path, stored) = (file.path().display(), text::count(new.files().count(), "scenario"));
        let mut baseline = self.read_baseline()?.unwrap_or_default();
        baseline.update(new, gone);
        file.write(baseline.to_json())?;
        for name in gone {
            terminal::note(format_args!("dropped `{name}` from {path}, as its file is gone"));
        }
        terminal::note(format_args!("stored {stored} in {path}"));
        Ok(())
    }

    fn refuse_overwriting(
        &self,
        files: &[PathBuf],
        scenarios: &[Scenario],
    ) -> Result<(), CliError> {
        let linked = scenarios.iter().filter_map(|it| Some(it.storm_yaml.as_ref()?.path()));
        let inputs = files.iter().chain(&self.baseline).map(PathBuf::as_path).chain(linked);
        let named = self.junit.iter().chain(&self.markdown).cloned();
        let reports = scenarios.iter().filter_map(|it| self.report_folder(it)).unique();
        let reports = reports.map(|folder| (folder.join(REPORT), Kind::Html));
        plan_outputs(inputs, named.map(|path| (path, Kind::CheckReport)).chain(reports))
    }

    /// Every scenario once. Links to one file are two scenarios if each finds its own storm.yaml.
    fn load_all(&self) -> Result<(Vec<PathBuf>, Vec<Scenario>), CliError> {
        let files = scenario_files(&self.paths, self.baseline.as_deref())?;
        let scenarios = all_or_errors(files.iter().map(|file| self.load(file)))?;
        let mut seen = BTreeSet::new();
        let is_new = |(file, scenario): &(PathBuf, Scenario)| {
            let linked = scenario.storm_yaml.as_ref().map(|linked| identity(linked.path()));
            seen.insert((identity(file), linked))
        };
        Ok(files.into_iter().zip(scenarios).filter(is_new).unzip())
    }

    fn load(&self, file: &Path) -> Result<Scenario, CliError> {
        self.runs.set.load_checked(file, |scenario| {
            let experiment = self.runs.experiment(scenario, self.runs.set.replay(file));
            experiment.map(|each| check::diagnostics(&each)).unwrap_or_default()
        })
    }

    fn plan<'a>(
        &self,
        file: &Path,
        scenario: &'a Scenario,
        baseline: Option<&Baseline>,
    ) -> Result<(Experiment<'a>, Check), CliError> {
        let refuse = |why: &str| CliError::input(format!("{}: {why}", file.display()));
        let experiment = self.runs.experiment(scenario, self.runs.set.replay(file))?;
        let check = Check::plan(&experiment, baseline.filter(|_| !self.update))
            .map_err(|error| refuse(&advice::check(&error)))?;
        if baseline.is_some() && (2..FEW_SEEDS).contains(&self.runs.seeds.of(scenario).count) {
            terminal::warn(format_args!(
                "{}: with fewer than {FEW_SEEDS} seeds even a large rise can pass the baseline; raise `seeds`",
                file.display()
            ));
        }
        if self.update && self.runs.seeds.of(scenario).count < 2 {
            return Err(refuse("a baseline needs at least 2 seeds; raise `seeds` or pass --seeds"));
        }
        const UNGATED: &str = "no arm that is run has a blacklist or is named in `gate.arms`";
        match (baseline, check.is_empty()) {
            _ if self.update => {}
            (None, true) => {
                return Err(refuse("nothing to check; add `expect` lines, or pass --baseline"));
            }
            (Some(_), true) => {
                return Err(refuse(&format!(
                    "nothing to check: it has no `expect` lines, and {UNGATED}"
                )));
            }
            (Some(_), false) if check.weight() == 0 => {
                terminal::warn(format_args!(
                    "{}: the baseline goes unused: {UNGATED}",
                    file.display()
                ));
            }
            _ => {}
        }
        let draws_charts = !self.report.no_report;
        Ok((if draws_charts { experiment.keep_observations() } else { experiment }, check))
    }

    fn report_folder(&self, scenario: &Scenario) -> Option<PathBuf> {
        let is_alone = matches!(&self.paths[..], [path] if !path.is_dir());
        let own = |out: &PathBuf| {
            if is_alone { out.clone() } else { out.join(safe_name(&scenario.name)) }
        };
        let out = self.report.out.as_ref().map(own);
        (!self.report.no_report).then(|| OutputFolder::path_for(out.as_deref(), &scenario.name))
    }
}

/// Baselines and reports go by name, so one scenario would overwrite the other.
fn require_distinct_names(files: &[PathBuf], scenarios: &[Scenario]) -> Result<(), CliError> {
    let named = scenarios.iter().map(|scenario| safe_name(&scenario.name)).zip(files).sorted();
    match named.tuple_windows().find(|((one, _), (other, _))| one == other) {
        Some(((name, one), (_, other))) => Err(CliError::input(format!(
            "{} and {} both go by the name `{name}`; rename one",
            one.display(),
            other.display()
        ))),
        None => Ok(()),
    }
}

/// Reports every file's errors at once.
fn all_or_errors<T>(
    results: impl Iterator<Item = Result<T, CliError>>,
) -> Result<Vec<T>, CliError> {
    let (values, mut errors): (Vec<_>, Vec<_>) = results.partition_result();
    let last = errors.pop();
    for error in errors {
        // The last error decides the exit code.
        let _ = error.report();
    }
    last.map_or(Ok(values), Err)
}

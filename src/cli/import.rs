//! `flapsim import`.

use std::env;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use crate::experiment::RunError;
use crate::import::{
    DateOrder, Host, Imported, LogError, LogTime, LogWindow, NimbusLog, OutageOptions, Site,
    TimeUnit, from_outages, from_storm_yaml,
};
use crate::scenario::{Scenario, StormYaml, limits};
use itertools::Itertools;
use serde_json::json;

use super::{CliError, terminal, validate};

/// Print a scenario made from a real cluster's storm.yaml, Nimbus log or outage list
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  flapsim import nimbus-log nimbus.log --storm-yaml storm.yaml > incident.yaml"
)]
pub struct Args {
    #[command(subcommand)]
    kind: Kind,
}

#[derive(clap::Subcommand)]
enum Kind {
    StormYaml(StormYamlArgs),
    NimbusLog(NimbusLogArgs),
    Outages(OutagesArgs),
}

/// Try a storm.yaml's blacklist and timeouts on a failing switch
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  flapsim import storm-yaml conf/storm.yaml --nodes 40 > cluster.yaml"
)]
struct StormYamlArgs {
    /// The cluster's storm.yaml
    file: PathBuf,

    #[command(flatten)]
    hosts: HostFlags,

    /// Name the file in the scenario, instead of copying its values
    #[arg(long)]
    link: bool,

    /// Print the settings that were read, under Storm's keys, instead of a scenario
    #[arg(long)]
    json: bool,
}

/// Replay the incident in Nimbus's logs, with the causes that would explain it
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  flapsim import nimbus-log nimbus.log* --since '2027-01-02 13:50' > incident.yaml"
)]
struct NimbusLogArgs {
    /// The logs, plain or gzipped, in any order
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Start here, on the log's own clock; this becomes time 0
    #[arg(long, value_name = "TIME")]
    since: Option<LogTime>,

    /// Stop here
    #[arg(long, value_name = "TIME")]
    until: Option<LogTime>,

    #[command(flatten)]
    site: SiteFlags,

    /// Print the log's events as JSON Lines, as `trace` does, instead of a scenario
    #[arg(long)]
    json: bool,
}

/// Replay a list of outages
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  flapsim import outages outages.csv --nodes 400 > last-year.yaml"
)]
struct OutagesArgs {
    /// CSV or JSON with node, start, and end or duration; optionally loss and rack
    file: PathBuf,

    /// The unit of times that are plain numbers: ms, s, m, h or d
    #[arg(long, value_name = "UNIT")]
    time_unit: Option<TimeUnit>,

    /// How to read a date such as 01/02/2027: dmy or mdy
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,

    #[command(flatten)]
    site: SiteFlags,

    /// Print the scenario as `validate --json` does
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
struct SiteFlags {
    /// Take the blacklist, timeouts and slots from this storm.yaml
    #[arg(long, value_name = "FILE")]
    storm_yaml: Option<PathBuf>,

    /// Name that file in the scenario, instead of copying its values
    #[arg(long, requires = "storm_yaml")]
    link: bool,

    #[command(flatten)]
    hosts: HostFlags,
}

#[derive(clap::Args)]
struct HostFlags {
    /// The cluster's hosts: a CSV of host, rack and slots
    #[arg(long, value_name = "FILE")]
    hosts: Option<PathBuf>,

    /// The cluster's size, made up with healthy nodes
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=limits::NODES as i64))]
    nodes: Option<u32>,
}

impl SiteFlags {
    fn read(self) -> Result<Site, CliError> {
        let HostFlags { hosts, nodes } = self.hosts;
        let (hosts, warning) = hosts.map(Host::read_list).transpose()?.unwrap_or_default();
        Ok(Site {
            storm_yaml: self.storm_yaml.map(StormYaml::read).transpose()?,
            link: self.link,
            hosts,
            nodes,
            warnings: warning.into_iter().collect(),
        })
    }
}

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        match self.kind {
            Kind::StormYaml(args) => {
                let file = StormYaml::read(&args.file)?;
                let site =
                    SiteFlags { storm_yaml: None, link: args.link, hosts: args.hosts }.read()?;
                let scenario = warn(from_storm_yaml(&file, &site)?);
                terminal::print(if args.json { format!("{:#}\n", json!(file)) } else { scenario })
            }
            Kind::NimbusLog(args) => {
                let site = args.site.read()?;
                let log = NimbusLog::read(
                    &args.files,
                    LogWindow { since: args.since, until: args.until },
                    &site,
                )?;
                terminal::note(log.summary());
                if args.json {
                    print_events(&log)
                } else {
                    terminal::print(warn(scenario_of(&log)?))
                }
            }
            Kind::Outages(args) => {
                let options =
                    OutageOptions { time_unit: args.time_unit, date_order: args.date_order };
                let scenario = warn(from_outages(&args.file, &options, &args.site.read()?)?);
                if args.json {
                    validate::print_json(&Scenario::from_text("outages", &scenario)?)
                } else {
                    terminal::print(scenario)
                }
            }
        }
    }
}

/// Prints an import's warnings, and gives its scenario.
fn warn(imported: Imported) -> String {
    imported.warnings.iter().for_each(terminal::warn);
    imported.scenario
}

fn scenario_of(log: &NimbusLog<'_>) -> Result<Imported, CliError> {
    let bar = terminal::progress(NimbusLog::MOST_RUNS);
    log.scenario_with_progress(&|| bar.inc(1)).map_err(|error| match error {
        LogError::Input(diagnostics) => diagnostics.into(),
        LogError::Breach(what) => {
            // No scenario was printed that `trace` could run, but the import is deterministic too.
            let words =
                env::args_os().map(|word| word.to_string_lossy().into_owned()).collect_vec();
            let replay = shlex::try_join(words.iter().map(String::as_str));
            RunError { what, replay: replay.expect("an argument holds no NUL") }.into()
        }
    })
}

fn print_events(log: &NimbusLog<'_>) -> Result<(), CliError> {
    log.warnings().iter().for_each(terminal::warn);
    let mut out = BufWriter::new(io::stdout().lock());
    for event in log.events() {
        serde_json::to_writer(&mut out, &event).map_err(io::Error::from)?;
        out.write_all(b"\n")?;
    }
    Ok(out.flush()?)
}

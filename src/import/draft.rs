//! A scenario file being written, with its comments.

use std::fmt::Display;
use std::path::Path;

use itertools::Itertools;

use super::format::{comment, scalar, span};
use super::{Host, Imported, Site};
use crate::scenario::{
    ByteRate, Cluster, Diagnostic, KEYS, Scenario, ScenarioError, StormYaml, limits,
};
use crate::sim::Span;

#[derive(Clone)]
pub(super) struct Draft<'a> {
    /// The file being imported.
    input: &'a Path,
    storm_yaml: Option<&'a StormYaml>,
    link: bool,
    /// Comment lines to start the file with.
    pub preface: Vec<String>,
    pub assumptions: Vec<String>,
    pub warnings: Vec<String>,
    body: String,
}

impl<'a> Draft<'a> {
    /// `fallback` gives the settings if the site has no storm.yaml.
    pub fn new(input: &'a Path, site: &'a Site, fallback: Option<&'a StormYaml>) -> Self {
        Self {
            input,
            storm_yaml: site.storm_yaml.as_ref().or(fallback),
            link: site.link && site.storm_yaml.is_some(),
            preface: Vec::new(),
            assumptions: Vec::new(),
            warnings: site.warnings.clone(),
            body: String::new(),
        }
    }

    pub fn line(&mut self, line: impl Display) {
        self.body.push_str(&line.to_string());
        self.body.push('\n');
    }

    pub fn assume(&mut self, assumption: impl Into<String>) {
        self.assumptions.push(assumption.into());
    }

    pub fn start(&mut self, description: &str, duration: Span, seeds: u32) {
        self.line(format_args!("format: {}", Scenario::FORMAT));
        self.line(format_args!("description: {}", scalar(description)));
        self.line(format_args!("duration: {}", span(duration)));
        self.line(format_args!("seeds: {seeds}"));
    }

    /// The slots of a host that gives none of its own.
    pub fn slots(&self) -> u32 {
        let given = self.storm_yaml.and_then(|file| file.scenario_value("supervisor.slots.ports"));
        given.and_then(|slots| slots.parse().ok()).unwrap_or(Cluster::DEFAULT_SLOTS)
    }

    /// Writes the lines that storm.yaml gives to one block.
    fn copy_settings(&mut self, block: &str) {
        let Some(file) = self.storm_yaml.filter(|_| !self.link) else { return };
        let mut heading = (block != "cluster").then(|| format!("\n{block}:"));
        for key in &KEYS {
            let Some(name) = key.name_in(block) else { continue };
            if let Some(value) = file.scenario_value(key.name) {
                heading.take().into_iter().for_each(|heading| self.line(heading));
                self.line(format_args!("{:<34}# {}", format!("  {name}: {value} "), key.name));
            }
        }
    }

    /// Starts the `cluster` block, for the caller to add its nodes to.
    pub fn open_cluster(&mut self) {
        self.line("\ncluster:");
        self.copy_settings("cluster");
    }

    pub fn cluster(&mut self, hosts: &[Host]) {
        self.cluster_with(hosts, |_| String::new());
    }

    /// `more` gives the further keys of the host at a position, each after a comma.
    pub fn cluster_with(&mut self, hosts: &[Host], more: impl Fn(usize) -> String) {
        self.open_cluster();
        self.line("  hosts:");
        for (position, Host { name, rack, slots }) in hosts.iter().enumerate() {
            let rack =
                rack.as_ref().map(|rack| format!(", rack: {}", scalar(rack))).unwrap_or_default();
            let slots = slots.map(|slots| format!(", slots: {slots}")).unwrap_or_default();
            self.line(format_args!(
                "    - {{ name: {}{rack}{slots}{} }}",
                scalar(name),
                more(position)
            ));
        }
        if hosts.iter().all(|host| host.rack.is_none()) {
            self.assume("All hosts are in one rack; --hosts can give their racks.");
        }
        if hosts.iter().any(|host| host.slots.is_none()) {
            self.assume(format!(
                "A host has {} slots unless its line says otherwise.",
                self.slots()
            ));
        }
    }

    /// Makes up jobs for a cluster whose real ones are unknown.
    pub fn typical_jobs(&mut self, slots: u64) {
        let wanted = (slots / 2).clamp(1, limits::WORKERS / 2);
        let count = wanted.div_ceil(40);
        let copies = if count > 1 { format!(", count: {count}") } else { String::new() };
        self.line(format_args!(
            "\njobs:\n  - {{ name: topology{copies}, workers: {}, protocol: storm }}",
            wanted / count
        ));
        self.assume(
            "Topologies of up to 40 workers fill half the slots. Put your own under `jobs`.",
        );
    }

    pub fn settings(&mut self) {
        match self.storm_yaml {
            Some(file) if self.link => {
                self.line("\n# Relative to this scenario, so save it in the folder that it was imported from.");
                self.line(format_args!("storm_yaml: {}", scalar(&file.path().to_string_lossy())));
            }
            Some(file) => {
                let scheduler = file.scenario_value("storm.scheduler");
                let line = format!("scheduler: {} ", scheduler.as_deref().unwrap_or("even"));
                self.line(format_args!("\n{line:<34}# storm.scheduler"));
                ["topology", "blacklist", "timing", "zookeeper"]
                    .into_iter()
                    .for_each(|block| self.copy_settings(block));
                self.assume("Settings that are not listed have Storm's defaults.");
            }
            None => self.assume(
                "The blacklist and timeouts have Storm's defaults; --storm-yaml can give yours.",
            ),
        }
        let unsimulated = self.storm_yaml.into_iter().flat_map(StormYaml::approximated);
        let keys = unsimulated.map(|it| it.key.name).join(", ");
        if !keys.is_empty() {
            self.line(
                "\n# The cluster's values for these are not simulated, and every verdict says so.",
            );
            self.line(format_args!("approximate: [{keys}]"));
        }
    }

    /// Loads the scenario so far. Any error, such as passing a limit, is blamed on the imported
    /// file.
    pub fn load(&self) -> Result<Scenario, ScenarioError> {
        const LABEL: &str = "the imported scenario";
        Scenario::from_text(LABEL, &self.body).map_err(|error| {
            let blame = |diagnostic: &Diagnostic| {
                // An error in a linked storm.yaml already names that file.
                if diagnostic.file != LABEL {
                    return diagnostic.clone();
                }
                self.storm_yaml.and_then(|file| file.claim(diagnostic)).unwrap_or_else(|| {
                    Diagnostic {
                        file: self.input.display().to_string(),
                        line: None,
                        ..diagnostic.clone()
                    }
                })
            };
            ScenarioError::check(error.diagnostics().iter().map(blame).collect())
                .expect_err("an error has diagnostics")
        })
    }

    pub fn finish(mut self) -> Result<Imported, ScenarioError> {
        let loaded = self.load()?;
        if let Some(job) = loaded.base.jobs.iter().find(|job| job.guesses.contains(&"traffic")) {
            self.assume(format!(
                "Each worker sends {} to the others. That is a guess, and it decides how much a lossy node slows a topology. Put yours under `traffic`.",
                ByteRate(job.load.traffic)
            ));
        }
        let own = self.storm_yaml.into_iter().flat_map(StormYaml::warnings);
        let warnings =
            own.chain(self.warnings.clone()).chain(loaded.warnings).unique().collect_vec();
        let mut scenario: String = self.preface.iter().map(|line| comment(line)).collect();
        for (title, items) in [("Assumed:", &self.assumptions), ("Warnings:", &warnings)] {
            if !items.is_empty() {
                scenario.extend(["#\n# ", title, "\n"]);
                let options = textwrap::Options::new(96)
                    .initial_indent("- ")
                    .subsequent_indent("  ")
                    .break_words(false);
                let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
                scenario.extend(
                    items
                        .iter()
                        .flat_map(|item| textwrap::wrap(item, &options))
                        .map(|line| comment(&line)),
                );
            }
        }
        scenario.extend(["\n", &self.body]);
        Ok(Imported { scenario, warnings })
    }
}

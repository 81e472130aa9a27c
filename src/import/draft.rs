//! A scenario file being written, with its comments.

use std::fmt::Display;
use std::path::Path;

use itertools::Itertools;

use super::{Host, Imported, Site};
use crate::scenario::{Cluster, KEYS, Mistake, Scenario, ScenarioError, StormYaml, limits};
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
            let Some([_, name]) = key.target.filter(|[own, _]| *own == block) else { continue };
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
        self.open_cluster();
        self.line("  hosts:");
        for Host { name, rack, slots } in hosts {
            let rack =
                rack.as_ref().map(|rack| format!(", rack: {}", scalar(rack))).unwrap_or_default();
            let slots = slots.map(|slots| format!(", slots: {slots}")).unwrap_or_default();
            self.line(format_args!("    - {{ name: {}{rack}{slots} }}", scalar(name)));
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
            Some(_) => {
                ["blacklist", "timing", "zookeeper"]
                    .into_iter()
                    .for_each(|block| self.copy_settings(block));
                self.assume("Settings that are not listed have Storm's defaults.");
            }
            None => self.assume(
                "The blacklist and timeouts have Storm's defaults; --storm-yaml can give yours.",
            ),
        }
    }

    /// The scenario so far. A mistake in it is one of the input, such as passing a limit.
    pub fn load(&self) -> Result<Scenario, ScenarioError> {
        Scenario::from_text("the imported scenario", &self.body).map_err(|error| {
            let blame = |mistake: &Mistake| Mistake {
                file: self.input.display().to_string(),
                line: None,
                ..mistake.clone()
            };
            ScenarioError::check(error.mistakes().iter().map(blame).collect())
                .expect_err("an error has mistakes")
        })
    }

    pub fn finish(self) -> Result<Imported, ScenarioError> {
        let own = self.storm_yaml.into_iter().flat_map(StormYaml::warnings);
        let warnings =
            own.chain(self.warnings.clone()).chain(self.load()?.warnings).unique().collect_vec();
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

/// Whether YAML would end a line at `character`, or refuse it.
fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn comment(text: &str) -> String {
    format!("# {}", text.replace(is_unprintable, " ")).trim_end().to_owned() + "\n"
}

/// `text` as a YAML scalar that reads back as the same text, inside brackets too.
pub(super) fn scalar(text: &str) -> String {
    let is_word = ["null", "true", "false", "yes", "no", "on", "off"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(text));
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " ._-/".contains(c));
    if is_plain && !is_word {
        return text.to_owned();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if is_unprintable(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).join(""))
}

/// A length to the millisecond, in days and less: months and years are hard to check by eye.
pub(super) fn span(length: Span) -> String {
    const DAY: Span = Span::from_secs(86_400);
    let length = Span::from_millis((length.micros() + 500) / 1000);
    match (length / DAY, length - DAY * (length / DAY)) {
        (0, rest) => rest.to_string(),
        (days, Span::ZERO) => format!("{days}d"),
        (days, rest) => format!("{days}d {rest}"),
    }
}

/// A file's name without its folder, which would mean nothing on another machine.
pub(super) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Up to ten names, and how many more there are.
pub(super) fn some_of(names: impl IntoIterator<Item = impl Display>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(10).join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::sim::seeded_cases(256))]

        #[test]
        fn any_text_stays_text(text in prop_oneof![any::<String>(), "(?s).{0,8}", "[a-zN0-9 :#,.\\]~-]{0,5}", "null|No|1e3|0x1f|\u{85}|\u{2028}"]) {
            let yaml = format!("{}[{}]", comment(&text), scalar(&text));
            let read: serde_yaml::Value = serde_yaml::from_str(&yaml).unwrap();
            prop_assert_eq!(read, serde_yaml::Value::from(vec![text]));
        }

        #[test]
        fn a_length_reads_back(millis in 0..400_000_000_000_i64) {
            prop_assert_eq!(span(Span::from_millis(millis)).parse(), Ok(Span::from_millis(millis)));
        }
    }
}

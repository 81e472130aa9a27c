//! Commands that replay one run.

use std::fmt::Display;
use std::path::Path;

/// Where a scenario came from: all that it takes to run it again from a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replay {
    file: String,
    overrides: Vec<String>,
    /// Arms with a strategy that the command line does not have.
    custom_arms: Vec<String>,
    step_by_step: bool,
}

impl Replay {
    /// A scenario file as the user named it, and each `KEY=VALUE` that was set on it.
    pub fn new(file: &Path, overrides: &[impl Display]) -> Self {
        let file = file.display().to_string();
        Self {
            file: if file.starts_with('-') { format!("./{file}") } else { file },
            overrides: overrides.iter().map(ToString::to_string).collect(),
            custom_arms: Vec::new(),
            step_by_step: false,
        }
    }

    /// A copy that gives no command for these arms' runs.
    pub(crate) fn with_custom_arms<'a>(
        &self,
        custom_arms: impl Iterator<Item = &'a String>,
    ) -> Self {
        Self { custom_arms: custom_arms.cloned().collect(), ..self.clone() }
    }

    /// A copy whose commands turn the shortcuts off, or leave them on.
    pub(crate) fn with_step_by_step(self, step_by_step: bool) -> Self {
        Self { step_by_step, ..self }
    }

    /// A copy with more overrides, which come last.
    pub(crate) fn with(&self, more: impl IntoIterator<Item = impl Display>) -> Self {
        let mut replay = self.clone();
        replay.overrides.extend(more.into_iter().map(|setting| setting.to_string()));
        replay
    }

    /// Each `KEY=VALUE` that was set.
    pub fn overrides(&self) -> &[String] {
        &self.overrides
    }

    /// The `flapsim trace` command for one run, quoted for a POSIX shell.
    pub fn command(&self, arm: &str, seed: u64) -> String {
        if self.custom_arms.iter().any(|custom| custom == arm) {
            let mode = if self.step_by_step { ", step by step" } else { "" };
            return format!("# seed {seed} of arm {}, with its custom strategy{mode}", quote(arm));
        }
        let mut command = format!("flapsim trace {} --seed {seed}", quote(&self.file));
        let overrides = self.overrides.iter().map(|setting| ("--set", setting.as_str()));
        for (flag, value) in [("--arm", arm)].into_iter().chain(overrides) {
            let separator = if value.starts_with('-') { '=' } else { ' ' };
            command += &format!(" {flag}{separator}{}", quote(value));
        }
        command + if self.step_by_step { " --step-by-step" } else { "" }
    }
}

fn quote(word: &str) -> String {
    let quoted = shlex::Quoter::new().allow_nul(true).quote(word);
    quoted.expect("only a NUL can fail").into_owned()
}

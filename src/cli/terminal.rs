//! Results go to standard output; warnings and progress go to standard error.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::report::text;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::CliError;

/// Writes results as they are. Unlike `print!`, it does not panic on a closed pipe.
pub fn print(results: impl AsRef<[u8]>) -> Result<(), CliError> {
    let mut out = io::stdout().lock();
    out.write_all(results.as_ref())?;
    Ok(out.flush()?)
}

/// Prints results, and names the report that was `written` before them. The results are printed
/// even if the report failed, and the report is named even if the pipe is closed.
pub fn conclude(
    results: String,
    written: Option<Result<PathBuf, CliError>>,
) -> Result<(), CliError> {
    let printed = print(results);
    if let Some(path) = written.transpose()? {
        note(format_args!("wrote {}", path.display()));
    }
    printed
}

/// Writes lines to standard error, with control characters spelt out.
pub fn note(message: impl Display) {
    let mut out = io::stderr().lock();
    for line in message.to_string().lines() {
        // With standard error closed there is nobody left to tell.
        let _ = writeln!(out, "{}", text::printable(line));
    }
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

/// Gives each of a file's warnings once.
pub fn warn_about(file: &Path, warnings: impl IntoIterator<Item = impl Display>) {
    let mut seen = BTreeSet::new();
    for warning in warnings.into_iter().filter(|warning| seen.insert(warning.to_string())) {
        warn(format_args!("{}: {warning}", file.display()));
    }
}

/// A bar that counts runs. It shows only on a terminal, and clears itself when dropped.
pub fn progress(runs: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} runs, {eta} left");
    ProgressBar::new(runs)
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear)
}

/// Counts a run. The bar grows if there are more than were planned.
pub fn count_run(bar: &ProgressBar) {
    bar.inc(1);
    bar.update(|state| state.set_len(state.pos().max(state.len().unwrap_or(0))));
}

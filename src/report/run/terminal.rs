//! A run as a terminal shows it.

use super::tables::short_tables;
use super::{Table, notes, tables, varied_table, verdict};
use crate::experiment::{Results, Varied};
use crate::report::VERSION;
use crate::report::text::{self, lines};

const TERMS: &str = "Downtime is the time in which a job is stopped or stalled. \
    Convergence is the time from a fault until it runs steadily again.";

/// What `flapsim run` prints: the main metrics, and the verdict.
pub fn run_summary(results: &Results, varied: Option<&Varied>) -> String {
    let has_jobs = results.arms.iter().any(|arm| !arm.setup.jobs.is_empty());
    let mut tables = short_tables(results, has_jobs);
    if has_jobs {
        tables[0].notes.push(TERMS.to_owned());
    }
    text_with(results, tables, varied)
}

/// What `flapsim run --all-metrics` prints.
pub fn run_text(results: &Results, varied: Option<&Varied>) -> String {
    text_with(results, tables(results), varied)
}

fn text_with(results: &Results, tables: Vec<Table>, varied: Option<&Varied>) -> String {
    let (scenario, overrides) = (&results.scenario, text::overrides(results.replay.overrides()));
    let heading = format!("{}: {}{overrides}", scenario.name, text::seeds(results.seeds));
    let mut blocks =
        vec![lines([heading.as_str()].into_iter().chain(scenario.description.trim().lines()))];
    for (index, table) in tables.into_iter().chain(varied.map(varied_table)).enumerate() {
        let Table { title, header, rows, keys, notes } = table;
        let title = lines((index > 0).then_some(title));
        blocks.push(title + &text::split_table(&header, &rows, keys) + &lines(notes));
    }
    blocks.extend([lines(notes(results)), lines(verdict(results)), replays(results)]);
    text::paragraphs(blocks)
}

fn replays(results: &Results) -> String {
    let commands = results.arms.iter().flat_map(|arm| {
        let seeds = [("typical", arm.typical_seed()), ("worst", arm.worst_seed())];
        let seeds = seeds.into_iter().take(arm.runs());
        seeds.map(|(kind, seed)| format!("  {kind:7}  {}", results.replay.command(&arm.name, seed)))
    });
    format!("Replay, with flapsim {VERSION}:\n{}", lines(commands))
}

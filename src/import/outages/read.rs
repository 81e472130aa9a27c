//! From an outage list's rows to outages.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;

use super::OutageOptions;
use super::columns::{Columns, START};
use super::state::{State, is_open_end};
use super::values::{
    BareLosses, Basis, CHECK_UNIT, GIVE_UNIT, NOT_A_TIME, Reader, UNROUND, are_rounded,
    bare_number, has_decimal_comma, has_decimal_point, is_time_of_day,
};
use crate::import::DateOrder;
use crate::import::clock::Calendar;
use crate::import::draft::Draft;
use crate::import::format::some_of;
use crate::import::hosts::NODE;
use crate::import::table::{CellError, Column, Row, Table};
use crate::scenario::{Advice, Diagnostic, Range, ScenarioError, Share, limits, quoted};
use crate::sim::Span;

/// One row: an outage or, in a list of events, one end of it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Outage {
    pub node: String,
    pub rack: Option<String>,
    /// `None` if the outage began before the list did.
    pub start: Option<Span>,
    /// `None` if the outage had not ended.
    pub end: Option<Span>,
    /// `None` for a crash.
    pub loss: Option<Range<Share>>,
    /// The state which says that the node stayed up, in a row without a loss.
    pub no_crash: Option<String>,
}

/// The file's outages, what their times count from, and the scenario's key for their losses.
pub(super) fn read(
    path: &Path,
    options: &OutageOptions,
    draft: &mut Draft<'_>,
) -> Result<(Vec<Outage>, Basis, &'static str), ScenarioError> {
    let mut table = Table::read(path, &[NODE, START], "node,start,end,loss,rack")?;
    let columns = Columns::of(&table, path)?;
    let known = "node, start, end or duration, loss, rack, state and severity";
    draft.warnings.extend(table.ignoring(&columns.all(), known));
    // Slurm lists events of the whole cluster among those of its nodes.
    let is_general =
        |row: &mut Row| row.get(columns.node).is_none() && columns.state.are_blank(row);
    let general = table.rows.extract_if(.., is_general).map(|row| row.number).collect_vec();
    if !general.is_empty() {
        let rows = some_of(general);
        draft.warnings.push(format!("rows with neither a node nor a state are left out: {rows}"));
    }
    if table.rows.is_empty() {
        return Err(Diagnostic::in_file(path, "no row names a node").into());
    }
    let table = table;

    let Columns { start: [start, _], end: [end, _], length, loss, .. } = columns;
    let cells = |column| table.rows.iter().filter_map(move |row| row.get(column));
    if are_rounded(cells(start).chain(cells(end))) {
        let message =
            format!("every time ends in zeros, as if a spreadsheet had rounded it; {UNROUND}");
        return Err(table.diagnostic(&table.rows[0], start, message).into());
    }
    let bare_losses = if loss.is_some_and(|loss| loss.is_percent) {
        BareLosses::Percents
    } else {
        BareLosses::among(cells(loss))
    };
    if bare_losses == BareLosses::Fractions {
        draft.warnings.extend(fractions_warning(&table, &columns));
    }
    let numbers = || [start, end, length, loss].into_iter().flat_map(cells);
    let decimal_commas = numbers().any(has_decimal_comma);
    let doubtful_points = table.has_semicolons && !numbers().any(has_decimal_point);
    let attempt = |order| {
        let reader = Reader {
            calendar: Calendar::new(order),
            unit: options.time_unit,
            decimal_commas,
            doubtful_points,
            bare_losses,
        };
        read_rows(&table, &columns, reader)
    };
    let Reading { rows, basis, .. } = match options.date_order {
        Some(order) => attempt(order)?,
        None => in_the_order_that_fits(attempt, |row, message| {
            table.diagnostic(&table.rows[row], start, message)
        })?,
    };
    draft.warnings.extend(severities_warning(&table, &columns, &rows));
    Ok((if columns.event.is_some() { pair(rows) } else { rows }, basis, columns.loss_key))
}

/// A severity says how much a problem matters, and not whether its node was down.
fn severities_warning(table: &Table, columns: &Columns, outages: &[Outage]) -> Option<String> {
    let crashes =
        table.rows.iter().zip(outages).filter(|(_, it)| it.loss.is_none() && it.no_crash.is_none());
    let severities = crashes.filter_map(|(row, _)| row.get(columns.state.severity));
    let severities = some_of(severities.unique().map(quoted));
    (!severities.is_empty()).then(|| {
        format!("rows of severity {severities} all became crashes; remove those in which the node stayed up")
    })
}

/// Shows how the first loss that is not 0 was read.
fn fractions_warning(table: &Table, columns: &Columns) -> Option<String> {
    table.rows.iter().find_map(|row| {
        let cell = row.get(columns.loss)?;
        let number = bare_number(cell).filter(|&number| number > 0.0)?;
        Some(format!(
            "losses have no % sign and none is above 1, so {} in {} is read as {}; if it means {number}%, name the column `{} %`",
            quoted(cell),
            table.place(row),
            Share(number),
            columns.loss_key
        ))
    })
}

struct Reading {
    rows: Vec<Outage>,
    basis: Basis,
    /// Whether any date depended on the order of day and month.
    order_counted: bool,
}

/// Reads dates with the day or the month first, whichever fits every row. `blame` makes a
/// diagnostic for the row at a position.
fn in_the_order_that_fits(
    attempt: impl Fn(DateOrder) -> Result<Reading, ScenarioError>,
    blame: impl Fn(usize, &str) -> Diagnostic,
) -> Result<Reading, ScenarioError> {
    let day_first = attempt(DateOrder::DayFirst);
    if day_first.as_ref().is_ok_and(|reading| !reading.order_counted) {
        return day_first;
    }
    match (day_first, attempt(DateOrder::MonthFirst)) {
        (Ok(day_first), Ok(month_first)) => {
            match first_difference(&day_first.rows, &month_first.rows) {
                Some(row) => {
                    let message = "dates here can be read with the day or the month first; say which with `date_order`";
                    Err(blame(row, message).advising(Advice::GiveDateOrder).into())
                }
                None => Ok(day_first),
            }
        }
        (Ok(only), Err(_)) | (Err(_), Ok(only)) => Ok(only),
        (Err(first), Err(second)) => {
            // Other mistakes can fill both lists, so dates that do not fit count first.
            Err(std::cmp::min_by_key(first, second, |error| {
                let all = error.diagnostics();
                (all.iter().filter(|it| it.message.contains(NOT_A_TIME)).count(), all.len())
            }))
        }
    }
}

/// The first row that two readings disagree on, other than by moving all rows alike.
fn first_difference(ours: &[Outage], theirs: &[Outage]) -> Option<usize> {
    let shift = |a: Option<Span>, b: Option<Span>| Some(a? - b?);
    let shifts =
        ours.iter().zip(theirs).map(|(a, b)| [shift(a.start, b.start), shift(a.end, b.end)]);
    let first = shifts.clone().flatten().flatten().next()?;
    shifts.into_iter().position(|row| row.into_iter().flatten().any(|shift| shift != first))
}

fn read_rows(
    table: &Table,
    columns: &Columns,
    mut reader: Reader,
) -> Result<Reading, ScenarioError> {
    let (mut outages, mut diagnostics, mut basis) = (Vec::new(), Vec::new(), None);
    let has_both = |row: &Row| row.get(columns.end[0]).and(row.get(columns.length)).is_some();
    let lengths_are_derived = table.rows.iter().any(has_both);
    for row in &table.rows {
        match read_row(row, columns, lengths_are_derived, &mut reader, &mut basis) {
            Ok(outage) => outages.push(outage),
            Err((column, message)) => {
                let fixes =
                    [(GIVE_UNIT, Advice::GiveTimeUnit), (CHECK_UNIT, Advice::CheckTimeUnit)];
                let advice =
                    fixes.into_iter().find_map(|(fix, it)| message.ends_with(fix).then_some(it));
                diagnostics.push(Diagnostic { advice, ..table.diagnostic(row, column, message) });
            }
        }
        // One missing option would otherwise be reported for every row.
        if diagnostics.len() == limits::DIAGNOSTICS
            || diagnostics.last().is_some_and(|last| last.advice.is_some())
        {
            break;
        }
    }
    ScenarioError::check(diagnostics)?;
    let order_counted = reader.calendar.order_counted;
    Ok(Reading { rows: outages, basis: basis.unwrap_or(Basis::Offset), order_counted })
}

/// Where rows have both an end and a length, one with only a length gives the time so far.
fn read_row(
    row: &Row,
    columns: &Columns,
    lengths_are_derived: bool,
    reader: &mut Reader,
    basis: &mut Option<Basis>,
) -> Result<Outage, CellError> {
    let missing =
        |column, what: &str| (column, format!("the {what} is missing; add it, or remove the row"));
    let mut time = |[column, date]: [Option<Column>; 2]| {
        let Some(cell) = row.get(column) else { return Ok(None) };
        let date = row.get(date).filter(|&date| is_time_of_day(cell) && date != cell);
        let text = date.map_or_else(|| cell.to_owned(), |date| format!("{date} {cell}"));
        let (time, own) = reader.time(&text, column).map_err(|message| (column, message))?;
        if *basis.get_or_insert(own) != own {
            let message = format!(
                "{} is not the same kind of time as those before it; give all or none a date, and a time zone",
                quoted(cell)
            );
            return Err((column, message));
        }
        Ok(Some(time))
    };
    let node = row.name(columns.node)?.ok_or_else(|| missing(columns.node, "node"))?;
    let start = time(columns.start)?.ok_or_else(|| missing(columns.start[0], "start"))?;
    let State { no_crash, is_open, is_closed } = columns.state.read(row)?;
    let goes_on = is_open_end(row.text(columns.end[0]));
    let end = if goes_on { None } else { time(columns.end)? };
    let end = match (end, row.get(columns.length)) {
        (Some(_), _) if is_open => {
            let message = "the row's state says that the outage is open, but it has an end; remove one of them";
            return Err((columns.end[0], message.to_owned()));
        }
        (None, Some(_)) if !is_closed && (is_open || goes_on || lengths_are_derived) => None,
        (None, Some(length)) => {
            let length = reader.length(length, columns.length);
            Some(start + length.map_err(|message| (columns.length, message))?)
        }
        (None, None) if is_closed && columns.event.is_none() => {
            return Err(missing(columns.end[0].or(columns.length), "end of this resolved outage"));
        }
        (end, _) => end,
    };
    if end.is_some_and(|end| end < start) {
        return Err((
            columns.end[0],
            "the outage ends before it starts; check both times, and their dates".to_owned(),
        ));
    }
    // Elsewhere `none` is a blank, but a blank loss is a crash.
    let text = row.text(columns.loss);
    let loss = if text.eq_ignore_ascii_case("none") { Some(text) } else { row.get(columns.loss) };
    if loss.is_none() && !text.is_empty() && !text.eq_ignore_ascii_case("null") {
        let why = "could mean no loss, or a crash; write `none`, or leave it empty for a crash";
        return Err((columns.loss, format!("{} {why}", quoted(text))));
    }
    let loss = loss.map(|loss| reader.loss(loss));
    let loss = loss.transpose().map_err(|message| (columns.loss, message))?;
    let no_crash = no_crash.filter(|_| loss.is_none()).map(str::to_owned);
    let rack = row.name(columns.rack)?;
    let outage = Outage { node, rack, start: Some(start), end, loss, no_crash };
    if columns.event.is_none() {
        return Ok(outage);
    }
    let kind = row.get(columns.event).unwrap_or_default();
    match kind.to_lowercase().rsplit(['_', '-', ' ']).next() {
        Some("start" | "begin" | "down") => Ok(outage),
        Some("end" | "stop" | "up") => Ok(Outage { start: None, end: Some(start), ..outage }),
        _ => Err((
            columns.event,
            format!(
                "{} is neither a start nor an end; write fault_start or fault_end",
                quoted(kind)
            ),
        )),
    }
}

/// Joins each end to the latest open start on its node.
fn pair(mut events: Vec<Outage>) -> Vec<Outage> {
    events.sort_by_key(|event| (event.start.or(event.end), event.start.is_none()));
    let mut outages: Vec<Outage> = Vec::new();
    let mut open: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for event in events {
        let starts = open.entry(event.node.to_lowercase()).or_default();
        if event.start.is_some() {
            starts.push(outages.len());
        } else if let Some(start) = starts.pop() {
            outages[start].end = event.end;
            continue;
        }
        outages.push(event);
    }
    outages
}

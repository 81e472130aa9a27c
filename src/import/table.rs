//! Rows under a header, from CSV or JSON as people export them.

use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

use super::TimeUnit;
use super::format::{file_name, some_of};
use crate::scenario::{Diagnostic, Lines, limits, quoted, read_text};

/// How far down a CSV's header may stand.
const TITLE_ROWS: usize = 50;

pub(super) struct Table {
    label: String,
    headers: Vec<String>,
    pub rows: Vec<Row>,
    /// The lines that look like rows but start with `#`, as a ticket's number may.
    commented: Vec<usize>,
    is_json: bool,
    /// Whether semicolons separate the cells, as they do in locales where a point marks thousands.
    pub has_semicolons: bool,
}

pub(super) struct Row {
    /// The row's line in a CSV, or its position in JSON, from 1.
    pub number: usize,
    cells: Vec<String>,
}

/// The names that a column goes by, in lower case without separators, the likeliest first.
pub(super) type Names = &'static [&'static str];

#[derive(Clone, Copy)]
pub(super) struct Column {
    index: usize,
    /// The unit in a header such as `duration (min)`.
    pub unit: Option<TimeUnit>,
    /// Whether the header says that its numbers are percentages.
    pub is_percent: bool,
}

/// What is wrong with a cell.
pub(super) type CellError = (Option<Column>, String);

impl Row {
    /// The cell as it stands; empty if there is none.
    pub fn text(&self, column: Option<Column>) -> &str {
        column.and_then(|column| self.cells.get(column.index)).map_or("", String::as_str)
    }

    /// The cell's text, unless it is empty or stands for nothing.
    pub fn get(&self, column: Option<Column>) -> Option<&str> {
        let cell = self.text(column);
        let blanks = [
            "", "-", "–", "—", "n/a", "#n/a", "na", "nan", "nat", "null", "none", "ongoing", "open",
        ];
        (!blanks.iter().any(|blank| blank.eq_ignore_ascii_case(cell))).then_some(cell)
    }

    /// Like [`Self::get`], for the name of a node or rack.
    pub fn name(&self, column: Option<Column>) -> Result<Option<String>, CellError> {
        match self.get(column) {
            Some(name) if name.contains(char::is_control) => {
                Err((column, format!("{} cannot be a name; write one line of text", quoted(name))))
            }
            name => Ok(name.map(str::to_owned)),
        }
    }

    /// Whether the row starts with `#`, but looks more like data in `width` columns than like
    /// prose.
    fn is_commented_out(&self, width: usize) -> bool {
        let Some(first) = self.cells[0].strip_prefix('#') else { return false };
        let filled = 1 + self.cells[1..].iter().filter(|cell| !cell.is_empty()).count();
        let is_word = |text: &str| {
            text.contains(char::is_alphanumeric) && !text.contains(char::is_whitespace)
        };
        filled >= width.clamp(2, 3)
            || is_word(first)
            || (self.cells.len() == width && is_word(first.trim_start()))
    }
}

fn find(headers: &[String], names: Names) -> Option<Column> {
    let parts = |header: &String| {
        let header = header.to_lowercase().replace('%', " percent");
        let mut words = header
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect_vec();
        let last = if words.len() > 1 { words[words.len() - 1] } else { "" };
        let (unit, is_percent) = (last.parse().ok(), ["percent", "pct"].contains(&last));
        if unit.is_some() || is_percent || ["utc", "gmt", "local"].contains(&last) {
            words.pop();
            words.pop_if(|word| *word == "in");
        }
        (words.concat(), unit, is_percent)
    };
    let columns = headers.iter().map(parts).enumerate().collect_vec();
    let (index, (_, unit, is_percent)) =
        names.iter().find_map(|name| columns.iter().find(|(_, (own, ..))| own == name))?;
    Some(Column { index: *index, unit: *unit, is_percent: *is_percent })
}

impl Table {
    /// Reads a file whose header has a column for each of `needed`. `example` is such a header.
    pub fn read(path: &Path, needed: &[Names], example: &str) -> Result<Self, Diagnostic> {
        let (label, text) = (path.display().to_string(), read_text(path)?);
        let has = |cells: &[String], names: &Names| find(cells, names).is_some();
        let is_header = |cells: &[String]| needed.iter().all(|names| has(cells, names));
        let is_partial =
            |cells: &[String]| cells.len() > 1 && needed.iter().any(|names| has(cells, names));
        let csv = |is_header: &dyn Fn(&[String]) -> bool| {
            b",;\t|".iter().find_map(|&mark| Self::from_csv(&label, &text, mark, is_header))
        };
        let opening: String = text.chars().filter(|c| !c.is_whitespace()).take(2).collect();
        let table = match opening.as_str() {
            "[{" | "[]" | "{\"" => Some(Self::from_json(&label, &text)?),
            _ => csv(&is_header).or_else(|| csv(&is_partial)),
        };
        let headers = table.as_ref().map_or(&[][..], |table| &table.headers);
        let mut missing =
            needed.iter().filter(|names| !has(headers, names)).map(|it| quoted(it[0]));
        let missing = missing.join(" or ");
        let table = match table {
            Some(table) if missing.is_empty() => table,
            Some(Self { headers, .. }) if !headers.is_empty() => {
                let found = some_of(headers.iter().map(|header| quoted(header)));
                let message = format!(
                    "there is no {missing} column among {found}; give that name to the one that holds it"
                );
                return Err(Diagnostic::in_file(path, message));
            }
            _ => {
                let message = format!(
                    "there is no {missing} column; start the file with a header such as `{example}`, with commas, semicolons, tabs or bars between the cells, or give plain JSON with such keys"
                );
                return Err(Diagnostic::in_file(path, message));
            }
        };
        let overflows =
            |row: &&Row| row.cells.iter().skip(table.headers.len()).any(|cell| !cell.is_empty());
        if let Some(row) = table.rows.iter().find(overflows) {
            let message = "this row has more cells than the header; put quotes around any value that holds the separator";
            return Err(table.diagnostic(row, None, message));
        }
        match table.rows.len() {
            0 => Err(Diagnostic::in_file(path, "there are no rows under the header")),
            1..=limits::ROWS => Ok(table),
            _ => {
                let message =
                    format!("the list is over the limit of {} rows; split it", limits::ROWS);
                Err(Diagnostic::in_file(path, message))
            }
        }
    }

    fn from_csv(
        label: &str,
        text: &str,
        separator: u8,
        is_header: impl Fn(&[String]) -> bool,
    ) -> Option<Self> {
        let lines = Lines::of(text);
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let rows = reader.into_records().map_while(Result::ok).map(|record| {
            // A record's position is that of any empty lines before it.
            let after = record.position().map_or(0, |position| position.byte() as usize);
            let start = after
                + text.as_bytes()[after..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            let cell = |cell: &str| cell.trim().trim_matches('"').to_owned();
            Row { number: lines.at(start), cells: record.iter().map(cell).collect() }
        });
        let mut rows = rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty()));
        let headers = rows.by_ref().take(TITLE_ROWS).find(|row| is_header(&row.cells))?.cells;
        let is_footer = |cell: &str| {
            ["total", "totals", "grand total", "sum"]
                .contains(&cell.trim_end_matches(':').to_lowercase().as_str())
        };
        let mut commented = Vec::new();
        let is_data = |row: &Row| {
            let first = &row.cells[0];
            if row.cells == headers {
                return false;
            }
            if row.is_commented_out(headers.len()) {
                commented.push(row.number);
            }
            !first.starts_with(['#', '`']) && !is_footer(first)
        };
        let rows = rows.filter(is_data).take(limits::ROWS + 1).collect();
        Some(Self {
            label: label.to_owned(),
            headers,
            rows,
            commented,
            is_json: false,
            has_semicolons: separator == b';',
        })
    }

    /// A list of objects, or one object to a line.
    fn from_json(label: &str, text: &str) -> Result<Self, Diagnostic> {
        const MOST_KEYS: usize = 64;
        let mut table = Self {
            label: label.to_owned(),
            headers: Vec::new(),
            rows: Vec::new(),
            commented: Vec::new(),
            is_json: true,
            has_semicolons: false,
        };
        for value in serde_json::Deserializer::from_str(text).into_iter() {
            let items = match value.map_err(|error| {
                Diagnostic::new(label, Some(error.line()), format!("not valid JSON: {error}"))
            })? {
                Value::Array(items) => items,
                item => vec![item],
            };
            for item in items.into_iter().take(limits::ROWS + 1 - table.rows.len()) {
                for key in item.as_object().into_iter().flat_map(|object| object.keys()) {
                    if table.headers.len() < MOST_KEYS && !table.headers.contains(key) {
                        table.headers.push(key.clone());
                    }
                }
                let cell = |key: &String| match &item[key] {
                    Value::String(text) => text.trim().to_owned(),
                    Value::Null => String::new(),
                    other => other.to_string(),
                };
                table.rows.push(Row {
                    number: table.rows.len() + 1,
                    cells: table.headers.iter().map(cell).collect(),
                });
            }
        }
        Ok(table)
    }

    pub fn column(&self, names: Names) -> Option<Column> {
        find(&self.headers, names)
    }

    /// All columns but these, with their headers.
    pub fn others(&self, used: &[Option<Column>]) -> Vec<(Column, &str)> {
        let is_used = |index| used.iter().flatten().any(|column| column.index == index);
        let others = self
            .headers
            .iter()
            .enumerate()
            .filter(|&(index, header)| !header.is_empty() && !is_used(index));
        let column = |index| Column { index, unit: None, is_percent: false };
        others.map(|(index, header)| (column(index), header.as_str())).collect()
    }

    /// A warning that names all columns but these and the rows taken for comments, if there are any.
    /// `known` lists the usual names.
    pub fn ignoring(&self, used: &[Option<Column>], known: &str) -> Option<String> {
        let names = self.others(used).into_iter().map(|(_, header)| quoted(header)).join(", ");
        let file = file_name(Path::new(&self.label));
        let columns = (!names.is_empty()).then(|| {
            format!("columns of {file} that are ignored: {names}; those that count are {known}")
        });
        let rows = match self.commented.as_slice() {
            [] => None,
            [line] => Some(format!(
                "line {line} of {file} starts with `#` and is left out; remove the `#` if it is no comment"
            )),
            lines => Some(format!(
                "lines {} of {file} start with `#` and are left out; remove the `#` from any that is no comment",
                some_of(lines)
            )),
        };
        columns.into_iter().chain(rows).reduce(|columns, rows| format!("{columns}. Also, {rows}"))
    }

    /// Whether a column has values, and all of them have a percent sign.
    pub fn holds_percentages(&self, column: Column) -> bool {
        let cells = self.rows.iter().filter_map(|row| row.get(Some(column)));
        cells.map(|cell| cell.ends_with('%')).all_equal_value() == Ok(true)
    }

    /// `line 3 of list.csv`, or `entry 3 of list.json`.
    pub fn place(&self, row: &Row) -> String {
        let kind = if self.is_json { "entry" } else { "line" };
        format!("{kind} {} of {}", row.number, file_name(Path::new(&self.label)))
    }

    pub fn diagnostic(
        &self,
        row: &Row,
        column: Option<Column>,
        message: impl Into<String>,
    ) -> Diagnostic {
        let entry = self.is_json.then(|| format!("entry {}", row.number));
        let key = entry
            .into_iter()
            .chain(column.map(|column| self.headers[column.index].clone()))
            .join(", ");
        Diagnostic {
            key,
            ..Diagnostic::new(&self.label, (!self.is_json).then_some(row.number), message)
        }
    }
}

//! What a row's state and severity say of its outage.

use crate::import::table::{CellError, Column, Names, Row, Table};
use crate::scenario::quoted;

/// Every value of these columns must be known.
const STATES: [Names; 2] = [&["state", "nodestate", "hoststate"], &["status", "nodestatus"]];
/// Each system has words of its own for these columns, so only some values are known.
const SEVERITY: Names = &["severity", "level", "alertlevel"];
const KIND: Names = &["type", "kind", "eventtype", "event"];

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Down,
    StillUp,
    Open,
    Closed,
}

/// The first meaning that a cell has a word of wins, as in `DOWN+DRAIN`.
#[rustfmt::skip]
const WORDS: [(Meaning, Names); 4] = [
    (Meaning::Down, &[
        "down", "crash", "crashed", "dead", "fail", "failed", "failure", "outage", "offline",
        "unreachable", "unavailable", "notresponding", "norespond", "notready", "critical",
    ]),
    (Meaning::StillUp, &[
        "warning", "warn", "info", "information", "informational", "notice", "notclassified",
        "degraded", "drain", "drained", "draining", "drng", "cordoned", "maint", "maintenance",
        "reserved", "resv", "powereddown", "poweringdown", "powerdown", "idle", "alloc",
        "allocated", "mix", "mixed", "up", "ok",
    ]),
    (Meaning::Closed, &["resolved", "closed", "recovered", "cleared", "fixed", "done", "completed", "ended"]),
    (Meaning::Open, &[
        "problem", "open", "ongoing", "active", "firing", "triggered", "acknowledged",
        "unresolved", "new", "inprogress", "investigating",
    ]),
];

/// Whether an end's cell says that the outage goes on. Slurm writes `Unknown`.
pub(super) fn is_open_end(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("unknown") || meaning(cell) == Some(Meaning::Open)
}

fn meaning(cell: &str) -> Option<Meaning> {
    // Slurm marks a node that does not respond with a star.
    let cell = cell.to_lowercase().replace('*', "+notresponding");
    let parts = cell.split(['+', ',', '/']);
    let look_up = |words: Vec<String>| {
        let found = WORDS.iter().find(|(_, known)| words.iter().any(|it| known.contains(&&**it)));
        found.map(|&(meaning, _)| meaning)
    };
    let is_separator = |c: char| !c.is_alphabetic();
    let single = || cell.split(is_separator).map(str::to_owned).collect::<Vec<_>>();
    look_up(parts.map(|part| part.replace(is_separator, "")).collect())
        .or_else(|| look_up(single()).filter(|_| !single().iter().any(|word| word == "not")))
}

pub(super) struct StateColumns {
    states: [Option<Column>; 2],
    pub severity: Option<Column>,
    kind: Option<Column>,
}

/// What one row's cells add up to.
#[derive(Default)]
pub(super) struct State<'a> {
    /// The cell which says that the node did not crash.
    pub no_crash: Option<&'a str>,
    pub is_open: bool,
    pub is_closed: bool,
}

impl StateColumns {
    /// In a list of events, the type says which end of an outage a row is.
    pub fn of(table: &Table, lists_events: bool) -> Self {
        Self {
            states: STATES.map(|names| table.column(names)),
            severity: table.column(SEVERITY),
            kind: table.column(KIND).filter(|_| !lists_events),
        }
    }

    pub fn all(&self) -> [Option<Column>; 4] {
        [self.states[0], self.states[1], self.severity, self.kind]
    }

    /// Whether the list gives states, but none in this row.
    pub fn are_blank(&self, row: &Row) -> bool {
        self.states.iter().any(Option::is_some)
            && self.states.iter().all(|&it| row.get(it).is_none())
    }

    pub fn read<'a>(&self, row: &'a Row) -> Result<State<'a>, CellError> {
        let (mut state, mut is_down) = (State::default(), false);
        for (index, column) in self.all().into_iter().enumerate() {
            let (cell, is_state) = (row.text(column), index < STATES.len());
            match meaning(cell) {
                Some(Meaning::StillUp) if !is_down => state.no_crash = Some(cell),
                Some(Meaning::Down) if is_state => (is_down, state.no_crash) = (true, None),
                Some(Meaning::Open) if is_state => state.is_open = true,
                Some(Meaning::Closed) if is_state => state.is_closed = true,
                None if is_state && row.get(column).is_some() => {
                    let message = format!(
                        "{} is not a known state; write down, open or resolved, or warning if the node stayed up, or rename the column to have it ignored",
                        quoted(cell)
                    );
                    return Err((column, message));
                }
                _ => {}
            }
        }
        Ok(state)
    }
}

//! Which column of an outage list holds what.

use std::path::Path;

use super::state::StateColumns;
use crate::import::hosts::{NODE, RACK};
use crate::import::table::{Column, Names, Table};
use crate::scenario::{Diagnostic, quoted};

pub(super) const START: Names = &[
    "start",
    "starttime",
    "timestart",
    "started",
    "startedat",
    "startsat",
    "startat",
    "startdatetime",
    "starttimestamp",
    "outagestart",
    "begin",
    "from",
    "downat",
    "startdate",
    "eventtime",
    "timestamp",
    "time",
    "at",
    "date",
];
const END: Names = &[
    "end",
    "endtime",
    "timeend",
    "ended",
    "endedat",
    "endsat",
    "endat",
    "enddatetime",
    "endtimestamp",
    "outageend",
    "finish",
    "stop",
    "to",
    "until",
    "upat",
    "resolved",
    "resolvedat",
    "resolvedtime",
    "recovered",
    "recoveredat",
    "recoverytime",
    "cleared",
    "closed",
    "closedat",
    "enddate",
];
const LENGTH: Names = &["duration", "length", "for", "downtime"];
const LOSS: Names = &[
    "loss",
    "packetloss",
    "lossrate",
    "pktloss",
    "lossratio",
    "packetlossrate",
    "droprate",
    "packetdroprate",
];
/// These columns could count packets, so they are read as a loss only with a percent sign.
const LOST: Names = &[
    "lost",
    "packetslost",
    "lostpackets",
    "drop",
    "drops",
    "dropped",
    "packetdrop",
    "packetdrops",
    "packetsdropped",
    "droppedpackets",
];
/// Loss in one direction, by its key in a scenario.
const ONE_WAY: [(&str, Names); 2] =
    [("loss_out", &["lossout", "outboundloss"]), ("loss_in", &["lossin", "inboundloss"])];
const EVENT: Names = &["eventtype", "event"];

pub(super) struct Columns {
    pub node: Option<Column>,
    pub rack: Option<Column>,
    /// The time's column, and the column of its date if the first holds only a time of day.
    pub start: [Option<Column>; 2],
    pub end: [Option<Column>; 2],
    pub length: Option<Column>,
    pub loss: Option<Column>,
    /// The scenario's key for the losses.
    pub loss_key: &'static str,
    /// Says whether a row is a start or an end, in a list of events.
    pub event: Option<Column>,
    pub state: StateColumns,
}

impl Columns {
    pub fn of(table: &Table, path: &Path) -> Result<Self, Diagnostic> {
        let [node, rack, start, end, length, event] =
            [NODE, RACK, START, END, LENGTH, EVENT].map(|names| table.column(names));
        let (loss, loss_key) = loss_column(table);
        let start_date = table.column(&["startdate", "date", "day"]);
        let end_date = table.column(&["enddate"]).or(start_date);
        let event = event.filter(|_| end.or(length).is_none());
        if end.or(length).or(event).is_none() {
            let message = "no column says when outages end; name one `end` or `duration`, and leave it empty for those that have not";
            return Err(Diagnostic::in_file(path, message));
        }
        let columns = Self {
            node,
            rack,
            start: [start, start_date],
            end: [end, end_date],
            length,
            loss,
            loss_key,
            event,
            state: StateColumns::of(table, event.is_some()),
        };
        if let (None, Some(header)) = (loss, likely_loss(table, &columns.figures())) {
            let message = format!(
                "the column {} may hold packet loss; if it does, name it `loss %`, and if the outages are crashes, remove it or add an empty column `loss`",
                quoted(header)
            );
            return Err(Diagnostic::in_file(path, message));
        }
        Ok(columns)
    }

    pub fn all(&self) -> Vec<Option<Column>> {
        [&self.figures()[..], &self.state.all()].concat()
    }

    /// All but the columns of states, which may turn out to hold losses.
    fn figures(&self) -> Vec<Option<Column>> {
        [&[self.node, self.rack, self.length, self.loss, self.event][..], &self.start, &self.end]
            .concat()
    }
}

/// The column of losses, and the key that they get in a scenario.
fn loss_column(table: &Table) -> (Option<Column>, &'static str) {
    let lost = table.column(LOST).filter(|&it| it.is_percent || table.holds_percentages(it));
    let both_ways = table.column(LOSS).or(lost);
    match (both_ways, ONE_WAY.map(|(key, names)| (table.column(names), key))) {
        (None, [one @ (Some(_), _), (None, _)] | [(None, _), one @ (Some(_), _)]) => one,
        _ => (both_ways, "loss"),
    }
}

/// The header of an unused column that may hold losses.
fn likely_loss<'a>(table: &'a Table, used: &[Option<Column>]) -> Option<&'a str> {
    let is_likely = |&(column, header): &(Column, &str)| {
        let header = header.to_lowercase();
        ["loss", "lost", "drop", "%"].iter().any(|word| header.contains(word))
            || table.holds_percentages(column)
    };
    table.others(used).into_iter().find(is_likely).map(|(_, header)| header)
}

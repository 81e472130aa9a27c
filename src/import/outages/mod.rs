//! A scenario from a list of outages.

mod columns;
mod read;
mod state;
mod values;

use std::path::Path;

use itertools::Itertools;
use values::Basis;

use super::draft::Draft;
use super::format::{file_name, scalar, some_of, span};
use super::hosts::HostList;
use super::{DateOrder, Imported, LogTime, Site, TimeUnit};
use crate::scenario::{Diagnostic, Range, ScenarioError, Share, quoted};
use crate::sim::Span;

/// How long a run starts before the first outage, unless the list has its own zero.
const LEAD_IN: Span = Span::from_secs(300);
/// How long a run goes on after the last time in the list.
const TAIL: Span = Span::from_secs(3600);
/// Numbers that start later than this count from some epoch, and not from the start of the list.
const LATEST_START: Span = Span::from_secs(3650 * 86_400);

/// How to read what an outage list leaves ambiguous.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutageOptions {
    /// The unit of times and lengths that are plain numbers, where the header gives none.
    pub time_unit: Option<TimeUnit>,
    /// How to read a date such as 01/02/2027.
    pub date_order: Option<DateOrder>,
}

/// A span of trouble on one host, in the scenario's time.
#[derive(Clone, Copy, PartialEq)]
struct Period {
    host: usize,
    loss: Option<Range<Share>>,
    start: Span,
    /// [`Span::FOREVER`] if the outage had not ended.
    end: Span,
}

/// A scenario that replays a CSV or JSON list of outages.
pub fn from_outages(
    path: impl AsRef<Path>,
    options: &OutageOptions,
    site: &Site,
) -> Result<Imported, ScenarioError> {
    let path = path.as_ref();
    let mut draft = Draft::new(path, site, None);
    let (outages, basis, loss_key) = read::read(path, options, &mut draft)?;
    let times = outages.iter().flat_map(|outage| [outage.start, outage.end]).flatten();
    let (first, last) =
        times.minmax().into_option().expect("a table has rows, and each has a time");
    let origin =
        if basis == Basis::Offset && first <= LATEST_START { Span::ZERO } else { first - LEAD_IN };

    let mut host_list = HostList::of(site);
    let mut periods = Vec::new();
    for outage in &outages {
        let host = host_list.position(&outage.node);
        match (&host_list.hosts[host].rack, &outage.rack) {
            (None, rack) => host_list.hosts[host].rack.clone_from(rack),
            (Some(known), Some(rack)) if known != rack => {
                draft.warnings.push(format!(
                    "{} is given more than one rack; {known} was kept",
                    host_list.hosts[host].name
                ));
            }
            _ => {}
        }
        let start = outage.start.map_or(Span::ZERO, |start| start - origin);
        let end = outage.end.map_or(Span::FOREVER, |end| end - origin);
        periods.extend(outage.no_crash.is_none().then_some(Period {
            host,
            loss: outage.loss,
            start,
            end,
        }));
    }
    let states = outages.iter().filter_map(|outage| outage.no_crash.as_deref());
    if let count @ 1.. = states.clone().count() {
        let states = some_of(states.unique().map(quoted));
        draft
            .warnings
            .push(format!("rows whose state is no crash ({count}) are left out: {states}"));
    }
    let periods = tidy(periods, &mut draft);
    if periods.is_empty() {
        let message = "every outage has zero length, no loss or a state that is no crash, so there is nothing to replay";
        return Err(Diagnostic::in_file(path, message).into());
    }
    let unstarted = outages.iter().filter(|it| it.start.is_none() && it.no_crash.is_none()).count();
    if unstarted > 0 {
        draft.assume(format!("Outages with an end but no start ({unstarted}) hold from time 0."));
    }

    draft.preface.push(format!("Imported from {}.", file_name(path)));
    let zero = LogTime(origin);
    draft.preface.push(match basis {
        Basis::Offset if origin == Span::ZERO => "Time 0 is the list's own.".to_owned(),
        Basis::Offset | Basis::TimeOfDay => format!("Time 0 is {LEAD_IN} before the first outage."),
        Basis::Local => format!("Time 0 is {zero}, {LEAD_IN} before the first outage."),
        Basis::Utc => format!("Time 0 is {zero} UTC, {LEAD_IN} before the first outage."),
    });
    let failing = periods.iter().map(|period| period.host).unique().count();
    draft.start(
        &format!(
            "A replay of recorded outages, {} in all, on {failing} of the nodes.",
            periods.len()
        ),
        last - origin + TAIL,
        20,
    );
    // With no more than half the nodes out at once, jobs that fill half the slots always fit.
    host_list.fill(2 * most_at_once(&periods), &mut draft);
    draft.cluster(&host_list.hosts);
    draft.typical_jobs(host_list.slots(&draft));
    draft.settings();
    draft.line("\nfaults:");
    for Period { host, loss, start, end } in periods {
        let length = if end == Span::FOREVER {
            String::new()
        } else {
            format!(", for: {}", span(end - start))
        };
        let effect = loss.map_or("crash: node".to_owned(), |loss| format!("{loss_key}: {loss}"));
        let node = scalar(&host_list.hosts[host].name);
        draft
            .line(format_args!("  - {{ at: {}{length}, nodes: [{node}], {effect} }}", span(start)));
    }
    draft.finish()
}

/// Drops periods without effect, joins overlapping ones that are alike, and sorts the rest by
/// start.
fn tidy(mut periods: Vec<Period>, draft: &mut Draft<'_>) -> Vec<Period> {
    let instant =
        periods.extract_if(.., |period| period.end - period.start < Span::from_millis(1)).count();
    if instant > 0 {
        draft.warnings.push(format!(
            "outages of zero length ({instant}) are left out; check that their times were not rounded"
        ));
    }
    let mut note = |count: usize, what: &str, meaning: &str| {
        if count > 0 {
            draft.assume(format!("{what} ({count}) {meaning}."));
        }
    };
    let harmless =
        periods.extract_if(.., |period| period.loss == Some(Range::fixed(Share(0.0)))).count();
    note(harmless, "Outages with 0% loss", "are left out");
    note(
        periods.iter().filter(|period| period.loss.is_none()).count(),
        "Outages without a loss figure",
        "are crashes of the whole node",
    );
    note(
        periods.iter().filter(|period| period.end == Span::FOREVER).count(),
        "Outages without an end",
        "last to the end of the run",
    );

    let kind = |period: &Period| {
        (period.host, period.loss.map(|loss| [loss.low.0.to_bits(), loss.high.0.to_bits()]))
    };
    periods.sort_by_key(|period| (kind(period), period.start));
    let before = periods.len();
    periods.dedup_by(|later, earlier| {
        let overlaps = kind(later) == kind(earlier) && later.start <= earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    note(
        before - periods.len(),
        "Outages that overlap or touch an earlier one like them on the same node",
        "are joined to it",
    );
    periods.sort_by_key(|period| period.start);
    periods
}

fn most_at_once(periods: &[Period]) -> usize {
    let changes = periods.iter().flat_map(|period| [(period.start, 1), (period.end, -1)]).sorted();
    let counts = changes.scan(0_isize, |out, (_, change)| {
        *out += change;
        Some(*out)
    });
    counts.max().unwrap_or_default() as usize
}

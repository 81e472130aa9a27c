//! Dates and times as people write them.

use std::fmt;
use std::str::FromStr;

use itertools::iproduct;
use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};
use jiff::fmt::strtime;
use strum::EnumString;

use crate::scenario::quoted;
use crate::sim::Span;

/// The unit of times that are plain numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown_unit)]
pub enum TimeUnit {
    /// `ms`.
    #[strum(serialize = "ms", serialize = "millis", serialize = "milliseconds")]
    Milliseconds,
    /// `s`.
    #[strum(serialize = "s", serialize = "sec", serialize = "secs", serialize = "seconds")]
    Seconds,
    /// `m`.
    #[strum(serialize = "m", serialize = "min", serialize = "mins", serialize = "minutes")]
    Minutes,
    /// `h`.
    #[strum(serialize = "h", serialize = "hr", serialize = "hrs", serialize = "hours")]
    Hours,
    /// `d`.
    #[strum(serialize = "d", serialize = "day", serialize = "days")]
    Days,
}

fn unknown_unit(_: &str) -> String {
    "write ms, s, m, h or d".to_owned()
}

impl TimeUnit {
    pub(super) fn seconds(self) -> f64 {
        match self {
            Self::Milliseconds => 0.001,
            Self::Seconds => 1.0,
            Self::Minutes => 60.0,
            Self::Hours => 3600.0,
            Self::Days => 86_400.0,
        }
    }
}

/// How to read a date such as 01/02/2027.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown_order)]
pub enum DateOrder {
    /// `dmy`: the first of February.
    #[strum(serialize = "dmy")]
    DayFirst,
    /// `mdy`: the second of January.
    #[strum(serialize = "mdy")]
    MonthFirst,
}

fn unknown_order(_: &str) -> String {
    "write dmy for the day first, or mdy for the month first".to_owned()
}

/// A reading of a wall clock, such as a log's, in no particular time zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogTime(pub(super) Span);

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);

impl LogTime {
    pub(super) fn of(time: DateTime) -> Self {
        Self(Span::from_micros(time.duration_since(EPOCH).as_micros() as i64))
    }
}

/// Reads a date with an optional time, such as `2027-01-02 13:50`.
impl FromStr for LogTime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let [first, second] = [DateOrder::DayFirst, DateOrder::MonthFirst]
            .map(|order| Calendar::new(order).read(text));
        match first.or(second) {
            Some(stamp)
                if first.zip(second).is_none_or(|(a, b)| a == b)
                    && stamp.offset.unwrap_or_default() == Span::ZERO =>
            {
                Ok(stamp.time)
            }
            _ => Err(format!(
                "{} is not a time as the log has them; write one such as \"2027-01-02 13:50\", without a zone",
                quoted(text)
            )),
        }
    }
}

/// To the second; with `{:#}`, to the millisecond.
impl fmt::Display for LogTime {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = EPOCH.saturating_add(SignedDuration::from_micros(self.0.micros()));
        time.strftime(if out.alternate() { "%F %T%.3f" } else { "%F %T" }).fmt(out)
    }
}

/// A date and time, with its distance from UTC if it gives one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stamp {
    pub time: LogTime,
    pub offset: Option<Span>,
}

pub(super) struct Calendar {
    /// The formats of a date and time. The one that matched last is tried first.
    formats: Vec<String>,
    /// The formats that depend on the order of day and month.
    ordered: [&'static str; 3],
    /// Whether a date has been read in one of the `ordered` formats.
    pub order_counted: bool,
}

impl Calendar {
    pub fn new(order: DateOrder) -> Self {
        let certain = [
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%Y.%m.%d",
            "%Y%m%d",
            "%d.%m.%Y",
            "%d.%m.%y",
            "%d %b %Y",
            "%d %B %Y",
            "%d-%b-%Y",
            "%d-%b-%y",
            "%b %d %Y",
            "%B %d %Y",
            "%a %d %b %Y",
            "%a %b %d %Y",
            "%A %d %B %Y",
            "%A %B %d %Y",
        ];
        let ordered = match order {
            DateOrder::DayFirst => ["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"],
            DateOrder::MonthFirst => ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"],
        };
        let times = [" %H:%M:%S%.f", " %H:%M", " %I:%M:%S%.f %p", " %I:%M %p", " %H%M%S", ""];
        let all =
            iproduct!(certain.into_iter().chain(ordered), times, ["", " %:z", " %z", " %:::z"]);
        let formats = all.map(|(date, time, zone)| [date, time, zone].concat()).collect();
        Self { formats, ordered, order_counted: false }
    }

    pub fn read(&mut self, text: &str) -> Option<Stamp> {
        let mut text = text
            .trim()
            .to_uppercase()
            .replace(", ", " ")
            .replace(',', ".")
            .replace(['\u{a0}', '\u{202f}'], " ");
        let separator =
            text.as_bytes().windows(2).position(|pair| pair[0].is_ascii_digit() && pair[1] == b'T');
        if let Some(digit) = separator {
            text.replace_range(digit + 1..digit + 2, " ");
        }
        if let Some(rest) = ["Z", "UTC", "GMT"].iter().find_map(|zone| text.strip_suffix(zone)) {
            text = format!("{rest}+00:00");
        }
        let (index, stamp) = self.formats.iter().enumerate().find_map(|(index, format)| {
            let parts = strtime::parse(format, &text).ok()?;
            // `%Y` would take a year of two digits as it stands.
            let time = parts.to_datetime().ok().filter(|time| time.year() >= 1900)?;
            let offset = parts.offset().map(|offset| Span::from_secs(offset.seconds().into()));
            Some((index, Stamp { time: LogTime::of(time), offset }))
        })?;
        self.formats[..=index].rotate_right(1);
        self.order_counted |= self.ordered.iter().any(|date| self.formats[0].starts_with(date));
        Some(stamp)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_spellings_give_one_instant() {
        let mut calendar = Calendar::new(DateOrder::MonthFirst);
        for text in [
            "2027-01-02 13:05",
            "2027-01-02T13:05:00Z",
            "2027-01-02t13:05:00,000",
            "2027-01-02 14:05:00+01:00",
            "2027-01-02 14:05:00+01",
            "2027-01-02 08:05:00 -0500",
            "2027/1/2 13:05:00 UTC",
            "20270102T130500Z",
            "2.1.2027 13:05",
            "02.01.27 13:05",
            "1/2/27 1:05 pm",
            "01/02/2027 01:05:00 PM",
            "2-Jan-27 13:05",
            "January 2, 2027, 1:05\u{202f}PM",
            "Sat, 02 Jan 2027 13:05:00 GMT",
        ] {
            let stamp = calendar.read(text).expect(text);
            assert_eq!(
                stamp.time.0 - stamp.offset.unwrap_or_default(),
                Span::from_secs(1_798_895_100),
                "{text}"
            );
        }
    }

    #[test]
    fn a_log_time_must_be_unambiguous() {
        assert_eq!("13/01/2027".parse::<LogTime>().unwrap().to_string(), "2027-01-13 00:00:00");
        for text in ["01/02/2027", "2027-01-02 13:05+01:00", "13:05"] {
            assert!(text.parse::<LogTime>().is_err(), "{text}");
        }
    }
}

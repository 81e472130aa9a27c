//! The times, lengths and losses in the cells of an outage list.

use crate::import::TimeUnit;
use crate::import::clock::Calendar;
use crate::import::table::Column;
use crate::scenario::{Range, Share, decimal_point, limits, quoted};
use crate::sim::Span;

/// The fixes that end the two errors about the unit of plain numbers.
pub(super) const GIVE_UNIT: &str = "give it as `time_unit`";
pub(super) const CHECK_UNIT: &str = "check `time_unit`";

/// What a time counts from. All times of one file must have the same basis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Basis {
    /// A number or a duration, from the file's own zero.
    Offset,
    /// A time without a date.
    TimeOfDay,
    /// A date without a time zone.
    Local,
    /// A date with a time zone, or a Unix time.
    Utc,
}

/// One way to read a file's cells.
pub(super) struct Reader {
    pub calendar: Calendar,
    pub unit: Option<TimeUnit>,
    /// Whether some number in the file can only have a decimal comma.
    pub decimal_commas: bool,
    /// Whether the file is of a kind where a point may mark thousands, and no number shows that it
    /// does not.
    pub doubtful_points: bool,
    pub bare_losses: BareLosses,
}

/// What a loss without a percent sign means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum BareLosses {
    /// The losses run from 0 to 1.
    Fractions,
    /// The losses run from 0 to 100.
    Percents,
    /// Other losses have the sign, so a value up to 1 may be a fraction or may have lost its sign.
    BesideSigns,
}

impl BareLosses {
    /// What a column's cells show.
    pub fn among<'a>(mut cells: impl Iterator<Item = &'a str> + Clone) -> Self {
        if cells.clone().any(|cell| cell.contains('%')) {
            Self::BesideSigns
        } else if cells.any(|cell| bare_number(cell).is_some_and(|loss| loss > 1.0)) {
            Self::Percents
        } else {
            Self::Fractions
        }
    }
}

/// Whether `text` is a number whose comma cannot separate thousands.
pub(super) fn has_decimal_comma(text: &str) -> bool {
    text.contains(',') && decimal_point(text).is_ok_and(|text| text.parse::<f64>().is_ok())
}

/// Whether `text` is a number whose point cannot separate thousands.
pub(super) fn has_decimal_point(text: &str) -> bool {
    !text.contains(',') && has_decimal_comma(&text.trim_end_matches(['%', ' ']).replace('.', ","))
}

/// A number, whichever its decimal mark.
pub(super) fn bare_number(text: &str) -> Option<f64> {
    text.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}

impl Reader {
    /// A plain number in the column's unit or the file's. `None` if `text` is not a number.
    fn number(&self, text: &str, column: Option<Column>) -> Option<Result<Span, String>> {
        let number = bare_number(text)?;
        if let (false, Err(ambiguous)) = (self.decimal_commas, decimal_point(text)) {
            return Some(Err(ambiguous));
        }
        if (self.decimal_commas || self.doubtful_points)
            && decimal_point(&text.replace('.', ",")).is_err()
            && text.contains('.')
        {
            let text = quoted(text);
            let why = if self.decimal_commas {
                "other numbers have decimal commas"
            } else {
                "semicolons part the cells"
            };
            return Some(Err(format!(
                "the point in {text} could mark thousands, as {why}; write no separator, or another number of decimals"
            )));
        }
        let text = quoted(text);
        Some(
            match column
                .and_then(|column| column.unit)
                .or(self.unit)
                .map(|unit| number * unit.seconds())
            {
                _ if number == 0.0 => Ok(Span::ZERO),
                _ if number < 0.0 => Err(format!("{text} is negative; count times from 0")),
                Some(seconds) if seconds <= limits::SPAN.seconds() => {
                    Ok(Span::from_seconds(seconds))
                }
                Some(_) => {
                    Err(format!("{text} is over the limit of {}; {CHECK_UNIT}", limits::SPAN))
                }
                None => Err(format!("{text} has no unit; {GIVE_UNIT}")),
            },
        )
    }

    pub fn time(&mut self, text: &str, column: Option<Column>) -> Result<(Span, Basis), String> {
        let unitless = column.and_then(|column| column.unit).or(self.unit).is_none();
        // These can only be Unix times from 2001 to 2096, in seconds or milliseconds.
        match bare_number(text).filter(|_| unitless) {
            Some(seconds @ 1e9..4e9) => return Ok((Span::from_seconds(seconds), Basis::Utc)),
            Some(millis @ 1e12..4e12) => {
                return Ok((Span::from_seconds(millis / 1000.0), Basis::Utc));
            }
            _ => {}
        }
        if let Some(offset) = self.number(text, column).or_else(|| text.parse().ok().map(Ok)) {
            return offset.map(|offset| (offset, Basis::Offset));
        }
        let stamp = if is_time_of_day(text) {
            self.calendar.read(&format!("1970-01-01 {text}"))
        } else {
            self.calendar.read(text)
        };
        let stamp = stamp.ok_or_else(|| {
            format!(
                "{} is not a time; write one such as 2027-01-02 13:05:00, or a length such as 90s",
                quoted(text)
            )
        })?;
        let basis = match stamp.offset {
            _ if is_time_of_day(text) => Basis::TimeOfDay,
            Some(_) => Basis::Utc,
            None => Basis::Local,
        };
        Ok((stamp.time.0 - stamp.offset.unwrap_or_default(), basis))
    }

    pub fn length(&self, text: &str, column: Option<Column>) -> Result<Span, String> {
        self.number(text, column).unwrap_or_else(|| match text.split(':').collect::<Vec<_>>()[..] {
            [hours, minutes, seconds] => format!("{hours}h {minutes}m {seconds}s").parse(),
            [_, _] => Err(format!("{} could be hours and minutes, or minutes and seconds; write H:MM:SS, or a unit as in 90s", quoted(text))),
            _ => text.parse(),
        })
    }

    pub fn loss(&self, text: &str) -> Result<Range<Share>, String> {
        let Some(number) = bare_number(text) else { return text.parse() };
        match self.bare_losses {
            BareLosses::Fractions => format!("{}%", number * 100.0).parse(),
            BareLosses::BesideSigns if number > 0.0 && number <= 1.0 => Err(format!(
                "{} has no % sign although other losses have one; write {number}% or {}, whichever it means",
                quoted(text),
                Share(number)
            )),
            BareLosses::Percents | BareLosses::BesideSigns => format!("{number}%").parse(),
        }
    }
}

/// Whether `text` starts with an hour, and so has no date.
pub(super) fn is_time_of_day(text: &str) -> bool {
    text.split_once(':').is_some_and(|(hour, _)| hour.parse::<u8>().is_ok())
}

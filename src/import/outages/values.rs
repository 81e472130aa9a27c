//! The times, lengths and losses in the cells of an outage list.

use crate::import::TimeUnit;
use crate::import::clock::Calendar;
use crate::import::table::Column;
use crate::scenario::{Range, Share, decimal_point, limits, quoted};
use crate::sim::Span;

/// The fixes that end the two errors about the unit of plain numbers.
pub(super) const GIVE_UNIT: &str = "give it as `time_unit`";
pub(super) const CHECK_UNIT: &str = "check `time_unit`";
/// What an error says of a cell that fits no format.
pub(super) const NOT_A_TIME: &str = "is not a time";
/// The fix for times that have lost digits.
pub(super) const UNROUND: &str =
    "export the list again from its source, or with the times as dates or in all their digits";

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

/// Whether `text` has an exponent and too few digits to reach the units, as `1.79983E+12` does.
fn is_rounded(text: &str) -> bool {
    let Some((digits, exponent)) = text.split_once(['e', 'E']) else { return false };
    let decimals = digits.split_once(['.', ',']).map_or(0, |(_, decimals)| decimals.len());
    bare_number(text).is_some() && exponent.parse().is_ok_and(|shift: usize| shift > decimals)
}

/// Whether several cells are all Unix times of six digits and then zeros, which is what rounded
/// times become when they are saved again. Exact ones are so once in 10,000.
pub(super) fn are_rounded<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> bool {
    let is_round = |cell: &str| {
        let whole = cell.split(['.', ',']).next().unwrap_or(cell);
        matches!(whole.len(), 10 | 13)
            && whole.bytes().all(|byte| byte.is_ascii_digit())
            && cell[6..].chars().all(|c| "0.,".contains(c))
    };
    cells.clone().nth(1).is_some() && cells.into_iter().all(is_round)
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
        if is_rounded(text) {
            return Err(format!("{} was rounded, as by a spreadsheet; {UNROUND}", quoted(text)));
        }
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
                "{} {NOT_A_TIME}; write one such as 2027-01-02 13:05:00, or a length such as 90s",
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
            // Slurm writes days as in `2-03:04:05`.
            [hours, minutes, seconds] => match hours.split_once('-') {
                Some((days, hours)) => format!("{days}d {hours}h {minutes}m {seconds}s").parse(),
                None => format!("{hours}h {minutes}m {seconds}s").parse(),
            },
            [_, _] => Err(format!("{} could be hours and minutes, or minutes and seconds; write H:MM:SS, or a unit as in 90s", quoted(text))),
            _ => text.parse(),
        })
    }

    pub fn loss(&self, text: &str) -> Result<Range<Share>, String> {
        if ["none", "no", "no loss"].iter().any(|word| word.eq_ignore_ascii_case(text)) {
            return Ok(Range::fixed(Share(0.0)));
        }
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

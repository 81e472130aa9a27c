//! Values that carry a unit.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::error::quoted;
use super::limits;
use crate::sim::{Span, Stream};

/// Reads a duration as a scenario spells it, such as `90s` or `1h 30m`.
impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let refuse = |why: &str| Err(format!("{} {why}", quoted(text)));
        match text.parse::<f64>() {
            Ok(0.0) => return Ok(Self::ZERO),
            _ if text.starts_with('-') => return refuse("is negative; write a time from 0s up"),
            Ok(number) if number.is_finite() => {
                return refuse(&format!("has no unit; write {text}s, {text}m or {text}h"));
            }
            _ => {}
        }
        if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
            return refuse("could mean minutes or months; write `m` for minutes, or `d` for days");
        }
        match humantime::parse_duration(&decimal_point(text)?.to_lowercase()) {
            Ok(length) if length.as_micros() <= limits::SPAN.micros() as u128 => {
                Ok(Self::from_micros(length.as_micros() as i64))
            }
            Ok(_) => refuse(&format!("is over the limit of {}", limits::SPAN)),
            Err(humantime::DurationError::NumberOverflow) => {
                refuse(&format!("is over the limit of {}, or has too many digits", limits::SPAN))
            }
            Err(_) => refuse("is not a duration; write one such as 500ms, 90s, 1h 30m or 2d"),
        }
    }
}

/// Turns a decimal comma into a point, unless it could be a thousands separator.
pub(crate) fn decimal_point(text: &str) -> Result<String, String> {
    let groups_thousands = text.split_once(',').is_some_and(|(before, after)| {
        let whole = before.rsplit(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        digits == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0')
    });
    if groups_thousands {
        let text = quoted(text);
        return Err(format!(
            "the comma in {text} could mark decimals or thousands; write a point, or no separator"
        ));
    }
    Ok(text.replace(',', "."))
}

/// A share from 0 to 1, which a scenario spells as a percentage.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize)]
pub struct Share(pub f64);

impl Share {
    /// The most of `total` things that stay within this share.
    pub(crate) fn of(self, total: usize) -> usize {
        // 29% of 100 must not come to 28.
        (self.0 * total as f64 + 1e-6) as usize
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let refuse = |why: &str| Err(format!("{} {why}", quoted(text)));
        let number = text.strip_suffix('%');
        match (number.unwrap_or(text).trim().replace(',', ".").parse::<f64>(), number) {
            (Ok(0.0), _) => Ok(Self(0.0)),
            (Ok(percent @ 0.0..=100.0), Some(_)) => Ok(Self(percent / 100.0)),
            (Ok(_), Some(_)) => refuse("is out of range; write a share from 0% to 100%"),
            (Ok(share @ 0.0..=1.0), None) => refuse(&format!("has no unit; write {}", Self(share))),
            (Ok(0.0..=100.0), None) => refuse(&format!("has no unit; write {text}%")),
            _ => refuse("is not a share; write a percentage such as 30%"),
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}%", (self.0 * 1e10).round() / 1e8)
    }
}

/// A size in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bytes(pub f64);

impl FromStr for Bytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        read_size(text, text, "")
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "KB")];
        let (size, unit) =
            units.into_iter().find(|(size, _)| self.0 >= *size).unwrap_or((1.0, "B"));
        write!(out, "{}{unit}", self.0 / size)
    }
}

/// A rate in bytes a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ByteRate(pub f64);

impl FromStr for ByteRate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_second = |unit: &str| ["s", "sec"].contains(&&*unit.trim().to_lowercase());
        match text.split_once('/') {
            Some((size, unit)) if is_second(unit) => {
                read_size(text, size, "/s").map(|it| Self(it.0))
            }
            None if text.trim().parse() == Ok(0.0) => Ok(Self(0.0)),
            _ => Err(format!(
                "{} is not in bytes a second; write a rate such as 1MB/s",
                quoted(text)
            )),
        }
    }
}

impl fmt::Display for ByteRate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/s", Bytes(self.0))
    }
}

/// Reads `size`, which is part of `text`. Its unit is followed by `per` in advice.
fn read_size(text: &str, size: &str, per: &str) -> Result<Bytes, String> {
    let refuse = |why: String| Err(format!("{} {why}", quoted(text.trim())));
    let size = decimal_point(size.trim())?;
    if size.parse::<f64>().is_ok_and(|number| number != 0.0) {
        return refuse(format!("has no unit; write {size}B{per}, {size}KB{per} or {size}MB{per}"));
    }
    if size.ends_with('b') && size.contains(char::is_uppercase) {
        return refuse(format!(
            "could mean bits or bytes; write bytes, with a capital B, as in 1MB{per}"
        ));
    }
    match size.parse::<bytesize::ByteSize>() {
        Ok(size) => Ok(Bytes(size.0 as f64)),
        Err(_) => refuse(format!("is not in bytes; write it as in 500KB{per} or 1.5MB{per}")),
    }
}

/// A value drawn evenly from `low` to `high`. A fixed value has both the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range<T> {
    /// The least value.
    pub low: T,
    /// The greatest value.
    pub high: T,
}

impl<T: Copy> Range<T> {
    /// The range that holds only `value`.
    pub const fn fixed(value: T) -> Self {
        Self { low: value, high: value }
    }
}

/// Reads `LOW..HIGH`, or a single value.
impl Range<Span> {
    /// A fixed value takes nothing from the stream.
    pub(crate) fn draw(self, random: &mut Stream) -> Span {
        if self.low == self.high { self.low } else { random.between(self.low, self.high) }
    }
}

impl<T: FromStr<Err = String> + Copy + PartialOrd> FromStr for Range<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((low, high)) = text.split_once("..") else {
            return text.parse().map(Self::fixed).map_err(|why| {
                match text.trim().find(['-', '–']) {
                    Some(1..) => format!("{why}, or a range as LOW..HIGH"),
                    _ => why,
                }
            });
        };
        let range = Self { low: low.parse()?, high: high.parse()? };
        if range.low > range.high {
            return Err(format!("{} runs backwards; write {high}..{low}", quoted(text)));
        }
        Ok(range)
    }
}

impl<T: fmt::Display + PartialEq> fmt::Display for Range<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.low == self.high {
            self.low.fmt(out)
        } else {
            write!(out, "{}..{}", self.low, self.high)
        }
    }
}

/// A duration, or `never`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct OrNever(pub Option<Span>);

impl FromStr for OrNever {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("never") {
            return Ok(Self(None));
        }
        text.parse().map(|span| Self(Some(span))).map_err(|why| why + ", or `never`")
    }
}

/// For `#[serde(with)]` on an `Option<Span>`.
pub(super) mod or_never {
    use super::{Deserialize, Deserializer, OrNever, Serialize, Serializer, Span};

    pub fn serialize<S: Serializer>(span: &Option<Span>, serializer: S) -> Result<S::Ok, S::Error> {
        OrNever(*span).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Span>, D::Error> {
        OrNever::deserialize(from).map(|span| span.0)
    }
}

/// A count, or `unlimited`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct OrUnlimited(pub Option<u32>);

impl FromStr for OrUnlimited {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(count) => Ok(Self(Some(count))),
            Err(_) if text.eq_ignore_ascii_case("unlimited") => Ok(Self(None)),
            Err(_) => Err(format!(
                "{} is not a limit; write a whole number, or `unlimited`",
                quoted(text)
            )),
        }
    }
}

/// A measured figure: a plain count, or a duration in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Figure(pub f64);

impl FromStr for Figure {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<f64>() {
            Ok(count @ 0.0..=f64::MAX) => Ok(Self(count)),
            _ => text.parse().map(|time: Span| Self(time.seconds())),
        }
    }
}

/// In seconds, as every JSON output has it.
impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.seconds())
    }
}

/// A single value, or `[low, high]`.
impl<T: Serialize + PartialEq> Serialize for Range<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.low == self.high {
            self.low.serialize(serializer)
        } else {
            [&self.low, &self.high].serialize(serializer)
        }
    }
}

macro_rules! value_or_word {
    ($($kind:ty, $word:literal;)*) => {$(
        impl Serialize for $kind {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self.0 {
                    Some(value) => value.serialize(serializer),
                    None => serializer.serialize_str($word),
                }
            }
        }
    )*};
}

value_or_word! {
    OrNever, "never";
    OrUnlimited, "unlimited";
}

/// Hands any scalar to `T::from_str`, so that a bare number is told that it lacks a unit.
struct FromStrVisitor<T>(&'static str, PhantomData<T>);

impl<T: FromStr<Err = String>> de::Visitor<'_> for FromStrVisitor<T> {
    type Value = T;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

const DURATION: &str = r"(\s*[0-9]+([.,][0-9]+)?\s*[A-Za-zµ]+)+\s*";
const SHARE: &str = r"\s*[0-9]*[.,]?[0-9]+\s*%\s*";
const SIZE: &str = r"\s*[0-9]+([.,][0-9]+)?\s*[A-Za-z]+\s*";

fn text_like(pattern: &str) -> Schema {
    json_schema!({ "anyOf": [{ "type": "string", "pattern": format!("^({pattern})$") }, { "const": 0 }] })
}

macro_rules! spelt {
    ($($kind:ty, $name:literal, $expected:literal, $schema:expr;)*) => {$(
        impl<'de> Deserialize<'de> for $kind {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(FromStrVisitor($expected, PhantomData))
            }
        }

        impl JsonSchema for $kind {
            fn schema_name() -> Cow<'static, str> {
                $name.into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                let mut schema = $schema;
                schema.insert("description".to_owned(), concat!("Write ", $expected, ".").into());
                schema
            }
        }
    )*};
}

spelt! {
    Span, "Duration", "a duration such as 90s or 1h 30m", text_like(DURATION);
    Share, "Share", "a share such as 30%", text_like(SHARE);
    Bytes, "Size", "a size such as 1KB", text_like(SIZE);
    ByteRate, "Rate", "a rate such as 1MB/s, or 0", text_like(&format!(r"{SIZE}/\s*[A-Za-z]+\s*"));
    Range<Span>, "DurationRange", "a duration such as 90s, or a range such as 1m..5m",
        text_like(&format!(r"{DURATION}(\.\.{DURATION})?"));
    Range<Share>, "ShareRange", "a share such as 30%, or a range such as 30%..50%",
        text_like(&format!(r"{SHARE}(\.\.{SHARE})?"));
    OrNever, "DurationOrNever", "a duration such as 90s, or `never`", text_like(&format!("{DURATION}|never"));
    OrUnlimited, "CountOrUnlimited", "a whole number, or `unlimited`",
        json_schema!({ "anyOf": [{ "type": "integer", "minimum": 0 }, { "const": "unlimited" }] });
    Figure, "Figure", "a count, or a duration such as 90s",
        json_schema!({ "anyOf": [{ "type": "number", "minimum": 0 }, text_like(DURATION)] });
}

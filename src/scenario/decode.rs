//! From a [`Tree`] to any type that derives `Deserialize`, with every error and its key.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Expected, Unexpected, Visitor};

use super::error::quoted;
use super::tree::{Origin, Tree, Value};
use super::{did_you_mean, limits};

/// A diagnostic that has yet to be given its file and line.
#[derive(Clone, Debug)]
pub(super) struct PendingDiagnostic {
    pub path: Vec<String>,
    pub origin: Origin,
    pub message: String,
}

/// Reads as much of `tree` as is sound. Serde stops at its first error, so each key at fault is
/// taken out and the rest is read again.
pub(super) fn decode<T: DeserializeOwned>(
    tree: &Tree,
    pending: &mut Vec<PendingDiagnostic>,
) -> Option<T> {
    let mut rest = tree.clone();
    while pending.len() < limits::DIAGNOSTICS {
        let DecodeError { mut path, origin, message, missing } = match T::deserialize(Reader(&rest))
        {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        path.reverse();
        let taken_out = missing.is_some_and(|key| {
            tree.get(&path)
                .and_then(|map| map.child(key))
                .is_some_and(|value| value.value != Value::Null)
        });
        if !taken_out {
            pending.push(PendingDiagnostic { path: path.clone(), origin, message });
        }
        (1..=path.len()).rev().find_map(|depth| rest.remove(&path[..depth]))?;
    }
    None
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct DecodeError {
    /// The keys that lead to the error, innermost first.
    path: Vec<String>,
    origin: Origin,
    message: String,
    missing: Option<&'static str>,
}

impl DecodeError {
    fn under(mut self, key: &impl ToString, tree: &Tree) -> Self {
        self.path.push(key.to_string());
        if self.origin == Origin::Unknown {
            self.origin = tree.origin;
        }
        self
    }
}

impl de::Error for DecodeError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self {
            path: Vec::new(),
            origin: Origin::Unknown,
            message: message.to_string(),
            missing: None,
        }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Str(text) => quoted(text),
            Unexpected::Signed(number) => format!("`{number}`"),
            Unexpected::Float(number) => format!("`{number}`"),
            Unexpected::Bool(flag) => format!("`{flag}`"),
            Unexpected::Seq => "a list".to_owned(),
            Unexpected::Map => "a map".to_owned(),
            Unexpected::Unit => "an empty entry".to_owned(),
            other => other.to_string(),
        };
        let expected = expected.to_string();
        let expected = match expected.as_str() {
            "u8" | "u16" | "u32" | "usize" | "u64" => "a whole number from 0 to 4294967295",
            "i32" | "i64" => "a whole number from -2147483648 to 2147483647",
            "f64" => "a number",
            "a boolean" => "true or false",
            "a string" => "text, in quotes if need be",
            "a sequence" => "a list, such as [a, b], or lines that start with `- `",
            other if other.starts_with("struct ") => "keys with values, such as { key: value }",
            other => other,
        };
        Self::custom(format!("{found} does not fit here; write {expected}"))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        let advice = did_you_mean(name, known.iter().copied());
        Self::custom(format!("{} is not a choice here; {advice}", quoted(name)))
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Self::custom(format!("unknown key; {}", did_you_mean(name, known.iter().copied())))
    }

    fn missing_field(key: &'static str) -> Self {
        Self { missing: Some(key), ..Self::custom(format!("`{key}` is missing; add it")) }
    }

    fn duplicate_field(_: &'static str) -> Self {
        Self::custom(REPEATED)
    }
}

pub(super) const REPEATED: &str = "this key is given twice; keep one";

/// `word` as `known` spells it, whatever its letter case.
fn canonical<'a>(word: &'a str, known: &[&'a str]) -> &'a str {
    known.iter().copied().find(|name| name.eq_ignore_ascii_case(word)).unwrap_or(word)
}

#[derive(Clone, Copy)]
struct Reader<'a>(&'a Tree);

/// Takes a number in quotes too, and `4.0` for `4`.
macro_rules! numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
            let number = match &self.0.value {
                Value::Text(text) => text.trim().parse().ok(),
                Value::Float(number) => Some(*number),
                _ => None,
            };
            match number {
                Some(whole @ -1e15..1e15) if whole.fract() == 0.0 => visitor.visit_i64(whole as i64),
                Some(number) => visitor.visit_f64(number),
                None => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        match &self.0.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Integer(number) => visitor.visit_i64(*number),
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Text(text) => visitor.visit_str(text),
            Value::List(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            Value::Map(entries) => visitor.visit_map(Entries::new(entries, None)),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        match self.0.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        match self.0.value {
            Value::Integer(number) => visitor.visit_string(number.to_string()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        match self.0.text().map(str::to_lowercase).as_deref() {
            Some("true" | "yes" | "on") => visitor.visit_bool(true),
            Some("false" | "no" | "off") => visitor.visit_bool(false),
            _ => self.deserialize_any(visitor),
        }
    }

    numbers!(deserialize_i32 deserialize_u32 deserialize_u64 deserialize_f64);

    /// A single value stands for a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        match self.0.value {
            Value::Text(_) | Value::Integer(_) => {
                visitor.visit_seq(Items(std::slice::from_ref(self.0).iter().enumerate()))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        match &self.0.value {
            Value::Map(entries) => visitor.visit_map(Entries::new(entries, Some(fields))),
            Value::List(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        match self.0.text() {
            Some(name) => visitor.visit_enum(StrDeserializer::new(canonical(name, variants))),
            None => Err(de::Error::custom(format!("write one of: {}", variants.join(", ")))),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i64 u8 u16 f32 char str bytes byte_buf unit unit_struct tuple
        tuple_struct map identifier ignored_any
    }
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Tree>>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = DecodeError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, DecodeError> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(Reader(item)).map(Some).map_err(|error| error.under(&index, item))
    }
}

struct Entries<'a> {
    rest: std::slice::Iter<'a, (String, Tree)>,
    current: Option<&'a (String, Tree)>,
    /// A struct's keys; `None` for a map with keys of the user's choice.
    fields: Option<&'static [&'static str]>,
    seen: BTreeSet<&'a str>,
}

impl<'a> Entries<'a> {
    fn new(entries: &'a [(String, Tree)], fields: Option<&'static [&'static str]>) -> Self {
        Self { rest: entries.iter(), current: None, fields, seen: BTreeSet::new() }
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = DecodeError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, DecodeError> {
        let fields = self.fields.unwrap_or_default();
        // A known key without a value takes its default.
        self.current = self.rest.find(|(key, tree)| {
            !(matches!(tree.value, Value::Null)
                && fields.iter().any(|field| field.eq_ignore_ascii_case(key)))
        });
        let Some((key, tree)) = self.current else { return Ok(None) };
        let name = canonical(key, fields);
        if !self.seen.insert(name) {
            return Err(<DecodeError as de::Error>::custom(REPEATED).under(&name, tree));
        }
        let key_read = seed.deserialize(StrDeserializer::<DecodeError>::new(name));
        key_read.map(Some).map_err(|error| error.under(key, tree))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, DecodeError> {
        let (key, tree) = self.current.expect("serde asks for a key before its value");
        seed.deserialize(Reader(tree)).map_err(|error| error.under(key, tree))
    }
}

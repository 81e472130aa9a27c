//! From YAML text to a [`Tree`].

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::limits;
use super::text::Lines;
use super::tree::{Origin, Tree, Value};

/// What stands for a key that is itself a list or a map, as in `{{ name }}`.
pub(super) const COMPLEX_KEY: &str = "{...}";

/// Why a text is not YAML. The message quotes nothing from the text.
pub(super) struct Malformed {
    pub line: Option<usize>,
    pub message: String,
}

/// Parses one document. Repeated keys are all kept, in order. Every value gets the origin `stamp`,
/// or else its own place in the text.
pub(super) fn parse(text: &str, stamp: Option<Origin>) -> Result<Tree, Malformed> {
    check_brackets(text)?;
    let builder = Builder { text, stamp, depth: 0, values: &Cell::new(0) };
    builder.deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| Malformed {
        line: error.location().map(|location| location.line()),
        message: explain(&error.to_string(), text),
    })
}

fn too_deep() -> String {
    format!("lists and maps are nested past the limit of {} levels", limits::NESTING)
}

fn too_many_values() -> String {
    format!("with its aliases spelt out, the file is over the limit of {} values", limits::VALUES)
}

fn explain(error: &str, text: &str) -> String {
    if error.contains(&too_deep()) {
        too_deep()
    } else if error.contains(&too_many_values()) || error.contains("repetition limit") {
        too_many_values()
    } else if error.contains("more than one document") {
        "the file holds several YAML documents; keep one, without a second `---`".to_owned()
    } else if error.contains("invalid value") || error.contains("invalid type") {
        "not valid YAML: a value does not fit its `!!` tag; remove the tag".to_owned()
    } else if text.lines().any(|line| line.starts_with("```")) {
        "not valid YAML: it is inside a Markdown code fence; remove the lines of backticks"
            .to_owned()
    } else if text.contains('\u{a0}') {
        format!(
            "not valid YAML: {error}; the file has no-break spaces, so retype them as plain ones"
        )
    } else {
        format!(
            "not valid YAML: {error}; indent with spaces, not tabs, and check quotes and brackets"
        )
    }
}

/// The parser takes quadratic time over deep brackets before it hands us anything, so look first.
/// Brackets in comments and quotes count too, hence the margin.
fn check_brackets(text: &str) -> Result<(), Malformed> {
    let mut depth = 0_usize;
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => continue,
        }
        if depth > 4 * limits::NESTING {
            return Err(Malformed { line: Some(Lines::of(text).at(offset)), message: too_deep() });
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Builder<'a> {
    text: &'a str,
    stamp: Option<Origin>,
    depth: usize,
    values: &'a Cell<usize>,
}

impl Builder<'_> {
    fn tree<E>(self, value: Value, origin: Origin) -> Result<Tree, E> {
        Ok(Tree { value, origin: self.stamp.unwrap_or(origin) })
    }

    fn inner(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Tree;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Tree, D::Error> {
        self.values.set(self.values.get() + 1);
        if self.values.get() > limits::VALUES {
            return Err(de::Error::custom(too_many_values()));
        }
        if self.depth > limits::NESTING {
            return Err(de::Error::custom(too_deep()));
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($($name:ident: $kind:ty)?) => $value:expr;)*) => {$(
        fn $method<E>(self $(, $name: $kind)?) -> Result<Tree, E> {
            self.tree($value, Origin::Unknown)
        }
    )*};
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Tree;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("YAML")
    }

    scalars! {
        visit_unit() => Value::Null;
        visit_none() => Value::Null;
        visit_bool(value: bool) => Value::Bool(value);
        visit_i64(value: i64) => Value::Integer(value);
        visit_u64(value: u64) => value.try_into().map_or(Value::Float(value as f64), Value::Integer);
        visit_i128(value: i128) => Value::Float(value as f64);
        visit_u128(value: u128) => Value::Float(value as f64);
        visit_f64(value: f64) => Value::Float(value);
    }

    fn visit_str<E>(self, value: &str) -> Result<Tree, E> {
        // Long texts count as many values, so that aliases cannot multiply them without bound.
        self.values.set(self.values.get() + value.len() / 64);
        // serde_yaml tells no positions, but it lends plain text straight from the input.
        let offset = value.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        let origin = if offset < self.text.len() { Origin::Text(offset) } else { Origin::Unknown };
        self.tree(Value::Text(value.to_owned()), origin)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Tree, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self.inner())? {
            items.push(item);
        }
        self.tree(Value::List(Arc::new(items)), Origin::Unknown)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Tree, A::Error> {
        let mut entries = Vec::new();
        let mut inherited = Vec::new();
        while let Some((key, Tree { value, .. })) =
            map.next_entry_seed(self.inner(), self.inner())?
        {
            let name = match key.value {
                Value::Text(text) => text,
                Value::Integer(number) => number.to_string(),
                Value::Float(number) => number.to_string(),
                Value::Bool(flag) => flag.to_string(),
                Value::Null => "null".to_owned(),
                Value::List(_) | Value::Map(_) => COMPLEX_KEY.to_owned(),
            };
            match (name.as_str(), value) {
                ("<<", Value::Map(base)) => inherited.extend_from_slice(&base),
                ("<<", Value::List(bases)) => {
                    inherited.extend(bases.iter().flat_map(Tree::entries).cloned())
                }
                (_, value) => entries.push((name, Tree { value, origin: key.origin })),
            }
        }
        if !inherited.is_empty() {
            let mut keys: BTreeSet<_> = entries.iter().map(|(key, _)| key.clone()).collect();
            entries.extend(inherited.into_iter().filter(|(key, _)| keys.insert(key.clone())));
        }
        let origin = entries.first().map_or(Origin::Unknown, |(_, first)| first.origin);
        self.tree(Value::Map(Arc::new(entries)), origin)
    }

    /// A value with a `!tag`, which we pass over.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Tree, A::Error> {
        tagged.variant::<de::IgnoredAny>()?.1.newtype_variant_seed(self.inner())
    }
}

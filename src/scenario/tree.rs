//! A YAML document whose values remember where they came from.
//!
//! Lists and maps are shared until changed, so an arm's copy of a large scenario costs nothing.

use std::sync::Arc;

use super::did_you_mean;

/// Where a value was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// At this byte of the file.
    Text(usize),
    /// In the override at this position.
    Override(usize),
    /// In the storm.yaml that the file names.
    StormYaml,
    /// At an unknown place.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Tree {
    pub value: Value,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(Arc<Vec<Tree>>),
    Map(Arc<Vec<(String, Tree)>>),
}

impl Tree {
    pub fn empty_map(origin: Origin) -> Self {
        Self { value: Value::Map(Arc::default()), origin }
    }

    /// A map's entries; none for anything else.
    pub fn entries(&self) -> &[(String, Tree)] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    /// Where `key` is. A map's keys match in any letter case; a list's entries go by number or name.
    fn position(&self, key: &str) -> Option<usize> {
        match &self.value {
            Value::List(items) => match key.parse() {
                Ok(index) => (index < items.len()).then_some(index),
                Err(_) => items.iter().position(|item| item.name() == Some(key)),
            },
            _ => self.entries().iter().position(|(name, _)| name.eq_ignore_ascii_case(key)),
        }
    }

    fn name(&self) -> Option<&str> {
        self.child("name")?.text()
    }

    pub fn child(&self, key: &str) -> Option<&Self> {
        let index = self.position(key)?;
        Some(if let Value::List(items) = &self.value {
            &items[index]
        } else {
            &self.entries()[index].1
        })
    }

    fn child_mut(&mut self, key: &str) -> Option<&mut Self> {
        let index = self.position(key)?;
        match &mut self.value {
            Value::List(items) => Some(&mut Arc::make_mut(items)[index]),
            Value::Map(entries) => Some(&mut Arc::make_mut(entries)[index].1),
            _ => None,
        }
    }

    pub fn get(&self, path: &[impl AsRef<str>]) -> Option<&Self> {
        path.iter().try_fold(self, |tree, key| tree.child(key.as_ref()))
    }

    /// Where the value at `path` was written or, failing that, the nearest value around it.
    pub fn origin_of(&self, path: &[impl AsRef<str>]) -> Origin {
        let outwards = (1..=path.len()).rev().filter_map(|depth| self.get(&path[..depth]));
        let mut origins = outwards.map(|tree| tree.origin);
        origins.find(|&origin| origin != Origin::Unknown).unwrap_or(Origin::Unknown)
    }

    /// Takes a key out of its map. Does nothing to a list.
    pub fn remove(&mut self, path: &[impl AsRef<str>]) -> Option<Self> {
        let (key, parents) = path.split_last()?;
        let parent = parents.iter().try_fold(self, |tree, key| tree.child_mut(key.as_ref()))?;
        let index = parent.position(key.as_ref())?;
        let Value::Map(entries) = &mut parent.value else { return None };
        Some(Arc::make_mut(entries).remove(index).1)
    }

    /// Puts `new` at `path`, making maps on the way, or says why it cannot.
    pub fn set(&mut self, path: &[impl AsRef<str>], new: Self) -> Result<(), String> {
        let Some((key, rest)) = path.split_first() else {
            *self = new;
            return Ok(());
        };
        let key = key.as_ref();
        if let Some(child) = self.child_mut(key) {
            return child.set(rest, new);
        }
        match &mut self.value {
            Value::Null if key.parse::<usize>().is_ok() => {
                Err(format!("there is no entry {key}, as the list is empty; set the whole list"))
            }
            Value::Null => {
                *self = Self::empty_map(new.origin);
                self.set(path, new)
            }
            Value::Map(entries) => {
                let mut child = Self { value: Value::Null, origin: new.origin };
                child.set(rest, new)?;
                Arc::make_mut(entries).push((key.to_owned(), child));
                Ok(())
            }
            Value::List(items)
                if key.parse::<usize>().is_err()
                    && items.iter().any(|item| item.name().is_some()) =>
            {
                let advice = did_you_mean(key, items.iter().filter_map(Self::name));
                Err(format!("no entry is named `{key}`; {advice}"))
            }
            Value::List(items) => Err(format!(
                "there is no entry {key} in this list of {}; entries are numbered from 0",
                items.len()
            )),
            _ => Err(format!("`{key}` is inside a single value; set that value itself")),
        }
    }

    /// Lays `over` on top: maps merge key by key, and anything else is replaced.
    pub fn merge(&mut self, over: &Self) {
        let (Value::Map(entries), Value::Map(changes)) = (&mut self.value, &over.value) else {
            *self = over.clone();
            return;
        };
        let keys = entries.iter().map(|(key, _)| key.to_ascii_lowercase());
        let positions: std::collections::BTreeMap<_, _> = keys.zip(0..).collect();
        let entries = Arc::make_mut(entries);
        for (key, change) in changes.iter() {
            match positions.get(&key.to_ascii_lowercase()) {
                Some(&index) => entries[index as usize].1.merge(change),
                None => entries.push((key.clone(), change.clone())),
            }
        }
    }
}

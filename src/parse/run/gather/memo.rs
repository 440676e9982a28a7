//! Caches for the results of masking, which replaces the noise in a text, such as generated ids.
//!
//! A large log repeats the same few attribute paths and request fields many times, so each is
//! masked once. Each cache has a size limit.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::attributes::AttributeReading;
use crate::model::{Path, Raw, Value};

/// How many entries `RequestFields`, `Shared` and `Paths` each hold at most.
const MAX_KEPT: usize = 8192;
/// A field of an HTTP request is not cached if its value has more bytes than this.
const MAX_KEPT_LEN: usize = 128;
/// How many entries `ByAttribute` holds at most.
const ATTRIBUTE_SLOTS: usize = 1024;

/// A cache of masked request fields, by a hash of their name and text.
#[derive(Default)]
pub(super) struct RequestFields(HashMap<u64, (Raw, Raw, Arc<Value>)>);

impl RequestFields {
    /// The masked field, from the cache or else from calling `mask` with its text.
    pub(super) fn get_or(
        &mut self,
        name: &str,
        text: &str,
        mask: impl FnOnce(Raw) -> Value,
    ) -> Arc<Value> {
        if text.len() > MAX_KEPT_LEN {
            return Arc::new(mask(text.into()));
        }
        let hash = self.0.hasher().hash_one((name, text));
        if let Some((known_name, known_text, value)) = self.0.get(&hash)
            && known_name == name
            && known_text == text
        {
            return value.clone();
        }
        let text = Raw::from(text);
        let value = Arc::new(mask(text.clone()));
        if self.0.len() == MAX_KEPT {
            self.0.clear();
        }
        self.0.insert(hash, (name.into(), text, value.clone()));
        value
    }
}

/// Recent values, so that equal ones are stored once.
#[derive(Default)]
pub(super) struct Shared(HashSet<Arc<Value>>);

impl Shared {
    pub(super) fn share(&mut self, value: Value) -> Arc<Value> {
        if let Some(known) = self.0.get(&value) {
            return known.clone();
        }
        if self.0.len() == MAX_KEPT {
            self.0.clear();
        }
        let value = Arc::new(value);
        self.0.insert(value.clone());
        value
    }
}

/// The masked form of each attribute path.
#[derive(Default)]
pub(super) struct Paths {
    masked: IndexMap<Raw, Path, RandomState>,
    /// The index of the path expected next. Paths tend to repeat in the same order, so trying it
    /// first saves hashing.
    next: usize,
}

impl Paths {
    pub(super) fn get_or(&mut self, path: &str, mask: impl FnOnce() -> Path) -> Path {
        let is_expected = self
            .masked
            .get_index(self.next)
            .is_some_and(|(known, _)| *known == path);
        let found = if is_expected {
            Some(self.next)
        } else {
            self.masked.get_index_of(path)
        };
        if let Some(index) = found {
            self.next = index + 1;
            return self.masked[index].clone();
        }
        let masked = mask();
        if self.masked.len() < MAX_KEPT {
            self.masked.insert(path.into(), masked.clone());
        }
        masked
    }
}

/// What was made from recent attributes. The same attribute can give different results, so an entry
/// is valid only for its `AttributeReading`, which holds the other inputs. An attribute's index in
/// `CommandLog::values` chooses its slot, so nothing is hashed. A later attribute with the same
/// slot overwrites the entry.
pub(super) struct ByAttribute<T>(Vec<Option<(u32, AttributeReading, T)>>);

impl<T: Clone> ByAttribute<T> {
    pub(super) fn new() -> Self {
        ByAttribute(Vec::new())
    }

    pub(super) fn get(&self, index: u32, reading: AttributeReading) -> Option<T> {
        let (known_index, known_reading, made) =
            self.0.get(index as usize % ATTRIBUTE_SLOTS)?.as_ref()?;
        (*known_index == index && *known_reading == reading).then(|| made.clone())
    }

    pub(super) fn insert(&mut self, index: u32, reading: AttributeReading, made: T) {
        let slot = index as usize % ATTRIBUTE_SLOTS;
        if self.0.len() <= slot {
            self.0.resize(slot + 1, None);
        }
        self.0[slot] = Some((index, reading, made));
    }
}

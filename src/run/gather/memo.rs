//! The values that masking has left as they were. Most of a large log's values are the same few, over and over.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;

use crate::mask::Strength;
use crate::model::{Raw, Value};

const MOST_KEPT: usize = 8192;
const LONGEST_KEPT: usize = 128;

/// A value that was changed is never kept, so each use of a rule is still counted.
#[derive(Default)]
pub(super) struct Unchanged(HashMap<u64, (Raw, Strength, Arc<Value>)>);

impl Unchanged {
    /// What `mask` makes of the field. The type of the value is that of its first use.
    pub(super) fn get_or(
        &mut self,
        name: &str,
        text: &str,
        strength: Strength,
        mask: impl FnOnce() -> Value,
    ) -> Arc<Value> {
        if text.len() > LONGEST_KEPT {
            return Arc::new(mask());
        }
        let is_as_logged = |value: &Value| {
            value
                .text()
                .is_some_and(|own| own.digest.is_none() && own.shown.as_str() == text)
        };
        let hash = self.0.hasher().hash_one((name, text));
        if let Some((known_name, known_strength, value)) = self.0.get(&hash)
            && known_name == name
            && *known_strength >= strength
            && is_as_logged(value)
        {
            return value.clone();
        }
        let value = Arc::new(mask());
        if is_as_logged(&value) {
            if self.0.len() == MOST_KEPT {
                self.0.clear();
            }
            self.0.insert(hash, (name.into(), strength, value.clone()));
        }
        value
    }
}

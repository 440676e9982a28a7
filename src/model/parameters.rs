//! What an API call asked for. One request can have thousands of fields, and most of them repeat a few values.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::{Path, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Parameters {
    /// Calls are matched through hash tables, several times each.
    digest: u64,
    sorted: Box<[(Path, Arc<Value>)]>,
}

impl Parameters {
    /// Of two values with one path, the later stays.
    pub(crate) fn new(mut fields: Vec<(Path, Arc<Value>)>) -> Parameters {
        fields.sort_by(|(left, _), (right, _)| left.cmp(right));
        fields.dedup_by(|later, earlier| {
            let is_repeat = later.0 == earlier.0;
            if is_repeat {
                std::mem::swap(later, earlier);
            }
            is_repeat
        });
        Parameters {
            digest: FixedState::default().hash_one(&fields),
            sorted: fields.into(),
        }
    }

    /// In order of their paths.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Path, &Value)> + Clone {
        self.sorted.iter().map(|(path, value)| (path, &**value))
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.iter().map(|(path, _)| path)
    }

    pub(crate) fn get(&self, path: &Path) -> Option<&Value> {
        let index = self
            .sorted
            .binary_search_by(|(own, _)| own.cmp(path))
            .ok()?;
        Some(&self.sorted[index].1)
    }

    pub(crate) fn extend(&mut self, more: impl IntoIterator<Item = (Path, Value)>) {
        let more = more
            .into_iter()
            .map(|(path, value)| (path, Arc::new(value)));
        *self = Parameters::new(self.sorted.iter().cloned().chain(more).collect());
    }
}

impl Default for Parameters {
    fn default() -> Self {
        Parameters::new(Vec::new())
    }
}

impl FromIterator<(Path, Value)> for Parameters {
    fn from_iter<I: IntoIterator<Item = (Path, Value)>>(fields: I) -> Self {
        Parameters::new(
            fields
                .into_iter()
                .map(|(path, value)| (path, Arc::new(value)))
                .collect(),
        )
    }
}

impl Hash for Parameters {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}

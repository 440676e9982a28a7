//! The parameters of an API call, as a sorted map from a field's path in the request, such as
//! `tags[0].key`, to its value.
//!
//! One request can have thousands of fields, and most of them repeat a few values. So values are
//! shared through `Arc`, and calls with the same paths can share one list of paths.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::{Path, Value};
use crate::model::text::sort_as_map;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Parameters {
    /// The hash of all values, cached because each call is hashed several times to find the
    /// matching call in the other log.
    digest: u64,
    /// Sorted. `values` is in the same order.
    paths: Arc<[Path]>,
    values: Box<[Arc<Value>]>,
}

impl Parameters {
    pub(crate) fn len(&self) -> usize {
        self.iter().size_hint().0
    }

    /// If two fields have the same path, the later one is kept.
    pub(crate) fn new(mut fields: Vec<(Path, Arc<Value>)>) -> Parameters {
        sort_as_map(&mut fields);
        let (paths, values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let digest = FixedState::default().hash_one(&values);
        Parameters {
            digest,
            paths: paths.into(),
            values: values.into(),
        }
    }

    /// Shares `other`'s list of paths if the two lists are equal, as they usually are for calls of
    /// one operation.
    pub(crate) fn share_paths(&mut self, other: &Parameters) {
        if self.paths == other.paths {
            self.paths = other.paths.clone();
        }
    }

    /// In order of their paths.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Path, &Value)> + Clone {
        self.paths
            .iter()
            .zip(self.values.iter().map(|value| &**value))
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter()
    }

    pub(crate) fn get(&self, path: &Path) -> Option<&Value> {
        Some(&self.values[self.paths.binary_search(path).ok()?])
    }

    pub(crate) fn extend(&mut self, more: impl IntoIterator<Item = (Path, Value)>) {
        let more = more
            .into_iter()
            .map(|(path, value)| (path, Arc::new(value)));
        let existing = self.paths.iter().cloned().zip(self.values.iter().cloned());
        *self = Parameters::new(existing.chain(more).collect());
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

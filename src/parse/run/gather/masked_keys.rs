//! Keeps apart the keys that masking or redaction makes look alike.
//!
//! Two keys of one map can both become `‹id›`. Their values would then share a path, and only one
//! would be compared. So all but the first get a number, as in `tags.‹id› #2`.
//!
//! A key that holds a secret reads `‹secret›` in both runs, even if it has changed. So it gets a fact
//! of its own, with the secret's digest.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Gatherer, Provenance};
use crate::model::redact::{SECRET, Safe};
use crate::model::{Content, Fact, FactKind, Path, Raw, Subject, Text, Value, Walk};
use crate::parse::mask::MaskLevel;
use crate::parse::run::command_log::{Vertex, VertexId};

/// A fact or a request's parameter whose path has a mask in it.
pub(super) struct AtMaskedKey<T> {
    /// The path as the log has it.
    pub raw_path: Raw,
    pub path: Path,
    pub content: T,
}

impl Gatherer<'_> {
    pub(super) fn add_at_masked_keys(
        &mut self,
        id: VertexId,
        mut facts: Vec<AtMaskedKey<(FactKind, Fact)>>,
        provenance: Provenance,
    ) {
        self.number_alike(&mut facts, |(_, fact)| {
            [fact.view().value(), fact.view().before()]
        });
        for AtMaskedKey {
            raw_path,
            path,
            content: (fact_kind, fact),
        } in facts
        {
            if path.as_str().contains(SECRET) {
                let content = self.secret_key(&raw_path, provenance.is_derived);
                let of_key = Fact::new(content, fact.walk, fact.line);
                self.add(id, FactKind::SecretKey, Subject::Path(path.clone()), of_key);
            }
            self.add(id, fact_kind, Subject::Path(path), fact);
        }
    }

    /// Numbers the keys that are masked alike. Everything under one key gets the same number.
    /// `values` gives an entry's new and old value.
    pub(super) fn number_alike<T>(
        &self,
        entries: &mut [AtMaskedKey<T>],
        values: fn(&T) -> [Option<&Value>; 2],
    ) {
        let mut by_raw_key: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (index, entry) in entries.iter().enumerate() {
            by_raw_key
                .entry(self.raw_key(entry))
                .or_default()
                .push(index);
        }
        let by_masked_key = by_raw_key
            .into_iter()
            .map(|(raw_key, indexes)| (self.masked_path(raw_key), indexes))
            .into_group_map();
        for (key, mut alike) in by_masked_key {
            // Secrets keep their order from run to run. Generated keys do not, so those are sorted
            // by what they hold.
            if alike.len() > 1 && !key.as_str().contains(SECRET) {
                let held =
                    |index: &usize| (&entries[*index].path, values(&entries[*index].content));
                alike.sort_by_cached_key(|indexes| indexes.iter().map(held).sorted().collect_vec());
            }
            for (indexes, number) in alike.into_iter().zip(1..).skip(1) {
                for index in indexes {
                    entries[index].path = entries[index].path.numbered(number);
                }
            }
        }
    }

    /// The entry's raw path, up to the end of the last key that is masked.
    fn raw_key<'e, T>(&self, entry: &'e AtMaskedKey<T>) -> &'e str {
        let count_masks = |path: &Path| path.as_str().matches('›').count();
        let masks = count_masks(&entry.path);
        Path::borrowed(&entry.raw_path)
            .prefixes()
            .find(|prefix| count_masks(&self.masked_path(prefix)) == masks)
            .unwrap_or(&entry.raw_path)
    }

    /// Adds a fact if an instance key in the vertex's address is redacted.
    pub(super) fn secret_instance_key(&mut self, id: VertexId, vertex: &Vertex) {
        let address = self.addresses[id].text();
        if !address.is_ascii() && address.contains(SECRET) {
            // A key comes from the `for_each` of the block itself, or of a module around it.
            let modules = self.addresses[vertex.block].modules();
            let may_be_generated = modules
                .filter_map(|module| self.log.vertices.get_index_of(module.text().as_str()))
                .chain([vertex.block])
                .any(|block| self.provenances[block].has_secret);
            let content = self.secret_key(self.log.address(id), may_be_generated);
            let fact = Fact::new(content, Walk::Plan, vertex.planning_line());
            self.add(
                id,
                FactKind::SecretKey,
                Subject::Path(Path::default()),
                fact,
            );
        }
    }

    /// A secret that may be generated gets no digest, and so is reported as not compared.
    fn secret_key(&self, raw: &str, may_be_generated: bool) -> Content {
        let text = if may_be_generated {
            Text::from(Safe::secret())
        } else {
            self.normalizer.secret(raw, MaskLevel::Configured)
        };
        Content::Value(Value::String(text))
    }
}

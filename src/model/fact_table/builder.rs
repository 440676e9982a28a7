//! Collects facts in any order and builds the sorted [`FactTable`].
//!
//! Facts mostly arrive vertex by vertex, and are then appended straight to `entries`. Facts that
//! arrive out of order are kept separately, and merged in at the end.
//!
//! A fact is one statement about a vertex of Terraform's graph, or about the whole command. A
//! `FactKey` (the fact's kind and its subject, such as an attribute's path) identifies it within
//! its vertex. Keys and contents are pooled, meaning that each distinct one is stored once. An
//! entry is one fact at one vertex: an index into each pool, and a line number.

use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{FactEntry, FactKey, FactTable, FirstKeys, NO_LINE, indexes};
use crate::model::text::Pool;
use crate::model::{Address, Fact, FactKind, Key, LineNumber, Subject};

#[derive(Default)]
pub(crate) struct FactTableBuilder {
    entries: Vec<FactEntry>,
    /// Each vertex, with its range of `entries`.
    vertices: IndexMap<Address, Range<u32>, RandomState>,
    /// Entries to merge in at the end: those about the whole command (`None`), and those that
    /// arrived after another vertex's entries had begun. `Some` holds the index in `vertices`.
    late: Vec<(Option<usize>, FactEntry)>,
    fact_keys: Pool<FactKey>,
    facts: Pool<Fact>,
}

/// A fact's pooled key and content, which can be placed at any number of vertices.
#[derive(Clone, Copy)]
pub(crate) struct StoredFact {
    fact_key: u32,
    fact: u32,
}

impl FactTableBuilder {
    pub(crate) fn add(
        &mut self,
        vertex: Option<&Address>,
        fact_kind: FactKind,
        subject: Subject,
        fact: Fact,
    ) {
        let line = fact.line;
        let stored = self.store(fact_kind, subject, fact);
        self.place(vertex, stored, line);
    }

    /// Pools a fact's key and content, without adding the fact to any vertex.
    pub(crate) fn store(
        &mut self,
        fact_kind: FactKind,
        subject: Subject,
        fact: Fact,
    ) -> StoredFact {
        StoredFact {
            fact_key: self.fact_keys.add((fact_kind, subject)),
            fact: self.facts.add(Fact { line: None, ..fact }),
        }
    }

    /// Adds a pooled fact to a vertex, or with `None` to the command as a whole.
    pub(crate) fn place(
        &mut self,
        vertex: Option<&Address>,
        StoredFact { fact_key, fact }: StoredFact,
        line: Option<LineNumber>,
    ) {
        let entry = FactEntry {
            fact_key,
            fact,
            line: line.unwrap_or(NO_LINE),
        };
        let end = self.entries.len() as u32;
        let Some(vertex) = vertex else {
            return self.late.push((None, entry));
        };
        // The latest vertex is tried first, which saves a lookup.
        let index = match self.vertices.last() {
            Some((last, _)) if last == vertex => self.vertices.len() - 1,
            _ => {
                let known = self.vertices.entry(vertex.clone());
                let index = known.index();
                known.or_insert(end..end);
                index
            }
        };
        // A vertex's entries must stay adjacent, so only the range at the very end can grow.
        let is_at_end = self.vertices[index].end == end;
        if is_at_end {
            self.vertices[index].end += 1;
            self.entries.push(entry);
        } else {
            self.late.push((Some(index), entry));
        }
    }

    /// Sorts the facts. If two facts of one vertex have the same key, the fact that was added first
    /// is kept.
    pub(crate) fn finish(self) -> FactTable {
        let FactTableBuilder {
            mut entries,
            mut vertices,
            mut late,
            fact_keys,
            facts,
        } = self;
        let mut of_command = 0..0;
        // Make each vertex's entries adjacent again: copy its range to the end of `entries`, and
        // append its late entries there. The old range is left unused.
        late.sort_by_key(|(vertex, _)| *vertex);
        for late_entries in late.chunk_by(|left, right| left.0 == right.0) {
            let range = match late_entries[0].0 {
                Some(vertex) => &mut vertices[vertex],
                None => &mut of_command,
            };
            let start = entries.len() as u32;
            entries.extend_from_within(indexes(range));
            entries.extend(late_entries.iter().map(|(_, entry)| entry));
            *range = start..entries.len() as u32;
        }
        entries.shrink_to_fit();

        // Comparing text is slow, so sort the keys once. Each entry then gets its key's rank in
        // that order, and the entries are sorted by rank.
        let (fact_keys, ranks) = ranked(fact_keys.into_values());
        for range in vertices.values_mut().chain([&mut of_command]) {
            let group = &mut entries[indexes(range)];
            for entry in group.iter_mut() {
                entry.fact_key = ranks[entry.fact_key as usize];
            }
            range.end = range.start + sort_distinct(group) as u32;
        }
        vertices.sort_by_cached_key(|vertex, _| vertex.identity().clone());
        vertices.shrink_to_fit();
        // For each kind of fact, find where its keys start among the sorted keys.
        let first_keys = std::array::from_fn(|index| {
            fact_keys.partition_point(|(fact_kind, _)| (*fact_kind as usize) < index) as u32
        });
        FactTable {
            entries,
            of_command,
            vertices,
            fact_keys,
            first_keys: FirstKeys(first_keys),
            facts: facts.into_values(),
        }
    }
}

/// Sorts the entries by key and removes duplicates in place, keeping the first entry of each key.
/// Returns how many entries are kept. They are at the start of the slice.
fn sort_distinct(entries: &mut [FactEntry]) -> usize {
    entries.sort_by_key(|entry| entry.fact_key);
    let mut kept = 0;
    for index in 0..entries.len() {
        if kept == 0 || entries[kept - 1].fact_key != entries[index].fact_key {
            entries[kept] = entries[index];
            kept += 1;
        }
    }
    kept
}

/// Returns the distinct keys, sorted, and for each input key its index among them.
fn ranked(fact_keys: Vec<FactKey>) -> (Vec<FactKey>, Vec<u32>) {
    let mut order: Vec<u32> = (0..fact_keys.len() as u32).collect();
    order.sort_by_key(|index| &fact_keys[*index as usize]);
    let mut sorted = Vec::with_capacity(fact_keys.len());
    let mut ranks = vec![0; fact_keys.len()];
    for index in order.into_iter().map(|index| index as usize) {
        if sorted.last() != Some(&fact_keys[index]) {
            sorted.push(fact_keys[index].clone());
        }
        ranks[index] = sorted.len() as u32 - 1;
    }
    sorted.shrink_to_fit();
    (sorted, ranks)
}

/// If two facts have the same key, the later one is kept.
impl FromIterator<(Key, Fact)> for FactTable {
    fn from_iter<I: IntoIterator<Item = (Key, Fact)>>(items: I) -> FactTable {
        let mut builder = FactTableBuilder::default();
        // The builder keeps the fact that is added first, so add the facts in reverse.
        for (key, fact) in Vec::from_iter(items).into_iter().rev() {
            builder.add(key.vertex.as_ref(), key.fact_kind, key.subject, fact);
        }
        builder.finish()
    }
}

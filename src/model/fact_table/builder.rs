//! Collects facts in any order and builds the sorted [`FactTable`].
//!
//! Facts mostly arrive vertex by vertex, so most stay where they were appended. Only a vertex that
//! gets facts more than once has them moved together at the end.
//!
//! A fact is one statement about a vertex of Terraform's graph, or about the whole command. A
//! `FactKey` (the fact's kind and its subject, such as an attribute's path) identifies it within
//! its vertex. Keys and contents are pooled, meaning that each distinct one is stored once. An
//! entry is one fact at one vertex: an index into each pool, and a line number.

use std::ops::Range;

use super::contents::ContentPool;
use super::vertex_ranges::VertexRanges;
use super::{FactEntry, FactKey, FactTable, FirstKeys, NO_LINE, indexes};
use crate::model::text::Pool;
use crate::model::{Address, Fact, FactKind, FactRef, Key, LineNumber, Subject};

#[derive(Default)]
pub(crate) struct FactTableBuilder {
    /// The entries, in the order in which they were added.
    entries: Vec<FactEntry>,
    /// Each stretch of `entries` that is about one vertex, or with `None` about the whole command.
    stretches: Vec<Stretch>,
    fact_keys: Pool<FactKey>,
    contents: ContentPool,
}

type Stretch = (Option<Address>, Range<u32>);

/// A fact's pooled key and content, which can be placed at any number of vertices.
#[derive(Clone, Copy)]
pub(crate) struct StoredFact {
    fact_key: u32,
    fact: u32,
}

impl FactTableBuilder {
    /// A builder with room for about so many facts, of which `distinct` differ in more than their
    /// vertex. Reserving saves memory, since lists that grow side by side leave gaps in the heap.
    pub(crate) fn with_capacity(vertices: usize, facts: usize, distinct: usize) -> Self {
        let mut builder = FactTableBuilder::default();
        builder.stretches.reserve(vertices);
        builder.entries.reserve(facts);
        builder.fact_keys.reserve(distinct);
        builder.contents.reserve(distinct);
        builder
    }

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
            fact: self.contents.add(fact),
        }
    }

    /// Adds a pooled fact to a vertex, or with `None` to the command as a whole.
    pub(crate) fn place(
        &mut self,
        vertex: Option<&Address>,
        StoredFact { fact_key, fact }: StoredFact,
        line: Option<LineNumber>,
    ) {
        let end = self.entries.len() as u32;
        match self.stretches.last_mut() {
            Some((last, range)) if last.as_ref() == vertex => range.end += 1,
            _ => self.stretches.push((vertex.cloned(), end..end + 1)),
        }
        self.entries.push(FactEntry {
            fact_key,
            fact,
            line: line.unwrap_or(NO_LINE),
        });
    }

    /// How many facts have been added, which is the position that the next one gets.
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The fact that was added at `position`.
    pub(crate) fn added(&self, position: usize) -> (&Subject, FactRef<'_>) {
        let entry = self.entries[position];
        let (_, subject) = &self.fact_keys[entry.fact_key as usize];
        (subject, self.contents.get(entry.fact, entry.line()))
    }

    /// Gives the fact at `position` another subject and content. It keeps its kind and its line.
    pub(crate) fn revise(&mut self, position: usize, subject: Subject, fact: Fact) {
        let (fact_kind, _) = self.fact_keys[self.entries[position].fact_key as usize];
        let stored = self.store(fact_kind, subject, fact);
        self.entries[position].fact_key = stored.fact_key;
        self.entries[position].fact = stored.fact;
    }

    /// Sorts the facts. If two facts of one vertex have the same key, the fact that was added first
    /// is kept.
    pub(crate) fn finish(self) -> FactTable {
        let FactTableBuilder {
            mut entries,
            mut stretches,
            fact_keys,
            mut contents,
        } = self;
        contents.shrink();
        // Comparing text is slow, so sort the keys once. Each entry then gets its key's rank in
        // that order, and the entries are sorted by rank.
        let (fact_keys, ranks) = ranked(fact_keys.into_values());
        for entry in &mut entries {
            entry.fact_key = ranks[entry.fact_key as usize];
        }
        drop(ranks);
        join_stretches(&mut stretches, &mut entries);
        for (_, range) in &mut stretches {
            range.end = range.start + sort_distinct(&mut entries[indexes(range)]) as u32;
        }
        // For each kind of fact, find where its keys start among the sorted keys.
        let first_keys = std::array::from_fn(|index| {
            fact_keys.partition_point(|(fact_kind, _)| (*fact_kind as usize) < index) as u32
        });
        let of_command = match stretches.first() {
            Some((None, range)) => range.clone(),
            _ => 0..0,
        };
        let of_vertices = stretches.into_iter();
        let of_vertices = of_vertices.filter_map(|(vertex, range)| Some((vertex?, range)));
        FactTable {
            entries,
            of_command,
            vertices: VertexRanges::new(of_vertices.collect()),
            fact_keys,
            first_keys: FirstKeys(first_keys),
            contents,
        }
    }
}

/// Sorts the stretches, and leaves one for each vertex. The entries of a vertex with several are
/// copied to the end of `entries`, in their order, and their old places are left unused.
fn join_stretches(stretches: &mut Vec<Stretch>, entries: &mut Vec<FactEntry>) {
    stretches.sort_by(|(left, _), (right, _)| left.cmp(right));
    let same_vertex = |(left, _): &Stretch, (right, _): &Stretch| left == right;
    for of_vertex in stretches.chunk_by_mut(same_vertex) {
        if of_vertex.len() > 1 {
            let start = entries.len() as u32;
            for (_, range) in &*of_vertex {
                entries.extend_from_within(indexes(range));
            }
            of_vertex[0].1 = start..entries.len() as u32;
        }
    }
    stretches.dedup_by(|later, earlier| same_vertex(later, earlier));
    entries.shrink_to_fit();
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
    let mut ranks = vec![0; fact_keys.len()];
    // The number fits in a key's padding, so each `collect` here reuses the list's allocation.
    let numbered = fact_keys.into_iter().enumerate();
    let mut numbered: Vec<_> = numbered
        .map(|(number, (fact_kind, subject))| (fact_kind, subject, number as u32))
        .collect();
    numbered.sort();
    let same_keys = numbered.chunk_by(|left, right| (left.0, &left.1) == (right.0, &right.1));
    for (rank, same) in same_keys.enumerate() {
        for (.., number) in same {
            ranks[*number as usize] = rank as u32;
        }
    }
    let sorted = numbered.into_iter();
    let mut sorted: Vec<_> = sorted.map(|(kind, subject, _)| (kind, subject)).collect();
    sorted.dedup();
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

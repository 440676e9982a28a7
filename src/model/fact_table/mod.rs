//! The table of the facts of one command (an invocation of Terraform), sorted by key. A fact is one
//! statement, such as an attribute's planned value. Its key, a `Key`, is a vertex of Terraform's
//! graph, a kind, and a subject such as the attribute's path. A `FactKey` is the kind and subject
//! alone.
//!
//! A plan can have a million facts, most of which repeat the same paths and values. To save memory,
//! each distinct `FactKey` and each distinct content is stored once, in a pool. Each fact is three
//! numbers: an index into each pool, and a line number. Lookups return the borrowed views
//! [`KeyRef`] and [`FactRef`].

mod builder;
mod contents;
mod vertex_ranges;

use std::ops::{Range, RangeInclusive};

use itertools::Itertools;

use self::contents::ContentPool;
use self::vertex_ranges::{VertexRange, VertexRanges};
use super::{Address, Fact, FactKind, FactRef, Key, KeyRef, LineNumber, Pair, Path, Subject};

pub(crate) use self::builder::{FactTableBuilder, StoredFact};

/// Stands for a missing line number. Real ones count from 1.
const NO_LINE: LineNumber = 0;

const KIND_COUNT: usize = FactKind::ALL.len();

/// A fact's key without its vertex.
type FactKey = (FactKind, Subject);

#[derive(Clone, Debug, Default)]
pub(crate) struct FactTable {
    /// One entry for each fact. A vertex's entries are adjacent, and sorted by `FactKey`.
    entries: Vec<FactEntry>,
    /// The range of `entries` that is about the command as a whole.
    of_command: Range<u32>,
    /// The vertices, sorted, each with its range of `entries`.
    vertices: VertexRanges,
    /// Each distinct `FactKey`. They are sorted, so comparing two indexes compares their
    /// `FactKey`s.
    fact_keys: Vec<FactKey>,
    /// For each kind of fact, the index of its first `FactKey`. The last element is
    /// `fact_keys.len()`.
    first_keys: FirstKeys,
    /// The pooled contents. Line numbers are in `entries`, so that equal facts can be shared.
    contents: ContentPool,
}

#[derive(Clone, Debug)]
struct FirstKeys([u32; KIND_COUNT + 1]);

impl Default for FirstKeys {
    fn default() -> Self {
        FirstKeys([0; KIND_COUNT + 1])
    }
}

#[derive(Clone, Copy, Debug)]
struct FactEntry {
    /// An index into `fact_keys`.
    fact_key: u32,
    /// An index into `contents`.
    fact: u32,
    /// The line number, or `NO_LINE`.
    line: LineNumber,
}

impl FactEntry {
    fn line(self) -> Option<LineNumber> {
        (self.line != NO_LINE).then_some(self.line)
    }
}

/// A group: the entries of one vertex, or with `None` those of the command as a whole.
type VertexEntries<'a> = (Option<&'a Address>, &'a [FactEntry]);

impl FactTable {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (KeyRef<'_>, FactRef<'_>)> + Clone {
        self.groups().flat_map(|group| self.views(group))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = KeyRef<'_>> + Clone {
        self.iter().map(|(key, _)| key)
    }

    pub(crate) fn cloned(&self) -> impl Iterator<Item = (Key, Fact)> {
        self.iter().map(|(key, fact)| (key.cloned(), fact.cloned()))
    }

    /// Each vertex that has a fact, in order.
    pub(crate) fn vertices(&self) -> impl Iterator<Item = &Address> + Clone {
        self.vertices.iter().map(|(vertex, _)| vertex)
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn has_kind(&self, fact_kind: FactKind) -> bool {
        !self.keys_of_kinds(fact_kind..=fact_kind).is_empty()
    }

    pub(crate) fn of_kind(
        &self,
        fact_kind: FactKind,
    ) -> impl Iterator<Item = (KeyRef<'_>, FactRef<'_>)> + Clone {
        self.with_keys(self.keys_of_kinds(fact_kind..=fact_kind))
    }

    pub(crate) fn of_kinds(
        &self,
        is_wanted: fn(FactKind) -> bool,
    ) -> impl Iterator<Item = (KeyRef<'_>, FactRef<'_>)> + Clone {
        // Facts are stored in the order of their kinds, so only the range from the first wanted
        // kind to the last is read.
        let mut wanted = FactKind::ALL
            .iter()
            .filter(|fact_kind| is_wanted(**fact_kind));
        let fact_keys = match (wanted.clone().next(), wanted.next_back()) {
            (Some(first), Some(last)) => self.keys_of_kinds(*first..=*last),
            _ => 0..0,
        };
        self.with_keys(fact_keys)
            .filter(move |(key, _)| is_wanted(key.fact_kind))
    }

    /// The facts, at any vertex, whose `FactKey` has its index in this range.
    fn with_keys(
        &self,
        fact_keys: Range<u32>,
    ) -> impl Iterator<Item = (KeyRef<'_>, FactRef<'_>)> + Clone {
        // With no `FactKey` to look for, there is no need to visit any vertex.
        let max_groups = if fact_keys.is_empty() { 0 } else { usize::MAX };
        let groups = self.groups().take(max_groups);
        groups.flat_map(move |group| self.views(with_keys_in(group, &fact_keys)))
    }

    /// The facts of one vertex and kind. With `None`, those about the command as a whole.
    pub(crate) fn at<'a>(
        &'a self,
        vertex: Option<&Address>,
        fact_kind: FactKind,
    ) -> impl Iterator<Item = (KeyRef<'a>, FactRef<'a>)> + use<'a> {
        self.views(self.entries_at(vertex, fact_kind))
    }

    /// The facts with the same vertex and kind as `key`, starting at `key`.
    pub(crate) fn starting_at<'a>(
        &'a self,
        key: KeyRef<'_>,
    ) -> impl Iterator<Item = (KeyRef<'a>, FactRef<'a>)> + use<'a> {
        let (vertex, entries) = self.entries_at(key.vertex, key.fact_kind);
        let start = entries.partition_point(|entry| self.fact_key(entry).1 < *key.subject);
        self.views((vertex, &entries[start..]))
    }

    fn entries_at(&self, vertex: Option<&Address>, fact_kind: FactKind) -> VertexEntries<'_> {
        let fact_keys = self.keys_of_kinds(fact_kind..=fact_kind);
        // Most kinds have no fact at all, and then the vertex need not be looked up.
        if fact_keys.is_empty() {
            return (None, &[]);
        }
        let group = match vertex {
            Some(vertex) => self.vertices.find(vertex).map(|it| self.group(it)),
            None => Some(self.command_group()),
        };
        with_keys_in(group.unwrap_or_default(), &fact_keys)
    }

    /// The facts of one vertex and kind whose paths are `parent` or lie inside it.
    pub(crate) fn within(
        &self,
        vertex: Option<&Address>,
        fact_kind: FactKind,
        parent: &Path,
    ) -> Vec<(&Path, FactRef<'_>)> {
        let subject = &Subject::Path(parent.clone());
        // Paths sort as text, so those that start with `parent` are adjacent. For the parent `port`
        // that includes `ports`, so the last filter drops such paths.
        self.starting_at(KeyRef {
            vertex,
            fact_kind,
            subject,
        })
        .map_while(|(key, fact)| Some((key.path()?, fact)))
        .take_while(|(path, _)| path.as_str().starts_with(parent.as_str()))
        .filter(|(path, _)| path.is_within(parent))
        .collect()
    }

    pub(crate) fn get(&self, key: KeyRef<'_>) -> Option<FactRef<'_>> {
        let (found, fact) = self.starting_at(key).next()?;
        (found.subject == key.subject).then_some(fact)
    }

    /// Every key that either table has, in order, with its fact in the good run's table and in the
    /// bad run's.
    pub(crate) fn joined(
        both: Pair<&FactTable>,
    ) -> impl Iterator<Item = (KeyRef<'_>, Pair<Option<FactRef<'_>>>)> {
        let groups = both
            .good
            .groups()
            .merge_join_by(both.bad.groups(), |good, bad| good.0.cmp(&bad.0));
        groups.flat_map(move |groups| {
            let (good, bad) = groups.or_default();
            let joined =
                both.good
                    .views(good)
                    .merge_join_by(both.bad.views(bad), |(good, _), (bad, _)| {
                        (good.fact_kind, good.subject).cmp(&(bad.fact_kind, bad.subject))
                    });
            joined.filter_map(|items| {
                let (good, bad) = items.left_and_right();
                let (key, _) = bad.or(good)?;
                let facts = Pair { good, bad }.map(|item| item.map(|(_, fact)| fact));
                Some((key, facts))
            })
        })
    }

    /// The pooled contents: facts without keys or line numbers. Many keys can share the same
    /// content.
    pub(crate) fn pooled_facts(&self) -> impl Iterator<Item = FactRef<'_>> {
        self.contents.iter()
    }

    /// Replaces each of the pooled contents for which `edit` gives another.
    pub(crate) fn edit_pooled_facts(&mut self, edit: impl Fn(FactRef<'_>) -> Option<Fact>) {
        self.contents.edit(edit);
    }

    /// Adds facts, which replace any that have the same keys. This rebuilds the whole table, so add
    /// many in one call.
    pub(crate) fn extend(&mut self, more: impl IntoIterator<Item = (Key, Fact)>) {
        *self = self.cloned().chain(more).collect();
    }

    /// The entries of the command as a whole, then those of each vertex.
    fn groups(&self) -> impl Iterator<Item = VertexEntries<'_>> + Clone {
        std::iter::once(self.command_group()).chain(self.vertices.iter().map(|it| self.group(it)))
    }

    fn command_group(&self) -> VertexEntries<'_> {
        (None, &self.entries[indexes(&self.of_command)])
    }

    fn group<'a>(&'a self, (vertex, range): &'a VertexRange) -> VertexEntries<'a> {
        (Some(vertex), &self.entries[indexes(range)])
    }

    fn views<'a>(
        &'a self,
        (vertex, entries): VertexEntries<'a>,
    ) -> impl Iterator<Item = (KeyRef<'a>, FactRef<'a>)> + Clone {
        entries.iter().map(move |entry| {
            let (fact_kind, subject) = self.fact_key(entry);
            (
                KeyRef {
                    vertex,
                    fact_kind: *fact_kind,
                    subject,
                },
                self.contents.get(entry.fact, entry.line()),
            )
        })
    }

    fn fact_key(&self, entry: &FactEntry) -> &FactKey {
        &self.fact_keys[entry.fact_key as usize]
    }

    /// The range of `fact_keys` that has these kinds.
    fn keys_of_kinds(&self, fact_kinds: RangeInclusive<FactKind>) -> Range<u32> {
        self.first_keys.0[*fact_kinds.start() as usize]
            ..self.first_keys.0[*fact_kinds.end() as usize + 1]
    }
}

/// Narrows a vertex's entries to those whose `fact_key` index is in `fact_keys`.
fn with_keys_in<'a>(
    (vertex, entries): VertexEntries<'a>,
    fact_keys: &Range<u32>,
) -> VertexEntries<'a> {
    let end = entries.partition_point(|entry| entry.fact_key < fact_keys.end);
    let start = entries[..end].partition_point(|entry| entry.fact_key < fact_keys.start);
    (vertex, &entries[start..end])
}

fn indexes(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::model::built::address;
    use crate::model::{Content, FactKind, Subject, Walk};

    #[test]
    fn it_is_a_sorted_map_in_which_the_later_fact_stays() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut key = || Key {
            vertex: random
                .choice([None, Some("a.b"), Some("a.b[1]"), Some("a.a"), Some("b.a")])
                .unwrap()
                .map(address),
            fact_kind: random
                .choice([FactKind::Exists, FactKind::Planned, FactKind::Output])
                .unwrap(),
            subject: Subject::Itself,
        };
        let facts: Vec<_> = (1..13)
            .map(|line| (key(), Fact::new(Content::Present, Walk::Plan, Some(line))))
            .collect();
        let items = FactTable::from_iter(facts.clone());
        let map = BTreeMap::from_iter(facts);
        assert!(
            items
                .iter()
                .map(|(key, fact)| (key, fact.line))
                .eq(map.iter().map(|(key, fact)| (key.view(), fact.line)))
        );
        for key in (0..50).map(|_| key()) {
            assert_eq!(
                items.get(key.view()).map(|fact| fact.line),
                map.get(&key).map(|fact| fact.line)
            );
            let later = map
                .range(&key..)
                .map(|(key, _)| key)
                .filter(|later| (&later.vertex, later.fact_kind) == (&key.vertex, key.fact_kind))
                .map(Key::view);
            assert!(items.starting_at(key.view()).map(|(key, _)| key).eq(later));
        }
    }
}

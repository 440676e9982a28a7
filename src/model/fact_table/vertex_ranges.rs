//! Where each vertex's facts are in a [`FactTable`](super::FactTable).

use std::hash::BuildHasher;
use std::ops::{Deref, Range};

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::model::Address;

/// A vertex, and its range of the table's entries.
pub(super) type VertexRange = (Address, Range<u32>);

/// A sorted list with an index. An `IndexMap` would also store each hash, which an address has
/// already, and take half as much memory again.
#[derive(Clone, Debug, Default)]
pub(super) struct VertexRanges {
    sorted: Vec<VertexRange>,
    /// Indexes into `sorted`.
    by_address: HashTable<u32>,
}

impl VertexRanges {
    /// The vertices must be sorted and distinct.
    pub(super) fn new(mut sorted: Vec<VertexRange>) -> Self {
        sorted.shrink_to_fit();
        let hash_at = |index: &u32| hash(&sorted[*index as usize].0);
        let mut by_address = HashTable::with_capacity(sorted.len());
        for index in 0..sorted.len() as u32 {
            by_address.insert_unique(hash_at(&index), index, hash_at);
        }
        VertexRanges { sorted, by_address }
    }

    pub(super) fn find(&self, vertex: &Address) -> Option<&VertexRange> {
        let at = |index: &u32| &self.sorted[*index as usize];
        let found = self.by_address.find(hash(vertex), |it| at(it).0 == *vertex);
        found.map(at)
    }
}

fn hash(vertex: &Address) -> u64 {
    FixedState::default().hash_one(vertex)
}

impl Deref for VertexRanges {
    type Target = [VertexRange];

    fn deref(&self) -> &[VertexRange] {
        &self.sorted
    }
}

//! An approximate interner. It takes values and gives indexes, and usually gives the same index for
//! equal values. This saves memory, since a log repeats the same few values many times.

use std::hash::{BuildHasher, Hash};
use std::ops::Deref;

use foldhash::fast::FixedState;

/// The size limit of the lookup table, small enough for it to stay in the processor's cache.
const MAX_SLOTS: usize = 4096;
const MIN_SLOTS: usize = 64;
/// Below `MAX_SLOTS`, the table grows when it has only this many slots for each value, so that few
/// values collide.
const SLOTS_PER_VALUE: usize = 4;
const GROWTH_FACTOR: usize = 4;

/// A list of values with few duplicates. A slot of the lookup table remembers only the last value
/// that hashed to it, since an exact set would cost more than storing a few duplicates. So equal
/// values can have different indexes.
#[derive(Clone, Debug)]
pub(crate) struct Pool<T> {
    values: Vec<T>,
    /// The lookup table, indexed by the low bits of a hash. Its length is zero or a power of two.
    slots: Vec<PoolSlot>,
}

#[derive(Clone, Copy, Debug)]
struct PoolSlot {
    /// The high bits of the hash.
    tag: u32,
    /// An index into `values`.
    index: u32,
}

const EMPTY_SLOT: PoolSlot = PoolSlot {
    tag: 0,
    index: u32::MAX,
};

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Pool {
            values: Vec::new(),
            slots: Vec::new(),
        }
    }
}

impl<T: Hash + Eq> Pool<T> {
    pub(crate) fn reserve(&mut self, more: usize) {
        self.values.reserve(more);
    }

    /// Returns the index of `value`, and stores it unless an equal one is found.
    pub(crate) fn add(&mut self, value: T) -> u32 {
        let is_crowded = self.slots.len() <= self.values.len() * SLOTS_PER_VALUE;
        if is_crowded && self.slots.len() < MAX_SLOTS {
            // The new table starts empty, so an earlier value may be stored once more.
            self.slots = vec![EMPTY_SLOT; (self.slots.len() * GROWTH_FACTOR).max(MIN_SLOTS)];
        }
        let hash = FixedState::default().hash_one(&value);
        let mask = self.slots.len() - 1;
        let tag = (hash >> 32) as u32;
        let slot = &mut self.slots[hash as usize & mask];
        let is_stored = slot.tag == tag && self.values.get(slot.index as usize) == Some(&value);
        if !is_stored {
            *slot = PoolSlot {
                tag,
                index: self.values.len() as u32,
            };
            self.values.push(value);
        }
        slot.index
    }

    /// Changes the value for everyone who holds `index`.
    pub(crate) fn replace(&mut self, index: u32, value: T) {
        self.values[index as usize] = value;
    }

    /// Frees the spare capacity and the lookup table.
    pub(crate) fn shrink(&mut self) {
        self.values.shrink_to_fit();
        self.slots = Vec::new();
    }

    pub(crate) fn into_values(mut self) -> Vec<T> {
        self.shrink();
        self.values
    }
}

impl<T> Deref for Pool<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_index_gives_its_value_and_a_frequent_one_is_seldom_stored_again() {
        let mut pool = Pool::default();
        let values = (1..20_000).flat_map(|rare| [0, rare]);
        let added: Vec<_> = values.map(|value| (pool.add(value), value)).collect();
        let stored = pool.into_values();
        assert!(
            added
                .iter()
                .all(|(index, value)| stored[*index as usize] == *value)
        );
        assert!(stored.iter().filter(|value| **value == 0).count() < 20);
    }
}

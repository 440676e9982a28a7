//! The contents of a [`FactTable`](super::FactTable): its facts without their keys and lines, so
//! that equal ones can be stored once.

use crate::model::text::Pool;
use crate::model::{Content, Fact, FactDetails, FactRef, LineNumber, Walk};

#[derive(Clone, Debug, Default)]
pub(super) struct ContentPool {
    facts: Pool<PooledFact>,
    details: Pool<FactDetails>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct PooledFact {
    content: Content,
    walk: Walk,
    /// An index into `ContentPool::details`, or `NO_DETAILS`.
    details: u32,
}

/// An index that is past the end of any pool.
const NO_DETAILS: u32 = u32::MAX;

impl ContentPool {
    pub(super) fn reserve(&mut self, more: usize) {
        self.facts.reserve(more);
    }

    /// Stores a fact without its line, and returns its index.
    pub(super) fn add(&mut self, fact: Fact) -> u32 {
        let pooled = self.pooled(fact);
        self.facts.add(pooled)
    }

    fn pooled(&mut self, fact: Fact) -> PooledFact {
        PooledFact {
            content: fact.content,
            walk: fact.walk,
            details: fact.details.map_or(NO_DETAILS, |it| self.details.add(*it)),
        }
    }

    pub(super) fn get(&self, index: u32, line: Option<LineNumber>) -> FactRef<'_> {
        let pooled = &self.facts[index as usize];
        FactRef {
            content: &pooled.content,
            walk: pooled.walk,
            line,
            details: self.details.get(pooled.details as usize),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = FactRef<'_>> {
        (0..self.facts.len() as u32).map(|index| self.get(index, None))
    }

    /// Replaces each fact for which `edit` gives another.
    pub(super) fn edit(&mut self, edit: impl Fn(FactRef<'_>) -> Option<Fact>) {
        for index in 0..self.facts.len() as u32 {
            if let Some(edited) = edit(self.get(index, None)) {
                let pooled = self.pooled(edited);
                self.facts.replace(index, pooled);
            }
        }
    }

    /// Frees the spare capacity.
    pub(super) fn shrink(&mut self) {
        self.facts.shrink();
        self.details.shrink();
    }
}

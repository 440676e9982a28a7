//! A command's facts, sorted by key. A plan can have a million, so they are one list with an index by vertex.

use std::ops::Range;

use foldhash::HashMap;

use super::{Address, Fact, Key};

#[derive(Clone, Debug, Default)]
pub(crate) struct Items {
    sorted: Vec<(Key, Fact)>,
    by_vertex: HashMap<Option<Address>, Range<u32>>,
}

impl Items {
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (&Key, &Fact)> + Clone {
        self.sorted.iter().map(|(key, fact)| (key, fact))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (&Key, &mut Fact)> {
        self.sorted.iter_mut().map(|(key, fact)| (&*key, fact))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &Key> + Clone {
        self.sorted.iter().map(|(key, _)| key)
    }

    /// The facts of the key's vertex, from that key on.
    pub(crate) fn starting_at<'a>(
        &'a self,
        key: &Key,
    ) -> impl Iterator<Item = (&'a Key, &'a Fact)> + use<'a> {
        self.sorted[self.places_from(key)]
            .iter()
            .map(|(key, fact)| (key, fact))
    }

    pub(crate) fn get(&self, key: &Key) -> Option<&Fact> {
        self.starting_at(key)
            .next()
            .filter(|(found, _)| *found == key)
            .map(|(_, fact)| fact)
    }

    pub(crate) fn get_mut(&mut self, key: &Key) -> Option<&mut Fact> {
        let places = self.places_from(key);
        self.sorted[places]
            .first_mut()
            .filter(|(found, _)| found == key)
            .map(|(_, fact)| fact)
    }

    pub(crate) fn take(&mut self) -> Vec<(Key, Fact)> {
        std::mem::take(self).sorted
    }

    /// It sorts them all again, so add many at once.
    pub(crate) fn extend(&mut self, more: impl IntoIterator<Item = (Key, Fact)>) {
        *self = self.take().into_iter().chain(more).collect();
    }

    fn places_from(&self, key: &Key) -> Range<usize> {
        let own = self
            .by_vertex
            .get(&key.vertex)
            .map_or(0..0, |own| own.start as usize..own.end as usize);
        let is_earlier =
            |(other, _): &(Key, Fact)| (other.aspect, &other.subject) < (key.aspect, &key.subject);
        own.start + self.sorted[own.clone()].partition_point(is_earlier)..own.end
    }
}

/// Of two facts with one key, the later stays.
impl FromIterator<(Key, Fact)> for Items {
    fn from_iter<I: IntoIterator<Item = (Key, Fact)>>(items: I) -> Items {
        let mut sorted = Vec::from_iter(items);
        let is_one_vertex =
            |(left, _): &(Key, Fact), (right, _): &(Key, Fact)| left.vertex == right.vertex;
        // Comparing addresses is the slow part, so each is ranked once.
        let mut by_vertex: HashMap<_, _> = sorted
            .chunk_by(is_one_vertex)
            .map(|own| (own[0].0.vertex.clone(), 0..0))
            .collect();
        let mut ranks: Vec<_> = by_vertex.iter_mut().collect();
        ranks.sort_by_cached_key(|(vertex, _)| {
            vertex.as_ref().map(|vertex| vertex.identity().as_str())
        });
        ranks
            .into_iter()
            .zip(0..)
            .for_each(|((_, places), rank)| places.start = rank);
        sorted.sort_by_cached_key(|(key, _)| by_vertex[&key.vertex].start);
        for own in sorted.chunk_by_mut(is_one_vertex) {
            own.sort_by(|(left, _), (right, _)| {
                (left.aspect, &left.subject).cmp(&(right.aspect, &right.subject))
            });
        }
        sorted.dedup_by(|later, earlier| {
            let is_repeat = later.0 == earlier.0;
            if is_repeat {
                std::mem::swap(later, earlier);
            }
            is_repeat
        });
        sorted.shrink_to_fit();
        let mut start = 0;
        for own in sorted.chunk_by(is_one_vertex) {
            by_vertex.insert(own[0].0.vertex.clone(), start..start + own.len() as u32);
            start += own.len() as u32;
        }
        Items { sorted, by_vertex }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::model::built::address;
    use crate::model::{Aspect, Content, Subject, Walk};

    #[test]
    fn it_is_a_sorted_map_in_which_the_later_fact_stays() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut key = || Key {
            vertex: random
                .choice([None, Some("a.b"), Some("a.b[1]"), Some("a.a"), Some("b.a")])
                .unwrap()
                .map(address),
            aspect: random
                .choice([Aspect::Exists, Aspect::Planned, Aspect::Output])
                .unwrap(),
            subject: Subject::Itself,
        };
        let facts: Vec<_> = (0..12)
            .map(|line| (key(), Fact::new(Content::Present, Walk::Plan, Some(line))))
            .collect();
        let (items, map) = (Items::from_iter(facts.clone()), BTreeMap::from_iter(facts));
        assert!(
            items
                .iter()
                .map(|(key, fact)| (key, fact.line))
                .eq(map.iter().map(|(key, fact)| (key, fact.line)))
        );
        for key in (0..50).map(|_| key()) {
            assert_eq!(
                items.get(&key).map(|fact| fact.line),
                map.get(&key).map(|fact| fact.line)
            );
            let later = map
                .range(&key..)
                .map(|(key, _)| key)
                .filter(|later| later.vertex == key.vertex);
            assert!(items.starting_at(&key).map(|(key, _)| key).eq(later));
        }
    }
}

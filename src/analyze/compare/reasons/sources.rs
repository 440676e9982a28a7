//! Finds the changed vertices upstream of a given vertex, in one command.
//!
//! Dependencies link blocks, but actions belong to instances. This module searches the graph for
//! the nearest changed block, and then picks its best matching instance for `tracer.rs` to follow.

use std::collections::VecDeque;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use itertools::Itertools;

use crate::model::{Address, FactKind, Facts, InstanceKey, Subject, VertexKind};

/// Bounds the search for dependencies, since one local can refer to thousands of blocks.
const MAX_SEARCHED: usize = 128;

type ChangedBlocks<'a> = IndexSet<&'a Address, foldhash::fast::RandomState>;
type Changed<'a> = HashMap<(&'a Address, Vec<InstanceKey<'a>>), Upstream>;
type Nearest<'a> = HashMap<&'a Address, &'a Address>;

pub(super) struct Sources<'a> {
    facts: &'a Facts,
    /// For a block and each prefix of its instance keys, the first changed instance and whether
    /// there are others.
    changed: OnceLock<Changed<'a>>,
    /// For each block, the nearest changed block that it depends on. The first map has only sources
    /// that differ between the runs, and is tried first.
    nearest: [Nearest<'a>; 2],
}

#[derive(Clone)]
pub(in crate::analyze::compare) struct Upstream {
    pub vertex: Address,
    /// Other instances of the same block fit equally well.
    pub is_one_of: bool,
}

impl<'a> Sources<'a> {
    /// `differing` are the blocks in which another run differs from this one.
    pub(super) fn new(facts: &'a Facts, differing: &HashSet<Address>) -> Self {
        let dependents = dependents(facts);
        let wanted = acted_on(facts).take_while(|_| !dependents.is_empty());
        let blocks: ChangedBlocks<'_> = wanted.map(Address::block).dedup().collect();
        let spread = |must_differ: bool| {
            let sources = blocks
                .iter()
                .copied()
                .filter(|block| !must_differ || differing.contains(*block));
            nearest(&dependents, sources.collect(), &blocks)
        };
        Sources {
            facts,
            changed: OnceLock::new(),
            nearest: [true, false].map(spread),
        }
    }

    fn changed(&self) -> &Changed<'a> {
        self.changed.get_or_init(|| {
            let mut changed = Changed::default();
            for vertex in acted_on(self.facts) {
                let keys: Vec<_> = vertex.keys().collect();
                for length in 0..=keys.len() {
                    let entry = changed.entry((vertex.block(), keys[..length].to_vec()));
                    let source = entry.or_insert_with(|| Upstream::exactly(vertex));
                    source.is_one_of |= source.vertex != *vertex;
                }
            }
            changed
        })
    }

    /// The changed instance of `block` that shares the most leading keys with `vertex`. For
    /// `module.m["a"].x.y`, that prefers an instance in `module.m["a"]`.
    pub(super) fn instance_for(&self, block: &Address, vertex: &Address) -> Option<Upstream> {
        let keys: Vec<_> = vertex.keys().collect();
        (0..=keys.len())
            .rev()
            .find_map(|length| self.changed().get(&(block, keys[..length].to_vec())))
            .cloned()
    }

    pub(super) fn nearest(&self, vertex: &Address) -> Option<Upstream> {
        self.instance_for(
            self.nearest
                .iter()
                .find_map(|nearest| nearest.get(vertex.block()))?,
            vertex,
        )
    }

    /// The blocks that a vertex gets values from, nearest first. The search goes through every kind
    /// of block except managed resources.
    pub(super) fn dependencies(
        &self,
        vertex: &Address,
    ) -> impl Iterator<Item = &'a Address> + use<'a> {
        let targets = |block: &Address| {
            self.facts
                .of(block, FactKind::DependsOn)
                .take(MAX_SEARCHED)
                .filter_map(|(key, _)| match key.subject {
                    Subject::Vertex(target) => Some(target),
                    _ => None,
                })
        };
        let (mut found, mut searched) = (targets(vertex.block()).collect::<IndexSet<_>>(), 0);
        while let Some(&block) = found
            .get_index(searched)
            .filter(|_| found.len() < MAX_SEARCHED)
        {
            if block.kind() != VertexKind::Resource {
                found.extend(targets(block));
            }
            searched += 1;
        }
        found.into_iter()
    }
}

impl Upstream {
    pub(super) fn exactly(vertex: &Address) -> Upstream {
        Upstream {
            vertex: vertex.clone(),
            is_one_of: false,
        }
    }
}

fn acted_on(facts: &Facts) -> impl Iterator<Item = &Address> {
    let actions = facts
        .items
        .of_kinds(FactKind::is_action)
        .filter(|(_, fact)| fact.action().is_some());
    actions.filter_map(|(key, _)| key.vertex).dedup()
}

/// From each block to those that refer to it. A data source also counts as a dependent of the
/// modules that contain it, since it waits for whatever they wait for.
fn dependents(facts: &Facts) -> HashMap<Address, Vec<&Address>> {
    let mut dependents: HashMap<_, Vec<_>> = HashMap::default();
    facts
        .edges()
        .for_each(|(from, to, _)| dependents.entry(to.clone()).or_default().push(from));
    for data in facts
        .instances()
        .filter(|vertex| vertex.kind() == VertexKind::Data)
    {
        data.block()
            .modules()
            .for_each(|module| dependents.entry(module).or_default().push(data.block()));
    }
    dependents
}

/// For each block, the closest of `sources` whose values can reach it. The search stops at a
/// managed resource or a changed block: those pass on only their own changes.
fn nearest<'a>(
    dependents: &HashMap<Address, Vec<&'a Address>>,
    mut sources: Vec<&'a Address>,
    changed: &ChangedBlocks<'_>,
) -> Nearest<'a> {
    sources.sort();
    let (mut queue, mut nearest) = (
        sources
            .into_iter()
            .map(|source| (source, source))
            .collect::<VecDeque<_>>(),
        Nearest::default(),
    );
    while let Some((block, source)) = queue.pop_front() {
        for &dependent in dependents
            .get(block)
            .into_iter()
            .flatten()
            .filter(|dependent| **dependent != source)
        {
            if !nearest.contains_key(dependent) {
                nearest.insert(dependent, source);
                queue.extend(
                    (dependent.kind() != VertexKind::Resource && !changed.contains(dependent))
                        .then_some((dependent, source)),
                );
            }
        }
    }
    nearest
}

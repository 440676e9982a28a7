//! Finds the changed vertices upstream of a given vertex, in one command.
//!
//! Dependencies link blocks, but actions belong to instances. This module searches the graph for
//! the nearest changed block, and then picks its best matching instance for `tracer.rs` to follow.

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use itertools::Itertools;

use crate::model::redact::Safe;
use crate::model::{Address, Direction, FactKind, Facts, Graph, InstanceKey, Passage, VertexKind};

/// Bounds the search for dependencies, since one local can refer to thousands of blocks.
const MAX_SEARCHED: usize = 128;

type ChangedBlocks<'a> = IndexSet<&'a Address, foldhash::fast::RandomState>;
type Changed<'a> = HashMap<(&'a Address, Vec<InstanceKey<'a>>), Upstream>;
type Nearest<'a> = HashMap<&'a Address, &'a Address>;

pub(super) struct Sources<'a> {
    facts: &'a Facts,
    /// Built on first use, since many changes are explained without it.
    references: OnceLock<Graph<&'a Address>>,
    /// For a block and each prefix of its instance keys, the first changed instance and whether
    /// there are others.
    changed: OnceLock<Changed<'a>>,
    /// For each block, the nearest changed block that it depends on. The first map has only sources
    /// that differ between the runs, and is tried first.
    nearest: [Nearest<'a>; 2],
}

#[derive(Clone)]
pub(super) struct Upstream {
    pub vertex: Address,
    /// Other instances of the same block fit equally well.
    pub is_one_of: bool,
}

impl<'a> Sources<'a> {
    /// `differing` are the blocks in which another run differs from this one.
    pub(super) fn new(facts: &'a Facts, differing: &HashSet<Address>) -> Self {
        let graph = graph_with_modules(facts);
        let wanted = acted_on(facts).take_while(|_| !graph.is_empty());
        let blocks: ChangedBlocks<'_> = wanted.map(Address::block).dedup().collect();
        let spread = |must_differ: bool| {
            let sources = blocks
                .iter()
                .copied()
                .filter(|block| !must_differ || differing.contains(*block));
            nearest(&graph, sources.collect(), &blocks)
        };
        Sources {
            facts,
            references: OnceLock::new(),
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
    pub(super) fn dependencies(&self, vertex: &Address) -> impl Iterator<Item = &'a Address> {
        self.references
            .get_or_init(|| Graph::new(self.facts.edges().map(|(from, to, _)| (from, to))))
            .search([vertex.block()], Direction::Upstream, |block| {
                Passage::continue_if(block.kind() != VertexKind::Resource)
            })
            .map(|reached| reached.vertex)
            .take(MAX_SEARCHED)
    }
}

impl Upstream {
    pub(super) fn exactly(vertex: &Address) -> Upstream {
        Upstream {
            vertex: vertex.clone(),
            is_one_of: false,
        }
    }

    /// The instance's address, or its block's if other instances fit equally well.
    pub(super) fn name(&self) -> &Safe {
        if self.is_one_of {
            self.vertex.block().text()
        } else {
            self.vertex.text()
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

/// The references, and an edge from each data source to the modules that contain it, since it waits
/// for whatever they wait for.
fn graph_with_modules(facts: &Facts) -> Graph<&Address> {
    let references = || facts.edges().map(|(from, to, _)| (from, to));
    let waiting_modules: HashSet<_> = references()
        .map(|(from, _)| from)
        .filter(|from| from.kind() == VertexKind::Module)
        .collect();
    let to_modules = facts
        .instances()
        .filter(|vertex| vertex.kind() == VertexKind::Data)
        .map(Address::block)
        .flat_map(|data| {
            let modules = data.modules().filter_map(|it| waiting_modules.get(&it));
            modules.map(move |module| (data, *module))
        });
    Graph::new(references().chain(to_modules))
}

/// For each block, the closest of `sources` whose values can reach it. The search stops at a
/// managed resource or a changed block: those pass on only their own changes.
fn nearest<'a>(
    graph: &Graph<&'a Address>,
    mut sources: Vec<&'a Address>,
    changed: &ChangedBlocks<'_>,
) -> Nearest<'a> {
    sources.sort();
    graph
        .search(sources, Direction::Downstream, |block| {
            Passage::continue_if(block.kind() != VertexKind::Resource && !changed.contains(block))
        })
        .map(|reached| (reached.vertex, reached.start))
        .collect()
}

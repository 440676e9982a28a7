//! Finds the changed vertices upstream of a given vertex, in one command.
//!
//! A vertex is a node of Terraform's graph, such as a resource instance. Dependencies link blocks
//! (`a_b.c`), but actions belong to instances (`a_b.c[0]`). An instance is changed if the command
//! has an action for it, and so is its block. This module searches the graph for a changed block,
//! and then picks its best matching instance for `tracer.rs` to follow.
//!
//! "Differing" is not the same as "changed": a block differs if the two compared runs disagree
//! about it.

use std::sync::OnceLock;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use itertools::Itertools;

use super::traced_change::{MAX_EDITS, TracedChange};
use crate::model::redact::Safe;
use crate::model::{
    Address, Direction, FactKind, FactRef, Facts, Graph, InstanceKey, Passage, Reason, ReasonKind,
    VertexKind,
};

/// Bounds the search for dependencies, since one local can refer to thousands of blocks.
const MAX_SEARCHED: usize = 128;

/// For a block and each prefix of its instance keys, the first changed instance. The instance
/// `module.m["a"].x.y[0]` is found under the keys `[]`, `["a"]` and `["a", 0]`.
type ChangedInstances<'a> = HashMap<(&'a Address, Vec<InstanceKey<'a>>), Upstream>;

pub(super) struct Sources<'a> {
    facts: &'a Facts,
    /// Built on first use, like `instances`, since many changes are explained without the graph.
    references: OnceLock<Graph<&'a Address>>,
    instances: OnceLock<ChangedInstances<'a>>,
    /// For each block, the nearest changed block that it depends on.
    nearest: HashMap<&'a Address, &'a Address>,
    /// Like `nearest`, but only among the blocks in which the runs differ.
    nearest_differing: HashMap<&'a Address, &'a Address>,
    /// The input variables whose values differ in the other run.
    differing_variables: HashSet<Address>,
}

#[derive(Clone)]
pub(super) struct Upstream {
    pub vertex: Address,
    /// Other instances of the same block fit equally well.
    pub is_one_of: bool,
}

impl<'a> Sources<'a> {
    /// `differing` are the blocks and variables in which another run differs from this one.
    pub(super) fn new(facts: &'a Facts, differing: &HashSet<Address>) -> Self {
        let graph = graph_with_modules(facts);
        let mut changed = IndexSet::default();
        // Without edges nothing is upstream of anything, so save the work.
        if !graph.is_empty() {
            changed.extend(acted_on(facts).map(Address::block).dedup());
        }
        let changed_blocks = || changed.iter().copied();
        let differing_blocks = changed_blocks().filter(|block| differing.contains(*block));
        let variables = differing.iter().filter(|vertex| {
            vertex.kind() == VertexKind::Variable && facts.has(vertex, FactKind::Argument)
        });
        Sources {
            facts,
            references: OnceLock::new(),
            instances: OnceLock::new(),
            nearest: nearest(&graph, changed_blocks(), &changed),
            nearest_differing: nearest(&graph, differing_blocks, &changed),
            differing_variables: variables.cloned().collect(),
        }
    }

    /// The nearest changed instance that `vertex` depends on, preferring one in which the runs
    /// differ.
    pub(super) fn nearest(&self, vertex: &Address) -> Option<Upstream> {
        let differing = self.nearest_differing.get(vertex.block());
        let block = differing.or_else(|| self.nearest.get(vertex.block()))?;
        self.instance_for(block, vertex)
    }

    /// The changed vertex that `reasons` name, as `replace_triggered_by` does. `reasons` explain
    /// the change at `vertex`, and the `subject` of each is what it names. If only a block is
    /// named, its best matching instance is taken.
    pub(super) fn named_in(&self, reasons: &[Reason], vertex: &Address) -> Option<Upstream> {
        let named: Vec<_> = reasons
            .iter()
            .filter(|reason| matches!(reason.kind, ReasonKind::Upstream | ReasonKind::Requested))
            .map(|reason| Address::new(reason.subject.clone()))
            .collect();
        if let Some(instance) = named.iter().find(|it| self.facts.action(it).is_some()) {
            return Some(Upstream::exactly(instance));
        }
        named
            .iter()
            .find_map(|named| self.instance_for(named.block(), vertex))
    }

    /// The nearest input variable upstream of `vertex` that has another value in the other run.
    pub(super) fn differing_variable(&self, vertex: &Address) -> Option<Upstream> {
        if self.differing_variables.is_empty() {
            return None;
        }
        self.dependencies(vertex)
            .find(|block| self.differing_variables.contains(*block))
            .map(Upstream::exactly)
    }

    /// The dependency that a known edit (one whose new value the plan prints) comes from: a changed
    /// instance whose old and new values both appear in the edit, or a variable that the log names
    /// as a reason.
    pub(super) fn of_known_edit(&self, change: &TracedChange<'_>) -> Option<Upstream> {
        for block in self.dependencies(change.vertex) {
            if block.kind() == VertexKind::Variable {
                let reason = Reason::new(ReasonKind::Upstream, block.text());
                if change.reasons.contains(&reason) {
                    return Some(Upstream::exactly(block));
                }
            } else if let Some(source) = self.instance_for(block, change.vertex) {
                let edits = self.facts.of(&source.vertex, FactKind::Attribute);
                let flows = edits.take(MAX_EDITS).any(|(_, part)| {
                    change
                        .known
                        .iter()
                        .any(|(_, whole)| appears_in(part, *whole))
                });
                if flows {
                    return Some(source);
                }
            }
        }
        None
    }

    /// The changed instance of `block` that shares the most leading keys with `vertex`. For
    /// `module.m["a"].x.y`, that prefers an instance in `module.m["a"]`.
    fn instance_for(&self, block: &Address, vertex: &Address) -> Option<Upstream> {
        let instances = self.instances.get_or_init(|| changed_instances(self.facts));
        let keys: Vec<_> = vertex.keys().collect();
        (0..=keys.len())
            .rev()
            .find_map(|length| instances.get(&(block, keys[..length].to_vec())))
            .cloned()
    }

    /// The blocks that a vertex gets values from, nearest first. A managed resource is included,
    /// but the search does not go on past it.
    fn dependencies(&self, vertex: &Address) -> impl Iterator<Item = &'a Address> {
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

/// Whether the old value of `part` appears in the old value of `whole`, and likewise for the new
/// values.
fn appears_in(part: FactRef<'_>, whole: FactRef<'_>) -> bool {
    let values = [
        (part.value(), whole.value()),
        (part.before(), whole.before()),
    ];
    values.into_iter().all(|values| match values {
        (Some(part), Some(whole)) => part.stands_in(whole),
        _ => false,
    })
}

fn acted_on(facts: &Facts) -> impl Iterator<Item = &Address> {
    let actions = facts
        .table
        .of_kinds(FactKind::is_action)
        .filter(|(_, fact)| fact.action().is_some());
    actions.filter_map(|(key, _)| key.vertex).dedup()
}

fn changed_instances(facts: &Facts) -> ChangedInstances<'_> {
    let mut instances = ChangedInstances::default();
    for vertex in acted_on(facts) {
        let keys: Vec<_> = vertex.keys().collect();
        for length in 0..=keys.len() {
            let entry = instances.entry((vertex.block(), keys[..length].to_vec()));
            let first = entry.or_insert_with(|| Upstream::exactly(vertex));
            first.is_one_of |= first.vertex != *vertex;
        }
    }
    instances
}

/// The references, and an edge from each data source to the modules that contain it. A data source
/// waits for everything that those modules wait for, as with a module's `depends_on`.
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
/// managed resource or a changed block, because a dependent of such a block sees only the changes
/// of that block itself.
fn nearest<'a>(
    graph: &Graph<&'a Address>,
    sources: impl Iterator<Item = &'a Address>,
    changed: &IndexSet<&Address, RandomState>,
) -> HashMap<&'a Address, &'a Address> {
    let mut sources = Vec::from_iter(sources);
    sources.sort();
    graph
        .search(sources, Direction::Downstream, |block| {
            Passage::continue_if(block.kind() != VertexKind::Resource && !changed.contains(block))
        })
        .map(|reached| (reached.vertex, reached.start))
        .collect()
}

//! Looks up and compares the dependencies between blocks.
//!
//! Facts hold only direct references. This module follows them through variables, locals and
//! outputs, which only pass values on, so that moving a reference into a local is not a difference.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::facts::is_comparable;
use crate::model::{Address, Command, FactKind, FactRef, Facts, Pair, Side, VertexKind};

/// The direct references of each block. If 100 resources use a local that lists 100 others, that is
/// 200 edges and not 10,000.
pub(super) struct Edges<'a> {
    targets: HashMap<&'a Address, Vec<(&'a Address, FactRef<'a>)>>,
}

/// A dependency that only `side` has. `fact` is the direct reference of `from` that leads to `to`.
pub(super) struct EdgeChange<'a> {
    pub from: &'a Address,
    pub to: &'a Address,
    pub side: Side,
    pub fact: FactRef<'a>,
}

impl<'a> Edges<'a> {
    pub(super) fn new(facts: &'a Facts) -> Self {
        let mut targets: HashMap<_, Vec<_>> = HashMap::default();
        for (from, to, fact) in facts.edges().filter(|(.., fact)| !fact.varies()) {
            targets.entry(from).or_default().push((to, fact));
        }
        Edges { targets }
    }

    pub(super) fn direct(&self, block: &Address) -> &[(&'a Address, FactRef<'a>)] {
        self.targets.get(block).map_or(&[], Vec::as_slice)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    /// From each block to those that refer to it.
    pub(super) fn reversed(&self) -> HashMap<&'a Address, Vec<&'a Address>> {
        let mut dependents: HashMap<_, Vec<_>> = HashMap::default();
        for (from, targets) in &self.targets {
            targets
                .iter()
                .for_each(|(to, _)| dependents.entry(*to).or_default().push(*from));
        }
        dependents
    }

    /// The resources, data sources and modules that a block depends on.
    pub(super) fn resolved(&self, block: &Address) -> BTreeMap<&'a Address, FactRef<'a>> {
        let mut found = self.reached_from([block]);
        found.remove(block);
        found
    }

    /// Like [`Self::resolved`], for several blocks at once. The result can include some of
    /// `blocks`.
    pub(super) fn reached_from<'b>(
        &self,
        blocks: impl IntoIterator<Item = &'b Address>,
    ) -> BTreeMap<&'a Address, FactRef<'a>> {
        let (mut found, mut seen) = (BTreeMap::new(), HashSet::default());
        let mut pending: Vec<_> = blocks
            .into_iter()
            .flat_map(|block| self.direct(block))
            .copied()
            .collect();
        while let Some((target, fact)) = pending.pop() {
            if !target.kind().passes_on() {
                found.insert(target, fact);
            } else if seen.insert(target) {
                pending.extend(self.direct(target).iter().map(|(far, _)| (*far, fact)));
            }
        }
        found
    }
}

/// From each block to those that refer to it directly, in either run.
pub(super) fn dependents(pair: Pair<&Command>) -> HashMap<&Address, Vec<&Address>> {
    let mut dependents: HashMap<_, Vec<_>> = HashMap::default();
    for (from, to, _) in pair
        .both()
        .into_iter()
        .flat_map(|command| command.facts.edges())
    {
        dependents.entry(to).or_default().push(from);
    }
    dependents
}

pub(super) fn changes<'a>(pair: Pair<&'a Command>) -> Vec<EdgeChange<'a>> {
    let listed = pair.map(|command| {
        command
            .facts
            .edges()
            .map(|(from, to, fact)| (from, to, fact.varies()))
    });
    if listed.good.eq(listed.bad) {
        return Vec::new();
    }
    let edges = pair.map(|command| Edges::new(&command.facts));
    let varying = pair
        .both()
        .into_iter()
        .flat_map(|command| command.facts.edges())
        .filter(|(.., fact)| fact.varies());
    let varying: HashSet<_> = varying.map(|(from, to, _)| (from, to)).collect();
    let mut changes = Vec::new();
    for from in affected(pair, edges.as_ref())
        .into_iter()
        .filter(|block| !block.kind().passes_on() || block.is_root_output())
    {
        let resolved = edges.as_ref().map(|edges| edges.resolved(from));
        for side in Side::BOTH {
            let (own, others) = (
                resolved.as_ref().get(side),
                resolved.as_ref().get(side.other()),
            );
            for (&to, &fact) in own
                .iter()
                .filter(|(to, _)| !others.contains_key(*to) && !varying.contains(&(from, **to)))
            {
                // Each release represents modules differently in its graph, so an edge to or from
                // one is compared only if declarations can be.
                let is_about_module =
                    from.kind() == VertexKind::Module || to.kind() == VertexKind::Module;
                if is_comparable(
                    pair,
                    if is_about_module {
                        FactKind::Declared
                    } else {
                        FactKind::DependsOn
                    },
                ) {
                    changes.push(EdgeChange {
                        from,
                        to,
                        side,
                        fact,
                    });
                }
            }
        }
    }
    changes
}

/// The blocks whose direct references differ, and those that depend on them through variables,
/// locals and outputs. Only these need their indirect dependencies computed.
fn affected<'a>(pair: Pair<&'a Command>, edges: Pair<&Edges<'a>>) -> BTreeSet<&'a Address> {
    let targets = |edges: &Edges<'a>, block| {
        edges
            .direct(block)
            .iter()
            .map(|(target, _)| *target)
            .collect::<Vec<_>>()
    };
    let blocks = edges
        .good
        .targets
        .keys()
        .chain(edges.bad.targets.keys())
        .copied();
    let mut pending: Vec<_> = blocks
        .filter(|block| targets(edges.good, block) != targets(edges.bad, block))
        .collect();
    let (dependents, mut affected) = (
        std::cell::LazyCell::new(|| dependents(pair)),
        BTreeSet::new(),
    );
    while let Some(block) = pending.pop() {
        if affected.insert(block) && block.kind().passes_on() {
            pending.extend(dependents.get(block).into_iter().flatten());
        }
    }
    affected
}

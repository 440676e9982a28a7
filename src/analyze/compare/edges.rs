//! Finds the dependencies that only one of two commands has.
//!
//! References are followed through variables, locals and outputs, which only pass values on. So
//! moving a reference into a local is not a difference.
//!
//! The graph is made of blocks, which are addresses without instance keys. An edge goes `from` a
//! block `to` a block that it depends on.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::comparability::is_comparable;
use crate::model::{
    Address, Command, Direction, FactKind, FactRef, Pair, Passage, References, Side, VertexKind,
};

/// A dependency that only `side` has. `fact` is the direct reference of `from` that leads to `to`.
pub(super) struct EdgeChange<'a> {
    pub from: &'a Address,
    pub to: &'a Address,
    pub side: Side,
    pub fact: FactRef<'a>,
}

pub(super) fn changes<'a>(pair: Pair<&'a Command>) -> Vec<EdgeChange<'a>> {
    // Usually the direct references are equal, and no graph needs to be built.
    let direct = pair.map(|command| {
        let edges = command.facts.edges();
        edges.map(|(from, to, fact)| (from, to, fact.varies()))
    });
    if direct.good.eq(direct.bad) {
        return Vec::new();
    }
    let graphs = pair.map(|command| References::of(&command.facts));
    // The user can give several good runs. An edge varies if only some of them have it, and is then
    // noise.
    let varying: HashSet<_> = pair
        .both()
        .into_iter()
        .flat_map(|command| command.facts.edges())
        .filter(|(.., fact)| fact.varies())
        .map(|(from, to, _)| (from, to))
        .collect();
    let mut changes = Vec::new();
    for from in affected_blocks(graphs.as_ref()) {
        // A change in a variable, a local or a module output is reported at the blocks that use it.
        // Nothing uses a root output, so that is reported itself.
        if from.kind().passes_on() && !from.is_root_output() {
            continue;
        }
        // For each side, what `from` depends on once variables, locals and outputs are followed.
        let resolved = graphs
            .as_ref()
            .map(|graph| BTreeMap::from_iter(graph.resolved([from])));
        for side in Side::BOTH {
            let of_other_side = resolved.as_ref().get(side.other());
            for (&to, &fact) in resolved.as_ref().get(side) {
                if !of_other_side.contains_key(to)
                    && !varying.contains(&(from, to))
                    && is_edge_comparable(pair, from, to)
                {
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

/// Each release represents modules differently in its graph. So an edge to or from a module is
/// compared only if the logs agree on which modules a graph holds (`Declared` facts). That takes
/// two logs of the same minor release.
fn is_edge_comparable(pair: Pair<&Command>, from: &Address, to: &Address) -> bool {
    if from.kind() == VertexKind::Module || to.kind() == VertexKind::Module {
        is_comparable(pair, FactKind::Declared)
    } else {
        is_comparable(pair, FactKind::DependsOn)
    }
}

/// The blocks whose direct references differ, and those that depend on them through variables,
/// locals and outputs. Only these need their indirect dependencies computed.
fn affected_blocks<'a>(graphs: Pair<&References<'a>>) -> BTreeSet<&'a Address> {
    let references_differ = |block: &Address| {
        let targets = graphs.map(|graph| graph.neighbours(block, Direction::Upstream));
        targets.good.ne(targets.bad)
    };
    let blocks = graphs.good.vertices().chain(graphs.bad.vertices());
    let mut affected: BTreeSet<_> = blocks.filter(|block| references_differ(block)).collect();
    // Every other block has the same references in both graphs, so searching one is enough.
    let passing_on = affected
        .iter()
        .copied()
        .filter(|block| block.kind().passes_on());
    let dependents: Vec<_> = graphs
        .good
        .search(passing_on, Direction::Downstream, |block| {
            Passage::continue_if(block.kind().passes_on())
        })
        .map(|reached| reached.vertex)
        .collect();
    affected.extend(dependents);
    affected
}

//! Reduces the dependency graph to a few dozen boxes for the HTML report.
//!
//! It takes the vertices of a pair of commands, and gives boxes and the edges between them. Blocks
//! are grouped by module or resource type, more and more coarsely until the graph is small enough.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::Marks;
use crate::model::redact::Safe;
use crate::model::{Address, Cluster, Command, GraphNode, NodeStatus, Pair, References};

/// A graph with more boxes than this cannot be taken in at a glance, so it is folded further.
const MAX_NODES: usize = 40;

pub(super) fn fold(
    pair: Pair<&Command>,
    vertices: &[&Address],
    marks: &Marks<'_>,
) -> (Vec<GraphNode>, BTreeSet<(usize, usize)>) {
    let gravest = |members: &[Address]| {
        members
            .iter()
            .filter_map(|member| marks.standing(member))
            .min()
    };
    let mut blocks: IndexMap<&Address, Vec<Address>> = IndexMap::new();
    for &vertex in vertices
        .iter()
        .filter(|vertex| vertex.kind().has_provider() || marks.standing(vertex).is_some())
    {
        blocks
            .entry(vertex.block())
            .or_default()
            .push(vertex.clone());
    }
    let standings: Vec<_> = blocks
        .iter()
        .map(|(block, members)| (*block, gravest(members)))
        .collect();
    let causes = standings
        .iter()
        .filter(|(_, standing)| matches!(standing, Some(NodeStatus::Failed | NodeStatus::Cause)));
    let causes: HashSet<_> = causes.filter_map(|(block, _)| block.top_module()).collect();
    let clusters = |level| {
        let is_near_cause = |block: &Address| {
            block
                .top_module()
                .is_some_and(|module| causes.contains(&module))
        };
        standings
            .iter()
            .map(move |(block, standing)| cluster(block, *standing, is_near_cause(block), level))
    };
    let fits = |level: &usize| clusters(*level).collect::<HashSet<_>>().len() <= MAX_NODES;

    let (mut folded, mut places) = (IndexMap::<Cluster, Vec<Address>>::new(), HashMap::default());
    for ((block, members), cluster) in blocks
        .into_iter()
        .zip(clusters((0..4).find(fits).unwrap_or(4)))
    {
        let entry = folded.entry(cluster);
        places.insert(block, entry.index());
        entry.or_default().extend(members);
    }
    let mut joined = BTreeSet::new();
    for edges in pair.map(|command| References::of(&command.facts)).both() {
        for (from, members) in folded.values().enumerate() {
            let targets =
                edges.resolved(members.iter().map(Address::block).collect::<BTreeSet<_>>());
            joined.extend(
                targets
                    .filter_map(|(target, _)| Some((from, *places.get(target)?)))
                    .filter(|(from, to)| from != to),
            );
        }
    }
    let node = |(cluster, members): (Cluster, Vec<Address>)| {
        let standing = gravest(&members);
        let marked = members
            .iter()
            .filter(|member| marks.standing(member) == standing)
            .count();
        GraphNode {
            cluster,
            standing,
            marked,
            members,
        }
    };
    (folded.into_iter().map(node).collect(), joined)
}

/// The box that a block goes in. `level` runs from 0 (a box for each block) to 4 (a box for each
/// `NodeStatus`). Blocks with findings keep their own box the longest.
fn cluster(
    block: &Address,
    standing: Option<NodeStatus>,
    is_near_cause: bool,
    level: usize,
) -> Cluster {
    let coarse = |standing| match (block.top_module(), block.resource_type()) {
        (Some(module), _) => Cluster::Named(module, standing),
        (None, Some(name)) => Cluster::Type(block.text().slice(0..name.len()), standing),
        (None, None) => Cluster::Type(Safe::fixed("output"), standing),
    };
    match (level, standing) {
        (0, _) | (..=3, Some(NodeStatus::Failed | NodeStatus::Cause)) | (..=2, Some(_)) => {
            Cluster::Named(block.clone(), None)
        }
        (..=2, None) if is_near_cause => Cluster::Named(block.clone(), None),
        (1, None) => Cluster::Named(block.top_module().unwrap_or_else(|| block.clone()), None),
        (2, None) if block.top_module().is_some() => Cluster::OtherModules,
        (2, None) | (3, Some(_)) => coarse(standing),
        _ => Cluster::All(standing),
    }
}

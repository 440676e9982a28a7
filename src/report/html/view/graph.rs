//! Reduces the dependency graph of one Terraform command to a few dozen boxes.
//!
//! A block is a `resource`, `data` or other block of the configuration, with all its instances.
//! Blocks are grouped by module or resource type, more and more coarsely until the graph is small
//! enough. Blocks with findings are the last to lose a box of their own.
//!
//! A box's members are the vertices (graph nodes, such as instances) that it stands for. A vertex's
//! panel is the part of the page that shows its findings and log lines. A cause is a finding that
//! the report blames, and `NodeStatus::Same` is the status of a vertex without findings. A mere
//! note does not count as a finding here.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::CommandSource;
use super::layout::{self, Drawing};
use super::status::NodeStatus;
use crate::model::{Address, Graph, References, VertexKind};

/// A graph with more boxes than this cannot be taken in at a glance, so it is grouped further.
const MAX_BOXES: usize = 40;

pub(crate) struct NodeBox {
    pub name: String,
    /// Whether `name` is the address of a block or an instance, so that its label can be split at
    /// the last dot.
    pub is_block: bool,
    /// The most serious status among its members.
    pub status: NodeStatus,
    /// `1 of 110 failed`
    pub tally: String,
    /// The id of the panel that a click opens. It is the member's own panel if the box has only one
    /// member. Otherwise it is a panel that lists the members.
    pub id: String,
    /// Whether `id` names a panel that lists the members.
    pub has_list_panel: bool,
    /// The members that have a panel.
    pub members: Vec<BoxMember>,
    /// How many members have no panel.
    pub unlisted: usize,
}

pub(crate) struct BoxMember {
    pub address: Address,
    pub panel_id: String,
    pub status: NodeStatus,
}

struct GraphBlock<'a> {
    address: &'a Address,
    instances: Vec<&'a Address>,
    status: NodeStatus,
    /// Whether a cause is in the same top-level module.
    is_near_cause: bool,
}

/// What a box stands for. Blocks with equal clusters share a box.
#[derive(PartialEq, Eq, Hash)]
enum Cluster<'a> {
    Block(&'a Address),
    /// The blocks of a top-level module that have this status.
    Module(Address, NodeStatus),
    /// The root module's resources of one type, or its outputs, that have this status.
    Type(&'a str, NodeStatus),
    OtherModules,
    Status(NodeStatus),
}

/// How coarsely blocks are grouped.
#[derive(Clone, Copy)]
enum Grouping {
    /// Each block has a box.
    Blocks,
    /// Each top-level module without a cause has one box for its blocks without findings. Every
    /// other block has a box of its own.
    Modules,
    /// All modules without a cause share one box for their blocks without findings. The root
    /// module's blocks without findings have one box for each type. Every other block has a box of
    /// its own.
    Types,
    /// Only causes have a box each. Other blocks with findings are grouped by module or type, and
    /// all the rest share a box.
    Causes,
    /// Each status has a box.
    Statuses,
}

pub(super) fn draw(source: &CommandSource<'_>, vertices: &[&Address]) -> Drawing {
    let blocks = blocks(source, vertices);
    let grouping = finest_grouping_that_fits(&blocks);
    let mut clusters: IndexMap<Cluster<'_>, Vec<&GraphBlock<'_>>> = IndexMap::new();
    for block in &blocks {
        let cluster = cluster(block, grouping);
        clusters.entry(cluster).or_default().push(block);
    }
    let boxes = clusters
        .iter()
        .enumerate()
        .map(|(index, (cluster, blocks))| node_box(source, index, cluster, blocks));
    layout::draw(boxes.collect(), &edges(source, &clusters))
}

/// The blocks to draw: all resources and data sources, and anything else that has a finding.
fn blocks<'a>(source: &CommandSource<'_>, vertices: &[&'a Address]) -> Vec<GraphBlock<'a>> {
    let mut by_address: IndexMap<&Address, GraphBlock<'a>> = IndexMap::new();
    for &vertex in vertices {
        let status = source.findings.status(vertex);
        let is_resource_or_data = vertex.kind().has_provider();
        if status.is_same() && !is_resource_or_data {
            continue;
        }
        let block = by_address.entry(vertex.block()).or_insert(GraphBlock {
            address: vertex.block(),
            instances: Vec::new(),
            status,
            is_near_cause: false,
        });
        block.instances.push(vertex);
        block.status = NodeStatus::most_serious([block.status, status].into_iter());
    }
    let mut blocks: Vec<_> = by_address.into_values().collect();
    let causes = blocks.iter().filter(|block| block.status.is_cause());
    let modules_with_cause: HashSet<_> = causes.filter_map(|it| it.address.top_module()).collect();
    for block in &mut blocks {
        let module = block.address.top_module();
        block.is_near_cause = module.is_some_and(|module| modules_with_cause.contains(&module));
    }
    blocks
}

fn finest_grouping_that_fits(blocks: &[GraphBlock<'_>]) -> Grouping {
    for grouping in [
        Grouping::Blocks,
        Grouping::Modules,
        Grouping::Types,
        Grouping::Causes,
    ] {
        let clusters: HashSet<_> = blocks.iter().map(|it| cluster(it, grouping)).collect();
        if clusters.len() <= MAX_BOXES {
            return grouping;
        }
    }
    Grouping::Statuses
}

fn cluster<'a>(block: &GraphBlock<'a>, grouping: Grouping) -> Cluster<'a> {
    let address = block.address;
    let status = block.status;
    // The cluster to use if this block is not grouped. A module call is a vertex too, and is drawn
    // if it has a finding. The call gets the same cluster as the module's blocks without findings,
    // so that they share one box.
    let ungrouped = match address.kind() {
        VertexKind::Module => Cluster::Module(address.clone(), NodeStatus::Same),
        _ => Cluster::Block(address),
    };
    // A vertex that has no resource type is grouped with the outputs.
    let by_type = || Cluster::Type(address.resource_type().unwrap_or("output"), status);
    let is_of_interest = !status.is_same() || block.is_near_cause;
    match grouping {
        Grouping::Blocks => ungrouped,
        Grouping::Modules | Grouping::Types if is_of_interest => ungrouped,
        Grouping::Modules => match address.top_module() {
            Some(module) => Cluster::Module(module, status),
            None => ungrouped,
        },
        Grouping::Types => match address.top_module() {
            Some(_) => Cluster::OtherModules,
            None => by_type(),
        },
        Grouping::Causes if status.is_cause() => ungrouped,
        Grouping::Causes if status.is_same() => Cluster::Status(status),
        Grouping::Causes => match address.top_module() {
            Some(module) => Cluster::Module(module, status),
            None => by_type(),
        },
        Grouping::Statuses => Cluster::Status(status),
    }
}

/// The dependencies between the boxes in either run. A box is named by its index in `clusters`.
fn edges(
    source: &CommandSource<'_>,
    clusters: &IndexMap<Cluster<'_>, Vec<&GraphBlock<'_>>>,
) -> Graph<usize> {
    let mut box_of_block = HashMap::default();
    for (index, blocks) in clusters.values().enumerate() {
        box_of_block.extend(blocks.iter().map(|block| (block.address, index)));
    }
    let mut edges = BTreeSet::new();
    for command in source.pair.sides.both() {
        let references = References::of(&command.facts);
        for (from, blocks) in clusters.values().enumerate() {
            for (target, _) in references.resolved(blocks.iter().map(|block| block.address)) {
                if let Some(&to) = box_of_block.get(target)
                    && to != from
                {
                    edges.insert((from, to));
                }
            }
        }
    }
    Graph::new(edges)
}

fn node_box(
    source: &CommandSource<'_>,
    index: usize,
    cluster: &Cluster<'_>,
    blocks: &[&GraphBlock<'_>],
) -> NodeBox {
    let status = NodeStatus::most_serious(blocks.iter().map(|block| block.status));
    let instances = blocks.iter().flat_map(|block| &block.instances);
    let instances: Vec<&Address> = instances.copied().collect();
    let mut members = Vec::new();
    for &address in &instances {
        if let Some(panel_id) = source.panel_ids.get(address) {
            members.push(BoxMember {
                address: address.clone(),
                panel_id: panel_id.clone(),
                status: source.findings.status(address),
            });
        }
    }
    let mut node = NodeBox {
        name: cluster.name(),
        is_block: matches!(cluster, Cluster::Block(_)),
        status,
        tally: String::new(),
        id: format!("group-{}-{index}", source.pair.index),
        has_list_panel: true,
        unlisted: instances.len() - members.len(),
        members,
    };
    if let [only] = instances[..] {
        node.name = only.to_string();
        node.is_block = true;
        if let Some(panel_id) = source.panel_ids.get(only) {
            node.id = panel_id.clone();
            node.has_list_panel = false;
        }
    } else {
        node.tally = tally(source, &instances, status);
    }
    node
}

/// How many of a box's instances have the same `status` as the box.
fn tally(source: &CommandSource<'_>, instances: &[&Address], status: NodeStatus) -> String {
    let total = instances.len();
    let statuses = instances.iter().map(|it| source.findings.status(it));
    let with_status = statuses.filter(|it| *it == status).count();
    match status {
        NodeStatus::Same => format!("{total} instances"),
        NodeStatus::Cause => format!("the cause is in {with_status} of {total}"),
        _ => format!("{with_status} of {total} {}", status.mark().word),
    }
}

impl Cluster<'_> {
    fn name(&self) -> String {
        match self {
            Cluster::Block(block) => block.to_string(),
            Cluster::Module(module, _) => module.to_string(),
            Cluster::Type(name, _) => format!("{name}.*"),
            Cluster::OtherModules => "other modules".to_owned(),
            Cluster::Status(status) => status.mark().word.to_owned(),
        }
    }
}

//! The data that the HTML report lets its reader browse.
//!
//! For each command it holds the dependency graph with related blocks folded into one node, the
//! timelines of both runs, and each vertex's steps and API calls. The page is limited in size, so
//! several types also record how much was left out.

use std::collections::BTreeSet;

use super::{Address, Exchange, Fields, Finding, Pair, Row, Span, Walk};
use crate::model::redact::Safe;

#[derive(Default)]
pub(crate) struct Exploration {
    /// The command that the report is about comes first.
    pub commands: Vec<CommandView>,
    pub left_out: usize,
}

pub(crate) struct CommandView {
    /// Which pair of commands this is, as in [`Finding::pair`].
    pub pair: usize,
    /// The number of the bad run's command.
    pub number: usize,
    pub nodes: Vec<GraphNode>,
    /// Pairs of indexes into `nodes`: a node, and one that it depends on.
    pub edges: BTreeSet<(usize, usize)>,
    pub timelines: Pair<Vec<Bar>>,
    /// Vertices with findings come first.
    pub vertices: Vec<VertexView>,
    pub unlisted: usize,
}

/// A vertex's status according to the findings. The most serious comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum NodeStatus {
    Failed,
    Cause,
    Changed,
    Consequence,
    NotReached,
}

pub(crate) struct GraphNode {
    pub cluster: Cluster,
    /// The most serious status among the node's members.
    pub standing: Option<NodeStatus>,
    /// How many members have that status.
    pub marked: usize,
    pub members: Vec<Address>,
}

/// What a node of the folded graph stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Cluster {
    /// A block or a module. With a status, only those blocks in it that have that status.
    Named(Address, Option<NodeStatus>),
    /// The root module's resources of one type, or its outputs.
    Type(Safe, Option<NodeStatus>),
    OtherModules,
    All(Option<NodeStatus>),
}

pub(crate) struct Bar {
    pub span: Span,
    pub standing: Option<NodeStatus>,
    pub is_on_critical_path: bool,
}

pub(crate) struct VertexView {
    pub address: Address,
    pub standing: Option<NodeStatus>,
    pub findings: Vec<Finding>,
    pub walks: Vec<WalkView>,
    pub calls: Pair<Vec<CallView>>,
    /// Some of its findings, steps or calls were left out to keep the page small.
    pub is_cut: bool,
}

pub(crate) struct WalkView {
    pub walk: Walk,
    /// The steps before `rows`, for which the page has room only as plain text.
    pub earlier: Vec<Row>,
    pub rows: Vec<Row>,
}

pub(crate) struct CallView {
    pub exchange: Exchange,
    pub request: SomeFields,
    pub response: SomeFields,
}

pub(crate) struct SomeFields {
    pub shown: Fields,
    pub left_out: usize,
}

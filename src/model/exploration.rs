//! Everything that a page lets its reader browse: for each command the folded graph, the timelines, and each vertex's steps and calls.

use std::collections::BTreeSet;

use super::{Address, Exchange, Fields, Finding, Pair, Row, Span, Walk};
use crate::redact::Safe;

#[derive(Default)]
pub(crate) struct Exploration {
    /// The one that the report is about comes first.
    pub commands: Vec<CommandView>,
    pub left_out: usize,
}

pub(crate) struct CommandView {
    /// As a finding in it has.
    pub pair: usize,
    /// Of the bad run's command.
    pub number: usize,
    pub nodes: Vec<Node>,
    /// From a node to one that it depends on.
    pub edges: BTreeSet<(usize, usize)>,
    pub timelines: Pair<Vec<Stretch>>,
    /// Those with findings first.
    pub vertices: Vec<VertexView>,
    pub unlisted: usize,
}

/// What the findings make of a vertex, gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Standing {
    Failed,
    Cause,
    Changed,
    Consequence,
    NotReached,
}

pub(crate) struct Node {
    pub cluster: Cluster,
    /// The gravest among its members.
    pub standing: Option<Standing>,
    /// How many members have that standing.
    pub marked: usize,
    pub members: Vec<Address>,
}

/// What a node of the folded graph stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Cluster {
    /// A block or a module, perhaps only the blocks in it that have this standing.
    Named(Address, Option<Standing>),
    /// The root module's resources of one type, or its outputs.
    Type(Safe, Option<Standing>),
    OtherModules,
    All(Option<Standing>),
}

pub(crate) struct Stretch {
    pub span: Span,
    pub standing: Option<Standing>,
    pub is_on_critical_path: bool,
}

pub(crate) struct VertexView {
    pub address: Address,
    pub standing: Option<Standing>,
    pub findings: Vec<Finding>,
    pub walks: Vec<WalkView>,
    pub calls: Pair<Vec<CallView>>,
    /// There was no room for all of its findings, steps or calls.
    pub is_cut: bool,
}

pub(crate) struct WalkView {
    pub walk: Walk,
    /// Steps for which there is room only as plain text.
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

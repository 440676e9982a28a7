//! Everything that a page lets its reader browse: the folded graph, the timelines, and each vertex's steps and calls.

use std::collections::BTreeSet;

use super::{Address, Exchange, Fields, Pair, Role, Row, Span, Walk};
use crate::redact::Safe;

#[derive(Default)]
pub(crate) struct Exploration {
    pub nodes: Vec<Node>,
    /// From a node to one that it depends on.
    pub edges: BTreeSet<(usize, usize)>,
    pub timelines: Pair<Vec<(Span, Option<Role>)>>,
    /// Those with findings first.
    pub vertices: Vec<VertexView>,
    pub unlisted: usize,
}

pub(crate) struct Node {
    pub cluster: Cluster,
    pub instances: usize,
    pub role: Option<Role>,
    /// The vertex in it that matters most.
    pub vertex: Address,
}

/// What a node of the folded graph stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Cluster {
    /// A block or a module, perhaps only what has this role in it.
    Named(Address, Option<Role>),
    /// The root module's resources of one type, or its outputs.
    Type(Safe, Option<Role>),
    OtherModules,
    All(Option<Role>),
}

pub(crate) struct VertexView {
    pub address: Address,
    pub role: Option<Role>,
    /// Indexes into the findings.
    pub findings: Vec<usize>,
    pub walks: Vec<(Walk, Vec<Row>)>,
    pub calls: Pair<Vec<CallView>>,
    pub is_cut: bool,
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

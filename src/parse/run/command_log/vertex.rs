//! What a `CommandLog` keeps about one vertex: its visits, actions, ids, attributes and references.
//!
//! A vertex is an object in Terraform's graph, such as a resource instance, and a walk is one pass
//! over that graph. A block is a vertex whose address has no instance keys, such as `a_b.c` for
//! `a_b.c[0]`.

use smallvec::SmallVec;
use thin_vec::ThinVec;

use super::{LoggedStep, TextId, VertexId, Vertices};
use crate::model::{Action, Layout, LineNumber, Omitted, Walk};
use crate::parse::run::attributes::{AttributeList, Listed};
use crate::parse::run::value_pool::ValuePool;
use crate::parse::terraform::PlanSource;

#[derive(Clone, Default)]
pub(crate) struct Vertex {
    /// The kind of vertex, and where the parts of its address are.
    pub layout: Layout,
    /// The block that this vertex is an instance of. A vertex with no keys has its own `VertexId`
    /// here.
    pub block: VertexId,
    pub visits: ThinVec<Visit>,
    /// The vertex only groups instances, which are vertices of their own. Either it or a module
    /// around it has `count` or `for_each`.
    pub is_parent: bool,
    /// The apply graph has a node for this resource instance. Set only in a log without TRACE's
    /// `starting visit` records.
    pub is_to_be_applied: bool,
    pub planned: Option<PlannedAction>,
    /// The changes that the apply began, with their lines. The action is `None` where the log says
    /// that the instance was changed but not how.
    pub applied: SmallVec<[(Option<Action>, LineNumber); 2]>,
    pub attribute_list: AttributeList,
    /// The id of the real object, such as `vpc-0a1b`, before the command, and the line that gives
    /// it.
    pub old_id: Option<(TextId, LineNumber)>,
    /// Like `old_id`, for the id that the command created or read.
    pub new_id: Option<(TextId, LineNumber)>,
    /// On a block: the blocks that it refers to, and where that is first logged.
    pub references: ThinVec<(VertexId, LineNumber)>,
}

/// What a vertex did in one walk.
#[derive(Clone, Default)]
pub(crate) struct Visit {
    pub walk: Walk,
    pub line: LineNumber,
    /// The line at which its work began, after any wait for a `-parallelism` slot.
    pub busy_since: Option<LineNumber>,
    pub end_line: Option<LineNumber>,
    /// How many of its `starting visit` records, or evaluations in old releases, have no end yet.
    /// They nest because a block and its only instance share an address.
    pub depth: u32,
    /// A read or a change has begun, and no line has said that it ended.
    pub is_busy: bool,
    /// A TRACE record says that the visit, or an evaluation in it, began.
    pub was_entered: bool,
    pub result: VisitResult,
    /// The vertex's log lines in this walk that are kept for reports to quote. Most visits have
    /// two, such as `Creating...` and `Creation complete`.
    pub steps: SmallVec<[LoggedStep; 2]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum VisitResult {
    #[default]
    Normal,
    Skipped,
    Failed,
    Panicked,
}

#[derive(Clone, Copy)]
pub(crate) struct PlannedAction {
    pub action: Action,
    pub source: PlanSource,
    pub line: LineNumber,
}

/// A vertex, together with the pool that holds its ids and attributes. This lets the same code read
/// a vertex from a `CommandLog` or from a `LogEvidence`. A `LogEvidence` is the part of a
/// `CommandLog` that is kept for reports.
#[derive(Clone, Copy)]
pub(in crate::parse::run) struct VertexView<'a> {
    pub address: &'a str,
    vertex: &'a Vertex,
    values: &'a ValuePool,
}

impl<'a> VertexView<'a> {
    pub(in crate::parse::run) fn new(
        id: VertexId,
        vertices: &'a Vertices,
        values: &'a ValuePool,
    ) -> Option<Self> {
        let (address, vertex) = vertices.get_index(id)?;
        Some(VertexView {
            address,
            vertex,
            values,
        })
    }

    /// Its old id and its new id, where the log gives them.
    pub(in crate::parse::run) fn ids(self) -> impl Iterator<Item = &'a str> {
        let ids = self.vertex.old_id.into_iter().chain(self.vertex.new_id);
        ids.map(|(id, _)| self.values.text(id))
    }

    /// The text that a step of this vertex has left out.
    pub(in crate::parse::run) fn omitted_text(self, omitted: Omitted) -> Option<&'a str> {
        let (id, _) = match omitted {
            Omitted::Address => return Some(self.address),
            Omitted::OldId => self.vertex.old_id?,
            Omitted::NewId => self.vertex.new_id?,
        };
        Some(self.values.text(id))
    }

    /// The attributes that the log lists for the vertex.
    pub(in crate::parse::run) fn listed(self) -> impl Iterator<Item = Listed<'a>> {
        self.vertex.attribute_list.iter(self.values)
    }
}

impl Vertex {
    pub(crate) fn has_id(&self) -> bool {
        self.old_id.or(self.new_id).is_some()
    }

    /// Whether the log gives it an id or an action, which only an instance can have.
    pub(super) fn has_object(&self) -> bool {
        self.has_id() || self.planned.is_some() || !self.applied.is_empty()
    }

    pub(crate) fn planned_action(&self) -> Option<Action> {
        self.planned.map(|planned| planned.action)
    }

    /// The line of its planned action, or else of its visit in the plan, or else of any visit.
    pub(crate) fn planning_line(&self) -> Option<LineNumber> {
        let mut visits = self.visits.iter();
        let planning = visits.find(|visit| visit.walk.phase() == Walk::Plan);
        let visited = planning.or(self.visits.first()).map(|visit| visit.line);
        self.planned.map(|planned| planned.line).or(visited)
    }

    /// The action that was planned for it, then those that were applied.
    pub(crate) fn actions(&self) -> impl Iterator<Item = Action> {
        let applied = self.applied.iter().filter_map(|(action, _)| *action);
        self.planned_action().into_iter().chain(applied)
    }

    /// The blocks that it refers to.
    pub(crate) fn targets(&self) -> impl Iterator<Item = VertexId> + Clone {
        self.references.iter().map(|(target, _)| *target)
    }

    pub(crate) fn visit(&self, walk: Walk) -> Option<&Visit> {
        self.visits.iter().rfind(|visit| visit.walk == walk)
    }
}

impl Visit {
    /// Notes that the real work starts. Until now the vertex was waiting for a `-parallelism` slot.
    pub(in crate::parse::run) fn start_work(&mut self, line: LineNumber) {
        self.busy_since.get_or_insert(line);
        self.is_busy = true;
    }

    /// Whether the visit or its work has begun and not ended.
    pub(crate) fn is_in_flight(&self) -> bool {
        self.depth > 0 || self.is_busy
    }

    /// Whether the vertex was running at `line`: from the start of its work, or else of its visit,
    /// to the end. A visit that is still in flight, or has no logged end, covers all later lines.
    pub(crate) fn covers(&self, line: LineNumber) -> bool {
        self.busy_since.unwrap_or(self.line) <= line
            && (self.is_in_flight() || self.end_line.is_none_or(|end| line <= end))
    }
}

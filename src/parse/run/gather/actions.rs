//! Gathers the facts about actions: what a command planned and applied for each instance and for
//! its deposed objects.
//!
//! It also gives the plan's totals, and a digest of the id of each object that is to be destroyed.
//!
//! A fact is something that the command did, in a form that can be compared between logs. A vertex
//! is an object in Terraform's graph, such as a resource instance. A fact's `Subject` tells it from
//! others of its kind at the same vertex, and is `Itself` where there can be only one.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::Gatherer;
use crate::model::{
    Action, Address, Content, Fact, FactKind, Path, ReasonKind, Subject, Totals, Value, VertexKind,
    Walk,
};
use crate::parse::run::command_log::{PlannedAction, Vertex, VertexId};
use crate::parse::terraform::{Milestone, PlanSource, ValueSource};

impl Gatherer<'_> {
    pub(super) fn actions(&mut self, id: VertexId, vertex: &Vertex) {
        self.planned_action(id, vertex);
        self.deposed_objects(id, vertex);
        if can_change(vertex) {
            self.applied_action(id, vertex);
        }
    }

    fn planned_action(&mut self, id: VertexId, vertex: &Vertex) {
        if let Some(PlannedAction {
            action,
            source,
            line,
        }) = vertex.planned
            && action != Action::Nothing
        {
            // `-json` messages and the plans of 0.11 and earlier do not say whether a replacement
            // creates or destroys first.
            let omits_order = source == PlanSource::Shown
                && (self.log.has(Milestone::MachineUi)
                    || vertex.attribute_list.has(ValueSource::FlatPlan));
            let action = if action.replaces() && omits_order {
                Action::ReplaceInEitherOrder
            } else {
                action
            };
            // A data source counts only if its read is deferred to the apply. Releases differ in
            // what they record for a data source that is read or dropped during the plan.
            if can_change(vertex)
                || (action == Action::Read && self.is_read_deferred(vertex, source))
            {
                self.add(
                    id,
                    FactKind::Planned,
                    Subject::Itself,
                    Fact::new(Content::Action(action), Walk::Plan, Some(line)),
                );
            }
        }
    }

    fn applied_action(&mut self, id: VertexId, vertex: &Vertex) {
        let Some((first, line)) = vertex.applied.first() else {
            return;
        };
        let action = match vertex.applied[..] {
            [(Some(Action::Delete), _), (Some(Action::Create), _)] => Some(Action::Replace),
            [(Some(Action::Create), _), (Some(Action::Delete), _)] => {
                Some(Action::ReplaceCreateFirst)
            }
            // The delete is of a deposed object, and `deposed_objects` reports it.
            [(Some(Action::Delete), _), (Some(Action::Update), _)] => Some(Action::Update),
            _ => *first,
        };
        // The log may say that the instance was changed, but not how. `Uncertain` never counts as a
        // difference.
        let content = action.map_or(Content::Value(Value::Uncertain), Content::Action);
        self.add(
            id,
            FactKind::Applied,
            Subject::Itself,
            Fact::new(content, self.apply_walk(), Some(*line)),
        );
    }

    /// Whether a data source's read is deferred to the apply. Terraform 0.13 also lists reads that
    /// it has already done, so in the log of an old release a `Listed` read counts only if the
    /// apply began work on it.
    fn is_read_deferred(&self, vertex: &Vertex, source: PlanSource) -> bool {
        match source {
            // The plan walk logs every read, deferred or not.
            PlanSource::Recorded => false,
            PlanSource::Shown => true,
            // The read is listed as the apply graph is built.
            PlanSource::Listed => {
                !self.log.tally.has_old_header
                    || vertex
                        .visit(Walk::Apply)
                        .is_some_and(|visit| visit.busy_since.is_some())
            }
        }
    }

    /// Adds a fact for each deposed object of an instance. Deposed keys are random, so the objects
    /// are sorted by action and numbered.
    fn deposed_objects(&mut self, id: VertexId, vertex: &Vertex) {
        let mut actions: Vec<_> = self.log.deposed_of(id).collect();
        // If the log has no plan, the only sign of a deposed object is that one instance is both
        // updated and deleted.
        let applied = |wanted| {
            vertex
                .applied
                .iter()
                .find(|(action, _)| *action == Some(wanted))
        };
        if let Some((_, line)) = applied(Action::Delete)
            && applied(Action::Update).is_some()
            && actions.is_empty()
        {
            actions.push((Action::Delete, *line));
        }
        actions.sort();
        // If the instance itself does not change, the deposed object is left from an earlier
        // replacement that failed. The reason `Tainted` covers such a leftover as well as a tainted
        // instance.
        if !actions.is_empty()
            && vertex
                .planned_action()
                .is_none_or(|action| action == Action::Nothing)
        {
            self.reason(Some(id), ReasonKind::Tainted, self.log.address(id));
        }
        for (index, (action, line)) in actions.into_iter().enumerate() {
            let path = self.masked_path(Path::default().index(index).as_str());
            let fact = Fact::new(Content::Action(action), Walk::Plan, Some(line));
            self.add(id, FactKind::Deposed, Subject::Path(path), fact);
        }
    }

    /// The totals of the `Plan:` line, or `None` if they are missing or do not count the same
    /// changes as the facts.
    pub(super) fn totals(&self) -> Option<Totals> {
        let log = self.log;
        // A test prints a plan for each `run` block. Releases up to 0.11, whose plans are flat
        // lists of attributes, count data sources too.
        let is_flat = |vertex: &Vertex| vertex.attribute_list.has(ValueSource::FlatPlan);
        if log.is_test() || log.vertices.values().any(is_flat) {
            return None;
        }
        match log.tally.totals.get(&Walk::Plan) {
            Some((totals, _)) => Some(*totals),
            None if log.has(Milestone::NoChanges) => Some(Totals::default()),
            None => None,
        }
    }

    /// A digest of the id of each object that is to be replaced or deleted.
    pub(super) fn doomed_objects(&self) -> foldhash::HashMap<Address, u64> {
        let is_destroy = |action: Action| action == Action::Delete || action.replaces();
        let mut objects = foldhash::HashMap::default();
        // `leaves` skips the blocks that only group instances.
        for (id, _, vertex) in self.log.leaves() {
            if vertex.actions().any(is_destroy)
                && let Some((old_id, _)) = self.log.old_id(vertex)
            {
                objects.insert(
                    self.addresses[id].clone(),
                    FixedState::default().hash_one(old_id),
                );
            }
        }
        objects
    }
}

/// Whether an apply can act on the vertex, unlike on a data source, an output or a variable.
/// `Other` includes `action` blocks, which an apply invokes.
fn can_change(vertex: &Vertex) -> bool {
    matches!(vertex.layout.kind, VertexKind::Resource | VertexKind::Other)
}

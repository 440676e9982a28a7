//! Stores what the log says about a single vertex: its ids, its references, and its planned and
//! applied actions and attributes.
//!
//! Log records and terminal output can report the same thing, in either order, so these methods
//! also merge the repeats.
//!
//! A vertex is an object in Terraform's graph, such as a resource instance, and a walk is one pass
//! over that graph. A block is a vertex whose address has no instance keys, such as `a_b.c` for
//! `a_b.c[0]`. `tally.visits` counts the `starting visit` records, which only TRACE has.

use super::Builder;
use super::names::Resolved;
use crate::model::{Action, LineNumber, VertexKind, Walk};
use crate::parse::run::command_log::{PlannedAction, VertexId, Wait};
use crate::parse::terraform::addresses::{self, NodeRole};
use crate::parse::terraform::{Attribute, Milestone, PlanSource, ValueSource};

/// Terraform names a deposed object by eight hexadecimal digits.
const DEPOSED_KEY_LEN: usize = 8;

impl Builder {
    /// Notes a record that says that `waiter` is waiting for `awaited`.
    pub(super) fn waiting(&mut self, waiter: &str, awaited: &str) {
        let log = &mut self.unpaired.log;
        if let Some(waiter) = self.names.resolve(waiter, log).vertex() {
            log.waits.insert(waiter, Wait::Waiting);
        }
        if let Some(awaited) = self.names.resolve(awaited, log).vertex() {
            log.waits.entry(awaited).or_insert(Wait::OnlyAwaited);
        }
    }

    /// Stores an applied action once, although up to three lines announce it, in any order.
    /// `action` is `None` for a line that does not name the action. A stored `None` is replaced
    /// when a later line names the action.
    pub(super) fn applied(&mut self, line: LineNumber, vertex: VertexId, action: Option<Action>) {
        let applied = &mut self.unpaired.log.vertices[vertex].applied;
        let is_repeat = applied
            .iter()
            .any(|(earlier, _)| action.is_none() || *earlier == action);
        if is_repeat {
            return;
        }
        applied.retain(|(earlier, _)| earlier.is_some());
        applied.push((action, line));
    }

    /// Stores the first id that the log gives an instance. The id from before the command and the
    /// id from after it (`is_new`) are kept apart.
    pub(super) fn id(&mut self, line: LineNumber, name: &str, id: &str, is_new: bool) {
        let log = &mut self.unpaired.log;
        let Resolved::Vertex {
            id: vertex, role, ..
        } = self.names.resolve(name, log)
        else {
            return;
        };
        // A deposed object is refreshed under its instance's address, and has another id.
        if role == NodeRole::Deposed && log.last_walk().phase() == Walk::Plan {
            return;
        }
        let vertex = &mut log.vertices[vertex];
        let slot = if is_new {
            &mut vertex.new_id
        } else {
            &mut vertex.old_id
        };
        slot.get_or_insert_with(|| (log.values.intern(id), line));
    }

    /// Stores a record such as `ReferenceTransformer: "a_b.c" references: [a_b.d]`. `list` is the
    /// text between the brackets.
    pub(super) fn references(&mut self, line: LineNumber, name: &str, list: &str) {
        let log = &mut self.unpaired.log;
        // The apply graph holds only the vertices that change, so its references are used only if
        // no earlier graph was built.
        let is_apply_after_full_graph = log.last_walk().phase() == Walk::Apply
            && log
                .walks
                .iter()
                .any(|span| span.walk > Walk::Setup && span.walk < Walk::Apply);
        // `Setup` stands for everything before the first real walk.
        let is_setup_graph = log
            .walks
            .last()
            .is_some_and(|span| span.walk == Walk::Setup);

        // Note which resources are in the apply graph. Only a log without TRACE visits needs that,
        // to decide whether the apply finished.
        if log.last_walk().phase() == Walk::Apply
            && log.tally.visits == 0
            && let Resolved::Vertex {
                id,
                role: NodeRole::Itself | NodeRole::Destroy,
                ..
            } = self.names.resolve(name, log)
        {
            log.vertices[id].is_to_be_applied = log.kind(id) == VertexKind::Resource;
        }

        // During setup, a vertex that refers to nothing is skipped, so it is not even added.
        if is_apply_after_full_graph || (is_setup_graph && list.is_empty()) {
            return;
        }
        let Resolved::Vertex {
            id,
            block,
            role: NodeRole::Itself | NodeRole::Parent,
        } = self.names.resolve(name, log)
        else {
            return;
        };
        for target in addresses::referenced_names(list) {
            if let Resolved::Vertex { block: target, .. } = self.names.resolve(target, log)
                && target != block
            {
                log.vertices[block].references.push((target, line));
            }
        }
        // Without TRACE visits, this record is the sign that the vertex is part of the walk. With
        // TRACE visits, the record adds a `Visit` only to a vertex that has none yet.
        if log.tally.visits == 0 || log.vertices[id].visits.is_empty() {
            self.visit(line, id);
        }
    }

    pub(super) fn planned(
        &mut self,
        line: LineNumber,
        name: &str,
        action: Action,
        source: PlanSource,
    ) {
        // An apply decides each change again and logs it again (`Recorded`). Only the plan's
        // decision counts.
        if source == PlanSource::Recorded && self.current_walk().phase() != Walk::Plan {
            return;
        }
        let Some(vertex) = self.names.resolve(name, &mut self.unpaired.log).vertex() else {
            return;
        };
        let planned = &mut self.unpaired.log.vertices[vertex].planned;
        // The plan that is printed for the user (`Shown`) outranks the log's records.
        let was_shown = planned.is_some_and(|earlier| earlier.source == PlanSource::Shown);
        if source == PlanSource::Shown || !was_shown {
            *planned = Some(PlannedAction {
                action,
                source,
                line,
            });
        }
        // At levels less verbose than TRACE, nothing else logs that an `action` block is invoked.
        if action == Action::Invoke && self.current_walk().phase() == Walk::Apply {
            self.applied(line, vertex, Some(action));
        }
    }

    /// Stores the action that is planned for a deposed object of the instance `name`.
    pub(super) fn deposed(
        &mut self,
        line: LineNumber,
        name: &str,
        key: &str,
        action: Action,
        source: PlanSource,
    ) {
        let log = &mut self.unpaired.log;
        // A `create_before_destroy` replacement deposes the old object during the apply and records
        // its delete. That is part of the replacement, and not a separate deposed object. A delete
        // that is `Listed` as the apply graph is built comes from the plan, so it still counts.
        let is_part_of_replacement = source != PlanSource::Listed
            && log.span(Walk::Apply).is_some_and(|span| span.is_announced);
        if action == Action::Nothing || is_part_of_replacement {
            return;
        }
        let Some(vertex) = self.names.resolve(name, log).vertex() else {
            return;
        };
        // A `-json` message (`MachineUi`) gives no key, so its `key` is a line number, which is
        // shorter than a real key. Skip such a message if the log has TRACE records, or the object
        // would count twice.
        if log.has(Milestone::MachineUi) && log.tally.visits > 0 && key.len() < DEPOSED_KEY_LEN {
            return;
        }
        log.deposed.insert((vertex, key.into()), (action, line));
    }

    pub(super) fn attributes(
        &mut self,
        name: &str,
        attributes: Vec<Attribute>,
        source: ValueSource,
    ) {
        // The diff that 0.11 and earlier dump to the log names instances without their module, so
        // it can be placed only once all instances are known.
        if source == ValueSource::DiffDump {
            return self.names.place_later(name, attributes);
        }
        if let Some(vertex) = self.names.resolve(name, &mut self.unpaired.log).vertex() {
            let log = &mut self.unpaired.log;
            log.vertices[vertex]
                .attribute_list
                .add(source, attributes, &mut log.values);
        }
    }
}

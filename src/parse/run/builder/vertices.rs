//! Applies the events about a single vertex to the trace: its progress through a walk, its ids, its
//! references, and its planned and applied actions and attributes.
//!
//! Log records and terminal output can report the same thing, in either order, so these methods
//! also merge the repeats.

use super::Builder;
use super::names::Resolved;
use crate::model::{Action, LineNumber, VertexKind, Walk};
use crate::parse::run::command_log::{VertexId, Visit, VisitResult};
use crate::parse::terraform::addresses::{self, NodeRole};
use crate::parse::terraform::{Attribute, Milestone, PlanSource, Progress, ValueSource};

/// Terraform names a deposed object by eight hexadecimal digits.
const DEPOSED_KEY_LEN: usize = 8;

impl Builder {
    /// The vertex's visit in the current walk, which is added if there is none yet.
    pub(super) fn visit(&mut self, line: LineNumber, vertex: VertexId) -> &mut Visit {
        let walk = self.current_walk();
        let visits = &mut self.draft.trace.vertices[vertex].visits;
        let index = visits
            .iter()
            .rposition(|visit| visit.walk == walk)
            .unwrap_or_else(|| {
                visits.reserve_exact(1);
                visits.push(Visit {
                    walk,
                    line,
                    ..Visit::default()
                });
                visits.len() - 1
            });
        &mut visits[index]
    }

    pub(super) fn progress(&mut self, line: LineNumber, name: &str, progress: Progress) {
        // A shadow walk prints no terminal output. If such a line appears, the record that ended
        // the shadow walk was lost.
        self.in_shadow &= !matches!(
            progress,
            Progress::Done(_) | Progress::Reading | Progress::Applying(Some(_))
        );
        if self.in_shadow {
            return;
        }
        match progress {
            Progress::Applying(_) | Progress::Done(Some(_)) => self.reach(line, Walk::Apply),
            Progress::Reading => self.reach(line, Walk::Plan),
            _ => {}
        }
        let trace = &mut self.draft.trace;
        if !trace.waits.is_empty() {
            trace.waits.clear();
        }
        let mut role = NodeRole::Itself;
        let resolved = match progress {
            Progress::EvalEntered | Progress::EvalLeft => {
                let (entered, left) = &mut trace.tally.evaluations;
                *(if progress == Progress::EvalEntered {
                    entered
                } else {
                    left
                }) += 1;
                role = addresses::role(name);
                self.names.locate(name, trace)
            }
            Progress::Applying(None) => self.names.locate(name, trace),
            _ => match self.names.resolve(name, trace) {
                Resolved::Vertex { id, role: own, .. } => {
                    role = own;
                    Some(id)
                }
                _ => None,
            },
        };
        let Some(vertex) = resolved else {
            let is_root = matches!(self.names.resolve(name, trace), Resolved::Root);
            if let Some(span) = trace
                .walks
                .last_mut()
                .filter(|_| is_root && self.open_visits == 0)
            {
                span.reached_root |= matches!(progress, Progress::Left | Progress::Mentioned);
            }
            // A skipped internal vertex still shows a failure. If nothing in the configuration
            // depends on the failed resource, it is the only kind that is skipped.
            if progress == Progress::Skipped {
                self.mark(line, Milestone::Failed);
            }
            return;
        };
        self.advance(line, vertex, role, progress);
        if let Progress::Applying(action) | Progress::Done(action @ Some(_)) = progress {
            self.applied(line, vertex, action);
        }
    }

    fn advance(&mut self, line: LineNumber, vertex: VertexId, role: NodeRole, progress: Progress) {
        let trace = &mut self.draft.trace;
        if progress == Progress::EvalLeft {
            for error in self.unowned_errors.drain(..) {
                (trace.problems[error].vertex, trace.problems[error].is_guess) =
                    (Some(vertex), true);
            }
        }
        // From 0.12 a visit encloses its evaluation, and only the visit counts.
        let progress = match progress {
            Progress::EvalEntered | Progress::EvalLeft if trace.tally.visits > 0 => return,
            Progress::EvalEntered => Progress::Entered,
            Progress::EvalLeft => Progress::Left,
            Progress::Entered => {
                trace.tally.visits += 1;
                progress
            }
            _ => progress,
        };
        if role != NodeRole::Parent {
            let node = (
                vertex,
                matches!(role, NodeRole::Destroy | NodeRole::Deposed),
            );
            self.timing
                .progress(line, node, trace.last_walk(), progress, &mut trace.pace);
        }
        if let Some(span) = trace.walks.last_mut() {
            span.started.get_or_insert(self.timing.now());
            span.reached_root &= !matches!(progress, Progress::Entered | Progress::Mentioned);
        }

        let visit = self.visit(line, vertex);
        let was_open = visit.depth > 0;
        match progress {
            Progress::Entered => {
                if !visit.was_entered {
                    visit.line = line;
                }
                (visit.depth, visit.was_entered) = (visit.depth.saturating_add(1), true);
            }
            // The terminal's line can arrive after the record that ended the visit. Keep the
            // earlier end.
            Progress::Done(_) if visit.was_entered && !was_open => visit.is_busy = false,
            Progress::Left | Progress::Done(_) => {
                visit.depth = visit
                    .depth
                    .saturating_sub(u32::from(progress == Progress::Left));
                (visit.is_busy, visit.end_line) = (false, Some(line));
            }
            Progress::Applying(_) | Progress::Reading => {
                // The real work starts here. Before this line the vertex was waiting for a
                // `-parallelism` slot.
                visit.busy_since.get_or_insert(line);
                visit.is_busy = true;
            }
            Progress::Skipped => (visit.result, visit.line) = (VisitResult::Skipped, line),
            Progress::Failed if visit.result == VisitResult::Panicked => {}
            Progress::Failed => visit.result = VisitResult::Failed,
            Progress::Panicked => {
                (visit.result, visit.end_line) = (VisitResult::Panicked, Some(line))
            }
            Progress::Mentioned | Progress::EvalEntered | Progress::EvalLeft => {}
        }
        let is_open = visit.depth > 0;
        if progress == Progress::Left && !was_open {
            let walk = self.current_walk();
            self.draft
                .trace
                .tally
                .walks_with_unopened_visits
                .insert(walk);
        }
        self.open_visits =
            (self.open_visits + usize::from(is_open)).saturating_sub(usize::from(was_open));
    }

    /// Notes from a log record that work on a vertex has begun. Terminal output shows that too, but
    /// it can reach the file after the provider's first lines.
    pub(super) fn at_work(&mut self, line: LineNumber, name: &str) {
        let trace = &mut self.draft.trace;
        let Some(vertex) = self.names.known(name, trace) else {
            return;
        };
        self.timing.at_work(line, vertex, &mut trace.pace);
        // An apply also reads the state of a resource that it leaves alone.
        let may_be_idle =
            trace.last_walk().phase() == Walk::Apply && trace.kind(vertex) == VertexKind::Resource;
        let visit = trace.vertices[vertex].visits.last_mut();
        if let Some(visit) = visit.filter(|visit| visit.depth > 0 && !may_be_idle) {
            visit.busy_since.get_or_insert(line);
        }
    }

    pub(super) fn waiting(&mut self, waiter: &str, awaited: &str) {
        let [waiter, awaited] =
            [waiter, awaited].map(|name| self.names.resolve(name, &mut self.draft.trace).vertex());
        let waits = &mut self.draft.trace.waits;
        waits.extend(waiter.map(|waiter| (waiter, true)));
        awaited
            .into_iter()
            .for_each(|awaited| _ = waits.entry(awaited).or_insert(false));
    }

    /// Records an applied action once, although up to three lines announce it, in any order. A line
    /// that names the action replaces one that does not.
    fn applied(&mut self, line: LineNumber, vertex: VertexId, action: Option<Action>) {
        let applied = &mut self.draft.trace.vertices[vertex].applied;
        match action {
            None if !applied.is_empty() => {}
            _ if applied.iter().any(|(earlier, _)| *earlier == action) => {}
            _ => {
                applied.retain(|(earlier, _)| earlier.is_some());
                applied.reserve_exact(1);
                applied.push((action, line));
            }
        }
    }

    pub(super) fn id(&mut self, line: LineNumber, name: &str, id: &str, is_new: bool) {
        let trace = &mut self.draft.trace;
        let Resolved::Vertex {
            id: vertex, role, ..
        } = self.names.resolve(name, trace)
        else {
            return;
        };
        // A deposed object is refreshed under its instance's address, and has another id.
        if role == NodeRole::Deposed && trace.last_walk().phase() == Walk::Plan {
            return;
        }
        let vertex = &mut trace.vertices[vertex];
        let slot = if is_new {
            &mut vertex.new_id
        } else {
            &mut vertex.old_id
        };
        slot.get_or_insert_with(|| (trace.texts.get_or_intern(id), line));
    }

    pub(super) fn references(&mut self, line: LineNumber, name: &str, list: &str) {
        let trace = &mut self.draft.trace;
        // The apply graph holds only the vertices that change, so its references are used only if
        // no earlier graph was built.
        let is_apply_graph = trace.last_walk().phase() == Walk::Apply
            && trace
                .walks
                .iter()
                .any(|span| span.walk > Walk::Setup && span.walk < Walk::Apply);
        let is_init_graph = trace
            .walks
            .last()
            .is_some_and(|span| span.walk == Walk::Setup);
        // Note which resources are in the apply graph. Only a log without TRACE visits needs that,
        // to decide whether the apply finished.
        if trace.last_walk().phase() == Walk::Apply
            && trace.tally.visits == 0
            && let Resolved::Vertex {
                id,
                role: NodeRole::Itself | NodeRole::Destroy,
                ..
            } = self.names.resolve(name, trace)
        {
            trace.vertices[id].is_to_be_applied = trace.kind(id) == VertexKind::Resource;
        }
        if is_apply_graph || is_init_graph && list.is_empty() {
            return;
        }
        let Resolved::Vertex {
            id,
            block,
            role: NodeRole::Itself | NodeRole::Parent,
        } = self.names.resolve(name, trace)
        else {
            return;
        };
        for target in addresses::referenced_names(list) {
            if let Resolved::Vertex { block: target, .. } = self.names.resolve(target, trace)
                && target != block
            {
                trace.vertices[block].references.push((target, line));
            }
        }
        if trace.tally.visits == 0 || trace.vertices[id].visits.is_empty() {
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
        if source == PlanSource::Recorded && self.current_walk().phase() != Walk::Plan {
            return;
        }
        let Some(vertex) = self.names.resolve(name, &mut self.draft.trace).vertex() else {
            return;
        };
        let planned = &mut self.draft.trace.vertices[vertex].planned;
        if source == PlanSource::Shown
            || planned.is_none_or(|(_, earlier, _)| earlier != PlanSource::Shown)
        {
            *planned = Some((action, source, line));
        }
        // Below TRACE nothing else logs that an action is invoked.
        if action == Action::Invoke && self.current_walk().phase() == Walk::Apply {
            self.applied(line, vertex, Some(action));
        }
    }

    pub(super) fn deposed(
        &mut self,
        line: LineNumber,
        name: &str,
        key: &str,
        action: Action,
        source: PlanSource,
    ) {
        let trace = &mut self.draft.trace;
        // A `create_before_destroy` replacement deposes the old object during the apply and records
        // its delete. That is part of the replacement, and not a separate deposed object.
        let is_of_replacement = source != PlanSource::Listed
            && trace
                .span(Walk::Apply)
                .is_some_and(|span| span.is_announced);
        if action == Action::Nothing || is_of_replacement {
            return;
        }
        let Some(vertex) = self.names.resolve(name, trace).vertex() else {
            return;
        };
        // Under `-json` no key is given, so a TRACE record of the same object would count twice.
        if trace.has(Milestone::MachineUi) && trace.tally.visits > 0 && key.len() < DEPOSED_KEY_LEN
        {
            return;
        }
        trace.deposed.insert((vertex, key.into()), (action, line));
    }

    pub(super) fn attributes(
        &mut self,
        name: &str,
        attributes: Vec<Attribute>,
        source: ValueSource,
    ) {
        if source == ValueSource::DiffDump {
            return self.names.place_later(name, attributes);
        }
        if let Some(vertex) = self.names.resolve(name, &mut self.draft.trace).vertex() {
            let trace = &mut self.draft.trace;
            trace.vertices[vertex]
                .listing
                .add(source, attributes, &mut trace.attributes);
        }
    }
}

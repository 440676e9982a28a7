//! The state machine that follows a vertex through a walk.
//!
//! ```text
//! [TRACE] vertex "a_b.c": starting visit     entered; it may still wait for a slot
//! a_b.c: Creating...                         work starts
//! a_b.c: Creation complete after 2s          work ends
//! [TRACE] vertex "a_b.c": visit complete     left
//! ```
//!
//! A log can have any subset of these lines. Each transition updates the vertex's `Visit`, which
//! says at which lines it was running, and its current `Interval`, which says for how long.
//!
//! A vertex is an object in Terraform's graph, such as a resource instance, and a walk is one pass
//! over that graph. The graph can have several nodes for one vertex, such as `a_b.c (expand)` and
//! `a_b.c (destroy)`. Releases up to 0.13 also log a vertex's evaluation, from `Entering eval tree`
//! (`EvalEntered`) to `Exiting eval tree` (`EvalLeft`).

use super::Builder;
use super::names::Resolved;
use super::stopwatch::Work;
use crate::model::{Action, LineNumber, VertexKind, Walk};
use crate::parse::run::command_log::{VertexId, Visit, VisitResult};
use crate::parse::terraform::addresses::{self, NodeRole};
use crate::parse::terraform::{Milestone, Progress};

impl Builder {
    /// The vertex's visit in the current walk, which is added if there is none yet.
    pub(super) fn visit(&mut self, line: LineNumber, vertex: VertexId) -> &mut Visit {
        let walk = self.current_walk();
        let visits = &mut self.unpaired.log.vertices[vertex].visits;
        if let Some(index) = visits.iter().rposition(|visit| visit.walk == walk) {
            return &mut visits[index];
        }
        let index = visits.len();
        visits.reserve_exact(1);
        visits.push(Visit {
            walk,
            line,
            ..Visit::default()
        });
        &mut visits[index]
    }

    pub(super) fn progress(&mut self, line: LineNumber, name: &str, progress: Progress) {
        // Old releases repeat a walk as a self-check, the shadow walk, which is ignored. A shadow
        // walk prints no terminal output, and these three kinds of progress are terminal output. So
        // any shadow walk is over, even if the record of its end was lost.
        if matches!(
            progress,
            Progress::Done(_) | Progress::Reading | Progress::Applying(Some(_))
        ) {
            self.in_shadow = false;
        }
        if self.in_shadow {
            return;
        }
        let tally = &mut self.unpaired.log.tally;
        match progress {
            Progress::EvalEntered => tally.evaluations_entered += 1,
            Progress::EvalLeft => tally.evaluations_left += 1,
            Progress::Applying(_) => self.reach(line, Walk::Apply),
            Progress::Done(Some(_)) => {
                tally.completed_changes += 1;
                self.reach(line, Walk::Apply);
            }
            Progress::Reading => self.reach(line, Walk::Plan),
            _ => {}
        }
        // Any progress makes the earlier `is waiting for` records out of date.
        if !self.unpaired.log.waits.is_empty() {
            self.unpaired.log.waits.clear();
        }
        let Some((vertex, role)) = self.named_node(name, progress) else {
            return self.internal_progress(line, name, progress);
        };
        self.advance(line, vertex, role, progress);
        if let Progress::Applying(action) | Progress::Done(action @ Some(_)) = progress {
            self.applied(line, vertex, action);
        }
    }

    /// The vertex that a line names, and the role of its node in the graph.
    fn named_node(&mut self, name: &str, progress: Progress) -> Option<(VertexId, NodeRole)> {
        let log = &mut self.unpaired.log;
        match progress {
            // These lines of old releases may leave out the module.
            Progress::EvalEntered | Progress::EvalLeft => {
                Some((self.names.locate(name, log)?, addresses::role(name)))
            }
            Progress::Applying(None) => Some((self.names.locate(name, log)?, NodeRole::Itself)),
            _ => match self.names.resolve(name, log) {
                Resolved::Vertex { id, role, .. } => Some((id, role)),
                Resolved::Root | Resolved::Bookkeeping => None,
            },
        }
    }

    /// Handles a node that stands for nothing in the configuration, such as the graph's root.
    fn internal_progress(&mut self, line: LineNumber, name: &str, progress: Progress) {
        let log = &mut self.unpaired.log;
        let is_root = matches!(self.names.resolve(name, log), Resolved::Root);
        // The root depends on every other node, so the walk is done once the root is reached and
        // no visit is open. `Mentioned` is how old releases log that: `vertex 'root': walking`.
        if is_root
            && self.open_visits == 0
            && matches!(progress, Progress::Left | Progress::Mentioned)
            && let Some(span) = log.walks.last_mut()
        {
            span.reached_root = true;
        }
        // Terraform skips a node when something that it depends on has failed, so a skipped
        // internal node is a sign of failure too. If nothing in the configuration depends on the
        // failed resource, only internal nodes are skipped.
        if progress == Progress::Skipped {
            self.milestone(line, Milestone::Failed);
        }
    }

    fn advance(&mut self, line: LineNumber, vertex: VertexId, role: NodeRole, progress: Progress) {
        let log = &mut self.unpaired.log;
        // Guess that the errors that named no vertex belong to the evaluation that ends here.
        if progress == Progress::EvalLeft {
            for index in self.unowned_errors.drain(..) {
                log.diagnostics[index].vertex = Some(vertex);
                log.diagnostics[index].is_guess = true;
            }
        }
        // From 0.12 a visit encloses its evaluation, so the evaluation is ignored in a log that has
        // visits.
        if log.tally.visits > 0 && matches!(progress, Progress::EvalEntered | Progress::EvalLeft) {
            return;
        }
        if progress == Progress::Entered {
            log.tally.visits += 1;
        }
        if let Some(span) = log.walks.last_mut() {
            span.started.get_or_insert(self.stopwatch.now());
            if matches!(
                progress,
                Progress::Entered | Progress::EvalEntered | Progress::Mentioned
            ) {
                // A vertex is starting, so any root seen so far did not end the walk.
                span.reached_root = false;
            }
        }

        let work = Work {
            vertex,
            walk: log.last_walk(),
            is_destroy: matches!(role, NodeRole::Destroy | NodeRole::Deposed),
        };
        // A node such as `a_b.c (expand)` only waits for its instances, so it is not timed.
        let is_timed = role != NodeRole::Parent;
        match progress {
            Progress::Entered | Progress::EvalEntered => self.enter(line, work, is_timed),
            Progress::Reading => self.start_read(line, work),
            Progress::Applying(action) => self.start_change(line, work, action),
            Progress::Done(action) => self.end_work(line, work, action),
            Progress::Left | Progress::EvalLeft => self.leave(line, work, is_timed),
            Progress::Mentioned => _ = self.visit(line, vertex),
            Progress::Skipped => {
                let visit = self.visit(line, vertex);
                visit.result = VisitResult::Skipped;
                visit.line = line;
            }
            Progress::Failed => {
                let visit = self.visit(line, vertex);
                if visit.result != VisitResult::Panicked {
                    visit.result = VisitResult::Failed;
                }
            }
            Progress::Panicked => {
                let visit = self.visit(line, vertex);
                visit.result = VisitResult::Panicked;
                visit.end_line = Some(line);
            }
        }
    }

    fn enter(&mut self, line: LineNumber, work: Work, is_timed: bool) {
        let visit = self.visit(line, work.vertex);
        if !visit.was_entered {
            visit.line = line;
            visit.was_entered = true;
        }
        visit.depth = visit.depth.saturating_add(1);
        // Visits of one vertex can nest. Only the outermost is counted.
        if visit.depth == 1 {
            self.open_visits += 1;
        }
        if is_timed {
            let open = self.stopwatch.open(work);
            let index = open.unwrap_or_else(|| self.stopwatch.begin(line, work));
            let interval = self.stopwatch.interval(index);
            interval.depth = interval.depth.saturating_add(1);
        }
    }

    fn start_read(&mut self, line: LineNumber, work: Work) {
        let work = self.with_action(work, None);
        self.visit(line, work.vertex).start_work(line);
        self.start_timing(line, work);
    }

    fn start_change(&mut self, line: LineNumber, work: Work, action: Option<Action>) {
        let work = self.with_action(work, action);
        self.visit(line, work.vertex).start_work(line);
        // Terminal output can reach the file before the log records, so a record may announce a
        // change that has already ended. That is the case if the work has an interval but no open
        // one.
        let is_log_record = self.stopwatch.has_timestamp(line);
        let has_ended = is_log_record
            && self.stopwatch.latest_of(work).is_some()
            && self.stopwatch.open_or_orphaned(work).is_none();
        if !has_ended {
            self.start_timing(line, work);
        }
    }

    fn start_timing(&mut self, line: LineNumber, work: Work) {
        let open = self.stopwatch.open_or_orphaned(work);
        let index = open.unwrap_or_else(|| self.stopwatch.begin(line, work));
        self.stopwatch.interval(index).is_destroy = work.is_destroy;
        self.stopwatch.take_slot(line, index);
    }

    /// Notes from a log record that a vertex has got its `-parallelism` slot. Terminal output shows
    /// that too, but can reach the file after the provider's first lines.
    pub(super) fn got_slot(&mut self, line: LineNumber, name: &str) {
        let log = &mut self.unpaired.log;
        let Some(vertex) = self.names.known(name, log) else {
            return;
        };
        // The record may only mean that the resource's state was read. An apply also reads the
        // state of a resource that it does not change, and such a resource must not count as busy.
        let may_be_idle =
            log.last_walk().phase() == Walk::Apply && log.kind(vertex) == VertexKind::Resource;
        if !may_be_idle
            && let Some(visit) = log.vertices[vertex].visits.last_mut()
            && visit.depth > 0
        {
            visit.busy_since.get_or_insert(line);
        }
        if let Some(index) = self.stopwatch.running(vertex) {
            self.stopwatch.take_slot(line, index);
        }
    }

    fn end_work(&mut self, line: LineNumber, work: Work, action: Option<Action>) {
        let work = self.with_action(work, action);
        let visit = self.visit(line, work.vertex);
        visit.is_busy = false;
        // The terminal's line can arrive after the record that ended the visit. Keep the earlier
        // end.
        let has_left = visit.was_entered && visit.depth == 0;
        if !has_left {
            visit.end_line = Some(line);
        }
        if let Some(index) = self.stopwatch.open_or_orphaned(work) {
            self.stopwatch.end(line, index);
        }
    }

    /// Ends the work on a vertex for which Terraform has logged an error.
    pub(super) fn end_with_error(&mut self, line: LineNumber, vertex: VertexId) {
        let visit = self.visit(line, vertex);
        visit.is_busy = false;
        visit.end_line = Some(line);
        if let Some(index) = self.stopwatch.running(vertex) {
            self.stopwatch.end(line, index);
        }
    }

    fn leave(&mut self, line: LineNumber, work: Work, is_timed: bool) {
        let visit = self.visit(line, work.vertex);
        let depth_before = visit.depth;
        visit.depth = depth_before.saturating_sub(1);
        visit.is_busy = false;
        visit.end_line = Some(line);
        if depth_before == 0 {
            // The record that began this visit is missing.
            self.unpaired
                .log
                .tally
                .walks_with_unopened_visits
                .insert(work.walk);
        } else if depth_before == 1 {
            // The outermost of the vertex's nested visits ends here.
            self.open_visits = self.open_visits.saturating_sub(1);
        }
        if is_timed && let Some(index) = self.stopwatch.open_or_orphaned(work) {
            let interval = self.stopwatch.interval(index);
            interval.depth = interval.depth.saturating_sub(1);
            self.stopwatch.end(line, index);
        }
    }

    /// Corrects `work.is_destroy` from the action that a line names. A line with no action is about
    /// whatever the vertex is already doing.
    fn with_action(&mut self, mut work: Work, action: Option<Action>) -> Work {
        if let Some(action) = action {
            work.is_destroy = action == Action::Delete;
        } else if let Some(index) = self.stopwatch.running(work.vertex) {
            work.is_destroy = self.stopwatch.interval(index).is_destroy;
        }
        work
    }
}

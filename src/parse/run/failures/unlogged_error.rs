//! Builds the `Failure` for a command that failed without an error message in the log.
//!
//! The apply may have been declined, or the state not saved. Otherwise the vertex that failed has
//! to be inferred. Terraform 0.14 to 1.0 logs a failed vertex like any other, but skips the
//! vertices that depend on it. So a vertex is a likelier suspect if a skipped block refers to it,
//! and less likely if a block that ran refers to it.
//!
//! A vertex is an object in Terraform's graph, such as a resource instance, and a walk is one pass
//! over that graph. A block is a vertex whose address has no instance keys, such as `a_b.c` for
//! `a_b.c[0]`. `CommandLog::leaves` gives every vertex except the blocks that only group instances.

use foldhash::HashSet;

use super::{FailureBuilder, narrow};
use crate::model::redact::Safe;
use crate::model::{Failure, FailureKind, Inference, LineNumber, VertexKind, Walk};
use crate::parse::run::command_log::{CommandLog, VertexId, VisitResult};
use crate::parse::terraform::Milestone;

pub(super) fn failure(builder: &FailureBuilder<'_>) -> Failure {
    let log = builder.log;
    let walk = log.last_walk();
    let at_no_vertex =
        |walk, line, inference| builder.inferred(FailureKind::Error, walk, line, &[], inference);
    // The input is the JSON of a saved plan, and not a log.
    if log.has(Milestone::Document) {
        return Failure {
            summary: Safe::fixed(
                "the plan is incomplete; its JSON does not hold the error, but its log does",
            ),
            ..at_no_vertex(Walk::Plan, log.first_line, Inference::ErrorNotLogged)
        };
    }
    if let Some(line) = log.line_of(Milestone::Declined) {
        return at_no_vertex(Walk::Apply, line, Inference::Declined);
    }
    if let Some(line) = log.line_of(Milestone::StateLost) {
        return at_no_vertex(walk, line, Inference::StateNotSaved);
    }
    let suspects = suspects(log, walk);
    let line = suspects.first().and_then(|id| last_line(log, *id, walk));
    builder.inferred(
        FailureKind::Error,
        walk,
        line.unwrap_or(log.last_line),
        &suspects,
        Inference::ErrorNotLogged,
    )
}

/// The last line that shows a vertex working in a walk.
fn last_line(log: &CommandLog, id: VertexId, walk: Walk) -> Option<LineNumber> {
    let visit = log.vertices[id].visit(walk)?;
    visit.end_line.or(visit.busy_since)
}

/// The vertices that most probably failed, sorted from the last to run to the first.
fn suspects(log: &CommandLog, walk: Walk) -> Vec<VertexId> {
    let visit = |id: VertexId| log.vertices[id].visit(walk);
    let blocks_with = |result| {
        let ids = (0..log.vertices.len())
            .filter(|id| visit(*id).is_some_and(|visit| visit.result == result));
        ids.map(|id| log.block_of(id)).collect::<HashSet<_>>()
    };
    let skipped = blocks_with(VisitResult::Skipped);
    let failed_blocks = blocks_with(VisitResult::Failed);
    if skipped.is_empty() && failed_blocks.is_empty() {
        return Vec::new();
    }
    let mut suspects: Vec<_> = log
        .leaves()
        .map(|(id, ..)| id)
        .filter(|id| last_line(log, *id, walk).is_some())
        .collect();

    let references = |block: VertexId| log.vertices[block].targets();
    let needed_by_skipped: HashSet<_> = skipped.iter().copied().flat_map(references).collect();
    let ran = suspects
        .iter()
        .map(|id| log.block_of(*id))
        .filter(|block| !skipped.contains(block));
    // A block cannot have failed if another that refers to it went on to run.
    let needed_by_ran: HashSet<_> = ran.flat_map(references).collect();
    let is_logged_as_failed =
        |id: VertexId| visit(id).is_some_and(|visit| visit.result == VisitResult::Failed);

    // The strongest evidence comes first. `narrow` keeps the suspects that meet a condition, or all
    // of them if none does.
    narrow(&mut suspects, is_logged_as_failed);
    narrow(&mut suspects, |id| {
        failed_blocks.contains(&log.block_of(id))
    });
    narrow(&mut suspects, |id| {
        !needed_by_ran.contains(&log.block_of(id))
    });
    narrow(&mut suspects, |id| {
        needed_by_skipped.contains(&log.block_of(id))
    });
    narrow(&mut suspects, |id| log.kind(id) == VertexKind::Resource);
    suspects.sort_by_key(|id| std::cmp::Reverse(last_line(log, *id, walk)));
    suspects
}

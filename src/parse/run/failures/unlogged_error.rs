//! Builds the `Failure` for a command that failed without an error message in the log.
//!
//! The apply may have been declined, or the state not saved. Otherwise the failed vertex has to be
//! inferred: Terraform 0.14 to 1.0 logs its end like any other, but skips what depends on it. So
//! the best suspects are those that a skipped block refers to and no block that ran does.

use foldhash::HashSet;

use super::{Blame, narrow};
use crate::model::{Failure, FailureKind, Inference, VertexKind, Walk};
use crate::parse::run::command_log::{VertexId, VisitResult};
use crate::parse::terraform::Milestone;

pub(super) fn failure(blame: &Blame<'_>) -> Failure {
    let (trace, walk) = (blame.trace, blame.trace.last_walk());
    if let Some(line) = trace.line_of(Milestone::Declined) {
        return blame.inferred(
            FailureKind::Error,
            Walk::Apply,
            line,
            &[],
            Inference::Declined,
        );
    }
    if let Some(line) = trace.line_of(Milestone::StateLost) {
        return blame.inferred(
            FailureKind::Error,
            walk,
            line,
            &[],
            Inference::StateNotSaved,
        );
    }
    let visit = |id: VertexId| trace.vertices[id].visit(walk);
    let blocks_with = |result| {
        let ids = (0..trace.vertices.len())
            .filter(|id| visit(*id).is_some_and(|visit| visit.result == result));
        ids.map(|id| trace.block_of(id)).collect::<HashSet<_>>()
    };
    let (skipped, failed_inside) = (
        blocks_with(VisitResult::Skipped),
        blocks_with(VisitResult::Failed),
    );
    let last_line = |id: VertexId| visit(id).and_then(|visit| visit.end_line.or(visit.busy_since));
    let mut suspects: Vec<_> = trace
        .leaves()
        .map(|(id, ..)| id)
        .filter(|id| last_line(*id).is_some())
        .collect();

    let references = |block: VertexId| trace.vertices[block].targets();
    let awaited: HashSet<_> = skipped.iter().copied().flat_map(references).collect();
    let ran = suspects
        .iter()
        .map(|id| trace.block_of(*id))
        .filter(|block| !skipped.contains(block));
    let cleared: HashSet<_> = ran.flat_map(references).collect();
    let is_named =
        |id: VertexId| visit(id).is_some_and(|visit| visit.result == VisitResult::Failed);

    suspects.retain(|_| !skipped.is_empty() || !failed_inside.is_empty());
    narrow(&mut suspects, is_named);
    narrow(&mut suspects, |id| {
        failed_inside.contains(&trace.block_of(id))
    });
    narrow(&mut suspects, |id| !cleared.contains(&trace.block_of(id)));
    narrow(&mut suspects, |id| awaited.contains(&trace.block_of(id)));
    narrow(&mut suspects, |id| trace.kind(id) == VertexKind::Resource);
    suspects.sort_by_key(|id| std::cmp::Reverse(last_line(*id)));
    let line = suspects
        .first()
        .and_then(|id| last_line(*id))
        .unwrap_or(trace.last_line);
    blame.inferred(
        FailureKind::Error,
        walk,
        line,
        &suspects,
        Inference::ErrorNotLogged,
    )
}

//! Merges the reports in a trace into one entry for each error.
//!
//! One error can be reported up to four ways: in the provider's log, in the log of the vertex,
//! again for each of the vertex's parents, and on the terminal. Each knows something different,
//! such as the address or the detail.

use foldhash::{HashMap, HashSet};

use super::Call;
use super::command_log::{CommandLog, LocatedDiagnostic, VertexId};
use crate::model::Walk;
use crate::model::text::{first_line, on_one_line};
use crate::parse::providers::BACKEND;
use crate::parse::terraform::{Diagnostic, DiagnosticOrigin, messages, stack_frames};

/// Matching by text compares every pair of errors, so it is limited to this many.
const MAX_MATCHED_BY_TEXT: usize = 200;

/// The command's errors, once each, combining what the log and the terminal say about them.
pub(super) fn errors(trace: &CommandLog) -> Vec<LocatedDiagnostic> {
    let from = |origin| {
        trace
            .problems
            .iter()
            .filter(move |it| it.problem.origin == origin && !it.problem.is_warning)
    };
    // A test can expect a vertex to fail, so among its logged errors only those of a `run` block
    // count.
    let is_of_run = |error: &&LocatedDiagnostic| {
        error
            .vertex
            .is_some_and(|vertex| trace.address(vertex).starts_with("run."))
    };
    let logged = distinct(
        trace,
        from(DiagnosticOrigin::Logged).filter(|error| !trace.is_test() || is_of_run(error)),
    );
    let mut logged: Vec<_> = logged.into_iter().cloned().collect();
    let mut by_vertex: HashMap<Option<VertexId>, Vec<usize>> = HashMap::default();
    logged
        .iter()
        .enumerate()
        .for_each(|(index, error)| by_vertex.entry(error.vertex).or_default().push(index));

    let mut unlogged = Vec::new();
    let mut is_shown = vec![false; logged.len()];
    for shown in distinct(trace, from(DiagnosticOrigin::Shown)) {
        let fits =
            |index: &usize| !is_shown[*index] && is_same_error(trace, &logged[*index], shown);
        let at_vertex = by_vertex
            .get(&shown.vertex)
            .and_then(|indexes| indexes.iter().copied().find(fits));
        match at_vertex.or_else(|| (0..logged.len().min(MAX_MATCHED_BY_TEXT)).find(fits)) {
            Some(index) => {
                is_shown[index] = true;
                let error = &mut logged[index];
                (error.vertex, error.is_guess) = (
                    shown.vertex.or(error.vertex),
                    error.is_guess && shown.vertex.is_none(),
                );
                error.problem = shown.problem.clone();
            }
            None => unlogged.push(placed(trace, shown.clone())),
        }
    }

    let mut by_summary: HashMap<&str, Vec<&Diagnostic>> = HashMap::default();
    from(DiagnosticOrigin::Provider).for_each(|it| {
        by_summary
            .entry(first_line(&it.problem.summary))
            .or_default()
            .push(&it.problem)
    });
    for error in logged
        .iter_mut()
        .filter(|error| error.problem.detail.is_empty())
    {
        let details = by_summary
            .get(error.problem.summary.as_str())
            .map_or(&[][..], Vec::as_slice);
        if let Some(first) = details.first().filter(|first| {
            details
                .iter()
                .take(MAX_MATCHED_BY_TEXT)
                .all(|it| it.detail == first.detail)
        }) {
            error.problem.detail.clone_from(&first.detail);
        }
    }
    logged.append(&mut unlogged);
    let unplaced = logged.iter_mut().filter(|error| {
        error.problem.block.is_none() && (error.vertex.is_none() || error.is_guess)
    });
    for error in unplaced.take(MAX_MATCHED_BY_TEXT) {
        if let Some(vertex) = by_quoted_id(trace, &error.problem) {
            (error.vertex, error.is_guess) = (Some(vertex), false);
        }
    }
    if logged.is_empty() {
        logged.extend(backend_refusal(trace));
    }
    // Fall back on the errors that providers logged. Terraform 0.14 to 1.0 logs no errors itself,
    // and a log of provider lines has no others.
    if logged.is_empty() && !trace.is_test() {
        return from(DiagnosticOrigin::Provider)
            .map(|error| with_owner(trace, error.clone()))
            .collect();
    }
    logged
}

/// The instance that began a change, never finished it, and has its id in the error's message.
/// `None` unless there is exactly one.
fn by_quoted_id(trace: &CommandLog, problem: &Diagnostic) -> Option<VertexId> {
    let is_separator = |c: char| c.is_whitespace() || "()[]\"',;".contains(c);
    let words: HashSet<_> = [problem.summary.as_str(), &problem.detail]
        .into_iter()
        .flat_map(|text| text.split(is_separator))
        .map(|word| word.trim_end_matches([':', '.']))
        .collect();
    let mut quoted = trace.leaves().filter(|(.., vertex)| {
        vertex
            .visits
            .last()
            .is_some_and(|visit| visit.is_busy && visit.walk.phase() == Walk::Apply)
            && trace
                .old_id(vertex)
                .is_some_and(|(id, _)| words.contains(id))
    });
    quoted
        .next()
        .filter(|_| quoted.next().is_none())
        .map(|(id, ..)| id)
}

/// An error for a backend request whose last attempt failed, and after which no walk began.
/// Terraform logs no error of its own for that.
fn backend_refusal(trace: &CommandLog) -> Option<LocatedDiagnostic> {
    let last_walk = trace.walks.last().map_or(0, |span| span.line);
    let calls = trace
        .calls
        .iter()
        .rev()
        .filter(|call| call.source.provider == BACKEND && call.line > last_walk);
    let mut seen = HashSet::default();
    // It is normal for a state or lock not to exist yet, or for listing the workspaces to be
    // denied.
    let is_routine =
        |call: &Call| matches!(call.status, Some(404 | 416)) || call.operation.starts_with("List");
    let mut last_tries =
        calls.filter(|call| seen.insert((&call.operation, call.request.text.path())));
    let call = last_tries.find(|call| call.has_failed() && !is_routine(call))?;
    let said = trace.problems.iter().rfind(|it| {
        it.problem.origin == DiagnosticOrigin::Backend && it.problem.rpc == call.source.rpc
    });
    let bare = || Diagnostic {
        origin: DiagnosticOrigin::Backend,
        summary: call.title().into(),
        rpc: call.source.rpc.clone(),
        ..Diagnostic::default()
    };
    let (line, problem) = (
        call.response_line.unwrap_or(call.line),
        said.map_or_else(bare, |it| it.problem.clone()),
    );
    Some(LocatedDiagnostic {
        line,
        walk: call.walk,
        problem,
        ..LocatedDiagnostic::default()
    })
}

/// Drops repeated errors, copies that name no vertex for certain, and the copy that a block logs of
/// its instance's error.
fn distinct<'a>(
    trace: &'a CommandLog,
    errors: impl Iterator<Item = &'a LocatedDiagnostic>,
) -> Vec<&'a LocatedDiagnostic> {
    let errors: Vec<_> = errors.collect();
    let summary = |error: &'a LocatedDiagnostic| error.problem.summary.as_str();
    let named: HashSet<&str> = errors
        .iter()
        .filter(|error| error.vertex.is_some() && !error.is_guess)
        .map(|error| summary(error))
        .collect();
    let instances = errors
        .iter()
        .filter_map(|error| Some((error.vertex?, summary(error))));
    let of_instances: HashSet<_> = instances
        .filter(|(vertex, _)| trace.block_of(*vertex) != *vertex)
        .map(|(vertex, summary)| (trace.block_of(vertex), summary))
        .collect();

    let mut seen = HashSet::default();
    let is_kept = |error: &&'a LocatedDiagnostic| {
        let is_logged = error.problem.origin == DiagnosticOrigin::Logged;
        let is_vaguer = is_logged
            && (error.is_guess || error.vertex.is_none())
            && named.contains(summary(error));
        let is_parents_copy = is_logged
            && error
                .vertex
                .is_some_and(|vertex| of_instances.contains(&(vertex, summary(error))));
        let detail = (!is_logged).then_some((&error.problem.detail, &error.problem.source));
        !is_vaguer && !is_parents_copy && seen.insert((error.vertex, summary(error), detail))
    };
    errors.into_iter().filter(is_kept).collect()
}

fn is_same_error(
    trace: &CommandLog,
    logged: &LocatedDiagnostic,
    shown: &LocatedDiagnostic,
) -> bool {
    if messages::is_placeholder(&logged.problem.summary) {
        return true;
    }
    let fits_vertex = match (logged.vertex, shown.vertex, &shown.problem.block) {
        _ if logged.is_guess => true,
        (Some(logged), Some(shown), _) => logged == shown || logged == trace.block_of(shown),
        (Some(logged), None, Some(block)) => is_in_block(trace, trace.block_of(logged), block),
        _ => true,
    };
    if logged.problem.summary == shown.problem.summary {
        return fits_vertex;
    }
    // Before 0.14 the logged line is the summary and the detail run together.
    let (logged, shown) = (
        on_one_line(&logged.problem.summary),
        on_one_line(first_line(&shown.problem.summary)),
    );
    fits_vertex && (logged.contains(&shown) || shown.contains(&logged))
}

fn is_in_block(trace: &CommandLog, vertex: VertexId, block: &str) -> bool {
    trace.local_part(vertex) == block
        || block.starts_with("module.") && trace.address(vertex).contains(block)
}

/// Fills in the vertex of a printed diagnostic from the block in its source snippet, if exactly one
/// block has that name.
pub(super) fn placed(trace: &CommandLog, mut shown: LocatedDiagnostic) -> LocatedDiagnostic {
    if let (None, Some(block)) = (shown.vertex, &shown.problem.block) {
        let mut blocks = (0..trace.vertices.len())
            .filter(|id| trace.block_of(*id) == *id && trace.local_part(*id) == block);
        shown.vertex = blocks.next().filter(|_| blocks.next().is_none());
    }
    // Terminal output alone shows no walks. Unless the detail indicates one, assume that an error
    // in the configuration was found while planning.
    if trace.walks.is_empty() && trace.tool.is_none() && shown.problem.block.is_some() {
        shown.walk = stack_frames::walk_of_call(&shown.problem.detail).unwrap_or(Walk::Plan);
    }
    shown
}

fn with_owner(trace: &CommandLog, mut error: LocatedDiagnostic) -> LocatedDiagnostic {
    error.vertex = trace
        .calls
        .iter()
        .rfind(|call| call.source.rpc.is_some() && call.source.rpc == error.problem.rpc)
        .and_then(|call| call.owner);
    error
}

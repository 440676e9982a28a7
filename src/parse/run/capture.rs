//! Answers questions about how a command was logged: at what `TF_LOG` level, and whether lines were
//! lost.
//!
//! Other modules ask before they draw a conclusion from a line that is missing.
//!
//! A record is a line of `TF_LOG` output. A vertex is an object in Terraform's graph, such as a
//! resource instance, and a walk is one pass over that graph. At TRACE, Terraform logs the start
//! and end of the work on each vertex: as a visit from 0.12, and as an evaluation up to 0.13.

use super::command_log::{CommandLog, Vertex};
use crate::model::{Level, Totals, VertexKind, Walk};
use crate::parse::terraform::releases;

/// A log that is really at TRACE is taken to average, per walk, at least one evaluation for every
/// this many vertices. A log with fewer evaluations is taken to hold only leaked TRACE lines.
const MAX_VERTICES_PER_EVALUATION: usize = 4;

/// Whether lines may be missing anywhere, so that the absence of one proves nothing. Releases
/// before 0.12.18 apply `TF_LOG` to chunks of output and not to lines. At levels less verbose than
/// TRACE, that drops some wanted lines and leaks some TRACE lines.
pub(super) fn is_lossy(log: &CommandLog) -> bool {
    // Old releases give their records the header of Go's standard logger. Such a log may be from
    // before 0.12.18 if it does not name its version.
    let filters_by_chunk = log.tally.has_old_header
        && log
            .version
            .as_deref()
            .is_none_or(releases::filters_by_chunk);
    filters_by_chunk && !is_whole_trace(log)
}

/// Whether an old release's log was written at TRACE, where nothing is filtered out. The level is
/// not logged, and leaked lines make a DEBUG log look like TRACE. So this checks that the log shows
/// no sign of filtering.
fn is_whole_trace(log: &CommandLog) -> bool {
    // These count the TRACE records `Entering eval tree` and `Exiting eval tree`.
    let entered = log.tally.evaluations_entered;
    let left = log.tally.evaluations_left;
    let is_cut_short_by_panic = log.panic.is_some() && entered > left;
    let evaluations_pair_up = entered > 0 && (entered == left || is_cut_short_by_panic);
    let possible_evaluations = log.vertices.len() * log.walks.len();
    evaluations_pair_up
        && !has_torn_records(log)
        // Every walk has its `Starting graph walk` record.
        && log.walks.iter().all(|span| span.is_announced)
        && entered * MAX_VERTICES_PER_EVALUATION >= possible_evaluations
}

/// Whether some record starts in the middle of another line, a sign that text was lost.
fn has_torn_records(log: &CommandLog) -> bool {
    log.tally.torn > 0
}

/// Whether the log has a `Starting graph walk` record, which Terraform writes at DEBUG.
fn has_announced_walk(log: &CommandLog) -> bool {
    log.walks.iter().any(|span| span.is_announced)
}

/// Whether HTTP records are missing: a record is cut short, a response has no request, or a request
/// has neither a response nor a retry. Only meaningful for a command that succeeded.
pub(super) fn has_lost_calls(log: &CommandLog) -> bool {
    if log.has_broken_calls || log.tally.has_orphan_responses {
        return true;
    }
    // Any later call of the same operation counts as a retry. Only calls that carry the id of a
    // provider RPC are checked.
    let mut seen_operations = foldhash::HashSet::default();
    let mut with_rpc = log
        .calls
        .iter()
        .rev()
        .filter(|call| call.source.rpc.is_some());
    with_rpc.any(|call| {
        let is_last_of_operation = seen_operations.insert(&call.operation);
        is_last_of_operation && call.is_unanswered()
    })
}

/// How many objects the log shows being added, changed or destroyed. A replacement counts as two.
/// For `Walk::Plan` these are the planned changes, and for any other `phase` the applied ones.
pub(super) fn changes_seen(log: &CommandLog, phase: Walk) -> usize {
    let planned = |vertex: &Vertex| Totals::of(vertex.planned_action()).sum();
    // A change whose action is not logged may be a replacement, so it counts as two.
    let applied = |vertex: &Vertex| {
        vertex
            .applied
            .iter()
            .map(|(action, _)| if action.is_some() { 1 } else { 2 })
            .sum::<usize>()
    };
    let resources = log
        .vertices
        .values()
        .filter(|vertex| vertex.layout.kind == VertexKind::Resource);
    if phase != Walk::Plan {
        // A vertex holds one delete, although its deposed objects are destroyed under its address
        // too. Each of those has its own `Destruction complete`.
        let of_vertices: usize = resources.map(applied).sum();
        return of_vertices.max(log.tally.completed_changes);
    }
    let deposed = Totals::of(log.deposed.values().map(|(action, _)| *action));
    resources.map(planned).sum::<usize>() + deposed.sum()
}

/// The number of changes in Terraform's own summary, such as
/// `Plan: 1 to add, 0 to change, 0 to destroy.`
pub(super) fn stated_changes(log: &CommandLog, phase: Walk) -> usize {
    log.tally
        .totals
        .get(&phase)
        .map_or(0, |(totals, _)| totals.sum())
}

/// Whether the log reliably shows each vertex being entered and left, as it does at TRACE.
pub(super) fn has_visits(log: &CommandLog) -> bool {
    let tally = &log.tally;
    let has_trace_records = tally.visits > 0 || tally.evaluations_entered > 0;
    let has_traced_walk = has_trace_records && has_announced_walk(log);
    // A log that starts in the middle of a walk lacks the `Starting graph walk` record. The log's
    // `starting visit` records are still trusted, unless `has_torn_records` suggests that text was
    // lost.
    let has_intact_visits = tally.visits > 0 && !has_torn_records(log);
    (has_traced_walk || has_intact_visits) && !is_lossy(log)
}

/// The level that `TF_LOG` was set to. This is the most verbose level seen, unless TRACE lines have
/// only leaked into the log.
pub(super) fn level(log: &CommandLog) -> Option<Level> {
    let has_lost_lines = is_lossy(log) || (has_torn_records(log) && !has_visits(log));
    // A log with no walk has no visits to be judged by, so it keeps its level.
    let has_leaks =
        log.tally.level == Some(Level::Trace) && !log.walks.is_empty() && has_lost_lines;
    if !has_leaks {
        log.tally.level
    } else if has_announced_walk(log) {
        // `Starting graph walk` is a DEBUG record, so an INFO log would not have it.
        Some(Level::Debug)
    } else {
        Some(Level::Info)
    }
}

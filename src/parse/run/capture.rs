//! Answers questions about how a command was logged: at what `TF_LOG` level, and whether lines were
//! lost.
//!
//! Other modules ask before they draw a conclusion from a line that is missing.

use super::command_log::{CommandLog, Vertex};
use crate::model::{Level, Totals, VertexKind, Walk};
use crate::parse::terraform::releases;

/// Whether lines may be missing anywhere, so that the absence of one proves nothing. Old releases
/// filter their log by chunk and not by line, which both drops and leaks lines below TRACE.
pub(super) fn is_lossy(log: &CommandLog) -> bool {
    let tally = &log.tally;
    let entered = tally.evaluations_entered;
    let left = tally.evaluations_left;
    let is_filtered = tally.has_old_header
        && log
            .version
            .as_deref()
            .is_none_or(releases::filters_by_chunk);
    // At TRACE nothing is filtered. But the level is not logged, and leaked TRACE lines make a
    // DEBUG log look like TRACE, so check that the evaluations pair up and are numerous enough.
    let is_whole_trace = entered > 0
        && (entered == left || log.panic.is_some() && entered > left)
        && tally.torn == 0
        && log.walks.iter().all(|span| span.is_announced)
        && entered * 4 >= log.vertices.len() * log.walks.len();
    is_filtered && !is_whole_trace
}

/// Whether HTTP records are missing: one is broken, a response has no request, or a request has
/// neither a response nor a retry. Only meaningful for a command that succeeded.
pub(super) fn has_lost_calls(log: &CommandLog) -> bool {
    if log.has_broken_calls || log.tally.has_orphan_responses {
        return true;
    }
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
pub(super) fn changes_seen(log: &CommandLog, phase: Walk) -> usize {
    let planned = |vertex: &Vertex| Totals::of(vertex.planned_action()).sum();
    // A change whose action is not logged may be a replacement.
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
        return resources.map(applied).sum();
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
    let is_traced = log.tally.visits + log.tally.evaluations_entered > 0
        && log.walks.iter().any(|span| span.is_announced);
    (is_traced || log.tally.visits > 0 && log.tally.torn == 0) && !is_lossy(log)
}

/// The level that `TF_LOG` was set to. This is the most verbose level seen, unless TRACE lines have
/// only leaked into the log.
pub(super) fn level(log: &CommandLog) -> Option<Level> {
    let is_filtered = is_lossy(log) || log.tally.torn > 0 && !has_visits(log);
    let has_leaks = log.tally.level == Some(Level::Trace) && !log.walks.is_empty() && is_filtered;
    if !has_leaks {
        log.tally.level
    } else if log.walks.iter().any(|span| span.is_announced) {
        Some(Level::Debug)
    } else {
        Some(Level::Info)
    }
}

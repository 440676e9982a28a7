//! How a command was logged: at what level, and whether lines were lost.

use super::trace::Trace;
use crate::model::Level;
use crate::terraform::knowledge;

/// Whether lines have gone missing at random, so that a missing one proves nothing.
pub(super) fn is_lossy(trace: &Trace) -> bool {
    let (tally, (entered, left)) = (&trace.tally, trace.tally.evaluations);
    let is_filtered = tally.has_old_header && trace.version.as_deref().is_none_or(knowledge::filters_by_chunk);
    // At TRACE nothing is filtered. The level is not logged, and leaked lines make DEBUG look like it.
    let is_whole_trace = entered > 0
        && (entered == left || trace.panic.is_some() && entered > left)
        && tally.torn == 0
        && trace.walks.iter().all(|span| span.is_announced)
        && entered * 4 >= trace.vertices.len() * trace.walks.len();
    is_filtered && !is_whole_trace
}

pub(super) fn has_visits(trace: &Trace) -> bool {
    let is_traced =
        trace.tally.visits + trace.tally.evaluations.0 > 0 && trace.walks.iter().any(|span| span.is_announced);
    (is_traced || trace.tally.visits > 0 && trace.tally.torn == 0) && !is_lossy(trace)
}

/// The level that the user asked for.
pub(super) fn level(trace: &Trace) -> Option<Level> {
    let is_filtered = is_lossy(trace) || trace.tally.torn > 0 && !has_visits(trace);
    let has_leaks = trace.tally.level == Some(Level::Trace) && !trace.walks.is_empty() && is_filtered;
    if has_leaks {
        Some(if trace.walks.iter().any(|span| span.is_announced) { Level::Debug } else { Level::Info })
    } else {
        trace.tally.level
    }
}

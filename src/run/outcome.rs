//! How a command ended. A log never states success, so without text for the user it has to be inferred.

use super::trace::{Ending, Reported, Trace};
use crate::terraform::{Mark, Origin, knowledge};
use crate::vocabulary::{Level, Outcome, Walk};

/// The command's name, where the log has lost the line that gives it.
pub(super) fn inferred_name(trace: &Trace) -> &'static str {
    match trace.last_walk() {
        _ if trace.has(Mark::DestroyDone) => "destroy",
        Walk::Destroy => "destroy",
        Walk::Apply => "apply",
        Walk::Plan | Walk::Refresh => "plan",
        Walk::Import => "import",
        _ if trace.has(Mark::InitBegan) || trace.has(Mark::InitDone) => "init",
        _ => "",
    }
}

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

/// The outcome, and whether success is only assumed.
pub(super) fn outcome(trace: &Trace, errors: &[Reported]) -> (Outcome, bool) {
    let said_done = [Mark::ApplyDone, Mark::DestroyDone, Mark::InitDone].into_iter().any(|mark| trace.has(mark));
    if said_done {
        return (Outcome::Succeeded, false);
    }
    let has_ending =
        |ending| trace.vertices.values().flat_map(|vertex| &vertex.visits).any(|visit| visit.ending == ending);
    let lost_provider = errors.iter().any(|error| knowledge::means_lost_provider(&error.problem.summary));
    let has_died = trace.problems.iter().any(|it| it.problem.origin == Origin::PluginDeath) && !errors.is_empty();
    let outcome = if trace.panic.is_some() || trace.has(Mark::CrashBanner) || has_ending(Ending::Panicked) {
        Outcome::Crashed
    } else if trace.has(Mark::Interrupted) {
        Outcome::Incomplete
    } else if lost_provider || has_died {
        Outcome::Crashed
    } else if !errors.is_empty()
        || trace.has(Mark::Failed)
        || trace.has(Mark::Declined)
        || has_ending(Ending::Skipped)
        || has_ending(Ending::Failed)
    {
        Outcome::Failed
    } else {
        return without_errors(trace);
    };
    (outcome, false)
}

fn without_errors(trace: &Trace) -> (Outcome, bool) {
    // This counts only here, since a script can exit 0 after Terraform failed.
    if trace.has(Mark::ExitedZero) {
        return (Outcome::Succeeded, false);
    }
    let last_start = trace.walks.last().map_or(0, |span| span.line);
    let has_shut_down = trace.marks.get(&Mark::ShutDown).is_some_and(|(line, _)| *line > last_start);
    let stopped_early = (if has_shut_down { Outcome::Failed } else { Outcome::Incomplete }, false);
    let said_done = trace.has(Mark::OtherDone) || trace.name == "plan" && trace.has(Mark::PlanShown);
    let is_at_work = || trace.vertices.values().filter_map(|vertex| vertex.visits.last()).any(|visit| visit.depth > 0);
    if !said_done && !has_shut_down && (!trace.waits.is_empty() || has_visits(trace) && is_at_work()) {
        return (Outcome::Incomplete, false);
    }
    let Some(final_walk) = knowledge::final_walk(&trace.name) else {
        return match trace.name.as_str() {
            _ if trace.has(Mark::ExitedNonZero) => (Outcome::Failed, false),
            _ if trace.has(Mark::InitBegan) || is_waiting(trace) => (Outcome::Incomplete, false),
            _ => (Outcome::Succeeded, !said_done),
        };
    };
    if trace.has(Mark::ExitedNonZero) {
        return stopped_early;
    }
    if said_done {
        return (Outcome::Succeeded, false);
    }
    // Text for the user would have ended by saying so.
    if trace.has_ui() && matches!(trace.name.as_str(), "plan" | "apply" | "destroy") {
        return stopped_early;
    }
    if trace.has(Mark::Remote) || is_lossy(trace) && (has_shut_down || level(trace) > Some(Level::Debug)) {
        return (Outcome::Succeeded, true);
    }
    let Some(span) = trace.span(final_walk) else {
        // Below DEBUG only the plan and apply walks leave a line, and not in every release.
        let would_show = level(trace) <= Some(Level::Debug)
            || final_walk >= Walk::Plan && (final_walk == Walk::Plan || !trace.tally.has_old_header);
        return if would_show { stopped_early } else { (Outcome::Succeeded, true) };
    };
    if !span.is_announced
        && !trace.is_tail()
        && !is_lossy(trace)
        && level(trace) <= Some(Level::Debug)
        && trace.tally.core > 0
    {
        return stopped_early;
    }
    if has_visits(trace) || level(trace) == Some(Level::Trace) {
        let is_idle =
            !trace.vertices.values().filter_map(|vertex| vertex.visit(span.walk)).any(|visit| visit.is_in_flight());
        let has_ended = span.reached_root || is_idle && has_shut_down;
        return if has_ended { (Outcome::Succeeded, false) } else { (Outcome::Incomplete, false) };
    }
    let count = |mark| trace.marks.get(&mark).map_or(0, |(_, count)| *count);
    let has_running_plugin = count(Mark::PluginStarted) > count(Mark::PluginExited);
    if has_shut_down {
        (Outcome::Succeeded, false)
    } else if has_running_plugin || is_lossy(trace) || count(Mark::PluginExited) == 0 && is_waiting(trace) {
        (Outcome::Incomplete, false)
    } else {
        (Outcome::Succeeded, true)
    }
}

/// Whether the log ends with a request that was neither answered nor tried again.
fn is_waiting(trace: &Trace) -> bool {
    let mut finished = foldhash::HashSet::default();
    trace
        .calls
        .iter()
        .rev()
        .any(|call| finished.insert(&call.source.rpc) && call.is_unanswered() && call.source.rpc.is_some())
}

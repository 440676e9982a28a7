//! One error is reported up to four times: by the provider, by the vertex, by each of its parents, and to the user.

use foldhash::{HashMap, HashSet};

use super::trace::{Reported, Trace, VertexId};
use crate::model::Walk;
use crate::terraform::{Origin, Problem, knowledge};
use crate::text::{first_line, on_one_line};

/// Matching by text alone compares pairs, so it stops at more errors than anyone would read.
const MOST_MATCHED_BY_TEXT: usize = 200;

/// The command's errors, once each, with the best that every source knows of them.
pub(super) fn errors(trace: &Trace) -> Vec<Reported> {
    let from = |origin| trace.problems.iter().filter(move |it| it.problem.origin == origin && !it.problem.is_warning);
    let mut logged = distinct(trace, from(Origin::Logged));
    let mut by_vertex: HashMap<Option<VertexId>, Vec<usize>> = HashMap::default();
    logged.iter().enumerate().for_each(|(index, error)| by_vertex.entry(error.vertex).or_default().push(index));

    let mut unlogged = Vec::new();
    let mut is_shown = vec![false; logged.len()];
    for shown in distinct(trace, from(Origin::Shown)) {
        let fits = |index: &usize| !is_shown[*index] && is_same_error(trace, &logged[*index], &shown);
        let at_vertex = by_vertex.get(&shown.vertex).and_then(|indexes| indexes.iter().copied().find(fits));
        match at_vertex.or_else(|| (0..logged.len().min(MOST_MATCHED_BY_TEXT)).find(fits)) {
            Some(index) => {
                is_shown[index] = true;
                let error = &mut logged[index];
                (error.vertex, error.is_guess) =
                    (shown.vertex.or(error.vertex), error.is_guess && shown.vertex.is_none());
                error.problem = shown.problem;
            }
            None => unlogged.push(placed(trace, shown)),
        }
    }

    let mut by_summary: HashMap<&str, Vec<&Problem>> = HashMap::default();
    from(Origin::Provider)
        .for_each(|it| by_summary.entry(first_line(&it.problem.summary)).or_default().push(&it.problem));
    for error in logged.iter_mut().filter(|error| error.problem.detail.is_empty()) {
        let details = by_summary.get(error.problem.summary.as_str()).map_or(&[][..], Vec::as_slice);
        if let Some(first) = details
            .first()
            .filter(|first| details.iter().take(MOST_MATCHED_BY_TEXT).all(|it| it.detail == first.detail))
        {
            error.problem.detail.clone_from(&first.detail);
        }
    }
    logged.append(&mut unlogged);
    // Releases from 0.14 to 1.0 log no error of their own, and a log of provider lines has nothing else.
    if logged.is_empty() {
        return from(Origin::Provider).map(|error| with_owner(trace, error.clone())).collect();
    }
    logged
}

/// Drops repeats, and the copies that enclosing steps and expanding parents log.
fn distinct<'a>(trace: &'a Trace, errors: impl Iterator<Item = &'a Reported>) -> Vec<Reported> {
    let errors: Vec<_> = errors.collect();
    let summary = |error: &'a Reported| error.problem.summary.as_str();
    let named: HashSet<&str> =
        errors.iter().filter(|error| error.vertex.is_some() && !error.is_guess).map(|error| summary(error)).collect();
    let instances = errors.iter().filter_map(|error| Some((error.vertex?, summary(error))));
    let of_instances: HashSet<_> = instances
        .filter(|(vertex, _)| trace.block_of(*vertex) != *vertex)
        .map(|(vertex, summary)| (trace.block_of(vertex), summary))
        .collect();

    let mut seen = HashSet::default();
    let is_kept = |error: &&'a Reported| {
        let is_logged = error.problem.origin == Origin::Logged;
        let is_vaguer = is_logged && (error.is_guess || error.vertex.is_none()) && named.contains(summary(error));
        let is_parents_copy =
            is_logged && error.vertex.is_some_and(|vertex| of_instances.contains(&(vertex, summary(error))));
        let detail = (!is_logged).then_some((&error.problem.detail, &error.problem.source));
        !is_vaguer && !is_parents_copy && seen.insert((error.vertex, summary(error), detail))
    };
    errors.into_iter().filter(is_kept).cloned().collect()
}

fn is_same_error(trace: &Trace, logged: &Reported, shown: &Reported) -> bool {
    if knowledge::is_placeholder(&logged.problem.summary) {
        return true;
    }
    let fits_vertex = match (logged.vertex, shown.vertex, &shown.problem.block) {
        _ if logged.is_guess => true,
        (Some(logged), Some(shown), _) => logged == shown || logged == trace.block_of(shown),
        (Some(logged), None, Some(block)) => is_in_block(trace, trace.block_of(logged), block),
        _ => true,
    };
    // Before 0.14 the logged line is the summary and the detail run together.
    let (logged, shown) = (on_one_line(&logged.problem.summary), on_one_line(first_line(&shown.problem.summary)));
    fits_vertex && (logged.contains(&shown) || shown.contains(&logged))
}

fn is_in_block(trace: &Trace, vertex: VertexId, block: &str) -> bool {
    trace.local_part(vertex) == block || block.starts_with("module.") && trace.address(vertex).contains(block)
}

/// Gives a diagnostic that was only printed the vertex that its source lines point to.
pub(super) fn placed(trace: &Trace, mut shown: Reported) -> Reported {
    if let (None, Some(block)) = (shown.vertex, &shown.problem.block) {
        let mut blocks =
            (0..trace.vertices.len()).filter(|id| trace.block_of(*id) == *id && trace.local_part(*id) == block);
        shown.vertex = blocks.next().filter(|_| blocks.next().is_none());
    }
    // With no log there are no walks, and a fault in the configuration is found while planning.
    if trace.walks.is_empty() && trace.tool.is_none() && shown.problem.block.is_some() {
        shown.walk = knowledge::walk_of_call(&shown.problem.detail).unwrap_or(Walk::Plan);
    }
    shown
}

fn with_owner(trace: &Trace, mut error: Reported) -> Reported {
    error.vertex = trace
        .calls
        .iter()
        .rfind(|call| call.source.rpc.is_some() && call.source.rpc == error.problem.rpc)
        .and_then(|call| call.owner);
    error
}

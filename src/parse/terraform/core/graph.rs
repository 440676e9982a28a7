//! Reads the records about the graph's edges and the order in which it is walked.
//!
//! ```text
//! ReferenceTransformer: "a_b.c" references: [var.x]
//! dag/walk: vertex "a_b.d" is waiting for "a_b.c"
//! [walkApply] Entering eval tree: a_b.c
//! ```

use super::phases::walk_named;
use super::split_quoted;
use crate::model::Action;
use crate::model::text::split_once;
use crate::parse::terraform::{Event, Out, PlanSource, Progress, WalkSign, addresses};

/// Returns whether the record was about the graph.
pub(in crate::parse::terraform) fn read_graph(text: &str, out: &mut Out<'_>) -> bool {
    if let Some(rest) = text.strip_prefix("ReferenceTransformer: ") {
        read_references(rest, out);
    } else if let Some(rest) = text.strip_prefix("dag/walk: vertex ") {
        if let Some((waiter, rest)) = split_quoted(rest)
            && let Some(awaited) = first_quoted(rest)
        {
            out.emit(Event::Waiting { waiter, awaited });
        }
    } else if let Some(rest) = text.strip_prefix("dag/walk: upstream ") {
        // `dag/walk: upstream of "a_b.c" errored, so skipping`
        if let Some(name) = first_quoted(rest) {
            out.emit(Event::Vertex(name, Progress::Skipped));
        }
    } else if let Some(rest) = text.strip_prefix("[walk")
        && let Some((tag, rest)) = split_once(rest, "] ")
    {
        // The tag, as in `[walkApply]`, shows which walk is under way.
        if let Some(walk) = walk_named(tag) {
            out.emit(Event::Walk(walk, WalkSign::Implied));
        }
        match split_once(rest, " eval tree: ") {
            Some(("Entering", name)) => out.emit(Event::Vertex(name, Progress::EvalEntered)),
            Some(("Exiting", name)) => out.emit(Event::Vertex(name, Progress::EvalLeft)),
            _ => {}
        }
    } else {
        return false;
    }
    true
}

/// Reads `"a_b.c" references: [var.x]`.
fn read_references(text: &str, out: &mut Out<'_>) {
    let Some((vertex, rest)) = split_quoted(text) else {
        return;
    };
    let Some(list) = rest.strip_prefix(" references: [") else {
        return;
    };
    // The apply graph has a node `action.a_b.c (apply - ...)` for each `action` block that is
    // invoked. `contains` is slower than `ends_with`, so it is tested last.
    let is_invocation =
        vertex.ends_with(')') && !vertex.ends_with("(expand)") && vertex.contains(" (apply - ");
    if is_invocation && let Some(block) = addresses::action_block(vertex) {
        out.emit(Event::Planned {
            vertex: &block,
            action: Action::Invoke,
            source: PlanSource::Listed,
        });
    } else {
        let list = list.strip_suffix(']').unwrap_or(list);
        out.emit(Event::References { vertex, list });
    }
}

fn first_quoted(text: &str) -> Option<&str> {
    Some(split_quoted(&text[text.find('"')?..])?.0)
}

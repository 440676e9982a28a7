//! Reads the records that say which action is planned for an instance, and when it is applied.
//!
//! ```text
//! writeChange: recorded Create change for a_b.c
//! a_b.c: applying the planned Create change
//! ```

use crate::model::Action;
use crate::model::text::split_once;
use crate::parse::terraform::{Event, Out, PlanSource, Progress, addresses};

pub(super) fn read_action(text: &str, out: &mut Out<'_>) {
    let Some((prefix, rest)) = split_once(text, ": ") else {
        if let Some(vertex) = text.strip_prefix("Starting apply for ") {
            // `None`, because the record does not say which action is applied.
            out.emit(Event::Vertex(vertex, Progress::Applying(None)));
        }
        return;
    };
    if let Some((vertex, change)) = split_once(text, ": applying the planned ") {
        let action = change.split(' ').next().and_then(action_named);
        out.emit(Event::Vertex(vertex, Progress::Applying(action)));
    } else if let Some((vertex, _)) = split_once(rest, " encountered an error during creation") {
        out.emit(Event::Vertex(vertex, Progress::Failed));
    } else if prefix == "apply"
        && let Some(vertex) = rest.strip_suffix(": executing Apply")
    {
        out.emit(Event::Vertex(vertex, Progress::Applying(None)));
    } else if let Some((words, vertex)) = split_once(rest, " change for ") {
        read_planned(prefix, words, vertex, out);
    }
}

/// Reads the parts of `PREFIX: WORDS change for VERTEX`, such as
/// `writeChange: recorded Create change for a_b.c`. `DiffTransformer` lists the planned changes
/// while the apply graph is built.
fn read_planned(prefix: &str, words: &str, vertex: &str, out: &mut Out<'_>) {
    let (source, name) = match (prefix, words.split_once(' ')) {
        ("writeChange" | "EvalWriteDiff", Some(("recorded", name))) => (PlanSource::Recorded, name),
        ("DiffTransformer", Some(("found", name))) => (PlanSource::Listed, name),
        _ => return,
    };
    let Some(action) = action_named(name) else {
        return;
    };
    let deposed =
        addresses::split_deposed(vertex).or_else(|| addresses::split_bare_deposed(vertex));
    out.emit(match deposed {
        Some((vertex, key)) => Event::Deposed {
            vertex,
            key,
            action,
            source,
        },
        None => Event::Planned {
            vertex,
            action,
            source,
        },
    });
}

/// The action for the name that Terraform's records give it.
fn action_named(name: &str) -> Option<Action> {
    Some(match name {
        "NoOp" => Action::Nothing,
        "Create" => Action::Create,
        "Read" => Action::Read,
        "Update" => Action::Update,
        "Delete" => Action::Delete,
        "DeleteThenCreate" => Action::Replace,
        "CreateThenDelete" => Action::ReplaceCreateFirst,
        "CreateThenForget" | "ForgetThenCreate" => Action::ReplaceKeepingOld,
        "Forget" => Action::Forget,
        _ => return None,
    })
}

//! Reads the records about a command as a whole: where each walk starts, and milestones such as an
//! interrupt or the unlocking of the state.
//!
//! ```text
//! Starting graph walk: walkApply
//! statemgr.Filesystem: unlocking terraform.tfstate
//! ```

use super::plugins::read_binary;
use crate::model::text::begins;
use crate::model::{FactKind, Walk};
use crate::parse::terraform::{Event, Milestone, Out, WalkSign, command};

/// Prefixes of the records that announce a walk of the graph. Each `WalkSign` says whether the
/// graph is being built or the walk has started. The walk's name follows the prefix.
const WALK_SIGNS: &[(&str, WalkSign)] = &[
    ("Starting graph walk: walk", WalkSign::Started),
    ("terraform: building graph: GraphType", WalkSign::Building),
    ("Building and walking ", WalkSign::Building),
    ("backend/local: apply calling ", WalkSign::Building),
    ("backend/local: plan calling ", WalkSign::Building),
];

/// Prefixes of the records that mark a milestone, each with its milestone.
const MILESTONES: &[(&str, Milestone)] = &[
    ("Starting shadow graph walk", Milestone::ShadowBegan),
    ("Shadow graph ", Milestone::ShadowEnded),
    ("terraform: Stop called", Milestone::Interrupted),
    ("tofu: Stop called", Milestone::Interrupted),
    ("Stop called, initiating", Milestone::Interrupted),
    ("statemgr.Filesystem: unlocking", Milestone::ShutDown),
    (
        "backend/local: plan operation completed",
        Milestone::ShutDown,
    ),
    (
        "plugin: waiting for all plugin processes",
        Milestone::ShutDown,
    ),
    // Despite its words, this is logged once the refresh has returned.
    (
        "backend/local: refresh calling Refresh",
        Milestone::ShutDown,
    ),
    ("waiting for all plugin processes", Milestone::ShutDown),
    ("Planning encountered errors", Milestone::Failed),
    ("State storage ", Milestone::StateUpdated),
    (
        "statemgr.Filesystem: writing snapshot at errored.tfstate",
        Milestone::StateLost,
    ),
    // The record `plugin started` is missing from a log at INFO level. These two are logged at
    // INFO, so they stand in for it.
    ("provider: configuring client", Milestone::PluginStarted),
    ("plugin: configuring client", Milestone::PluginStarted),
    ("backend/remote: starting", Milestone::Remote),
    ("cloud: starting", Milestone::Remote),
];

/// Returns whether the record needs no further reading.
pub(super) fn read_phase(text: &str, out: &mut Out<'_>) -> bool {
    if let Some((start, sign)) = WALK_SIGNS.iter().find(|(start, _)| begins(text, start)) {
        let name = text[start.len()..].split(' ').next().unwrap_or("");
        if let Some(walk) = walk_named(name) {
            out.emit(Event::Walk(walk, *sign));
        }
    } else if let Some((_, milestone)) = MILESTONES.iter().find(|(start, _)| begins(text, start)) {
        out.emit(Event::Milestone(*milestone));
    } else if text.starts_with("backend/local: Failed to request user input")
        && text.ends_with("interrupted")
    {
        out.emit(Event::Milestone(Milestone::Interrupted));
    } else if begins(text, "no planned changes, skipping") {
        // This fact is about the whole command, so it has no vertex, and it needs no name.
        out.fact(None, FactKind::HasChanges, "", "no");
    } else if begins(text, "building apply graph to check") {
        out.fact(None, FactKind::HasChanges, "", "yes");
    } else if let Some(list) = text.strip_prefix("CLI args: ") {
        command::read_arguments(list, out);
    } else if let Some(binary) = text.strip_prefix("found provider \"") {
        read_binary(binary.trim_end_matches('"'), out);
    } else {
        // These records give no event here, and are not worth keeping as plain messages to compare
        // either.
        return command::header(text).is_some()
            || text.starts_with("backend/local: ")
            || text.starts_with("building ")
            || text.starts_with("statemgr.Filesystem: writing");
    }
    true
}

pub(super) fn walk_named(name: &str) -> Option<Walk> {
    Some(match name {
        "Init" => Walk::Setup,
        "Input" => Walk::Input,
        "Validate" | "validate" => Walk::Validate,
        "Refresh" => Walk::Refresh,
        "Plan" | "PlanDestroy" | "plan" => Walk::Plan,
        "Apply" | "apply" => Walk::Apply,
        "Destroy" => Walk::Destroy,
        "Import" => Walk::Import,
        "Eval" | "'eval'" => Walk::Eval,
        _ => return None,
    })
}

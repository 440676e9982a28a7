//! Words the links of a chain that explains why a resource changes, and the remark that may follow
//! the chain. `json::because` joins them into lines.

use crate::model::{Action, Explanation, Link, Missing, Reason, ReasonKind, VertexKind};
use crate::report::amounts::some_of;

/// What follows the vertex's name: `is replaced: triggers.zone is unknown`.
pub(crate) fn link(link: &Link) -> String {
    let verb = match link.action.map(Action::plain) {
        Some(Action::Create) => "is created",
        Some(Action::Read) => "is read at apply",
        Some(Action::Update) => "is updated",
        Some(Action::Delete) => "is deleted",
        Some(Action::Forget) => "is forgotten",
        Some(Action::Invoke) => "is invoked",
        Some(_) => "is replaced",
        None if link.vertex.kind() == VertexKind::Variable => "is set on the command line",
        None if link.reason.is_some() => "has no planned action",
        None => "differs",
    };
    let names: Vec<_> = link
        .paths
        .iter()
        .map(|path| {
            if path.is_root() {
                "its value"
            } else {
                path.as_str()
            }
        })
        .collect();
    let own = link
        .reason
        .as_ref()
        .filter(|reason| reason.kind != ReasonKind::Deferred);
    match (own, some_of(&names, 3)) {
        (Some(reason), _)
            if reason.kind == ReasonKind::Drift && reason.subject == *link.vertex.identity() =>
        {
            let found = if link.action == Some(Action::Create) {
                "the refresh did not find it"
            } else {
                "it changed outside Terraform"
            };
            format!("{verb}: {found}")
        }
        (Some(own), _) if own.kind != ReasonKind::ForcesReplacement || names.is_empty() => {
            format!("{verb}: {}", reason(own))
        }
        (_, paths) if link.are_unknown => format!("{verb}: {paths} is unknown"),
        (Some(_), paths) => format!("{verb}: a change in {paths} forces it"),
        (None, paths) if paths.is_empty() => verb.to_owned(),
        (None, paths) => format!("{verb} ({paths})"),
    }
}

fn reason(reason: &Reason) -> String {
    let subject = &reason.subject;
    match reason.kind {
        ReasonKind::Tainted => "it is tainted, or an earlier replacement failed".to_owned(),
        ReasonKind::Requested
            if subject.starts_with("-target") || subject.starts_with("-exclude") =>
        {
            format!("only one run is limited by {subject}")
        }
        ReasonKind::Requested if reason.is_flag() => format!("{subject} asks for that"),
        ReasonKind::Requested => format!("{subject} triggers it"),
        ReasonKind::Drift => format!("{subject} changed outside Terraform"),
        ReasonKind::ForcesReplacement => format!("a change in {subject} forces it"),
        ReasonKind::Removed => format!("the configuration no longer has {subject}"),
        ReasonKind::Moved => format!("it has moved from {subject}"),
        ReasonKind::Deferred => format!("{subject} is read at apply"),
        ReasonKind::Upstream => format!("it follows from {subject}"),
        ReasonKind::Version => {
            format!("the version of {subject} differs, and the logs show no other reason")
        }
    }
}

/// The remark after a chain: a reason that concerns the whole run, or what the log lacks to explain
/// more.
pub(crate) fn beyond_chain(explanation: &Explanation) -> Option<String> {
    let of_run = explanation
        .reasons
        .first()
        .filter(|first| first.kind == ReasonKind::Version || explanation.chain.is_empty());
    of_run.map(reason).or(explanation.missing.as_ref().map(|missing| match missing {
        Missing::Values => {
            "the log does not show why; the plan's plain output would, and `tflogdiff record` captures it".to_owned()
        }
        Missing::Edges => "the log does not show where that comes from; one with TF_LOG=debug would".to_owned(),
        Missing::Flow(source) => {
            format!("it also depends on {source}, which changes, but no value is seen to come from there")
        }
    }))
}

//! Reads the reason that Terraform gives for a change, such as a taint, a move or `-replace`.
//!
//! A reason can be in a plan heading, a JSON field, the command line or a log record. Wherever it
//! is found, it becomes an `Event::Reason` with a kind and a subject. The subject is what the
//! reason names, such as a flag, an old address or a tainted instance. The `-var` arguments are
//! also read here, but become facts and not reasons.

use super::{Event, Out, addresses, flags};
use crate::model::text::{mentions, pattern, split_once};
use crate::model::{DESTROY, FactKind, ReasonKind};

const REPLACE: &str = "-replace";

/// OpenTofu destroys an object when its block changes to `enabled = false`. The reason is then
/// `Removed`. The subject of a `Removed` reason is what the configuration no longer has, so here
/// the subject is `enabled = true`.
const ENABLED: &str = "enabled = true";

/// The subject of a `Requested` reason when the log does not say which trigger changed.
pub(crate) const TRIGGER: &str = "replace_triggered_by";

/// Reads the text after the address in a plan heading: `is tainted, so must be replaced`.
pub(super) fn in_heading(vertex: &str, rest: &str, out: &mut Out<'_>) {
    if mentions(rest, "is tainted") || mentions(rest, "(tainted)") {
        out.reason(vertex, ReasonKind::Tainted, vertex);
    } else if rest.ends_with("as requested") {
        out.reason(vertex, ReasonKind::Requested, REPLACE);
    } else if rest.ends_with(TRIGGER) {
        out.reason(vertex, ReasonKind::Requested, TRIGGER);
    }
}

/// Parses a line such as `(because a_b.c is not in configuration)` under a plan heading. Returns
/// `None` for any other line, and `Some(None)` for a reason that names nothing. Otherwise it
/// returns the subject: the address, key or setting that is gone from the configuration.
pub(super) fn under_heading(line: &str) -> Option<Option<&str>> {
    if line.starts_with("(because enabled is false") {
        return Some(Some(ENABLED));
    }
    let reason = pattern!(
        r"^\(because (?:(?:index |key )?(.+?) (?:is not in|is out of range|was moved)|resource )"
    );
    Some(reason.captures(line)?.get(1).map(|gone| gone.as_str()))
}

/// The `reason` of a change under `-json`, or its `action_reason` in a plan's JSON.
pub(super) fn in_message(vertex: &str, reason: &str, out: &mut Out<'_>) {
    match reason {
        "tainted" | "replace_because_tainted" => out.reason(vertex, ReasonKind::Tainted, vertex),
        "requested" | "replace_by_request" => out.reason(vertex, ReasonKind::Requested, REPLACE),
        TRIGGER | "replace_by_triggers" => out.reason(vertex, ReasonKind::Requested, TRIGGER),
        "delete_because_enabled_false" => out.reason(vertex, ReasonKind::Removed, ENABLED),
        other if other.starts_with("delete_because") => {
            out.reason(vertex, ReasonKind::Removed, vertex)
        }
        _ => {}
    }
}

/// Reads `-replace`, `-target`, `-exclude`, `-destroy` and `-var`.
pub(super) fn in_arguments(arguments: &[String], out: &mut Out<'_>) {
    for flag in flags::flags(arguments) {
        let mut request = |subject: &str| {
            out.emit(Event::Reason {
                vertex: None,
                kind: ReasonKind::Requested,
                subject,
            })
        };
        match (flag.name, flag.value.unwrap_or("")) {
            ("replace", vertex) => out.reason(vertex, ReasonKind::Requested, REPLACE),
            (name @ ("target" | "exclude"), vertex) => request(&format!("-{name}={vertex}")),
            ("destroy", _) if flag.is_on() => request(DESTROY),
            ("var", assignment) => {
                let (name, value) = assignment.split_once('=').unwrap_or((assignment, ""));
                // The fact belongs to the variable's vertex, so it needs no name of its own.
                out.fact(Some(&format!("var.{name}")), FactKind::Argument, "", value);
            }
            _ => {}
        }
    }
}

/// Whether a warning says that `-target` was given.
pub(crate) fn means_targeting(summary: &str) -> bool {
    summary == "Resource targeting is in effect"
}

/// Reads the reasons in log records. It also sees the records that the other readers ignore.
pub(super) fn in_record(text: &str, out: &mut Out<'_>) {
    if let Some(rest) = text.strip_prefix("attachDataDependenciesTransformer: ") {
        if let Some((vertex, list)) = split_once(rest, " depends on [") {
            for awaited in addresses::referenced_names(list.strip_suffix(']').unwrap_or(list)) {
                out.reason(vertex, ReasonKind::Upstream, awaited);
            }
        }
    } else if let Some(rest) = text.strip_prefix("ReplaceTriggeredBy forcing replacement of ") {
        if let Some((vertex, trigger)) = split_once(rest, " due to change in ") {
            out.reason(vertex, ReasonKind::Requested, trigger);
        }
    } else if let Some(rest) = text.strip_prefix("refactoring.ApplyMoves: resource ")
        && let Some((old, new)) = rest
            .trim_start_matches("instance ")
            .split_once(" has moved to ")
    {
        out.reason(new, ReasonKind::Moved, old);
    }
}

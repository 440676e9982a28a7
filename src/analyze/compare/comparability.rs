//! Says how far two commands can be compared, given how each was logged.
//!
//! It takes a pair of commands, and looks only at their source formats, tools and releases. The
//! modules that compare facts ask it before they call a difference real.
//!
//! A fact is one thing that a log shows, such as a planned action or an attribute's value. Its
//! source format is how the log shows it, such as a plan's text or a plan's JSON. A command's
//! `coverage` gives the source format of each kind of fact that its log shows in full.

use crate::model::{Command, FactKind, Pair, Precision, SourceFormat};

/// Whether both logs show this kind of fact in full and in comparable source formats, so that a
/// fact missing from one of them is a real difference.
pub(super) fn is_comparable(pair: Pair<&Command>, fact_kind: FactKind) -> bool {
    let source_formats = pair.map(|command| command.facts.coverage.get(&fact_kind));
    if source_formats.good.is_none() || source_formats.bad.is_none() {
        return false;
    }
    // Planned values are the only facts that can be compared between a plan's text and its JSON.
    let is_planned_value = matches!(fact_kind, FactKind::Attribute | FactKind::PlannedOutput);
    source_formats.good == source_formats.bad || (is_planned_value && is_across_forms(pair))
}

/// How strictly values of this kind can be compared, given the formats that they were read from.
pub(super) fn precision(pair: Pair<&Command>, fact_kind: FactKind) -> Precision {
    let is_shown = |command: &Command| command.facts.coverage.contains_key(&fact_kind);
    // Facts that were saved in version 1 of the snapshot format have no types, and more of each
    // value is masked as noise.
    if pair.good.capture.is_format_1 || pair.bad.capture.is_format_1 {
        Precision::Format1
    } else if is_shown(pair.good) && is_shown(pair.bad) && !is_comparable(pair, fact_kind) {
        Precision::Untyped
    } else {
        Precision::Typed
    }
}

/// Whether the sides have a plan in its two different forms: one as JSON, the other as text.
pub(super) fn is_across_forms(pair: Pair<&Command>) -> bool {
    let formats = pair
        .map(|command| command.facts.coverage.get(&FactKind::Attribute))
        .both();
    formats.contains(&Some(&SourceFormat::PlanJson))
        && formats.contains(&Some(&SourceFormat::PlanText))
}

/// Whether the sides differ in the plan's form (text or JSON), in tool (Terraform or OpenTofu) or
/// in the tool's release. Each form, tool and release has its own way to pair a list's old and new
/// elements, and to print `""`.
pub(super) fn may_print_differently(pair: Pair<&Command>) -> bool {
    let Pair { good, bad } = pair.map(|command| &command.versions);
    let is_opentofu = Pair { good, bad }.map(|it| it.tool.as_deref() == Some("opentofu"));
    is_across_forms(pair) || good.core_differs_from(bad) || is_opentofu.good != is_opentofu.bad
}

//! Converts what is particular to snapshot format 1 into the current model.
//!
//! In format 1 every value is text, a failure is a single message, and an attribute's old value is
//! a separate entry. `read.rs` calls this module so that those snapshots keep working.
//!
//! An entry is one `key = value` line of the file. A fact is something that Terraform did, such as
//! a planned action, and most facts are one entry. An `Inference` is a failure that tflogdiff
//! concluded from a log that does not state it.

use std::collections::BTreeMap;

use super::values::read_untyped;
use crate::model::redact::{Redactor, Safe};
use crate::model::{
    Action, Content, Fact, FactKind, Facts, Inference, Key, Path, Signature, Subject,
};

/// What format 1 adds to an attribute's path in the entry that holds its old value.
const BEFORE: &str = " (before)";

/// Format 1 stored an inferred failure as a message that begins with one of these prefixes.
const INFERENCES: [(&str, Inference); 7] = [
    ("the provider died (", Inference::ProviderDied),
    ("the provider stopped responding", Inference::ProviderSilent),
    (
        "Terraform panicked; the message went to the terminal only",
        Inference::PanicNotLogged,
    ),
    (
        "it was cancelled at the approval prompt",
        Inference::Declined,
    ),
    ("interrupted while it was running", Inference::Interrupted),
    ("still running when the log ends", Inference::StillRunning),
    ("the log ends before the command does", Inference::CutOff),
];

/// Splits a stored message into what was inferred, if anything, and the words from the log. Those
/// words become the `Signature`, which is used to compare failures.
pub(super) fn failure(message: &Safe) -> (Option<Inference>, Signature) {
    // Format 1 stores the summary and the detail of a message as one text, which `is_joined`
    // records.
    let joined = |summary| Signature {
        summary,
        is_joined: true,
        ..Signature::default()
    };
    if message.is_empty() {
        return (Some(Inference::ErrorNotLogged), joined(Safe::default()));
    }
    for (words, inference) in INFERENCES {
        if message.starts_with(words) {
            let rest = message.slice(words.len()..message.len());
            // Drop the `)` that closes `the provider died (REASON)`, so that only the reason
            // remains.
            let summary = rest.map(|rest| rest.replacen(')', "", 1).trim().to_owned());
            return (Some(inference), joined(summary));
        }
    }
    (None, joined(message.clone()))
}

/// The content of a format 1 entry. The TOML value `true` stands for empty text.
pub(super) fn content(
    fact_kind: FactKind,
    name: &str,
    value: &toml::Value,
    redactor: &Redactor,
) -> Option<Content> {
    let text = if value.as_bool() == Some(true) {
        ""
    } else {
        value.as_str()?
    };
    Some(match (fact_kind, name, text) {
        // These placeholders can stand in for a fact of any kind.
        (.., "‹varies›" | "‹unknown›") => Content::Value(read_untyped(text, redactor)),
        (FactKind::Exists | FactKind::DependsOn | FactKind::Declared, ..) => Content::Present,
        // The order of a replacement has an entry of its own, `planned order`.
        (FactKind::Planned, "order", "create first") => Content::Action(Action::ReplaceCreateFirst),
        (FactKind::Planned, "order", _) => Content::Action(Action::Replace),
        (FactKind::Planned | FactKind::Applied, ..) => {
            Content::Action(value.clone().try_into().ok()?)
        }
        _ => Content::Value(crate::model::Value::Untyped(
            redactor.text(text.trim_end_matches('\n')).into(),
        )),
    })
}

/// Format 1 has separate entries for an old value, as in `size (before)`, and for the order of a
/// replacement. This merges each such entry into the fact that it belongs to.
pub(super) fn merge_parts(facts: &mut Facts) {
    // The only `Planned` entry that has a path is `planned order`.
    let is_part = |key: &Key| {
        key.view().path().is_some_and(|path| {
            key.fact_kind == FactKind::Planned || path.as_str().ends_with(BEFORE)
        })
    };
    let (parts, mut wholes): (BTreeMap<_, _>, BTreeMap<_, _>) =
        facts.table.cloned().partition(|(key, _)| is_part(key));
    for (key, part) in parts {
        if key.fact_kind == FactKind::Planned {
            // The order was read as an action, such as `ReplaceCreateFirst`. It overwrites the
            // action in the same instance's plain `planned` entry.
            let whole = wholes.get_mut(&Key {
                subject: Subject::Itself,
                ..key
            });
            if let Some(Fact {
                content: Content::Action(action),
                ..
            }) = whole
            {
                *action = part.view().action().unwrap_or(Action::ReplaceInEitherOrder);
            }
        } else if let Some(path) = key.view().path() {
            // `size (before)` becomes the old value of `size`.
            let name = path.text().part(|text| text.trim_end_matches(BEFORE));
            let subject = Subject::Path(Path::from_text(name));
            if let Some(whole) = wholes.get_mut(&Key { subject, ..key }) {
                *whole = whole.clone().with_before(part.view().value().cloned());
            }
        }
    }
    facts.table = wholes.into_iter().collect();
}

/// Marks as partial each call, other than a `GET`, that has no body parameters. Partial means that
/// some parameters may be missing. The releases that wrote format 1 did not read every request
/// body, so such a call may have had a body after all.
pub(super) fn mark_missing_bodies(facts: &mut Facts) {
    for call in &mut facts.calls {
        // Two kinds of parameter are not from the body. A query parameter has a path such as
        // `?name`. A detail that tflogdiff adds about the request has a path such as `(host)`.
        let has_body = call
            .parameters
            .paths()
            .any(|path| !path.as_str().starts_with(['?', '(']));
        call.is_partial |= !has_body && !call.operation.starts_with("GET ");
    }
}

//! Parses the comments above a resource in a plan's text, which give its address and its action.
//!
//! ```text
//!   # aws_instance.web must be replaced
//!   # (moved from aws_instance.app)
//! ```

use crate::model::Action;
use crate::model::text::{find_outside_keys, split_once};
use crate::parse::terraform::invocations::TriggerTiming;
use crate::parse::terraform::{addresses, reasons};

/// The two kinds of drift: a managed object was deleted, or changed, by something other than
/// Terraform.
pub(in crate::parse::terraform) const DELETED: &str = "deleted";
pub(in crate::parse::terraform) const CHANGED: &str = "changed";

/// A move or an import in a heading is recorded as a made-up attribute of the resource, so that it
/// is compared like any other. These are the names of those pseudo-attributes.
pub(in crate::parse::terraform) const MOVED_FROM: &str = "(moved from)";
pub(in crate::parse::terraform) const IMPORTED: &str = "(imported)";
pub(in crate::parse::terraform) const IMPORTED_FROM: &str = "(imported from)";

/// Each wording of an action, after the address.
#[rustfmt::skip]
const ACTIONS: &[(&str, Action)] = &[
    ("will be created", Action::Create),
    ("will be updated in-place", Action::Update),
    ("will be destroyed", Action::Delete),
    ("will be read during apply", Action::Read),
    ("must be replaced", Action::Replace),
    ("is tainted, so must be replaced", Action::Replace),
    ("is tainted, so it must be replaced", Action::Replace),
    ("will be replaced, as requested", Action::Replace),
    ("will be replaced due to changes in replace_triggered_by", Action::Replace),
    ("will no longer be managed by Terraform, but will not be destroyed", Action::Forget),
    ("will be removed from Terraform state, but will not be destroyed", Action::Forget),
    ("will be removed from the OpenTofu state but will not be destroyed", Action::Forget),
];

/// Fallback phrases that identify the action when a heading is cut off or has new wording.
const FALLBACK_PHRASES: &[(&str, Action)] = &[
    ("will be created", Action::Create),
    ("will be updated", Action::Update),
    ("will be destroyed", Action::Delete),
    ("will be read", Action::Read),
    ("be replaced", Action::Replace),
    ("will no longer be managed", Action::Forget),
    ("will be removed from ", Action::Forget),
];

/// Lines under a heading that only repeat what its action or its values say.
const HARMLESS_NOTES: &[&str] = &[
    "(config refers to values not yet known)",
    "(depends on a resource or a module with changes pending)",
    "(config will be reloaded to verify a check block)",
    "(left over from a partially-failed replacement of this instance)",
    "(config will be generated)",
    "(destroy = false is set in the configuration)",
    "Warning: this will destroy the imported resource",
];

pub(super) struct Heading<'a> {
    pub vertex: &'a str,
    /// What follows the address.
    pub words: &'a str,
    pub meaning: HeadingMeaning<'a>,
    /// Whether the wording is known. False if the wording matched only a fallback phrase, or
    /// nothing.
    pub is_exact: bool,
}

pub(super) enum HeadingMeaning<'a> {
    Action(Action),
    /// An action on the deposed object with this key.
    Deposed(&'a str, Action),
    /// [`DELETED`] or [`CHANGED`].
    Drift(&'static str),
    MovedFrom(&'a str),
    Imported,
    Invoked,
}

/// `text` is a comment without its `# `.
pub(super) fn parse(text: &str) -> Option<Heading<'_>> {
    let (vertex, words) = text.split_at(find_outside_keys(text, b' ')?);
    let words = words.trim_start();
    let exact = |vertex, meaning| {
        Some(Heading {
            vertex,
            words,
            meaning,
            is_exact: true,
        })
    };
    // This heading is for an `action` block, whose address would fail the test below.
    if words.starts_with("will be invoked") {
        return exact(vertex, HeadingMeaning::Invoked);
    }
    if !addresses::is_instance_address(vertex) {
        return None;
    }
    match words {
        // Releases 0.15.4 to 1.0 print `has been changed`; from 1.1 it is `has changed`.
        "has changed" | "has been changed" => return exact(vertex, HeadingMeaning::Drift(CHANGED)),
        "has been deleted" => return exact(vertex, HeadingMeaning::Drift(DELETED)),
        "will be imported" => return exact(vertex, HeadingMeaning::Imported),
        _ => {}
    }
    if let Some(new) = words.strip_prefix("has moved to ") {
        return exact(new, HeadingMeaning::MovedFrom(vertex));
    }
    let deposed = addresses::split_deposed(text);
    // Skip `(deposed object 1a2b3c4d) `, which comes before the action's wording.
    let phrase = if deposed.is_some()
        && let Some((_, phrase)) = split_once(words, ") ")
    {
        phrase
    } else {
        words
    };
    let known = ACTIONS.iter().find(|(known, _)| *known == phrase);
    let action = known
        .or_else(|| {
            FALLBACK_PHRASES
                .iter()
                .find(|(known, _)| phrase.contains(known))
        })
        .map_or(Action::Unrecognised, |(_, action)| *action);
    let meaning = match deposed {
        Some((_, key)) => HeadingMeaning::Deposed(key, action),
        None => HeadingMeaning::Action(action),
    };
    Some(Heading {
        vertex,
        words,
        meaning,
        is_exact: known.is_some(),
    })
}

/// What a line under a heading says.
pub(super) enum Note<'a> {
    /// A pseudo-attribute such as `MOVED_FROM`, with its value.
    Attribute(&'static str, &'a str),
    /// A `(because ...)` line, with the address or key that the configuration no longer has, if the
    /// line names one.
    Removed(Option<&'a str>),
    /// The `action` blocks that follow are invoked by the change above.
    Invokes(TriggerTiming),
    Harmless,
}

/// `None` for a line that is not known.
pub(super) fn parse_note(text: &str) -> Option<Note<'_>> {
    let inside = text
        .strip_prefix('(')
        .and_then(|inside| inside.strip_suffix(')'))
        .unwrap_or("");
    if let Some(old) = inside.strip_prefix("moved from ") {
        Some(Note::Attribute(MOVED_FROM, old))
    } else if let Some(id) = inside.strip_prefix("imported from ") {
        Some(Note::Attribute(IMPORTED_FROM, id))
    } else if inside == "will be imported first" {
        Some(Note::Attribute(IMPORTED, "true"))
    } else if text == "Actions to be invoked before this change in order:" {
        Some(Note::Invokes(TriggerTiming::Before))
    } else if text == "Actions to be invoked after this change in order:" {
        Some(Note::Invokes(TriggerTiming::After))
    } else if HARMLESS_NOTES.contains(&text) {
        Some(Note::Harmless)
    } else {
        reasons::under_heading(text).map(Note::Removed)
    }
}

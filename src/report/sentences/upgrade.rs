//! Puts into English what an upgrade changes, such as `aws_instance.user_data now updates in
//! place`.
//!
//! A sentence is made for a subject. With a resource type as its subject, it describes a group of
//! instances. With an address, it describes one.

use super::changes::{self, warning_place};
use crate::model::upgrade::{NewAction, UpgradeEffect};
use crate::model::{Action, ChangeKind, Edit, Finding, Path, Value};
use crate::report::amounts::some_of;

const MAX_ATTRIBUTES: usize = 3;

pub(crate) fn summary(effect: &UpgradeEffect, subject: &str) -> String {
    let about = |text: String| match subject {
        "" => text,
        _ => format!("{subject}: {text}"),
    };
    match effect {
        UpgradeEffect::Failure(finding) => {
            let verb = if finding.change.kind() == ChangeKind::Crash { "crashes" } else { "fails" };
            let place = if subject.is_empty() { String::new() } else { format!(" at {subject}") };
            format!("the plan now {verb}{place}: {}", changes::change(&finding.change).summary)
        }
        UpgradeEffect::Misread => {
            "the plan has an action that this tflogdiff cannot account for; upgrade tflogdiff".to_owned()
        }
        UpgradeEffect::Action(new) => action(new, subject),
        UpgradeEffect::Import => format!("{subject} is now imported"),
        UpgradeEffect::Value(finding) => match finding.as_ref().and_then(|it| it.change.values()) {
            Some(change) => format!("{subject}.{} is now planned with another value", attribute(&change.path)),
            None => format!("{subject} is now planned with other values"),
        },
        UpgradeEffect::Output(_) => format!("{subject} changes"),
        UpgradeEffect::Other(finding) => about(changes::change(&finding.change).summary),
        UpgradeEffect::Warning(warning) if warning.detail.is_empty() => warning.title.to_string(),
        UpgradeEffect::Warning(warning) => format!("{}: {}", warning.title, warning.detail),
        UpgradeEffect::Operation { title, is_read: true } => {
            format!("{title} is now called, so the role needs its permission")
        }
        UpgradeEffect::Operation { title, .. } => {
            format!("{title} is now called during the plan, and may not be a read")
        }
        UpgradeEffect::StateUpgrade(versions) => format!(
            "the state of {subject} goes from schema {versions}; no way back after the next apply"
        ),
        UpgradeEffect::Identity => {
            "the state gains resource identities, which the old provider may refuse after the next apply".to_owned()
        }
        UpgradeEffect::Moved(_) => "moved to a new address".to_owned(),
        UpgradeEffect::NewAttribute(_) => "new attributes, unset or at their default".to_owned(),
        UpgradeEffect::DroppedAttribute(_) => "unset attributes that the schema has lost".to_owned(),
        UpgradeEffect::Undone(action) => format!("a pending {action} is no longer planned"),
        UpgradeEffect::Harmless(kind) => harmless(*kind).to_owned(),
    }
}

fn harmless(kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::Call => "other API calls to read the same objects",
        ChangeKind::Drift => "the refresh reads other values, and nothing is changed back",
        ChangeKind::Result => "data sources give other results",
        _ => "other variables, locals, module outputs or dependencies",
    }
}

fn action(new: &NewAction, subject: &str) -> String {
    match new.action {
        Action::Update => match edited_attributes(&new.edits).as_slice() {
            [] => format!("{subject} now updates in place"),
            [only] => format!("{subject}.{only} now updates in place"),
            several => format!(
                "{subject} now updates in place ({})",
                some_of(several, MAX_ATTRIBUTES)
            ),
        },
        Action::Create => format!("{subject} is now created"),
        Action::Delete if new.successor.is_some() => {
            format!("{subject} is now deleted, and created again at another address")
        }
        Action::Delete => format!("{subject} is now deleted"),
        Action::Read => format!("{subject} is now read at apply"),
        Action::Forget => format!("{subject} is now forgotten"),
        Action::Invoke => format!("{subject} is now invoked"),
        Action::Unrecognised | Action::Nothing => format!("{subject} has an unknown action"),
        _ if new.forcing.is_empty() => format!("{subject} is now replaced"),
        _ => {
            let forcing = distinct(new.forcing.iter().map(attribute));
            format!(
                "{subject} is now replaced, forced by {}",
                some_of(&forcing, MAX_ATTRIBUTES)
            )
        }
    }
}

/// The attributes that bring an update about. Those that become unknown, or go from one empty value
/// to another, are named only if there is no other.
fn edited_attributes(edits: &[Edit]) -> Vec<String> {
    let is_telling = |edit: &&Edit| edit.after != Value::Unknown && !edit.is_between_empty_values();
    let telling = distinct(
        edits
            .iter()
            .filter(is_telling)
            .map(|it| attribute(&it.path)),
    );
    if telling.is_empty() {
        return distinct(edits.iter().map(|it| attribute(&it.path)));
    }
    telling
}

/// The top-level attribute that a path is in.
fn attribute(path: &Path) -> String {
    path.as_str()
        .split(['.', '['])
        .next()
        .unwrap_or("")
        .to_owned()
}

fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    names
        .collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .collect()
}

/// The values, the error's text or the place that a reader needs beside the summary.
pub(crate) fn detail(effect: &UpgradeEffect) -> Vec<String> {
    let whole = |finding: &Finding| {
        let sentence = changes::change(&finding.change);
        [vec![sentence.summary], sentence.detail].concat()
    };
    match effect {
        UpgradeEffect::Failure(finding) | UpgradeEffect::Other(finding) => {
            changes::change(&finding.change).detail
        }
        UpgradeEffect::Value(Some(finding)) | UpgradeEffect::Output(finding) => whole(finding),
        UpgradeEffect::Action(new) if new.action != Action::Create => {
            new.edits.iter().map(changes::edit).collect()
        }
        UpgradeEffect::Warning(warning) if warning.place.is_some() => vec![warning_place(warning)],
        UpgradeEffect::Moved(old) => vec![format!("from {old}")],
        UpgradeEffect::NewAttribute(path) | UpgradeEffect::DroppedAttribute(path) => {
            vec![path.without_indexes()]
        }
        _ => Vec::new(),
    }
}

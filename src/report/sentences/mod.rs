//! Turns the model's changes, failures and reasons into English. The model holds no wording, so
//! every output format gets its sentences from here.

mod changes;
mod coverage;
mod failures;
mod reasons;
mod remarks;
pub(super) mod suspects;
pub(super) mod time;
mod values;

pub(crate) use self::changes::change;
pub(crate) use self::coverage::{caution, damage, not_compared};
pub(crate) use self::failures::{answer, headline};
pub(crate) use self::reasons::{beyond_chain, link};
use crate::model::{Command, StepKind};

#[derive(Default)]
pub(crate) struct Sentence {
    pub summary: String,
    /// The summary without its values, such as "`region` added", by which similar changes on other
    /// vertices are grouped. Empty if the whole summary serves.
    pub shared: String,
    pub detail: Vec<String>,
}

impl From<String> for Sentence {
    fn from(summary: String) -> Sentence {
        Sentence {
            summary,
            ..Sentence::default()
        }
    }
}

/// `apply`, or `apply in vpc`.
pub(crate) fn title(command: &Command) -> String {
    let name = if command.name.is_empty() {
        "run"
    } else {
        &command.name
    };
    command
        .unit
        .as_ref()
        .map_or_else(|| name.to_owned(), |unit| format!("{name} in {unit}"))
}

/// What comes before a step's own text.
pub(crate) fn step_opening(kind: StepKind) -> &'static str {
    match kind {
        StepKind::Visited => "visited",
        StepKind::Skipped => "skipped, since what it depends on failed",
        StepKind::Said | StepKind::Planned | StepKind::Crash => "",
        StepKind::Error => "error: ",
        StepKind::Warning => "warning: ",
        StepKind::Request(_) => "→ ",
        StepKind::Response(_) => "← ",
    }
}

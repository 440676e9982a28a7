//! The sentence for each thing that the model can say.

mod changes;
mod coverage;
mod failures;
mod reasons;
mod remarks;
pub(super) mod suspects;
pub(super) mod time;
mod values;

pub(crate) use self::changes::change;
pub(crate) use self::coverage::{blind_spots, caution, damage};
pub(crate) use self::failures::{answer, headline};
pub(crate) use self::reasons::{beyond_chain, link};
use crate::model::{Command, StepKind};

#[derive(Default)]
pub(crate) struct Sentence {
    pub summary: String,
    /// What like changes on other vertices share, if that is less than the summary.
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

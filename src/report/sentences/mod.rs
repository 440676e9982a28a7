//! Turns the model's changes, failures and reasons into English. The model holds no wording, so
//! every output format gets its sentences from here.

mod changes;
mod coverage;
mod facts;
mod failures;
pub(crate) mod hypotheses;
mod reasons;
mod root_causes;
pub(super) mod time;
#[cfg(feature = "cli")]
pub(super) mod upgrade;
mod values;

pub(crate) use self::changes::{change, edited_vertex, warning};
pub(crate) use self::coverage::{caveat, damage, not_compared};
pub(crate) use self::failures::{headline, response_status};
pub(crate) use self::reasons::{Predicate, beyond_chain, link};
pub(crate) use self::root_causes::root_cause;
use crate::model::{Command, StepKind};

/// What stands between a sentence's subject, such as "`ttl` changed", and its values.
pub(super) const BEFORE_VALUES: &str = ": ";

pub(crate) struct Sentence {
    pub summary: String,
    /// The length of the subject, which is the start of `summary` that holds no values, such as
    /// "`region` added". Similar changes on several resources are grouped by their subject.
    pub subject_len: usize,
    pub detail: Vec<String>,
    /// For an action, the attributes that it edits. Two updates are alike only if these are.
    pub edited: String,
}

impl Sentence {
    fn new(summary: impl Into<String>) -> Sentence {
        let summary = summary.into();
        Sentence {
            subject_len: summary.len(),
            summary,
            detail: Vec::new(),
            edited: String::new(),
        }
    }

    /// Turns "`ttl` changed" into "`ttl` changed: 300 → 60".
    fn with_values(mut self, values: &str) -> Sentence {
        self.summary = [&self.summary, BEFORE_VALUES, values].concat();
        self
    }

    fn with_detail(mut self, lines: impl IntoIterator<Item = String>) -> Sentence {
        self.detail = lines.into_iter().collect();
        self
    }

    fn with_prefix(mut self, prefix: &str) -> Sentence {
        self.summary = [prefix, &self.summary].concat();
        self.subject_len += prefix.len();
        self
    }
}

/// The title of a Terraform command: `apply`, or `apply in vpc` if it ran in the Terragrunt unit
/// `vpc`.
pub(crate) fn title(command: &Command) -> String {
    let unit = command.unit.as_ref().map(|unit| unit.as_str());
    title_from(&command.name, unit)
}

/// `name` is empty if the log does not say which command ran.
pub(super) fn title_from(name: &str, unit: Option<&str>) -> String {
    let name = if name.is_empty() { "run" } else { name };
    match unit {
        Some(test) if name == crate::model::ACCEPTANCE_TEST => test.to_owned(),
        Some(unit) => format!("{name} in {unit}"),
        None => name.to_owned(),
    }
}

/// What comes before the text of a step (one line of a resource's own log), such as `error: `. The
/// arrows mark an HTTP request and its response.
pub(crate) fn step_opening(kind: StepKind) -> &'static str {
    match kind {
        StepKind::Visited => "visited",
        StepKind::Skipped => "skipped, since what it depends on failed",
        StepKind::Message | StepKind::Planned | StepKind::Crash => "",
        StepKind::Error => "error: ",
        StepKind::Warning => "warning: ",
        StepKind::Request(_) => "→ ",
        StepKind::Response(_) => "← ",
    }
}

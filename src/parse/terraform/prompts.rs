//! Recognises Terraform's prompts, and the lines in which a CI runner says that a step failed.
//!
//! A prompt or a failed CI step can follow the lines with which a command normally ends. Then the
//! job has not succeeded, although the command seems to have.

use super::{Event, Out};
use crate::model::text::{begins, pattern};

/// A line of this length or more is too long to be an indented `Enter a value:`.
const MAX_PROMPT_LEN: usize = 40;

#[derive(Default)]
pub(super) struct Prompts {
    /// The last line that can open a question: `var.size`, or
    /// `Do you want to perform these actions?`.
    question: String,
}

impl Prompts {
    /// Reads a line of terminal output. At `Enter a value:`, emits the question that came before.
    pub(super) fn in_output(&mut self, text: &str, out: &mut Out<'_>) {
        let is_variable_name = begins(text, "var.") && !text.contains(' ');
        if is_variable_name || begins(text, "Do you ") || begins(text, "Would you like") {
            text.clone_into(&mut self.question);
        } else if text.len() < MAX_PROMPT_LEN && text.trim() == "Enter a value:" {
            out.emit(Event::Prompted(&std::mem::take(&mut self.question)));
        }
    }
}

/// Reads the log record that Terraform writes when it asks a question.
pub(super) fn in_record(text: &str, out: &mut Out<'_>) {
    if let Some(question) = text.strip_prefix("command: asking for input: ") {
        out.emit(Event::Prompted(super::ui::unquote(question).trim()));
    }
}

/// Whether a runner's notice says that a step failed. Status 2 does not count, because it is how
/// `-detailed-exitcode` says that a plan has changes.
pub(crate) fn is_failed_step(notice: &str) -> bool {
    let failed = pattern!(
        r"(?:Process completed with exit code|exited with code|Job failed: exit (?:code|status)) ([0-9]+)"
    );
    failed
        .captures(notice)
        .is_some_and(|found| !matches!(&found[1], "0" | "2"))
}

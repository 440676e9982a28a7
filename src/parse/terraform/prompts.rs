//! Recognises Terraform's prompts.
//!
//! A prompt can follow the lines with which a command normally ends. Then the job has not
//! succeeded, although the command seems to have.

use super::{Event, Out};
use crate::model::text::begins;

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

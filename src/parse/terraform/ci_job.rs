//! Reads what a CI runner says about its job: which step runs, and that the step failed, was
//! cancelled or ran out of time.
//!
//! ```text
//! ##[group]Run terraform fmt -check
//! main.tf
//! ##[error]Process completed with exit code 3.
//! ```

use std::collections::VecDeque;

use super::{Diagnostic, Event, Out};
use crate::model::text::{head, pattern};

/// How many of a failed step's last lines are kept.
const MAX_LINES: usize = 6;
const MAX_LINE_LEN: usize = 300;

/// The step that is running.
#[derive(Default)]
pub(crate) struct JobStep {
    command: String,
    /// The lines since the last that Terraform wrote.
    last_lines: VecDeque<String>,
}

impl JobStep {
    /// Reads a runner's or a shell's own line.
    pub(crate) fn notice(&mut self, text: &str) {
        let command = ["##[group]Run ", "::group::Run ", "$ "]
            .iter()
            .find_map(|start| text.strip_prefix(start));
        if let Some(command) = command {
            head(command, MAX_LINE_LEN).clone_into(&mut self.command);
        }
        // GitHub prints a step's script and environment before `##[endgroup]`.
        if command.is_some() || text.contains("endgroup") {
            self.last_lines.clear();
        }
    }

    /// Keeps a line that is not Terraform's.
    pub(super) fn output(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        if self.last_lines.len() == MAX_LINES {
            self.last_lines.pop_front();
        }
        self.last_lines
            .push_back(head(text, MAX_LINE_LEN).to_owned());
    }

    pub(super) fn forget_output(&mut self) {
        self.last_lines.clear();
    }

    /// Reports that the step ended badly. `words` are the runner's.
    pub(super) fn fail(&mut self, words: &str, out: &mut Out<'_>) {
        let command = std::mem::take(&mut self.command);
        let step = (!command.is_empty()).then(|| format!("in the step `{command}`"));
        // These lines are shown and not compared, since nothing is known of their noise.
        let source = step
            .into_iter()
            .chain(self.last_lines.drain(..).map(|line| format!("  {line}")));
        out.emit(Event::StepFailed(Diagnostic {
            summary: words.into(),
            source: source.collect(),
            expression: command,
            ..Diagnostic::default()
        }));
    }
}

/// Whether a runner's notice says that a step failed, was cancelled or ran out of time. Status 2
/// does not count, because it is how `-detailed-exitcode` says that a plan has changes.
pub(crate) fn is_failed_step(notice: &str) -> bool {
    let exited = pattern!(
        r"(?:Process completed with exit code|exited with code|Job failed: exit (?:code|status)|script returned exit code) ([0-9]+)"
    );
    match exited.captures(notice) {
        Some(found) => !matches!(&found[1], "0" | "2"),
        None => crate::parse::input::is_stopped_job(notice),
    }
}

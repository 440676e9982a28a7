//! Reads what a CI runner says about its job: which step runs, and that the step failed, was
//! cancelled or ran out of time.
//!
//! ```text
//! ##[group]Run terraform fmt -check
//! main.tf
//! ##[error]Process completed with exit code 3.
//! ```

use std::collections::VecDeque;

use super::Diagnostic;
use crate::model::text::{head, pattern};
use crate::parse::input::is_stopped_job;

/// How many of a failed step's last lines are kept.
const MAX_LINES: usize = 6;
const MAX_LINE_LEN: usize = 300;

/// The step that is running.
#[derive(Default)]
pub(crate) struct JobStep {
    command: String,
    /// The lines since the last that Terraform wrote.
    last_lines: VecDeque<String>,
    has_terraform_output: bool,
    /// Whether `make` has said that a recipe failed, with a status other than 2.
    has_failed_recipe: bool,
    /// Whether GitLab's `after_script` has begun. The job's result is printed after it, and is
    /// never about it.
    is_cleaning_up: bool,
}

impl JobStep {
    /// Reads a runner's or a shell's own line, and returns whether a step starts with it.
    pub(crate) fn notice(&mut self, text: &str) -> bool {
        self.is_cleaning_up |= text.contains("after_script");
        if self.is_cleaning_up {
            return false;
        }
        let command = [
            "##[group]Run ",
            "::group::Run ",
            "##[section]Starting: ",
            "$ ",
        ]
        .iter()
        .find_map(|start| text.strip_prefix(start));
        if let Some(command) = command {
            *self = JobStep {
                command: head(command, MAX_LINE_LEN).to_owned(),
                ..JobStep::default()
            };
        }
        // GitHub prints a step's script and environment before `##[endgroup]`.
        if text.contains("endgroup") {
            self.last_lines.clear();
        }
        self.has_failed_recipe |= text.starts_with("make: ***") && !text.ends_with("Error 2");
        command.is_some()
    }

    /// Whether a runner's notice says that the step failed, was cancelled or ran out of time.
    pub(crate) fn fails_with(&self, notice: &str) -> bool {
        let exited = pattern!(
            r"(?:Process completed with exit code|exited with code|Job failed: .*exit (?:code|status)|script returned exit code) '?([0-9]+)"
        );
        match exited.captures(notice).as_ref().map(|found| &found[1]) {
            Some("0") => false,
            Some("2") => !self.may_be_plan(),
            Some(_) => true,
            None => {
                is_stopped_job(notice)
                    || notice.starts_with("ERROR: Job failed")
                    || notice == "Finished: FAILURE"
            }
        }
    }

    /// With `-detailed-exitcode`, status 2 only says that a plan has changes.
    fn may_be_plan(&self) -> bool {
        let is_plan = self.has_terraform_output || self.command.contains("plan");
        (self.command.is_empty() || is_plan) && !self.has_failed_recipe
    }

    /// Whether the step is a GitHub action that has nothing to do with Terraform. Such a step has
    /// no exit code: a line tagged as an error is all that says it failed.
    pub(crate) fn is_other_action(&self) -> bool {
        pattern!(r"^[-.\w]+/[-./\w]+@\S+$").is_match(&self.command)
            && !self.has_terraform_output
            && !names_terraform(&self.command)
    }

    /// Keeps a line that is not Terraform's.
    pub(crate) fn output(&mut self, text: &str) {
        self.is_cleaning_up |= text.starts_with("Running after_script");
        if self.is_cleaning_up || text.trim().is_empty() {
            return;
        }
        if self.last_lines.len() == MAX_LINES {
            self.last_lines.pop_front();
        }
        self.last_lines
            .push_back(head(text, MAX_LINE_LEN).to_owned());
    }

    pub(super) fn note_terraform_output(&mut self) {
        self.has_terraform_output = true;
        self.last_lines.clear();
    }

    /// Ends the step, and returns its error. `words` are the runner's.
    pub(crate) fn fail(&mut self, words: &str) -> Diagnostic {
        let JobStep {
            command,
            last_lines,
            ..
        } = std::mem::take(self);
        let step = (!command.is_empty()).then(|| format!("in the step `{command}`"));
        // These lines are shown and not compared, since nothing is known of their noise.
        let source = step
            .into_iter()
            .chain(last_lines.iter().map(|line| format!("  {line}")));
        Diagnostic {
            summary: words.into(),
            source: source.collect(),
            expression: command,
            ..Diagnostic::default()
        }
    }
}

/// Whether a step's command runs Terraform, OpenTofu or Terragrunt.
pub(crate) fn names_terraform(command: &str) -> bool {
    pattern!("(?i-u)terraform|tofu|terragrunt").is_match(command)
}

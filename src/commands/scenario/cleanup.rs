//! Tracks whether a scenario may have left real resources behind. A scenario is a list of commands
//! that `snapshot test` runs.
//!
//! `CommandEffect` classifies each command by its words, and `Leftovers` keeps track of how the
//! commands ended. Together they decide which commands still run after Ctrl-C, and whether to warn
//! the user at the end.

use std::path::Path;

use crate::commands::runner::Finished;
use crate::parse::terraform::flags;

/// Terraform's commands that create nothing.
const READ_ONLY: &[&str] = &[
    "fmt",
    "get",
    "graph",
    "init",
    "output",
    "plan",
    "providers",
    "show",
    "state",
    "validate",
    "version",
    "workspace",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CommandEffect {
    /// A `READ_ONLY` command that does not select a workspace.
    ReadOnly,
    /// `workspace select` or `workspace new`.
    SelectsWorkspace,
    /// Anything that is not known to be harmless.
    MayCreate,
    /// It destroys, and does not also create.
    CleanUp,
}

impl CommandEffect {
    pub(super) fn of(command: &[String]) -> CommandEffect {
        let program = command
            .first()
            .and_then(|program| Path::new(program).file_stem()?.to_str());
        let is_terraform = matches!(program, Some("terraform" | "tofu" | "terragrunt"));
        let arguments = if is_terraform { &command[1..] } else { &[] };
        let mut words = flags::words(arguments);
        match (words.next(), words.next()) {
            (Some("workspace"), Some("select" | "new")) => CommandEffect::SelectsWorkspace,
            (Some(name), _) if READ_ONLY.contains(&name) => CommandEffect::ReadOnly,
            _ if only_destroys(command) => CommandEffect::CleanUp,
            _ => CommandEffect::MayCreate,
        }
    }
}

/// Whether the command destroys and does not also create. Arguments are split into words, so that
/// `sh -c 'cd a && terraform destroy'` counts too.
fn only_destroys(command: &[String]) -> bool {
    let words: Vec<_> = command
        .iter()
        .flat_map(|word| word.split([' ', '\n', '\t', ';', '&']))
        .collect();
    let count = |wanted: &str| words.iter().filter(|word| **word == wanted).count();
    if count("apply") == 0 {
        return count("destroy") > 0;
    }
    // An `apply` without `-destroy` may create, so there must be one such flag for each `apply`.
    // There must also be no `plan`, since a flag could belong to the `plan` instead.
    let destroy_flags = flags::flags(&words).filter(|flag| flag.name == "destroy" && flag.is_on());
    count("apply") == destroy_flags.count() && count("plan") == 0
}

/// What the commands that have run so far may have left behind.
#[derive(Default)]
pub(super) struct Leftovers {
    may_have_created: bool,
    /// Whether a `MayCreate` command was killed or crashed. What it was creating may be missing
    /// from the state, so a destroy cannot find it.
    has_lost_track: bool,
    /// `Some(false)` once any clean-up has failed. Otherwise `Some(true)` if a clean-up has
    /// succeeded since the last `MayCreate` command, and `None` if not.
    is_cleaned_up: Option<bool>,
    /// The latest command that selects a workspace, if it failed.
    failed_selection: Option<String>,
    /// The commands that failed or did not run.
    unfinished: Vec<String>,
}

impl Leftovers {
    /// Records a command's result. `finished` is `None` for a command that did not run.
    pub(super) fn note(&mut self, command: &[String], finished: Option<&Finished>) {
        let has_succeeded = finished.is_some_and(|finished| finished.code == 0);
        let quoted = shlex::try_join(command.iter().map(String::as_str)).unwrap_or_default();
        match (CommandEffect::of(command), finished) {
            (CommandEffect::MayCreate, Some(finished)) => {
                self.may_have_created = true;
                self.has_lost_track |= finished.ended_abruptly();
                if self.is_cleaned_up == Some(true) {
                    self.is_cleaned_up = None;
                }
            }
            (CommandEffect::CleanUp, _) => {
                let has_earlier_failed = self.is_cleaned_up == Some(false);
                self.is_cleaned_up = Some(has_succeeded && !has_earlier_failed);
            }
            (CommandEffect::SelectsWorkspace, _) => {
                self.failed_selection = if has_succeeded {
                    None
                } else {
                    Some(quoted.clone())
                };
            }
            _ => {}
        }
        if !has_succeeded {
            self.unfinished.push(quoted);
        }
    }

    pub(super) fn may_have_created(&self) -> bool {
        self.may_have_created
    }

    /// Returns the failed `workspace select` or `workspace new`, if the next command would create
    /// or destroy in the wrong workspace because of it. `next` is that command's effect. Returns
    /// `None` once anything may have been created, so that the clean-up still runs.
    pub(super) fn failed_selection(&self, next: CommandEffect) -> Option<&str> {
        let is_first_change = matches!(next, CommandEffect::MayCreate | CommandEffect::CleanUp)
            && !self.may_have_created;
        if is_first_change {
            self.failed_selection.as_deref()
        } else {
            None
        }
    }

    /// If resources may remain, returns the commands that failed or did not run.
    ///
    /// `had_error` means that the scenario was interrupted or hit an error. It matters when no
    /// command was recognised as a clean-up. A command that failed or did not run could then have
    /// been a clean-up script, so resources may remain.
    pub(super) fn unfinished(&self, had_error: bool) -> Option<String> {
        let may_have_missed_clean_up = had_error && !self.unfinished.is_empty();
        let is_cleaned_up = self.is_cleaned_up.unwrap_or(!may_have_missed_clean_up);
        let may_remain = self.may_have_created && (self.has_lost_track || !is_cleaned_up);
        may_remain.then(|| self.unfinished.join("; "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_told_apart_by_what_they_can_leave() {
        for (command, effect) in [
            ("terraform destroy -auto-approve", CommandEffect::CleanUp),
            ("tofu -chdir=a apply --destroy", CommandEffect::CleanUp),
            ("sh -c 'cd a && terraform destroy'", CommandEffect::CleanUp),
            (
                "sh -c 'terraform destroy; terraform apply'",
                CommandEffect::MayCreate,
            ),
            ("terraform plan -destroy", CommandEffect::ReadOnly),
            ("/bin/terraform -chdir=a init", CommandEffect::ReadOnly),
            (
                "terraform workspace select test",
                CommandEffect::SelectsWorkspace,
            ),
            ("terraform apply", CommandEffect::MayCreate),
            ("./deploy.sh plan", CommandEffect::MayCreate),
        ] {
            assert_eq!(
                CommandEffect::of(&shlex::split(command).unwrap()),
                effect,
                "{command}"
            );
        }
    }
}

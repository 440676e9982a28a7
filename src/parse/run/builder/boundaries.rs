//! The rules for where one Terraform command ends and the next begins.
//!
//! A `TF_LOG` log starts each command with a version header. Terminal output has none, so there a
//! command begins with output that the current one could no longer print, such as a plan after
//! `Apply complete!`.
//!
//! A record is a line of `TF_LOG` output. A `Milestone` is a line that marks the progress of the
//! command as a whole, and `log.has` says whether such a line has been seen.

use super::names::Names;
use crate::model::Walk;
use crate::parse::run::command_log::CommandLog;
use crate::parse::terraform::{DiagnosticOrigin, Event, Milestone, Progress};

/// Whether `event` is the first of a new command. `log` holds the current command.
pub(super) fn begins_command(event: &Event<'_>, log: &CommandLog, names: &Names) -> bool {
    if log.is_acceptance_test() {
        return false;
    }
    if matches!(event, Event::Started { .. }) {
        return true;
    }
    // Records from Terraform itself mean that `TF_LOG` is set, so the next command will have a
    // header too.
    if log.tally.core > 0 {
        return false;
    }
    // `-json` output starts each command with a version message.
    if matches!(event, Event::Announced { .. }) {
        return true;
    }
    // The JSON of a saved plan (`Document`) is one command, and so is a whole test suite.
    if log.has(Milestone::Document) || is_running_tests(log) {
        return false;
    }
    match event {
        // An error or a crash after a line such as `Apply complete!` counts as a new command, so
        // that the earlier success does not hide it.
        Event::Diagnostic(diagnostic) => {
            let has_planned = log.has(Milestone::PlanClosed) && !log.has(Milestone::Failed);
            !diagnostic.is_warning && (has_completed(log) || has_planned)
        }
        Event::Panic(_) | Event::Milestone(Milestone::CrashBanner) => has_completed(log),
        // `PlanClosed` is a line that only ends a `plan`, such as `Saved the plan to: ...`.
        Event::Prompted(_) => has_completed(log) || log.has(Milestone::PlanClosed),
        Event::Milestone(Milestone::TestShown) => is_past_test_start(log),
        Event::Milestone(Milestone::InitBegan | Milestone::NoChanges | Milestone::DriftBegan) => {
            is_past_planning(log)
        }
        Event::Milestone(Milestone::PlanBegan) => is_past_plan_heading(log),
        // `Planning failed.` is the first line of a plan that has nothing to refresh. An earlier
        // error may be this plan's own, since errors go to another stream.
        Event::Milestone(Milestone::PartialPlan) => {
            has_completed(log) || log.has(Milestone::PlanShown)
        }
        Event::Milestone(Milestone::PlanShown) => is_past_plan_summary(log),
        Event::Vertex(_, Progress::Applying(_)) => is_plain_output(log) && has_ended(log),
        Event::Vertex(name, Progress::Reading) => {
            is_plain_output(log) && is_past_reading(name, log, names)
        }
        _ => false,
    }
}

/// Whether the command has printed that it succeeded or has shut down, and shows no sign of
/// failure. A CI step that then fails must have failed in a later command.
pub(super) fn seems_to_have_succeeded(log: &CommandLog) -> bool {
    // After a plan, a prompt such as `Do you want to perform these actions?` means more is to come.
    let ends_with_plan =
        log.has(Milestone::PlanShown) && log.last_walk() == Walk::Plan && log.prompt.is_none();
    let ends_with_validate = log.has(Milestone::Validated) && log.last_walk() < Walk::Refresh;
    // `OtherDone` is the last line of another command, such as `Import successful!`.
    let has_said_done =
        has_completed(log) || log.has(Milestone::OtherDone) || ends_with_plan || ends_with_validate;
    let has_printed_error = log.errors_from(DiagnosticOrigin::Shown).next().is_some();
    // Without terminal output, a command that has shut down is taken for a success.
    let has_shut_down = !log.has_ui()
        && log.has(Milestone::ShutDown)
        && log.errors_from(DiagnosticOrigin::Logged).next().is_none();
    (has_said_done || has_shut_down)
        && !has_printed_error
        && log.panic.is_none()
        && !log.has(Milestone::Failed)
}

/// Whether `terraform test` has begun and has not printed its summary. Only the summary ends it,
/// because a test carries on after an error, and with `-verbose` prints plans.
fn is_running_tests(log: &CommandLog) -> bool {
    log.has(Milestone::TestShown)
        && !log.has(Milestone::TestsPassed)
        && !log.has(Milestone::TestsFailed)
}

/// Whether the log is only text for the user, with no `-json` messages (`MachineUi`) and no plugin
/// records.
fn is_plain_output(log: &CommandLog) -> bool {
    log.tally.plugin == 0 && !log.has(Milestone::MachineUi)
}

/// Whether the command has printed a line such as `Apply complete!`.
fn has_completed(log: &CommandLog) -> bool {
    log.completion_line().is_some()
}

/// Whether the command has completed or has reported an error.
fn has_ended(log: &CommandLog) -> bool {
    has_completed(log) || log.diagnostics.iter().any(|it| !it.diagnostic.is_warning)
}

/// Whether the command has ended or has printed its whole plan.
fn is_past_planning(log: &CommandLog) -> bool {
    has_ended(log) || log.has(Milestone::PlanShown)
}

/// Whether it is too late for a test's first result. `terraform test` prints nothing before that
/// result, so any earlier terminal output is another command's. But `-json` output opens with a
/// version message, so in that format only an earlier test result counts.
fn is_past_test_start(log: &CommandLog) -> bool {
    log.has_ui() && (!log.has(Milestone::MachineUi) || log.has(Milestone::TestShown))
}

/// Whether it is too late for `Terraform will perform the following actions:`.
fn is_past_plan_heading(log: &CommandLog) -> bool {
    (log.has_ui() && has_ended(log)) || log.has(Milestone::PlanShown)
}

/// Whether it is too late for `Plan: 1 to add, ...`. That line can still follow an error if the
/// plan's heading has been printed.
fn is_past_plan_summary(log: &CommandLog) -> bool {
    (has_ended(log) && !log.has(Milestone::PlanBegan))
        || log.has(Milestone::ApplyDone)
        || log.has(Milestone::PlanClosed)
}

/// Whether it is too late to read or refresh the vertex `name`. Between printing a plan and
/// starting the first change, Terraform reads only the data sources that the plan deferred.
fn is_past_reading(name: &str, log: &CommandLog, names: &Names) -> bool {
    let is_deferred = name.contains("data.")
        && names
            .known(name, log)
            .is_some_and(|id| log.vertices[id].planned.is_some());
    let may_be_applying = is_deferred || log.last_walk().phase() == Walk::Apply;
    has_ended(log) || (log.has(Milestone::PlanShown) && !may_be_applying)
}

#[cfg(test)]
mod tests {
    use crate::parse::run::test_logs::commands;

    #[test]
    fn terminal_output_is_split_where_the_command_could_not_go_on() {
        let init = "Initializing the backend...\nTerraform has been successfully initialized!";
        let plan = "No changes. Your infrastructure matches the configuration.";
        let refresh = "a_b.c: Refreshing state... [id=1]";
        let saved = "Plan: 0 to add, 0 to change, 0 to destroy.\n\nSaved the plan to: tfplan";
        let failed = "Planning failed. Terraform encountered an error while generating this plan.";
        let create = "a_b.c: Creating...";
        let applied = "Apply complete! Resources: 0 added, 0 changed, 0 destroyed.";
        for (parts, expected) in [
            (&[refresh, plan, applied][..], &["apply"][..]),
            (&[init, refresh, plan], &["init", "plan"]),
            (&[init, failed, "Error: Invalid index"], &["init", "plan"]),
            (&[plan, refresh, plan], &["plan", "plan"]),
            (&[saved, "Error: Saved plan is stale"], &["plan", "apply"]),
            (&[applied, create], &["apply", "apply"]),
            (&[applied, "Error: no such output"], &["apply", ""]),
        ] {
            let log = parts.join("\n\n");
            let names: Vec<_> = commands(&log)
                .iter()
                .map(|it| it.name.to_string())
                .collect();
            assert_eq!(names, expected, "{log}");
        }
    }
}

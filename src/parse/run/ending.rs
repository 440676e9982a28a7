//! Decides how a command ended: it succeeded, failed, crashed or is incomplete.
//!
//! A log rarely holds the exit status, so the `Ending` is inferred from its other lines.
//! The absence of errors is not enough for success. That needs a `Proof`, such as `Apply complete!`
//! or a final walk that reached its root.
//!
//! A walk is one pass over Terraform's graph, and ends at the root, which depends on every other
//! vertex. A visit is the time that a walk spends on one vertex, and only TRACE logs its start and
//! end. A `Milestone` is a line that marks the progress of the whole command. In comparisons of
//! levels, TRACE is the lowest and ERROR the highest. A log with no level sorts below TRACE.

use super::capture::{has_visits, is_lossy, level};
use super::command_log::{CommandLog, LocatedDiagnostic, VisitResult, WalkSpan};
use crate::model::{Ending, FactKind, Gap, Level, LineNumber, Proof, Walk};
use crate::parse::terraform::{DiagnosticOrigin, Milestone, messages, subcommands};

/// Guesses the command's name, such as `plan`, for a log without the line that gives it.
pub(super) fn inferred_name(log: &CommandLog) -> &'static str {
    if log.is_test() {
        return "test";
    }
    if log.has(Milestone::DestroyDone) {
        return "destroy";
    }
    match log.last_walk() {
        Walk::Destroy => "destroy",
        Walk::Apply => "apply",
        // Only `refresh` goes from reading the objects straight to `Outputs:`.
        Walk::Plan if log.has(Milestone::OutputsShown) && !log.has(Milestone::PlanShown) => {
            "refresh"
        }
        Walk::Plan | Walk::Refresh => "plan",
        Walk::Import => "import",
        _ if log
            .diagnostics
            .iter()
            .any(|it| messages::refuses_saved_plan(&it.diagnostic.summary)) =>
        {
            "apply"
        }
        _ if log.has(Milestone::InitBegan) || log.has(Milestone::InitDone) => "init",
        _ if log.has(Milestone::Validated) => "validate",
        _ if log.simple_facts(FactKind::StateEdit).next().is_some() => "state",
        _ => "",
    }
}

/// How the command ended. The first rule that applies decides.
pub(super) fn ending(log: &CommandLog, errors: &[LocatedDiagnostic]) -> Ending {
    if log.is_test() {
        of_test(log, errors)
    } else if log.is_acceptance_test() {
        of_acceptance_test(log, errors)
    } else if completes_after_every_failure(log, errors) {
        Ending::Succeeded(Proof::ClosingWords)
    } else if has_panic(log) || has_visit_that(log, VisitResult::Panicked) {
        Ending::Crashed
    } else if log.has(Milestone::Interrupted) {
        // An interrupt causes errors of its own, so it is checked before them.
        Ending::Incomplete(Gap::Interrupted)
    } else if has_lost_provider(log, errors) {
        Ending::Crashed
    } else if !errors.is_empty() || has_failed_without_message(log) {
        Ending::Failed
    } else {
        // A plugin also exits abnormally when it is killed at shutdown. So an error status means a
        // crash only if the command did not otherwise succeed.
        match without_errors(log) {
            Ending::Failed | Ending::Incomplete(_) if has_plugin_exited_badly(log) => {
                Ending::Crashed
            }
            // A command that was stopped in its last moments leaves the same log.
            ending if ending.is_weakly_proven() && log.runner_notice.is_some() => {
                Ending::Incomplete(Gap::CutOff)
            }
            ending => ending,
        }
    }
}

/// A line such as `Apply complete!` overrides earlier signs of failure, such as an error that was
/// retried. It does not override later ones.
fn completes_after_every_failure(log: &CommandLog, errors: &[LocatedDiagnostic]) -> bool {
    log.completion_line()
        .is_some_and(|line| last_sign_of_failure(log, errors) < Some(line))
}

fn last_sign_of_failure(log: &CommandLog, errors: &[LocatedDiagnostic]) -> Option<LineNumber> {
    let milestones = [
        Milestone::CrashBanner,
        Milestone::Failed,
        Milestone::StateLost,
    ];
    // Count only errors printed to the terminal, because plugins log errors as they are shut down.
    let shown = errors
        .iter()
        .filter(|error| error.diagnostic.origin == DiagnosticOrigin::Shown);
    // For the same reason, count only a panic of Terraform itself.
    let panic = log.panic.as_ref().filter(|panic| panic.provider.is_none());
    milestones
        .into_iter()
        .filter_map(|milestone| log.line_of(milestone))
        .chain(open_prompt(log).map(|(_, line)| *line))
        .chain(shown.map(|error| error.line))
        .chain(panic.map(|panic| panic.line))
        .max()
}

/// The prompt at which the log ends, if any, with its line.
pub(super) fn open_prompt(log: &CommandLog) -> Option<&(String, LineNumber)> {
    log.prompt
        .as_ref()
        .filter(|(_, line)| *line >= log.last_line)
}

fn has_panic(log: &CommandLog) -> bool {
    log.panic.is_some() || log.has(Milestone::CrashBanner)
}

fn has_visit_that(log: &CommandLog, result: VisitResult) -> bool {
    let mut visits = log.vertices.values().flat_map(|vertex| &vertex.visits);
    visits.any(|visit| visit.result == result)
}

fn plugin_deaths(log: &CommandLog) -> impl Iterator<Item = &LocatedDiagnostic> {
    log.diagnostics
        .iter()
        .filter(|it| it.diagnostic.origin == DiagnosticOrigin::PluginDeath)
}

/// Whether an error such as `Plugin did not respond` says that a provider died, or the log
/// shows a plugin's death and there is any error at all.
fn has_lost_provider(log: &CommandLog, errors: &[LocatedDiagnostic]) -> bool {
    errors
        .iter()
        .any(|error| messages::means_lost_provider(&error.diagnostic.summary))
        || (!errors.is_empty() && plugin_deaths(log).next().is_some())
}

/// Whether a plugin exited by itself with an error status, and not by a signal.
fn has_plugin_exited_badly(log: &CommandLog) -> bool {
    plugin_deaths(log).any(|death| messages::is_exit_status(&death.diagnostic.summary))
}

/// Whether there is a sign of failure other than an error: the user declined the plan, the state
/// could not be saved, or a vertex failed or was skipped.
fn has_failed_without_message(log: &CommandLog) -> bool {
    log.has(Milestone::Failed)
        || log.has(Milestone::Declined)
        || log.has(Milestone::StateLost)
        || has_visit_that(log, VisitResult::Skipped)
        || has_visit_that(log, VisitResult::Failed)
}

/// The ending of `terraform test`. A `run` block can expect a failure, so a failed vertex does not
/// mean that the suite failed.
fn of_test(log: &CommandLog, errors: &[LocatedDiagnostic]) -> Ending {
    if log.has(Milestone::TestsPassed) {
        Ending::Succeeded(Proof::ClosingWords)
    } else if has_panic(log) {
        Ending::Crashed
    } else if log.has(Milestone::Interrupted) {
        Ending::Incomplete(Gap::Interrupted)
    } else if !errors.is_empty()
        || log.has(Milestone::TestsFailed)
        || log.has(Milestone::ExitedNonZero)
    {
        Ending::Failed
    } else if log.has(Milestone::ExitedZero) {
        Ending::Succeeded(Proof::ExitStatus)
    } else if log.has_ui() {
        // Terminal output would have ended with a summary.
        Ending::Incomplete(Gap::CutOff)
    } else if log.tally.test_runs == Some(log.count_of(Milestone::TestEvaluated)) {
        // Every `run` block of the suite was evaluated.
        Ending::Succeeded(Proof::TestsEvaluated)
    } else {
        Ending::Incomplete(Gap::EndNotLogged)
    }
}

/// The ending of a provider's acceptance test, as `go test` or the test framework states it.
fn of_acceptance_test(log: &CommandLog, errors: &[LocatedDiagnostic]) -> Ending {
    if has_panic(log) {
        Ending::Crashed
    } else if !errors.is_empty() || log.has(Milestone::Failed) {
        Ending::Failed
    } else if log.has(Milestone::OtherDone) || log.has(Milestone::TestSkipped) {
        Ending::Succeeded(Proof::ClosingWords)
    } else {
        Ending::Incomplete(Gap::CutOff)
    }
}

/// The ending of a command whose log shows no failure.
fn without_errors(log: &CommandLog) -> Ending {
    // The walk that this command ends with if it succeeds. `None` for one such as `init`.
    let final_walk = subcommands::final_walk(&log.name);
    // Exit status 0 counts only when there are no errors, since a script can exit 0 after Terraform
    // failed.
    if log.has(Milestone::ExitedZero) {
        Ending::Succeeded(Proof::ExitStatus)
    } else if open_prompt(log).is_some() || stops_inside_message(log) || stops_during_work(log) {
        Ending::Incomplete(Gap::CutOff)
    } else if log.has(Milestone::ExitedNonZero) {
        if final_walk.is_some() {
            stopped_early(log)
        } else {
            Ending::Failed
        }
    } else if may_be_start_of_apply(log) {
        Ending::Succeeded(Proof::PlanPrinted)
    } else if has_printed_result(log) {
        Ending::Succeeded(Proof::ClosingWords)
    } else if let Some(walk) = final_walk {
        by_final_walk(log, walk)
    } else {
        without_walk(log)
    }
}

/// Whether the last line is half of a JSON message.
fn stops_inside_message(log: &CommandLog) -> bool {
    log.line_of(Milestone::BrokenMessage) == Some(log.last_line) && !has_shut_down(log)
}

fn stops_during_work(log: &CommandLog) -> bool {
    !has_printed_result(log) && !has_shut_down(log) && is_at_work(log)
}

/// Whether the command is named `plan` only because nothing follows its plan. With
/// `TF_IN_AUTOMATION` or `-json`, `plan` prints no closing line to tell it from `apply`.
fn may_be_start_of_apply(log: &CommandLog) -> bool {
    let proves_plan = [
        Milestone::PlanClosed,
        Milestone::NoChanges,
        Milestone::Document,
    ];
    log.name == "plan"
        && log.arguments.is_empty()
        && log.has(Milestone::PlanShown)
        && !proves_plan.into_iter().any(|it| log.has(it))
}

/// Whether the command has printed its result: the plan of a `plan`, or a line such as
/// `Import successful!`. For `init`, `apply` and `destroy`, see `completes_after_every_failure`.
fn has_printed_result(log: &CommandLog) -> bool {
    // `Document` means that the input is the JSON of a saved plan.
    let ends_with_plan = log.name == "plan" || log.has(Milestone::Document);
    let has_refreshed = log.name == "refresh" && log.has(Milestone::OutputsShown);
    // A `validate` and the plan after it may be read as one command, which is then named `plan`.
    let has_validated = log.name == "validate" && log.has(Milestone::Validated);
    log.has(Milestone::OtherDone)
        || has_validated
        || has_refreshed
        || (ends_with_plan && log.has(Milestone::PlanShown))
}

/// The ending of a command that has printed no result, and that ends with `walk` if it succeeds.
fn by_final_walk(log: &CommandLog, walk: Walk) -> Ending {
    let would_print_result =
        log.has_ui() && matches!(log.name.as_str(), "plan" | "apply" | "destroy");
    if would_print_result {
        return stopped_early(log);
    }
    // The work ran on a remote service, whose walks are not in this log.
    if log.has(Milestone::Remote) {
        return Ending::Incomplete(Gap::EndNotLogged);
    }
    if is_lossy(log) {
        return of_lossy_log(log);
    }
    match log.span(walk).filter(|span| has_started(log, span)) {
        Some(span) if has_visits(log) || level(log) == Some(Level::Trace) => by_visits(log, span),
        Some(span) => by_providers(log, span.line),
        None if would_show(log, walk) => stopped_early(log),
        // The walk may have run without leaving a line, so it may have begun anywhere.
        None => by_providers(log, 0),
    }
}

/// The ending of a command that did not finish its work. If it shut down cleanly, it failed with an
/// error that the log does not hold. Otherwise the log was cut off.
fn stopped_early(log: &CommandLog) -> Ending {
    if has_shut_down(log) {
        Ending::Failed
    } else {
        Ending::Incomplete(Gap::CutOff)
    }
}

/// The ending of a command that walks no graph, or whose name is not known.
fn without_walk(log: &CommandLog) -> Ending {
    if log.has(Milestone::InitBegan) || awaits_response(log) {
        return Ending::Incomplete(Gap::CutOff);
    }
    match log.name.as_str() {
        // The log has only the records of providers, and no request is left waiting.
        "" if log.tally.core == 0 && log.tally.plugin > 0 => {
            Ending::Succeeded(Proof::CallsAnswered)
        }
        // With only `TF_LOG_PROVIDER` set, the log shows each plugin starting and exiting, and
        // nothing about the command.
        "" if log.walks.is_empty() && log.has(Milestone::PluginExited) => {
            Ending::Incomplete(Gap::EndNotLogged)
        }
        "" => Ending::Incomplete(Gap::CutOff),
        name if subcommands::is_walkless(name) => Ending::Succeeded(Proof::NoWalkNeeded),
        _ => Ending::Incomplete(Gap::EndNotLogged),
    }
}

/// The ending of a log from which any line may be missing. It counts as a success if Terraform shut
/// down, or if a provider exited after the last change began.
fn of_lossy_log(log: &CommandLog) -> Ending {
    if has_shut_down(log) || log.line_of(Milestone::PluginExited) > Some(last_change_line(log)) {
        Ending::Succeeded(Proof::ProvidersExited)
    } else if level(log) > Some(Level::Debug) {
        // A level less verbose than DEBUG need not show the end.
        Ending::Incomplete(Gap::EndNotLogged)
    } else {
        Ending::Incomplete(Gap::CutOff)
    }
}

/// The ending of a log at TRACE, which shows each vertex of the final walk being left.
fn by_visits(log: &CommandLog, span: &WalkSpan) -> Ending {
    let mut visits = log
        .vertices
        .values()
        .filter_map(|vertex| vertex.visit(span.walk));
    if span.reached_root {
        Ending::Succeeded(Proof::LastWalkDone)
    } else if has_shut_down(log) && !visits.any(|visit| visit.is_in_flight()) {
        Ending::Succeeded(Proof::ShutDown)
    } else {
        Ending::Incomplete(Gap::CutOff)
    }
}

/// The ending of a log that is less verbose than TRACE, where nothing marks the end of a walk and
/// the exits of the providers have to show it. `began` is the line at which the final walk began.
fn by_providers(log: &CommandLog, began: LineNumber) -> Ending {
    // DEBUG or TRACE, or a log with no level.
    let is_detailed = level(log) <= Some(Level::Debug);
    let started = log.count_of(Milestone::PluginStarted);
    let exited = log.count_of(Milestone::PluginExited);
    // Older releases log an exit only at DEBUG.
    let logs_exits = is_detailed || exited > 0;
    let changes: usize = log
        .vertices
        .values()
        .map(|vertex| vertex.applied.len())
        .sum();
    // An instance in the apply graph with no logged change may not have started. But it may also be
    // an unchanged instance with conditions, which is in that graph too and logs nothing. So count
    // it as unstarted only if the apply is still under way: the log has more changes begun than
    // state updates.
    let has_unstarted = changes > log.count_of(Milestone::StateUpdated)
        && log
            .leaves()
            .any(|(.., vertex)| vertex.is_to_be_applied && vertex.applied.is_empty());
    let has_running_provider = logs_exits && started > exited;
    let stops_during_call = || exited == 0 && awaits_response(log);

    if has_shut_down(log) {
        Ending::Succeeded(Proof::ShutDown)
    } else if has_running_provider || stops_during_call() {
        Ending::Incomplete(Gap::CutOff)
    } else if log.line_of(Milestone::PluginExited) > Some(began.max(last_change_line(log))) {
        // A provider exited after the walk and its last change had begun.
        Ending::Succeeded(Proof::ProvidersExited)
    } else if is_detailed && has_unstarted {
        Ending::Incomplete(Gap::CutOff)
    } else if is_detailed && (changes > 0 || log.last_walk().phase() == Walk::Apply) {
        // The apply ran, and no change is known to be left.
        Ending::Succeeded(Proof::ChangesStarted)
    } else {
        Ending::Incomplete(Gap::EndNotLogged)
    }
}

/// Whether the walk started. False if only its graph was built: the log would show a
/// `Starting graph walk` record, but has none for this walk.
fn has_started(log: &CommandLog, span: &WalkSpan) -> bool {
    // Terraform logs `Starting graph walk` at DEBUG. A log that starts late may have lost it.
    let announces = !log.is_tail() && log.tally.core > 0 && level(log) <= Some(Level::Debug);
    span.is_announced || !announces
}

/// Whether the log would show this walk if it had run. At levels less verbose than DEBUG only the
/// plan and the walks after it leave a line, and in old releases only the plan does.
fn would_show(log: &CommandLog, walk: Walk) -> bool {
    level(log) <= Some(Level::Debug)
        || walk == Walk::Plan
        || (walk > Walk::Plan && !log.tally.has_old_header)
}

/// Whether Terraform began its clean-up after the last walk.
fn has_shut_down(log: &CommandLog) -> bool {
    log.line_of(Milestone::ShutDown) > Some(log.walks.last().map_or(0, |span| span.line))
}

/// Whether some vertex is still being visited or waited for.
fn is_at_work(log: &CommandLog) -> bool {
    let mut latest = log
        .vertices
        .values()
        .filter_map(|vertex| vertex.visits.last());
    !log.waits.is_empty() || (has_visits(log) && latest.any(|visit| visit.depth > 0))
}

/// The last line at which a change began.
fn last_change_line(log: &CommandLog) -> LineNumber {
    log.vertices
        .values()
        .flat_map(|vertex| &vertex.applied)
        .map(|(_, line)| *line)
        .max()
        .unwrap_or(0)
}

/// Whether the last HTTP request of some provider RPC got no response.
fn awaits_response(log: &CommandLog) -> bool {
    let mut seen_rpcs = foldhash::HashSet::default();
    log.calls.iter().rev().any(|call| {
        let is_last_of_rpc = seen_rpcs.insert(&call.source.rpc);
        is_last_of_rpc && call.source.rpc.is_some() && call.is_unanswered()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::run::test_logs::{command, with_header};

    #[test]
    fn terminal_output_succeeds_only_with_a_closing_line() {
        for (after, expected) in [
            (
                "Apply complete! Resources: 1 added, 0 changed, 0 destroyed.",
                Ending::Succeeded(Proof::ClosingWords),
            ),
            ("", Ending::Incomplete(Gap::CutOff)),
            ("Error: quota exceeded\n\n|  with a_b.c,", Ending::Failed),
            (
                "Error: Plugin did not respond\n\n|  with a_b.c,",
                Ending::Crashed,
            ),
            (
                "Interrupt received.\n\nError: execution halted",
                Ending::Incomplete(Gap::Interrupted),
            ),
        ] {
            let log = format!("a_b.c: Creating...\n\n{after}");
            assert_eq!(command(&log).ending, expected, "{log}");
        }
    }

    #[test]
    fn an_apply_at_debug_ends_as_its_last_records_show() {
        let exited = "[INFO]  provider: plugin process exited: plugin=demo id=1";
        for (after, expected) in [
            ("", Ending::Incomplete(Gap::CutOff)),
            (exited, Ending::Succeeded(Proof::ProvidersExited)),
            (
                "tflogdiff record: exit status 0",
                Ending::Succeeded(Proof::ExitStatus),
            ),
            (r#"[ERROR] vertex "a_b.c" error: denied"#, Ending::Failed),
            (
                "[WARN]  terraform: Stop called, initiating interrupt sequence",
                Ending::Incomplete(Gap::Interrupted),
            ),
        ] {
            let log = format!(
                "[DEBUG] Starting graph walk: walkApply
                 [INFO]  provider: configuring client automatic mTLS
                 [DEBUG] a_b.c: applying the planned Create change
                 {after}"
            );
            assert_eq!(
                command(&with_header("apply", &log)).ending,
                expected,
                "{log}"
            );
        }
    }

    #[test]
    fn an_apply_at_trace_succeeds_only_when_its_walk_reaches_the_root() {
        let left = r#"[TRACE] vertex "a_b.c": visit complete"#;
        let root = r#"[TRACE] vertex "root": visit complete"#;
        for (after, expected) in [
            (String::new(), Ending::Incomplete(Gap::CutOff)),
            (left.to_owned(), Ending::Incomplete(Gap::CutOff)),
            (
                format!("{left}\n{root}"),
                Ending::Succeeded(Proof::LastWalkDone),
            ),
        ] {
            let log = format!(
                r#"[DEBUG] Starting graph walk: walkApply
                   [TRACE] vertex "a_b.c": starting visit (*terraform.NodeApplyableResourceInstance)
                   {after}"#
            );
            assert_eq!(
                command(&with_header("apply", &log)).ending,
                expected,
                "{log}"
            );
        }
    }

    #[test]
    fn a_header_alone_is_success_only_for_a_known_command_without_a_walk() {
        for (name, expected) in [
            ("output", Ending::Succeeded(Proof::NoWalkNeeded)),
            ("aply", Ending::Incomplete(Gap::EndNotLogged)),
            ("plan", Ending::Incomplete(Gap::CutOff)),
        ] {
            assert_eq!(command(&with_header(name, "")).ending, expected, "{name}");
        }
    }
}

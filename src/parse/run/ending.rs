//! Decides how a command ended: it succeeded, failed, crashed or is incomplete.
//!
//! A log rarely holds the exit status, so the `Ending` is inferred from the trace and its errors.
//! The absence of errors is not enough for success. That needs a `Proof`, such as `Apply complete!`
//! or a final walk that reached its root.

use super::capture::{has_visits, is_lossy, level};
use super::command_log::{CommandLog, LocatedDiagnostic, VisitResult, WalkSpan};
use crate::model::{Ending, Gap, Level, LineNumber, Proof, Walk};
use crate::parse::terraform::{DiagnosticOrigin, Milestone, messages, subcommands};

const CLOSING_WORDS: [Milestone; 3] = [
    Milestone::ApplyDone,
    Milestone::DestroyDone,
    Milestone::InitDone,
];

/// Guesses the subcommand, for a log without the line that names it.
pub(super) fn inferred_name(trace: &CommandLog) -> &'static str {
    match trace.last_walk() {
        _ if trace.is_test() => "test",
        _ if trace.has(Milestone::DestroyDone) => "destroy",
        Walk::Destroy => "destroy",
        Walk::Apply => "apply",
        Walk::Plan | Walk::Refresh => "plan",
        Walk::Import => "import",
        _ if trace.has(Milestone::InitBegan) || trace.has(Milestone::InitDone) => "init",
        _ => "",
    }
}

pub(super) fn ending(trace: &CommandLog, errors: &[LocatedDiagnostic]) -> Ending {
    if trace.is_test() {
        return of_test(trace, errors);
    }
    let closed_at = CLOSING_WORDS
        .into_iter()
        .filter_map(|mark| trace.line_of(mark))
        .max();
    // A line such as `Apply complete!` overrides earlier signs of failure, such as an error that
    // was retried. It does not override later ones.
    if closed_at.is_some() && last_sign_of_trouble(trace, errors) < closed_at {
        return Ending::Succeeded(Proof::ClosingWords);
    }
    // A plugin also exits abnormally when it is killed at shutdown. So its death means a crash only
    // if the command did not otherwise succeed.
    let has_death = || {
        trace.problems.iter().any(|it| {
            it.problem.origin == DiagnosticOrigin::PluginDeath
                && messages::is_exit_status(&it.problem.summary)
        })
    };
    failure(trace, errors).unwrap_or_else(|| match without_errors(trace) {
        Ending::Failed | Ending::Incomplete(_) if has_death() => Ending::Crashed,
        ending => ending,
    })
}

fn last_sign_of_trouble(trace: &CommandLog, errors: &[LocatedDiagnostic]) -> Option<LineNumber> {
    let marks = [
        Milestone::CrashBanner,
        Milestone::Failed,
        Milestone::StateLost,
    ];
    // Count only errors printed to the terminal, because plugins log errors as they are shut down.
    let shown = errors
        .iter()
        .filter(|error| error.problem.origin == DiagnosticOrigin::Shown);
    let panic = trace
        .panic
        .as_ref()
        .filter(|panic| panic.provider.is_none());
    marks
        .into_iter()
        .filter_map(|mark| trace.line_of(mark))
        .chain(open_prompt(trace).map(|(_, line)| *line))
        .chain(shown.map(|error| error.line))
        .chain(panic.map(|panic| panic.line))
        .max()
}

/// The prompt at which the log ends, if any, with its line.
pub(super) fn open_prompt(trace: &CommandLog) -> Option<&(String, LineNumber)> {
    trace
        .prompt
        .as_ref()
        .filter(|(_, line)| *line >= trace.last_line)
}

fn failure(trace: &CommandLog, errors: &[LocatedDiagnostic]) -> Option<Ending> {
    let has_result = |result| {
        trace
            .vertices
            .values()
            .flat_map(|vertex| &vertex.visits)
            .any(|visit| visit.result == result)
    };
    let has_panicked = trace.panic.is_some()
        || trace.has(Milestone::CrashBanner)
        || has_result(VisitResult::Panicked);
    let has_lost_provider = errors
        .iter()
        .any(|error| messages::means_lost_provider(&error.problem.summary))
        || !errors.is_empty()
            && trace
                .problems
                .iter()
                .any(|it| it.problem.origin == DiagnosticOrigin::PluginDeath);
    let has_silent_failure = [Milestone::Failed, Milestone::Declined, Milestone::StateLost]
        .into_iter()
        .any(|mark| trace.has(mark))
        || [VisitResult::Skipped, VisitResult::Failed]
            .into_iter()
            .any(has_result);
    let signs = [
        (has_panicked, Ending::Crashed),
        // An interrupt causes errors of its own, so it is checked before them.
        (
            trace.has(Milestone::Interrupted),
            Ending::Incomplete(Gap::Interrupted),
        ),
        (has_lost_provider, Ending::Crashed),
        (!errors.is_empty() || has_silent_failure, Ending::Failed),
    ];
    signs
        .into_iter()
        .find(|(is_present, _)| *is_present)
        .map(|(_, ending)| ending)
}

/// The ending of `terraform test`. A `run` block can expect a failure, so a failed vertex does not
/// mean that the suite failed.
fn of_test(trace: &CommandLog, errors: &[LocatedDiagnostic]) -> Ending {
    let signs = [
        (
            trace.has(Milestone::TestsPassed),
            Ending::Succeeded(Proof::ClosingWords),
        ),
        (
            trace.panic.is_some() || trace.has(Milestone::CrashBanner),
            Ending::Crashed,
        ),
        (
            trace.has(Milestone::Interrupted),
            Ending::Incomplete(Gap::Interrupted),
        ),
        (
            !errors.is_empty()
                || trace.has(Milestone::TestsFailed)
                || trace.has(Milestone::ExitedNonZero),
            Ending::Failed,
        ),
        (
            trace.has(Milestone::ExitedZero),
            Ending::Succeeded(Proof::ExitStatus),
        ),
        (trace.has_ui(), Ending::Incomplete(Gap::CutOff)),
        (
            trace.tally.test_runs == Some(trace.count_of(Milestone::TestEvaluated)),
            Ending::Succeeded(Proof::TestsEvaluated),
        ),
    ];
    signs
        .into_iter()
        .find(|(is_present, _)| *is_present)
        .map_or(Ending::Incomplete(Gap::EndNotLogged), |(_, ending)| ending)
}

fn without_errors(trace: &CommandLog) -> Ending {
    // Exit status 0 counts only when there are no errors, since a script can exit 0 after Terraform
    // failed.
    if trace.has(Milestone::ExitedZero) {
        return Ending::Succeeded(Proof::ExitStatus);
    }
    if open_prompt(trace).is_some() {
        return Ending::Incomplete(Gap::CutOff);
    }
    let has_said_done = trace.has(Milestone::OtherDone)
        || (trace.name == "plan" || trace.has(Milestone::Document))
            && trace.has(Milestone::PlanShown);
    match subcommands::final_walk(&trace.name) {
        _ if trace.line_of(Milestone::BrokenMessage) == Some(trace.last_line)
            && !has_shut_down(trace) =>
        {
            Ending::Incomplete(Gap::CutOff)
        }
        _ if !has_said_done && !has_shut_down(trace) && is_at_work(trace) => {
            Ending::Incomplete(Gap::CutOff)
        }
        None if trace.has(Milestone::ExitedNonZero) => Ending::Failed,
        Some(_) if trace.has(Milestone::ExitedNonZero) => stopped_early(trace),
        _ if has_said_done => Ending::Succeeded(Proof::ClosingWords),
        None => without_walk(trace),
        // The log has terminal output, which would have ended with a success message.
        Some(_)
            if trace.has_ui() && matches!(trace.name.as_str(), "plan" | "apply" | "destroy") =>
        {
            stopped_early(trace)
        }
        Some(_) if trace.has(Milestone::Remote) => Ending::Incomplete(Gap::EndNotLogged),
        Some(_) if is_lossy(trace) => of_lossy_log(trace),
        Some(walk) => match trace.span(walk).filter(|span| has_started(trace, span)) {
            Some(span) if has_visits(trace) || level(trace) == Some(Level::Trace) => {
                by_visits(trace, span)
            }
            Some(span) => by_providers(trace, span.line),
            None if would_show(trace, walk) => stopped_early(trace),
            None => by_providers(trace, 0),
        },
    }
}

/// The ending of a command that did not finish its work. If it shut down cleanly, it failed with an
/// error that the log does not hold. Otherwise the log was cut off.
fn stopped_early(trace: &CommandLog) -> Ending {
    if has_shut_down(trace) {
        Ending::Failed
    } else {
        Ending::Incomplete(Gap::CutOff)
    }
}

fn without_walk(trace: &CommandLog) -> Ending {
    match trace.name.as_str() {
        _ if trace.has(Milestone::InitBegan) || is_waiting(trace) => {
            Ending::Incomplete(Gap::CutOff)
        }
        "" if trace.tally.core == 0 && trace.tally.plugin > 0 => {
            Ending::Succeeded(Proof::CallsAnswered)
        }
        // With only `TF_LOG_PROVIDER` set, the log shows each plugin starting and exiting, and
        // nothing about the command.
        "" if trace.walks.is_empty() && trace.has(Milestone::PluginExited) => {
            Ending::Incomplete(Gap::EndNotLogged)
        }
        "" => Ending::Incomplete(Gap::CutOff),
        name if subcommands::is_walkless(name) => Ending::Succeeded(Proof::NoWalkNeeded),
        _ => Ending::Incomplete(Gap::EndNotLogged),
    }
}

/// The ending of a log from which any line may be missing. One sign of a shutdown is accepted as
/// success.
fn of_lossy_log(trace: &CommandLog) -> Ending {
    if has_shut_down(trace) || trace.line_of(Milestone::PluginExited) > Some(last_activity(trace)) {
        Ending::Succeeded(Proof::ProvidersExited)
    } else if level(trace) > Some(Level::Debug) {
        Ending::Incomplete(Gap::EndNotLogged)
    } else {
        Ending::Incomplete(Gap::CutOff)
    }
}

fn by_visits(trace: &CommandLog, span: &WalkSpan) -> Ending {
    let mut visits = trace
        .vertices
        .values()
        .filter_map(|vertex| vertex.visit(span.walk));
    if span.reached_root {
        Ending::Succeeded(Proof::LastWalkDone)
    } else if has_shut_down(trace) && !visits.any(|visit| visit.is_in_flight()) {
        Ending::Succeeded(Proof::ShutDown)
    } else {
        Ending::Incomplete(Gap::CutOff)
    }
}

/// The ending of a log below TRACE, where nothing marks the end of a walk and the exits of the
/// providers have to show it. `began` is the line at which the final walk began.
fn by_providers(trace: &CommandLog, began: LineNumber) -> Ending {
    let is_detailed = level(trace) <= Some(Level::Debug);
    let (started, exited) = (
        trace.count_of(Milestone::PluginStarted),
        trace.count_of(Milestone::PluginExited),
    );
    // Older releases log an exit only at DEBUG.
    let logs_exits = is_detailed || exited > 0;
    let changes: usize = trace
        .vertices
        .values()
        .map(|vertex| vertex.applied.len())
        .sum();
    // An unchanged instance with conditions is in the apply graph too, and logs nothing. So an
    // instance with no change counts as unstarted only if some change has no state update yet.
    let has_unstarted = changes > trace.count_of(Milestone::StateUpdated)
        && trace
            .leaves()
            .any(|(.., vertex)| vertex.is_to_be_applied && vertex.applied.is_empty());
    if has_shut_down(trace) {
        Ending::Succeeded(Proof::ShutDown)
    } else if logs_exits && started > exited || exited == 0 && is_waiting(trace) {
        Ending::Incomplete(Gap::CutOff)
    } else if trace.line_of(Milestone::PluginExited) > Some(began.max(last_activity(trace))) {
        Ending::Succeeded(Proof::ProvidersExited)
    } else if is_detailed && has_unstarted {
        Ending::Incomplete(Gap::CutOff)
    } else if is_detailed && (changes > 0 || trace.last_walk().phase() == Walk::Apply) {
        Ending::Succeeded(Proof::ChangesStarted)
    } else {
        Ending::Incomplete(Gap::EndNotLogged)
    }
}

/// Whether the walk started. False if its graph was built but its start is not announced, in a log
/// that would announce it.
fn has_started(trace: &CommandLog, span: &WalkSpan) -> bool {
    let announces = !trace.is_tail() && trace.tally.core > 0 && level(trace) <= Some(Level::Debug);
    span.is_announced || !announces
}

/// Whether the log would show this walk if it had run. At levels less verbose than DEBUG only the
/// plan and apply walks leave a line, and not in every release.
fn would_show(trace: &CommandLog, walk: Walk) -> bool {
    level(trace) <= Some(Level::Debug)
        || walk == Walk::Plan
        || walk > Walk::Plan && !trace.tally.has_old_header
}

fn has_shut_down(trace: &CommandLog) -> bool {
    trace.line_of(Milestone::ShutDown) > Some(trace.walks.last().map_or(0, |span| span.line))
}

fn is_at_work(trace: &CommandLog) -> bool {
    let mut latest = trace
        .vertices
        .values()
        .filter_map(|vertex| vertex.visits.last());
    !trace.waits.is_empty() || has_visits(trace) && latest.any(|visit| visit.depth > 0)
}

/// The last line at which a change began.
fn last_activity(trace: &CommandLog) -> LineNumber {
    trace
        .vertices
        .values()
        .flat_map(|vertex| &vertex.applied)
        .map(|(_, line)| *line)
        .max()
        .unwrap_or(0)
}

/// Whether the log ends with a request that was neither answered nor tried again.
fn is_waiting(trace: &CommandLog) -> bool {
    let mut finished = foldhash::HashSet::default();
    trace.calls.iter().rev().any(|call| {
        finished.insert(&call.source.rpc) && call.is_unanswered() && call.source.rpc.is_some()
    })
}

//! Answers questions about Terraform's commands, releases, error messages and stack traces.
//!
//! The `run` stage needs these to decide how a command ended and what caused a failure. They are
//! here so that all of Terraform's wording stays in the `terraform` module.

use super::LoggedFrame;
use super::flags::{self, Argument};
use crate::model::Walk;
use crate::model::text::pattern;
use crate::model::text::words;
use crate::model::{SuspectKind, VertexKind};

/// Errors that a vertex gets because its provider died.
const LOST_PROVIDER: &[&str] = &[
    "unexpected EOF",
    "connection is shut down",
    "transport is closing",
    "Plugin did not respond",
    "error reading from server: EOF",
    "plugin crashed!",
];

/// Errors that a vertex gets because the run was stopped, by the user or by a crash.
const CANCELLED: &[&str] = &[
    "execution halted",
    "Request cancelled",
    "context canceled",
    "operation canceled",
    "Plugin error",
];

pub(crate) fn means_lost_provider(summary: &str) -> bool {
    let summary = summary.trim_end();
    LOST_PROVIDER
        .iter()
        .any(|symptom| summary == *symptom || summary.ends_with(symptom) && is_from_core(summary))
}

/// Whether this is Go's wording for a process that exited by itself, and not by a signal.
pub(crate) fn is_exit_status(summary: &str) -> bool {
    summary.starts_with("exit status")
}

pub(crate) fn means_cancelled(summary: &str) -> bool {
    CANCELLED.iter().any(|symptom| summary.contains(symptom))
}

/// Whether an error is Terraform's report of a failed plugin call. A provider's own error can also
/// end in `unexpected EOF`, when a server hung up on it.
fn is_from_core(summary: &str) -> bool {
    summary.starts_with("rpc error")
        || summary.starts_with("The ")
        || summary.starts_with("reading body")
}

pub(super) const INVALID_GRAPH: &str = "Graph validation failed";

/// Whether a logged error is one that the user is shown in different words.
pub(crate) fn is_placeholder(summary: &str) -> bool {
    summary == INVALID_GRAPH || summary.starts_with("Cycle: ")
}

pub(crate) fn is_suppressed_output(step: &str) -> bool {
    step.contains("(output suppressed due to ")
}

pub(super) const FAILED_CHECK: &str = "Check block assertion failed";

pub(crate) fn is_failed_check(summary: &str) -> bool {
    summary == FAILED_CHECK
}

/// Whether a warning's detail is boilerplate: the same in every run, but worded by the release.
pub(crate) fn has_fixed_detail(summary: &str) -> bool {
    [
        "Resource targeting is in effect",
        "Applied changes may be incomplete",
    ]
    .contains(&summary)
}

/// Whether a release lists all drift in every plan. From 1.2 only relevant drift is listed.
pub(crate) fn lists_all_drift(version: &str) -> bool {
    release(version).is_some_and(|release| release < [1, 2, 0])
}

/// Whether a warning is about this machine's set-up or how it installs providers. The lock file
/// warning is given only in a run that writes the lock file.
pub(crate) fn is_about_installation(summary: &str) -> bool {
    [
        "Incomplete lock file information",
        "Provider development overrides",
        "Unable to open CLI configuration file",
    ]
    .iter()
    .any(|start| summary.starts_with(start))
}

/// The walk that a command ends with when it succeeds.
pub(crate) fn final_walk(command: &str) -> Option<Walk> {
    match command {
        "plan" | "refresh" | SHOWN_PLAN => Some(Walk::Plan),
        "apply" | "destroy" => Some(Walk::Apply),
        "import" => Some(Walk::Import),
        "validate" => Some(Walk::Validate),
        _ => None,
    }
}

/// The command name given to a plan's JSON inside a job's log. A separate name makes it pair with
/// the other log's JSON plan, and not with its text plan.
pub(crate) const SHOWN_PLAN: &str = "show -json";

/// Whether a command is incidental to a job, as `version` or `output` is: it has no final walk, and
/// is not `init` or `test`.
pub(crate) fn is_helper(command: &str) -> bool {
    final_walk(command).is_none() && !matches!(command, "init" | "test" | "")
}

/// Whether a command is known to log nothing when it ends. They are listed by name, because an
/// unknown command may be a typo and must not count as a success.
pub(crate) fn is_walkless(command: &str) -> bool {
    let names = "console fmt force-unlock get graph help init login logout metadata modules output providers show state taint untaint version workspace env";
    names.split(' ').any(|name| name == command)
}

/// Whether this is a child process that Terraform started as a built-in plugin. In old releases it
/// logs a version line of its own.
pub(crate) fn is_plugin_child(command: &str) -> bool {
    command == "internal-plugin"
}

/// Whether a release applies its log level to whole chunks of a pipe, and not to lines. Below
/// TRACE, its lines then appear and go missing at random.
pub(crate) fn filters_by_chunk(version: &str) -> bool {
    release(version).is_some_and(|release| release < [0, 12, 18])
}

/// Whether a release logs an error only as `dynamic subgraph encountered errors: ...`, with summary
/// and detail together, and has no `vertex "..." error:` record.
pub(crate) fn logs_subgraph_errors_only(version: &str) -> bool {
    release(version).is_some_and(|release| ([0, 15, 0]..[1, 1, 0]).contains(&release))
}

/// Whether an error suggests that a provider fell back on its defaults, such as `localhost`,
/// because its own configuration was not yet known.
pub(crate) fn means_unconfigured(message: &str) -> bool {
    [
        "localhost",
        "127.0.0.1:80",
        "[::1]:80",
        "no configuration has been provided",
        "no client config",
        "no Host in request",
    ]
    .iter()
    .any(|words| message.contains(words))
}

/// `[1, 9, 8]` for `1.9.8` or `1.9.8-rc1`.
pub(crate) fn release(version: &str) -> Option<[u32; 3]> {
    let mut numbers = version
        .split(['.', '-', '+'])
        .map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

/// Whether an API operation is read-only, judged by its HTTP method or its name.
pub(crate) fn is_read(operation: &str) -> bool {
    ["GET ", "HEAD ", "Get", "Head", "List", "Describe"]
        .iter()
        .any(|verb| operation.starts_with(verb))
}

pub(crate) fn is_delete(operation: &str) -> bool {
    operation.starts_with("DELETE ") || operation.starts_with("Delete")
}

/// Scores how well a provider's stack matches a resource type, mostly by the percentage of the
/// type's words found in it. Providers name their files and functions after their types.
pub(crate) fn stack_affinity(frames: &[LoggedFrame], resource_type: &str) -> usize {
    let own = frames.iter().filter(|frame| {
        !frame.function.contains("/helper/") && !frame.function.contains("-plugin-")
    });
    let names: String = own
        .take(12)
        .map(|frame| format!("{} {} ", frame.short_function(), frame.short_file()))
        .collect();
    let names = names.to_lowercase().replace('_', "");
    let parts: Vec<_> = words(resource_type.trim_start_matches("data."))
        .skip(1)
        .collect();
    let found = parts.iter().filter(|part| names.contains(**part)).count();
    (100 * found).checked_div(parts.len()).unwrap_or(0) + found
}

/// The kind of vertex that Terraform was evaluating when it panicked, from the graph node in its
/// stack.
pub(crate) fn kind_in_stack(frames: &[LoggedFrame]) -> Option<VertexKind> {
    let node = frames
        .iter()
        .rev()
        .find_map(|frame| pattern!(r"\(\*[nN]ode([A-Za-z]+)\)").captures(&frame.function))?;
    let kinds = [
        ("Resource", VertexKind::Resource),
        ("Output", VertexKind::Output),
        ("Local", VertexKind::Local),
        ("Variable", VertexKind::Variable),
    ];
    kinds
        .iter()
        .find(|(word, _)| node[1].contains(word))
        .map(|(_, kind)| *kind)
}

/// The `NAME=VALUE` pairs on a command line.
pub(crate) fn assignments(arguments: &[String]) -> impl Iterator<Item = (&str, &str)> {
    flags::parse(arguments).filter_map(|argument| match argument {
        Argument::Flag(flag) if matches!(flag.name, "var" | "backend-config") => {
            flag.value?.split_once('=')
        }
        Argument::Flag(_) => None,
        // A word may be the value of a flag that this release of tflogdiff does not know.
        Argument::Word(word) => word.split_once('='),
    })
}

/// Whether a provider's stack runs through the code of some one resource type.
pub(crate) fn names_a_resource(frames: &[LoggedFrame]) -> bool {
    frames.iter().any(|frame| {
        frame.short_function().contains(".resource")
            || frame.short_function().contains(".dataSource")
    })
}

/// Whether a provider's stack is in a `Read` or `flatten` function, which handles an object that
/// was just fetched.
pub(crate) fn is_reading(frames: &[LoggedFrame]) -> bool {
    frames
        .iter()
        .take(12)
        .map(LoggedFrame::short_function)
        .any(|function| function.contains(".flatten") || function.ends_with("Read"))
}

/// The walk that a provider call named in `text` belongs to.
pub(crate) fn walk_of_call(text: &str) -> Option<Walk> {
    let calls = [
        ("ApplyResourceChange", Walk::Apply),
        (").Apply", Walk::Apply),
        ("PlanResourceChange", Walk::Plan),
        ("ReadResource", Walk::Plan),
        ("ReadDataSource", Walk::Plan),
    ];
    calls
        .into_iter()
        .find(|(call, _)| text.contains(call))
        .map(|(_, walk)| walk)
}

/// Whether a command changes things without asking first.
pub(crate) fn is_approved(arguments: &[String]) -> bool {
    flags::is_on(arguments, "auto-approve")
}

/// Whether OpenTofu was told to print no progress.
pub(crate) fn is_concise(arguments: &[String]) -> bool {
    flags::is_on(arguments, "concise")
}

/// The kinds of race that an error's wording suggests. For example, `not found` suggests that two
/// operations ran in the wrong order.
pub(crate) fn races_in(message: &str) -> impl Iterator<Item = SuspectKind> {
    let signs = [
        (
            SuspectKind::Order,
            pattern!(r"(?i-u)\b404\b|not ?found|no such|does not exist|doesn't exist"),
        ),
        (
            SuspectKind::Overlap,
            pattern!(
                r"(?i-u)\b409\b|conflict|in ?progress|concurrent|\block|busy|another operation"
            ),
        ),
        (
            SuspectKind::TooSoon,
            pattern!(
                r"(?i-u)cannot be assumed|propagat|not yet|not ready|invalid ?principal|not authorized"
            ),
        ),
    ];
    signs
        .into_iter()
        .filter(move |(_, sign)| sign.is_match(message))
        .map(|(kind, _)| kind)
}

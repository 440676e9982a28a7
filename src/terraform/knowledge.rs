//! What Terraform's names and messages mean, for the stage that builds a run.

use super::Frame;
use crate::model::Walk;
use crate::model::{SuspectKind, VertexKind};
use crate::text::pattern;
use crate::text::words;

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

/// How Go words a process that ended by itself, and not by a signal.
pub(crate) fn is_exit_status(summary: &str) -> bool {
    summary.starts_with("exit status")
}

pub(crate) fn means_cancelled(summary: &str) -> bool {
    CANCELLED.iter().any(|symptom| summary.contains(symptom))
}

/// A provider's own error can end in `unexpected EOF` too, when a server hung up on it.
fn is_from_core(summary: &str) -> bool {
    summary.starts_with("rpc error")
        || summary.starts_with("The ")
        || summary.starts_with("reading body")
}

pub(super) const INVALID_GRAPH: &str = "Graph validation failed";

/// The logged form of an error that the user is shown in other words.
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

/// Warnings whose detail is the same paragraph in every run, in each release's own words.
pub(crate) fn has_fixed_detail(summary: &str) -> bool {
    [
        "Resource targeting is in effect",
        "Applied changes may be incomplete",
    ]
    .contains(&summary)
}

/// Releases that list all drift in every plan. Later ones list only what may bear on it.
pub(crate) fn lists_all_drift(version: &str) -> bool {
    release(version).is_some_and(|release| release < [1, 2, 0])
}

/// Warnings about how this machine is set up and installs providers. The first is given only while the lock file is being written.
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

/// The name of the command for a plan's JSON inside a job's log. Under a name of its own it is
/// compared with the other log's JSON, and not with its text.
pub(crate) const SHOWN_PLAN: &str = "show -json";

/// Commands that wrappers run on the side, and that change nothing.
pub(crate) fn is_helper(command: &str) -> bool {
    final_walk(command).is_none() && !matches!(command, "init" | "test" | "")
}

/// Commands that log nothing as they end. A name that is in no list may be a slip of the hand.
pub(crate) fn is_walkless(command: &str) -> bool {
    let names = "console fmt force-unlock get graph help init login logout metadata modules output providers show state taint untaint version workspace env";
    names.split(' ').any(|name| name == command)
}

/// A child process that Terraform started as a plugin. Old releases let it log a header of its own.
pub(crate) fn is_plugin_child(command: &str) -> bool {
    command == "internal-plugin"
}

/// Releases whose level filter judged whole pipe chunks, so that below TRACE lines leak and vanish at random.
pub(crate) fn filters_by_chunk(version: &str) -> bool {
    release(version).is_some_and(|release| release < [0, 12, 18])
}

/// Releases that log a failed subgraph's errors, summary and detail together, and no error for the vertex itself.
pub(crate) fn logs_subgraph_errors_only(version: &str) -> bool {
    release(version).is_some_and(|release| ([0, 15, 0]..[1, 1, 0]).contains(&release))
}

/// Errors of a provider that fell back on its defaults because its own configuration was not known yet.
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

/// Whether an API operation only looks.
pub(crate) fn is_read(operation: &str) -> bool {
    ["GET ", "HEAD ", "Get", "Head", "List", "Describe"]
        .iter()
        .any(|verb| operation.starts_with(verb))
}

pub(crate) fn is_delete(operation: &str) -> bool {
    operation.starts_with("DELETE ") || operation.starts_with("Delete")
}

/// How well a provider's stack fits a resource type. Providers name files and functions after their types.
pub(crate) fn stack_affinity(frames: &[Frame], resource_type: &str) -> usize {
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

/// The kind of vertex that Terraform was evaluating when it panicked, from the graph node in its stack.
pub(crate) fn kind_in_stack(frames: &[Frame]) -> Option<VertexKind> {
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
    let assignments = arguments.iter().map(|argument| {
        argument
            .trim_start_matches("-var=")
            .trim_start_matches("-backend-config=")
    });
    assignments
        .filter(|assignment| !assignment.starts_with('-'))
        .filter_map(|assignment| assignment.split_once('='))
}

/// Whether a provider's stack runs through the code of some one resource type.
pub(crate) fn names_a_resource(frames: &[Frame]) -> bool {
    frames.iter().any(|frame| {
        frame.short_function().contains(".resource")
            || frame.short_function().contains(".dataSource")
    })
}

/// Whether a provider's stack is taking in an object that it has just fetched.
pub(crate) fn is_reading(frames: &[Frame]) -> bool {
    frames
        .iter()
        .take(12)
        .map(Frame::short_function)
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
    arguments
        .iter()
        .any(|argument| argument.contains("auto-approve"))
}

/// Whether OpenTofu was told to print no progress.
pub(crate) fn is_concise(arguments: &[String]) -> bool {
    arguments
        .iter()
        .any(|argument| argument.trim_start_matches('-') == "concise")
}

/// The kinds of race that an error's own words point to.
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

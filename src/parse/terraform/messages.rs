//! Says what the text of an error, a warning or a provider's line means.
//!
//! `parse::run` asks these questions to decide how a command ended and what caused a failure. For
//! example, `Plugin did not respond` is a symptom of a provider's crash, and not its cause.

use crate::model::SuspectKind;
use crate::model::text::mentions;
use crate::model::text::{head, pattern};

/// Errors that a vertex gets because its provider died.
const LOST_PROVIDER: &[&str] = &[
    "unexpected EOF",
    "connection is shut down",
    "transport is closing",
    "Plugin did not respond",
    "error reading from server: EOF",
    "plugin crashed!",
];

/// Errors that a vertex gets because the command was stopped, by the user or by a crash.
const CANCELLED: &[&str] = &[
    "execution halted",
    "Request cancelled",
    "context canceled",
    "operation canceled",
    "Plugin error",
];

pub(crate) fn means_lost_provider(summary: &str) -> bool {
    let summary = summary.trim_end();
    LOST_PROVIDER.iter().any(|symptom| {
        summary == *symptom || (summary.ends_with(symptom) && is_failed_plugin_call(summary))
    })
}

/// The provider and the version in `locked provider example.com/a/b 5.1.0 does not match configured
/// version constraint ~> 6.0`. `detail` must be on one line.
#[cfg(feature = "cli")]
pub(crate) fn outdated_lock(detail: &str) -> Option<(&str, &str)> {
    let (_, rest) = detail.split_once("locked provider ")?;
    rest.split_once(" does not match ")?.0.split_once(' ')
}

/// Whether this is Go's wording for a process that exited by itself, and not by a signal.
pub(crate) fn is_exit_status(summary: &str) -> bool {
    summary.starts_with("exit status")
}

pub(crate) fn refuses_saved_plan(summary: &str) -> bool {
    summary.starts_with("Saved plan ") || summary == "Cannot apply incomplete plan"
}

pub(crate) fn means_cancelled(summary: &str) -> bool {
    CANCELLED.iter().any(|symptom| summary.contains(symptom))
}

/// Whether an error is Terraform's report of a failed plugin call. A provider's own error can also
/// end in `unexpected EOF`, when a server hung up on it.
fn is_failed_plugin_call(summary: &str) -> bool {
    summary.starts_with("rpc error")
        // As in `The terraform-provider-aws plugin crashed!`.
        || summary.starts_with("The ")
        || summary.starts_with("reading body")
}

pub(super) const INVALID_GRAPH: &str = "Graph validation failed";

/// Whether an error from the log only stands in for the error that the user is shown, which is
/// worded differently.
pub(crate) fn is_placeholder(summary: &str) -> bool {
    summary == INVALID_GRAPH || summary.starts_with("Cycle: ")
}

/// Whether a provisioner's line is the note that Terraform prints in place of sensitive output.
pub(crate) fn is_suppressed_output(line: &str) -> bool {
    mentions(line, "(output suppressed due to ")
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

/// Whether a warning is about the set-up of the machine that ran Terraform, or how providers are
/// installed there. The lock file warning counts because it appears only when a command writes the
/// lock file.
pub(crate) fn is_about_installation(summary: &str) -> bool {
    [
        "Incomplete lock file information",
        "Provider development overrides",
        "Unable to open CLI configuration file",
    ]
    .iter()
    .any(|start| summary.starts_with(start))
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

/// Whether a provider's line says that it is about to try a request again.
pub(crate) fn means_retry(text: &str) -> bool {
    /// Only the start is searched, since a long line may go on to quote a whole body.
    const SEARCHED_LEN: usize = 200;
    pattern!(r"(?i-u)retrying|will retry|throttl|rate[- ]?limit|too many requests")
        .is_match(head(text, SEARCHED_LEN))
}

//! The result of `show --calls`, as `--format json` prints it: one entry for each API call, with
//! its retries counted. `outline::calls` arranges it for the other formats.
//!
//! A command is one invocation of Terraform in the log. A vertex is a node of Terraform's graph,
//! such as a resource instance.

use serde::Serialize;

use super::FORMAT_VERSION;
use crate::model::{Address, Command, Exchange, LineNumber};
use crate::report::sentences;

/// What `tflogdiff show --calls` lists.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Calls {
    pub format_version: u32,
    pub calls: Vec<CallJson>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Call"))]
pub(crate) struct CallJson {
    /// The `number` of the command that made the call.
    pub command: usize,
    /// Null if the log does not show which vertex made the call. `candidates` then lists the
    /// vertices that were running.
    pub vertex: Option<Address>,
    pub candidates: Vec<Address>,
    pub operation: String,
    /// The HTTP status of the last attempt.
    pub status: Option<u16>,
    /// The status with the API's name for the error, or why there is no status.
    pub result: String,
    pub has_failed: bool,
    pub retries: usize,
    /// The line of the first request.
    pub line: LineNumber,
}

impl Calls {
    /// Lists each call in `commands` for which `is_wanted` returns `true`.
    pub(crate) fn new(
        commands: &[Command],
        is_wanted: impl Fn(&Command, &CallJson) -> bool,
    ) -> Calls {
        let mut calls = Vec::new();
        for command in commands {
            let attempts_by_call = command.attempts_by_call();
            let listed = attempts_by_call
                .iter()
                .filter_map(|attempts| CallJson::new(command, attempts));
            calls.extend(listed.filter(|call| is_wanted(command, call)));
        }
        Calls {
            format_version: FORMAT_VERSION,
            calls,
        }
    }
}

impl CallJson {
    /// `attempts` are the first request of a call and its retries, in order. Returns `None` if
    /// `attempts` is empty.
    fn new(command: &Command, attempts: &[&Exchange]) -> Option<CallJson> {
        let first = attempts.first()?;
        let last = attempts.last()?;
        Some(CallJson {
            command: command.number,
            vertex: first.owner.clone(),
            candidates: first.candidates.clone(),
            operation: first.title.to_string(),
            status: last.answer.status(),
            result: sentences::response_status(&last.answer),
            has_failed: last.answer.is_failure(),
            retries: attempts.len() - 1,
            line: first.line,
        })
    }
}

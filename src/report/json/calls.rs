//! The result of `show --calls`, as `--format json` prints it: one entry for each API call, with
//! its retries counted. `report::calls` writes the other formats.

use serde::Serialize;

use super::FORMAT_VERSION;
use crate::model::{Address, Attempts, Command, LineNumber};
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
    /// The `number` of the command that it is in.
    pub command: usize,
    /// Null where the log cannot single one out; then `candidates` are those that were at work.
    pub vertex: Option<Address>,
    pub candidates: Vec<Address>,
    pub operation: String,
    /// Of the last attempt.
    pub status: Option<u16>,
    /// The status with the API's name for the error, or why there is none.
    pub result: String,
    pub has_failed: bool,
    pub retries: usize,
    /// Of the first request.
    pub line: LineNumber,
}

impl Calls {
    pub(crate) fn new<'a>(calls: impl Iterator<Item = (&'a Command, Attempts<'a>)>) -> Calls {
        let call = |(
            command,
            Attempts {
                first,
                last,
                retries,
            },
        ): (&Command, Attempts<'_>)| CallJson {
            command: command.number,
            vertex: first.owner.clone(),
            candidates: if first.owner.is_some() {
                Vec::new()
            } else {
                first.candidates.clone()
            },
            operation: first.title.to_string(),
            status: last.answer.status(),
            result: sentences::answer(&last.answer),
            has_failed: last.answer.is_failure(),
            retries,
            line: first.line,
        };
        Calls {
            format_version: FORMAT_VERSION,
            calls: calls.map(call).collect(),
        }
    }
}

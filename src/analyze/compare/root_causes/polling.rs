//! Finds a wait that gets nowhere: a vertex reads one object again and again, and the answer stays
//! the same. It also reads what an answer says, such as `TableStatus = CREATING` or an error's text.

pub(in crate::analyze::compare) use super::calls::{LoggedCall, VertexCalls};
use super::fields::{is_status, plain_name};
use crate::model::redact::Safe;
use crate::model::text::pattern;
use crate::model::{Failure, FailureKind, Path, RootCause};

/// How many equal answers make a wait.
const MIN_POLLS: usize = 3;
/// The answers to this many polls are read. Earlier ones are taken to be equal if those are.
const MAX_READ: usize = 64;
/// How many calls of other operations may lie between two polls.
const MAX_BETWEEN: usize = 2;

pub(super) fn without_progress(failure: &Failure, calls: &VertexCalls<'_>) -> Option<RootCause> {
    let gave_up_waiting = || {
        let mut lines = [&failure.summary].into_iter().chain(&failure.detail);
        lines.any(|line| pattern!("(?i-u)wait|timeout|timed out|retries|deadline").is_match(line))
    };
    match failure.kind {
        FailureKind::Hang | FailureKind::Interrupt => {}
        FailureKind::Error if gave_up_waiting() => {}
        FailureKind::Error | FailureKind::Crash => return None,
    }
    let reads: Vec<_> = calls
        .latest_first()
        .skip_while(|call| call.exchange.response_line.is_none())
        .take_while(|call| call.exchange.is_read)
        .collect();
    reads
        .iter()
        .take(1 + MAX_BETWEEN)
        .find_map(|last| repeated(*last, &reads))
}

/// `reads` are a vertex's last calls, latest first.
fn repeated(last: LoggedCall<'_>, reads: &[LoggedCall<'_>]) -> Option<RootCause> {
    let statuses = statuses(last);
    let polls = reads.iter().filter(|call| call.has_operation_of(last));
    let times = polls
        .enumerate()
        .take_while(|(age, call)| {
            call.exchange.answer == last.exchange.answer
                && (*age > MAX_READ || self::statuses(**call) == statuses)
        })
        .count();
    // Any error but `404 Not Found` makes the repeats retries.
    let is_poll = last.is_accepted() || last.exchange.answer.status() == Some(404);
    (times >= MIN_POLLS && is_poll).then_some(RootCause::Polling {
        call: last.exchange.title.clone(),
        times,
        line: last.exchange.response_line?,
        answer: last.exchange.answer.clone(),
        statuses,
    })
}

/// The fields of a response that say how far its object has got, the outermost first.
pub(in crate::analyze::compare) fn statuses(call: LoggedCall<'_>) -> Vec<(Path, Safe)> {
    let fields = call.response().unwrap_or_default().into_iter();
    let mut found: Vec<_> = fields.filter(|(path, _)| is_status(path)).collect();
    found.sort_by_key(|(path, _)| path.ancestors().count());
    found.truncate(RootCause::MAX_NAMED);
    found
}

/// What the server says in an error response.
pub(in crate::analyze::compare) fn error_message(call: LoggedCall<'_>) -> Option<Safe> {
    let fields = call.response()?;
    let names = [
        "message",
        "errormessage",
        "errordescription",
        "detail",
        "errors",
        "error",
    ];
    names.iter().find_map(|name| {
        let mut named = fields.iter().filter(|(path, _)| plain_name(path) == *name);
        named
            .find(|(_, value)| !value.is_empty())
            .map(|(_, value)| value.clone())
    })
}

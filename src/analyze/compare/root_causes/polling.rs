//! Finds a wait that gets nowhere: a vertex reads one object again and again, and the answer stays
//! the same.

use crate::analyze::compare::vertex_calls::{LoggedCall, VertexCalls};
use crate::model::text::pattern;
use crate::model::{Failure, FailureKind, RootCause};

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
    let answer = last.answer();
    let polls = reads.iter().filter(|call| call.has_operation_of(last));
    let times = polls
        .enumerate()
        .take_while(|(age, call)| {
            call.exchange.answer == answer.status
                && (*age > MAX_READ || call.answer().statuses == answer.statuses)
        })
        .count();
    // Any error but `404 Not Found` makes the repeats retries.
    let is_poll = last.is_accepted() || answer.status.status() == Some(404);
    (times >= MIN_POLLS && is_poll).then_some(RootCause::Polling {
        times,
        last: answer,
    })
}

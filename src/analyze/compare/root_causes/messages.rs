//! Sets the requests and responses of one vertex against the same calls in the other run, and picks
//! the few fields that explain the outcome.
//!
//! Two healthy runs get responses that differ in counters and times. So a response's field counts
//! only if something ties it to the outcome: the error quotes it, it is a status, the plan edits
//! it, or it has gone from the last response before the failure.

use crate::analyze::compare::body_fields::{
    differences, has_name_of, is_distinctive, is_plain, is_quoted_in, is_status,
};
use crate::analyze::compare::vertex_calls::{LoggedCall, VertexCalls};
use crate::model::redact::Safe;
use crate::model::{
    CallDifference, Edit, ExplainedFailure, Failure, FieldDifference, FieldValue, Fields, Hint,
    LineNumber, Pair, ResponseStatus, RootCause, Scope, Side,
};

/// How many of a vertex's operations are examined, from the last one backwards.
const MAX_OPERATIONS: usize = 32;
/// Two bodies are of different kinds if each has this many fields that the other lacks.
const MIN_FOREIGN_FIELDS: usize = 4;

/// Puts a value of the run on `side`, and one of the other run, on their sides.
fn placed<T>(side: Side, own: T, other: T) -> Pair<T> {
    let pair = Pair {
        good: other,
        bad: own,
    };
    if side == Side::Bad {
        pair
    } else {
        pair.swapped()
    }
}

/// Sets `call` against the most similar of `others`. `read` gives a call's request or response, and
/// its line. The result has no fields if one of them is equal.
fn closest<'a>(
    call: LoggedCall<'a>,
    others: impl Iterator<Item = LoggedCall<'a>>,
    side: Side,
    read: fn(LoggedCall<'a>) -> Option<(Fields, LineNumber)>,
) -> Option<CallDifference> {
    let (own, own_line) = read(call)?;
    let compared = others.filter_map(read).map(|(other, line)| CallDifference {
        call: call.exchange.title.clone(),
        lines: placed(side, own_line, line),
        fields: differences(placed(side, &own, &other)),
    });
    // Where calls run in parallel and have no id, a body can be given to the wrong request. It then
    // has many fields of its own, and lacks many.
    let is_like = |difference: &CallDifference| {
        let lone = |side| {
            difference
                .fields
                .iter()
                .filter(|it| *it.values.as_ref().get(side) == FieldValue::Absent)
                .count()
        };
        lone(Side::Good).min(lone(Side::Bad)) < MIN_FOREIGN_FIELDS
    };
    compared
        .filter(is_like)
        .min_by_key(|difference| difference.fields.len())
}

fn request(call: LoggedCall<'_>) -> Option<(Fields, LineNumber)> {
    Some((call.request()?, call.exchange.line))
}

fn response(call: LoggedCall<'_>) -> Option<(Fields, LineNumber)> {
    call.response().zip(call.exchange.response_line)
}

/// The call whose HTTP error is behind the failure, at its first attempt.
fn refused<'a>(explained: &ExplainedFailure, calls: &VertexCalls<'a>) -> Option<LoggedCall<'a>> {
    let title = explained.hints.iter().find_map(|hint| match hint {
        Hint::Refused { call, .. } | Hint::Retrying { call, .. } => Some(call),
        _ => None,
    })?;
    let mut latest_first = calls.latest_first();
    let last = latest_first.find(|it| it.exchange.title == *title && !it.is_accepted())?;
    Some(last.first_attempt())
}

fn message(failure: &Failure) -> Safe {
    Safe::joined([&failure.summary].into_iter().chain(&failure.detail), " ")
}

/// The request that differs from the other run's and explains the failure. `calls` are those of the
/// failed run, which is on `side`.
pub(super) fn request_behind<'a>(
    explained: &ExplainedFailure,
    calls: &VertexCalls<'a>,
    others: &VertexCalls<'a>,
    side: Side,
) -> Option<CallDifference> {
    let message = message(&explained.failure);
    let refused = refused(explained, calls);
    let writes = calls
        .last_of_each()
        .filter(|it| !it.exchange.is_read && it.is_accepted());
    refused
        .into_iter()
        .chain(writes)
        .take(MAX_OPERATIONS)
        .find_map(|call| {
            let accepted = others.like(call).filter(|it| it.is_accepted());
            let mut difference = closest(call, accepted, side, request)?;
            // After a refusal, an earlier request that went through matters only if the error says so.
            if refused.is_some() && (call.is_accepted() || is_turned_away(&call.exchange.answer)) {
                difference.fields.retain(|it| is_quoted_in(it, &message));
            }
            difference
                .fields
                .sort_by_key(|it| !is_quoted_in(it, &message));
            if call.is_accepted() {
                mark_never_echoed(&mut difference, call, calls, side);
            }
            (!difference.fields.is_empty()).then_some(difference)
        })
}

/// Whether the server would have refused any request: it denied access, throttled or was down.
pub(super) fn is_turned_away(answer: &ResponseStatus) -> bool {
    matches!(answer.status(), Some(401 | 403 | 429 | 502..=504))
}

/// Marks the values that `call` sent, and that no later read returned.
fn mark_never_echoed(
    difference: &mut CallDifference,
    call: LoggedCall<'_>,
    calls: &VertexCalls<'_>,
    side: Side,
) {
    let later = calls
        .last_of_each()
        .filter(|it| it.exchange.is_read && it.exchange.line > call.exchange.line);
    let responses: Option<Vec<_>> = later
        .take(MAX_OPERATIONS)
        .map(LoggedCall::response)
        .collect();
    let Some(responses) = responses.filter(|it| !it.is_empty()) else {
        return;
    };
    for field in &mut difference.fields {
        if let Some(sent) = field.values.as_ref().get(side).text() {
            let mut returned = responses.iter().flatten();
            field.is_never_echoed = is_distinctive(sent)
                && !returned.any(|(path, value)| value == sent || has_name_of(path, &field.path));
        }
    }
}

/// Like `request_behind`, for a response. `request` is what that function found.
pub(super) fn response_behind<'a>(
    explained: &ExplainedFailure,
    calls: &VertexCalls<'a>,
    others: &VertexCalls<'a>,
    side: Side,
    request: Option<&CallDifference>,
) -> Option<CallDifference> {
    let failure = &explained.failure;
    // Between several candidate vertices, a body may belong to another one's request.
    if matches!(failure.scope, Scope::OneOf(_)) {
        return None;
    }
    let message = message(failure);
    let was_refused = refused(explained, calls).is_some();
    let is_polling = super::polling::without_progress(failure, calls).is_some();
    let sent = request.into_iter().flat_map(|it| &it.fields);
    let answered = calls
        .last_of_each()
        .filter(|it| it.is_accepted() && it.exchange.response_line.is_some());
    answered
        .take(MAX_OPERATIONS)
        .enumerate()
        .find_map(|(position, call)| {
            let is_last = position == 0 && !was_refused;
            let same_status = others
                .like(call)
                .filter(|it| it.exchange.answer == call.exchange.answer);
            // The other run may have got the answer that this one is stuck on too, but not as its last.
            let tried = if is_last && is_polling { 1 } else { usize::MAX };
            let mut difference = closest(call, same_status.take(tried), side, response)?;
            difference.fields.retain(|field| {
                let echoes_request = sent.clone().any(|it| has_name_of(&field.path, &it.path));
                !echoes_request
                    && (is_quoted_in(field, &message) || (is_last && is_notable(field, side)))
            });
            difference
                .fields
                .sort_by_key(|it| !is_quoted_in(it, &message));
            (!difference.fields.is_empty()).then_some(difference)
        })
}

/// Whether the field is a status, or the run on `side` has no value for it.
fn is_notable(field: &FieldDifference, side: Side) -> bool {
    let own = field.values.as_ref().get(side);
    *own == FieldValue::Absent
        || own.text().is_some_and(|text| text.is_empty())
        || is_status(&field.path)
}

/// The response to the refresh that differs in an attribute which the bad run's plan edits.
pub(super) fn response_behind_edits<'a>(
    edits: &[Edit],
    refreshes: Pair<&VertexCalls<'a>>,
) -> Option<CallDifference> {
    let is_edited = |field: &FieldDifference| {
        edits.iter().any(|edit| {
            let old = edit.before.as_ref().map(ToString::to_string);
            let returned = field.values.bad.text().map(Safe::as_str);
            let is_old_value = old.as_deref() == returned && returned.is_some_and(is_distinctive);
            is_old_value || has_name_of(&field.path, &edit.path)
        })
    };
    let mut calls = refreshes.bad.last_of_each().take(MAX_OPERATIONS);
    calls.find_map(|call| {
        let same_status = refreshes
            .good
            .like(call)
            .filter(|it| it.exchange.answer == call.exchange.answer);
        let mut difference = closest(call, same_status, Side::Bad, response)?;
        difference.fields.retain(is_edited);
        (!difference.fields.is_empty()).then_some(difference)
    })
}

/// The response that a provider was reading when it crashed, if that was its last call.
pub(super) fn last_response(failure: &Failure, calls: &VertexCalls<'_>) -> Option<RootCause> {
    if failure.stack.is_empty() || matches!(failure.scope, Scope::OneOf(_)) {
        return None;
    }
    let call = calls.latest_first().next()?;
    let (body, line) = response(call)?;
    let listed = body.into_iter().filter(|(path, _)| path.marker().is_none());
    Some(RootCause::LastResponse {
        call: call.exchange.title.clone(),
        line,
        fields: listed
            .map(|(path, value)| (path, Some(value).filter(|it| is_plain(it))))
            .collect(),
    })
}

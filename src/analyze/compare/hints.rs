//! Looks through the API calls of a failed vertex for hints about why it failed.
//!
//! A hint is, for example, an HTTP error that the other run did not get, or a request that was
//! never answered. Terraform's own error often shows none of these.
//!
//! A vertex is a node of Terraform's graph, such as a resource instance. An exchange is one logged
//! request with its response, so a call that is retried has an exchange for each attempt. An
//! operation is what a call asks for, such as `GET /items/1`. The other run is the one that the
//! failed command is compared with.

use super::vertex_calls::{LoggedCall, VertexCalls};
use crate::model::redact::Safe;
use crate::model::text::token::{is_opaque, spans};
use crate::model::{
    CallFact, Command, Exchange, Failure, FailureKind, Fields, Hint, LineNumber, Millis, Pair,
    Path, ResponseStatus, Span,
};

/// A vertex that had been running for less than this gets no hint about how long it waited.
const MIN_WAIT: Millis = 1000;
/// How many of a vertex's last calls are searched for the HTTP error behind its failure.
const MAX_SEARCHED_CALLS: usize = 64;
/// How many times in a row an operation must be called to count as polling.
const MIN_POLLS: usize = 3;
/// How many other stuck vertices are listed. No more than this run at once, by default.
const MAX_ALSO_RUNNING: usize = 9;

/// The hints for a failure, and the log lines to point at. In the pair of lines, `bad` belongs to
/// `failed` and `good` to `other`, even if `failed` is in the good run.
pub(super) fn find(
    failure: &Failure,
    failed: &Command,
    other: Option<&Command>,
) -> (Vec<Hint>, Pair<Option<LineNumber>>) {
    let calls = failure
        .exchanges
        .iter()
        .filter_map(|index| Some((*index, failed.exchanges.get(*index)?)))
        .collect();
    let search = HintSearch {
        failure,
        failed,
        other,
        calls,
    };
    let mut hints = Vec::new();
    let mut lines = Pair {
        good: None,
        bad: failure.line,
    };
    match failure.kind {
        FailureKind::Error => {
            if let Some(position) = search.decisive_http_error() {
                hints.push(search.http_error(position));
                hints.extend(search.first_refusal(position));
                hints.extend(search.stale_id(position));
                lines.good = search.other_response_line(position);
            }
        }
        FailureKind::Crash => {}
        FailureKind::Hang | FailureKind::Interrupt => {
            hints.extend(search.time_waited());
            if let Some(&(index, last)) = search.calls.last() {
                let retrying = search.retrying(index);
                if last.answer == ResponseStatus::Missing {
                    hints.push(Hint::Unanswered {
                        call: last.title.clone(),
                    });
                    lines.bad = Some(last.line);
                } else if retrying.is_none() {
                    // Retries repeat a call too, and must not be reported as polling as well.
                    hints.extend(search.polling(last));
                }
                hints.extend(retrying);
                hints.extend(search.last_refusal());
            }
            hints.extend(search.also_running());
        }
    }
    // A run can have a failure for each of its instances, most with one hint.
    hints.shrink_to_fit();
    (hints, lines)
}

struct HintSearch<'a> {
    failure: &'a Failure,
    failed: &'a Command,
    other: Option<&'a Command>,
    /// The calls of the failure's vertex, each with its index in `failed.exchanges`. A `position`
    /// is an index into this list.
    calls: Vec<(usize, &'a Exchange)>,
}

impl HintSearch<'_> {
    /// A call of the same operation in the other run, with ids and other noise masked. A call by
    /// the vertex that failed is preferred.
    fn counterpart(&self, call: &Exchange) -> Option<&CallFact> {
        let other = self.other?;
        let is_by_failed_vertex = |fact: &&CallFact| {
            let owner = fact
                .exchange
                .and_then(|index| other.exchanges.get(index)?.owner.as_ref());
            let failed_vertex = self.failure.scope.vertex();
            failed_vertex.is_some() && [fact.scope.vertex(), owner].contains(&failed_vertex)
        };
        let mut same_operation = other
            .facts
            .calls
            .iter()
            .filter(|fact| fact.operation == call.masked_operation);
        same_operation
            .clone()
            .find(is_by_failed_vertex)
            .or_else(|| same_operation.next())
    }

    fn other_status(&self, call: &Exchange) -> Option<u16> {
        self.counterpart(call)?.status
    }

    fn other_response_line(&self, position: usize) -> Option<LineNumber> {
        let (_, call) = self.calls[position];
        let index = self.counterpart(call)?.exchange?;
        self.other?.exchanges.get(index)?.response_line
    }

    /// The position of the last HTTP error that can explain the failure.
    fn decisive_http_error(&self) -> Option<usize> {
        let message_lines = [&self.failure.summary]
            .into_iter()
            .chain(&self.failure.detail);
        let message = Safe::joined(message_lines, " ");
        (0..self.calls.len())
            .rev()
            .take(MAX_SEARCHED_CALLS)
            .find(|position| self.explains_failure(*position, &message))
    }

    /// Whether the call at `position` can explain the failure, whose text is `message`. The call
    /// must have got an HTTP error that the other run did not get, and its operation must not have
    /// succeeded later.
    fn explains_failure(&self, position: usize, message: &str) -> bool {
        let (_, call) = self.calls[position];
        let ResponseStatus::Status(status @ 400.., code) = &call.answer else {
            return false;
        };
        let later_calls = &self.calls[position + 1..];
        let succeeded_later = later_calls
            .iter()
            .any(|(_, later)| later.operation == call.operation && !later.answer.is_http_error());
        if succeeded_later {
            return false;
        }
        if let Some(other_status) = self.other_status(call) {
            return other_status != *status;
        }
        // Successful runs get HTTP errors too. With no status from the other run to compare, blame
        // the call only if it was the last one, or if `message` quotes the call's operation or
        // error code.
        let mut identifying_words = code.iter().chain([&call.operation]);
        later_calls.is_empty() || identifying_words.any(|words| message.contains(words.as_str()))
    }

    /// The attempts that got an HTTP error, from the exchange at `index` backwards.
    fn rejected_attempts(&self, index: usize) -> impl Iterator<Item = &Exchange> {
        let attempts = self.failed.attempts_up_to(index);
        attempts.filter(|attempt| attempt.answer.is_http_error())
    }

    fn http_error(&self, position: usize) -> Hint {
        let (index, call) = self.calls[position];
        // The other run's status is worth showing only if that run succeeded.
        let other_status = if self.other.is_some_and(Command::has_succeeded) {
            self.other_status(call)
        } else {
            None
        };
        Hint::Refused {
            call: call.title.clone(),
            answer: call.answer.clone(),
            other_status,
            attempts: self.rejected_attempts(index).count(),
        }
    }

    fn first_refusal(&self, position: usize) -> Option<Hint> {
        let last = LoggedCall::at(self.failed, self.calls[position].0)?;
        let first = last.first_attempt();
        let differs = first.exchange.answer != last.exchange.answer;
        (differs && first.exchange.answer.is_http_error())
            .then(|| Hint::FirstRefusal(first.answer()))
    }

    /// A hint if the vertex's last answer was an error with a text.
    fn last_refusal(&self) -> Option<Hint> {
        let (index, _) = self
            .calls
            .iter()
            .rfind(|(_, call)| call.response_line.is_some())?;
        let answer = LoggedCall::at(self.failed, *index)?.answer();
        answer
            .message
            .is_some()
            .then_some(Hint::LastRefusal(answer))
    }

    /// The other vertices that had long been running when the command stopped.
    fn also_running(&self) -> Vec<Hint> {
        let failure = self.failure;
        let spans = self.failed.timeline.intervals().iter();
        let last_line = self.failed.capture.lines.map(|(_, last)| last);
        let running = spans.filter(|span| span.walk == failure.walk && span.length >= MIN_WAIT);
        let hint = |span: &Span| {
            let vertex = span.vertex().filter(|it| it.kind().has_provider())?;
            let has_finished = || {
                self.failed
                    .evidence
                    .has_finished(vertex, failure.walk.phase())
            };
            let is_stuck =
                failure.involves(vertex) || (Some(span.last_line) == last_line && !has_finished());
            if !is_stuck || failure.scope.vertex() == Some(vertex) {
                return None;
            }
            let calls = VertexCalls::of(self.failed, vertex, failure.walk);
            Some(Hint::AlsoRunning {
                vertex: vertex.clone(),
                length: span.length,
                last: calls.latest_first().next().map(LoggedCall::answer),
            })
        };
        running.filter_map(hint).take(MAX_ALSO_RUNNING).collect()
    }

    /// A hint if the last successful write (a call that is not a read) returned an id, and the
    /// rejected request then used a different id.
    fn stale_id(&self, position: usize) -> Option<Hint> {
        let (rejected_index, rejected) = self.calls[position];
        let &(write_index, write) = self.calls[..position]
            .iter()
            .rfind(|(_, call)| !call.is_read && !call.answer.is_http_error())?;
        let returned = returned_id(&self.failed.evidence.response(write_index))?;
        let mut used = self.ids_in_request(rejected_index, rejected);
        // The id is not stale if the rejected request used it. Nor is it stale if the write itself
        // sent that id: the server has then changed nothing, and the two requests are simply about
        // different objects, such as a group and one of its members.
        if used.contains(&returned) || self.ids_in_request(write_index, write).contains(&returned) {
            return None;
        }
        Some(Hint::StaleId {
            // The first word of an operation such as `GET /items/1`.
            method: rejected
                .operation
                .part(|operation| operation.split(' ').next().unwrap_or("")),
            used: used.pop()?,
            call: write.title.clone(),
            returned,
            line: write.response_line.unwrap_or(write.line),
        })
    }

    fn ids_in_request(&self, index: usize, call: &Exchange) -> Vec<Safe> {
        let fields = self.failed.evidence.request(index);
        [&call.operation]
            .into_iter()
            .chain(fields.values())
            .flat_map(ids_in)
            .collect()
    }

    /// How long the vertex had been running when it was stopped or the log ended.
    fn time_waited(&self) -> Option<Hint> {
        let vertex = self.failure.scope.vertex()?;
        let span = self
            .failed
            .timeline
            .intervals()
            .iter()
            .rfind(|span| span.vertex() == Some(vertex) && span.walk == self.failure.walk)?;
        (span.length >= MIN_WAIT).then_some(Hint::Waited(span.length))
    }

    /// A hint if the exchange at `index`, or an earlier attempt at it, got an HTTP error.
    fn retrying(&self, index: usize) -> Option<Hint> {
        let latest = self.rejected_attempts(index).next()?;
        Some(Hint::Retrying {
            call: latest.title.clone(),
            answer: latest.answer.clone(),
            attempts: self.rejected_attempts(index).count(),
        })
    }

    /// A hint if the vertex ended by calling the operation of `last` again and again.
    fn polling(&self, last: &Exchange) -> Option<Hint> {
        let latest_first = self.calls.iter().rev();
        let times = latest_first
            .take_while(|(_, call)| call.operation == last.operation)
            .count();
        (times >= MIN_POLLS).then(|| Hint::Polling {
            call: last.title.clone(),
            times,
        })
    }
}

/// The words of `text` that look like generated ids.
fn ids_in(text: &Safe) -> impl Iterator<Item = Safe> {
    spans(text)
        .filter(|span| is_opaque(&text[span.clone()]))
        .map(|span| text.slice(span))
}

/// The id of the object that a response describes: its outermost field named `id` or `uuid`.
fn returned_id(response: &Fields) -> Option<Safe> {
    let is_id = |path: &Path| {
        let (_, name) = path.split_last();
        name.eq_ignore_ascii_case("id") || name.eq_ignore_ascii_case("uuid")
    };
    let (_, value) = response
        .iter()
        .filter(|(path, _)| is_id(path))
        .min_by_key(|(path, _)| path.as_str().len())?;
    ids_in(value).last()
}

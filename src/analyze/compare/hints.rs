//! Looks through the API calls of a failed vertex for hints about why it failed.
//!
//! A hint is, for example, an HTTP error that the other run did not get, a response that lacks
//! fields, or a request that was never answered. Terraform's own error often shows none of these.

use crate::model::redact::Safe;
use crate::model::text::token::{is_opaque, spans};
use crate::model::{
    Command, Exchange, Failure, FailureKind, Hint, LineNumber, Millis, Pair, Path, ResponseStatus,
    Scope,
};

const MIN_WAIT: Millis = 1000;

/// The hints for a failure, and the log lines to point at. In the pair of lines, `bad` belongs to
/// `failed` and `good` to `other`, whichever side those are.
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
    let context = Context {
        failure,
        failed,
        other,
        calls,
    };
    let mut lines = Pair {
        good: None,
        bad: failure.line,
    };
    let hints = match failure.kind {
        FailureKind::Error => context
            .refusal(&mut lines.good)
            .unwrap_or_else(|| context.odd_response().into_iter().collect()),
        FailureKind::Crash => context.odd_response().into_iter().collect(),
        FailureKind::Hang | FailureKind::Interrupt => context
            .waited()
            .into_iter()
            .chain(context.wait(&mut lines.bad))
            .collect(),
    };
    (hints, lines)
}

struct Context<'a> {
    failure: &'a Failure,
    failed: &'a Command,
    other: Option<&'a Command>,
    /// The calls of the failure's vertex, each with its index.
    calls: Vec<(usize, &'a Exchange)>,
}

impl Context<'_> {
    /// The status and exchange index of the same operation in the other run. A call by the same
    /// vertex is preferred.
    fn counterpart(&self, call: &Exchange) -> Option<(Option<u16>, Option<usize>)> {
        let other = self.other?;
        let mut alike = other
            .facts
            .calls
            .iter()
            .filter(|fact| fact.operation == call.masked_operation);
        let own = alike.clone().find(|fact| {
            let owner = fact
                .exchange
                .and_then(|index| other.exchanges.get(index)?.owner.as_ref());
            self.failure
                .scope
                .vertex()
                .is_some_and(|vertex| [fact.scope.vertex(), owner].contains(&Some(vertex)))
        });
        own.or(alike.next())
            .map(|fact| (fact.status, fact.exchange))
    }

    /// Hints for the last HTTP error that the other run did not get and that no retry recovered
    /// from. Sets `other_line` to the line of the other run's response.
    fn refusal(&self, other_line: &mut Option<LineNumber>) -> Option<Vec<Hint>> {
        let message = Safe::joined(
            [&self.failure.summary]
                .into_iter()
                .chain(&self.failure.detail),
            " ",
        );
        let explains = |position: &usize| {
            let (call, later) = (self.calls[*position].1, &self.calls[position + 1..]);
            let ResponseStatus::Status(status @ 400.., code) = &call.answer else {
                return false;
            };
            let is_cured = later
                .iter()
                .any(|(_, later)| later.operation == call.operation && !later.answer.is_refusal());
            let is_quoted = code
                .iter()
                .chain([&call.operation])
                .any(|words| message.contains(words.as_str()));
            // Successful runs get HTTP errors too. With no status from the other run to compare,
            // blame the call only if the error message quotes it or it was the last call.
            let other_status = self.counterpart(call).and_then(|(status, _)| status);
            !is_cured
                && other_status.map_or(is_quoted || later.is_empty(), |other| other != *status)
        };
        let position = (0..self.calls.len()).rev().take(64).find(explains)?;
        let call = self.calls[position].1;
        let (other_status, other_call) = self.counterpart(call).unwrap_or_default();
        *other_line = other_call.and_then(|index| self.other?.exchanges.get(index)?.response_line);
        let refused = Hint::Refused {
            call: call.title.clone(),
            answer: call.answer.clone(),
            other_status: other_status.filter(|_| self.other.is_some_and(Command::has_succeeded)),
            attempts: self.attempts(position),
        };
        Some(
            [refused]
                .into_iter()
                .chain(self.stale_id(position))
                .collect(),
        )
    }

    /// How many times the call at `position` was tried. A retry starts after the previous response,
    /// so requests that overlap, or belong to another provider call, are other instances' and do
    /// not count.
    fn attempts(&self, position: usize) -> usize {
        let (last, mut since) = (self.calls[position].1, self.calls[position].1.line);
        let alike = self.calls[..position].iter().rev().filter(|(_, call)| {
            (&call.operation, &call.provider_call) == (&last.operation, &last.provider_call)
                && call.answer.is_refusal()
        });
        let earlier = alike.filter(|(_, call)| {
            let is_before = call.response_line < Some(since);
            since = if is_before { call.line } else { since };
            is_before
        });
        1 + earlier.count()
    }

    /// A hint if the rejected request used another id than the one that the last successful write
    /// returned.
    fn stale_id(&self, position: usize) -> Option<Hint> {
        let (evidence, (index, refused)) = (&self.failed.evidence, self.calls[position]);
        let (earlier_index, earlier) = self.calls[..position]
            .iter()
            .rfind(|(_, call)| !call.is_read && !call.answer.is_refusal())?;
        let ids_in = |text: &Safe| {
            spans(text)
                .filter(|span| is_opaque(&text[span.clone()]))
                .map(|span| text.slice(span))
                .collect::<Vec<_>>()
        };
        let used: Vec<_> = [&refused.operation]
            .into_iter()
            .chain(evidence.request(index).values())
            .flat_map(ids_in)
            .collect();
        let is_id = |path: &Path| {
            ["id", "uuid"]
                .iter()
                .any(|name| path.split_last().1.eq_ignore_ascii_case(name))
        };
        let fields = evidence.response(*earlier_index);
        let (_, returned) = fields
            .iter()
            .filter(|(path, _)| is_id(path))
            .min_by_key(|(path, _)| path.as_str().len())?;
        let returned = ids_in(returned)
            .pop()
            .filter(|returned| !used.contains(returned))?;
        Some(Hint::StaleId {
            method: refused
                .operation
                .part(|operation| operation.split(' ').next().unwrap_or("")),
            used: used.last()?.clone(),
            call: earlier.title.clone(),
            returned,
            line: earlier.response_line.unwrap_or(earlier.line),
        })
    }

    /// How the last response before a failure differs in structure from the other run's.
    fn odd_response(&self) -> Option<Hint> {
        let (index, call) = self
            .calls
            .iter()
            .rfind(|(_, call)| call.response_line.is_some())?;
        // If parallel calls cannot be attributed to one vertex, the body may be another request's.
        if !matches!(self.failure.scope, Scope::Vertex(_) | Scope::Command)
            || !self.failed.evidence.has_whole_response(*index)
        {
            return None;
        }
        let (theirs, ours) = (
            self.other?.evidence.response(self.counterpart(call)?.1?),
            self.failed.evidence.response(*index),
        );
        let first_within = |fields: &'_ crate::model::Fields, path: &Path| {
            fields
                .range(path..)
                .next()
                .filter(|(found, _)| found.is_within(path))
                .map(|(_, value)| value.is_empty())
        };
        let emptied = ours
            .iter()
            .filter(|(path, value)| value.is_empty() && first_within(&theirs, path) == Some(false));
        let mut paths: Vec<_> = emptied.map(|(path, _)| path.clone()).collect();
        let are_empty = !paths.is_empty();
        if !are_empty {
            // A missing element is named once, not by each of its fields.
            paths.extend(theirs.keys().filter_map(|path| {
                path.ancestors()
                    .skip(1)
                    .find(|path| first_within(&ours, path).is_none())
            }));
            paths.dedup();
        }
        let line = call.response_line.filter(|_| !paths.is_empty())?;
        Some(Hint::OddResponse {
            call: call.title.clone(),
            line,
            paths,
            are_empty,
        })
    }

    fn waited(&self) -> Option<Hint> {
        let (vertex, timeline) = (self.failure.scope.vertex()?, &self.failed.timeline);
        let turn = timeline
            .turns()
            .iter()
            .rfind(|turn| turn.vertex() == Some(vertex) && turn.walk == self.failure.walk)?;
        (turn.length >= MIN_WAIT).then_some(Hint::Waited(turn.length))
    }

    /// What a vertex that never finished was waiting for.
    fn wait(&self, line: &mut Option<LineNumber>) -> Vec<Hint> {
        let Some((_, last)) = self.calls.last() else {
            return Vec::new();
        };
        let repeats = self
            .calls
            .iter()
            .rev()
            .map(|(_, call)| *call)
            .take_while(|call| call.operation == last.operation);
        let (times, refusals) = (
            repeats.clone().count(),
            repeats
                .filter(|call| call.answer.is_refusal())
                .collect::<Vec<_>>(),
        );
        let mut hints = Vec::new();
        if last.answer == ResponseStatus::Missing {
            hints.push(Hint::Unanswered {
                call: last.title.clone(),
            });
            *line = Some(last.line);
        } else if refusals.is_empty() && times > 2 {
            hints.push(Hint::Polling {
                call: last.title.clone(),
                times,
            });
        }
        let retrying = |call: &&Exchange| Hint::Retrying {
            call: call.title.clone(),
            answer: call.answer.clone(),
            attempts: refusals.len(),
        };
        hints.extend(refusals.first().map(retrying));
        hints
    }
}

//! The API calls that one vertex made in one command, and the search for the same call in another
//! run.

use super::body_fields::{is_status, plain_name};
use crate::model::redact::Safe;
use crate::model::{
    Address, Command, Exchange, Failure, Fields, Path, RootCause, ServerAnswer, Walk,
};

/// How many of a vertex's last calls of one operation are tried as the counterpart of a call.
const MAX_TRIED: usize = 8;

/// One request with its response.
#[derive(Clone, Copy)]
pub(super) struct LoggedCall<'a> {
    command: &'a Command,
    index: usize,
    pub exchange: &'a Exchange,
}

/// In the order of the log.
pub(super) struct VertexCalls<'a>(pub Vec<LoggedCall<'a>>);

impl<'a> LoggedCall<'a> {
    pub(super) fn request(self) -> Option<Fields> {
        self.command.evidence.whole_request(self.index)
    }

    pub(super) fn response(self) -> Option<Fields> {
        self.command.evidence.whole_response(self.index)
    }

    /// The response in brief: its status, and its error's text or its object's progress.
    pub(super) fn answer(self) -> ServerAnswer {
        let body = self.response().unwrap_or_default();
        let (message, statuses) = if self.is_accepted() {
            (None, statuses(body))
        } else {
            (error_message(&body), Vec::new())
        };
        ServerAnswer {
            call: self.exchange.title.clone(),
            line: self.exchange.response_line.unwrap_or(self.exchange.line),
            status: self.exchange.answer.clone(),
            message,
            statuses,
        }
    }

    pub(super) fn is_accepted(self) -> bool {
        !self.exchange.answer.is_failure()
    }

    pub(super) fn has_operation_of(self, other: LoggedCall<'_>) -> bool {
        self.exchange.masked_operation == other.exchange.masked_operation
    }

    /// The first of the refused attempts that led up to this call, or else the call itself.
    pub(super) fn first_attempt(self) -> LoggedCall<'a> {
        let earlier =
            |call: &Self| Self::at(call.command, call.exchange.previous_attempt? as usize);
        std::iter::successors(Some(self), earlier)
            .last()
            .unwrap_or(self)
    }

    pub(super) fn at(command: &'a Command, index: usize) -> Option<Self> {
        Some(LoggedCall {
            command,
            index,
            exchange: command.exchanges.get(index)?,
        })
    }
}

impl<'a> VertexCalls<'a> {
    /// The vertex's calls in the phase that `walk` belongs to.
    pub(super) fn of(command: &'a Command, vertex: &Address, walk: Walk) -> Self {
        Self::matching(command, walk, |it| it.owner.as_ref() == Some(vertex))
    }

    /// Like `of`, with the calls that the log leaves between this vertex and others.
    pub(super) fn possibly_of(command: &'a Command, vertex: &Address, walk: Walk) -> Self {
        Self::matching(command, walk, |it| {
            it.owner.iter().chain(&it.candidates).any(|it| it == vertex)
        })
    }

    pub(super) fn of_failure(command: &'a Command, failure: &Failure) -> Self {
        let indexes = failure.exchanges.iter();
        VertexCalls(
            indexes
                .filter_map(|index| LoggedCall::at(command, *index))
                .collect(),
        )
    }

    fn matching(command: &'a Command, walk: Walk, is_wanted: impl Fn(&Exchange) -> bool) -> Self {
        let all = (0..command.exchanges.len()).filter_map(|index| LoggedCall::at(command, index));
        let wanted =
            all.filter(|it| it.exchange.walk.phase() == walk.phase() && is_wanted(it.exchange));
        VertexCalls(wanted.collect())
    }

    pub(super) fn latest_first(&self) -> impl Iterator<Item = LoggedCall<'a>> + Clone {
        self.0.iter().rev().copied()
    }

    /// The last call of each operation, latest first.
    pub(super) fn last_of_each(&self) -> impl Iterator<Item = LoggedCall<'a>> {
        let mut seen = foldhash::HashSet::default();
        self.latest_first()
            .filter(move |call| seen.insert(&call.exchange.masked_operation))
    }

    /// The calls with the operation of `call`, latest first.
    pub(super) fn like(&self, call: LoggedCall<'a>) -> impl Iterator<Item = LoggedCall<'a>> {
        let same = self
            .latest_first()
            .filter(move |it| it.has_operation_of(call));
        same.take(MAX_TRIED)
    }
}

/// The fields of a response that say how far its object has got, the outermost first.
fn statuses(body: Fields) -> Vec<(Path, Safe)> {
    let mut found: Vec<_> = body
        .into_iter()
        .filter(|(path, _)| is_status(path))
        .collect();
    found.sort_by_key(|(path, _)| path.ancestors().count());
    found.truncate(RootCause::MAX_NAMED);
    found
}

/// What the server says in an error response.
fn error_message(body: &Fields) -> Option<Safe> {
    let names = [
        "message",
        "errormessage",
        "errordescription",
        "detail",
        "errors",
        "error",
    ];
    names.iter().find_map(|name| {
        let mut named = body.iter().filter(|(path, _)| plain_name(path) == *name);
        named
            .find(|(_, value)| !value.is_empty())
            .map(|(_, value)| value.clone())
    })
}

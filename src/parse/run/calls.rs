//! Pairs the HTTP requests in a command's log with their responses, and gives a `Call` for each.
//!
//! Providers log requests, responses and sometimes bodies as separate records, and parallel calls
//! interleave. Records are matched by provider, RPC id and key. If several requests fit, the one
//! that shares most words with the body is chosen.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::command_log::{CommandLog, VertexId};
use super::request::{Request, strings};
use super::secrets;
use crate::model::limits::LimitExceeded;
use crate::model::text::words;
use crate::model::{LineNumber, Raw, Walk};
use crate::parse::providers::BACKEND;
use crate::parse::providers::http::body::{self, Body};
use crate::parse::providers::http::operations;
use crate::parse::providers::http::{CallSource, Message, MessagePart};

/// How many requests can wait for a response under one key. This is well above Terraform's default
/// parallelism of 10. Older requests are taken to be unanswered.
const MAX_OPEN: usize = 32;

/// A request, with the results of parsing it once. Consecutive identical calls share one.
pub(crate) struct ParsedRequest {
    pub text: Request,
    /// The body was cut off, so fields may be missing from its end.
    pub is_partial: bool,
    /// It uploads a state.
    pub is_state: bool,
    pub secrets: Box<[Raw]>,
    strings: Box<[Raw]>,
}

/// One HTTP exchange.
pub(crate) struct Call {
    pub source: CallSource,
    pub walk: Walk,
    pub line: LineNumber,
    pub service: Raw,
    /// The API's name for it, or its method and path.
    pub operation: String,
    pub request: Arc<ParsedRequest>,
    pub response_line: Option<LineNumber>,
    pub status: Option<u16>,
    pub response: String,
    pub returned_ids: String,
    /// This logging format records a response for every request, so a missing one means that none
    /// came.
    pub expects_response: bool,
    /// The response was matched only by order and content, with no id.
    pub is_pairing_guessed: bool,
    pub owner: Option<VertexId>,
    /// The owner is backed by more than which instances were running at the time.
    pub is_owner_certain: bool,
    /// If there is no owner, the instances that may have made the call.
    pub candidates: Vec<VertexId>,
    /// The index of the failed call that this one repeats. See [`super::retries`].
    pub previous_attempt: Option<u32>,
    /// It is the `previous_attempt` of a later call.
    pub is_tried_again: bool,
}

impl Call {
    /// The service and the operation, such as `EC2 CreateSubnet`.
    pub(crate) fn title(&self) -> String {
        if self.service.is_empty() {
            self.operation.clone()
        } else {
            format!("{} {}", self.service, self.operation)
        }
    }

    pub(super) fn has_same_operation(&self, other: &Call) -> bool {
        self.operation == other.operation && self.service == other.service
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.status.is_some_and(|status| status >= 400)
    }

    /// Whether the response body was logged in full. Only then can it show that a field is missing.
    pub(crate) fn has_whole_response(&self) -> bool {
        let may_be_elsewhere = self.response.is_empty() && self.is_pairing_guessed;
        !may_be_elsewhere && body::parse(&self.response).is_ok_and(|body| !body.is_partial)
    }

    pub(crate) fn is_unanswered(&self) -> bool {
        self.expects_response && self.response_line.is_none()
    }

    pub(crate) fn is_read(&self) -> bool {
        operations::is_read(&self.operation)
    }

    /// Every string in the request, including the segments of its path.
    pub(super) fn request_values(&self) -> impl Iterator<Item = &str> {
        self.operation
            .split('/')
            .skip(1)
            .chain(self.request.strings.iter().map(Raw::as_str))
    }
}

/// A request, with as much of its response as has been found so far.
struct PairedMessages {
    line: LineNumber,
    request: Message,
    response_line: Option<LineNumber>,
    response: String,
    is_pairing_guessed: bool,
}

#[derive(Default)]
struct CallPairing {
    exchanges: Vec<PairedMessages>,
    is_broken: bool,
    has_orphans: bool,
    /// Indexes of the exchanges that await a response, by provider, RPC id and `Message::key`.
    unanswered: HashMap<(Raw, Option<Raw>, String), VecDeque<usize>>,
    /// Indexes of the exchanges that await a body, by provider and by whether it is the request's
    /// body (`true`) or the response's.
    bodiless: HashMap<(Raw, bool), VecDeque<usize>>,
}

pub(super) fn pair(
    mut messages: Vec<(LineNumber, Message)>,
    trace: &mut CommandLog,
) -> Result<Vec<Call>, LimitExceeded> {
    // A multi-line HTTP dump is emitted when it ends, which can be after later records.
    messages.sort_by_key(|(line, _)| *line);
    let requests = messages.iter().filter(|(_, message)| {
        matches!(
            message.part,
            MessagePart::Request | MessagePart::LoneRequest
        )
    });
    let mut pairing = CallPairing {
        exchanges: Vec::with_capacity(requests.count()),
        ..CallPairing::default()
    };
    messages
        .into_iter()
        .for_each(|(line, message)| pairing.add(line, message));
    (trace.has_broken_calls, trace.tally.has_orphan_responses) =
        (pairing.is_broken, pairing.has_orphans);
    for exchange in pairing.exchanges.iter_mut().filter(|_| pairing.is_broken) {
        exchange.request.part = MessagePart::LoneRequest;
    }
    let mut calls: Vec<Call> = Vec::with_capacity(pairing.exchanges.len());
    for exchange in pairing.exchanges {
        calls.push(into_call(exchange, trace, calls.last())?);
    }
    Ok(calls)
}

impl CallPairing {
    fn add(&mut self, line: LineNumber, message: Message) {
        let provider = message.source.provider.clone();
        let key = (
            provider.clone(),
            message.source.rpc.clone(),
            message.key.clone(),
        );
        match message.part {
            MessagePart::Request if message.method.is_empty() => self.is_broken = true,
            MessagePart::Response if message.status.is_none() => self.is_broken = true,
            MessagePart::Request | MessagePart::LoneRequest => {
                remember(
                    self.unanswered.entry(key).or_default(),
                    self.exchanges.len(),
                );
                if message.body.is_empty() && message.method.starts_with('P') {
                    remember(
                        self.bodiless.entry((provider, true)).or_default(),
                        self.exchanges.len(),
                    );
                }
                self.exchanges.push(PairedMessages {
                    line,
                    request: message,
                    response_line: None,
                    response: String::new(),
                    is_pairing_guessed: false,
                });
            }
            MessagePart::RequestBody => {
                let waiting = self.bodiless.entry((provider, true)).or_default();
                if let Some(index) = take_best(waiting, &self.exchanges, &message.body, true) {
                    self.exchanges[index].request.body = message.body;
                }
            }
            MessagePart::Response => self.answer(line, key, message),
            MessagePart::ResponseBody => {
                let waiting = self.bodiless.entry((provider, false)).or_default();
                match take_best(waiting, &self.exchanges, &message.body, true) {
                    Some(index) => self.exchanges[index].response = message.body,
                    None => self.answer(line, key, message),
                }
            }
        }
    }

    fn answer(&mut self, line: LineNumber, key: (Raw, Option<Raw>, String), message: Message) {
        let Some(open) = self.unanswered.get_mut(&key) else {
            self.has_orphans |=
                message.status.is_some_and(|status| status < 400) && key.0 != BACKEND;
            return;
        };
        // Within one RPC requests are sequential, so the response is to the latest. An older open
        // request has lost its connection.
        let is_sequential = key.1.is_some();
        let Some(index) = take_best(open, &self.exchanges, &message.body, is_sequential) else {
            return;
        };
        if open.is_empty() {
            self.unanswered.remove(&key);
        }
        let exchange = &mut self.exchanges[index];
        exchange.is_pairing_guessed =
            !is_sequential && (key.2.is_empty() || key.2 == message.operation);
        (exchange.response_line, exchange.request.status) = (Some(line), message.status);
        exchange.request.returned_ids = message.returned_ids;
        if message.body.is_empty() && !is_sequential && message.status != Some(204) {
            remember(self.bodiless.entry((key.0, false)).or_default(), index);
        }
        exchange.response = message.body;
    }
}

fn remember(open: &mut VecDeque<usize>, index: usize) {
    if open.len() == MAX_OPEN {
        open.pop_front();
    }
    open.push_back(index);
}

/// Removes and returns the open exchange that best fits `body`: one whose operation or object the
/// body names, or else the one that shares most words with it.
fn take_best(
    open: &mut VecDeque<usize>,
    exchanges: &[PairedMessages],
    body: &str,
    prefer_latest: bool,
) -> Option<usize> {
    if open.len() < 2 {
        return open.pop_front();
    }
    let singular = |word: &'_ str| word.len() - usize::from(word.ends_with('s'));
    let present: HashSet<&str> = words(crate::model::text::head(body, 8 << 10))
        .map(|word| &word[..singular(word)])
        .collect();
    let fit = |position: &usize| {
        let request = &exchanges[open[*position]].request;
        let names_operation = !request.operation.is_empty() && body.contains(&request.operation)
            || links_to(body, request);
        let own: HashSet<&str> = words(&request.url)
            .chain(words(&request.body).take(200))
            .map(|word| &word[..singular(word)])
            .collect();
        // Words that the body lacks count against a request, so that a long request does not win by
        // its size.
        let (shared, lacking) = own.iter().fold((0, 0), |(shared, lacking), word| {
            if present.contains(word) {
                (shared + word.len(), lacking)
            } else {
                (shared, lacking + 1)
            }
        });
        let order = if prefer_latest {
            *position
        } else {
            MAX_OPEN - *position
        };
        (
            names_operation,
            if body.is_empty() {
                0
            } else {
                shared.saturating_sub(lacking)
            },
            order,
        )
    };
    let best = (0..open.len()).max_by_key(fit)?;
    open.remove(best)
}

/// Whether a body holds a link to the very object that a request fetches.
fn links_to(body: &str, request: &Message) -> bool {
    let path = request.url.split('?').next().unwrap_or("");
    let object = path
        .rmatch_indices('/')
        .nth(1)
        .map(|(start, _)| &path[start..]);
    object.is_some_and(|object| request.method == "GET" && body.contains(&format!("{object}\"")))
}

fn into_call(
    exchange: PairedMessages,
    trace: &CommandLog,
    before: Option<&Call>,
) -> Result<Call, LimitExceeded> {
    let PairedMessages {
        line,
        mut request,
        response_line,
        response,
        is_pairing_guessed,
    } = exchange;
    let text = Request::taken_from(&mut request);
    let operation = if request.operation.is_empty() {
        format!("{} {}", request.method, text.path())
    } else {
        request.operation
    };
    let is_repeat = |call: &&Call| {
        (&call.request.text, &call.operation, &call.source.provider)
            == (&text, &operation, &request.source.provider)
    };
    let asked = match before.filter(is_repeat) {
        Some(before) => before.request.clone(),
        None => {
            let Body { tree, is_partial } =
                text.parse().map_err(|_| LimitExceeded::Nesting(line))?;
            let secrets = secrets::in_body(&request.source, &operation, &tree)
                .into_iter()
                .map(Raw::from)
                .collect();
            let strings = strings(&tree);
            let is_state = crate::model::redact::is_state(&tree);
            drop(tree);
            Arc::new(ParsedRequest {
                text,
                is_partial,
                is_state,
                secrets,
                strings,
            })
        }
    };
    Ok(Call {
        walk: trace.walk_at(line),
        line,
        operation,
        service: request.service.into(),
        request: asked,
        response_line,
        status: request.status,
        response,
        returned_ids: request.returned_ids,
        expects_response: request.part == MessagePart::Request,
        is_pairing_guessed,
        owner: None,
        is_owner_certain: false,
        candidates: Vec::new(),
        previous_attempt: None,
        is_tried_again: false,
        source: request.source,
    })
}

#[cfg(test)]
mod tests {
    use crate::parse::run::test_logs::{command_log, request, response};

    #[test]
    fn interleaved_responses_are_paired_by_id_or_else_by_content() {
        let by_id = [
            request("GET /disks", "tf_http_trans_id=1"),
            request("GET /users", "tf_http_trans_id=2"),
            response(403, "tf_http_trans_id=2"),
            response(200, "tf_http_trans_id=1"),
        ];
        let by_content = [
            request("GET /disks", ""),
            request("GET /users", ""),
            response(403, r#"tf_http_res_body={"denied":"users"}"#),
            response(200, r#"tf_http_res_body={"disks":[]}"#),
        ];
        for (records, is_guessed) in [(by_id, false), (by_content, true)] {
            let calls = command_log(&records.concat()).calls;
            let found: Vec<_> = calls
                .iter()
                .map(|call| {
                    (
                        call.operation.as_str(),
                        call.status,
                        call.is_pairing_guessed,
                    )
                })
                .collect();
            assert_eq!(
                found,
                [
                    ("GET /disks", Some(200), is_guessed),
                    ("GET /users", Some(403), is_guessed)
                ]
            );
        }
    }

    #[test]
    fn a_response_goes_to_the_latest_request_of_its_rpc_and_leaves_the_earlier_unanswered() {
        let sent = request("GET /disks", "tf_req_id=r");
        let calls = command_log(&(sent.repeat(2) + &response(200, "tf_req_id=r"))).calls;
        let unanswered: Vec<_> = calls.iter().map(|call| call.is_unanswered()).collect();
        assert_eq!(unanswered, [true, false]);
    }
}

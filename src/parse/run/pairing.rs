//! Pairs the HTTP requests in a command's log with their responses, and gives a `Call` for each.
//!
//! Providers log requests, responses and sometimes bodies as separate records, and parallel calls
//! interleave. Records are matched by provider, by the id of Terraform's RPC to that provider, and
//! by any key that the provider's logging format has. If several requests fit, `take_best` chooses
//! by the content of the body.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Call;
use super::command_log::CommandLog;
use super::request::Request;
use crate::model::limits::LimitExceeded;
use crate::model::text::{head, words};
use crate::model::{LineNumber, Raw, Walk};
use crate::parse::providers::BACKEND;
use crate::parse::providers::http::{Headers, Message, MessagePart};

/// How many requests can wait for a response under one key. This is well above Terraform's default
/// parallelism of 10. Beyond that, the oldest request is taken to be unanswered.
const MAX_OPEN: usize = 32;
/// How many bytes of a body are searched for the words of a request.
const MAX_SEARCHED_LEN: usize = 8 << 10;
/// How many words of a request's body are looked for.
const MAX_REQUEST_WORDS: usize = 200;

/// What a request and its response have in common.
#[derive(PartialEq, Eq, Hash)]
struct PairingKey {
    provider: Raw,
    rpc: Option<Raw>,
    /// A transaction id, a URL or an operation, depending on the format. See [`Message::key`].
    key: String,
}

/// The indexes of the calls that wait for something, oldest first.
type Waiting = VecDeque<usize>;

#[derive(Default)]
struct Pairing {
    calls: Vec<Call>,
    /// Some multi-line record has only its first line, as in a log that was filtered with grep.
    is_broken: bool,
    /// Some response has no request.
    has_orphans: bool,
    awaiting_response: HashMap<PairingKey, Waiting>,
    /// By provider: the requests whose body may follow as a separate record.
    awaiting_request_body: HashMap<Raw, Waiting>,
    /// By provider: the responses whose body may follow as a separate record.
    awaiting_response_body: HashMap<Raw, Waiting>,
}

/// Sets `log.calls`, and notes in `log` whether any records were lost.
pub(super) fn pair(
    mut messages: Vec<(LineNumber, Message)>,
    log: &mut CommandLog,
) -> Result<(), LimitExceeded> {
    // A multi-line record is added to `messages` only when it ends, which can be after records that
    // began later.
    messages.sort_by_key(|(line, _)| *line);
    // A `LoneRequest` is in a format that does not log a response for every request.
    let requests = messages.iter().filter(|(_, message)| {
        matches!(
            message.part,
            MessagePart::Request | MessagePart::LoneRequest
        )
    });
    let mut pairing = Pairing {
        calls: Vec::with_capacity(requests.count()),
        ..Pairing::default()
    };
    for (line, message) in messages {
        match message.part {
            // A record without its method or status has lost the lines after its first.
            MessagePart::Request if message.method.is_empty() => pairing.is_broken = true,
            MessagePart::Response if message.status.is_none() => pairing.is_broken = true,
            MessagePart::Request | MessagePart::LoneRequest => {
                pairing.add_request(line, log.walk_at(line), message)
            }
            MessagePart::RequestBody => pairing.add_request_body(message),
            MessagePart::Response => pairing.add_response(line, message),
            MessagePart::ResponseBody => pairing.add_response_body(line, message),
        }
    }
    // If records are damaged, a missing response may have been lost from the log. It then does not
    // show that the server never answered.
    if pairing.is_broken {
        for call in &mut pairing.calls {
            call.expects_response = false;
        }
    }
    inspect_requests(&mut pairing.calls)?;
    log.calls = pairing.calls;
    log.has_broken_calls = pairing.is_broken;
    log.tally.has_orphan_responses = pairing.has_orphans;
    Ok(())
}

/// Parses each request once its body is known. A call that repeats the previous call shares that
/// call's `Request`.
fn inspect_requests(calls: &mut [Call]) -> Result<(), LimitExceeded> {
    let mut previous: Option<&Call> = None;
    for call in calls {
        if let Some(previous) = previous
            && previous.request.text() == call.request.text()
            && previous.operation == call.operation
            && previous.source.provider == call.source.provider
        {
            call.request = previous.request.clone();
        } else {
            Arc::make_mut(&mut call.request)
                .inspect(&call.source, &call.operation)
                .map_err(|_| LimitExceeded::Nesting(call.line))?;
        }
        previous = Some(call);
    }
    Ok(())
}

impl PairingKey {
    fn taken_from(message: &mut Message) -> PairingKey {
        PairingKey {
            provider: message.source.provider.clone(),
            rpc: message.source.rpc.clone(),
            key: std::mem::take(&mut message.key),
        }
    }
}

impl Pairing {
    fn add_request(&mut self, line: LineNumber, walk: Walk, mut message: Message) {
        let index = self.calls.len();
        let key = PairingKey::taken_from(&mut message);
        // A `POST`, `PUT` or `PATCH` may have its body in a later record.
        if message.body.is_empty() && message.method.starts_with('P') {
            wait(
                self.awaiting_request_body
                    .entry(key.provider.clone())
                    .or_default(),
                index,
            );
        }
        wait(self.awaiting_response.entry(key).or_default(), index);
        let request = Request::taken_from(&mut message);
        let operation = if message.operation.is_empty() {
            format!("{} {}", message.method, request.path())
        } else {
            message.operation
        };
        self.calls.push(Call {
            source: message.source,
            walk,
            line,
            service: message.service.into(),
            operation,
            request: Arc::new(request),
            response_line: None,
            status: message.status,
            response: String::new(),
            returned_ids: message.returned_ids,
            request_headers: message.headers,
            response_headers: Headers::default(),
            expects_response: message.part == MessagePart::Request,
            is_pairing_guessed: false,
            owner: None,
            is_owner_certain: false,
            candidates: Vec::new(),
            previous_attempt: None,
            is_tried_again: false,
        });
    }

    fn add_request_body(&mut self, message: Message) {
        if let Some(waiting) = self.awaiting_request_body.get_mut(&message.source.provider)
            && let Some(index) = take_best(waiting, &self.calls, &message.body, Tie::Latest)
        {
            Arc::make_mut(&mut self.calls[index].request).body = message.body.into();
        }
    }

    fn add_response(&mut self, line: LineNumber, mut message: Message) {
        let key = PairingKey::taken_from(&mut message);
        let Some(waiting) = self.awaiting_response.get_mut(&key) else {
            // Some formats log only failed responses, and no requests for them. So a response
            // without a request shows a loss only if the response is successful. The state
            // backend's calls do not count.
            self.has_orphans |=
                message.status.is_some_and(|status| status < 400) && key.provider != BACKEND;
            return;
        };
        // Within one RPC requests are sequential, so the response is to the latest. An older open
        // request has lost its connection.
        let is_sequential = key.rpc.is_some();
        let tie = if is_sequential {
            Tie::Latest
        } else {
            Tie::Earliest
        };
        let Some(index) = take_best(waiting, &self.calls, &message.body, tie) else {
            return;
        };
        if waiting.is_empty() {
            self.awaiting_response.remove(&key);
        }
        let call = &mut self.calls[index];
        // A key that is empty, or is only the operation's name, cannot tell parallel calls apart.
        let is_key_ambiguous = key.key.is_empty() || key.key == message.operation;
        call.is_pairing_guessed = !is_sequential && is_key_ambiguous;
        call.response_line = Some(line);
        call.status = message.status;
        call.returned_ids = message.returned_ids;
        call.response_headers = message.headers;
        call.response = message.body;
        // In a format without RPC ids the body may follow as a separate record, unless the status
        // is 204 No Content.
        if call.response.is_empty() && !is_sequential && call.status != Some(204) {
            wait(
                self.awaiting_response_body.entry(key.provider).or_default(),
                index,
            );
        }
    }

    /// Gives a separately logged body to a response that lacks one. If there is no such response,
    /// the body is taken as a whole response.
    fn add_response_body(&mut self, line: LineNumber, message: Message) {
        if let Some(waiting) = self
            .awaiting_response_body
            .get_mut(&message.source.provider)
            && let Some(index) = take_best(waiting, &self.calls, &message.body, Tie::Latest)
        {
            self.calls[index].response = message.body;
        } else {
            self.add_response(line, message);
        }
    }
}

fn wait(waiting: &mut Waiting, index: usize) {
    if waiting.len() == MAX_OPEN {
        waiting.pop_front();
    }
    waiting.push_back(index);
}

/// Which of several calls that fit equally well is chosen.
#[derive(Clone, Copy)]
enum Tie {
    Earliest,
    Latest,
}

/// Removes and returns the waiting call that best fits `body`: a call whose operation or object
/// the body names, or else the call that shares most words with the body.
fn take_best(waiting: &mut Waiting, calls: &[Call], body: &str, tie: Tie) -> Option<usize> {
    if waiting.len() < 2 {
        return waiting.pop_front();
    }
    let body_words: HashSet<&str> = words(head(body, MAX_SEARCHED_LEN)).map(singular).collect();
    let fit = |position: &usize| {
        let request = &calls[waiting[*position]].request;
        // The greatest `order` wins a tie. A position is always below `MAX_OPEN`.
        let order = match tie {
            Tie::Latest => *position,
            Tie::Earliest => MAX_OPEN - *position,
        };
        (
            is_named_in(request, body),
            word_score(request, &body_words),
            order,
        )
    };
    let best = (0..waiting.len()).max_by_key(fit)?;
    waiting.remove(best)
}

fn singular(word: &str) -> &str {
    word.strip_suffix('s').unwrap_or(word)
}

/// Scores a request against a body. Each word of the request adds its length if it is among
/// `body_words`. Each other word subtracts one, so that a long request does not win by its size.
fn word_score(request: &Request, body_words: &HashSet<&str>) -> usize {
    let request_words: HashSet<&str> = words(&request.url)
        .chain(words(&request.body).take(MAX_REQUEST_WORDS))
        .map(singular)
        .collect();
    let mut shared_len = 0;
    let mut missing = 0;
    for word in request_words {
        if body_words.contains(word) {
            shared_len += word.len();
        } else {
            missing += 1;
        }
    }
    shared_len.saturating_sub(missing)
}

/// Whether a body names the request's operation, or, for a `GET`, links to the very object that the
/// request fetches.
fn is_named_in(request: &Request, body: &str) -> bool {
    if !request.name.is_empty() && body.contains(request.name.as_str()) {
        return true;
    }
    // The last two segments of a path, such as `/disks/boot`, identify the object.
    let path = request.url.split('?').next().unwrap_or("");
    let Some((start, _)) = path.rmatch_indices('/').nth(1) else {
        return false;
    };
    // The closing `"` makes sure that a link in the body ends with those segments.
    request.is_get && body.contains(&format!("{}\"", &path[start..]))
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

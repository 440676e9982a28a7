//! Finds the HTTP requests that repeat a failed one, and links each to its previous attempt.
//!
//! This is the only place that decides which requests are attempts at the same thing. Each `Call`
//! is one request with its response. The time spent on retries, the hints for a failure and
//! `show --calls` all follow these links.

use foldhash::HashMap;

use super::Call;
use super::command_log::VertexId;
use crate::model::Walk;

/// How many of a caller's failed requests can be waiting for a retry at once.
const MAX_WAITING: usize = 32;

/// Who sent a request, as far as the log shows.
#[derive(PartialEq, Eq, Hash)]
struct Caller<'a> {
    /// The id of Terraform's call to the provider (`tf_req_id`).
    rpc: Option<&'a str>,
    /// The vertex, such as a resource instance, to which the request was attributed.
    owner: Option<VertexId>,
    walk: Walk,
}

/// Sets `Call::previous_attempt`. The calls must already have their owners.
///
/// A request repeats an earlier request if the earlier one got an error status or no response, both
/// have the same caller and operation, and the caller has called nothing else since. The error must
/// also have arrived first. A request sent any sooner cannot be a reaction to the error, so it is
/// taken to come from another resource instance.
pub(super) fn link(calls: &mut [Call]) {
    let mut failed_by_caller: HashMap<Caller<'_>, Vec<usize>> = HashMap::default();
    let mut links = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        // The log does not show who sent this request.
        if call.source.rpc.is_none() && call.owner.is_none() {
            continue;
        }
        let caller = Caller {
            rpc: call.source.rpc.as_deref(),
            owner: call.owner,
            walk: call.walk,
        };
        if let Some(failed) = failed_by_caller.get_mut(&caller) {
            failed.retain(|earlier| calls[*earlier].has_same_operation(call));
            // `None` is less than any line, so an unanswered request counts as ended.
            let had_ended = |earlier: &usize| calls[*earlier].response_line < Some(call.line);
            if let Some(position) = failed.iter().rposition(had_ended) {
                links.push((index, failed.remove(position)));
            }
        }
        if call.has_failed() || call.is_unanswered() {
            let failed = failed_by_caller.entry(caller).or_default();
            if failed.len() == MAX_WAITING {
                failed.remove(0);
            }
            failed.push(index);
        }
    }
    for (index, previous) in links {
        calls[index].previous_attempt = u32::try_from(previous).ok();
        calls[previous].is_tried_again = true;
    }
}

#[cfg(test)]
mod tests {
    use crate::parse::run::test_logs::{command_log, request, response};

    fn previous_attempts(records: &[String]) -> Vec<Option<u32>> {
        let calls = command_log(&records.concat()).calls;
        calls.iter().map(|call| call.previous_attempt).collect()
    }

    fn exchange(rpc: &str, operation: &str, status: u16) -> String {
        let fields = format!("tf_req_id={rpc}");
        request(operation, &fields) + &response(status, &fields)
    }

    #[test]
    fn a_request_is_a_retry_only_directly_after_the_same_callers_failure() {
        let put = |status| exchange("a", "PUT /disk", status);
        let by_other_rpc = |status| exchange("b", "PUT /disk", status);
        let get = exchange("a", "GET /disk", 200);
        for (records, expected) in [
            ([put(429), put(500), put(200)], [None, Some(0), Some(1)]),
            ([put(200), put(200), put(500)], [None, None, None]),
            (
                [put(500), by_other_rpc(200), put(200)],
                [None, None, Some(0)],
            ),
            ([put(500), get, put(200)], [None, None, None]),
        ] {
            assert_eq!(previous_attempts(&records), expected, "{records:?}");
        }
    }

    #[test]
    fn a_request_sent_before_the_error_arrived_is_no_retry() {
        let [first, second] = [1, 2].map(|id| format!("tf_req_id=a tf_http_trans_id={id}"));
        let records = [
            request("PUT /disk", &first),
            request("PUT /disk", &second),
            response(500, &first),
            response(500, &second),
        ];
        assert_eq!(previous_attempts(&records), [None, None]);
    }
}

//! `Call`: one HTTP request and its response, as the log has them.
//!
//! `pairing` makes the calls. `attribution` finds each call's owner, which is the resource instance
//! that made the call. `retries` links a repeated call to the attempt before. A `Call` holds raw
//! text, which may include secrets. The redacted form that later stages see is the model's
//! `Exchange`.

use std::sync::Arc;

use super::command_log::VertexId;
use super::request::Request;
use crate::model::{LineNumber, Raw, Walk};
use crate::parse::providers::http::{CallSource, Headers, body, operations};

#[derive(Clone)]
pub(crate) struct Call {
    /// Who logged the call, such as the provider and its RPC.
    pub source: CallSource,
    /// The pass over Terraform's graph, such as plan or apply, in which the call was made.
    pub walk: Walk,
    pub line: LineNumber,
    pub service: Raw,
    /// The API's name for the call, such as `CreateSubnet`, or else a method and a path.
    pub operation: String,
    /// Consecutive identical calls share one `Request`.
    pub request: Arc<Request>,
    pub response_line: Option<LineNumber>,
    pub status: Option<u16>,
    pub response: String,
    /// The values of response headers such as `Location`, separated by spaces.
    pub returned_ids: String,
    pub request_headers: Headers,
    pub response_headers: Headers,
    /// Whether this call's logging format records a response for every request. If so, a missing
    /// response means that the server never answered.
    pub expects_response: bool,
    /// Whether the response was matched to the request only by order and content, because no id
    /// links them.
    pub is_pairing_guessed: bool,
    pub owner: Option<VertexId>,
    /// Whether `owner` rests on more than timing. If not, the log shows only that the instance was
    /// running when the call was made.
    pub is_owner_certain: bool,
    /// If there is no owner, the instances that may have made the call.
    pub candidates: Vec<VertexId>,
    /// The index of the failed call that this one repeats. See [`super::retries`].
    pub previous_attempt: Option<u32>,
    /// Whether this call is the `previous_attempt` of a later call.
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

    /// Whether the response body was logged in full. Only a full body can show that a field is
    /// missing.
    pub(crate) fn has_whole_response(&self) -> bool {
        // Some formats log the body separately, so an empty body may have been given to another
        // call by mistake.
        let may_have_lost_body = self.response.is_empty() && self.is_pairing_guessed;
        !may_have_lost_body && body::parse(&self.response).is_ok_and(|body| !body.is_partial)
    }

    pub(crate) fn is_unanswered(&self) -> bool {
        self.expects_response && self.response_line.is_none()
    }

    pub(crate) fn is_read(&self) -> bool {
        operations::is_read(&self.operation)
    }

    /// Every string in the request, including the segments of its path.
    pub(super) fn request_values(&self) -> impl Iterator<Item = &str> {
        // In an operation such as `GET /disks/boot`, the method comes before the first `/`.
        self.operation
            .split('/')
            .skip(1)
            .chain(self.request.strings.iter().map(Raw::as_str))
    }
}

//! Makes the model's `Exchange`, the redacted summary of an HTTP request and its response, from
//! each `Call` of a command.

use std::sync::Arc;

use foldhash::HashMap;

use super::Call;
use super::redacted_log::RedactedLog;
use crate::model::redact::Safe;
use crate::model::{Exchange, ResponseStatus, Text};
use crate::parse::mask::{MaskLevel, Normalizer};
use crate::parse::providers::http::body;

/// The fields of an `Exchange` that depend only on the call's service and operation.
#[derive(Clone)]
struct OperationNames {
    title: Safe,
    operation: Safe,
    masked_operation: Safe,
}

impl OperationNames {
    fn of(call: &Call, normalizer: &Normalizer) -> OperationNames {
        let operation = normalizer.quote(&call.operation);
        let masked = normalizer.mask(operation.clone(), MaskLevel::Configured);
        OperationNames {
            title: normalizer.quote(&call.title()),
            masked_operation: Text::anonymous(masked),
            operation,
        }
    }
}

pub(super) fn of(redacted: &RedactedLog) -> Arc<[Exchange]> {
    let normalizer = &redacted.normalizer;
    let mut known = HashMap::default();
    let calls = redacted.log.calls.iter().map(|call| {
        let make = || OperationNames::of(call, normalizer);
        let names = if normalizer.may_cache() {
            let key = (&call.service, &call.operation);
            known.entry(key).or_insert_with(make).clone()
        } else {
            make()
        };
        exchange(redacted, call, names)
    });
    calls.collect()
}

fn exchange(redacted: &RedactedLog, call: &Call, names: OperationNames) -> Exchange {
    let code = || body::error_code(&call.response).map(|code| redacted.normalizer.quote(code));
    Exchange {
        walk: call.walk,
        line: call.line,
        title: names.title,
        masked_operation: names.masked_operation,
        operation: names.operation,
        is_read: call.is_read(),
        answer: match call.status {
            Some(status) if call.has_failed() => ResponseStatus::Status(status, code()),
            Some(status) => ResponseStatus::Status(status, None),
            None if call.is_unanswered() => ResponseStatus::Missing,
            None => ResponseStatus::NotLogged,
        },
        response_line: call.response_line,
        previous_attempt: call.previous_attempt,
        owner: call.owner.map(|owner| redacted.address(owner)),
        candidates: call
            .candidates
            .iter()
            .map(|id| redacted.address(*id))
            .collect(),
    }
}

//! Lists the API operations that the bad command calls and the good one never does. No plan shows
//! them, but the role that runs the command may lack the permission.

use foldhash::HashSet;
use indexmap::IndexMap;

use super::comparability::is_comparable;
use crate::model::redact::Safe;
use crate::model::{CallFact, Command, FactKind, NewOperation, Pair};

pub(super) fn between(pair: Pair<&Command>) -> Vec<NewOperation> {
    let calls = pair.map(|command| &command.facts.calls);
    // A log with no call at all may be of a provider version that logs none.
    if calls.good.is_empty() || !is_comparable(pair, FactKind::Calls) {
        return Vec::new();
    }
    // Several services have an operation of one name. A snapshot does not keep the service.
    let has_services = !pair.good.exchanges.is_empty() && !pair.bad.exchanges.is_empty();
    let name = |command, call: &CallFact| {
        if has_services {
            title(command, call)
        } else {
            call.operation.clone()
        }
    };
    let known: HashSet<_> = calls
        .good
        .iter()
        .map(|call| name(pair.good, call))
        .collect();
    let mut new = IndexMap::new();
    for call in calls
        .bad
        .iter()
        .filter(|it| !known.contains(&name(pair.bad, it)))
    {
        let exchange = call.exchange.and_then(|at| pair.bad.exchanges.get(at));
        new.entry(name(pair.bad, call))
            .or_insert_with(|| NewOperation {
                title: title(pair.bad, call),
                is_read: exchange.is_some_and(|exchange| exchange.is_read),
                caller: call.scope.clone(),
            });
    }
    // Calls run in parallel, so their order in the log means nothing.
    new.sort_keys();
    new.into_values().collect()
}

/// The call's operation with its service, if the log names one: `S3 Control ListTagsForResource`.
pub(super) fn title(command: &Command, call: &CallFact) -> Safe {
    match call.exchange.and_then(|at| command.exchanges.get(at)) {
        // Otherwise the title is a URL with ids in it, which the operation has masked.
        Some(exchange) if exchange.title.ends_with(call.operation.as_str()) => {
            exchange.title.clone()
        }
        _ => call.operation.clone(),
    }
}

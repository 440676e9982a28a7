//! Groups a command's HTTP exchanges into API calls, so that a request and its retries count as
//! one.
//!
//! A request is a retry if the same caller's previous request had the same title, and got an error
//! status or no response.

use foldhash::HashMap;

use crate::model::{Attempts, Command};

/// The command's API calls, in the order of their first attempts.
pub(crate) fn attempts(command: &Command) -> Vec<Attempts<'_>> {
    let (mut calls, mut latest) = (Vec::<Attempts<'_>>::new(), HashMap::default());
    for exchange in command.exchanges.iter() {
        let caller = (&exchange.provider_call, &exchange.owner);
        let is_retry = |index: &usize| {
            let before = calls[*index].last;
            // Repeating a request after a 404 is polling, not retrying.
            let has_failed = before.answer.is_failure() && before.answer.status() != Some(404);
            has_failed && before.title == exchange.title && caller != (&None, &None)
        };
        match latest.get(&caller).copied().filter(is_retry) {
            Some(index) => {
                (calls[index].last, calls[index].retries) = (exchange, calls[index].retries + 1)
            }
            None => {
                latest.insert(caller, calls.len());
                calls.push(Attempts {
                    first: exchange,
                    last: exchange,
                    retries: 0,
                });
            }
        }
    }
    calls
}

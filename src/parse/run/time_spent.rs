//! Divides the time that a vertex took among API calls, retries, polling and provisioners.
//!
//! It works from the times of the calls and provider lines attributed to the vertex. `timeline`
//! stores the result in each span, so that a report can say why a resource was slow.
//!
//! A `Cost` is one of those uses of time. A visit is the work on one vertex in one walk of the
//! graph, and a call's `owner` is the vertex that made it.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Call;
use super::command_log::{CommandLog, VertexId};
use super::timings::{Interval, Timings};
use crate::model::{Cost, LineNumber, Millis, Walk};
use crate::parse::terraform::messages;

/// A point from which the vertex spends its time on `cost`. The cost is `None` if the log does not
/// show what the vertex is doing.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub line: LineNumber,
    pub time: Millis,
    cost: Option<Cost>,
}

/// The moments of each vertex in each walk, in line order.
pub(super) fn moments(
    log: &CommandLog,
    timings: &Timings,
) -> BTreeMap<(VertexId, Walk), Vec<Moment>> {
    let mut moments: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut add = |visit, line, cost| {
        if let Some(time) = timings.plugin_time_at(line) {
            moments
                .entry(visit)
                .or_default()
                .push(Moment { line, time, cost });
        }
    };

    let mut calls_by_visit: HashMap<_, Vec<&Call>> = HashMap::default();
    for call in &log.calls {
        if let Some(owner) = call.owner {
            calls_by_visit
                .entry((owner, call.walk))
                .or_default()
                .push(call);
        }
    }
    for (visit, calls) in calls_by_visit {
        for (index, call) in calls.iter().enumerate() {
            let cost = cost_after(call, calls.get(index + 1).copied());
            // If a call is part of retrying or polling, that cost applies from its request on. Any
            // other call counts as an API call until its response.
            add(visit, call.line, cost.or(Some(Cost::ApiCalls)));
            if let Some(line) = call.response_line {
                add(visit, line, cost);
            }
        }
    }

    // A provider that logs no HTTP may still say `throttled, will retry`.
    let mut means_retry_by_text = HashMap::default();
    for logged in &log.provider_steps {
        let Some(owner) = logged.owner else {
            continue;
        };
        let means_retry = means_retry_by_text
            .entry(logged.step.text)
            .or_insert_with(|| messages::means_retry(log.text(logged.step.text)));
        if *means_retry {
            add((owner, logged.walk), logged.step.line, Some(Cost::Retries));
        }
    }
    for of_visit in moments.values_mut() {
        of_visit.sort_by_key(|moment| moment.line);
    }
    moments
}

/// What a vertex is waiting for between a response and its next request, if the calls show that.
fn cost_after(call: &Call, next: Option<&Call>) -> Option<Cost> {
    // After throttling or a server error, assume a retry even if none is logged: some clients log
    // only the first attempt. A vertex that gives up ends at once, so little time is miscounted
    // when there was no retry.
    let is_retryable = matches!(call.status, Some(429 | 500..));
    // Asking again after a 404 is waiting for an object to appear, which is polling.
    let is_retried = call.is_tried_again && call.status != Some(404);
    if is_retryable || is_retried {
        return Some(Cost::Retries);
    }
    // Only an identical read is polling. Reads that differ may be the pages of a list.
    let next = next?;
    let is_polling = call.is_read()
        && next.operation == call.operation
        && next.request.text() == call.request.text();
    is_polling.then_some(Cost::Polling)
}

/// How much of an interval went on each cost. Each moment's cost lasts until the next moment.
pub(super) fn spent(interval: &Interval, moments: &[Moment]) -> Box<[(Cost, Millis)]> {
    let lines = interval.first_line..=interval.last_line;
    let mut cost_changes: Vec<_> = moments
        .iter()
        .filter(|moment| lines.contains(&moment.line))
        .map(|moment| (moment.time, moment.cost))
        .collect();
    if let Some(time) = interval.provisioning_since {
        cost_changes.push((time, Some(Cost::Provisioner)));
    }
    cost_changes.sort_by_key(|(time, _)| *time);
    let ends = cost_changes
        .iter()
        .skip(1)
        .map(|(time, _)| *time)
        .chain([interval.end]);
    let mut spent = BTreeMap::new();
    for (&(since, cost), until) in cost_changes.iter().zip(ends) {
        let length = until.min(interval.end) - since.max(interval.start);
        if let Some(cost) = cost
            && length > 0
        {
            *spent.entry(cost).or_default() += length;
        }
    }
    spent.into_iter().collect()
}

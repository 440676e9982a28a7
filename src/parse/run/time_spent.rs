//! Divides the time that a vertex took among API calls, retries, polling and provisioners.
//!
//! It works from the times of the calls and provider lines attributed to the vertex. `timing`
//! stores the result in each span, so that a report can say why a resource was slow.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Call;
use super::command_log::{CommandLog, Interval, VertexId};
use crate::model::{Cost, LineNumber, Millis, Walk};
use crate::parse::terraform::messages;

/// A point from which the vertex spends its time on `cost`. That is `None` if the log does not show
/// what it is doing.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub line: LineNumber,
    pub time: Millis,
    cost: Option<Cost>,
}

/// The moments of each vertex in each walk, in line order.
pub(super) fn moments(trace: &CommandLog) -> BTreeMap<(VertexId, Walk), Vec<Moment>> {
    let mut moments: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut add = |key, line: LineNumber, cost| {
        let times = &trace.pace.at_lines;
        if let Some(known) = times
            .partition_point(|(known, _)| *known <= line)
            .checked_sub(1)
        {
            moments.entry(key).or_default().push(Moment {
                line,
                time: times[known].1,
                cost,
            });
        }
    };
    let mut calls: HashMap<_, Vec<&Call>> = HashMap::default();
    for (owner, call) in trace
        .calls
        .iter()
        .filter_map(|call| Some((call.owner?, call)))
    {
        calls.entry((owner, call.walk)).or_default().push(call);
    }
    for (key, calls) in calls {
        for (index, call) in calls.iter().enumerate() {
            let again = cost_after(call, calls.get(index + 1).copied());
            add(key, call.line, again.or(Some(Cost::ApiCalls)));
            call.response_line
                .into_iter()
                .for_each(|line| add(key, line, again));
        }
    }
    let mut retries = HashMap::default();
    for (owner, logged) in trace
        .provider_steps
        .iter()
        .filter_map(|logged| Some((logged.owner?, logged)))
    {
        if *retries
            .entry(logged.step.text)
            .or_insert_with(|| messages::means_retry(trace.text(logged.step.text)))
        {
            add((owner, logged.walk), logged.step.line, Some(Cost::Retries));
        }
    }
    moments
        .values_mut()
        .for_each(|moments| moments.sort_by_key(|moment| moment.line));
    moments
}

/// What a vertex is waiting for between a response and its next request, if the calls show that.
fn cost_after(call: &Call, next: Option<&Call>) -> Option<Cost> {
    // After throttling or a server error, assume a retry even if none is logged: some clients log
    // only the first attempt. A vertex that gives up ends at once, so little time is miscounted.
    let is_retryable = matches!(call.status, Some(429 | 500..));
    // Asking again after a 404 is waiting for an object to appear, which is polling.
    if is_retryable || call.is_tried_again && call.status != Some(404) {
        return Some(Cost::Retries);
    }
    // Only an identical read is polling. Reads that differ may be the pages of a list.
    let next = next?;
    let is_polling = call.is_read()
        && next.operation == call.operation
        && next.request.text == call.request.text;
    is_polling.then_some(Cost::Polling)
}

pub(super) fn spent(turn: &Interval, moments: &[Moment]) -> Box<[(Cost, Millis)]> {
    let (start, end) = turn.times;
    let own = moments
        .iter()
        .filter(|moment| (turn.lines.0..=turn.lines.1).contains(&moment.line));
    let provisioning = turn
        .provisions_since
        .map(|time| (time, Some(Cost::Provisioner)));
    let mut changes: Vec<_> = own
        .map(|moment| (moment.time, moment.cost))
        .chain(provisioning)
        .collect();
    changes.sort_by_key(|(time, _)| *time);
    let ends = changes.iter().skip(1).map(|(time, _)| *time).chain([end]);
    let mut spent = BTreeMap::new();
    for ((since, cost), until) in changes.iter().zip(ends) {
        let length = until.min(end) - (*since).max(start);
        cost.iter()
            .filter(|_| length > 0)
            .for_each(|cost| *spent.entry(*cost).or_default() += length);
    }
    spent.into_iter().collect()
}

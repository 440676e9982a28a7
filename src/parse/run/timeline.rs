//! Builds a command's `Timeline` from its `Timings`.
//!
//! The timeline has a span for building and for walking each graph, and one for each interval of
//! work on a vertex. Times are relative to the command's start, so that two runs can be compared.
//!
//! A vertex has to wait for one of the `-parallelism` slots before it starts work. A `Moment` is a
//! point at which a vertex starts to spend its time on something else, such as an API call or a
//! retry.

use super::command_log::CommandLog;
use super::time_spent::{self, Moment};
use super::timings::{Interval, Timings};
use crate::model::{Activity, Address, Millis, Outcome, Span, Timeline, VertexKind, Walk};
use crate::parse::terraform::subcommands;

/// A vertex that ends this soon after another is taken to have waited for the other's
/// `-parallelism` slot. This applies only if the log does not show when the vertex started work.
const MAX_GAP_AFTER_SLOT: Millis = 50;

/// Every variable, local and output is evaluated. Evaluations shorter than this are left out.
const MIN_EVALUATION: Millis = 100;

pub(super) fn build(
    log: &CommandLog,
    timings: Timings,
    addresses: &[Address],
    outcome: Outcome,
) -> Timeline {
    let (origin, end) = timings.period.unwrap_or_default();
    let mut spans = Vec::new();
    let mut duration = None;
    if timings.has_timestamps || timings.has_durations {
        spans = phase_spans(log, origin, end);
        duration = Some(spans.iter().map(|span| span.length).sum());
    }
    let vertex_spans = VertexSpans {
        log,
        addresses,
        outcome,
        end,
        slots_freed: slots_freed(&timings),
    };
    spans.extend(vertex_spans.all(&timings));
    for span in &mut spans {
        span.start = (span.start - origin).max(0);
    }
    spans.shrink_to_fit();
    Timeline {
        duration,
        is_pieced_together: !timings.has_timestamps,
        spans,
        parallelism: timings.parallelism,
        provider_processes: timings
            .provider_processes
            .iter()
            .map(|(time, starts)| (time - origin, *starts))
            .collect(),
        silence: log.silence,
    }
}

/// The spans for building and walking each graph. Each lasts until the next begins, less any wait
/// at the approval prompt.
fn phase_spans(log: &CommandLog, origin: Millis, end: Millis) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut current = Span {
        line: log.first_line,
        start: origin,
        ..Span::default()
    };
    // `Walk::Setup` stands for everything before the first graph, which the first span covers.
    for walk in log.walks.iter().filter(|span| span.walk > Walk::Setup) {
        let needs_approval =
            walk.walk.phase() == Walk::Apply && !subcommands::is_approved(&log.arguments);
        for (activity, start) in [
            (Activity::Building, walk.building_since),
            (Activity::Walking, walk.started),
        ] {
            let Some(start) = start else {
                continue;
            };
            let start = start.clamp(current.start, end.max(current.start));
            // If the user was asked to approve, the plan's span ends at `quiet_since`, its last
            // record before the prompt.
            let current_end = if needs_approval && current.walk.phase() == Walk::Plan {
                walk.quiet_since
                    .unwrap_or(start)
                    .clamp(current.start, start)
            } else {
                start
            };
            current.length = current_end - current.start;
            spans.push(current);
            current = Span {
                activity,
                walk: walk.walk,
                line: walk.line,
                start,
                ..Span::default()
            };
        }
    }
    current.length = (end - current.start).max(0);
    spans.push(current);
    spans
}

/// The times at which a `-parallelism` slot became free, in order.
fn slots_freed(timings: &Timings) -> Vec<Millis> {
    let mut times: Vec<_> = timings
        .intervals
        .iter()
        .filter(|interval| interval.has_slot && interval.has_ended)
        .map(|interval| interval.end)
        .collect();
    times.sort_unstable();
    times
}

/// Makes the spans of the work on vertices.
struct VertexSpans<'a> {
    log: &'a CommandLog,
    addresses: &'a [Address],
    outcome: Outcome,
    /// The command's last time.
    end: Millis,
    slots_freed: Vec<Millis>,
}

impl VertexSpans<'_> {
    fn all(&self, timings: &Timings) -> Vec<Span> {
        let mut moments = time_spent::moments(self.log, timings);
        let mut spans = Vec::new();
        for interval in &timings.intervals {
            let kind = self.log.kind(interval.vertex);
            // A block with instances and a module only group other vertices, which have spans of
            // their own.
            if self.log.vertices[interval.vertex].is_parent || kind == VertexKind::Module {
                continue;
            }
            let of_visit = moments.get(&(interval.vertex, interval.walk));
            let span = self.span(interval.clone(), of_visit.map_or(&[], Vec::as_slice));
            // Work on a resource or a data source gets a span however short it is, but only from
            // the plan walk on. Walks are ordered as they run, so validation, import and refresh
            // come before that.
            let is_resource_work = span.walk >= Walk::Plan && kind.has_provider();
            if is_resource_work || span.length >= MIN_EVALUATION {
                spans.push(span);
            }
        }

        // Add spans for vertices that have calls but no interval. Below TRACE and without terminal
        // output, calls are the only sign that an instance is being refreshed.
        for interval in &timings.intervals {
            moments.remove(&(interval.vertex, interval.walk));
        }
        for ((vertex, walk), moments) in moments {
            let Some((first, last)) = moments.first().zip(moments.last()) else {
                continue;
            };
            let interval = Interval {
                vertex,
                walk,
                first_line: first.line,
                last_line: last.line,
                start: first.time,
                end: last.time,
                has_slot: true,
                has_ended: true,
                ..Interval::default()
            };
            spans.push(self.span(interval, &moments));
        }
        spans.sort_by_key(|span| span.line);
        spans
    }

    fn span(&self, mut interval: Interval, moments: &[Moment]) -> Span {
        if !interval.has_ended {
            self.estimate_end(&mut interval, moments);
        }
        // The log does not show when the vertex got its slot, so `start` may include the wait.
        if !interval.has_slot {
            self.estimate_start(&mut interval);
        }
        Span {
            activity: Activity::Visiting(self.addresses[interval.vertex].clone()),
            walk: interval.walk,
            line: interval.first_line,
            last_line: interval.last_line,
            start: interval.start,
            length: (interval.end - interval.start).max(0),
            is_open: !interval.has_ended,
            is_destroy: interval.is_destroy,
            spent: time_spent::spent(&interval, moments),
        }
    }

    /// Moves an interval's start past its wait for a `-parallelism` slot, if the interval ended
    /// just after a slot became free.
    fn estimate_start(&self, interval: &mut Interval) {
        let later = self
            .slots_freed
            .partition_point(|freed| *freed <= interval.end);
        if let Some(&freed) = self.slots_freed[..later].last()
            && interval.end - freed <= MAX_GAP_AFTER_SLOT
        {
            interval.start = interval.start.max(freed);
        }
    }

    /// Estimates the end of an interval when the log does not give it. The interval is extended to
    /// the last sign of the vertex's work, or to the end of the log if the vertex was still
    /// running. Sets `has_ended` if the new end can be taken as the end of the work.
    fn estimate_end(&self, interval: &mut Interval, moments: &[Moment]) {
        let log = self.log;
        // After a `starting visit` record, the log would say `visit complete` when the work ends.
        // In an apply, terminal output would say `Creation complete` or the like.
        let has_open_visit = interval.depth > 0;
        let would_log_end =
            has_open_visit || (log.has_ui() && interval.walk.phase() == Walk::Apply);
        if would_log_end && self.outcome != Outcome::Failed && interval.walk == log.last_walk() {
            // The end would have been logged, no failure explains its absence, and no later walk
            // began. So the vertex was still running when the log ended.
            interval.last_line = log.last_line;
            interval.end = self.end;
            interval.has_ended = true;
            return;
        }
        // Do not extend a destroy. In a replacement, the vertex's later lines belong to the create.
        if interval.is_destroy {
            return;
        }
        let visit = log.vertices[interval.vertex].visit(interval.walk);
        if let Some(step) = visit.and_then(|visit| visit.steps.last()) {
            interval.last_line = interval.last_line.max(step.line);
        }
        if let Some(moment) = moments.last()
            && moment.line > interval.first_line
        {
            interval.last_line = interval.last_line.max(moment.line);
            interval.end = interval.end.max(moment.time);
            // A provisioner can run on after the provider's last line.
            interval.has_ended = interval.provisioning_since.is_none();
        }
    }
}

//! Builds a command's `Timeline` from the times in its trace.
//!
//! The timeline has a span for building and for walking each graph, and one for each interval of
//! work on a vertex. Times are relative to the command's start, so that two runs can be compared.

use super::command_log::{CommandLog, Interval};
use super::time_spent::{self, Moment};
use crate::model::{Activity, Address, Millis, Outcome, Span, Timeline, VertexKind, Walk};
use crate::parse::terraform::subcommands;

/// A vertex with no logged start of work that ends this soon after another is taken to have been
/// waiting for that one's `-parallelism` slot.
const INSTANT: Millis = 50;

/// Every variable, local and output is evaluated. Evaluations shorter than this are left out.
const MIN_EVALUATION: Millis = 100;

impl CommandLog {
    pub(super) fn timeline(&self, addresses: &[Address], outcome: Outcome) -> Timeline {
        let pace = &self.pace;
        let (origin, last) = pace.period.unwrap_or_default();
        let is_timed = pace.is_stamped || pace.has_lengths;
        let mut spans = if is_timed {
            self.phases(origin, last)
        } else {
            Vec::new()
        };
        let duration = is_timed.then(|| spans.iter().map(|span| span.length).sum());
        spans.extend(self.turns(addresses, last, outcome));
        spans
            .iter_mut()
            .for_each(|span| span.start = (span.start - origin).max(0));
        spans.shrink_to_fit();
        Timeline {
            duration,
            is_pieced_together: !pace.is_stamped,
            spans,
            parallelism: pace.parallelism,
            provider_processes: pace
                .provider_processes
                .iter()
                .map(|(time, starts)| (time - origin, *starts))
                .collect(),
            silence: self.silence,
        }
    }

    /// The spans for building and walking each graph. Each lasts until the next begins, less any
    /// wait at the approval prompt.
    fn phases(&self, origin: Millis, last: Millis) -> Vec<Span> {
        let mut phases = vec![Span {
            line: self.first_line,
            start: origin,
            ..Span::default()
        }];
        for walk in self.walks.iter().filter(|span| span.walk > Walk::Setup) {
            let is_asked =
                walk.walk.phase() == Walk::Apply && !subcommands::is_approved(&self.arguments);
            for (activity, start) in [
                (Activity::Building, walk.building_since),
                (Activity::Walking, walk.started),
            ] {
                let Some((start, before)) = start.zip(phases.last_mut()) else {
                    continue;
                };
                let start = start.clamp(before.start, last.max(before.start));
                let asked = walk
                    .quiet_since
                    .filter(|_| is_asked && before.walk.phase() == Walk::Plan);
                before.length = asked.unwrap_or(start).clamp(before.start, start) - before.start;
                phases.push(Span {
                    activity,
                    walk: walk.walk,
                    line: walk.line,
                    start,
                    ..Span::default()
                });
            }
        }
        phases
            .last_mut()
            .into_iter()
            .for_each(|phase| phase.length = (last - phase.start).max(0));
        phases
    }

    fn turns(&self, addresses: &[Address], last: Millis, outcome: Outcome) -> Vec<Span> {
        let mut moments = time_spent::moments(self);
        let mut ends: Vec<_> = self
            .pace
            .turns
            .iter()
            .filter(|it| it.has_slot && it.has_ended)
            .map(|it| it.times.1)
            .collect();
        ends.sort_unstable();
        let span = |mut turn: Interval, moments: &[Moment]| {
            let is_open = !turn.has_ended && !self.close(&mut turn, moments, last, outcome);
            let freed = ends[..ends.partition_point(|end| *end <= turn.times.1)].last();
            if let Some(freed) =
                freed.filter(|freed| !turn.has_slot && turn.times.1 - **freed <= INSTANT)
            {
                turn.times.0 = turn.times.0.max(*freed);
            }
            Span {
                activity: Activity::Visiting(addresses[turn.vertex].clone()),
                walk: turn.walk,
                line: turn.lines.0,
                last_line: turn.lines.1,
                start: turn.times.0,
                length: (turn.times.1 - turn.times.0).max(0),
                is_open,
                is_destroy: turn.is_destroy,
                spent: time_spent::spent(&turn, moments),
            }
        };
        let is_leaf = |turn: &&Interval| {
            !self.vertices[turn.vertex].is_parent && self.kind(turn.vertex) != VertexKind::Module
        };
        let of = |turn: &Interval| {
            moments
                .get(&(turn.vertex, turn.walk))
                .map_or(&[][..], Vec::as_slice)
        };
        let is_informative = |span: &Span| {
            let is_change =
                span.walk >= Walk::Plan && span.vertex().is_some_and(|it| it.kind().has_provider());
            is_change || span.length >= MIN_EVALUATION
        };
        let turns = self.pace.turns.iter().filter(is_leaf);
        let mut spans: Vec<_> = turns
            .map(|turn| span(turn.clone(), of(turn)))
            .filter(is_informative)
            .collect();

        // Add spans for vertices that have calls but no turn. Below TRACE and without terminal
        // output, only its calls show that an instance is being refreshed.
        self.pace
            .turns
            .iter()
            .for_each(|turn| _ = moments.remove(&(turn.vertex, turn.walk)));
        for ((vertex, walk), moments) in moments {
            let Some((first, last)) = moments.first().zip(moments.last()) else {
                continue;
            };
            let (lines, times) = ((first.line, last.line), (first.time, last.time));
            spans.push(span(
                Interval {
                    vertex,
                    walk,
                    lines,
                    times,
                    has_slot: true,
                    has_ended: true,
                    ..Interval::default()
                },
                &moments,
            ));
        }
        spans.sort_by_key(|span| span.line);
        spans
    }

    /// Extends a turn whose end is not logged to the last point at which the log shows it working.
    /// Returns whether that point can be taken as its end.
    fn close(
        &self,
        turn: &mut Interval,
        moments: &[Moment],
        last: Millis,
        outcome: Outcome,
    ) -> bool {
        let shows_ends = turn.depth > 0 || self.has_ui() && turn.walk.phase() == Walk::Apply;
        if shows_ends && outcome != Outcome::Failed && turn.walk == self.last_walk() {
            (turn.lines.1, turn.times.1) = (self.last_line, last);
            return true;
        }
        let steps = self.vertices[turn.vertex]
            .visit(turn.walk)
            .and_then(|visit| visit.steps.last());
        turn.lines.1 = turn.lines.1.max(
            steps
                .filter(|_| !turn.is_destroy)
                .map_or(0, |step| step.line),
        );
        let latest = moments
            .last()
            .filter(|moment| moment.line > turn.lines.0 && !turn.is_destroy);
        if let Some(moment) = latest {
            (turn.lines.1, turn.times.1) =
                (turn.lines.1.max(moment.line), turn.times.1.max(moment.time));
        }
        latest.is_some() && turn.provisions_since.is_none()
    }
}

//! Picks the bars of a command's timeline in the HTML report.
//!
//! A run can have thousands of timed vertices, so only a few get a bar: those that failed, then
//! those on the critical path, then the longest.

use std::cmp::Reverse;

use super::Marks;
use crate::analyze::profile::profile;
use crate::model::{Activity, Bar, Command, Millis, NodeStatus, Span};

const MAX_TURNS: usize = 12;
/// A bar must be longer than the command's duration divided by this, or it could not be seen.
const SMALLEST_SHARE: Millis = 100;

/// The bars for the graph walks and the chosen vertices, in the order in which they started.
pub(super) fn stretches(command: &Command, other: &Command, marks: &Marks<'_>) -> Vec<Bar> {
    // If only the other command failed, do not mark its findings on this timeline.
    let is_marked = !command.has_succeeded() || other.has_succeeded();
    let stretch = |span: &Span, is_on_critical_path| Bar {
        span: span.clone(),
        standing: span
            .vertex()
            .and_then(|vertex| marks.standing(vertex))
            .filter(|_| is_marked),
        is_on_critical_path,
    };
    let (path, whole) = (
        profile(command).path,
        command.timeline.duration.unwrap_or(0),
    );
    let on_path = path
        .iter()
        .map(|step| &step.span)
        .filter(|span| span.activity != Activity::Walking);
    let lines: foldhash::HashSet<_> = on_path
        .clone()
        .map(|span| (span.vertex(), span.line))
        .collect();
    let off_path = command
        .timeline
        .turns()
        .iter()
        .filter(|turn| !lines.contains(&(turn.vertex(), turn.line)));
    let mut turns: Vec<_> = on_path
        .map(|span| stretch(span, true))
        .chain(off_path.map(|span| stretch(span, false)))
        .collect();
    let has_failed = |it: &Bar| {
        it.standing == Some(NodeStatus::Failed)
            && command
                .failures
                .iter()
                .any(|failure| failure.walk == it.span.walk)
    };
    turns.retain(|it| has_failed(it) || it.span.length * SMALLEST_SHARE > whole);
    turns.sort_by_cached_key(|it| {
        (
            !has_failed(it),
            !it.is_on_critical_path,
            Reverse(it.span.length),
        )
    });
    turns.truncate(MAX_TURNS);
    let walks = command
        .timeline
        .phases()
        .filter(|span| span.activity == Activity::Walking);
    let mut all: Vec<_> = walks
        .map(|span| stretch(span, false))
        .take(MAX_TURNS)
        .chain(turns)
        .collect();
    all.sort_by_key(|it| it.span.start);
    all
}

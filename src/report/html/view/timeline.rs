//! Builds the timelines of a Terraform command, one for each log.
//!
//! A run can have thousands of timed vertices, so only a few get a bar: those that failed, then
//! those on the critical path, then the longest.
//!
//! A vertex is a node of Terraform's graph, and a walk is one pass over that graph, such as plan or
//! apply. The critical path is the chain of work that decided how long the command took. A `Bar` is
//! a timed span that may be drawn, and a `Lane` is the chart's row for it.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::CommandSource;
use super::status::NodeStatus;
use crate::model::{Activity, Command, Span};
use crate::report::json::SMALLEST_SHARE;
use crate::report::outline::{Chart, Lane};
use crate::report::sentences;

/// The limit on bars for vertices. Bars for walks have a separate limit of the same size.
const MAX_BARS: usize = 12;

/// The charts share one scale, so that a slower run looks longer.
pub(super) fn charts(source: &CommandSource<'_>) -> Vec<Chart> {
    let commands = source.pair.sides;
    let lanes = commands
        .zip(commands.swapped())
        .map(|(command, other)| lanes(source, command, other));
    let all = lanes.good.iter().chain(&lanes.bad);
    let scale = all.map(|lane| lane.start + lane.length).max().unwrap_or(0);
    if scale <= 0 {
        return Vec::new();
    }
    source
        .labelled(lanes)
        .into_iter()
        .map(|(title, lanes)| Chart {
            title: title.to_owned(),
            lanes,
            scale,
        })
        .collect()
}

struct Bar<'a> {
    span: &'a Span,
    status: NodeStatus,
    is_on_critical_path: bool,
}

/// The lanes of the walks and the chosen vertices, in the order in which they started.
fn lanes(source: &CommandSource<'_>, command: &Command, other: &Command) -> Vec<Lane> {
    // `other` is the same command in the other log. If only `other` failed, the findings are about
    // that failure, so they are not marked on this timeline.
    let shows_status = !command.has_succeeded() || other.has_succeeded();
    let bar = |span, is_on_critical_path| Bar {
        span,
        status: match Span::vertex(span) {
            Some(vertex) if shows_status => source.findings.status(vertex),
            _ => NodeStatus::Same,
        },
        is_on_critical_path,
    };

    let path = (source.analyses.profile)(command).path;
    let mut bars = Vec::new();
    // A span is identified by its vertex and its line.
    let mut on_path = HashSet::default();
    for step in &path {
        // The walks get their bars below.
        if step.span.activity != Activity::Walking {
            on_path.insert((step.span.vertex(), step.span.line));
            bars.push(bar(&step.span, true));
        }
    }
    for span in command.timeline.intervals() {
        if !on_path.contains(&(span.vertex(), span.line)) {
            bars.push(bar(span, false));
        }
    }
    keep_most_important(&mut bars, command);

    let walks = command.timeline.phases();
    let walks = walks.filter(|span| span.activity == Activity::Walking);
    let walks = walks.take(MAX_BARS).map(|span| bar(span, false));
    let mut lanes: Vec<_> = walks.chain(bars).map(|bar| lane(source, &bar)).collect();
    lanes.sort_by_key(|lane| lane.start);
    lanes
}

/// Keeps the `MAX_BARS` most important bars. A bar that is too short to matter is dropped first,
/// unless it shows a failure.
fn keep_most_important(bars: &mut Vec<Bar<'_>>, command: &Command) {
    // A vertex that failed in `apply` also has a bar in `plan`. Only the bar in a walk with a
    // failure counts as failed.
    let has_failed = |bar: &Bar<'_>| {
        let mut failures = command.failures.iter();
        bar.status == NodeStatus::Failed && failures.any(|it| it.walk == bar.span.walk)
    };
    let total = command.timeline.duration.unwrap_or(0);
    // `SMALLEST_SHARE` is 100: the share is one part in that many.
    let is_over_one_percent = |bar: &Bar<'_>| bar.span.length * SMALLEST_SHARE > total;
    bars.retain(|bar| has_failed(bar) || is_over_one_percent(bar));
    bars.sort_by_cached_key(|bar| {
        Reverse((has_failed(bar), bar.is_on_critical_path, bar.span.length))
    });
    bars.truncate(MAX_BARS);
}

fn lane(source: &CommandSource<'_>, bar: &Bar<'_>) -> Lane {
    let span = bar.span;
    let mut lane = Lane {
        label: sentences::time::activity(&span.activity, span.walk),
        class: "phase",
        start: span.start,
        length: span.length,
        ..Lane::default()
    };
    if let Some(vertex) = span.vertex() {
        let mark = bar.status.mark();
        if !bar.status.is_same() {
            lane.label = format!("{} {}", mark.sign, lane.label);
        }
        lane.class = mark.class;
        lane.anchor = source.panel_ids.get(vertex).cloned();
        lane.note = span.walk.to_string();
        if bar.is_on_critical_path {
            lane.note += ", critical path";
        }
    }
    lane
}

//! Whether the bad run was markedly slower, and where the time went.

use foldhash::HashMap;

use crate::model::{Millis, Outcome, Pair, Walk};
use crate::report::{Finding, Kind, Role};
use crate::run::{Command, Span, SpanKind};
use crate::text::duration;

/// What counts as marked when the user has set no limit.
const NOTABLE_FACTOR: f64 = 2.0;
const NOTABLE_DELAY: Millis = 5000;

/// Less than this is start-up jitter, and old logs have only whole seconds.
const SMALLEST_DELAY: Millis = 1000;

/// Logging more takes longer, so times compare only at one level.
pub(super) fn are_comparable(pair: Pair<&Command>) -> bool {
    pair.good.level == pair.bad.level && pair.both().iter().all(|command| command.evidence.trace.duration().is_some())
}

pub(super) fn slowdown(pair: Pair<&Command>, limit: Option<f64>) -> Option<Finding> {
    if !are_comparable(pair)
        || pair.good.name != pair.bad.name
        || pair.both().iter().any(|command| command.outcome != Outcome::Succeeded)
    {
        return None;
    }
    let (good, bad) = (pair.good.evidence.trace.duration()?, pair.bad.evidence.trace.duration()?);
    let factor = bad as f64 / good.max(1) as f64;
    let is_over_limit = limit.is_some_and(|limit| factor > limit) && bad - good > SMALLEST_DELAY;
    if !is_over_limit && (factor < NOTABLE_FACTOR || bad - good < NOTABLE_DELAY) {
        return None;
    }

    let key = |span: &Span<'_>| (span.kind, span.walk.phase(), span.vertex.map(str::to_owned));
    let before: HashMap<_, _> =
        pair.good.evidence.trace.spans().into_iter().map(|span| (key(&span), (span.length, span.line))).collect();
    let spans = pair.bad.evidence.trace.spans();
    let delay = |span: &&Span<'_>| span.length - before.get(&key(span)).map_or(0, |(length, _)| *length);
    // A vertex takes the blame only for a fair share. Otherwise the time is spread over the walk.
    let vertex = spans.iter().filter(|span| span.kind == SpanKind::Vertex).max_by_key(delay);
    let phase = spans.iter().filter(|span| span.kind != SpanKind::Vertex).max_by_key(delay)?;
    let worst = vertex.filter(|vertex| delay(vertex) * 3 >= delay(&phase)).unwrap_or(phase);

    let place = match worst.kind {
        SpanKind::Vertex => "here",
        SpanKind::Building if worst.walk == Walk::Setup => "before the first graph",
        SpanKind::Building => "building the graph",
        SpanKind::Walking => "spread over the walk",
    };
    let (was, good_line) = before.get(&key(worst)).copied().unzip();
    Some(Finding {
        role: if is_over_limit { Role::Change } else { Role::Note },
        kind: Kind::Slowdown,
        walk: worst.walk,
        vertex: worst.vertex.map(str::to_owned),
        summary: format!(
            "{factor:.1} times slower ({} → {}); {place}: {} → {}",
            duration(good),
            duration(bad),
            duration(was.unwrap_or(0)),
            duration(worst.length)
        ),
        good_line,
        bad_line: Some(worst.line),
        ..Finding::default()
    })
}

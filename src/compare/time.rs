//! Whether the bad run was markedly slower, and where the time went.

use foldhash::HashMap;

use crate::model::{Change, Command, Finding, Millis, Pair, Role, Slowdown, Span};

/// What counts as marked when the user has set no limit.
const NOTABLE_FACTOR: f64 = 2.0;
const NOTABLE_DELAY: Millis = 5000;

/// Less than this is start-up jitter, and old logs have only whole seconds.
const SMALLEST_DELAY: Millis = 1000;

/// Logging more takes longer, so times compare only at one level.
pub(super) fn are_comparable(pair: Pair<&Command>) -> bool {
    pair.good.capture.level == pair.bad.capture.level
        && pair.both().iter().all(|command| command.timeline.duration.is_some())
}

pub(super) fn slowdown(pair: Pair<&Command>, limit: Option<f64>) -> Option<Finding> {
    if !are_comparable(pair) || pair.good.name != pair.bad.name || !pair.both().into_iter().all(Command::has_succeeded)
    {
        return None;
    }
    let whole = Pair { good: pair.good.timeline.duration?, bad: pair.bad.timeline.duration? };
    let (factor, lost) = (whole.bad as f64 / whole.good.max(1) as f64, whole.bad - whole.good);
    let is_over_limit = limit.is_some_and(|limit| factor > limit) && lost > SMALLEST_DELAY;
    if !is_over_limit && (factor < NOTABLE_FACTOR || lost < NOTABLE_DELAY) {
        return None;
    }

    let before: HashMap<_, _> =
        pair.good.timeline.spans.iter().map(|span| ((&span.activity, span.walk.phase()), span)).collect();
    let earlier = |span: &Span| before.get(&(&span.activity, span.walk.phase())).map(|span| (span.length, span.line));
    let delay = |span: &&Span| span.length - earlier(span).map_or(0, |(length, _)| length);
    let spans = pair.bad.timeline.spans.iter();
    // A vertex takes the blame only for a fair share. Otherwise the time is spread over the walk.
    let vertex = spans.clone().filter(|span| span.vertex().is_some()).max_by_key(delay);
    let phase = spans.filter(|span| span.vertex().is_none()).max_by_key(delay)?;
    let worst = vertex.filter(|vertex| delay(vertex) * 3 >= delay(&phase)).unwrap_or(phase);

    let (was, good_line) = earlier(worst).unzip();
    let slowdown =
        Slowdown { whole, activity: worst.activity.clone(), part: Pair { good: was.unwrap_or(0), bad: worst.length } };
    let lines = Pair { good: good_line, bad: Some(worst.line) };
    let finding = Finding::new(worst.vertex().cloned().into(), worst.walk, Change::Slowdown(slowdown), lines);
    Some(finding.with_role(if is_over_limit { Role::Change } else { Role::Note }))
}

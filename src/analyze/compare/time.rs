//! Reports a successful command that took markedly longer in the bad run.
//!
//! The finding names the largest delay that `profile` finds. It is a note, unless the slowdown
//! exceeds `--max-slowdown`.

use super::profile::{SMALLEST_DELAY, between};

use crate::model::{Change, Command, Finding, Millis, Pair, Role, Slowdown};

/// A slowdown within the user's limit, or without one, gets a note only if it reaches both this
/// factor and `NOTABLE_DELAY`.
const NOTABLE_FACTOR: f64 = 2.0;
const NOTABLE_DELAY: Millis = 5000;

/// Whether both commands were timed in the same way and at the same log level. More verbose logging
/// makes a run slower.
pub(super) fn are_comparable(pair: Pair<&Command>) -> bool {
    pair.good.capture.level == pair.bad.capture.level
        && pair.good.timeline.is_pieced_together == pair.bad.timeline.is_pieced_together
        && pair
            .both()
            .iter()
            .all(|command| command.timeline.duration.is_some())
}

pub(super) fn slowdown(pair: Pair<&Command>, limit: Option<f64>) -> Option<Finding> {
    if !are_comparable(pair)
        || pair.good.name != pair.bad.name
        || !pair.both().into_iter().all(Command::has_succeeded)
    {
        return None;
    }
    let whole = Pair {
        good: pair.good.timeline.duration?,
        bad: pair.bad.timeline.duration?,
    };
    let (factor, lost) = (
        whole.bad as f64 / whole.good.max(1) as f64,
        whole.bad - whole.good,
    );
    let is_over_limit = limit.is_some_and(|limit| factor > limit)
        && lost > SMALLEST_DELAY.max(2 * pair.bad.timeline.precision());
    if !is_over_limit && (factor < NOTABLE_FACTOR || lost < NOTABLE_DELAY) {
        return None;
    }

    let delay = between(pair).into_iter().next()?;
    let (scope, walk, lines) = (
        delay.activity.vertex().cloned().into(),
        delay.walk,
        delay.lines,
    );
    let finding = Finding::new(
        scope,
        walk,
        Change::Slowdown(Box::new(Slowdown { whole, delay })),
        lines,
    );
    Some(finding.with_role(if is_over_limit {
        Role::Change
    } else {
        Role::Note
    }))
}

//! Compares how long two runs took.
//!
//! `slowdown` gives a finding for a successful command that took markedly longer in the bad run.
//! The finding is a note, which does not affect the verdict, unless the slowdown exceeds
//! `--max-slowdown`. `explain_slowdown` lists the delays of a whole run, for `tflogdiff profile`.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A delay
//! is one part of the lost time, with its cause. A timeline's precision is the smallest difference
//! in time that is meaningful for its log.

use std::cmp::Reverse;

use itertools::Itertools;

use super::align::align;
use crate::analyze::profile::{MIN_DELAY, delays_between, timed_commands};
use crate::model::{
    Activity, Change, Command, Delay, DelayCause, Finding, Millis, Pair, Role, Run, Slowdown,
    SlowdownAnalysis, Walk,
};

/// A slowdown gets a note only if it reaches both this factor and `NOTABLE_DELAY`. Neither
/// threshold applies to a slowdown that exceeds `--max-slowdown`.
const NOTABLE_FACTOR: f64 = 2.0;
const NOTABLE_DELAY: Millis = 5000;

/// A difference of less than one part in this many is taken to be jitter.
const JITTER_ONE_IN: Millis = 20;

/// Whether both commands were timed in the same way and at the same log level. More verbose logging
/// makes a run slower. A timeline is pieced together from printed durations if the log has no
/// timestamps.
pub(super) fn are_comparable(pair: Pair<&Command>) -> bool {
    pair.good.capture.level == pair.bad.capture.level
        && pair.good.timeline.is_pieced_together == pair.bad.timeline.is_pieced_together
        && pair.good.timeline.duration.is_some()
        && pair.bad.timeline.duration.is_some()
}

/// A finding if the bad command was markedly slower. It names the largest delay. `limit` is the
/// factor given with `--max-slowdown`.
pub(super) fn slowdown(pair: Pair<&Command>, limit: Option<f64>) -> Option<Finding> {
    if !are_comparable(pair)
        || pair.good.name != pair.bad.name
        || !pair.both().into_iter().all(Command::has_succeeded)
    {
        return None;
    }
    let whole = pair.map(duration);
    let factor = whole.bad as f64 / whole.good.max(1) as f64;
    let lost = whole.bad - whole.good;
    let is_over_limit = limit.is_some_and(|limit| factor > limit)
        && lost > measuring_error(pair.bad.timeline.precision());
    let role = if is_over_limit {
        Role::Change
    } else if factor >= NOTABLE_FACTOR && lost >= NOTABLE_DELAY {
        Role::Note
    } else {
        return None;
    };

    let delay = delays_between(pair).into_iter().next()?;
    let scope = delay.activity.vertex().cloned().into();
    let walk = delay.walk;
    let lines = delay.lines;
    let change = Change::Slowdown(Box::new(Slowdown { whole, delay }));
    Some(Finding::new(scope, walk, change, lines).with_role(role))
}

/// Why the bad run took longer. There are no delays if the difference could be jitter.
pub(crate) fn explain_slowdown(runs: Pair<&Run>) -> SlowdownAnalysis {
    let whole = runs.map(|run| timed_commands(run).map(duration).sum::<Millis>());
    let lost = whole.bad - whole.good;
    let precision = timed_commands(runs.good)
        .chain(timed_commands(runs.bad))
        .map(|command| command.timeline.precision())
        .max()
        .unwrap_or(0);
    if lost <= measuring_error(precision).max(whole.good / JITTER_ONE_IN) {
        let delays = Vec::new();
        return SlowdownAnalysis { whole, delays };
    }

    let alignment = align(runs);
    // A command of the bad run can be in several pairs, which are adjacent. Count it once.
    let pairs = alignment.pairs.iter().copied();
    let mut delays: Vec<_> = pairs
        .dedup_by(|left, right| left.bad.number == right.bad.number)
        .flat_map(delays_between)
        .chain(alignment.only_in_bad().map(extra_command))
        .collect();
    delays.sort_by_key(|delay| Reverse(delay.length));
    // Drop the delays that could be jitter, but always keep the largest. A delay could be jitter if
    // it is a small share of the lost time, or less than 1.5 times the precision. The factor 1.5
    // drops a delay of one unit of precision, and keeps one of two.
    let largest = delays.first().map_or(0, |delay| delay.length);
    let jitter = (lost / JITTER_ONE_IN).max(3 * precision / 2);
    delays.retain(|delay| delay.length >= jitter.min(largest));
    SlowdownAnalysis { whole, delays }
}

/// The largest difference between two durations that may mean nothing. Each of the two can be off
/// by `precision`.
fn measuring_error(precision: Millis) -> Millis {
    MIN_DELAY.max(2 * precision)
}

/// The delay from a command that only the bad run has.
fn extra_command(command: &Command) -> Delay {
    Delay {
        // `MoreWork` normally holds how many instances a resource block has in each run. This delay
        // is about a whole command, so both counts are zero.
        cause: DelayCause::MoreWork(Pair::default()),
        activity: Activity::Walking,
        walk: Walk::Setup,
        command: command.number,
        length: duration(command),
        lines: Pair {
            good: None,
            bad: command.capture.lines.map(|(first, _)| first),
        },
    }
}

fn duration(command: &Command) -> Millis {
    command.timeline.duration.unwrap_or(0)
}

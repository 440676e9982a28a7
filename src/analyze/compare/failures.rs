//! Compares the failures of two commands.
//!
//! Each failure becomes a finding (an item of the report) with a role. A new failure is a cause,
//! one that both commands share is normally a note, and one that has gone is a change. The
//! resources that a failure stopped or skipped become consequences.
//!
//! If the bad command succeeded, the sides swap: the failures of the good command are the causes,
//! since they are what was fixed.
//!
//! A vertex is a node of Terraform's graph, such as a resource instance. A hint is a clue to why a
//! failure happened, such as an HTTP error.

use foldhash::HashSet;
use itertools::Itertools;

use super::hints;
use super::shared_failures::unshared;
use super::unreached::{left_destroyed, unreached};
use crate::model::{
    Address, Change, Command, ExplainedFailure, Failure, Finding, Impact, Pair, Role, Scope, Side,
    Walk,
};

/// Only this many failures are checked against the other run's API calls for hints.
const MAX_EXPLAINED: usize = 8;

pub(super) fn findings(pair: Pair<&Command>) -> Vec<Finding> {
    // The side whose failures are to be explained.
    let side = if pair.bad.has_succeeded() {
        Side::Good
    } else {
        Side::Bad
    };
    let failed = pair.get(side);
    let other = pair.get(side.other());
    let new = unshared(failed, other);
    let gone = unshared(other, failed);
    // The same failures in both runs are not a difference, but are still reported as notes.
    let is_same = failed.outcome() == other.outcome() && new.is_empty() && gone.is_empty();

    let mut findings = Vec::new();
    for (index, failure) in failed.failures.iter().enumerate() {
        let position = new.binary_search_by_key(&index, |(index, _)| *index).ok();
        let is_new = position.is_some();
        let failure = position.map_or(failure, |at| &new[at].1);
        // If no failure is new but the outcomes differ or a failure has gone, the shared failures
        // are the cause.
        let is_cause = is_new || (new.is_empty() && !is_same);
        let role = if is_cause { Role::Cause } else { Role::Note };
        let for_hints = if index < MAX_EXPLAINED {
            Some(other)
        } else {
            None
        };
        let mut finding = explain(failure, failed, side, for_hints).with_role(role);
        if let Change::Failure(explained) = &mut finding.change {
            explained.is_shared = !is_new;
        }
        findings.push(finding);
    }
    for (_, failure) in gone {
        let mut finding = explain(&failure, other, side.other(), None).with_role(Role::Change);
        if let Change::Failure(explained) = &mut finding.change {
            explained.is_gone = true;
        }
        findings.push(finding);
    }
    if !is_same {
        findings.extend(affected_resources(failed, side, other));
    }
    findings
}

/// Findings for the instances that a failure left destroyed, stopped or never reached. To summarize
/// a single log, pass `failed` as `other` too.
pub(super) fn affected_resources(
    failed: &Command,
    side: Side,
    other: &Command,
) -> impl Iterator<Item = Finding> {
    let finding = move |vertex: &Address, walk, impact, line| {
        let scope = Scope::Vertex(vertex.clone());
        Finding::new(
            scope,
            walk,
            Change::Affected(impact),
            Pair::only(side, line),
        )
        .with_role(Role::Consequence)
    };
    let destroyed = left_destroyed(failed, other);
    let destroyed_set: HashSet<_> = destroyed.iter().copied().collect();
    let half_replaced = destroyed
        .into_iter()
        .dedup()
        .map(move |vertex| finding(vertex, Walk::Apply, Impact::LeftDestroyed, None));
    let logged = failed
        .affected_resources
        .iter()
        .filter(move |it| !destroyed_set.contains(&it.vertex))
        .map(move |it| finding(&it.vertex, it.walk, it.impact, Some(it.line)));
    let inferred = unreached(failed, other)
        .into_iter()
        .map(move |(vertex, walk)| finding(&vertex, walk, Impact::NotReached, None));
    half_replaced.chain(logged).chain(inferred)
}

/// The finding for one failure, with its hints. `side` is the side of `failed`. With `other`, the
/// hints also draw on that command's API calls.
pub(super) fn explain(
    failure: &Failure,
    failed: &Command,
    side: Side,
    other: Option<&Command>,
) -> Finding {
    let (hints, lines) = hints::find(failure, failed, other);
    let explained = ExplainedFailure {
        failure: failure.clone(),
        is_gone: false,
        is_shared: false,
        hints,
    };
    // `hints::find` always returns the line number in `failed` as `bad`. Swap the two if `failed`
    // is really the good command.
    let lines = if side == Side::Good {
        lines.swapped()
    } else {
        lines
    };
    Finding::new(
        failure.scope.clone(),
        failure.walk,
        Change::Failure(Box::new(explained)),
        lines,
    )
    .with_role(Role::Cause)
}

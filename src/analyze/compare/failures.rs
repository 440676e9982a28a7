//! Compares the failures of two commands.
//!
//! A new failure becomes a cause, one that both commands share becomes a note, and one that has
//! gone becomes a change. The resources that a failure stopped or skipped become consequences.

use foldhash::HashMap;
use indexmap::IndexSet;

use super::hints;
use super::unreached::{left_destroyed, unreached};
use crate::model::{
    Change, Command, Explained, Failure, Finding, Impact, Pair, Role, Scope, Side, Walk,
};

/// Only this many failures are checked against the other run's API calls for hints.
const MAX_EXPLAINED: usize = 8;

/// A failure without a vertex could match any failure of the other run. Only this many are tried.
const MAX_UNPLACED: usize = 16;

pub(super) fn findings(pair: Pair<&Command>) -> Vec<Finding> {
    let side = if pair.bad.has_succeeded() {
        Side::Good
    } else {
        Side::Bad
    };
    let (failed, other) = (pair.get(side), pair.get(side.other()));
    let (new, gone) = (unshared(failed, other), unshared(other, failed));
    // The same failures in both runs are not a difference, but are still reported as notes.
    let is_same = failed.outcome() == other.outcome() && new.is_empty() && gone.is_empty();

    let mut findings = Vec::new();
    for (index, failure) in failed.failures.iter().enumerate() {
        let is_shared = is_same || !new.is_empty() && new.binary_search(&index).is_err();
        let finding = explain(
            failure,
            failed,
            side,
            Some(other).filter(|_| index < MAX_EXPLAINED),
        );
        findings.push(finding.with_role(if is_shared { Role::Note } else { Role::Cause }));
    }
    for index in gone {
        let mut finding =
            explain(&other.failures[index], other, side.other(), None).with_role(Role::Change);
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
    let destroyed: IndexSet<_> = left_destroyed(failed, other).into_iter().collect();
    let told = failed
        .affected_resources
        .iter()
        .filter(|it| !destroyed.contains(&it.vertex))
        .map(|it| (it.vertex.clone(), it.walk, it.fate, Some(it.line)));
    let untold = unreached(failed, other)
        .into_iter()
        .map(|(vertex, walk)| (vertex, walk, Impact::NotReached, None));
    let gone = destroyed
        .iter()
        .map(|vertex| ((*vertex).clone(), Walk::Apply, Impact::LeftDestroyed, None));
    gone.chain(told)
        .chain(untold)
        .collect::<Vec<_>>()
        .into_iter()
        .map(move |(vertex, walk, fate, line)| {
            Finding::new(
                Scope::Vertex(vertex),
                walk,
                Change::Casualty(fate),
                Pair::only(side, line),
            )
            .with_role(Role::Consequence)
        })
}

/// The finding for one failure, with its hints. `side` is the side of `failed`.
pub(super) fn explain(
    failure: &Failure,
    failed: &Command,
    side: Side,
    other: Option<&Command>,
) -> Finding {
    let (hints, lines) = hints::find(failure, failed, other);
    let explained = Explained {
        failure: failure.clone(),
        is_gone: false,
        hints,
    };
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

/// The indexes of one command's failures that the other does not have.
pub(super) fn unshared(command: &Command, other: &Command) -> Vec<usize> {
    let mut by_vertex: HashMap<_, Vec<&Failure>> = HashMap::default();
    for failure in &other.failures {
        failure
            .scope
            .vertices()
            .iter()
            .for_each(|vertex| by_vertex.entry(vertex).or_default().push(failure));
    }
    let is_shared = |failure: &Failure| {
        let is_twin = |other: &Failure| other.alike == failure.alike && other.reads_like(failure);
        let mut at_vertex = failure
            .scope
            .vertices()
            .iter()
            .filter_map(|vertex| by_vertex.get(vertex))
            .flatten();
        let is_unplaced = |failure: &Failure| failure.scope.vertex().is_none();
        let mut anywhere = other
            .failures
            .iter()
            .take(MAX_UNPLACED)
            .filter(|other| is_unplaced(other) || is_unplaced(failure));
        at_vertex.any(|other| is_twin(other)) || anywhere.any(is_twin)
    };
    (0..command.failures.len())
        .filter(|index| !is_shared(&command.failures[*index]))
        .collect()
}

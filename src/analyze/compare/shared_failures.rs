//! Decides which failures of one command the other command has too.
//!
//! One `Failure` can stand for several vertices, the nodes of Terraform's graph, that failed with
//! the same error. It is shared only if each of them fails with that error in the other command.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::model::{Address, Command, Extent, Failure, LineNumber, Outcome, Pair, Scope, StepKind};

/// A failure without a vertex could match any failure of the other command. Only this many of that
/// command's failures are searched for such a match.
const MAX_SEARCHED_FAILURES: usize = 16;

/// The failures of `command` that `other` does not have, each with its index. A failure at several
/// vertices is narrowed to those at which it is new.
pub(super) fn unshared<'a>(
    command: &'a Command,
    other: &Command,
) -> Vec<(usize, Cow<'a, Failure>)> {
    let known = KnownFailures::new(&other.failures);
    let failures = command.failures.iter().enumerate();
    failures
        .filter_map(|(index, failure)| Some((index, known.new_part(failure, command)?)))
        .collect()
}

/// Whether the bad command has a failure that the good one does not.
pub(super) fn has_new_failure(pair: Pair<&Command>) -> bool {
    !unshared(pair.bad, pair.good).is_empty()
}

/// Whether both commands ran to their end and failed, with the same errors at the same vertices.
pub(super) fn fail_alike(pair: Pair<&Command>) -> bool {
    pair.both().iter().all(|it| it.outcome() == Outcome::Failed)
        && !has_new_failure(pair)
        && !has_new_failure(pair.swapped())
}

/// The failures of the other command.
struct KnownFailures<'a> {
    all: &'a [Failure],
    /// For each vertex, the indexes in `all` of the failures that involve it.
    by_vertex: HashMap<&'a Address, Vec<usize>>,
}

impl<'a> KnownFailures<'a> {
    fn new(all: &'a [Failure]) -> Self {
        let mut by_vertex: HashMap<_, Vec<usize>> = HashMap::default();
        for (index, failure) in all.iter().enumerate() {
            for vertex in failure.involved() {
                by_vertex.entry(vertex).or_default().push(index);
            }
        }
        KnownFailures { all, by_vertex }
    }

    /// `failure`, which is one of `command`'s, narrowed to the vertices where the other command
    /// does not have it. `None` if there is no such vertex.
    fn new_part<'f>(&self, failure: &'f Failure, command: &Command) -> Option<Cow<'f, Failure>> {
        if self.matches_without_vertex(failure) {
            return None;
        }
        let known_at = self.vertices_failing_like(failure);
        if known_at.is_empty() {
            return Some(Cow::Borrowed(failure));
        }
        let mut new = failure.clone();
        new.with_same_error.retain(|it| !known_at.contains(it));
        if failure
            .scope
            .vertices()
            .iter()
            .any(|it| known_at.contains(it))
        {
            let (first, rest) = new.with_same_error.split_first()?;
            // The line and the API calls are those of a vertex that fails in both commands.
            new.line = error_line(command, first);
            new.exchanges.clear();
            new.scope = Scope::Vertex(first.clone());
            new.with_same_error = rest.to_vec();
        }
        Some(Cow::Owned(new))
    }

    /// If either of two failures names no vertex, the two can match wherever they happened.
    fn matches_without_vertex(&self, failure: &Failure) -> bool {
        let has_no_vertex = |failure: &Failure| failure.scope.vertex().is_none();
        let mut searched = self.all.iter().take(MAX_SEARCHED_FAILURES);
        searched.any(|known| {
            (has_no_vertex(known) || has_no_vertex(failure))
                && known.with_same_error == failure.with_same_error
                && known.accounts_for(failure)
        })
    }

    /// The vertices of each known failure that has the error of `failure`, and a vertex in common.
    fn vertices_failing_like(&self, failure: &Failure) -> HashSet<&'a Address> {
        let overlapping = failure.involved().filter_map(|it| self.by_vertex.get(it));
        overlapping
            .flatten()
            .unique()
            .map(|index| &self.all[*index])
            .filter(|known| known.accounts_for(failure))
            .flat_map(Failure::involved)
            .collect()
    }
}

fn error_line(command: &Command, vertex: &Address) -> Option<LineNumber> {
    let logs = command
        .evidence
        .vertex_logs(&|it| it == Some(vertex), Extent::EXCERPT);
    let error = logs
        .values()
        .flatten()
        .find(|it| it.kind == StepKind::Error);
    error.map(|it| it.line)
}

//! Infers which instances a failure kept from running, or left destroyed.
//!
//! A log does not always name the resources that Terraform skips after an error. This module works
//! them out from the failed command's plan, the dependency graph and the command that it is
//! compared with (`other`).
//!
//! A vertex is a node of Terraform's graph, such as a resource instance. A block is an address
//! without instance keys: `a_b.c` for the instance `a_b.c[0]`.

use foldhash::HashSet;

use crate::model::{
    Action, Address, Command, DESTROY, Direction, FactKind, Failure, Graph, Outcome, Passage, Walk,
};

/// The instances that were due to run but never did, each with the graph walk (such as plan or
/// apply) that failed. `other` is the other run's command, which may know more instances and
/// edges. If there is no other run, the caller passes `failed` for both.
pub(super) fn unreached(failed: &Command, other: &Command) -> Vec<(Address, Walk)> {
    let Some(walk) = failed.failures.iter().map(|failure| failure.walk).max() else {
        return Vec::new();
    };
    // An instance's absence proves nothing if the log has lost lines, if the command failed before
    // it began to plan, or if no failure can be tied to a vertex.
    let has_no_vertex = |failure: &Failure| failure.involved().next().is_none();
    if failed.capture.is_lossy
        || walk.phase() < Walk::Plan
        || failed.failures.iter().all(has_no_vertex)
    {
        return Vec::new();
    }
    // The vertices that failed, or that are candidates for a failure whose vertex is not certain.
    let stopped: HashSet<_> = failed.failures.iter().flat_map(Failure::involved).collect();
    // The log itself names these as affected, so they need not be inferred.
    let logged: HashSet<_> = failed
        .affected_resources
        .iter()
        .flat_map(|affected| [&affected.vertex, affected.vertex.block()])
        .collect();
    let downstream = downstream(failed, other, &stopped);
    // With a flag such as `-target`, dependents may be left out whether or not anything fails.
    // A flag is stored as a reason for the command's changes as a whole, so it has no vertex. Its
    // text is the reason's `subject`.
    // `-destroy` leaves nothing out.
    let is_limited = failed
        .facts
        .reasons(None)
        .any(|flag| flag.subject.as_str() != DESTROY);
    let is_downstream = |vertex: &Address| !is_limited && downstream.contains(vertex.block());
    let facts = &failed.facts;
    let shows_applied = facts.table.has_kind(FactKind::Applied);
    let was_due = |vertex: &Address| {
        // A failed plan skips the dependents of the failure, which then have no action.
        if walk.phase() == Walk::Plan {
            return is_downstream(vertex) && facts.action(vertex).is_none();
        }
        // In an apply, an instance was missed if it has a planned action but was not applied. If
        // the log shows no applied instance at all, it may just not record them, so nothing counts
        // as missed.
        if !shows_applied || facts.has(vertex, FactKind::Applied) {
            return false;
        }
        match facts.action(vertex) {
            // Reading a data source, forgetting an object or invoking an `action` block is not
            // counted as a change that was missed.
            Some(action) => !matches!(action, Action::Read | Action::Forget | Action::Invoke),
            // If the log shows no plan, go by what the other run applied.
            None => {
                !facts.coverage.contains_key(&FactKind::Planned)
                    && is_downstream(vertex)
                    && other.facts.has(vertex, FactKind::Applied)
            }
        }
    };
    let mut unreached: Vec<_> = facts
        .instances()
        .chain(other.facts.instances())
        .filter(|vertex| vertex.kind().has_provider())
        .filter(|vertex| !stopped.contains(vertex) && !logged.contains(vertex) && was_due(vertex))
        .collect();
    unreached.sort_by(|left, right| left.natural_order(right));
    unreached.dedup();
    unreached
        .into_iter()
        .map(|vertex| (vertex.clone(), walk))
        .collect()
}

/// The instances whose replacement was half done: destroyed, but not created again.
pub(super) fn left_destroyed<'a>(failed: &'a Command, other: &Command) -> Vec<&'a Address> {
    if failed.outcome() != Outcome::Failed || failed.capture.is_lossy {
        return Vec::new();
    }
    let stopped: HashSet<_> = failed.failures.iter().flat_map(Failure::involved).collect();
    let is_replaced = |vertex: &Address| {
        // Applying a saved plan does not show the plan, so go by the other run's.
        let plan = if failed.facts.has(vertex, FactKind::Planned) {
            failed
        } else {
            other
        };
        // A replacement that creates first is left out, since its destroy is the last step.
        plan.facts
            .action(vertex)
            .is_some_and(|action| matches!(action, Action::Replace | Action::ReplaceInEitherOrder))
    };
    failed
        .facts
        .table
        .of_kind(FactKind::Applied)
        .filter(|(_, fact)| fact.action() == Some(Action::Delete))
        .filter_map(|(key, _)| key.vertex)
        .filter(|vertex| !stopped.contains(vertex) && is_replaced(vertex))
        .collect()
}

/// The blocks that depend, directly or not, on a block that failed. A failure that could belong to
/// several vertices is not followed. The graph of `other` is used if `failed` shows none.
fn downstream<'a>(
    failed: &'a Command,
    other: &'a Command,
    stopped: &HashSet<&'a Address>,
) -> HashSet<&'a Address> {
    let certain = failed
        .failures
        .iter()
        .filter(|failure| failure.scope.vertices().len() == 1);
    let failed_blocks = certain.flat_map(Failure::involved).map(Address::block);
    let stopped_blocks: HashSet<_> = stopped.iter().map(|vertex| vertex.block()).collect();
    let has_edges = failed.facts.edges().next().is_some();
    let command = if has_edges { failed } else { other };
    Graph::new(command.facts.edges().map(|(from, to, _)| (from, to)))
        .search(failed_blocks, Direction::Downstream, |_| Passage::Continue)
        .map(|reached| reached.vertex)
        .filter(|block| !stopped_blocks.contains(block))
        .collect()
}

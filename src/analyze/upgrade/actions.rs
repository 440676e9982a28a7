//! Finds the actions, imports and moves that only one of an upgrade's two plans has.
//!
//! An instance that a `moved` block gives a new address is compared with its old address, so that a
//! change which was pending already still cancels out.

use foldhash::{HashMap, HashSet};

use crate::analyze::compare::edits::{edits, forcing_paths};
use crate::model::upgrade::{NewAction, UpgradeChange, UpgradeEffect};
use crate::model::{
    Action, Address, ChangeKind, Command, Comparison, FactKind, Finding, Pair, ReasonKind, Role,
};

/// `plans` are the saved plans' JSON.
pub(super) fn changes(plans: Pair<&Command>, comparison: &Comparison) -> Vec<UpgradeChange> {
    let findings = findings_by_vertex(comparison);
    let mut changes = Vec::new();
    let mut old_addresses = HashSet::default();
    for vertex in plans.bad.facts.table.vertices() {
        let mut add = |effect| changes.push(UpgradeChange::new(Some(vertex), effect));
        let old_address = new_move(plans, vertex);
        if let Some(old) = &old_address {
            add(UpgradeEffect::Moved(old.text().clone()));
            old_addresses.insert(old.clone());
        }
        let old = old_address.as_ref().unwrap_or(vertex);
        let is_imported = |plan: &Command, vertex| plan.facts.has(vertex, FactKind::Import);
        if is_imported(plans.bad, vertex) && !is_imported(plans.good, old) {
            add(UpgradeEffect::Import);
        }
        let Some(action) = action(plans.bad, vertex) else {
            continue;
        };
        if self::action(plans.good, old) != Some(action) {
            changes.push(new_action(
                plans.bad,
                vertex,
                action,
                findings.get(vertex).copied(),
            ));
        } else if old != vertex
            && !has_same_edits(
                plans,
                Pair {
                    good: old,
                    bad: vertex,
                },
            )
        {
            add(UpgradeEffect::Value(None));
        }
    }
    for vertex in plans.good.facts.table.vertices() {
        if let Some(undone) = action(plans.good, vertex)
            && action(plans.bad, vertex).is_none()
            && !old_addresses.contains(vertex)
        {
            changes.push(UpgradeChange::new(
                Some(vertex),
                UpgradeEffect::Undone(undone),
            ));
        }
    }
    changes
}

/// The plan's action on an instance, without the order of a replacement.
pub(super) fn action(plan: &Command, vertex: &Address) -> Option<Action> {
    let action = plan.facts.action(vertex)?.plain();
    (action != Action::Nothing).then_some(action)
}

/// The address that an instance has in the plan before, if only the plan after moves it.
pub(super) fn new_move(plans: Pair<&Command>, vertex: &Address) -> Option<Address> {
    let moves = plans.map(|plan| {
        let mut reasons = plan.facts.reasons(Some(vertex));
        reasons.find(|reason| reason.kind == ReasonKind::Moved)
    });
    if moves.good == moves.bad {
        return None;
    }
    Some(Address::new(moves.bad?.subject.clone()))
}

/// For each instance, the first finding about its action or its existence.
fn findings_by_vertex(comparison: &Comparison) -> HashMap<&Address, &Finding> {
    let mut by_vertex = HashMap::default();
    for finding in &comparison.findings {
        let kinds = [ChangeKind::Action, ChangeKind::Added, ChangeKind::Renamed];
        if kinds.contains(&finding.change.kind())
            && let Some(vertex) = finding.vertex()
        {
            by_vertex.entry(vertex).or_insert(finding);
        }
    }
    by_vertex
}

fn new_action(
    plan: &Command,
    vertex: &Address,
    action: Action,
    finding: Option<&Finding>,
) -> UpgradeChange {
    let new = NewAction {
        action,
        edits: edits(&plan.facts, vertex),
        forcing: forcing_paths(&plan.facts, vertex),
        successor: finding.and_then(|it| it.successor.clone()),
        because: finding.map(|it| it.because.clone()).unwrap_or_default(),
    };
    UpgradeChange {
        is_consequence: finding.is_some_and(|it| it.role == Role::Consequence),
        ..UpgradeChange::new(Some(vertex), UpgradeEffect::Action(Box::new(new)))
    }
}

fn has_same_edits(plans: Pair<&Command>, vertices: Pair<&Address>) -> bool {
    let Pair { good, bad } = plans.zip(vertices).map(|(plan, vertex)| {
        let attributes = plan.facts.of(vertex, FactKind::Attribute);
        attributes
            .filter(|(key, _)| !key.path().is_some_and(|path| path.is_heading_note()))
            .map(|(key, fact)| (key.subject, fact.content, fact.before()))
    });
    good.eq(bad)
}

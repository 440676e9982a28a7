//! Merges an instance that only the good run has with one that only the bad run has, where the
//! second takes the place of the first.
//!
//! A plan says so for a `moved` block. Otherwise the two must be the only such instances of their
//! resource type.

use foldhash::{HashMap, HashSet};

use crate::model::{
    Action, Address, Change, Command, EffectKind, Facts, Failure, Finding, Pair, ReasonKind, Role,
    Walk,
};

/// An instance that only one run has.
#[derive(Clone, Copy)]
struct LoneInstance<'a> {
    /// The index of its finding.
    index: usize,
    vertex: &'a Address,
    action: Option<Action>,
}

pub(super) fn merge(findings: &mut Vec<Finding>, pair: Pair<&Command>) {
    // A plan leaves out an instance at which it fails, so that instance was not renamed.
    let failures = pair.good.failures.iter().chain(&pair.bad.failures);
    let in_plan = failures.filter(|failure| failure.walk.phase() == Walk::Plan);
    let unplanned: HashSet<_> = in_plan.flat_map(Failure::involved).collect();
    let mut by_type: HashMap<&str, Pair<Vec<LoneInstance<'_>>>> = HashMap::default();
    for (index, finding) in findings.iter().enumerate() {
        if let Change::Presence { side, action, .. } = finding.change
            && let Some(vertex) = finding.vertex()
            && let Some(resource_type) = vertex.resource_type()
            && finding.role != Role::Consequence
            && !unplanned.contains(vertex)
            // A destroy must stay visible, so it never becomes part of a rename.
            && action.and_then(EffectKind::of) != Some(EffectKind::Delete)
        {
            let of_type = by_type.entry(resource_type).or_default();
            of_type.get_mut(side).push(LoneInstance {
                index,
                vertex,
                action,
            });
        }
    }
    // From the index of each removed instance to that of the added one, and its new change.
    let mut renames = HashMap::default();
    for of_type in by_type.into_values() {
        for Pair { good, bad } in pair_up(of_type, &pair.bad.facts) {
            let change = Change::Renamed {
                old: good.vertex.clone(),
                action: bad.action.filter(|action| Some(*action) != good.action),
            };
            renames.insert(good.index, (bad.index, change));
        }
    }
    for (removed, (added, change)) in &renames {
        findings[*added].change = change.clone();
        findings[*added].lines.good = findings[*removed].lines.good;
    }
    let mut index = 0;
    findings.retain(|_| {
        let is_merged = renames.contains_key(&index);
        index += 1;
        !is_merged
    });
}

/// Pairs the instances of one resource type.
fn pair_up<'a>(lone: Pair<Vec<LoneInstance<'a>>>, facts: &Facts) -> Vec<Pair<LoneInstance<'a>>> {
    let removed = lone.good.into_iter();
    let mut removed: HashMap<_, _> = removed.map(|it| (it.vertex.text(), it)).collect();
    let mut pairs = Vec::new();
    let mut added = Vec::new();
    for bad in lone.bad {
        let mut reasons = facts.reasons(Some(bad.vertex));
        let moved = reasons.find(|reason| reason.kind == ReasonKind::Moved);
        match moved.and_then(|moved| removed.remove(&moved.subject)) {
            Some(good) => pairs.push(Pair { good, bad }),
            None => added.push(bad),
        }
    }
    let removed = Vec::from_iter(removed.into_values());
    if let ([good], [bad]) = (removed.as_slice(), added.as_slice()) {
        // A block with `count = 0` is in the graph under its bare address, with no action. It
        // stands for no object, so no instance of another block takes its place.
        let may_be_empty_block = good.action.is_none()
            && good.vertex.split_key().is_none()
            && bad.vertex.split_key().is_some()
            && good.vertex.block() != bad.vertex.block();
        if !may_be_empty_block {
            pairs.push(Pair {
                good: *good,
                bad: *bad,
            });
        }
    }
    pairs
}

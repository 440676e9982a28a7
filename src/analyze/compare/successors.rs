//! Finds the objects that a plan destroys only to create them again at another address, as when a
//! resource is renamed or gets `for_each`. A `moved` block would keep such an object.
//!
//! The created instance is the successor of the deleted one. It has the same type, and every value
//! that the plan knows for both is equal.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use thin_vec::thin_vec;

use crate::model::{
    Action, Address, Change, Command, Fields, Finding, Pair, Reason, ReasonKind, Role, Side,
};

/// No successors are sought in a resource type with more pairs of a delete and a create than this.
const MAX_PAIRS: usize = 250_000;

/// The indexes of the findings about one resource type's new deletes and creates.
#[derive(Default)]
struct Replacements {
    deleted: Vec<usize>,
    created: Vec<usize>,
}

/// Gives each new delete its successor, if it has one, and makes that create its consequence.
pub(super) fn link(findings: &mut [Finding], pair: Pair<&Command>) {
    let mut by_type: HashMap<&str, Replacements> = HashMap::default();
    for (index, finding) in findings.iter().enumerate() {
        match (new_action(finding), finding.scope.resource_type()) {
            (Some(Action::Delete), Some(name)) => {
                by_type.entry(name).or_default().deleted.push(index)
            }
            (Some(Action::Create), Some(name)) => {
                by_type.entry(name).or_default().created.push(index)
            }
            _ => {}
        }
    }
    by_type.retain(|_, it| (1..=MAX_PAIRS).contains(&(it.deleted.len() * it.created.len())));
    if by_type.is_empty() {
        return;
    }
    let indexes = by_type
        .values()
        .flat_map(|it| it.deleted.iter().chain(&it.created));
    let wanted: HashSet<_> = indexes.filter_map(|at| findings[*at].vertex()).collect();
    let values = pair
        .bad
        .evidence
        .planned_values(&|vertex| wanted.contains(vertex));
    let links: Vec<_> = by_type
        .values()
        .flat_map(|of_type| matches(of_type, findings, &values))
        .collect();
    for (deleted, created) in links {
        findings[deleted].successor = findings[created].vertex().cloned();
        if let Some(old) = findings[deleted].vertex().cloned() {
            findings[created].role = Role::Consequence;
            findings[created].because.reasons =
                thin_vec![Reason::new(ReasonKind::Upstream, old.text())];
        }
    }
}

/// The action that the bad run has for an instance, if the finding says that the good run lacks it.
fn new_action(finding: &Finding) -> Option<Action> {
    match &finding.change {
        Change::Action(change) => change.actions.bad,
        Change::Presence {
            side: Side::Bad,
            action,
            ..
        } => *action,
        _ => None,
    }
}

/// The pairs of a delete and a create that are like each other, and like no other.
fn matches(
    of_type: &Replacements,
    findings: &[Finding],
    values: &BTreeMap<Address, Fields>,
) -> Vec<(usize, usize)> {
    let with_values = |indexes: &[usize]| -> Vec<_> {
        let instance = |at: &usize| Some((*at, values.get_key_value(findings[*at].vertex()?)?));
        indexes.iter().filter_map(instance).collect()
    };
    let created = with_values(&of_type.created);
    let mut pairs = Vec::new();
    for (deleted, old) in with_values(&of_type.deleted) {
        let like = created.iter().filter(|(_, new)| is_same_object(old, *new));
        if let Ok((created, _)) = like.exactly_one() {
            pairs.push((deleted, *created));
        }
    }
    let mut claims: HashMap<usize, usize> = HashMap::default();
    for (_, created) in &pairs {
        *claims.entry(*created).or_default() += 1;
    }
    pairs.retain(|(_, created)| claims[created] == 1);
    pairs
}

fn is_same_object(old: (&Address, &Fields), new: (&Address, &Fields)) -> bool {
    let mut shares_a_name = false;
    for (path, value) in new.1 {
        match old.1.get(path) {
            Some(old_value) if old_value != value => return false,
            // Unrelated objects share defaults, such as `false`, and the provider's region.
            Some(_) if is_common(path.as_str(), value) => {}
            Some(_) => shares_a_name = true,
            None => {}
        }
    }
    shares_a_name || old.0.block() == new.0.block()
}

fn is_common(path: &str, value: &str) -> bool {
    let is_of_provider =
        ["region", "project", "location"].contains(&path) || path.starts_with("tags");
    is_of_provider || matches!(value, "true" | "false" | "0" | "/")
}

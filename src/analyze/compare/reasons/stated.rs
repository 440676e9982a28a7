//! Collects the reasons for one vertex's change that need no other vertex.
//!
//! The plan states some, as in `# aws_instance.web is tainted, so must be replaced`. Others follow
//! from the vertex's drift or from its action.
//!
//! A vertex is a node of Terraform's graph, such as a resource instance. A fact is one thing that
//! the log shows, such as an attribute's planned value. A reason's `subject` is the text that it
//! names: an attribute, an address or a flag.

use super::traced_change::MAX_EDITS;
use crate::model::redact::Safe;
use crate::model::{
    Action, Address, DESTROY, FactKind, FactRef, Facts, Path, Reason, ReasonKind, Value,
};

/// The reasons for the vertex's change, sorted with the most informative first. `MAX_EDITS` caps
/// how many reasons or attributes of one vertex are read.
pub(super) fn stated_reasons(
    facts: &Facts,
    vertex: &Address,
    action: Option<Action>,
) -> Vec<Reason> {
    let mut reasons: Vec<_> = facts
        .reasons(Some(vertex))
        .take(MAX_EDITS)
        .cloned()
        .collect();
    // An instance with a key, such as `a_b.c[0]`, also has the reasons of its block.
    if vertex.block() != vertex {
        let of_block = facts.reasons(Some(vertex.block()));
        reasons.extend(of_block.take(MAX_EDITS - reasons.len()).cloned());
    }
    if let Some(subject) = explaining_drift(facts, vertex, action) {
        reasons.push(Reason::new(ReasonKind::Drift, subject));
    }
    if let Some(reason) = implied_by_action(facts, vertex, action, &reasons) {
        reasons.push(reason);
    }
    reasons.sort();
    reasons.dedup();
    reasons
}

/// The drifted attribute that explains the change, or the vertex's address if it drifted as a
/// whole.
fn explaining_drift<'a>(
    facts: &'a Facts,
    vertex: &'a Address,
    action: Option<Action>,
) -> Option<&'a Safe> {
    let (whole, attributes): (Vec<_>, Vec<_>) = facts
        .of(vertex, FactKind::Drift)
        .chain(facts.of(vertex, FactKind::RefreshWarning))
        .filter_map(|(key, fact)| Some((key.path()?, fact)))
        .take(MAX_EDITS)
        .partition(|(path, _)| path.is_root());
    if attributes.is_empty() && !whole.is_empty() {
        return Some(vertex.identity());
    }
    // Drift explains a change only if the plan then reverts the drift. If there is no action, or
    // the log does not show what the plan sets, any drifted attribute is accepted. Few attributes
    // force a replacement, so that guess is not made for one.
    let may_be_any =
        !facts.has(vertex, FactKind::Attribute) && !action.is_some_and(Action::replaces);
    let (path, _) = attributes.into_iter().find(|(path, drift)| {
        action.is_none()
            || may_be_any
            || sets_attribute(facts, vertex, path)
            || restores_value(facts, vertex, *drift)
    })?;
    Some(path.text())
}

/// Whether the plan gives a known value to `path`, to a part of it, or to something that contains
/// it.
fn sets_attribute(facts: &Facts, vertex: &Address, path: &Path) -> bool {
    facts
        .of(vertex, FactKind::Attribute)
        .take(MAX_EDITS)
        .filter(|(_, fact)| fact.value() != Some(&Value::Unknown))
        .filter_map(|(key, _)| key.path())
        .any(|edited| edited.is_within(path) || path.is_within(edited))
}

/// Whether any edit restores the value from before the drift. The edit may be at any path, since a
/// provider can report drift under one attribute although the value is configured through another.
fn restores_value(facts: &Facts, vertex: &Address, drift: FactRef<'_>) -> bool {
    let Some(before) = drift.before() else {
        return false;
    };
    facts
        .of(vertex, FactKind::Attribute)
        .take(MAX_EDITS)
        .filter_map(|(_, edit)| edit.value())
        .any(|value| before.stands_in(value))
}

fn implied_by_action(
    facts: &Facts,
    vertex: &Address,
    action: Option<Action>,
    stated: &[Reason],
) -> Option<Reason> {
    // The reasons that belong to no vertex are the command's flags.
    let destroy_flag = facts
        .reasons(None)
        .find(|flag| flag.subject.as_str() == DESTROY);
    // A change upstream does not explain why an instance is deleted.
    let is_explained = stated
        .iter()
        .any(|reason| reason.kind != ReasonKind::Upstream);
    match action? {
        // A data source has an action only if its read is deferred until apply.
        Action::Read => Some(Reason::new(ReasonKind::Deferred, vertex.text())),
        Action::Delete if destroy_flag.is_some() => destroy_flag.cloned(),
        // With no flag or stated reason, a delete means that the instance was removed from the
        // configuration. But not every log shows flags. So this needs a log that is detailed enough
        // to show the dependencies, since such a log would have shown the flag too.
        Action::Delete | Action::Forget
            if !is_explained && facts.coverage.contains_key(&FactKind::DependsOn) =>
        {
            Some(Reason::new(ReasonKind::Removed, vertex.text()))
        }
        _ => None,
    }
}

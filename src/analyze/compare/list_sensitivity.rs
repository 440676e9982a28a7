//! Compares what is sensitive in a list whose elements two plans pair differently.
//!
//! A plan hides an ordinary value that it pairs with a sensitive one, and says that the sensitivity
//! changes. If an element with a sensitive part only moves, one plan may do that while the other
//! prints the value, or hides another. The values that leave and enter such a field then cannot be
//! compared one by one. Three things still can: which new values are sensitive, how their number
//! changes, and whether more values differ than are hidden.
//!
//! A field is a path without its indexes, such as `rule.pin` for `rule[2].pin`.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::net_edit::{Leaves, ValueEdit, may_be_equal};
use crate::model::{FactRef, Marker, Pair, Path, SensitivityChange, Value};

/// One plan's facts about the edits inside a list.
pub(super) type ListFacts<'a> = Vec<(&'a Path, FactRef<'a>)>;

/// A place where a plan hides an ordinary value.
struct HiddenValue<'a> {
    path: &'a str,
    /// `None` if no change of sensitivity is recorded, as when the plan hid the value beside a
    /// sensitive one, and this tool then paired it with an ordinary one.
    change: Option<SensitivityChange>,
}

/// The fields in which the two plans may hide different values. `has_indexes` says whether both
/// plans give each element's index.
pub(super) fn fields_hidden_differently(
    facts: &Pair<ListFacts<'_>>,
    has_indexes: bool,
) -> BTreeSet<String> {
    let hidden = facts.as_ref().map(hidden_by_field);
    let is_same = |good: &HiddenValue<'_>, bad: &HiddenValue<'_>| {
        let changes = good.change.zip(bad.change);
        good.path == bad.path && changes.is_some_and(|(good, bad)| good.agrees(bad))
    };
    let directions = |values: &[HiddenValue<'_>]| -> BTreeSet<_> {
        values
            .iter()
            .map(|it| it.change.map(|change| change.is_sensitive))
            .collect()
    };
    let is_alike = |field: &String| {
        let Some((good, bad)) = hidden.good.get(field).zip(hidden.bad.get(field)) else {
            return false;
        };
        if !has_indexes {
            return directions(good) == directions(bad);
        }
        good.len() == bad.len() && good.iter().zip(bad).all(|(good, bad)| is_same(good, bad))
    };
    let fields = hidden.good.keys().chain(hidden.bad.keys());
    fields.filter(|field| !is_alike(field)).cloned().collect()
}

fn hidden_by_field<'a>(facts: &ListFacts<'a>) -> BTreeMap<String, Vec<HiddenValue<'a>>> {
    let mut fields: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (path, fact) in facts {
        let change = sensitivity_change(path, *fact);
        let path = if change.is_some() {
            path.split_last().0
        } else if is_uncertain(*fact) {
            path.as_str()
        } else {
            continue;
        };
        let field = Path::borrowed(path).without_indexes();
        fields
            .entry(field)
            .or_default()
            .push(HiddenValue { path, change });
    }
    fields
}

/// Whether the old or the new value is hidden. A list of plain values counts if it hides both an
/// old and a new element. Its number of sensitive elements may then stay the same, so it has no
/// marker.
fn is_uncertain(fact: FactRef<'_>) -> bool {
    let values = [fact.before(), fact.value()];
    let has_uncertain = |list: &Option<&Value>| {
        list.and_then(Value::elements)
            .is_some_and(|it| it.contains(&Value::Uncertain))
    };
    values.contains(&Some(&Value::Uncertain)) || values.iter().all(has_uncertain)
}

fn sensitivity_change(path: &Path, fact: FactRef<'_>) -> Option<SensitivityChange> {
    if path.marker() != Some(Marker::Sensitivity) {
        return None;
    }
    SensitivityChange::of(fact.value()?)
}

/// The old and the new value of each fact. Where the sensitivity changes, both are stored as
/// sensitive. Here the ordinary one is `Uncertain`, since another plan may print it.
pub(super) fn value_edits<'a>(facts: &ListFacts<'a>) -> impl Iterator<Item = ValueEdit<'a>> {
    let changes: HashMap<&str, SensitivityChange> = facts
        .iter()
        .filter_map(|(path, fact)| Some((path.split_last().0, sensitivity_change(path, *fact)?)))
        .collect();
    facts.iter().map(move |(path, fact)| {
        let mut edit = ValueEdit::of(path, *fact);
        match changes.get(path.as_str()) {
            _ if !edit.new.is_some_and(Value::is_sensitive) => {}
            Some(change) if change.is_sensitive => edit.old = Some(&Value::Uncertain),
            Some(_) => edit.new = Some(&Value::Uncertain),
            None => {}
        }
        edit
    })
}

/// How many more sensitive values `field` has after the edit than before it. Elements of lists are
/// not counted, because a hidden value may itself be a list that holds some.
pub(super) fn growth(facts: &ListFacts<'_>, field: &str) -> isize {
    let count = |value: Option<&Value>| isize::from(value.is_some_and(Value::is_sensitive));
    value_edits(facts)
        .filter(|edit| is_value_of(edit.path, field))
        .map(|edit| count(edit.new) - count(edit.old))
        .sum()
}

/// Whether more visible values of `field` differ than the plans hide, and so could explain.
///
/// Two plans that make one edit have the same values leave and enter. So one plan's new values with
/// the other's old ones must equal its old values with the other's new ones.
pub(super) fn has_unexplained_values(facts: &Pair<ListFacts<'_>>, field: &str) -> bool {
    let mut known = [Leaves::default(), Leaves::default()];
    let mut hidden = [0, 0];
    for (side, facts) in facts.as_ref().both().into_iter().enumerate() {
        for edit in value_edits(facts).filter(|edit| is_value_of(edit.path, field)) {
            for (half, value) in [(side, edit.new), (1 - side, edit.old)] {
                match value {
                    Some(Value::Uncertain) => hidden[half] += 1,
                    // A hidden value may be a whole list.
                    Some(value) if !value.is_open() && value.elements().is_none() => {
                        known[half].add(edit.path, value);
                    }
                    _ => {}
                }
            }
        }
    }
    [0, 1]
        .into_iter()
        .any(|half| known[half].without(&known[1 - half], may_be_equal).count() > hidden[1 - half])
}

/// Whether `path` is a whole value of `field`, and not an element of one.
fn is_value_of(path: &Path, field: &str) -> bool {
    let is_former = path
        .parent()
        .is_some_and(|parent| path.is_in_former(&parent) && !parent.is_element());
    (is_former || !path.is_element()) && path.without_indexes() == field
}

/// Whether the new value at `path` is sensitive. `values` are one plan's new values, with their
/// markers. `None` if that plan does not show it.
pub(super) fn is_sensitive_at(values: &HashMap<&Path, &Value>, path: &Path) -> Option<bool> {
    let value = values.get(path)?;
    if !value.is_sensitive() {
        // A plan's JSON from before 0.15.2 marks nothing, so all its values are redacted.
        let is_visible = !value.is_empty() && !value.is_open() && !value.is_secret();
        return is_visible.then_some(false);
    }
    let marker = values.get(&path.with_marker(Marker::Sensitivity));
    let change = marker.and_then(|value| SensitivityChange::of(value));
    Some(change.is_none_or(|change| change.is_sensitive))
}

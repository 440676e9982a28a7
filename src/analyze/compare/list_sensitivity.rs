//! Compares what is sensitive in a list whose elements two plans pair differently.
//!
//! A plan hides an ordinary value that it pairs with a sensitive one, and says that the sensitivity
//! changes. If an element with a sensitive part only moves, one plan may do that while the other
//! prints the value, or hides another. The values that leave and enter such a field then cannot be
//! compared. Two things still can: which new values are sensitive, and how their number changes.
//!
//! A field is a path without its indexes, such as `rule.pin` for `rule[2].pin`.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::net_edit::ValueEdit;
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

/// Whether the old or the new value is hidden. A list of plain values counts if it hides both an old
/// and a new element. Its number of sensitive elements may then stay the same, so it has no marker.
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
    let is_counted = |path: &str| {
        let path = Path::borrowed(path);
        !path.is_element() && path.without_indexes() == field
    };
    let count = |value: Option<&Value>| isize::from(value.is_some_and(Value::is_sensitive));
    value_edits(facts)
        .filter(|edit| is_counted(edit.path.as_str()))
        .map(|edit| count(edit.new) - count(edit.old))
        .sum()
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

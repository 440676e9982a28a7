//! Compares the values that two plans put at the same path inside an edited list.
//!
//! Two plans can pair a list's old and new elements differently. But if both say where the elements
//! end up, then what they show at one path of the new list has to agree.

use foldhash::HashMap;

use super::list_sensitivity::is_sensitive_at;
use super::net_edit::may_be_equal;
use crate::model::{FactKind, FactTable, KeyRef, ListEdit, Pair, Path, Value};

/// One plan's new and kept values in a list, by path.
type PlacedValues<'a> = HashMap<&'a Path, &'a Value>;

/// Whether both sides know where the list's elements end up, and have different values at the same
/// path. `key` has the list's vertex and kind of fact.
pub(super) fn differ_in_place(tables: Pair<&FactTable>, key: KeyRef<'_>, list: &Path) -> bool {
    if !matches!(key.fact_kind, FactKind::Attribute | FactKind::Context) {
        return false;
    }
    let values = tables.map(|table| placed_values(table, key, list));
    let Pair { good, bad } = &values;
    if lacks_indexes(good) || lacks_indexes(bad) {
        return false;
    }
    let differs_at = |path: &&Path| {
        differs_in_sensitivity(values.as_ref(), path) || is_removed_by_one(values.as_ref(), path)
    };
    if good.keys().any(differs_at)
        || shows_part_of_secret(good, bad)
        || shows_part_of_secret(bad, good)
    {
        return true;
    }
    let Pair { good, bad } = &values.map(with_content);
    let differs = |(path, value): (&&Path, &&Value)| {
        bad.get(path)
            .is_some_and(|other| visibly_differ(value, other))
    };
    good.iter().any(differs) || has_parts_of(good, bad) || has_parts_of(bad, good)
}

fn placed_values<'a>(table: &'a FactTable, key: KeyRef<'_>, list: &Path) -> PlacedValues<'a> {
    [FactKind::Attribute, FactKind::Context]
        .into_iter()
        .flat_map(|fact_kind| table.within(key.vertex, fact_kind, list))
        .filter_map(|(path, fact)| Some((path, fact.value()?)))
        .collect()
}

/// Whether the plan's text does not say where some elements end up.
fn lacks_indexes(values: &PlacedValues<'_>) -> bool {
    let mut marks = values
        .iter()
        .filter(|(path, _)| path.unplaced_list().is_some());
    marks.any(|(_, mark)| **mark != Value::PAIRED_BY_RELEASE)
}

fn differs_in_sensitivity(values: Pair<&PlacedValues<'_>>, path: &Path) -> bool {
    let sensitive = values.map(|values| is_sensitive_at(values, path));
    sensitive
        .good
        .zip(sensitive.bad)
        .is_some_and(|(good, bad)| good != bad)
}

/// Whether one side has a null at `path`, and the other a value that every form of a plan shows.
fn is_removed_by_one(values: Pair<&PlacedValues<'_>>, path: &Path) -> bool {
    let found = values.map(|values| values.get(path).copied()).both();
    found.contains(&Some(&Value::Null))
        && found
            .into_iter()
            .flatten()
            .any(|it| is_always_shown(path, it))
}

/// Whether `own` shows a value at or inside a path that is sensitive in `other`.
fn shows_part_of_secret(own: &PlacedValues<'_>, other: &PlacedValues<'_>) -> bool {
    let is_secret = |outer: Path| is_sensitive_at(other, &outer) == Some(true);
    own.keys().any(|path| {
        path.marker().is_none()
            && is_sensitive_at(own, path) == Some(false)
            && path.ancestors().any(is_secret)
    })
}

/// Keeps the plain values and the non-empty lists, which can be compared by their content.
fn with_content(mut values: PlacedValues<'_>) -> PlacedValues<'_> {
    values.retain(|path, value| {
        let is_filled_list = value.elements().is_some() && !value.is_empty();
        path.marker().is_none() && (is_plain(value) || is_filled_list)
    });
    values
}

/// Whether `own` has a value inside a path at which `other` has a scalar: `a.b = 1` against
/// `a = "x"`.
fn has_parts_of(own: &PlacedValues<'_>, other: &PlacedValues<'_>) -> bool {
    own.keys().any(|path| {
        let mut outer = path.ancestors().filter(|outer| outer != *path);
        outer.any(|outer| match other.get(&outer) {
            // The elements of a list of scalars have no parts either.
            Some(Value::List(items)) => {
                let is_scalar = |item: &Value| *item == Value::Null || is_visible_scalar(item);
                items.iter().all(is_scalar) && path.parent() != Some(outer)
            }
            value => value.is_some_and(|value| is_visible_scalar(value)),
        })
    })
}

fn is_visible_scalar(value: &Value) -> bool {
    is_plain(value) && !value.is_open() && !value.is_secret()
}

/// Whether a value is a non-empty string, a number or a boolean. Text and JSON both print those.
pub(super) fn is_plain(value: &Value) -> bool {
    (value.text().is_some() && !value.is_empty()) || matches!(value, Value::Bool(_))
}

/// Whether every form of a plan shows `value` at `path`, unless it hides it as unchanged. In a
/// block, an empty value may be left out.
pub(super) fn is_always_shown(path: &Path, value: &Value) -> bool {
    let is_shown = if value.is_empty() {
        *value != Value::Null && !path.may_be_in_block()
    } else {
        is_plain(value)
            || value
                .elements()
                .is_some_and(|list| list.iter().any(is_plain))
    };
    path.marker().is_none() && is_shown
}

/// Whether both values are plain, and cannot be the same.
pub(super) fn visibly_differ_as_plain(left: &Value, right: &Value) -> bool {
    is_plain(left) && is_plain(right) && !may_be_equal(left, right)
}

/// Whether two values differ in a part that both show.
fn visibly_differ(left: &Value, right: &Value) -> bool {
    let Some((left, right)) = ListEdit::new(None, left).zip(ListEdit::new(None, right)) else {
        return !may_be_equal(left, right);
    };
    if !left.has_positions() || !right.has_positions() {
        return false;
    }
    let right_elements = right.printed_elements();
    let differs = |(index, left)| {
        right_elements
            .get(&index)
            .is_some_and(|right| visibly_differ_as_plain(left, right))
    };
    left.lengths() != right.lengths() || left.printed_elements().into_iter().any(differs)
}

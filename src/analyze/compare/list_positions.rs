//! Checks the lengths and positions in a list whose elements two plans pair differently.
//!
//! The net effects of two edits can agree although the lists end up in different orders. What a
//! plan's text hides as unchanged must also stay in its place in the other plan, which that plan's
//! `ElementNumbers` show.
//!
//! A list may mix plain values with objects or lists. If the text hides all the nested elements,
//! the edit reads as that of a list of plain values. It is then one fact, where the JSON has some
//! for each element.

use foldhash::{HashMap, HashSet};

use super::list_sensitivity::is_sensitive_at;
use super::net_edit::may_be_equal;
use crate::model::{
    ElementNumbers, FactKind, FactRef, FactTable, KeyRef, ListEdit, Marker, Pair, Path, Side,
    Subject, Value,
};

/// Whether the two edits cannot give the same `list`. `key` has its vertex and kind of fact.
pub(super) fn contradict(tables: Pair<&FactTable>, key: KeyRef<'_>, list: &Path) -> bool {
    if differ_in_place(tables, key, list) {
        return true;
    }
    // Context is checked along with the edits that it surrounds.
    if key.fact_kind.is_context() {
        return false;
    }
    let edits = tables.map(|table| EditedList { table, key, list });
    let numbers = edits.as_ref().map(EditedList::numbers);
    Side::BOTH.into_iter().any(|side| {
        let own = edits.as_ref().get(side);
        let other = edits.as_ref().get(side.other());
        let other_numbers = numbers.as_ref().get(side.other()).as_ref();
        if other_numbers.is_some_and(|numbers| own.has_value_missing_from(other, numbers)) {
            return true;
        }
        if let Some(edit) = own.as_plain_values() {
            return other.has_other_element(edit) || other_numbers.is_some_and(|it| !edit.fits(it));
        }
        let both = numbers.as_ref().get(side).as_ref().zip(other_numbers);
        both.is_some_and(|(own, other)| !own.fits(other))
    })
}

/// Whether both sides know where the list's elements end up, and have different values at the same
/// path.
fn differ_in_place(tables: Pair<&FactTable>, key: KeyRef<'_>, list: &Path) -> bool {
    let fact_kinds: &[FactKind] = match key.fact_kind {
        FactKind::Attribute | FactKind::Context => &[FactKind::Attribute, FactKind::Context],
        _ => return false,
    };
    let facts = tables.map(|table| {
        let within = fact_kinds
            .iter()
            .flat_map(|fact_kind| table.within(key.vertex, *fact_kind, list));
        within
            .filter_map(|(path, fact)| Some((path, fact.value()?)))
            .collect::<HashMap<_, _>>()
    });
    let mut marks = facts
        .good
        .iter()
        .chain(&facts.bad)
        .filter(|(path, _)| path.unplaced_list().is_some());
    // Without its indexes, a side does not know where the elements end up.
    if marks.any(|(_, mark)| **mark != Value::PAIRED_BY_RELEASE) {
        return false;
    }
    let differs_in_sensitivity = |path: &Path| {
        let sensitive = facts.as_ref().map(|values| is_sensitive_at(values, path));
        sensitive
            .good
            .zip(sensitive.bad)
            .is_some_and(|(good, bad)| good != bad)
    };
    let shows_part_of_secret = |side: Side| {
        let own = facts.as_ref().get(side);
        let other = facts.as_ref().get(side.other());
        let is_secret = |outer: Path| is_sensitive_at(other, &outer) == Some(true);
        own.keys().any(|path| {
            path.marker().is_none()
                && is_sensitive_at(own, path) == Some(false)
                && path.ancestors().any(is_secret)
        })
    };
    let is_removed_by_one = |path: &Path| {
        let values = facts.as_ref().map(|values| values.get(path).copied());
        values.both().contains(&Some(&Value::Null))
            && values
                .both()
                .into_iter()
                .flatten()
                .any(|value| is_always_shown(path, value))
    };
    if facts
        .good
        .keys()
        .any(|path| differs_in_sensitivity(path) || is_removed_by_one(path))
        || Side::BOTH.into_iter().any(shows_part_of_secret)
    {
        return true;
    }
    // Keep only plain values and non-empty lists, which can be compared by their content.
    let shown = facts.map(|mut facts| {
        facts.retain(|path, value| {
            let is_filled_list = value.elements().is_some() && !value.is_empty();
            path.marker().is_none() && (is_plain(value) || is_filled_list)
        });
        facts
    });
    // Whether `own` has a value inside a path at which `other` has a scalar: `a.b = 1` against `a =
    // "x"`.
    let has_parts_of = |own: &HashMap<&Path, &Value>, other: &HashMap<&Path, &Value>| {
        let is_visible_scalar =
            |value: &&Value| is_plain(value) && !value.is_open() && !value.is_secret();
        own.keys().any(|path| {
            let mut outer = path.ancestors().filter(|outer| outer != *path);
            outer.any(|outer| match other.get(&outer) {
                // The elements of a list of scalars have no parts either.
                Some(Value::List(items)) => {
                    items
                        .iter()
                        .all(|item| *item == Value::Null || is_visible_scalar(&item))
                        && path.parent() != Some(outer)
                }
                value => value.is_some_and(is_visible_scalar),
            })
        })
    };
    let differs = |(path, good): (&&Path, &&Value)| {
        shown
            .bad
            .get(path)
            .is_some_and(|bad| visibly_differ(good, bad))
    };
    shown.good.iter().any(differs)
        || has_parts_of(&shown.good, &shown.bad)
        || has_parts_of(&shown.bad, &shown.good)
}

/// Whether a value is a non-empty string, a number or a boolean. Text and JSON both print those.
fn is_plain(value: &Value) -> bool {
    (value.text().is_some() && !value.is_empty()) || matches!(value, Value::Bool(_))
}

/// Whether every form of a plan shows `value` at `path`, unless it hides it as unchanged. In a
/// block, an empty value may be left out.
fn is_always_shown(path: &Path, value: &Value) -> bool {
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
fn visibly_differ_as_plain(left: &Value, right: &Value) -> bool {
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

/// One plan's facts about a list.
struct EditedList<'a> {
    table: &'a FactTable,
    key: KeyRef<'a>,
    list: &'a Path,
}

impl<'a> EditedList<'a> {
    fn fact(&self, fact_kind: FactKind, path: Path) -> Option<FactRef<'a>> {
        let subject = &Subject::Path(path);
        self.table.get(KeyRef {
            fact_kind,
            subject,
            ..self.key
        })
    }

    fn numbers(&self) -> Option<ElementNumbers> {
        let fact = self.fact(
            self.key.fact_kind.context(),
            self.list.with_marker(Marker::Elements),
        )?;
        ElementNumbers::parse(&fact.value()?.text()?.shown)
    }

    /// The edit, if it is of plain values and shows their positions.
    fn as_plain_values(&self) -> Option<ListEdit<'a>> {
        let fact = self.fact(self.key.fact_kind, self.list.clone())?;
        ListEdit::new(Some(fact.before()?), fact.value()?).filter(|edit| edit.has_positions())
    }

    /// Whether this plan has a value in an element that `other` shows in full, and without
    /// that value. `numbers` are those of `other`.
    fn has_value_missing_from(&self, other: &EditedList<'_>, numbers: &ElementNumbers) -> bool {
        numbers.wholly_shown().any(|index| {
            let shown: HashSet<&Path> = other.in_element(index).map(|(path, _)| path).collect();
            // `other` may show `a.ports[0]` as part of `a.ports`, which is one fact if it is
            // sensitive or a list of plain values. It may likewise show `a.ports` as its numbered
            // elements.
            let is_shown = |path: &Path| {
                path.ancestors().any(|outer| shown.contains(&outer))
                    || !other.within(path).is_empty()
            };
            self.in_element(index).any(|(path, fact)| {
                fact.value()
                    .is_some_and(|value| is_always_shown(path, value))
                    && !is_shown(path)
            })
        })
    }

    fn in_element(&self, index: usize) -> impl Iterator<Item = (&'a Path, FactRef<'a>)> {
        self.within(&self.list.element(index)).into_iter()
    }

    fn within(&self, path: &Path) -> Vec<(&'a Path, FactRef<'a>)> {
        let within = |fact_kind| self.table.within(self.key.vertex, fact_kind, path);
        self.fact_kinds().into_iter().flat_map(within).collect()
    }

    /// The kinds of the list's edits and of its unchanged elements.
    fn fact_kinds(&self) -> [FactKind; 2] {
        [self.key.fact_kind, self.key.fact_kind.context()]
    }

    /// Whether the new list has another value, or none, where `edit` prints an element.
    fn has_other_element(&self, edit: ListEdit<'_>) -> bool {
        edit.printed_elements().into_iter().any(|(index, printed)| {
            let element = |fact_kind| {
                self.fact(fact_kind, self.list.element(index as usize))?
                    .value()
            };
            self.fact_kinds()
                .into_iter()
                .find_map(element)
                .is_some_and(|value| {
                    let is_removed =
                        *value == Value::Null && !matches!(printed, Value::Null | Value::Uncertain);
                    let is_hidden_by_one =
                        printed.is_sensitive() && is_plain(value) && !value.is_secret();
                    is_removed || is_hidden_by_one || visibly_differ_as_plain(printed, value)
                })
        })
    }
}

//! Checks the lengths and positions in a list whose elements two plans pair differently.
//!
//! The net effects of two edits can agree although the lists end up in different orders. What a
//! plan's text hides as unchanged must also stay in its place in the other plan, which that plan's
//! `ElementNumbers` show.
//!
//! A list may mix plain values with objects or lists. If the text hides all the nested elements,
//! the edit reads as that of a list of plain values. It is then one fact, where the JSON has some
//! for each element.

use foldhash::HashSet;

use super::placed_values::{differ_in_place, is_always_shown, is_plain, visibly_differ_as_plain};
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

//! Compares edits to a list that mixes plain values with objects or lists.
//!
//! A plan's text may hide all the nested elements as unchanged. The edit then reads as that of a
//! list of plain values, which is one fact. The JSON has a fact for each element instead, and its
//! `ElementNumbers`, which say what stays where.

use super::lists::{is_plain, visibly_differ_as_plain};
use crate::model::{
    ElementNumbers, FactKind, FactRef, FactTable, KeyRef, ListEdit, Marker, Pair, Path, Side,
    Subject, Value,
};

/// Whether one side has `list` as plain values, and the other side's elements contradict that edit.
/// `key` gives the list's vertex and kind of fact.
pub(super) fn contradict(tables: Pair<&FactTable>, key: KeyRef<'_>, list: &Path) -> bool {
    Side::BOTH.into_iter().any(|text| {
        let at = |side: Side, fact_kind: FactKind, path: Path| {
            let subject = &Subject::Path(path);
            tables.get(side).get(KeyRef {
                fact_kind,
                subject,
                ..key
            })
        };
        let json = text.other();
        let context = key.fact_kind.context();
        let edit = at(text, key.fact_kind, list.clone())
            .filter(|fact| fact.before().is_some())
            .and_then(|fact| ListEdit::new(fact.before(), fact.value()?));
        let Some(edit) = edit.filter(|edit| edit.has_positions()) else {
            return false;
        };
        let has_other_element = edit.printed_elements().into_iter().any(|(index, printed)| {
            let path = list.element(index as usize);
            let element = at(json, key.fact_kind, path.clone()).or_else(|| at(json, context, path));
            element.and_then(FactRef::value).is_some_and(|value| {
                let is_removed = *value == Value::Null && is_plain(printed);
                is_removed || visibly_differ_as_plain(printed, value)
            })
        });
        let numbers = at(json, context, list.with_marker(Marker::Elements))
            .and_then(|fact| ElementNumbers::parse(&fact.value()?.text()?.shown));
        has_other_element || numbers.is_some_and(|numbers| !edit.fits(&numbers))
    })
}

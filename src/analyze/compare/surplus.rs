//! Compares the net effects of two edits to a list: the values that leave it, and those that enter.
//!
//! A side's surplus is the part of its net effect that the other side lacks. Two plans with no
//! surplus make the same edit, as far as their values show, however they pair the elements.
//!
//! A marker is a pseudo-attribute that describes a value, such as a change in its sensitivity. A
//! value is open if anything may be behind it, as with `(known after apply)`.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::comparability::precision;
use super::list_sensitivity::{
    ListFacts, fields_hidden_differently, growth, has_unexplained_values, value_edits,
};
use super::net_edit::{ElementEdit, Leaves, may_be_equal};
use super::values::is_reprinted;
use crate::model::{
    Command, FactRef, FactTable, KeyRef, Marker, Pair, Path, Precision, SensitivityChange, Subject,
    Value,
};

/// Each side's surplus in `list`. `key` gives the list's vertex and kind of fact. `None` if the
/// edits differ in values that they hide.
pub(super) fn surplus<'a>(
    pair: Pair<&Command>,
    tables: Pair<&'a FactTable>,
    key: KeyRef<'_>,
    list: &Path,
) -> Option<Pair<ElementEdit<'a>>> {
    let facts = tables.map(|table| table.within(key.vertex, key.fact_kind, list));
    let all_facts = || facts.good.iter().chain(&facts.bad);
    let is_plain_on_one_side = all_facts().any(|(path, _)| *path == list);
    let has_indexes = all_facts().all(|(path, _)| path.is_in_element_of(list));
    let hidden_fields = fields_hidden_differently(&facts, has_indexes);
    if differ_in_hidden_field(&facts, &hidden_fields) {
        return None;
    }
    let confirmed = confirmed_moves(&facts, tables, key);
    let edits = comparable_edits(&facts, &hidden_fields)
        .zip(confirmed)
        .map(|(edit, confirmed)| edit.without_moves_of(&confirmed));

    // A greater precision is a looser one, so this never compares types.
    let precision = precision(pair, key.fact_kind).max(Precision::Untyped);
    let agrees = |left: &Value, right: &Value| {
        // A list of plain values says whether any of its values changes along with a sensitivity,
        // and a numbered element whether its own does. Only the directions can then be compared.
        left.agrees(right, precision)
            || is_reprinted(left, right, precision)
            || (is_plain_on_one_side && is_same_direction(left, right))
    };
    let rest = unshared(&net_effects(&edits), agrees);
    let do_both_edit_secrets = edits.as_ref().both().iter().all(|edit| edit.has_secret());
    Some(without_possible_moves(&rest, &facts, do_both_edit_secrets))
}

/// Whether the edits differ in one of the `fields` that only one side hides.
fn differ_in_hidden_field(facts: &Pair<ListFacts<'_>>, fields: &BTreeSet<String>) -> bool {
    fields.iter().any(|field| {
        // What lies inside a hidden value is not known at all.
        let is_inside = |outer: &String| {
            outer != field && Path::borrowed(field).is_within(&Path::borrowed(outer))
        };
        !fields.iter().any(is_inside)
            && (growth(&facts.good, field) != growth(&facts.bad, field)
                || has_unexplained_values(facts, field))
    })
}

/// Each side's new values that the other side shows to have only moved, by keeping them there.
fn confirmed_moves<'a>(
    facts: &Pair<ListFacts<'a>>,
    tables: Pair<&FactTable>,
    key: KeyRef<'_>,
) -> Pair<Leaves<'a>> {
    let with_other_table = facts.as_ref().zip(tables.swapped());
    let kept = with_other_table.map(|(facts, other)| kept_by_other(facts, other, key));
    // A value that each side adds where the other keeps it is repeated, and has not moved.
    let sides = kept.as_ref().zip(kept.as_ref().swapped());
    sides.map(|(own, other)| own.without(other, may_be_equal))
}

/// Each side's `rest` of an edit, without the masked and hidden values that may only have moved.
fn without_possible_moves<'a>(
    rest: &Pair<ElementEdit<'a>>,
    facts: &Pair<ListFacts<'_>>,
    do_both_edit_secrets: bool,
) -> Pair<ElementEdit<'a>> {
    // An old value that is also a new one is left unmasked in a list of plain values, but not in a
    // numbered element.
    let new_values: HashSet<_> = facts
        .good
        .iter()
        .chain(&facts.bad)
        .filter_map(|(_, fact)| fact.value())
        .flat_map(Value::elements_or_itself)
        .collect();
    let is_masked_on_one_side = |left: &Value, right: &Value| {
        let is_moved = new_values.contains(left) || new_values.contains(right);
        is_moved && (left.is_generated() || right.is_generated()) && may_be_equal(left, right)
    };
    // `Uncertain` is a value that the log does not pin down, so it may be any value that only moves
    // within the list. An old and a new sensitive value may also be one value that moves, if both
    // sides edit sensitive values, or if neither puts one in the place of another.
    let mut edits = value_edits(&facts.good).chain(value_edits(&facts.bad));
    let replaces_sensitive = edits.any(|edit| {
        edit.old.is_some_and(Value::is_sensitive) && edit.new.is_some_and(Value::is_sensitive)
    });
    let may_move_sensitive = do_both_edit_secrets || !replaces_sensitive;
    let may_move = |left: &Value, right: &Value| {
        [left, right].contains(&&Value::Uncertain)
            || (may_move_sensitive && left.is_sensitive() && right.is_sensitive())
    };
    let sides = rest.as_ref().zip(rest.as_ref().swapped());
    sides.map(|(own, other)| {
        let old = own.old.without(&other.old, is_masked_on_one_side);
        let new = own.new.clone();
        ElementEdit { old, new }.without_moves(may_move)
    })
}

/// The new values that the `other` plan keeps unchanged, in the same place.
fn kept_by_other<'a>(facts: &ListFacts<'a>, other: &FactTable, key: KeyRef<'_>) -> Leaves<'a> {
    let mut kept = Leaves::default();
    if key.fact_kind.is_context() {
        return kept;
    }
    for (path, fact) in facts {
        let subject = &Subject::Path((*path).clone());
        let context = other.get(KeyRef {
            fact_kind: key.fact_kind.context(),
            subject,
            ..key
        });
        if let Some((new, unchanged)) = fact.value().zip(context.and_then(FactRef::value))
            && may_be_equal(new, unchanged)
        {
            kept.add(path, new);
        }
    }
    kept
}

/// Each side's old and new values, without those that depend on how the elements are paired.
fn comparable_edits<'a>(
    facts: &Pair<ListFacts<'a>>,
    hidden_fields: &BTreeSet<String>,
) -> Pair<ElementEdit<'a>> {
    let is_comparable = |path: &Path| {
        let field = match path.marker() {
            // The pairing decides which values become null or JSON, and which secrets move. Element
            // numbers are not values.
            Some(Marker::Nulled | Marker::Encoding | Marker::HiddenChanges | Marker::Elements) => {
                return false;
            }
            Some(Marker::Sensitivity) => Path::borrowed(path.split_last().0).without_indexes(),
            _ => path.without_indexes(),
        };
        let is_within = |hidden: &String| Path::borrowed(&field).is_within(&Path::borrowed(hidden));
        !hidden_fields.iter().any(is_within)
    };
    let new_values: HashMap<&Path, &Value> = facts
        .good
        .iter()
        .filter_map(|(path, fact)| Some((*path, fact.value()?)))
        .collect();
    let is_set_by_both = |(path, fact): &&(&Path, FactRef<'_>)| {
        let both = new_values.get(path).zip(fact.value());
        both.is_some_and(|(good, bad)| !good.is_open() && !bad.is_open() && may_be_equal(good, bad))
    };
    // A value that both sides put in one place is no surplus, and must not seem to have moved.
    let shared: HashSet<&Path> = facts
        .bad
        .iter()
        .filter(is_set_by_both)
        .map(|(path, _)| *path)
        .collect();
    facts.as_ref().map(|facts| {
        let edits = value_edits(facts).filter(|edit| is_comparable(edit.path));
        ElementEdit::of(edits.map(|mut edit| {
            edit.new.take_if(|_| shared.contains(edit.path));
            edit
        }))
    })
}

/// Each side's net effect, without the new values that both sides have.
///
/// Those are taken out first, because an old value in which noise is masked (`web-‹id›`) fits
/// several new values. It could cancel the wrong one, which would then seem only to have moved.
fn net_effects<'a>(edits: &Pair<ElementEdit<'a>>) -> Pair<ElementEdit<'a>> {
    let is_shared = |left: &Value, right: &Value| {
        let fits_any = |value: &Value| value.is_open() || value.is_secret();
        !fits_any(left)
            && !fits_any(right)
            && (left.agrees(right, Precision::Typed) || is_reprinted(left, right, Precision::Typed))
    };
    let no_loose_match = |_: &Value, _: &Value| false;
    let rest = unshared(edits, no_loose_match);
    let sides = rest.as_ref().zip(rest.as_ref().swapped());
    sides.map(|(own, other)| {
        let old = own.old.clone();
        let new = own.new.without(&other.new, is_shared);
        ElementEdit { old, new }.net()
    })
}

/// Each side's edit, without the old and new values that both sides have. Identical values always
/// cancel, and `matches` says which others do.
fn unshared<'a>(
    edits: &Pair<ElementEdit<'a>>,
    matches: impl Fn(&Value, &Value) -> bool,
) -> Pair<ElementEdit<'a>> {
    let sides = edits.as_ref().zip(edits.as_ref().swapped());
    sides.map(|(own, other)| ElementEdit {
        old: own.old.without(&other.old, &matches),
        new: own.new.without(&other.new, &matches),
    })
}

/// Whether two values are markers that both say `now sensitive`, or both `no longer sensitive`.
fn is_same_direction(left: &Value, right: &Value) -> bool {
    let changes = SensitivityChange::of(left).zip(SensitivityChange::of(right));
    changes.is_some_and(|(left, right)| left.is_sensitive == right.is_sensitive)
}

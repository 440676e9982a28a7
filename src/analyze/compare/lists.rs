//! Compares edits to a list of objects where the two logs number its elements differently.
//!
//! A plan's JSON gives every element its index. Its text does not say where an edited block is
//! among the hidden ones, so the same edit is `rule[2].port` in one and `rule.port` in the other.
//! What both still show is the net effect: the values that leave the list, and those that enter it.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::comparability::{is_across_forms, may_print_differently, precision};
use super::facts::Difference;
use super::net_edit::{ElementEdit, may_be_equal};
use super::values::is_reprinted;
use crate::model::{
    Address, Command, FactKind, FactRef, FactTable, KeyRef, Marker, Pair, Path, Precision, Side,
    Subject, Value,
};

/// Drops the differences that are only in how the elements of a list are numbered.
pub(super) fn without_renumbered<'a>(
    pair: Pair<&Command>,
    tables: Pair<&'a FactTable>,
    mut differences: Vec<Difference<'a>>,
) -> Vec<Difference<'a>> {
    let mut numbering = Numbering {
        pair,
        tables,
        known: HashMap::default(),
    };
    if !numbering.can_differ() {
        return differences;
    }
    let mut lists: HashMap<_, Vec<usize>> = HashMap::default();
    for (index, difference) in differences.iter().enumerate() {
        let key = difference.key;
        if let Some(list) = numbering.list_around(key) {
            lists
                .entry((key.vertex, key.fact_kind, list))
                .or_default()
                .push(index);
        }
    }
    let mut is_kept = vec![true; differences.len()];
    for ((.., list), indexes) in lists {
        let key = differences[indexes[0]].key;
        if is_edited_by_one(tables, key, &list) || differ_in_place(tables, key, &list) {
            continue;
        }
        let surplus = surplus(pair, tables, key, &list);
        let is_informative = |index: &usize| shows_surplus(&differences[*index], &surplus);
        // The net effects can differ without any one of these differences showing it, when the
        // other side also removes the value elsewhere. In that case keep them all.
        let has_surplus = surplus
            .as_ref()
            .both()
            .iter()
            .any(|edit| edit.old.count() + edit.new.count() > 0);
        if key.fact_kind.is_context() || !has_surplus || indexes.iter().any(is_informative) {
            for index in &indexes {
                is_kept[*index] = is_informative(index);
            }
        }
    }
    let mut is_kept = is_kept.into_iter();
    differences.retain(|_| is_kept.next() == Some(true));
    pair_by_name(differences, &mut numbering)
}

fn shows_surplus(difference: &Difference<'_>, surplus: &Pair<ElementEdit<'_>>) -> bool {
    Side::BOTH.into_iter().any(|side| {
        let ElementEdit { old, new } = surplus.as_ref().get(side);
        difference
            .key
            .path()
            .zip(difference.facts.get(side))
            .is_some_and(|(path, fact)| {
                fact.value().is_some_and(|value| new.holds(path, value))
                    || fact.before().is_some_and(|value| old.holds(path, value))
            })
    })
}

/// Whether one side sets a value in a list that the other leaves alone. That is a difference even if
/// the value only moves, and so has no net effect.
fn is_edited_by_one(tables: Pair<&FactTable>, key: KeyRef<'_>, list: &Path) -> bool {
    let facts = tables.map(|table| table.within(key.vertex, key.fact_kind, list));
    let mut all = facts.good.iter().chain(&facts.bad);
    key.fact_kind == FactKind::Attribute
        && (facts.good.is_empty() || facts.bad.is_empty())
        && all.any(|(path, fact)| path.marker().is_none() && fact.value().is_some_and(is_plain))
}

/// Whether both sides know where the list's elements end up, and have different values in one place.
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
    if marks.any(|(_, mark)| **mark != Value::PAIRED_BY_RELEASE) {
        return false;
    }
    // A null may be a removal, which has the index of the old list.
    let shown = facts.map(|mut facts| {
        facts.retain(|path, value| {
            path.marker().is_none()
                && (is_plain(value) || value.elements().is_some() && !value.is_empty())
        });
        facts
    });
    // One side has a plain value where the other has one with parts.
    let has_parts_of = |own: &HashMap<&Path, &Value>, other: &HashMap<&Path, &Value>| {
        let is_opaque = |value: &&Value| is_plain(value) && !value.is_open() && !value.is_secret();
        own.keys().any(|path| {
            let mut outer = path.ancestors().filter(|outer| outer != *path);
            outer.any(|outer| other.get(&outer).is_some_and(is_opaque))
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

/// Whether a value is a string, number or boolean that every source format prints.
fn is_plain(value: &Value) -> bool {
    value.text().is_some() && !value.is_empty() || matches!(value, Value::Bool(_))
}

/// Whether two values differ in a part that both show.
fn visibly_differ(left: &Value, right: &Value) -> bool {
    let Some((left, right)) = left.elements().zip(right.elements()) else {
        return !may_be_equal(left, right);
    };
    let is_unprinted = |value: &Value| matches!(value, Value::Unprinted { .. });
    let differs = |(left, right): (&Value, &Value)| {
        is_plain(left) && is_plain(right) && !may_be_equal(left, right)
    };
    !left.iter().chain(right).any(is_unprinted)
        && (left.len() != right.len() || left.iter().zip(right).any(differs))
}

/// For each side, the part of its net effect on the list that the other side's lacks.
fn surplus<'a>(
    pair: Pair<&Command>,
    tables: Pair<&'a FactTable>,
    key: KeyRef<'_>,
    list: &Path,
) -> Pair<ElementEdit<'a>> {
    let facts = tables.map(|table| table.within(key.vertex, key.fact_kind, list));
    let hidden_fields = facts.as_ref().map(|facts| paired_with_secrets(facts));
    let edits = facts.map(|mut facts| {
        facts.retain(|(path, _)| {
            let (parent, name) = path.split_last();
            let field = if name == Marker::Sensitivity.name() {
                Path::borrowed(parent).without_indexes()
            } else {
                path.without_indexes()
            };
            let mut unshared = hidden_fields.good.symmetric_difference(&hidden_fields.bad);
            // Which values become null or JSON depends on how the elements are paired.
            name != Marker::Nulled.name()
                && name != Marker::Encoding.name()
                && !unshared.any(|hidden| Path::borrowed(&field).is_within(&Path::borrowed(hidden)))
        });
        ElementEdit::of(&facts)
    });
    let precision = precision(pair, key.fact_kind).max(Precision::Untyped);
    let agrees = |left: &Value, right: &Value| {
        left.agrees(right, precision) || is_reprinted(left, right, precision)
    };
    // A masked old value fits several new ones, so those that both sides have are taken out first.
    let is_shared = |left: &Value, right: &Value| {
        !left.is_open() && !right.is_open() && left.agrees(right, Precision::Typed)
    };
    let exact = unshared(&edits, |_, _| false);
    let nets = exact
        .as_ref()
        .zip(exact.as_ref().swapped())
        .map(|(own, other)| {
            let new = own.new.without(&other.new, is_shared);
            ElementEdit {
                old: own.old.clone(),
                new,
            }
            .net()
        });
    // A hidden value may be one that only moves. Two secrets may be too, if both sides edit some.
    let has_secrets = edits.as_ref().both().iter().all(|edit| edit.has_secret());
    let may_move = |left: &Value, right: &Value| {
        [left, right].contains(&&Value::Uncertain)
            || has_secrets && left.is_sensitive() && right.is_sensitive()
    };
    unshared(&nets, agrees).map(|edit| edit.without_moves(may_move))
}

/// Each side without the old and the new values that the other has too.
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

/// The fields whose sensitivity changes. There the plan pairs a sensitive value with an ordinary
/// one, and hides both.
fn paired_with_secrets(facts: &[(&Path, FactRef<'_>)]) -> BTreeSet<String> {
    let paths = facts.iter().map(|(path, _)| path.split_last());
    let changed = paths.filter(|(_, name)| *name == Marker::Sensitivity.name());
    changed
        .map(|(parent, _)| Path::borrowed(parent).without_indexes())
        .collect()
}

/// Merges two adjacent differences that are one field under two numberings, such as `rule.port` on
/// one side and `rule[2].port` on the other.
fn pair_by_name<'a>(
    differences: Vec<Difference<'a>>,
    numbering: &mut Numbering<'a, '_>,
) -> Vec<Difference<'a>> {
    let mut paired: Vec<Difference<'a>> = Vec::with_capacity(differences.len());
    for difference in differences {
        let name = |it: &Difference<'a>| {
            (
                it.key.vertex,
                it.key.fact_kind,
                it.key.path().map(Path::without_indexes),
            )
        };
        let sides = |it: &Difference<'a>| it.facts.map(|fact| fact.is_some());
        match paired.last_mut() {
            Some(last)
                if sides(last) == sides(&difference).swapped()
                    && sides(last).good != sides(last).bad
                    && name(last) == name(&difference)
                    && numbering.list_around(difference.key).is_some() =>
            {
                last.facts = last
                    .facts
                    .zip(difference.facts)
                    .map(|(first, second)| first.or(second));
                last.is_in_old_value =
                    last.facts.good.map(|it| it.content) == last.facts.bad.map(|it| it.content);
                // The later path is the one with an index.
                last.key = difference.key;
            }
            _ => paired.push(difference),
        }
    }
    paired
}

/// Finds the lists that the two sides number differently.
struct Numbering<'a, 'p> {
    pair: Pair<&'p Command>,
    tables: Pair<&'a FactTable>,
    known: HashMap<(Option<&'a Address>, FactKind, Path), bool>,
}

impl<'a> Numbering<'a, '_> {
    fn can_differ(&self) -> bool {
        let has_context = |tables: &FactTable| {
            tables.has_kind(FactKind::Context) || tables.has_kind(FactKind::DriftContext)
        };
        is_across_forms(self.pair) || self.tables.both().into_iter().any(has_context)
    }

    /// The outermost list on the key's path that the two sides number differently.
    fn list_around(&mut self, key: KeyRef<'a>) -> Option<Path> {
        if !key.fact_kind.holds_values()
            && !key.fact_kind.is_context()
            && key.fact_kind != FactKind::Drift
        {
            return None;
        }
        key.path()?.ancestors().find(|list| {
            let place = (key.vertex, key.fact_kind, list.clone());
            if !self.known.contains_key(&place) {
                self.known.insert(place.clone(), self.differs_at(key, list));
            }
            self.known[&place]
        })
    }

    fn differs_at(&self, key: KeyRef<'_>, list: &Path) -> bool {
        // A secret as a whole has no elements to number.
        let subject = &Subject::Path(list.clone());
        let whole = KeyRef { subject, ..key };
        let is_secret = |tables: &FactTable| {
            tables
                .get(whole)
                .and_then(FactRef::value)
                .is_some_and(Value::is_sensitive)
        };
        if self.tables.both().into_iter().any(is_secret) {
            return false;
        }
        let mark = &Subject::Path(list.marked_as_unplaced());
        let mark = KeyRef {
            fact_kind: key.fact_kind.context(),
            subject: mark,
            ..key
        };
        let marks = self
            .tables
            .map(|table| table.get(mark).and_then(FactRef::value));
        let is_unplaced =
            marks.map(|mark| mark.is_some_and(|mark| *mark != Value::PAIRED_BY_RELEASE));
        if is_unplaced.good != is_unplaced.bad
            || marks.good.or(marks.bad).is_some() && may_print_differently(self.pair)
        {
            return true;
        }
        if !is_across_forms(self.pair) {
            return false;
        }
        // The text cannot tell a single block from a list of one, nor see what its hidden elements are.
        let has_indexes = self.tables.map(|table| {
            let inside = table.within(key.vertex, key.fact_kind, list);
            (!inside.is_empty()).then(|| inside.iter().any(|(path, _)| path.is_in_element_of(list)))
        });
        has_indexes
            .good
            .zip(has_indexes.bad)
            .is_some_and(|(good, bad)| good != bad)
    }
}

//! Compares edits to a list of objects where the two logs number its elements differently.
//!
//! A plan's JSON gives every element its index. A plan's text hides unchanged blocks, and does not
//! say where an edited block is among them. So the same edit is `rule[2].port` in the JSON and
//! `rule.port` in the text. What both still show is the net effect: the values that leave the list,
//! and those that enter it.
//!
//! A list is "unplaced" where the text does not give its indexes. A fact at `rule[?]`, called the
//! list's mark, records that. The exception is a mark with the value `PAIRED_BY_RELEASE`. It says
//! that the indexes are known, but that another Terraform release may pair old and new elements
//! differently. A side's "surplus" is the part of its net effect that the other side lacks.
//!
//! Context facts hold the unchanged elements of an edited list. A marker, unlike a mark, is a
//! pseudo-attribute that describes a value, such as a change in its sensitivity. A value is open if
//! anything may be behind it, as with `(known after apply)`.

use foldhash::HashMap;

use super::comparability::{is_across_forms, may_print_differently};
use super::facts::Difference;
use super::list_positions;
use super::net_edit::ElementEdit;
use super::surplus::surplus;
use crate::model::{
    Address, Command, FactKind, FactRef, FactTable, KeyRef, Pair, Path, Side, Subject, Value,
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
    // The indexes of the differences, grouped by the renumbered list that they are in.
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
        if is_edited_by_one(tables, key, &list) || list_positions::contradict(tables, key, &list) {
            continue;
        }
        let Some(surplus) = surplus(pair, tables, key, &list) else {
            continue;
        };
        let is_informative = |index: &usize| shows_surplus(&differences[*index], &surplus);
        let has_surplus = surplus
            .as_ref()
            .both()
            .iter()
            .any(|edit| edit.old.count() + edit.new.count() > 0);
        // Normally only the differences that show a surplus value are kept. But a value can be in
        // the surplus without any difference showing it. That happens when the other side also
        // removes the value elsewhere. In that case keep all the differences, unless they are
        // context facts.
        let keeps_all =
            !key.fact_kind.is_context() && has_surplus && !indexes.iter().any(is_informative);
        if !keeps_all {
            for index in &indexes {
                is_kept[*index] = is_informative(index);
            }
        }
    }
    let mut is_kept = is_kept.into_iter();
    differences.retain(|_| is_kept.next() == Some(true));
    pair_by_name(differences, &mut numbering)
}

/// Whether, on either side, the difference has an old or new value that is in that side's surplus.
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

/// Whether one side edits the list, while the other side leaves it alone. That is a difference even
/// if values only move, and so have no net effect.
fn is_edited_by_one(tables: Pair<&FactTable>, key: KeyRef<'_>, list: &Path) -> bool {
    let is_left_alone =
        |table: &FactTable| table.within(key.vertex, key.fact_kind, list).is_empty();
    key.fact_kind == FactKind::Attribute && tables.both().into_iter().any(is_left_alone)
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
        // Only the good side has one of the two facts, and only the bad side has the other.
        let are_opposite = |first: Pair<bool>, second: Pair<bool>| {
            first == second.swapped() && first.good != first.bad
        };
        match paired.last_mut() {
            Some(last)
                if are_opposite(sides(last), sides(&difference))
                    && name(last) == name(&difference)
                    && numbering.list_around(difference.key).is_some() =>
            {
                last.facts = last
                    .facts
                    .zip(difference.facts)
                    .map(|(first, second)| first.or(second));
                last.is_in_old_value =
                    last.facts.good.map(|it| it.content) == last.facts.bad.map(|it| it.content);
                // Of the two paths, the one with an index sorts later, so take that.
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
    /// Caches the result of `differs_at`.
    known: HashMap<(Option<&'a Address>, FactKind, Path), bool>,
}

impl<'a> Numbering<'a, '_> {
    /// Whether any list can be numbered differently. That takes a plan's text against its JSON, or
    /// an edited list, whose unchanged parts are stored as context.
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

    /// Whether the two sides may number the elements of `list` differently.
    fn differs_at(&self, key: KeyRef<'_>, list: &Path) -> bool {
        // A list that is sensitive as a whole has no elements to number.
        let subject = &Subject::Path(list.clone());
        let whole = KeyRef { subject, ..key };
        let is_sensitive = |tables: &FactTable| {
            tables
                .get(whole)
                .and_then(FactRef::value)
                .is_some_and(Value::is_sensitive)
        };
        if self.tables.both().into_iter().any(is_sensitive) {
            return false;
        }
        let inside = self
            .tables
            .map(|table| table.within(key.vertex, key.fact_kind, list));
        // A list that one side replaces with a value of another type has no elements there.
        let is_replaced = inside
            .as_ref()
            .map(|facts| facts.iter().any(|(path, _)| path.is_in_former(list)));
        if is_replaced.good != is_replaced.bad {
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
        let is_marked = marks.good.is_some() || marks.bad.is_some();
        if is_unplaced.good != is_unplaced.bad {
            return true;
        }
        if !may_print_differently(self.pair) {
            return false;
        }
        if is_marked {
            return true;
        }
        // The text cannot tell a single block from a list of one, nor see what its hidden elements
        // are. So one side may have `rule.port` and the other `rule[0].port`. A side with no facts
        // inside the list gives `None`.
        let has_indexes = inside.map(|facts| {
            (!facts.is_empty()).then(|| facts.iter().any(|(path, _)| path.is_in_element_of(list)))
        });
        has_indexes
            .good
            .zip(has_indexes.bad)
            .is_some_and(|(good, bad)| good != bad)
    }
}

//! Checks whether an edited list in a snapshot of format 1 or 2 matches the edit in a newer run.
//!
//! From plan text, those formats kept only the elements that change, numbered among themselves.
//! From a plan's JSON, format 2 kept the whole new list and nothing of the old one. Such lists
//! cannot be compared path by path, so `old_snapshots.rs` asks this module about each as a whole.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::lists::{ElementEdit, Leaves, is_alike};
use super::old_snapshots::with_old_masks;
use crate::model::text::pattern;
use crate::model::{
    Action, Address, Command, Content, Fact, FactKind, FactRef, Marker, Path, Precision, Value,
    format_1,
};

/// The outermost lists of `new` whose elements formats 1 and 2 numbered differently, or did not all
/// keep.
pub(super) fn edited_lists(new: &Command) -> BTreeSet<(&Address, FactKind, Path)> {
    let mut lists = BTreeSet::new();
    for (key, fact) in new.facts.items.iter() {
        let Some((vertex, path)) = key.vertex.zip(key.path()) else {
            continue;
        };
        let fact_kind = match key.fact_kind {
            _ if path.is_former() => continue,
            FactKind::DriftContext | FactKind::Drift => FactKind::Drift,
            FactKind::Context if new.facts.has(vertex, FactKind::PlannedOutput) => {
                FactKind::PlannedOutput
            }
            FactKind::Context => FactKind::Attribute,
            fact_kind if fact_kind.holds_values() => fact_kind,
            _ => continue,
        };
        let is_list = fact
            .value()
            .and_then(Value::elements)
            .or(fact.before().and_then(Value::elements))
            .is_some();
        // In a list that mixes plain and nested elements, the old formats gave the plain ones no
        // index.
        let is_plain_element = path.as_str().ends_with(']') && !path.as_str().ends_with("\"]");
        let is_edited = key.fact_kind.is_context()
            || fact.before().is_some()
            || new.facts.action(vertex) != Some(Action::Create);
        if is_edited || is_plain_element {
            let indexed = path.ancestors().find(|list| path.is_in_element_of(list));
            lists.extend(
                indexed
                    .or(is_list.then(|| path.clone()))
                    .map(|list| (vertex, fact_kind, list)),
            );
        }
    }
    // An element at an unknown position has no index, so a list inside it was taken for an
    // outermost one above. Remove those.
    let is_inner = |(vertex, fact_kind, list): &(&Address, FactKind, Path)| {
        list.ancestors()
            .any(|outer| outer != *list && lists.contains(&(*vertex, *fact_kind, outer)))
    };
    lists
        .iter()
        .filter(|list| !is_inner(list))
        .cloned()
        .collect()
}

/// Whether `stored`, the snapshot's facts for a list, could have come from the edit that `new`
/// makes to that list.
pub(super) fn is_same_edit(
    old: &Command,
    new: &Command,
    (vertex, fact_kind, list): (&Address, FactKind, &Path),
    stored: &[(&Path, FactRef<'_>)],
) -> bool {
    if stored.is_empty() && is_emptied(new, (vertex, fact_kind, list)) {
        return false;
    }
    let edits = new.facts.items.within(Some(vertex), fact_kind, list);
    let kept = new
        .facts
        .items
        .within(Some(vertex), fact_kind.context(), list);
    let is_flat = old.capture.is_flat;
    let unclear = if is_flat {
        unclear_words(edits.iter().chain(&kept))
    } else {
        BTreeSet::new()
    };
    let was_stored = |(path, fact): &&(&Path, FactRef<'_>)| {
        ![
            Marker::Sensitivity.name(),
            Marker::Encoding.name(),
            Marker::Nulled.name(),
        ]
        .contains(&path.split_last().1)
            && !fact.varies()
    };
    let [edits, kept, stored] = [&edits[..], &kept, stored]
        .map(|facts| owned(facts.iter().filter(was_stored), is_flat, &unclear));
    if old.is_plan_json() && new.is_plan_json() {
        return is_same_new_list(&stored, &edits, &kept);
    }
    let [edit, stored_edit] = [&edits, &stored].map(|facts| ElementEdit::of(&viewed(facts)));
    let mut whole = ElementEdit::of(&viewed(&edits));
    for (path, value) in new_values(&kept) {
        whole.old.add(path, value);
        whole.new.add(path, value);
    }
    // The old formats stored a write-only attribute as a secret that changes, with an old value.
    for (path, value) in new_values(&edits).filter(|(_, value)| **value == Value::Uncertain) {
        whole.old.add(path, value);
    }
    let is_typed = !is_flat && old.is_plan_json() == new.is_plan_json();
    let agree = |left: &Value, right: &Value| {
        if is_typed {
            is_alike(left, right)
        } else {
            left.agrees(right, Precision::Flat)
        }
    };
    let lacking = |part: &Leaves<'_>, whole: &Leaves<'_>| part.without(whole, agree).count();
    let net = edit.net();
    // From JSON, the whole new list was stored. Plan text shows only a part of it, so the stored
    // values need not all appear.
    let is_stored_shown = old.is_plan_json()
        || lacking(&stored_edit.new, &whole.new) == 0
            && (fact_kind == FactKind::PlannedOutput
                || lacking(&stored_edit.old, &whole.old) == 0
                    && lacking(&stored_edit.net().old, &net.old) == 0);
    // From plan text, the old formats lost one old value for each `~ "a" -> "b"` in a list, and all
    // old values of a replacement or of a value that changes type.
    let kept_removals = !old.is_plan_json()
        && new.facts.action(vertex) == Some(Action::Update)
        && !edits.iter().any(|(path, _)| path.is_former());
    is_stored_shown
        && lacking(&net.new, &stored_edit.new) == 0
        && (!kept_removals || lacking(&net.old, &stored_edit.old) <= stored_edit.new.count())
        && is_in_same_order(&stored, &edits)
}

/// Whether a list inside an attribute's value loses all of its plain elements.
pub(super) fn is_emptied(
    new: &Command,
    (vertex, fact_kind, list): (&Address, FactKind, &Path),
) -> bool {
    let facts = new.facts.items.within(Some(vertex), fact_kind, list);
    let is_emptied = |(path, fact): &(&Path, FactRef<'_>)| {
        let old = fact.before().and_then(Value::elements).unwrap_or(&[]);
        *path == list
            && fact.value().and_then(Value::elements) == Some(&[])
            && old.iter().any(|it| !it.is_empty())
    };
    fact_kind == FactKind::Attribute && !list.may_be_in_block() && facts.iter().any(is_emptied)
}

fn new_values(facts: &[(Path, Fact)]) -> impl Iterator<Item = (&Path, &Value)> {
    facts
        .iter()
        .filter_map(|(path, fact)| Some((path, fact.view().value()?)))
}

/// Whether each field of the new list has the stored values, in their order.
fn is_same_new_list(
    stored: &[(Path, Fact)],
    edits: &[(Path, Fact)],
    kept: &[(Path, Fact)],
) -> bool {
    let [mut stored, mut new] = [
        fields(new_values(stored)),
        fields(new_values(edits).chain(new_values(kept))),
    ];
    let names: BTreeSet<_> = stored.keys().chain(new.keys()).cloned().collect();
    names.iter().all(|name| {
        let [mut stored, mut new] =
            [stored.remove(name), new.remove(name)].map(Option::unwrap_or_default);
        // Plain elements were stored apart from nested ones, so order can be checked only if all
        // are at the same depth.
        if !new.iter().map(|(depth, _)| depth).all_equal() {
            stored.sort_by_key(|(_, value)| *value);
            new.sort_by_key(|(_, value)| *value);
        }
        // A secret that stays in place gives no fact in `new`, and a secret that hides an old value
        // gave none in the snapshot. So secrets only bound the expected length.
        let is_secret = |(_, value): &(usize, &Value)| value.is_sensitive();
        let hidden = new.iter().filter(|it| is_secret(it)).count();
        let surplus_secrets =
            hidden.saturating_sub(stored.iter().filter(|it| is_secret(it)).count());
        stored.retain(|it| !is_secret(it));
        new.retain(|it| !is_secret(it));
        let mut rest = stored.iter();
        (new.len() + surplus_secrets..=new.len() + hidden).contains(&stored.len())
            && new
                .iter()
                .all(|(_, value)| rest.any(|(_, stored)| is_alike(stored, value)))
    })
}

/// Groups the non-empty values by their path without indexes, in list order. Each value comes with
/// the number of lists that it is nested in.
fn fields<'a>(
    values: impl Iterator<Item = (&'a Path, &'a Value)>,
) -> BTreeMap<String, Vec<(usize, &'a Value)>> {
    let indexes = |path: &Path| -> Vec<u64> {
        let found = pattern!(r"\[([0-9]+)\]").captures_iter(path.as_str());
        found.filter_map(|index| index[1].parse().ok()).collect()
    };
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    let mut values: Vec<_> = values.collect();
    values.sort_by_cached_key(|(path, _)| indexes(path));
    for (path, value) in values {
        let depth = indexes(path).len() + usize::from(value.elements().is_some());
        let elements = value.elements().unwrap_or(std::slice::from_ref(value));
        let telling = elements.iter().filter(|value| !value.is_empty());
        fields
            .entry(path.without_indexes())
            .or_default()
            .extend(telling.map(|value| (depth, value)));
    }
    fields
}

/// The words that format 1 does not clearly show as added or removed. It joined elements with
/// commas and wrote `- a` for a removed one, so a value that contains `, ` or starts with `- ` is
/// ambiguous.
fn unclear_words<'a>(facts: impl Iterator<Item = &'a (&'a Path, FactRef<'a>)>) -> BTreeSet<String> {
    let mut words = BTreeSet::from(["null", "[]", "{}", "\"\"", ""].map(str::to_owned));
    for value in facts.flat_map(|(_, fact)| fact.before().into_iter().chain(fact.value())) {
        for element in value.elements().unwrap_or(std::slice::from_ref(value)) {
            // Format 1 stored a write-only attribute as a secret, and the newer run has no such
            // word for it.
            if *element == Value::Uncertain {
                words.extend(["‹sensitive›", "‹secret›"].map(str::to_owned));
            }
            let text = element.map(&with_old_masks).to_string();
            words.extend(text.split(", ").skip(1).map(|word| word.trim().to_owned()));
            words.extend(text.strip_prefix("- ").map(|word| word.trim().to_owned()));
        }
    }
    words
}

/// Whether the stored elements of a list of plain values appear in the new list in the same order.
/// True wherever that cannot be checked.
fn is_in_same_order(stored: &[(Path, Fact)], edits: &[(Path, Fact)]) -> bool {
    let [(stored_path, stored), (path, edit)] = match (stored, edits) {
        ([stored], [edit]) => [stored, edit],
        _ => return true,
    };
    let lists = [stored, edit].map(|fact| fact.view().value().and_then(Value::elements));
    let [Some(stored), Some(new)] = lists else {
        return true;
    };
    let is_partial = new
        .iter()
        .any(|value| matches!(value, Value::Unprinted { .. }));
    let mut new = new.iter();
    stored_path != path
        || is_partial
        || stored
            .iter()
            .all(|stored| new.any(|value| stored.agrees(value, Precision::Flat)))
}

/// Copies facts with the old masks applied. Format 1 joined a list's elements with commas and wrote
/// `- a` for a removed one, so with `is_flat` every value is split into removed and added words.
fn owned<'a>(
    facts: impl Iterator<Item = &'a (&'a Path, FactRef<'a>)>,
    is_flat: bool,
    unclear: &BTreeSet<String>,
) -> Vec<(Path, Fact)> {
    let copy = |(path, fact): &(&Path, FactRef<'_>)| {
        let [mut old, mut new] =
            [fact.before(), fact.value()].map(|value| value.map(|it| it.map(&with_old_masks)));
        if is_flat {
            let [mut removed, listed] = [&old, &new].map(|value| {
                value
                    .iter()
                    .flat_map(format_1::stored_words)
                    .collect::<Vec<_>>()
            });
            let mut added = Vec::new();
            for word in listed {
                match word.text().filter(|text| text.shown.starts_with("- ")) {
                    Some(text) => {
                        removed.push(Value::Untyped(text.shown.part(|text| &text[2..]).into()))
                    }
                    None => added.push(word),
                }
            }
            for words in [&mut removed, &mut added] {
                words.retain(|word| {
                    !unclear.contains(word.to_string().trim_start_matches("- ").trim())
                });
            }
            (old, new) = (Some(Value::List(removed)), Some(Value::List(added)));
        }
        let path = if is_flat {
            format_1::stored_path(path)
        } else {
            (*path).clone()
        };
        (
            path,
            Fact::new(Content::Value(new.unwrap_or(Value::Null)), fact.walk, None).with_before(old),
        )
    };
    facts.map(copy).collect()
}

fn viewed(facts: &[(Path, Fact)]) -> Vec<(&Path, FactRef<'_>)> {
    facts
        .iter()
        .map(|(path, fact)| (path, fact.view()))
        .collect()
}

//! Checks whether an edited list in a snapshot of format 1 or 2 matches the edit in a newer run.
//!
//! A snapshot is a run's saved facts, and formats 1 and 2 are its old file formats. From plan text,
//! those formats kept only the elements that change, numbered among themselves. From a plan's JSON,
//! format 2 kept the whole new list and nothing of the old one. Such lists cannot be compared path
//! by path, so this module compares each as a whole.
//!
//! A command named `old` is the snapshot's, and one named `new` is the newer run's. But the old and
//! new values of an edit are those before and after the planned change, in either command. A mask
//! is a placeholder, such as `‹id›`, with which tflogdiff replaces noise.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::values::with_old_masks;
use crate::analyze::compare::net_edit::{ElementEdit, Leaves, ValueEdit, may_be_equal};
use crate::model::text::pattern;
use crate::model::{
    Action, Address, Command, Content, Fact, FactKind, FactRef, Key, KeyRef, Path, Precision,
    Subject, Value, format_1,
};

/// Gives each list that `new` edits the form that it has in the snapshot, if the edit is the same.
/// `facts` are the facts of `new`, as the old format would have stored them.
pub(super) fn store_edits(facts: &mut BTreeMap<Key, Fact>, old: &Command, new: &Command) {
    for list in edited_lists(new) {
        store_list(facts, old, new, &list);
    }
}

/// If both runs make the same edit to `list`, replaces its entries in `facts` with the snapshot's.
/// Otherwise keeps the facts of `new`, so that the difference shows.
fn store_list(facts: &mut BTreeMap<Key, Fact>, old: &Command, new: &Command, list: &List<'_>) {
    let key = |path: &Path| Key::new(list.vertex, list.fact_kind, Subject::Path(path.clone()));
    let stored = list.facts_in(old);
    if is_same_edit(old, new, list, &stored) {
        for (path, _) in list.facts_in(new) {
            facts.remove(&key(path));
        }
        for (path, fact) in stored {
            facts.insert(key(path), fact.cloned());
        }
        return;
    }
    // A snapshot made from JSON holds the whole new list. A snapshot made from text would have
    // recorded that a list was emptied. So if both plans are JSON, or if only `new` empties the
    // list, restore the facts that `as_stored` left out.
    let are_both_json = old.is_plan_json() && new.is_plan_json();
    if are_both_json || (stored.is_empty() && is_emptied(new, list)) {
        for (path, fact) in list.facts_in(new) {
            facts.insert(key(path), fact.cloned());
        }
    }
}

/// One list in an attribute, an output or drift.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct List<'a> {
    vertex: &'a Address,
    fact_kind: FactKind,
    path: Path,
}

impl List<'_> {
    fn facts_in<'c>(&self, command: &'c Command) -> Vec<(&'c Path, FactRef<'c>)> {
        let table = &command.facts.table;
        table.within(Some(self.vertex), self.fact_kind, &self.path)
    }
}

/// The outermost lists of `new` whose elements formats 1 and 2 numbered differently, or did not all
/// keep.
fn edited_lists(new: &Command) -> BTreeSet<List<'_>> {
    let facts = new.facts.table.iter();
    let lists: BTreeSet<_> = facts
        .filter_map(|(key, fact)| edited_list(new, key, fact))
        .collect();
    // Plan text gives no index to an element at an unknown position. `edited_list` then sees
    // `rule.ports[0]`, and takes `rule.ports` for an outermost list. Remove such inner lists.
    let is_inner = |list: &List<'_>| {
        let mut outer = list.path.ancestors().filter(|path| *path != list.path);
        outer.any(|path| lists.contains(&List { path, ..*list }))
    };
    lists
        .iter()
        .filter(|list| !is_inner(list))
        .cloned()
        .collect()
}

/// The outermost list that a fact is in, or that is the fact's value. `None` if there is no such
/// list, or if the old formats stored it as the current one does.
fn edited_list<'a>(new: &Command, key: KeyRef<'a>, fact: FactRef<'_>) -> Option<List<'a>> {
    let vertex = key.vertex?;
    let path = key.path()?;
    // A path with `[was]` holds an old value that is replaced by a value of another type.
    if path.is_former() {
        return None;
    }
    // Context facts are a list's unchanged elements. File them under the kind of the list's edits.
    let fact_kind = match key.fact_kind {
        FactKind::DriftContext | FactKind::Drift => FactKind::Drift,
        FactKind::Context if new.facts.has(vertex, FactKind::PlannedOutput) => {
            FactKind::PlannedOutput
        }
        FactKind::Context => FactKind::Attribute,
        fact_kind if fact_kind.holds_values() => fact_kind,
        _ => return None,
    };
    // In a list that mixes plain elements (such as strings) and nested ones (objects or lists), the
    // old formats gave the plain ones no index.
    let is_plain_element = path.is_element();
    // A list counts as edited unless it is wholly new, which needs its instance to be created.
    let is_edited = key.fact_kind.is_context()
        || fact.before().is_some()
        || new.facts.action(vertex) != Some(Action::Create);
    if !is_edited && !is_plain_element {
        return None;
    }
    let mut values = fact.value().into_iter().chain(fact.before());
    let holds_list = values.any(|value| value.elements().is_some());
    let path = match path.ancestors().find(|list| path.is_in_element_of(list)) {
        Some(outermost) => outermost,
        None if holds_list => path.clone(),
        None => return None,
    };
    Some(List {
        vertex,
        fact_kind,
        path,
    })
}

/// Whether `stored`, the snapshot's facts for a list, could have come from the edit that `new`
/// makes to that list.
fn is_same_edit(
    old: &Command,
    new: &Command,
    list: &List<'_>,
    stored: &[(&Path, FactRef<'_>)],
) -> bool {
    // The old formats did store an emptied list, so the snapshot would have a fact for it.
    if stored.is_empty() && is_emptied(new, list) {
        return false;
    }
    let edits = list.facts_in(new);
    let table = &new.facts.table;
    let kept = table.within(Some(list.vertex), list.fact_kind.context(), &list.path);
    let is_format_1 = old.capture.is_format_1;
    let unclear = is_format_1.then(|| unclear_words(edits.iter().chain(&kept)));
    let edits = in_old_form(&edits, unclear.as_ref());
    let kept = in_old_form(&kept, unclear.as_ref());
    let stored = in_old_form(stored, unclear.as_ref());
    if old.is_plan_json() && new.is_plan_json() {
        return is_same_new_list(&stored, &edits, &kept);
    }

    let edit = ElementEdit::of(edits_in(&edits));
    let stored_edit = ElementEdit::of(edits_in(&stored));
    // The edit together with the elements that it leaves alone.
    let mut whole = ElementEdit::of(edits_in(&edits));
    for (path, value) in new_values(&kept) {
        whole.old.add(path, value);
        whole.new.add(path, value);
    }
    // The old formats stored a write-only attribute (now `Uncertain`) as a sensitive value that
    // changes, with an old value.
    for (path, value) in new_values(&edits).filter(|(_, value)| **value == Value::Uncertain) {
        whole.old.add(path, value);
    }

    // Types can be compared only within text or within JSON, and format 1 has none.
    let is_typed = !is_format_1 && old.is_plan_json() == new.is_plan_json();
    let agree = |left: &Value, right: &Value| {
        if is_typed {
            may_be_equal(left, right)
        } else {
            left.agrees(right, Precision::Format1)
        }
    };
    // How many values of `part` have no match in `whole`.
    let lacking = |part: &Leaves<'_>, whole: &Leaves<'_>| part.without(whole, agree).count();
    let net = edit.net();

    // First, the new run must show what the snapshot stored. That is not required of a snapshot
    // from JSON: it holds the whole new list, of which plan text shows only a part.
    if !old.is_plan_json() {
        if lacking(&stored_edit.new, &whole.new) > 0 {
            return false;
        }
        // An output's old value describes the earlier state, and is not compared.
        let compares_old = list.fact_kind != FactKind::PlannedOutput;
        if compares_old
            && (lacking(&stored_edit.old, &whole.old) > 0
                || lacking(&stored_edit.net().old, &net.old) > 0)
        {
            return false;
        }
    }

    // Second, the snapshot must have every value that the new run adds.
    if lacking(&net.new, &stored_edit.new) > 0 {
        return false;
    }

    // Third, the snapshot must have the values that the new run removes, if it stored removals at
    // all. It stored none from a plan's JSON, for a replacement, or for a value that changes type.
    let stored_removals = !old.is_plan_json()
        && new.facts.action(list.vertex) == Some(Action::Update)
        && !edits.iter().any(|(path, _)| path.is_former());
    // Even then the snapshot lost the old value of each `~ "a" -> "b"`. So one old value may be
    // missing for each new value that the snapshot stored.
    if stored_removals && lacking(&net.old, &stored_edit.old) > stored_edit.new.count() {
        return false;
    }
    is_in_same_order(&stored, &edits)
}

/// Whether an update removes all the plain elements of a list inside an attribute's value.
fn is_emptied(new: &Command, list: &List<'_>) -> bool {
    // The old formats stored no removals for a replacement.
    let is_update = new.facts.action(list.vertex) == Some(Action::Update);
    if !is_update || list.fact_kind != FactKind::Attribute || list.path.may_be_in_block() {
        return false;
    }
    list.facts_in(new).into_iter().any(|(path, fact)| {
        let old = fact.before().and_then(Value::elements).unwrap_or(&[]);
        *path == list.path
            && fact.value().and_then(Value::elements) == Some(&[])
            && old.iter().any(|it| !it.is_empty())
    })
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
    let mut stored = fields(new_values(stored));
    let mut new = fields(new_values(edits).chain(new_values(kept)));
    let names: BTreeSet<_> = stored.keys().chain(new.keys()).cloned().collect();
    names.iter().all(|name| {
        is_same_field(
            stored.remove(name).unwrap_or_default(),
            new.remove(name).unwrap_or_default(),
        )
    })
}

/// One value of a field, in one element of a list.
struct FieldValue<'a> {
    /// The number of lists that it is nested in.
    depth: usize,
    value: &'a Value,
}

fn is_same_field<'a>(mut stored: Vec<FieldValue<'a>>, mut new: Vec<FieldValue<'a>>) -> bool {
    // Plain elements were stored apart from nested ones, so order can be checked only if all are at
    // the same depth.
    if !new.iter().map(|it| it.depth).all_equal() {
        stored.sort_by_key(|it| it.value);
        new.sort_by_key(|it| it.value);
    }
    // Sensitive values are not matched one by one. A sensitive value that stays in place gives no
    // fact in `new`, and one that hides an old value gave no fact in the snapshot. So they are only
    // counted, to bound how many more visible values the snapshot may have than `new`. The upper
    // bound is the number of sensitive values in `new`. The lower bound is that number minus the
    // snapshot's.
    let count_sensitive =
        |values: &[FieldValue<'_>]| values.iter().filter(|it| it.value.is_sensitive()).count();
    let new_sensitive = count_sensitive(&new);
    let surplus_sensitive = new_sensitive.saturating_sub(count_sensitive(&stored));
    stored.retain(|it| !it.value.is_sensitive());
    new.retain(|it| !it.value.is_sensitive());
    let expected_len = new.len() + surplus_sensitive..=new.len() + new_sensitive;
    // `rest` only moves forward, so the new values must be among the stored ones in the same order.
    let mut rest = stored.iter();
    expected_len.contains(&stored.len())
        && new
            .iter()
            .all(|new| rest.any(|stored| may_be_equal(stored.value, new.value)))
}

/// Groups the non-empty values by their path without indexes, in list order.
fn fields<'a>(
    values: impl Iterator<Item = (&'a Path, &'a Value)>,
) -> BTreeMap<String, Vec<FieldValue<'a>>> {
    let indexes = |path: &Path| -> Vec<u64> {
        let found = pattern!(r"\[([0-9]+)\]").captures_iter(path.as_str());
        found.filter_map(|index| index[1].parse().ok()).collect()
    };
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    let mut values: Vec<_> = values.collect();
    values.sort_by_cached_key(|(path, _)| indexes(path));
    for (path, value) in values {
        let depth = indexes(path).len() + usize::from(value.elements().is_some());
        let elements = value.elements_or_itself();
        let non_empty = elements.iter().filter(|value| !value.is_empty());
        fields
            .entry(path.without_indexes())
            .or_default()
            .extend(non_empty.map(|value| FieldValue { depth, value }));
    }
    fields
}

/// The words that format 1 does not clearly show as added or removed. That format stored a list as
/// one text, in which a word is the part between two commas. It wrote `- a` for a removed element,
/// so a value that contains `, ` or starts with `- ` is ambiguous.
fn unclear_words<'a>(facts: impl Iterator<Item = &'a (&'a Path, FactRef<'a>)>) -> BTreeSet<String> {
    // Empty values are always left out of the comparison.
    let mut words = BTreeSet::from(["null", "[]", "{}", "\"\"", ""].map(str::to_owned));
    for value in facts.flat_map(|(_, fact)| fact.before().into_iter().chain(fact.value())) {
        for element in value.elements_or_itself() {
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
    let ([(stored_path, stored)], [(path, edit)]) = (stored, edits) else {
        return true;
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
            .all(|stored| new.any(|value| stored.agrees(value, Precision::Format1)))
}

/// Copies the facts that the old formats could store, with the old masks applied. `unclear` is
/// given for a snapshot of format 1, and every value is then split into removed and added words.
fn in_old_form(
    facts: &[(&Path, FactRef<'_>)],
    unclear: Option<&BTreeSet<String>>,
) -> Vec<(Path, Fact)> {
    let mut copies = Vec::new();
    for &(path, fact) in facts {
        if fact.varies() || path.marker().is_some() || path.unplaced_list().is_some() {
            continue;
        }
        let old = fact.before().map(|value| value.map(&with_old_masks));
        let new = fact.value().map(|value| value.map(&with_old_masks));
        let copy = |old, new| Fact::new(Content::Value(new), fact.walk, None).with_before(old);
        if let Some(unclear) = unclear {
            let (removed, added) = removed_and_added_words(old, new, unclear);
            copies.push((format_1::stored_path(path), copy(Some(removed), added)));
        } else {
            copies.push((path.clone(), copy(old, new.unwrap_or(Value::Null))));
        }
    }
    copies
}

/// The removed words and the added words of an edit, without the `unclear` ones. Format 1 joined a
/// list's elements with commas, and wrote a removed element as `- a` among the new elements.
fn removed_and_added_words(
    old: Option<Value>,
    new: Option<Value>,
    unclear: &BTreeSet<String>,
) -> (Value, Value) {
    let mut removed: Vec<_> = old.iter().flat_map(format_1::stored_words).collect();
    let mut added = Vec::new();
    for word in new.iter().flat_map(format_1::stored_words) {
        match word.text() {
            Some(text) if text.shown.starts_with("- ") => {
                removed.push(Value::Untyped(
                    text.shown.part(|text| &text["- ".len()..]).into(),
                ));
            }
            _ => added.push(word),
        }
    }
    let is_clear =
        |word: &Value| !unclear.contains(word.to_string().trim_start_matches("- ").trim());
    removed.retain(is_clear);
    added.retain(is_clear);
    (Value::List(removed), Value::List(added))
}

fn edits_in(facts: &[(Path, Fact)]) -> impl Iterator<Item = ValueEdit<'_>> {
    facts
        .iter()
        .map(|(path, fact)| ValueEdit::of(path, fact.view()))
}

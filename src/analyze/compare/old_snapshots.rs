//! Lets a run be compared with a snapshot of format 1 or 2.
//!
//! A snapshot is a file in which tflogdiff has saved a run's facts, such as its actions and
//! attribute values. Formats 1 and 2, the old formats, kept less than the current one. Of an edited
//! list they kept only the elements that change, numbered among themselves. A few other kinds of
//! value they did not keep at all. What they could not store is not a difference, so it is removed
//! from a copy of the other run first. Everything that they did store still counts.
//!
//! A command named `old` is the snapshot's, and one named `new` is the other run's. A mask is a
//! placeholder, such as `‹id›`, with which tflogdiff replaces noise.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::align::align;
use super::old_lists::{List, edited_lists, is_emptied, is_same_edit};
use crate::model::text::pattern;
use crate::model::{
    Action, Address, CallFact, Command, Content, Fact, FactKind, FactRef, Failure, INVOKED, Key,
    KeyRef, Layout, Marker, Pair, Path, Precision, Run, Side, Subject, Text, Value, format_1,
};

/// If only one run is an old snapshot, replaces the other run with a copy that holds only what the
/// old format could store.
pub(super) fn reconciled(runs: Pair<&Run>) -> Pair<Cow<'_, Run>> {
    let is_old = runs.map(|run| {
        run.commands
            .iter()
            .any(|command| command.capture.is_before_format_3)
    });
    if is_old.good == is_old.bad {
        return runs.map(Cow::Borrowed);
    }
    let old_side = if is_old.good { Side::Good } else { Side::Bad };
    let mut new_run = runs.get(old_side.other()).clone();
    for pair in align(runs).pairs {
        let old = pair.get(old_side);
        let new = pair.get(old_side.other());
        let Some(command) = new_run.numbered_mut(new.number) else {
            continue;
        };
        command.facts.table = as_stored(old, new).into_iter().collect();
        for failure in &mut command.failures {
            shorten_as_stored(old, failure);
        }
        for call in &mut command.facts.calls {
            store_parameters(call);
        }
    }
    let mut runs = runs.map(Cow::Borrowed);
    *runs.get_mut(old_side.other()) = Cow::Owned(new_run);
    runs
}

/// Leaves a call with the parameters that the old formats could store.
fn store_parameters(call: &mut CallFact) {
    // They stored an object whose keys are numbers as a list. In a partial call, it is no
    // difference that the elements of that list are missing.
    let has_numbered_key =
        |path: &Path| pattern!(r"(?:^|\.)[0-9]+(?:$|[.\[])").is_match(path.as_str());
    call.is_partial |= call.parameters.paths().any(has_numbered_key);
    let is_left_out = |path: &Path| {
        has_numbered_key(path)
            || path.unnumbered().is_some()
            || path.as_str().contains(Marker::Earlier.name())
    };
    let kept = call
        .parameters
        .iter()
        .filter(|(path, _)| !is_left_out(path));
    let masked = kept.map(|(path, value)| (path.clone(), value.map(&with_old_masks)));
    // Of several keys that are masked alike, they kept one, and do not say which.
    let repeated = call.parameters.paths().filter_map(Path::unnumbered);
    call.parameters = masked
        .chain(repeated.map(|path| (path, Value::Uncertain)))
        .collect();
}

/// The facts of `new`, as the old format would have stored them.
fn as_stored(old: &Command, new: &Command) -> BTreeMap<Key, Fact> {
    let mut facts = BTreeMap::new();
    for (key, fact) in new.facts.table.iter() {
        let failed_check = (key.fact_kind == FactKind::Check).then(|| without_repeats(fact));
        let fact = failed_check.as_ref().map_or(fact, Fact::view);
        let mut old_key = key.cloned();
        if let Subject::Path(path) = &mut old_key.subject {
            // Of several keys that are masked alike, it kept one, under a path with no number.
            let unnumbered = path.unnumbered().unwrap_or_else(|| path.clone());
            *path = Path::from_text(with_old_masks(&unnumbered.text().clone().into()).shown);
        }
        match stored(old, old_key.view(), fact) {
            // The old format could not store this fact, as with a list's unchanged elements
            // (context), so drop it.
            None if key.fact_kind.is_context() || was_left_out(old, new, key, fact) => {}
            // Format 1 has the fact too. Keep the value of `new`, with the old masks.
            Some(_) if old.capture.is_format_1 => {
                let mut masked = fact.cloned();
                if let Some(value) = fact.value() {
                    masked.content = Content::Value(value.map(&with_old_masks));
                }
                facts.insert(old_key, masked);
            }
            // The snapshot has the same value, only written in the old way. Take the snapshot's
            // fact, so that the two compare as equal.
            Some(stored) if was_read_as(stored, fact) => {
                let line = fact.line;
                facts.insert(
                    old_key,
                    Fact {
                        line,
                        ..stored.cloned()
                    },
                );
            }
            // The snapshot lacks the fact or has another value. Keep the fact as it is, for the
            // comparison to judge.
            _ => {
                facts.entry(old_key).or_insert_with(|| fact.cloned());
            }
        }
    }
    for list in edited_lists(new) {
        store_list(&mut facts, old, new, &list);
    }
    store_invocations(&mut facts, old, new);
    // The old formats stored an empty block as an empty value of the resource itself. Copy that
    // fact, so that it is not a difference.
    for (key, fact) in old.facts.table.of_kind(FactKind::Attribute) {
        if key.path().is_some_and(Path::is_root) && fact.value() == Some(&Value::EmptyMap) {
            facts.insert(key.cloned(), fact.cloned());
        }
    }
    facts
}

/// The old formats listed a check's message once, however many module instances it fails in.
fn without_repeats(failed_check: FactRef<'_>) -> Fact {
    let mut once = failed_check.cloned();
    if let Content::Value(Value::List(messages)) = &mut once.content {
        messages.dedup();
    }
    once
}

/// Leaves one invocation of each `action` block, without its trigger. Of several invocations, the
/// old formats kept one of the values at each path, and joined the lists.
fn store_invocations(facts: &mut BTreeMap<Key, Fact>, old: &Command, new: &Command) {
    let attributes = new.facts.table.of_kind(FactKind::Attribute);
    for (key, triggers) in attributes.filter(|(key, _)| last_name(*key) == INVOKED) {
        let are_several = triggers
            .value()
            .is_some_and(|it| it.elements_or_itself().len() > 1);
        let values = || new.facts.table.at(key.vertex, FactKind::Attribute);
        let is_of_first = |path: &Path| path.as_str().starts_with("config[0]");
        for (key, _) in values().filter(|(key, _)| !key.path().is_some_and(is_of_first)) {
            facts.remove(&key.cloned());
        }
        for (stored_key, stored) in old.facts.table.at(key.vertex, FactKind::Attribute) {
            let is_joined = are_several && stored.value().and_then(Value::elements).is_some();
            let is_stored =
                |(key, fact)| last_name(key) == last_name(stored_key) && was_read_as(stored, fact);
            if is_joined || values().any(is_stored) {
                facts.insert(stored_key.cloned(), stored.cloned());
            }
        }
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

/// The snapshot's fact with this key.
fn stored<'a>(old: &'a Command, key: KeyRef<'_>, fact: FactRef<'_>) -> Option<FactRef<'a>> {
    if old.capture.is_format_1 {
        return old.facts.table.get(format_1::stored_key(key, fact).view());
    }
    old.facts.table.get(key)
}

/// Whether the old format had no place for this fact.
fn was_left_out(old: &Command, new: &Command, key: KeyRef<'_>, fact: FactRef<'_>) -> bool {
    if key.fact_kind == FactKind::DependsOn {
        return false;
    }
    if let Some(vertex) = key.vertex {
        if new.facts.action(vertex).is_some() && lost_action_of(old, vertex) {
            return true;
        }
        if old.is_plan_json() && is_action_block(vertex) {
            return true;
        }
    }
    // For a fact without a value, use a stand-in that is neither empty nor sensitive.
    let value = fact.value().unwrap_or(&Value::Bool(true));
    match key.fact_kind {
        // The old formats kept only an instance's first deposed object, whose path is `[0]`.
        FactKind::Deposed => last_name(key) != "0",
        // They did not keep the `identity` by which an object is imported.
        FactKind::Import => last_name(key) == "identity",
        // Nor did they keep a provisioner's fact if its value is sensitive.
        FactKind::Provisioner => value.is_sensitive(),
        FactKind::Attribute | FactKind::PlannedOutput | FactKind::Output | FactKind::Drift => {
            let action = key.vertex.and_then(|vertex| new.facts.action(vertex));
            was_value_left_out(key, value, fact.before(), action)
                || was_path_left_out(old, key, action)
                || (old.is_plan_json() && changes_sensitivity(new, key))
        }
        _ => false,
    }
}

fn was_value_left_out(
    key: KeyRef<'_>,
    value: &Value,
    before: Option<&Value>,
    action: Option<Action>,
) -> bool {
    if *value == Value::Null && before.is_some() {
        // The value is removed. The old formats dropped a removal if the action was not an update,
        // as in a replacement, or if the removed value was itself null.
        return action.is_some_and(|action| action != Action::Update)
            || before == Some(&Value::Null);
    }
    // The old formats dropped empty values, and a block with a sensitive value in it. `Uncertain`
    // is a value that the log does not pin down, so it may have been empty.
    value.is_empty() || is_sensitive_block(key, value) || *value == Value::Uncertain
}

/// Whether the path is a pseudo-attribute that the old formats lacked, such as `(imported)`.
fn was_path_left_out(old: &Command, key: KeyRef<'_>, action: Option<Action>) -> bool {
    let name = last_name(key);
    let markers = [
        Marker::Sensitivity,
        Marker::Encoding,
        Marker::Nulled,
        Marker::HiddenChanges,
    ];
    // From a plan's JSON, a move was stored only if the instance also had an action.
    let is_bare_move_in_json = name == "(moved from)" && old.is_plan_json() && action.is_none();
    markers.iter().any(|marker| marker.name() == name)
        || name == "(imported)"
        || is_bare_move_in_json
        || key.path().is_some_and(Path::is_former)
}

fn last_name(key: KeyRef<'_>) -> &str {
    key.path().map_or("", |path| path.split_last().1)
}

/// Whether the vertex is an `action` block of the configuration, such as `action.a_b.c`.
fn is_action_block(vertex: &Address) -> bool {
    let text = vertex.text();
    Layout::of(text).local_part(text).starts_with("action.")
}

/// Whether the snapshot lost this vertex's action. The old formats lost the destroy of `a_b.c` when
/// `a_b.c["k"]` was created. They also lost the create of `a_b.c` when `a_b.c["k"]` was destroyed.
fn lost_action_of(old: &Command, vertex: &Address) -> bool {
    let swaps_with_it = |other: &Address| {
        other.block() == vertex
            && matches!(
                old.facts.action(other),
                Some(Action::Create | Action::Delete)
            )
    };
    let has_no_key = vertex.block() == vertex;
    has_no_key
        && vertex.kind().has_provider()
        && !old.facts.has(vertex, FactKind::Exists)
        && old.facts.instances().any(swaps_with_it)
}

/// Whether the value becomes sensitive or stops being so. From a plan's JSON, the old formats
/// stored nothing if that was the only change.
fn changes_sensitivity(new: &Command, key: KeyRef<'_>) -> bool {
    key.path().is_some_and(|path| {
        let inside = new.facts.table.within(key.vertex, key.fact_kind, path);
        inside
            .iter()
            .any(|(inner, _)| inner.split_last() == (path.as_str(), Marker::Sensitivity.name()))
    })
}

/// Whether the value is a nested block that is hidden as sensitive: one element (`rule[0]`), or a
/// list in which every printed element is hidden.
fn is_sensitive_block(key: KeyRef<'_>, value: &Value) -> bool {
    match value.elements() {
        Some(blocks) => blocks
            .iter()
            .all(|it| it.is_sensitive() || matches!(it, Value::Unprinted { .. })),
        None => value.is_sensitive() && key.path().is_some_and(|path| path.as_str().ends_with(']')),
    }
}

/// If the snapshot has a failure's detail cut short, cuts the detail in `failure` to match. The old
/// formats ended a message at a line of script output that looks like a CI runner's, such as
/// `make: *** ...`.
fn shorten_as_stored(old: &Command, failure: &mut Failure) {
    // The signature is the failure's message without its noise.
    let detail = &mut failure.signature.detail;
    let is_cut_copy = |stored: &&Failure| {
        let rest = detail.strip_prefix(stored.signature.detail.as_str());
        rest.is_some_and(|rest| {
            pattern!(r"^ (?:make: \*\*\*|\$ |::|##\[|```|ERROR: |\[)").is_match(rest)
        })
    };
    if let Some(stored) = old.failures.iter().find(is_cut_copy) {
        detail.clone_from(&stored.signature.detail);
    }
}

/// Whether the tflogdiff release that wrote the snapshot would have read `fact` as `stored`.
fn was_read_as(stored: FactRef<'_>, fact: FactRef<'_>) -> bool {
    let (Content::Value(stored_value), Some(value)) = (stored.content, fact.value()) else {
        return false;
    };
    !stored.varies()
        && was_value_read_as(stored_value, value)
        && stored
            .before()
            .zip(fact.before())
            .is_none_or(|(stored, old)| was_value_read_as(stored, old))
}

fn was_value_read_as(stored: &Value, value: &Value) -> bool {
    match (stored, value) {
        // Numbers in JSON were rounded to 64 bits.
        (Value::Number(stored), Value::Number(number)) => stored
            .shown
            .parse::<f64>()
            .is_ok_and(|stored| number.shown.parse() == Ok(stored)),
        // An empty value inside a JSON-encoded string was stored as the text of its
        // `jsonencode(...)` call.
        (Value::Untyped(stored), empty) if stored.shown.starts_with("jsonencode(") => {
            empty.is_empty()
        }
        // The removal of a list from JSON now gives null, but was stored as an empty list.
        (Value::List(stored), Value::Null) => stored.is_empty(),
        // Lists of paths with masked folders were stored sorted, so ignore the order. The mask of a
        // folder ends in `dir›`.
        (Value::List(stored), Value::List(elements))
            if stored.iter().all(|it| it.to_string().contains("dir›")) =>
        {
            let mut elements: Vec<_> = elements.iter().map(|it| it.map(&with_old_masks)).collect();
            let mut stored = stored.clone();
            elements.sort();
            stored.sort();
            stored == elements
        }
        _ => {
            // An IP address was masked in every value that depends on another resource.
            if stored.to_string().contains("‹ip›") {
                stored.agrees(value, Precision::Format1)
            } else {
                stored.agrees(&value.map(&with_old_masks), Precision::Typed)
            }
        }
    }
}

/// Masks text as formats 1 and 2 did. They dropped white space at the end of a line, and masked
/// every `name_prefix` suffix and all the folders under a home folder.
pub(super) fn with_old_masks(text: &Text) -> Text {
    let mut text = text.without_home_folders();
    let rules = [
        // A `name_prefix` suffix: a timestamp of 18 digits and a hexadecimal counter of 8.
        (pattern!(r"20[0-9]{16}0000[0-9a-f]{4}"), "‹id›"),
        // `␍` stands for a carriage return.
        (pattern!(r"[ \t␍]+\n"), "\n"),
    ];
    for (pattern, replacement) in rules {
        if let Some(replaced) = text.shown.replaced(pattern, replacement) {
            text.shown = replaced;
        }
    }
    text
}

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

mod left_out;
mod lists;
mod values;

use std::borrow::Cow;
use std::collections::BTreeMap;

use self::left_out::{last_name, was_left_out};
use self::values::{was_read_as, with_old_masks};
use super::align::align;
use crate::model::text::pattern;
use crate::model::{
    CallFact, Command, Content, Fact, FactKind, FactRef, Failure, INVOKED, Key, KeyRef, Marker,
    Pair, Path, Run, Side, Subject, Value, format_1,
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
            // The old formats did not count how often an error is printed.
            failure.repeats = 0;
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
    lists::store_edits(&mut facts, old, new);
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

/// The snapshot's fact with this key.
fn stored<'a>(old: &'a Command, key: KeyRef<'_>, fact: FactRef<'_>) -> Option<FactRef<'a>> {
    if old.capture.is_format_1 {
        return old.facts.table.get(format_1::stored_key(key, fact).view());
    }
    old.facts.table.get(key)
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

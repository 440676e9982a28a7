//! Counts the values that could not be shown to be either equal or different.
//!
//! They do not change the verdict. The report lists them by reason as not compared, so that `same`
//! does not claim more than the logs show.
//!
//! Such a value is called unsure. Examples are a sensitive value, and one in which tflogdiff has
//! masked noise or redacted a secret. A fact is one thing that a log shows, such as an attribute's
//! old and new value.

use std::collections::BTreeMap;

use super::adjustments::with_earlier_values;
use super::comparability::{is_across_forms, may_print_differently};
use super::excuses::{is_nulled, removes_null};
use super::facts::is_element_numbers;
use super::values;
use crate::model::{
    Address, Command, Equality, FactRef, FactTable, Marker, NotCompared, Pair, Path, Precision,
    Unsure, UnsureValues, Value,
};

/// How many values are named in the report for each reason.
const MAX_EXAMPLES: usize = 2;

pub(super) fn count(pairs: &[Pair<&Command>]) -> impl Iterator<Item = NotCompared> + use<> {
    let mut counts: BTreeMap<Unsure, UnsureValues> = BTreeMap::new();
    let mut add = |reason: Unsure, vertex: Option<&Address>, path: Option<&Path>| {
        let values = counts.entry(reason).or_default();
        values.count += 1;
        if values.examples.len() < MAX_EXAMPLES {
            let example = (vertex.cloned(), path.cloned());
            if !values.examples.contains(&example) {
                values.examples.push(example);
            }
        }
    };
    // Skip a pair whose outcomes differ. The runs are then known to differ, whatever these values
    // are.
    for pair in pairs
        .iter()
        .filter(|pair| pair.good.outcome() == pair.bad.outcome())
    {
        count_in_facts(*pair, &mut add);
        count_in_calls(*pair, &mut add);
    }
    counts
        .into_iter()
        .map(|(reason, values)| NotCompared::Values(reason, values))
}

fn count_in_facts(
    pair: Pair<&Command>,
    add: &mut impl FnMut(Unsure, Option<&Address>, Option<&Path>),
) {
    let tables = with_earlier_values(
        pair,
        pair.map(|command| std::borrow::Cow::Borrowed(&command.facts.table)),
    );
    let tables = tables.as_ref().map(|table| table.as_ref());
    // A table stores each distinct fact once, in a pool, and even a large plan has few distinct
    // facts. Check the pool first, since usually no value is unsure. That shortcut does not hold
    // across forms, meaning a plan's text against its JSON, where even plain values can be unsure.
    let has_unsure = |table: &FactTable| table.pooled_facts().any(may_be_unsure);
    let is_across_forms = is_across_forms(pair);
    if !is_across_forms && !tables.both().into_iter().any(has_unsure) {
        return;
    }
    for (key, facts) in FactTable::joined(tables)
        .filter(|(key, _)| key.fact_kind.is_compared_by_key() && !is_element_numbers(*key))
    {
        if key.fact_kind.is_context()
            && let Some(list) = key.path().and_then(Path::unplaced_list)
        {
            // This fact marks an edited list. Usually the plan's text does not give the positions
            // of the list's elements. If the fact's value is `PAIRED_BY_RELEASE`, the text does
            // give them, but another release could pair old and new elements differently.
            let is_unplaced = |fact: FactRef<'_>| fact.value() != Some(&Value::PAIRED_BY_RELEASE);
            if facts.both().into_iter().flatten().any(is_unplaced) || may_print_differently(pair) {
                add(Unsure::Position, key.vertex, Some(&list));
            }
        } else if facts.good.zip(facts.bad).is_none()
            && let Some(path) = key
                .path()
                .filter(|path| path.marker() == Some(Marker::Sensitivity))
            && may_print_differently(pair)
        {
            // Only one plan pairs this value with a sensitive one, and so hides both.
            add(Unsure::Sensitive, key.vertex, path.parent().as_ref());
        } else if is_across_forms
            && let [Some(only), None] | [None, Some(only)] = facts.both()
            && (is_nulled(key) || removes_null(only))
        {
            // Text and JSON do not agree on whether a member is set to null or removed.
            add(Unsure::Nulled, key.vertex, key.path());
        } else if let Some((good, bad)) = facts.good.zip(facts.bad)
            && (is_across_forms || may_be_unsure(good) || may_be_unsure(bad))
            && let [Equality::Unsure(reason), _] | [Equality::Equal, Equality::Unsure(reason)] =
                values::compare(pair, key, Pair { good, bad })
        {
            // The results are for the new and the old values. Either the new values are unsure, or
            // they are equal and the old values are unsure.
            add(reason, key.vertex, key.path());
        }
    }
}

fn may_be_unsure(fact: FactRef<'_>) -> bool {
    fact.value()
        .into_iter()
        .chain(fact.before())
        .any(has_placeholder)
}

/// Whether a placeholder stands for any part of the value, as `‹id›` or `(sensitive value)` does.
/// Comparing a value with itself detects that: the result is `Unsure` if what is behind the
/// placeholder could differ.
fn has_placeholder(value: &Value) -> bool {
    match value {
        Value::List(items) => items.iter().any(has_placeholder),
        Value::Unprinted { .. } => true,
        _ if value.is_literal() => false,
        // A shortcut: for a text with no digest, the last arm would be true too.
        _ if value.text().is_some_and(|text| text.digest.is_none()) => true,
        _ => value.is_generated() || value.compare(value, Precision::Typed) != Equality::Equal,
    }
}

/// Counts call parameters that cannot be shown to equal even themselves, and so are unsure
/// whichever call they are paired with. Only the side with more of them is counted.
fn count_in_calls(
    pair: Pair<&Command>,
    add: &mut impl FnMut(Unsure, Option<&Address>, Option<&Path>),
) {
    if pair
        .both()
        .iter()
        .any(|command| command.facts.calls.is_empty())
    {
        return;
    }
    let unsure = pair.map(|command| {
        let mut found = Vec::new();
        for call in &command.facts.calls {
            for (path, value) in call.parameters.iter() {
                if !value.is_literal()
                    && let Equality::Unsure(reason) = value.compare(value, Precision::Typed)
                {
                    found.push((reason, call.scope.vertex(), path));
                }
            }
        }
        found
    });
    for (reason, vertex, path) in unsure
        .both()
        .into_iter()
        .max_by_key(Vec::len)
        .unwrap_or_default()
    {
        add(reason, vertex, Some(path));
    }
}

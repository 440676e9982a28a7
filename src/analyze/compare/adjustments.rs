//! Adjusts the facts of two commands so that they can be compared by key and value.
//!
//! There are two adjustments. An instance gets one address, whether a Terraform release writes it
//! as `a_b.c` or as `a_b.c[0]`. And some values that tflogdiff masked as noise are restored, if
//! both commands started from the same state.
//!
//! A fact is one thing that a log shows, such as a planned action or an attribute's value. A vertex
//! is a node of Terraform's graph, such as a resource instance.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::model::{
    Address, Command, FactKind, FactRef, FactTable, Facts, InstanceKey, Key, KeyRef, MaskReason,
    Pair,
};

/// Releases disagree on whether the only instance of `count = 1` has an index. Across releases,
/// this renames `a_b.c[0]` to `a_b.c` where the other side has no index.
pub(super) fn without_lone_indexes(pair: Pair<&Command>) -> Pair<Cow<'_, FactTable>> {
    let facts = pair.map(|command| &command.facts);
    // Terminal output names no release, but flat values (`tags.%: "1"`) show that it is from 0.11
    // or earlier.
    let may_be_across_releases = pair.good.versions.core_differs_from(&pair.bad.versions)
        || pair.both().iter().any(|command| command.has_flat_values());
    if !may_be_across_releases || facts.good.instances().eq(facts.bad.instances()) {
        return facts.map(|facts| Cow::Borrowed(&facts.table));
    }
    facts
        .zip(facts.swapped())
        .map(|(facts, other)| drop_lone_indexes(facts, other))
}

/// The table of `facts`, with `a_b.c[0]` renamed to `a_b.c` wherever `other` knows that instance
/// only as `a_b.c`.
fn drop_lone_indexes<'a>(facts: &'a Facts, other: &Facts) -> Cow<'a, FactTable> {
    let has_instance = |facts: &Facts, vertex: &Address| {
        [FactKind::Exists, FactKind::Planned, FactKind::Applied]
            .iter()
            .any(|fact_kind| facts.has(vertex, *fact_kind))
    };

    let has_instance_key = |vertex: &Address| vertex.block() != vertex;
    // The keyed instances that `other` lacks, grouped by their address without the key.
    let mut indexed: HashMap<Address, Vec<(&Address, InstanceKey<'_>)>> = HashMap::default();
    for vertex in facts
        .instances()
        .filter(|vertex| has_instance_key(vertex) && !has_instance(other, vertex))
    {
        if let Some((unkeyed, key)) = vertex.split_key() {
            indexed.entry(unkeyed).or_default().push((vertex, key));
        }
    }
    let is_lone = |unkeyed: &Address, keyed: &[(&Address, InstanceKey<'_>)]| {
        // `[0]` is the only key. `keyed` is never empty, so `keyed[0].0` is that instance.
        keyed.iter().all(|(_, key)| *key == InstanceKey::Index(0))
            // If the instance's action differs too, the configuration has changed and not just the
            // release.
            && facts.action(keyed[0].0).zip(other.action(unkeyed)).is_none_or(|(a, b)| a.agrees(b))
            && has_instance(other, unkeyed)
            && !has_instance(facts, unkeyed)
    };
    let lone: HashMap<_, _> = indexed
        .iter()
        .filter(|(unkeyed, keyed)| is_lone(unkeyed, keyed))
        .map(|(unkeyed, keyed)| (keyed[0].0, unkeyed))
        .collect();
    if lone.is_empty() {
        return Cow::Borrowed(&facts.table);
    }
    let renamed = |key: KeyRef<'_>| Key {
        vertex: key
            .vertex
            .map(|vertex| (*lone.get(vertex).unwrap_or(&vertex)).clone()),
        ..key.cloned()
    };
    Cow::Owned(
        facts
            .table
            .iter()
            .map(|(key, fact)| (renamed(key), fact.cloned()))
            .collect(),
    )
}

/// Restores the values that were masked because an earlier apply may have generated them, such as
/// ids in the state. That is done only if both commands started from the same state. The values
/// should then be equal, so a mask could only cover up a real difference.
pub(super) fn with_earlier_values<'a>(
    pair: Pair<&Command>,
    tables: Pair<Cow<'a, FactTable>>,
) -> Pair<Cow<'a, FactTable>> {
    let is_same_state =
        pair.good.facts.state.is_some() && pair.good.facts.state == pair.bad.facts.state;
    if is_same_state {
        tables.map(unmasked)
    } else {
        tables
    }
}

fn unmasked(mut table: Cow<'_, FactTable>) -> Cow<'_, FactTable> {
    let is_from_earlier_run = |fact: FactRef<'_>| {
        let unmasked = fact.unmasked();
        unmasked.is_some_and(|unmasked| unmasked.reason == MaskReason::EarlierRun)
    };
    // The pool holds each distinct fact once. Check it before changing it, because `to_mut` copies
    // the whole table.
    if table.pooled_facts().any(is_from_earlier_run) {
        let unmask = |fact: FactRef<'_>| is_from_earlier_run(fact).then(|| fact.without_masks());
        table.to_mut().edit_pooled_facts(unmask);
    }
    table
}

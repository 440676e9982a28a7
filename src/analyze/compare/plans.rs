//! Pairs the plans in two files that each hold the JSON of several.
//!
//! `terragrunt run --all -- show -json PLAN` prints one document for each unit, in the order in
//! which the units finish, and no document names its unit. So the plans are paired by how many
//! facts they share. A fact is one thing that a plan says about a vertex (such as a resource
//! instance), like its action or an attribute's value.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use crate::model::{Command, Pair};

/// A good plan is one from the file of the good run, and a bad plan one from the other file. At
/// most this many good plans are counted as sharing one fact with a bad plan. A fact that is more
/// common than that says little about which plan is which.
const MAX_SHARERS: usize = 256;

/// A possible pair of plans, by their indexes. The fields are compared in order, and the best
/// candidate sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    shared_facts: Reverse<usize>,
    /// How far apart the two plans are in the order of their files.
    distance: usize,
    good: usize,
    bad: usize,
}

/// Pairs plans greedily, starting with those that share the most. Returns the pairs, and the plans
/// left over on each side.
pub(super) fn pair_by_content(
    plans: Pair<Vec<&Command>>,
) -> (Vec<Pair<&Command>>, Pair<Vec<&Command>>) {
    // For each digest, the indexes of the good plans that have it, in ascending order.
    let mut holders: HashMap<u64, Vec<usize>> = HashMap::default();
    for (good, plan) in plans.good.iter().enumerate() {
        for digest in digests(plan) {
            holders.entry(digest).or_default().push(good);
        }
    }
    let mut candidates = Vec::new();
    for (bad, plan) in plans.bad.iter().enumerate() {
        let mut shared: HashMap<usize, usize> = HashMap::default();
        for goods in digests(plan)
            .iter()
            .filter_map(|digest| holders.get(digest))
        {
            // Take a window of `MAX_SHARERS` good plans, centred on the index of the bad plan, so
            // that many identical plans pair up in order.
            let start = goods.partition_point(|good| *good + MAX_SHARERS / 2 < bad);
            for good in goods[start..].iter().take(MAX_SHARERS) {
                *shared.entry(*good).or_default() += 1;
            }
        }
        for (good, count) in shared {
            candidates.push(Candidate {
                shared_facts: Reverse(count),
                distance: good.abs_diff(bad),
                good,
                bad,
            });
        }
    }
    candidates.sort_unstable();

    // A plan becomes `None` once it is paired.
    let mut free = plans.map(|plans| plans.into_iter().map(Some).collect::<Vec<_>>());
    let mut pairs = Vec::new();
    for candidate in candidates {
        if let Some((good, bad)) = free.good[candidate.good].zip(free.bad[candidate.bad]) {
            pairs.push(Pair { good, bad });
            free.good[candidate.good] = None;
            free.bad[candidate.bad] = None;
        }
    }
    (
        pairs,
        free.map(|plans| plans.into_iter().flatten().collect()),
    )
}

/// A digest (a hash) of each vertex and of each of its facts. An empty plan gets a fixed digest, so
/// that it pairs with another empty plan.
fn digests(plan: &Command) -> HashSet<u64> {
    let hasher = FixedState::default();
    let mut digests = HashSet::default();
    for (key, fact) in plan
        .facts
        .table
        .iter()
        .filter(|(key, _)| key.vertex.is_some())
    {
        digests.insert(hasher.hash_one(key.vertex));
        digests.insert(hasher.hash_one((key.vertex, key.fact_kind, key.subject, fact.content)));
    }
    if digests.is_empty() {
        digests.insert(0);
    }
    digests
}

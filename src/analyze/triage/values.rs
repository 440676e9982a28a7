//! Proposes explanations in which a failure depends on a value: an attribute, a data source's
//! result, a variable or a version that differs between runs.
//!
//! Values are grouped by owner. An owner is a vertex of Terraform's graph, such as a resource
//! instance, or else a tool or provider, whose one value is its version.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::digest::{ValueOwner, ValueSet};
use super::search::HypothesisSearch;
use crate::model::{Hypothesis, Path, Value};

pub(super) fn test_all(search: &mut HypothesisSearch<'_>) {
    for (owner, runs) in varying(search) {
        let values = runs.iter().flatten().flat_map(|set| &set.values);
        let paths: BTreeSet<_> = values.map(|(path, _)| path).collect();
        for path in paths {
            test_path(search, owner, path, &runs);
        }
    }
}

/// Each owner whose values are not the same in all runs, with its values in each run. `None` is a
/// run whose log shows nothing of that owner.
fn varying<'a>(
    search: &HypothesisSearch<'a>,
) -> BTreeMap<&'a ValueOwner, Vec<Option<&'a ValueSet>>> {
    let all = &search.digests.value_sets;
    let used: HashSet<u32> = search
        .commands
        .iter()
        .flat_map(|command| &command.value_sets)
        .copied()
        .collect();
    let mut by_owner: HashMap<&ValueOwner, Vec<u32>> = HashMap::default();
    for index in used {
        by_owner
            .entry(&all[index as usize].owner)
            .or_default()
            .push(index);
    }
    // Equal sets are stored once, so an owner with several indexes has sets that differ.
    let varying: HashSet<u32> = by_owner
        .into_values()
        .filter(|indexes| indexes.len() > 1)
        .flatten()
        .collect();

    let mut found = BTreeMap::new();
    for (run, command) in search.commands.iter().enumerate() {
        for index in &command.value_sets {
            if varying.contains(index) {
                let set = &all[*index as usize];
                let runs = found
                    .entry(&set.owner)
                    .or_insert_with(|| vec![None; search.commands.len()]);
                // The apply of a saved plan lists its own sets and then those of that plan. If the
                // apply and the plan both have a set for this owner, the apply's set is kept.
                runs[run].get_or_insert(set);
            }
        }
    }
    found
}

/// Tests the condition "`owner` has this value at `path`", for each value that occurs in two runs
/// or more. `path` names an attribute, and its absence counts as a value. `runs` has the owner's
/// values in each run.
fn test_path(
    search: &mut HypothesisSearch<'_>,
    owner: &ValueOwner,
    path: &Path,
    runs: &[Option<&ValueSet>],
) {
    let mut runs_by_value: BTreeMap<Option<&Value>, Vec<usize>> = BTreeMap::new();
    for (run, set) in runs.iter().enumerate() {
        if let Some(set) = set {
            runs_by_value
                .entry(value_at(set, path))
                .or_default()
                .push(run);
        }
    }
    // The counts of a condition that holds in no run. Each value's counts start from these.
    let false_everywhere = search.split_as_false(|run| runs[run].is_some());
    for (value, runs_with_value) in runs_by_value {
        if runs_with_value.len() < 2 {
            continue;
        }
        let mut split = false_everywhere;
        for run in runs_with_value {
            split.change_to_true(run, search.is_failing(run));
        }
        search.test(split, || match owner {
            ValueOwner::Vertex(other, _) => Hypothesis::Value {
                other: other.clone(),
                path: path.clone(),
                value: value.cloned(),
            },
            ValueOwner::Release(name) => Hypothesis::Version {
                name: name.clone(),
                version: value.cloned().unwrap_or(Value::Null),
            },
        });
    }
}

fn value_at<'a>(set: &'a ValueSet, path: &Path) -> Option<&'a Value> {
    let at = set
        .values
        .binary_search_by(|(other, _)| other.cmp(path))
        .ok()?;
    Some(&set.values[at].1)
}

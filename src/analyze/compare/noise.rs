//! Learns what is noise from several good runs.
//!
//! A fact or API call that differs between good runs cannot explain a bad one. In a copy of one
//! good run, this module marks such a fact or call parameter as varying, and a call that only some
//! runs make as optional. Comparisons then skip them.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A fact
//! is one thing that a log shows, such as a planned action or an attribute's value. A snapshot is a
//! file in which tflogdiff has saved a run's facts.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::adjustments::with_earlier_values;
use super::align::align;
use super::calls::{mismatches, twins};
use super::facts::differences;
use super::{Incomparable, edges, with_same_detail};
use crate::model::{CallFact, Command, FactKind, Facts, Key, Pair, Run, Subject, Value, format_1};

/// A copy of `base` in which a fact is marked as varying if any of `others` disagrees about it.
pub(crate) fn learn_noise(base: &Run, others: &[&Run]) -> Result<Run, Incomparable> {
    let mut learned = base.clone();
    for other in others {
        learned = learn_from(Pair {
            good: &learned,
            bad: other,
        })?;
    }
    Ok(learned)
}

/// The first of two good runs, with whatever differs in the second marked as varying. The second
/// run takes the `bad` side of each pair, here and in the functions that this one calls.
fn learn_from(runs: Pair<&Run>) -> Result<Run, Incomparable> {
    let runs = with_same_detail(runs);
    let runs = runs.as_ref().map(|run| run.as_ref());
    let mut learned = runs.good.clone();
    for pair in align(runs).pairs {
        if pair.good.outcome() != pair.bad.outcome() {
            return Err(Incomparable::GoodRunsDisagree {
                command: pair.good.name.clone(),
                outcomes: pair.map(Command::outcome),
                names: runs.map(|run| run.name.clone()),
            });
        }
        if let Some(command) = learned.numbered_mut(pair.good.number) {
            mark_varying_facts(&mut command.facts, pair);
            mark_varying_calls(&mut command.facts.calls, pair);
        }
    }
    Ok(learned)
}

/// Marks in `facts` whatever differs within `pair`. `facts` is a copy of the good command's facts.
fn mark_varying_facts(facts: &mut Facts, pair: Pair<&Command>) {
    // As in a real comparison, restore the masked values that come from a shared state.
    let tables = with_earlier_values(
        pair,
        pair.map(|command| Cow::Borrowed(&command.facts.table)),
    );
    let differing = differences(pair, tables.as_ref().map(|table| table.as_ref()));
    facts
        .table
        .extend(differing.iter().filter_map(|difference| {
            let fact = difference.facts.good.or(difference.facts.bad)?;
            Some((difference.key.cloned(), fact.varying()))
        }));
    facts
        .table
        .extend(edges::changes(pair).into_iter().map(|edge| {
            let target = Subject::Vertex(edge.to.clone());
            let key = Key::new(edge.from, FactKind::DependsOn, target);
            (key, edge.fact.varying())
        }));
}

/// Marks a parameter that differs within `pair` as varying, and a call that only one command makes
/// as optional. `calls` is a copy of the good command's calls.
fn mark_varying_calls(calls: &mut Vec<CallFact>, pair: Pair<&Command>) {
    let others = &pair.bad.facts.calls;
    // A log without any calls may just not record them.
    if calls.is_empty() || others.is_empty() {
        return;
    }
    for mismatch in mismatches(pair).list {
        match mismatch.indexes.both() {
            [Some(index), Some(other)] => {
                let call = &mut calls[index];
                let paths = mismatch.parameters.into_iter();
                call.parameters
                    .extend(paths.map(|path| (path, Value::Varies)));
                // Forget a status that varies. A call without a status matches any.
                if others[other].status.is_some() && others[other].status != call.status {
                    call.status = None;
                }
            }
            [Some(index), None] => calls[index].is_optional = true,
            [None, Some(other)] => calls.push(CallFact {
                is_optional: true,
                // `exchange` is an index into the second run's logged requests, so it would be
                // wrong in the first run.
                exchange: None,
                ..others[other].clone()
            }),
            [None, None] => {}
        }
    }
}

/// A copy of `new` that keeps the varying facts, varying call parameters and optional calls of the
/// snapshot `old`. It is used when a snapshot is updated. That a call's status varies is not
/// carried over.
pub(crate) fn keep_varying(old: &Run, new: &Run) -> Run {
    let mut kept = new.clone();
    let runs = Pair {
        good: old,
        bad: new,
    };
    for pair in align(runs).pairs {
        if let Some(command) = kept.numbered_mut(pair.bad.number) {
            keep_varying_facts(pair.good, &mut command.facts);
            let old_calls = &pair.good.facts.calls;
            let calls = &mut command.facts.calls;
            // Calls are matched by their parameters, so do that before any is marked as varying.
            let unmade = keep_optional_calls(old_calls, calls);
            keep_varying_calls(old_calls, calls);
            calls.extend(unmade);
        }
    }
    kept
}

fn keep_varying_facts(old: &Command, facts: &mut Facts) {
    let mut varying: BTreeMap<_, _> = old
        .facts
        .table
        .iter()
        .filter(|(_, fact)| fact.varies())
        .map(|(key, fact)| (key.cloned(), fact.cloned()))
        .collect();
    // Version 1 of the snapshot format writes some attribute paths differently. Mark the fact under
    // the path that it has in the new run.
    let mut renamed = Vec::new();
    if old.capture.is_format_1 {
        for (key, fact) in facts.table.iter() {
            if varying.remove(&format_1::stored_key(key, fact)).is_some() {
                renamed.push((key.cloned(), fact.varying()));
            }
        }
    }
    facts.table.extend(renamed.into_iter().chain(varying));
}

fn keep_varying_calls(old_calls: &[CallFact], calls: &mut [CallFact]) {
    for old in old_calls {
        let varying: Vec<_> = old
            .parameters
            .iter()
            .filter(|(_, value)| **value == Value::Varies)
            .map(|(path, _)| path)
            .collect();
        if varying.is_empty() {
            continue;
        }
        for call in calls.iter_mut() {
            if call.scope != old.scope || call.operation != old.operation {
                continue;
            }
            // Mark each parameter under the snapshot's path, and under its current path too in case
            // the snapshot is of format 1.
            let paths: Vec<_> = call
                .parameters
                .paths()
                .filter(|path| varying.contains(&&format_1::stored_path(path)))
                .chain(varying.iter().copied())
                .map(|path| (path.clone(), Value::Varies))
                .collect();
            call.parameters.extend(paths);
        }
    }
}

/// Marks each call as optional that the old snapshot has as optional. Returns the optional calls
/// that the new run did not make.
fn keep_optional_calls(old_calls: &[CallFact], calls: &mut [CallFact]) -> Vec<CallFact> {
    if !old_calls.iter().any(|call| call.is_optional) {
        return Vec::new();
    }
    let mut unmade: BTreeSet<_> = (0..old_calls.len())
        .filter(|at| old_calls[*at].is_optional)
        .collect();
    let all_twins = twins(calls, old_calls);
    for (call, twins) in calls.iter_mut().zip(all_twins) {
        if !twins.is_empty() && twins.iter().all(|at| old_calls[*at].is_optional) {
            call.is_optional = true;
            for at in &twins {
                unmade.remove(at);
            }
        }
    }
    unmade.into_iter().map(|at| old_calls[at].clone()).collect()
}

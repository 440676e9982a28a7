//! Learns what is noise from several good runs.
//!
//! A fact or API call that differs between good runs cannot explain a bad one. This module marks
//! those as varying or optional in a copy of one good run, so that comparisons skip them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::align::align;
use super::calls::mismatches;
use super::facts::differences;
use super::levelling::with_earlier_values;
use super::{Incomparable, edges, levelled};
use crate::model::{CallFact, Command, FactKind, Facts, Key, Pair, Run, Subject, Value, format_1};

/// `base`, with every fact on which `others` disagree with it marked as varying.
pub(crate) fn learn_noise(base: &Run, others: &[&Run]) -> Result<Run, Incomparable> {
    let mut taught = base.clone();
    for other in others {
        let levelled = levelled(Pair {
            good: &taught,
            bad: other,
        });
        let (runs, mut learned) = (
            levelled.as_ref().map(|run| run.as_ref()),
            levelled.good.as_ref().clone(),
        );
        for pair in align(runs).pairs {
            if pair.good.outcome() != pair.bad.outcome() {
                let (outcomes, names) =
                    (pair.map(Command::outcome), runs.map(|run| run.name.clone()));
                return Err(Incomparable::GoodRunsDisagree {
                    command: pair.good.name.clone(),
                    outcomes,
                    names,
                });
            }
            if let Some(command) = learned
                .commands
                .iter_mut()
                .find(|command| command.number == pair.good.number)
            {
                learn(&mut command.facts, pair);
            }
        }
        taught = learned;
    }
    Ok(taught)
}

/// Marks in `facts` whatever differs within `pair`. `facts` is a copy of the good command's facts.
fn learn(facts: &mut Facts, pair: Pair<&Command>) {
    let items = with_earlier_values(
        pair,
        pair.map(|command| Cow::Borrowed(&command.facts.items)),
    );
    let differing = differences(pair, items.as_ref().map(|items| items.as_ref()));
    facts.items.extend(
        differing
            .iter()
            .filter_map(|it| Some((it.key.cloned(), it.facts.good.or(it.facts.bad)?.varying()))),
    );
    let edges = edges::changes(pair).into_iter();
    facts.items.extend(edges.map(|edge| {
        (
            Key::new(
                edge.from,
                FactKind::DependsOn,
                Subject::Vertex(edge.to.clone()),
            ),
            edge.fact.varying(),
        )
    }));

    let others = &pair.bad.facts.calls;
    if facts.calls.is_empty() || others.is_empty() {
        return;
    }
    for mismatch in mismatches(pair, true) {
        match mismatch.indexes.both() {
            [Some(own), Some(other)] => {
                let call = &mut facts.calls[own];
                call.parameters.extend(
                    mismatch
                        .parameters
                        .into_iter()
                        .map(|path| (path, Value::Varies)),
                );
                call.status = call
                    .status
                    .filter(|status| others[other].status.is_none_or(|other| other == *status));
            }
            [Some(own), None] => facts.calls[own].is_optional = true,
            [None, other] => facts.calls.extend(other.map(|at| CallFact {
                is_optional: true,
                exchange: None,
                ..others[at].clone()
            })),
        }
    }
}

/// A copy of `new` that keeps what the snapshot `old` marks as varying or optional, so that
/// updating a snapshot does not lose the noise it has learned.
pub(crate) fn keep_varying(old: &Run, new: &Run) -> Run {
    let mut kept = new.clone();
    for pair in align(Pair {
        good: old,
        bad: new,
    })
    .pairs
    {
        let Some(command) = kept
            .commands
            .iter_mut()
            .find(|command| command.number == pair.bad.number)
        else {
            continue;
        };
        let (old, facts) = (&pair.good.facts, &mut command.facts);
        let varying = old.items.iter().filter(|(_, fact)| fact.varies());
        let mut varying: BTreeMap<_, _> = varying
            .map(|(key, fact)| (key.cloned(), fact.cloned()))
            .collect();
        // A snapshot of format 1 spells some paths differently, so match those by their old
        // spelling.
        let respelled = facts.items.iter().filter(|(key, fact)| {
            pair.good.capture.is_flat
                && varying.remove(&format_1::stored_key(*key, *fact)).is_some()
        });
        let respelled: Vec<_> = respelled
            .map(|(key, fact)| (key.cloned(), fact.varying()))
            .collect();
        facts.items.extend(respelled.into_iter().chain(varying));
        for taught in old.calls.iter().filter(|call| {
            call.parameters
                .iter()
                .any(|(_, value)| *value == Value::Varies)
        }) {
            let paths = taught
                .parameters
                .iter()
                .filter(|(_, value)| **value == Value::Varies)
                .map(|(path, _)| path);
            let alike = facts.calls.iter_mut().filter(|call| {
                (&call.scope, &call.operation) == (&taught.scope, &taught.operation)
            });
            for call in alike {
                let own: Vec<_> = call
                    .parameters
                    .paths()
                    .filter(|own| {
                        paths
                            .clone()
                            .any(|path| format_1::stored_path(own) == *path)
                    })
                    .cloned()
                    .collect();
                call.parameters.extend(
                    own.into_iter()
                        .chain(paths.clone().cloned())
                        .map(|path| (path, Value::Varies)),
                );
            }
        }
        facts
            .calls
            .extend(old.calls.iter().filter(|call| call.is_optional).cloned());
    }
    kept
}

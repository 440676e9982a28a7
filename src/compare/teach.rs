//! What varies among good runs is noise.

use anyhow::{Result, bail};

use super::align::align;
use super::calls::mismatches;
use super::facts::differences;
use crate::model::Pair;
use crate::run::{Fact, Facts, Run, Value};

/// `base`, with every fact on which `others` disagree with it marked as varying.
pub(crate) fn teach(base: &Run, others: &[&Run]) -> Result<Run> {
    let mut taught = base.clone();
    for other in others {
        for pair in align(Pair { good: base, bad: other }).pairs {
            if pair.good.outcome != pair.bad.outcome {
                let ended = |run: &Run, outcome| format!("{outcome} in {}", run.name);
                bail!(
                    "the good runs disagree: {} {} but {}; leave one of them out",
                    pair.good.title(),
                    ended(base, pair.good.outcome),
                    ended(other, pair.bad.outcome)
                );
            }
            if let Some(command) = taught.commands.iter_mut().find(|command| command.number == pair.good.number) {
                learn(&mut command.facts, &pair.bad.facts);
            }
        }
    }
    Ok(taught)
}

fn learn(facts: &mut Facts, other: &Facts) {
    let differing = differences(Pair { good: facts, bad: other }, Pair { good: &facts.items, bad: &other.items });
    let varying = differing.iter().filter_map(|it| {
        Some((it.key.clone(), Fact { value: Value::Varies, ..it.facts.good.or(it.facts.bad)?.clone() }))
    });
    let varying: Vec<_> = varying.collect();
    facts.items.extend(varying);

    if facts.calls.is_empty() || other.calls.is_empty() {
        return;
    }
    for mismatch in mismatches(Pair { good: &facts.calls, bad: &other.calls }) {
        match mismatch.indexes.both() {
            [Some(own), Some(others)] => {
                let call = &mut facts.calls[own];
                call.parameters.extend(mismatch.parameters.into_iter().map(|name| (name, Value::Varies)));
                call.status =
                    call.status.filter(|status| other.calls[others].status.is_none_or(|other| other == *status));
            }
            [Some(own), None] => facts.calls[own].is_optional = true,
            [None, others] => facts.calls.extend(others.map(|at| crate::run::CallFact {
                is_optional: true,
                call: None,
                ..other.calls[at].clone()
            })),
        }
    }
}

/// Carries what an older snapshot was taught into the run that is to replace it.
pub(crate) fn keep_varying(old: &Run, new: &Run) -> Run {
    let mut kept = new.clone();
    for pair in align(Pair { good: old, bad: new }).pairs {
        let Some(command) = kept.commands.iter_mut().find(|command| command.number == pair.bad.number) else {
            continue;
        };
        let (old, facts) = (&pair.good.facts, &mut command.facts);
        facts.items.extend(
            old.items
                .iter()
                .filter(|(_, fact)| fact.value == Value::Varies)
                .map(|(key, fact)| (key.clone(), fact.clone())),
        );
        let parameters =
            old.calls.iter().flat_map(|call| call.parameters.iter().map(move |(name, value)| (call, name, value)));
        for (taught, name, _) in parameters.filter(|(.., value)| **value == Value::Varies) {
            for call in facts
                .calls
                .iter_mut()
                .filter(|call| (&call.scope, &call.operation) == (&taught.scope, &taught.operation))
            {
                call.parameters.insert(name.clone(), Value::Varies);
            }
        }
        facts.calls.extend(old.calls.iter().filter(|call| call.is_optional).cloned());
    }
    kept
}

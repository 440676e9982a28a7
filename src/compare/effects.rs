//! The errors, drift and actions that the bad run has and the good one lacks.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::align::Alignment;
use super::facts::is_comparable;
use super::{Criteria, failures};
use crate::model::{
    Address, Aspect, ChangeKind, Command, DEPOSED, Effect, EffectKind, Facts, Finding, Gate,
    Outcome, Pair, Precision, ReasonKind, Run, Walk,
};

pub(super) fn between(
    alignment: &Alignment<'_>,
    findings: &[Finding],
    good: &Run,
    criteria: &Criteria,
) -> Vec<Effect> {
    let mut effects = BTreeSet::new();
    for pair in alignment
        .pairs
        .iter()
        .filter(|pair| !pair.bad.has_succeeded())
    {
        let new = failures::unshared(pair.bad, pair.good)
            .into_iter()
            .map(|index| &pair.bad.failures[index]);
        effects.extend(new.map(|failure| error(failure.scope.vertex())));
        effects.extend(
            (pair.good.has_succeeded() && pair.bad.failures.is_empty()).then(|| error(None)),
        );
    }
    // A vertex can have many findings of one kind.
    let is_alike = |left: &&Finding, right: &&Finding| {
        (left.pair, left.vertex(), left.change.kind())
            == (right.pair, right.vertex(), right.change.kind())
    };
    for finding in findings
        .iter()
        .filter(|finding| finding.counts())
        .dedup_by(is_alike)
    {
        let (pair, kind) = (alignment.pairs.get(finding.pair), finding.change.kind());
        if kind == ChangeKind::Slowdown {
            effects.insert(error(finding.vertex()));
        } else if let Some((pair, vertex)) = pair.zip(finding.vertex()) {
            let facts = pair.map(|command| &command.facts);
            let action =
                action(facts.bad, vertex).filter(|own| Some(*own) != action(facts.good, vertex));
            let drift = has_new_drift(facts, vertex).then_some(EffectKind::Drift);
            // A log that cannot show an action has not shown that it lacks it.
            let is_known = kind <= ChangeKind::Action && !kind.is_failure()
                || is_comparable(*pair, Aspect::Planned);
            let kinds = action.filter(|_| is_known).into_iter().chain(drift);
            effects.extend(kinds.map(|kind| Effect {
                kind,
                vertex: Some(vertex.clone()),
            }));
        }
    }
    for pair in &alignment.pairs {
        // Findings need both logs to show a thing. Short of that, what the bad run is seen to do counts.
        let shows_drift = || pair.bad.facts.items.has_aspect(Aspect::Outside);
        let unmatched = || new_in(pair.bad, good, criteria);
        if is_one_sided(*pair) {
            effects.extend(unmatched().filter(|effect| effect.kind != EffectKind::Error));
        } else if !is_comparable(*pair, Aspect::Outside) && shows_drift() {
            effects.extend(unmatched().filter(|effect| effect.kind == EffectKind::Drift));
        }
    }
    effects.extend(
        alignment
            .only_in_bad()
            .flat_map(|command| new_in(command, good, criteria)),
    );
    effects.into_iter().collect()
}

pub(super) fn gate(
    alignment: &Alignment<'_>,
    effects: &[Effect],
    criteria: &Criteria,
) -> Option<Gate> {
    let are_shown = |pair: &Pair<&Command>| match is_one_sided(*pair) {
        true => shows_actions(pair.bad),
        false => {
            !pair.both().into_iter().any(can_act)
                || is_comparable(*pair, Aspect::Planned)
                || pair.both().into_iter().all(names_what_it_applied)
        }
    };
    Gate::new(
        &criteria.fail_on,
        effects,
        alignment.pairs.iter().all(are_shown),
    )
}

/// All that a run does, for one that has no good run before it.
pub(crate) fn of_new_run(run: &Run, criteria: &Criteria) -> (Vec<Effect>, Option<Gate>) {
    let effects: BTreeSet<_> = run
        .commands
        .iter()
        .flat_map(|command| of_command(command, criteria))
        .collect();
    let effects = Vec::from_iter(effects);
    let gate = Gate::new(
        &criteria.fail_on,
        &effects,
        run.commands.iter().all(shows_actions),
    );
    (effects, gate)
}

/// What a command does that no command of its unit in the good run does.
fn new_in(command: &Command, good: &Run, criteria: &Criteria) -> impl Iterator<Item = Effect> {
    let has_unit = good.commands.iter().any(|other| other.unit.is_some());
    let of_unit = good
        .commands
        .iter()
        .filter(|other| other.unit == command.unit || !has_unit && command.unit.is_some());
    let own = of_command(command, criteria);
    let known: BTreeSet<_> = of_unit
        .filter(|_| !own.is_empty())
        .flat_map(|other| of_command(other, criteria))
        .collect();
    own.into_iter()
        .filter(move |effect| !known.contains(effect))
}

fn of_command(command: &Command, criteria: &Criteria) -> Vec<Effect> {
    let (facts, nothing) = (&command.facts, Facts::default());
    let shown = facts
        .items
        .vertices()
        .filter(|vertex| !criteria.hides(Some(vertex), command.unit.as_deref()));
    let changes = shown.flat_map(|vertex| {
        let drift = has_new_drift(
            Pair {
                good: &nothing,
                bad: facts,
            },
            vertex,
        )
        .then_some(EffectKind::Drift);
        action(facts, vertex)
            .into_iter()
            .chain(drift)
            .map(|kind| Effect {
                kind,
                vertex: Some(vertex.clone()),
            })
    });
    let failed = (!command.has_succeeded())
        .then(|| error(command.failures.first().and_then(|it| it.scope.vertex())));
    changes.chain(failed).collect()
}

fn error(vertex: Option<&Address>) -> Effect {
    Effect {
        kind: EffectKind::Error,
        vertex: vertex.cloned(),
    }
}

fn action(facts: &Facts, vertex: &Address) -> Option<EffectKind> {
    let has_deposed = || {
        facts
            .of(vertex, Aspect::Attribute)
            .any(|(key, _)| key.path().is_some_and(|path| path.as_str() == DEPOSED))
    };
    facts
        .action(vertex)
        .and_then(EffectKind::of)
        .or_else(|| has_deposed().then_some(EffectKind::Delete))
}

fn has_new_drift(facts: Pair<&Facts>, vertex: &Address) -> bool {
    let is_gone = facts.map(|facts| {
        facts
            .reasons(Some(vertex))
            .any(|reason| reason.kind == ReasonKind::Drift)
    });
    let mut drifted = facts
        .bad
        .of(vertex, Aspect::Outside)
        .chain(facts.bad.of(vertex, Aspect::Drift));
    is_gone.bad && !is_gone.good
        || drifted.any(|(key, fact)| {
            facts
                .good
                .items
                .get(key)
                .is_none_or(|known| !known.content.agrees(fact.content, Precision::Untyped))
        })
}

/// One of them stopped, or the good one does nothing, so that their actions were not compared in full.
fn is_one_sided(pair: Pair<&Command>) -> bool {
    !pair.good.has_succeeded() || !pair.bad.has_succeeded() || !can_act(pair.good)
}

fn can_act(command: &Command) -> bool {
    command
        .walks
        .iter()
        .any(|walk| matches!(walk.phase(), Walk::Plan | Walk::Apply))
}

/// A command that failed does no more. One whose log stops may have gone on.
fn shows_actions(command: &Command) -> bool {
    let is_shown =
        command.facts.witnessed.contains_key(&Aspect::Planned) || names_what_it_applied(command);
    match command.outcome() {
        Outcome::Failed | Outcome::Crashed => true,
        Outcome::Succeeded => is_shown || !can_act(command),
        Outcome::Incomplete => is_shown,
    }
}

fn names_what_it_applied(command: &Command) -> bool {
    let mut applied = command.facts.items.of_aspect(Aspect::Applied);
    command.facts.witnessed.contains_key(&Aspect::Applied)
        && applied.all(|(_, fact)| fact.action().is_some())
}

//! Lists the effects (errors, drift, actions and warnings) that the bad run has and the good one lacks.
//!
//! Actions are read from the bad run's own facts, never from the findings: a finding is an item of
//! the report, and may merge two instances into one rename. `gate.rs` decides from these effects
//! whether a pipeline stops.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A
//! vertex is a node of Terraform's graph, such as a resource instance. A baseline is a command of
//! the good run against which a command of the bad run is checked.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::align::Alignment;
use super::same_action::{ActionMatcher, Match};
use super::{Criteria, shared_failures};
use crate::model::{
    Address, ChangeKind, Command, Effect, EffectKind, FactKind, FactRef, Facts, Finding, Inference,
    Pair, Precision, ReasonKind, Run, Value,
};

#[derive(Default)]
pub(super) struct Effects {
    /// Worst first.
    pub new: BTreeSet<Effect>,
    /// Actions of the same kind in both runs, where the logs cannot show that they make the same
    /// change.
    pub unproven: BTreeSet<Effect>,
}

pub(super) fn between(alignment: &Alignment<'_>, runs: Pair<&Run>, criteria: &Criteria) -> Effects {
    let mut effects = Effects::default();
    for pair in &alignment.pairs {
        effects.new.extend(new_errors(*pair));
    }
    for command in alignment.only_in_bad() {
        effects.new.extend(first_error(command));
    }
    // The latest command of each unit that made a plan. A later command may be applying that plan.
    let mut saved_plans = foldhash::HashMap::default();
    let is_one_plan = is_only_plan(runs.bad);
    for command in &runs.bad.commands {
        let mut saved_plan = saved_plans.get(&command.unit).copied();
        let baselines = alignment.baselines(command, runs.good);
        if is_one_plan && command.is_plan_json() {
            // The JSON holds the values that the text of the same plan hides, and settles each
            // action anew.
            effects.unproven.clear();
            saved_plan = None;
        }
        effects.add_changes(command, saved_plan, &baselines, criteria);
        let of_unit = || alignment.of_same_unit(command, runs.good).collect();
        effects.add_warnings(command, of_unit, criteria);
        if command.facts.table.has_kind(FactKind::Planned) {
            saved_plans.insert(&command.unit, command);
        }
    }
    effects
}

/// Whether the run makes one plan, and then prints that plan's JSON.
fn is_only_plan(run: &Run) -> bool {
    let mut commands = run.commands.iter().filter(|it| it.plans_or_applies());
    match (commands.next(), commands.next(), commands.next()) {
        (Some(text), Some(json), None) => {
            let actions = |command: &Command| command.facts.action_counts(|_| true);
            !text.is_plan_json() && json.is_plan_json() && actions(text) == actions(json)
        }
        _ => false,
    }
}

/// All the effects of a run, for when there is no good run to compare it with.
pub(super) fn of_run(run: &Run, criteria: &Criteria) -> Effects {
    let mut effects = Effects::default();
    for command in &run.commands {
        effects.new.extend(first_error(command));
        let (saved_plan, baselines) = (None, &[]);
        effects.add_changes(command, saved_plan, baselines, criteria);
        effects.add_warnings(command, Vec::new, criteria);
    }
    effects
}

impl Effects {
    /// Adds an error for each slowdown that exceeds `--max-slowdown`. Any other is only a note.
    pub(super) fn add_slowdowns(&mut self, findings: &[Finding]) {
        for finding in findings {
            if finding.counts() && finding.change.kind() == ChangeKind::Slowdown {
                self.new.insert(error(finding.vertex()));
            }
        }
    }

    /// Adds each action and drift of `command` that none of the good run's `baselines` has too.
    /// `saved_plan` is the earlier command whose plan `command` may be applying.
    fn add_changes(
        &mut self,
        command: &Command,
        saved_plan: Option<&Command>,
        baselines: &[&Command],
        criteria: &Criteria,
    ) {
        let matchers: Vec<_> = baselines
            .iter()
            .map(|good| ActionMatcher::new(Pair { good, bad: command }))
            .collect();
        let facts = &command.facts;
        for vertex in facts.table.vertices() {
            if criteria.hides(Some(vertex), command.unit.as_deref()) {
                continue;
            }
            let effect = |kind| Effect {
                kind,
                vertex: Some(vertex.clone()),
            };
            let kind = facts.action(vertex).and_then(EffectKind::of);
            if let Some(kind) = kind
                && !was_checked_in_plan(facts, vertex, saved_plan)
            {
                self.add_action(effect(kind), &matchers, vertex);
            }
            // Deposed objects are compared by how many there are: deleting more of them than any
            // baseline does is a new delete.
            let deposed = deposed_deletes(facts, vertex);
            let has_them_too = |good: &&Command| deposed_deletes(&good.facts, vertex) >= deposed;
            if deposed > 0 && !baselines.iter().any(has_them_too) {
                self.new.insert(effect(EffectKind::Delete));
            }
            // With no good run to compare against (`None`), any drift is new.
            let has_drift = has_new_drift(facts, None, vertex);
            let shares_drift = |good: &&Command| !has_new_drift(facts, Some(&good.facts), vertex);
            if has_drift && !baselines.iter().any(shares_drift) {
                self.new.insert(effect(EffectKind::Drift));
            }
        }
    }

    /// Adds each warning or failed check of `command` that no command of the good run has.
    /// `baselines` gives those commands, and is called only if there is a warning.
    fn add_warnings<'a>(
        &mut self,
        command: &Command,
        baselines: impl FnOnce() -> Vec<&'a Command>,
        criteria: &Criteria,
    ) {
        let baselines = LazyCell::new(baselines);
        let kinds = [FactKind::Warning, FactKind::WarningDetail, FactKind::Check];
        for (key, fact) in kinds.iter().flat_map(|it| command.facts.table.of_kind(*it)) {
            let mut known = baselines
                .iter()
                .filter_map(|it| it.facts.table.get(key))
                .peekable();
            let is_new = match key.fact_kind {
                FactKind::Warning => known.peek().is_none(),
                // A new summary is a new `Warning` already.
                FactKind::WarningDetail if known.peek().is_none() => false,
                _ => !known.any(|known| has_every_message(known, fact)),
            };
            let vertex = fact.about().or(key.vertex);
            if is_new && !criteria.hides(vertex, command.unit.as_deref()) {
                self.new.insert(Effect {
                    kind: EffectKind::Warning,
                    vertex: vertex.cloned(),
                });
            }
        }
    }

    /// Adds an action of the bad run, unless a command of the good run is known to have it too.
    fn add_action(&mut self, action: Effect, matchers: &[ActionMatcher<'_>], vertex: &Address) {
        let mut is_unproven = false;
        for matcher in matchers {
            match matcher.at(vertex, action.kind) {
                Match::Same => return,
                Match::Unproven => is_unproven = true,
                Match::Different => {}
            }
        }
        if is_unproven {
            self.unproven.insert(action);
        } else {
            self.new.insert(action);
        }
    }
}

/// Whether `known` has each of the messages in `fact` at least as often, as far as both logs list
/// them. A check's message is repeated for each module instance in which it fails.
fn has_every_message(known: FactRef<'_>, fact: FactRef<'_>) -> bool {
    let lists = [known, fact].map(|it| it.value().and_then(Value::elements));
    let [Some(known), Some(messages)] = lists else {
        return true;
    };
    let is_known = |repeats: &[Value]| {
        let agreeing = known
            .iter()
            .filter(|it| it.agrees(&repeats[0], Precision::Untyped));
        agreeing.count() >= repeats.len()
    };
    messages.chunk_by(Value::eq).all(is_known)
}

/// Whether the action was already checked as part of `saved_plan`. Applying a saved plan prints no
/// attribute values, so the action is checked in the plan command, which prints them.
fn was_checked_in_plan(facts: &Facts, vertex: &Address, saved_plan: Option<&Command>) -> bool {
    let kind = |facts: &Facts| facts.action(vertex).and_then(EffectKind::of);
    saved_plan.is_some_and(|plan| {
        !facts.has(vertex, FactKind::Attribute) && kind(&plan.facts) == kind(facts)
    })
}

fn deposed_deletes(facts: &Facts, vertex: &Address) -> usize {
    facts
        .deposed_actions(vertex)
        .filter(|action| EffectKind::of(*action) == Some(EffectKind::Delete))
        .count()
}

fn new_errors(pair: Pair<&Command>) -> Vec<Effect> {
    if pair.bad.has_succeeded() {
        return Vec::new();
    }
    // If either log lacks the text of its error, the errors cannot be shown to be the same, so the
    // bad run's counts as new.
    let lacks_error = |command: &Command| {
        let mut failures = command.failures.iter();
        failures.any(|failure| failure.inference == Some(Inference::ErrorNotLogged))
    };
    // The bad command did not succeed, although its log has no failure to compare.
    let is_unexplained = pair.good.has_succeeded() && pair.bad.failures.is_empty();
    if is_unexplained || pair.both().into_iter().any(lacks_error) {
        return Vec::from_iter(first_error(pair.bad));
    }
    shared_failures::unshared(pair.bad, pair.good)
        .into_iter()
        .map(|(_, failure)| error(failure.scope.vertex()))
        .chain(newly_failed_tests(pair).map(error))
        .collect()
}

/// The `run` blocks of `terraform test` that fail in a file where the good run's do not. Their
/// errors can be like those of a block with the same name in another file.
fn newly_failed_tests(pair: Pair<&Command>) -> impl Iterator<Item = Option<&Address>> {
    let has_failed = |result: FactRef<'_>| match result.value() {
        Some(Value::String(text)) => matches!(text.shown.as_str(), "fail" | "error"),
        _ => false,
    };
    let formats = pair.map(|command| command.facts.coverage.get(&FactKind::Test));
    let results = pair.bad.facts.table.of_kind(FactKind::Test);
    let is_new = move |key| match pair.good.facts.table.get(key) {
        Some(known) => !has_failed(known),
        None => formats.good == formats.bad,
    };
    results
        .filter(move |(key, result)| has_failed(*result) && is_new(*key))
        .map(|(key, _)| key.vertex)
}

/// The effect of a command that did not succeed, whether or not another run fails too.
fn first_error(command: &Command) -> Option<Effect> {
    if command.has_succeeded() {
        return None;
    }
    let first = command.failures.first();
    Some(error(first.and_then(|failure| failure.scope.vertex())))
}

fn error(vertex: Option<&Address>) -> Effect {
    Effect {
        kind: EffectKind::Error,
        vertex: vertex.cloned(),
    }
}

/// Whether `bad` shows a change outside Terraform at the vertex that `good` does not. Without
/// `good`, any such change counts.
fn has_new_drift(bad: &Facts, good: Option<&Facts>, vertex: &Address) -> bool {
    // If the refresh found that the object was gone, that is stored as a `Drift` reason for the
    // action, and not as a changed attribute.
    let is_gone = |facts: &Facts| {
        let mut reasons = facts.reasons(Some(vertex));
        reasons.any(|reason| reason.kind == ReasonKind::Drift)
    };
    if is_gone(bad) && !good.is_some_and(is_gone) {
        return true;
    }
    let mut drifted = bad
        .of(vertex, FactKind::Drift)
        .chain(bad.of(vertex, FactKind::RefreshWarning));
    drifted.any(|(key, fact)| {
        good.and_then(|good| good.table.get(key))
            .is_none_or(|known| !known.content.agrees(fact.content, Precision::Untyped))
    })
}

//! Finds a plan that never settles: an apply gives an attribute a value, and the next plan sets out
//! to give it that value again. `value_trace.rs` then says why the object did not keep it.

use super::value_trace::{Placed, ValueTracer};
use crate::analyze::compare::edits::edits;
use crate::model::{
    Action, Address, Command, Edit, Equality, FactKind, FactRef, Failure, Precision, RootCause,
    Run, Side, Value, Walk,
};

/// How many attributes of one instance are traced.
const MAX_TRACED: usize = 2;

/// An apply, and a plan that came after it.
#[derive(Clone, Copy)]
pub(in crate::analyze::compare) struct ApplyThenPlan<'a> {
    /// The command that printed the apply's plan, which is another one for a saved plan.
    planned: Placed<'a>,
    apply: Placed<'a>,
    plan: Placed<'a>,
}

impl<'a> ApplyThenPlan<'a> {
    /// The last apply before `plan` in the same log. `side` is that log's, if there are two.
    pub(in crate::analyze::compare) fn in_run(
        run: &'a Run,
        plan: &'a Command,
        side: Option<Side>,
    ) -> Option<Self> {
        let mut earlier = run
            .commands
            .iter()
            .filter(|it| it.number < plan.number && it.unit == plan.unit);
        let apply = earlier.rfind(|it| it.has_phase(Walk::Apply))?;
        Self::new(
            run,
            Placed {
                command: apply,
                side,
            },
            Placed {
                command: plan,
                side,
            },
        )
    }

    /// The good run's `apply`, and the bad run's `plan` unless that is known to be the earlier.
    pub(in crate::analyze::compare) fn across_runs(
        good: &'a Run,
        apply: &'a Command,
        plan: &'a Command,
    ) -> Option<Self> {
        let times = apply.evidence.start_time().zip(plan.evidence.start_time());
        // Two applies are most often the same work done twice, each from its own state.
        if plan.has_phase(Walk::Apply) || times.is_some_and(|(apply, plan)| plan < apply) {
            return None;
        }
        let placed = |command, side| Placed {
            command,
            side: Some(side),
        };
        Self::new(good, placed(apply, Side::Good), placed(plan, Side::Bad))
    }

    /// `run` holds the apply.
    fn new(run: &'a Run, apply: Placed<'a>, plan: Placed<'a>) -> Option<Self> {
        let command = apply.command;
        if !command.has_succeeded() || !command.has_phase(Walk::Apply) {
            return None;
        }
        let mut up_to_apply = run
            .commands
            .iter()
            .filter(|it| it.number <= command.number && it.unit == command.unit);
        let planned = up_to_apply.rfind(|it| it.has_phase(Walk::Plan))?;
        Some(ApplyThenPlan {
            planned: Placed {
                command: planned,
                ..apply
            },
            apply,
            plan,
        })
    }

    /// A trace for each of the first attributes of `vertex` whose change is back.
    pub(in crate::analyze::compare) fn unsettled(&self, vertex: &Address) -> Vec<RootCause> {
        let changes_object = |action: Action| action == Action::Update || action.replaces();
        let is_applied = self.apply.command.facts.has(vertex, FactKind::Applied);
        if !is_applied
            || !self
                .plan
                .command
                .facts
                .action(vertex)
                .is_some_and(changes_object)
        {
            return Vec::new();
        }
        let facts = &self.plan.command.facts;
        let trace = |edit: Edit| {
            let applied = self.applied_as(vertex, &edit)?;
            let mut of_plan = facts.of(vertex, FactKind::Attribute);
            let line = of_plan
                .find(|(key, _)| key.path() == Some(&edit.path))
                .and_then(|(_, it)| it.line);
            let tracer = ValueTracer {
                vertex,
                path: &edit.path,
                configured: &edit.after,
                configured_at: applied.and_then(|fact| self.planned.at(fact.line)),
                kept: edit.before.as_ref().unwrap_or(&Value::Null),
                kept_at: self.plan.at(line),
                planned: self.planned,
                apply: self.apply,
                refresh: Some(self.plan),
            };
            Some(RootCause::Unsettled(Box::new(tracer.trace())))
        };
        let edits = edits(facts, vertex).into_iter();
        let printed = edits.filter(|it| !it.after.is_open() && !it.is_between_empty_values());
        printed.filter_map(trace).take(MAX_TRACED).collect()
    }

    /// `Some` if the apply left the attribute as `edit` wants it. It holds the fact that says so,
    /// or `None` for an attribute that the apply created unset.
    fn applied_as(&self, vertex: &Address, edit: &Edit) -> Option<Option<FactRef<'a>>> {
        let facts = &self.planned.command.facts;
        let path = edit.path.without_list_suffix();
        let mut attributes = facts.of(vertex, FactKind::Attribute);
        let found = attributes.find(|(key, _)| {
            key.path()
                .is_some_and(|it| it.without_list_suffix() == path)
        });
        match found.and_then(|(_, fact)| Some((fact, fact.value()?))) {
            Some((fact, value)) if *value != Value::Unknown => {
                has_elements(value, &edit.after).then_some(Some(fact))
            }
            _ => {
                let was_created = facts
                    .action(vertex)
                    .is_some_and(|it| it == Action::Create || it.replaces());
                (edit.after.is_empty() && was_created && facts.has(vertex, FactKind::Attribute))
                    .then_some(None)
            }
        }
    }
}

/// Whether `applied` is the `wanted` value. A plan prints only some elements of an edited list.
fn has_elements(applied: &Value, wanted: &Value) -> bool {
    let is_equal =
        |left: &Value, right: &Value| left.compare(right, Precision::Untyped) == Equality::Equal;
    match applied.elements().zip(wanted.elements()) {
        Some((applied, wanted)) => wanted.iter().all(|element| {
            matches!(element, Value::Unprinted { .. })
                || applied.iter().any(|it| is_equal(it, element))
        }),
        None => is_equal(applied, wanted),
    }
}

/// The trace of the value over which an apply failed with an inconsistent result.
pub(super) fn inconsistent_result(failure: &Failure, apply: Placed<'_>) -> Option<RootCause> {
    let edit = failure.unexpected_value.as_ref()?;
    let vertex = failure.scope.vertex()?;
    let mut planned = apply.command.facts.of(vertex, FactKind::Attribute);
    let line = planned
        .find(|(key, _)| key.path() == Some(&edit.path))
        .and_then(|(_, it)| it.line);
    let tracer = ValueTracer {
        vertex,
        path: &edit.path,
        configured: edit.before.as_ref()?,
        configured_at: apply.at(line),
        kept: &edit.after,
        kept_at: apply.at(failure.line),
        planned: apply,
        apply,
        refresh: None,
    };
    Some(RootCause::Unsettled(Box::new(tracer.trace())))
}

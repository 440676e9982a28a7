//! Decides `--fail-on`: whether a pipeline stops for the effects that `effects.rs` found.
//!
//! A gate on actions passes only if the bad log shows all of its actions and they add up to
//! Terraform's own count. Anything less is `undecided`, which exits 2, and never a pass.
//!
//! The gate is that decision. An effect is an error, drift or an action (such as a delete) that the
//! bad run has and the good run lacks. A run is everything in one log file, and a command is one
//! invocation of Terraform in it. A unit is a Terragrunt unit or a test.

use super::Criteria;
use super::align::Alignment;
use super::effects::{self, Effects};
use crate::model::{
    Action, Command, Damage, Effect, EffectKind, FactKind, Gate, GateResult, Outcome, Pair, Run,
    Side, SourceFormat, Undecided, Walk,
};

/// `None` unless the user has given `--fail-on`.
pub(super) fn between(
    alignment: &Alignment<'_>,
    runs: Pair<&Run>,
    effects: &Effects,
    criteria: &Criteria,
) -> Option<Gate> {
    if criteria.fail_on.is_empty() {
        return None;
    }
    let missing_units = alignment
        .units_only_in(Side::Good)
        .map(|(name, _)| name.to_string())
        .filter(|name| !criteria.hides(None, Some(name)))
        .collect();
    // A job that stopped after `init` or `validate` logs no failure, but must not pass: it never
    // made the plan that the good run has.
    let stops_early = alignment.unpaired.good.iter().any(|good| {
        let mut of_unit = alignment.of_same_unit(good, runs.bad);
        good.plans_or_applies() && !of_unit.any(Command::plans_or_applies)
    });
    let mut unseen = unseen_actions(runs.bad, criteria);
    if unseen.is_none() && stops_early {
        unseen = Some(Undecided::NoPlan);
    }
    Some(decide(runs.bad, effects, missing_units, unseen, criteria))
}

/// The effects and the gate of a run that has no good run before it.
pub(crate) fn of_new_run(run: &Run, criteria: &Criteria) -> (Vec<Effect>, Option<Gate>) {
    let effects = effects::of_run(run, criteria);
    let mut gate = None;
    if !criteria.fail_on.is_empty() {
        let unseen = unseen_actions(run, criteria);
        let missing_units = Vec::new();
        gate = Some(decide(run, &effects, missing_units, unseen, criteria));
    }
    (effects.new.into_iter().collect(), gate)
}

/// `unseen` says why the run may have actions that its log does not show.
fn decide(
    bad: &Run,
    effects: &Effects,
    missing_units: Vec<String>,
    unseen: Option<Undecided>,
    criteria: &Criteria,
) -> Gate {
    let is_named = |effect: &&Effect| criteria.fail_on.contains(&effect.kind);
    let named = || effects.new.iter().filter(is_named);
    let fails_on_error = named().any(|effect| effect.kind == EffectKind::Error);
    let gates_on_actions = criteria.fail_on.iter().any(|kind| kind.needs_plan());
    let unproven = effects.unproven.iter().find(is_named).cloned();

    // A unit that the bad run lacks fails the gate, whichever kinds of effect `--fail-on` names.
    let fails = named().next().is_some() || !missing_units.is_empty();
    // Doubt about the actions is irrelevant if only errors are gated, or if an error fails the gate
    // anyway. A plan that tflogdiff did not fully understand (`misread_plan`) leaves even a failing
    // gate undecided. Any other doubt only prevents a pass.
    let mut undecided = if !gates_on_actions || fails_on_error {
        None
    } else if let Some(misread) = misread_plan(bad, criteria) {
        Some(misread)
    } else if fails {
        None
    } else {
        unseen.or(unproven.map(|effect| Undecided::ValuesNotShown { effect }))
    };
    if undecided.is_none() && !fails && hides_warnings(bad, criteria) {
        undecided = Some(Undecided::WarningsNotShown);
    }
    let result = if undecided.is_some() {
        GateResult::Undecided
    } else if fails {
        GateResult::Fails
    } else {
        GateResult::Passes
    };
    Gate {
        fail_on: criteria.fail_on.clone(),
        result,
        missing_units,
        undecided,
    }
}

/// Whether the gate is to fail on warnings, and a command's log would not show them. A plan's JSON
/// has none, but may stand beside the output of the command that made the plan.
fn hides_warnings(run: &Run, criteria: &Criteria) -> bool {
    if !criteria.fail_on.contains(&EffectKind::Warning) {
        return false;
    }
    let commands = checked_commands(run, criteria).map(|(_, command)| command);
    let mut commands = commands.filter(|it| it.plans_or_applies() && !it.is_plan_json());
    run.commands.iter().all(Command::is_plan_json)
        || commands.any(|it| !it.facts.coverage.contains_key(&FactKind::Warning))
}

/// Why a plan was not fully understood, if so: it has an unknown action, or its totals disagree
/// with the actions that were read. Even the actions that were read are then in doubt.
fn misread_plan(run: &Run, criteria: &Criteria) -> Option<Undecided> {
    checked_commands(run, criteria).find_map(|(_, command)| {
        let table = &command.facts.table;
        let unknown = table
            .of_kind(FactKind::Planned)
            .chain(table.of_kind(FactKind::Deposed))
            .filter(|(_, fact)| fact.action() == Some(Action::Unrecognised))
            .filter_map(|(key, _)| key.vertex)
            .find(|vertex| !criteria.hides(Some(vertex), command.unit.as_deref()));
        if let Some(vertex) = unknown {
            let vertex = vertex.clone();
            return Some(Undecided::UnknownAction { vertex });
        }
        let (stated, read) = command.facts.disagreeing_totals()?;
        Some(Undecided::TotalsDisagree { stated, read })
    })
}

/// Why the run may have actions that its log does not show.
fn unseen_actions(run: &Run, criteria: &Criteria) -> Option<Undecided> {
    // A plan's JSON in the file could not be read.
    if run.damage.contains(&Damage::PlanJson) {
        return Some(Undecided::ActionsNotShown);
    }
    checked_commands(run, criteria).find_map(|(index, command)| {
        // A helper is a command that wrappers run on the side, such as `version` or `output`. It
        // has no actions.
        if command.is_helper || shows_actions(command) {
            return None;
        }
        if command.has_succeeded() || command.has_phase(Walk::Apply) {
            return Some(Undecided::ActionsNotShown);
        }
        // The command failed before it applied anything. That hides no action if a later command
        // plans or applies the same unit.
        let is_retried = run.commands[index + 1..].iter().any(|later| {
            later.unit == command.unit && !later.is_plan_json() && later.plans_or_applies()
        });
        if is_retried {
            None
        } else {
            Some(Undecided::NoPlan)
        }
    })
}

/// The commands, with their indexes, that are not in a unit which the user ignores.
fn checked_commands<'a>(
    run: &'a Run,
    criteria: &'a Criteria,
) -> impl Iterator<Item = (usize, &'a Command)> {
    let commands = run.commands.iter().enumerate();
    commands.filter(|(_, command)| !criteria.ignores_unit(command.unit.as_deref()))
}

/// Whether the log shows every action of the command.
fn shows_actions(command: &Command) -> bool {
    // The kinds of fact that the log shows in full, each with the format in which it shows them.
    let coverage = &command.facts.coverage;
    let has_whole_plan = coverage
        .get(&FactKind::Planned)
        .is_some_and(|source_format| *source_format != SourceFormat::FailedPlan);
    if has_whole_plan {
        return true;
    }
    let mut applied = command.facts.table.of_kind(FactKind::Applied);
    let knows_each_applied_action = applied.all(|(_, fact)| fact.action().is_some());
    match command.outcome() {
        Outcome::Succeeded if !command.plans_or_applies() => true,
        Outcome::Succeeded => {
            coverage.contains_key(&FactKind::Applied) && knows_each_applied_action
        }
        // A failed apply has logged every action that it started. A log that just stops
        // (`Incomplete`, below) may be missing later actions.
        Outcome::Failed | Outcome::Crashed => {
            command.has_phase(Walk::Apply) && knows_each_applied_action
        }
        Outcome::Incomplete => false,
    }
}

//! Judges an upgrade of one stack (root module) from two plans against the same state.
//!
//! The plan before the upgrade takes the good side of a comparison, and the plan after it the bad
//! side. Each side is a run that holds the plan's log and the saved plan's JSON. What both plans do
//! cancels out, such as correcting drift. The rest becomes `UpgradeChange`s, the worst of which
//! gives the answer.
//!
//! As in the gate, actions are read from the plans themselves (`actions.rs`), and not from the
//! findings. A finding is harmless only if `findings.rs` lists its kind as such.

mod actions;
mod defaults;
mod findings;

use foldhash::HashSet;

use crate::analyze::compare::{self, Criteria, Incomparable, ignored_attributes};
use crate::model::upgrade::{Answer, PlanShape, UpgradeChange, UpgradeEffect};
use crate::model::{
    Action, Address, Command, Comparison, Effect, EffectKind, FactKind, GateResult, Pair, Run,
    Warning,
};

/// One side of an upgrade.
pub(crate) struct PlannedSide {
    pub run: Run,
    pub shape: PlanShape,
    /// Every warning, also those that the plan's text only counts.
    pub warnings: Vec<Warning>,
}

pub(crate) struct Judged {
    pub changes: Vec<UpgradeChange>,
    pub comparison: Comparison,
    /// The runs that were compared, without the attributes that are ignored or at a new default.
    pub runs: Pair<Run>,
}

pub(crate) fn judge(
    sides: Pair<&PlannedSide>,
    criteria: &Criteria,
) -> Result<Judged, Incomparable> {
    let (mut runs, mut changes) = defaults::leave_out(sides);
    let mut hidden_attributes = 0;
    if let Some((kept, differing)) = ignored_attributes::leave_out(runs.as_ref(), &criteria.ignore)
    {
        runs = kept;
        hidden_attributes = differing;
    }
    let other_good_runs = [];
    let mut comparison = compare::compare(runs.as_ref(), &other_good_runs, criteria)?;
    comparison.hidden += hidden_attributes;

    if let [Some(good), Some(bad)] = runs.as_ref().map(saved_plan).both() {
        let plans = Pair { good, bad };
        changes.extend(actions::changes(plans, &comparison));
        changes.extend(findings::changes(plans, &comparison));
        changes.extend(unexplained_effects(plans, &comparison, &changes));
        changes.extend(state_changes(sides, &runs));
        changes.extend(new_operations(&comparison));
        changes.extend(new_warnings(sides.map(|side| side.warnings.as_slice())));
        changes.retain(|change| !criteria.hides(change.vertex.as_ref(), None));
        if runs.bad.commands.iter().any(is_misread) {
            changes.push(UpgradeChange::new(None, UpgradeEffect::Misread));
        }
        gate_on_warnings(&mut comparison, &changes);
    } else {
        changes = findings::failures(&comparison);
    }
    Ok(Judged {
        changes,
        comparison,
        runs,
    })
}

/// The JSON of the run's saved plan. A plan that failed has none.
fn saved_plan(run: &Run) -> Option<&Command> {
    run.commands.iter().find(|command| command.is_plan_json())
}

fn is_misread(command: &Command) -> bool {
    let mut planned = command.facts.table.of_kind(FactKind::Planned);
    command.facts.disagreeing_totals().is_some()
        || planned.any(|(_, fact)| fact.action() == Some(Action::Unrecognised))
}

/// A change for each action that the gate takes for new, but that no finding explains. Both plans
/// have the action, and the gate cannot show that it is the very same one.
fn unexplained_effects(
    plans: Pair<&Command>,
    comparison: &Comparison,
    changes: &[UpgradeChange],
) -> Vec<UpgradeChange> {
    let explained: HashSet<&Address> = changes
        .iter()
        .filter(|change| change.effect.answer() < Answer::Safe)
        .filter_map(|change| change.vertex.as_ref())
        .collect();
    let is_action = |effect: &&Effect| effect.kind.needs_plan() && effect.kind != EffectKind::Drift;
    let vertices = comparison.effects.iter().filter(is_action);
    vertices
        .filter_map(|effect| effect.vertex.as_ref())
        // The gate does not follow a move, but `actions.rs` has.
        .filter(|vertex| !explained.contains(vertex) && actions::new_move(plans, vertex).is_none())
        .map(|vertex| UpgradeChange::new(Some(vertex), UpgradeEffect::Value(None)))
        .collect()
}

/// The instances whose state takes a form that the old provider cannot read.
fn state_changes(sides: Pair<&PlannedSide>, runs: &Pair<Run>) -> Vec<UpgradeChange> {
    let mut changes = Vec::new();
    for command in &runs.bad.commands {
        for (key, fact) in command.facts.table.of_kind(FactKind::StateUpgrade) {
            let mut earlier = runs
                .good
                .commands
                .iter()
                .filter_map(|it| it.facts.table.get(key));
            if !earlier.any(|earlier| earlier.content == fact.content)
                && let Some(versions) = fact.value()
            {
                let effect = UpgradeEffect::StateUpgrade(versions.clone());
                changes.push(UpgradeChange::new(key.vertex, effect));
            }
        }
    }
    let identities = sides.map(|side| &side.shape.identities);
    let gains_identity = |vertex: &&Address| {
        let name = vertex.resource_type().unwrap_or("");
        // A type that the plan before lacks has no old state to go back to.
        sides.good.shape.attributes.contains_key(name)
            && identities.bad.get(name) > identities.good.get(name)
    };
    let instances = saved_plan(&runs.bad)
        .into_iter()
        .flat_map(|it| it.facts.instances());
    let gaining = instances.filter(gains_identity);
    changes.extend(gaining.map(|vertex| UpgradeChange::new(Some(vertex), UpgradeEffect::Identity)));
    changes
}

fn new_operations(comparison: &Comparison) -> impl Iterator<Item = UpgradeChange> {
    comparison.new_operations.iter().map(|operation| {
        let effect = UpgradeEffect::Operation {
            title: operation.title.clone(),
            is_read: operation.is_read,
        };
        UpgradeChange::new(operation.caller.vertex(), effect)
    })
}

/// The warnings that the plan before lacks, once for each place. They are told apart by their words
/// and the code that they quote, since an edit moves the lines of a file.
fn new_warnings(warnings: Pair<&[Warning]>) -> Vec<UpgradeChange> {
    let words = |it: &'_ Warning| (it.title.clone(), it.detail.clone(), it.code.clone());
    let known: HashSet<_> = warnings.good.iter().map(words).collect();
    let mut listed = HashSet::default();
    let mut new: Vec<_> = warnings
        .bad
        .iter()
        .filter(|it| !known.contains(&words(it)) && listed.insert((words(it), &it.place)))
        .collect();
    // Terraform gives them in the order in which it happened to meet them.
    new.sort_by_key(|warning| {
        let (file, line) = warning.place.as_ref()?.rsplit_once(':')?;
        Some((file, line.parse::<u32>().ok()))
    });
    let change = |it: &Warning| {
        UpgradeChange::new(
            it.vertex.as_ref(),
            UpgradeEffect::Warning(Box::new(it.clone())),
        )
    };
    new.into_iter().map(change).collect()
}

/// Fails a gate on warnings for a new one that the plan's text only counts, and that the comparison
/// of the logs therefore missed.
fn gate_on_warnings(comparison: &mut Comparison, changes: &[UpgradeChange]) {
    let mut new = changes.iter();
    let Some(warning) = new.find(|it| matches!(it.effect, UpgradeEffect::Warning(_))) else {
        return;
    };
    if let Some(gate) = &mut comparison.gate
        && gate.result == GateResult::Passes
        && gate.fail_on.contains(&EffectKind::Warning)
    {
        gate.result = GateResult::Fails;
        comparison.effects.push(Effect {
            kind: EffectKind::Warning,
            vertex: warning.vertex.clone(),
        });
    }
}

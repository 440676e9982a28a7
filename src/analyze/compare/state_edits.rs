//! Compares the edits that two runs made directly to Terraform's state, with `state rm`, `state mv`
//! or `taint`.
//!
//! Terminal output does not show where one such command ends and the next begins, so these are
//! compared for the run as a whole and not command by command.
//!
//! A run is everything in one log file. A unit is a Terragrunt unit, where a log holds several.

use std::collections::BTreeMap;

use crate::model::redact::Safe;
use crate::model::{
    Change, FactKind, Finding, LineNumber, Pair, Path, Run, Scope, Side, Value, ValueChange, Walk,
};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StateEdit<'a> {
    unit: Option<&'a Safe>,
    /// What was done, in words. It has the type `Path` only because the table of facts stores it
    /// where other facts have an attribute path.
    description: &'a Path,
}

impl StateEdit<'_> {
    /// An edit in an unknown unit matches one in any unit.
    fn matches(&self, other: &StateEdit<'_>) -> bool {
        self.description == other.description
            && (self.unit.is_none() || other.unit.is_none() || self.unit == other.unit)
    }
}

/// A finding for each edit that only one run has. The findings belong to no pair of commands, so
/// the caller passes a `pair_index` that is past the last pair.
pub(super) fn findings(runs: Pair<&Run>, pair_index: usize) -> Vec<Finding> {
    let edits = runs.map(edits);
    let mut findings = Vec::new();
    for side in Side::BOTH {
        if !would_show_edits(runs.get(side.other())) {
            continue;
        }
        let others = edits.as_ref().get(side.other());
        for (edit, line) in edits.as_ref().get(side) {
            if others.keys().any(|other| edit.matches(other)) {
                continue;
            }
            let change = Change::Value(Box::new(ValueChange {
                fact_kind: FactKind::StateEdit,
                path: edit.description.clone(),
                // An edit has no value, so `true` only marks the side that has it.
                values: Pair::only(side, Some(Value::Bool(true))),
                is_old_value: false,
            }));
            let finding =
                Finding::new(Scope::Command, Walk::Setup, change, Pair::only(side, *line));
            findings.push(Finding {
                pair: pair_index,
                ..finding
            });
        }
    }
    // `Side::BOTH` has the good side first. Put the bad run's edits first, since they matter more.
    findings.reverse();
    findings
}

fn edits(run: &Run) -> BTreeMap<StateEdit<'_>, Option<LineNumber>> {
    let mut edits = BTreeMap::new();
    for command in &run.commands {
        let unit = command.unit.as_ref();
        for (key, fact) in command.facts.table.of_kind(FactKind::StateEdit) {
            if let Some(description) = key.path() {
                edits.insert(StateEdit { unit, description }, fact.line);
            }
        }
    }
    edits
}

/// Whether the run would show state edits if it had any. A plan's JSON would not, since it has no
/// terminal output. Nor would a snapshot (a run's saved facts) in the old formats 1 and 2.
fn would_show_edits(run: &Run) -> bool {
    let mut commands = run.commands.iter();
    commands.all(|command| !command.is_plan_json() && !command.capture.is_before_format_3)
}

//! Compares what two jobs did to their state by hand, with `state rm`, `state mv` or `taint`.
//!
//! Terminal output does not show where one such command ends and the next begins, so these are
//! compared for the run as a whole and not command by command.

use std::collections::BTreeMap;

use crate::model::redact::Safe;
use crate::model::{
    Change, FactKind, Finding, LineNumber, Pair, Path, Run, Scope, Side, Value, ValueChange, Walk,
};

/// The unit that an edit ran in, and the text that describes the edit.
type StateEdit<'a> = (Option<&'a Safe>, &'a Path);

/// `pair` is the index to give the findings, which belong to no pair of commands.
pub(super) fn findings(runs: Pair<&Run>, pair: usize) -> Vec<Finding> {
    let edits = runs.map(edits);
    let mut findings = Vec::new();
    for side in Side::BOTH
        .into_iter()
        .filter(|side| would_show(runs.get(side.other())))
    {
        for (edit, line) in edits.as_ref().get(side) {
            let mut others = edits.as_ref().get(side.other()).keys();
            if others
                .any(|other| other.1 == edit.1 && other.0.zip(edit.0).is_none_or(|(a, b)| a == b))
            {
                continue;
            }
            let change = Change::Value(Box::new(ValueChange {
                fact_kind: FactKind::StateEdit,
                path: edit.1.clone(),
                values: Pair::only(side, Some(Value::Bool(true))),
                is_old_value: false,
            }));
            let finding =
                Finding::new(Scope::Command, Walk::Setup, change, Pair::only(side, *line));
            findings.push(Finding { pair, ..finding });
        }
    }
    // Put the bad run's edits first, since they matter more.
    findings.reverse();
    findings
}

fn edits(run: &Run) -> BTreeMap<StateEdit<'_>, Option<LineNumber>> {
    let mut edits = BTreeMap::new();
    for command in &run.commands {
        for (key, fact) in command.facts.items.of_kind(FactKind::StateEdit) {
            edits.extend(
                key.path()
                    .map(|words| ((command.unit.as_ref(), words), fact.line)),
            );
        }
    }
    edits
}

fn would_show(run: &Run) -> bool {
    let mut commands = run.commands.iter();
    commands.all(|command| !command.is_plan_json() && !command.capture.is_before_format_3)
}

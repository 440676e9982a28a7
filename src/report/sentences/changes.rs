//! Words each kind of `Change` as a `Sentence`, such as `planned action: update → replace`.
//! Failures, changed values and slowdowns are passed on to the sibling modules.

use super::values::{prefixed, shown, value_change};
use super::{Sentence, failures, remarks};
use crate::model::redact::Safe;
use crate::model::text::shorten;
use crate::model::{
    Action, ActionChange, CallChange, Change, Edit, FactKind, Impact, MaskReason, Pair, Side, Value,
};
use crate::report::amounts::count;

pub(crate) fn change(change: &Change) -> Sentence {
    let by_side =
        |side: &Side, good: &'static str, bad: &'static str| Pair { good, bad }.get(*side);
    let with_detail = |summary: String, detail: &Option<Value>| Sentence {
        detail: detail
            .iter()
            .filter(|value| !value.is_empty())
            .map(Value::to_string)
            .collect(),
        ..summary.into()
    };
    match change {
        Change::Failure(explained) => failures::explained(explained),
        Change::Casualty(Impact::FailedWithIt) => "failed with it".to_owned().into(),
        Change::Casualty(Impact::StoppedWithIt) => "was stopped with it".to_owned().into(),
        Change::Casualty(Impact::NotReached) => "was not reached".to_owned().into(),
        Change::Casualty(Impact::LeftDestroyed) => {
            "was destroyed, and not created again".to_owned().into()
        }
        Change::Casualty(Impact::Skipped) => "was skipped".to_owned().into(),
        Change::Unit { name, side } => format!("unit {name} ran only in the {side} run").into(),
        Change::Presence { side, action: None } => format!("only in the {side} run").into(),
        Change::Presence {
            side,
            action: Some(action),
        } => format!("only in the {side} run ({})", action.plain()).into(),
        Change::Renamed { old } => format!("takes the place of {old}").into(),
        Change::Action(change) => action(change),
        Change::Deposed(actions) => {
            format!("its deposed object: {} → {}", actions.good, actions.bad).into()
        }
        Change::Totals(totals) => {
            format!("the plan's totals: {} → {}", totals.good, totals.bad).into()
        }
        Change::Value(change) => remarks::change(change).unwrap_or_else(|| value_change(change)),
        Change::Unasked {
            fact_kind,
            side,
            edit,
        } => {
            let how = if *fact_kind == FactKind::Drift {
                "changed outside Terraform"
            } else {
                "was overridden by the provider"
            };
            format!("`{}` {how} in the {side} run: {}", edit.path, edited(edit)).into()
        }
        Change::Drift { path, side, change } => {
            with_detail(format!("`{path}` had drifted in the {side} run"), change)
        }
        Change::Edge { target, side } => {
            format!("{} depends on {target}", by_side(side, "no longer", "now")).into()
        }
        Change::Warning {
            title,
            side,
            detail,
        } => with_detail(
            format!(
                "{} warning: {title}",
                by_side(side, "no longer has the", "new")
            ),
            detail,
        ),
        Change::Call { operation, change } => call(operation, change),
        Change::Slowdown(change) => super::time::slowdown(change).into(),
        Change::Doubt(doubt, change) => {
            let why = match doubt {
                MaskReason::Hidden => "a hidden value cannot be compared",
                MaskReason::Generated => "it may be generated",
                MaskReason::EarlierRun => {
                    "it may be generated: the runs start from different states"
                }
                MaskReason::Environment => "taken for the run's own folder",
            };
            format!("{} ({why})", value_change(change).summary).into()
        }
        Change::Lines {
            text,
            side,
            is_alarming,
            others,
        } => {
            let what = by_side(
                side,
                "line only in the good log",
                if *is_alarming {
                    "new warning in the log"
                } else {
                    "new line"
                },
            );
            let more = if *others > 0 {
                format!(" (and {})", count(*others, "other line"))
            } else {
                String::new()
            };
            format!("{what}: {}{more}", shorten(&text.replace('\n', " ⏎ "), 160)).into()
        }
    }
}

fn action(change: &ActionChange) -> Sentence {
    let actions = change.actions;
    let summary = if change.is_planned
        && actions
            .both()
            .iter()
            .all(|action| action.is_some_and(Action::replaces))
    {
        let order = actions.map(|action| {
            if action == Some(Action::Replace) {
                "delete first"
            } else {
                "create first"
            }
        });
        format!("replacement order: {} → {}", order.good, order.bad)
    } else {
        let named = |action: Action| {
            if change.is_planned {
                action.plain()
            } else {
                action
            }
            .to_string()
        };
        let names = actions.map(|action| action.map_or_else(|| "a change".to_owned(), named));
        format!(
            "{} action: {} → {}",
            if change.is_planned {
                "planned"
            } else {
                "applied"
            },
            names.good,
            names.bad
        )
    };
    let (side, edits) = &change.edits;
    let detail = edits
        .iter()
        .map(|edit| format!("the {side} run changes {}: {}", edit.path, edited(edit)));
    Sentence {
        detail: detail.collect(),
        ..summary.into()
    }
}

fn edited(edit: &Edit) -> String {
    let before = edit.before.as_ref().filter(|before| **before != edit.after);
    format!(
        "{}{}",
        before
            .map(|before| format!("{} → ", shown(before)))
            .unwrap_or_default(),
        shown(&edit.after)
    )
}

fn call(operation: &Safe, change: &CallChange) -> Sentence {
    match change {
        CallChange::Status(statuses) => {
            format!("{operation} {} → {}", statuses.good, statuses.bad).into()
        }
        CallChange::Parameter(change) => prefixed(&format!("{operation}: "), change),
        CallChange::Only { side, parameters } => {
            let parameters: Vec<_> = parameters
                .iter()
                .map(|(path, value)| format!("{path}={value}"))
                .collect();
            let detail =
                (!parameters.is_empty()).then(|| shorten(&parameters.join(" "), 300).into_owned());
            let what = Pair {
                good: "no longer calls",
                bad: "new call",
            }
            .get(*side);
            Sentence {
                detail: detail.into_iter().collect(),
                ..format!("{what} {operation}").into()
            }
        }
    }
}

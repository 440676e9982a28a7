//! Turns each kind of `Change` into an English `Sentence`, such as
//! `planned action: update → replace`. Failures, changed values and slowdowns are passed on to the
//! sibling modules.
//!
//! A change is one difference between two runs (log files), which are called good and bad. Where
//! only one run has something, `side` names that run.

use super::values::{shown, value_change};
use super::{Sentence, facts, failures, time};
use crate::model::redact::Safe;
use crate::model::text::shorten;
use crate::model::{
    Action, ActionChange, CallChange, Change, Edit, EditedVertex, FactKind, Impact, MaskReason,
    Pair, Side, Value, Warning,
};
use crate::report::amounts::count;

const MAX_EDITS: usize = 20;
const MAX_PLACES: usize = 3;
const MAX_LINE_LEN: usize = 160;
const MAX_PARAMETERS_LEN: usize = 300;

pub(crate) fn change(change: &Change) -> Sentence {
    match change {
        Change::Failure(explained) => failures::explained(explained),
        // In these phrases, "it" is the failure that the report names as the cause.
        Change::Affected(impact) => Sentence::new(match impact {
            Impact::FailedWithIt => "failed with it",
            Impact::StoppedWithIt => "was stopped with it",
            Impact::NotReached => "was not reached",
            Impact::LeftDestroyed => "was destroyed, and not created again",
            Impact::Skipped => "was skipped",
        }),
        // A Terragrunt unit, or a test.
        Change::Unit { name, side } => {
            Sentence::new(format!("unit {name} ran only in the {side} run"))
        }
        Change::Unapplied => Sentence::new("the log ends after the plan that the good run applied")
            .with_detail(["it is the log of a plan, or of an apply that was stopped".to_owned()]),
        Change::Presence {
            side,
            action,
            edits,
        } => {
            let summary = match action {
                Some(action) => format!("only in the {side} run ({})", action.plain()),
                None => format!("only in the {side} run"),
            };
            with_edits(summary, *side, edits)
        }
        Change::Renamed { old, action } => Sentence::new(match action {
            Some(action) => format!("takes the place of {old} ({})", action.plain()),
            None => format!("takes the place of {old}"),
        }),
        Change::Action(change) => action(change),
        Change::Recurring => Sentence::new("is planned again, although it was applied"),
        Change::Deposed(Pair { good, bad }) => {
            Sentence::new(format!("its deposed object: {good} → {bad}"))
        }
        Change::Totals(totals) => Sentence::new(format!(
            "the plan's totals: {} → {}",
            totals.good, totals.bad
        )),
        Change::Value(change) => facts::change(change).unwrap_or_else(|| value_change(change)),
        Change::External {
            fact_kind,
            side,
            edit,
        } => external_change(*fact_kind, *side, edit),
        Change::Drift { path, side, change } => {
            Sentence::new(format!("`{path}` had drifted in the {side} run"))
                .with_detail(unless_empty(change))
        }
        Change::Edge { target, side } => Sentence::new(match side {
            Side::Good => format!("no longer depends on {target}"),
            Side::Bad => format!("now depends on {target}"),
        }),
        Change::Warning {
            title,
            side,
            detail,
            occurrences,
        } => Sentence::new(match side {
            Side::Good => format!("no longer has the warning: {title}"),
            Side::Bad => format!("new warning: {title}"),
        })
        .with_detail(unless_empty(detail).into_iter().chain(places(occurrences))),
        Change::Call { operation, change } => call(operation, change),
        Change::Slowdown(change) => Sentence::new(time::slowdown(change)),
        Change::Masked(reason, change) => {
            let summary = value_change(change).summary;
            Sentence::new(format!("{summary} ({})", why_masked(reason)))
        }
        Change::Lines {
            text,
            side,
            is_alarming,
            others,
        } => lines(text, *side, *is_alarming, *others),
    }
}

/// Where warnings with one title point, such as `at main.tf:3: region = data.aws_region.a.name`.
fn places(warnings: &[Warning]) -> Vec<String> {
    let placed = warnings.iter().filter(|warning| warning.place.is_some());
    let mut lines: Vec<_> = placed.take(MAX_PLACES).map(warning_place).collect();
    let total: usize = warnings.iter().map(|it| 1 + it.similar_count).sum();
    let shown = lines.len().max(1);
    if total > shown {
        lines.push(format!(
            "and {} elsewhere",
            count(total - shown, "similar warning")
        ));
    }
    lines
}

/// A warning's title, with its detail and its place.
pub(crate) fn warning(warning: &Warning) -> Sentence {
    let detail = Some(warning.detail.to_string()).filter(|it| !it.is_empty());
    let places = places(std::slice::from_ref(warning));
    let vertex = warning
        .vertex
        .as_ref()
        .map(|it| format!("{it}: "))
        .unwrap_or_default();
    Sentence::new(format!("{vertex}{}", warning.title))
        .with_detail(detail.into_iter().chain(places))
}

/// A vertex's address, with each value that changes.
pub(crate) fn edited_vertex(edited: &EditedVertex) -> Sentence {
    let (whole, parts): (Vec<_>, Vec<_>) = edited.edits.iter().partition(|it| it.path.is_root());
    let summary = match whole.first() {
        Some(edit) if parts.is_empty() => format!("{}: {}", edited.vertex, old_and_new(edit)),
        _ => edited.vertex.to_string(),
    };
    let line = |edit: &&Edit| format!("{}: {}", edit.path, old_and_new(edit));
    Sentence::new(summary).with_detail(parts.iter().map(line))
}

pub(super) fn warning_place(warning: &Warning) -> String {
    let code = shorten(&warning.code, MAX_LINE_LEN);
    match &warning.place {
        Some(place) if code.is_empty() => format!("at {place}"),
        Some(place) => format!("at {place}: {code}"),
        None => String::new(),
    }
}

fn unless_empty(value: &Option<Value>) -> Option<String> {
    let value = value.as_ref().filter(|value| !value.is_empty())?;
    Some(value.to_string())
}

/// Describes an edit that did not come from the configuration: drift, or a value that the provider
/// overrode.
fn external_change(fact_kind: FactKind, side: Side, edit: &Edit) -> Sentence {
    let how = if fact_kind == FactKind::Drift {
        "changed outside Terraform"
    } else {
        "was overridden by the provider"
    };
    let values = old_and_new(edit);
    Sentence::new(format!("`{}` {how} in the {side} run: {values}", edit.path))
}

/// Why a difference in a value was masked. A masked difference does not count as a change.
fn why_masked(reason: &MaskReason) -> &'static str {
    match reason {
        MaskReason::Hidden => "a hidden value cannot be compared",
        MaskReason::Generated => "it may be generated",
        MaskReason::EarlierRun => "it may be generated: the runs start from different states",
        MaskReason::Environment => "taken for the run's own folder",
    }
}

/// Describes log lines that only the `side` run has. It quotes `quoted_line`, and counts the
/// `others`. A line is alarming if it is a warning or an error.
fn lines(quoted_line: &str, side: Side, is_alarming: bool, others: usize) -> Sentence {
    let what = match side {
        Side::Good => "line only in the good log",
        Side::Bad if is_alarming => "new warning in the log",
        Side::Bad => "new line",
    };
    let quoted_line = quoted_line.replace('\n', " ⏎ ");
    let mut summary = format!("{what}: {}", shorten(&quoted_line, MAX_LINE_LEN));
    if others > 0 {
        summary += &format!(" (and {})", count(others, "other line"));
    }
    Sentence::new(summary)
}

fn action(change: &ActionChange) -> Sentence {
    let (side, edits) = &change.edits;
    with_edits(action_summary(change), *side, edits)
}

/// `edits` are the attribute changes in the plan of `side`. They usually explain its action.
fn with_edits(summary: String, side: Side, edits: &[Edit]) -> Sentence {
    let mut detail: Vec<_> = edits
        .iter()
        .take(MAX_EDITS)
        .map(|it| format!("the {side} run {}", edit(it)))
        .collect();
    if edits.len() > MAX_EDITS {
        detail.push(format!(
            "and {}",
            count(edits.len() - MAX_EDITS, "more edit")
        ));
    }
    let paths: Vec<_> = edits.iter().map(|it| it.path.without_indexes()).collect();
    Sentence {
        edited: paths.join(" "),
        ..Sentence::new(summary).with_detail(detail)
    }
}

/// `changes ttl: 300 → 60`, or `sets ttl: 60` if the attribute had no value.
pub(super) fn edit(edit: &Edit) -> String {
    let verb = if edit.before.is_some() {
        "changes"
    } else {
        "sets"
    };
    format!("{verb} {}: {}", edit.path, old_and_new(edit))
}

fn action_summary(change: &ActionChange) -> String {
    let replaces = change.actions.map(|it| it.is_some_and(Action::replaces));
    // Both runs plan a replacement, so only its order differs.
    if change.is_planned && replaces.good && replaces.bad {
        let Pair { good, bad } = change.actions.map(|action| match action {
            Some(Action::Replace) => "delete first",
            _ => "create first",
        });
        return format!("replacement order: {good} → {bad}");
    }
    let Pair { good, bad } = change.actions.map(|action| match action {
        // `plain` drops the order of a replacement.
        Some(action) if change.is_planned => action.plain().to_string(),
        Some(action) => action.to_string(),
        None => "a change".to_owned(),
    });
    if change.is_planned {
        format!("planned action: {good} → {bad}")
    } else {
        format!("applied action: {good} → {bad}")
    }
}

/// `300 → 60`. Gives only the new value if the old one is not logged, or is the same.
fn old_and_new(edit: &Edit) -> String {
    let after = shown(&edit.after);
    match &edit.before {
        Some(before) if *before != edit.after => format!("{} → {after}", shown(before)),
        _ => after,
    }
}

fn call(operation: &Safe, change: &CallChange) -> Sentence {
    match change {
        CallChange::Status(statuses) => {
            Sentence::new(format!("{operation} {} → {}", statuses.good, statuses.bad))
        }
        CallChange::Parameter(change) => {
            value_change(change).with_prefix(&format!("{operation}: "))
        }
        CallChange::Only { side, parameters } => {
            let mut sentence = Sentence::new(match side {
                Side::Good => format!("no longer calls {operation}"),
                Side::Bad => format!("new call {operation}"),
            });
            let parameters: Vec<_> = parameters
                .iter()
                .map(|(path, value)| format!("{path}={value}"))
                .collect();
            if !parameters.is_empty() {
                sentence.detail =
                    vec![shorten(&parameters.join(" "), MAX_PARAMETERS_LEN).into_owned()];
            }
            sentence
        }
    }
}

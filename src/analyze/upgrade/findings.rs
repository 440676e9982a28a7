//! Sorts the findings of an upgrade's comparison into those that need a review and those that do
//! nothing to a real object. Actions and warnings are left out, since they are read from the plans.

use super::actions::action;
use crate::model::upgrade::{NewAction, UpgradeChange, UpgradeEffect};
use crate::model::{
    Action, Address, Change, ChangeKind, Command, Comparison, EffectKind, FactKind, Finding, Pair,
    Role, ValueChange, VertexKind,
};

/// Why the plan after the upgrade did not succeed.
pub(super) fn failures(comparison: &Comparison) -> Vec<UpgradeChange> {
    let causes = comparison.findings.iter();
    causes
        .filter(|finding| finding.role == Role::Cause && finding.is_failure())
        .map(|it| UpgradeChange::new(it.vertex(), UpgradeEffect::Failure(Box::new(it.clone()))))
        .collect()
}

/// `plans` are the saved plans' JSON.
pub(super) fn changes(plans: Pair<&Command>, comparison: &Comparison) -> Vec<UpgradeChange> {
    let change = |finding: &Finding| {
        Some(UpgradeChange {
            is_consequence: finding.role == Role::Consequence,
            ..UpgradeChange::new(finding.vertex(), effect(plans, finding)?)
        })
    };
    let counted = comparison.findings.iter().filter(|it| it.counts());
    counted.filter_map(change).collect()
}

/// `None` if the finding says nothing that the plans' actions and warnings do not.
fn effect(plans: Pair<&Command>, finding: &Finding) -> Option<UpgradeEffect> {
    let boxed = || Box::new(finding.clone());
    if finding.vertex().is_some_and(Address::is_root_output)
        && finding.change.kind() != ChangeKind::Edge
    {
        return Some(UpgradeEffect::Output(boxed()));
    }
    match &finding.change {
        Change::Presence { .. } if finding.is_at_declaration() => {
            Some(UpgradeEffect::Harmless(ChangeKind::Edge))
        }
        // Both plans replace the instance, in another order.
        Change::Action(change)
            if change
                .actions
                .both()
                .iter()
                .all(|it| it.is_some_and(Action::replaces)) =>
        {
            Some(UpgradeEffect::Other(boxed()))
        }
        Change::Presence { .. }
        | Change::Renamed { .. }
        | Change::Action(_)
        | Change::Recurring
        | Change::Warning { .. } => None,
        Change::Deposed(actions) if EffectKind::of(actions.bad) == Some(EffectKind::Delete) => {
            Some(UpgradeEffect::Action(Box::new(NewAction {
                action: Action::Delete,
                edits: Vec::new(),
                forcing: Vec::new(),
                successor: None,
                because: finding.because.clone(),
            })))
        }
        Change::Value(change) => of_value(plans, finding, change),
        Change::Edge { .. } | Change::Call { .. } => {
            Some(UpgradeEffect::Harmless(finding.change.kind()))
        }
        Change::Drift { .. } | Change::External { .. } => {
            Some(UpgradeEffect::Harmless(ChangeKind::Drift))
        }
        Change::Failure(_)
        | Change::Affected(_)
        | Change::Unit { .. }
        | Change::Unapplied
        | Change::Deposed(_)
        | Change::Totals(_)
        | Change::Slowdown(_)
        | Change::Masked(..)
        | Change::Lines { .. } => Some(UpgradeEffect::Other(boxed())),
    }
}

fn of_value(
    plans: Pair<&Command>,
    finding: &Finding,
    change: &ValueChange,
) -> Option<UpgradeEffect> {
    let boxed = || Box::new(finding.clone());
    match change.fact_kind {
        FactKind::Attribute | FactKind::Context => {
            let vertex = finding.vertex()?;
            let actions = plans.map(|plan| action(plan, vertex));
            if actions.good != actions.bad || change.path.is_heading_note() {
                None
            } else if vertex.kind() == VertexKind::Data {
                Some(UpgradeEffect::Harmless(ChangeKind::Result))
            } else {
                Some(UpgradeEffect::Value(Some(boxed())))
            }
        }
        FactKind::WarningDetail | FactKind::Check | FactKind::CheckInModule => None,
        FactKind::DataSourceId | FactKind::Opened => {
            Some(UpgradeEffect::Harmless(ChangeKind::Result))
        }
        FactKind::Drift
        | FactKind::DriftContext
        | FactKind::RefreshWarning
        | FactKind::Overridden => Some(UpgradeEffect::Harmless(ChangeKind::Drift)),
        FactKind::ProviderConfig => Some(UpgradeEffect::Harmless(ChangeKind::Edge)),
        _ => Some(UpgradeEffect::Other(boxed())),
    }
}

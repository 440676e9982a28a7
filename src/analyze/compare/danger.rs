//! Says how dangerous a finding is, so that a report can lead with what matters most.
//!
//! A harmless edit can force a replacement downstream, and is then where the reader has to look.
//! So a block (an address without instance keys) is as dangerous as the worst finding that follows
//! from it.

use foldhash::HashMap;

use crate::model::{Action, Address, Change, ChangeKind, EffectKind, FactKind, Finding, Side};

/// The most dangerous comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Danger {
    Failure,
    /// Another workspace, backend or unit, or an edit of the state, which can explain all the rest.
    Invocation,
    Destroy,
    Update,
    Create,
    Value,
    Warning,
    Call,
    /// A dependency, or a variable, local or module that only one run has.
    Graph,
    Line,
}

impl Danger {
    pub(super) fn of(finding: &Finding) -> Danger {
        match &finding.change {
            Change::Failure(_) => Danger::Failure,
            Change::Unit { .. } | Change::Unapplied => Danger::Invocation,
            Change::Presence { .. } if finding.is_at_declaration() => Danger::Graph,
            Change::Presence { action: None, .. } => Danger::Value,
            Change::Presence { side, action, .. } if *side == Side::Bad => {
                Danger::of_action(*action)
            }
            Change::Presence { .. } | Change::Renamed { action: None, .. } => Danger::Create,
            Change::Renamed { action, .. } => Danger::of_action(*action),
            Change::Action(change) => Danger::of_action(change.actions.bad),
            Change::Deposed(actions) => Danger::of_action(Some(actions.bad)),
            Change::Totals(_) => Danger::Update,
            Change::Value(change) => match change.fact_kind {
                FactKind::Setting | FactKind::StateEdit => Danger::Invocation,
                _ if finding.change.kind() == ChangeKind::Warning => Danger::Warning,
                _ => Danger::Value,
            },
            Change::Drift { .. } | Change::External { .. } => Danger::Value,
            Change::Warning { .. } => Danger::Warning,
            Change::Call { .. } => Danger::Call,
            Change::Edge { .. } => Danger::Graph,
            Change::Affected(_)
            | Change::Recurring
            | Change::Slowdown(_)
            | Change::Masked(..)
            | Change::Lines { .. } => Danger::Line,
        }
    }

    /// The danger of the bad run's action. `None` is a change that the log does not name.
    fn of_action(action: Option<Action>) -> Danger {
        match action.map(|action| (action, EffectKind::of(action))) {
            Some((_, Some(EffectKind::Delete | EffectKind::Replace))) => Danger::Destroy,
            // An action that only the good run has harms no object, and so ranks with a create.
            Some((Action::Create | Action::Nothing, _)) => Danger::Create,
            Some((Action::Read, _)) => Danger::Value,
            _ => Danger::Update,
        }
    }
}

/// For each finding, the worst danger at its block or following from its block. `sources` holds,
/// for each finding, the vertex whose difference the finding follows from.
pub(super) fn with_consequences(findings: &[Finding], sources: &[Option<Address>]) -> Vec<Danger> {
    let mut source_of: HashMap<&Address, &Address> = HashMap::default();
    let mut by_danger = Vec::new();
    for (finding, source) in findings.iter().zip(sources) {
        let Some(block) = finding.vertex().map(Address::block) else {
            continue;
        };
        if finding.counts() && !finding.is_failure() {
            by_danger.push((Danger::of(finding), block));
        }
        if let Some(source) = source
            && source.block() != block
        {
            source_of.entry(block).or_insert(source.block());
        }
    }
    by_danger.dedup();
    by_danger.sort_by_key(|(danger, _)| *danger);
    // The worst danger goes upstream first, so a block that has one already needs no other.
    let mut worst: HashMap<&Address, Danger> = HashMap::default();
    for (danger, block) in by_danger {
        let mut next = Some(block);
        while let Some(block) = next
            && !worst.contains_key(block)
        {
            worst.insert(block, danger);
            next = source_of.get(block).copied();
        }
    }
    let danger = |finding: &Finding| {
        let of_block = finding.vertex().and_then(|it| worst.get(it.block()));
        let own = Danger::of(finding);
        of_block.map_or(own, |of_block| own.min(*of_block))
    };
    findings.iter().map(danger).collect()
}
